// The intrinsics that move registers to and from UB.
#pragma once

#include "model/scalar.h"
#include "vector_types.h"

namespace model::vec {

// Addresses are worked out as integers, since a kernel's pointers point at nothing on the host.
#define MODEL_AT(pointer, bytes) ((Address)(pointer) + (Address)(bytes))
#define MODEL_BYTES(elements) ((int64_t)(elements) * (int64_t)sizeof(T))
#define MODEL_ADVANCE(pointer, bytes) pointer = (T*)MODEL_AT(pointer, bytes)

inline constexpr uint32_t kAligned = kMemory | kSet<uint64_t>;

constexpr bool is_between(Spread spread, Spread first, Spread last) { return spread >= first && spread <= last; }

// Operands of reports.
#define MODEL_UB(pointer, bytes) memory((Address)(pointer), bytes)
#define MODEL_SPAN memory(address, span_of(spread, width))
#define MODEL_MASK_SPAN memory(address, mask_span_of(spread))
#define MODEL_DISTRIBUTION number("distribution", int(spread)), number("width", width)

namespace intrinsics {

// An aligned access has three forms: at an offset, at a cursor that then advances, and at an address register.
// `unit` is what an integer offset counts, and `call` and the reported `operands` use `address`.
#define MODEL_LIST(...) __VA_ARGS__
#define MODEL_ACCESS(name, indexed_name, before, after, unit, allowed, call, operands)                         \
    template <typename T, Spread spread, int width>                                                            \
    MODEL_INLINE void name(MODEL_LIST before, T* p, int32_t offset, MODEL_LIST after, MODEL_LINE) {            \
        MODEL_REQUIRE(name, allowed);                                                                          \
        const Address address = MODEL_AT(p, offset * (int64_t)(unit));                                         \
        MODEL_REPORT(Vector, name, MODEL_LIST operands, MODEL_DISTRIBUTION);                                   \
        call;                                                                                                  \
    }                                                                                                          \
    template <typename T, Spread spread, int width>                                                            \
    MODEL_INLINE void name(MODEL_LIST before, T*& p, int32_t step, MODEL_LIST after, PostUpdate, MODEL_LINE) { \
        MODEL_REQUIRE(name, (allowed) && spread != Spread::Interleave);                                        \
        const Address address = (Address)p;                                                                    \
        MODEL_REPORT(Vector, name, MODEL_LIST operands, MODEL_DISTRIBUTION);                                   \
        call;                                                                                                  \
        MODEL_ADVANCE(p, step * (int64_t)(unit));                                                              \
    }                                                                                                          \
    template <typename T, Spread spread, int width>                                                            \
    MODEL_INLINE void indexed_name(MODEL_LIST before, T* p, AddrReg r, MODEL_LIST after, MODEL_LINE) {         \
        MODEL_REQUIRE(indexed_name, allowed);                                                                  \
        const Address address = MODEL_AT(p, r.bytes);                                                          \
        MODEL_REPORT(Vector, indexed_name, MODEL_LIST operands, MODEL_DISTRIBUTION);                           \
        call;                                                                                                  \
    }
// clang-format off
MODEL_ACCESS(vlds, vld, (RegTensor<T>& d), (Distribution<spread, width>), sizeof(T),
             is_in<T>(kAligned) && is_between(spread, Spread::Plain, Spread::ElementToBlock),
             load(spread, width, d, address, line),
             (writes(d), MODEL_SPAN))
MODEL_ACCESS(vlds, vld, (RegTensor<T>& even, RegTensor<T>& odd), (Distribution<spread, width>), sizeof(T),
             is_in<T>(kAligned) && spread == Spread::Deinterleave,
             load_pair(width, even, odd, address, line),
             (writes(even), writes(odd), MODEL_SPAN))
MODEL_ACCESS(vsts, vst, (const RegTensor<T>& a), (Distribution<spread, width>, const MaskReg& m), sizeof(T),
             is_in<T>(kAligned) && is_between(spread, Spread::Lanes, Spread::Pack4),
             store(spread, width, a, address, m, line),
             (writes(MODEL_SPAN), a, m))
MODEL_ACCESS(vsts, vst, (const RegTensor<T>& a, const RegTensor<T>& b), (Distribution<spread, width>, const MaskReg& m), sizeof(T),
             is_in<T>((kMovable | kFp4) & ~kSet<float>) && spread == Spread::Interleave,
             store_pair(width, a, b, address, m, line),
             (writes(MODEL_SPAN), a, b, m))
MODEL_ACCESS(plds, pld, (MaskReg& d), (Distribution<spread, width>), 1,
             __is_same(T, uint32_t) && (spread == Spread::Plain || is_between(spread, Spread::MaskUpsample, Spread::MaskDownsample)),
             load_mask(spread, d, address, line),
             (writes(d), MODEL_MASK_SPAN))
MODEL_ACCESS(psts, pst, (const MaskReg& a), (Distribution<spread, width>), 1,
             __is_same(T, uint32_t) && (spread == Spread::Plain || spread == Spread::MaskPack),
             store_mask(spread, a, address, line),
             (writes(MODEL_MASK_SPAN), a))
// clang-format on

// The device keeps the sum in 32 bits.
#define MODEL_ADDRESS(name, width)                                                                      \
    MODEL_INLINE AddrReg name(Axis a, Axis b = {}, Axis c = {}, Axis d = {}, MODEL_LINE) {              \
        MODEL_REPORT(Vector, name, number("width", width));                                             \
        return {(int32_t)(width * (a.counter * a.stride + b.counter * b.stride + c.counter * c.stride + \
                                   d.counter * d.stride))};                                             \
    }
MODEL_ADDRESS(vag_b8, 1)
MODEL_ADDRESS(vag_b16, 2)
MODEL_ADDRESS(vag_b32, 4)

template <int earlier, int later>
MODEL_INLINE void mem_bar(Barrier<earlier, later>, MODEL_LINE) {
    MODEL_REPORT(Vector, mem_bar, number("earlier", earlier), number("later", later));
    barrier(earlier, later);
}

// Block strides count 32-byte blocks: the high half of `strides` between blocks, and the low half for the cursor.
template <typename T>
MODEL_INLINE void vsldb(RegTensor<T>& d, T* p, int32_t strides, const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vsldb, is_in<T>(kMemory));
    MODEL_REPORT(Vector, vsldb, writes(d), MODEL_UB(p, kRegisterBytes), m, number("stride", (uint32_t)strides >> 16));
    load_blocks(d, (Address)p, (uint32_t)strides >> 16, m, line);
}

template <typename T>
MODEL_INLINE void vsldb(RegTensor<T>& d, T*& p, int32_t strides, const MaskReg& m, PostUpdate, MODEL_LINE) {
    vsldb(d, p, strides, m, line);
    MODEL_ADVANCE(p, 32 * (strides & 0xFFFF));
}

template <typename T>
MODEL_INLINE void vsstb(const RegTensor<T>& a, T* p, int32_t strides, const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vsstb, is_in<T>(kMovable));
    MODEL_REPORT(Vector, vsstb, writes(MODEL_UB(p, kRegisterBytes)), a, m, number("stride", (uint32_t)strides >> 16));
    store_blocks(sizeof(T), a, (Address)p, (uint32_t)strides >> 16, m, line);
}

