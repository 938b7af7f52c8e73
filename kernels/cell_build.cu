// Prepares points for cell_search.cu: the filters' copies of frame.cuh, by place, and the cells' radii.
#include "frame.cuh"
#include "metric.cuh"
#include "minima.cuh"

// A team owns one place, and those past the end repeat the last. offsets (n,) gets the distance to the place's
// pivot, and radii, unless null, the bits of the longest in each cell.
__global__ void __launch_bounds__(BLOCK)
pack_places(const float* X_singles, const double* X_doubles, const double* scales, const int* rows, int n, int d,
            int padded, int team_size, const double* origin, double zoom, const double* pivots, const int* homes,
            int width, float* singles, __half* halves, float* biases, float* residuals, float* lengths, double* offsets,
            Word* radii) {
  Team team(team_size);
  Index place = team.in_grid(), source = min(place, (Index)n - 1);
  if (place >= padded) return;
  AnyPoint point = AnyPoints{X_singles, X_doubles, scales, rows, d}[source];
  HalfRounding rounding = PackedCenters{singles, halves, biases, d, width}.write(team, place, point, {origin, zoom});
  double sq_length = team_sq_distance(team, point, origin, d) * zoom * zoom;
  double offset = sqrt(team_sq_distance(team, point, pivots + start_of(homes[source], d), d));
  if (team.lane != 0 || place >= n) return;
  lengths[place] = root_from_above(sq_length), offsets[place] = offset;
  if (halves) residuals[place] = rounding.residual;
  if (radii && bits_of(offset) > __ldcg(&radii[homes[place]])) atomicMax(&radii[homes[place]], bits_of(offset));
}
