// Races in global memory. Writes of equal bytes do no harm in any order, provided that no access which they might
// overtake met other bytes there.
#include "checker/races.h"
#include "checker/scalar_cache.h"
#include "machine/global.h"

namespace model {
namespace {

using History = GlobalHistory;
constexpr int kAnyWrite = History::kWrite | History::kAtomic;

void report(const Op& op, bool writes, const Region& tensor, Range part, const Accessor& earlier, bool wrote) {
    const auto place = [&] { return describe_bytes(tensor, part); };
    report_race(op, writes, {earlier.pipe_id, earlier.block, earlier.line, wrote}, place, Line::Unknown);
}

// Whether writes that precede `op` have given all of `range` the bytes that it holds now.
bool is_written_before(const History& history, const Op& op, Range range) {
    std::map<uintptr_t, uintptr_t> ends;  // by where each part begins
    history.for_each(History::kWrite, History::kCurrent, range, [&](Range part, int kind, const Accessor& writer) {
        if (history.precedes(writer, op, part, kind)) ends[part.begin] = std::max(ends[part.begin], part.end);
    });
    uintptr_t covered = range.begin;
    for (const auto& [begin, end] : ends) {
        if (begin <= covered) covered = std::max(covered, end);
    }
    return covered == range.end;
}

}  // namespace

std::string describe_bytes(const Region& tensor, Range range) {
    const int64_t begin = std::max<int64_t>(range.begin - tensor.on_host(0), 0);
    const int64_t end = std::min<int64_t>(range.end - tensor.on_host(0), tensor.end);
    return format("bytes %ld to %ld of `%s`", begin, end - 1, tensor.name);
}

void for_each_unsettled_write(const Op& op, Range range, const std::function<void(Range, const Accessor&)>& visit) {
    const History& history = *this_launch().history;
    history.for_each(kAnyWrite, History::kCurrent, range, [&](Range part, int kind, const Accessor& writer) {
        if (history.precedes(writer, op, part, kind)) return;
        if (kind == History::kAtomic || !is_written_before(history, op, part)) return visit(part, writer);
        // That write only repeats one that the read follows, but its core may have written other bytes first.
        history.for_each(History::kWrite, History::kOutdated, part, [&](Range old, int, const Accessor& earlier) {
            if (!history.precedes(earlier, op)) visit(old, earlier);
        });
    });
}

bool check_global_read(const Op& op, const Region& tensor, Range range) {
    // The write that follows stands for both halves of an atomic update.
    if (op.atomic) return false;
    bool has_race = false;
    const auto report_write = [&](Range part, const Accessor& writer) {
        has_race = true;
        report(op, false, tensor, part, writer, true);
    };
    for_each_unsettled_write(op, range, std::ref(report_write));
    this_launch().history->add(History::kRead, range, accessor_of(op));
    return has_race;
}

bool check_global_write(const Op& op, const Region& tensor, Range range, const uint8_t* data) {
    History& history = *this_launch().history;
    bool has_past = false, has_race = false;
    size_t repeated_bytes = 0;
    std::vector<Accessor> written_back;

    const auto report_access = [&](Range part, int kind, const Accessor& earlier) {
        has_race = true;
        report(op, true, tensor, part, earlier, kind != History::kRead);
    };
    const auto check_outdated_read = [&](Range part, int kind, const Accessor& reader) {
        if (!history.precedes(reader, op)) report_access(part, kind, reader);
    };
    const auto check = [&](Range part, int kind, const Accessor& earlier) {
        has_past = true;
        if ((op.atomic && kind == History::kAtomic) || history.precedes(earlier, op, part, kind)) return;
        // The last block to count itself may reset the counter.
        if (kind == History::kAtomic && earlier.block != core().block && history.has_last_turn(part.begin)) return;
        if (kind == History::kWriteBack) {
            written_back.push_back(earlier);
        } else if (op.atomic || kind == History::kAtomic || is_changed(part, range, data)) {
            report_access(part, kind, earlier);
        } else if (kind == History::kWrite) {
            repeated_bytes += part.size();
            history.for_each(History::kRead, History::kOutdated, part, check_outdated_read);
        }
    };
    history.for_each(History::kRead | kAnyWrite | History::kWriteBack, History::kCurrent, range, check);

    // A line that another core sends back cannot undo this write if that core has made the same one.
    if (!has_race && repeated_bytes < range.size()) {
        for (const Accessor& owner : written_back) report_shared_line(tensor, range, owner, accessor_of(op));
    }
    if (has_past && !op.atomic) history.outdate(range, data);
    history.add(op.atomic ? History::kAtomic : History::kWrite, range, accessor_of(op));
    return has_race;
}

}  // namespace model
