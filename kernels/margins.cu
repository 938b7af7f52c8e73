// Finds the rows whose label may have changed (Hamerly 2010, with his two bounds kept as their difference).
// A block owns BLOCK * PER_THREAD consecutive rows, and appends its active ones with one global atomic.
#include "error_bound.cuh"
#include "tally.cuh"

constexpr int PER_THREAD = 8;

// labels, margins and active are (n,); drifts is (k,).
__global__ void __launch_bounds__(BLOCK)
list_active(long long n, const int* __restrict__ labels, const float* __restrict__ drifts,
            float* __restrict__ margins, long long* __restrict__ active, unsigned long long* tally) {
  __shared__ int n_found;
  __shared__ Word first_place;
  if (threadIdx.x == 0) n_found = 0;
  Index first = (Index)blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
  float largest_drift = as_float(tally[LARGEST_DRIFT]), left[PER_THREAD];
#pragma unroll
  for (int i = 0; i < PER_THREAD; i++) {
    Index row = first + i * BLOCK;
    left[i] = row < n ? (margins[row] - (drifts[labels[row]] + largest_drift)) * DOWN : 1.0f;
  }
  __syncthreads();
  int places[PER_THREAD];
#pragma unroll
  for (int i = 0; i < PER_THREAD; i++) places[i] = reserve(&n_found, !(left[i] > 0));
  __syncthreads();
  if (threadIdx.x == 0) first_place = atomicAdd(&tally[N_ACTIVE], (Word)n_found);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < PER_THREAD; i++) {
    Index row = first + i * BLOCK;
    if (!(left[i] > 0)) active[first_place + places[i]] = row;
    else if (row < n) margins[row] = left[i];
  }
}
