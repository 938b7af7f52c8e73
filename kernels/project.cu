// (row - origin) . axis + offset for every row and axis, in float64 and in the features' order.
//
// A block owns Tile::ROWS rows and sweeps all the axes, of which there are usually few. Nothing but the tile is shared.
#include "exact_tile.cuh"

struct DotProduct {
  using Real = double;
  double sum = 0;

  __device__ __forceinline__ void add(double a, double b, int) { sum = fma(a, b, sum); }
  __device__ __forceinline__ void end_chunk() {}
  __device__ __forceinline__ double value() const { return sum; }
};

using Tile = CoreTile<DotProduct, 4, 4, 4>;
static_assert(Tile::ROWS == 128, "as project.py reckons");

struct CentredSource : ExactSource {
  const double* origin;

  __device__ __forceinline__ double convert(double value, Index, int feature) const { return value - origin[feature]; }
};

struct WriteProjections {
  Index first_row, n;
  int m;
  const double* offsets;
  double* projections;

  __device__ __forceinline__ void take(int i, const double (&values)[Tile::TN], Index first_col) const {
    Index row = first_row + Tile::row(i);
#pragma unroll
    for (int j = 0; j < Tile::TN; j++)
      if (Index axis = first_col + Tile::col(j); row < n && axis < m) projections[row * m + axis] = values[j] + offsets[axis];
  }
};

// axes is (m, d), offsets (m,) and projections (n, m).
__global__ void __launch_bounds__(Tile::THREADS, 3)
project(const float* singles, const double* doubles, const double* scales, long long n, int d, const double* origin,
        const double* axes, const double* offsets, int m, double* projections) {
  __shared__ Tile::Shared shared;
  Index first_row = start_of(blockIdx.x, Tile::ROWS);
  CentredSource rows{{{singles, doubles, scales, nullptr, d}, nullptr, first_row, n - 1}, origin};
  ExactSource cols{{nullptr, axes, nullptr, nullptr, d}, nullptr, 0, m - 1};
  WriteProjections writer{first_row, n, m, offsets, projections};
  Tile::sweep(shared, rows, cols, d, 0, m, writer);
}
