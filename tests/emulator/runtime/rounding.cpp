// Directed rounding, and conversions between half and wider floats.
#include <cfenv>

#include "state.h"

namespace emu {
// Operands pass through volatiles, or the compiler could move the arithmetic out of this scope.
struct RoundingScope {
  explicit RoundingScope(Round mode) {
    constexpr int MODES[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    fesetround(MODES[int(mode)]);
  }
  ~RoundingScope() { fesetround(FE_TONEAREST); }
};

static float root(float a) { return __builtin_sqrtf(a); }
static double root(double a) { return __builtin_sqrt(a); }
static float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
static double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }

template <class T> static T compute(Round mode, Arithmetic op, T first, T b, T c) {
  RoundingScope scope(mode);
  volatile T a = first;
  volatile T result = op == Arithmetic::ADD        ? a + b
                      : op == Arithmetic::MULTIPLY ? a * b
                      : op == Arithmetic::DIVIDE   ? a / b
                      : op == Arithmetic::SQRT     ? root(a)
                                                   : fused(a, b, c);
  return result;
}

float rounded(Round mode, Arithmetic op, float a, float b, float c) { return compute(mode, op, a, b, c); }
double rounded(Round mode, Arithmetic op, double a, double b, double c) { return compute(mode, op, a, b, c); }

float narrowed(Round mode, long double value) {
  RoundingScope scope(mode);
  volatile long double wide = value;
  volatile float result = wide;
  volatile float one = 1;
  return result * one;  // flushes a denormal wherever float arithmetic does
}

unsigned short to_half(Round mode, double value) {
  constexpr int INFINITE = 0x7C00;
  int sign = __builtin_signbit(value) ? 0x8000 : 0;
  if (!__builtin_isfinite(value)) return value != value ? 0x7FFF : sign | INFINITE;
  int exponent = int(__builtin_bit_cast(Bits, value) >> 52 & 0x7FF) - 1023;
  if (exponent < -14) exponent = -14;
  bool nearest = mode == Round::NEAREST, away = mode == (sign ? Round::DOWN : Round::UP);
  if (exponent > 15) return sign | (nearest || away ? INFINITE : INFINITE - 1);
  double units = __builtin_fabs(value) * __builtin_bit_cast(double, Bits(1023 + 10 - exponent) << 52);
  int whole = nearest ? __builtin_rint(units) : away ? __builtin_ceil(units) : units;
  return sign | (((exponent + 14) << 10) + whole);  // the leading bit, or a carry, raises the exponent
}

float from_half(unsigned short bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  unsigned widened = (exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13;
  float size = exponent ? __builtin_bit_cast(float, widened) : fraction * 0x1p-24f;
  return bits & 0x8000 ? -size : size;
}
}  // namespace emu
