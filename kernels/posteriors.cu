// Turns the table's squared distances into shares, in place: a pair's responsibility is its share times
// its row's factor. Shares are relative to the row's best, so nothing overflows.
//
// A block owns 32 rows and a lane one of them. Its warps take the groups of 32 components in turn, and each
// alone touches those groups' marks and entries.
#include "marks.cuh"

// What a launch is for. mixture.py mirrors it.
enum Use { SUMS, SHARES, DENSITIES, TOPS, LABELS };

// With offsets, Gaussians; without, fuzzy c-means. `single` allows float32 exp and pow.
struct Rule {
  const double* offsets;
  double cut, m;
  bool single;

  __device__ __forceinline__ double merit(int component, double square) const {
    return offsets ? offsets[component] - 0.5 * square : -square;
  }
  __device__ __forceinline__ double gaussian_share(double below) const {
    if (!(below > -cut)) return 0;
    return single ? expf((float)below) : exp(below);
  }
  // Float32 serves where its rounding of the exponent matters little, and its range is enough.
  __device__ __forceinline__ double fuzzy_share(double ratio, double exponent) const {
    if (m == 2) return ratio;
    float rough = single && m <= 4 && ratio > 0x1p-30 ? pow((float)ratio, (float)exponent) : 0.0f;
    return rough > 0x1p-100f ? rough : exp(log(ratio) * exponent);
  }
};

struct Best {
  double merit;
  int component;

  __device__ __forceinline__ void consider(Best other) {
    if (other.merit > merit || (other.merit == merit && other.component < component)) *this = other;
  }
};

// One of the two is null.
struct Output {
  float* singles;
  double* doubles;

  __device__ __forceinline__ void set(Index at, double value) const {
    if (singles) singles[at] = (float)value;
    else doubles[at] = value;
  }
};

// Calls visit(first, bits) for this warp's groups. Bit j stands for the lane's row and component first + j.
template <class Visit>
__device__ __forceinline__ void for_groups(Marks marks, Visit visit) {
  for (int first = threadIdx.x / 32 * 32; first < marks.k; first += blockDim.x) {
    int component = first + lane_in_warp();
    visit(first, transposed(component < marks.k ? marks.of(blockIdx.x, component) : 0));
  }
}

__device__ __forceinline__ void store_marks(unsigned* words, int k, int first, unsigned bits) {
  bits = transposed(bits);
  if (first + lane_in_warp() < k) words[start_of(blockIdx.x, k) + first + lane_in_warp()] = bits;
}

// Merges each lane's values across the warps, in their order. A type is used once, so one barrier is enough.
template <class V, class Merge>
__device__ __forceinline__ V across_warps(V value, Merge merge) {
  __shared__ V values[BLOCK];
  values[threadIdx.x] = value;
  __syncthreads();
  value = values[lane_in_warp()];
#pragma unroll 1
  for (int other = 32 + lane_in_warp(); other < blockDim.x; other += 32) merge(value, values[other]);
  return value;
}

// Writes the block's rows of the (n, k) output. A lane takes a component, so that the writes coalesce, and
// reads a word of marks that it stored itself. The caller's barrier has published the table.
__device__ __forceinline__ void write_shares(Marks kept, const double* table, int pitch, double factor, Output out) {
  int first_row = 32 * blockIdx.x;
  for (int first = threadIdx.x / 32 * 32; first < kept.k; first += blockDim.x) {
    int component = first + lane_in_warp();
    unsigned bits = component < kept.k ? kept.of(blockIdx.x, component) : 0;
#pragma unroll 4
    for (int i = 0; i < min(32, kept.n - first_row); i++) {
      double scale = __shfl_sync(ALL_LANES, factor, i);
      double share = bits >> i & 1 ? table[start_of(component, pitch) + first_row + i] * scale : 0.0;
      if (component < kept.k) out.set(start_of(first_row + i, kept.k) + component, share);
    }
  }
}