template <typename T>
MODEL_INLINE void vsstb(const RegTensor<T>& a, T*& p, int32_t strides, const MaskReg& m, PostUpdate, MODEL_LINE) {
    vsstb(a, p, strides, m, line);
    MODEL_ADVANCE(p, 32 * (strides & 0xFFFF));
}

// Gather and scatter. Bytes are indexed by 16-bit lanes, and are gathered into 16-bit lanes.

template <typename T, typename Index>
inline constexpr bool kIndexes = sizeof(T) == 4 ? __is_same(Index, uint32_t) : __is_same(Index, uint16_t);

template <typename T, typename Stored, typename Index>
MODEL_INLINE void vgather2(RegTensor<T>& d, Stored* p, const RegTensor<Index>& index, const MaskReg& m, Zeroing = {},
                           MODEL_LINE) {
    constexpr bool widens =
        (__is_same(T, int16_t) && __is_same(Stored, int8_t)) || (__is_same(T, uint16_t) && __is_same(Stored, uint8_t));
    MODEL_REQUIRE(vgather2,
                  kIndexes<T, Index> && (widens || (__is_same(T, Stored) && is_in<T>(kWideInts | kAllFloats))));
    MODEL_REPORT(Vector, vgather2, writes(d), MODEL_UB(p, kRegisterBytes / sizeof(Index) * sizeof(Stored)),
                 with_lanes(index), with_lanes(m), number("width", sizeof(Stored)));
    gather(sizeof(Stored), d, (Address)p, sizeof(Index), index, m, line);
}

template <typename T>
MODEL_INLINE void vgather2_bc(RegTensor<T>& d, T* p, const vector_u32& index, const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vgather2_bc, is_in<T>(kWideInts | kAllFloats));
    MODEL_REPORT(Vector, vgather2_bc, writes(d), MODEL_UB(p, kRegisterBytes / 4 * sizeof(T)), with_lanes(index),
                 with_lanes(m), number("width", sizeof(T)));
    gather(sizeof(T), d, (Address)p, 4, index, m, line);
}

template <typename T>
MODEL_INLINE void vgatherb(RegTensor<T>& d, T* p, const vector_u32& index, const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vgatherb, is_in<T>(kAligned));
    MODEL_REPORT(Vector, vgatherb, writes(d), MODEL_UB(p, kRegisterBytes), with_lanes(index), with_lanes(m));
    gather_blocks(sizeof(T), d, (Address)p, index, m, line);
}

