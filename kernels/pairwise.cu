// The (n, m) matrix of Euclidean distances between two sets of points, by direct differences.
//
// A block owns Tile::ROWS rows and up to SPAN columns. (a - b)^2 is symmetric and features are summed in
// one order, so the matrix of a set with itself is exactly symmetric, with 0 between equal points.
#include "core_tile.cuh"
#include "points.cuh"

constexpr int SPAN = 512;

template <class T, bool COMPENSATED> struct MetricFor { using Type = SquaredEuclidean<T>; };
template <class T> struct MetricFor<T, true> { using Type = CompensatedSquaredEuclidean<T>; };

__device__ __forceinline__ float root(float value) { return sqrtf(value); }
__device__ __forceinline__ double root(double value) { return sqrt(value); }

// A conversion would flush a float32 denormal, but a store of its bits does not.
__device__ __forceinline__ void store(float* to, double value) {
  *to = value < 0x1p-126 ? __int_as_float((int)(value * 0x1p149 + 0.5)) : (float)value;
}
__device__ __forceinline__ void store(double* to, double value) { *to = value; }

// Below this a squared distance may have lost terms to underflow or, since scaled points have length 1
// and are rounded to T, digits to that rounding.
template <class T>
__device__ __forceinline__ T smallest_trusted(bool scaled) {
  return sizeof(T) == 8 ? (T)0x1p-900 : scaled ? (T)0x1p-13 : (T)0x1p-80;
}

template <class T>
struct PointSource {
  using Stored = T;
  Points<T> points;
  Index first, n;

  __device__ __forceinline__ Index row(Index item) const { return min(first + item, n - 1); }
  __device__ __forceinline__ T fetch(Index item, int feature) const {
    return points.X[start_of(row(item), points.d) + feature];
  }
  __device__ __forceinline__ T convert(T value, Index item, int) const {
    return points.scales ? (T)points[row(item)].of(value) : value;
  }
};

template <class T, class Tile>
struct WriteDistances {
  PointSource<T> rows, cols;
  bool squared;
  T* distances;

  __device__ __forceinline__ void take(int i, const T (&values)[Tile::TN], Index first_col) const {
    Index row = rows.first + Tile::row(i);
    if (row >= rows.n) return;
    T smallest = smallest_trusted<T>(rows.points.scales || cols.points.scales);
    unsigned doubtful = 0;
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) {
      Index col = first_col + Tile::col(j);
      if (col >= cols.n) continue;
      if (values[j] >= smallest && values[j] < infinity())
        distances[row * cols.n + col] = squared ? values[j] : root(values[j]);
      else
        doubtful |= 1u << j;
    }
    for (; doubtful; doubtful &= doubtful - 1) recompute(row, first_col + Tile::col(__ffs(doubtful) - 1));
  }

  // Float64 points get here only when tiny, and are magnified; float32 ones fit float64 as they are.
  __device__ __forceinline__ void recompute(Index row, Index col) const {
    constexpr double ZOOM = sizeof(T) == 8 ? 0x1p600 : 1.0;
    Point<T> a = rows.points[row], b = cols.points[col];
    double sum = 0;
#pragma unroll 1
    for (int feature = 0; feature < rows.points.d; feature++) {
      double difference = (a[feature] - b[feature]) * ZOOM;
      sum += difference * difference;
    }
    store(&distances[row * cols.n + col], squared ? sum * (1 / ZOOM) * (1 / ZOOM) : sqrt(sum) * (1 / ZOOM));
  }
};

template <class T, bool COMPENSATED>
__global__ void __launch_bounds__(128, sizeof(T) == 4 && !COMPENSATED ? 3 : 2)
pairwise(const T* X, const double* x_scales, long long n, int d, const T* Y, const double* y_scales, long long m,
         bool squared, T* distances) {
  using Tile = CoreTile<typename MetricFor<T, COMPENSATED>::Type, 8, 4, 16>;
  static_assert(Tile::ROWS == 64 && SPAN % Tile::COLS == 0, "as pairwise.py reckons");
  __shared__ typename Tile::Shared shared;
  unsigned spans = (m + SPAN - 1) / SPAN;
  Index begin = (Index)(blockIdx.x % spans) * SPAN;
  PointSource<T> rows{{X, x_scales, d}, (Index)(blockIdx.x / spans) * Tile::ROWS, n}, cols{{Y, y_scales, d}, 0, m};
  WriteDistances<T, Tile> writer{rows, cols, squared, distances};
  Tile::sweep(shared, rows, cols, d, begin, min(begin + SPAN, m), writer);
}

// Squared distances on the unit sphere become cosine distances. A thread owns one of them.
template <class T>
__global__ void to_cosine(const double* x_scales, long long n, const double* y_scales, long long m, bool own,
                          T* distances) {
  Index at = (Index)blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= n * m || (own && at / m == at % m)) return;
  distances[at] = x_scales[at / m] == 0 || y_scales[at % m] == 0 ? (T)1 : distances[at] / 2;
}
