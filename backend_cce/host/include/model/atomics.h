// The scalar unit's accesses to global memory that bypass its cache.
#pragma once

#include "model/simt_calls.h"

namespace model::scalar {

// Returns the old value.
uint64_t update(simt::Atomic how, const char* opcode, Address at, Type type, uint64_t value, uint64_t compare,
                Line line);
uint64_t read_uncached(Address from, int bytes, Line line);
void write_uncached(Address to, int bytes, uint64_t value, Line line);

template <typename T>
inline constexpr bool is_unsigned_word = type_of<T> == Type::U32 || type_of<T> == Type::U64;
template <typename T>
inline constexpr bool is_word = is_unsigned_word<T> || type_of<T> == Type::S32 || type_of<T> == Type::S64;
template <typename T>
inline constexpr bool is_number = is_word<T> || type_of<T> == Type::F32;

#define MODEL_ATOMIC(name, how, takes)                                                                           \
    template <typename T>                                                                                        \
    T name(T* at, T value, MODEL_LINE) {                                                                         \
        static_assert(takes<T>);                                                                                 \
        return from_word<T>(update(simt::Atomic::how, #name, (Address)at, type_of<T>, to_word(value), 0, line)); \
    }
MODEL_ATOMIC(atomicAdd, Add, is_number)
MODEL_ATOMIC(atomicSub, Sub, is_number)
MODEL_ATOMIC(atomicMax, Max, is_number)
MODEL_ATOMIC(atomicMin, Min, is_number)
MODEL_ATOMIC(atomicExch, Exchange, is_number)
MODEL_ATOMIC(atomicAnd, And, is_word)
MODEL_ATOMIC(atomicOr, Or, is_word)
MODEL_ATOMIC(atomicXOr, Xor, is_word)
MODEL_ATOMIC(atomicInc, Increment, is_unsigned_word)
MODEL_ATOMIC(atomicDec, Decrement, is_unsigned_word)
#undef MODEL_ATOMIC

template <typename T>
T atomicCAS(T* at, T compare, T value, MODEL_LINE) {
    static_assert(is_number<T>);
    return from_word<T>(update(simt::Atomic::CompareAndSwap, "atomicCAS", (Address)at, type_of<T>, to_word(value),
                               to_word(compare), line));
}

}  // namespace model::scalar

// An accessor of pypto_pro.h.
#define PYPTO_SCALAR(name) ::model::scalar::name

template <typename T>
T ld_dev(T* from, int16_t offset, MODEL_LINE) {
    static_assert(model::scalar::is_unsigned_word<T>);
    return T(model::scalar::read_uncached((model::Address)from + offset, sizeof(T), line));
}

template <typename T>
void st_dev(T value, T* to, int16_t offset, MODEL_LINE) {
    static_assert(model::scalar::is_unsigned_word<T>);
    model::scalar::write_uncached((model::Address)to + offset, sizeof(T), value, line);
}
