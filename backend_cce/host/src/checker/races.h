// Races, judged by happens-before: two accesses to a byte, one of them a write, that nothing orders.
#pragma once

#include "machine/chip.h"
#include "numbers/simd.h"

namespace model {

// An access to on-chip memory.
struct Access {
    const Op& op;
    Memory& memory;
    Tag tag;
    int64_t begin, end;
    const uint8_t* written;  // the new bytes; null for a read
};

// The earlier party of a race.
struct Earlier {
    int pipe_id;
    int32_t block;
    Line line;
    bool wrote;
    Line other_tile = Line::Unknown;  // declares a second tile on the same bytes, if that one's data is there
};

// The time up to which the instructions of `pipe_id` precede the next of `pipe`, mem_bar aside.
inline Time ordered_until(Core& core, Pipe pipe, int pipe_id) {
    // The scalar unit issues the other pipes' work, so it has done its reading by then.
    if (pipe_id == core.pipe_id(Pipe::S)) return ~Time(0);
    if (pipe == Pipe::S && pipe_id == core.scalar_store_id()) return ~Time(0);
    // Instructions on the other pipes start in order but may finish out of order.
    const bool keeps_order = pipe == Pipe::V || pipe == Pipe::M;
    if (keeps_order && pipe_id == core.pipe_id(pipe)) return ~Time(0);
    return core[pipe].seen[pipe_id];
}

inline Time ordered_until(Core& core, const Op& op, int pipe_id) { return ordered_until(core, op.pipe, pipe_id); }

// A word for each granule of a register.
typedef uint32_t Words __attribute__((vector_size(4 * kRegisterGranules), aligned(4), may_alias));

[[gnu::always_inline]] inline bool any_later(const Time* times, int64_t count, Time limit) {
    bool is_later = false;
    if (count < kRegisterGranules) {
        for (int64_t at = 0; at < count; ++at) is_later |= times[at] > limit;
        return is_later;
    }
    const int64_t last = count - kRegisterGranules;
    Words later = Words(*reinterpret_cast<const Words*>(times + last) > limit);
    for (int64_t at = 0; at < last; at += kRegisterGranules) {
        later |= Words(*reinterpret_cast<const Words*>(times + at) > limit);
    }
#ifdef MODEL_AVX
    asm("vptest %1, %1" : "=@ccnz"(is_later) : "x"(later));
#else
    for (int i = 0; i < kRegisterGranules; ++i) is_later |= later[i] != 0;
#endif
    return is_later;
}

// The latest access of `trace` to a byte.
inline Trace::Stamp stamp_of(const Trace& trace, int64_t byte) {
    const int64_t granule = byte / kGranule;
    const bool is_latest = trace.bytes[granule] & (1u << (byte % kGranule));
    return is_latest ? Trace::Stamp{trace.times[granule], trace.lines[granule]} : trace.older[byte];
}

// A time that no access is later than.
inline constexpr Time kAlways = ~Time(0);

inline int position(Accesses kind) { return __builtin_ctz(kind); }

// Inside a vector function, only mem_bar and the flow of values through registers order accesses to UB.
[[gnu::always_inline]] inline Time fenced_until(const Core& core, Time newest_load, Accesses later, Accesses earlier) {
    constexpr int kScalar = kScalarLoads | kScalarStores;
    if ((later & kScalar) && (earlier & kScalar)) return kAlways;
    const Time fenced = core.fences[position(later)][position(earlier)];
    // A scalar's history is not tracked, so it is taken to depend on every load.
    if (later == kVectorStores && earlier == kScalarLoads) return kAlways;
    if (later != kVectorStores) return fenced;
    if (earlier == kVectorLoads) return std::max(fenced, newest_load);
    const Time before_loads = core.fences[position(kVectorLoads)][position(earlier)];
    return newest_load > before_loads ? std::max(fenced, before_loads) : fenced;
}

// `place` is as in "bytes 0 to 255 of UB". `tile` is the line that declares it, if it is a tile.
void report_race(const Op& op, bool writes, const Earlier& earlier, const std::function<std::string()>& place,
                 Line tile);

// Checks an access against the earlier ones, and remembers it.
void trace(const Access& access);

// Brings `memory.register_checks` up to date, for the running vector function.
void prepare_register_checks(Memory& memory);

// access.cpp: turns the marks of fresh memory, among those that a read of `tile` has met, into one that names the read.
void name_unwritten(Mark* marks, int64_t count, Tag tile, Line line);

// overlap.cpp: which tile's data each granule holds.
inline constexpr uint16_t kUnread = 0x8000, kLoaded = 0x4000, kTagBits = kMaxRegions - 1;  // of an owner
Tag owner_of(const Memory& memory, int64_t byte);
// Whether this tile wrote the byte's granule last, and that has been read since.
bool is_spent(const Memory& memory, int64_t byte, Tag tile);
// Whether a load wrote the byte's granule last.
bool is_loaded(const Memory& memory, int64_t byte);
void note_write(const Access& access);
// Returns whether the read may meet data that another tile has destroyed.
bool note_read(const Access& access);
void mark_destroyed(const Access& access, Mark* marks);

}  // namespace model
