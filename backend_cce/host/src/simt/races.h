// Races between the threads of one launch. Threads are ordered by a barrier, by a warp operation that both take part
// in, and by a hand-over: one passes a fence and then updates a flag atomically, and the other reads that atomically.
#pragma once

#include <array>
#include <unordered_map>

#include "machine/chip.h"

namespace model::simt {

// One access by a thread.
struct ElementAccess {
    enum Kind { kRead, kWrite, kAtomic };
    Kind kind;
    int thread;
    Address address;
    Type type;
    Line line;
    bool changes = false;  // the element's value
};

class RaceChecker {
public:
    explicit RaceChecker(size_t threads) : threads_(threads) {}

    // Checks an access against those of other threads, and remembers it.
    void check(const ElementAccess& access);

    void pass_barrier() { barrier_ = epoch_++; }
    // `lanes` has a bit for each thread that takes part, from `first` on.
    void pass_warp_operation(int first, uint32_t lanes);
    void pass_fence(int thread, bool reaches_other_blocks);

private:
    // Advances at each event that can order threads. An event follows the accesses of its own epoch.
    using Epoch = uint32_t;

    struct Visit {
        Epoch epoch;  // 0 if there has been none
        uint16_t site;
        uint16_t thread : 15;
        uint16_t is_outdated : 1;  // a read, after which the element has changed
    };
    // For one element and kind of access: the latest, and one by another thread.
    using Visits = std::array<Visit, 2>;
    static constexpr size_t kPageBytes = 256;
    struct Page {
        // For elements of 1, 2, 4 and 8 bytes, and for each kind: either nothing or all the elements.
        std::vector<Visits> visits[4][3];
        uint32_t sizes = 0;  // those that have been visited, as bits
    };

    struct Release {
        Epoch fence;
        uint64_t number;
    };
    struct Clocks {
        Epoch warp_operation = 0, fence = 0;  // the latest of each
        std::vector<Release> releases;
        uint64_t acquired = 0;  // the thread follows the releases up to this number
    };

    bool precedes(const Visit& earlier, int thread) const;
    void check_against(const ElementAccess& access, ElementAccess::Kind kind, Visits& earlier);
    void check_against(const ElementAccess& access, Page& page, size_t offset);
    void remember(const ElementAccess& access, Visits& visits);
    void hand_over(const ElementAccess& access, uintptr_t flag);

    std::vector<Clocks> threads_;
    Epoch epoch_ = 1, barrier_ = 0;
    std::vector<Line> sites_;
    std::unordered_map<uint64_t, Page> pages_;
    uint64_t release_count_ = 0;
    std::unordered_map<uintptr_t, uint64_t> flags_;  // the number of each one's latest release
    bool has_fenced_for_other_blocks_ = false;
};

}  // namespace model::simt
