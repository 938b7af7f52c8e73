// Threads that work together on one item, and sums across them in a fixed order.
#pragma once

typedef long long Index;
typedef unsigned long long Word;

constexpr unsigned ALL_LANES = 0xffffffffu;
constexpr int BLOCK = 256;  // threads in a block, except in the tile loops

__device__ __forceinline__ float infinity() { return __int_as_float(0x7f800000); }
__device__ __forceinline__ Index thread_in_grid() { return (Index)blockIdx.x * blockDim.x + threadIdx.x; }

// row * width in 64 bits. An unsigned width spares the instructions that would handle its sign.
__device__ __forceinline__ Index start_of(Index row, unsigned width) { return row * width; }

// `size` adjacent lanes of a warp, a power of two. The host sizes teams from the width of a row, so
// that wide rows are read coalesced and narrow ones leave no lane idle.
struct Team {
  int size, lane, log_size;
  unsigned mask;

  __device__ __forceinline__ explicit Team(int size)
      : size(size),
        lane(threadIdx.x & (size - 1)),
        log_size(__ffs(size) - 1),
        mask(ALL_LANES >> (32 - size) << (threadIdx.x & 31 & -size)) {}

  __device__ __forceinline__ int in_block() const { return threadIdx.x >> log_size; }
  __device__ __forceinline__ int per_block() const { return blockDim.x >> log_size; }
  __device__ __forceinline__ Index in_grid() const { return thread_in_grid() >> log_size; }

  // A butterfly, so that every lane gets the same bits.
  template <class V, class Merge>
  __device__ __forceinline__ V reduce(V value, Merge merge) const {
    for (int step = size / 2; step; step /= 2) value = merge(value, __shfl_xor_sync(mask, value, step));
    return value;
  }
  template <class V>
  __device__ __forceinline__ V sum(V value) const {
    return reduce(value, [](V a, V b) { return a + b; });
  }
};

// Every thread of the block calls this and gets the result. The first barrier keeps the writes
// clear of the reads of an earlier call.
template <class V, class Merge>
__device__ __forceinline__ V block_reduce(V value, Merge merge) {
  __shared__ V of_warp[32];
  Team warp(32);
  value = warp.reduce(value, merge);
  __syncthreads();
  if (warp.lane == 0) of_warp[warp.in_block()] = value;
  __syncthreads();
  value = of_warp[0];
#pragma unroll 1
  for (int other = 1; other < warp.per_block(); other++) value = merge(value, of_warp[other]);
  return value;
}

template <class V>
__device__ __forceinline__ V block_sum(V value) {
  return block_reduce(value, [](V a, V b) { return a + b; });
}

// Gives each lane that wants one its own place in a list, with one atomic for the whole warp.
template <class Count>
__device__ __forceinline__ Count reserve(Count* length, bool wanted) {
  unsigned wanting = __ballot_sync(ALL_LANES, wanted), lane = threadIdx.x & 31;
  if (!wanting) return 0;
  Count first = lane == 0 ? atomicAdd(length, (Count)__popc(wanting)) : 0;
  return __shfl_sync(ALL_LANES, first, 0) + __popc(wanting & ((1u << lane) - 1));
}

// Reads a register array at a run-time index. Plain indexing would move the array to local memory.
template <class V, int N>
__device__ __forceinline__ V pick(const V (&values)[N], int index) {
  V picked = values[0];
#pragma unroll
  for (int i = 1; i < N; i++) picked = index == i ? values[i] : picked;
  return picked;
}
