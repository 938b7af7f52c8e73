// Chooses the splits of tree.cuh from samples, a few levels at a time, and sends rows down them.
//
// A split is a sample's median by (value, row), so it halves its node whatever the scale of the values and
// however many are equal. Cells cut from a bounding box, as Morton codes are, collapse under one far outlier.
#include "tree.cuh"

constexpr int SAMPLES = BLOCK;  // for each node that grows
constexpr int PROBES = 16;      // samples that decide which feature is widest

// The i-th of m ascending rows, at a scrambled offset within its stride. With m = n it is row i.
__device__ __forceinline__ int sampled_row(Index i, Index m, Index n) {
  if (m == n) return (int)i;
  Word scrambled = (i + 1) * 0x9e3779b97f4a7c15ull;
  scrambled = (scrambled ^ scrambled >> 32) * 0x9e3779b97f4a7c15ull;
  return (int)((i * n + __umul64hi(scrambled, n)) / m);
}

// leaves (m,) gets each sampled row's node among the n_nodes of a level, from 0. A thread owns one row.
__global__ void __launch_bounds__(BLOCK)
descend(const float* singles, const double* doubles, const double* scales, int n, int d, int m, int n_nodes,
        const Word* splits, int* leaves) {
  if (thread_in_grid() >= m) return;
  int row = sampled_row(thread_in_grid(), m, n), node = 1;
  AnyPoint point = AnyPoints{singles, doubles, scales, nullptr, d}[row];
  while (node < n_nodes) {
    Split split = ((const Split*)splits)[node];
    double value = point[split.feature];
    node = 2 * node + (value > split.value || (value == split.value && row >= split.row));
  }
  leaves[thread_in_grid()] = node - n_nodes;
}

__device__ __forceinline__ int widest_feature(const double (*coordinates)[SAMPLES], int d, const int* members,
                                              int size) {
  int widest = 0, n_probes = min(size, PROBES);
  double longest = 0;
#pragma unroll 1
  for (int feature = 0; feature < d; feature++) {
    double low = coordinates[feature][members[size - 1]], high = low;
#pragma unroll 2
    for (int probe = 0; probe < size; probe += size / n_probes) {
      double value = coordinates[feature][members[probe]];
      low = fmin(low, value), high = fmax(high, value);
    }
    if (high - low > longest) longest = high - low, widest = feature;
  }
  return widest;
}

// A block owns one of the gridDim.x nodes of a level, and splits it and its descendants n_levels deep.
// `sorted` (m,) lists the sample by node, from `starts`. A thread owns one sample, and its position in the
// block's order. Each shared array is written and read on opposite sides of one barrier, and written again
// only beyond another.
__global__ void __launch_bounds__(SAMPLES)
grow(const float* singles, const double* doubles, const double* scales, int n, int d, int m, const int* sorted,
     const int* starts, int n_levels, Word* splits) {
  __shared__ double coordinates[WIDEST][SAMPLES], values[SAMPLES];
  __shared__ int members[SAMPLES], owners[SAMPLES], features[SAMPLES / 2];
  const int me = threadIdx.x;
  Index begin = starts[blockIdx.x], count = starts[blockIdx.x + 1] - begin;
  int row = sampled_row(sorted[min(begin + me * count / SAMPLES, (Index)m - 1)], m, n);  // rises with the thread
  AnyPoint point = AnyPoints{singles, doubles, scales, nullptr, d}[row];
#pragma unroll 1
  for (int feature = 0; feature < d; feature++) coordinates[feature][me] = point[feature];

  for (int level = 0, position = me; level < n_levels; level++) {
    int size = SAMPLES >> level, part = position / size, rank = 0;
    members[position] = me;
    __syncthreads();
    if (me < 1 << level) features[me] = widest_feature(coordinates, d, members + me * size, size);
    __syncthreads();
    int feature = features[part];
    double value = values[position] = coordinates[feature][me];
    owners[position] = me;
    __syncthreads();
#pragma unroll 4
    for (int other = part * size; other < (part + 1) * size; other++)
      rank += values[other] < value || (values[other] == value && owners[other] < me);
    position = part * size + rank;
    int node = ((gridDim.x + blockIdx.x) << level) + part;
    if (rank == size / 2) ((Split*)splits)[node] = {value, feature, row};
  }
}
