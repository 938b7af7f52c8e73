// The state of the launch in progress. Python holds its global lock throughout, so there is only one.
#pragma once
#include <cstddef>
#include <cstdint>

#include "emu.h"

#define EXPORT extern "C" __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

namespace emu {
constexpr int MAX_THREADS = 1024;

struct Range {
  uintptr_t base, size;
  bool holds(uintptr_t address, size_t bytes) const {
    return address - base < size && bytes <= size - (address - base);
  }
};

struct Launch {  // mirrored in modules.py
  void (*entry)(const Bits*);
  const Bits* arguments;
  uint64_t n_arguments;
  const Range* buffers;
  uint64_t n_buffers;
  uint3 grid, block;
  uint64_t seed, checked;
  Range dynamic_shared;    // all that the library reserves
  uint64_t dynamic_bytes;  // what the launch asked for
  uint64_t fault_offset;   // of the faulting instruction in the library, or 0
  char fault[256];
};

// scheduler.cpp
extern Launch* launch;  // null between launches
extern int me;          // the running thread's index in its block
extern Range library;   // the kernel's code and constants
extern Range shared;    // static and dynamic shared memory
extern Range my_stack;
[[noreturn]] void fail(void* pc, const char* format, ...) __attribute__((format(printf, 2, 3)));
void make_ready(int thread);
void suspend();  // until some thread makes this one ready
void preempt();  // lets any ready thread run first

// context.cpp
constexpr int HOST = MAX_THREADS;  // the context that called emu_launch
Range stack_of(int thread);
void start_context(int thread, void (*entry)());
void switch_context(int from, int to);

// warps.cpp
void start_warps(int n_threads);
void leave_warp();

// matrices.cpp
struct Fragments { void* out; const void *a, *b; };
void run_matrix_op(WarpOp op, const Fragments* lanes);

// memory.cpp
void start_block_memory(int n_threads);
void order_block();
void order_lanes(int warp, unsigned lanes, bool whole_warp);
void check_shared_row(const void* row, void* pc);
}  // namespace emu
