// The steps of DBSCAN between its searches. A thread owns one place; arrays are (n,), by place unless they say so.
#include "minima.cuh"
#include "union_find.cuh"

// Each core row becomes a set of its own. Other rows have no parent.
__global__ void __launch_bounds__(BLOCK)
start_sets(int n, const double* weights, double enough, int* parents, bool* is_core) {
  Index place = thread_in_grid();
  if (place >= n) return;
  is_core[place] = weights[place] >= enough;
  parents[place] = weights[place] >= enough ? (int)place : -1;
}

// Nothing is united meanwhile, so every thread finds its final root. first_rows, unless null, is by root
// and starts as all ones.
__global__ void __launch_bounds__(BLOCK)
find_roots(int n, int* parents, const int* rows, int* roots, unsigned* first_rows) {
  Index place = thread_in_grid();
  if (place >= n) return;
  int root = roots[place] = parents[place] < 0 ? -1 : find_root(parents, (int)place);
  if (first_rows && root >= 0) lower_to(&first_rows[root], (unsigned)rows[place]);
}

// is_core and is_first are by row, and start false. Only a row with company can be a border row.
__global__ void __launch_bounds__(BLOCK)
flag_rows(int n, const int* roots, const int* rows, const unsigned* first_rows, const int* has_company, bool* is_core,
          bool* is_first, bool* may_border) {
  Index place = thread_in_grid();
  if (place >= n) return;
  may_border[place] = roots[place] < 0 && has_company[place];
  if (roots[place] >= 0) is_core[rows[place]] = true;
  if (roots[place] == place) is_first[first_rows[place]] = true;
}

// Roots become labels. n_firsts is the running count of is_first.
__global__ void __launch_bounds__(BLOCK)
number_sets(int n, const unsigned* first_rows, const int* n_firsts, int* roots) {
  Index place = thread_in_grid();
  if (place < n && roots[place] >= 0) roots[place] = n_firsts[first_rows[roots[place]]] - 1;
}
