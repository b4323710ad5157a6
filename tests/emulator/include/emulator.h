// What an emulated kernel calls in the runtime.
#pragma once
#include <stddef.h>

struct dim3 {
    unsigned x, y, z;
};

namespace emu {

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = ~0u;

enum class Access { read, write, atomic };

// Ends the launch with an error, blamed on the code at `site`.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);
extern const void* site;

void barrier(int line);
void sync_warp(unsigned mask);

// The mask of the lanes that pass a true `vote`.
unsigned ballot(unsigned mask, bool vote);
// The `bits` that lane `source` passes.
unsigned long long shuffle(unsigned mask, unsigned long long bits, int source);

void check_atomic(const void* address, size_t bytes, const void* caller);

// The block's copy of the shared variable whose declaration `key` identifies.
void* static_shared(const void* key, size_t bytes, size_t alignment, const char* name);
void* dynamic_shared();

// A 16 x 16 tensor-core tile gives each lane half a row, held in float whatever its type.
constexpr int TILE = 16;
constexpr int TILE_SHARE = TILE * TILE / WARP;
struct TileInMemory {
    const void* start;
    unsigned leading_dimension;
    unsigned item_bytes;
    bool row_major;
};
void load_tile(float* share, TileInMemory tile);
void store_tile(const float* share, TileInMemory tile);
void multiply_tiles(float* d, const float* a, const float* b, const float* c);

}  // namespace emu
