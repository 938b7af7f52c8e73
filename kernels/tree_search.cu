// The uses of the tree's walk. A thread owns one query, and shares nothing but what its task does.
#include "tasks.cuh"
#include "tree.cuh"

// queries is (m, d) and homes (m,), their leaves. With MOST above 0 the metric is Euclidean and d <= MOST.
template <int KIND, int MOST>
__global__ void __launch_bounds__(WALKERS, MOST ? 8 : 4)
search_tree(const double* points, int d, int n_leaves, const int* starts, const double* boxes,
            const Word* splits, double p, const double* terms, const double* queries, const int* homes,
            const int* listed, int first, int count, int kind, double radius, double enough, int size, int rank,
            const int* labels, const double* numbers, const int* label_ranges, const double* number_facts,
            double* values, int* found, double* floors, Word* cheapest, bool* unfinished) {
  __shared__ double coordinates[MOST ? MOST : WIDEST][WALKERS];
  if (thread_in_grid() >= count) return;
  Tree tree{points, d, n_leaves, starts, (const double2*)boxes, (const Split*)splits};
  Job job{kind, radius, enough, size, rank, labels, numbers, (const int2*)label_ranges, (const double2*)number_facts,
          values, found, floors, cheapest, unfinished};
  Task<KIND> task(job, {listed, first, count}, (int)thread_in_grid());
  Column query{coordinates};
#pragma unroll 1
  for (int feature = 0; feature < d; feature++) query[feature] = queries[start_of(task.at.query, d) + feature];
  task.start();
  Walk<MOST, Task<KIND>>{tree, MOST ? Metric{2} : Metric{p, terms}, query, task, (unsigned)n_leaves + homes[task.at.query]}.run(1);
  task.finish(true);
}

struct BallSum {
  const Tree& tree;
  double radius;
  const double* weights;  // by place; may be null
  const double* moments;  // see summarise_nodes
  Column center, sums;    // the weight comes after the d sums

  __device__ __forceinline__ double reach() const { return radius; }
  __device__ __forceinline__ bool near_first() const { return false; }
  __device__ __forceinline__ bool looks_back() const { return false; }
  __device__ __forceinline__ bool wants_node(int node, double) const { return of_node(node)[tree.d] != 0; }
  __device__ __forceinline__ bool wants_row(int) const { return true; }
  __device__ __forceinline__ void refresh() const {}

  // A node's moments are about its box's low corner, which is in the ball too, so nothing cancels.
  template <class Upper>
  __device__ __forceinline__ bool takes_whole(int node, Upper upper) const {
    if (!(upper() <= radius)) return false;
    const double2* box = tree.boxes + start_of(node, tree.d);
    double weight = of_node(node)[tree.d];
    add(weight, [&](int feature) { return of_node(node)[feature] + weight * (box[feature].x - center[feature]); });
    return true;
  }
  __device__ __forceinline__ void take(int place, double) const {
    double weight = weights ? weights[place] : 1.0;
    const double* point = tree.points + start_of(place, tree.d);
    add(weight, [&](int feature) { return weight * (point[feature] - center[feature]); });
  }

 private:
  __device__ __forceinline__ const double* of_node(int node) const { return moments + start_of(node, tree.d + 1); }
  template <class Term>
  __device__ __forceinline__ void add(double weight, Term term) const {
#pragma unroll 1
    for (int feature = 0; feature < tree.d; feature++) sums[feature] += term(feature);
    sums[tree.d] += weight;
  }
};

// centers is (m, d) and partials (n_parts, m, d + 1). A thread owns one centre in one of the n_parts subtrees
// of a level, so that a few centres still fill the card.
__global__ void __launch_bounds__(WALKERS)
sum_balls_in_tree(const double* points, int d, int n_leaves, const int* starts, const double* boxes,
                  const Word* splits, const double* weights, const double* moments,
                  const double* centers, int m, int n_parts, double radius, double* partials) {
  __shared__ double coordinates[WIDEST][WALKERS], sums[WIDEST + 1][WALKERS];
  Index part = thread_in_grid() / m, center = thread_in_grid() % m;
  if (part >= n_parts) return;
  Tree tree{points, d, n_leaves, starts, (const double2*)boxes, (const Split*)splits};
  BallSum ball{tree, radius, weights, moments, {coordinates}, {sums}};
  for (int feature = 0; feature < d; feature++) ball.center[feature] = centers[center * d + feature];
  for (int i = 0; i <= d; i++) ball.sums[i] = 0;
  Walk<0, BallSum>{tree, {2}, ball.center, ball, 0}.run(n_parts + part);
  for (int i = 0; i <= d; i++) partials[thread_in_grid() * (d + 1) + i] = ball.sums[i];
}
