// Small correct kernels in the shapes that real ones take, for tests to plant bugs in.

// Reverses each run of 64 values. A block of 64 threads owns two runs.
__global__ void __launch_bounds__(64) reverse_runs(const float* x, int n, float* out) {
  __shared__ float tile[64];
  for (int run = 0; run < 2; run++) {
    const long long i = (2ll * blockIdx.x + run) * 64 + threadIdx.x;
    tile[threadIdx.x] = i < n ? x[i] : 0;
    __syncthreads();  // full
    if (i < n) out[i] = tile[63 - threadIdx.x];
    __syncthreads();  // free
  }
}

// Sums a float4 for each thread, through a value of dynamic shared memory for each. One block.
template <class T> __global__ void sum_vectors(const float* x, int* total) {
  extern __shared__ __align__(16) unsigned char dynamic[];
  __shared__ int sum;
  T* parts = (T*)dynamic;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  const float4 v = *(const float4*)(x + 4 * threadIdx.x);
  parts[threadIdx.x] = v.x + v.y + v.z + v.w;
  __syncwarp();
  int mine = parts[threadIdx.x ^ 1];
  for (int step = 16; step; step /= 2) mine += __shfl_xor_sync(~0u, mine, step);
  if (threadIdx.x % 32 == 0) atomicAdd(&sum, mine);
  __syncthreads();
  if (threadIdx.x == 0) *total = sum;
}

// Gives each thread its own slot.
__global__ void take_tickets(int* next, int* slots) { slots[atomicAdd(next, 1)] = threadIdx.x; }
