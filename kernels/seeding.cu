// The float64 steps of greedy k-means++. Costs are summed by chunks of rows in a fixed order; those
// sums both rank the candidates and let a draw find its row without a running sum over all rows.
//
// In the kernels over rows a block owns one chunk, and a warp 32 * per_lane consecutive rows of it.
// Null `closest` or `marks` mean that there is no seed yet: every row then costs its weight in a draw,
// and needs its distance to every candidate.
#include "frame.cuh"

constexpr int MAX_PER_LANE = 8;

struct Costs {
  const double *weights, *closest;

  __device__ __forceinline__ double weigh(Index row, double sq) const { return weights ? weights[row] * sq : sq; }
  __device__ __forceinline__ double operator()(Index row) const { return weigh(row, closest ? closest[row] : 1.0); }
};

// One warp's rows, with the marks that the screening gave them.
struct WarpRows {
  Index first, n;
  int per_lane;
  unsigned marks[MAX_PER_LANE];

  __device__ __forceinline__ WarpRows(Index n, int per_lane, const unsigned* all_marks)
      : first(thread_in_grid() / 32 * 32 * per_lane), n(n), per_lane(per_lane) {
#pragma unroll
    for (int i = 0; i < MAX_PER_LANE; i++) marks[i] = !has(i) ? 0u : all_marks ? all_marks[row(i)] : ~0u;
  }

  __device__ __forceinline__ Index row(int i) const { return first + 32 * i + threadIdx.x % 32; }
  __device__ __forceinline__ bool has(int i) const { return i < per_lane && row(i) < n; }
  __device__ __forceinline__ bool marked(int i, int candidate) const { return marks[i] >> candidate % 32 & 1; }

  // Calls use(row, squared distance) in one lane for each marked row. They are few, so they are packed
  // first, in row order, and no float64 instruction is spent on idle lanes. Each warp has its own list.
  template <class T, class Use>
  __device__ __forceinline__ void measure(Team team, Points<T> points, int candidate, const double* point,
                                          Use use) const {
    __shared__ unsigned char lists[BLOCK / 32][32 * MAX_PER_LANE];
    unsigned char* list = lists[threadIdx.x / 32];
    int lane = threadIdx.x % 32, count = 0;
#pragma unroll
    for (int i = 0; i < MAX_PER_LANE; i++) {
      if (i >= per_lane) break;
      unsigned lanes = __ballot_sync(ALL_LANES, marked(i, candidate));
      if (marked(i, candidate)) list[count + __popc(lanes & ((1u << lane) - 1))] = 32 * i + lane;
      count += __popc(lanes);
    }
    __syncwarp();
    for (int place = lane >> team.log_size; place < count; place += 32 >> team.log_size) {
      Index row = first + list[place];
      double sq = team_sq_distance(team, points[row], point, points.d);
      if (team.lane == 0) use(row, sq);
    }
    __syncwarp();
  }
};

