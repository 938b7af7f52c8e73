// The M-step's sums over the marked pairs, from residuals about the anchors (k, d).
//
// A warp owns a Stretch, and adds its rows in rising order to its own piece of `parts`. Runs follow each other
// in the stream and fold_parts adds the splits in order, so no schedule can change a bit.
#include "double_tile.cuh"
#include "marks.cuh"
#include "points.cuh"

// What posteriors.cu leaves. factors is (n,), or null for 1.
struct Shares {
  const double *table, *factors;
  int pitch;

  __device__ __forceinline__ double of_lane(int component, int row, int count) const {
    return lane_in_warp() < count ? table[start_of(component, pitch) + row] * (factors ? factors[row] : 1.0) : 0.0;
  }
};

constexpr int PER_LANE = 4;  // features

// One feature's sums of share * residual and of share * residual^2.
struct DoubleSums {
  using Real = double;
  double anchor, first = 0, second = 0;

  static __device__ __forceinline__ double scaled(double share, double&) { return share; }
  __device__ __forceinline__ void start(double value) { anchor = value; }
  template <class T>
  __device__ __forceinline__ void add(T value, double share) {
    double residual = widen(value) - anchor, weighted = share * residual;
    first += weighted, second = fma(weighted, residual, second);
  }
  __device__ __forceinline__ void end_batch(double) {}
  __device__ __forceinline__ void finish(double, double) {}
};

// The first sum alone, for fuzzy c-means, where every pair counts: float32 within a batch of 32 rows. It is
// taken about the float32 nearest to the anchor. No row is nearer than that, so moving it back cancels nothing.
struct SingleSums {
  using Real = float;
  static constexpr double second = 0;
  float anchor, batch = 0;
  double first = 0;

  // Shares become multiples of `unit`, the power of two of the warp's largest, to keep them in range.
  static __device__ __forceinline__ float scaled(double share, double& unit) {
    constexpr int ONE = 0x3ff00000, EXPONENT = 0x7ff00000, LOWEST = 0x00100000;
    int top = Team(32).reduce(max(__double2hiint(share) & EXPONENT, LOWEST), [](int a, int b) { return max(a, b); });
    unit = __hiloint2double(top, 0);
    return (float)(share * __hiloint2double(2 * ONE - top, 0));
  }
  __device__ __forceinline__ void start(double value) { anchor = fabs(value) < 0x1p-61 ? 0.0f : (float)value; }
  __device__ __forceinline__ void add(float value, float share) { batch += share * (value - anchor); }
  __device__ __forceinline__ void end_batch(double unit) { first += unit * batch, batch = 0; }
  __device__ __forceinline__ void finish(double exact_anchor, double weight) { first += weight * (anchor - exact_anchor); }
};

template <bool SINGLE> struct SumsFor { using Type = DoubleSums; };
template <> struct SumsFor<true> { using Type = SingleSums; };

