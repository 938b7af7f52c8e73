// Rows as float64 points, and the distances that are measured on them.
#pragma once
#include "ptx.cuh"
#include "teams.cuh"

__device__ __forceinline__ double widen(double value) { return value; }

template <class T>
struct Point {
  const T* values;
  double scale;

  // __dmul_rn keeps the product out of an FMA, which would skip its rounding.
  __device__ __forceinline__ double of(T value) const { return __dmul_rn(widen(value), scale); }
  __device__ __forceinline__ double operator[](int feature) const { return of(values[feature]); }
};

// X is (n, d); scales is (n,) or null.
template <class T>
struct Points {
  const T* X;
  const double* scales;
  int d;

  __device__ __forceinline__ Point<T> operator[](Index row) const {
    return {X + start_of(row, d), scales ? scales[row] : 1.0};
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
