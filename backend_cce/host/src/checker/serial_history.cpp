#include "checker/serial_history.h"

#include <algorithm>
#include <cstring>

namespace model {
namespace {

template <typename Item, typename Test>
void erase_where(std::vector<Item>& items, Test test) {
    items.erase(std::remove_if(items.begin(), items.end(), test), items.end());
}

}  // namespace

// The write that a read of this rank finds and should not, or should find and does not.
const RankedAccess* SerialHistory::Span::wrong_for(Rank read) const {
    if (written.rank > read) return &written;
    for (const RankedAccess& write : lost) {
        if (write.rank <= read) return &write;
    }
    return nullptr;
}

bool SerialHistory::Span::is_like(const Span& other) const {
    return written == other.written && repeated_until == other.repeated_until && base == other.base &&
           lost == other.lost && reads == other.reads;
}

template <typename Visit>
void SerialHistory::update(uintptr_t begin, uintptr_t end, Visit visit) {
    const auto split = [&](Spans::iterator span, uintptr_t at) {
        const auto rest = spans_.emplace_hint(std::next(span), at, span->second);
        span->second.end = at;
        return rest;
    };
    auto span = spans_.lower_bound(begin);
    if (span != spans_.begin() && std::prev(span)->second.end > begin) span = split(std::prev(span), begin);
    for (uintptr_t at = begin; at < end; ++span) {
        if (span == spans_.end() || span->first > at) {
            const uintptr_t gap_end = span == spans_.end() ? end : std::min(end, span->first);
            span = spans_.emplace_hint(span, at, Span{gap_end});
        }
        if (span->second.end > end) split(span, end);
        visit(at, span->second);
        at = span->second.end;
        if (span == spans_.begin()) continue;
        const auto before = std::prev(span);
        if (before->second.end == span->first && before->second.is_like(span->second)) {
            before->second.end = at;
            spans_.erase(span);
            span = before;
        }
    }
}

void SerialHistory::read(uintptr_t begin, uintptr_t end, RankedAccess read, bool is_remembered, const Report& report) {
    // Most reads find what their own stage has written.
    if (auto span = spans_.upper_bound(begin); span != spans_.begin()) {
        const Span& found = std::prev(span)->second;
        if (found.end >= end && found.written.rank == read.rank) return;
    }
    update(begin, end, [&](uintptr_t from, Span& span) {
        if (const RankedAccess* write = span.wrong_for(read.rank)) return report(from, span.end, *write);
        const Rank found = std::min(span.repeated_until, read.rank);
        if (found == read.rank || !is_remembered) return;
        if (span.reads.empty() || span.reads.back().found != found) {
            span.reads.push_back({read, found});
        } else if (span.reads.back().access.rank < read.rank) {
            span.reads.back().access = read;
        }
    });
}

void SerialHistory::write(uintptr_t begin, uintptr_t end, RankedAccess write, const uint8_t* data,
                          const Report& report) {
    update(begin, end, [&](uintptr_t from, Span& span) {
        // Writing what is there already changes nothing for the reads that have found it, or will.
        const void* present = reinterpret_cast<const void*>(from);
        const bool is_repeat =
            span.lost.empty() && !span.base && !std::memcmp(present, data + (from - begin), span.end - from);
        for (const Read& read : span.reads) {
            const bool found_equal_bytes = is_repeat && read.found >= span.written.rank;
            if (read.found < write.rank && write.rank < read.access.rank && !found_equal_bytes) {
                report(from, span.end, read.access);
            }
        }
        if (is_repeat) {
            span.written.rank = std::min(span.written.rank, write.rank);
            span.repeated_until = std::max(span.repeated_until, write.rank);
            if (span.written.line == Line::Unknown) span.written.line = write.line;
            return;
        }
        span.lost.push_back(span.written);
        if (span.repeated_until > span.written.rank) span.lost.push_back({span.repeated_until, span.written.line});
        erase_where(span.lost, [&](const RankedAccess& other) { return other.rank <= write.rank; });
        span.written = write;
        span.repeated_until = write.rank;
        span.base.reset();
    });
}

void SerialHistory::add(uintptr_t begin, uintptr_t end, RankedAccess write, const Report& report) {
    update(begin, end, [&](uintptr_t from, Span& span) {
        for (const Read& read : span.reads) {
            if (write.rank < read.access.rank) report(from, span.end, read.access);
        }
        if (!span.base) {
            span.base = {span.repeated_until, span.written.line};
        }
        if (span.base->rank > write.rank) report(from, span.end, *span.base);
        for (const RankedAccess& lost : span.lost) {
            if (lost.rank <= write.rank) report(from, span.end, lost);
        }
        if (write.rank > span.written.rank) span.written = write;
        span.repeated_until = std::max(span.repeated_until, write.rank);
    });
}

void SerialHistory::writes(uintptr_t begin, uintptr_t end, const Report& report) const {
    auto span = spans_.upper_bound(begin);
    if (span != spans_.begin() && std::prev(span)->second.end > begin) --span;
    for (; span != spans_.end() && span->first < end; ++span) {
        report(std::max(begin, span->first), std::min(end, span->second.end), span->second.written);
    }
}

void SerialHistory::lost_writes(uintptr_t begin, uintptr_t end, const Report& report) const {
    for (auto span = spans_.lower_bound(begin); span != spans_.end() && span->first < end; ++span) {
        if (!span->second.lost.empty()) report(span->first, span->second.end, span->second.written);
    }
}

void SerialHistory::forget_before(Rank oldest) {
    for (auto entry = spans_.begin(); entry != spans_.end();) {
        Span& span = entry->second;
        erase_where(span.reads, [&](const Read& read) { return read.access.rank < oldest; });
        const bool is_settled = span.repeated_until < oldest && span.lost.empty() && span.reads.empty();
        entry = is_settled ? spans_.erase(entry) : std::next(entry);
    }
}

}  // namespace model
