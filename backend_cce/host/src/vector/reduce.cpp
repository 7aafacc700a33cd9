// Instructions that combine the lanes of one register.
#include "vector/lanes.h"

namespace model::vec {
namespace {

// `a`, with the lanes that take no part replaced by a value that changes nothing.
void participants(Math op, Type type, Register& out, const Register& a, const Mask& mask) {
    const uint64_t nothing = neutral(op, type);
    fill_lanes(size_of(type), out, &nothing, nullptr, false);
    select(size_of(type), out, a, out, mask);
}

// 16-bit integers are summed in 32 bits, and their order cannot matter.
void sum_widening(Type from, int group, uint8_t* out, const uint8_t* in) {
    uint32_t wide[kBytes / 2], sums[kBytes / kBlockBytes] = {};
    convert(Type::S32, wide, from, in, kBytes / 2);
    for (int i = 0; i < kBytes / 2; i += group) {
        for (int k = 0; k < group; ++k) sums[i / group] += wide[i + k];
    }
    std::memcpy(out, sums, sizeof sums);
}

// The first lane that holds `extreme`. If any lane is a NaN then so is that, and any NaN counts.
// It has no branch, since the place of a maximum cannot be predicted.
template <class Word>
uint32_t first_lane_with(Word extreme, Word infinity, const uint8_t* lanes) {
    constexpr Word kLanes = kBytes / sizeof(Word), kMagnitude = Word(~Word{0}) >> 1;
    Word first = kLanes;
    for (Word lane = 0; lane < kLanes; ++lane) {
        const Word bits = element<Word>(lanes, lane);
        const bool is_found = (bits == extreme) | (Word(bits & kMagnitude) > infinity);
        const Word candidate = lane | (is_found ? 0 : kLanes);
        first = candidate < first ? candidate : first;
    }
    return first;
}

MODEL_INLINE uint32_t first_lane_with(Type type, const uint8_t* extreme, const uint8_t* lanes) {
    if (size_of(type) == 2) {
        const uint16_t infinity = is_integer(type) ? UINT16_MAX : neutral(Math::Min, type);
        return first_lane_with(element<uint16_t>(extreme, 0), infinity, lanes);
    }
    return first_lane_with(element<uint32_t>(extreme, 0), is_integer(type) ? UINT32_MAX : kInfinity, lanes);
}

}  // namespace

void reduce_any(Math op, Type to, Register& out, Type from, const Register& a, const Mask& mask, int bytes) {
    const int width = size_of(from), out_width = size_of(to);
    const bool saturate = !is_integer(to) && control().saturates_arithmetic(to),
               indexed = op != Math::Add && bytes == kBytes;
    Register filtered, result;
    if (!all_active(mask, width)) participants(op, from, filtered, a, mask);
    const Register& source = all_active(mask, width) ? a : filtered;
    clear(result, std::max(a.newest_load, mask.newest_load));
    if (to != from) {
        sum_widening(from, bytes / width, result.bytes, source.bytes);
    } else {
        fold(op, from, bytes / width, result.bytes, source.bytes);
    }
    const uint32_t index = indexed ? first_lane_with(from, result.bytes, source.bytes) : 0;
    // Guess: only the final value saturates, not each level of the tree.
    if (saturate) compute(Math::Max, to, true, lanes_of(out_width), result.bytes, result.bytes, result.bytes);
    if (indexed) std::memcpy(result.bytes + width, &index, width);
    for (int i = 0; source.marked && i < kBytes / bytes; ++i) {
        set_mark(result, i * out_width, indexed ? 2 * out_width : out_width, mark_at(source, i * bytes, bytes));
    }
    copy(out, result);
}

// Guess: a count wraps at 65536.
void histogram(bool cumulative, Register& out, const Register& a, const Mask& mask, int half) {
    uint16_t counts[256] = {};
    Mark mark = undefined_lanes_mark(mask, 1);
    for (int i = 0; i < kBytes; ++i) {
        if (!bit(mask.bits, i)) continue;
        ++counts[a.bytes[i]];
        mark = std::max(mark, mark_at(a, i, 1));
    }
    for (int value = 1; cumulative && value < 256; ++value) counts[value] += counts[value - 1];
    compute(Math::Add, Type::U16, false, kBytes / 2, out.bytes, out.bytes, counts + half * kBytes / 2);
    out.newest_load = std::max({out.newest_load, a.newest_load, mask.newest_load});
    propagate_undefined(out, 2, out, out, out);
    set_mark(out, 0, kBytes, mark);
}

}  // namespace model::vec
