// The search of wide rows: tiles of pairs through a filter, over the Voronoi cells that could matter.
//
// Places are sorted by cell, and every LEAF of them make a leaf of places.cu. A block owns ROWS queries, and a
// thread the task of one. The block sweeps a few leaves at a time, marking the pairs that may be within their
// query's reach; then each thread measures its own marks exactly, in order, and hands them to its task. So
// neither the filter nor the schedule can change the order of a sum.
#include "core_filter.cuh"
#include "exact_tile.cuh"
#include "tasks.cuh"
#include "tensor_filter.cuh"

constexpr int ROWS = 128, LEAF = 64;  // cells.py mirrors these
constexpr int WINDOW = 16;            // the most leaves in one sweep
enum Precision { HALF, SINGLE, DOUBLE };

// What the filters read, by place, with room up to a whole leaf. The halves may be null; see pack_places.
struct Packed {
  const float* singles;
  const __half* halves;
  const float *biases, *residuals, *lengths;
};

struct Cells {
  int count;
  const int* starts;      // (count + 1,)
  const double* radii;    // (count,)
  const double* between;  // (count, count): the distances of the pivots

  // Whether the cell can hold a row within a Euclidean `reach` of a point that is `offset` from its nearest pivot,
  // `home`. Such a row is within the cell's radius of the cell's pivot. It is also no nearer to `home` than to
  // that pivot, which gives a bound that an outlier in the cell cannot spoil.
  __device__ __forceinline__ bool may_reach(int cell, int home, double offset, double reach) const {
    double to_pivot = fmax(between[start_of(home, count) + cell] * DOWN - offset * UP, offset * DOWN);
    return to_pivot <= (reach + fmin(radii[cell], reach + offset)) * UP + 0x1p-500;  // the last for underflow
  }
};

struct Operands {
  AnyPoints queries, rows;
  Packed packed_queries, packed_rows;
  int width;
  const double* zeros;  // (d,)
  double zoom;
  Metric metric;
  int* fault;  // set when a score is found outside its bound
};

// A screen sweeps listed queries against a run of places, and gives the highest value that a row within a reach
// can have. It is not worth its rechecks once more than one pair in PATIENCE is marked in vain.
template <class Filter, class Self>
struct FilterScreen {
  using Tile = typename Filter::Tile;
  using Value = float;
  const Operands& of;

  __device__ __forceinline__ Metric metric() const { return {2}; }
  __device__ __forceinline__ float limit(int query, double reach) const {
    Filter filter = Self::filter(of, 0, 0);
    float distance = root_from_above(reach * of.zoom * of.zoom);
    return filter.bound(filter.facts(query)).highest_score(distance) / Filter::SCORE_PER_VALUE;
  }
  // Holds a pair's value to its bound on both sides. A value too high would lose a neighbour without a trace.
  __device__ __forceinline__ void audit(int query, int place, float value) const {
    double square = reference_sq_distance(of.queries[query], of.rows[place], of.rows.d);
    Filter filter = Self::filter(of, 0, 0);
    float farthest = filter.bound(filter.facts(query)).upper(fabsf(value) * Filter::SCORE_PER_VALUE);
    float distance = sqrtf((float)(square * of.zoom * of.zoom));
    if (!(fabsf(value) <= limit(query, square) && distance <= farthest)) *of.fault = 1;
  }
  template <class Reducer>
  __device__ __forceinline__ void sweep(const Index* listed, int first, int count, Reducer& reducer) const {
    Self::filter(of, first, count).sweep(listed, reducer);
  }
};

template <int PRECISION>
struct Screen;

template <>
struct Screen<HALF> : FilterScreen<TensorFilter<ROWS, LEAF, 32>, Screen<HALF>> {
  static constexpr int PATIENCE = 16;

  static __device__ __forceinline__ TensorFilter<ROWS, LEAF, 32> filter(const Operands& of, int first, int count) {
    const Packed &queries = of.packed_queries, &rows = of.packed_rows;
    HalfOperand cols{rows.halves + start_of(first, of.width), rows.biases + first};
    return {{queries.halves, queries.biases}, queries.residuals, cols, count, of.width, infinity(), infinity()};
  }
};

// The packed queries are framed already, so the filter gets a frame that changes nothing.
template <>
struct Screen<SINGLE> : FilterScreen<CoreFilter<float, LEAF>, Screen<SINGLE>> {
  static constexpr int PATIENCE = 4;

  static __device__ __forceinline__ CoreFilter<float, LEAF> filter(const Operands& of, int first, int count) {
    const Packed &queries = of.packed_queries, &rows = of.packed_rows;
    int d = of.rows.d;
    return {{queries.singles, nullptr, d}, {of.zeros, 1}, queries.lengths, rows.singles + start_of(first, d), count};
  }
};