// sums is (n_chunks,).
__global__ void __launch_bounds__(BLOCK) sum_weights(long long n, int per_lane, const double* weights, double* sums) {
  WarpRows rows(n, per_lane, nullptr);
  double sum = 0;
  for (int i = 0; rows.has(i); i++) sum += Costs{weights, nullptr}(rows.row(i));
  sum = block_sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// A warp finds the first item of [begin, end) at which `passed` plus the running cost exceeds the
// target, narrowing the range 32-fold a round, and adds what lies before it to `passed`. Only parts with
// a positive cost are entered, the last of them if rounding leaves the target unreached.
template <class Cost>
__device__ __forceinline__ Index locate(Index begin, Index end, Cost cost, double target, double& passed) {
  int lane = threadIdx.x % 32;
  while (end - begin > 1) {
    Index length = (end - begin + 31) / 32, stop = min(begin + (lane + 1) * length, end);
    double own = 0;
#pragma unroll 8
    for (Index item = begin + lane * length; item < stop; item++) own += cost(item);
    double running = own;
    for (int step = 1; step < 32; step *= 2) {
      double lower = __shfl_up_sync(ALL_LANES, running, step);
      if (lane >= step) running += lower;
    }
    unsigned positive = __ballot_sync(ALL_LANES, own > 0);
    unsigned reached = __ballot_sync(ALL_LANES, passed + running > target) & positive;
    int part = reached ? __ffs(reached) - 1 : 31 - __clz(positive | 1);
    double before = __shfl_sync(ALL_LANES, running, max(part - 1, 0));
    if (part > 0) passed += before;
    begin += part * length;
    end = min(begin + length, end);
  }
  return begin;
}

__device__ __forceinline__ double warp_total(const double* values, Index count) {
  double sum = 0;
#pragma unroll 8
  for (Index i = threadIdx.x % 32; i < count; i += 32) sum += values[i];
  return Team(32).sum(sum);
}

// A block of one warp owns one uniform. costs is the (n_candidates, n_chunks) of the latest seed, and
// *winner says which of its candidates that was.
__global__ void __launch_bounds__(32)
draw_rows(const double* uniforms, long long n, int per_lane, long long n_chunks, const double* weights,
          const double* weight_sums, const double* closest, const double* costs, const int* winner, long long* rows) {
  const double* sums = closest ? costs + *winner * n_chunks : weight_sums;
  double total = warp_total(sums, n_chunks);
  if (!(total > 0)) closest = nullptr, sums = weight_sums, total = warp_total(sums, n_chunks);
  double target = uniforms[blockIdx.x] * total, passed = 0;
  Index chunk = locate(0, n_chunks, [&](Index i) { return sums[i]; }, target, passed), length = BLOCK * per_lane;
  Index row = locate(chunk * length, min((chunk + 1) * length, n), Costs{weights, closest}, target, passed);
  if (threadIdx.x == 0) rows[blockIdx.x] = row;
}

// A team owns one candidate, and writes it to `gathered` (n_candidates, d) and in the filters' formats.
template <class T>
__global__ void __launch_bounds__(BLOCK)
pack_candidates(const T* X, const double* scales, const long long* candidates, int n_candidates, int padded, int d,
                int team_size, const double* origin, double zoom, float* singles, __half* halves, float* biases,
                int width, double* gathered) {
  Team team(team_size);
  Index candidate = team.in_grid();
  PackedCenters packed{singles, halves, biases, d, width};
  if (candidate >= padded) return;
  if (candidate >= n_candidates) return packed.pad(team, candidate);
  Point<T> point = Points<T>{X, scales, d}[candidates[candidate]];
  packed.write(team, candidate, point, Frame{origin, zoom});
  for (int feature = team.lane; feature < d; feature += team.size) gathered[candidate * d + feature] = point[feature];
}

// costs (n_candidates, n_chunks) gets what each chunk would cost with each candidate as a seed. It is
// summed afresh: subtracting a gain from the old total cancels when the candidate covers a far outlier.
template <class T>
__global__ void __launch_bounds__(BLOCK, 2)
cost_candidates(const T* X, const double* scales, long long n, int d, int team_size, int per_lane,
                const double* weights, const double* closest, const unsigned* marks, const double* gathered,
                int n_candidates, double* costs) {
  WarpRows rows(n, per_lane, marks);
  Costs cost{weights, closest};
  double present[MAX_PER_LANE];
#pragma unroll
  for (int i = 0; i < MAX_PER_LANE; i++) present[i] = rows.has(i) ? cost(rows.row(i)) : 0.0;
  for (int candidate = 0; candidate < n_candidates; candidate++) {
    double sum = 0;
#pragma unroll
    for (int i = 0; i < MAX_PER_LANE; i++)
      if (!rows.marked(i, candidate)) sum += present[i];
    rows.measure(Team(team_size), Points<T>{X, scales, d}, candidate, gathered + (Index)candidate * d,
                 [&](Index row, double sq) { sum += cost.weigh(row, closest ? fmin(sq, closest[row]) : sq); });
    sum = block_sum(sum);
    if (threadIdx.x == 0) costs[(Index)candidate * gridDim.x + blockIdx.x] = sum;
  }
}

// One block, in which a warp owns every eighth candidate. totals (n_candidates,) is scratch.
__global__ void __launch_bounds__(BLOCK)
pick_winner(const double* costs, int n_candidates, long long n_chunks, double tie, const long long* candidates,
            double* totals, int* winner, long long* seed) {
  Team warp(32);
  for (int candidate = warp.in_block(); candidate < n_candidates; candidate += warp.per_block()) {
    double total = warp_total(costs + candidate * n_chunks, n_chunks);
    if (warp.lane == 0) totals[candidate] = total;
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  double lowest = totals[0];
  for (int candidate = 1; candidate < n_candidates; candidate++) lowest = fmin(lowest, totals[candidate]);
  int first = 0;
  while (totals[first] > lowest * (1 + tie)) first++;
  *winner = first;
  *seed = candidates[first];
}

template <class T>
__global__ void __launch_bounds__(BLOCK, 3)
add_winner(const T* X, const double* scales, long long n, int d, int team_size, int per_lane, const unsigned* marks,
           const double* gathered, const int* winner, double* closest) {
  WarpRows(n, per_lane, marks).measure(
      Team(team_size), Points<T>{X, scales, d}, *winner, gathered + (Index)*winner * d,
      [&](Index row, double sq) { closest[row] = marks ? fmin(sq, closest[row]) : sq; });
}
