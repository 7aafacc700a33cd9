#include "machine/global.h"

#include <cstring>

#include "checker/scalar_cache.h"
#include "machine/workers.h"

namespace model {
namespace {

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

void report_marks(const Op& op, const Mark* marks, int64_t bytes) {
    Mark reported = 0;
    for (int64_t i = 0; i < bytes; ++i) {
        if (!marks[i] || marks[i] == reported) continue;
        reported = marks[i];
        report_undefined(reported, op.line, "is stored to global memory");
    }
}

}  // namespace

Op::Bytes peek_global(const Op& op, Tag tag, int64_t begin, int64_t bytes) {
    Launch& launch = this_launch();
    const Region& tensor = launch.regions[tag];
    const Inside inside = clip(op, tensor, begin, bytes, false);
    const int64_t kept = inside.end - inside.begin;
    if (launch.worker && kept) note_access(*launch.worker, op, tensor, inside.begin, inside.end, false);
    if (launch.history && kept && launch.history->is_tracked(tag)) {
        const Range range = {tensor.on_host(inside.begin), tensor.on_host(inside.end)};
        const bool has_race = check_global_read(op, tensor, range);
        launch.caches->read(op, tensor, range, has_race);
    }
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
    if (core.launch->worker) note_access(*core.launch->worker, op, tensor, inside.begin, inside.end, true);
    core.polls = 0;
    if (core.launch->counts_changes && (op.combine || std::memcmp(tensor.host + inside.begin, data + skipped, kept)))
        ++core.launch->changes;
    if (core.checking) {
        if (marks) report_marks(op, marks + skipped, kept);
        const Range range = {tensor.on_host(inside.begin), tensor.on_host(inside.end)};
        const bool has_race = check_global_write(op, tensor, range, data + skipped);
        core.launch->caches->write(op, tensor, range, data + skipped, has_race);
    }
    if (op.combine) return op.combine(tensor.host + inside.begin, data + skipped, kept);
    move_bytes(tensor.host + inside.begin, data + skipped, kept);
}

}  // namespace model
