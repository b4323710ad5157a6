// Fused distances and top-k. A block takes one tile of up to 128 queries past its ranges of
// points on the tensor cores. One thread a query then walks along the products, which only rule
// points out: a point that might enter the list is measured again by direct differences.

#include "warp.cuh"
#include "tensor_tile.cuh"

// Each query's list stays sorted, earlier points first among equals.
extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2) nearest_rows(
    const float* __restrict__ points, const __half* __restrict__ split_points,
    const float* __restrict__ point_norms, const float* __restrict__ queries,
    const __half* __restrict__ split_queries, const float* __restrict__ query_norms, int d,
    const int* __restrict__ tiles, const int* __restrict__ lists, const int* __restrict__ ranges,
    int n_ranges, int k, float* __restrict__ distances, int* __restrict__ indices) {
    __shared__ TileMemory memory;
    const int first_query = tiles[blockIdx.x], query = first_query + threadIdx.x;
    const TileRows rows = tile_rows(split_queries, d, first_query, tiles[blockIdx.x + 1]);
    const bool has_query = threadIdx.x < rows.count;
    const float shrink = 1 - tile_relative_error(d);
    const float own_part = has_query ? shrink * query_norms[query] - tile_error_floor(d) : 0;
    const int* range = ranges + (int64)lists[blockIdx.x] * n_ranges * 2;

    float worst = infinity();
#pragma unroll 1
    for (int i = 0; has_query && i < k; ++i)
        distances[(int64)query * k + i] = worst, indices[(int64)query * k + i] = -1;
    for (int r = 0; r < n_ranges; ++r, range += 2) {
        for (int first = range[0]; first < range[1]; first += TILE) {
            const TileRows columns = tile_rows(split_points, d, first, range[1]);
            multiply_tile(rows, columns, d, memory, [&](TileProducts products) {
                if (!has_query) return;
                for (int column = 0; column < products.count; ++column) {
                    const int point = first + products.first + column;
                    const float product = products.at(threadIdx.x, column);
                    if (own_part + shrink * point_norms[point] - 2 * product >= worst) continue;
                    float distance = 0;
                    for (int j = 0; j < d; ++j) {
                        const float gap = queries[(int64)query * d + j] - points[(int64)point * d + j];
                        distance += gap * gap;
                    }
                    if (distance >= worst) continue;
                    int64 at = (int64)query * k + k - 1;
                    for (; at > (int64)query * k && distances[at - 1] > distance; --at)
                        distances[at] = distances[at - 1], indices[at] = indices[at - 1];
                    distances[at] = distance, indices[at] = point;
                    worst = distances[(int64)query * k + k - 1];
                }
            });
        }
    }
}
