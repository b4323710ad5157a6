"""The CUDA backend: raw kernels launched through CuPy."""
