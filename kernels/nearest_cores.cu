// Nearest centres through the float32 filter, with a float64 search of all centres as the last resort.
// search.cuh says what a block and a thread own.
#include "core_filter.cuh"
#include "search.cuh"

// One centre of a (d, k) array, so that threads on adjacent centres read coalesced.
struct TransposedCenter {
  const double* first;
  Index k;

  __device__ __forceinline__ double operator[](int feature) const { return first[feature * k]; }
};

// The whole block works on one row, a thread on every blockDim.x-th centre.
template <class T>
__device__ __forceinline__ void search_exhaustively(Points<T> points, Index row, const double* transposed, int k,
                                                    Answers answers) {
  Choice choice = Choice::none();
  for (int center = threadIdx.x; center < k; center += blockDim.x)
    choice.offer(reference_sq_distance(points[row], TransposedCenter{transposed + center, k}, points.d), center);
  double lowest = block_reduce(choice.sq_distance, [](double a, double b) { return fmin(a, b); });
  int label = block_reduce(choice.sq_distance == lowest ? choice.label : k - 1, [](int a, int b) { return min(a, b); });
  // Labels become addresses, so one must be in range even if every distance is NaN.
  if (threadIdx.x == 0) answers.give(row, min(label, k - 1), 0);
}

// The blocks that should fit on a multiprocessor. Turing's shared memory holds only two.
template <int COLS>
constexpr int RESIDENT_BLOCKS = __CUDA_ARCH__ < 800 ? 2 : COLS <= 16 ? 4 : 3;

// Searches the *n_listed rows of `listed`, or all n if that is null. centers is (k, d), transposed (d, k).
template <class T, int COLS>
__global__ void __launch_bounds__(128, RESIDENT_BLOCKS<COLS>)
nearest_cores(const T* X, const double* scales, long long n, int d, const double* origin, double zoom,
              const float* lengths, const double* centers, const float* singles, const double* transposed, int k,
              const long long* listed, const unsigned long long* n_listed, int* labels, float* margins, int* fault) {
  using Filter = CoreFilter<T, COLS>;
  constexpr int THREADS = Filter::Tile::THREADS;
  Points<T> points{X, scales, d};
  Answers answers{labels, margins};
  RowList list{listed, listed ? (Index)*n_listed : n};

  // A sweep takes as long for one row as for a tile, and would keep the rest of the card waiting.
  if (list.length <= gridDim.x) {
    if (blockIdx.x < list.length) search_exhaustively(points, list[blockIdx.x], transposed, k, answers);
    return;
  }
  Search<Filter, T> search{{points, {origin, zoom}, lengths, singles, k}, points, centers, zoom, answers, fault};
  search.run(list, [&](Index row, bool given_up) {
    __shared__ Index unresolved[THREADS];  // written again only beyond the barriers of another sweep
    static_assert(Filter::Tile::ROWS == THREADS, "one call for each sweep");
    unresolved[threadIdx.x] = given_up ? row : -1;
    __syncthreads();
    for (int place = 0; place < THREADS; place++)
      if (unresolved[place] >= 0) search_exhaustively(points, unresolved[place], transposed, k, answers);
  });
}
