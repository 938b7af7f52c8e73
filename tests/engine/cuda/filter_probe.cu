// Writes out what a filter makes of every pair. A block owns one tile of rows.
#include "core_filter.cuh"
#include "tensor_filter.cuh"

// distances (n, k) is at least the true framed distance. seen is (n, k, 4): the score, then the lower
// and upper bounds from it once tagged, and the highest score that the distance allows.
template <class Filter>
struct Record {
  const Filter& filter;
  Index n;
  const float* distances;
  float* seen;

  __device__ void take(int i, const float (&values)[Filter::Tile::TN], Index first_col) const {
    Index row = (Index)blockIdx.x * Filter::Tile::ROWS + Filter::Tile::row(i);
    for (int j = 0; j < Filter::Tile::TN; j++) {
      Index col = first_col + Filter::Tile::col(j);
      if (row >= n || col >= filter.k) continue;
      ErrorBound bound = filter.bound(filter.facts(row));
      float score = fabsf(values[j]) * Filter::SCORE_PER_VALUE;
      float tagged = __int_as_float(__float_as_int(score) >> TAG_BITS << TAG_BITS);
      float* out = seen + (row * filter.k + col) * 4;
      out[0] = score;
      out[1] = bound.lower(tagged);
      out[2] = bound.upper(tagged);
      out[3] = bound.highest_score(distances[row * filter.k + col]);
    }
  }
};

template <class Filter>
__device__ void probe(const Filter& filter, Index n, const float* distances, float* seen) {
  constexpr int ROWS = Filter::Tile::ROWS;
  __shared__ Index rows[ROWS];
  for (int i = threadIdx.x; i < ROWS; i += blockDim.x) rows[i] = min((Index)blockIdx.x * ROWS + i, n - 1);
  __syncthreads();
  Record<Filter> record{filter, n, distances, seen};
  filter.sweep(rows, record);
}

template <int ROWS, int COLS, int DEPTH>
__global__ void probe_tensor(long long n, const __half* row_halves, const float* row_biases, const float* residuals,
                             const __half* halves, const float* biases, int k, int width, float longest,
                             float largest_residual, const float* distances, float* seen) {
  TensorFilter<ROWS, COLS, DEPTH> filter{
      {row_halves, row_biases}, residuals, {halves, biases}, k, width, longest, largest_residual};
  probe(filter, n, distances, seen);
}

template <class T>
__global__ void probe_cores(const T* X, const double* scales, long long n, int d, const double* origin, double zoom,
                            const float* lengths, const float* singles, int k, const float* distances, float* seen) {
  probe(CoreFilter<T, 16>{{X, scales, d}, {origin, zoom}, lengths, singles, k}, n, distances, seen);
}
