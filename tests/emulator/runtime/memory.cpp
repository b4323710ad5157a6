// Checks each load and store for bounds, races and unwritten memory.
//
// Kernels are compiled with -fsanitize=thread only to get a call before every access: the hooks
// at the end of this file stand in for libtsan. Two accesses race if they come from different
// threads, one writes, they are not both atomic, and no barrier lies between them. That holds
// whatever order the threads happened to run in.
#include <cstring>
#include <vector>

#include "runtime.h"

namespace emu {
namespace {

// The word with which card.py fills new arrays: a NaN in every floating-point type.
constexpr uint32_t UNWRITTEN = 0x7FFD7FFD;

// Each shared variable lies alone in the middle of a slot, so that an overrun hits nothing.
constexpr size_t SLOT_BYTES = 512 * 1024;
constexpr int MAX_SLOTS = 64;
alignas(1024) char shared_memory[MAX_SLOTS][SLOT_BYTES];

struct Touch {
    uint32_t time;  // 0: never
    uint16_t thread;
    bool atomic;
};

// Two readers are enough: a later writer differs from at least one.
struct History {
    Touch write, reads[2];
};

struct Region {
    char* start;
    size_t bytes;
    const char* name;
    bool writable, shared;
    int shift;  // A history covers 2^shift bytes, halved whenever a narrower access comes.
    const void* key;
    std::vector<History> histories;
};

std::vector<Region> globals, shareds;
size_t shared_bytes_left;

void add_region(std::vector<Region>& regions, Region region) {
    if (region.writable) region.histories.resize((region.bytes >> region.shift) + 1);
    regions.push_back(std::move(region));
}

void* add_shared(const void* key, size_t bytes, size_t alignment, const char* name) {
    if (bytes > shared_bytes_left || shareds.size() == MAX_SLOTS)
        fail("shared memory over the limit at %s", name);
    shared_bytes_left -= bytes;
    // No better aligned than declared, so that a missing alignas shows.
    char* start = shared_memory[shareds.size()] + SLOT_BYTES / 2 + alignment;
    add_region(shareds, {start, bytes, name, true, true, 4, key, {}});
    return start;
}

[[gnu::noinline]] void split_histories(Region& region) {
    std::vector<History> halves(2 * region.histories.size());
    for (size_t i = 0; i < halves.size(); ++i) halves[i] = region.histories[i / 2];
    region.histories.swap(halves);
    --region.shift;
}

[[noreturn, gnu::cold]] void fail_bounds(const char* address, size_t bytes, Access access) {
    const char* verb = access == Access::read ? "read" : "write";
    for (const auto* regions : {&shareds, &globals})
        for (const Region& region : *regions)
            if (size_t(address - region.start + 256) < region.bytes + 512)
                fail("out-of-bounds %s of %zu bytes at byte %td of %s, which has %zu", verb, bytes,
                     address - region.start, region.name, region.bytes);
    fail("out-of-bounds %s of %zu bytes", verb, bytes);
}

inline Region* find_region(const char* address, size_t bytes) {
    const auto holds = [&](const Region& region) {
        const size_t offset = address - region.start;
        return offset < region.bytes && offset + bytes <= region.bytes;
    };
    const size_t slot = size_t(address - shared_memory[0]) / SLOT_BYTES;
    if (slot < MAX_SLOTS)
        return slot < shareds.size() && holds(shareds[slot]) ? &shareds[slot] : nullptr;
    for (Region& region : globals)
        if (holds(region)) return &region;
    return nullptr;
}

inline bool concurrent(Touch earlier, int thread, bool shared) {
    if (earlier.time < clock.block_start) return earlier.time && !shared;
    if (earlier.time < clock.barrier || earlier.thread == thread) return false;
    const int warp = thread / WARP;
    return earlier.thread / WARP != warp || earlier.time >= clock.warp_sync[warp];
}

[[noreturn, gnu::cold]] void fail_race(const Region& region, Touch other, const char* verb) {
    fail("race on %s with a %s by thread %d of %s block", region.name, verb, other.thread,
         other.time < clock.block_start ? "another" : "this");
}

inline void record(const Region& region, History& history, Access access, int thread) {
    const Touch touch{clock.now, uint16_t(thread), access == Access::atomic};
    const bool shared = region.shared;
    if (shared && access != Access::write && history.write.time < clock.block_start)
        fail("read of unwritten shared memory in %s", region.name);
    if (concurrent(history.write, thread, shared) && !(touch.atomic && history.write.atomic))
        fail_race(region, history.write, "write");
    if (access == Access::read) {
        history.reads[concurrent(history.reads[0], thread, shared)] = touch;
        return;
    }
    for (Touch read : history.reads)
        if (concurrent(read, thread, shared)) fail_race(region, read, "read");
    history.write = touch;
}

[[gnu::always_inline]] inline void check(const char* address, size_t bytes, Access access,
                                         int thread) {
    Region* region = find_region(address, bytes);
    if (!region) fail_bounds(address, bytes, access);
    if (!region->shared && access != Access::write && bytes >= 4 && !memcmp(address, &UNWRITTEN, 4))
        fail("read of unwritten global memory in %s", region->name);
    if (!region->writable) {
        if (access != Access::read) fail("write to %s, which is const", region->name);
        return;
    }
    const size_t offset = address - region->start;
    while ((offset | bytes) & ((1 << region->shift) - 1)) split_histories(*region);
    History* first = &region->histories[offset >> region->shift];
    for (size_t i = 0; i < bytes >> region->shift; ++i) record(*region, first[i], access, thread);
}

[[gnu::always_inline]] inline void hook(const void* address, size_t bytes, Access access,
                                        const void* caller) {
    const char* at = static_cast<const char*>(address);
    if (current < 0 || size_t(at - stacks[current]) < STACK_BYTES) return;
    site = caller;
    check(at, bytes, access, current);
}

// A volatile access says that the race is meant, as in a flag or a union-find's parents.
void volatile_hook(const void* address, size_t bytes, bool writes, const void* caller) {
    const char* at = static_cast<const char*>(address);
    if (size_t(at - stacks[current]) < STACK_BYTES) return;
    site = caller;
    Region* region = find_region(at, bytes);
    if (!region) fail_bounds(at, bytes, writes ? Access::write : Access::read);
    if (!writes) return;
    if (!region->writable) fail("write to %s, which is const", region->name);
    const size_t offset = at - region->start;
    while ((offset | bytes) & ((1 << region->shift) - 1)) split_histories(*region);
    for (size_t i = offset >> region->shift; i < (offset + bytes) >> region->shift; ++i)
        region->histories[i].write = {clock.now, uint16_t(current), true};
}

}  // namespace

void track_memory(const Buffer* buffers, int count, size_t dynamic_bytes, size_t shared_limit) {
    // Writable arrays come first, to be the ones found when two arguments overlap.
    for (const bool writable : {true, false})
        for (const Buffer* b = buffers; b < buffers + count; ++b)
            if (b->writable == writable) {
                const int shift = __builtin_ctzl(b->item_bytes);
                add_region(globals, {b->start, b->bytes, b->name, writable, false, shift, {}, {}});
            }
    shared_bytes_left = shared_limit;
    add_shared(nullptr, dynamic_bytes, 128, "dynamic shared memory");
}

void release_memory() {
    globals.clear();
    shareds.clear();
}

void* dynamic_shared() { return shareds[0].start; }

void* static_shared(const void* key, size_t bytes, size_t alignment, const char* name) {
    for (const Region& region : shareds)
        if (region.key == key) return region.start;
    site = __builtin_return_address(0);
    return add_shared(key, bytes, alignment, name);
}

void check_access(const void* address, size_t bytes, Access access, int thread) {
    check(static_cast<const char*>(address), bytes, access, thread);
}

void check_atomic(const void* address, size_t bytes, const void* caller) {
    hook(address, bytes, Access::atomic, caller);
}

extern "C" {

#define CALLER __builtin_return_address(0)
#define ACCESS_HOOKS(n)                                                           \
    void __tsan_read##n(void* p) { hook(p, n, Access::read, CALLER); }            \
    void __tsan_write##n(void* p) { hook(p, n, Access::write, CALLER); }          \
    void __tsan_volatile_read##n(void* p) { volatile_hook(p, n, false, CALLER); } \
    void __tsan_volatile_write##n(void* p) { volatile_hook(p, n, true, CALLER); }
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
void __tsan_read_range(void* p, size_t n) { hook(p, n, Access::read, CALLER); }
void __tsan_write_range(void* p, size_t n) { hook(p, n, Access::write, CALLER); }
void __tsan_init() {}

// These stand in for libubsan.
#define FAULT_HOOK(name, problem)   \
    void __ubsan_handle_##name() {  \
        site = CALLER;              \
        fail(problem);              \
    }
FAULT_HOOK(type_mismatch_v1, "misaligned access")
FAULT_HOOK(out_of_bounds, "out-of-bounds array index")
FAULT_HOOK(add_overflow, "signed overflow")
FAULT_HOOK(sub_overflow, "signed overflow")
FAULT_HOOK(mul_overflow, "signed overflow")
FAULT_HOOK(negate_overflow, "signed overflow")
FAULT_HOOK(divrem_overflow, "integer division by zero")
FAULT_HOOK(shift_out_of_bounds, "shift by more than the width")

}  // extern "C"

}  // namespace emu
