// Moves each centre to its cluster's mean. A team owns one centre.
#include "teams.cuh"

// centers, residuals and moved are (k, d). The report is all that the host reads in an iteration:
// the fault flag, the number of rows that moved, then each block's squared shift and empty clusters.
__global__ void __launch_bounds__(BLOCK)
move_centers(const double* centers, const double* weights, const double* residuals, const long long* n_moved, int k,
             int d, int team_size, bool spherical, const int* fault, double* moved, double* report) {
  Team team(team_size);
  Index center = team.in_grid(), first = center * d;
  double sq_shift = 0, n_empty = 0;
  if (center < k) {
    double weight = weights[center], length = 1;
    auto mean = [&](int feature) { return centers[first + feature] + residuals[first + feature] / weight; };
    n_empty = team.lane == 0 && !(weight > 0);
    if (spherical && weight > 0) {
      double sq_length = 0;
      for (int feature = team.lane; feature < d; feature += team.size) sq_length += mean(feature) * mean(feature);
      length = sqrt(team.sum(sq_length));
    }
    for (int feature = team.lane; feature < d; feature += team.size) {
      double before = centers[first + feature], after = weight > 0 && length > 0 ? mean(feature) / length : before;
      moved[first + feature] = after;
      sq_shift += (after - before) * (after - before);
    }
  }
  sq_shift = block_sum(sq_shift);
  n_empty = block_sum(n_empty);
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) report[0] = *fault, report[1] = (double)*n_moved;
  report[2 + 2 * (Index)blockIdx.x] = sq_shift;
  report[3 + 2 * (Index)blockIdx.x] = n_empty;
}
