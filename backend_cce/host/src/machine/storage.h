// The on-chip memories, and what the checker remembers about each 32 bytes of them.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <new>
#include <vector>

#include "machine/core.h"
#include "model/tile.h"

namespace model {

inline constexpr int kGranule = 32;
inline constexpr int kRegisterGranules = kRegisterBytes / kGranule;
// NaN in every floating-point type that has one, so that garbage shows in fast mode too.
inline constexpr uint8_t kPoison = 0xFF;
// The mark of fresh memory. A read replaces it by one that names the reader.
inline constexpr Mark kNeverWritten = 1;

struct SpaceInfo {
    const char* name;
    int64_t bytes;
};
// UB has 256 KiB, of which the device compiler keeps 8.
inline constexpr int64_t kUbReserve = 8 << 10;
inline constexpr SpaceInfo kSpaces[] = {
    {"UB", 248 << 10},
    {"L1", 512 << 10},
    {"L0A", 64 << 10},
    {"L0B", 64 << 10},
    {"L0C", 256 << 10},
    {"the bias table", 4096},
    {"the fixpipe buffer", 4096},
    {"the left scale buffer", 4096},
    {"the right scale buffer", 4096},
    {"the scalar buffer", 3072},
};
inline constexpr int kOnChipSpaces = int(Space::Global);

// Starts as zeros, and costs nothing until it is touched.
template <typename T>
class Zeroed {
public:
    explicit Zeroed(size_t count) : allocation_(std::calloc(count * sizeof(T) + kAlignment, 1)) {
        if (!allocation_) throw std::bad_alloc();
        items_ = reinterpret_cast<T*>((uintptr_t(allocation_) + kAlignment - 1) & -kAlignment);
    }
    Zeroed(const Zeroed&) = delete;
    ~Zeroed() { std::free(allocation_); }
    operator T*() const { return items_; }

private:
    static constexpr uintptr_t kAlignment = 64;  // so that no vector of the host's straddles two cache lines
    void* allocation_;
    T* items_;
};

// Calls `visit` for 0 to count - 1, mostly in runs of a fixed length, which compilers turn into vector code at -O2.
// The last run overlaps the one before, so a second visit must change nothing.
template <int kRun = kRegisterGranules, typename Visit>
[[gnu::always_inline]] inline void in_runs(int64_t count, Visit visit) {
    if (count < kRun) {
        for (int64_t at = 0; at < count; ++at) visit(at);
        return;
    }
    for (int64_t at = 0; at < count - kRun; at += kRun) {
        for (int i = 0; i < kRun; ++i) visit(at + i);
    }
    for (int i = 0; i < kRun; ++i) visit(count - kRun + i);
}

template <typename T>
[[gnu::always_inline]] inline void fill(T* items, int64_t count, T value) {
    in_runs(count, [=](int64_t i) { items[i] = value; });
}

// As memmove, for the rows of a transfer.
void move_bytes(uint8_t* to, const uint8_t* from, int64_t bytes);

using Time = uint32_t;
using Tag = uint16_t;  // the number of a Region

// For each granule, the latest access of one kind by one pipe. Clocks never go back, so this needs no clearing.
struct Trace {
    Trace(int pipe_id, Accesses kind, size_t granules)
        : pipe_id(pipe_id), kind(kind), times(granules), bytes(granules), lines(granules), older(granules * kGranule) {}

    const int pipe_id;
    const Accesses kind;
    Time latest = 0;
    Zeroed<Time> times;
    Zeroed<uint32_t> bytes;  // one bit each
    Zeroed<Line> lines;

    // For each byte that its granule's latest access did not cover, the access before that did.
    struct Stamp {
        Time time;
        Line line;
    };
    Zeroed<Stamp> older;

