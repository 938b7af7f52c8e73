// The walk of OPTICS (Ankerst et al. 1999), which is sequential: each step visits one row and updates the rest.
//
// The places are divided into chunks, which remember their best unvisited row and their highest reachability.
// A step looks inside only the chunks that the visited row could improve. A block owns every gridDim.x-th chunk,
// and a warp one chunk at a time. Blocks learn each other's best rows only from the previous launch, so a launch
// takes either many steps with one block or one step with many.
#include "metric.cuh"

constexpr int MOST_CHUNKS = 8192;  // of one block; optics.py mirrors it
constexpr double VISITED = -1;

struct Candidate {
  double reachability;
  Word name;  // the row above the place, so that a tie goes to the lower row

  static __device__ __forceinline__ Candidate none() { return {infinity(), ~0ull}; }
  __device__ __forceinline__ int row() const { return (int)(name >> 32); }
  __device__ __forceinline__ int place() const { return (int)name; }
  __device__ __forceinline__ void offer(Candidate other) {
    if (other.reachability < reachability || (other.reachability == reachability && other.name < name)) *this = other;
  }
  // reduce(value, merge) spans a warp or a block.
  template <class Reduce>
  __device__ __forceinline__ Candidate best(Reduce reduce) const {
    double least = reduce(reachability, [](double a, double b) { return fmin(a, b); });
    return {least, reduce(reachability == least ? name : ~0ull, [](Word a, Word b) { return min(a, b); })};
  }
  __device__ __forceinline__ Candidate best_of_block() const {
    return best([](auto value, auto merge) { return block_reduce(value, merge); });
  }
};

struct Chunk {
  Candidate best;
  double highest;
};
static_assert(sizeof(Candidate) == 16 && sizeof(Chunk) == 24, "as optics.py reckons");

struct Step {
  AnyPoints points;
  Metric metric;
  double radius;
  const int* rows;
  double* pending;  // by place: the reachability so far, or VISITED
  long long* predecessors;
  Candidate visited;
  double core;  // infinite if the visited row offers nothing

  __device__ __forceinline__ double offer_at(double distance) const {
    double reduced = fmax(core, distance);
    return distance > radius ? (double)infinity() : metric.p == 2 ? sqrt(reduced) : reduced;
  }

  __device__ __forceinline__ bool may_improve(const Chunk& chunk, const double2* box) const {
    if (!(offer_at(0) < chunk.highest)) return false;
    return !box || offer_at(metric.to_nearest(points[visited.place()], box, points.d)) < chunk.highest;
  }

  // A whole warp calls this, and gets the result.
  __device__ __forceinline__ Chunk update(int begin, int end) const {
    Team warp(32);
    Chunk chunk{Candidate::none(), VISITED};
    double least_offer = offer_at(0);
    for (Index place = (Index)begin + warp.lane; place < end; place += 32) {
      if (place == visited.place()) pending[place] = VISITED;
      double reachability = pending[place];
      if (reachability == VISITED) continue;
      if (least_offer < reachability) {
        double offer = offer_at(metric.between(points[visited.place()], points[place], points.d));
        if (offer < reachability) pending[place] = reachability = offer, predecessors[rows[place]] = visited.row();
      }
      chunk.best.offer({reachability, (Word)rows[place] << 32 | place});
      chunk.highest = fmax(chunk.highest, reachability);
    }
    return {chunk.best.best([&](auto value, auto merge) { return warp.reduce(value, merge); }),
            warp.reduce(chunk.highest, [](double a, double b) { return fmax(a, b); })};
  }
};

// Step -1 visits nothing and fills in the chunks; step s visits the s-th row. The chunks are the n_chunks nodes of
// one level (tree.cuh); boxes may be null. `previous` and `next` hold a Candidate for each block. order is by step,
// reachabilities and predecessors by row.
//
// Within a step, a barrier separates listing the chunks from updating them, and those of best_of_block separate
// that from the next step. Steps count in the two lengths in turn, and clear the other.
__global__ void __launch_bounds__(512, 1)
walk_optics(const float* singles, const double* doubles, const double* scales, const int* sources, int d, double p,
            const double* terms, const int* rows, int n_leaves, const int* starts, const double* boxes,
            const double* cores, double radius, int n_chunks, Word* chunk_words, double* pending, int first_step,
            int end_step, const Word* previous, Word* next, long long* order, double* reachabilities,
            long long* predecessors) {
  __shared__ int listed[MOST_CHUNKS], n_listed[2];
  Chunk* chunks = (Chunk*)chunk_words;
  auto start_of_chunk = [&](int chunk) { return starts[chunk * (n_leaves / n_chunks)]; };
  Team warp(32);
  Candidate best = Candidate::none();
  if (threadIdx.x < 2) n_listed[threadIdx.x] = 0;
  if (first_step >= 0)
    for (int block = threadIdx.x; block < gridDim.x; block += blockDim.x)
      best.offer(((const Candidate*)previous)[block]);
  best = best.best_of_block();

  for (int s = first_step; s < end_step; s++) {
    Step step{{singles, doubles, scales, sources, d}, {p, terms}, radius, rows, pending, predecessors,
              best, s < 0 ? (double)infinity() : cores[best.place()]};
    if (s >= 0 && thread_in_grid() == 0) order[s] = best.row(), reachabilities[best.row()] = best.reachability;
    best = Candidate::none();
    for (int chunk = blockIdx.x + threadIdx.x * gridDim.x; chunk < n_chunks; chunk += blockDim.x * gridDim.x) {
      const double2* box = boxes ? (const double2*)boxes + start_of(n_chunks + chunk, d) : nullptr;
      if (s < 0 || chunks[chunk].best.name == step.visited.name || step.may_improve(chunks[chunk], box))
        listed[atomicAdd(&n_listed[s & 1], 1)] = chunk;
      else
        best.offer(chunks[chunk].best);
    }
    __syncthreads();
    if (threadIdx.x == 0) n_listed[~s & 1] = 0;
    for (int i = warp.in_block(); i < n_listed[s & 1]; i += warp.per_block()) {
      Chunk chunk = step.update(start_of_chunk(listed[i]), start_of_chunk(listed[i] + 1));
      if (warp.lane == 0) chunks[listed[i]] = chunk;
      best.offer(chunk.best);
    }
    best = best.best_of_block();
  }
  if (threadIdx.x == 0) ((Candidate*)next)[blockIdx.x] = best;
}
