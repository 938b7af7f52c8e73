// Exact sums of products of doubles, as long fixed-point numbers (Kulisch's accumulator).
//
// Limb j counts units of 2^(bottom + j * bits) in a 64-bit word whose spare bits take the carries of all
// rows, so limbs never talk to each other. Integer addition commutes: atomics give the same bits in any
// order, and a term that is added and later subtracted leaves no trace.
#pragma once
#include "teams.cuh"

// (high 2^64 + low) 2^exponent, with a sign.
struct Term {
  Word high, low;
  int exponent;
  bool negative;

  static __device__ __forceinline__ Term of(double value) {
    Word bits = __double_as_longlong(value), fraction = bits & ((1ull << 52) - 1);
    int biased = bits >> 52 & 0x7ff;
    return {0, biased ? fraction | 1ull << 52 : fraction, max(biased, 1) - 1075, bits >> 63 != 0};
  }

  // Both factors must have high == 0.
  __device__ __forceinline__ Term times(Term other) const {
    return {__umul64hi(low, other.low), low * other.low, exponent + other.exponent, negative != other.negative};
  }

  // The `bits` binary digits from 2^position upwards, with the term's sign.
  __device__ __forceinline__ long long digit(int position, int bits) const {
    int shift = position - exponent;
    if (shift <= -bits || shift >= 128) return 0;
    Word moved = shift <= 0 ? low << -shift : shift < 64 ? low >> shift | high << (64 - shift) : high >> (shift - 64);
    long long magnitude = moved & ((1ull << bits) - 1);
    return negative ? -magnitude : magnitude;
  }
};

// Shared memory adds 32 bits natively, and 64 by a compare-and-swap loop that repeats for every rival.
// Whoever wraps the low half carries, so the word is right once all have added.
__device__ __forceinline__ void add_by_halves(Word* word, Word amount) {
  unsigned *halves = (unsigned*)word, low = (unsigned)amount, high = amount >> 32;
  if (low) high += atomicAdd(halves, low) + low < low;
  if (high) atomicAdd(halves + 1, high);
}

// The host chooses these so that every term fits: sums.py.
struct FixedPoint {
  int bottom, n_limbs, bits;

  __device__ __forceinline__ int position(int limb) const { return bottom + limb * bits; }

  template <bool IN_SHARED = false>
  __device__ __forceinline__ void add(Word* limbs, Index stride, Term term, bool subtract) const {
    for (int limb = 0; limb < n_limbs; limb++) {
      long long digit = term.digit(position(limb), bits);
      Word amount = subtract ? -digit : digit;
      if (IN_SHARED) add_by_halves(&limbs[limb * stride], amount);
      else if (amount) atomicAdd(&limbs[limb * stride], amount);
    }
  }

  // Rounds the sum of limb(j) 2^position(j) over [begin, end). Carrying into digits of either sign
  // leaves nothing to cancel, so the result is right to rounding, and 0 only if the sum is.
  template <class Limb>
  __device__ __forceinline__ double round(int begin, int end, Limb limb) const {
    double sum = 0;
    long long carry = 0;
    for (int j = begin; j < end || carry; j++) {
      long long value = carry + (j < end ? limb(j) : 0);
      carry = (value + (1ll << (bits - 1))) >> bits;
      sum += ldexp((double)(value - carry * (1ll << bits)), position(j));
    }
    return sum;
  }
};
