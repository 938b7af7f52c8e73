// Tensor-core instructions. kernels/ptx.cuh gives the layouts, in terms of g = lane / 4 and t = lane % 4.
#include "state.h"

namespace emu {
// Tensor cores do not round each addition to nearest. They add a group of exact products to the
// accumulator after aligning all terms to the largest exponent, drop the bits that are shifted out, and
// truncate the sum. This keeps 24 bits and no guard bit, so that it errs on the side of larger errors.
constexpr int GROUP = 8;

static float add_truncating(float accumulator, const float* a, const float* b) {
  float products[GROUP], largest = __builtin_fabsf(accumulator), plain = accumulator;
  for (int k = 0; k < GROUP; k++) {
    products[k] = a[k] * b[k];  // exact: two halves have 22 bits
    plain += products[k];
    float size = __builtin_fabsf(products[k]);
    largest = size > largest ? size : largest;
  }
  if (!__builtin_isfinite(plain) || largest == 0) return plain;
  Bits exponent = __builtin_bit_cast(Bits, double(largest)) >> 52;
  double unit = __builtin_bit_cast(double, (exponent - 23) << 52), scale = 1 / unit;
  int units = int(accumulator * scale);
  for (int k = 0; k < GROUP; k++) units += int(products[k] * scale);
  constexpr Bits BEYOND_FLOAT = (Bits(1) << 29) - 1;
  return __builtin_bit_cast(double, __builtin_bit_cast(Bits, units * unit) & ~BEYOND_FLOAT);
}

static void mma_f16(const Fragments* lanes) {
  float A[16][16], B[8][16];  // B is transposed
  for (int l = 0; l < 32; l++) {
    int g = l / 4, t = l % 4;
    auto *a = (const unsigned short*)lanes[l].a, *b = (const unsigned short*)lanes[l].b;
    for (int i = 0; i < 8; i++) A[g + 8 * (i / 2 % 2)][2 * t + i % 2 + 8 * (i / 4)] = from_half(a[i]);
    for (int i = 0; i < 4; i++) B[g][2 * t + i % 2 + 8 * (i / 2)] = from_half(b[i]);
  }
  for (int l = 0; l < 32; l++)
    for (int i = 0; i < 4; i++) {
      float& c = ((float*)lanes[l].out)[i];
      for (int k = 0; k < 16; k += GROUP) c = add_truncating(c, A[l / 4 + 8 * (i / 2)] + k, B[2 * (l % 4) + i % 2] + k);
    }
}

static void mma_f64(const Fragments* lanes) {
  for (int l = 0; l < 32; l++)
    for (int i = 0; i < 2; i++) {
      double& c = ((double*)lanes[l].out)[i];
      int row = l / 4, column = 2 * (l % 4) + i;
      for (int k = 0; k < 4; k++)
        c = __builtin_fma(*(const double*)lanes[4 * row + k].a, *(const double*)lanes[4 * column + k].b, c);
    }
}

static void ldmatrix_x4(const Fragments* lanes) {
  for (int l = 0; l < 32; l++)
    for (int i = 0; i < 4; i++) ((unsigned*)lanes[l].out)[i] = ((const unsigned*)lanes[8 * i + l / 4].a)[l % 4];
}

void run_matrix_op(WarpOp op, const Fragments* lanes) {
  (op == WarpOp::MMA_F16 ? mma_f16 : op == WarpOp::MMA_F64 ? mma_f64 : ldmatrix_x4)(lanes);
}
}  // namespace emu
