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
// function.
template <typename T>
PYPTO_FUNCTION T floor_div(T a, T b) {
    const T quotient = (T)(a / b);
    return (T)(quotient - (T)((T)(quotient * b) != a && (a < 0) != (b < 0)));
}

template <typename T>
PYPTO_FUNCTION T floor_mod(T a, T b) {
    return (T)(a - floor_div(a, b) * b);
}

PYPTO_FUNCTION float floor_div(float a, float b) {
    const float quotient = a / b;
    if (!(quotient > -8388608.0f && quotient < 8388608.0f)) return quotient;  // whole already, or NaN
    const float whole = (float)(int32_t)quotient;
    return whole > quotient ? whole - 1.0f : whole;
}

PYPTO_FUNCTION float floor_mod(float a, float b) { return a - floor_div(a, b) * b; }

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
