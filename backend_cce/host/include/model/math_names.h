// The names of rounding modes and lane operations, which kernels and the runtime share.
#pragma once

#include "model/types.h"

namespace model {

// Of one element, where size_of() counts a pair of 4-bit elements as one.
constexpr int bits_of(Type type) { return type >= Type::E2M1x2 && type <= Type::U4x2 ? 4 : 8 * size_of(type); }

enum class Round : uint8_t {
    Nearest,  // ties to even
    Away,     // nearest, ties away from zero
    Floor,
    Ceil,
    Zero,
    Odd,     // toward zero, then an inexact result gets an odd last bit
    Hybrid,  // HiF8 only: the source's low bits are the threshold for rounding up
};

enum class Math : uint8_t {
    // Of a.
    Abs,
    Neg,
    Relu,
    Not,
    Exp,  // Exp, Ln, Sqrt, ExpDiff and float Div are correctly rounded, and flush subnormal operands and results
    Ln,
    Sqrt,
    // Of a and b.
    Div,  // integers round toward zero; a zero divisor, and the lowest value over -1, give all ones
    Add,
    Sub,
    Mul,
    Max,  // a NaN wins, and -0 < +0
    Min,
    AbsDiff,
    ExpDiff,
    Prelu,  // a, or a * b where a's sign bit is set
    And,
    Or,
    Xor,
    ShiftLeft,  // b is read as unsigned, and a count of the width or more shifts everything out
    ShiftRight,
    Eq,  // comparisons give all ones or 0, at the operands' width
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    // a * b + c, rounded once.
    MulAdd,
};

constexpr bool is_bitwise(Math op) { return op == Math::Not || (op >= Math::And && op <= Math::Xor); }

}  // namespace model
