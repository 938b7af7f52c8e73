// A k-d tree, and the one walk through it. A thread owns a query; neighbours in a warp have neighbouring ones.
//
// The tree is complete: the root is node 1, node i has children 2 i and 2 i + 1, and leaf j is node
// n_leaves + j, which holds the places from starts[j] to starts[j + 1]. Points in a left child are at most
// the parent's split value in its feature, and those in a right child at least. A node may be empty.
#pragma once
#include "metric.cuh"

constexpr int WIDEST = 12;  // tree.py mirrors these
constexpr int WALKERS = 128;

// Rows that equal the value go right from `row` on.
struct __align__(16) Split {
  double value;
  int feature, row;
};
static_assert(sizeof(Split) == 2 * sizeof(Word), "as tree.py reckons");

struct Tree {
  const double* points;  // (n, d), by place
  int d, n_leaves;
  const int* starts;
  const double2* boxes;  // (2 n_leaves, d)
  const Split* splits;   // (n_leaves,)
};

// A thread's own column of a shared array. Unlike registers, it can be indexed by a split's feature.
struct Column {
  double (*values)[WALKERS];

  __device__ __forceinline__ double& operator[](int i) const { return values[i][threadIdx.x]; }
};

// The walk needs no stack: bit i of `waiting` says that the sibling of the node's i-th ancestor is still to come.
// Visitor is a Task of tasks.cuh, or has the same calls. MOST is that of Metric::total.
template <int MOST, class Visitor>
struct Walk {
  const Tree& tree;
  Metric metric;
  Column query;
  Visitor& visitor;
  unsigned home;  // the node of the leaf where the query falls; 0 if unknown
  unsigned node, waiting;

  // A visitor that wants near rows first climbs from the query's home; any other descends from `root`.
  __device__ __forceinline__ void run(unsigned root) {
    node = visitor.near_first() ? home : root;
    waiting = visitor.near_first() ? tree.n_leaves - 1 : 0;
    // Two loops in turn, so that the lanes of a warp scan their leaves together.
    while (find_leaf()) {
      scan_leaf();
      if (visitor.reach() < 0 || !step_aside()) return;
    }
  }

 private:
  __device__ __forceinline__ bool find_leaf() {
    while (true) {
      if (!enters()) {
        if (visitor.reach() < 0 || !step_aside()) return false;
      } else if (node >= tree.n_leaves) {
        return true;
      } else {
        node = 2 * node + (visitor.near_first() && past_split(node) > 0), waiting = 2 * waiting + 1;
      }
    }
  }

  __device__ __forceinline__ bool step_aside() {
    if (!waiting) return false;
    int levels = __ffs(waiting) - 1;
    node = node >> levels ^ 1, waiting = waiting >> levels ^ 1;
    return true;
  }

  __device__ __forceinline__ double past_split(unsigned parent) const {
    Split split = tree.splits[parent];
    return query[split.feature] - split.value;
  }

  // The cheap tests come first: most siblings on the way to the root fail on their parent's split alone.
  __device__ __forceinline__ bool enters() {
    int height = __clz(node) - __clz(tree.n_leaves);
    if (home >> height == node) return visitor.wants_node(node, 0);
    if (visitor.looks_back() && node > home >> height) return false;
    double past = node > 1 ? past_split(node / 2) : 0.0;
    if ((node & 1 ? past < 0 : past > 0) && metric.across(past) > visitor.reach()) return false;
    if (!visitor.wants_node(node, 0)) return false;
    const double2* box = tree.boxes + start_of(node, tree.d);
    double lower = metric.to_nearest<MOST>(query, box, tree.d);
    if (lower > visitor.reach() || !visitor.wants_node(node, lower)) return false;
    return !visitor.takes_whole(node, [&] { return metric.to_farthest<MOST>(query, box, tree.d); });
  }

  __device__ __forceinline__ void scan_leaf() {
    int place = tree.starts[node - tree.n_leaves], end = tree.starts[node - tree.n_leaves + 1];
    visitor.refresh();
    for (; place < end && visitor.reach() >= 0; place++) {
      if (!visitor.wants_row(place)) continue;
      double distance = metric.between<MOST>(query, tree.points + start_of(place, tree.d), tree.d);
      if (distance <= visitor.reach()) visitor.take(place, distance);
    }
  }
};
