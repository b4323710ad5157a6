// Contingency tables, and sums over them. Code tables hold one partition a row.

#include "warp.cuh"

__device__ inline double xlogx(int64 x) { return x > 1 ? x * log((double)x) : 0.0; }

// A thread takes one point (x) in one partition of the left table (y) past every partition of
// the right. Points come sorted, so neighbours often fall in the same cell: the last lane of each
// such run adds the whole run's weight, which it reads off a prefix sum over the warp.
extern "C" __global__ void contingency(
    const int* __restrict__ left, const int* __restrict__ right, int n_right, int64 n,
    const int64* __restrict__ weights, int64 n_columns, int64* out) {
    const int64 point = thread_index();
    const int lane = lane_index();
    const int a = point < n ? left[blockIdx.y * n + point] : -1;
    int64 prefix = point < n ? weights[point] : 0;
    for (int gap = 1; gap < WARP; gap *= 2) {
        const int64 before = __shfl_up_sync(ALL_LANES, prefix, gap);
        if (lane >= gap) prefix += before;
    }
    for (int q = 0; q < n_right; ++q) {
        const int b = a >= 0 ? right[q * n + point] : -1;
        const int64 cell = b >= 0 ? a * n_columns + b : -1;
        const bool ends_run = __shfl_down_sync(ALL_LANES, cell, 1) != cell || lane == WARP - 1;
        const unsigned earlier_ends = __ballot_sync(ALL_LANES, ends_run) & ((1u << lane) - 1);
        const int64 counted = __shfl_sync(ALL_LANES, prefix, earlier_ends ? 31 - __clz(earlier_ends) : 0);
        if (ends_run && cell >= 0) atomic_add(out + cell, prefix - (earlier_ends ? counted : 0));
    }
}

// A thread takes one point over all pairs of partitions. `matrix` holds the last rows of a square.
extern "C" __global__ void pair_sums(
    const int* __restrict__ codes, int first, int n_partitions, int64 n,
    const double* __restrict__ matrix, int64 n_rows, int64 n_columns, double* __restrict__ out) {
    const int64 point = thread_index();
    if (point >= n) return;
    double sum = 0;
    for (int m = first; m < n_partitions; ++m) {
        const int a = codes[m * n + point];
        if (a < 0) continue;
        const double* row = matrix + (a - (n_columns - n_rows)) * n_columns;
#pragma unroll 4
        for (int q = 0; q < m; ++q) {
            const int b = codes[q * n + point];
            if (b >= 0) sum += 2 * row[b];
        }
        sum += row[a];
    }
    out[point] = sum;
}

// A thread takes one cluster and one reference partition; `owners` are the clusters' partitions.
// `out` holds the six fields of `Overlaps`.
extern "C" __global__ void overlaps(
    const int64* __restrict__ table, int64 n_rows, const int* __restrict__ owners,
    const int* __restrict__ columns, int n_references, const int64* __restrict__ sizes,
    double* __restrict__ out) {
    const int64 at = thread_index(), row = at / n_references, plane = n_rows * n_references;
    if (row >= n_rows) return;
    const int64 q = at % n_references, n_columns = columns[n_references];
    int64 total = 0, top = 0, top_size = 0, majority = 0, majority_size = 0;
    double entropy_terms = 0;
    for (int column = columns[q]; column < columns[q + 1]; ++column) {
        const int64 overlap = table[row * n_columns + column];
        if (overlap == 0) continue;
        const int64 size = sizes[owners[row] * n_columns + column];
        total += overlap;
        entropy_terms += xlogx(overlap);
        if (overlap > top) top = overlap, top_size = size;
        if (2 * overlap > size) majority += overlap, majority_size += size;
    }
    out[at] = total;
    out[plane + at] = entropy_terms;
    out[2 * plane + at] = top;
    out[3 * plane + at] = top_size;
    out[4 * plane + at] = majority;
    out[5 * plane + at] = majority_size;
}

// A warp takes one cluster and one reference partition, and its lanes the clusters of the first
// one's own partition. The table comes transposed so that their loads coalesce.
extern "C" __global__ void union_xlogx(
    const int64* __restrict__ transposed, int64 n_rows, const int* __restrict__ owners,
    const int* __restrict__ rows, const int* __restrict__ columns, int n_references,
    const int64* __restrict__ sizes, double* __restrict__ out) {
    const int64 at = warp_index(), row = at % n_rows, q = at / n_rows;
    if (q >= n_references) return;
    const int m = owners[row];
    double sums[4] = {};
    for (int a = rows[m] + lane_index(); a < rows[m + 1]; a += WARP) {
        int64 inside = 0;
        for (int64 b = columns[q]; b < columns[q + 1]; ++b) {
            if (transposed[b * n_rows + row] == 0) continue;
            const int64 overlap = transposed[b * n_rows + a];
            inside += overlap;
            sums[3] += xlogx(overlap);
        }
        sums[0] += inside;
        sums[1] += xlogx(inside);
    }
    for (int64 b = columns[q] + lane_index(); b < columns[q + 1]; b += WARP)
        if (transposed[b * n_rows + row] > 0) sums[2] += xlogx(sizes[(int64)m * columns[n_references] + b]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        const double sum = warp_sum(sums[i]);
        if (lane_index() == 0) out[(i * n_rows + row) * n_references + q] = sum;
    }
}
