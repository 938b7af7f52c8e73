// Prepares rows and centres for the filters. A team owns one point.
#include "frame.cuh"
#include "tally.cuh"

// lengths is (n,). halves is (n, width), biases and residuals are (n,); those three may be null.
template <class T>
__global__ void __launch_bounds__(BLOCK)
pack_rows(const T* X, const double* scales, long long n, int d, int team_size, const double* origin, double zoom,
          float* lengths, __half* halves, float* biases, float* residuals, int width) {
  Team team(team_size);
  Index row = team.in_grid();
  if (row >= n) return;
  Point<T> point = Points<T>{X, scales, d}[row];
  double sq_length = team_sq_distance(team, point, origin, d) * zoom * zoom;
  if (team.lane == 0) lengths[row] = root_from_above(sq_length);
  if (!halves) return;
  HalfRounding rounding = round_to_halves(team, point, Frame{origin, zoom}, d, width, halves + row * width);
  if (team.lane == 0) biases[row] = rounding.bias, residuals[row] = rounding.residual;
}

// centers is (k, d), and transposed (d, k) becomes a copy of it. If drifts (k,) is given, it gets at
// least each centre's framed distance from the copy that transposed held before.
__global__ void __launch_bounds__(BLOCK)
pack_centers(const double* centers, int k, int padded, int d, int team_size, const double* origin, double zoom,
             float* singles, __half* halves, float* biases, int width, double* transposed, float* drifts,
             unsigned long long* tally) {
  Team team(team_size);
  Index center = team.in_grid();
  PackedCenters packed{singles, halves, biases, d, width};
  if (center >= padded) return;
  if (center >= k) return packed.pad(team, center);

  const double* point = centers + center * d;
  HalfRounding rounding = packed.write(team, center, point, Frame{origin, zoom});
  double sq_drift = 0;
  for (int feature = team.lane; feature < d; feature += team.size) {
    double& copy = transposed[(Index)feature * k + center];
    double step = drifts ? (point[feature] - copy) * zoom : 0.0;
    sq_drift += step * step;
    copy = point[feature];
  }
  float drift = root_from_above(team.sum(sq_drift)) * UP + UNDERFLOW_DISTANCE;
  if (team.lane != 0) return;
  raise_to(tally[LONGEST], rounding.length());
  raise_to(tally[LARGEST_RESIDUAL], rounding.residual);
  raise_to(tally[LARGEST_DRIFT], drift);
  if (drifts) drifts[center] = drift;
}
