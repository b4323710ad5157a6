// The passes of greedy k-means++. A block takes 256 points (x) for one member (y), a point a
// thread. Points lie in panels of 16, feature by feature, so that loads coalesce.

#include "warp.cuh"

constexpr int LANES = 16;
constexpr int TRIALS = 8;
constexpr int BLOCK = 256;
constexpr int MAX_FEATURES = 64;

// The thread's cost if each of the member's `COUNT` seeds were added in turn.
template <int COUNT>
__device__ inline void capped_costs(
    const float* panels, int d, const float* seeds, float cost, float weight, float (&out)[COUNT]) {
    __shared__ float staged[MAX_FEATURES][COUNT];
    for (int i = threadIdx.x; i < COUNT * d; i += BLOCK)
        staged[i % d][i / d] = seeds[(int64)blockIdx.y * COUNT * d + i];
    __syncthreads();
    const float* point = panels + thread_index() / LANES * d * LANES + threadIdx.x % LANES;
    float distances[COUNT] = {};
    for (int j = 0; j < d; ++j) {
        const float value = point[j * LANES];
#pragma unroll
        for (int i = 0; i < COUNT; ++i) distances[i] += (value - staged[j][i]) * (value - staged[j][i]);
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) out[i] = fminf(cost, weight * distances[i]);
}

__device__ inline int64 cost_index() { return (int64)blockIdx.y * gridDim.x * BLOCK + thread_index(); }

extern "C" __global__ void trial_potentials(
    const float* __restrict__ panels, int d, const float* __restrict__ trials,
    const float* __restrict__ costs, const float* __restrict__ weights, float* __restrict__ out) {
    __shared__ float by_trial[TRIALS][BLOCK];
    float capped[TRIALS];
    capped_costs(panels, d, trials, costs[cost_index()], weights[thread_index()], capped);
#pragma unroll
    for (int trial = 0; trial < TRIALS; ++trial) by_trial[trial][threadIdx.x] = capped[trial];
    __syncthreads();
    static_assert(BLOCK / WARP == TRIALS, "each warp sums one trial");
    const int trial = threadIdx.x / WARP;
    float sum = 0;
    for (int i = lane_index(); i < BLOCK; i += WARP) sum += by_trial[trial][i];
    sum = warp_sum(sum);
    if (lane_index() == 0) out[((int64)blockIdx.y * TRIALS + trial) * gridDim.x + blockIdx.x] = sum;
}

extern "C" __global__ void lower_costs(
    const float* __restrict__ panels, int d, const float* __restrict__ seeds,
    float* __restrict__ costs, const float* __restrict__ weights) {
    float capped[1];
    capped_costs(panels, d, seeds, costs[cost_index()], weights[thread_index()], capped);
    costs[cost_index()] = capped[0];
}