// parts is (n_splits, k + k d (1 + with_squares)): weights, residuals and their squares. A tile is
// PER_LANE * team_size features, and a team takes its own lanes' rows in turn.
template <class T, bool SINGLE>
__global__ void __launch_bounds__(PAIR_THREADS, 5)
diagonal_sums(const T* __restrict__ X, int n, int d, int k, const unsigned* marked, const double* table, int pitch,
              const double* factors, const double* anchors, int n_tiles, int n_splits, int team_size,
              bool with_squares, double* parts) {
  using Sums = typename SumsFor<SINGLE>::Type;
  Stretch stretch(k, n_tiles, n_splits);
  if (stretch.is_spare()) return;
  Team team(team_size);
  auto feature = [&](int i) { return (stretch.tile * PER_LANE + i) * team.size + team.lane; };
  auto safe = [&](int i) { return min(feature(i), d - 1); };
  const double* anchor = anchors + start_of(stretch.component, d);
  Sums sums[PER_LANE];
#pragma unroll
  for (int i = 0; i < PER_LANE; i++) sums[i].start(anchor[safe(i)]);

  double weight = 0;
  MarkedRows rows({marked, n, k}, stretch);
  for (int row, count; (count = rows.next(row));) {
    double share = Shares{table, factors, pitch}.of_lane(stretch.component, row, count), unit = 1;
    weight += share;
    auto scaled = Sums::scaled(share, unit);
#pragma unroll 2
    for (int turn = 0; turn < min(team.size, count); turn++) {
      const T* x = X + start_of(__shfl_sync(ALL_LANES, row, turn, team.size), d);
      auto factor = __shfl_sync(ALL_LANES, scaled, turn, team.size);
#pragma unroll
      for (int i = 0; i < PER_LANE; i++)
        if (i < d) sums[i].add(x[safe(i)], factor);
    }
#pragma unroll
    for (int i = 0; i < PER_LANE; i++) sums[i].end_batch(unit);
  }
  if (!__any_sync(ALL_LANES, weight != 0)) return;

  auto across_teams = [&](double value) {
    for (int step = team.size; step < 32; step *= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
  };
  const Index size = start_of(k, d);
  double *part = parts + stretch.split * (k + size * (1 + with_squares)), *own = part + k + start_of(stretch.component, d);
  weight = team.sum(weight);
#pragma unroll
  for (int i = 0; i < PER_LANE; i++) {
    if (i >= d) break;
    sums[i].finish(anchor[safe(i)], weight);
    double first = across_teams(sums[i].first), second = with_squares ? across_teams(sums[i].second) : 0;
    if (lane_in_warp() >= team.size || feature(i) >= d) continue;
    own[feature(i)] += first;
    if (with_squares) own[size + feature(i)] += second;
  }
  weight = across_teams(weight);
  if (stretch.tile == 0 && lane_in_warp() == 0) part[stretch.component] += weight;
}

// A 32 x 32 tile of the lower triangle of a scatter matrix, numbered row by row.
struct ScatterTile : DoubleTile {
  int top = 0, left, d;

  __device__ __forceinline__ ScatterTile(int number, int d) : d(d) {
    for (left = SIDE * number; left > top; top += SIDE) left -= top + SIDE;
  }

  // A lane's features of one point. Those past d repeat the last, and their sums are not stored.
  template <class T>
  struct Features {
    T left[PARTS], top[PARTS];
  };

  template <class T>
  __device__ __forceinline__ Features<T> read(const T* point) const {
    Features<T> found;
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
      found.left[part] = point[min(left + item(part), d - 1)];
      found.top[part] = top == left ? 0 : point[min(top + item(part), d - 1)];
    }
    return found;
  }

  // Each lane of a quad brings one row.
  template <class T>
  __device__ __forceinline__ void add_rows(const Features<T>& x, const Features<double>& anchor, double share) {
    double rows[PARTS] = {}, cols[PARTS] = {};
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
      if (left + 8 * part >= d) break;
      cols[part] = widen(x.left[part]) - anchor.left[part];
      rows[part] = share * (top == left ? cols[part] : widen(x.top[part]) - anchor.top[part]);
    }
#pragma unroll
    for (int m = 0; m < PARTS; m += 2)
#pragma unroll
      for (int n = 0; n < PARTS; n++)
        if (top + 8 * m < d && left + 8 * n < min(top + 8 * m + 16, d)) add(m, n, rows, cols[n]);
  }

  __device__ __forceinline__ void add_to(double* matrix) const {
#pragma unroll
    for (int m = 0; m < PARTS; m++)
#pragma unroll
      for (int j = 0; j < 2 * PARTS; j++) {
        int row = top + item(m), column = left + col(j / 2, j % 2);
        if (row < d && column <= row) matrix[start_of(row, d) + column] += sums[m][j / 2][j % 2];
      }
  }
};

// parts is (n_splits, n_matrices, d, d), and component j goes to the lower triangle of matrix j % n_matrices.
template <class T>
__global__ void __launch_bounds__(PAIR_THREADS, sizeof(T) == 4 && __CUDA_ARCH__ >= 800 ? 3 : 2)
scatter_matrices(const T* __restrict__ X, int n, int d, int k, const unsigned* marked, const double* table, int pitch,
                 const double* factors, const double* __restrict__ anchors, int n_tiles, int n_splits, int n_matrices,
                 double* parts) {
  Stretch stretch(n_matrices, n_tiles, n_splits);
  if (stretch.is_spare()) return;
  double* matrix = parts + (start_of(stretch.split, n_matrices) + stretch.component) * d * d;
  ScatterTile tile(stretch.tile, d);
  bool touched = false;
  for (; stretch.component < k; stretch.component += n_matrices) {
    const auto anchor = tile.read(anchors + start_of(stretch.component, d));
    MarkedRows rows({marked, n, k}, stretch);
    for (int row, count; (count = rows.next(row)); touched = true) {
      double share = Shares{table, factors, pitch}.of_lane(stretch.component, row, count);
      auto fetch = [&](int first) { return tile.read(X + start_of(__shfl_sync(ALL_LANES, row, first + tile.term()), d)); };
      auto ahead = fetch(0);  // a step early, so that the read overlaps the arithmetic
#pragma unroll 1
      for (int first = 0; first < count; first += DoubleTile::DEPTH) {
        auto x = ahead;
        if (first + DoubleTile::DEPTH < count) ahead = fetch(first + DoubleTile::DEPTH);
        tile.add_rows(x, anchor, __shfl_sync(ALL_LANES, share, first + tile.term()));
      }
    }
  }
  if (touched) tile.add_to(matrix);
}

// totals (size,) gets the sum of parts (n_parts, size); a team owns one entry. With side > 0 they are
// (side, side) matrices, and the upper triangles are taken from the lower.
__global__ void __launch_bounds__(BLOCK)
fold_parts(const double* __restrict__ parts, int n_parts, long long size, int side, int team_size, double* totals) {
  Team team(team_size);
  Index entry = team.in_grid(), source = entry;
  if (entry >= size) return;
  if (side) source += max(entry % side - entry / side % side, (Index)0) * (side - 1);
  double sum = 0;
#pragma unroll 8
  for (int part = team.lane; part < n_parts; part += team.size) sum += parts[part * size + source];
  sum = team.sum(sum);
  if (team.lane == 0) totals[entry] = sum;
}
