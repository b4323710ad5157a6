// CUDA's built-ins for g++. One that is missing here is a compile error: add it.
// __global__ and __shared__ stay undefined, for compiler.py to find after preprocessing.
#pragma once
#include <math.h>

#include <type_traits>

#include "emulator.h"

#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __align__(n) __attribute__((aligned(n)))
#define __launch_bounds__(threads, ...) BOUND_BEGIN threads BOUND_END
#define EMU_UNCHECKED __attribute__((no_sanitize("thread"), noinline))

// The runtime rewrites these between threads. They are constant to any one thread, and saying so
// keeps the access checks off them.
extern "C" const dim3 threadIdx, blockIdx, blockDim, gridDim;
extern "C" const int laneIdx;
constexpr int warpSize = emu::WARP;

namespace emu {

template <class To, class From>
To reinterpret(From value) {
    return __builtin_bit_cast(To, value);
}

template <class T>
T shuffle_value(unsigned mask, T value, int source) {
    using Bits = std::conditional_t<sizeof(T) == 8, unsigned long long,
                                    std::conditional_t<sizeof(T) == 4, unsigned, unsigned short>>;
    if constexpr (sizeof(T) == 1)
        return T(shuffle(mask, value, source));
    else
        return reinterpret<T>(Bits(shuffle(mask, reinterpret<Bits>(value), source)));
}

template <class Variables>
Variables& shared_variables(const char* name) {
    static char key;
    return *static_cast<Variables*>(
        static_shared(&key, sizeof(Variables), alignof(Variables), name));
}

}  // namespace emu

// Vector types

#define EMU_VECTORS(name, T)                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMU_VECTORS(uchar, unsigned char)
EMU_VECTORS(short, short)
EMU_VECTORS(ushort, unsigned short)
EMU_VECTORS(int, int)
EMU_VECTORS(uint, unsigned)
EMU_VECTORS(longlong, long long)
EMU_VECTORS(ulonglong, unsigned long long)
EMU_VECTORS(float, float)
EMU_VECTORS(double, double)

// Barriers, votes and shuffles

#define __syncthreads() emu::barrier(__LINE__)
inline void __syncwarp(unsigned mask = emu::ALL_LANES) { emu::sync_warp(mask); }

inline unsigned __ballot_sync(unsigned mask, int vote) { return emu::ballot(mask, vote); }
inline int __any_sync(unsigned mask, int vote) { return emu::ballot(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return emu::ballot(mask, !vote) == 0; }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
    return emu::shuffle_value(mask, value, (laneIdx & -width) + (lane & (width - 1)));
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int delta, int width = warpSize) {
    return emu::shuffle_value(mask, value, laneIdx % width >= delta ? laneIdx - delta : laneIdx);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, int delta, int width = warpSize) {
    const bool in_group = laneIdx % width + delta < width;
    return emu::shuffle_value(mask, value, in_group ? laneIdx + delta : laneIdx);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
    const int partner = laneIdx ^ flip;
    return emu::shuffle_value(mask, value, partner / width <= laneIdx / width ? partner : laneIdx);
}

// Atomics. Threads never overlap, so only the race check needs telling.

#define EMU_ATOMIC(name, updated)                                            \
    template <class T>                                                       \
    EMU_UNCHECKED T name(T* address, std::common_type_t<T> value) {          \
        emu::check_atomic(address, sizeof(T), __builtin_return_address(0));  \
        const T old = *address;                                              \
        *address = updated;                                                  \
        return old;                                                          \
    }
EMU_ATOMIC(atomicAdd, old + value)
EMU_ATOMIC(atomicSub, old - value)
EMU_ATOMIC(atomicExch, value)
EMU_ATOMIC(atomicMin, value < old ? value : old)
EMU_ATOMIC(atomicMax, value > old ? value : old)
EMU_ATOMIC(atomicAnd, old & value)
EMU_ATOMIC(atomicOr, old | value)

template <class T>
EMU_UNCHECKED T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
    emu::check_atomic(address, sizeof(T), __builtin_return_address(0));
    const T old = *address;
    if (old == expected) *address = value;
    return old;
}

// Integers and bits

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }

inline int __float_as_int(float x) { return emu::reinterpret<int>(x); }
inline unsigned __float_as_uint(float x) { return emu::reinterpret<unsigned>(x); }
inline float __int_as_float(int x) { return emu::reinterpret<float>(x); }
inline float __uint_as_float(unsigned x) { return emu::reinterpret<float>(x); }
inline long long __double_as_longlong(double x) { return emu::reinterpret<long long>(x); }
inline double __longlong_as_double(long long x) { return emu::reinterpret<double>(x); }

// Arithmetic. The fast intrinsics are as exact as the host's functions.

inline int __float2int_rn(float x) { return lrintf(x); }
inline long long __float2ll_rn(float x) { return llrintf(x); }
inline long long __double2ll_rn(double x) { return llrint(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
// glibc declares these names without exporting them.
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf

inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fsub_rn(float x, float y) { return x - y; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline double __dadd_rn(double x, double y) { return x + y; }
inline double __dsub_rn(double x, double y) { return x - y; }
inline double __dmul_rn(double x, double y) { return x * y; }

template <class A, class B, class T = std::common_type_t<A, B>>
T min(A a, B b) {
    return T(b) < T(a) || a != a ? T(b) : T(a);
}
template <class A, class B, class T = std::common_type_t<A, B>>
T max(A a, B b) {
    return T(b) > T(a) || a != a ? T(b) : T(a);
}

template <class T>
T __ldg(const T* address) {
    return *address;
}
