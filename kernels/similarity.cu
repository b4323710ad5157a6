// Tiles of the weighted H·Hᵀ, reduced as they are made.
//
// Queries lie in panels of 128, feature by feature. A warp takes a `run` of sparse rows (x) and
// one panel (y), four queries a lane, so each entry of a row costs one coalesced 512-byte load.
// A row of H has M entries of K, which makes this K/M times less work than a dense product.
// Similarities are not negative, so their bits order as integers and integer atomics apply.

#include "warp.cuh"

constexpr int PANEL = 128;
constexpr int MEAN = 0, MAX = 1;

struct Tile {
    const float* data;
    const int* indices;
    const int64 *starts, *stops;
    const float *row_totals, *panels, *query_totals;
    int64 n_features;
    int is_ratio;  // this and the rest are the fields of `Measure`
    float per_total, per_product, per_shared, radix;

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
        if (!is_ratio) return;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            if (out[i] == 0) continue;
            const float a = row_totals[row], b = query_totals[first_query() + i];
            const float shared = floorf(out[i] / radix), product = out[i] - shared * radix;
            const float divisor = per_total * (a + b) + per_product * product + per_shared * shared;
            out[i] = product / divisor;
        }
    }
};

// A thread writes one entry of the panels, and zero beyond the last query.
extern "C" __global__ void lay_panels(
    const float* __restrict__ queries, int n_queries, int64 n_features, float* __restrict__ panels) {
    const int64 at = thread_index(), feature = at / PANEL, query = blockIdx.y * PANEL + at % PANEL;
    if (feature >= n_features) return;
    panels[blockIdx.y * n_features * PANEL + at] = query < n_queries ? queries[query * n_features + feature] : 0;
}

// `best` starts at zero. It packs the similarity above the row's complement: the first row wins ties.
__device__ inline void offer(uint64* best, float similarity, unsigned row) {
    if (similarity > 0) atomicMax(best, (uint64)__float_as_uint(similarity) << 32 | ~row);
}

extern "C" __global__ void unpack_best(
    const uint64* __restrict__ best, int64 count, float* __restrict__ values, int* __restrict__ rows) {
    const int64 at = thread_index();
    if (at < count) values[at] = __uint_as_float(best[at] >> 32), rows[at] = ~(unsigned)best[at];
}

// A block takes one row of the matrix, and a thread every 256th column.
extern "C" __global__ void row_maxima(
    const float* __restrict__ matrix, int64 n_columns, int first, uint64* best) {
    const float* values = matrix + blockIdx.x * n_columns + first;
    float highest = 0;
    unsigned nearest = 0;
#pragma unroll 4
    for (int column = threadIdx.x; column < n_columns - first; column += blockDim.x)
        if (values[column] > highest) highest = values[column], nearest = column;
    offer(best + blockIdx.x, highest, nearest);
}

extern "C" __global__ void best_neighbours(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops,
    const float* __restrict__ row_totals, const int* __restrict__ row_groups, int64 n_rows,
    const float* __restrict__ panels, const float* __restrict__ query_totals,
    const int* __restrict__ query_groups, int n_queries, int64 n_features,
    int run, int is_ratio, float per_total, float per_product, float per_shared, float radix,
    uint64* best) {
    const Tile tile{data, indices, starts, stops, row_totals, panels, query_totals, n_features,
                    is_ratio, per_total, per_product, per_shared, radix};
    const int first = Tile::first_query();
    if (first >= n_queries) return;
    float highest[4] = {}, values[4];
    unsigned nearest[4] = {};
    int groups[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) groups[i] = query_groups[min(first + i, n_queries - 1)];
    for (int64 row = warp_index() * run, stop = min(row + run, n_rows); row < stop; ++row) {
        tile.similarities(row, values);
#pragma unroll
        for (int i = 0; i < 4; ++i)
            if (values[i] > highest[i] && row_groups[row] != groups[i]) highest[i] = values[i], nearest[i] = row;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) offer(best + first + i, highest[i], nearest[i]);
}

// Rows are pooled in registers until their group ends. Means go to `sums` in units of 2⁻⁶²;
// maxima and minima go straight to `out`.
extern "C" __global__ void pool_similarities(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops,
    const float* __restrict__ row_totals, const int* __restrict__ row_groups, int64 n_rows,
    const float* __restrict__ panels, const float* __restrict__ query_totals,
    const int* __restrict__ query_groups, int n_queries, int64 n_features,
    int run, int is_ratio, float per_total, float per_product, float per_shared, float radix,
    const float* __restrict__ row_shares,
    const float* __restrict__ query_shares, int pooling, int64 n_row_groups, int64* sums,
    float* out) {
    const Tile tile{data, indices, starts, stops, row_totals, panels, query_totals, n_features,
                    is_ratio, per_total, per_product, per_shared, radix};
    const int first = Tile::first_query();
    if (first >= n_queries) return;
    const float neutral = pooling <= MAX ? 0 : infinity();
    float pooled[4] = {neutral, neutral, neutral, neutral}, values[4];
    for (int64 row = warp_index() * run, stop = min(row + run, n_rows); row < stop; ++row) {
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

extern "C" __global__ void add_means(const int64* __restrict__ sums, int64 count, float* __restrict__ out) {
    const int64 at = thread_index();
    if (at < count && sums[at] != 0) out[at] += sums[at] * 0x1p-62f;
}
