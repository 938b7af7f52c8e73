// What to do with the pairs that a search finds. One thread owns a query, in tree.cuh and in cell_search.cu.
//
// Rows are named by their *place* in the index's order, and places.cu summarises them by *node*. A search
// offers take(place, distance) every row within `reach`, unless the task declines the row or a node that
// holds it. A task may shorten its reach as it learns, and ends the search with a negative one.
#pragma once
#include "minima.cuh"
#include "union_find.cuh"

enum Kind { ANY_KIND = -1, WEIGH, LOWEST, LINK, LIST, FOREIGN, REACHABLE, WARD, RANKED };  // tasks.py mirrors them

// The arguments of a task; each says below which it uses. Results are by query.
struct Job {
  int kind;
  double radius, enough;
  int size, rank;
  const int* labels;            // by place; -1 for none
  const double* numbers;        // by place: weights or cores
  const int2* label_ranges;     // by node: the lowest and highest label, or -1 for none
  const double2* number_facts;  // by node: the least number, and their sum
  double* values;
  int* found;
  double* floors;
  Word* cheapest;
  bool* unfinished;  // may be null
};

// The queries of a launch: those listed or, if that is null, a run.
struct Selection {
  const int* listed;
  int first, count;

  __device__ __forceinline__ int operator[](Index item) const { return listed ? listed[item] : first + (int)item; }
};

struct Progress {
  int query, item, n_items;
  double reach, value;
  int label, found, taken;
};

constexpr double FINISHED = -1;

// The reach for values that must be strictly below one with these bits. No value is below 0, and every one
// is below the bits that stand for "none yet".
__device__ __forceinline__ double just_below(Word bits) {
  return bits ? __longlong_as_double(min(bits - 1, bits_of(infinity()))) : FINISHED;
}

// By value and then by label. Unsigned, -1 is above every label.
__device__ __forceinline__ bool precedes(double value, int label, double other_value, int other_label) {
  return value < other_value || (value == other_value && (unsigned)label < (unsigned)other_label);
}

struct Reducer {
  static constexpr bool NEAR_FIRST = true;   // or else the tree offers low places first
  static constexpr bool LOOKS_BACK = false;  // needs only the places before its query's own
  const Job& job;
  Progress& at;

  // `lower` is at most the distance to each of the node's rows.
  __device__ __forceinline__ bool wants_node(int, double /*lower*/) const { return true; }
  __device__ __forceinline__ bool wants_row(int) const { return true; }
  // May consume a node at once, given a function that returns at least the distance to each of its rows.
  template <class Upper>
  __device__ __forceinline__ bool takes_whole(int, Upper) const { return false; }
  __device__ __forceinline__ void refresh() const {}  // called now and then
  // Returns whether the query is settled. The search is incomplete if it was only a glance.
  __device__ __forceinline__ bool finish(bool complete) const { return complete; }

 protected:
  __device__ __forceinline__ bool has_other_labels(int node) const {
    int2 range = job.label_ranges[node];
    return range.y >= 0 && (range.x != at.label || range.y != at.label);
  }
};

// values: the weight (numbers, or 1) within the radius, up to `enough`. found: 0 if the query's place is alone there.
struct Weigh : Reducer {
  __device__ __forceinline__ void start() const { at.reach = job.radius, at.value = 0, at.found = 0; }
  template <class Upper>
  __device__ __forceinline__ bool takes_whole(int node, Upper upper) const {
    if (!(upper() <= job.radius)) return false;
    add(job.number_facts[node].y, true);
    return true;
  }
  __device__ __forceinline__ void take(int place, double) const {
    add(job.numbers ? job.numbers[place] : 1.0, place != at.query);
  }
  __device__ __forceinline__ bool finish(bool complete) const {
    job.values[at.query] = at.value, job.found[at.query] = at.found;
    return complete;
  }

 private:
  __device__ __forceinline__ void add(double weight, bool another) const {
    at.value += weight, at.found |= another;
    if (at.value >= job.enough && job.number_facts[1].x >= 0) at.reach = FINISHED;  // no weight could undo it
  }
};

