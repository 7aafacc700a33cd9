// The few helpers that emitted kernels need beyond the device compiler and PTO. Both targets include this file.
#pragma once

#if defined(__DAV_VEC__) || defined(__DAV_CUBE__)

// The launcher of a dialect that has no cce::printf names another function.
#ifndef PYPTO_PRINTF
#define PYPTO_PRINTF cce::printf
#endif

// Accessors. On the device each is its plain form; the CPU target defines its own, which check and report.
#ifndef PYPTO_HOST_MODEL

// One axis of an address register. The device finds the loop's counter by itself.
#define PYPTO_AXIS(counter, stride) ((uint32_t)(stride))

// Where a window lies on the axes of its tensor: an offset and an extent for each.
#define PYPTO_CHECK_AXES(...) ((void)0)

// The rows and columns that a slice covers, and the tiles that a vector or SIMT function has just written through.
#define PYPTO_SLICE(tile, rows, columns) ((void)0)
#define PYPTO_CHECK_SLICES(...) ((void)0)

// The start of a `while` loop that reads memory, and of each trip, with the variables that steer it.
#define PYPTO_WATCH_LOOP(watch) ((void)0)
#define PYPTO_WATCH_TRIP(watch, variables) ((void)0)

// An option that is the default, where the kernel's author has spelt it out.
#define PYPTO_ON_PURPOSE(option) option

// The words of 64-bit divisors, which must not be 0.
#define PYPTO_CHECK_DIVISORS(low, high) ((void)0)

// A built-in of the scalar unit that shares its name with one of SIMT threads.
#define PYPTO_SCALAR(name) name

// Rules for run-time values: a condition, and what the CPU target reports if it is false.
#define PYPTO_REQUIRE(...)

// Where a tile's old contents become garbage: at a trip of a stream, and when it takes over bytes of other tiles.
#define PYPTO_BEGIN_PIECE(tile, is_loaded) ((void)0)
#define PYPTO_BEGIN_LIFETIME(tile) ((void)0)

// Where the CPU target shows values to Python, and whether it does. A device build is refused if that is the only way.
#define PYPTO_PROBE(...)
#define PYPTO_IS_WATCHED false

namespace pypto {

template <typename T>
__aicore__ inline T read(__gm__ T* element) {
    return *element;
}

template <typename T>
__aicore__ inline void write(__gm__ T* element, T value) {
    *element = value;
}

template <typename T>
__aicore__ inline bool is_null(__gm__ T* pointer) {
    return pointer == nullptr;
}

// An address from a list of tensors.
template <typename T>
__aicore__ inline __gm__ T* listed(uint64_t address) {
    return (__gm__ T*)address;
}

template <int64_t cycles>
__aicore__ inline void nop() {
#pragma unroll
    for (int64_t i = 0; i < cycles; ++i) asm volatile("nop");
}

// As AscendC's ICachePreLoad: an address has 48 bits.
__aicore__ inline void icache_preload(int64_t length) { preload((void*)(get_pc() & 0xFFFFFFFFFFFF), length); }

// The scalar buffer that the cores of a block share takes 32 bits at a time.
template <typename Struct>
__aicore__ inline void ssbuf_load(Struct& value, int64_t byte) {
    __ssbuf__ uint32_t* words = (__ssbuf__ uint32_t*)(uint64_t)byte;
    for (uint32_t i = 0; i < sizeof(Struct) / 4; ++i) ((uint32_t*)&value)[i] = words[i];
}

template <typename Struct>
__aicore__ inline void ssbuf_store(const Struct& value, int64_t byte) {
    __ssbuf__ uint32_t* words = (__ssbuf__ uint32_t*)(uint64_t)byte;
    for (uint32_t i = 0; i < sizeof(Struct) / 4; ++i) words[i] = ((const uint32_t*)&value)[i];
}

// The bound of a vector loop. A negative count means no trips, as in Python; more than 65535 do not fit.
__aicore__ inline uint16_t trips(int64_t count) { return (uint16_t)(count > 0 ? count : 0); }

// A subscript, which must lie in [0, length).
__aicore__ inline int64_t index(int64_t position, int64_t /*length*/) { return position; }

// A divisor or a loop's step, which must not be 0.
template <typename T>
__aicore__ inline T nonzero(T value) {
    return value;
}

// Where a pipelined loop is in its serial form, and what it does there to valid shapes and CTRL.
__aicore__ inline void begin_pipeline(int64_t /*positions*/, int64_t /*max_delay*/) {}
template <typename Tile>
__aicore__ inline void follow_tile(const Tile&) {}
__aicore__ inline void serial_position(int64_t /*iteration*/, int64_t /*position*/) {}
__aicore__ inline void end_pipeline() {}
template <typename Tile>
__aicore__ inline void uses_shape(const Tile&) {}
template <typename Tile>
__aicore__ inline void sets_shape(const Tile&) {}
__aicore__ inline void uses_ctrl() {}
__aicore__ inline void sets_ctrl(uint64_t /*bits*/) {}

}  // namespace pypto

#endif  // PYPTO_HOST_MODEL

namespace pypto {

// The two axes of a tensor that one transfer moves.
using WindowShape = pto::Shape<1, 1, 1, -1, -1>;
using WindowStride = pto::Stride<-1, -1, -1, -1, -1>;
template <typename T, pto::Layout layout = pto::Layout::ND>
using Window = pto::GlobalTensor<T, WindowShape, WindowStride, layout>;

// For printing a small number, since the device's printf has no %e: how often it must be multiplied by 10 to reach 1,
// and what it then is.
__aicore__ inline int32_t decades_below_one(float value) {
    int32_t decades = 0;
    for (; value > -1.0f && value < 1.0f && value != 0.0f; value *= 10.0f) ++decades;
    return decades;
}

__aicore__ inline float significand(float value) {
    while (value > -1.0f && value < 1.0f && value != 0.0f) value *= 10.0f;
    return value;
}

#define PYPTO_FUNCTION __aicore__ inline
#include "pypto_scalar.h"
#undef PYPTO_FUNCTION

}  // namespace pypto

#endif
