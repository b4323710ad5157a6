// A 128 x 128 tile of A·Bᵀ on the tensor cores, nearly as exact as float32.
//
// Each float32 entry, at most 1 in magnitude, is split beforehand into two halves, high + low, and
// three products are summed: low·high + high·low + high·high. A block of 256 threads walks the
// features 32 at a time, and each of its eight warps holds 32 rows by 64 columns. Two blocks fit a
// multiprocessor, so one multiplies while the other waits for memory.

#include <cuda_fp16.h>
#include <mma.h>

constexpr int TILE = 128;
constexpr int TILE_THREADS = 256;
constexpr int HALF_TILE = TILE / 2;
constexpr int SLAB = 32;
constexpr int SLAB_STRIDE = SLAB + 8;      // padded against bank conflicts
constexpr int PRODUCT_STRIDE = TILE + 4;   // likewise
constexpr int SLAB_SIZE = TILE * SLAB_STRIDE;
constexpr int PIECE = 8;                   // halves in one 16-byte load
constexpr float LIFT = 16384.0f;           // keeps small entries out of half's subnormal range

// Holds four slabs while multiplying, then half a tile of products.
struct alignas(32) TileMemory {
    unsigned char bytes[4 * SLAB_SIZE * sizeof(__half)];
};

// A split row holds its high halves and then its low ones, each padded with zeros to this many.
__device__ inline int split_width(int d) { return (d + PIECE - 1) / PIECE * PIECE; }

// Up to TILE split rows.
struct TileRows {
    const __half* halves;
    int count;
};

__device__ inline TileRows tile_rows(const __half* matrix, int d, long long first, long long stop) {
    return {matrix + first * 2 * split_width(d), (int)min((long long)TILE, stop - first)};
}

// The error of a product is at most this times the mean of the two squared lengths, plus the floor.
// Tensor cores truncate each term instead of rounding it, so a feature can cost a whole last place.
__device__ inline float tile_relative_error(int d) { return 0x1p-20f + d * 0x1p-23f; }

__device__ inline float tile_error_floor(int d) { return d * 0x1p-54f; }

// Copies features from `first` on: the high halves to `slabs`, and the low ones to the slab after.
__device__ inline void fetch_slabs(TileRows rows, int width, int first, __half* slabs) {
    const int j = threadIdx.x % 4 * PIECE, part = threadIdx.x / 4 % 2;
#pragma unroll
    for (int i = 0; i < TILE; i += TILE_THREADS / 8) {
        const int row = i + threadIdx.x / 8;
        uint4 piece = make_uint4(0, 0, 0, 0);
        if (row < rows.count && first + j < width)
            piece = *reinterpret_cast<const uint4*>(rows.halves + (2LL * row + part) * width + first + j);
        *reinterpret_cast<uint4*>(slabs + part * SLAB_SIZE + row * SLAB_STRIDE + j) = piece;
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

    for (int first = 0; first < d; first += SLAB) {
        fetch_slabs(a, split_width(d), first, a_high);
        fetch_slabs(b, split_width(d), first, b_high);
        __syncthreads();
#pragma unroll 1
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
