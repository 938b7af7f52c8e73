// CUDA's mathematical functions, on the host's libm, and its operations with an explicit rounding.
#pragma once

// Each comes as double exp(double), float exp(float) and float expf(float).
#define EMU_MATH(name, parameters, arguments)          \
  extern "C" double name parameters(double) noexcept;  \
  extern "C" float name##f parameters(float) noexcept; \
  EMU_INLINE float name parameters(float) { return name##f arguments; }
#define EMU_X(T) (T x)
#define EMU_XY(T) (T x, T y)
#define EMU_XYZ(T) (T x, T y, T z)
#define EMU_X_INT(T) (T x, int y)
#define EMU_X_OUT(T) (T x, int* y)
#define EMU_UNARY(f) EMU_MATH(f, EMU_X, (x))
#define EMU_BINARY(f) EMU_MATH(f, EMU_XY, (x, y))
EMU_UNARY(sqrt) EMU_UNARY(fabs) EMU_UNARY(floor) EMU_UNARY(ceil) EMU_UNARY(trunc) EMU_UNARY(rint) EMU_UNARY(round)
EMU_UNARY(exp) EMU_UNARY(exp2) EMU_UNARY(expm1) EMU_UNARY(log) EMU_UNARY(log2) EMU_UNARY(log1p)
EMU_UNARY(sin) EMU_UNARY(cos) EMU_UNARY(asin) EMU_UNARY(acos)
EMU_BINARY(pow) EMU_BINARY(copysign) EMU_BINARY(nextafter) EMU_BINARY(hypot)
EMU_MATH(fma, EMU_XYZ, (x, y, z))
EMU_MATH(ldexp, EMU_X_INT, (x, y))
EMU_MATH(scalbn, EMU_X_INT, (x, y))
EMU_MATH(frexp, EMU_X_OUT, (x, y))
EMU_INLINE int ilogb(double x) { return __builtin_ilogb(x); }
EMU_INLINE int ilogbf(float x) { return __builtin_ilogbf(x); }
EMU_INLINE long long llrint(double x) { return __builtin_llrint(x); }
EMU_INLINE double rsqrt(double x) { return 1 / sqrt(x); }
EMU_INLINE float rsqrtf(float x) { return 1 / sqrtf(x); }
EMU_INLINE float rsqrt(float x) { return rsqrtf(x); }
EMU_INLINE float __expf(float x) { return expf(x); }
EMU_INLINE float __logf(float x) { return logf(x); }
EMU_INLINE float __log2f(float x) { return log2f(x); }
EMU_INLINE float __fdividef(float x, float y) { return x / y; }

// fmin and fmax drop a NaN of either kind, as the device does; glibc's keep a signalling one.
#define EMU_FLOAT_FUNCTIONS(T)                                   \
  EMU_INLINE bool isnan(T x) { return __builtin_isnan(x); }      \
  EMU_INLINE bool isinf(T x) { return __builtin_isinf(x); }      \
  EMU_INLINE bool isfinite(T x) { return __builtin_isfinite(x); } \
  EMU_INLINE bool signbit(T x) { return __builtin_signbit(x); }  \
  EMU_INLINE T abs(T x) { return fabs(x); }                      \
  EMU_INLINE T fmin(T x, T y) { return y < x || x != x ? y : x; } \
  EMU_INLINE T fmax(T x, T y) { return y > x || x != x ? y : x; }
EMU_FLOAT_FUNCTIONS(float)
EMU_FLOAT_FUNCTIONS(double)
EMU_INLINE float fminf(float x, float y) { return fmin(x, y); }
EMU_INLINE float fmaxf(float x, float y) { return fmax(x, y); }
EMU_INLINE int abs(int x) { return x < 0 ? -x : x; }
EMU_INLINE long long abs(long long x) { return x < 0 ? -x : x; }
EMU_INLINE long long llabs(long long x) { return abs(x); }

// NVRTC's overloads: signs may be mixed but widths may not, so min(int, long long) is ambiguous.
#define EMU_MIN_MAX(R, A, B)                                       \
  EMU_INLINE R min(A a, B b) { return (R)b < (R)a ? (R)b : (R)a; } \
  EMU_INLINE R max(A a, B b) { return (R)b > (R)a ? (R)b : (R)a; }
#define EMU_INTEGER_MIN_MAX(T)                    \
  EMU_MIN_MAX(T, T, T)                            \
  EMU_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  EMU_MIN_MAX(unsigned T, T, unsigned T)          \
  EMU_MIN_MAX(unsigned T, unsigned T, T)
#define EMU_FLOAT_MIN_MAX(R, A, B)                        \
  EMU_INLINE R min(A a, B b) { return fmin(R(a), R(b)); } \
  EMU_INLINE R max(A a, B b) { return fmax(R(a), R(b)); }
EMU_INTEGER_MIN_MAX(int)
EMU_INTEGER_MIN_MAX(long)
EMU_INTEGER_MIN_MAX(long long)
EMU_FLOAT_MIN_MAX(float, float, float)
EMU_FLOAT_MIN_MAX(double, double, double)
EMU_FLOAT_MIN_MAX(double, float, double)
EMU_FLOAT_MIN_MAX(double, double, float)

// ---- Explicit rounding. The build never contracts a product and a sum, so plain operators are _rn. ----
#define EMU_NEAREST(p, T)                                 \
  EMU_INLINE T __##p##add_rn(T a, T b) { return a + b; }  \
  EMU_INLINE T __##p##sub_rn(T a, T b) { return a - b; }  \
  EMU_INLINE T __##p##mul_rn(T a, T b) { return a * b; }  \
  EMU_INLINE T __##p##div_rn(T a, T b) { return a / b; }  \
  EMU_INLINE T __##p##rcp_rn(T a) { return 1 / a; }       \
  EMU_INLINE T __##p##sqrt_rn(T a) { return sqrt(a); }
EMU_NEAREST(f, float)
EMU_NEAREST(d, double)
EMU_INLINE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
EMU_INLINE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
EMU_INLINE float __frsqrt_rn(float a) { return rsqrt(double(a)); }
EMU_INLINE float __double2float_rn(double v) { return v; }
EMU_INLINE float __int2float_rn(int v) { return v; }
EMU_INLINE float __ll2float_rn(long long v) { return v; }
EMU_INLINE double __int2double_rn(int v) { return v; }
EMU_INLINE double __ll2double_rn(long long v) { return v; }
EMU_INLINE double __ull2double_rn(unsigned long long v) { return v; }

#define EMU_ROUNDED(MODE, OP, ...) emu::rounded(emu::Round::MODE, emu::Arithmetic::OP, __VA_ARGS__)
#define EMU_DIRECTED_TYPE(p, T, fused, r, MODE)                                          \
  EMU_INLINE T __##p##add_##r(T a, T b) { return EMU_ROUNDED(MODE, ADD, a, b); }         \
  EMU_INLINE T __##p##sub_##r(T a, T b) { return EMU_ROUNDED(MODE, ADD, a, -b); }        \
  EMU_INLINE T __##p##mul_##r(T a, T b) { return EMU_ROUNDED(MODE, MULTIPLY, a, b); }    \
  EMU_INLINE T __##p##div_##r(T a, T b) { return EMU_ROUNDED(MODE, DIVIDE, a, b); }      \
  EMU_INLINE T __##p##rcp_##r(T a) { return EMU_ROUNDED(MODE, DIVIDE, T(1), a); }        \
  EMU_INLINE T __##p##sqrt_##r(T a) { return EMU_ROUNDED(MODE, SQRT, a); }               \
  EMU_INLINE T __##fused##_##r(T a, T b, T c) { return EMU_ROUNDED(MODE, FMA, a, b, c); }
#define EMU_DIRECTED(r, MODE)                                                                    \
  EMU_DIRECTED_TYPE(f, float, fmaf, r, MODE)                                                     \
  EMU_DIRECTED_TYPE(d, double, fma, r, MODE)                                                     \
  EMU_INLINE float __double2float_##r(double v) { return emu::narrowed(emu::Round::MODE, v); }   \
  EMU_INLINE float __int2float_##r(int v) { return emu::narrowed(emu::Round::MODE, v); }         \
  EMU_INLINE float __ll2float_##r(long long v) { return emu::narrowed(emu::Round::MODE, v); }
EMU_DIRECTED(ru, UP)
EMU_DIRECTED(rd, DOWN)
EMU_DIRECTED(rz, ZERO)

namespace emu {
// Conversions to integers saturate. What NaN gives depends on the types, so it is refused.
template <class I> EMU_INLINE I saturate(double whole) {
  constexpr I lowest = I(-1) < 0 ? I(Bits(1) << (8 * sizeof(I) - 1)) : 0, highest = ~lowest;
  if (whole != whole) trap("conversion of NaN to an integer");
  return whole <= double(lowest) ? lowest : whole >= double(highest) ? highest : I(whole);
}
}  // namespace emu
#define EMU_TO_INTEGER(name, From, To)                                      \
  EMU_INLINE To name##_rn(From v) { return emu::saturate<To>(rint(v)); }    \
  EMU_INLINE To name##_ru(From v) { return emu::saturate<To>(ceil(v)); }    \
  EMU_INLINE To name##_rd(From v) { return emu::saturate<To>(floor(v)); }   \
  EMU_INLINE To name##_rz(From v) { return emu::saturate<To>(trunc(v)); }
EMU_TO_INTEGER(__float2int, float, int)
EMU_TO_INTEGER(__float2uint, float, unsigned)
EMU_TO_INTEGER(__float2ll, float, long long)
EMU_TO_INTEGER(__double2int, double, int)
EMU_TO_INTEGER(__double2ll, double, long long)
EMU_TO_INTEGER(__double2ull, double, unsigned long long)
