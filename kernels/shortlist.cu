// Marks the pairs whose joint log-density could be within `cut` of their row's highest: those whose upper
// bound (lifting.cuh) comes that close to the row's best lower bound, its floor.
//
// A block owns 128 rows, and with them their marks, floors and entries of `uppers`.
#include "core_tile.cuh"
#include "lifting.cuh"
#include "marks.cuh"
#include "tensor_filter.cuh"

constexpr int ROWS = 128, COLS = 64, GROUP = 32;  // a width is a multiple of GROUP

// Two tile loops that hand a reducer the same sums: a dot product and two biases.
template <bool TENSOR>
struct Products {
  using Tile = TensorTile<ROWS / 64, COLS / 8, GROUP>;

  template <class Reducer>
  static __device__ __forceinline__ void sweep(HalfOperand rows, const Index* listed, HalfOperand cols, int, int width,
                                               Index n_cols, Reducer& reducer) {
    Tile::sweep(*(typename Tile::Shared*)tensor_stages, rows, listed, cols, width, 0, n_cols, reducer);
  }
};

template <>
struct Products<false> {
  struct Dot {
    using Real = float;
    float sum = 0;

    __device__ __forceinline__ void add(float a, float b, int) { sum += a * b; }
    __device__ __forceinline__ void end_chunk() {}
    __device__ __forceinline__ float value() const { return sum; }
  };
  using Tile = CoreTile<Dot, 4, COLS / 4, 4>;
  static_assert(sizeof(Tile::Shared) == 2 * 8 * (ROWS + COLS + 8) * 4, "as shortlist.py reckons");

  struct Halves {
    using Stored = __half;
    const __half* values;
    const Index* listed;  // null for columns
    int width;

    __device__ __forceinline__ __half fetch(Index item, int term) const {
      return values[start_of(listed ? listed[item] : item, width) + term];
    }
    __device__ __forceinline__ float convert(__half value, Index, int) const { return __half2float(value); }
  };

  template <class Reducer>
  struct Biased {
    const float *rows, *cols;
    const Index* listed;
    Reducer& reducer;

    __device__ __forceinline__ void take(int i, const float (&dots)[Tile::TN], Index first_col) {
      float values[Tile::TN], bias = rows[listed[Tile::row(i)]];
#pragma unroll
      for (int j = 0; j < Tile::TN; j++) values[j] = dots[j] + (bias + __ldg(cols + first_col + Tile::col(j)));
      reducer.take(i, values, first_col);
    }
  };

  template <class Reducer>
  static __device__ __forceinline__ void sweep(HalfOperand rows, const Index* listed, HalfOperand cols, int n_terms,
                                               int width, Index n_cols, Reducer& reducer) {
    Biased<Reducer> biased{rows.biases, cols.biases, listed, reducer};
    Halves of_rows{rows.values, listed, width}, of_cols{cols.values, nullptr, width};
    Tile::sweep(*(Tile::Shared*)tensor_stages, of_rows, of_cols, n_terms, 0, n_cols, biased);
  }
};

// A block's part of the operands and of the results. Row numbers count from the run's start.
struct Job {
  const __half *row_halves, *halves;
  const float *row_facts, *facts;
  const Index* listed;
  unsigned* marks;
  float* floors;  // shared
  int first, n, pitch, k, padded, n_terms, width;
  float cut;

  __device__ __forceinline__ const float* of_rows(Fact fact) const { return row_facts + start_of(fact, pitch); }
  __device__ __forceinline__ const float* of_components(Fact fact) const { return facts + start_of(fact, padded); }
};

// The first sweep, with the lower biases, raises each row's level to its floor. The second, with the upper
// ones, marks what reaches the level. One loop serves both, which halves the machine code.
template <class Tile>
struct Levels {
  const Job& job;
  bool marking;
  float levels[Tile::TM];

  __device__ __forceinline__ void take(int i, const float (&values)[Tile::TN], Index first_col) {
    float bounds[Tile::TN], highest = -infinity();
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) {
      bounds[j] = values[j] * __ldg(job.of_components(GAIN) + first_col + Tile::col(j));
      highest = fmaxf(highest, bounds[j]);
    }
    if (!marking) levels[i] = fmaxf(levels[i], highest);
    int row = job.first + Tile::row(i);
    // `highest` drops a NaN, but only a component without weight gives one.
    if (!marking || highest < levels[i] || row >= job.n) return;
    unsigned hits = 0;
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) hits |= (unsigned)!(bounds[j] < levels[i]) << j;
    for (; hits; hits &= hits - 1) {
      int component = first_col + Tile::col(__ffs(hits) - 1);
      if (component < job.k) atomicOr(&job.marks[start_of(row / 32, job.k) + component], 1u << row % 32);
    }
  }
};

// The barrier between the sweeps also puts the zeros before the atomics, whose order does not matter.
template <class Loop>
__device__ __forceinline__ void shortlist_columns(const Job& job) {
  using Tile = typename Loop::Tile;
  Index end = start_of((min(job.first + ROWS, job.n) + 31) / 32, job.k);
  for (Index word = start_of(job.first / 32, job.k) + threadIdx.x; word < end; word += ROWS) job.marks[word] = 0;
  Levels<Tile> found{job, false};
#pragma unroll
  for (int i = 0; i < Tile::TM; i++) found.levels[i] = -infinity();
#pragma unroll 1
  for (Fact side = LOWER;; side = UPPER, found.marking = true) {
    HalfOperand rows{job.row_halves, job.of_rows(side)}, cols{job.halves, job.of_components(side)};
    Loop::sweep(rows, job.listed, cols, job.n_terms, job.width, job.k, found);
    if (found.marking) return;
    Team lanes(Tile::LANES);
#pragma unroll
    for (int i = 0; i < Tile::TM; i++) {
      float floor = lanes.reduce(found.levels[i], [](float a, float b) { return fmaxf(a, b); });
      if (lanes.lane == 0) job.floors[Tile::row(i)] = floor;
      found.levels[i] = floor - job.cut;
    }
    __syncthreads();
  }
}

