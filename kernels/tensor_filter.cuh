// The fp16 filter: the dot-product form on tensor cores. core_filter.cuh says what a filter is.
// A kernel that uses it is launched with sizeof(Tile::Shared) bytes of dynamic shared memory.
#pragma once
#include "frame.cuh"
#include "tensor_tile.cuh"

// Static shared memory comes first. Without the alignment, copies and ldmatrix straddle 128-byte lines.
extern __shared__ __align__(128) unsigned char tensor_stages[];

template <int ROWS, int COLS, int DEPTH>
struct TensorFilter {
  using Tile = TensorTile<ROWS / 64, COLS / 8, DEPTH>;
  using RowFacts = HalfRounding;
  static constexpr float SCORE_PER_VALUE = 2;
  static_assert(Tile::ROWS == ROWS && Tile::COLS == COLS, "whole fragments only");

  HalfOperand rows;
  const float* residuals;  // (n,)
  HalfOperand centers;
  int k, width;
  float longest, largest_residual;  // over the centres; infinite if unknown

  template <class Reducer>
  __device__ __forceinline__ void sweep(const Index* listed, Reducer& reducer) const {
    Tile::sweep(*(typename Tile::Shared*)tensor_stages, rows, listed, centers, width, 0, k, reducer);
  }

  __device__ __forceinline__ RowFacts facts(Index row) const { return {rows.biases[row], residuals[row]}; }

  // Products of halves are exact, and no partial sum exceeds M = (|x'| + |c'|)^2 / 2. PTX leaves the
  // order and rounding of the additions open, so each is taken to truncate, losing 2^-23 M: 20 of them
  // in an instruction that adds 16 products, and 4 for the biases.
  __device__ __forceinline__ ErrorBound bound(RowFacts row) const {
    float cancelling = (width / 16 * 20 + 4) * 0x1p-23f * (1 + TAG_ERROR);
    float rounding = 0x1p-11f + 0x1p-22f;  // to float32, then to fp16
    float flushed = SMALLEST_HALF * sqrtf((float)width) * UP;
    return {HALF_BOX, TAG_ERROR, cancelling, rounding, flushed, longest, largest_residual, row.length(), row.residual};
  }
};
