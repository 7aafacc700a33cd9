#include "vector/lanes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace model::vec {
namespace {

struct ByteMasks {
    uint64_t of[256] = {};
    constexpr ByteMasks() {
        for (int i = 0; i < 256 * 8; ++i) of[i / 8] |= (i / 8 >> i % 8 & 1) * (uint64_t{0xFF} << i % 8 * 8);
    }
};
[[maybe_unused]] constexpr ByteMasks kByteMasks;

MODEL_INLINE Octets highest(Octets a, Octets b) { return a > b ? a : b; }

// Each byte takes the larger of its own mark and its partner's, `distance` bytes away. `low` has the lower partners.
MODEL_INLINE Octets with_partners(Octets marks, int distance, uint64_t low) {
    const Longs words = Longs(marks);
    return highest(marks, Octets((words & low) << 8 * distance | (words >> 8 * distance & low)));
}

MODEL_INLINE Octets over_lanes(Octets marks, int width) {
    if (width > 1) marks = with_partners(marks, 1, 0x00FF00FF00FF00FF);
    if (width > 2) marks = with_partners(marks, 2, 0x0000FFFF0000FFFF);
    if (width > 4) marks = with_partners(marks, 4, 0x00000000FFFFFFFF);
    return marks;
}

template <class Visit>
MODEL_INLINE void with_slots(int narrow, int wide, Visit visit) {
    if (wide == 2) return visit(uint8_t{}, uint16_t{});
    if (wide == 8) return visit(uint32_t{}, uint64_t{});
    return narrow == 1 ? visit(uint8_t{}, uint32_t{}) : visit(uint16_t{}, uint32_t{});
}

}  // namespace

Mark unwritten_register_mark(Line line) { return undefined(line, "a register that was never written"); }

Mark unwritten_mask_mark(Line line) { return undefined(line, "a mask that was never written"); }

void bits_to_bytes(uint8_t* bytes, const uint64_t* bits) {
#ifdef MODEL_AVX512
    for (int word = 0; word < kMaskWords; ++word) {
        Octets flags;
        asm("vpmovm2b %1, %0" : "=v"(flags) : "k"(bits[word]));
        set_element(bytes, word, flags);
    }
#else
    for (int i = 0; i < kBytes / 8; ++i) std::memcpy(bytes + 8 * i, &kByteMasks.of[element<uint8_t>(bits, i)], 8);
#endif
}

void bytes_to_bits(uint64_t* bits, const uint8_t* bytes) {
    for (int word = 0; word < kMaskWords; ++word, bytes += 64) {
        uint64_t zeros = 0;
#ifdef MODEL_AVX512
        asm("vptestnmb %1, %1, %0" : "=k"(zeros) : "v"(element<Octets>(bytes, 0)));
#elif defined(__SSE2__)
        for (int i = 0; i < 4; ++i) {
            const __m128i chunk = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes) + i);
            zeros |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(chunk, _mm_setzero_si128()))) << 16 * i;
        }
#else
        for (int i = 0; i < 64; ++i) zeros |= uint64_t{bytes[i] == 0} << i;
#endif
        bits[word] = ~zeros;
    }
}

void set_mark(Register& reg, int byte, int count, Mark mark) {
    if (!mark) return;
    if (!reg.marked) set_bytes<kBytes>(reg.marks, 0);
    reg.marked = true;
    std::memset(reg.marks + byte, mark, count);
}

void mark_whole_lanes(Mark* marks, int width) {
    for (int i = 0; i < kBytes / kVectorBytes; ++i) set_element(marks, i, over_lanes(element<Octets>(marks, i), width));
}

void merge_marks(Register& out, int width, const Register& a, const Register& b, const Register& c) {
    const Mark *x = marks_of(a), *y = marks_of(b), *z = marks_of(c);
    for (int i = 0; i < kBytes / kVectorBytes; ++i) {
        const Octets marks = highest(highest(element<Octets>(x, i), element<Octets>(y, i)), element<Octets>(z, i));
        set_element(out.marks, i, over_lanes(marks, width));
    }
    out.marked = true;
}

void blend(int width, uint8_t* out, const uint8_t* a, const uint8_t* b, const uint64_t* choose_a) {
#ifdef MODEL_AVX512
#pragma GCC unroll 4
    for (int word = 0; word < kMaskWords; ++word) {
        const uint64_t bytes_of_a = whole_lanes(choose_a[word], width);
        set_element(out, word, blend_bytes(bytes_of_a, element<Floats>(a, word), element<Floats>(b, word)));
    }
#else
    uint64_t whole[kMaskWords];
    for (int word = 0; word < kMaskWords; ++word) whole[word] = whole_lanes(choose_a[word], width);
    uint8_t flags[kBytes];
    bits_to_bytes(flags, whole);
    fill<uint8_t, kBytes>(out, [&](int i) { return (a[i] & flags[i]) | (b[i] & ~flags[i]); });
#endif
}

void select_any(int width, Register& out, const Register& a, const Register& b, const Mask& mask) {
    if (all_active(mask, width)) {
        const uint32_t newest_load = std::max({a.newest_load, b.newest_load, mask.newest_load});
        copy(out, a);
        out.newest_load = newest_load;
        return;
    }
    const bool marked = a.marked | b.marked;
    const Mark *x = marks_of(a), *y = marks_of(b);
    blend(width, out.bytes, a.bytes, b.bytes, mask.bits);
    if (marked) blend(width, out.marks, x, y, mask.bits);
    out.newest_load = std::max({a.newest_load, b.newest_load, mask.newest_load});
    out.marked = marked;
    settle(out);
    if (const Mark mark = undefined_lanes_mark(mask, width)) {
        Mark doubts[kBytes];
        set_bytes<kBytes>(doubts, mark);
        blend(width, out.marks, doubts, marks_of(out), mask.undefined);
        out.marked = true;
    }
}

void zero_inactive(Register& reg, int width, const Mask& mask) {
    static constexpr Register kZeros = {};
    select_any(width, reg, reg, kZeros, mask);
}

void take_slot(int narrow, int wide, int slot, uint8_t* out, const uint8_t* in) {
    with_slots(narrow, wide, [&](auto small, auto large) {
        const int shift = 8 * sizeof small * slot;
        fill<decltype(small), kBytes / sizeof large>(out,
                                                     [&](int i) { return element<decltype(large)>(in, i) >> shift; });
    });
}

void put_slot(int narrow, int wide, int slot, uint8_t* out, const uint8_t* in) {
    with_slots(narrow, wide, [&](auto small, auto large) {
        using Large = decltype(large);
        const int shift = 8 * sizeof small * slot;
        fill<Large, kBytes / sizeof large>(out, [&](int i) { return Large{element<decltype(small)>(in, i)} << shift; });
    });
}

void zip(int width, uint8_t* out, const uint8_t* a, const uint8_t* b) {
    with_slots(width, 2 * width, [&](auto small, auto large) {
        using Small = decltype(small);
        using Large = decltype(large);
        fill<Large, kBytes / sizeof large>(
            out, [&](int i) { return element<Small>(a, i) | Large{element<Small>(b, i)} << 8 * sizeof small; });
    });
}

}  // namespace model::vec
