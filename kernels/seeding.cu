// Greedy k-means++. A step has two halves. Weighing: a block takes 256 rows (x) of one member (y),
// a row a thread, and sums what their costs would be with each trial as a seed. Choosing: one
// block a member keeps the best trial, and each of its warps draws a trial for the next step.
// With few rows, one block a member does both halves of all steps in a single launch.

#include "warp.cuh"

constexpr int TRIALS = 8;
constexpr int BLOCK = 256;
constexpr int MAX_FEATURES = 64;
constexpr int LEFT_OUT = -2;
constexpr int LATEST = TRIALS;     // the newest seed is kept after the trials
constexpr float UNSEEDED = 1e20f;  // a cost above any squared distance
constexpr float NOWHERE = 1e15f;   // a coordinate that lowers no cost
static_assert(BLOCK / WARP == TRIALS, "each warp takes one trial");

// The warp draws an index in proportion to its mass, and 0 if there is none.
__device__ inline int pick(const float* masses, int count, double draw) {
    const int lane = lane_index(), share = (count + WARP - 1) / WARP;
    const int first = lane * share, stop = min(first + share, count);
    double own = 0;
    for (int i = first; i < stop; ++i) own += masses[i];
    double through = own;
    for (int gap = 1; gap < WARP; gap *= 2) {
        const double before = __shfl_up_sync(ALL_LANES, through, gap);
        if (lane >= gap) through += before;
    }
    const double target = draw * __shfl_sync(ALL_LANES, through, WARP - 1);
    const unsigned beyond = __ballot_sync(ALL_LANES, own > 0 && through > target);
    int found = 0;
    double running = through - own;
    for (int i = first; i < stop; ++i) {
        if (masses[i] > 0) found = i;
        running += masses[i];
        if (masses[i] > 0 && running > target) break;
    }
    return beyond ? __shfl_sync(ALL_LANES, found, __ffs(beyond) - 1) : 0;
}

// One member's view of the arrays. Its costs do not yet count its latest seed.
struct Member {
    const float *by_feature, *weights;
    const int* held;
    float *costs, *potentials;
    int* candidates;
    int64 n;
    int d, n_blocks;

    __device__ void weigh(int step, int block, float (&staged)[MAX_FEATURES][TRIALS + 1],
                          float (&by_trial)[TRIALS][BLOCK]) const {
        const int64 row = (int64)block * BLOCK + threadIdx.x;
        float distances[TRIALS + 1] = {}, weight = 0, cost = 0;
        if (row < n) {
            for (int j = 0; j < d; ++j) {
                const float value = by_feature[j * n + row];
#pragma unroll
                for (int i = 0; i <= TRIALS; ++i) distances[i] += (value - staged[j][i]) * (value - staged[j][i]);
            }
            weight = weights[row];
            cost = step > 0 ? costs[row] : held[row] == LEFT_OUT ? 0 : weight * UNSEEDED;
            costs[row] = cost = fminf(cost, weight * distances[LATEST]);
        }
#pragma unroll
        for (int i = 0; i < TRIALS; ++i) by_trial[i][threadIdx.x] = fminf(cost, weight * distances[i]);
        __syncthreads();
        const int trial = threadIdx.x / WARP;
        float sum = 0;
        for (int i = lane_index(); i < BLOCK; i += WARP) sum += by_trial[trial][i];
        sum = warp_sum(sum);
        if (lane_index() == 0) potentials[trial * n_blocks + block] = sum;
        __syncthreads();
    }

    __device__ int best_trial(double (&totals)[TRIALS]) const {
        const int trial = threadIdx.x / WARP;
        double total = 0;
        for (int i = lane_index(); i < n_blocks; i += WARP) total += potentials[trial * n_blocks + i];
        total = warp_sum(total);
        if (lane_index() == 0) totals[trial] = total;
        __syncthreads();
        int best = 0;
        for (int i = 1; i < TRIALS; ++i) best = totals[i] < totals[best] ? i : best;
        return best;
    }

    // The warp draws a block by its potential under the new seed, then a row in it by its cost.
    __device__ int draw_row(int best, int seed, double for_block, double for_row, float* masses) const {
        const int64 first = (int64)BLOCK * pick(potentials + best * n_blocks, n_blocks, for_block);
        const int count = (int)min((int64)BLOCK, n - first);
        for (int i = lane_index(); i < count; i += WARP) {
            float distance = 0;
            for (int j = 0; j < d; ++j) {
                const float gap = by_feature[j * n + first + i] - (seed < 0 ? NOWHERE : by_feature[j * n + seed]);
                distance += gap * gap;
            }
            masses[i] = fminf(costs[first + i], weights[first + i] * distance);
        }
        __syncwarp();
        return (int)first + pick(masses, count, for_row);
    }
};

// Step 0 has no trials, and only sums the weights. Step s chooses seed s - 1.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) seed_steps(
    const float* __restrict__ by_feature, int64 n, int d, const float* __restrict__ weights,
    const int* __restrict__ held, const int* __restrict__ offsets, const double* __restrict__ draws,
    float* costs, float* potentials, int* candidates, int64* seeds, int first_step, int last_step,
    int weighs, int chooses) {
    __shared__ float staged[MAX_FEATURES][TRIALS + 1];
    __shared__ float by_trial[TRIALS][BLOCK];
    __shared__ double totals[TRIALS];
    const int64 at = blockIdx.y, first_seed = offsets[at];
    const int n_blocks = (n + BLOCK - 1) / BLOCK, count = offsets[at + 1] - offsets[at];
    const Member member{by_feature, weights, held + at * n, costs + at * n,
                        potentials + at * TRIALS * n_blocks, candidates + at * (TRIALS + 1), n, d, n_blocks};
    for (int step = first_step; step <= min(last_step, count); ++step) {
        if (weighs) {
            for (int i = threadIdx.x; i < (TRIALS + 1) * d; i += BLOCK) {
                const int j = i / (TRIALS + 1), slot = i % (TRIALS + 1);
                const int row = step > 0 ? member.candidates[slot] : -1;
                staged[j][slot] = row < 0 ? NOWHERE : by_feature[j * n + row];
            }
            __syncthreads();
            for (int block = blockIdx.x; block < n_blocks; block += gridDim.x)
                member.weigh(step, block, staged, by_trial);
        }
        if (chooses) {
            const int best = member.best_trial(totals), trial = threadIdx.x / WARP;
            const int seed = step > 0 ? member.candidates[best] : -1;
            if (threadIdx.x == 0 && step > 0) seeds[first_seed + step - 1] = seed;
            if (step == count) return;
            const double* draw = draws + (first_seed + step) * 2 * TRIALS + trial;
            const int row = member.draw_row(best, seed, draw[0], draw[TRIALS], by_trial[trial]);
            __syncthreads();
            if (lane_index() == 0) member.candidates[trial] = row;
            if (threadIdx.x == 0) member.candidates[LATEST] = seed;
            __syncthreads();
        }
    }
}
