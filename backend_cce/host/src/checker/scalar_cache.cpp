#include "checker/scalar_cache.h"

#include "machine/global.h"
#include "model/scalar.h"

namespace model {
namespace {

int own_scalar_pipe() { return this_core().pipe_id(Pipe::S); }

bool goes_through_cache(const Op& op) { return op.pipe == Pipe::S && !op.atomic; }

// The bytes of `line` that `range` covers, as bits.
uint64_t bits_of(Range range, Range line) {
    const uintptr_t begin = std::max(range.begin, line.begin), end = std::min(range.end, line.end);
    if (begin >= end) return 0;
    const uint64_t one_for_each_byte = ~uint64_t{0} >> (kCacheLine - (end - begin));
    return one_for_each_byte << (begin - line.begin);
}

// Those of them that a write of `data` to `range` changes.
uint64_t changed_bits(Range range, Range line, const uint8_t* data) {
    uint64_t changed = 0;
    for (uintptr_t at = std::max(range.begin, line.begin); at < std::min(range.end, line.end); ++at) {
        if (is_changed({at, at + 1}, range, data)) changed |= uint64_t{1} << (at - line.begin);
    }
    return changed;
}

std::string describe_core(const Accessor& accessor) {
    return describe_core(this_launch(), accessor.pipe_id, accessor.block);
}

void report_unsent(const Op& op, const Region& tensor, Range range, const Accessor& writer) {
    const auto describe = [&] {
        return Details{format("this %s of %s can miss an element that is still in the scalar cache of %s", op.name,
                              describe_bytes(tensor, range).c_str(), describe_core(writer).c_str()),
                       format("put pl.system.dcci(%s) after the write, before any signal or barrier", tensor.name),
                       {{writer.line, "the element is written here"}}};
    };
    warn("missing-dcci", op.line, describe, writer.line);
}

void report_stale(const Op& op, const Region& tensor, Range range, const Accessor& writer, Line fetched) {
    const auto describe = [&] {
        return Details{format("this %s can get old values of %s from the scalar cache", op.name,
                              describe_bytes(tensor, range).c_str()),
                       format("put pl.system.dcci(%s) before it, after any wait or barrier", tensor.name),
                       {{fetched, "their cache line is fetched here"},
                        {writer.line, describe_core(writer) + " writes them here"}}};
    };
    warn("missing-dcci", op.line, describe, writer.line);
}

}  // namespace

void report_shared_line(const Region& tensor, Range range, const Accessor& owner, const Accessor& other) {
    const auto describe = [&] {
        const bool is_one_core = owner.block == other.block && core_of(owner.pipe_id) == core_of(other.pipe_id);
        const std::string who = is_one_core ? format("pipe %s", name_of(pipe_of(other.pipe_id))) : describe_core(other);
        return Details{format("%s writes a single element in the cache line of %s, and writing the whole line back "
                              "can undo what %s writes there",
                              describe_core(owner).c_str(), describe_bytes(tensor, range).c_str(), who.c_str()),
                       is_one_core ? format("keep the two 64 bytes apart, or put pl.system.bar_all() and "
                                            "pl.system.dcci(%s) between them",
                                            tensor.name)
                                   : "keep a core's scalar writes 64 bytes apart from the writes of other cores, or "
                                     "store a tile",
                       {{other.line, who + " writes here"}}};
    };
    warn("shared-cache-line", owner.line, describe, other.line);
}

template <typename Visit>
void ScalarCaches::for_each_other(const Op& op, Range range, Visit visit) {
    auto entry = copies_.lower_bound({range.begin - (kCacheLine - 1), 0});
    for (; entry != copies_.end(); ++entry) {
        const auto [line_start, holder] = entry->first;
        if (line_start >= range.end) break;
        if (goes_through_cache(op) && holder == own_scalar_pipe()) continue;
        Copy& copy = entry->second;
        if (const uint64_t bits = bits_of(range, copy.range)) visit(copy, bits);
    }
}

ScalarCaches::Copy& ScalarCaches::fetch(const Op& op, const Region& tensor, Range range) {
    const uintptr_t start = tensor.cache_line_at(range.begin);
    const Range line = {start, std::min(start + kCacheLine, tensor.storage_end)};
    const Tag tag = Tag(&tensor - this_launch().regions.data());
    const auto [entry, is_new] = copies_.try_emplace({start, own_scalar_pipe()}, Copy{line, tag});
    Copy& copy = entry->second;
    if (!is_new) return copy;

    held_[own_scalar_pipe()].insert(start);
    copy.fetched = op.line;
    const auto note_missed_write = [&](Range part, const Accessor& writer) {
        copy.stale |= bits_of(part, line);
        copy.other_write = writer;
    };
    for_each_unsettled_write(op, line, std::ref(note_missed_write));
    for_each_other(op, line, [&](const Copy& other, uint64_t) {
        if (!other.unsent || other.range.begin != start) return;
        copy.stale |= other.unsent;
        copy.other_write = other.own_write;
    });
    return copy;
}

void ScalarCaches::read(const Op& op, const Region& tensor, Range range, bool has_race) {
    bool is_reported = has_race;
    const Copy* own = goes_through_cache(op) ? &fetch(op, tensor, range) : nullptr;
    // A core finds what it has written in its own cache.
    if (own) {
        const uint64_t own_bytes = own->dirty & ~own->stale;
        if (!(bits_of(range, own->range) & ~own_bytes)) return;
    }
    for_each_other(op, range, [&](const Copy& copy, uint64_t bits) {
        if (has_race || !(copy.unsent & bits)) return;
        is_reported = true;
        report_unsent(op, tensor, range, copy.own_write);
    });
    if (own && !is_reported && (own->stale & bits_of(range, own->range)))
        report_stale(op, tensor, range, own->other_write, own->fetched);
}

void ScalarCaches::write(const Op& op, const Region& tensor, Range range, const uint8_t* data, bool has_race) {
    for_each_other(op, range, [&](Copy& copy, uint64_t bits) {
        const uint64_t changed = op.atomic ? bits : changed_bits(range, copy.range, data);
        if (has_race || !changed) return;
        copy.stale |= changed;
        copy.other_write = accessor_of(op);
    });
    if (!goes_through_cache(op)) return;
    Copy& copy = fetch(op, tensor, range);
    copy.dirty |= bits_of(range, copy.range);
    copy.unsent |= changed_bits(range, copy.range, data);
    copy.stale &= ~bits_of(range, copy.range);
    copy.own_write = accessor_of(op);
    if (has_race) copy.stale = 0;
}

void ScalarCaches::clean(uintptr_t start, Line line) {
    const auto entry = copies_.find({start, own_scalar_pipe()});
    if (entry == copies_.end()) return;
    const Copy copy = entry->second;
    copies_.erase(entry);
    held_[own_scalar_pipe()].erase(start);
    if (!copy.dirty) return;

    Launch& launch = this_launch();
    if (copy.stale) report_shared_line(launch.regions[copy.tag], copy.range, copy.own_write, copy.other_write);
    Accessor write_back = copy.own_write;
    write_back.time = this_core()[Pipe::S].published + 1;
    launch.history->add(GlobalHistory::kWriteBack, copy.range, write_back);
    // Nothing follows the end of a block, and the history has the writes themselves.
    if (line == Line::Unknown || write_back.time == copy.own_write.time) return;
    write_back.line = line;
    for (uintptr_t at = start; at < copy.range.end; ++at) {
        const bool is_unsent = (copy.unsent >> (at - start)) & 1;
        if (is_unsent) launch.history->add(GlobalHistory::kWrite, {at, at + 1}, write_back);
    }
}

void ScalarCaches::clean_all(Line line) {
    const std::set<uintptr_t>& lines = held_[own_scalar_pipe()];
    while (!lines.empty()) clean(*lines.begin(), line);
}

}  // namespace model

// Guess: CACHELINE_ATOMIC does for global memory what CACHELINE_OUT does.
void dcci(const void* pointer, cache_line_t lines, dcci_dst_t memory, model::Line line) {
    using namespace model;
    Launch& launch = *reach(line).launch;
    if (events::is_listening) {
        events::report(events::Category::Scalar, Pipe::S, "dcci", line, events::memory(Address(pointer), kCacheLine),
                       events::number("all", lines == ENTIRE_DATA_CACHE));
    }
    if (!launch.caches || memory == CACHELINE_UB) return;
    const Op op(Pipe::S, line, "dcci");
    if (lines == ENTIRE_DATA_CACHE) return launch.caches->clean_all(line);
    const Address address = Address(pointer);
    if (tag_of(address) >= launch.regions.size()) return;
    const Region& tensor = launch.regions[tag_of(address)];
    if (tensor.space != Space::Global) return;
    launch.caches->clean(tensor.cache_line_at(tensor.on_host(offset_of(address))), line);
}
