"""The CPU backend: serial Numba kernels on a pool of threads."""
