// Finds the loops that spin, with no timeout. A loop that comes back to a state that it has been in, with all memory as
// it was, repeats itself until something else changes that memory. So its core may as well wait for a change, and if
// every core waits, the scheduler reports the hang.
//
// The compiler names the variables that steer the loop. Repeats are found by Brent's method: a sample is kept for twice
// as long as the one before it.
#include "machine/spinning.h"

#include <cstring>

#include "machine/workers.h"
#include "simt/team.h"

namespace model {
namespace {

uint64_t mixed(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15;
    return state ^ state >> 29;
}

uint64_t digest_memory(uint64_t seed, const Memory& memory) {
    const uint64_t touched = memory.touched().pages;
    for (int64_t page = 0; page * kPageBytes < memory.size; ++page) {
        const int64_t begin = page * kPageBytes, bytes = std::min<int64_t>(kPageBytes, memory.size - begin);
        if (page >= 64 || (touched >> page & 1)) seed = digest(seed, memory.data + begin, bytes);
    }
    return seed;
}

void keep_sample(LoopWatch& watch, uint64_t variables, uint64_t lifetime) {
    watch.changes = this_launch().changes;
    watch.variables = variables;
    watch.has_memories = false;
    watch.age = 0;
    watch.lifetime = lifetime;
}

}  // namespace

uint64_t digest(uint64_t seed, const void* data, int64_t bytes) {
    uint64_t lanes[4] = {seed, 1, 2, 3};
    for (int64_t at = 0; at < bytes; at += sizeof lanes) {
        uint64_t words[4] = {};
        const auto* next = static_cast<const uint8_t*>(data) + at;
        if (bytes - at >= int64_t(sizeof words)) {
            std::memcpy(words, next, sizeof words);
        } else {
            std::memcpy(words, next, bytes - at);
        }
        for (int i = 0; i < 4; ++i) lanes[i] = mixed(lanes[i], words[i]);
    }
    uint64_t result = 0;
    for (const uint64_t lane : lanes) result = mixed(result, lane);
    return result;
}

Surroundings Surroundings::of(const Core& core) {
    uint64_t memories = digest_of(core.ctrl, core.ar, core.vector_mask);
    for (const auto& memory : core.core_group.memories) {
        if (memory) memories = digest_memory(memories, *memory);
    }
    return {core.launch->changes, memories};
}

void wait_for_change(const Surroundings& seen, Line line) {
    need_order();
    const Core& core = this_core();
    // Only another core of its block can write its memories.
    const bool has_partners = core.launch->kernel.cube && core.launch->kernel.vector;
    wait_until({line, nullptr, false}, [&] {
        return core.launch->changes != seen.changes || (has_partners && !(Surroundings::of(core) == seen));
    });
}

void sample_loop(LoopWatch& watch, uint64_t variables, Line line) {
    const Core& core = this_core();
    const bool is_thread = core.in_vector_function;
    if (is_thread && simt::team().recording.is_replaying()) return simt::team().replay_spin();
    core.launch->counts_changes = true;
    if (!watch.lifetime || watch.changes != core.launch->changes) return keep_sample(watch, variables, 1);

    // Looking at the memories takes time, so it waits until the rest has repeated.
    if (variables == watch.variables) {
        const Surroundings now = Surroundings::of(core);
        if (!watch.has_memories) {
            watch.memories = now.memories;
            watch.has_memories = true;
            watch.age = 0;
            return;
        }
        if (now.memories == watch.memories)
            return is_thread ? simt::team().spin(now, line) : wait_for_change(now, line);
    }
    if (++watch.age >= watch.lifetime) keep_sample(watch, variables, 2 * watch.lifetime);
}

}  // namespace model
