// Screens candidate seeds through the fp16 filter. screen.cuh says what a block owns.
#include "screen.cuh"
#include "tensor_filter.cuh"

template <int ROWS, int COLS, int DEPTH>
__global__ void __launch_bounds__(128, 4)
screen_tensor(long long n, double zoom, const __half* row_halves, const float* row_biases, const float* residuals,
              const __half* halves, const float* biases, int n_candidates, int width, const double* closest,
              unsigned* marks) {
  TensorFilter<ROWS, COLS, DEPTH> filter{
      {row_halves, row_biases}, residuals, {halves, biases}, n_candidates, width, infinity(), infinity()};
  screen(filter, n, zoom, closest, marks);
}
