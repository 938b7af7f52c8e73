// Checks on every load and store, atomics, and cp.async.
//
// A checked kernel is built with g++'s sanitizers but linked to the hooks at the end of this file. Global
// accesses must fall inside an argument. Shared memory remembers who last wrote and read each byte, and
// when: two threads race if one of them writes and no barrier that covers both lies between them.
#include <cstring>
#include <vector>

#include "state.h"

namespace emu {
enum Access { READ, WRITE, ATOMIC };
struct Touch { uint64_t when : 53, thread : 10, atomic : 1; };
struct History { Touch write, read, other_read; };

constexpr size_t MAX_SHARED = 512 << 10;
// One history serves a four-byte word until the word is accessed in parts.
static History word_history[MAX_SHARED / 4], byte_history[MAX_SHARED];
static bool is_split[MAX_SHARED / 4];

// Times of the latest barriers. The clock runs on across launches, so old histories need no clearing.
static uint64_t now, block_began, block_ordered, warp_ordered[MAX_THREADS / 32], lanes_ordered[MAX_THREADS][32];

struct Copy { void* to; const void* from; int group; };
static struct { std::vector<Copy> pending; int n_groups; } copies[MAX_THREADS];

void start_block_memory(int n_threads) {
  Range dynamic = launch->dynamic_shared;  // the last thing in `shared`
  size_t used = dynamic.base + launch->dynamic_bytes - shared.base;
  memset((void*)shared.base, 0xFF, used);  // NaN or -1
  memset(is_split, 0, used / 4 + 1);
  block_began = block_ordered = ++now;
  for (int t = 0; t < n_threads; t++) copies[t].pending.clear(), copies[t].n_groups = 0;
}

void order_block() { block_ordered = ++now; }

void order_lanes(int warp, unsigned lanes, bool whole_warp) {
  ++now;
  if (whole_warp) {
    warp_ordered[warp] = now;
    return;
  }
  for (int a = 0; a < 32; a++)
    for (int b = 0; b < 32; b++)
      if (lanes >> a & lanes >> b & 1) lanes_ordered[32 * warp + a][b] = now;
}

static inline bool is_unordered(Touch touch) {
  if (touch.when < block_ordered || int(touch.thread) == me) return false;
  if (touch.thread / 32 != me / 32) return true;
  return touch.when >= warp_ordered[me / 32] && touch.when >= lanes_ordered[me][touch.thread % 32];
}

static inline void record(History& history, Access access, void* pc) {
  auto refuse_race = [&](Touch other, const char* verb) {
    if (is_unordered(other) && !(other.atomic && access == ATOMIC))
      fail(pc, "shared-memory race with a %s by thread %d (is a barrier missing?)", verb, int(other.thread));
  };
  refuse_race(history.write, "write");
  if (access != WRITE && history.write.when < block_began)
    fail(pc, "read of uninitialised shared memory (is a barrier or a cp.async wait missing?)");
  Touch mine{now, unsigned(me), access == ATOMIC};
  if (access != READ) {
    refuse_race(history.read, "read");
    refuse_race(history.other_read, "read");
    history.write = mine;
    return;
  }
  // Two readers suffice to convict any writer; prefer one from another warp, which __syncwarp cannot excuse.
  if (history.read.thread / 32 != me / 32 || (int(history.read.thread) != me && !is_unordered(history.other_read)))
    history.other_read = history.read;
  history.read = mine;
}

template <class Visit> static inline void for_histories(uintptr_t address, size_t bytes, Visit visit) {
  for (size_t at = address - shared.base, end = at + bytes; at < end;) {
    size_t word = at / 4;
    if (!is_split[word] && at % 4 == 0 && at + 4 <= end) {
      visit(word_history[word]);
      at += 4;
      continue;
    }
    if (!is_split[word])
      for (int i = 0; i < 4; i++) byte_history[4 * word + i] = word_history[word];
    is_split[word] = true;
    visit(byte_history[at++]);
  }
}

static inline void check(const void* pointer, size_t bytes, Access access, void* pc) {
  uintptr_t address = uintptr_t(pointer);
  if (!launch || !launch->checked || my_stack.holds(address, bytes)) return;
  const char* verb = access == READ ? "read" : "write";
  if (shared.holds(address, bytes)) {
    if (address + bytes > launch->dynamic_shared.base + launch->dynamic_bytes)
      fail(pc, "%s past the %d bytes of dynamic shared memory", verb, int(launch->dynamic_bytes));
    return for_histories(address, bytes, [&](History& history) { record(history, access, pc); });
  }
  for (size_t i = 0; i < launch->n_buffers; i++)
    if (launch->buffers[i].holds(address, bytes)) return access == WRITE ? preempt() : void();
  if (!library.holds(address, bytes)) fail(pc, "out-of-bounds %s of %zu bytes", verb, bytes);
}

void check_shared_row(const void* row, void* pc) {
  if (uintptr_t(row) % 16) fail(pc, "misaligned ldmatrix row");
  if (!shared.holds(uintptr_t(row), 16)) fail(pc, "ldmatrix row outside shared memory");
  check(row, 16, READ, pc);
}

Bits atomic_begin(const void* address, int bytes) {
  preempt();
  if (uintptr_t(address) % bytes) fail(CALLER, "misaligned atomic");
  check(address, bytes, ATOMIC, CALLER);
  return bytes == 4 ? *(const unsigned*)address : *(const Bits*)address;
}

void atomic_end(void* address, int bytes, Bits value) { memcpy(address, &value, bytes); }

// A copy may land at any time from its start to the wait that covers it. So it counts as a write at
// both ends, and its target is undefined in between.
void async_copy16(void* to, const void* from) {
  if ((uintptr_t(to) | uintptr_t(from)) % 16) fail(CALLER, "misaligned cp.async");
  if (!shared.holds(uintptr_t(to), 16) || shared.holds(uintptr_t(from), 16))
    fail(CALLER, "cp.async must copy from global to shared memory");
  check(from, 16, READ, CALLER);
  check(to, 16, WRITE, CALLER);
  for_histories(uintptr_t(to), 16, [](History& history) { history.write.when = 0; });
  memset(to, 0xFF, 16);
  copies[me].pending.push_back({to, from, copies[me].n_groups});
}

void async_commit() { copies[me].n_groups++; }

void async_wait(int groups_left) {
  auto& pending = copies[me].pending;
  auto copy = pending.begin();
  for (; copy != pending.end() && copy->group < copies[me].n_groups - groups_left; ++copy) {
    check(copy->to, 16, WRITE, CALLER);
    memcpy(copy->to, copy->from, 16);
  }
  pending.erase(pending.begin(), copy);
}

#define ACCESS_HOOKS(n)                                              \
  EXPORT void __tsan_read##n(void* p) { check(p, n, READ, CALLER); } \
  EXPORT void __tsan_write##n(void* p) { check(p, n, WRITE, CALLER); }
ACCESS_HOOKS(1) ACCESS_HOOKS(2) ACCESS_HOOKS(4) ACCESS_HOOKS(8) ACCESS_HOOKS(16)
EXPORT void __tsan_read_range(void* p, size_t n) { check(p, n, READ, CALLER); }
EXPORT void __tsan_write_range(void* p, size_t n) { check(p, n, WRITE, CALLER); }
EXPORT void __tsan_init() {}

#define FAULT_HOOK(name, message) \
  EXPORT void __ubsan_handle_##name() { fail(CALLER, message); }
FAULT_HOOK(out_of_bounds, "index outside a fixed-size array")
FAULT_HOOK(type_mismatch_v1, "misaligned address")
FAULT_HOOK(add_overflow, "signed overflow in a sum")
FAULT_HOOK(sub_overflow, "signed overflow in a difference")
FAULT_HOOK(mul_overflow, "signed overflow in a product")
FAULT_HOOK(negate_overflow, "signed overflow in a negation")
FAULT_HOOK(divrem_overflow, "integer division by zero, or its overflow")
FAULT_HOOK(shift_out_of_bounds, "shift by a negative amount or by the whole width")
FAULT_HOOK(float_cast_overflow, "cast of a float that the integer cannot hold")
}  // namespace emu
