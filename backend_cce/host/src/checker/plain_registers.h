// The checks of a plain register load or store: 256 aligned bytes inside their tile, or the first lanes of a store,
// which race with nothing. Nearly all accesses are such, and each test here is one vector comparison.
//
// It never reports. In any doubt it changes nothing and gives the access up to `Op`, and otherwise it records
// exactly what `Op` would. What it has learnt of other pipes can only err towards doubt, since their accesses make it
// learn again, and a wait only orders more.
#pragma once

#include "checker/races.h"
#include "vector/lane_basics.h"

namespace model {

using vec::PlainAccess;

namespace plain {

// One element for each granule of a register.
typedef uint16_t Owners __attribute__((vector_size(2 * kRegisterGranules)));
constexpr uint64_t kAllDefined = 0x0101010101010101;

MODEL_INLINE bool any_set(Owners flags) { return element<uint64_t>(&flags, 0) | element<uint64_t>(&flags, 1); }

MODEL_INLINE void set_all(void* words, uint32_t value) { *static_cast<Words*>(words) = Words{} + value; }

MODEL_INLINE bool races(const Trace& trace, int64_t first, int granules, Time limit) {
    return trace.latest > limit && any_later(trace.times + first, granules, limit);
}

// For a store of the first `bytes` of a register.
inline void record_tail(Memory& memory, Trace& own, int64_t begin, int bytes, Tag tag, Line line) {
    const PipeState& pipe = this_core()[Pipe::V];
    const int64_t first = begin / kGranule, end = first + bytes / kGranule;
    for (int64_t granule = first; granule < end; ++granule) {
        own.times[granule] = pipe.now;
        own.bytes[granule] = ~0u;
        own.lines[granule] = line;
        memory.owners[granule] = tag | kUnread;
    }
    if (const int rest = bytes % kGranule) {
        own.record_part(end, (1u << rest) - 1, {pipe.now, line}, pipe.published);
        memory.owners[end] = tag | kUnread;
    }
    memory.set_defined(begin, begin + bytes);
}

template <Accesses kind>
MODEL_INLINE PlainAccess check(Address address, int bytes, Time newest_load, Line line) {
    constexpr bool kWrites = kind == kVectorStores;
    Core& core = this_core();
    PipeState& pipe = core[Pipe::V];
    if (!core.checking || !core.in_vector_function || core.core_group.serial_order) return {};
    if (!pipe.waits.empty() || pipe.now >= kAlways - 1) return {};

    const std::vector<Region>& regions = core.launch->regions;
    const Tag tag = tag_of(address);
    const int64_t begin = offset_of(address);
    if (tag >= regions.size() || begin % kGranule) return {};
    const Region& tile = regions[tag];
    if (tile.space != Space::UB || begin < tile.begin || begin + bytes > tile.end) return {};

    Memory* ub = core.core_group.memories[core.subblock ? kOnChipSpaces : int(Space::UB)].get();
    if (!ub || !ub->register_checks.is_current) return {};
    Memory& memory = *ub;
    uint8_t* data = memory.touched().find(address, kRegisterBytes);
    if (!data || !memory.pending_races.empty()) return {};
    const int64_t first = uint64_t(begin) / kGranule;
    const int granules = (bytes + kGranule - 1) / kGranule;
    const bool is_defined = element<uint64_t>(memory.defined + first, 0) == kAllDefined;

    const auto owners = element<Owners>(memory.owners + first, 0);
    if (tile.overlaps) {
        if (any_set(Owners(element<Owners>(memory.victims + first, 0) == tag))) return {};
        if (kWrites && any_set((owners & kTagBits) ^ tag)) return {};
    }

    RegisterChecks& checks = memory.register_checks;
    for (const RegisterChecks::Rival& rival : kWrites ? checks.rivals_of_stores : checks.rivals_of_loads) {
        if (!any_later(rival.times + first, granules, rival.ordered_until)) continue;
        checks.is_current = false;  // there may have been a wait since
        return {};
    }
    if (races(*checks.stores, first, granules, fenced_until(core, newest_load, kind, kVectorStores))) return {};
    if (kWrites && races(*checks.loads, first, granules, fenced_until(core, newest_load, kind, kVectorLoads)))
        return {};

    core.line = line;
    ++core.instructions;
    const Time now = ++pipe.now;
    Trace& own = kWrites ? *checks.stores : *checks.loads;
    own.latest = now;
    if (bytes < kRegisterBytes) {
        record_tail(memory, own, begin, bytes, tag, line);
        return {data, now};
    }
    set_all(own.times + first, now);
    set_all(own.bytes + first, ~0u);
    set_all(own.lines + first, uint32_t(line));
    const Owners new_owners = kWrites ? Owners{} + uint16_t(tag | kUnread) : owners & uint16_t(~kUnread);
    set_element(memory.owners + first, 0, new_owners);
    if (!kWrites) return {data, now, is_defined};
    if (!is_defined) {
        set_bytes<kRegisterBytes>(memory.marks + begin, 0);
        set_element(memory.defined + first, 0, kAllDefined);
    }
    return {data, now};
}

}  // namespace plain

// Returns whether there was anything to learn, and so whether an access that was not plain may be now. It is apart from
// the checks so that they call nothing.
inline bool refresh_plain_checks() {
    Core& core = this_core();
    if (!core.checking || !core.in_vector_function) return false;
    Memory& memory = core.core_group.memory(Space::UB, core.subblock);
    if (memory.register_checks.is_current) return false;
    prepare_register_checks(memory);
    return true;
}

MODEL_INLINE PlainAccess check_plain_load(Address from, Line line) {
    return plain::check<kVectorLoads>(from, kRegisterBytes, 0, line);
}

MODEL_INLINE PlainAccess check_plain_store(Address to, int bytes, Time newest_load, Line line) {
    return plain::check<kVectorStores>(to, bytes, newest_load, line);
}

}  // namespace model
