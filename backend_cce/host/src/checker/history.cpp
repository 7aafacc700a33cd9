#include "checker/history.h"

#include "checker/races.h"

namespace model {

Accessor accessor_of(const Op& op) {
    Core& core = this_core();
    // No other pipe can tell apart what the scalar unit does between two signals, so a run of elements is one span.
    const Time time = op.pipe == Pipe::S ? core[Pipe::S].published + 1 : op.time();
    return {time, op.line, core.block, int16_t(core.pipe_id(op.pipe))};
}

static std::vector<uintptr_t> find_allocations(const Launch& launch) {
    std::vector<std::pair<uintptr_t, uintptr_t>> storages;
    for (const Region& region : launch.regions) {
        if (region.space == Space::Global) storages.emplace_back(region.storage_begin, region.storage_end);
    }
    std::sort(storages.begin(), storages.end());
    std::vector<uintptr_t> beginnings;
    uintptr_t covered = 0;
    for (const auto& [begin, end] : storages) {
        if (begin >= covered) beginnings.push_back(begin);
        covered = std::max(covered, end);
    }
    return beginnings;
}

GlobalHistory::GlobalHistory(const Launch& launch)
    : is_tracked_(launch.regions.size()), allocations_(find_allocations(launch)) {
    for (size_t slot = 0; slot < launch.slots.size(); ++slot) {
        if (launch.arguments[slot].kind == Argument::kScalar) continue;
        const bool is_listed = launch.arguments[slot].kind == Argument::kListed;
        if (!is_listed && launch.kernel.uses && !(launch.kernel.uses[slot] & Kernel::kWrites)) continue;
        const Region& written = launch.regions[tag_of(launch.slots[slot])];
        for (size_t tag = kOnChipSpaces; tag < launch.regions.size(); ++tag) {
            const Region& other = launch.regions[tag];
            const uintptr_t begin = std::max(written.on_host(0), other.on_host(0));
            const uintptr_t end = std::min(written.on_host(written.end), other.on_host(other.end));
            if (begin < end) is_tracked_[tag] = true;
        }
    }
}

size_t GlobalHistory::Spans::cut(uint16_t begin, uint16_t end) {
    size_t first = first_after(begin);
    if (first < spans_.size() && spans_[first].begin < begin) {
        const Span split = spans_[first];
        spans_[first].end = begin;
        ++first;
        if (split.end > end) spans_.insert(spans_.begin() + first, {end, split.end, split.accessor});
    }
    size_t last = first;
    while (last < spans_.size() && spans_[last].end <= end) ++last;
    if (last < spans_.size()) spans_[last].begin = std::max(spans_[last].begin, end);
    spans_.erase(spans_.begin() + first, spans_.begin() + last);
    return first;
}

void GlobalHistory::Spans::assign(const Span& span) {
    const auto after = spans_.begin() + cut(span.begin, span.end);
    Span* before = after == spans_.begin() ? nullptr : &*std::prev(after);
    const bool joins_before = before && before->end == span.begin && before->accessor == span.accessor;
    const bool joins_after = after != spans_.end() && after->begin == span.end && after->accessor == span.accessor;
    if (joins_before && joins_after) {
        before->end = after->end;
        spans_.erase(after);
    } else if (joins_before) {
        before->end = span.end;
    } else if (joins_after) {
        after->begin = span.begin;
    } else {
        spans_.insert(after, span);
    }
}

void GlobalHistory::Latest::add(const Span& span) {
    overall.for_each(span.begin, span.end, [&](const Span& old) {
        if (old.accessor.block != span.accessor.block) other_block.assign(old);
    });
    overall.assign(span);
}

void GlobalHistory::add(Kind kind, Range range, const Accessor& accessor) {
    if (kind == kAtomic && !last_turns_.empty()) last_turns_.erase(range.begin);
    const uint8_t pipe_in_block = accessor.pipe_id % kGroupPipeIds;
    for_each_page(range, [&](uintptr_t start, uint16_t begin, uint16_t end) {
        Page& page = pages_[start];
        auto layer = std::find_if(page.begin(), page.end(), [&](const Layer& each) {
            return each.kind == kind && each.pipe_in_block == pipe_in_block;
        });
        if (layer == page.end()) layer = page.insert(layer, Layer{kind, pipe_in_block, {}});
        layer->by_age[kCurrent].add({begin, end, accessor});
    });
}

void GlobalHistory::outdate(Range range, const uint8_t* data) {
    for_each_page(range, [&](uintptr_t start, uint16_t begin, uint16_t end) {
        for (Layer& layer : pages_[start]) {
            if (layer.kind != kRead && layer.kind != kWrite) continue;
            Latest& current = layer.by_age[kCurrent];
            for (Spans* spans : {&current.other_block, &current.overall}) {
                outdated_.clear();
                spans->for_each(begin, end, [&](const Span& span) {
                    if (is_changed({start + span.begin, start + span.end}, range, data)) outdated_.push_back(span);
                });
                for (const Span& span : outdated_) {
                    spans->erase(span.begin, span.end);
                    layer.by_age[kOutdated].add(span);
                }
            }
        }
    });
}

bool GlobalHistory::is_ordered_by_clocks(const Accessor& earlier, const Op& op) const {
    Core& core = this_core();
    // Blocks that took turns on the same cores might have run side by side, whatever those cores' clocks say.
    const bool took_turns = earlier.block != core.block && earlier.pipe_id / kGroupPipeIds == core.core_group.index;
    if (took_turns) return false;
    const bool is_same_instruction = earlier.time == op.time() && earlier.pipe_id == core.pipe_id(op.pipe);
    return is_same_instruction || earlier.time <= ordered_until(core, op, earlier.pipe_id);
}

bool GlobalHistory::precedes(const Accessor& earlier, const Op& op) const {
    return is_ordered_by_clocks(earlier, op) || (this_core().acquired && is_acquired(earlier));
}

bool GlobalHistory::precedes(const Accessor& earlier, const Op& op, Range part, int kind) const {
    if (is_ordered_by_clocks(earlier, op)) return true;
    const HandOvers::Event acquired = this_core().acquired;
    if (!acquired || !is_acquired(earlier)) return false;
    const auto found = simt_launches_.find({earlier.block, earlier.pipe_id});
    if (found == simt_launches_.end()) return true;
    const auto began_before = [&](const SimtLaunch& launch) { return launch.began < earlier.time; };
    const auto next = std::partition_point(found->second.begin(), found->second.end(), began_before);
    if (next == found->second.begin()) return true;
    const auto& threads = std::prev(next)->threads;
    return !threads || !threads->is_left_out(part, kind, acquired);
}

void GlobalHistory::keep_threads(std::shared_ptr<const ThreadAccesses> threads) {
    const Core& core = this_core();
    simt_launches_[{core.block, core.pipe_id(Pipe::V)}].push_back({core.vector_function_began, std::move(threads)});
}

bool GlobalHistory::has_last_turn(uintptr_t flag) const {
    const auto found = last_turns_.find(flag);
    return found != last_turns_.end() && found->second == core().block;
}

void GlobalHistory::release(uintptr_t flag, Time fenced) {
    release_pipe(this_core().pipe_id(Pipe::V), fenced);
    release_block(flag);
    last_turns_[flag] = core().block;
}

void GlobalHistory::release(uintptr_t flag, const Clock& finished) {
    const int first = this_core().core_group.index * kGroupPipeIds;
    for (int pipe_id = first; pipe_id < first + kGroupPipeIds; ++pipe_id) {
        if (finished[pipe_id]) release_pipe(pipe_id, finished[pipe_id]);
    }
    release_block(flag);
}

void GlobalHistory::release_pipe(int pipe_id, Time time) {
    std::vector<Release>& releases = releases_[{core().block, pipe_id}];
    if (!releases.empty() && releases.back().time >= time) return;
    HandOvers::Event& latest = released_[core().block];
    latest = hand_overs_.add_after(latest);
    releases.push_back({time, latest});
}

// Signals do not carry what a core has acquired, so the cores of a block are taken to pass on one another's.
void GlobalHistory::release_block(uintptr_t flag) {
    hand_overs_.release(flag, released_[core().block]);
    for (const Core& each : this_core().core_group.cores) hand_overs_.release(flag, each.acquired);
}

void GlobalHistory::acquire(uintptr_t flag) { this_core().acquired = hand_overs_.acquire(flag, this_core().acquired); }

bool GlobalHistory::is_acquired(const Accessor& earlier) const {
    const Core& core = this_core();
    // Fences do not order the pipes of one core.
    if (earlier.block == core.block && earlier.pipe_id == core.pipe_id(Pipe::V)) return false;
    const auto found = releases_.find({earlier.block, earlier.pipe_id});
    if (found == releases_.end()) return false;
    const auto is_too_early = [&](const Release& release) { return release.time < earlier.time; };
    const auto release = std::partition_point(found->second.begin(), found->second.end(), is_too_early);
    return release != found->second.end() && hand_overs_.follows(core.acquired, release->event);
}

}  // namespace model
