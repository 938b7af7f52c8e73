// Rows as float64 points, and the distances that are measured on them.
#pragma once
#include "teams.cuh"

// Device arithmetic flushes float32 denormals, conversions included, so those go through their bits.
__device__ __forceinline__ double widen(float value) {
  int bits = __float_as_int(value), magnitude = bits & 0x7fffffff;
  if (magnitude == 0 || magnitude >= 0x00800000) return value;
  return (bits < 0 ? -magnitude : magnitude) * 0x1p-149;
}
__device__ __forceinline__ double widen(double value) { return value; }

template <class T>
struct Point {
  const T* values;
  double scale;
  bool scaled;

  // __dmul_rn keeps the product out of an FMA, which would skip its rounding.
  __device__ __forceinline__ double of(T value) const { return scaled ? __dmul_rn(widen(value), scale) : widen(value); }
  __device__ __forceinline__ double operator[](int feature) const { return of(values[feature]); }
};

// X is (n, d); scales is (n,) or null.
template <class T>
struct Points {
  const T* X;
  const double* scales;
  int d;

  __device__ __forceinline__ Point<T> operator[](Index row) const {
    return {X + row * d, scales ? scales[row] : 1.0, scales != nullptr};
  }
};

// The squared distance that defines every decision: column order, no FMA.
template <class A, class B>
__device__ __forceinline__ double reference_sq_distance(A a, B b, int d) {
  double sum = 0;
#pragma unroll 4
  for (int feature = 0; feature < d; feature++) {
    double difference = __dsub_rn(a[feature], b[feature]);
    sum = __dadd_rn(sum, __dmul_rn(difference, difference));
  }
  return sum;
}

// The same value to rounding, with coalesced reads. Every lane of the team calls it and gets the result.
template <class A, class B>
__device__ __forceinline__ double team_sq_distance(Team team, A a, B b, int d) {
  double sum = 0;
#pragma unroll 4
  for (int feature = team.lane; feature < d; feature += team.size) {
    double difference = a[feature] - b[feature];
    sum += difference * difference;
  }
  return team.sum(sum);
}
