// All inline PTX: one function per instruction, each with its twin for the emulator (CUDA_EMU).
//
// In the layouts, g = lane / 4 and t = lane % 4, and elements are (row, column) in register order.
// Two halves share a register, the first in the low 16 bits.
#pragma once
#include <cuda_fp16.h>

#ifdef CUDA_EMU
#define PTX_SM75 EMU_INLINE
#define PTX_SM80 EMU_SM80
#else
#define PTX_SM75 __device__ __forceinline__
#define PTX_SM80 __device__ __forceinline__
#endif

// C (16 x 8, float) += A (16 x 16, half) B (16 x 8, half), by a whole warp. Additions truncate.
//   a: (g, 2t..2t+1), (g+8, 2t..2t+1), (g, 2t+8..2t+9), (g+8, 2t+8..2t+9)
//   b: (2t..2t+1, g), (2t+8..2t+9, g)
//   c: (g, 2t), (g, 2t+1), (g+8, 2t), (g+8, 2t+1)
PTX_SM80 void mma_f16(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
#ifdef CUDA_EMU
  emu::matrix_call(emu::WarpOp::MMA_F16, c, a, b);
#else
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
               "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}

// C (8 x 8) += A (8 x 4) B (4 x 8) in float64, by a whole warp.
//   a: (g, t)    b: (t, g)    c: (g, 2t), (g, 2t+1)
PTX_SM80 void mma_f64(double (&c)[2], double a, double b) {
#ifdef CUDA_EMU
  emu::matrix_call(emu::WarpOp::MMA_F64, c, &a, &b);
#else
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+d"(c[0]), "+d"(c[1])
               : "d"(a), "d"(b));
#endif
}

// Two of those with one B. Hopper's float64 tensor cores reach their full rate only in this shape.
PTX_SM80 void mma_f64_pair(double (&c0)[2], double (&c1)[2], double a0, double a1, double b) {
#if defined(CUDA_EMU) || __CUDA_ARCH__ < 900
  mma_f64(c0, a0, b);
  mma_f64(c1, a1, b);
#else
  asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
               : "+d"(c0[0]), "+d"(c0[1]), "+d"(c1[0]), "+d"(c1[1])
               : "d"(a0), "d"(a1), "d"(b));
#endif
}

// A warp loads four 8 x 8 matrices of halves from shared memory. Lanes 8i..8i+7 give the 16-byte-aligned
// rows of matrix i, and r[i] receives its elements (g, 2t..2t+1).
PTX_SM75 void ldmatrix_x4(unsigned (&r)[4], const void* row) {
#ifdef CUDA_EMU
  emu::matrix_call(emu::WarpOp::LDMATRIX, r, row, nullptr);
#else
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"((unsigned)__cvta_generic_to_shared(row))
               : "memory");
#endif
}

// Starts copying 16 aligned bytes. The target is undefined until a wait covers the copy's group.
PTX_SM80 void cp_async16(void* shared, const void* global) {
#ifdef CUDA_EMU
  emu::async_copy16(shared, global);
#else
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"((unsigned)__cvta_generic_to_shared(shared)), "l"(__cvta_generic_to_global(global))
               : "memory");
#endif
}

// Closes this thread's group of copies, which may be empty.
PTX_SM80 void cp_async_commit() {
#ifdef CUDA_EMU
  emu::async_commit();
#else
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's latest N groups. Other threads see the data only after a barrier.
template <int N> PTX_SM80 void cp_async_wait() {
#ifdef CUDA_EMU
  emu::async_wait(N);
#else
  asm volatile("cp.async.wait_group %0;" : : "n"(N) : "memory");
#endif
}

// The exact float64 value. CuPy compiles with -ftz=true, under which a plain conversion flushes denormals.
PTX_SM75 double widen(float value) {
#ifdef CUDA_EMU
  int bits = __float_as_int(value), magnitude = bits & 0x7fffffff;
  return magnitude && magnitude < 0x00800000 ? (bits < 0 ? -magnitude : magnitude) * 0x1p-149 : value;
#else
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
#endif
}

// (a & b) | c as one instruction. Written in C++ with two constants, it compiles to two.
PTX_SM75 unsigned and_or(unsigned a, unsigned b, unsigned c) {
#ifdef CUDA_EMU
  return (a & b) | c;
#else
  unsigned result;
  asm("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(result) : "r"(a), "r"(b), "r"(c));  // (0xF0 & 0xCC) | 0xAA
  return result;
#endif
}
