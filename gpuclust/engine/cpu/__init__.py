"""The primitives on the CPU: Numba loops with explicit SIMD, run on one thread pool."""