// Adds up the squares of each component's `width` columns. When it ends, lane i of a quad takes row(i).
template <class Tile>
struct Lengths {
  static_assert(Tile::TM == 4 && Tile::LANES == 4 && Tile::TN == 16, "a quad has four rows, and a GROUP eight values");
  const Job& job;
  float* uppers;
  float slack, floor;
  float squares[COLS / GROUP][Tile::TM];
  float running = 0;
  int component = 0, columns = 0;

  __device__ __forceinline__ int row() const { return Tile::row(threadIdx.x % 4); }

  __device__ __forceinline__ void take(int i, const float (&values)[Tile::TN], Index) {
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) squares[j / 8][i] = values[j] * values[j] + (j % 8 ? squares[j / 8][i] : 0.0f);
    if (i < Tile::TM - 1) return;
#pragma unroll
    for (int group = 0; group < COLS / GROUP; group++) {
      running += own_sum(squares[group]);
      if ((columns += GROUP) < job.width) continue;
      if (component < job.k) bracket(sqrtf(running));
      running = 0, columns = 0, component++;
    }
  }

  // Lane i gets the quad's sum of parts[i], in three shuffles rather than eight.
  static __device__ __forceinline__ float own_sum(const float (&parts)[4]) {
    auto trade = [](float low, float high, int bit) {
      bool is_high = threadIdx.x & bit;
      return (is_high ? high : low) + __shfl_xor_sync(ALL_LANES, is_high ? low : high, bit);
    };
    float even = trade(parts[0], parts[2], 2);
    return trade(even, trade(parts[1], parts[3], 2), 1);
  }

  __device__ __forceinline__ void bracket(float length) {
    auto fact = [&](Fact which) { return __ldg(job.of_components(which) + component); };
    float error = slack + fact(SLACK);
    float near = fact(GAIN) * fmaxf(length - error, 0.0f), far = fact(GAIN) * (length + error);
    floor = fmaxf(floor, fact(LOWER) - 0.5f * UP * far * far);
    uppers[start_of(component, job.pitch) + job.first + row()] = fact(UPPER) - 0.5f * DOWN * near * near;
  }
};

// Storing a pair's upper bound is cheaper than a second sweep. The barrier publishes those and the floors.
template <class Loop>
__device__ __forceinline__ void shortlist_matrices(const Job& job, const float* shifts, float* uppers) {
  Lengths<typename Loop::Tile> found{job, uppers};
  found.slack = job.of_rows(UPPER)[job.listed[found.row()]], found.floor = -infinity();
  HalfOperand rows{job.row_halves, job.of_rows(LOWER)}, cols{job.halves, shifts};
  Loop::sweep(rows, job.listed, cols, job.n_terms, job.width, start_of(job.k, job.width), found);
  job.floors[found.row()] = found.floor;
  __syncthreads();

  int row = job.first + threadIdx.x;
  float level = job.floors[threadIdx.x] - job.cut;
  if (row / 32 * 32 >= job.n) return;
  for (int first = 0; first < job.k; first += 32) {
    unsigned hits = 0;
#pragma unroll 8
    for (int j = 0; j < min(32, job.k - first); j++)
      hits |= (unsigned)!(uppers[start_of(first + j, job.pitch) + row] < level) << j;
    hits = transposed(row < job.n ? hits : 0);
    if (first + lane_in_warp() < job.k) job.marks[start_of(row / 32, job.k) + first + lane_in_warp()] = hits;
  }
}

// Launched with sizeof(Tile::Shared) bytes of dynamic shared memory. floors is (n,), the scratch
// `uppers` is (k, pitch), and the pitch is a multiple of ROWS.
template <bool TENSOR, bool MATRICES>
__global__ void __launch_bounds__(128, 3)
shortlist(const __half* row_halves, const float* row_facts, int n, int pitch, const __half* halves, const float* shifts,
          const float* facts, int k, int padded, int n_terms, int width, float cut, float* uppers, unsigned* marks,
          float* floors) {
  using Loop = Products<TENSOR>;
  static_assert(Loop::Tile::ROWS == ROWS && Loop::Tile::THREADS == ROWS && Loop::Tile::COLS == COLS, "a thread a row");
  __shared__ Index listed[ROWS];
  __shared__ float own_floors[ROWS];
  int first = blockIdx.x * ROWS, row = first + threadIdx.x;
  listed[threadIdx.x] = min(row, n - 1);
  __syncthreads();
  Job job{row_halves, halves, row_facts, facts, listed, marks, own_floors, first, n, pitch, k, padded, n_terms, width, cut};
  if constexpr (MATRICES) shortlist_matrices<Loop>(job, shifts, uppers);
  else shortlist_columns<Loop>(job);
  if (row < n) floors[row] = own_floors[threadIdx.x];
}
