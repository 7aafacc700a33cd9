#include "checker/races.h"

#include <cstring>
#include <locale>

namespace model {
namespace {

constexpr int kStores = kVectorStores | kScalarStores;

Accesses kind_of(const Access& access) {
    if (access.op.is_scalar) return access.written ? kScalarStores : kScalarLoads;
    return access.written ? kVectorStores : kVectorLoads;
}

// The bytes of a granule that the access covers, as bits.
uint32_t coverage(const Access& access, int64_t granule) {
    const int64_t from = std::max<int64_t>(access.begin - granule * kGranule, 0);
    const int64_t to = std::min<int64_t>(access.end - granule * kGranule, kGranule);
    return uint32_t((1ULL << to) - (1ULL << from));
}

bool is_own_core(const Core& core, const Earlier& earlier) {
    return earlier.block == core.block && core_of(earlier.pipe_id) == core_of(core.first_pipe_id);
}

const char* core_type_for_barrier(const Core& core, bool is_same_kind) {
    if (!is_same_kind) return "MIX";
    return core.is_cube ? "AIC_ONLY" : "AIV_ONLY";
}

// What would order two pipes of one core without a flag, as the start of a sentence.
const char* mutex_advice(const Earlier& earlier, bool is_tile) {
    if (!is_tile) return "";
    if (earlier.other_tile != Line::Unknown) return "give them a mutex id in common, or ";
    return "leave out the tile's addr, take it from a make_tile_group with mutex_ids, or ";
}

std::string help_for_race(const Core& core, const Op& op, bool writes, const Earlier& earlier, bool is_tile) {
    const char *from = name_of(pipe_of(earlier.pipe_id)), *to = name_of(op.pipe);
    const bool was_cube = core_of(earlier.pipe_id) % kGroupCores == 0;
    const bool is_same_kind = was_cube == core.is_cube;
    // Only SIMT threads reach a tensor from pipe V.
    if (op.pipe == Pipe::V && pipe_of(earlier.pipe_id) == Pipe::V && !is_tile) {
        return "give each block its own elements, or make both accesses atomic. To hand data over, call "
               "pl.simt.threadfence() and then update a flag atomically, which the other block reads atomically first";
    }
    if (earlier.block != core.block) {
        return format(
            "give each block its own part of the tensor, %sor put "
            "pl.system.sync_all(core_type=pl.SyncCoreType.%s) between the two",
            writes && earlier.wrote ? "make both stores atomic, " : "", core_type_for_barrier(core, is_same_kind));
    }
    if (!is_own_core(core, earlier) && is_same_kind) {
        return "both vector cores of a block run the section: give each its own part with pl.get_subblock_idx(), or "
               "order them with set_cross_core and wait_cross_core in pl.CrossCoreSyncMode.INTER_SUBBLOCK";
    }
    if (!is_own_core(core, earlier)) {
        return format(
            "order the two with pl.system.set_cross_core after one and wait_cross_core before the other, each on "
            "the pipe of its own access (%s and %s)",
            from, to);
    }
    if (pipe_of(earlier.pipe_id) == op.pipe) {
        std::string barrier = to;
        for (char& letter : barrier) letter = std::tolower(letter, std::locale::classic());
        return format("put pl.system.bar_%s() between the two: transfers on one pipe can finish out of order",
                      barrier.c_str());
    }
    const auto is_between = [&](Pipe one, Pipe other) { return pipe_of(earlier.pipe_id) == one && op.pipe == other; };
    if ((is_between(Pipe::M, Pipe::FIX) || is_between(Pipe::FIX, Pipe::M)) &&
        !core.core_group.cube_state.unit_flags.empty()) {
        return "phase= takes the place of the accumulator's mutex: give it to the matmul and to what takes its result, "
               "ending with Final on both sides, or to neither";
    }
    return format(
        "%sput pl.system.sync_src(set_pipe=pl.PipeType.%s, wait_pipe=pl.PipeType.%s, event_id=...) after the "
        "first and the matching sync_dst before the second",
        mutex_advice(earlier, is_tile), from, to);
}

void report_missing_barrier(const Access& access, const Trace& trace, Line line, const std::string& place) {
    static constexpr const char* kSpelling[] = {"VLD", "VST", "LD", "ST"};
    const bool stored = trace.kind & kStores;
    const auto describe = [&] {
        return Details{format("this %s can overtake an earlier %s of %s in the same vector function", access.op.name,
                              stored ? "store" : "load", place.c_str()),
                       format("put vf.mem_bar(mode=pl.MemBarMode.%s_%s) between the two",
                              kSpelling[position(trace.kind)], kSpelling[position(kind_of(access))]),
                       {{line, format("the earlier %s is here", stored ? "store" : "load")}}};
    };
    warn("missing-mem-bar", access.op.line, describe, line);
}

// The bytes of a granule on which the access and unordered entries of `trace` disagree, as bits.
uint32_t conflict(const Access& access, const Trace& trace, Time limit, int64_t granule) {
    if (trace.times[granule] <= limit) return 0;
    const bool is_own_pipe = trace.pipe_id == this_core().pipe_id(access.op.pipe);
    // One instruction may come to a byte twice.
    const auto is_unordered = [&](Time time) { return time > limit && !(is_own_pipe && time == access.op.time()); };
    const uint32_t covered = coverage(access, granule);
    uint32_t bytes = is_unordered(trace.times[granule]) ? covered & trace.bytes[granule] : 0;
    for (uint32_t rest = covered & ~trace.bytes[granule]; rest; rest &= rest - 1) {
        const int byte = __builtin_ctz(rest);
        if (is_unordered(trace.older[granule * kGranule + byte].time)) bytes |= 1u << byte;
    }
    if (!access.written || !(trace.kind & kStores)) return bytes;
    // Writing equal bytes twice does no harm in either order.
    for (uint32_t rest = bytes; rest; rest &= rest - 1) {
        const int64_t at = granule * kGranule + __builtin_ctz(rest);
        if (access.memory.data[at] != access.written[at - access.begin]) return bytes;
    }
    return 0;
}

std::string describe_bytes(Tag tag, int64_t first, int64_t last) {
    const Space space = this_launch().regions[tag].space;
    return format("bytes %ld to %ld of %s", first, last, kSpaces[int(space)].name);
}

void postpone(Memory& memory, const PendingRace& race) {
    std::vector<PendingRace>& pending = memory.pending_races;
    const auto is_alike = [&](const PendingRace& other) {
        return other.later.line == race.later.line && other.earlier == race.earlier && other.tag == race.tag;
    };
    const size_t index = std::find_if(pending.begin(), pending.end(), is_alike) - pending.begin();
    if (index == pending.size()) pending.push_back(race);
    std::fill(memory.raced + race.first / kGranule, memory.raced + race.last / kGranule + 1, uint16_t(index + 1));
}

// A read reports the pending races in its bytes, and a write ends them.
[[gnu::cold]] void settle_pending_races(const Access& access) {
    const Core& core = this_core();
    for (int64_t granule = access.begin / kGranule; granule * kGranule < access.end; ++granule) {
        uint16_t& number = access.memory.raced[granule];
        if (!number) continue;
        if (access.written) {
            // A load goes on to fill its last granule.
            const uint32_t covered = coverage(access, granule);
            if (covered == ~0u || (access.op.pipe == Pipe::MTE2 && (covered & 1))) number = 0;
            continue;
        }
        const PendingRace& race = access.memory.pending_races[number - 1];
        number = 0;
        const Earlier earlier = {core.pipe_id(race.later.pipe), core.block, race.earlier, true, race.other_tile};
        const auto place = [&] { return describe_bytes(race.tag, race.first, race.last); };
        report_race(race.later, true, earlier, place, core.launch->regions[race.tag].declared);
    }
}

// Returns whether there is a race.
[[gnu::cold]] bool examine(const Access& access, const Trace& trace, Time limit) {
    int64_t first = -1, last = -1;
    for (int64_t granule = access.begin / kGranule; granule * kGranule < access.end; ++granule) {
        const uint32_t bytes = conflict(access, trace, limit, granule);
        if (!bytes) continue;
        if (first < 0) first = granule * kGranule + __builtin_ctz(bytes);
        last = granule * kGranule + 31 - __builtin_clz(bytes);
    }
    if (first < 0) return false;
    const Core& core = this_core();
    const Region& region = core.launch->regions[access.tag];
    const auto place = [&] { return describe_bytes(access.tag, first, last); };
    const Line line = stamp_of(trace, first).line;
    if (core.in_vector_function && trace.pipe_id == core.pipe_id(Pipe::V)) {
        report_missing_barrier(access, trace, line, place());
        return false;
    }
    Earlier earlier = {trace.pipe_id, core.block, line, bool(trace.kind & kStores)};
    const Region& owner = core.launch->regions[owner_of(access.memory, first)];
    if (&owner != &region && is_own_core(core, earlier)) earlier.other_tile = owner.declared;
    const bool is_load = access.op.pipe == Pipe::MTE2 || access.op.pipe == Pipe::MTE1;
    if (is_load && access.written && earlier.wrote && trace.pipe_id == core.pipe_id(access.op.pipe)) {
        postpone(access.memory, {access.op, line, earlier.other_tile, access.tag, first, last});
        return false;
    }
    report_race(access.op, access.written, earlier, place, region.declared);
    return true;
}

Trace& find_or_add_trace(Memory& memory, int pipe_id, Accesses kind) {
    auto& traces = kind & kStores ? memory.writers : memory.readers;
    for (const auto& trace : traces) {
        if (trace->pipe_id == pipe_id && trace->kind == kind) return *trace;
    }
    return *traces.emplace_back(std::make_unique<Trace>(pipe_id, kind, memory.size / kGranule));
}

// Inlined so that a whole register, by far the commonest access, gets a known kind and loops of a known length.
[[gnu::always_inline]] inline void trace_granules(const Access& access, Accesses kind, int64_t count, bool is_whole) {
    Core& core = this_core();
    const Op& op = access.op;
    const bool is_scalar_store =
        kind == kScalarStores && op.pipe == Pipe::S && core.launch->regions[access.tag].space == Space::UB;
    const int pipe_id = is_scalar_store ? core.scalar_store_id() : core.pipe_id(op.pipe);
    const bool writes = kind & kStores;
    int64_t first = uint64_t(access.begin) / kGranule;
    Trace* own = nullptr;
    const auto check_for_race = [&](Trace& trace) __attribute__((always_inline)) {
        const bool is_fenced = core.in_vector_function && trace.pipe_id == pipe_id;
        const Time limit =
            is_fenced ? fenced_until(core, op.newest_load, kind, trace.kind) : ordered_until(core, op, trace.pipe_id);
        if (trace.latest <= limit || !any_later(trace.times + first, count, limit)) return false;
        return examine(access, trace, limit);
    };
    bool overtakes_reader = false;
    for (const auto& trace : access.memory.readers) {
        if (writes && check_for_race(*trace)) overtakes_reader = true;
        if (!writes && trace->pipe_id == pipe_id && trace->kind == kind) own = trace.get();
    }
    for (const auto& trace : access.memory.writers) {
        // Waiting for the reader also waits for what it read, so a barrier on this pipe would be the wrong advice.
        if (!overtakes_reader || trace->pipe_id != pipe_id) check_for_race(*trace);
        if (writes && trace->pipe_id == pipe_id && trace->kind == kind) own = trace.get();
    }
    if (!own) own = &find_or_add_trace(access.memory, pipe_id, kind);
    own->latest = op.time();
    if (!is_whole) {
        const auto record_part = [&](int64_t granule) {
            own->record_part(granule, coverage(access, granule), {op.time(), op.line}, core[op.pipe].published);
        };
        if (access.begin % kGranule) {
            record_part(first++);
            --count;
        }
        if (count && access.end % kGranule) record_part(first + --count);
    }
    fill(own->times + first, count, op.time());
    fill(own->bytes + first, count, ~0u);
    fill(own->lines + first, count, op.line);
}

}  // namespace

void report_race(const Op& op, bool writes, const Earlier& earlier, const std::function<std::string()>& place,
                 Line tile) {
    const auto describe = [&] {
        const Core& core = this_core();
        const bool is_one_core = is_own_core(core, earlier);
        const auto who = [&](int pipe_id, int32_t block) {
            const std::string pipe = std::string("pipe ") + name_of(pipe_of(pipe_id));
            return is_one_core ? pipe : pipe + " of " + describe_core(*core.launch, pipe_id, block);
        };
        const bool is_one_pipe = is_one_core && earlier.pipe_id == core.pipe_id(op.pipe);
        const std::string other = is_one_pipe ? "an earlier transfer" : who(earlier.pipe_id, earlier.block);
        Details details = {format("this %s on %s %s %s while %s may still be %s them", op.name,
                                  who(core.pipe_id(op.pipe), core.block).c_str(), writes ? "writes" : "reads",
                                  place().c_str(), other.c_str(), earlier.wrote ? "writing" : "reading"),
                           help_for_race(core, op, writes, earlier, tile != Line::Unknown),
                           {{earlier.line, other + (earlier.wrote ? " writes them here" : " reads them here")}}};
        if (tile != Line::Unknown) details.notes.push_back({tile, "the tile is declared here"});
        if (earlier.other_tile != Line::Unknown) {
            details.notes.push_back({earlier.other_tile, "this tile has the same bytes"});
            details.help = "move the two tiles apart. If they are meant to overlap, " + details.help;
        }
        return details;
    };
    warn("race", op.line, describe, earlier.line);
}

void prepare_register_checks(Memory& memory) {
    Core& core = this_core();
    const int pipe_id = core.pipe_id(Pipe::V);
    RegisterChecks& checks = memory.register_checks;
    checks.loads = &find_or_add_trace(memory, pipe_id, kVectorLoads);
    checks.stores = &find_or_add_trace(memory, pipe_id, kVectorStores);
    const auto add_rivals = [&](auto& rivals, Accesses kind, const auto& traces) {
        for (const auto& trace : traces) {
            if (trace.get() == checks.loads || trace.get() == checks.stores) continue;
            const Time limit = trace->pipe_id == pipe_id ? fenced_until(core, 0, kind, trace->kind)
                                                         : ordered_until(core, Pipe::V, trace->pipe_id);
            if (trace->latest > limit) rivals.push_back({trace->times, limit});
        }
    };
    checks.rivals_of_loads.clear();
    checks.rivals_of_stores.clear();
    add_rivals(checks.rivals_of_loads, kVectorLoads, memory.writers);
    add_rivals(checks.rivals_of_stores, kVectorStores, memory.writers);
    add_rivals(checks.rivals_of_stores, kVectorStores, memory.readers);
    checks.is_current = true;
}

void trace(const Access& access) {
    if (!core().in_vector_function || access.op.is_scalar) access.memory.register_checks.is_current = false;
    if (!access.memory.pending_races.empty()) settle_pending_races(access);
    const Accesses kind = kind_of(access);
    const bool is_whole = (access.begin | access.end) % kGranule == 0;
    if (is_whole && access.end - access.begin == kRegisterBytes) {
        if (kind == kVectorLoads) return trace_granules(access, kVectorLoads, kRegisterGranules, true);
        if (kind == kVectorStores) return trace_granules(access, kVectorStores, kRegisterGranules, true);
    }
    const int64_t first = access.begin / kGranule, last = (access.end - 1) / kGranule;
    trace_granules(access, kind, last - first + 1, is_whole);
}

}  // namespace model
