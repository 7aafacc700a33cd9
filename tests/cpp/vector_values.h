// Builds and reads registers and masks directly, so that a test of one instruction uses no other.
#pragma once

#include <cstring>

#include "checker/findings.h"
#include "harness.h"

template <typename T>
constexpr int kLanes = 256 / sizeof(T);

template <typename T, typename Lane>
RegTensor<T> reg(Lane lane) {
    RegTensor<T> made;
    for (int i = 0; i < kLanes<T>; ++i) {
        const T value = static_cast<T>(lane(i));
        std::memcpy(made.bytes + i * sizeof(T), &value, sizeof(T));
    }
    made.marked = false;
    return made;
}

template <typename T>
RegTensor<T> ramp(int first = 0) {
    return reg<T>([&](int i) { return first + i; });
}

template <typename T>
T lane(const RegTensor<T>& from, int i) {
    T value;
    std::memcpy(&value, from.bytes + i * sizeof(T), sizeof(T));
    return value;
}

// The register with lanes `first` and above undefined.
template <typename T>
RegTensor<T> spoiled(const RegTensor<T>& sound, int first) {
    RegTensor<T> value = sound;
    const model::Mark mark = model::undefined(model::Line::Unknown, "a test");
    for (size_t byte = 0; byte < 256; ++byte) value.marks[byte] = byte >= first * sizeof(T) ? mark : 0;
    value.marked = true;
    return value;
}

template <typename Bit>
MaskReg mask(Bit bit) {
    MaskReg made;
    made.mark = 0;
    for (int i = 0; i < 256; ++i) made.bits[i / 64] |= uint64_t{bit(i)} << i % 64;
    return made;
}

inline MaskReg first_bytes(int count) {
    return mask([&](int i) { return i < count; });
}

// The first lane that is not as expected, or -1. An expected value of kUndefined asks for a marked lane.
constexpr double kUndefined = -12345.5;

template <typename T, typename Lane>
int first_wrong(const RegTensor<T>& actual, Lane expected) {
    for (int i = 0; i < kLanes<T>; ++i) {
        const bool marked = actual.marked && actual.marks[i * sizeof(T)];
        if ((marked ? kUndefined : double(lane(actual, i))) != double(expected(i))) return i;
    }
    return -1;
}

template <typename Bit>
int first_wrong(const MaskReg& actual, Bit expected) {
    for (int i = 0; i < 256; ++i) {
        const bool marked = actual.mark && actual.undefined[i / 64] >> i % 64 & 1;
        if ((marked ? kUndefined : double(actual.bits[i / 64] >> i % 64 & 1)) != double(expected(i))) return i;
    }
    return -1;
}

// The expression gives lane or bit `i`.
#define CHECK_LANES(actual, ...) CHECK(first_wrong(actual, [&]([[maybe_unused]] int i) { return __VA_ARGS__; }) == -1)

// The kinds of finding that a vector function gives.
inline std::string findings_of(std::function<void()> body) {
    return run_vector([&] {
               __VEC_SCOPE__ { body(); }
           })
        .summary();
}

inline void run_cleanly(std::function<void()> body) { CHECK(findings_of(body) == ""); }
