// Squared Mahalanobis distances of the marked pairs, in float64 from centred residuals.
//
// A warp owns a Stretch, so it reads one component's mean and whitener again and again, from L1. Warps share
// no memory that they write. X is (n, d) and means (k, d). Equal components give equal bits.
#include "double_tile.cuh"
#include "marks.cuh"
#include "points.cuh"

// Stands for all that overflows, so that differences of log-densities are never NaN.
constexpr double FARTHEST = 1e300;
constexpr int PARTS = DoubleTile::PARTS;

// scales is (k, d) if per_feature, else (k,). A team owns one pair.
template <class T>
__global__ void __launch_bounds__(PAIR_THREADS, 6)
diagonal_distances(const T* __restrict__ X, int n, int d, int k, const unsigned* marked, int n_splits,
                   const double* __restrict__ means, const double* __restrict__ scales, bool per_feature,
                   int team_size, double* __restrict__ table, int pitch) {
  Stretch stretch(k, 1, n_splits);
  if (stretch.is_spare()) return;
  Team team(team_size);
  const double* mean = means + start_of(stretch.component, d);
  const double* scale = scales + start_of(stretch.component, per_feature ? d : 1);
  const double overall = per_feature ? 1 : *scale;
  MarkedRows rows({marked, n, k}, stretch);
  for (int row, count; (count = rows.next(row));) {
    double mine = 0;
    for (int turn = 0; turn < min(team.size, count); turn++) {  // a team measures its own lanes' rows
      const T* x = X + start_of(__shfl_sync(ALL_LANES, row, turn, team.size), d);
      double sum = 0;
#pragma unroll 4
      for (int feature = team.lane; feature < d; feature += team.size) {
        double residual = widen(x[feature]) - mean[feature];
        if (per_feature) residual *= scale[feature];
        sum = fma(residual, residual, sum);
      }
      sum = team.sum(sum);
      if (team.lane == turn) mine = sum;
    }
    if (lane_in_warp() < count) table[start_of(stretch.component, pitch) + row] = fmin(mine * overall * overall, FARTHEST);
  }
}

// Columns first to first + 31 of W (x - mean), for the rows that the lanes point to. Parts of W that lie
// wholly above the diagonal are skipped.
template <class T>
__device__ __forceinline__ void whiten(DoubleTile& tile, const T* const (&xs)[PARTS], const double* mean,
                                       const double* whitener, int d, int first) {
#pragma unroll 1
  for (int step = 0; step < min(first + DoubleTile::SIDE, d); step += DoubleTile::DEPTH) {
    int feature = step + tile.term(), safe = min(feature, d - 1);
    double entries[PARTS], residuals[PARTS];
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
      int col = first + tile.item(part);
      entries[part] = col < d && feature <= col ? whitener[start_of(col, d) + feature] : 0.0;
      residuals[part] = widen(xs[part][safe]) - mean[safe];
    }
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
      if (first + 8 * part >= d || first + 8 * part + 7 < step) continue;
      tile.add(0, part, residuals, entries[part]);
      tile.add(2, part, residuals, entries[part]);
    }
  }
}

// Component j's lower triangular (d, d) whitener starts at whiteners[j * stride]. With k = 1, `whitened` (n, d)
// may be given in place of the table, and gets the vectors rather than their squared lengths.
template <class T>
__global__ void __launch_bounds__(PAIR_THREADS, 3)
triangular_distances(const T* __restrict__ X, int n, int d, int k, const unsigned* marked, int n_splits,
                     const double* __restrict__ means, const double* __restrict__ whiteners, long long stride,
                     double* __restrict__ table, int pitch, double* __restrict__ whitened) {
  Stretch stretch(k, 1, n_splits);
  if (stretch.is_spare()) return;
  MarkedRows rows({marked, n, k}, stretch);
  for (int row, count; (count = rows.next(row));) {
    int listed[PARTS];
    const T* xs[PARTS];
#pragma unroll
    for (int m = 0; m < PARTS; m++) {
      listed[m] = __shfl_sync(ALL_LANES, row, DoubleTile::item(m));
      xs[m] = X + start_of(listed[m], d);
    }
    double squares[PARTS] = {};
    for (int first = 0; first < d; first += DoubleTile::SIDE) {
      DoubleTile tile;
      whiten(tile, xs, means + start_of(stretch.component, d), whiteners + stretch.component * stride, d, first);
#pragma unroll
      for (int j = 0; j < 2 * PARTS; j++) {
        int col = first + tile.col(j / 2, j % 2);
        if (col >= d) continue;
#pragma unroll
        for (int m = 0; m < PARTS; m++) {
          double value = tile.sums[m][j / 2][j % 2];
          squares[m] = fma(value, value, squares[m]);
          if (whitened && tile.item(m) < count) whitened[start_of(listed[m], d) + col] = value;
        }
      }
    }
    if (whitened) continue;
#pragma unroll
    for (int m = 0; m < PARTS; m++) squares[m] = Team(4).sum(squares[m]);
    int m = DoubleTile::term();
    if (DoubleTile::item(m) < count)
      table[start_of(stretch.component, pitch) + pick(listed, m)] = fmin(pick(squares, m), FARTHEST);
  }
}