// Lowers `found` to the lowest label within the radius. Unsigned, -1 is above every label.
struct Lowest : Reducer {
  static constexpr bool NEAR_FIRST = false;

  __device__ __forceinline__ void start() const { at.reach = job.radius, at.found = job.found[at.query]; }
  __device__ __forceinline__ bool wants_node(int node, double) const { return is_lower(job.label_ranges[node].x); }
  __device__ __forceinline__ bool wants_row(int place) const { return is_lower(job.labels[place]); }
  __device__ __forceinline__ void take(int place, double) const { at.found = job.labels[place]; }
  __device__ __forceinline__ bool finish(bool complete) const {
    job.found[at.query] = at.found;
    return complete;
  }

 private:
  __device__ __forceinline__ bool is_lower(int label) const { return (unsigned)label < (unsigned)at.found; }
};

// Unites the query with earlier rows within the radius that have another label. Labels are a snapshot of the
// roots of the union-find `found`. After `size` such rows it stops unsettled: a fresh snapshot will skip more.
struct Link : Reducer {
  static constexpr bool LOOKS_BACK = true;

  __device__ __forceinline__ void start() const {
    at.reach = job.radius, at.label = at.found = job.labels[at.query], at.taken = 0;
  }
  __device__ __forceinline__ bool wants_node(int node, double) const { return has_other_labels(node); }
  __device__ __forceinline__ bool wants_row(int place) const {
    return place < at.query && job.labels[place] >= 0 && job.labels[place] != at.label;
  }
  __device__ __forceinline__ void take(int place, double) const {
    int label = job.labels[place];
    if (label != at.found) unite(job.found, at.label, at.found = label);
    if (++at.taken == job.size) at.reach = FINISHED;
  }
  __device__ __forceinline__ bool finish(bool complete) const { return complete && at.taken < job.size; }
};

// values and found are (size, n_items): the distances and places of the `size` nearest rows, the rank-th first.
// During the search they are a heap with the farthest on top. Any of equally near rows will do, unless there are
// labels: then the lower label wins, and found holds labels.
struct List : Reducer {
  __device__ __forceinline__ void start() const {
#pragma unroll 1
    for (int slot = 0; slot < job.size; slot++) put(slot, infinity(), -1);
    at.reach = infinity(), at.found = -1;
  }
  __device__ __forceinline__ bool wants_node(int node, double lower) const {
    return !job.labels || precedes(lower, job.label_ranges[node].x, at.reach, at.found);
  }
  __device__ __forceinline__ void take(int place, double distance) const {
    if (job.labels && !precedes(distance, job.labels[place], at.reach, at.found)) return;
    replace_top(job.size, distance, job.labels ? job.labels[place] : place);
    if (job.labels) at.reach = job.values[entry(0)], at.found = job.found[entry(0)];
    else at.reach = just_below(bits_of(job.values[entry(0)]));
  }
  __device__ __forceinline__ bool finish(bool complete) const {
#pragma unroll 1
    for (int last = job.size - 1; last >= job.rank; last--) {
      double distance = job.values[entry(last)];
      int place = job.found[entry(last)];
      put(last, job.values[entry(0)], job.found[entry(0)]);
      replace_top(last, distance, place);
    }
    return complete;
  }

 private:
  __device__ __forceinline__ Index entry(Index slot) const { return start_of(slot, at.n_items) + at.item; }
  __device__ __forceinline__ void put(int slot, double distance, int place) const {
    job.values[entry(slot)] = distance, job.found[entry(slot)] = place;
  }
  __device__ __forceinline__ void replace_top(int size, double distance, int place) const {
    int slot = 0;
    while (slot < size / 2) {
      int child = 2 * slot + 1;
      double left = job.values[entry(child)], right = child + 1 < size ? job.values[entry(child + 1)] : left;
      int of_left = job.found[entry(child)], of_right = child + 1 < size ? job.found[entry(child + 1)] : of_left;
      if (precedes(left, of_left, right, of_right)) child++, left = right, of_left = of_right;
      if (!precedes(distance, place, left, of_left)) break;
      put(slot, left, of_left);
      slot = child;
    }
    put(slot, distance, place);
  }
};

