// Loads and stores at aligned addresses, and through indices.
#include "checker/plain_registers.h"
#include "vector/lanes.h"

namespace model::vec {
namespace {

constexpr int kBlocks = kBytes / kBlockBytes;

MODEL_INLINE Op loading(Address from, int alignment, Line line) {
    const Op op(Pipe::V, line, "register load");
    op.align(from, alignment);
    return op;
}

MODEL_INLINE Op storing(Address to, int alignment, Line line, uint32_t newest_load) {
    Op op(Pipe::V, line, "register store");
    op.align(to, alignment);
    op.newest_load = newest_load;
    return op;
}

MODEL_INLINE Op::Bytes peek(const Op& op, Address from, int bytes) {
    const uint8_t* open = core().open_ub.find(from, bytes);
    return open ? Op::Bytes{open, nullptr} : op.peek(from, bytes);
}

MODEL_INLINE void read_whole(const Op& op, Register& out, Address from) {
    const Op::Bytes found = peek(op, from, kBytes);
    copy_bytes<kBytes>(out.bytes, found.data);
    if (found.marks) copy_bytes<kBytes>(out.marks, found.marks);
    out.marked = found.marks;
    out.newest_load = op.time();
}

MODEL_INLINE void read_part(const Op& op, Register& out, int byte, int count, Address from) {
    const Op::Bytes found = peek(op, from, count);
    out.newest_load = std::max(out.newest_load, op.time());
    std::memcpy(out.bytes + byte, found.data, count);
    if (!found.marks) return;
    if (!out.marked) set_bytes<kBytes>(out.marks, 0);
    out.marked = true;
    std::memcpy(out.marks + byte, found.marks, count);
}

MODEL_INLINE void write_part(const Op& op, const Register& a, int byte, int count, Address to,
                             const uint64_t* enabled = nullptr) {
    uint8_t* open = enabled ? nullptr : core().open_ub.find(to, count);
    if (!open) return op.write(to, count, a.bytes + byte, a.marked ? a.marks + byte : nullptr, enabled);
    if (count == kBytes) {
        copy_bytes<kBytes>(open, a.bytes);
    } else {
        std::memcpy(open, a.bytes + byte, count);
    }
}

void distribute(Spread spread, int width, uint8_t* out, const uint8_t* in) {
    switch (spread) {
        case Spread::Broadcast:
            return repeat(width, out, in);
        case Spread::Upsample:
            return zip(width, out, in, in);
        case Spread::Unpack:
            return put_slot(width, 2 * width, 0, out, in);
        case Spread::Unpack4:
            return put_slot(width, 4 * width, 0, out, in);
        case Spread::Block:
            for (int i = 0; i < kBlocks; ++i) copy_bytes<kBlockBytes>(out + i * kBlockBytes, in);
            return;
        default:
            for (int byte = 0; byte < kBytes; ++byte) out[byte] = in[byte / kBlockBytes * width + (byte & (width - 1))];
    }
}

uint32_t block_bits(const uint64_t* bits, int block) { return element<uint32_t>(bits, block); }

void enabled_bytes(uint64_t* enabled, const Mask& mask, int width) {
    for (int i = 0; i < kMaskWords; ++i) enabled[i] = whole_lanes(mask.bits[i] & ~undefined_word(mask, i), width);
}

// An undefined index could point anywhere, so it is reported and its lane is left out.
bool usable_index(const Register& index, int width, int lane, Line line) {
    const Mark mark = mark_at(index, lane * width, width);
    if (mark) report_undefined(mark, line, "is used as the index of a gather or scatter");
    return !mark;
}

// The documents ask for 32 bytes, but 4 were measured to be enough for 32-bit elements.
int indexed_alignment(int width) { return width == 4 ? 4 : kBlockBytes; }

// Of lanes that scatter different values to one place, any may win. The last one is kept, and marked.
void resolve_collisions(Register& a, int width, int index_width, const Register& index, Mask& mask, Line line) {
    uint64_t targets[kBytes / 2];
    int count = 0;
    for (int byte = 0; byte < kBytes; byte += index_width) {
        if (!surely_active(mask, byte) || mark_at(index, byte, index_width)) continue;
        targets[count++] = uint64_t{unsigned_lane(index, index_width, byte / index_width)} << 8 | byte;
    }
    std::sort(targets, targets + count);
    for (int i = 1; i < count; ++i) {
        const int earlier = targets[i - 1] & 0xFF, later = targets[i] & 0xFF;
        if (targets[i - 1] >> 8 != targets[i] >> 8) continue;
        mask.bits[earlier / 64] &= ~(uint64_t{1} << earlier % 64);
        set_mark(a, later, width, mark_at(a, earlier, width));
        if (std::memcmp(a.bytes + earlier, a.bytes + later, width) == 0) continue;
        set_mark(a, later, width, undefined(line, "a scatter of different values to one index"));
    }
}

// How many bytes the mask enables, if they are a register's first. Otherwise 0.
int leading_bytes(const Mask& mask, int width) {
    int count = 0;
    for (int word = 0; word < kMaskWords; ++word) {
        const uint64_t enabled = whole_lanes(mask.bits[word], width);
        const bool continues = count == 64 * word && (enabled & (enabled + 1)) == 0;
        if (enabled && !continues) return 0;
        count += __builtin_popcountll(enabled);
    }
    return count;
}

bool store_tail_if_plain(int width, const Register& a, Address to, const Mask& mask, Line line) {
    const int bytes = a.marked || mask.mark ? 0 : leading_bytes(mask, width);
    uint8_t* data = bytes ? check_plain_store(to, bytes, newest_load_of(a, mask), line).data : nullptr;
    if (data) blend(width, data, a.bytes, data, mask.bits);
    return data;
}

}  // namespace

void load_spread(Spread spread, int width, Register& out, Address from, Line line) {
    if (spread == Spread::Downsample) {
        Register odd;
        return load_pair(width, out, odd, from, line);
    }
    const int bytes = span_of(spread, width);
    const Op op = loading(from, std::min(bytes, kBlockBytes), line);
    const Op::Bytes found = peek(op, from, bytes);
    distribute(spread, width, out.bytes, found.data);
    if (found.marks) distribute(spread, width, out.marks, found.marks);
    out.marked = found.marks;
    out.newest_load = op.time();
    settle(out);
}

void store_some(Spread spread, int width, const Register& a, Address to, const Mask& mask, Line line) {
    if (spread == Spread::First) return write_part(storing(to, width, line, a.newest_load), a, 0, width, to);
    if (spread == Spread::Lanes && checking() && store_tail_if_plain(width, a, to, mask, line)) return;
    const Op op = storing(to, kBlockBytes, line, std::max(a.newest_load, mask.newest_load));
    if (uint8_t* open = spread == Spread::Lanes ? core().open_ub.find(to, kBytes) : nullptr) {
        return blend(width, open, a.bytes, open, mask.bits);
    }
    uint64_t some[kMaskWords];
    const uint64_t* enabled = all_active(mask, width) ? nullptr : some;
    if (enabled) {
        check_store_mask(mask, width, line);
        enabled_bytes(some, mask, width);
    }
    if (spread == Spread::Lanes) return write_part(op, a, 0, kBytes, to, enabled);
    const int ratio = spread == Spread::Pack ? 2 : 4;
    Register packed;
    set_bytes<kBytes>(packed.bytes, 0);
    if (enabled) {
        bits_to_bytes(packed.bytes, some);
        take_slot(width / ratio, width, 0, packed.bytes, packed.bytes);
        bytes_to_bits(some, packed.bytes);
    }
    take_slot(width / ratio, width, 0, packed.bytes, a.bytes);
    if (a.marked) take_slot(width / ratio, width, 0, packed.marks, a.marks);
    packed.marked = a.marked;
    write_part(op, packed, 0, kBytes / ratio, to, enabled);
}

PlainAccess begin_plain_load(Address from, Line line) { return check_plain_load(from, line); }

PlainAccess begin_plain_store(Address to, uint32_t newest_load, Line line) {
    return check_plain_store(to, kBytes, newest_load, line);
}

void load_whole(Register& out, Address from, PlainAccess plain, Line line) {
    if (!plain.data && refresh_plain_checks()) plain = begin_plain_load(from, line);
    if (!plain.data) return read_whole(loading(from, kBlockBytes, line), out, from);
    copy_bytes<kBytes>(out.bytes, plain.data);
    out.newest_load = plain.time;
    out.marked = !plain.is_defined;
    if (plain.is_defined) return;
    const Memory& ub = this_core().core_group.memory(Space::UB, core().subblock);
    copy_bytes<kBytes>(out.marks, ub.marks + offset_of(from));
    name_unwritten(out.marks, kBytes, tag_of(from), line);
    settle(out);
}

void store_whole(const Register& a, Address to, uint32_t newest_load, Line line) {
    if (!a.marked && refresh_plain_checks()) {
        if (uint8_t* data = begin_plain_store(to, newest_load, line).data) return copy_bytes<kBytes>(data, a.bytes);
    }
    write_part(storing(to, kBlockBytes, line, newest_load), a, 0, kBytes, to);
}

void load_pair(int width, Register& even, Register& odd, Address from, Line line) {
    const Op op = loading(from, kBlockBytes, line);
    Register first, second;
    read_whole(op, first, from);
    read_whole(op, second, from + kBytes);
    deinterleave(width, even, odd, first, second);
}

// A block is read whole if any of its 32 mask bits is set, and otherwise not at all.
void load_blocks(Register& out, Address from, int stride, const Mask& mask, Line line) {
    const Op op = loading(from, kBlockBytes, line);
    clear(out, mask.newest_load);
    for (int block = 0; block < kBlocks; ++block) {
        const uint32_t unsure = mask.mark ? block_bits(mask.undefined, block) : 0;
        if (block_bits(mask.bits, block) & ~unsure) {
            read_part(op, out, block * kBlockBytes, kBlockBytes, from + block * stride * kBlockBytes);
        } else if (unsure) {
            set_mark(out, block * kBlockBytes, kBlockBytes, mask.mark);
        }
    }
}

void load_mask(Spread spread, Mask& out, Address from, Line line) {
    const int bytes = mask_span_of(spread);
    Register raw;
    clear(raw);
    read_part(loading(from, std::min(bytes, kBlockBytes), line), raw, 0, bytes, from);
    out = mask_from_bytes(raw, 0);
    Mask unused;
    if (spread == Spread::MaskUpsample) mask_interleave(1, out, unused, out, out);
    if (spread == Spread::MaskDownsample) mask_deinterleave(1, out, unused, out, mask_from_bytes(raw, kBlockBytes));
}

// Whether the mask asks for all lanes, of `width` bytes or of the wider dtype that it was made for.
static bool is_full(const Mask& mask, int width) {
    const auto is_all_of = [&](int wider) {
        return std::all_of(mask.bits, mask.bits + kMaskWords, [&](uint64_t word) { return word == leaders(wider); });
    };
    return all_active(mask, width) || is_all_of(2) || is_all_of(4) || is_all_of(8);
}

void store_pair(int width, const Register& a, const Register& b, Address to, const Mask& mask, Line line) {
    if (!is_full(mask, width)) {
        warn("ignored-mask", line, [] {
            return Details{"this mask leaves lanes out, but an interleaved store writes all 512 bytes",
                           "pass a mask of all lanes; to write fewer, use vf.interleave and two masked stores"};
        });
    }
    Register low, high;
    interleave(width, low, high, a, b);
    const Op op = storing(to, kBlockBytes, line, low.newest_load);
    write_part(op, low, 0, kBytes, to);
    write_part(op, high, 0, kBytes, to + kBytes);
}

// Guess: with a stride of 0, the last block that has a byte wins.
void store_blocks(int width, const Register& a, Address to, int stride, const Mask& mask, Line line) {
    const Op op = storing(to, kBlockBytes, line, std::max(a.newest_load, mask.newest_load));
    check_store_mask(mask, width, line);
    uint64_t enabled[kMaskWords];
    enabled_bytes(enabled, mask, width);
    for (int block = 0; block < kBlocks; ++block) {
        uint64_t bits = block_bits(enabled, block);
        for (int later = block + 1; stride == 0 && later < kBlocks; ++later) bits &= ~block_bits(enabled, later);
        if (!bits) continue;
        write_part(op, a, block * kBlockBytes, kBlockBytes, to + block * stride * kBlockBytes,
                   bits == UINT32_MAX ? nullptr : &bits);
    }
}

void store_mask(Spread spread, const Mask& a, Address to, Line line) {
    const int bytes = mask_span_of(spread);
    Mask stored = a;
    if (spread == Spread::MaskPack) mask_pack(stored, a, 0);
    write_part(storing(to, bytes, line, a.newest_load), mask_as_bytes(stored), 0, bytes, to);
}

void barrier(int earlier, int later) {
    static_assert(kVectorLoads == 1 && kVectorStores == 2 && kScalarLoads == 4 && kScalarStores == 8);
    memory_barrier(earlier, later);
}

void gather(int width, Register& out, Address base, int index_width, const Register& index, const Mask& mask,
            Line line) {
    const Op op = loading(base, indexed_alignment(width), line);
    Register result;
    clear(result, index.newest_load);
    for (int lane = 0; lane < lanes_of(index_width); ++lane) {
        if (!surely_active(mask, lane * index_width) || !usable_index(index, index_width, lane, line)) continue;
        read_part(op, result, lane * index_width, width,
                  base + Address{unsigned_lane(index, index_width, lane)} * width);
    }
    apply_mask(result, index_width, mask);
    copy(out, result);
}

// Guess: the mask governs the result's lanes, and a block with no active lane is not read.
void gather_blocks(int width, Register& out, Address base, const Register& index, const Mask& mask, Line line) {
    const Op op = loading(base, kBlockBytes, line);
    uint64_t enabled[kMaskWords];
    enabled_bytes(enabled, mask, width);
    Register result;
    clear(result, index.newest_load);
    for (int block = 0; block < kBlocks; ++block) {
        if (!block_bits(enabled, block) || !usable_index(index, 4, block, line)) continue;
        const Address from = base + unsigned_lane(index, 4, block);
        op.align(from, kBlockBytes);
        read_part(op, result, block * kBlockBytes, kBlockBytes, from);
    }
    apply_mask(result, width, mask);
    copy(out, result);
}

void scatter(int width, const Register& a, Address base, int index_width, const Register& index, const Mask& mask,
             Line line) {
    const Op op =
        storing(base, indexed_alignment(width), line, std::max({a.newest_load, index.newest_load, mask.newest_load}));
    check_store_mask(mask, index_width, line);
    Register values;
    copy(values, a);
    Mask winners = mask;
    if (checking()) resolve_collisions(values, width, index_width, index, winners, line);
    for (int lane = 0; lane < lanes_of(index_width); ++lane) {
        if (!surely_active(winners, lane * index_width) || !usable_index(index, index_width, lane, line)) continue;
        write_part(op, values, lane * index_width, width,
                   base + Address{unsigned_lane(index, index_width, lane)} * width);
    }
}

}  // namespace model::vec
