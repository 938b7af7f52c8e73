// Barriers, warp calls, atomics, cache hints and bit operations.
#pragma once

namespace emu {
template <int BYTES> struct Word;
template <> struct Word<2> { using type = unsigned short; };
template <> struct Word<4> { using type = unsigned; };
template <> struct Word<8> { using type = Bits; };
template <class T> EMU_INLINE Bits to_bits(T v) { return __builtin_bit_cast(typename Word<sizeof(T)>::type, v); }
template <class T> EMU_INLINE T from_bits(Bits v) { return __builtin_bit_cast(T, typename Word<sizeof(T)>::type(v)); }

template <class T> EMU_INLINE T shuffle(unsigned mask, T v, int source) {
  return from_bits<T>(warp_call(WarpOp::SHUFFLE, mask, to_bits(v), source));
}
}  // namespace emu

// A function that the emulated architecture lacks is an error only where it is used.
#if __CUDA_ARCH__ >= 800
#define EMU_SM80 EMU_INLINE
#else
#define EMU_SM80 inline __attribute__((noipa, error("needs sm_80")))
#endif

// ---- The block ----
EMU_INLINE void __syncthreads(int line = __builtin_LINE()) { emu::barrier(line, false); }
EMU_INLINE int __syncthreads_count(int p, int line = __builtin_LINE()) { return emu::barrier(line, p); }
EMU_INLINE int __syncthreads_or(int p, int line = __builtin_LINE()) { return emu::barrier(line, p) != 0; }
EMU_INLINE int __syncthreads_and(int p, int line = __builtin_LINE()) { return emu::barrier(line, !p) == 0; }
EMU_INLINE void __threadfence() { asm volatile("" ::: "memory"); }
EMU_INLINE void __threadfence_block() { __threadfence(); }
[[noreturn]] EMU_INLINE void __trap() { emu::trap("__trap()"); }

// ---- The warp. There is no __activemask: its value depends on the scheduler, so name the lanes. ----
EMU_INLINE void __syncwarp(unsigned mask = ~0u) { emu::warp_call(emu::WarpOp::SYNC, mask, 0); }
EMU_INLINE unsigned __ballot_sync(unsigned mask, int p) { return emu::warp_call(emu::WarpOp::BALLOT, mask, p != 0); }
EMU_INLINE int __any_sync(unsigned mask, int p) { return __ballot_sync(mask, p) != 0; }
EMU_INLINE int __all_sync(unsigned mask, int p) { return __ballot_sync(mask, !p) == 0; }

#define EMU_SHUFFLES(T)                                                              \
  EMU_INLINE T __shfl_sync(unsigned mask, T v, int source, int width = 32) {         \
    return emu::shuffle(mask, v, (emu::lane() & -width) + (source & (width - 1)));   \
  }                                                                                  \
  EMU_INLINE T __shfl_xor_sync(unsigned mask, T v, int flip, int width = 32) {       \
    int l = emu::lane();                                                             \
    return emu::shuffle(mask, v, (l ^ flip) < (l & -width) + width ? l ^ flip : l);  \
  }                                                                                  \
  EMU_INLINE T __shfl_down_sync(unsigned mask, T v, unsigned step, int width = 32) { \
    int l = emu::lane();                                                             \
    return emu::shuffle(mask, v, l % width + (int)step < width ? l + step : l);      \
  }                                                                                  \
  EMU_INLINE T __shfl_up_sync(unsigned mask, T v, unsigned step, int width = 32) {   \
    int l = emu::lane();                                                             \
    return emu::shuffle(mask, v, l % width >= (int)step ? l - step : l);             \
  }
#define EMU_WARP_CALLS(T)                                            \
  EMU_SHUFFLES(T)                                                    \
  EMU_INLINE unsigned __match_any_sync(unsigned mask, T v) {         \
    return emu::warp_call(emu::WarpOp::MATCH, mask, emu::to_bits(v)); \
  }
EMU_WARP_CALLS(int)
EMU_WARP_CALLS(unsigned)
EMU_WARP_CALLS(long)
EMU_WARP_CALLS(unsigned long)
EMU_WARP_CALLS(long long)
EMU_WARP_CALLS(unsigned long long)
EMU_WARP_CALLS(float)
EMU_WARP_CALLS(double)

#define EMU_REDUCE(name, OP, T) \
  EMU_SM80 T __reduce_##name##_sync(unsigned mask, T v) { return emu::warp_call(emu::WarpOp::OP, mask, (long long)v); }
