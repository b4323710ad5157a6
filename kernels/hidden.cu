// The UELM's hidden layer Phi: its activation, and its reduction Y'Phi.

#include "warp.cuh"

__device__ inline float half_tanh(float z) { return 0.5f * tanhf(0.5f * z); }
__device__ inline double half_tanh(double z) { return 0.5 * tanh(0.5 * z); }

// A thread takes one unit of one row, and adds the bias, applies the sigmoid and widens to double
// in one trip through memory. The sigmoid is written with tanh, which cannot overflow.
template <class T>
__device__ inline void activate(
    const T* __restrict__ products, const T* __restrict__ biases, int64 size, int64 n_units,
    double* __restrict__ out) {
    const int64 at = thread_index();
    if (at < size) out[at] = 0.5 + (double)half_tanh(products[at] + biases[at % n_units]);
}

extern "C" __global__ void activate_float32(
    const float* __restrict__ products, const float* __restrict__ biases, int64 size,
    int64 n_units, double* __restrict__ out) {
    activate(products, biases, size, n_units, out);
}

extern "C" __global__ void activate_float64(
    const double* __restrict__ products, const double* __restrict__ biases, int64 size,
    int64 n_units, double* __restrict__ out) {
    activate(products, biases, size, n_units, out);
}

constexpr int COLUMNS_A_LANE = 4;

// A warp takes one cluster (x) and 128 columns (y). It looks at 32 rows' codes at a time, and adds
// the cluster's own rows in their order, in registers. So sums need no atomics and repeat exactly.
extern "C" __global__ void add_to_clusters(
    const int* __restrict__ codes, const int* __restrict__ owners, int n_clusters,
    const double* __restrict__ scales, const double* __restrict__ rows, int64 n_rows, int64 width,
    double* __restrict__ sums) {
    const int64 cluster = warp_index(), column = blockIdx.y * WARP * COLUMNS_A_LANE + lane_index();
    if (cluster >= n_clusters) return;
    const int* own_codes = codes + owners[cluster] * n_rows;
    double totals[COLUMNS_A_LANE] = {};
    for (int64 first = 0; first < n_rows; first += WARP) {
        const bool is_inside = first + lane_index() < n_rows && own_codes[first + lane_index()] == cluster;
        for (unsigned waiting = __ballot_sync(ALL_LANES, is_inside); waiting; waiting &= waiting - 1) {
            const int64 row = first + __ffs(waiting) - 1;
#pragma unroll
            for (int i = 0; i < COLUMNS_A_LANE; ++i)
                if (column + i * WARP < width) totals[i] += scales[row] * rows[row * width + column + i * WARP];
        }
    }
#pragma unroll
    for (int i = 0; i < COLUMNS_A_LANE; ++i)
        if (column + i * WARP < width) sums[cluster * width + column + i * WARP] += totals[i];
}
