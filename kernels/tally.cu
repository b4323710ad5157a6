// The k-means update, in fixed point. A warp compares 32 labels of one member with the clusters
// that hold those rows, then moves each changed row with all its lanes. Neighbouring warps take
// different members, which spreads the atomics and reuses the rows from cache.

#include "warp.cuh"

constexpr int LEFT_OUT = -2;

// Dense points have `is_sparse` 0 and all their values in `data`.
extern "C" __global__ void move_rows(
    const float* __restrict__ data, const int* __restrict__ indices,
    const int64* __restrict__ starts, const int64* __restrict__ stops, int is_sparse, int64 n,
    int d, const float* __restrict__ weights, const int* __restrict__ labels,
    const int64* __restrict__ offsets, const int64* __restrict__ members, int n_members,
    int* __restrict__ held, int64* sums, int64* masses, double unit, int* arrivals,
    int* departures) {
    const int member = members[warp_index() % n_members], lane = lane_index();
    const int64 first_row = warp_index() / n_members * WARP, at = member * n + first_row + lane;
    int to = -1, from = -1;
    if (first_row + lane < n && held[at] != labels[at] && held[at] != LEFT_OUT) {
        const int64 mass = (int64)(unit * weights[first_row + lane]);
        to = offsets[member] + labels[at];
        atomicAdd(arrivals + to, 1);
        atomic_add(masses + to, mass);
        if (held[at] >= 0) {
            from = offsets[member] + held[at];
            atomicAdd(departures + from, 1);
            atomic_add(masses + from, -mass);
        }
        held[at] = labels[at];
    }
    for (unsigned waiting = __ballot_sync(ALL_LANES, to >= 0); waiting; waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const int64 row = first_row + owner;
        const int64 target = __shfl_sync(ALL_LANES, to, owner);
        const int64 source = __shfl_sync(ALL_LANES, from, owner);
        const int64 start = is_sparse ? starts[row] : row * d;
        const int64 stop = is_sparse ? stops[row] : start + d;
        const double scale = unit * weights[row];
        for (int64 entry = start + lane; entry < stop; entry += WARP) {
            const int64 value = (int64)(scale * data[entry]);
            if (value == 0) continue;
            const int64 j = is_sparse ? indices[entry] : entry - start;
            atomic_add(sums + target * d + j, value);
            if (source >= 0) atomic_add(sums + source * d + j, -value);
        }
    }
}

constexpr int MOVING = 1, HAS_EMPTY = 2;

// A warp takes one cluster. It judges the cluster's whole member, as the warps of the member's
// other clusters do, which saves a launch. `features` is read only if `has_features` is set.
extern "C" __global__ void end_round(
    const int64* __restrict__ sums, const int64* __restrict__ masses, double unit, int d,
    const int* __restrict__ arrivals, const int* __restrict__ departures,
    const int64* __restrict__ offsets, const int64* __restrict__ owners, int64 n_clusters,
    const float* __restrict__ features, int has_features, double few, int most,
    const int* __restrict__ status, int* __restrict__ next, float* __restrict__ centres,
    double* __restrict__ gains) {
    const int64 cluster = warp_index();
    if (cluster >= n_clusters) return;
    const int64 member = owners[cluster];
    const int lane = lane_index();
    int done = status[2 * member], flags = status[2 * member + 1];
    const bool runs = flags == MOVING && done < most;
    if (runs) {
        int64 arrived = 0;
        bool has_empty = false;
        for (int64 other = offsets[member] + lane; other < offsets[member + 1]; other += WARP)
            arrived += arrivals[other], has_empty |= masses[other] == 0;
        flags = (warp_sum(arrived) > few ? MOVING : 0) | (__any_sync(ALL_LANES, has_empty) ? HAS_EMPTY : 0);
        ++done;
    }
    if (lane == 0 && cluster == offsets[member]) next[2 * member] = done, next[2 * member + 1] = flags;
    if (!runs || (arrivals[cluster] == 0 && departures[cluster] == 0)) return;
    const double mass = max(masses[cluster], 1LL);
    double squares = 0;
    for (int j = lane; j < d; j += WARP) {
        const double mean = sums[cluster * d + j] / mass;
        squares += mean * mean;
        if (flags == MOVING && done < most)
            centres[cluster * d + j] = has_features ? features[member * d + j] * (float)mean : (float)mean;
    }
    squares = warp_sum(squares);
    if (lane == 0) gains[cluster] = squares * mass / unit;
}
