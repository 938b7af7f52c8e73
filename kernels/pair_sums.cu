// Sums over all pairs of queries and rows, of a function of their reference distance.
//
// A block owns Tile::ROWS queries (blockIdx.x) and one *part* of the rows (blockIdx.y): `span` of them, so that a few
// queries still fill the card. A thread adds up its own pairs in order, the lanes of a query join theirs in a
// butterfly, and a second kernel adds the parts. Every sum has one writer, and nothing but the tile is shared.
#include "exact_tile.cuh"
#include "measure.cuh"

using Tile = CoreTile<Reduced<true>, 4, 4, 8>;
static_assert(Tile::ROWS == 64 && Tile::COLS == 32, "as pair_sums.py reckons");

struct Share {
  Index first_query, begin, end;

  __device__ __forceinline__ Share(int n, int span)
      : first_query(start_of(blockIdx.x, Tile::ROWS)), begin(start_of(blockIdx.y, span)),
        end(min(begin + span, (Index)n)) {}
  __device__ __forceinline__ Index query(int i) const { return first_query + Tile::row(i); }
  __device__ __forceinline__ Index place(Index first_col, int j) const { return begin + first_col + Tile::col(j); }
};

// The rows sorted by group, as `arrange` leaves them. The last three are by row; weights may be null.
struct Grouping {
  int count;
  const int *rows, *groups, *starts;
  const double *weights, *floors, *caps;
};

struct CappedSums {
  Share share;
  Grouping grouping;
  Measure measure;
  int m;
  double *over, *carried;
  double of_group[Tile::TM] = {}, under[Tile::TM] = {};
  double weights[Tile::TN], floors[Tile::TN], caps[Tile::TN];  // of the thread's columns in this tile

  __device__ __forceinline__ void take(int i, const double (&values)[Tile::TN], Index first_col) {
    double terms[Tile::TN];
#pragma unroll
    for (int j = 0; j < Tile::TN; j++) {
      Index place = share.place(first_col, j);
      if (i == 0) read_column(j, min(place, share.end - 1));
      double distance = measure.of(values[j]), floored = fmin(distance, floors[j]);
      terms[j] = weights[j] * (fmin(distance, caps[j]) - floored);
      if (place < share.end) under[i] += weights[j] * floored;
    }
    add_by_group(i, terms, first_col);
  }

 private:
  __device__ __forceinline__ void read_column(int j, Index place) {
    int row = grouping.rows[place];
    weights[j] = grouping.weights ? grouping.weights[row] : 1.0;
    floors[j] = grouping.floors[row], caps[j] = grouping.caps[row];
  }

  // The whole block steps through the tile's groups together. The last may go on into the next tile.
  __device__ __forceinline__ void add_by_group(int i, const double (&terms)[Tile::TN], Index first_col) {
    Index first = share.begin + first_col;
    int left = (int)(share.end - first);
#pragma unroll 1
    for (int from = 0, to; from < min(left, (int)Tile::COLS); from = to) {
      int group = grouping.groups[first + from];
      to = min((int)(grouping.starts[group + 1] - first), left);
#pragma unroll
      for (int j = 0; j < Tile::TN; j++)
        if (Tile::col(j) >= from && Tile::col(j) < to) of_group[i] += terms[j];
      if (to <= Tile::COLS) write(share.query(i), group, of_group[i]), of_group[i] = 0;
    }
  }

  __device__ __forceinline__ void write(Index query, int group, double own) const {
    Team team(Tile::LANES);
    double sum = team.sum(own);
    if (team.lane || query >= m) return;
    if (grouping.starts[group] < share.begin) carried[start_of(query, gridDim.y) + blockIdx.y] = sum;
    else over[start_of(query, grouping.count) + group] = sum;
  }
};

// over (m, n_groups) starts as 0, and gets each group's sum over the part in which the group starts. carried
// (m, n_parts) gets a part's sum for a group that started earlier, and unders (m, n_parts) its sum under the floors.
template <bool TERMS>
__global__ void __launch_bounds__(Tile::THREADS, TERMS ? 2 : 3)
capped_sums(const float* singles, const double* doubles, const double* scales, int n, int d, double p,
            const double* terms, int finish, const float* query_singles, const double* query_doubles,
            const double* query_scales, int m, int span, int n_groups, const int* rows, const int* groups,
            const int* starts, const double* weights, const double* floors, const double* caps, double* over,
            double* carried, double* unders) {
  Share share(n, span);
  CappedSums sums{share, {n_groups, rows, groups, starts, weights, floors, caps}, {p, finish, d}, m, over, carried};
  ExactSource queries{{query_singles, query_doubles, query_scales, nullptr, d}, nullptr, share.first_query, m - 1};
  ExactSource sorted{{singles, doubles, scales, rows, d}, nullptr, share.begin, n - 1};
  sweep_exactly<Tile>({p, TERMS ? terms : nullptr}, queries, sorted, share.end - share.begin, sums);
  Team team(Tile::LANES);
#pragma unroll
  for (int i = 0; i < Tile::TM; i++) {
    double sum = team.sum(sums.under[i]);
    if (team.lane == 0 && share.query(i) < m) unders[start_of(share.query(i), gridDim.y) + blockIdx.y] = sum;
  }
}

