// Which pairs of a row and a component matter, for a run of n rows, and how a warp finds them.
//
// Marks are (ceil(n / 32), k) words: bit b of word (w, j) stands for row 32 w + b and component j. The
// run's table is (k, pitch) doubles, of which only the marked entries are ever written or read.
#pragma once
#include "teams.cuh"

constexpr int PAIR_THREADS = 128;  // in a block of warps that each own a Stretch

__device__ __forceinline__ int lane_in_warp() { return threadIdx.x % 32; }

// Null words mark every pair.
struct Marks {
  const unsigned* words;
  int n, k;

  __device__ __forceinline__ int n_words() const { return (n + 31) / 32; }
  __device__ __forceinline__ unsigned of(int word, int component) const {
    return words ? words[start_of(word, k) + component] : ALL_LANES >> max(32 * word + 32 - n, 0);
  }
};

// Bit b of lane l becomes bit l of lane b, by swapping ever smaller off-diagonal squares.
__device__ __forceinline__ unsigned transposed(unsigned bits) {
  if (!__any_sync(ALL_LANES, bits)) return 0;
  unsigned low = 0x0000ffff;
#pragma unroll
  for (int step = 16; step; step /= 2, low ^= low << step) {
    unsigned other = __shfl_xor_sync(ALL_LANES, bits, step);
    bits = threadIdx.x & step ? (bits & ~low) | (other >> step & low) : (bits & low) | (other << step & ~low);
  }
  return bits;
}

// What one warp owns: a component, one of n_tiles pieces of its work, and one of n_splits ranges of rows.
// Adjacent warps have adjacent components, so they share the sectors of the marks, and often rows.
struct Stretch {
  int component, tile, split, n_splits;

  __device__ __forceinline__ Stretch(int k, int n_tiles, int n_splits) : n_splits(n_splits) {
    Index warp = thread_in_grid() / 32;
    unsigned rest = warp / k;
    component = warp - start_of(rest, k), tile = rest % n_tiles, split = rest / n_tiles;
  }
  __device__ __forceinline__ bool is_spare() const { return split >= n_splits; }
};

// The marked rows of a stretch in rising order, 32 at a time. The whole warp makes every call.
class MarkedRows {
 public:
  __device__ __forceinline__ MarkedRows(Marks marks, Stretch stretch)
      : marks(marks),
        component(stretch.component),
        first(start_of(stretch.split, marks.n_words()) / stretch.n_splits - 32),
        end(start_of(stretch.split + 1, marks.n_words()) / stretch.n_splits),
        ahead(fetch()) {}

  // Returns how many lanes got a row, which is 0 at the end. The other lanes get one that can be read.
  __device__ __forceinline__ int next(int& row) {
    int held = 0;
    while (held < 32) {
      if (taken == total) {
        if (first + 32 >= end) break;
        advance();
        continue;
      }
      int found = locate(min(max(taken + lane_in_warp() - held, 0), total - 1));
      if (lane_in_warp() >= held) row = found;
      int step = min(32 - held, total - taken);
      held += step, taken += step;
    }
    return held;
  }

 private:
  Marks marks;
  int component, first, end;  // the lanes hold the words from `first` on
  unsigned ahead, bits = 0;
  int before = 0, total = 0, taken = 0;  // counts of marks: in lower lanes, in all, and handed out

  __device__ __forceinline__ unsigned fetch() const {
    int word = first + 32 + lane_in_warp();
    return word < end ? marks.of(word, component) : 0;
  }

  __device__ __forceinline__ void advance() {
    bits = ahead, first += 32, ahead = fetch(), total = taken = 0;
    if (!__any_sync(ALL_LANES, bits)) return;
    int through = __popc(bits);
#pragma unroll
    for (int step = 1; step < 32; step *= 2) {
      int lower = __shfl_up_sync(ALL_LANES, through, step);
      if (lane_in_warp() >= step) through += lower;
    }
    before = through - __popc(bits), total = __shfl_sync(ALL_LANES, through, 31);
  }

  // The row of the mark with this rank, by bisecting the lanes and then the bits.
  __device__ __forceinline__ int locate(int rank) const {
    if (!marks.words || total == 32 * 32) return 32 * first + rank;
    int holder = 0, bit = 0;
#pragma unroll
    for (int step = 16; step; step /= 2)
      if (__shfl_sync(ALL_LANES, before, holder + step) <= rank) holder += step;
    rank -= __shfl_sync(ALL_LANES, before, holder);
    unsigned word = __shfl_sync(ALL_LANES, bits, holder);
#pragma unroll
    for (int step = 16; step; step /= 2)
      if (__popc(word << (32 - bit - step)) <= rank) bit += step;
    return 32 * (first + holder) + bit;
  }
};
