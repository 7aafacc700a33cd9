#include "simt/races.h"

#include "model/simt_calls.h"

namespace model::simt {
namespace {

[[gnu::cold]] void report(const ElementAccess& access, int other, Line other_line, bool wrote, bool has_fenced) {
    const auto describe = [&] {
        const Region& region = this_launch().regions[tag_of(access.address)];
        const std::string owner = region.name ? format("`%s`", region.name) : "a tile";
        const int64_t element = (offset_of(access.address) - region.begin) / size_of(access.type);
        return Details{format("thread %d %s element %ld of %s while thread %d may be %s it", access.thread,
                              access.kind == ElementAccess::kRead ? "reads" : "writes", element, owner.c_str(), other,
                              wrote ? "writing" : "reading"),
                       has_fenced ? "nobody waits at a fence: put pl.simt.syncthreads() between the two, or set a "
                                    "flag atomically after the fence, and wait for it with atomic reads"
                                  : "put pl.simt.syncthreads() between the two, or make both atomic",
                       {{other_line, format("thread %d %s it here", other, wrote ? "writes" : "reads")}}};
    };
    warn("race", access.line, describe, other_line);
}

}  // namespace

RaceChecker::RaceChecker(size_t threads)
    : threads_(threads), hand_overs_(this_launch().history ? &this_launch().history->hand_overs() : nullptr) {
    for (Clocks& thread : threads_) thread.event = this_core().acquired;
}

HandOvers::Event RaceChecker::join_all() {
    HandOvers::Event joined = 0;
    for (const Clocks& thread : threads_) {
        if (thread.event != joined) joined = hand_overs_->join(joined, thread.event);
    }
    return joined;
}

void RaceChecker::pass_barrier() {
    barrier_ = epoch_++;
    const HandOvers::Event joined = join_all();
    for (Clocks& thread : threads_) thread.event = joined;
}

void RaceChecker::pass_warp_operation(int first, uint32_t lanes) {
    HandOvers::Event joined = 0;
    Epoch fence = 0;
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
        const Clocks& thread = threads_[first + __builtin_ctz(rest)];
        if (thread.event != joined) joined = hand_overs_->join(joined, thread.event);
        fence = std::max(fence, thread.fence);
    }
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
        Clocks& thread = threads_[first + __builtin_ctz(rest)];
        thread.warp_operation = epoch_;
        thread.event = joined;
        thread.fence = fence;  // one lane may set the flag after another's fence
    }
    ++epoch_;
}

void RaceChecker::pass_fence(int thread, bool reaches_other_blocks) {
    threads_[thread].fence = epoch_++;
    if (!reaches_other_blocks) return;
    fenced_for_other_blocks_ = this_core()[Pipe::V].now;
    last_such_fence_ = threads_[thread].fence;
}

// Whether `to` follows a release that `by` made after a fence, or a warp operation, at `epoch` or later.
bool RaceChecker::is_released(const Clocks& by, Epoch Release::* covered, Epoch epoch, HandOvers::Event to) const {
    const auto is_too_early = [&](const Release& release) { return release.*covered < epoch; };
    const auto release = std::partition_point(by.releases.begin(), by.releases.end(), is_too_early);
    return release != by.releases.end() && hand_overs_->follows(to, release->event);
}

bool RaceChecker::is_handed_over(const Visit& earlier, HandOvers::Event to) const {
    const Clocks& theirs = threads_[earlier.thread];
    if (is_released(theirs, &Release::fence, earlier.epoch, to)) return true;
    if (theirs.warp_operation < earlier.epoch) return false;
    // One lane can release what the others did before they met.
    const size_t first = earlier.thread / kWarpSize * kWarpSize, end = std::min(first + kWarpSize, threads_.size());
    for (size_t lane = first; lane < end; ++lane) {
        if (is_released(threads_[lane], &Release::warp_operation, earlier.epoch, to)) return true;
    }
    return false;
}

bool RaceChecker::precedes(const Visit& earlier, int thread) const {
    if (earlier.epoch <= barrier_ || earlier.thread == thread) return true;
    const Clocks &theirs = threads_[earlier.thread], &ours = threads_[thread];
    const bool is_same_warp = earlier.thread / kWarpSize == thread / kWarpSize;
    if (is_same_warp && earlier.epoch <= std::min(theirs.warp_operation, ours.warp_operation)) return true;
    return is_handed_over(earlier, ours.event);
}

