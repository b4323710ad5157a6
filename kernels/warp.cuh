// Helpers for kernels in which a warp, not a thread, takes one piece of work.

using int64 = long long;
using uint64 = unsigned long long;

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

__device__ inline float infinity() { return __int_as_float(0x7f800000); }

__device__ inline int64 thread_index() { return (int64)blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline int64 warp_index() { return thread_index() / WARP; }

__device__ inline int lane_index() { return threadIdx.x % WARP; }

// Every lane gets the sum over the lanes that lie a multiple of `stride` away.
template <class T>
__device__ inline T warp_sum(T value, int stride = 1) {
    for (int gap = WARP / 2; gap >= stride; gap /= 2) value += __shfl_xor_sync(ALL_LANES, value, gap);
    return value;
}

// Integer sums come out the same in any order. CUDA has only the unsigned form, which wraps alike.
__device__ inline void atomic_add(int64* target, int64 value) {
    atomicAdd(reinterpret_cast<uint64*>(target), (uint64)value);
}
