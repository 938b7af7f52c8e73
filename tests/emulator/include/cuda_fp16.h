// Stands in for NVIDIA's header: storage, conversions and shuffles, but no half arithmetic.
#pragma once

// It has no constructor, since g++ would then guard each __shared__ array of halves with a flag.
struct __half {
  unsigned short bits;
  EMU_INLINE explicit operator float() const { return emu::from_half(bits); }
};
struct alignas(4) __half2 { __half x, y; };
using half = __half;
using half2 = __half2;
template <> inline constexpr const char* emu::dtype<__half> = "float16";

EMU_INLINE unsigned short __half_as_ushort(__half h) { return h.bits; }
EMU_INLINE __half __ushort_as_half(unsigned short v) { return __builtin_bit_cast(__half, v); }
EMU_INLINE float __half2float(__half h) { return float(h); }
EMU_INLINE __half __double2half(double v) { return {emu::to_half(emu::Round::NEAREST, v)}; }
EMU_INLINE __half __float2half(float v) { return __double2half(v); }
EMU_INLINE __half __float2half_rn(float v) { return __double2half(v); }
EMU_INLINE __half __float2half_ru(float v) { return __ushort_as_half(emu::to_half(emu::Round::UP, v)); }
EMU_INLINE __half __float2half_rd(float v) { return __ushort_as_half(emu::to_half(emu::Round::DOWN, v)); }
EMU_INLINE __half __float2half_rz(float v) { return __ushort_as_half(emu::to_half(emu::Round::ZERO, v)); }

EMU_INLINE __half2 make_half2(__half x, __half y) { return {x, y}; }
EMU_INLINE __half2 __halves2half2(__half x, __half y) { return {x, y}; }
EMU_INLINE __half2 __floats2half2_rn(float x, float y) { return {__float2half(x), __float2half(y)}; }
EMU_INLINE __half2 __float2half2_rn(float v) { return __floats2half2_rn(v, v); }
EMU_INLINE __half2 __float22half2_rn(float2 v) { return __floats2half2_rn(v.x, v.y); }
EMU_INLINE float2 __half22float2(__half2 h) { return {float(h.x), float(h.y)}; }
EMU_INLINE __half __low2half(__half2 h) { return h.x; }
EMU_INLINE __half __high2half(__half2 h) { return h.y; }
EMU_INLINE float __low2float(__half2 h) { return float(h.x); }
EMU_INLINE float __high2float(__half2 h) { return float(h.y); }

EMU_SHUFFLES(__half)
EMU_SHUFFLES(__half2)