template <>
struct Screen<DOUBLE> {
  using Tile = ExactTile;
  using Value = double;
  static constexpr int PATIENCE = 1;  // never runs out
  const Operands& of;

  __device__ __forceinline__ Metric metric() const { return of.metric; }
  __device__ __forceinline__ double limit(int, double reach) const { return reach; }
  __device__ __forceinline__ void audit(int, int, double) const {}
  template <class Reducer>
  __device__ __forceinline__ void sweep(const Index* listed, int first, int count, Reducer& reducer) const {
    sweep_exactly(of.metric, {of.queries, listed}, {of.rows, nullptr, first, first + count - 1}, count, reducer);
  }
};

// Sets a bit for each pair within its row's limit. Few are, so a pair costs one minimum.
template <class Tile, class Value>
struct MarkPairs {
  static_assert(Tile::ROWS == ROWS && Tile::THREADS == ROWS, "a thread owns one query");
  static_assert(LEAF == 64 && LEAF % Tile::COLS == 0, "a tile's columns lie in the two words of one leaf");
  unsigned (*marks)[ROWS];
  Value* samples;  // gets each row's value in the first column
  Value limits[Tile::TM];

  __device__ __forceinline__ void take(int i, const Value (&values)[Tile::TN], Index first_col) const {
    if (first_col + Tile::col(0) == 0) samples[Tile::row(i)] = values[0];
    Value least = fabs(values[0]);
#pragma unroll
    for (int j = 1; j < Tile::TN; j++) least = fmin(least, fabs(values[j]));
    if (least > limits[i]) return;
    Word hits = 0;
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) hits |= fabs(values[j]) <= limits[i] ? 1ull << (Tile::col(j) - Tile::col(0)) : 0;
    hits <<= first_col % LEAF + Tile::col(0);
    atomicOr(&marks[first_col / LEAF * 2][Tile::row(i)], (unsigned)hits);
    atomicOr(&marks[first_col / LEAF * 2 + 1][Tile::row(i)], (unsigned)(hits >> 32));
  }
};

template <class Screen>
struct CellSearch {
  using Value = typename Screen::Value;
  static constexpr int NEEDLESS_SLACK = 64;

  // A thread writes its own column of each before the barriers of a block_reduce, and the sweep reads them after.
  // The sweep writes the marks and samples between those barriers and one more, after which the owner reads them.
  struct Shared {
    Index queries[ROWS];
    Value limits[ROWS], samples[ROWS];
    unsigned marks[2 * WINDOW][ROWS];
  };

  Screen screen;
  Task<ANY_KIND>& task;
  Shared& shared;
  int n_leaves;
  int stride = 1;  // leaves in the next sweep. It doubles, since the first rows seen shorten a reach the most.
  int n_swept = 0, n_needless = 0;

  __device__ __forceinline__ double euclidean_reach() const {
    return screen.metric().euclidean_reach(fmax(task.reach(), 0.0), screen.of.rows.d);
  }
  __device__ __forceinline__ bool is_wasteful() const {
    return n_needless - NEEDLESS_SLACK > n_swept / Screen::PATIENCE;
  }

  // Deals with the places from `begin` to one that it returns, at most `end`. Only threads that are `near` care.
  __device__ __forceinline__ int advance(int begin, int end, bool near) {
    int leaf = begin / LEAF, n_ahead = min((end - 1) / LEAF - leaf + 1, WINDOW);
    auto place_at = [&](int ahead) { return (int)min((Index)(leaf + ahead) * LEAF, (Index)end); };
    unsigned wanted = 0;
    if (near && task.reach() >= 0) {
      task.refresh();
      task.visit([&](auto reducer) {
#pragma unroll 4
        for (int i = 0; i < n_ahead; i++) wanted |= reducer.wants_node(n_leaves + leaf + i, 0) << i;
      });
    }
    if (task.reach() < 0) wanted = 0;
    if (!__syncthreads_or(wanted)) return place_at(n_ahead);

    shared.limits[threadIdx.x] = wanted ? screen.limit(task.at.query, task.reach()) : -1;
    for (int word = 0; word < 2 * n_ahead; word++) shared.marks[word][threadIdx.x] = 0;
    unsigned by_anyone = block_reduce(wanted, [](unsigned a, unsigned b) { return a | b; });
    int skipped = __ffs(by_anyone) - 1, first = place_at(skipped);
    int stop = place_at(min(skipped + stride, 32 - __clz(by_anyone)));
    MarkPairs<typename Screen::Tile, Value> marker{shared.marks, shared.samples};
#pragma unroll
    for (int i = 0; i < Screen::Tile::TM; i++) marker.limits[i] = shared.limits[Screen::Tile::row(i)];
    screen.sweep(shared.queries, first, stop - first, marker);
    __syncthreads();
    if (n_swept == 0) screen.audit(task.at.query, first, shared.samples[threadIdx.x]);
    if (wanted) consume(wanted >> skipped, first, begin, stop);
    stride = min(2 * stride, WINDOW), n_swept += stop - first;
    return stop;
  }