__device__ __forceinline__ double sum_of_run(Team team, const double* values, int begin, int end) {
  double sum = 0;
  for (int i = begin + team.lane; i < end; i += team.size) sum += values[i];
  return team.sum(sum);
}

// A team owns one query and one part. If a group is first carried into that part, it adds all that the group
// carries to `over`. Nothing is carried into part 0, whose team sums `under` (m,).
__global__ void __launch_bounds__(BLOCK)
join_capped(int m, int n_parts, int span, int team_size, int n_groups, const int* groups, const int* starts,
            const double* carried, const double* unders, double* over, double* under) {
  Team team(team_size);
  Index query = team.in_grid() / n_parts;
  if (query >= m) return;
  int part = (int)(team.in_grid() - query * n_parts), group = groups[start_of(part, span)];
  if (part == 0) {
    double sum = sum_of_run(team, unders + query * n_parts, 0, n_parts);
    if (team.lane == 0) under[query] = sum;
  } else if (part == starts[group] / span + 1) {
    double sum = sum_of_run(team, carried + query * n_parts, part, (starts[group + 1] - 1) / span + 1);
    if (team.lane == 0) over[start_of(query, n_groups) + group] += sum;
  }
}

constexpr double LOWEST_EXPONENT = -700;

// Out of line, since a thread would otherwise hold a copy for each of its pairs.
__device__ __noinline__ double affinity(double exponent) { return exponent < LOWEST_EXPONENT ? 0.0 : exp(exponent); }

template <int WIDTH>
struct GaussianSums {
  Share share;
  double gamma;
  const double* vectors;  // from the first of this block's
  int b, n_vectors;
  double sums[Tile::TM][WIDTH] = {};
  double affinities[Tile::TM][Tile::TN];  // kept until the tile's last row, so that a vector's entry is read once

  __device__ __forceinline__ void take(int i, const double (&values)[Tile::TN], Index first_col) {
#pragma unroll
    for (int j = 0; j < Tile::TN; j++)
      affinities[i][j] = share.place(first_col, j) == share.query(i) ? 0.0 : affinity(-gamma * values[j]);
    if (i < Tile::TM - 1) return;
#pragma unroll
    for (int j = 0; j < Tile::TN; j++)
      if (Index row = share.place(first_col, j); row < share.end) multiply(j, vectors + start_of(row, b));
  }

 private:
  __device__ __forceinline__ void multiply(int j, const double* entries) {
#pragma unroll
    for (int v = 0; v < WIDTH; v++) {
      double entry = v < n_vectors ? entries[v] : 0.0;
#pragma unroll
      for (int i = 0; i < Tile::TM; i++) sums[i][v] += affinities[i][j] * entry;
    }
  }
};

// vectors is (n, b) and partials (n_parts, n, b). A block serves WIDTH of the vectors (blockIdx.z).
template <int WIDTH>
__global__ void __launch_bounds__(Tile::THREADS, WIDTH > 4 ? 2 : 3)
gaussian_sums(const float* singles, const double* doubles, const double* scales, int n, int d, double gamma, int span,
              const double* vectors, int b, double* partials) {
  Share share(n, span);
  int first = blockIdx.z * WIDTH;
  GaussianSums<WIDTH> products{share, gamma, vectors + first, b, b - first};
  AnyPoints points{singles, doubles, scales, nullptr, d};
  sweep_exactly<Tile>({2}, {points, nullptr, share.first_query, n - 1}, {points, nullptr, share.begin, n - 1},
                      share.end - share.begin, products);
  Team team(Tile::LANES);
#pragma unroll
  for (int i = 0; i < Tile::TM; i++) {
    Index start = start_of(start_of(blockIdx.y, n) + share.query(i), b) + first;
#pragma unroll
    for (int v = 0; v < WIDTH; v++) {
      if (first + v >= b) continue;
      double sum = team.sum(products.sums[i][v]);
      if (team.lane == 0 && share.query(i) < n) partials[start + v] = sum;
    }
  }
}

// partials is (n_parts, size). A thread owns one sum.
__global__ void __launch_bounds__(BLOCK) add_parts(const double* partials, int n_parts, long long size, double* sums) {
  Index at = thread_in_grid();
  if (at >= size) return;
  double sum = 0;
  for (int part = 0; part < n_parts; part++) sum += partials[part * size + at];
  sums[at] = sum;
}