    // For an access to the `covered` bytes of a granule. The others share the new time if no clock can tell the two
    // apart, and otherwise keep theirs.
    void record_part(int64_t granule, uint32_t covered, Stamp access, Time published) {
        const uint32_t others = bytes[granule] & ~covered;
        const bool can_merge = times[granule] > published && kind != kVectorLoads;
        if (can_merge) {
            bytes[granule] = covered | others;
        } else {
            const Stamp previous = {times[granule], lines[granule]};
            for (uint32_t rest = others; rest; rest &= rest - 1)
                older[granule * kGranule + __builtin_ctz(rest)] = previous;
            bytes[granule] = covered;
        }
        times[granule] = access.time;
        lines[granule] = access.line;
    }
};

// Two transfers of one pipe that can finish in either order. It matters only if their bytes are read.
struct PendingRace {
    Op later;
    Line earlier, other_tile;
    Tag tag;
    int64_t first, last;  // bytes
};

struct Load {
    TileData tile;
    Line line;
};

// What a tile operation has written. The times are those of pipe V.
struct TileResult {
    TileData tile;  // whose valid shape is the part that was written
    Line line;
    Time written;
    Time oldest;   // of all the results that it was computed from, itself included
    bool is_fill;  // it has no tile for an operand
};

// What stays the same between the loads and stores of a vector function. See checker/plain_registers.h.
struct RegisterChecks {
    // A trace of another pipe, or of scalars, with accesses that may still be under way.
    struct Rival {
        const Time* times;
        Time ordered_until;
    };

    bool is_current = false;
    Trace *loads, *stores;
    std::vector<Rival> rivals_of_loads, rivals_of_stores;
};

class Memory {
public:
    explicit Memory(int64_t bytes)
        : data(bytes),
          marks(bytes),
          defined(bytes / kGranule),
          owners(bytes / kGranule),
          victims(bytes / kGranule),
          raced(bytes / kGranule),
          size(bytes) {}

    static void make(std::unique_ptr<Memory>& memory, Space space);

    // Makes all of it garbage. The work is left to touch().
    void forget();
    void touch(int64_t begin, int64_t end) {
        for (uint64_t page = uint64_t(begin) / kPageBytes; int64_t(page * kPageBytes) < end; ++page) {
            if (!(touched_[page / 64] >> page % 64 & 1)) poison(page);
        }
    }
    // For bytes that are about to be written, and whose old values and marks nothing will look at.
    void claim(int64_t begin, int64_t end);
    OpenPages touched() const { return {data, touched_[0]}; }

    // Every mark that is not 0 must be written through this.
    Mark* marks_to_set(int64_t begin, int64_t end) {
        const int64_t first = begin / kGranule;
        fill(defined + first, (end + kGranule - 1) / kGranule - first, false);
        return marks + begin;
    }
    // The first of these bytes whose mark may not be 0, or `end`.
    int64_t known_defined_until(int64_t begin, int64_t end) const;
    void set_defined(int64_t begin, int64_t end);
    // Makes garbage of the bytes that are not so already for lying in an untouched page.
    void discard(int64_t begin, int64_t end, Mark mark);

    Zeroed<uint8_t> data;
    Zeroed<Mark> marks;
    Zeroed<bool> defined;              // for each granule: its marks are known to be 0, so nothing need look at them
    Zeroed<uint16_t> owners, victims;  // see overlap.cpp
    std::vector<std::unique_ptr<Trace>> readers, writers;
    RegisterChecks register_checks;
    std::vector<PendingRace> pending_races;
    Zeroed<uint16_t> raced;           // for each granule, which of those it is in, counted from 1
    std::map<Address, Load> loads;    // the latest into each tile
    std::vector<TileResult> results;  // the latest in each tile or any slice of it, by its tag
    const int64_t size;

private:
    void poison(int64_t page);
    void disown(int64_t begin, int64_t bytes);
    uint64_t touched_[kSpaces[int(Space::L1)].bytes / kPageBytes / 64] = {};  // a bit for each page
};

}  // namespace model
