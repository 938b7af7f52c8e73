// The counters that the kernels of one search share: Words, zero at its start. nearest.py mirrors them.
#pragma once
#include "teams.cuh"

enum Tally { N_ACTIVE, N_LEFT_OVER, N_MOVED, LONGEST, LARGEST_RESIDUAL, LARGEST_DRIFT };

// Floats that are not negative have the order of their bits, and a maximum is the same in any order.
__device__ __forceinline__ void raise_to(Word& largest, float value) {
  atomicMax(&largest, (Word)__float_as_int(value));
}
__device__ __forceinline__ float as_float(Word largest) { return __int_as_float((int)largest); }