 private:
  // The marks start at place `first`. Two loops in turn, so that the lanes of a warp measure their pairs together.
  __device__ __forceinline__ void consume(unsigned wanted, int first, int begin, int stop) {
    const Operands& of = screen.of;
    double marked_reach = task.reach();
    int word = -1, n_words = (stop - first + 31) / 32;
    for (unsigned hits = 0; task.reach() >= 0;) {
      int place = -1;
      while (place < 0) {
        if (hits) {
          place = first + 32 * word + __ffs(hits) - 1, hits &= hits - 1;
          if (place < begin || place >= stop || !task.wants_row(place)) place = -1;
        } else if (++word == n_words) {
          return;
        } else if (wanted >> word / 2 & 1) {
          hits = shared.marks[word][threadIdx.x];
        }
      }
      double distance = screen.metric().between(of.queries[task.at.query], of.rows[place], of.rows.d);
      if (distance <= task.reach()) task.take(place, distance);
      n_needless += distance > marked_reach;
    }
  }
};

// Runs the blocks whose entry of `precisions` (gridDim.x,) is PRECISION. A block whose filter marks too many pairs
// in vain raises its entry and returns, and the next precision starts its tasks again. Every task allows that.
// A block visits the cells downwards from its queries' own, and leaves off after sweeping `most_swept` places.
template <int PRECISION>
__global__ void __launch_bounds__(ROWS, PRECISION == DOUBLE || __CUDA_ARCH__ < 800 ? 2 : 3)
search_cells(int d, int width, const double* zeros, double zoom, double p, const double* terms, int n_leaves,
             int n_cells, const int* starts, const double* radii, const double* between, const float* X_singles,
             const double* X_doubles, const double* scales, const int* rows, const float* singles,
             const __half* halves, const float* biases,
             const float* Q_singles, const double* Q_doubles, const double* query_scales, const int* query_rows,
             const float* query_singles, const __half* query_halves, const float* query_biases, const float* residuals,
             const float* lengths, const double* offsets, const int* homes, int* precisions, int most_swept, int* fault,
             const int* listed, int first, int count, int kind, double radius, double enough, int size, int rank,
             const int* labels, const double* numbers, const int* label_ranges, const double* number_facts,
             double* values, int* found, double* floors, Word* cheapest, bool* unfinished) {
  using Search = CellSearch<Screen<PRECISION>>;
  __shared__ typename Search::Shared shared;
  if (precisions[blockIdx.x] != PRECISION) return;
  Operands operands{{Q_singles, Q_doubles, query_scales, query_rows, d}, {X_singles, X_doubles, scales, rows, d},
                    {query_singles, query_halves, query_biases, residuals, lengths}, {singles, halves, biases},
                    width, zeros, zoom, {p, terms}, fault};
  Cells cells{n_cells, starts, radii, between};
  Job job{kind, radius, enough, size, rank, labels, numbers, (const int2*)label_ranges, (const double2*)number_facts,
          values, found, floors, cheapest, unfinished};
  Selection selection{listed, first, count};

  // Late queries have the most to look back on, so they go first.
  Index first_item = (Index)(gridDim.x - 1 - blockIdx.x) * ROWS, last_item = min(first_item + ROWS, (Index)count) - 1;
  bool active = first_item + threadIdx.x <= last_item;
  Task<ANY_KIND> task(job, selection, (int)min(first_item + threadIdx.x, last_item));
  if (active) task.start();
  shared.queries[threadIdx.x] = task.at.query;
  Search search{{operands}, task, shared, n_leaves};

  int last_query = selection[last_item], cell = homes[last_query];
  bool complete = true;
  double reach = search.euclidean_reach();
  for (int turn = 0; turn < n_cells; turn++, cell = (cell ? cell : n_cells) - 1) {
    int begin = starts[cell], end = task.looks_back() ? min(starts[cell + 1], last_query) : starts[cell + 1];
    if (begin >= end) continue;
    bool near = task.reach() >= 0 && cells.may_reach(cell, homes[task.at.query], offsets[task.at.query], reach);
    if (!__syncthreads_or(near)) continue;
    while (begin < end && search.n_swept < most_swept) {
      begin = search.advance(begin, end, near);
      if (PRECISION != DOUBLE && __syncthreads_or(search.is_wasteful())) {
        if (threadIdx.x == 0) precisions[blockIdx.x] = PRECISION + 1;  // all have read it, before a barrier
        return;
      }
    }
    complete = begin >= end;
    if (!complete || __syncthreads_and(task.reach() < 0)) break;
    reach = search.euclidean_reach();
  }
  if (active) task.finish(complete || task.reach() < 0);
}
