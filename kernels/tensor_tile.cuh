// A 128 x 128 tile of A·Bᵀ on the tensor cores, nearly as exact as float32.
//
// Each float32 entry, at most 1 in magnitude, is split into two halves, high + low, and three
// products are summed: low·high + high·low + high·high. A block of 256 threads walks the features
// 32 at a time, fetching the next slab into registers while it multiplies the one in shared
// memory. Each of its eight warps holds 32 rows by 64 columns.

#include <cuda_fp16.h>
#include <mma.h>

constexpr int TILE = 128;
constexpr int TILE_THREADS = 256;
constexpr int HALF_TILE = TILE / 2;
constexpr int SLAB = 32;
constexpr int SLAB_STRIDE = SLAB + 8;      // padded against bank conflicts
constexpr int PRODUCT_STRIDE = TILE + 4;   // likewise
constexpr int SLAB_SIZE = TILE * SLAB_STRIDE;
constexpr int FETCHES = TILE * SLAB / 4 / TILE_THREADS;
constexpr float LIFT = 16384.0f;           // keeps small entries out of half's subnormal range

// Holds four slabs while multiplying, then half a tile of products.
struct alignas(32) TileMemory {
    unsigned char bytes[4 * SLAB_SIZE * sizeof(__half)];
};

struct alignas(8) FourHalves {
    __half value[4];
};

// Up to TILE rows of a row-major matrix.
struct TileRows {
    const float* values;
    int count;
};

// The error of a product is at most this times the mean of the two squared lengths, plus the floor.
// Tensor cores truncate each term instead of rounding it, so a feature can cost a whole last place.
__device__ inline float tile_relative_error(int d) { return 0x1p-20f + d * 0x1p-23f; }

__device__ inline float tile_error_floor(int d) { return d * 0x1p-54f; }

__device__ inline void fetch_slab(TileRows rows, int d, int first, float4 (&fetched)[FETCHES]) {
    const int j = first + threadIdx.x % 8 * 4;
#pragma unroll
    for (int i = 0; i < FETCHES; ++i) {
        const int row = threadIdx.x / 8 + i * (TILE / FETCHES);
        float4 four = make_float4(0, 0, 0, 0);
        if (row < rows.count && j < d) {
            const float* source = rows.values + (long long)row * d + j;
            if (d % 4 == 0) {
                four = *reinterpret_cast<const float4*>(source);
            } else {
                four.x = source[0];
                if (j + 1 < d) four.y = source[1];
                if (j + 2 < d) four.z = source[2];
                if (j + 3 < d) four.w = source[3];
            }
        }
        fetched[i] = four;
    }
}

__device__ inline void split_slab(const float4 (&fetched)[FETCHES], __half* high, __half* low) {
#pragma unroll
    for (int i = 0; i < FETCHES; ++i) {
        const float values[4] = {fetched[i].x, fetched[i].y, fetched[i].z, fetched[i].w};
        FourHalves highs, lows;
#pragma unroll
        for (int j = 0; j < 4; ++j) {
            highs.value[j] = __float2half_rn(values[j] * LIFT);
            lows.value[j] = __float2half_rn(values[j] * LIFT - __half2float(highs.value[j]));
        }
        const int at = (threadIdx.x / 8 + i * (TILE / FETCHES)) * SLAB_STRIDE + threadIdx.x % 8 * 4;
        *reinterpret_cast<FourHalves*>(high + at) = highs;
        *reinterpret_cast<FourHalves*>(low + at) = lows;
    }
}

// What `visit` reads: the products of all rows with `count` columns, from column `first` on.
struct TileProducts {
    const float* lifted;
    int first, count;

    __device__ float at(int row, int column) const {
        return lifted[column * PRODUCT_STRIDE + row] * (1 / (LIFT * LIFT));
    }
};

// The whole block calls this, and every thread then calls `visit` for each half of the columns.
template <class Visit>
__device__ inline void multiply_tile(TileRows a, TileRows b, int d, TileMemory& memory, Visit visit) {
    namespace wmma = nvcuda::wmma;
    __half* a_high = reinterpret_cast<__half*>(memory.bytes);
    __half *a_low = a_high + SLAB_SIZE, *b_high = a_low + SLAB_SIZE, *b_low = b_high + SLAB_SIZE;
    const int warp_row = threadIdx.x / 32 % 4 * 32, warp_column = threadIdx.x / 128 * HALF_TILE;

    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][4];
#pragma unroll
    for (int i = 0; i < 8; ++i) wmma::fill_fragment(sums[i / 4][i % 4], 0.0f);

    float4 next_a[FETCHES], next_b[FETCHES];
    fetch_slab(a, d, 0, next_a);
    fetch_slab(b, d, 0, next_b);
    for (int first = 0; first < d; first += SLAB) {
        split_slab(next_a, a_high, a_low);
        split_slab(next_b, b_high, b_low);
        __syncthreads();
        fetch_slab(a, d, first + SLAB, next_a);
        fetch_slab(b, d, first + SLAB, next_b);
        for (int k = 0; k < SLAB && first + k < d; k += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> highs[2], lows[2];
#pragma unroll
            for (int i = 0; i < 2; ++i) {
                const int at = (warp_row + 16 * i) * SLAB_STRIDE + k;
                wmma::load_matrix_sync(highs[i], a_high + at, SLAB_STRIDE);
                wmma::load_matrix_sync(lows[i], a_low + at, SLAB_STRIDE);
            }
#pragma unroll
            for (int j = 0; j < 4; ++j) {
                if (warp_column + 16 * j >= b.count) continue;
                wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> high, low;
                const int at = (warp_column + 16 * j) * SLAB_STRIDE + k;
                wmma::load_matrix_sync(high, b_high + at, SLAB_STRIDE);
                wmma::load_matrix_sync(low, b_low + at, SLAB_STRIDE);
#pragma unroll
                for (int i = 0; i < 2; ++i) {
                    wmma::mma_sync(sums[i][j], lows[i], high, sums[i][j]);
                    wmma::mma_sync(sums[i][j], highs[i], low, sums[i][j]);
                    wmma::mma_sync(sums[i][j], highs[i], high, sums[i][j]);
                }
            }
        }
        __syncthreads();
    }

    float* products = reinterpret_cast<float*>(memory.bytes);
    for (int first = 0; first < b.count; first += HALF_TILE) {
        if (warp_column == first) {
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                float* corner = products + 16 * (i % 4) * PRODUCT_STRIDE + warp_row + 16 * (i / 4);
                wmma::store_matrix_sync(corner, sums[i / 4][i % 4], PRODUCT_STRIDE, wmma::mem_col_major);
            }
        }
        __syncthreads();
        visit(TileProducts{products, first, min(HALF_TILE, b.count - first)});
        __syncthreads();
    }
}
