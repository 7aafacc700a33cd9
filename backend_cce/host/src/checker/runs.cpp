#include "checker/runs.h"

namespace model {
namespace {

bool is_empty(const Runs& runs) { return runs.count <= 0 || runs.bytes <= 0; }

// Whether any of the runs has a byte from `begin` up to `end`, both counted from their start.
bool reaches(const Runs& runs, int64_t begin, int64_t end) {
    if (end <= 0) return false;
    if (begin < runs.bytes) return true;
    if (!runs.step) return false;
    const int64_t first_run = (begin - runs.bytes) / runs.step + 1;
    return first_run < runs.count && first_run * runs.step < end;
}

int64_t span_of(const Runs& runs) { return (runs.count - 1) * runs.step + runs.bytes; }

Runs row_of(const Runs& runs, int64_t row) {
    return {runs.start + row * runs.step, row < runs.count ? 1 : 0, runs.bytes, runs.step};
}

Runs rows_after(const Runs& runs, int64_t row) {
    return {runs.start + (row + 1) * runs.step, runs.count - row - 1, runs.bytes, runs.step};
}

// The bytes from `begin` up to `end` of each run.
Runs columns_of(const Runs& runs, int64_t begin, int64_t end) {
    return {runs.start + begin, runs.count, std::min(end, runs.bytes) - begin, runs.step};
}

// Goes from left to right, one register of the wider type at a time.
bool overtakes(const Runs& result, int result_width, const Runs& source, int source_width) {
    const int64_t lanes = kRegisterBytes / std::max(result_width, source_width);
    for (int64_t lane = 0; lane * result_width < result.bytes; lane += lanes) {
        const Runs stored = columns_of(result, lane * result_width, (lane + lanes) * result_width);
        const Runs unread = columns_of(source, (lane + lanes) * source_width, source.bytes);
        if (meet(stored, unread)) return true;
    }
    return false;
}

bool overwrites(const Runs& result, int width, const Source& source) {
    const Runs& operand = source.rows;
    if (source.order == Reads::First || !meet(result, operand)) return false;
    if (source.order == Reads::Throughout) return true;
    if (source.order == Reads::ByColumn) return overtakes(result, width, operand, source.width);

    const bool is_in_place = offset_of(result.start) == offset_of(operand.start) && result.step == operand.step;
    if (is_in_place && width == source.width && result.bytes <= result.step) return false;
    for (int64_t row = 0; row < result.count; ++row) {
        const Runs stored = row_of(result, row);
        if (meet(stored, rows_after(operand, row))) return true;
        if (source.order == Reads::InStep && overtakes(stored, width, row_of(operand, row), source.width)) return true;
    }
    return false;
}

}  // namespace

bool meet(const Runs& a, const Runs& b) {
    if (is_empty(a) || is_empty(b)) return false;
    const int64_t distance = offset_of(a.start) - offset_of(b.start);
    if (distance >= span_of(b) || distance + span_of(a) <= 0) return false;
    for (int64_t run = 0; run < a.count; ++run) {
        const int64_t begin = distance + run * a.step;
        if (reaches(b, begin, begin + a.bytes)) return true;
    }
    return false;
}

Mark overwrite_mark(const Runs& result, int width, const Source& source, Line line) {
    return checking() && overwrites(result, width, source) ? overwritten(line) : 0;
}

Mark overwritten(Line line) {
    return undefined(line, "a result that overwrites an operand before reading it", "undefined-data",
                     "the chip stores one register at a time: put the result in another tile");
}

void check_counted_extent(const Op& op, int64_t outer_trips, int64_t extent, const char* axis) {
    if (extent || !outer_trips) return;
    warn("shape-mismatch", op.line, [&] {
        return Details{format("this %s has no valid %s, so PTO's loop over them wraps around and overruns its tiles",
                              op.name, axis),
                       "skip it when the valid extent is 0"};
    });
}

}  // namespace model
