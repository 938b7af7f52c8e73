// Work that looks at one row at a time.
#include "points.cuh"

// taken (n_taken, d) and taken_scales get the rows at `indices`. A team owns one.
template <class T>
__global__ void __launch_bounds__(BLOCK)
take_rows(const T* __restrict__ X, const double* scales, int d, int team_size, const long long* indices,
          long long n_taken, T* __restrict__ taken, double* taken_scales) {
  Team team(team_size);
  Index place = team.in_grid();
  if (place >= n_taken) return;
  Index row = indices[place];
#pragma unroll 4
  for (int feature = team.lane; feature < d; feature += team.size) taken[place * d + feature] = X[row * d + feature];
  if (scales && team.lane == 0) taken_scales[place] = scales[row];
}

struct Origin {
  __device__ __forceinline__ double operator[](int) const { return 0; }
};

// A thread owns one row, since the reference distance is sequential.
template <class T>
__global__ void __launch_bounds__(BLOCK) unit_scales(const T* X, long long n, int d, double* scales) {
  Index row = thread_in_grid();
  if (row >= n) return;
  double sq_length = reference_sq_distance(Points<T>{X, nullptr, d}[row], Origin{}, d);
  scales[row] = sq_length > 0 ? 1 / sqrt(sq_length) : 0.0;
}

// Writes each row's squared distance to its centre to `each` (n,), and each block's weighted sum of them
// to `sums` (gridDim.x,); either may be null. The teams of the grid take the rows in turn.
template <class T>
__global__ void __launch_bounds__(BLOCK, 4)
own_distances(const T* X, const double* scales, long long n, int d, int team_size, const double* weights,
              const double* centers, const int* labels, double* each, double* sums) {
  Team team(team_size);
  double sum = 0;
  for (Index row = team.in_grid(); row < n; row += (Index)gridDim.x * team.per_block()) {
    double sq = team_sq_distance(team, Points<T>{X, scales, d}[row], centers + (Index)labels[row] * d, d);
    if (team.lane != 0) continue;
    if (each) each[row] = sq;
    sum += weights ? weights[row] * sq : sq;
  }
  if (!sums) return;
  sum = block_sum(sum);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
