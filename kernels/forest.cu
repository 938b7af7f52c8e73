// The steps of a Boruvka round around its search (Foreign, in tasks.cuh). A thread owns one place.
//
// By place: components, cores, the best edge known (weights, others), and a floor under every edge to another
// component that is neither that one nor on the row's list. By component: the bits of the cheapest edge known,
// which start as all ones. The component `skipped` is left without an edge.
#include "minima.cuh"

constexpr int EXHAUSTED = -2;  // in `others`: the whole list lies in the row's own component, and always will

// The lists are (size, n). A row keeps its edge for as long as that leads outside.
__global__ void __launch_bounds__(BLOCK)
propose_edges(int n, const int* components, int skipped, const double* cores, int size, const double* listed_distances,
              const int* listed_places, double* weights, int* others, double* floors, Word* cheapest) {
  Index place = thread_in_grid();
  if (place >= n || components[place] == skipped || others[place] == EXHAUSTED) return;
  int own = components[place], other = others[place];
  if (other < 0 || components[other] == own) {
    double core = cores[place], floor = fmax(core, floors[place]), best = infinity();
    other = EXHAUSTED;
#pragma unroll 2
    for (Index entry = place; entry < start_of(size, n); entry += n) {
      int neighbor = listed_places[entry];
      floor = fmax(floor, listed_distances[entry]);
      if (neighbor < 0 || components[neighbor] == own) continue;
      double weight = fmax(listed_distances[entry], fmax(core, cores[neighbor]));
      if (weight <= best) best = weight, other = neighbor;
    }
    weights[place] = best, others[place] = other, floors[place] = floor;
  }
  if (other >= 0) lower_to(&cheapest[own], bits_of(weights[place]));
}

__global__ void __launch_bounds__(BLOCK)
flag_doubtful(int n, const int* components, int skipped, const double* floors, const Word* cheapest, bool* doubtful) {
  Index place = thread_in_grid();
  if (place < n) doubtful[place] = components[place] != skipped && bits_of(floors[place]) < cheapest[components[place]];
}

// links is (3, n_components) and starts as -1: the foreign component, and the edge's two rows. Of the rows that
// hold a cheapest edge, the one whose swap succeeds writes the rest.
__global__ void __launch_bounds__(BLOCK)
claim_edges(int n, const int* components, const int* rows, const double* weights, const int* others,
            const Word* cheapest, int n_components, int* links) {
  Index place = thread_in_grid();
  if (place >= n) return;
  int own = components[place], other = others[place];
  if (other < 0 || bits_of(weights[place]) != cheapest[own] || __ldcg(&links[own]) >= 0) return;
  if (atomicCAS(&links[own], -1, components[other]) >= 0) return;
  links[start_of(1, n_components) + own] = rows[place], links[start_of(2, n_components) + own] = rows[other];
}
