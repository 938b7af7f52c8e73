// Centred, scaled, low-precision copies of points: what the filters read.
#pragma once
#include <cuda_fp16.h>

#include "error_bound.cuh"
#include "points.cuh"

constexpr float SINGLE_BOX = 0x1p50f;  // squared distances within it stay finite in float32
constexpr float HALF_BOX = 0x1p15f, SMALLEST_HALF = 0x1p-14f;

// The zoom is a power of two. For unscaled float32 rows the origin holds float32 values.
struct Frame {
  const double* origin;
  double zoom;

  __device__ __forceinline__ double operator()(double value, int feature) const {
    return (value - origin[feature]) * zoom;
  }
  __device__ __forceinline__ double clamped(double value, int feature, double box) const {
    return fmin(fmax((*this)(value, feature), -box), box);
  }
};

__device__ __forceinline__ float root_from_above(double square) { return sqrtf((float)square) * UP; }

__device__ __forceinline__ __half flushed_half(float value) {
  return __float2half(fabsf(value) < SMALLEST_HALF ? 0.0f : value);
}

struct HalfRounding {
  float bias;      // -|x'|^2 / 2
  float residual;  // at least |x - x'|

  // At least |x| and |x'|.
  __device__ __forceinline__ float length() const { return (sqrtf(-2 * bias) + residual) * UP; }
};

// A team writes one point as `width` halves. Denormal halves become 0, so that nothing rests on how
// tensor cores align them; the residual, which is measured, includes that.
template <class P>
__device__ __forceinline__ HalfRounding round_to_halves(Team team, P point, Frame frame, int d, int width,
                                                        __half* halves) {
  double sq_length = 0, sq_residual = 0;
  for (int feature = team.lane; feature < width; feature += team.size) {
    double exact = feature < d ? frame.clamped(point[feature], feature, HALF_BOX) : 0.0;
    __half half = flushed_half((float)exact);
    halves[feature] = half;
    double rounded = __half2float(half);
    sq_length += rounded * rounded;
    sq_residual += (exact - rounded) * (exact - rounded);
  }
  sq_length = team.sum(sq_length);
  // The second term is for the float64 rounding of the centring itself.
  float residual = root_from_above(team.sum(sq_residual)) + 0x1p-50f * root_from_above(sq_length);
  return {(float)(-0.5 * sq_length), residual};
}

// The centres in the filters' formats, with room up to a whole tile: singles is (padded, d), halves is
// (padded, width), and biases is (padded,). The last two are null when tensor cores are not used.
struct PackedCenters {
  float* singles;
  __half* halves;
  float* biases;
  int d, width;

  template <class P>
  __device__ __forceinline__ HalfRounding write(Team team, Index center, P point, Frame frame) const {
    for (int feature = team.lane; feature < d; feature += team.size)
      singles[center * d + feature] = (float)frame.clamped(point[feature], feature, SINGLE_BOX);
    if (!halves) return {0, 0};
    HalfRounding rounding = round_to_halves(team, point, frame, d, width, halves + center * width);
    if (team.lane == 0) biases[center] = rounding.bias;
    return rounding;
  }

  // Padding scores above anything that has a finite bound. It is finite itself, because a tag in the
  // low bits would turn infinity into NaN.
  __device__ __forceinline__ void pad(Team team, Index center) const {
    for (int feature = team.lane; feature < d; feature += team.size)
      singles[center * d + feature] = feature == 0 ? 64 * SINGLE_BOX : 0.0f;
    if (!halves) return;
    for (int feature = team.lane; feature < width; feature += team.size)
      halves[center * width + feature] = __float2half(0.0f);
    if (team.lane == 0) biases[center] = -0x1p100f;
  }
};