bool RaceChecker::reaches_other_block(const Visit& earlier, HandOvers::Event to) const {
    const auto is_too_early = [&](const Published& each) { return each.barrier < earlier.epoch; };
    const auto barrier = std::partition_point(published_.begin(), published_.end(), is_too_early);
    return (barrier != published_.end() && hand_overs_->follows(to, barrier->event)) || is_handed_over(earlier, to);
}

bool RaceChecker::is_left_out(Range part, int kind, HandOvers::Event event) const {
    const auto how = kind == GlobalHistory::kRead    ? ElementAccess::kRead
                     : kind == GlobalHistory::kWrite ? ElementAccess::kWrite
                                                     : ElementAccess::kAtomic;
    for (uintptr_t byte = part.begin; byte < part.end; ++byte) {
        const auto page = pages_.find(byte / kPageBytes);
        if (page == pages_.end()) continue;
        // One is enough, since several threads may have written the same value.
        bool is_visited = false, is_covered = false;
        for (uint32_t rest = page->second.sizes; rest; rest &= rest - 1) {
            const int log_size = __builtin_ctz(rest);
            const std::vector<Visits>& elements = page->second.visits[log_size][how];
            if (elements.empty()) continue;
            for (const Visit& visit : elements[byte % kPageBytes >> log_size]) {
                if (!visit.epoch) continue;
                is_visited = true;
                is_covered = is_covered || reaches_other_block(visit, event);
            }
        }
        if (is_visited && !is_covered) return true;
    }
    return false;
}

// The history's own clock already leaves out what came after the last fence.
bool RaceChecker::can_be_left_out(const Page& page) const {
    for (const auto& kinds : page.visits) {
        for (const std::vector<Visits>& elements : kinds) {
            for (const Visits& visits : elements) {
                const Visit& latest = visits[0];
                const bool is_fenced = latest.epoch && latest.epoch <= last_such_fence_;
                if (is_fenced && !reaches_other_block(latest, first_release_)) return true;
            }
        }
    }
    return false;
}

HandOvers::Event RaceChecker::publish(Epoch barrier) {
    if (published_.empty() || published_.back().barrier < barrier) {
        const HandOvers::Event previous = published_.empty() ? 0 : published_.back().event;
        published_.push_back({barrier, hand_overs_->add_after(previous)});
    }
    return published_.back().event;
}

void RaceChecker::release_to_other_blocks(int thread, uintptr_t flag) {
    GlobalHistory& history = *this_launch().history;
    const bool is_first = published_.empty();
    const HandOvers::Event barrier = publish(barrier_);
    Clocks& releaser = threads_[thread];
    if (releaser.published != published_.size()) releaser.event = hand_overs_->join(releaser.event, barrier);
    releaser.published = published_.size();
    if (is_first) {
        first_release_ = releaser.event;
        history.keep_threads(shared_from_this());
    }
    select(thread);
    history.release(flag, *fenced_for_other_blocks_);
}

void RaceChecker::end() {
    this_core().acquired = join_all();
    if (published_.empty()) return;
    this_core().acquired = hand_overs_->join(this_core().acquired, publish(~Epoch(0)));
    // This outlives the launch, so it keeps only what may yet be asked for.
    for (auto page = pages_.begin(); page != pages_.end();)
        page = can_be_left_out(page->second) ? std::next(page) : pages_.erase(page);
    if (pages_.empty()) this_launch().history->forget_threads();
}

void RaceChecker::check_against(const ElementAccess& access, ElementAccess::Kind kind, Visits& earlier) {
    // Writing what is there already does no harm in any order, unless a read has seen something else there.
    const bool only_repeats = access.kind == ElementAccess::kWrite && !access.changes && kind != ElementAccess::kAtomic;
    // The last thread to count itself may reset the counter.
    const bool has_last_turn = access.kind == ElementAccess::kWrite && kind == ElementAccess::kAtomic &&
                               earlier[0].thread == access.thread && threads_[access.thread].fence > barrier_;
    bool is_reported = false;
    for (Visit& visit : earlier) {
        const bool is_harmless = has_last_turn || (only_repeats && !visit.is_outdated);
        if (!is_reported && !is_harmless && !precedes(visit, access.thread)) {
            const bool has_fenced = threads_[visit.thread].fence >= visit.epoch;
            report(access, visit.thread, sites_[visit.site], kind != ElementAccess::kRead, has_fenced);
            is_reported = true;
        }
        if (kind == ElementAccess::kRead && access.changes) visit.is_outdated = true;
    }
}

