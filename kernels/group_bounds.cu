// Decides which entries of the table in group_table.cuh need a sweep, and reads the results off it.
//
// The mean Euclidean distance from x to a piece is at least |x - mean| and at most sqrt(|x - mean|^2 + variance),
// both by Jensen's inequality. unit_starts (n_units + 1,) gives each unit's first piece.
#include "group_table.cuh"
#include "metric.cuh"

constexpr double UNDERFLOW_GAP = 0x1p-500;  // covers squares that are lost in float64

// centers is (n_pieces, d) and extents (n_pieces, 3). A block owns one piece.
// A warp takes a feature at a time, and then a team takes a row at a time.
__global__ void __launch_bounds__(BLOCK)
describe_pieces(const float* singles, const double* doubles, const double* scales, int d, int team_size,
                const int* pieces, double* centers, double* extents) {
  Piece piece = ((const Piece*)pieces)[blockIdx.x];
  AnyPoints points{singles, doubles, scales, nullptr, d};
  double* center = centers + start_of(blockIdx.x, d);
  Team warp(32), team(team_size);
  double sq_drift = 0, sq_sum = 0, sq_radius = 0;
  for (int feature = warp.in_block(); feature < d; feature += warp.per_block()) {
    auto mean_about = [&](double origin) {
      double sum = 0;
      for (int i = warp.lane; i < piece.size(); i += 32) sum += points[piece.begin + i][feature] - origin;
      return warp.sum(sum) / piece.size();
    };
    double mean = mean_about(0), drift = mean_about(mean);
    if (warp.lane == 0) center[feature] = mean, sq_drift += drift * drift;
  }
  sq_drift = block_sum(sq_drift);  // its barriers publish the centre
  for (int i = team.in_block(); i < piece.size(); i += team.per_block()) {
    double sq_distance = team_sq_distance(team, points[piece.begin + i], center, d);
    if (team.lane == 0) sq_sum += sq_distance, sq_radius = fmax(sq_radius, sq_distance);
  }
  sq_sum = block_sum(sq_sum);
  sq_radius = block_reduce(sq_radius, [](double a, double b) { return fmax(a, b); });
  if (threadIdx.x == 0) ((Extent*)extents)[blockIdx.x] = {sq_sum / piece.size(), sqrt(sq_radius), sqrt(sq_drift)};
}

struct Interval {
  double lower, upper;
};

// One query's entries while they hold its distances to the centres.
struct Gaps {
  const double* entries;
  int m;
  const Piece* pieces;
  const Extent* extents;

  __device__ __forceinline__ Interval sum_to(int piece) const {
    double gap = entries[start_of(piece, m)], size = pieces[piece].size();
    Extent extent = extents[piece];
    double far = gap + extent.drift;
    return {size * (gap - extent.drift), size * sqrt(far * far + extent.variance)};
  }
  __device__ __forceinline__ Interval mean_to(int first_piece, int end_piece) const {
    Interval total{0, 0};
    for (int piece = first_piece; piece < end_piece; piece++) {
      Interval sum = sum_to(piece);
      total.lower += sum.lower, total.upper += sum.upper;
    }
    double size = pieces[first_piece].unit_end - pieces[first_piece].unit_begin;
    return {total.lower / size, total.upper / size};
  }
};

// Opens the entries that are needed. If extents is given, the table arrives as the distances to the centres. A
// group is then skipped if it is over `margin` times as far as another, and a part whose bounds are within
// `settled` of each other takes their midpoint. A team owns one query, and a lane whole units.
__global__ void __launch_bounds__(BLOCK)
open_entries(double* table, int first, int m, const int* piece_facts, int n_units, const int* unit_starts,
             int team_size, bool foreign, const double* extents, double margin, double settled, Word* farthest) {
  Team team(team_size);
  if (team.in_grid() >= m) return;
  Index query = first + team.in_grid();
  double* entries = table + team.in_grid();
  const Piece* pieces = (const Piece*)piece_facts;
  Gaps gaps{entries, m, pieces, (const Extent*)extents};

  double ceiling = infinity();
  for (int unit = team.lane; extents && foreign && unit < n_units; unit += team.size)
    if (Piece head = pieces[unit_starts[unit]]; !head.is_run() && !head.is_home_of(query))
      ceiling = fmin(ceiling, gaps.mean_to(unit_starts[unit], unit_starts[unit + 1]).upper);
  ceiling = (team.reduce(ceiling, [](double a, double b) { return fmin(a, b); }) + UNDERFLOW_GAP) * margin;

  for (int unit = team.lane; unit < n_units; unit += team.size) {
    int begin = unit_starts[unit], end = unit_starts[unit + 1];
    bool own = pieces[begin].is_home_of(query), bounded = extents && !pieces[begin].is_run();
    bool skipped = !own && (!foreign || (bounded && gaps.mean_to(begin, end).lower > ceiling));
    for (int piece = begin; piece < end; piece++) {
      double &entry = entries[start_of(piece, m)], value = skipped ? infinity() : OPEN;
      // The farthest row of a query's own group follows from the bounds only if the part is one point.
      if (!skipped && bounded && settled > 0 && (!own || gaps.extents[piece].radius == 0)) {
        Interval sum = gaps.sum_to(piece);
        if (sum.upper - sum.lower <= settled * sum.lower) value = (sum.lower + sum.upper) / 2;
        if (own && value != OPEN) atomicMax(farthest + query, (Word)__double_as_longlong(entry));
      }
      entry = value;
    }
  }
}

// Lists each tile of tile_rows queries and each piece that have an open entry. queue starts as 0. A warp owns one.
__global__ void __launch_bounds__(BLOCK)
list_tasks(const double* table, int m, const int* pieces, int n_pieces, int tile_rows, bool only_packed, int* queue) {
  Team warp(32);
  int n_tiles = (m + tile_rows - 1) / tile_rows, task = (int)warp.in_grid(), piece = task / n_tiles;
  if (piece >= n_pieces || (only_packed && ((const Piece*)pieces)[piece].packed_start < 0)) return;
  int begin = task % n_tiles * tile_rows;
  bool open = false;
  for (int query = begin + warp.lane; query < min(begin + tile_rows, m); query += 32)
    open |= table[start_of(piece, m) + query] == OPEN;
  if (__any_sync(ALL_LANES, open) && warp.lane == 0) queue[2 + atomicAdd(queue, 1)] = task;
}

// Adds the parts of each large group in order. foreign_means may be null.
// A team owns one query, and a lane whole units.
__global__ void __launch_bounds__(BLOCK)
join_entries(const double* table, int first, int m, const int* pieces, int n_units, const int* unit_starts,
             int team_size, double* own_sums, double* foreign_means) {
  Team team(team_size);
  if (team.in_grid() >= m) return;
  Index query = first + team.in_grid();
  double least = infinity();
  for (int unit = team.lane; unit < n_units; unit += team.size) {
    Piece head = ((const Piece*)pieces)[unit_starts[unit]];
    double sum = 0;
    for (int piece = unit_starts[unit]; piece < unit_starts[unit + 1]; piece++)
      sum += table[start_of(piece, m) + team.in_grid()];
    if (head.is_run()) least = fmin(least, sum);
    else if (head.is_home_of(query)) own_sums[query] = sum;
    else least = fmin(least, sum / (head.unit_end - head.unit_begin));
  }
  least = team.reduce(least, [](double a, double b) { return fmin(a, b); });
  if (foreign_means && team.lane == 0) foreign_means[query] = least;
}
