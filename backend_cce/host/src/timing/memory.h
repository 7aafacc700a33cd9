// What the cores share on the way to global memory: L2, and bandwidth.
#pragma once

#include <limits>
#include <queue>

#include "timing/recording.h"

namespace model::timing {

inline constexpr double kNever = std::numeric_limits<double>::infinity();

struct Traffic {
    int64_t l2_bytes = 0, memory_bytes = 0;
    int64_t missed_rows = 0;
    int64_t missed_ragged_rows = 0;  // those of them that start within a sector
};

// A cache that drops the least recently used line, and fetches a line's sectors as they are needed. It holds
// only so much that is dirty: beyond that, a write waits while older ones go to memory.
class L2Cache {
public:
    explicit L2Cache(int64_t bytes) : capacity_(bytes / kL2Line) {}

    Traffic access(const GlobalRows& rows, int64_t offset);
    Traffic access(const std::vector<Sector>& sectors);

private:
    // Slots form a ring, in order of use. The first is its head, and holds nothing.
    struct Slot {
        uint32_t older = 0, newer = 0;
        uint32_t* owner = nullptr;
        uint8_t present = 0, dirty = 0;  // a bit for each sector
        int64_t dirtied_at = 0;          // by `dirtied_`
    };
    static constexpr int kPageLines = 1024;
    using Page = std::array<uint32_t, kPageLines>;  // the slot of each line, or 0

    uint32_t& slot_of(int32_t allocation, int64_t line);
    void touch(uint32_t& slot, uint8_t sectors, bool is_written, Traffic& traffic);

    void write(Slot& slot, uint8_t sectors, Traffic& traffic);

    const size_t capacity_;
    int64_t dirtied_ = 0;  // how many bytes have become dirty so far
    std::vector<Slot> slots_ = {Slot()};
    std::vector<std::vector<std::unique_ptr<Page>>> pages_;  // by allocation
};

// Bandwidth that the transfers in progress share equally.
class SharedLink {
public:
    explicit SharedLink(double bytes_per_cycle) : rate_(bytes_per_cycle) {}

    void start(double now, int user, int64_t bytes);
    double next_end() const;
    // Returns the user whose transfer ends at next_end().
    int finish_next();

private:
    void advance(double now);

    using Transfer = std::pair<double, int>;  // what `served_` will be at its end, and its user
    const double rate_;
    double now_ = 0;
    double served_ = 0;  // the bytes that a transfer would have got, had it been going all along
    std::priority_queue<Transfer, std::vector<Transfer>, std::greater<>> transfers_;
};

}  // namespace model::timing
