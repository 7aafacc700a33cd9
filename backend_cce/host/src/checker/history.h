// Who has touched each byte of global memory, by its address on the host, since arguments may alias.
//
// An access stands for all earlier ones of its kind by the same pipe, since whatever follows it follows them too. So
// the history grows with the data, and not with the number of instructions.
#pragma once

#include <unordered_map>

#include "checker/hand_overs.h"
#include "machine/chip.h"

namespace model {

// Bytes of the host's memory.
struct Range {
    uintptr_t begin, end;
    size_t size() const { return end - begin; }
};

// The instruction behind an access.
struct Accessor {
    Time time;
    Line line;
    int32_t block;
    int16_t pipe_id;

    bool operator==(const Accessor& other) const {
        return time == other.time && line == other.line && block == other.block && pipe_id == other.pipe_id;
    }
};

Accessor accessor_of(const Op& op);

// The history has one clock for all the threads of a SIMT launch. This tells them apart.
class ThreadAccesses {
public:
    virtual ~ThreadAccesses() = default;
    // Whether a thread has accessed `part` in this way, and is not ordered before any release that `event` follows.
    virtual bool is_left_out(Range part, int kind, HandOvers::Event event) const = 0;
};

class GlobalHistory {
public:
    // As bits. A write-back is of a whole line of a scalar cache.
    enum Kind : uint8_t { kRead = 1, kWrite = 2, kAtomic = 4, kWriteBack = 8 };
    // Whether an access met the bytes that are there now, or bytes that have been overwritten since.
    enum Age : uint8_t { kCurrent, kOutdated };

    explicit GlobalHistory(const Launch& launch);

    // Only tensors that the kernel can write, through any argument, have a history.
    bool is_tracked(Tag tag) const { return is_tracked_[tag]; }

    void add(Kind kind, Range range, const Accessor& accessor);

    // Call it before `range` gets the bytes at `data`.
    void outdate(Range range, const uint8_t* data);

    // Calls `visit(part, kind, accessor)` for the accesses of these `kinds` to parts of `range`.
    template <typename Visit>
    void for_each(int kinds, Age age, Range range, Visit visit) const;

    // Whether the chip finishes the earlier access before it starts `op`.
    bool precedes(const Accessor& earlier, const Op& op) const;
    // The same for the latest access of its `kind` to `part`, of which more is known if a thread made it.
    bool precedes(const Accessor& earlier, const Op& op, Range part, int kind) const;

    // SIMT threads hand data to other blocks with a fence and then an atomic update of a flag, which the receiver reads
    // atomically. `fenced` is the time of that fence on pipe V.
    void release(uintptr_t flag, Time fenced);
    void acquire(uintptr_t flag);
    HandOvers& hand_overs() { return hand_overs_; }
    // For the running SIMT launch, once it releases something to other blocks.
    void keep_threads(std::shared_ptr<const ThreadAccesses> threads);
    void forget_threads() { simt_launches_[{core().block, this_core().pipe_id(Pipe::V)}].back().threads = nullptr; }
    // Whether the latest atomic update of a flag was a release by a thread of this block. It came after all the others.
    bool has_last_turn(uintptr_t flag) const;
    // The scalar unit's atomic write releases whatever of its block it knows to have `finished`.
    void release(uintptr_t flag, const Clock& finished);

    // A core's uncached writes that it has not waited for, by their addresses.
    struct Posted {
        std::map<Address, Line> writes;
        Time published = 0;  // of pipe S, after its latest atomic access. Any signal since has sent them
    };
    Posted& posted() { return posted_[{core().block, this_core().first_pipe_id}]; }

private:
    // A larger page costs a transfer fewer allocations, and a scattered store a longer insertion.
    static constexpr uintptr_t kPage = 16384;

    // Offsets count from the start of a page.
    struct Span {
        uint16_t begin, end;
        Accessor accessor;
    };

    // Sorted and disjoint.
    class Spans {
    public:
        void assign(const Span& span);
        void erase(uint16_t begin, uint16_t end) { cut(begin, end); }