// `kept` gets the marks of the shares above 0, and may be `marked` itself. For SUMS, factors (n,) include the
// weights, fuzzy shares are raised to m, and objectives (gridDim.x,) are added to. A row whose best is under
// the floor that a filter promised sets `fault`.
__global__ void __launch_bounds__(BLOCK, 4)
posteriors(double* table, int pitch, int n, int k, const unsigned* marked, const float* floors, int* fault,
           const double* offsets, double cut, double m, bool single, int use, unsigned* kept, const double* weights,
           double* factors, double* objectives, int* labels, float* singles, double* doubles) {
  const Rule rule{offsets, cut, m, single};
  const Output out{singles, doubles};
  const int row = 32 * blockIdx.x + lane_in_warp();
  const bool reports = threadIdx.x < 32 && row < n;
  auto entry = [&](int component) -> double& { return table[start_of(component, pitch) + row]; };

  Best best{-infinity(), k - 1};
  for_groups({marked, n, k}, [&](int first, unsigned bits) {
    for (; bits; bits &= bits - 1) {
      int component = first + __ffs(bits) - 1;
      best.consider({rule.merit(component, entry(component)), component});
    }
  });
  best = across_warps(best, [](Best& a, Best b) { a.consider(b); });
  if (reports && floors && best.merit < floors[row] - 0x1p-20f) *fault = 1;
  if (reports && use == LABELS) labels[row] = best.component;
  if (reports && use == TOPS) out.set(row, best.merit);
  if (use == LABELS || use == TOPS) return;

  const double weight = row >= n ? 0 : weights ? weights[row] : 1, exponent = 1 / (m - 1);
  double total = 0;
  for_groups({marked, n, k}, [&](int first, unsigned bits) {
    unsigned positive = 0;
    for (; bits; bits &= bits - 1) {
      int j = __ffs(bits) - 1;
      double merit = rule.merit(first + j, entry(first + j));
      double ratio = !offsets && merit < best.merit ? best.merit / merit : 1;
      double share = offsets ? rule.gaussian_share(merit - best.merit) : rule.fuzzy_share(ratio, exponent);
      total += share;
      if (share == 0 || weight == 0 || use == DENSITIES) continue;
      entry(first + j) = use == SUMS ? share * ratio : share;
      positive |= 1u << j;
    }
    if (use != DENSITIES) store_marks(kept, k, first, positive);
  });
  total = across_warps(total, [](double& a, double b) { a += b; });
  if (use == SHARES) return write_shares({kept, n, k}, table, pitch, 1 / total, out);

  if (threadIdx.x >= 32) return;
  double log_total = log(total), factor = offsets ? 1 / total : exp(-m * log_total);
  double objective = offsets ? best.merit + log_total : -best.merit * total * factor;
  if (reports && use == DENSITIES) out.set(row, objective);
  if (use == DENSITIES) return;
  if (reports) factors[row] = weight * factor;
  objective = Team(32).sum(weight > 0 ? weight * objective : 0.0);
  if (threadIdx.x == 0) objectives[blockIdx.x] += objective;
}

// Fills the table and its marks from labels (n,) or, if those are null, from memberships (n, k).
__global__ void __launch_bounds__(BLOCK)
given_shares(const int* labels, const double* memberships, int n, int k, double* table, int pitch, unsigned* kept) {
  int row = 32 * blockIdx.x + lane_in_warp();
  for (int first = threadIdx.x / 32 * 32; first < k; first += blockDim.x) {
    int begin = first, end = row < n ? min(first + 32, k) : first;
    if (labels && row < n) begin = max(begin, labels[row]), end = min(end - 1, labels[row]) + 1;
    unsigned positive = 0;
    for (int component = begin; component < end; component++) {
      double share = labels ? 1 : memberships[start_of(row, k) + component];
      table[start_of(component, pitch) + row] = share;
      positive |= (unsigned)(share != 0) << (component - first);
    }
    store_marks(kept, k, first, positive);
  }
}
