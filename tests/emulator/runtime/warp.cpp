// Votes, shuffles and tensor-core operations, each computed once for the whole warp.
#include <cstring>

#include "runtime.h"

#define CALLER __builtin_return_address(0)

namespace emu {
namespace {

template <class T>
T& brought(void* const* lanes, int lane) {
    return *static_cast<T*>(lanes[lane]);
}

template <class Visit>
void for_each_lane(unsigned present, Visit visit) {
    for (; present; present &= present - 1) visit(__builtin_ctz(present));
}

void sync_step(void* const*, unsigned) { clock.warp_sync[current / WARP] = ++clock.now; }

void ballot_step(void* const* lanes, unsigned present) {
    unsigned votes = 0;
    for_each_lane(present, [&](int lane) { votes |= brought<unsigned>(lanes, lane) << lane; });
    for_each_lane(present, [&](int lane) { brought<unsigned>(lanes, lane) = votes; });
}

struct Shuffle {
    unsigned long long sent, received;
    int source;
};

void shuffle_step(void* const* lanes, unsigned present) {
    for_each_lane(present, [&](int lane) {
        Shuffle& mine = brought<Shuffle>(lanes, lane);
        if (!(present >> mine.source & 1))
            fail("lane %d shuffles from lane %d, which takes no part", lane, mine.source);
        mine.received = brought<Shuffle>(lanes, mine.source).sent;
    });
}

struct Transfer {
    float* share;
    TileInMemory tile;
};

void require_whole_warp(unsigned present) {
    if (present != ALL_LANES) fail("wmma needs all 32 lanes, not %08x", present);
}

// Checks wmma's rules and every access. Lane l is taken to touch the l-th half line in memory.
TileInMemory checked_tile(void* const* lanes, unsigned present, Access access) {
    require_whole_warp(present);
    const TileInMemory tile = brought<Transfer>(lanes, 0).tile;
    const size_t line_bytes = size_t(tile.leading_dimension) * tile.item_bytes;
    const size_t share_bytes = TILE_SHARE * tile.item_bytes;
    if (uintptr_t(tile.start) % 32) fail("wmma needs a pointer aligned to 32 bytes");
    if (line_bytes % 16) fail("wmma needs a leading dimension that is a multiple of 16 bytes");
    for (int lane = 0; lane < WARP; ++lane) {
        const TileInMemory& other = brought<Transfer>(lanes, lane).tile;
        if (other.start != tile.start || other.leading_dimension != tile.leading_dimension)
            fail("wmma needs the same pointer and leading dimension in every lane");
        const char* line = static_cast<const char*>(tile.start) + lane / 2 * line_bytes;
        check_access(line + lane % 2 * share_bytes, share_bytes, access, (current & -WARP) + lane);
    }
    return tile;
}

// Calls visit(element in a lane's share, its index in memory) for the whole tile.
template <class Visit>
void for_each_element(void* const* lanes, TileInMemory tile, Visit visit) {
    const size_t row_step = tile.row_major ? tile.leading_dimension : 1;
    const size_t column_step = tile.row_major ? 1 : tile.leading_dimension;
    for (int lane = 0; lane < WARP; ++lane) {
        float* share = brought<Transfer>(lanes, lane).share;
        const size_t first = lane / 2 * row_step + lane % 2 * TILE_SHARE * column_step;
        for (int i = 0; i < TILE_SHARE; ++i) visit(share[i], first + i * column_step);
    }
}

template <class T>
void load_step(void* const* lanes, unsigned present) {
    const TileInMemory tile = checked_tile(lanes, present, Access::read);
    const T* memory = static_cast<const T*>(tile.start);
    for_each_element(lanes, tile, [&](float& element, size_t i) { element = memory[i]; });
}

void store_step(void* const* lanes, unsigned present) {
    const TileInMemory tile = checked_tile(lanes, present, Access::write);
    float* memory = static_cast<float*>(const_cast<void*>(tile.start));
    for_each_element(lanes, tile, [&](float& element, size_t i) { memory[i] = element; });
}

struct Product {
    float* d;
    const float *a, *b, *c;
};

void multiply_step(void* const* lanes, unsigned present) {
    using Share = float __attribute__((vector_size(TILE_SHARE * sizeof(float))));
    require_whole_warp(present);
    float a[TILE][TILE];
    Share b[TILE][2];
    for (int lane = 0; lane < WARP; ++lane) {
        const Product& mine = brought<Product>(lanes, lane);
        memcpy(&a[lane / 2][lane % 2 * TILE_SHARE], mine.a, sizeof(Share));
        memcpy(&b[lane / 2][lane % 2], mine.b, sizeof(Share));
    }
    for (int lane = 0; lane < WARP; ++lane) {
        const Product& mine = brought<Product>(lanes, lane);
        Share sum;
        memcpy(&sum, mine.c, sizeof sum);
        for (int k = 0; k < TILE; ++k) sum += a[lane / 2][k] * b[k][lane % 2];
        memcpy(mine.d, &sum, sizeof sum);
    }
}

}  // namespace

void sync_warp(unsigned mask) { join_warp(mask, sync_step, nullptr, CALLER); }

unsigned ballot(unsigned mask, bool vote) {
    unsigned votes = vote;
    join_warp(mask, ballot_step, &votes, CALLER);
    return votes;
}

unsigned long long shuffle(unsigned mask, unsigned long long bits, int source) {
    Shuffle mine{bits, 0, source};
    join_warp(mask, shuffle_step, &mine, CALLER);
    return mine.received;
}

void load_tile(float* share, TileInMemory tile) {
    Transfer mine{share, tile};
    const WarpStep step = tile.item_bytes == 2 ? load_step<_Float16> : load_step<float>;
    join_warp(ALL_LANES, step, &mine, CALLER);
}

void store_tile(const float* share, TileInMemory tile) {
    Transfer mine{const_cast<float*>(share), tile};
    join_warp(ALL_LANES, store_step, &mine, CALLER);
}

void multiply_tiles(float* d, const float* a, const float* b, const float* c) {
    Product mine{d, a, b, c};
    join_warp(ALL_LANES, multiply_step, &mine, CALLER);
}

}  // namespace emu
