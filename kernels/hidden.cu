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

// A thread takes one column of one partition's clusters and walks down the rows. No other thread
// touches those sums, so they need no atomics and repeat exactly. A warp reads adjacent columns.
extern "C" __global__ void add_to_clusters(
    const int* __restrict__ clusters, const double* __restrict__ scales,
    const double* __restrict__ rows, int64 n_rows, int64 n_partitions, int64 width,
    double* __restrict__ sums) {
    const int64 partition = thread_index() / width, column = thread_index() % width;
    if (partition >= n_partitions) return;
#pragma unroll 4
    for (int64 row = 0; row < n_rows; ++row) {
        const int cluster = clusters[row * n_partitions + partition];
        const double value = scales[row] * rows[row * width + column];
        if (cluster >= 0) sums[cluster * width + column] += value;
    }
}
