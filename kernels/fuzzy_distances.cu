// Squared distances from float32 rows to every mean, by direct differences in float32. Fuzzy c-means needs
// them all, so no filter can help it. Pairs that float32 cannot resolve are marked for mahalanobis.cu.
//
// A block owns 32 means and SPAN rows. The means are the tile's rows and the data its columns, so a warp
// writes consecutive entries of the table, and its ballot is a word of marks.
#include "core_tile.cuh"
#include "marks.cuh"

constexpr int SPAN = 512;

using Tile = CoreTile<CompensatedSquaredEuclidean<float>, 8, 4, 32>;
static_assert(Tile::ROWS == 32 && SPAN % Tile::COLS == 0, "as mahalanobis.py reckons");

// `values` is (count, d). Means arrive centred, and have a null origin.
struct Centred {
  using Stored = float;
  const float *values, *origin;
  int first, count, d;

  __device__ __forceinline__ float fetch(Index item, int feature) const {
    return values[start_of(min(first + (int)item, count - 1), d) + feature];
  }
  __device__ __forceinline__ float convert(float value, Index, int feature) const {
    return origin ? value - origin[feature] : value;
  }
};

struct WriteTrusted {
  int first_mean, k, n, pitch;
  const float* floors;
  double* table;
  unsigned* doubtful;

  __device__ __forceinline__ void take(int i, const float (&values)[Tile::TN], Index first_row) const {
    int mean = first_mean + Tile::row(i);
    if (mean >= k) return;
    float floor = floors[mean];
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) {
      int row = first_row + Tile::col(j);
      bool trusted = values[j] >= floor && values[j] < infinity();
      unsigned word = __ballot_sync(ALL_LANES, row < n && !trusted);
      if (row >= n) continue;
      table[start_of(mean, pitch) + row] = values[j];
      if (lane_in_warp() == 0) doubtful[start_of(row / 32, k) + mean] = word;
    }
  }
};

// floors (k,) are the smallest squared distances that can be trusted.
__global__ void __launch_bounds__(128, 3)
fuzzy_distances(const float* X, int n, int d, int k, const float* origin, const float* centred_means,
                const float* floors, double* table, int pitch, unsigned* doubtful) {
  __shared__ Tile::Shared shared;
  unsigned groups = (k + Tile::ROWS - 1) / Tile::ROWS;
  int first_mean = blockIdx.x % groups * Tile::ROWS, begin = blockIdx.x / groups * SPAN;
  WriteTrusted writer{first_mean, k, n, pitch, floors, table, doubtful};
  Centred means{centred_means, nullptr, first_mean, k, d}, rows{X, origin, 0, n, d};
  Tile::sweep(shared, means, rows, d, begin, min(begin + SPAN, n), writer);
}
