// Marks the candidate seeds that might be closer to a row than its closest seed, through any filter.
// A block owns one tile of consecutive rows. Candidate t has bit t % 32 of the row's mark; sharing a bit
// can only cost a needless float64 distance.
#pragma once
#include "frame.cuh"

template <class Tile>
struct Marks {
  float limits[Tile::TM];
  unsigned bits[Tile::TM];

  __device__ __forceinline__ void take(int i, const float (&values)[Tile::TN], Index first_col) {
#pragma unroll
    for (int j = 0; j < Tile::TN; j++)
      if (!(fabsf(values[j]) > limits[i])) bits[i] |= 1u << (((unsigned)first_col + Tile::col(j)) % 32);
  }
};

// closest and marks are (n,).
template <class Filter>
__device__ __forceinline__ void screen(const Filter& filter, Index n, double zoom, const double* closest,
                                       unsigned* marks) {
  using Tile = typename Filter::Tile;
  static_assert(Tile::ROWS == Tile::THREADS, "a thread prepares one row");
  __shared__ Index rows[Tile::ROWS];
  __shared__ float limits[Tile::ROWS];
  Index first = (Index)blockIdx.x * Tile::ROWS, row = min(first + threadIdx.x, n - 1);
  float reach = root_from_above(closest[row] * zoom * zoom);
  rows[threadIdx.x] = row;
  limits[threadIdx.x] = filter.bound(filter.facts(row)).highest_score(reach) / Filter::SCORE_PER_VALUE;
  __syncthreads();

  Marks<Tile> found;
#pragma unroll
  for (int i = 0; i < Tile::TM; i++) found.limits[i] = limits[Tile::row(i)], found.bits[i] = 0;
  filter.sweep(rows, found);
  Team lanes(Tile::LANES);
#pragma unroll
  for (int i = 0; i < Tile::TM; i++) {
#pragma unroll
    for (int step = 1; step < Tile::LANES; step *= 2) found.bits[i] |= __shfl_xor_sync(ALL_LANES, found.bits[i], step);
    if (lanes.lane == i % Tile::LANES && first + Tile::row(i) < n) marks[first + Tile::row(i)] = found.bits[i];
  }
}
