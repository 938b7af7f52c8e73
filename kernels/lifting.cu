// Writes the operands of lifting.cuh. A vector has n_terms entries, and zeros up to `width`.
#include "frame.cuh"
#include "lifting.cuh"

constexpr float TYPICAL = 4;          // a typical framed coordinate, as shortlist.py arranges
constexpr float PER_PRODUCT = 0.125;  // scales z_a z_b, which then fits up to 128 times the typical size
constexpr float MATRIX_NORM = 0x1p14f;

// What an addition chain of this width can lose, as a share of the sum of its terms' magnitudes. That is
// tensor_filter.cuh's allowance for truncation, with room for the float32 steps before and after.
__device__ __forceinline__ float summing_error(int width) { return (2 * width + 16) * 0x1p-23f; }

// The error of a dot product is at most this times the two vectors' extents.
__device__ __forceinline__ float product_error(int width) { return 1.125f * (0x1p-10f + 3 * summing_error(width)); }

// A length so padded that rounding and flushing move the vector by at most 2^-11 of it.
__device__ __forceinline__ float extent(float length, float n_entries) { return length + sqrtf(n_entries) / 8; }

// The features that QUADRATIC multiplies in its term d + index: d squares, or all d * d pairs.
struct Product {
  int a, b;

  __device__ __forceinline__ Product(int index, int d, int n_terms) : a(index), b(index) {
    if (n_terms > 2 * d) a = index / d, b = index % d;
  }
};

// halves is (n, width). A team owns one row.
template <class T>
__global__ void __launch_bounds__(BLOCK, 4)
lift_rows(const T* __restrict__ X, int n, int d, int team_size, const double* __restrict__ origin,
          const double* __restrict__ zooms, int form, int n_terms, int width, __half* __restrict__ halves,
          float* __restrict__ facts, int pitch) {
  Team team(team_size);
  Index row = team.in_grid();
  if (row >= n) return;
  auto z = [&](int feature) { return (float)((widen(X[row * d + feature]) - origin[feature]) * zooms[feature]); };
  float sq_length = 0;
  auto write = [&](int term, float value) {
    bool fits = fabsf(value) <= HALF_BOX;
    halves[row * width + term] = flushed_half(fits ? value : 0.0f);
    sq_length += fits ? value * value : infinity();
  };
#pragma unroll 4
  for (int feature = team.lane; feature < d; feature += team.size) {
    float value = z(feature);
    write(feature, value);
    if (n_terms == 2 * d) write(d + feature, value * value * PER_PRODUCT);
  }
#pragma unroll 1
  for (int term = (n_terms == 2 * d ? n_terms : d) + team.lane; term < width; term += team.size) {
    Product product(term - d, d, n_terms);
    write(term, term < n_terms ? z(product.a) * z(product.b) * PER_PRODUCT : 0.0f);
  }
  sq_length = team.sum(sq_length);
  if (team.lane != 0) return;
  float size = extent(sqrtf(sq_length), n_terms), error = product_error(width);
  if (form == WHITENED) {
    facts[LOWER * pitch + row] = 0;
    facts[UPPER * pitch + row] = error * size * extent(MATRIX_NORM, (float)d * d);
    return;
  }
  float bias = form == ROUND && sq_length < infinity() ? -sq_length / 2 : 0, slack = error * size * size / 2;
  facts[LOWER * pitch + row] = bias - slack;
  facts[UPPER * pitch + row] = bias + slack;
}

// One Gaussian in the frame. Its whitener is a (d, d) triangle, a diagonal, or for ROUND one number.
struct Component {
  const double *center, *whitener, *origin, *zooms;
  int d, n_terms, form;
  bool triangular;

  __device__ __forceinline__ double mean(int feature) const { return (center[feature] - origin[feature]) * zooms[feature]; }
  __device__ __forceinline__ double entry(int row, int feature) const {
    if (!triangular) return whitener[form == ROUND ? 0 : feature] / zooms[feature];
    return row < d && feature <= row ? whitener[start_of(row, d) + feature] / zooms[feature] : 0.0;
  }
  __device__ __forceinline__ double precision(int a, int b) const {
    double sum = 0;
#pragma unroll 1
    for (int row = max(a, b); row < (triangular ? d : a + 1); row++) sum += entry(row, a) * entry(row, b);
    return sum;
  }
  // P m for a term under d, and then the factors of the products.
  __device__ __forceinline__ double coefficient(int term) const {
    if (term >= d) {
      Product product(term - d, d, n_terms);
      return precision(product.a, product.b) / (-2 * PER_PRODUCT);
    }
    double sum = 0;
#pragma unroll 1
    for (int b = triangular ? 0 : term; b < (triangular ? d : term + 1); b++) sum += precision(term, b) * mean(b);
    return sum;
  }
};