// Looks for an edge to another label that is below `cheapest` (bits, by label), and records it there and in
// values and found; numbers are the cores. The edges still in question weigh at least the query's floor.
// A component's rows share `cheapest`. It is always the weight of a recorded edge, so any reading is a valid reach.
struct Foreign : Reducer {
  __device__ __forceinline__ void start() const {
    at.label = job.labels[at.query], at.value = job.floors[at.query], at.reach = infinity();
    refresh();
  }
  __device__ __forceinline__ void refresh() const { beat(__ldcg(&job.cheapest[at.label])); }
  __device__ __forceinline__ bool wants_node(int node, double) const {
    return has_other_labels(node) && job.number_facts[node].x <= at.reach;
  }
  __device__ __forceinline__ bool wants_row(int place) const {
    return job.labels[place] != at.label && job.numbers[place] <= at.reach;
  }
  __device__ __forceinline__ void take(int place, double distance) const {
    double weight = fmax(distance, fmax(job.numbers[place], job.numbers[at.query]));
    job.values[at.query] = weight, job.found[at.query] = place;
    lower_to(&job.cheapest[at.label], bits_of(weight));
    beat(bits_of(weight));
  }
  // No edge of the query is within the final reach, nor will be once components have grown.
  __device__ __forceinline__ bool finish(bool complete) const {
    if (complete && at.reach >= 0) job.floors[at.query] = __longlong_as_double(bits_of(at.reach) + 1);
    return complete;
  }

 private:
  __device__ __forceinline__ void beat(Word bits) const {
    at.reach = fmin(at.reach, just_below(bits));
    if (at.reach < at.value) at.reach = FINISHED;
  }
};

// values: the least finite max(core, distance), where numbers are the cores. found: the lowest label that has it.
struct Reachable : Reducer {
  __device__ __forceinline__ void start() const { at.reach = infinity(), at.found = -1; }
  __device__ __forceinline__ bool wants_node(int node, double lower) const {
    return improves(fmax(lower, job.number_facts[node].x), job.label_ranges[node].x);
  }
  __device__ __forceinline__ bool wants_row(int place) const { return improves(job.numbers[place], job.labels[place]); }
  __device__ __forceinline__ void take(int place, double distance) const {
    double value = fmax(distance, job.numbers[place]);
    if (improves(value, job.labels[place])) at.reach = value, at.found = job.labels[place];
  }
  __device__ __forceinline__ bool finish(bool complete) const {
    job.values[at.query] = at.reach, job.found[at.query] = at.found;
    return complete;
  }

 private:
  __device__ __forceinline__ bool improves(double value, int label) const {
    return value < at.reach || (value == at.reach && label < at.found);
  }
};

// Lowers values and found to the cost and label of the query's cheapest partner by Ward's rule. Numbers are the
// sizes, and no row searched has one below `radius`: the smallest partner is the one that can be farthest away.
struct Ward : Reducer {
  static constexpr double SLACK = 0x1p-48;  // once rounded, the factor need not rise with the size

  __device__ __forceinline__ void start() const { hold(job.values[at.query], job.found[at.query]); }
  __device__ __forceinline__ bool wants_node(int node, double lower) const {
    double cost = lower > 0 ? lower * (factor(job.number_facts[node].x) * (1 - SLACK)) : 0.0;
    return precedes(cost, job.label_ranges[node].x, at.value, at.found);
  }
  __device__ __forceinline__ bool wants_row(int place) const { return place != at.query; }
  __device__ __forceinline__ void take(int place, double distance) const {
    double cost = distance * factor(job.numbers[place]);
    if (precedes(cost, job.labels[place], at.value, at.found)) hold(cost, job.labels[place]);
  }
  __device__ __forceinline__ bool finish(bool complete) const {
    job.values[at.query] = at.value, job.found[at.query] = at.found;
    return complete;
  }