template <typename T, typename Index>
MODEL_INLINE void vscatter(const RegTensor<T>& a, T* p, const RegTensor<Index>& index, const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vscatter, is_in<T>(kMovable) && kIndexes<T, Index>);
    MODEL_REPORT(Vector, vscatter, writes(MODEL_UB(p, kRegisterBytes / sizeof(Index) * sizeof(T))), a,
                 with_lanes(index), with_lanes(m), number("width", sizeof(T)));
    scatter(sizeof(T), a, (Address)p, sizeof(Index), index, m, line);
}

// Unaligned accesses. Their counts and steps are in elements. A store whose length only the unalign register or the
// squeeze knows is reported with 0 bytes.

#define MODEL_UNALIGNED(name, parameters, operands, ...)        \
    template <typename T>                                       \
    MODEL_INLINE void name(MODEL_LIST parameters, MODEL_LINE) { \
        MODEL_REQUIRE(name, is_in<T>(kMemory));                 \
        MODEL_REPORT(Vector, name, MODEL_LIST operands);        \
        __VA_ARGS__;                                            \
    }
// clang-format off
MODEL_UNALIGNED(vldas, (UnalignReg& u, T* p),
                (writes(u), MODEL_UB(p, 32)),
                prime(u, (Address)p, line))
MODEL_UNALIGNED(vldus, (RegTensor<T>& d, UnalignReg& u, T* p),
                (writes(d), updates(u), MODEL_UB(p, kRegisterBytes)),
                load_unaligned(d, u, (Address)p, kRegisterBytes, line))
MODEL_UNALIGNED(vldus, (RegTensor<T>& d, UnalignReg& u, T*& p, uint32_t step, PostUpdate),
                (writes(d), updates(u), MODEL_UB(p, kRegisterBytes)),
                load_unaligned(d, u, (Address)p, MODEL_BYTES((int32_t)step), line), MODEL_ADVANCE(p, MODEL_BYTES((int32_t)step)))
MODEL_UNALIGNED(vstus, (UnalignReg& u, uint32_t count, const RegTensor<T>& a, T*& p, PostUpdate),
                (writes(MODEL_UB(p, MODEL_BYTES(count))), updates(u), a),
                append(u, a, MODEL_BYTES(count), (Address)p, line), MODEL_ADVANCE(p, MODEL_BYTES(count)))
MODEL_UNALIGNED(vstas, (UnalignReg& u, T* p, int32_t offset),
                (writes(MODEL_UB(MODEL_AT(p, MODEL_BYTES(offset)), 0)), updates(u)),
                flush(u, MODEL_AT(p, MODEL_BYTES(offset)), line))
MODEL_UNALIGNED(vstas, (UnalignReg& u, T*& p, int32_t step, PostUpdate),
                (writes(MODEL_UB(p, 0)), updates(u)),
                flush(u, (Address)p, line), MODEL_ADVANCE(p, MODEL_BYTES(step)))
// Guess: this stores a whole register and advances the address register, which is how the vendor's example uses it.
MODEL_UNALIGNED(vstu, (UnalignReg& u, AddrReg& r, const RegTensor<T>& a, T* p, PostUpdate),
                (writes(MODEL_UB(MODEL_AT(p, r.bytes), kRegisterBytes)), updates(u), a),
                append(u, a, kRegisterBytes, MODEL_AT(p, r.bytes), line), r.bytes += kRegisterBytes)
MODEL_UNALIGNED(vsta, (UnalignReg& u, T* p, AddrReg r),
                (writes(MODEL_UB(MODEL_AT(p, r.bytes), 0)), updates(u)),
                flush(u, MODEL_AT(p, r.bytes), line))
MODEL_UNALIGNED(vstur, (UnalignReg& u, const RegTensor<T>& a, T* p, PostUpdate),
                (writes(MODEL_UB(p, 0)), updates(u), a),
                append_squeezed(u, a, (Address)p, line))
MODEL_UNALIGNED(vstar, (UnalignReg& u, T* p),
                (writes(MODEL_UB(p, 0)), updates(u)),
                flush_squeezed(u, (Address)p, line))
// clang-format on

template <typename T>
MODEL_INLINE void pstu(UnalignReg& u, const MaskReg& a, T*& p, MODEL_LINE) {
    MODEL_REQUIRE(pstu, is_in<T>(kSet<uint16_t, uint32_t>));
    MODEL_REPORT(Vector, pstu, writes(MODEL_UB(p, 32 / sizeof(T))), updates(u), a);
    append_mask(sizeof(T), u, a, (Address)p, line);
    MODEL_ADVANCE(p, 32 / sizeof(T));
}

MODEL_INLINE void sprclr(SqueezeCursor, MODEL_LINE) {
    MODEL_REPORT(Vector, sprclr, number("value", 0));
    clear_squeeze_cursor();
}

}  // namespace intrinsics
}  // namespace model::vec
