// Screens candidate seeds through the float32 filter. screen.cuh says what a block owns.
#include "core_filter.cuh"
#include "screen.cuh"

template <class T, int COLS>
__global__ void __launch_bounds__(128, 4)
screen_cores(const T* X, const double* scales, long long n, int d, const double* origin, double zoom,
             const float* lengths, const float* singles, int n_candidates, const double* closest, unsigned* marks) {
  screen(CoreFilter<T, COLS>{{X, scales, d}, {origin, zoom}, lengths, singles, n_candidates}, n, zoom, closest, marks);
}
