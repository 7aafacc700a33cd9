// What the scalar unit offers a kernel: its identity, special registers, single elements of memory and printing.
#pragma once

#include "model/atomics.h"
#include "model/spinning.h"
#include "model/types.h"

int64_t get_block_idx();
int64_t get_block_num();
int64_t get_subblockid();
int64_t get_subblockdim();
// Counts the instructions that the launch has run. It says nothing about time on a device.
int64_t get_sys_cnt();

int64_t get_ctrl();
void set_ctrl(uint64_t value, MODEL_LINE);
inline uint64_t sbitset0(uint64_t value, int64_t bit) { return value & ~(1ULL << (bit & 63)); }
inline uint64_t sbitset1(uint64_t value, int64_t bit) { return value | 1ULL << (bit & 63); }
int64_t get_ar(MODEL_LINE);
void set_vector_mask(uint64_t high, uint64_t low, MODEL_LINE);
void set_mask_count(MODEL_LINE);
void set_mask_norm(MODEL_LINE);

void set_atomic_none(MODEL_LINE);
void set_atomic_f32(MODEL_LINE);
void set_atomic_f16(MODEL_LINE);
void set_atomic_s16(MODEL_LINE);
void set_atomic_s32(MODEL_LINE);
void set_atomic_s8(MODEL_LINE);
void set_atomic_bf16(MODEL_LINE);
void set_atomic_add(MODEL_LINE);

// Writes back and drops lines of the scalar unit's cache.
enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
void dcci(const void* address, cache_line_t lines, dcci_dst_t memory = CACHELINE_ALL, MODEL_LINE);

// Waits for the scalar unit's own accesses.
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB };
void dsb(mem_dsb_t memory, MODEL_LINE);

// The copy of tiling data.
inline uint64_t get_imm(uint64_t value) { return value; }
void copy_gm_to_ubuf_align_v2(uint8_t* to, const uint8_t* from, uint8_t sid, uint32_t bursts, uint32_t burst_bytes,
                              uint8_t left_pad, uint8_t right_pad, bool pad, uint8_t cache, uint64_t from_stride,
                              uint32_t to_stride, MODEL_LINE);
void copy_data_align64(uint8_t* local, const uint8_t* from, int64_t bytes, MODEL_LINE);

namespace cce {
void printf(const char* pattern, ...);
}

namespace model {

void read_scalar(Address from, int64_t bytes, void* value, Line line);
void write_scalar(Address to, int64_t bytes, const void* value, Line line);
bool is_null(Address address);
// The kernel's address for one of the host's, which it has read from a list of tensors.
Address listed_tensor(uint64_t on_host, Line line);
void idle(int64_t cycles, Line line);
Address ssbuffer(int64_t byte);
[[noreturn]] void zero_divisor(Line line);

// One axis of an address register. The device finds the counter by itself.
struct Axis {
    int64_t counter;
    uint32_t stride;
};

}  // namespace model

// The accessors of pypto_pro.h.
#define PYPTO_HOST_MODEL
#define PYPTO_AXIS(counter, stride) (::model::Axis{(int64_t)(counter), (uint32_t)(stride)})

namespace pypto {

template <typename T>
T read(T* element, MODEL_LINE) {
    T value;
    model::read_scalar((model::Address)element, sizeof value, &value, line);
    return value;
}

template <typename T>
void write(T* element, T value, MODEL_LINE) {
    model::write_scalar((model::Address)element, sizeof value, &value, line);
}

template <typename T>
bool is_null(T* pointer) {
    return model::is_null((model::Address)pointer);
}

template <typename T>
T* listed(uint64_t address, MODEL_LINE) {
    return (T*)model::listed_tensor(address, line);
}

template <int64_t cycles>
void nop(MODEL_LINE) {
    model::idle(cycles, line);
}

// The model has no instruction cache.
inline void icache_preload(int64_t /*length*/) {}

template <typename Struct>
void ssbuf_load(Struct& value, int64_t byte, MODEL_LINE) {
    for (uint64_t at = 0; at + 4 <= sizeof value; at += 4) {
        model::read_scalar(model::ssbuffer(byte + at), 4, (char*)&value + at, line);
    }
}

template <typename Struct>
void ssbuf_store(const Struct& value, int64_t byte, MODEL_LINE) {
    for (uint64_t at = 0; at + 4 <= sizeof value; at += 4) {
        model::write_scalar(model::ssbuffer(byte + at), 4, (const char*)&value + at, line);
    }
}

uint16_t trips(int64_t count, MODEL_LINE);
int64_t index(int64_t position, int64_t length, MODEL_LINE);

template <typename T>
T nonzero(T value, MODEL_LINE) {
    if (value == 0) model::zero_divisor(line);
    return value;
}

}  // namespace pypto
