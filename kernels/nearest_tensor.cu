// Nearest centres through the fp16 filter. search.cuh says what a block and a thread own.
#include "search.cuh"
#include "tally.cuh"
#include "tensor_filter.cuh"

// Searches the tally[N_ACTIVE] rows of `active`, or all n if that is null. Rows that the filter cannot
// narrow down are appended to left_over (n,), for nearest_cores.
template <class T, int ROWS, int COLS, int DEPTH>
__global__ void __launch_bounds__(128, 512 / ROWS)
nearest_tensor(const T* X, const double* scales, long long n, int d, double zoom, const __half* row_halves,
               const float* row_biases, const float* residuals, const double* centers, const __half* center_halves,
               const float* center_biases, int k, int width, const long long* active, long long* left_over,
               unsigned long long* tally, int* labels, float* margins, int* fault) {
  using Filter = TensorFilter<ROWS, COLS, DEPTH>;
  Filter filter{{row_halves, row_biases}, residuals, {center_halves, center_biases}, k, width,
                as_float(tally[LONGEST]), as_float(tally[LARGEST_RESIDUAL])};
  Search<Filter, T> search{filter, {X, scales, d}, centers, zoom, {labels, margins}, fault};
  search.run({active, active ? (Index)tally[N_ACTIVE] : n}, [&](Index row, bool given_up) {
    Word place = reserve(&tally[N_LEFT_OVER], given_up);
    if (given_up) left_over[place] = row;
  });
}
