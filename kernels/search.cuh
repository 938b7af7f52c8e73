// The nearest centre of each listed row, through any filter.
//
// A block takes every gridDim.x-th tile of the list. One sweep keeps each row's two lowest scores, which
// settles the row if their bounds do not overlap. The other rows wait in a queue until they fill a tile;
// a second sweep then collects the centres that could be nearest, and the reference distance chooses
// among those. A row with no finite bound or too many candidates goes to the caller's fallback.
//
// The order of the lists depends on the schedule, but nothing about a row depends on its neighbours.
#pragma once
#include "error_bound.cuh"
#include "points.cuh"

// The first `length` entries of `rows`, or the first `length` rows if that is null.
struct RowList {
  const Index* rows;
  Index length;

  __device__ __forceinline__ Index operator[](Index place) const { return rows ? rows[place] : place; }
};

// A margin is at most the framed distance to the second centre minus that to the nearest.
struct Answers {
  int* labels;
  float* margins;  // may be null

  __device__ __forceinline__ void give(Index row, int label, float margin) const {
    labels[row] = label;
    if (margins) margins[row] = margin;
  }
};

struct Choice {
  double sq_distance;
  int label;

  static __device__ __forceinline__ Choice none() { return {infinity(), 0x7fffffff}; }
  __device__ __forceinline__ void offer(double sq, int center) {
    if (sq < sq_distance || (sq == sq_distance && center < label)) *this = {sq, center};
  }
};

// Keeps the two lowest magnitudes of each row as integer keys, whose low bits say which of the
// thread's columns gave them. A pair then costs one logical operation and 2.5 minima, with no branch.
template <class Tile>
struct LowestTwo {
  static constexpr unsigned TAG = (1 << TAG_BITS) - 1, MAGNITUDE = 0x7fffffff & ~TAG;
  static_assert(Tile::TN <= TAG + 1 && Tile::TN % 2 == 0, "columns are tagged, two at a time");
  unsigned best[Tile::TM], second[Tile::TM];
  int label[Tile::TM];  // until merge(), the first column of the best key's tile

  __device__ __forceinline__ LowestTwo() {
#pragma unroll
    for (int i = 0; i < Tile::TM; i++) best[i] = second[i] = ~0u, label[i] = 0;
  }

  __device__ __forceinline__ void take(int i, const float (&values)[Tile::TN], Index first_col) {
    unsigned before = best[i];
#pragma unroll
    for (int j = 0; j < Tile::TN; j += 2) {
      unsigned a = key(values[j], j), b = key(values[j + 1], j + 1);
      offer(i, min(a, b), max(a, b));
    }
    if (best[i] != before) label[i] = (int)first_col;
  }

  // Afterwards each of a row's lanes holds the result over all columns.
  __device__ __forceinline__ void merge() {
#pragma unroll
    for (int i = 0; i < Tile::TM; i++) {
      label[i] += Tile::col(best[i] & TAG);
#pragma unroll
      for (int step = 1; step < Tile::LANES; step *= 2) {
        unsigned low = __shfl_xor_sync(ALL_LANES, best[i], step);
        int their_label = __shfl_xor_sync(ALL_LANES, label[i], step);
        if (low < best[i]) label[i] = their_label;
        offer(i, low, __shfl_xor_sync(ALL_LANES, second[i], step));
      }
    }
  }

  static __device__ __forceinline__ float magnitude(unsigned key) { return __int_as_float(key & MAGNITUDE); }

 private:
  static __device__ __forceinline__ unsigned key(float value, unsigned j) {
    return and_or(__float_as_int(value), MAGNITUDE, j);
  }
  __device__ __forceinline__ void offer(int i, unsigned low, unsigned high) {
    second[i] = min(min(second[i], high), max(best[i], low));
    best[i] = min(best[i], low);
  }
};

// Lists the columns whose magnitude is within each row's limit. The atomic gives each its own slot.
template <class Tile>
struct Candidates {
  static constexpr int SLOTS = 1024 / Tile::ROWS;
  struct Shared {
    int counts[Tile::ROWS];  // may exceed SLOTS
    int labels[SLOTS][Tile::ROWS];
    float magnitudes[SLOTS][Tile::ROWS];
  };
  Shared& found;
  float limits[Tile::TM];

  __device__ __forceinline__ void take(int i, const float (&values)[Tile::TN], Index first_col) {
    unsigned hits = 0;
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) hits |= fabsf(values[j]) <= limits[i] ? 1u << j : 0u;
    for (; hits; hits &= hits - 1) {
      int j = __ffs(hits) - 1, row = Tile::row(i), slot = atomicAdd(&found.counts[row], 1);
      if (slot >= SLOTS) break;
      found.labels[slot][row] = (int)first_col + Tile::col(j);
      found.magnitudes[slot][row] = fabsf(pick(values, j));
    }
  }
};

template <class Filter, class T>
struct Search {
  using Tile = typename Filter::Tile;
  static constexpr int ROWS = Tile::ROWS, THREADS = Tile::THREADS;
  static constexpr int OWNED = ROWS / THREADS;  // rows that a thread judges
  static_assert(Tile::TM == OWNED * Tile::LANES, "a row's lanes share out their rows evenly");

  Filter filter;
  Points<T> points;
  const double* centers;  // (k, d)
  double zoom;
  Answers answers;
  int* fault;  // set when a score is found outside its bound

