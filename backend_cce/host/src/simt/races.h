// Races between the threads of one launch. Threads are ordered by a barrier, by a warp operation that both take part
// in, and by a hand-over: one passes a fence and then updates a flag atomically, and the other reads that atomically.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "checker/history.h"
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

class RaceChecker : public ThreadAccesses, public std::enable_shared_from_this<RaceChecker> {
public:
    explicit RaceChecker(size_t threads);

    // The core takes on what one thread has acquired while that runs, and what all have once they have ended.
    void select(int thread) const { this_core().acquired = threads_[thread].event; }
    void end();

    // Checks an access against those of other threads, and remembers it.
    void check(const ElementAccess& access);

    void pass_barrier();
    // `lanes` has a bit for each thread that takes part, from `first` on.
    void pass_warp_operation(int first, uint32_t lanes);
    void pass_fence(int thread, bool reaches_other_blocks);

    bool is_left_out(Range part, int kind, HandOvers::Event event) const override;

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
        Epoch fence, warp_operation;
        HandOvers::Event event;
    };
    struct Clocks {
        Epoch warp_operation = 0, fence = 0;  // the latest of each
        uint32_t published = 0;               // how many of `published_` its event follows
        std::vector<Release> releases;
        HandOvers::Event event = 0;  // it follows the thread's own releases, and all that the thread has acquired
    };

    // A barrier, or the end of the launch, as other blocks learn of it.
    struct Published {
        Epoch barrier;
        HandOvers::Event event;
    };

    HandOvers::Event join_all();
    bool is_released(const Clocks& by, Epoch Release::* covered, Epoch epoch, HandOvers::Event to) const;
    bool is_handed_over(const Visit& earlier, HandOvers::Event to) const;
    bool reaches_other_block(const Visit& earlier, HandOvers::Event to) const;
    bool can_be_left_out(const Page& page) const;
    HandOvers::Event publish(Epoch barrier);
    void release_to_other_blocks(int thread, uintptr_t flag);
    bool precedes(const Visit& earlier, int thread) const;
    void check_against(const ElementAccess& access, ElementAccess::Kind kind, Visits& earlier);
    void check_against(const ElementAccess& access, Page& page, size_t offset);
    void remember(const ElementAccess& access, Visits& visits);
    void hand_over(const ElementAccess& access, uintptr_t flag);

    std::vector<Clocks> threads_;
    Epoch epoch_ = 1, barrier_ = 0;
    std::vector<Line> sites_;
    std::unordered_map<uint64_t, Page> pages_;
    HandOvers* const hand_overs_;                  // the launch's; null in fast mode, where every event is 0
    std::optional<Time> fenced_for_other_blocks_;  // when any thread last did, by pipe V
    Epoch last_such_fence_ = 0;
    std::vector<Published> published_;
    HandOvers::Event first_release_ = 0;  // to other blocks
};

}  // namespace model::simt
