// Column statistics in one pass, as sums of deviations from a value that is typical of the column.
#include "points.cuh"

// The median of three rows, so that one outlier cannot make the sums cancel.
template <class T>
__device__ __forceinline__ double typical_value(Points<T> points, Index n, int feature) {
  double a = points[0][feature], b = points[n / 2][feature], c = points[n - 1][feature];
  return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

// A thread owns one feature of every n_stripes-th row, so the grid reads consecutive addresses.
// partials is (2, n_stripes, d). extremes gets the bits of the largest magnitude, among which NaN is
// highest, and the negated bits of the smallest one above 0; it starts as zeros.
template <class T>
__global__ void __launch_bounds__(BLOCK)
survey_stripes(const T* X, const double* scales, long long n, int d, long long n_stripes, double* partials,
               unsigned long long* extremes) {
  Points<T> points{X, scales, d};
  Index thread = thread_in_grid(), stripe = thread / d;
  Word largest = 0, negated_smallest = 0;
  if (stripe < n_stripes) {
    int feature = thread - stripe * d;
    double typical = typical_value(points, n, feature), sum = 0, sq_sum = 0;
#pragma unroll 4
    for (Index row = stripe; row < n; row += n_stripes) {
      double value = points[row][feature], deviation = value - typical;
      sum += deviation;
      sq_sum += deviation * deviation;
      Word magnitude = __double_as_longlong(value) & 0x7fffffffffffffffll;
      largest = max(largest, magnitude);
      negated_smallest = max(negated_smallest, 0 - magnitude);
    }
    partials[thread] = sum;
    partials[n_stripes * d + thread] = sq_sum;
  }
  auto higher = [](Word a, Word b) { return max(a, b); };
  largest = block_reduce(largest, higher);
  negated_smallest = block_reduce(negated_smallest, higher);
  if (threadIdx.x == 0) atomicMax(&extremes[0], largest), atomicMax(&extremes[1], negated_smallest);
}

// A team owns one feature. columns (2 + n_sampled, d) gets the means, the variances and the sampled rows.
template <class T>
__global__ void __launch_bounds__(BLOCK)
survey_columns(const T* X, const double* scales, long long n, int d, long long n_stripes, const double* partials,
               int team_size, const long long* sampled, int n_sampled, double* columns) {
  Team team(team_size);
  Points<T> points{X, scales, d};
  Index feature = team.in_grid();
  if (feature >= d) return;
  double sum = 0, sq_sum = 0;
#pragma unroll 8
  for (Index stripe = team.lane; stripe < n_stripes; stripe += team.size) {
    sum += partials[stripe * d + feature];
    sq_sum += partials[(n_stripes + stripe) * d + feature];
  }
  double mean = team.sum(sum) / n, sq_mean = team.sum(sq_sum) / n;
  if (team.lane == 0) {
    columns[feature] = typical_value(points, n, feature) + mean;
    columns[d + feature] = fmax(sq_mean - mean * mean, 0.0);
  }
  for (Index i = team.lane; i < n_sampled; i += team.size) columns[(2 + i) * d + feature] = points[sampled[i]][feature];
}
