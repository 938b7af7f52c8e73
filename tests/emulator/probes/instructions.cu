// Kernels that record what single instructions give. out[i][thread] holds result i.
#include "ptx.cuh"

// One warp multiplies row-major matrices, dealing them to lanes by the layouts in ptx.cuh. B is transposed.
template <int = 0> __global__ void multiply_f16(const __half* A, const __half* B, float* C) {
  __shared__ __align__(16) __half tile[16 * 16];
  const int lane = threadIdx.x, g = lane / 4, t = lane % 4;
  cp_async16(tile + 8 * lane, A + 8 * lane);
  cp_async_commit();
  cp_async_wait<0>();
  __syncwarp();
  unsigned a[4], b[2];
  float c[4];
  ldmatrix_x4(a, tile + 16 * (lane % 16) + 8 * (lane / 16));
  for (int i = 0; i < 2; i++) b[i] = *(const unsigned*)(B + 16 * g + 2 * t + 8 * i);
  for (int i = 0; i < 4; i++) c[i] = C[8 * (g + 8 * (i / 2)) + 2 * t + i % 2];
  mma_f16(c, a, b);
  for (int i = 0; i < 4; i++) C[8 * (g + 8 * (i / 2)) + 2 * t + i % 2] = c[i];
}

template <int = 0> __global__ void multiply_f64(const double* A, const double* B, double* C) {
  const int lane = threadIdx.x;
  double c[2] = {C[2 * lane], C[2 * lane + 1]};
  mma_f64(c, A[lane], B[lane]);
  C[2 * lane] = c[0], C[2 * lane + 1] = c[1];
}

// Part 1 of A and C is their rows from 8 on.
template <int = 0> __global__ void multiply_f64_pair(const double* A, const double* B, double* C) {
  const int lane = threadIdx.x;
  double c[2][2];
  for (int i = 0; i < 4; i++) c[i / 2][i % 2] = C[64 * (i / 2) + 2 * lane + i % 2];
  mma_f64_pair(c[0], c[1], A[lane], A[32 + lane], B[lane]);
  for (int i = 0; i < 4; i++) C[64 * (i / 2) + 2 * lane + i % 2] = c[i / 2][i % 2];
}

// Two groups of copies are in flight, and the wait leaves LEFT of them so.
template <int LEFT> __global__ void read_group(const int* source, int group, int* out) {
  __shared__ int4 landed[2];
  for (int i = 0; i < 2; i++) {
    cp_async16(landed + i, source + 4 * i);
    cp_async_commit();
  }
  cp_async_wait<LEFT>();
  *out = landed[group].x;
}

// 64 threads.
template <int = 0> __global__ void collectives(int* out) {
  __shared__ int box[64];
  const int i = threadIdx.x;
  const unsigned half_warp = i % 32 < 16 ? 0xffffu : 0xffff0000u;
  box[i] = i;
  __syncwarp(half_warp);
  const int results[] = {
      box[i ^ 15],
      __shfl_sync(~0u, i, 3, 8),
      __shfl_up_sync(~0u, i, 2),
      (int)__shfl_down_sync(~0u, (double)i, 5, 16),
      (int)__shfl_xor_sync(half_warp, (long long)i, 1),
      (int)__ballot_sync(half_warp, i % 2),
      (int)__match_any_sync(~0u, i / 4),
      __any_sync(~0u, i == 40) + 2 * __all_sync(~0u, i < 40),
      __reduce_add_sync(~0u, -i),
      __reduce_min_sync(~0u, 5 - i),
      (int)__reduce_max_sync(~0u, (unsigned)(5 - i)),
      __syncthreads_count(i % 3 == 0),
      !!__syncthreads_or(i == 63) + 2 * !!__syncthreads_and(i < 63) + 4 * !!__syncthreads_and(1),
  };
  for (int r = 0; r < 13; r++) out[64 * r + i] = results[r];
}

__global__ void atomics(int* narrow, unsigned long long* wide, long long* signed_wide) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(narrow, i);
  atomicSub(narrow + 1, 1);
  atomicMin(narrow + 2, 7 - i);
  atomicOr(narrow + 3, 1 << i % 8);
  for (int seen = 0, old; (old = atomicCAS(narrow + 4, seen, seen + 1)) != seen;) seen = old;
  atomicAdd(wide, 1ull << 40);
  atomicMax(wide + 1, ~0ull - i);
  atomicMin(signed_wide, -(1ll << 40) * i);
}

// Each row of `out` is a pair: rounded down, then up.
__global__ void round_both_ways(const float* a, const float* b, const double* wide, float* out) {
  const int i = threadIdx.x, n = blockDim.x;
  const float2 results[] = {
      make_float2(__fadd_rd(a[i], b[i]), __fadd_ru(a[i], b[i])),
      make_float2(__fmul_rd(a[i], b[i]), __fmul_ru(a[i], b[i])),
      make_float2(__fsqrt_rd(fabsf(a[i])), __fsqrt_ru(fabsf(a[i]))),
      make_float2(__double2float_rd(wide[i]), __double2float_ru(wide[i])),
  };
  for (int r = 0; r < 4; r++) ((float2*)out)[n * r + i] = results[r];
}

__global__ void through_half(const float* x, int n, __half* narrow, float* wide) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const __half2 pair = __floats2half2_rn(0, x[i]);
    narrow[i] = __high2half(pair);
    wide[i] = __half22float2(pair).y;
  }
}

__global__ void denormals(float small, double tiny, float denormal, double* out) {
  out[0] = small * small;
  out[1] = tiny * tiny;
  out[2] = __fmul_ru(small, small);
  out[3] = sqrt(tiny * tiny);
  out[4] = denormal;
}

__global__ void widen_each(const float* x, double* wide) { wide[threadIdx.x] = widen(x[threadIdx.x]); }
