// One fiber per CUDA thread and one block at a time, both in an order drawn from the seed.
// Seed 0 keeps the natural order and never preempts.
#include <dlfcn.h>
#include <link.h>

#include <cfenv>
#include <cstdarg>
#include <cstdio>

#include "state.h"

#pragma GCC visibility push(default)
extern "C" { uint3 threadIdx, blockIdx, blockDim, gridDim; }
#pragma GCC visibility pop

namespace emu {
Launch* launch;
int me;
Range library, shared, my_stack;

static struct { uint3 index; Range stack; } threads[MAX_THREADS];
static int n_threads, n_alive, ready[MAX_THREADS], n_ready;
static struct { int arrived, line, votes, result; } block_barrier;
static uint64_t random_state;

static unsigned draw(unsigned bound) {
  random_state = random_state * 6364136223846793005ull + 1442695040888963407ull;
  return (random_state >> 32) * bound >> 32;
}

static uint3 unravel(uint64_t i, uint3 shape) {
  return {unsigned(i % shape.x), unsigned(i / shape.x % shape.y), unsigned(i / shape.x / shape.y)};
}

void fail(void* pc, const char* format, ...) {
  int used = snprintf(launch->fault, sizeof launch->fault, "block (%u, %u, %u), thread %d: ", blockIdx.x,
                      blockIdx.y, blockIdx.z, me);
  va_list values;
  va_start(values, format);
  vsnprintf(launch->fault + used, sizeof launch->fault - used, format, values);
  va_end(values);
  if (library.holds(uintptr_t(pc), 1)) launch->fault_offset = uintptr_t(pc) - 1 - library.base;
  switch_context(me, HOST);
  __builtin_unreachable();
}

void trap(const char* reason) { fail(CALLER, "%s", reason); }

void check_launch_bounds(int max_threads) {
  if (n_threads > max_threads) fail(CALLER, "%d threads exceed __launch_bounds__(%d)", n_threads, max_threads);
}

static void run_next(int from) {
  if (!n_ready)
    fail(0, "deadlock: of %d threads, %d wait at __syncthreads, %d in a warp call, and %d have returned", n_threads,
         block_barrier.arrived, n_alive - block_barrier.arrived, n_threads - n_alive);
  int slot = launch->seed ? draw(n_ready) : n_ready - 1;
  me = ready[slot];
  ready[slot] = ready[--n_ready];
  threadIdx = threads[me].index;
  my_stack = threads[me].stack;
  if (from != me) switch_context(from, me);
}

void make_ready(int thread) { ready[n_ready++] = thread; }
void suspend() { run_next(me); }

void preempt() {
  if (!launch->seed) return;
  make_ready(me);
  suspend();
}

// `result` stays valid until every thread has resumed, since the next barrier needs them all.
int barrier(int line, bool predicate) {
  auto& b = block_barrier;
  if (b.arrived && line != b.line) fail(CALLER, "divergent __syncthreads: others wait at line %d", b.line);
  b.line = line;
  b.votes += predicate;
  if (++b.arrived == n_threads) {
    b = {0, 0, 0, b.votes};
    order_block();
    for (int t = n_threads; t--;) make_ready(t);
  }
  suspend();
  return b.result;
}

static void run_thread() {
  Bits arguments[launch->n_arguments + 1];  // on this stack, where the kernel may read
  for (size_t i = 0; i < launch->n_arguments; i++) arguments[i] = launch->arguments[i];
  launch->entry(arguments);
  leave_warp();
  if (--n_alive) suspend();
  switch_context(me, HOST);
}

static void run_block() {
  start_block_memory(n_threads);
  start_warps(n_threads);
  block_barrier = {};
  n_alive = n_threads, n_ready = 0;
  for (int t = n_threads; t--;) {
    start_context(t, run_thread);
    make_ready(t);
  }
  run_next(HOST);
}

static int note_segments(dl_phdr_info* object, size_t, void* base) {
  if ((void*)object->dlpi_addr != base) return 0;
  for (auto* header = object->dlpi_phdr; header < object->dlpi_phdr + object->dlpi_phnum; header++) {
    if (header->p_type == PT_LOAD) library = {object->dlpi_addr, header->p_vaddr + header->p_memsz};
    if (header->p_type == PT_TLS) shared = {uintptr_t(object->dlpi_tls_data), header->p_memsz};
  }
  return 1;
}

static void run_grid() {
  uint64_t n_blocks = uint64_t(gridDim.x) * gridDim.y * gridDim.z;
  auto* order = new uint64_t[n_blocks];
  for (uint64_t i = 0; i < n_blocks; i++) {
    uint64_t j = launch->seed ? draw(i + 1) : i;
    if (j < i) order[i] = order[j];
    order[j] = i;
  }
  for (uint64_t i = 0; i < n_blocks && !launch->fault[0]; i++) {
    blockIdx = unravel(order[i], gridDim);
    run_block();
  }
  delete[] order;
}

EXPORT void emu_launch(Launch* request) {
  launch = request;
  random_state = launch->seed, gridDim = launch->grid, blockDim = launch->block;
  n_threads = blockDim.x * blockDim.y * blockDim.z;
  for (int t = 0; t < n_threads; t++) threads[t] = {unravel(t, blockDim), stack_of(t)};
  Dl_info object;
  dladdr((void*)launch->entry, &object);
  dl_iterate_phdr(note_segments, object.dli_fbase);
  fenv_t host_mode;  // kernels change how denormals are treated: see denormals.py
  fegetenv(&host_mode);
  run_grid();
  fesetenv(&host_mode);
  launch = nullptr;
}
}  // namespace emu
