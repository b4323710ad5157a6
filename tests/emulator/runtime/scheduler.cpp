// Runs a grid one block at a time, with each thread a fiber that keeps the processor until it
// meets a barrier or a warp operation. Blocks run last to first and warps in alternating order,
// so that results which depend on the natural order come out wrong.
#include <fenv.h>
#include <ucontext.h>

#include <cstdarg>
#include <cstdio>

#include "runtime.h"

extern "C" {
dim3 threadIdx, blockIdx, blockDim, gridDim;
int laneIdx;
}

namespace emu {

alignas(64) char stacks[MAX_THREADS][STACK_BYTES];
int current = -1;
Clock clock;
const void* site;

namespace {

using Context = void* [5];

struct Thread {
    Context context;
    dim3 index;
    bool started;
    int barrier_line;
    unsigned mask;
    WarpStep step;
};

// Each set of lanes is a bit mask.
struct Warp {
    unsigned live, ready, waiting;
    void* brought[WARP];
};

Thread threads[MAX_THREADS];
Warp warps[MAX_THREADS / WARP];
Context scheduler, abort_launch;
void (*kernel)(void**);
void** arguments;
char message[512];

// swapcontext makes a system call at each switch; these built-ins only move registers.
[[noreturn, gnu::noinline]] void jump(Context to) { __builtin_longjmp(to, 1); }

void thread_main();

[[noreturn, gnu::noinline]] void start_fiber() {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks[current];
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, thread_main, 0);
    threads[current].started = true;
    setcontext(&context);
    __builtin_unreachable();
}

// Runs every warp operation that all of its live lanes have reached.
void complete_warp_steps(int w) {
    Warp& warp = warps[w];
    const Thread* lanes = threads + w * WARP;
    for (unsigned unseen = warp.waiting; unseen;) {
        const Thread& first = lanes[__builtin_ctz(unseen)];
        unsigned group = 0;
        for (unsigned rest = unseen; rest; rest &= rest - 1) {
            const int lane = __builtin_ctz(rest);
            const bool joins = lanes[lane].step == first.step && lanes[lane].mask == first.mask;
            group |= unsigned(joins) << lane;
        }
        unseen &= ~group;
        if (group != (first.mask & warp.live)) continue;
        first.step(warp.brought, group);
        warp.waiting &= ~group;
        warp.ready |= group;
    }
}

// Hands over to warp w's next lane, or to the scheduler if none can go on.
[[gnu::noinline]] void switch_lane(Context from, int w) {
    Warp& warp = warps[w];
    if (!warp.ready) complete_warp_steps(w);
    if (__builtin_setjmp(from)) return;
    if (!warp.ready) jump(scheduler);
    laneIdx = __builtin_ctz(warp.ready);
    warp.ready &= warp.ready - 1;
    current = w * WARP + laneIdx;
    threadIdx = threads[current].index;
    if (!threads[current].started) start_fiber();
    jump(threads[current].context);
}

void suspend() { switch_lane(threads[current].context, current / WARP); }

// A fiber outlives its thread, and serves the same index in the next block.
void thread_main() {
    for (;;) {
        kernel(arguments);
        warps[current / WARP].live &= ~(1u << laneIdx);
        suspend();
    }
}

void check_all_at_one_barrier(int n_threads, int n_live) {
    if (n_live != n_threads)
        fail("divergent barrier: %d of %d threads exited before it", n_threads - n_live, n_threads);
    for (int t = 1; t < n_threads; ++t)
        if (threads[t].barrier_line != threads[0].barrier_line)
            fail("divergent barrier: threads wait at lines %d and %d", threads[0].barrier_line,
                 threads[t].barrier_line);
}

void run_block(int n_threads) {
    const int n_warps = (n_threads + WARP - 1) / WARP;
    for (int w = 0; w < n_warps; ++w) warps[w].live = ALL_LANES;
    warps[n_warps - 1].live >>= n_warps * WARP - n_threads;
    clock.block_start = clock.now + 1;
    for (bool backwards = true;; backwards = !backwards) {
        clock.barrier = ++clock.now;
        int n_live = 0;
        for (int i = 0; i < n_warps; ++i) {
            const int w = backwards ? n_warps - 1 - i : i;
            warps[w].ready = warps[w].live;
            warps[w].waiting = 0;
            switch_lane(scheduler, w);
            if (warps[w].waiting)
                fail("divergent warp operation: lanes %08x wait for others", warps[w].waiting);
            n_live += __builtin_popcount(warps[w].live);
        }
        if (!n_live) return;
        check_all_at_one_barrier(n_threads, n_live);
    }
}

[[gnu::noinline]] void run_grid() {
    int n_threads = 0;
    for (unsigned z = 0; z < blockDim.z; ++z)
        for (unsigned y = 0; y < blockDim.y; ++y)
            for (unsigned x = 0; x < blockDim.x; ++x) threads[n_threads++].index = {x, y, z};
    for (unsigned z = gridDim.z; z--;)
        for (unsigned y = gridDim.y; y--;)
            for (unsigned x = gridDim.x; x--;) {
                blockIdx = {x, y, z};
                run_block(n_threads);
            }
}

}  // namespace

void fail(const char* format, ...) {
    char problem[384];
    va_list values;
    va_start(values, format);
    vsnprintf(problem, sizeof problem, format, values);
    va_end(values);
    snprintf(message, sizeof message, "%s, in block (%u, %u, %u), thread %d", problem, blockIdx.x,
             blockIdx.y, blockIdx.z, current);
    jump(abort_launch);
}

void barrier(int line) {
    site = __builtin_return_address(0);
    threads[current].barrier_line = line;
    suspend();
}

void join_warp(unsigned mask, WarpStep step, void* brought, const void* caller) {
    site = caller;
    if (!(mask >> laneIdx & 1)) fail("lane %d is missing from its own mask %08x", laneIdx, mask);
    threads[current].mask = mask;
    threads[current].step = step;
    Warp& warp = warps[current / WARP];
    warp.brought[laneIdx] = brought;
    warp.waiting |= 1u << laneIdx;
    suspend();
}

// Returns the first error, or null.
// CuPy always compiles with -ftz=true.
static void flush_subnormals() {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
}

extern "C" const char* emu_launch(void (*entry)(void**), void** values, dim3 grid, dim3 block,
                                  const Buffer* buffers, int n_buffers, size_t dynamic_bytes,
                                  size_t shared_limit) {
    kernel = entry;
    arguments = values;
    gridDim = grid;
    blockDim = block;
    clock = {};
    site = nullptr;
    message[0] = 0;
    track_memory(buffers, n_buffers, dynamic_bytes, shared_limit);
    static fenv_t before;
    fegetenv(&before);
    flush_subnormals();
    if (__builtin_setjmp(abort_launch)) {
        for (Thread& thread : threads) thread.started = false;
    } else {
        run_grid();
    }
    fesetenv(&before);
    current = -1;
    release_memory();
    return message[0] ? message : nullptr;
}

extern "C" const void* emu_site() { return site; }

}  // namespace emu
