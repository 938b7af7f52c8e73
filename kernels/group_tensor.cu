// Fills the table of group_table.cuh on tensor cores, for parts of large groups of float32 rows.
//
// Each part has a frame of its own, about its mean, so little cancels however tight and far apart the groups are.
// A framed point is split into fp16 terms, high + low, and one dot product of `width` makes the three that matter:
//
//   a row of the part    high   low     0...   high     with a bias of |c|^2 / 2
//   a query              -low   -high   0...   -high    with a bias of |x|^2 / 2
//
// That gives half the squared distance. The small products come first, while the running sum is small too.
// docs/cuda-scores.md derives the error bound.
#include "frame.cuh"
#include "group_table.cuh"
#include "tensor_tile.cuh"

using Tile = TensorTile<4, 8, 32, true>;
static_assert(Tile::ROWS == 256 && Tile::COLS == 64, "as group_distances.py reckons");

// Static shared memory comes first. Without the alignment, copies and ldmatrix straddle 128-byte lines.
extern __shared__ __align__(128) unsigned char tensor_stages[];

constexpr float TOLERANCE = 8e-5f;  // of 1e-4: the rest is for the float32 sums

// The radius becomes 128 to 256. A query too far for fp16 is then so far that its bounds have settled the entry.
__device__ __forceinline__ double zoom_of(const Extent& extent) {
  return extent.radius > 0 ? ldexp(1.0, 7 - ilogb(extent.radius)) : 1.0;
}

// A team writes one point, and gets its bias. `halves` starts as 0.
template <bool QUERY>
__device__ __forceinline__ float split(Team team, const float* point, Frame frame, int d, int width, __half* halves) {
  double sq_length = 0;
#pragma unroll 4
  for (int feature = team.lane; feature < d; feature += team.size) {
    double exact = frame.clamped(widen(point[feature]), feature, HALF_BOX) * (QUERY ? -1 : 1);
    __half high = flushed_half((float)exact), low = flushed_half((float)(exact - __half2float(high)));
    halves[feature] = QUERY ? low : high;
    halves[d + feature] = QUERY ? high : low;
    halves[width - d + feature] = high;
    sq_length += exact * exact;
  }
  return (float)(team.sum(sq_length) / 2);
}

// halves (n_packed, width) and biases (n_packed,) start as 0. A block owns one piece, and a team a row at a time.
__global__ void __launch_bounds__(BLOCK)
split_pieces(const float* X, int d, int team_size, const int* pieces, const double* centers, const double* extents,
             int width, __half* halves, float* biases) {
  Piece piece = ((const Piece*)pieces)[blockIdx.x];
  if (piece.packed_start < 0) return;
  Frame frame{centers + start_of(blockIdx.x, d), zoom_of(((const Extent*)extents)[blockIdx.x])};
  Team team(team_size);
  for (int i = team.in_block(); i < piece.size(); i += team.per_block()) {
    Index place = (Index)piece.packed_start + i;
    float bias = split<false>(team, X + start_of(piece.begin + i, d), frame, d, width, halves + place * width);
    if (team.lane == 0) biases[place] = bias;
  }
}

// The most by which a query's values can be wrong, for a part of this radius. Infinite outside fp16's range.
__device__ __forceinline__ float slack_of(float bias, float radius, int d) {
  if (!(bias < HALF_BOX * HALF_BOX / 2)) return infinity();
  float length = sqrtf(2 * bias), products = ((d + 15) / 16 * 20 + 8) * 0x1p-23f * length * radius;
  float flushed = SMALLEST_HALF * sqrtf((float)d) * (length + radius);
  return (products + 0x1p-22f * (2 * bias + radius * radius) + flushed) * (1 + 0x1p-8f);
}

// A value raised to the slack is still within the slack of the truth, so its root is within slack / root of the
// true one. Summing 1 / root therefore bounds the error of the sum, and close pairs need no path of their own.
struct RootSums {
  Index end;
  const float* slacks;  // in shared memory
  float sums[Tile::TM] = {}, inverses[Tile::TM] = {}, largest[Tile::TM] = {};

  __device__ __forceinline__ void take(int i, const float (&values)[Tile::TN], Index first_col) {
    int left = (int)(end - first_col);
    if (left >= Tile::COLS) add(i, values, [](int) { return true; });
    else add(i, values, [&](int col) { return col < left; });
  }

  // The largest value is right to slack / largest, which is no more than the sum's relative bound.
  __device__ __forceinline__ void close(const Task& task, double zoom, Word* farthest) const {
    Team quad(Tile::LANES);
#pragma unroll
    for (int i = 0; i < Tile::TM; i++) {
      float sum = quad.sum(sums[i]), error = quad.sum(inverses[i]) * slacks[Tile::row(i)];
      float most = quad.reduce(largest[i], [](float a, float b) { return fmaxf(a, b); });
      double unit = 1.4142135623730951 / zoom;
      if (quad.lane == 0 && error <= TOLERANCE * sum)  // false for an infinite slack, which makes NaN
        task.close_part(Tile::row(i), sum * unit, sqrtf(most) * unit, farthest);
    }
  }

 private:
  // A tile's terms are summed apart, which keeps the chain of roundings short.
  template <class Counts>
  __device__ __forceinline__ void add(int i, const float (&values)[Tile::TN], Counts counts) {
    float sum = 0, slack = slacks[Tile::row(i)];
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) {
      float value = fmaxf(values[j], slack), inverse = rsqrtf(value);
      if (counts(Tile::col(j))) sum += value * inverse, inverses[i] += inverse, largest[i] = fmaxf(largest[i], value);
    }
    sums[i] += sum;
  }
};

// A block takes one task at a time, and splits its queries in the part's frame into its own rows of `scratch`, which
// is (gridDim.x, Tile::ROWS, width) and starts as 0. It needs sizeof(Tile::Shared) bytes of dynamic shared memory.
__global__ void __launch_bounds__(Tile::THREADS, 2)
sweep_parts(double* table, int first, int m, const int* pieces, int* queue, Word* farthest, const float* X, int d,
            int team_size, const double* centers, const double* extents, int width, const __half* halves,
            const float* biases, __half* scratch) {
  __shared__ Index listed[Tile::ROWS];
  __shared__ float query_biases[Tile::ROWS], slacks[Tile::ROWS];
  for (int row = threadIdx.x; row < Tile::ROWS; row += Tile::THREADS) listed[row] = row;
  __half* queries = scratch + start_of(blockIdx.x, Tile::ROWS * width);
  Table{table, first, m, (const Piece*)pieces, queue}.for_each_task<Tile::ROWS>([&](const Task& task) {
    const Extent& extent = ((const Extent*)extents)[task.piece_number];
    Frame frame{centers + start_of(task.piece_number, d), zoom_of(extent)};
    float radius = (float)(extent.radius * frame.zoom);
    Team team(team_size);
    for (int row = team.in_block(); row < Tile::ROWS; row += team.per_block()) {
      float bias = split<true>(team, X + start_of(task.query(row), d), frame, d, width, queries + row * width);
      if (team.lane == 0) query_biases[row] = bias, slacks[row] = slack_of(bias, radius, d);
    }
    __syncthreads();
    RootSums sums{(Index)task.piece.packed_start + task.piece.size(), slacks};
    Tile::sweep(*(Tile::Shared*)tensor_stages, {queries, query_biases}, listed, {halves, biases}, width,
                task.piece.packed_start, sums.end, sums);
    sums.close(task, frame.zoom, farthest);
  });
}
