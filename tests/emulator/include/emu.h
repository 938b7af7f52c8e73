// What the emulator's runtime offers to kernels. Like NVRTC, the headers here use no standard library.
#pragma once

struct uint3 { unsigned x, y, z; };

#pragma GCC visibility push(default)
namespace emu {
using Bits = unsigned long long;

// A barrier for the block. Returns how many threads passed a true predicate.
int barrier(int line, bool predicate);
void check_launch_bounds(int max_threads);
[[noreturn]] void trap(const char* reason);

enum class WarpOp { SYNC, SHUFFLE, BALLOT, MATCH, ADD, MIN, MAX, AND, OR, XOR, LDMATRIX, MMA_F16, MMA_F64 };
int lane();
// Waits for the lanes of the mask. MIN and MAX compare the values as signed.
Bits warp_call(WarpOp op, unsigned mask, Bits value, int source_lane = 0);
// Waits for the whole warp; `out` is also the accumulator of an mma.
void matrix_call(WarpOp op, void* out, const void* a, const void* b);

// No other thread runs between these two.
Bits atomic_begin(const void* address, int bytes);
void atomic_end(void* address, int bytes, Bits value);

void async_copy16(void* shared, const void* global);
void async_commit();
void async_wait(int groups_left);

enum class Round { NEAREST, UP, DOWN, ZERO };
enum class Arithmetic { ADD, MULTIPLY, DIVIDE, SQRT, FMA };
float rounded(Round mode, Arithmetic op, float a, float b = 0, float c = 0);
double rounded(Round mode, Arithmetic op, double a, double b = 0, double c = 0);
float narrowed(Round mode, long double value);
unsigned short to_half(Round mode, double value);
float from_half(unsigned short bits);
}  // namespace emu
#pragma GCC visibility pop
