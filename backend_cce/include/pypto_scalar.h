// Scalar arithmetic. A SIMT function can call only functions that are marked for it, so this file is included once for
// each mark, PYPTO_FUNCTION, inside a namespace.

template <typename T>
PYPTO_FUNCTION T minimum(T a, T b) {
    return b < a ? b : a;
}

template <typename T>
PYPTO_FUNCTION T maximum(T a, T b) {
    return b > a ? b : a;
}

// Python's // and %. Both go through the quotient: a remainder plus a selected divisor crashes bisheng in a vector
// function. A divisor of -1 becomes a negation, since dividing the lowest integer by it overflows.
template <typename T>
PYPTO_FUNCTION T floor_div(T a, T b) {
    const T negates = (T)((b < 0) & (b == (T)-1));
    const T quotient = (T)(a / (T)(b + 2 * negates) * (1 - 2 * negates));
    return (T)(quotient - (T)((T)(quotient * b) != a && (a < 0) != (b < 0)));
}

template <typename T>
PYPTO_FUNCTION T floor_mod(T a, T b) {
    return (T)(a - floor_div(a, b) * b);
}

// The exact remainder of the division toward zero, as C's fmod. It is a long division in binary, and none of its
// subtractions rounds.
PYPTO_FUNCTION float truncated_mod(float a, float b) {
    float rest = a < 0.0f ? -a : a;
    const float divisor = b < 0.0f ? -b : b;
    if (!(rest < __builtin_huge_valf() && divisor > 0.0f)) return __builtin_nanf("");
    if (rest < divisor) return a;
    float multiple = divisor;
    while (multiple * 2.0f <= rest) multiple *= 2.0f;
    for (; multiple >= divisor; multiple *= 0.5f) {
        if (rest >= multiple) rest -= multiple;
    }
    return a < 0.0f ? -rest : rest;
}

PYPTO_FUNCTION float floor_mod(float a, float b) {
    const float rest = truncated_mod(a, b);
    if (rest == 0.0f) return b < 0.0f ? -0.0f : 0.0f;
    return (rest < 0.0f) != (b < 0.0f) ? rest + b : rest;
}

// `a / b` may round up to a whole number that b does not go into, so the remainder is taken off first.
PYPTO_FUNCTION float floor_div(float a, float b) {
    if (b == 0.0f) return a / b;
    const float rest = truncated_mod(a, b);
    float quotient = (a - rest) / b;
    if (rest != 0.0f && (rest < 0.0f) != (b < 0.0f)) quotient -= 1.0f;
    if (quotient == 0.0f) return a / b * 0.0f;                                // with the quotient's sign
    if (!(quotient > -8388608.0f && quotient < 8388608.0f)) return quotient;  // whole already, or NaN
    const float whole = (float)(int32_t)quotient;
    const float below = whole > quotient ? whole - 1.0f : whole;
    return quotient - below > 0.5f ? below + 1.0f : below;
}

// bisheng converts floats only to and from signed types. These two have no branch, so a vector function can use them.
PYPTO_FUNCTION float from_uint64(uint64_t value) {
    const uint64_t is_large = value >> 63;
    const uint64_t scaled = value >> is_large | (value & is_large);  // the bit that is lost still breaks a tie
    return (float)(int64_t)scaled * (float)(int64_t)(is_large + 1);
}

PYPTO_FUNCTION uint64_t to_uint64(float value) {
    const int64_t is_large = value >= 0x1p63f;
    return (uint64_t)(int64_t)(value - (float)is_large * 0x1p63f) | (uint64_t)is_large << 63;
}

// bisheng refuses to convert a bfloat16_t at run time, so these work on its bits.
PYPTO_FUNCTION float from_bf16(bfloat16_t value) {
    return __builtin_bit_cast(float, (uint32_t)__builtin_bit_cast(uint16_t, value) << 16);
}

PYPTO_FUNCTION bfloat16_t to_bf16(float value) {
    const uint32_t bits = __builtin_bit_cast(uint32_t, value);
    const bool is_nan = (bits & 0x7FFFFFFFu) > 0x7F800000u;
    const uint32_t rounded = is_nan ? bits | 0x00400000u : bits + 0x7FFFu + (bits >> 16 & 1u);
    return __builtin_bit_cast(bfloat16_t, (uint16_t)(rounded >> 16));
}

// The nearest FP32 number may lie halfway between two BF16 numbers when the integer does not. It is then moved one ULP
// toward the integer, so that the second rounding goes the right way.
PYPTO_FUNCTION bfloat16_t uint64_to_bf16(uint64_t value) {
    const float nearest = from_uint64(value);
    const uint32_t bits = __builtin_bit_cast(uint32_t, nearest);
    const int32_t is_halfway = (bits & 0xFFFFu) == 0x8000u;
    const uint64_t halfway = to_uint64(nearest * (float)is_halfway);
    const int32_t correction = is_halfway * ((int32_t)(value > halfway) - (int32_t)(value < halfway));
    return to_bf16(__builtin_bit_cast(float, bits + (uint32_t)correction));
}

PYPTO_FUNCTION bfloat16_t int64_to_bf16(int64_t value) {
    const uint64_t is_negative = (uint64_t)value >> 63;
    const uint64_t magnitude = ((uint64_t)value ^ (0 - is_negative)) + is_negative;
    const uint16_t bits = __builtin_bit_cast(uint16_t, uint64_to_bf16(magnitude));
    return __builtin_bit_cast(bfloat16_t, (uint16_t)(bits | is_negative << 15));
}