// The same bytes may have been reached as elements of another size.
[[gnu::always_inline]] inline void RaceChecker::check_against(const ElementAccess& access, Page& page, size_t offset) {
    const size_t last_byte = std::min(offset + size_of(access.type), kPageBytes) - 1;
    for (uint32_t rest = page.sizes; rest; rest &= rest - 1) {
        const int log_size = __builtin_ctz(rest);
        for (const auto kind : {ElementAccess::kWrite, ElementAccess::kAtomic, ElementAccess::kRead}) {
            std::vector<Visits>& earlier = page.visits[log_size][kind];
            const bool can_race = kind != access.kind || kind == ElementAccess::kWrite;
            if (!can_race || earlier.empty()) continue;
            for (size_t element = offset >> log_size; element <= last_byte >> log_size; ++element)
                check_against(access, kind, earlier[element]);
        }
    }
}

void RaceChecker::remember(const ElementAccess& access, Visits& visits) {
    Visit &latest = visits[0], &other = visits[1];
    if (latest.thread == access.thread) {
        // Whatever races with the later read is most likely to race with this one too.
        if (latest.is_outdated && latest.epoch == epoch_) return;
    } else {
        // A warp operation may yet order the lanes of this warp, so an access by another warp is worth more.
        const int warp = access.thread / kWarpSize;
        const bool keeps_other =
            other.epoch > barrier_ && other.thread / kWarpSize != warp && latest.thread / kWarpSize == warp;
        if (!keeps_other) other = latest;
    }
    auto site = std::find(sites_.begin(), sites_.end(), access.line);
    if (site == sites_.end()) site = sites_.insert(site, access.line);
    latest.epoch = epoch_;
    latest.site = uint16_t(site - sites_.begin());
    latest.thread = access.thread & 0x7FFF;
    latest.is_outdated = false;
}

void RaceChecker::hand_over(const ElementAccess& access, uintptr_t flag) {
    Clocks& thread = threads_[access.thread];
    thread.event = hand_overs_->acquire(flag, thread.event);
    if (thread.fence <= barrier_) return;
    const Release* latest = thread.releases.empty() ? nullptr : &thread.releases.back();
    if (!latest || latest->fence < thread.fence || latest->warp_operation < thread.warp_operation) {
        thread.event = hand_overs_->add_after(thread.event);
        thread.releases.push_back({thread.fence, thread.warp_operation, thread.event});
    }
    hand_overs_->release(flag, thread.event);
}

void RaceChecker::check(const ElementAccess& access) {
    Launch& launch = this_launch();
    const Region& region = launch.regions[tag_of(access.address)];
    const bool is_global = region.space == Space::Global;
    if (is_global && !launch.history->is_tracked(tag_of(access.address))) return;

    // By address on the host, since arguments may alias.
    const uintptr_t address = region.on_host(offset_of(access.address));
    const size_t offset = address % kPageBytes;
    Page& page = pages_[address / kPageBytes];
    check_against(access, page, offset);

    const int log_size = __builtin_ctz(size_of(access.type));
    std::vector<Visits>& visits = page.visits[log_size][access.kind];
    if (visits.empty()) {
        visits.resize(kPageBytes >> log_size);
        page.sizes |= 1u << log_size;
    }
    remember(access, visits[offset >> log_size]);

    if (access.kind != ElementAccess::kAtomic) return;
    // An offset in UB is no address on the host, and each core has its own.
    hand_over(access, is_global ? address : ~(uintptr_t(this_core().first_pipe_id) << 32 | address));
    select(access.thread);
    if (is_global && fenced_for_other_blocks_) release_to_other_blocks(access.thread, address);
}

}  // namespace model::simt
