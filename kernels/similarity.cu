// Tiles of the weighted H·Hᵀ, reduced as they are made.
//
// Queries lie in panels of 128, feature by feature. A warp takes a run of 32 sparse rows (x) and
// one panel (y), four queries a lane, so each entry of a row costs one coalesced 512-byte load.
// A row of H has M entries of K, which makes this K/M times less work than a dense product.
// Similarities are not negative, so their bits order as integers and integer atomics apply.

#include "warp.cuh"

constexpr int PANEL = 128;
constexpr int RUN = 32;
constexpr int MEAN = 0, MAX = 1;

struct Tile {
    const float* data;
    const int* indices;
    const int64 *starts, *stops;
    const float *row_totals, *panels, *query_totals;
    int64 n_features;
    const float* measure;  // the fields of `Measure`

    __device__ static int first_query() { return blockIdx.y * PANEL + lane_index() * 4; }

    __device__ void similarities(int64 row, float (&out)[4]) const {
        const float4* panel = reinterpret_cast<const float4*>(panels + blockIdx.y * n_features * PANEL);
        out[0] = out[1] = out[2] = out[3] = 0;
#pragma unroll 4
        for (int64 entry = starts[row], stop = stops[row]; entry < stop; ++entry) {
            const float4 four = panel[(int64)indices[entry] * WARP + lane_index()];
            const float value = data[entry];
            out[0] += value * four.x, out[1] += value * four.y;
            out[2] += value * four.z, out[3] += value * four.w;
        }
        if (measure[0] == 0) return;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            if (out[i] == 0) continue;
            const float a = row_totals[row], b = query_totals[first_query() + i];
            const float shared = floorf(out[i] / measure[4]), product = out[i] - shared * measure[4];
            const float divisor = measure[1] * (a + b) + measure[2] * product + measure[3] * shared;
            out[i] = product / divisor;
        }
    }
};

// `best` starts at zero. It packs the similarity above the row's complement: the first row wins ties.
extern "C" __global__ void best_neighbours(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops,
    const float* __restrict__ row_totals, const int* __restrict__ row_groups, int64 n_rows,
    const float* __restrict__ panels, const float* __restrict__ query_totals,
    const int* __restrict__ query_groups, int n_queries, int64 n_features,
    const float* __restrict__ measure, uint64* best) {
    const Tile tile{data, indices, starts, stops, row_totals, panels, query_totals, n_features, measure};
    const int first = Tile::first_query();
    if (first >= n_queries) return;
    float highest[4] = {}, values[4];
    unsigned nearest[4] = {};
    int groups[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) groups[i] = query_groups[min(first + i, n_queries - 1)];
    for (int64 row = warp_index() * RUN, stop = min(row + RUN, n_rows); row < stop; ++row) {
        tile.similarities(row, values);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            if (values[i] > highest[i] && row_groups[row] != groups[i]) highest[i] = values[i], nearest[i] = row;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i)
        if (highest[i] > 0) atomicMax(best + first + i, (uint64)__float_as_uint(highest[i]) << 32 | ~nearest[i]);
}

// Rows are pooled in registers until their group ends. Means go to `sums` in units of 2⁻⁶²;
// maxima and minima go straight to `out`.
extern "C" __global__ void pool_similarities(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops,
    const float* __restrict__ row_totals, const int* __restrict__ row_groups, int64 n_rows,
    const float* __restrict__ panels, const float* __restrict__ query_totals,
    const int* __restrict__ query_groups, int n_queries, int64 n_features,
    const float* __restrict__ measure, const float* __restrict__ row_shares,
    const float* __restrict__ query_shares, int pooling, int64 n_row_groups, int64* sums,
    float* out) {
    const Tile tile{data, indices, starts, stops, row_totals, panels, query_totals, n_features, measure};
    const int first = Tile::first_query();
    if (first >= n_queries) return;
    const float neutral = pooling <= MAX ? 0 : infinity();
    float pooled[4] = {neutral, neutral, neutral, neutral}, values[4];
    for (int64 row = warp_index() * RUN, stop = min(row + RUN, n_rows); row < stop; ++row) {
        tile.similarities(row, values);
        const bool ends_group = row + 1 == stop || row_groups[row + 1] != row_groups[row];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            pooled[i] = pooling == MEAN  ? pooled[i] + row_shares[row] * values[i]
                        : pooling == MAX ? fmaxf(pooled[i], values[i])
                                         : fminf(pooled[i], values[i]);
            if (!ends_group || first + i >= n_queries || pooled[i] == neutral) continue;
            const int64 cell = query_groups[first + i] * n_row_groups + row_groups[row];
            if (pooling == MEAN) atomic_add(sums + cell, (int64)(pooled[i] * query_shares[first + i] * 0x1p62f));
            else if (pooling == MAX) atomicMax(reinterpret_cast<int*>(out + cell), __float_as_int(pooled[i]));
            else atomicMin(reinterpret_cast<int*>(out + cell), __float_as_int(pooled[i]));
            pooled[i] = neutral;
        }
    }
}
