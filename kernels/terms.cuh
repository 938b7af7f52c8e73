// Distances whose columns each have a rule of their own. engine/terms.py defines them.
#pragma once
#include "points.cuh"

struct __align__(16) ColumnTerm {
  double factor, cap, weight, period, blank, absent;
};

constexpr double UNLIKE = 0x1p-900;  // as in terms.py

struct TermSums {
  double sum = 0, weights = 0;

  __device__ __forceinline__ void add(ColumnTerm term, bool squared, double a, double b) {
    double gap = fabs(__dsub_rn(a, b));
    bool counts = fmin(a, b) > term.blank && fmax(a, b) > term.absent;
    add_gap(term, squared, counts ? fmin(gap, __dsub_rn(term.period, gap)) : 0.0);
    weights = __dadd_rn(weights, counts ? term.weight : gap > 0 ? UNLIKE : 0.0);
  }

  // No point of the box has a smaller term or a larger weight, and rounding is monotone.
  __device__ __forceinline__ void add_nearest(ColumnTerm term, bool squared, double a, double2 ends) {
    double below = ends.x - a, above = a - ends.y, near = fmax(fmax(below, above), 0.0), far = -fmin(below, above);
    bool all_count = fmin(a, ends.x) > term.blank && fmax(a, ends.x) > term.absent;
    add_gap(term, squared, all_count ? fmin(near, __dsub_rn(term.period, far)) : 0.0);
    if (fmin(a, ends.y) > term.blank && fmax(a, ends.y) > term.absent) weights = __dadd_rn(weights, term.weight);
  }

  __device__ __forceinline__ double value(bool squared) const {
    return squared ? sum : weights > 0x1p-800 ? sum / weights : weights > 0;
  }

 private:
  __device__ __forceinline__ void add_gap(ColumnTerm term, bool squared, double gap) {
    if (gap > 0) sum = __dadd_rn(sum, fmin(__dmul_rn(gap, squared ? gap : term.factor), term.cap));
  }
};
