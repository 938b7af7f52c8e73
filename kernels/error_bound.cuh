// What a filter's score says about the true distance D between a row x and a centre c, in the frame.
//
// A filter rounds both to x' and c', at distance D', and computes a score s close to D'^2:
//
//   |D - D'|    <= |x - x'| + |c - c'|                              (the triangle inequality)
//   |s - D'^2|  <= relative D'^2 + cancelling (|x'| + |c'|)^2       (the arithmetic)
//
// The centre is unknown, but |c| <= |x| + D, and its rounding follows from its length. So each bound
// is a rising function of the distance alone, and one far centre cannot widen the band of other rows.
//
// Centres are first clamped to the box of half-width `box`. For a row inside it that only shortens
// distances, so lower bounds hold; an upper bound holds if it stays inside, and is infinite otherwise.
#pragma once
#include "teams.cuh"

// They cover the few float32 roundings of one formula here, and the reference distance's own.
constexpr float UP = 1 + 0x1p-20f, DOWN = 1 - 0x1p-20f;

// Covers everything that flushes to zero on the way, and underflow in the reference distance.
constexpr float UNDERFLOW_DISTANCE = 0x1p-45f;

// Reducers may overwrite this many low bits of a score.
constexpr int TAG_BITS = 4;
constexpr float TAG_ERROR = (1 << TAG_BITS) * 0x1p-23f;

struct ErrorBound {
  float box, relative, cancelling;
  float rounding, rounding_floor;     // |c - c'| <= rounding * (either length) + rounding_floor
  float longest, largest_residual;    // over the centres; infinite if unknown
  float row_length, row_residual;     // at least |x| and |x'|; at least |x - x'|

  // The distance of a centre with this score is at most...
  __device__ __forceinline__ float upper(float score) const {
    float growth = relative + 2 * cancelling;
    // From (|x'| + |c'|)^2 <= 8 |x'|^2 + 2 D'^2, and 1 / (1 - g) <= 1 + 2 g up to g = 1/2.
    float rough = sqrtf((score + 8 * cancelling * row_length * row_length) * (1 + 2 * growth)) * UP;
    if (!(growth <= 0.5f && (row_length + rough) * UP < box)) return infinity();
    return (sqrtf((score + cancellation(rough)) * (1 + 2 * relative)) + displacement(rough)) * UP;
  }

  // The distance of every centre with this score or a higher one is at least...
  __device__ __forceinline__ float lower(float score) const {
    float rough = sqrtf(score);  // a centre beyond this is beyond the result too
    float least = score * (1 - relative) * DOWN - cancellation(rough);
    return sqrtf(fmaxf(least, 0.0f)) * DOWN - displacement(rough);
  }

  // The score of every centre within this distance is at most...
  __device__ __forceinline__ float highest_score(float distance) const {
    if (!(row_length < box && distance < box && relative <= 0.5f)) return infinity();
    float rounded = distance + displacement(distance);
    return (rounded * rounded * (1 + relative) + cancellation(distance)) * UP;
  }

 private:
  __device__ __forceinline__ float center_residual(float distance) const {
    return fminf(largest_residual, rounding * (row_length + distance) + rounding_floor);
  }
  __device__ __forceinline__ float displacement(float distance) const {
    return (row_residual + center_residual(distance) + UNDERFLOW_DISTANCE) * UP;
  }
  __device__ __forceinline__ float cancellation(float distance) const {
    float lengths = row_length + fminf(longest, row_length + distance + center_residual(distance));
    return cancelling * lengths * lengths * UP;
  }
};
