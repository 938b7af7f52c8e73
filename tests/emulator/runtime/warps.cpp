// Calls that the lanes of a warp make together. The last lane to arrive computes every lane's result.
#include "state.h"

namespace emu {
struct Lane { WarpOp op; unsigned mask; Bits value, result; int source; };
struct Warp { unsigned alive, waiting; Lane lanes[32]; Fragments fragments[32]; };
static Warp warps[MAX_THREADS / 32];

#define FOR_LANES(l, set) \
  for (unsigned rest = (set), l; rest && (l = 31 - __builtin_clz(rest), true); rest ^= 1u << l)

int lane() { return me % 32; }

void start_warps(int n_threads) {
  for (int w = 0; 32 * w < n_threads; w++) {
    int size = n_threads - 32 * w;
    warps[w].alive = size >= 32 ? ~0u : (1u << size) - 1;
    warps[w].waiting = 0;
  }
}

static Bits combine(WarpOp op, long long a, long long b) {
  switch (op) {
    case WarpOp::ADD: return a + b;
    case WarpOp::MIN: return a < b ? a : b;
    case WarpOp::MAX: return a > b ? a : b;
    case WarpOp::AND: return a & b;
    case WarpOp::XOR: return a ^ b;
    default: return a | b;
  }
}

static void reduce(WarpOp op, Lane* lanes, unsigned set) {
  auto term = [&](int l) { return op == WarpOp::BALLOT ? lanes[l].value << l : lanes[l].value; };
  Bits total = term(__builtin_ctz(set));
  FOR_LANES(l, set & (set - 1)) total = combine(op, total, term(l));
  FOR_LANES(l, set) lanes[l].result = total;
}

static void resolve(WarpOp op, Warp& warp, unsigned set) {
  Lane* lanes = warp.lanes;
  if (op == WarpOp::SYNC) {
    order_lanes(me / 32, set, set == warp.alive);
  } else if (op == WarpOp::SHUFFLE) {  // reading an absent lane is undefined: give NaN or -1
    FOR_LANES(l, set) lanes[l].result = set >> lanes[l].source & 1 ? lanes[lanes[l].source].value : ~Bits(0);
  } else if (op == WarpOp::MATCH) {
    FOR_LANES(l, set) {
      lanes[l].result = 0;
      FOR_LANES(other, set) lanes[l].result |= Bits(lanes[other].value == lanes[l].value) << other;
    }
  } else if (op >= WarpOp::LDMATRIX) {
    if (set != ~0u) fail(0, "mma and ldmatrix need all 32 lanes");
    run_matrix_op(op, warp.fragments);
  } else {
    reduce(op, lanes, set);
  }
}

// Lanes that have returned are excused, as on the device.
static void release_if_complete(Warp& warp, const Lane& call) {
  unsigned set = call.mask & warp.alive;
  if (set & ~warp.waiting) return;
  FOR_LANES(l, set) if (warp.lanes[l].mask != call.mask || warp.lanes[l].op != call.op) return;
  resolve(call.op, warp, set);
  warp.waiting &= ~set;
  FOR_LANES(l, set) make_ready(me / 32 * 32 + l);
}

void leave_warp() {
  Warp& warp = warps[me / 32];
  warp.alive &= ~(1u << me % 32);
  FOR_LANES(l, warp.waiting) if (warp.waiting >> l & 1) release_if_complete(warp, warp.lanes[l]);
}

Bits warp_call(WarpOp op, unsigned mask, Bits value, int source_lane) {
  if (!(mask >> me % 32 & 1)) fail(CALLER, "the calling lane is not in the mask");
  Warp& warp = warps[me / 32];
  Lane& mine = warp.lanes[me % 32] = {op, mask, value, 0, source_lane & 31};
  warp.waiting |= 1u << me % 32;
  release_if_complete(warp, mine);
  suspend();
  return mine.result;
}

void matrix_call(WarpOp op, void* out, const void* a, const void* b) {
  if (op == WarpOp::LDMATRIX) check_shared_row(a, CALLER);
  warps[me / 32].fragments[me % 32] = {out, a, b};
  warp_call(op, ~0u, 0);
}
}  // namespace emu
