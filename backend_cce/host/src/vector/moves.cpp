// Instructions that fill registers and rearrange lanes.
#include "vector/lanes.h"

namespace model::vec {
namespace {

constexpr int kHalf = kBytes / 2;

void write_masked(int width, Register& out, Register& value, const Mask& mask, bool merging) {
    if (merging) return select(width, out, value, out, mask);
    apply_mask(value, width, mask);
    copy(out, value);
}

}  // namespace

void fill_masked(int width, Register& out, const void* scalar, const Mask& mask, bool merging) {
    Register value;
    fill_lanes(width, value, scalar, nullptr, false);
    write_masked(width, out, value, mask, merging);
}

void fill_from_any_lane(int width, Register& out, const Register& a, bool highest, const Mask& mask, bool merging) {
    Register value;
    rearrange(value, a, a, [&](uint8_t* to, const uint8_t* x, const uint8_t*) {
        repeat(width, to, x + (highest ? kBytes - width : 0));
    });
    write_masked(width, out, value, mask, merging);
}

void interleave(int width, Register& low, Register& high, const Register& a, const Register& b) {
    Register first;
    rearrange(first, a, b, [&](uint8_t* to, const uint8_t* x, const uint8_t* y) { zip(width, to, x, y); });
    rearrange(high, a, b,
              [&](uint8_t* to, const uint8_t* x, const uint8_t* y) { zip(width, to, x + kHalf, y + kHalf); });
    copy(low, first);
}

void deinterleave(int width, Register& even, Register& odd, const Register& a, const Register& b) {
    Register results[2];
    for (int slot = 0; slot < 2; ++slot) {
        rearrange(results[slot], a, b, [&](uint8_t* to, const uint8_t* x, const uint8_t* y) {
            take_slot(width, 2 * width, slot, to, x);
            take_slot(width, 2 * width, slot, to + kHalf, y);
        });
    }
    copy(even, results[0]);
    copy(odd, results[1]);
}

void pack(int narrow, Register& out, const Register& a, int half) {
    rearrange(out, a, a, [&](uint8_t* to, const uint8_t* x, const uint8_t*) {
        take_slot(narrow, 2 * narrow, 0, to + half * kHalf, x);
        set_bytes<kHalf>(to + (1 - half) * kHalf, 0);
    });
}

void unpack(Type to, Register& out, Type from, const Register& a, int half) {
    const int narrow = size_of(from);
    uint8_t extended[kBytes];
    convert(to, extended, from, a.bytes + half * kHalf, lanes_of(2 * narrow));
    rearrange(out, a, a, [&](uint8_t* wide, const uint8_t* x, const uint8_t*) {
        put_slot(narrow, 2 * narrow, 0, wide, x + half * kHalf);
    });
    copy_bytes<kBytes>(out.bytes, extended);
    if (is_signed_integer(from)) propagate_undefined(out, 2 * narrow, out, out, out);
}

// An undefined index cannot leave the register, so it only makes its lane undefined.
void permute(int width, Register& out, const Register& a, const Register& index) {
    Register result;
    rearrange(result, a, a, [&](uint8_t* to, const uint8_t* x, const uint8_t*) {
        with_width(width, [&](auto word) {
            using Word = decltype(word);
            constexpr int kLanes = kBytes / sizeof word;
            fill<Word, kLanes>(to, [&](int i) { return element<Word>(x, element<Word>(index.bytes, i) % kLanes); });
        });
    });
    propagate_undefined(result, width, result, index, index);
    copy(out, result);
}

// Once a lane is in doubt, so is the place of all that follow it.
void squeeze(int width, Register& out, const Register& a, const Mask& mask, bool record) {
    Register result;
    int end = 0;
    rearrange(result, a, a, [&](uint8_t* to, const uint8_t* x, const uint8_t*) {
        set_bytes<kBytes>(to, 0);
        end = 0;
        for (int word = 0; word < kMaskWords; ++word) {
            for (uint64_t rest = whole_lanes(mask.bits[word], width); rest; rest &= rest - 1) {
                to[end++] = x[64 * word + __builtin_ctzll(rest)];
            }
        }
    });
    const Mark mark = undefined_lanes_mark(mask, width);
    int certain = 0;
    for (int byte = 0; mark && !mark_at(mask, byte); byte += width) certain += bit(mask.bits, byte) * width;
    set_mark(result, certain, kBytes - certain, mark);
    result.newest_load = std::max(a.newest_load, mask.newest_load);
    copy(out, result);
    if (record) core().squeezed = {end, mark};
}

void count_active(int width, Register& out, const Mask& mask) {
    clear(out, mask.newest_load);
    uint32_t count = 0;
    for (int byte = 0; byte < kBytes; byte += width) {
        std::memcpy(out.bytes + byte, &count, width);
        count += bit(mask.bits, byte);
        set_mark(out, byte + width, kBytes - byte - width, mark_at(mask, byte));
    }
}

}  // namespace model::vec
