// The steps of a Boruvka round around its search (Foreign, in tasks.cuh). A thread owns one place.
//
// By place: components, cores, the best edge known (weights, others), and a floor under every edge to another
// component that is neither that one nor on the row's list. By component: the bits of the cheapest edge known,
// which start as all ones. The component `skipped` is left without an edge.
// In an ordered forest a row's best edge is, of equal ones, that to the lowest row, and the search is Ranked.
#include "minima.cuh"

constexpr int EXHAUSTED = -2;  // in `others`: the whole list lies in the row's own component, and always will

// The lists are (size, n). A row keeps its edge for as long as that leads outside. `rows` is null unless ordered.
__global__ void __launch_bounds__(BLOCK, 4)
propose_edges(int n, const int* components, int skipped, const double* cores, int size, const double* listed_distances,
              const int* listed_places, double* weights, int* others, double* floors, Word* cheapest,
              const int* rows) {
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
      if (rows && weight == best && other >= 0 && rows[other] < rows[neighbor]) continue;
      if (weight <= best) best = weight, other = neighbor;
    }
    weights[place] = best, others[place] = other, floors[place] = floor;
  }
  if (other >= 0) lower_to(&cheapest[own], bits_of(weights[place]));
}

__global__ void __launch_bounds__(BLOCK)
flag_doubtful(int n, const int* components, int skipped, const double* floors, const Word* cheapest, bool ordered,
              bool* doubtful) {
  Index place = thread_in_grid();
  if (place >= n) return;
  Word floor = bits_of(floors[place]), known = cheapest[components[place]];
  doubtful[place] = components[place] != skipped && (ordered ? floor <= known : floor < known);
}

__device__ __forceinline__ Word rank_of(int row, int other) { return (Word)min(row, other) << 32 | max(row, other); }

// firsts (n_components,) starts as all ones, and gets the least rank among each component's cheapest edges.
__global__ void __launch_bounds__(BLOCK)
rank_edges(int n, const int* components, const int* rows, const double* weights, const int* others,
           const Word* cheapest, Word* firsts) {
  Index place = thread_in_grid();
  if (place >= n) return;
  int own = components[place], other = others[place];
  if (other >= 0 && bits_of(weights[place]) == cheapest[own]) lower_to(&firsts[own], rank_of(rows[place], rows[other]));
}

// links is (3, n_components) and starts as -1: the foreign component, and the edge's two rows. Of the rows that
// hold a cheapest edge, the one whose swap succeeds writes the rest. `firsts` is null unless ordered.
__global__ void __launch_bounds__(BLOCK)
claim_edges(int n, const int* components, const int* rows, const double* weights, const int* others,
            const Word* cheapest, const Word* firsts, int n_components, int* links) {
  Index place = thread_in_grid();
  if (place >= n) return;
  int own = components[place], other = others[place];
  if (other < 0 || bits_of(weights[place]) != cheapest[own] || __ldcg(&links[own]) >= 0) return;
  if (firsts && rank_of(rows[place], rows[other]) != firsts[own]) return;
  if (atomicCAS(&links[own], -1, components[other]) >= 0) return;
  links[start_of(1, n_components) + own] = rows[place], links[start_of(2, n_components) + own] = rows[other];
}
