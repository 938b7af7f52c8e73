// The tile loop on tensor cores: row . column + the row's bias + the column's bias, for every pair of
// ROWS listed rows and a range of columns. With biases of -|x|^2 / 2 that is minus half the squared
// distance, and one fp16 copy of the data can serve as both operands.
//
// A block owns ROWS rows and walks the columns COLS at a time, and the features DEPTH at a time. A warp
// owns 16 M_TILES rows and all COLS columns, so a row's reduction never leaves its quad of lanes.
// The reducer is that of core_tile.cuh.
#pragma once
#include "ptx.cuh"
#include "teams.cuh"

// values is (n, width) and biases (n,). The width is a multiple of DEPTH, and for the columns n is a
// multiple of COLS.
struct HalfOperand {
  const __half* values;
  const float* biases;
};

// With BIASES_LAST the biases are added to the finished product, so the tensor cores' truncation is in proportion to
// the product alone.
template <int M_TILES, int N_TILES, int DEPTH, bool BIASES_LAST = false>
struct TensorTile {
  static constexpr int THREADS = 128, STAGES = 4, LANES = 4, TM = 2 * M_TILES, TN = 2 * N_TILES;
  static constexpr int ROWS = THREADS / 32 * 16 * M_TILES, COLS = 8 * N_TILES;
  static constexpr int PIECES = DEPTH / 8;  // of 16 bytes, in one item's chunk
  static_assert(PIECES == 2 || PIECES == 4, "the swizzle covers chunks of 32 and 64 bytes");
  static_assert(N_TILES % 2 == 0, "one ldmatrix loads two column fragments");

  struct __align__(16) Shared {
    __half rows[STAGES][ROWS * DEPTH];
    __half cols[STAGES][COLS * DEPTH];
    float col_biases[STAGES][COLS];
  };
  static_assert(sizeof(Shared) == STAGES * (2 * DEPTH * (ROWS + COLS) + 4 * COLS), "as tiles.py reckons");

  static __device__ __forceinline__ int row(int i) { return warp_row() + 8 * i + threadIdx.x % 32 / 4; }
  static __device__ __forceinline__ int col(int j) { return j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2; }

  // `listed` holds ROWS valid row numbers. The caller puts a barrier between two sweeps. Within one, a
  // step waits for its own copies, and its barrier then shows both that everyone's have landed and that
  // everyone has left the stage of the step before, which is the one refilled next.
  template <class Reducer>
  static __device__ __forceinline__ void sweep(Shared& shared, HalfOperand rows, const Index* listed,
                                               HalfOperand cols, int width, Index begin, Index end,
                                               Reducer& reducer) {
    const bool rows_stay = width <= STAGES * DEPTH;  // the stages together hold them whole
    Index ahead_first = begin;
    int ahead_feature = 0;
    auto fetch_ahead = [&](int stage) {
      if (ahead_first < end) {
        if (!rows_stay || ahead_first == begin)
          copy_chunk<ROWS>(shared.rows[stage], rows.values + ahead_feature, width, [&](int i) { return listed[i]; });
        copy_chunk<COLS>(shared.cols[stage], cols.values + ahead_feature, width,
                         [&](int i) { return ahead_first + i; });
        if (ahead_feature == (BIASES_LAST ? width - DEPTH : 0) && threadIdx.x < COLS / 4)
          cp_async16(&shared.col_biases[stage][4 * threadIdx.x], cols.biases + ahead_first + 4 * threadIdx.x);
        ahead_feature += DEPTH;
        if (ahead_feature == width) ahead_feature = 0, ahead_first += COLS;
      }
      cp_async_commit();  // even if empty: the wait counts groups
    };
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; stage++) fetch_ahead(stage);
    float row_biases[TM];
#pragma unroll
    for (int i = 0; i < TM; i++) row_biases[i] = rows.biases[listed[row(i)]];

