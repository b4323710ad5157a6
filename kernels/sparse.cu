// Products of sparse rows. No atomics, so that sums repeat exactly.

#include "warp.cuh"

// A block adds the rows of one group in turn into its row of `out`, which starts at zero.
// With one row of H a group, that writes the one-hot matrix.
extern "C" __global__ void sum_rows(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops,
    const float* __restrict__ scales, const int64* __restrict__ bounds, int64 n_columns,
    float* out) {
    float* sums = out + blockIdx.x * n_columns;
    for (int64 row = bounds[blockIdx.x]; row < bounds[blockIdx.x + 1]; ++row) {
        for (int64 entry = starts[row] + threadIdx.x; entry < stops[row]; entry += blockDim.x)
            sums[indices[entry]] += scales[row] * data[entry];
        __syncthreads();
    }
}

// A warp takes one dense row, 32 columns at a time, and packs its positive entries in order.
extern "C" __global__ void store_rows(
    const float* __restrict__ dense, int64 n_rows, int n_columns, const int64* __restrict__ places,
    const int64* __restrict__ targets, float* __restrict__ data, int* __restrict__ indices,
    int64* __restrict__ starts, int64* __restrict__ stops, int* __restrict__ lengths) {
    const int64 row = warp_index();
    if (row >= n_rows) return;
    int64 end = places[row];
    for (int first = 0; first < n_columns; first += WARP) {
        const int column = first + lane_index();
        const float value = column < n_columns ? dense[row * n_columns + column] : 0;
        const unsigned kept = __ballot_sync(ALL_LANES, value > 0);
        const int64 at = end + __popc(kept & ((1u << lane_index()) - 1));
        if (value > 0) data[at] = value, indices[at] = column;
        end += __popc(kept);
    }
    if (lane_index() > 0) return;
    starts[targets[row]] = places[row], stops[targets[row]] = end;
    lengths[row] = end - places[row];
}

// A warp takes one row (x) and `span` columns (y), a power of two up to 32. Where the dense side
// is narrow, the spare lanes share out the row's entries.
extern "C" __global__ void sparse_product(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops, int64 n_rows,
    const double* __restrict__ dense, int64 width, int span, double* __restrict__ out) {
    const int64 row = warp_index(), column = (int64)blockIdx.y * span + lane_index() % span;
    if (row >= n_rows) return;
    double sum = 0;
    if (column < width) {
#pragma unroll 4
        for (int64 entry = starts[row] + lane_index() / span; entry < stops[row]; entry += WARP / span)
            sum += data[entry] * dense[indices[entry] * width + column];
    }
    sum = warp_sum(sum, span);
    if (column < width && lane_index() < span) out[row * width + column] = sum;
}