EMU_REDUCE(add, ADD, int)
EMU_REDUCE(min, MIN, int)
EMU_REDUCE(max, MAX, int)
EMU_REDUCE(add, ADD, unsigned)
EMU_REDUCE(min, MIN, unsigned)
EMU_REDUCE(max, MAX, unsigned)
EMU_REDUCE(and, AND, unsigned)
EMU_REDUCE(or, OR, unsigned)
EMU_REDUCE(xor, XOR, unsigned)

// ---- Atomics: the integer overloads that CUDA has. To add to a long long, cast to unsigned. ----
#define EMU_ATOMIC(name, T, result, ...)                  \
  EMU_INLINE T name(T* address, ##__VA_ARGS__, T v) {     \
    T old = emu::atomic_begin(address, sizeof(T));        \
    emu::atomic_end(address, sizeof(T), result);          \
    return old;                                           \
  }
#define EMU_ORDER_ATOMICS(T)                  \
  EMU_ATOMIC(atomicMin, T, v < old ? v : old) \
  EMU_ATOMIC(atomicMax, T, v > old ? v : old) \
  EMU_ATOMIC(atomicAnd, T, old & v)           \
  EMU_ATOMIC(atomicOr, T, old | v)            \
  EMU_ATOMIC(atomicXor, T, old ^ v)
#define EMU_ATOMICS(T)                          \
  EMU_ORDER_ATOMICS(T)                          \
  EMU_ATOMIC(atomicAdd, T, emu::Bits(old) + v)  \
  EMU_ATOMIC(atomicExch, T, v)                  \
  EMU_ATOMIC(atomicCAS, T, old == expected ? v : old, T expected)
EMU_ATOMICS(int)
EMU_ATOMICS(unsigned)
EMU_ATOMICS(unsigned long long)
EMU_ORDER_ATOMICS(long long)
EMU_ATOMIC(atomicSub, int, emu::Bits(old) - v)
EMU_ATOMIC(atomicSub, unsigned, old - v)
EMU_ATOMIC(atomicInc, unsigned, old >= v ? 0 : old + 1)

// Float atomics add in no fixed order, so results would not repeat.
float atomicAdd(float*, float) = delete;
double atomicAdd(double*, double) = delete;

// ---- Cache hints ----
template <class T> EMU_INLINE T __ldg(const T* p) { return *p; }
template <class T> EMU_INLINE T __ldca(const T* p) { return *p; }
template <class T> EMU_INLINE T __ldcg(const T* p) { return *p; }
template <class T> EMU_INLINE T __ldcs(const T* p) { return *p; }
template <class T> EMU_INLINE void __stcg(T* p, T v) { *p = v; }
template <class T> EMU_INLINE void __stcs(T* p, T v) { *p = v; }

// ---- Bits ----
EMU_INLINE int __popc(unsigned v) { return __builtin_popcount(v); }
EMU_INLINE int __popcll(unsigned long long v) { return __builtin_popcountll(v); }
EMU_INLINE int __ffs(int v) { return __builtin_ffs(v); }
EMU_INLINE int __ffsll(long long v) { return __builtin_ffsll(v); }
EMU_INLINE int __clz(int v) { return v ? __builtin_clz(v) : 32; }
EMU_INLINE int __clzll(long long v) { return v ? __builtin_clzll(v) : 64; }
EMU_INLINE unsigned __umulhi(unsigned a, unsigned b) { return emu::Bits(a) * b >> 32; }
EMU_INLINE emu::Bits __umul64hi(emu::Bits a, emu::Bits b) { return (unsigned __int128)a * b >> 64; }

EMU_INLINE float __int_as_float(int v) { return __builtin_bit_cast(float, v); }
EMU_INLINE float __uint_as_float(unsigned v) { return __builtin_bit_cast(float, v); }
EMU_INLINE int __float_as_int(float v) { return __builtin_bit_cast(int, v); }
EMU_INLINE unsigned __float_as_uint(float v) { return __builtin_bit_cast(unsigned, v); }
EMU_INLINE double __longlong_as_double(long long v) { return __builtin_bit_cast(double, v); }
EMU_INLINE long long __double_as_longlong(double v) { return __builtin_bit_cast(long long, v); }
EMU_INLINE int __double2hiint(double v) { return emu::to_bits(v) >> 32; }
EMU_INLINE int __double2loint(double v) { return emu::to_bits(v); }
EMU_INLINE double __hiloint2double(int hi, int lo) { return emu::from_bits<double>(emu::Bits(hi) << 32 | unsigned(lo)); }
