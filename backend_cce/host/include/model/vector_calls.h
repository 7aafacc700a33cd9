// What the vector intrinsics call in the runtime. A `width` is a lane's size in bytes. Any destination may be the same
// object as a source.
#pragma once

#include "model/math_names.h"
#include "model/registers.h"

namespace model::vec {

// How a load or store lays memory out in a register.
enum class Spread : uint8_t {
    Plain,  // from here, loads of one register
    Broadcast,
    Upsample,
    Downsample,
    Unpack,
    Unpack4,
    Block,
    ElementToBlock,
    Lanes,  // from here, stores of one register
    First,
    Pack,
    Pack4,
    Deinterleave,  // pairs of registers
    Interleave,
    MaskUpsample,  // masks, which also take Plain
    MaskDownsample,
    MaskPack,
};

// The bytes of UB that an aligned load or store of registers spans.
constexpr int span_of(Spread spread, int width) {
    switch (spread) {
        case Spread::Broadcast:
        case Spread::First:
            return width;
        case Spread::Block:
            return 32;
        case Spread::ElementToBlock:
            return 8 * width;
        case Spread::Unpack4:
        case Spread::Pack4:
            return kRegisterBytes / 4;
        case Spread::Upsample:
        case Spread::Unpack:
        case Spread::Pack:
            return kRegisterBytes / 2;
        case Spread::Downsample:
        case Spread::Deinterleave:
        case Spread::Interleave:
            return 2 * kRegisterBytes;
        default:
            return kRegisterBytes;
    }
}

// The same for a mask.
constexpr int mask_span_of(Spread spread) {
    if (spread == Spread::MaskUpsample || spread == Spread::MaskPack) return 16;
    return spread == Spread::MaskDownsample ? 64 : 32;
}

enum class Logic : uint8_t { And, Or, Xor, Not, Move };

// The carry buffer of a run of unaligned loads or stores. It stands for one 32-byte block of UB.
struct Unaligned {
    uint8_t bytes[32];
    Mark marks[32];
    int64_t block;       // loads: the block's offset, or -1 before the priming load
    int64_t begin, end;  // stores: the offsets of the bytes that wait here
    Line line;           // of the instruction that filled it
    uint32_t newest_load;
};

// The option of a conversion that says whether to saturate, where it has one.
// Off is what a conversion gets when nothing is said. The chip cannot tell AskedOff from it.
enum class Flag : uint8_t { Off, On, AskedOff };

void declare(Register& reg, Line line);
void declare(Mask& mask, Line line);
void declare(Unaligned& state);
void retire(const Unaligned& state);

// Masks. Lane i is set if i < count and i is a multiple of `every`.
void set_lanes(int width, Mask& out, uint32_t count, int every);
// For a count that the kernel has worked out.
void first_lanes(int width, Mask& out, uint32_t count, Line line);
void mask_logic(Logic op, Mask& out, const Mask& a, const Mask& b, const Mask& mask);
void mask_select(Mask& out, const Mask& a, const Mask& b, const Mask& mask);
void mask_pack(Mask& out, const Mask& a, int half);
void mask_unpack(Mask& out, const Mask& a, int half);
void mask_interleave(int width, Mask& low, Mask& high, const Mask& a, const Mask& b);
void mask_deinterleave(int width, Mask& even, Mask& odd, const Mask& a, const Mask& b);
void mask_from_register(int width, Mask& out, const Register& a, int chunk, Line line);
void mask_from_special_register(int width, Mask& out);

// Arithmetic. Inactive lanes become 0. An operation of fewer operands is given its last one again.
void lanewise(Math op, Type type, Register& out, const Register& a, const Register& b, const Register& c,
              const Mask& mask, Line line);
void lanewise_scalar(Math op, Type type, Register& out, const Register& a, const void* scalar, const Mask& mask);
void shift_by_scalar(Math op, Type type, Register& out, const Register& a, int count, const Mask& mask, Line line);
void compare(Math op, Type type, Mask& out, const Register& a, const Register& b, const Mask& mask);
void compare_scalar(Math op, Type type, Mask& out, const Register& a, const void* scalar, const Mask& mask);
void add_with_carry(bool subtract, Mask& carry_out, Register& out, const Register& a, const Register& b,
                    const Mask* carry_in, const Mask& mask);
void multiply_long(Type type, Register& low, Register& high, const Register& a, const Register& b, const Mask& mask);
void round_lanes(Type type, Register& out, const Register& a, Round round, const Mask& mask);
void count_up(Type type, Register& out, const void* start, bool decreasing);

// Conversions. `slot` says which narrow lane of each wide one is read or written.
// Marks the low word of each 64-bit divisor that is 0.
void check_wide_divisors(Register& low, const Register& high, Line line);
void convert_lanes(Type to, Register& out, Type from, const Register& a, const Mask& mask, Round round, Flag saturate,
                   int slot, Line line);
void exp_of_difference(Type from, Register& out, const Register& a, const Register& b, const Mask& mask, int slot,
                       Line line);
void scale_to_half(Register& out, const Register& a, float scale, const Mask& mask, int slot);

// Reductions over each run of `bytes` bytes.
void reduce(Math op, Type to, Register& out, Type from, const Register& a, const Mask& mask, int bytes);
void histogram(bool cumulative, Register& out, const Register& a, const Mask& mask, int half);

// Moves. A null mask means all lanes.
void assign(Register& out, const Register& a);
void fill_lanes(int width, Register& out, const void* scalar, const Mask* mask, bool merging);
void fill_from_lane(int width, Register& out, const Register& a, bool highest, const Mask& mask, bool merging);
void select(int width, Register& out, const Register& a, const Register& b, const Mask& mask);
void interleave(int width, Register& low, Register& high, const Register& a, const Register& b);
void deinterleave(int width, Register& even, Register& odd, const Register& a, const Register& b);
void pack(int narrow, Register& out, const Register& a, int half);
void unpack(Type to, Register& out, Type from, const Register& a, int half);
void permute(int width, Register& out, const Register& a, const Register& index);
void squeeze(int width, Register& out, const Register& a, const Mask& mask, bool record);
void count_active(int width, Register& out, const Mask& mask);

// Aligned memory.
void load(Spread spread, int width, Register& out, Address from, Line line);
void load_pair(int width, Register& even, Register& odd, Address from, Line line);
void load_blocks(Register& out, Address from, int stride, const Mask& mask, Line line);
void load_mask(Spread spread, Mask& out, Address from, Line line);
void store(Spread spread, int width, const Register& a, Address to, const Mask& mask, Line line);
void store_pair(int width, const Register& a, const Register& b, Address to, const Mask& mask, Line line);
void store_blocks(int width, const Register& a, Address to, int stride, const Mask& mask, Line line);
void store_mask(Spread spread, const Mask& a, Address to, Line line);
void barrier(int earlier, int later);

// Indexed memory. Lanes are as wide as the index, and an element of `width` bytes lies in the low end of each.
void gather(int width, Register& out, Address base, int index_width, const Register& index, const Mask& mask,
            Line line);
void gather_blocks(int width, Register& out, Address base, const Register& index, const Mask& mask, Line line);
void scatter(int width, const Register& a, Address base, int index_width, const Register& index, const Mask& mask,
             Line line);

// Unaligned memory. `step` is how many bytes later the next load will start.
void prime(Unaligned& state, Address from, Line line);
void load_unaligned(Register& out, Unaligned& state, Address from, int64_t step, Line line);
void append(Unaligned& state, const Register& a, int64_t bytes, Address to, Line line);
void append_mask(int width, Unaligned& state, const Mask& a, Address to, Line line);
void append_squeezed(Unaligned& state, const Register& a, Address base, Line line);
void flush(Unaligned& state, Address end, Line line);
void flush_squeezed(Unaligned& state, Address base, Line line);
void clear_squeeze_cursor();

}  // namespace model::vec
