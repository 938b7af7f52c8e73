// The table that the kernels of group distances fill, and how its entries are dealt to blocks.
//
// The rows are cut into *pieces*: a part of one large group, or a *run* of whole small ones. The table is
// (n_pieces, m), for the m queries from row `first`. An entry is the query's sum of distances to a part, or its least
// mean distance to a run's other groups. It is OPEN until some kernel can vouch for it, and infinite if not needed.
#pragma once
#include "teams.cuh"

constexpr double OPEN = -1;

// Of a piece's rows, about the centre that describe_pieces gives it.
struct Extent {
  double variance;  // the mean squared distance
  double radius;    // the largest distance
  double drift;     // from the true mean, which float64 may not hold
};

// group_distances.py mirrors it.
struct Piece {
  int begin, end;            // of its rows
  int unit_begin, unit_end;  // of the rows of its *unit*: the whole group of a part, or the run itself
  int first_group;           // of a run; -1 for a part
  int packed_start;          // in the copy for tensor cores; -1 if it is not there

  __device__ __forceinline__ int size() const { return end - begin; }
  __device__ __forceinline__ bool is_run() const { return first_group >= 0; }
  __device__ __forceinline__ bool is_home_of(Index row) const { return row >= unit_begin && row < unit_end; }
};

// A tile of queries and one piece.
struct Task {
  Piece piece;
  int piece_number, first_query, last_query;
  double* entries;  // of the tile's queries

  // Rows past the last query repeat it.
  __device__ __forceinline__ int query(int row) const { return first_query + min(row, last_query - first_query); }
  __device__ __forceinline__ bool has(int row) const { return row <= last_query - first_query; }

  // Entries that are closed stay as they are, so no result depends on which queries share a tile. The bits of
  // distances are in the order of their values, and a maximum is the same in any order.
  __device__ __forceinline__ void close_part(int row, double sum, double largest, Word* farthest) const {
    if (!has(row) || entries[row] != OPEN) return;
    entries[row] = sum;
    if (piece.is_home_of(query(row))) atomicMax(farthest + query(row), (Word)__double_as_longlong(largest));
  }
};

// queue holds the number of tasks, the number taken, and then the tasks as list_tasks leaves them.
struct Table {
  double* entries;
  int first, m;
  const Piece* pieces;
  int* queue;

  // The whole block takes tasks until none is left. Each entry has one task, so which block takes it changes
  // nothing. The first barrier ends the work before, whose shared memory the next may then overwrite. The task
  // stays in shared memory, which spares the sweeps its registers.
  template <int ROWS, class Work>
  __device__ __forceinline__ void for_each_task(Work work) const {
    __shared__ Task task;
    while (true) {
      __syncthreads();
      if (threadIdx.x == 0) task = take(ROWS);
      __syncthreads();
      if (!task.entries) return;
      work(task);
    }
  }

 private:
  __device__ __forceinline__ Task take(int tile_rows) const {
    int taken = atomicAdd(queue + 1, 1), n_tiles = (m + tile_rows - 1) / tile_rows;
    if (taken >= queue[0]) return {};
    int piece = queue[2 + taken] / n_tiles, offset = queue[2 + taken] % n_tiles * tile_rows;
    return {pieces[piece], piece, first + offset, first + m - 1, entries + start_of(piece, m) + offset};
  }
};
