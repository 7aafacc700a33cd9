#include "simt/races.h"

#include "checker/history.h"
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
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
        const HandOvers::Event event = threads_[first + __builtin_ctz(rest)].event;
        if (event != joined) joined = hand_overs_->join(joined, event);
    }
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
        Clocks& thread = threads_[first + __builtin_ctz(rest)];
        thread.warp_operation = epoch_;
        thread.event = joined;
    }
    ++epoch_;
}

void RaceChecker::pass_fence(int thread, bool reaches_other_blocks) {
    threads_[thread].fence = epoch_++;
    if (reaches_other_blocks) fenced_for_other_blocks_ = this_core()[Pipe::V].now;
}

// Whether thread `to` has acquired a release that `by` made after a fence, or a warp operation, at `epoch` or later.
bool RaceChecker::is_released(const Clocks& by, Epoch Release::* covered, Epoch epoch, int to) const {
    const auto is_too_early = [&](const Release& release) { return release.*covered < epoch; };
    const auto release = std::partition_point(by.releases.begin(), by.releases.end(), is_too_early);
    return release != by.releases.end() && hand_overs_->follows(threads_[to].event, release->event);
}

bool RaceChecker::precedes(const Visit& earlier, int thread) const {
    if (earlier.epoch <= barrier_ || earlier.thread == thread) return true;
    const Clocks &theirs = threads_[earlier.thread], &ours = threads_[thread];
    const bool is_same_warp = earlier.thread / kWarpSize == thread / kWarpSize;
    if (is_same_warp && earlier.epoch <= std::min(theirs.warp_operation, ours.warp_operation)) return true;
    if (is_released(theirs, &Release::fence, earlier.epoch, thread)) return true;
    if (theirs.warp_operation < earlier.epoch) return false;
    // One lane can release what the others did before they met.
    const size_t first = earlier.thread / kWarpSize * kWarpSize, end = std::min(first + kWarpSize, threads_.size());
    for (size_t lane = first; lane < end; ++lane) {
        if (is_released(threads_[lane], &Release::warp_operation, earlier.epoch, thread)) return true;
    }
    return false;
}

void RaceChecker::check_against(const ElementAccess& access, ElementAccess::Kind kind, Visits& earlier) {
    // Writing what is there already does no harm in any order, unless a read has seen something else there.
    const bool only_repeats = access.kind == ElementAccess::kWrite && !access.changes && kind != ElementAccess::kAtomic;
    bool is_reported = false;
    for (Visit& visit : earlier) {
        const bool is_harmless = only_repeats && !visit.is_outdated;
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
    if (is_global && fenced_for_other_blocks_) launch.history->release(address, *fenced_for_other_blocks_);
}

}  // namespace model::simt
