#include "global.h"

#include <cstring>

#include "workers.h"

namespace model {
namespace {

constexpr size_t kMaxNotedReads = 1 << 16;

// The part of an access that lies in its tensor.
struct Inside {
    int64_t begin, end;
};

Inside clip(const Op& op, const Region& tensor, int64_t begin, int64_t bytes, bool writes) {
    const int64_t end = begin + bytes;
    if (begin >= 0 && end <= tensor.end) return {begin, end};
    if (!tensor.host && !tensor.end) {
        fault("outside-memory", op.line,
              {format("this %s uses `%s`, which is None or empty and so has no address", op.name, tensor.name)});
    }
    const auto describe = [&] {
        return Details{format("this %s %s bytes %ld to %ld of `%s`, which has %ld bytes", op.name,
                              writes ? "writes" : "reads", begin, end - 1, tensor.name, tensor.end),
                       op.is_scalar ? "check the index"
                                    : "a transfer moves the tile's whole valid shape: check the offsets, or narrow the "
                                      "last tile with pl.set_validshape"};
    };
    // What is read there is undefined, and a mistake only if it is used.
    if (writes) {
        warn("outside-tensor", op.line, describe);
    } else {
        warn_mildly("outside-tensor", op.line, describe);
    }
    return {std::clamp<int64_t>(begin, 0, tensor.end), std::clamp<int64_t>(end, 0, tensor.end)};
}

bool holds(uintptr_t begin, uintptr_t end, const uint8_t* bytes) {
    return !std::memcmp(reinterpret_cast<const void*>(begin), bytes, end - begin);
}

template <typename Spans, typename Visit>
void overlapping(Spans& spans, uintptr_t begin, uintptr_t end, Visit visit) {
    auto span = spans.upper_bound(begin);
    if (span != spans.begin() && std::prev(span)->second.end > begin) --span;
    for (; span != spans.end() && span->first < end; ++span) {
        visit(std::max(begin, span->first), std::min(end, span->second.end), span->second.party);
    }
}

template <typename Party>
void report(const Op& op, bool writes, const Region& tensor, uintptr_t begin, uintptr_t end, const Party& party,
            bool wrote) {
    const uintptr_t base = uintptr_t(tensor.host);
    const auto place = [&] { return format("bytes %lu to %lu of `%s`", begin - base, end - 1 - base, tensor.name); };
    report_race(op, writes, {party.agent, party.block, party.line, wrote}, place, Line::Unknown);
}

}  // namespace

Op::Bytes peek_global(const Op& op, Tag tag, int64_t begin, int64_t bytes) {
    Launch& launch = this_launch();
    const Region& tensor = launch.regions[tag];
    const Inside inside = clip(op, tensor, begin, bytes, false);
    const int64_t kept = inside.end - inside.begin;
    if (launch.worker && kept) note_access(*launch.worker, op, tensor.host, inside.begin, inside.end, false);
    if (launch.history && kept) launch.history->read(op, tag, inside.begin, inside.end);
    if (kept == bytes) return {tensor.host + begin, nullptr};

    launch.scratch_data.assign(bytes, kPoison);
    launch.scratch_marks.assign(bytes, undefined(op.line, "a read outside a tensor"));
    if (kept) {
        std::memcpy(&launch.scratch_data[inside.begin - begin], tensor.host + inside.begin, kept);
        std::memset(&launch.scratch_marks[inside.begin - begin], 0, kept);
    }
    return {launch.scratch_data.data(), checking() ? launch.scratch_marks.data() : nullptr};
}

void write_global(const Op& op, Tag tag, int64_t begin, int64_t bytes, const uint8_t* data, const Mark* marks) {
    Core& core = this_core();
    const Region& tensor = core.launch->regions[tag];
    if (!tensor.writable) {
        fault("read-only", op.line,
              {format("this %s writes `%s`, which is read-only", op.name, tensor.name), "pass a writable array"});
    }
    const Inside inside = clip(op, tensor, begin, bytes, true);
    const int64_t kept = inside.end - inside.begin, skipped = inside.begin - begin;
    if (!kept) return;
    if (core.launch->worker) note_access(*core.launch->worker, op, tensor.host, inside.begin, inside.end, true);
    core.polls = 0;
    if (core.checking) {
        for (int64_t i = 0, reported = 0; marks && i < kept; ++i) {
            const Mark mark = marks[skipped + i];
            if (mark && mark != reported)
                report_undefined(Mark(reported = mark), op.line, "is stored to global memory");
        }
        core.launch->history->write(op, tag, inside.begin, inside.end, data + skipped);
    }
    if (op.combine) return op.combine(tensor.host + inside.begin, data + skipped, kept);
    std::memmove(tensor.host + inside.begin, data + skipped, kept);
}

GlobalHistory::Party GlobalHistory::party_of(const Op& op) {
    return {op.time(), op.line, core().block, int16_t(this_core().agent(op.pipe)), op.atomic};
}

bool GlobalHistory::precedes(const Party& party, const Op& op) {
    Core& core = this_core();
    // Blocks that took turns on one station might have run side by side.
    if (party.block != core.block && party.agent / kStationAgents == core.station.index) return false;
    return party.time <= ordered_until(core, op, party.agent) ||
           (party.time == op.time() && party.agent == core.agent(op.pipe));
}

void GlobalHistory::assign(Spans& spans, uintptr_t begin, uintptr_t end, const Party& party) {
    auto next = spans.lower_bound(begin);
    Span* before = next == spans.begin() ? nullptr : &std::prev(next)->second;
    if (before && before->end > begin) {
        if (before->end > end) next = spans.emplace_hint(next, end, *before);
        before->end = begin;
    }
    while (next != spans.end() && next->first < end) {
        const Span covered = next->second;
        next = spans.erase(next);
        if (covered.end > end) next = spans.emplace_hint(next, end, covered);
    }
    // Neighbours share an entry if no clock can tell them apart: rows of one transfer, or a run of scalar accesses.
    const auto is_alike = [&](const Party& other) {
        if (other.agent != party.agent || other.block != party.block || other.line != party.line) return false;
        if (other.is_repeated != party.is_repeated) return false;
        Core& core = this_core();
        const bool is_current = party.agent == core.agent(Pipe::S) && party.block == core.block;
        return other.time == party.time || (is_current && std::min(other.time, party.time) > core[Pipe::S].published);
    };
    if (before && before->end == begin && is_alike(before->party)) {
        before->end = end;
    } else {
        spans.emplace_hint(next, begin, Span{end, party});
    }
}

// `op` is null for a read that was noted earlier, whose clock is gone. `written` has a write's new bytes.
void GlobalHistory::Layers::add(uintptr_t begin, uintptr_t end, const Party& party, const Op* op,
                                const uint8_t* written) {
    overlapping(latest, begin, end, [&](uintptr_t from, uintptr_t to, const Party& old) {
        const bool is_superseded = op ? precedes(old, *op) : old.agent == party.agent && old.block == party.block;
        // An atomic write cannot stand for a plain one, since the atomic writes of others do not race with it.
        if (is_superseded && (old.atomic || !party.atomic)) return;
        // An access by another block is the less likely to be ordered later, so it is not given up for one of ours.
        bool keeps = false;
        if (old.block == party.block) {
            overlapping(concurrent, from, to, [&](uintptr_t, uintptr_t, const Party& kept) {
                keeps |= kept.block == party.block ? party.atomic && old.atomic && !kept.atomic
                                                   : !(op && precedes(kept, *op));
            });
        }
        if (keeps) return;
        Party displaced = old;
        displaced.is_repeated = written && !old.atomic && !party.atomic && holds(from, to, written + (from - begin));
        assign(concurrent, from, to, displaced);
    });
    assign(latest, begin, end, party);
}

template <typename Visit>
void GlobalHistory::Layers::unordered(const Op& op, uintptr_t begin, uintptr_t end, Visit visit) const {
    for (const Spans* spans : {&latest, &concurrent}) {
        overlapping(*spans, begin, end, [&](uintptr_t from, uintptr_t to, const Party& party) {
            if (!(party.atomic && op.atomic) && !precedes(party, op)) visit(from, to, party);
        });
    }
}

void GlobalHistory::note(Tensor& tensor, uintptr_t begin, int64_t bytes, const Party& party) {
    if (!tensor.noted.empty()) {
        Reads& last = tensor.noted.back();
        if (last.party.time == party.time && last.party.agent == party.agent && last.bytes == bytes) {
            if (last.rows == 1) last.stride = int64_t(begin - last.begin);
            if (begin == last.begin + last.rows * last.stride) return void(++last.rows);
        }
    }
    if (tensor.noted.size() == kMaxNotedReads) enter_noted(tensor);
    tensor.noted.push_back({begin, bytes, 0, 1, party});
}

void GlobalHistory::enter_noted(Tensor& tensor) {
    for (const Reads& reads : tensor.noted) {
        for (int64_t row = 0; row < reads.rows; ++row) {
            const uintptr_t begin = reads.begin + row * reads.stride;
            reads_.add(begin, begin + reads.bytes, reads.party, nullptr);
        }
    }
    tensor.noted.clear();
}

void GlobalHistory::begin_writing(const Region& region) {
    const uintptr_t begin = uintptr_t(region.host), end = begin + region.end;
    for (size_t tag = kOnChipSpaces; tag < tensors_.size(); ++tag) {
        const Region& other = this_launch().regions[tag];
        if (uintptr_t(other.host) >= end || uintptr_t(other.host) + other.end <= begin) continue;
        tensors_[tag].written = true;
        enter_noted(tensors_[tag]);
    }
}

void GlobalHistory::read(const Op& op, Tag tag, int64_t begin, int64_t end) {
    const Region& region = this_launch().regions[tag];
    const uintptr_t from = uintptr_t(region.host + begin), to = uintptr_t(region.host + end);
    if (!tensors_[tag].written) return note(tensors_[tag], from, end - begin, party_of(op));
    writes_.unordered(op, from, to, [&](uintptr_t first, uintptr_t last, const Party& party) {
        if (!party.is_repeated) report(op, false, region, first, last, party, true);
    });
    reads_.add(from, to, party_of(op), &op);
}

void GlobalHistory::write(const Op& op, Tag tag, int64_t begin, int64_t end, const uint8_t* data) {
    const Region& region = this_launch().regions[tag];
    if (!tensors_[tag].is_target) begin_writing(region);
    tensors_[tag].is_target = true;
    const uintptr_t from = uintptr_t(region.host + begin), to = uintptr_t(region.host + end);
    // Writing what is there already does no harm in any order.
    const auto changes = [&](uintptr_t first, uintptr_t last) {
        return op.atomic || !holds(first, last, data + (first - from));
    };
    bool is_contested = false;
    writes_.unordered(op, from, to, [&](uintptr_t first, uintptr_t last, const Party& party) {
        is_contested = true;
        if (party.atomic || changes(first, last)) report(op, true, region, first, last, party, true);
    });
    reads_.unordered(op, from, to, [&](uintptr_t first, uintptr_t last, const Party& party) {
        if (changes(first, last)) report(op, true, region, first, last, party, false);
    });
    // A write that changes nothing still sends its stale copy of the rest of the line.
    if (op.pipe == Pipe::S && !is_contested) check_cache_line(op, region, begin);
    writes_.add(from, to, party_of(op), &op, data);
}

void GlobalHistory::check_cache_line(const Op& op, const Region& region, int64_t begin) {
    const int64_t start = begin / kCacheLine * kCacheLine;
    const uintptr_t from = uintptr_t(region.host + start),
                    to = uintptr_t(region.host + std::min(start + kCacheLine, region.end));
    cache_lines_.unordered(op, from, to, [&](uintptr_t, uintptr_t, const Party& party) {
        const auto describe = [&] {
            const std::string other = describe_core(this_launch(), party.agent, party.block);
            return Details{
                format("%s and %s write single elements in bytes %ld to %ld of `%s`, and one can undo the other",
                       describe_core(this_launch(), this_core().first_agent, core().block).c_str(), other.c_str(),
                       start, start + kCacheLine - 1, region.name),
                "keep the scalar writes of different cores 64 bytes apart, or store a tile",
                {{party.line, other + " writes here"}}};
        };
        warn("shared-cache-line", op.line, describe, party.line);
    });
    cache_lines_.add(from, to, party_of(op), &op);
}

}  // namespace model
