// What the cores share on the way to global memory: L2, and bandwidth.
#pragma once

#include <limits>
#include <queue>

#include "timing/recording.h"

namespace model::timing {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

struct Traffic {
    int64_t l2_bytes = 0, memory_bytes = 0;
    int64_t bypassing_bytes = 0;  // the part of both that L2 does not keep
    int64_t missed_rows = 0;
    int64_t missed_ragged_rows = 0;  // those of them that start within a sector
};

// A cache that drops the least recently used line, and fetches a line's sectors as they are needed. It holds
// only so much that is dirty: beyond that, a write waits while older ones go to memory.
class L2Cache {
public:
    // It is for the accesses of that recording alone.
    L2Cache(int64_t bytes, const Recording& recording);

    Traffic access(const GlobalRows& rows, int64_t offset);
    Traffic access(const std::vector<Sector>& sectors);

private:
    // Of a line of global memory.
    struct State {
        uint32_t slot : 24;
        uint32_t present : 4, dirty : 4;  // a bit for each sector
        uint32_t dirtied_at;              // the low bits of `dirtied_`
    };
    static constexpr int kPageLines = 256;
    using Page = std::array<State, kPageLines>;

    // Slots form a ring, in order of use. The first is its head, and holds nothing.
    struct Slot {
        uint32_t older = 0, newer = 0;
        State* owner = nullptr;
    };

    void access_rows(const GlobalRows& rows, int64_t offset, Traffic& traffic);
    State& state_of(int32_t allocation, uint64_t line);
    Page& add_page(int32_t allocation, size_t number);
    void touch(State& line, unsigned sectors, bool is_written, Traffic& traffic);
    void make_newest(State& line);

    const size_t capacity_;
    const bool may_fill_;       // otherwise the order of use does not matter
    const int64_t most_dirty_;  // in sectors
    int64_t dirtied_ = 0;       // how many sectors have become dirty so far
    std::vector<Slot> slots_ = {Slot()};
    std::vector<std::vector<std::unique_ptr<Page>>> pages_;  // by allocation
};

// Bandwidth that the transfers in progress share equally.
class SharedLink {
public:
    explicit SharedLink(double bytes_per_cycle) : rate_(bytes_per_cycle) {}

    void start(double now, int user, int64_t bytes);
    double next_end() const { return next_end_; }
    // Returns the user whose transfer ends at next_end().
    int finish_next();

private:
    void advance(double now);
    void find_next_end();

    using Transfer = std::pair<double, int>;  // what `served_` will be at its end, and its user
    const double rate_;
    double now_ = 0, next_end_ = kNever;
    double served_ = 0;  // the bytes that a transfer would have got, had it been going all along
    std::priority_queue<Transfer, std::vector<Transfer>, std::greater<>> transfers_;
};

}  // namespace model::timing
