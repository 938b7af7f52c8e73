// Every distance from a batch of queries, and what is read off them, where most rows are neighbours anyway.
#include "exact_tile.cuh"
#include "measure.cuh"

constexpr int SPAN = 512;  // exhaustive.py mirrors it

struct WriteDistances {
  Index first_query, m, first_row, n;
  Measure measure;
  bool condensed;
  Index first;
  double* distances;

  __device__ __forceinline__ void take(int i, const double (&values)[ExactTile::TN], Index first_col) const {
    Index query = first_query + ExactTile::row(i), lowest = condensed ? first + query + 1 : 0;
    Index start = condensed ? query * (n - first) - query * (query + 1) / 2 - lowest : query * n;
#pragma unroll
    for (int j = 0; j < ExactTile::TN; j++) {
      Index row = first_row + first_col + ExactTile::col(j);
      if (query < m && row >= lowest && row < n) distances[start + row] = measure.of(values[j]);
    }
  }
};

// distances is (m, n), for the m queries from `first`. A block owns a tile of queries and up to SPAN rows.
// If `condensed`, the queries are the rows, and each has only its distances to later ones, with no gaps between.
__global__ void __launch_bounds__(128, 2)
write_distances(const float* singles, const double* doubles, const double* scales, int n, int d, double p,
                const double* terms, int finish, const float* query_singles, const double* query_doubles,
                const double* query_scales, int first, int m, bool condensed, double* distances) {
  unsigned spans = ((Index)n + SPAN - 1) / SPAN;
  Index first_query = (Index)(blockIdx.x / spans) * ExactTile::ROWS, first_row = (Index)(blockIdx.x % spans) * SPAN;
  if (condensed && first_row + SPAN <= first + first_query) return;
  WriteDistances writer{first_query, m, first_row, n, {p, finish, d}, condensed, first, distances};
  ExactSource queries{{query_singles, query_doubles, query_scales, nullptr, d}, nullptr, first + first_query,
                      first + m - 1};
  ExactSource rows{{singles, doubles, scales, nullptr, d}, nullptr, first_row, n - 1};
  sweep_exactly({p, terms}, queries, rows, min(n - first_row, (Index)SPAN), writer);
}

// kth (m,) gets the k-th least of each row of distances (m, n), by radix selection on their bits. A block owns
// one row. Each pass counts the next digit of the values that share the digits found so far; the first warp
// then picks the digit and clears the counts, between two barriers.
__global__ void __launch_bounds__(1024) select_kth(const Word* distances, int n, int k, Word* kth) {
  constexpr int BITS = 8, PER_LANE = (1 << BITS) / 32;
  __shared__ int counts[1 << BITS], rank;
  __shared__ Word prefix;
  for (int digit = threadIdx.x; digit < 1 << BITS; digit += blockDim.x) counts[digit] = 0;
  if (threadIdx.x == 0) prefix = 0, rank = k;
  __syncthreads();
  for (int shift = 64 - BITS; shift >= 0; shift -= BITS) {
    Word known = prefix;
    int wanted = rank;
    for (Index i = threadIdx.x; i < n; i += blockDim.x) {
      Word digit = (distances[start_of(blockIdx.x, n) + i] ^ known) >> shift;
      if (digit < 1 << BITS) atomicAdd(&counts[digit], 1);
    }
    __syncthreads();
    if (threadIdx.x < 32) {
      int* mine = counts + threadIdx.x * PER_LANE;
      int own = 0;
      for (int i = 0; i < PER_LANE; i++) own += mine[i];
      int through = own;
      for (int step = 1; step < 32; step *= 2) {
        int earlier = __shfl_up_sync(ALL_LANES, through, step);
        if (threadIdx.x >= step) through += earlier;
      }
      wanted -= through - own;
      for (int i = 0; i < PER_LANE; wanted -= mine[i], mine[i++] = 0)
        if (wanted > 0 && wanted <= mine[i]) prefix = known | (Word)(mine + i - counts) << shift, rank = wanted;
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) kth[blockIdx.x] = prefix;
}

// partials (n_parts, m, d + 1) gets sums of weight * (row - centre), and of the weights, over the rows within the
// radius by distances (m, n). A thread owns one of them, and adds its part_rows rows in order.
__global__ void __launch_bounds__(BLOCK, 4)
sum_balls(const float* singles, const double* doubles, const double* scales, int n, int d, const double* weights,
          const double* centers, int m, const double* distances, int part_rows, double radius, double* partials) {
  Index ball = thread_in_grid() / (d + 1), center = ball % m, first = ball / m * part_rows;
  if (first >= n) return;
  int column = (int)(thread_in_grid() - ball * (d + 1));
  AnyPoints rows{singles, doubles, scales, nullptr, d};
  double origin = column < d ? centers[center * d + column] : 0.0, sum = 0;
#pragma unroll 1
  for (Index row = first, end = min(first + part_rows, (Index)n); row < end; row++)
    if (distances[center * n + row] <= radius)
      sum += (weights ? weights[row] : 1.0) * (column < d ? rows[row][column] - origin : 1.0);
  partials[thread_in_grid()] = sum;
}
