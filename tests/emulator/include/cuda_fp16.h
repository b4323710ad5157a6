// Half precision as a storage type: arithmetic goes through float.
#pragma once

struct __half {
    _Float16 value;
    __half() = default;
    __half(float x) : value(x) {}
    operator float() const { return value; }
};
using half = __half;

struct alignas(4) __half2 {
    __half x, y;
};
using half2 = __half2;

inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline float __half2float(__half x) { return x; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
inline __half __ushort_as_half(unsigned short x) { return emu::reinterpret<__half>(x); }
inline unsigned short __half_as_ushort(__half x) { return emu::reinterpret<unsigned short>(x); }
