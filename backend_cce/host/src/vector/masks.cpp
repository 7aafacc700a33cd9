// Mask registers. A bit is 0, 1 or undefined, and logic on them has three values.
#include "vector/lanes.h"

namespace model::vec {
namespace {

Mask inverse(Mask mask) {
    for (uint64_t& word : mask.bits) word = ~word;
    return mask;
}

Mask either(const Mask& a, const Mask& b) { return inverse(both(inverse(a), inverse(b))); }

Mask choose(const Mask& a, const Mask& b, const Mask& mask) { return either(both(a, mask), both(b, inverse(mask))); }

// One byte for each bit, so that the shuffles of registers serve masks too.
Register expanded(const Mask& mask) {
    Register reg;
    bits_to_bytes(reg.bytes, mask.bits);
    reg.marked = mask.mark;
    reg.newest_load = mask.newest_load;
    if (!reg.marked) return reg;
    bits_to_bytes(reg.marks, mask.undefined);
    for (Mark& mark : reg.marks) mark &= mask.mark;
    return reg;
}

template <class Shuffle>
void shuffle_pair(Shuffle shuffle, int width, Mask& first, Mask& second, const Mask& a, const Mask& b) {
    Register x = expanded(a), y = expanded(b);
    shuffle(width, x, y, x, y);
    first = mask_of(x, 1);
    second = mask_of(y, 1);
}

// Bit i of `bits` goes to every bit of lane i.
void spread_bits(int width, uint64_t* out, const uint64_t* bits) {
    uint8_t flags[kBytes];
    bits_to_bytes(flags, bits);
    for (int done = 1; done < width; done *= 2) zip(1, flags, flags, flags);
    bytes_to_bits(out, flags);
}

}  // namespace

Mark undefined_lanes_mark(const Mask& mask, int width) {
    if (!mask.mark) return 0;
    return (mask.undefined[0] | mask.undefined[1] | mask.undefined[2] | mask.undefined[3]) & leaders(width) ? mask.mark
                                                                                                            : 0;
}

Mask both(const Mask& a, const Mask& b) {
    Mask out;
    uint64_t from_a = 0;
    for (int i = 0; i < kMaskWords; ++i) {
        const uint64_t x = undefined_word(a, i), y = undefined_word(b, i);
        out.bits[i] = a.bits[i] & b.bits[i];
        out.undefined[i] = (x | y) & (a.bits[i] | x) & (b.bits[i] | y);
        from_a |= out.undefined[i] & x;
    }
    out.mark = from_a ? a.mark : b.mark;
    out.newest_load = std::max(a.newest_load, b.newest_load);
    out.mark = undefined_lanes_mark(out, 1);
    return out;
}

// Guess: the bits of a lane other than its governing one are 0.
Mask mask_of(const Register& flags, int width) {
    Mask out = {};
    bytes_to_bits(out.bits, flags.bytes);
    if (flags.marked) {
        bytes_to_bits(out.undefined, flags.marks);
        out.mark = any_mark(flags.marks, kBytes);
    }
    for (int i = 0; i < kMaskWords; ++i) {
        out.bits[i] &= leaders(width);
        out.undefined[i] &= leaders(width);
    }
    out.newest_load = flags.newest_load;
    return out;
}

Register mask_as_bytes(const Mask& mask) {
    Register reg;
    clear(reg, mask.newest_load);
    std::memcpy(reg.bytes, mask.bits, sizeof mask.bits);
    for (int i = 0; mask.mark && i < kBlockBytes; ++i)
        set_mark(reg, i, 1, element<uint8_t>(mask.undefined, i) ? mask.mark : 0);
    return reg;
}

Mask mask_from_bytes(const Register& reg, int first_byte) {
    Mask out = {};
    std::memcpy(out.bits, reg.bytes + first_byte, sizeof out.bits);
    out.mark = mark_at(reg, first_byte, kBlockBytes);
    if (out.mark)
        fill<uint8_t, kBlockBytes>(out.undefined, [&](int i) { return reg.marks[first_byte + i] ? 0xFF : 0; });
    out.newest_load = reg.newest_load;
    return out;
}

void mark_negative_count(Mask& out, Line line) {
    if (!checking()) return;
    out.mark = undefined(line, "a negative count for vf.update_mask", "undefined-data",
                         "the chip takes the count as unsigned, and selects every lane: leave out the registers "
                         "past the end, or clamp the count to 0 with pl.max");
    std::copy_n(out.bits, kMaskWords, out.undefined);
}

void mask_logic(Logic op, Mask& out, const Mask& a, const Mask& b, const Mask& mask) {
    switch (op) {
        case Logic::And:
            out = both(both(a, b), mask);
            break;
        case Logic::Or:
            out = both(either(a, b), mask);
            break;
        case Logic::Xor:
            out = both(choose(inverse(a), a, b), mask);
            break;
        case Logic::Not:
            out = both(inverse(a), mask);
            break;
        case Logic::Move:
            out = both(a, mask);
            break;
    }
}

void mask_select(Mask& out, const Mask& a, const Mask& b, const Mask& mask) { out = choose(a, b, mask); }

void mask_pack(Mask& out, const Mask& a, int half) {
    Register reg = expanded(a);
    pack(1, reg, reg, half);
    out = mask_of(reg, 1);
}

void mask_unpack(Mask& out, const Mask& a, int half) {
    Register reg = expanded(a);
    rearrange(reg, reg, reg,
              [&](uint8_t* to, const uint8_t* x, const uint8_t*) { put_slot(1, 2, 0, to, x + half * kBytes / 2); });
    out = mask_of(reg, 1);
}

void mask_interleave(int width, Mask& low, Mask& high, const Mask& a, const Mask& b) {
    shuffle_pair(interleave, width, low, high, a, b);
}

void mask_deinterleave(int width, Mask& even, Mask& odd, const Mask& a, const Mask& b) {
    shuffle_pair(deinterleave, width, even, odd, a, b);
}

void mask_from_register(int width, Mask& out, const Register& a, int chunk, Line line) {
    const int bytes = kBlockBytes / width, chunks = kBytes / bytes;
    if (chunk < 0 || chunk >= chunks) {
        fault("bad-index", line, {format("a mask is made from chunk %d of a register that has %d", chunk, chunks)});
    }
    Register moved;
    rearrange(moved, a, a, [&](uint8_t* to, const uint8_t* x, const uint8_t*) {
        set_bytes<kBytes>(to, 0);
        std::memcpy(to, x + chunk * bytes, bytes);
    });
    out = mask_from_bytes(moved, 0);
    spread_bits(width, out.bits, out.bits);
    if (out.mark) spread_bits(width, out.undefined, out.undefined);
}

void mask_from_special_register(int width, Mask& out) {
    const uint64_t bits[kMaskWords] = {core().vector_mask[0], core().vector_mask[1]};
    out = {};
    spread_bits(width, out.bits, bits);
}

void check_store_mask(const Mask& mask, int width, Line line) {
    if (const Mark mark = undefined_lanes_mark(mask, width))
        report_undefined(mark, line, "is used as the mask of a store");
}

}  // namespace model::vec
