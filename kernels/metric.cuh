// Reduced distances of any Minkowski order or table of terms, exactly as the reference takes them, on rows of either dtype.
#pragma once
#include "terms.cuh"

// Out of line, so that the many places that may take a power stay small.
__device__ __noinline__ double power(double base, double exponent) { return pow(base, exponent); }

// Where p is a constant, the compiler keeps one branch. Rounding is monotone, so gaps that are each at
// most (or at least) a pair's differences add up to at most (or at least) its distance, with no margin.
struct Metric {
  double p;
  const double* terms = nullptr;  // (d,) of ColumnTerm

  __device__ __forceinline__ double add(double sum, double gap) const {
    if (p == 2) return __dadd_rn(sum, __dmul_rn(gap, gap));
    if (p == infinity()) return fmax(sum, fabs(gap));
    return __dadd_rn(sum, p == 1 ? fabs(gap) : power(fabs(gap), p));
  }

  // The distance that gap(feature) makes. A MOST above 0 promises d <= MOST, and unrolls the loop.
  template <int MOST = 0, class Gap>
  __device__ __forceinline__ double total(int d, Gap gap) const {
    double sum = 0;
    if constexpr (MOST > 0) {
#pragma unroll
      for (int feature = 0; feature < MOST; feature++)
        if (feature == 0 || feature < d) sum = add(sum, gap(feature));
    } else {
#pragma unroll 2
      for (int feature = 0; feature < d; feature++) sum = add(sum, gap(feature));
    }
    return sum;
  }

  // The distance that add(sums, term, feature) makes.
  template <class Add>
  __device__ __forceinline__ double by_terms(int d, Add add) const {
    TermSums sums;
#pragma unroll 1
    for (int feature = 0; feature < d; feature++) add(sums, ((const ColumnTerm*)terms)[feature], feature);
    return sums.value(p == 2);
  }

  // A distance that no pair is under, if it is this far apart in one feature.
  __device__ __forceinline__ double across(double gap) const { return terms ? 0.0 : add(0, gap); }

  template <int MOST = 0, class A, class B>
  __device__ __forceinline__ double between(A a, B b, int d) const {
    if (terms) return by_terms(d, [&](TermSums& sums, auto term, int i) { sums.add(term, p == 2, a[i], b[i]); });
    return total<MOST>(d, [&](int feature) { return __dsub_rn(a[feature], b[feature]); });
  }

  // To the nearest and the farthest point of a box, which is the low and high end of each feature.
  template <int MOST = 0, class A>
  __device__ __forceinline__ double to_nearest(A a, const double2* box, int d) const {
    if (terms)
      return by_terms(d, [&](TermSums& sums, auto term, int i) { sums.add_nearest(term, p == 2, a[i], box[i]); });
    return total<MOST>(d, [&](int feature) {
      double2 ends = box[feature];
      double below = ends.x - a[feature], above = a[feature] - ends.y;
      return below > 0 ? below : above > 0 ? above : 0.0;
    });
  }
  template <int MOST = 0, class A>
  __device__ __forceinline__ double to_farthest(A a, const double2* box, int d) const {
    if (terms) return infinity();
    return total<MOST>(d, [&](int feature) { return fmax(a[feature] - box[feature].x, box[feature].y - a[feature]); });
  }

  // To rounding, the longest Euclidean distance of points within `reduced`, even if their powers underflow.
  __device__ __forceinline__ double euclidean_reach(double reduced, int d) const {
    if (terms) return infinity();
    reduced += 0x1p-1020;
    if (p == 2) return sqrt(reduced);
    return (p == infinity() ? reduced : power(reduced, 1 / p)) * (p > 2 ? power(d, 0.5 - 1 / p) : 1.0);
  }
};

// A dtype known only at run time costs a uniform branch, and halves the kernels to compile.
struct AnyPoint {
  const float* singles;
  const double* doubles;
  Index start;
  double scale;

  __device__ __forceinline__ double operator[](int feature) const {
    return __dmul_rn(singles ? widen(singles[start + feature]) : doubles[start + feature], scale);
  }
};

// One of singles and doubles is (n, d) and the other null. Point i is row rows[i], or row i if that is null.
struct AnyPoints {
  const float* singles;
  const double* doubles;
  const double* scales;
  const int* rows;
  int d;

  __device__ __forceinline__ AnyPoint operator[](Index i) const {
    Index row = rows ? rows[i] : i;
    return {singles, doubles, start_of(row, d), scales ? scales[row] : 1.0};
  }
};
