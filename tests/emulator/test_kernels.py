"""Correct kernels give the right answers, on the emulator as on a real GPU."""

import numpy as np
import pytest

SOURCE = r"""
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

template <class T>
__device__ T block_sum(T value) {
    __shared__ T partial[32], total;
    for (int step = 16; step; step /= 2) value += __shfl_down_sync(~0u, value, step);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
        total = 0;
        for (int warp = 0; warp < blockDim.x / 32; ++warp) total += partial[warp];
    }
    __syncthreads();
    return total;
}

extern "C" __global__ void __launch_bounds__(128)
sums(const float4* x, double* sum, unsigned long long* positive) {
    const float4 v = __ldg(x + blockIdx.x * blockDim.x + threadIdx.x);
    const double total = block_sum<double>(v.x + v.y + v.z + v.w);
    const int count = block_sum((v.x > 0) + (v.y > 0) + (v.z > 0) + (v.w > 0));
    if (threadIdx.x == 0) {
        atomicAdd(sum, total);
        atomicAdd(positive, count);
    }
}

extern "C" __global__ void lanes(int* out) {
    const int lane = threadIdx.x;
    out[lane] = __shfl_sync(~0u, lane, 3, 8);
    out[32 + lane] = __shfl_up_sync(~0u, lane, 2, 16);
    out[64 + lane] = __shfl_xor_sync(~0u, lane, 5);
    const unsigned odd = __ballot_sync(~0u, lane % 2);
    out[96 + lane] = lane % 2 ? __popc(__ballot_sync(odd, lane < 10)) : __all_sync(~odd, lane < 31);
}

extern "C" __global__ void reverse(short* x) {
    extern __shared__ __align__(16) unsigned char bytes[];
    short* copy = reinterpret_cast<short*>(bytes);
    copy[threadIdx.x] = x[threadIdx.x];
    __syncwarp();
    x[threadIdx.x] = copy[31 - threadIdx.x];
}

extern "C" __global__ void raise_flag(int* flag) { *(volatile int*)flag = 1; }

extern "C" __global__ void twice_a_bt(const float* a, const __half* b, float* out, int depth) {
    __shared__ alignas(32) __half tile[16][24];
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    for (int k = 0; k < depth; k += 16) {
        for (int i = threadIdx.x; i < 256; i += 32)
            tile[i / 16][i % 16] = __float2half(a[i / 16 * depth + k + i % 16]);
        __syncthreads();
        wmma::load_matrix_sync(left, &tile[0][0], 24);
        wmma::load_matrix_sync(right, b + k, depth);
        wmma::mma_sync(sum, left, right, sum);
        __syncthreads();
    }
    for (int i = 0; i < sum.num_elements; ++i) sum.x[i] *= 2;
    wmma::store_matrix_sync(out, sum, 16, wmma::mem_row_major);
}
"""


@pytest.fixture
def cp(cuda):
    import cupy

    return cupy


@pytest.fixture
def kernel(cp):
    return cp.RawModule(code=SOURCE, options=("--std=c++17",)).get_function


def test_block_reductions_and_atomics(cp, kernel):
    x = np.random.default_rng(0).integers(-9, 9, 3 * 128 * 4).astype(np.float32)
    total, positive = cp.zeros(1), cp.zeros(1, np.uint64)
    kernel("sums")((3,), (128,), (cp.asarray(x), total, positive))
    assert (total.item(), positive.item()) == (x.sum(), (x > 0).sum())


def test_shuffles_and_votes(cp, kernel):
    out = cp.empty((4, 32), np.int32)
    kernel("lanes")((1,), (32,), (out,))
    lane = np.arange(32)
    expected = [
        lane // 8 * 8 + 3,
        np.where(lane % 16 >= 2, lane - 2, lane),
        lane ^ 5,
        np.where(lane % 2, 5, 1),
    ]
    np.testing.assert_array_equal(out.get(), expected)


def test_dynamic_shared_memory_ordered_by_syncwarp(cp, kernel):
    x = cp.arange(32, dtype=np.int16)
    kernel("reverse")((1,), (32,), (x,), shared_mem=64)
    np.testing.assert_array_equal(x.get(), np.arange(32)[::-1])


def test_volatile_marks_a_race_as_meant(cp, kernel):
    flag = cp.zeros(1, np.int32)
    kernel("raise_flag")((2,), (64,), (flag,))
    assert flag.item() == 1


def test_tensor_core_product(cp, kernel):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 16, 48))
    out = cp.empty((16, 16), np.float32)
    args = (cp.asarray(a, np.float32), cp.asarray(b, np.float16), out, np.int32(48))
    kernel("twice_a_bt")((1,), (32,), args)
    np.testing.assert_array_equal(out.get(), 2 * a @ b.T)
