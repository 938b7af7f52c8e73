// Stacks for the fibers, and the switch between them.
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

namespace emu {
Range stack_of(int thread) {
  static const size_t page = sysconf(_SC_PAGESIZE), size = (128 << 10) + page;
  static char* const stacks = [] {
    auto* all = (char*)mmap(0, MAX_THREADS * size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (int t = 0; t < MAX_THREADS; t++) mprotect(all + t * size, page, PROT_NONE);
    return all;
  }();
  // The tops are staggered, or they would all compete for one set of the CPU's cache.
  return {uintptr_t(stacks + thread * size + page), size - page - thread % 64 * 64};
}
}  // namespace emu

#if defined(__x86_64__) && !defined(EMU_UCONTEXT)
// swapcontext makes a system call for the signal mask; this saves only the callee-saved registers.
extern "C" void emu_swap_stacks(void** save, void* load);
asm(R"(.pushsection .text
emu_swap_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
.popsection)");

namespace emu {
static void* stack_pointers[MAX_THREADS + 1];

void start_context(int thread, void (*entry)()) {
  Range stack = stack_of(thread);
  void** top = (void**)(stack.base + stack.size);
  top[-1] = nullptr;  // where a call would have left its return address
  top[-2] = (void*)entry;
  stack_pointers[thread] = top - 8;
}
void switch_context(int from, int to) { emu_swap_stacks(&stack_pointers[from], stack_pointers[to]); }
}  // namespace emu
#else
#include <ucontext.h>

namespace emu {
static ucontext_t contexts[MAX_THREADS + 1];

void start_context(int thread, void (*entry)()) {
  Range stack = stack_of(thread);
  getcontext(&contexts[thread]);
  contexts[thread].uc_stack = {(void*)stack.base, 0, stack.size};
  makecontext(&contexts[thread], entry, 0);
}
void switch_context(int from, int to) { swapcontext(&contexts[from], &contexts[to]); }
}  // namespace emu
#endif
