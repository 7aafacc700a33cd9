// For vector functions that are written as __simd_vf__ functions. These can call only vector instructions and what is
// marked __simd_callee__, so they have their own versions of the names below.
#pragma once

#ifdef PYPTO_HOST_MODEL

#define __simd_vf__
#define PYPTO_USE_SIMD_NAMES
#define PYPTO_RUN_SIMD(...) __VEC_SCOPE__ __VA_ARGS__

#else

// The first statement of such a function.
#define PYPTO_USE_SIMD_NAMES        \
    namespace pypto = ::pypto_simd; \
    using pypto::RegTensor;         \
    using pypto::vag_b8;            \
    using pypto::vag_b16;           \
    using pypto::vag_b32

// The kernel's call of it.
#define PYPTO_RUN_SIMD(...) __VA_ARGS__

#define PYPTO_FUNCTION __simd_callee__ inline

namespace pypto_simd {

// The members of PTO's RegTensor are __aicore__ functions.
template <typename T>
struct RegTensor {
    using RegType = typename pto::RegTensor<T>::RegType;
    PYPTO_FUNCTION RegTensor() {}
    PYPTO_FUNCTION operator RegType&() { return reg; }
    RegType reg;
};

// bisheng accepts these three in a callee, but not in the vector function itself.
template <typename... Strides>
PYPTO_FUNCTION pto::AddrReg vag_b8(Strides... strides) {
    return ::vag_b8(strides...);
}

template <typename... Strides>
PYPTO_FUNCTION pto::AddrReg vag_b16(Strides... strides) {
    return ::vag_b16(strides...);
}

template <typename... Strides>
PYPTO_FUNCTION pto::AddrReg vag_b32(Strides... strides) {
    return ::vag_b32(strides...);
}

PYPTO_FUNCTION uint16_t trips(int64_t count) { return (uint16_t)(count > 0 ? count : 0); }

PYPTO_FUNCTION int64_t index(int64_t position, int64_t /*length*/) { return position; }

template <typename T>
PYPTO_FUNCTION T nonzero(T value) {
    return value;
}

#include "pypto_scalar.h"

}  // namespace pypto_simd

#undef PYPTO_FUNCTION

#endif  // PYPTO_HOST_MODEL
