// The tile loop of core_tile.cuh in float64, for any metric. Its values are the reference's own.
#pragma once
#include "core_tile.cuh"
#include "metric.cuh"

// The loop makes its metrics without arguments, so the order and the terms wait here.
__device__ __forceinline__ double& tile_order() {
  __shared__ double p;
  return p;
}
__device__ __forceinline__ const ColumnTerm*& tile_terms() {
  __shared__ const ColumnTerm* terms;
  return terms;
}

// Orders 1 and 2 share a loop that has no branch, since a product with 1 is exact. The rest branch for each pair.
template <bool ONE_OR_TWO>
struct Reduced {
  using Real = double;
  double sum = 0;

  __device__ __forceinline__ void add(double a, double b, int) {
    double gap = fabs(__dsub_rn(a, b));
    if (ONE_OR_TWO) sum = __dadd_rn(sum, __dmul_rn(gap, tile_order() == 2 ? gap : 1.0));
    else sum = Metric{tile_order()}.add(sum, gap);
  }
  __device__ __forceinline__ void end_chunk() {}
  __device__ __forceinline__ double value() const { return sum; }
};

struct ReducedByTerms {
  using Real = double;
  TermSums sums;

  __device__ __forceinline__ void add(double a, double b, int feature) {
    sums.add(tile_terms()[feature], tile_order() == 2, a, b);
  }
  __device__ __forceinline__ void end_chunk() {}
  __device__ __forceinline__ double value() const { return sums.value(tile_order() == 2); }
};

// Item i is point listed[i] or, if that is null, first + i. Items past the last point repeat it.
struct ExactSource {
  using Stored = double;
  AnyPoints points;
  const Index* listed;
  Index first, last;

  __device__ __forceinline__ double fetch(Index item, int feature) const {
    return points[listed ? listed[item] : min(first + item, last)][feature];
  }
  __device__ __forceinline__ double convert(double value, Index, int) const { return value; }
};

using ExactTile = CoreTile<Reduced<true>, 4, 4, 4>;

// The caller puts a barrier between two sweeps. The sweep's first one publishes the metric.
template <class Tile = ExactTile, class Reducer>
__device__ __forceinline__ void sweep_exactly(Metric metric, const ExactSource& rows, const ExactSource& cols,
                                              Index n_cols, Reducer& reducer) {
  using TermTile = CoreTile<ReducedByTerms, Tile::TM, Tile::TN, Tile::LANES>;
  using BranchingTile = CoreTile<Reduced<false>, Tile::TM, Tile::TN, Tile::LANES>;
  __shared__ typename Tile::Shared buffers;
  if (threadIdx.x == 0) tile_order() = metric.p, tile_terms() = (const ColumnTerm*)metric.terms;
  int d = rows.points.d;
  if (metric.terms) TermTile::sweep((typename TermTile::Shared&)buffers, rows, cols, d, 0, n_cols, reducer);
  else if (metric.p == 1 || metric.p == 2) Tile::sweep(buffers, rows, cols, d, 0, n_cols, reducer);
  else BranchingTile::sweep((typename BranchingTile::Shared&)buffers, rows, cols, d, 0, n_cols, reducer);
}
