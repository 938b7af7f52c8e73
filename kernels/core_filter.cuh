// The float32 filter: direct differences of framed coordinates on CUDA cores.
//
// A filter joins a tile loop to its error bound. The magnitude of a value that it hands to a reducer,
// times SCORE_PER_VALUE, is the score of error_bound.cuh. Direct differences cost twice the dot-product
// form, but nothing cancels, so this filter resolves what the fp16 one cannot.
#pragma once
#include "core_tile.cuh"
#include "frame.cuh"

template <class T, int COLS>
struct CoreFilter {
  using Tile = CoreTile<SquaredEuclidean<float>, 4, COLS / 4, 4>;
  using RowFacts = float;
  static constexpr float SCORE_PER_VALUE = 1;

  Points<T> points;
  Frame frame;
  const float* lengths;  // (n,)
  const float* centers;  // PackedCenters::singles
  int k;

  template <class Reducer>
  __device__ __forceinline__ void sweep(const Index* listed, Reducer& reducer) const {
    // Float32 centring rounds once, like the float64 route. Within these zooms, what it flushes is
    // below UNDERFLOW_DISTANCE and what overflows is outside the box.
    bool in_float32 = sizeof(T) == 4 && !points.scales && frame.zoom >= 0x1p-60 && frame.zoom <= 0x1p60;
    Rows rows{points, frame, listed, in_float32};
    Tile::sweep(shared(), rows, Cols{centers, points.d}, points.d, 0, k, reducer);
  }

  __device__ __forceinline__ RowFacts facts(Index row) const { return lengths[row]; }

  // Each term is rounded twice, then d times as it is summed; (1 + u)^m - 1 <= 2 m u while m u <= 1.
  __device__ __forceinline__ ErrorBound bound(RowFacts length) const {
    float relative = (points.d + 2) * 0x1p-23f + TAG_ERROR, rounding = 0x1p-24f * UP;
    return {SINGLE_BOX, relative, 0, rounding, 0, infinity(), infinity(), length, rounding * length};
  }

 private:
  static __device__ __forceinline__ typename Tile::Shared& shared() {
    __shared__ typename Tile::Shared buffers;
    return buffers;
  }

  struct Rows {
    using Stored = T;
    Points<T> points;
    Frame frame;
    const Index* listed;
    bool in_float32;

    __device__ __forceinline__ T fetch(Index item, int feature) const {
      return points.X[start_of(listed[item], points.d) + feature];
    }
    __device__ __forceinline__ float convert(T value, Index item, int feature) const {
      if (in_float32) return ((float)value - (float)frame.origin[feature]) * (float)frame.zoom;
      return (float)frame(points[listed[item]].of(value), feature);
    }
  };

  struct Cols {
    using Stored = float;
    const float* centers;
    int d;

    __device__ __forceinline__ float fetch(Index item, int feature) const { return centers[start_of(item, d) + feature]; }
    __device__ __forceinline__ float convert(float value, Index, int) const { return value; }
  };
};
