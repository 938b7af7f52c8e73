// Each cluster's exact sums of weight * row and of weight, kept up to date from the rows that moved.
//
// The table is (k, sum_limbs * d + weight_limbs): a cluster's sums, limb by limb, then its weight.
#include "fixed_point.cuh"
#include "points.cuh"
#include "tally.cuh"

constexpr int MAX_SPAN = 4 * BLOCK;

struct Layout {
  FixedPoint sum, weight;
  int d;

  __device__ __forceinline__ Index weight_offset() const { return (Index)sum.n_limbs * d; }
  __device__ __forceinline__ Index per_cluster() const { return weight_offset() + weight.n_limbs; }
};

struct Mover {
  int offset, from, to;  // `from` is -1 for a row that no cluster holds yet
};

template <bool IN_SHARED, class T>
__device__ __forceinline__ void move_row(Team team, Layout layout, Word* table, Point<T> point, const double* weight,
                                         Mover mover) {
  Term factor = weight ? Term::of(*weight) : Term{0, 1, 0, false};
  auto transfer = [&](FixedPoint format, Index offset, Index stride, Term term) {
    format.add<IN_SHARED>(table + mover.to * layout.per_cluster() + offset, stride, term, false);
    if (mover.from >= 0) format.add<IN_SHARED>(table + mover.from * layout.per_cluster() + offset, stride, term, true);
  };
  for (int feature = team.lane; feature < layout.d; feature += team.size) {
    Term value = Term::of(point[feature]);
    transfer(layout.sum, feature, layout.d, weight ? value.times(factor) : value);
  }
  if (team.lane == 0) transfer(layout.weight, layout.weight_offset(), 1, factor);
}

// `counted` (n,) holds the label under which the table has each row, unless `fresh`. A block takes every
// gridDim.x-th run of `span` rows and lists those that moved; then a team owns one of them. With
// n_private > 0 words of dynamic shared memory, a block gathers its changes there first, because a small
// table would have the whole card queue for a few addresses.
template <class T>
__global__ void __launch_bounds__(BLOCK, 3)
update_sums(const T* X, const double* scales, long long n, int d, int team_size, const double* weights,
            const int* __restrict__ labels, int* __restrict__ counted, bool fresh, int span, int bits, int sum_bottom,
            int sum_limbs, int weight_bottom, int weight_limbs, unsigned long long* table, int n_private,
            unsigned long long* tally) {
  extern __shared__ Word changes[];
  __shared__ Mover movers[MAX_SPAN];
  __shared__ int n_movers;
  Team team(team_size);
  Points<T> points{X, scales, d};
  Layout layout{{sum_bottom, sum_limbs, bits}, {weight_bottom, weight_limbs, bits}, d};
  for (int word = threadIdx.x; word < n_private; word += BLOCK) changes[word] = 0;

  Word n_moved = 0;
  for (Index first = (Index)blockIdx.x * span; first < n; first += (Index)gridDim.x * span) {
    if (threadIdx.x == 0) n_movers = 0;
    Mover mine[MAX_SPAN / BLOCK];
#pragma unroll
    for (int i = 0; i < MAX_SPAN / BLOCK; i++) {
      int offset = i * BLOCK + threadIdx.x;
      mine[i] = {offset, 0, 0};
      if (offset < span && first + offset < n)
        mine[i] = {offset, fresh ? -1 : counted[first + offset], labels[first + offset]};
    }
    __syncthreads();  // everyone has also finished with the previous list
#pragma unroll
    for (int i = 0; i < MAX_SPAN / BLOCK; i++) {
      bool moved = mine[i].from != mine[i].to;
      int place = reserve(&n_movers, moved);
      if (moved) movers[place] = mine[i], counted[first + mine[i].offset] = mine[i].to;
    }
    __syncthreads();
    int count = n_movers;
    __syncthreads();  // before n_movers is reset
    n_moved += count;
    for (int place = team.in_block(); place < count; place += team.per_block()) {
      Index row = first + movers[place].offset;
      const double* weight = weights ? weights + row : nullptr;
      if (n_private) move_row<true>(team, layout, changes, points[row], weight, movers[place]);
      else move_row<false>(team, layout, table, points[row], weight, movers[place]);
    }
  }
  __syncthreads();
  for (int word = threadIdx.x; word < n_private; word += BLOCK)
    if (changes[word]) atomicAdd(&table[word], changes[word]);
  if (threadIdx.x == 0 && n_moved) atomicAdd(&tally[N_MOVED], n_moved);
}

// residuals (k, d) = sums - weights * centers, computed exactly and then rounded; a thread owns one.
__global__ void __launch_bounds__(BLOCK)
read_moments(const unsigned long long* table, const double* centers, int k, int d, int bits, int sum_bottom,
             int sum_limbs, int weight_bottom, int weight_limbs, double* weights, double* residuals) {
  Index entry = thread_in_grid(), cluster = entry / d;
  if (cluster >= k) return;
  int feature = entry - cluster * d;
  FixedPoint sum{sum_bottom, sum_limbs, bits}, weight{weight_bottom, weight_limbs, bits};
  Layout layout{sum, weight, d};
  const Word* sums = table + cluster * layout.per_cluster();
  const Word* mass = sums + layout.weight_offset();
  if (feature == 0) weights[cluster] = weight.round(0, weight_limbs, [&](int j) { return (long long)mass[j]; });

  // The product may reach below and above the limbs that the table stores.
  Term center = Term::of(centers[entry]);
  int lowest = center.low ? center.exponent + weight_bottom - sum_bottom : 0;
  int begin = min(lowest / bits - 1, 0), end = max((lowest + 128) / bits + weight_limbs + 1, sum_limbs);
  residuals[entry] = sum.round(begin, end, [&](int j) {
    long long limb = j >= 0 && j < sum_limbs ? (long long)sums[(Index)j * d + feature] : 0;
    for (int i = 0; i < weight_limbs; i++)
      limb -= center.times({0, mass[i], weight.position(i), false}).digit(sum.position(j), bits);
    return limb;
  });
}
