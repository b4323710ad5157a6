// Tensor cores: 16 x 16 x 16, half in and float out. Which lane holds which element differs from
// the hardware, so a kernel that relies on that undocumented layout gives wrong answers here.
#pragma once
#include "cuda_fp16.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment;

template <class Use, class Layout>
struct fragment<Use, 16, 16, 16, half, Layout> {
    float share[emu::TILE_SHARE];
};

template <>
struct fragment<accumulator, 16, 16, 16, float> {
    static constexpr int num_elements = emu::TILE_SHARE;
    float x[num_elements];
};

template <class Use, class Layout>
using Operand = fragment<Use, 16, 16, 16, half, Layout>;
using Sum = fragment<accumulator, 16, 16, 16, float>;

inline void fill_fragment(Sum& sum, float value) {
    for (float& element : sum.x) element = value;
}

template <class Use, class Layout>
void load_matrix_sync(Operand<Use, Layout>& operand, const half* start, unsigned ld) {
    emu::load_tile(operand.share, {start, ld, sizeof(half), std::is_same_v<Layout, row_major>});
}

inline void load_matrix_sync(Sum& sum, const float* start, unsigned ld, layout_t layout) {
    emu::load_tile(sum.x, {start, ld, sizeof(float), layout == mem_row_major});
}

inline void store_matrix_sync(float* start, const Sum& sum, unsigned ld, layout_t layout) {
    emu::store_tile(sum.x, {start, ld, sizeof(float), layout == mem_row_major});
}

template <class LayoutA, class LayoutB>
void mma_sync(Sum& d, const Operand<matrix_a, LayoutA>& a, const Operand<matrix_b, LayoutB>& b,
              const Sum& c) {
    emu::multiply_tiles(d.x, a.share, b.share, c.x);
}

}  // namespace nvcuda::wmma