        template <typename Visit>
        void for_each(uint16_t begin, uint16_t end, Visit visit) const {
            for (size_t i = first_after(begin); i < spans_.size() && spans_[i].begin < end; ++i) {
                const Span& span = spans_[i];
                visit(Span{std::max(begin, span.begin), std::min(end, span.end), span.accessor});
            }
        }

    private:
        // The first span that ends after `offset`.
        size_t first_after(uint16_t offset) const {
            if (spans_.empty() || spans_.back().end <= offset) return spans_.size();
            const auto ends_before = [&](const Span& span) { return span.end <= offset; };
            return std::partition_point(spans_.begin(), spans_.end(), ends_before) - spans_.begin();
        }
        // Removes these bytes, and returns the position of the gap.
        size_t cut(uint16_t begin, uint16_t end);

        std::vector<Span> spans_;
    };

    // Only a barrier of all blocks orders one block after another. So for each byte it is enough to keep the latest
    // access, and the latest by any other block.
    struct Latest {
        Spans overall, other_block;
        void add(const Span& span);
    };

    // The accesses of one kind to a page, by the same pipe of the same core in each block.
    struct Layer {
        Kind kind;
        uint8_t pipe_in_block;
        Latest by_age[2];
    };
    using Page = std::vector<Layer>;

    struct Release {
        Time time;
        HandOvers::Event event;
    };

    struct SimtLaunch {
        Time began;
        std::shared_ptr<const ThreadAccesses> threads;  // null if they have nothing to add
    };

    // Pages count from the start of an allocation, so that no finding depends on where the host has put it.
    uintptr_t page_of(uintptr_t address) const {
        const auto next = std::upper_bound(allocations_.begin(), allocations_.end(), address);
        const uintptr_t origin = next == allocations_.begin() ? 0 : *std::prev(next);
        return address - (address - origin) % kPage;
    }

    // Calls `visit(start of the page, begin, end)`.
    template <typename Visit>
    void for_each_page(Range range, Visit visit) const {
        for (uintptr_t start = page_of(range.begin); start < range.end; start += kPage) {
            const uint16_t begin = std::max(range.begin, start) - start;
            const uint16_t end = std::min(range.end - start, kPage);
            visit(start, begin, end);
        }
    }

    void release_pipe(int pipe_id, Time time);
    void release_block(uintptr_t flag);
    bool is_ordered_by_clocks(const Accessor& earlier, const Op& op) const;
    bool is_acquired(const Accessor& earlier) const;

    std::vector<bool> is_tracked_;        // by tag
    std::vector<uintptr_t> allocations_;  // where each begins, in order. Those that overlap count as one
    std::unordered_map<uintptr_t, Page> pages_;
    std::vector<Span> outdated_;  // room for outdate() to work in

    HandOvers hand_overs_;
    std::map<std::pair<int32_t, int>, std::vector<Release>> releases_;          // by block and pipe id, in order
    std::unordered_map<int32_t, HandOvers::Event> released_;                    // the latest of those, by block
    std::map<std::pair<int32_t, int>, Posted> posted_;                          // by block and core
    std::map<std::pair<int32_t, int>, std::vector<SimtLaunch>> simt_launches_;  // by block and pipe id, in order
    std::unordered_map<uintptr_t, int32_t> last_turns_;                         // the block, by flag
};

template <typename Visit>
void GlobalHistory::for_each(int kinds, Age age, Range range, Visit visit) const {
    for_each_page(range, [&](uintptr_t start, uint16_t begin, uint16_t end) {
        const auto page = pages_.find(start);
        if (page == pages_.end()) return;
        for (const Layer& layer : page->second) {
            if (!(layer.kind & kinds)) continue;
            const auto visit_span = [&](const Span& span) {
                visit(Range{start + span.begin, start + span.end}, layer.kind, span.accessor);
            };
            layer.by_age[age].overall.for_each(begin, end, visit_span);
            layer.by_age[age].other_block.for_each(begin, end, visit_span);
        }
    });
}

// Whether `part` holds other bytes than a write of `data` to `whole` gives it.
inline bool is_changed(Range part, Range whole, const uint8_t* data) {
    const auto* held = reinterpret_cast<const uint8_t*>(part.begin);
    return !std::equal(held, held + part.size(), data + (part.begin - whole.begin));
}

}  // namespace model
