"""What all Numba kernels share: the JIT wrapper, the thread pool and vectorised arithmetic."""
