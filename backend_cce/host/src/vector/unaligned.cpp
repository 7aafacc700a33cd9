// Loads and stores at any address. The chip moves whole 32-byte blocks, and carries the odd end of each access to the
// next one in an unalign register.
#include <exception>

#include "vector/lanes.h"

namespace model::vec {
namespace {

constexpr int64_t kNowhere = -1;

int within_block(int64_t position) { return position & (kBlockBytes - 1); }

// Bytes with their marks, from the start of a block.
struct Staging {
    uint8_t bytes[kBytes + 2 * kBlockBytes];
    Mark marks[kBytes + 2 * kBlockBytes];

    explicit Staging(const Unaligned& state) {
        copy_bytes<kBlockBytes>(bytes, state.bytes);
        copy_bytes<kBlockBytes>(marks, state.marks);
    }

    void keep(Unaligned& state, int first, int count) const {
        std::memcpy(state.bytes, bytes + first, count);
        std::memcpy(state.marks, marks + first, count);
    }
};

void read(const Op& op, Address from, int count, uint8_t* bytes, Mark* marks) {
    if (!op.read(from, count, bytes, marks)) std::memset(marks, 0, count);
}

// Writes bytes [first, end) of the blocks that start at `block`.
void write(const Unaligned& state, Address block, int first, int end, const uint8_t* bytes, const Mark* marks,
           Line line) {
    Op op(Pipe::V, line, "unaligned register store");
    op.newest_load = state.newest_load;
    op.write(block + first, end - first, bytes + first,
             checking() && any_mark(marks + first, end - first) ? marks + first : nullptr);
}

bool is_holding(const Unaligned& state) { return state.end > state.begin; }

// The chip puts the waiting bytes in front of whatever address it is given next.
void check_continues(const Unaligned& state, Address address, Line line) {
    if (!is_holding(state) || state.end == offset_of(address)) return;
    const auto describe = [&] {
        return Details{
            format("this unaligned store goes on at byte %lld of UB, but the last one stopped at byte %lld",
                   static_cast<long long>(offset_of(address)), static_cast<long long>(state.end)),
            "end each run with vf.store_unalign_post, on the same tile, before another starts",
            {{state.line, format("%d bytes of this store are still waiting", int(state.end - state.begin))}}};
    };
    warn("missing-post", line, describe, state.line);
}

Address squeeze_cursor(Address base, Line line) {
    if (core().ar_mark) report_undefined(core().ar_mark, line, "is used as the address of a squeezed store");
    return base + core().ar;
}

}  // namespace

void declare(Unaligned& state) {
    state = {};
    std::memset(state.bytes, 0xFF, kBlockBytes);
    state.block = kNowhere;
}

void retire(const Unaligned& state) {
    if (!is_holding(state) || std::uncaught_exceptions()) return;
    warn("missing-post", state.line, [&] {
        return Details{
            format("the last %d bytes of this unaligned store never reach the tile", int(state.end - state.begin)),
            "end the run of stores with vf.store_unalign_post"};
    });
}

void prime(Unaligned& state, Address from, Line line) {
    const Address block = from - within_block(from);
    read(Op(Pipe::V, line, "unaligned register load"), block, kBlockBytes, state.bytes, state.marks);
    state.block = offset_of(block);
    state.line = line;
}

void load_unaligned(Register& out, Unaligned& state, Address from, int64_t step, Line line) {
    const int skipped = within_block(from);
    const Address block = from - skipped;
    if (state.block != offset_of(block)) {
        warn("missing-priming-load", line, [&] {
            return Details{"the unalign register is not primed for this address, so the first lanes are garbage",
                           "call vf.load_unalign_pre with the same register and address first"};
        });
    }
    const Op op(Pipe::V, line, "unaligned register load");
    Staging staging(state);
    read(op, block + kBlockBytes, kBytes, staging.bytes + kBlockBytes, staging.marks + kBlockBytes);
    copy_bytes<kBytes>(out.bytes, staging.bytes + skipped);
    copy_bytes<kBytes>(out.marks, staging.marks + skipped);
    out.marked = checking();
    out.newest_load = op.time();
    settle(out);
    // Guess: the register keeps the block in which the next load starts, if this one has read it.
    const int64_t next = skipped + step - within_block(skipped + step);
    const bool kept = step >= 0 && next <= kBytes;
    if (kept) staging.keep(state, next, kBlockBytes);
    state.block = kept ? offset_of(block) + next : kNowhere;
}

void append(Unaligned& state, const Register& a, int64_t bytes, Address to, Line line) {
    if (bytes > kBytes) {
        fault("bad-index", line,
              {format("an unaligned store of %lld bytes, but a register has 256", static_cast<long long>(bytes))});
    }
    check_continues(state, to, line);
    const int start = within_block(to), end = start + bytes, whole = end - within_block(end);
    const int first = is_holding(state) ? std::min(within_block(state.begin), start) : start;
    state.newest_load = std::max(state.newest_load, a.newest_load);
    Staging staging(state);
    std::memcpy(staging.bytes + start, a.bytes, bytes);
    std::memcpy(staging.marks + start, marks_of(a), bytes);
    if (whole > 0) write(state, to - start, first, whole, staging.bytes, staging.marks, line);
    staging.keep(state, whole, end - whole);
    state.begin = offset_of(to) - start + std::max(first, whole);
    state.end = offset_of(to) + bytes;
    state.line = line;
}

void append_mask(int width, Unaligned& state, const Mask& a, Address to, Line line) {
    const int bytes = kBlockBytes / width;
    Op(Pipe::V, line, "unaligned register store").align(to, bytes);
    Mask packed = a;
    for (int left = width; left > 1; left /= 2) mask_pack(packed, packed, 0);
    append(state, mask_as_bytes(packed), bytes, to, line);
}

// Guess: it is the store, not the squeeze, that adds the count to AR.
void append_squeezed(Unaligned& state, const Register& a, Address base, Line line) {
    const Squeezed squeezed = core().squeezed;
    core().squeezed = {};
    if (squeezed.bytes < 0) {
        return warn("missing-squeeze", line, [] {
            return Details{"no squeeze has recorded how many lanes this store should write",
                           "put one vf.squeeze with gather_mode=pl.SqueezeMode.STORE_REG before each such store"};
        });
    }
    if (squeezed.mark) report_undefined(squeezed.mark, line, "decides how many lanes are stored");
    append(state, a, squeezed.bytes, squeeze_cursor(base, line), line);
    core().ar += squeezed.bytes;
}

void flush(Unaligned& state, Address end, Line line) {
    check_continues(state, end, line);
    const int first = within_block(state.begin), last = within_block(end);
    if (is_holding(state) && last > first) write(state, end - last, first, last, state.bytes, state.marks, line);
    state.begin = state.end;
}

void flush_squeezed(Unaligned& state, Address base, Line line) { flush(state, squeeze_cursor(base, line), line); }

void clear_squeeze_cursor() {
    core().ar = 0;
    core().ar_mark = 0;
}

}  // namespace model::vec
