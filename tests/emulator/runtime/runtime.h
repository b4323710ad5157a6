// What the parts of the runtime share.
#pragma once
#include <cstdint>

#include "emulator.h"

namespace emu {

constexpr int MAX_THREADS = 1024;
// Not a power of two, or the tops of all the stacks would compete for one cache set.
constexpr size_t STACK_BYTES = 64 * 1024 + 320;
extern char stacks[MAX_THREADS][STACK_BYTES];

// The running thread's index in its block, or -1 outside a launch.
extern int current;

// A clock that ticks at each synchronisation, and its reading at the latest of each kind.
struct Clock {
    uint32_t now, block_start, barrier, warp_sync[MAX_THREADS / WARP];
};
extern Clock clock;

// An array passed to the kernel. launch.py mirrors the layout.
struct Buffer {
    char* start;
    size_t bytes, item_bytes;
    const char* name;
    bool writable;
};

void track_memory(const Buffer* buffers, int count, size_t dynamic_bytes, size_t shared_limit);
void release_memory();
void check_access(const void* address, size_t bytes, Access access, int thread);

// Work done once for a warp, on what each lane brought. Absent lanes' entries are stale.
using WarpStep = void (*)(void* const* lanes, unsigned present);
// Waits for the live lanes of `mask` to bring the same step, and returns when it has run.
void join_warp(unsigned mask, WarpStep step, void* brought, const void* caller);

}  // namespace emu
