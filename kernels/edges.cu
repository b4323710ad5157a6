// Work on the edges of a symmetric graph. Every sum has a fixed order or is exact, so all repeat.

#include "warp.cuh"

// A warp takes one vertex, and names each of its edges by the groups at its two ends.
// With `is_mirrored`, the reversed edges follow after all `n_edges`, and no groups are read.
extern "C" __global__ void name_edges(
    const int* __restrict__ targets, const int64* __restrict__ starts,
    const int64* __restrict__ stops, int64 n, int64 n_edges, const int* __restrict__ groups,
    int64 n_groups, int is_mirrored, int64* __restrict__ names) {
    const int64 vertex = warp_index();
    if (vertex >= n) return;
    for (int64 edge = starts[vertex] + lane_index(); edge < stops[vertex]; edge += WARP) {
        const int64 other = targets[edge];
        if (is_mirrored)
            names[edge] = vertex * n + other, names[n_edges + edge] = other * n + vertex;
        else
            names[edge] = groups[vertex] * n_groups + groups[other];
    }
}

// A thread takes one place in the order that sorts the names, and marks the first of each run.
extern "C" __global__ void mark_runs(
    const int64* __restrict__ names, const int64* __restrict__ order, int64 n_names,
    int64* __restrict__ is_first) {
    const int64 at = thread_index();
    if (at < n_names && (at == 0 || names[order[at]] != names[order[at - 1]])) is_first[at] = 1;
}

// A warp looks at 32 places, and sums each run that starts there into one edge. `runs` counts the
// runs up to each place. The first edge of a group also bounds the empty groups before it.
extern "C" __global__ void sum_runs(
    const int64* __restrict__ names, const int64* __restrict__ order,
    const int64* __restrict__ runs, int64 n_names, const float* __restrict__ weights,
    int64 n_edges, int64 n_groups, float* __restrict__ sums, int* __restrict__ targets,
    int64* __restrict__ bounds) {
    const int64 at = thread_index(), run = at < n_names ? runs[at] - 1 : -1;
    const bool is_first = at < n_names && (at == 0 || runs[at - 1] == run);
    if (is_first) {
        const int64 name = names[order[at]], before = at ? names[order[at - 1]] / n_groups : -1;
        targets[run] = name % n_groups;
        for (int64 group = before + 1; group <= name / n_groups; ++group) bounds[group] = run;
    }
    if (at == n_names - 1)
        for (int64 group = names[order[at]] / n_groups + 1; group <= n_groups; ++group)
            bounds[group] = run + 1;
    for (unsigned waiting = __ballot_sync(ALL_LANES, is_first); waiting; waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const int64 own = __shfl_sync(ALL_LANES, run, owner);
        double sum = 0;
        for (int64 next = at + owner; next < n_names && runs[next] == own + 1; next += WARP)
            sum += weights[order[next] - (order[next] < n_edges ? 0 : n_edges)];
        sum = warp_sum(sum);
        if (lane_index() == owner) sums[own] = sum;
    }
}

// A thread takes one vertex in one partition. The sums are whole numbers of `unit`, rounded up.
extern "C" __global__ void cut_weights(
    const float* __restrict__ weights, const int* __restrict__ targets,
    const int64* __restrict__ starts, const int64* __restrict__ stops, int64 n,
    const int* __restrict__ table, int64 n_partitions, int64 n_labels, double unit, int64* cuts,
    int64* volumes) {
    const int64 vertex = thread_index() / n_partitions, partition = thread_index() % n_partitions;
    if (vertex >= n) return;
    const int own = table[vertex * n_partitions + partition];
    if (own < 0) return;
    float cut = 0, volume = 0;
    for (int64 edge = starts[vertex]; edge < stops[vertex]; ++edge) {
        const int other = table[targets[edge] * n_partitions + partition];
        if (other >= 0) volume += weights[edge], cut += other != own ? weights[edge] : 0;
    }
    if (cut > 0) atomic_add(cuts + partition * n_labels + own, (int64)ceil(cut / unit));
    atomic_add(volumes + partition * n_labels + own, (int64)ceil(volume / unit));
}

