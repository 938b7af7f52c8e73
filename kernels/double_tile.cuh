// A warp's 32 x 32 float64 product, four terms a step, with operands straight from registers.
//
// With g = lane / 4 and t = lane % 4, a lane gives term t of the rows 8 m + g and of the columns 8 n + g,
// and owns sums[m][n][i], for row 8 m + g and column 8 n + 2 t + i. An entry's bits depend on its own
// row and column alone, not on its place in the tile.
#pragma once
#include "ptx.cuh"
#include "teams.cuh"

struct DoubleTile {
  static constexpr int SIDE = 32, DEPTH = 4, PARTS = SIDE / 8;
  double sums[PARTS][PARTS][2] = {};

  static __device__ __forceinline__ int term() { return threadIdx.x % 4; }
  static __device__ __forceinline__ int item(int part) { return 8 * part + threadIdx.x % 32 / 4; }
  static __device__ __forceinline__ int col(int n, int i) { return 8 * n + 2 * term() + i; }

  // Updates the 16 rows of parts m and m + 1, in the columns of part n.
  __device__ __forceinline__ void add(int m, int n, const double (&rows)[PARTS], double cols) {
#if __CUDA_ARCH__ >= 800
    mma_f64_pair(sums[m][n], sums[m + 1][n], rows[m], rows[m + 1], cols);
#else
    // Turing's float64 units are so few that they, not the shuffles, set the pace.
#pragma unroll 1
    for (int t = 0; t < DEPTH; t++) {
      double upper = __shfl_sync(ALL_LANES, rows[m], t, 4), lower = __shfl_sync(ALL_LANES, rows[m + 1], t, 4);
#pragma unroll
      for (int i = 0; i < 2; i++) {
        double value = __shfl_sync(ALL_LANES, cols, 4 * col(0, i) + t);
        sums[m][n][i] = fma(upper, value, sums[m][n][i]);
        sums[m + 1][n][i] = fma(lower, value, sums[m + 1][n][i]);
      }
    }
#endif
  }
};
