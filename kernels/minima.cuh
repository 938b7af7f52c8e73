// Minima that many threads lower at once, which come out the same in any order.
#pragma once
#include "teams.cuh"

// Doubles that are not negative have the order of their bits.
__device__ __forceinline__ Word bits_of(double value) { return __double_as_longlong(fabs(value)); }

// A minimum only falls, so a stale read costs at most a needless atomic. Without the read, all the rows
// of a cluster would queue for one address.
template <class V>
__device__ __forceinline__ void lower_to(V* least, V value) {
  if (value < __ldcg(least)) atomicMin(least, value);
}
