// Fills the table of group_table.cuh by direct differences on CUDA cores: Euclidean distances in float32 where that
// can be trusted, and any measure in float64.
//
// A block takes one task at a time. A thread adds up its own pairs in order, and the lanes of a query join theirs
// in a butterfly.
#include "exact_tile.cuh"
#include "group_table.cuh"
#include "measure.cuh"

template <class Real> struct Arithmetic;

template <>
struct Arithmetic<float> {
  using Tile = CoreTile<SquaredEuclidean<float>, 8, 8, 8>;
  static_assert(Tile::ROWS == 128, "as group_distances.py reckons");
  AnyPoints points;
  Metric metric;
  Measure measure;

  struct Source {
    using Stored = float;
    const float* rows;
    int last, d;

    __device__ __forceinline__ float fetch(Index item, int feature) const {
      return rows[start_of(min((int)item, last), d) + feature];
    }
    __device__ __forceinline__ float convert(float value, Index, int) const { return value; }
  };

  template <class Reducer>
  __device__ __forceinline__ void sweep(const Task& task, Reducer& reducer) const {
    __shared__ Tile::Shared buffers;
    int d = points.d;
    Source queries{points.singles + start_of(task.first_query, d), task.last_query - task.first_query, d};
    Source rows{points.singles + start_of(task.piece.begin, d), task.piece.size() - 1, d};
    Tile::sweep(buffers, queries, rows, d, 0, task.piece.size(), reducer);
  }

  // An overflow gives NaN. Underflow takes at most sqrt(d) 2^-63 from a distance, which is nothing to such a mean.
  __device__ __forceinline__ float distance(float square) const { return square * rsqrtf(fmaxf(square, 0x1p-126f)); }
  static __device__ __forceinline__ bool trusts(float mean) { return mean >= 0x1p-36f; }
};

template <>
struct Arithmetic<double> {
  using Tile = CoreTile<Reduced<true>, 4, 4, 8>;
  static_assert(Tile::ROWS == 64, "as group_distances.py reckons");
  AnyPoints points;
  Metric metric;
  Measure measure;

  template <class Reducer>
  __device__ __forceinline__ void sweep(const Task& task, Reducer& reducer) const {
    ExactSource queries{points, nullptr, task.first_query, task.last_query};
    ExactSource rows{points, nullptr, task.piece.begin, task.piece.end - 1};
    sweep_exactly<Tile>(metric, queries, rows, task.piece.size(), reducer);
  }

  __device__ __forceinline__ double distance(double reduced) const { return measure.of(reduced); }
  static __device__ __forceinline__ bool trusts(double) { return true; }
};

template <class Real>
struct GroupSums {
  using Tile = typename Arithmetic<Real>::Tile;
  const Arithmetic<Real>& arithmetic;
  const Task& task;
  const int* starts;
  double* own_sums;
  Word* farthest;
  Real* least;  // in shared memory, for each query of a run: written by its first lane alone
  int group;    // of the tile's first column, in a run
  Real sums[Tile::TM] = {}, largest[Tile::TM] = {};

  __device__ __forceinline__ void begin() {
#pragma unroll
    for (int i = 0; i < Tile::TM; i++)
      if (leads()) least[Tile::row(i)] = infinity();
  }

  // The whole block steps through the tile's groups together. The last may go on into the next tile.
  __device__ __forceinline__ void take(int i, const Real (&values)[Tile::TN], Index first_col) {
    Real distances[Tile::TN];
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) distances[j] = arithmetic.distance(values[j]);
    int first = task.piece.begin + (int)first_col, left = task.piece.end - first, at = group;
    if (group < 0 && left >= Tile::COLS) return add(i, distances, [](int) { return true; });
#pragma unroll 1
    for (int from = 0, to; from < min(left, (int)Tile::COLS); from = to) {
      to = group < 0 ? left : starts[at + 1] - first;
      add(i, distances, [&](int col) { return col >= from && col < to; });
      if (group >= 0 && to <= Tile::COLS) end_group(i, starts[at], first + to), at++;
    }
    if (i == Tile::TM - 1) group = at;
  }

  __device__ __forceinline__ void end() {
#pragma unroll
    for (int i = 0; i < Tile::TM; i++) {
      int row = Tile::row(i);
      Real sum = lanes().sum(sums[i]), most = largest_of_lanes(i);
      if (!leads() || !task.has(row)) continue;
      if (group < 0) {
        if (arithmetic.trusts(sum / task.piece.size())) task.close_part(row, sum, most, farthest);
      } else if (task.entries[row] == OPEN) {
        task.entries[row] = least[row];
      }
    }
  }

 private:
  static __device__ __forceinline__ Team lanes() { return Team(Tile::LANES); }
  static __device__ __forceinline__ bool leads() { return threadIdx.x % Tile::LANES == 0; }
  __device__ __forceinline__ Real largest_of_lanes(int i) const {
    return lanes().reduce(largest[i], [](Real a, Real b) { return max(a, b); });
  }

  // A tile's terms are summed apart, which keeps the chain of roundings short.
  template <class Counts>
  __device__ __forceinline__ void add(int i, const Real (&distances)[Tile::TN], Counts counts) {
    Real sum = 0;
#pragma unroll
    for (int j = 0; j < Tile::TN; j++)
      if (counts(Tile::col(j))) sum += distances[j], largest[i] = max(largest[i], distances[j]);
    sums[i] += sum;
  }

  // OPEN is below every mean, so one group that cannot be trusted leaves the entry open. The next precision then
  // overwrites what is written here.
  __device__ __forceinline__ void end_group(int i, int begin, int end) {
    Real sum = lanes().sum(sums[i]), most = largest_of_lanes(i);
    sums[i] = largest[i] = 0;
    int row = Tile::row(i), query = task.query(row);
    if (!leads() || !task.has(row)) return;
    bool own = query >= begin && query < end;
    Real mean = sum / (end - begin);
    if (own && task.entries[row] == OPEN) own_sums[query] = sum, farthest[query] = __double_as_longlong(most);
    if (!arithmetic.trusts(mean) && !(own && end - begin == 1)) least[row] = OPEN;
    else if (!own) least[row] = min(least[row], mean);
  }
};

// starts is (n_groups + 1,); own_sums and farthest are by row. Float32 ignores the measure and the scales.
template <class Real>
__global__ void __launch_bounds__(128, sizeof(Real) == 4 ? 3 : 2)
sweep_pieces(double* table, int first, int m, const int* pieces, int* queue, Word* farthest, const float* singles,
             const double* doubles, const double* scales, int d, double p, const double* terms, int finish,
             const int* starts, double* own_sums) {
  constexpr int ROWS = Arithmetic<Real>::Tile::ROWS;
  __shared__ Real least[ROWS];
  Arithmetic<Real> arithmetic{{singles, doubles, scales, nullptr, d}, {p, terms}, {p, finish, d}};
  Table{table, first, m, (const Piece*)pieces, queue}.for_each_task<ROWS>([&](const Task& task) {
    GroupSums<Real> sums{arithmetic, task, starts, own_sums, farthest, least, task.piece.first_group};
    sums.begin();
    arithmetic.sweep(task, sums);
    sums.end();
  });
}