    unsigned stage = 0;
    auto begin_step = [&] {
      cp_async_wait<STAGES - 2>();
      __syncthreads();
      fetch_ahead((stage + STAGES - 1) % STAGES);
    };
    for (Index first = begin; first < end; first += COLS) {
      float sums[M_TILES][N_TILES][4] = {};
      begin_step();
      if (!BIASES_LAST) add_biases(sums, row_biases, shared.col_biases[stage]);
      for (int chunk = 0;; begin_step()) {
        multiply(sums, shared.rows[rows_stay ? chunk : stage], shared.cols[stage]);
        stage = (stage + 1) % STAGES;
        if (++chunk * DEPTH == width) break;
      }
      if (BIASES_LAST) add_biases(sums, row_biases, shared.col_biases[(stage + STAGES - 1) % STAGES]);
#pragma unroll
      for (int i = 0; i < TM; i++) {
        float values[TN];
#pragma unroll
        for (int j = 0; j < TN; j++) values[j] = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
        reducer.take(i, values, first);
      }
    }
  }

 private:
  static __device__ __forceinline__ int warp_row() { return threadIdx.x / 32 * 16 * M_TILES; }

  // The same piece of eight consecutive items, which ldmatrix reads together, covers all 32 banks.
  static __device__ __forceinline__ unsigned swizzled(unsigned item, unsigned piece) {
    return item * DEPTH + (piece ^ (item / (8 / PIECES) % PIECES)) * 8;
  }

  template <int ITEMS, class RowOf>
  static __device__ __forceinline__ void copy_chunk(__half* to, const __half* from, int width, RowOf row_of) {
    constexpr int LOADED = THREADS / PIECES;
    unsigned item = threadIdx.x / PIECES, piece = threadIdx.x % PIECES;
    static_assert(LOADED % 8 == 0, "the swizzle repeats every eight items");
#pragma unroll
    for (int i = 0; i < ITEMS; i += LOADED)
      if (ITEMS % LOADED == 0 || i + item < ITEMS)
        cp_async16(to + swizzled(item, piece) + i * DEPTH, from + piece * 8 + start_of(row_of(i + item), width));
  }

  static __device__ __forceinline__ void add_biases(float (&sums)[M_TILES][N_TILES][4], const float (&row_biases)[TM],
                                                    const float* col_biases) {
#pragma unroll
    for (int n = 0; n < N_TILES; n++) {
      float2 pair = *(const float2*)&col_biases[col(2 * n)];
#pragma unroll
      for (int i = 0; i < TM; i++) {
        float &left = sums[i / 2][n][i % 2 * 2], &right = sums[i / 2][n][i % 2 * 2 + 1];
        left = BIASES_LAST ? row_biases[i] + pair.x + left : row_biases[i] + pair.x;
        right = BIASES_LAST ? row_biases[i] + pair.y + right : row_biases[i] + pair.y;
      }
    }
  }

  static __device__ __forceinline__ void multiply(float (&sums)[M_TILES][N_TILES][4], const __half* rows,
                                                  const __half* cols) {
    unsigned lane = threadIdx.x % 32;
#pragma unroll
    for (int piece = 0; piece < PIECES; piece += 2) {
      const __half* my_row = rows + warp_row() * DEPTH + swizzled(lane % 16, piece + lane / 16);
      const __half* my_col = cols + swizzled(lane / 16 * 8 + lane % 8, piece + lane / 8 % 2);
      unsigned a[M_TILES][4];
#pragma unroll
      for (int m = 0; m < M_TILES; m++) ldmatrix_x4(a[m], my_row + 16 * m * DEPTH);
#pragma unroll
      for (int n = 0; n < N_TILES; n += 2) {
        unsigned b[4];
        ldmatrix_x4(b, my_col + 8 * n * DEPTH);
        const unsigned left[2] = {b[0], b[1]}, right[2] = {b[2], b[3]};
#pragma unroll
        for (int m = 0; m < M_TILES; m++) {
          mma_f16(sums[m][n], a[m], left);
          mma_f16(sums[m][n + 1], a[m], right);
        }
      }
    }
  }
};
