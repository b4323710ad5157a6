"""Each of the emulator's checks fires on a planted bug."""

import numpy as np
import pytest

LOAD_TILE = "wmma::fragment<wmma::accumulator, 16, 16, 16, float> f; wmma::load_matrix_sync"
ROWS = "wmma::mem_row_major"

# Name: (the body of a kernel run by 2 blocks of 64 threads, the error it must give).
# x holds 512 zeros, fresh is unwritten, t is the thread's index and i its index in the grid.
BUGS = {
    "read_past_end": ("x[i] = x[512];", "out-of-bounds read .* byte 2048 of argument 0"),
    "write_before_start": ("x[i - 1] = 1;", "out-of-bounds write"),
    "atomic_past_end": ("atomicAdd(x + 512, 1.0f);", "out-of-bounds write"),
    "shared_index": ("__shared__ float s[63]; s[t] = 1;", "out-of-bounds"),
    "shared_pointer": ("__shared__ float s[8][8]; (&s[0][0])[t + 1] = 1;", "out-of-bounds write"),
    "dynamic_overrun": ("extern __shared__ float d[]; d[t] = 1;", "out-of-bounds .* dynamic"),
    "local_index": ("float a[4] = {}; a[t] = 1; x[i] = a[0];", "out-of-bounds array index"),
    "write_to_const": ("const_cast<float*>(fresh)[i] = 1;", "const"),
    "missing_barrier": (
        "__shared__ float s[64]; s[t] = 0; __syncthreads(); s[t] = 1; x[i] = s[t ^ 32];",
        "race on s",
    ),
    "write_after_read": (
        "__shared__ float s[64]; s[t] = 0; __syncthreads(); x[i] = s[0]; if (t == 0) s[0] = 1;",
        "race on s",
    ),
    "missing_syncwarp": (
        "__shared__ int s[64]; s[t] = t; __ballot_sync(~0u, 1); x[i] = s[t ^ 1];",
        "race on s",
    ),
    "syncwarp_across_warps": (
        "__shared__ int s[64]; s[t] = 0; __syncthreads(); s[t] = 1; __syncwarp(); x[i] = s[t^32];",
        "race on s",
    ),
    "blocks_collide": ("x[t] = i;", "race on argument 0 .* another block"),
    "atomic_and_plain": ("atomicAdd(x, 1.0f); x[i + 1] = x[0];", "race on argument 0"),
    "unwritten_shared": ("__shared__ float s[64]; x[i] = s[t];", "unwritten shared"),
    "last_blocks_shared": (
        "__shared__ float s[64]; if (blockIdx.x) s[t] = 1; x[i] = s[t];",
        "unwritten shared",
    ),
    "unwritten_global": ("x[i] = fresh[i];", "unwritten global memory in argument 1"),
    "exit_before_barrier": ("if (t < 60) __syncthreads();", "divergent barrier: 4 of 64"),
    "two_barriers": ("if (t < 32) __syncthreads();\nelse __syncthreads();", "divergent barrier"),
    "divergent_shuffle": (
        "if (t % 2) __shfl_sync(~0u, t, 1); __syncthreads();",
        "divergent warp operation",
    ),
    "exited_source": ("if (t % 32) x[i] = __shfl_sync(~0u, t, 0);", "takes no part"),
    "wrong_mask": ("__syncwarp(1);", "missing from its own mask"),
    "misaligned_vector": ("x[i + 128] = reinterpret_cast<float4*>(x + 1)->x;", "misaligned"),
    "index_overflow": ("x[i] = (i + 70000) * 70000;", "signed overflow"),
    "too_much_shared": ("__shared__ float s[12289]; s[t] = 1;", "shared memory over the limit"),
    "wmma_pointer": (f"{LOAD_TILE}(f, x + 4, 16, {ROWS});", "aligned to 32"),
    "wmma_undeclared_alignment": (
        f"__shared__ float s[256]; {LOAD_TILE}(f, s, 16, {ROWS});",
        "aligned to 32",
    ),
    "wmma_stride": (f"{LOAD_TILE}(f, x, 17, {ROWS});", "leading dimension"),
    "wmma_overrun": (f"{LOAD_TILE}(f, x, 64, {ROWS});", "out-of-bounds read"),
    "wmma_not_uniform": (f"{LOAD_TILE}(f, x + t % 2 * 8, 16, {ROWS});", "same pointer"),
    "wmma_part_warp": (f"if (t % 2) return; {LOAD_TILE}(f, x, 16, {ROWS});", "all 32 lanes"),
}

SOURCE = """
#include <mma.h>
using namespace nvcuda;
extern "C" __global__ void __launch_bounds__(256) fill(float* x, int value) { *x = value; }
""" + "".join(
    f"""
extern "C" __global__ void {name}(float* x, const float* fresh) {{
    const int t = threadIdx.x, i = blockIdx.x * 64 + t;
    {body}
}}"""
    for name, (body, _) in BUGS.items()
)


@pytest.fixture
def cp(emulated_gpu):
    import cupy

    return cupy


@pytest.fixture
def kernel(cp):
    return cp.RawModule(code=SOURCE).get_function


def raises_kernel_error(message):
    from emulator.launch import KernelError

    return pytest.raises(KernelError, match=message)


@pytest.mark.parametrize("name", BUGS)
def test_planted_bug_is_caught(cp, kernel, name):
    x = cp.zeros(512, np.float32)
    with raises_kernel_error(BUGS[name][1]):
        kernel(name)((2,), (64,), (x, cp.empty(512, np.float32)), shared_mem=128)
    kernel("fill")((1,), (1,), (x, np.int32(7)))
    assert x[0] == 7


def test_error_quotes_the_line(cp, kernel):
    with raises_kernel_error(r"line \d+: x\[i\] = x\[512\];"):
        kernel("read_past_end")((2,), (64,), (cp.zeros(512, np.float32), None))


@pytest.mark.parametrize(
    ("grid", "block", "shared_mem"),
    [
        ((0,), (1,), 0),
        ((1, 65_536), (1,), 0),
        ((1, 1, 65_536), (1,), 0),
        ((1,), (32, 9), 0),
        ((1,), (1, 1, 65), 0),
        ((1,), (1,), 48 * 1024 + 1),
    ],
)
def test_launch_limits(cp, kernel, grid, block, shared_mem):
    with raises_kernel_error("launch limits"):
        kernel("fill")(grid, block, (cp.zeros(1, np.float32), np.int32(1)), shared_mem=shared_mem)


def test_arguments_must_match_the_parameters(cp, kernel):
    x, one = cp.zeros(4, np.float32), np.int32(1)
    for args, message in [
        ((x,), "takes 2 arguments"),
        ((x, 1), "is int64, but the kernel takes int32"),
        ((x, cp.asarray(one)), "host scalar"),
        ((x.astype(float), one), "is float64, but the kernel takes float32"),
        ((x[::2], one), "C-contiguous device array"),
        ((x.get(), one), "C-contiguous device array"),
    ]:
        with raises_kernel_error(message):
            kernel("fill")((1,), (1,), args)
