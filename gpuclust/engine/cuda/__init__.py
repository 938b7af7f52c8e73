"""The CUDA device. Its modules are the only ones that import CuPy."""