struct Facts {
  float of[4];

  // Every pair of such a component is marked; none is if it is padding or has no weight.
  static __device__ __forceinline__ Facts unknown(bool absent) {
    return {{-infinity(), absent ? -infinity() : infinity(), 1, 0}};
  }
};

__device__ __forceinline__ bool is_usable(double gain, double offset, double sq_mean) {
  return gain >= 0x1p-60 && gain <= 0x1p60 && fabs(offset) <= 0x1p60 && sq_mean <= HALF_BOX * HALF_BOX;
}

// The gain gives a QUADRATIC column a typical row's length, where the sum of two slacks is tightest.
__device__ __forceinline__ Facts lift_column(const Component& c, double offset, double sq_mean, int width, __half* column) {
  double sq_norm = 0, sq_whitened_mean = 0;
#pragma unroll 1
  for (int term = threadIdx.x; term < c.n_terms; term += blockDim.x) {
    double value = c.coefficient(term);
    sq_norm += value * value;
    if (term < c.d) sq_whitened_mean += value * c.mean(term);
  }
  double norm = sqrt(block_sum(sq_norm)), depth = block_sum(sq_whitened_mean) / 2;
  double gain = c.form == ROUND ? c.precision(0, 0) : norm / (TYPICAL * sqrtf(c.n_terms));
  bool usable = is_usable(gain, offset, sq_mean);
#pragma unroll 1
  for (int term = threadIdx.x; term < width; term += blockDim.x)
    column[term] = flushed_half(usable && term < c.n_terms ? c.coefficient(term) / gain : 0.0);
  if (!usable) return Facts::unknown(offset == -infinity());
  double size = extent(norm / gain, c.n_terms), bias = (offset - depth) / gain;
  double slack = product_error(width) * size * size / 2 + 2 * summing_error(width) * (fabs(offset) + fabs(depth)) / gain;
  return {{(float)(bias - slack), (float)(bias + slack), (float)gain, 0}};
}

// matrix is (width, width), and shifts (width,) gets -A m. A warp owns a row of the matrix at a time.
__device__ __forceinline__ Facts lift_matrix(const Component& c, double offset, double sq_mean, int width, __half* matrix,
                                             float* shifts) {
  Team warp(32);
  double sq_norm = 0;
#pragma unroll 1
  for (int row = warp.in_block(); row < c.d; row += warp.per_block())
#pragma unroll 1
    for (int feature = warp.lane; feature <= row; feature += 32) sq_norm += c.entry(row, feature) * c.entry(row, feature);
  double gain = sqrt(block_sum(sq_norm)) / MATRIX_NORM, inverse = 1 / gain;
  bool usable = is_usable(gain, offset, sq_mean);
#pragma unroll 1
  for (int row = warp.in_block(); row < width; row += warp.per_block()) {
    double shift = 0;
#pragma unroll 1
    for (int feature = warp.lane; feature < width; feature += 32) {
      double value = usable ? c.entry(row, feature) * inverse : 0.0;
      matrix[start_of(row, width) + feature] = flushed_half(value);
      if (value != 0) shift -= value * c.mean(feature);
    }
    shift = warp.sum(shift);
    if (warp.lane == 0) shifts[row] = shift;
  }
  if (!usable) return Facts::unknown(offset == -infinity());
  double rounding = 0x1p-20 * fabs(offset), slack = 2 * summing_error(width) * MATRIX_NORM * sqrt(sq_mean);
  return {{(float)(offset - rounding), (float)(offset + rounding), (float)gain, (float)slack}};
}

// A block owns one of gridDim.x components, of which those from k on are padding. Component j's whitener
// starts at whiteners[j * stride]. Threads share nothing but block_sum.
__global__ void __launch_bounds__(BLOCK, 2)
lift_components(const double* means, const double* whiteners, long long stride, bool triangular, const double* offsets,
                int k, int d, const double* origin, const double* zooms, int form, int n_terms, int width,
                __half* halves, float* shifts, float* facts) {
  Index j = blockIdx.x, real = min(j, (Index)k - 1);
  Component component{means + real * d, whiteners + real * stride, origin, zooms, d, n_terms, form, triangular};
  double offset = j < k ? offsets[j] : -infinity(), sq_mean = 0;
#pragma unroll 1
  for (int feature = threadIdx.x; feature < d; feature += blockDim.x)
    sq_mean += component.mean(feature) * component.mean(feature);
  sq_mean = block_sum(sq_mean);
  Facts found = form == WHITENED
                    ? lift_matrix(component, offset, sq_mean, width, halves + j * width * width, shifts + j * width)
                    : lift_column(component, offset, sq_mean, width, halves + j * width);
  if (threadIdx.x < 4) facts[threadIdx.x * gridDim.x + j] = pick(found.of, threadIdx.x);
}
