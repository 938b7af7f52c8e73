// Included before a .cu file so that g++ accepts it: CUDA's keywords, types and built-in functions.
#pragma once
#include "emu.h"

#define CUDA_EMU 1
#define __global__ inline  // so that only the exported kernel is compiled
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)  // checked by a call that the build adds to the kernel's body
#define __align__(n) __attribute__((aligned(n)))
// Inside a function thread_local implies static and, unlike static, it may follow extern. All fibers
// share one OS thread, so the library's thread-local block is the shared memory.
#define __shared__ thread_local

// Always inlined, so that a fault is reported at the caller's line.
#define EMU_INLINE inline __attribute__((always_inline))

using size_t = decltype(sizeof 0);
constexpr int warpSize = 32;
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;  // constant as one fiber sees them
extern "C" int printf(const char*, ...);
extern "C" void* memcpy(void*, const void*, size_t) noexcept;
#define assert(condition) ((condition) ? void() : emu::trap("assertion failed: " #condition))

#include "vectors.h"
#include "intrinsics.h"
#include "arithmetic.h"
#include "reflection.h"
