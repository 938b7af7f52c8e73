// The tile loop on CUDA cores: every pair of ROWS rows and a range of columns, under any metric.
//
// A block owns ROWS rows and walks the columns COLS at a time, and the features DEPTH at a time. A
// thread owns TM x TN pairs in registers. The LANES threads that share a row are adjacent in a warp.
//
//   Source   Stored fetch(item, feature) reads global memory; Real convert(stored, item, feature) runs
//            a step later, so that the read overlaps the arithmetic. A row's item is its place in the
//            tile, a column's its index. Both must accept items past the end, up to a whole tile.
//   Metric   The running value of one pair: add(a, b, feature) for each, end_chunk(), value().
//   Reducer  take(i, values, first_col) gets values[j], for row(i) and column first_col + col(j).
#pragma once
#include "teams.cuh"

template <class R>
struct SquaredEuclidean {
  using Real = R;
  Real sum = 0;

  __device__ __forceinline__ void add(Real a, Real b, int) { sum += (a - b) * (a - b); }
  __device__ __forceinline__ void end_chunk() {}
  __device__ __forceinline__ Real value() const { return sum; }
};

// Kahan's summation over the chunks, whose error does not grow with the number of features.
template <class R>
struct CompensatedSquaredEuclidean : SquaredEuclidean<R> {
  R total = 0;

  __device__ __forceinline__ void end_chunk() {
    R next = total + this->sum;
    this->sum -= next - total;
    total = next;
  }
  __device__ __forceinline__ R value() const { return total; }
};

template <class Metric, int TM_, int TN_, int LANES_>
struct CoreTile {
  using Real = typename Metric::Real;
  static constexpr int THREADS = 128, DEPTH = 8, TM = TM_, TN = TN_, LANES = LANES_;
  static constexpr int ROWS = THREADS / LANES * TM, COLS = LANES * TN;
  static constexpr int VECTOR = 16 / sizeof(Real);
  static constexpr int LOADED = THREADS / DEPTH;  // items that the block loads at once
  static_assert(32 % LANES == 0, "the threads of a row share a warp");
  static_assert(TM % VECTOR == 0 && TN % VECTOR == 0, "shared memory is read 16 bytes at a time");
  static_assert(ROWS % LOADED == 0 && COLS % LOADED == 0, "every thread loads equally much");

  // Feature-major. The padding spreads the 8 features x 4 items that a warp stores over all banks.
  struct __align__(16) Shared {
    Real rows[2][DEPTH][ROWS + VECTOR];
    Real cols[2][DEPTH][COLS + VECTOR];
  };

  static __device__ __forceinline__ int row(int i) { return threadIdx.x / LANES * TM + i; }
  static __device__ __forceinline__ int col(int j) { return j * LANES + threadIdx.x % LANES; }

  // The caller puts a barrier between two sweeps. Within one, a step writes the buffer that was read
  // two steps ago, and the barrier of the step between shows that every thread has left it.
  template <class Rows, class Cols, class Reducer>
  static __device__ __forceinline__ void sweep(Shared& shared, const Rows& rows, const Cols& cols, int d,
                                               Index begin, Index end, Reducer& reducer) {
    const bool rows_stay = d <= 2 * DEPTH;  // both buffers together hold them whole
    Staged<Rows, ROWS, false> next_rows;
    Staged<Cols, COLS, true> next_cols;
    next_rows.fetch(rows, 0, 0, d);
    next_cols.fetch(cols, begin, 0, d);
    int buffer = 0;
    for (Index first = begin; first < end; first += COLS) {
      Metric pairs[TM][TN];
      for (int feature = 0; feature < d; feature += DEPTH, buffer ^= 1) {
        int row_buffer = rows_stay ? feature / DEPTH : buffer;
        if (!rows_stay || first == begin) next_rows.store(rows, 0, feature, d, shared.rows[row_buffer]);
        next_cols.store(cols, first, feature, d, shared.cols[buffer]);
        __syncthreads();
        bool last = feature + DEPTH >= d;
        Index then_first = last ? first + COLS : first;
        int then_feature = last ? 0 : feature + DEPTH;
        if (then_first < end) {
          if (!rows_stay || then_first == begin) next_rows.fetch(rows, 0, then_feature, d);
          next_cols.fetch(cols, then_first, then_feature, d);
        }
        accumulate(pairs, shared.rows[row_buffer], shared.cols[buffer], feature, last ? d - feature : DEPTH);
      }
#pragma unroll
      for (int i = 0; i < TM; i++) {
        Real values[TN];
#pragma unroll
        for (int j = 0; j < TN; j++) values[j] = pairs[i][j].value();
        reducer.take(i, values, first);
      }
    }
  }

 private:
  struct __align__(16) Vector {
    Real at[VECTOR];
  };

  // One thread's share of a chunk on its way from global to shared memory: one feature of a few items.
  // Columns are dealt to their places so that adjacent lanes own adjacent columns, and write coalesced.
  template <class Source, int ITEMS, bool DEALT>
  struct Staged {
    static constexpr int COUNT = ITEMS / LOADED;
    typename Source::Stored stored[COUNT];

    static __device__ __forceinline__ int place(int i) { return i * LOADED + threadIdx.x / DEPTH; }
    static __device__ __forceinline__ int item(int i) {
      unsigned p = place(i);
      return DEALT ? (p / (VECTOR * LANES) * VECTOR + p % VECTOR) * LANES + p / VECTOR % LANES : p;
    }
    __device__ __forceinline__ void fetch(const Source& source, Index first, int chunk_start, int d) {
      int feature = chunk_start + threadIdx.x % DEPTH;
      if (feature >= d) return;
#pragma unroll
      for (int i = 0; i < COUNT; i++) stored[i] = source.fetch(first + item(i), feature);
    }
    __device__ __forceinline__ void store(const Source& source, Index first, int chunk_start, int d,
                                          Real (&to)[DEPTH][ITEMS + VECTOR]) const {
      int feature = chunk_start + threadIdx.x % DEPTH;
      if (feature >= d) return;
      Real values[COUNT];
#pragma unroll
      for (int i = 0; i < COUNT; i++) values[i] = source.convert(stored[i], first + item(i), feature);
#pragma unroll
      for (int i = 0; i < COUNT; i++) to[threadIdx.x % DEPTH][place(i)] = values[i];
    }
  };

  static __device__ __forceinline__ void accumulate(Metric (&pairs)[TM][TN],
                                                    const Real (&rows)[DEPTH][ROWS + VECTOR],
                                                    const Real (&cols)[DEPTH][COLS + VECTOR], int first, int depth) {
#pragma unroll 1  // unrolling costs registers, and other warps hide the reads
    for (int feature = 0; feature < depth; feature++) {
      Vector a[TM / VECTOR];
#pragma unroll
      for (int v = 0; v < TM / VECTOR; v++) a[v] = *(const Vector*)&rows[feature][row(v * VECTOR)];
#pragma unroll
      for (int v = 0; v < TN / VECTOR; v++) {
        Vector b = *(const Vector*)&cols[feature][col(v) * VECTOR];
#pragma unroll
        for (int i = 0; i < TM; i++)
#pragma unroll
          for (int j = 0; j < VECTOR; j++)
            pairs[i][v * VECTOR + j].add(a[i / VECTOR].at[i % VECTOR], b.at[j], first + feature);
      }
    }
#pragma unroll
    for (int i = 0; i < TM; i++)
#pragma unroll
      for (int j = 0; j < TN; j++) pairs[i][j].end_chunk();
  }
};