// A thread puts one vertex in a group of its own, in both copies of the state.
extern "C" __global__ void start_groups(
    const float* __restrict__ weights, const int64* __restrict__ starts,
    const int64* __restrict__ stops, int64 n, double unit, double* __restrict__ degrees,
    int* __restrict__ groups, double* __restrict__ volumes) {
    const int64 vertex = thread_index();
    if (vertex >= n) return;
    double degree = 0;
    for (int64 edge = starts[vertex]; edge < stops[vertex]; ++edge) degree += weights[edge];
    degrees[vertex] = degree;
    groups[vertex] = groups[n + vertex] = vertex;
    volumes[vertex] = volumes[n + vertex] = rint(degree / unit) * unit;
}

__device__ inline void move_to(int group, int vertex, double volume, int* groups, double* volumes) {
    if (groups[vertex] == group) return;
    atomicAdd(volumes + groups[vertex], -volume);
    atomicAdd(volumes + group, volume);
    groups[vertex] = group;
}

// A warp finds the best group for one vertex of a batch, an edge a lane. It reads copy `side` of
// the state and writes the other, which it also brings up to date with the batch before.
// Once a sweep has moved `few` vertices or fewer, only that is left to do.
extern "C" __global__ void move_batch(
    const float* __restrict__ weights, const int* __restrict__ targets,
    const int64* __restrict__ starts, const int64* __restrict__ stops, int64 n,
    const double* __restrict__ degrees, double penalty, double unit, double few,
    const int64* __restrict__ order, int64 batch, int* all_groups, double* all_volumes, int* moved,
    int step) {
    const int n_batches = (n + batch - 1) / batch, side = step % 2, sweep = step / n_batches;
    const int lane = lane_index();
    const int *groups = all_groups + side * n;
    const double* volumes = all_volumes + side * n;
    int* next_groups = all_groups + (1 - side) * n;
    double* next_volumes = all_volumes + (1 - side) * n;
    if (warp_index() >= batch) return;

    const int64 earlier = (step + n_batches - 1) % n_batches * batch + warp_index();
    if (lane == 0 && earlier < n) {
        const int vertex = order[earlier];
        const double volume = rint(degrees[vertex] / unit) * unit;
        move_to(groups[vertex], vertex, volume, next_groups, next_volumes);
    }
    const int64 place = step % n_batches * batch + warp_index();
    if (place >= n || (sweep > 0 && moved[sweep - 1] <= few)) return;

    const int vertex = order[place], own = groups[vertex];
    const int64 start = starts[vertex], stop = stops[vertex];
    const double degree = degrees[vertex], volume = rint(degree / unit) * unit;
    const double cost = __dmul_rn(penalty, degree);
    auto group_at = [&](int64 edge) {
        return edge < stop && targets[edge] != vertex && weights[edge] > 0 ? groups[targets[edge]] : -1;
    };
    double highest = -infinity(), own_pull = 0;
    int64 best = stop;
    for (int64 first = start; first < stop; first += WARP) {
        const int group = group_at(first + lane);
        double pull = 0;
        own_pull = 0;
        for (int64 others = start; others < stop; others += WARP) {
            const int other = group_at(others + lane), count = min((int64)WARP, stop - others);
            const float weight = other >= 0 ? weights[others + lane] : 0;
            for (int from = 0; from < count; ++from) {
                const int their_group = __shfl_sync(ALL_LANES, other, from);
                const float their_weight = __shfl_sync(ALL_LANES, weight, from);
                if (their_group == group) pull += their_weight;
                if (their_group == own) own_pull += their_weight;
            }
        }
        if (group < 0 || group == own) continue;
        const double gain = __dsub_rn(pull, __dmul_rn(cost, volumes[group]));
        if (gain > highest) highest = gain, best = first + lane;
    }
    for (int gap = WARP / 2; gap > 0; gap /= 2) {
        const double other_gain = __shfl_xor_sync(ALL_LANES, highest, gap);
        const int64 other = __shfl_xor_sync(ALL_LANES, best, gap);
        if (other_gain > highest || (other_gain == highest && other < best))
            highest = other_gain, best = other;
    }
    const double stay = __dsub_rn(own_pull, __dmul_rn(cost, volumes[own] - volume));
    if (lane == 0 && highest > __dadd_rn(stay, __dmul_rn(1e-12, degree))) {
        move_to(groups[targets[best]], vertex, volume, next_groups, next_volumes);
        atomicAdd(moved + sweep, 1);
    }
}
