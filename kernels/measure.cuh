// The distance that a caller wants, from the reduced one.
#pragma once
#include "metric.cuh"

enum Finish { AS_IS, ROOT, HALVED, ARC, TANIMOTO };  // contract.py mirrors them

// Out of line, as power is.
__device__ __noinline__ double arc_of_chord(double squared) { return 2 * asin(fmin(sqrt(squared) / 2, 1.0)); }

struct Measure {
  double p;
  int finish, d;

  __device__ __forceinline__ double of(double reduced) const {
    if (finish == ROOT) return p == 2 ? sqrt(reduced) : p == 1 ? reduced : power(reduced, 1 / p);
    if (finish == ARC) return arc_of_chord(reduced);
    if (finish == TANIMOTO) return 2 * reduced / (d + reduced);
    return finish == HALVED ? reduced / 2 : reduced;
  }
};