 private:
  __device__ __forceinline__ double factor(double size) const {
    double own = job.numbers[at.query];
    return own * size / (own + size);
  }
  __device__ __forceinline__ void hold(double cost, int label) const {
    at.value = cost, at.found = label;
    at.reach = cost * (1 / job.numbers[at.query] + 1 / job.radius) * (1 + SLACK) + 0x1p-1070;  // the last for underflow
  }
};

// Foreign for an ordered forest, whose cores are 0. It also looks at edges that equal `cheapest`, and keeps the one
// to the lowest row; numbers are the rows. That is the query's first by (lower row, higher row) too.
struct Ranked : Reducer {
  __device__ __forceinline__ void start() const {
    at.label = job.labels[at.query], at.value = job.floors[at.query], at.reach = infinity();
    refresh();
  }
  __device__ __forceinline__ void refresh() const {
    match(__longlong_as_double(min(__ldcg(&job.cheapest[at.label]), bits_of(infinity()))));
  }
  __device__ __forceinline__ bool wants_node(int node, double) const { return has_other_labels(node); }
  __device__ __forceinline__ bool wants_row(int place) const { return job.labels[place] != at.label; }
  __device__ __forceinline__ void take(int place, double distance) const {
    int held = job.found[at.query];
    if (held >= 0 && distance == job.values[at.query] && job.numbers[held] < job.numbers[place]) return;
    job.values[at.query] = distance, job.found[at.query] = place;
    lower_to(&job.cheapest[at.label], bits_of(distance));
    match(distance);
  }
  // If the query's edge is at the final reach, others may tie with it. If not, it has none within that reach.
  __device__ __forceinline__ bool finish(bool complete) const {
    if (complete && at.reach >= 0)
      job.floors[at.query] = __longlong_as_double(bits_of(at.reach) + (job.values[at.query] > at.reach));
    return complete;
  }

 private:
  __device__ __forceinline__ void match(double weight) const {
    at.reach = weight < at.value ? FINISHED : fmin(at.reach, weight);
  }
};

// One query's task. With ANY_KIND each call branches on the job, which lets one kernel serve every task
// where finding the pairs is most of the work.
template <int KIND>
struct Task {
  const Job& job;
  Progress at;

  template <class Call>
  __device__ __forceinline__ auto visit(Call call) {
    switch (KIND == ANY_KIND ? job.kind : KIND) {
      case WEIGH: return call(Weigh{{job, at}});
      case LOWEST: return call(Lowest{{job, at}});
      case LINK: return call(Link{{job, at}});
      case LIST: return call(List{{job, at}});
      case FOREIGN: return call(Foreign{{job, at}});
      case WARD: return call(Ward{{job, at}});
      case RANKED: return call(Ranked{{job, at}});
      default: return call(Reachable{{job, at}});
    }
  }

  __device__ __forceinline__ Task(const Job& job, Selection selection, int item)
      : job(job), at{selection[item], item, selection.count, FINISHED} {}

  __device__ __forceinline__ double reach() const { return at.reach; }
  __device__ __forceinline__ bool near_first() { return visit([](auto r) { return decltype(r)::NEAR_FIRST; }); }
  __device__ __forceinline__ bool looks_back() { return visit([](auto r) { return decltype(r)::LOOKS_BACK; }); }
  __device__ __forceinline__ void start() { visit([](auto r) { r.start(); }); }
  __device__ __forceinline__ void refresh() { visit([](auto r) { r.refresh(); }); }
  __device__ __forceinline__ bool wants_node(int node, double lower) {
    return visit([=](auto r) { return r.wants_node(node, lower); });
  }
  __device__ __forceinline__ bool wants_row(int place) { return visit([=](auto r) { return r.wants_row(place); }); }
  template <class Upper>
  __device__ __forceinline__ bool takes_whole(int node, Upper upper) {
    return visit([=](auto r) { return r.takes_whole(node, upper); });
  }
  __device__ __forceinline__ void take(int place, double distance) { visit([=](auto r) { r.take(place, distance); }); }
  __device__ __forceinline__ void finish(bool complete) {
    bool settled = visit([=](auto r) { return r.finish(complete); });
    if (job.unfinished) job.unfinished[at.query] = !settled;
  }
};
