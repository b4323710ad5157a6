// The k-means assignment for many members at once. Their centres are stacked; `offsets` cut the
// stack into members, and `members` gives each one's row in the label table.

#include "warp.cuh"
#include "tensor_tile.cuh"

constexpr int CLOSE_CALL = -1;

// A warp splits one row for the tensor cores, and sums its squares. With `is_picked`, row i of the
// result is row `picked[i]` of the matrix.
extern "C" __global__ void split_rows(
    const float* __restrict__ matrix, int64 n, int d, const int* __restrict__ picked, int is_picked,
    __half* __restrict__ halves, float* __restrict__ norms) {
    const int64 row = warp_index();
    if (row >= n) return;
    const float* values = matrix + (is_picked ? picked[row] : row) * d;
    const int width = split_width(d);
    float norm = 0;
    for (int j = lane_index(); j < width; j += WARP) {
        const float value = j < d ? values[j] : 0;
        const __half high = __float2half_rn(value * LIFT);
        halves[2 * row * width + j] = high;
        halves[(2 * row + 1) * width + j] = __float2half_rn(value * LIFT - __half2float(high));
        norm += value * value;
    }
    norm = warp_sum(norm);
    if (lane_index() == 0) norms[row] = norm;
}

// A block takes 128 points (x) past one span of whole members (y) on the tensor cores.
// One thread a point then walks along the products and writes a label at the end of each member, so
// no distance reaches global memory. Where rounding could have changed the winner, it writes
// CLOSE_CALL; so it does for a point too large for half precision, whose products are all NaN.
// `endings[c]` is the label table's row if centre c is the last of its member, and -1 otherwise.
extern "C" __global__ void __launch_bounds__(TILE_THREADS, 2) nearest_dense(
    const __half* __restrict__ points, const float* __restrict__ point_norms, int64 n, int d,
    const __half* __restrict__ centres, const float* __restrict__ centre_norms,
    const int* __restrict__ endings, const int* __restrict__ spans, int* __restrict__ labels) {
    __shared__ TileMemory memory;
    const int64 first_row = (int64)blockIdx.x * TILE, row = first_row + threadIdx.x;
    const TileRows rows = tile_rows(points, d, first_row, n);
    const bool has_row = threadIdx.x < rows.count;
    const float error = tile_relative_error(d);
    const float own_error = has_row ? error * point_norms[row] + tile_error_floor(d) : 0;

    // The winner's score lies in [best_low, best_high]; no other centre's is below rival_low.
    float best_low = infinity(), best_high = infinity(), rival_low = infinity();
    int best = 0, label = 0;
    for (int first = spans[blockIdx.y]; first < spans[blockIdx.y + 1]; first += TILE) {
        const TileRows columns = tile_rows(centres, d, first, spans[blockIdx.y + 1]);
        multiply_tile(rows, columns, d, memory, [&](TileProducts products) {
            if (!has_row) return;
#pragma unroll 4
            for (int column = 0; column < products.count; ++column) {
                const int centre = first + products.first + column;
                const float norm = centre_norms[centre];
                const float score = norm - 2 * products.at(threadIdx.x, column);
                const float slack = own_error + error * norm, low = score - slack;
                rival_low = fminf(rival_low, fmaxf(low, best_low));
                if (low < best_low) best_low = low, best_high = score + slack, best = label;
                ++label;
                if (const int member = endings[centre]; member >= 0) {
                    labels[member * n + row] = rival_low <= best_high ? CLOSE_CALL : best;
                    best_low = best_high = rival_low = infinity();
                    label = 0;
                }
            }
        });
    }
}

// A warp looks at 32 labels of one member, and redoes each close call by direct differences.
// Here `centres` and `offsets` are those of all members, and not of the stack.
extern "C" __global__ void settle_close_calls(
    const float* __restrict__ points, int64 n, int d, const float* __restrict__ centres,
    const int* __restrict__ offsets, const int* __restrict__ members, int n_members,
    int* __restrict__ labels) {
    const int member = members[warp_index() % n_members], lane = lane_index();
    const int64 first_row = warp_index() / n_members * WARP;
    int* own_labels = labels + member * n + first_row;
    const bool is_close = first_row + lane < n && own_labels[lane] == CLOSE_CALL;
    for (unsigned waiting = __ballot_sync(ALL_LANES, is_close); waiting; waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const float* point = points + (first_row + owner) * d;
        float shortest = infinity();
        int best = 0;
        for (int centre = offsets[member]; centre < offsets[member + 1]; ++centre) {
            float distance = 0;
            for (int j = lane; j < d; j += WARP) {
                const float gap = point[j] - centres[(int64)centre * d + j];
                distance += gap * gap;
            }
            distance = warp_sum(distance);
            if (distance < shortest) shortest = distance, best = centre - offsets[member];
        }
        if (lane == owner) own_labels[lane] = best;
    }
}

// A warp takes one sparse point and one member, a centre a lane. The centres come transposed, so
// each entry of the point costs one coalesced load. Sums are double because their terms cancel.
extern "C" __global__ void nearest_sparse(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops, int64 n,
    const float* __restrict__ by_feature, const double* __restrict__ centre_norms, int n_centres,
    const int* __restrict__ offsets, const int* __restrict__ members, int n_members,
    int* __restrict__ labels) {
    const int slot = warp_index() % n_members;
    const int64 row = warp_index() / n_members;
    if (row >= n) return;
    double lowest = infinity();
    int best = 0;
    for (int centre = offsets[slot] + lane_index(); centre < offsets[slot + 1]; centre += WARP) {
        double score = centre_norms[centre];
        for (int64 entry = starts[row]; entry < stops[row]; ++entry)
            score -= 2.0 * data[entry] * by_feature[(int64)indices[entry] * n_centres + centre];
        if (score < lowest) lowest = score, best = centre - offsets[slot];
    }
    for (int gap = WARP / 2; gap > 0; gap /= 2) {
        const double other_score = __shfl_xor_sync(ALL_LANES, lowest, gap);
        const int other = __shfl_xor_sync(ALL_LANES, best, gap);
        if (other_score < lowest || (other_score == lowest && other < best))
            lowest = other_score, best = other;
    }
    if (lane_index() == 0) labels[members[slot] * n + row] = best;
}
