// Puts rows in an index's order, and summarises runs of them. A row's position in that order is its place.
#include "metric.cuh"

// `order` (n,) sorts keys (n,), which are below n_keys. rows and homes (n,) get each place's row and key, and
// starts (n_keys + 1,), unless null, each key's first place. A thread owns one place, or the end.
__global__ void __launch_bounds__(BLOCK)
arrange(const long long* order, const int* keys, int n, int n_keys, int* rows, int* homes, int* starts) {
  Index place = thread_in_grid();
  if (place > n) return;
  int key = place < n ? keys[order[place]] : n_keys;
  if (place < n) rows[place] = (int)order[place], homes[place] = key;
  if (!starts) return;
#pragma unroll 1
  for (int begun = place ? keys[order[place - 1]] + 1 : 0; begun <= key; begun++) starts[begun] = (int)place;
}

__device__ __forceinline__ void copy_item(const unsigned* from, Index source, bool two_words, unsigned* to,
                                          Index target) {
  if (two_words) ((Word*)to)[target] = ((const Word*)from)[source];
  else to[target] = from[source];
}

// to[i] = from[indices[i]], or to[indices[i]] = from[i], for items of one word or two. A thread owns one.
__global__ void __launch_bounds__(BLOCK)
permute(const unsigned* from, const int* indices, int n, bool two_words, bool scattering, unsigned* to) {
  Index i = thread_in_grid();
  if (i >= n) return;
  Index source = scattering ? i : indices[i], target = scattering ? indices[i] : i;
  copy_item(from, source, two_words, to, target);
}

// Row indices[i] of `to` (n, k) gets column i of `from` (k, n). A thread owns one item, of one word or two.
__global__ void __launch_bounds__(BLOCK)
scatter_columns(const unsigned* from, const int* indices, int n, int k, bool two_words, unsigned* to) {
  Index i = thread_in_grid() / k, slot = thread_in_grid() - i * k;
  if (i < n) copy_item(from, start_of(slot, n) + i, two_words, to, start_of(indices[i], k) + slot);
}

// points (n, d) gets the given rows in float64. A thread owns one value.
__global__ void __launch_bounds__(BLOCK)
widen_rows(const float* singles, const double* doubles, const double* scales, const int* rows, int n, int d,
           double* points) {
  Index entry = thread_in_grid(), i = entry / d;
  if (i < n) points[entry] = AnyPoints{singles, doubles, scales, rows, d}[i][(int)(entry - i * d)];
}

// The items of a node: a leaf's places, or another node's two children.
struct Items {
  Index begin, end;
  bool are_places;

  template <class Visit>
  __device__ __forceinline__ void each(Visit visit) const {
#pragma unroll 1
    for (Index item = begin; item < end; item++) visit(item);
  }
};

__device__ __forceinline__ int2 label_range(Items items, const int* labels, const int2* ranges) {
  int2 all{-1, -1};
  items.each([&](Index i) {
    int2 one = items.are_places ? int2{labels[i], labels[i]} : ranges[i];
    all = {(int)min((unsigned)all.x, (unsigned)one.x), max(all.y, one.y)};
  });
  return all;
}

__device__ __forceinline__ double2 least_and_sum(Items items, const double* numbers, const double2* facts) {
  double2 all{infinity(), 0};
  items.each([&](Index i) {
    double2 one = !items.are_places ? facts[i] : numbers ? double2{numbers[i], numbers[i]} : double2{1, 1};
    all = {fmin(all.x, one.x), all.y + one.y};
  });
  return all;
}

__device__ __forceinline__ double2 extent(Items items, const double* points, const double2* boxes, int d, int feature) {
  double2 all{infinity(), -infinity()};
  items.each([&](Index i) {
    Index at = i * d + feature;
    double2 one = items.are_places ? double2{points[at], points[at]} : boxes[at];
    all = {fmin(all.x, one.x), fmax(all.y, one.y)};
  });
  return all;
}

// Column d is the weight itself. An empty child, whose corner is infinite, has none.
__device__ __forceinline__ double moment(Items items, Index node, const double* points, const double* weights,
                                         const double2* boxes, const double* moments, int d, int column) {
  double sum = 0;
  items.each([&](Index i) {
    double weight = !items.are_places ? moments[i * (d + 1) + d] : weights ? weights[i] : 1.0;
    if (column == d || weight == 0) {
      sum += weight;
      return;
    }
    double corner = boxes[node * d + column].x;
    if (items.are_places) sum += weight * (points[i * d + column] - corner);
    else sum += moments[i * (d + 1) + column] + weight * (boxes[i * d + column].x - corner);
  });
  return sum;
}

// Fills in, for the nodes of a complete binary tree (tree.cuh), whichever of these is not null:
//   label_ranges (2 n_leaves, 2)      the lowest and highest of the labels that are not -1
//   number_facts (2 n_leaves, 2)      the least of the numbers (or ones), and their sum
//   moments      (2 n_leaves, d + 1)  the sum of number * (point - the box's low corner), and of the numbers
//   boxes        (2 n_leaves, d, 2)   only read if there are moments
// A block owns up to BLOCK of the n_nodes of one level and then, after a barrier each, the levels above
// them up to their common ancestor. A thread owns one node at a time.
__global__ void __launch_bounds__(BLOCK, 4)
summarise_nodes(int n_nodes, int n_leaves, const int* starts, const int* labels, const double* numbers,
                const double* points, int d, int* label_ranges, double* number_facts, double* boxes, double* moments) {
  int width = min(n_nodes, BLOCK);
  for (Index first = n_nodes + blockIdx.x * width; width; first /= 2, width /= 2, __syncthreads()) {
    if (threadIdx.x >= width) continue;
    Index node = first + threadIdx.x, leaf = node - n_leaves;
    Items items = leaf >= 0 ? Items{starts[leaf], starts[leaf + 1], true} : Items{2 * node, 2 * node + 2, false};
    if (label_ranges) ((int2*)label_ranges)[node] = label_range(items, labels, (int2*)label_ranges);
    if (number_facts) ((double2*)number_facts)[node] = least_and_sum(items, numbers, (double2*)number_facts);
    if (moments) {
#pragma unroll 1
      for (int column = 0; column <= d; column++)
        moments[node * (d + 1) + column] = moment(items, node, points, numbers, (double2*)boxes, moments, d, column);
    } else if (boxes) {
#pragma unroll 1
      for (int feature = 0; feature < d; feature++)
        ((double2*)boxes)[node * d + feature] = extent(items, points, (double2*)boxes, d, feature);
    }
  }
}