  // The whole block calls fallback(row, given_up) together, each thread with a row of its own.
  template <class Fallback>
  __device__ __forceinline__ void run(RowList list, Fallback fallback) const {
    __shared__ Shared shared;
    if (threadIdx.x == 0) shared.n_queued = 0;
    Index first = (Index)blockIdx.x * ROWS, stride = (Index)gridDim.x * ROWS, upcoming[OWNED];
    read_tile(list, first, upcoming);
    for (bool more = first < list.length; more;) {
#pragma unroll
      for (int q = 0; q < OWNED; q++) shared.rows[q * THREADS + threadIdx.x] = upcoming[q];
      __syncthreads();
      read_tile(list, first + stride, upcoming);
      rank(shared, (int)min(list.length - first, (Index)ROWS));
      first += stride;
      more = first < list.length;
      __syncthreads();  // the queue is complete, and its length next changes beyond another barrier
      for (int queued = shared.n_queued; queued >= (more ? ROWS : 1); queued -= ROWS)
        recheck(shared, queued, fallback);
    }
  }

 private:
  struct Shared {
    Index rows[ROWS];
    Index queued_rows[2 * ROWS];  // less than a tile is left over before a tile is added
    float queued_limits[2 * ROWS];
    int n_queued;
    typename Candidates<Tile>::Shared found;
  };
  static constexpr float NO_LIMIT = -1;  // collects nothing

  // A ragged tile repeats the last row.
  static __device__ __forceinline__ void read_tile(RowList list, Index first, Index (&rows)[OWNED]) {
#pragma unroll
    for (int q = 0; q < OWNED; q++)
      rows[q] = first < list.length ? list[min(first + q * THREADS + threadIdx.x, list.length - 1)] : 0;
  }

  static __device__ __forceinline__ int owned(int q) { return q * Tile::LANES + threadIdx.x % Tile::LANES; }

  __device__ __forceinline__ void rank(Shared& shared, int n_rows) const {
    typename Filter::RowFacts facts[OWNED];
#pragma unroll
    for (int q = 0; q < OWNED; q++) facts[q] = filter.facts(shared.rows[Tile::row(owned(q))]);
    LowestTwo<Tile> lowest;
    filter.sweep(shared.rows, lowest);
    lowest.merge();
#pragma unroll
    for (int q = 0; q < OWNED; q++) {
      int i = owned(q);
      if (Tile::row(i) >= n_rows) continue;
      Index row = shared.rows[Tile::row(i)];
      ErrorBound bound = filter.bound(facts[q]);
      float reach = bound.upper(lowest.magnitude(pick(lowest.best, i)) * Filter::SCORE_PER_VALUE);
      float beyond = bound.lower(fminf(lowest.magnitude(pick(lowest.second, i)) * Filter::SCORE_PER_VALUE, 0x1p120f));
      if (beyond > reach) {
        answers.give(row, pick(lowest.label, i), (beyond - reach) * DOWN);
      } else {
        float limit = bound.highest_score(reach) / Filter::SCORE_PER_VALUE;
        int place = atomicAdd(&shared.n_queued, 1);
        shared.queued_rows[place] = row;
        shared.queued_limits[place] = limit < infinity() ? limit : NO_LIMIT;
      }
    }
  }

  // Takes up to a tile of rows off the end of the queue.
  template <class Fallback>
  __device__ __forceinline__ void recheck(Shared& shared, int queued, Fallback fallback) const {
    int n_rows = min(queued, (int)ROWS), base = queued - n_rows;
    for (int place = threadIdx.x; place < ROWS; place += THREADS) {
      shared.rows[place] = shared.queued_rows[base + min(place, n_rows - 1)];
      shared.found.counts[place] = 0;
    }
    Candidates<Tile> candidates{shared.found};
#pragma unroll
    for (int i = 0; i < Tile::TM; i++)
      candidates.limits[i] = Tile::row(i) < n_rows ? shared.queued_limits[base + Tile::row(i)] : NO_LIMIT;
    __syncthreads();
    if (threadIdx.x == 0) shared.n_queued = base;
    filter.sweep(shared.rows, candidates);
    __syncthreads();
    // From here to the next barrier a thread touches only its own places of shared.rows and shared.found.
#pragma unroll 1
    for (int place = threadIdx.x; place < ROWS; place += THREADS) {
      int count = shared.found.counts[place];
      bool decidable = count > 0 && count <= candidates.SLOTS;
      if (decidable) decide(shared, place, count);
      fallback(shared.rows[place], place < n_rows && !decidable);
    }
  }

  __device__ __forceinline__ void decide(const Shared& shared, int place, int count) const {
    Index row = shared.rows[place];
    ErrorBound bound = filter.bound(filter.facts(row));
    Choice choice = Choice::none();
    for (int slot = 0; slot < count; slot++) {
      int label = shared.found.labels[slot][place];
      double sq = reference_sq_distance(points[row], centers + (Index)label * points.d, points.d);
      choice.offer(sq, label);
      float score = shared.found.magnitudes[slot][place] * Filter::SCORE_PER_VALUE;
      float distance = sqrtf((float)(sq * zoom * zoom));
      if (!(bound.lower(score) <= distance && distance <= bound.upper(score))) *fault = 1;
    }
    answers.give(row, choice.label, 0);
  }
};
