// Lane arithmetic. FP16 and BF16 are computed in FP32, which has more than twice their bits, so rounding the result a
// second time does no harm.
#include <algorithm>
#include <limits>
#include <type_traits>

#include "numbers/folds.h"
#include "numbers/formats_blocks.h"

namespace model {
namespace {

// Turns the lane function `expression` of x, y and z into a BlockFunction. Operands that it does not name are not read.
#define MODEL_LANES(In, Out, expression)                                                                   \
    [](void* out, const void* a, const void* b, const void* c) {                                           \
        fill<Out>(out, [&](int i) {                                                                        \
            [[maybe_unused]] const In x = element<In>(a, i), y = element<In>(b, i), z = element<In>(c, i); \
            return expression;                                                                             \
        });                                                                                                \
    }

template <Math op>
void basic_block(void* out, const void* a, const void* b, const void* c) {
    fill_floats(out,
                [&](int i) { return basic(op, element<Floats>(a, i), element<Floats>(b, i), element<Floats>(c, i)); });
}

template <class T, class Flag>
BlockFunction comparison(Math op) {
    switch (op) {
        case Math::Eq:
            return MODEL_LANES(T, Flag, -Flag{x == y});
        case Math::Ne:
            return MODEL_LANES(T, Flag, -Flag{x != y});
        case Math::Lt:
            return MODEL_LANES(T, Flag, -Flag{x < y});
        case Math::Le:
            return MODEL_LANES(T, Flag, -Flag{x <= y});
        default:
            return nullptr;
    }
}

BlockFunction float_function(Math op, bool for_narrow) {
    switch (op) {
        case Math::Abs:
            return basic_block<Math::Abs>;
        case Math::Neg:
            return basic_block<Math::Neg>;
        case Math::Add:
            return basic_block<Math::Add>;
        case Math::Sub:
            return basic_block<Math::Sub>;
        case Math::Mul:
            return basic_block<Math::Mul>;
        case Math::Div:
            return basic_block<Math::Div>;
        case Math::Sqrt:
            return MODEL_LANES(float, float, canonical(__builtin_sqrtf(flushed(x))));
        case Math::Max:
            return basic_block<Math::Max>;
        case Math::Min:
            return basic_block<Math::Min>;
        case Math::Relu:
            return basic_block<Math::Relu>;
        case Math::Prelu:
            return MODEL_LANES(float, float, canonical(x * (to_bits(x) & kSign ? y : 1.0f)));
        case Math::AbsDiff:
            return MODEL_LANES(float, float, canonical(__builtin_fabsf(x - y)));
        case Math::ExpDiff:
            return for_narrow ? nullptr : precise_function(op, false);
        case Math::MulAdd:
            return is_basic(op) && !for_narrow ? basic_block<Math::MulAdd> : precise_function(op, for_narrow);
        case Math::Exp:
        case Math::Ln:
            return precise_function(op, for_narrow);
        default:
            return comparison<float, uint32_t>(op);
    }
}

// A float's Abs and Neg touch only its sign bit.
BlockFunction narrow_sign_function(Math op) {
    if (op == Math::Abs) return MODEL_LANES(uint16_t, uint16_t, x & 0x7FFF);
    return MODEL_LANES(uint16_t, uint16_t, x ^ 0x8000);
}

// What is the same for signed and unsigned lanes. `* 1u` keeps 16-bit products out of signed int.
template <class U>
BlockFunction wrapping_function(Math op) {
    switch (op) {
        case Math::Add:
            return MODEL_LANES(U, U, x + y);
        case Math::Sub:
            return MODEL_LANES(U, U, x - y);
        case Math::Neg:
            return MODEL_LANES(U, U, -x);
        case Math::Mul:
            return MODEL_LANES(U, U, x * 1u * y);
        case Math::MulAdd:
            return MODEL_LANES(U, U, x * 1u * y + z);
        case Math::And:
            return MODEL_LANES(U, U, x & y);
        case Math::Or:
            return MODEL_LANES(U, U, x | y);
        case Math::Xor:
            return MODEL_LANES(U, U, x ^ y);
        case Math::Not:
            return MODEL_LANES(U, U, ~x);
        case Math::ShiftLeft:
            return MODEL_LANES(U, U, y < 8 * sizeof(U) ? x * 1u << (y & (8 * sizeof(U) - 1)) : 0);
        default:
            return nullptr;
    }
}

template <class T>
MODEL_INLINE T shift_right(T x, std::make_unsigned_t<T> count) {
    constexpr decltype(count) kLast = 8 * sizeof(T) - 1;
    const T shifted = x >> std::min(count, kLast);
    return std::is_signed_v<T> || count <= kLast ? shifted : 0;
}

// Guess: the all-ones result is known only for a 64-bit division by zero.
template <class T>
T divide(T x, T y) {
    const bool overflows = std::is_signed_v<T> && x == std::numeric_limits<T>::min() && y == static_cast<T>(-1);
    return y == 0 || overflows ? static_cast<T>(-1) : x / y;
}

template <class T>
[[gnu::noinline]] T saturated(Math op, T x, T y) {
    const __int128 wide = x, limit = __int128{1} << 64;
    __int128 exact = op == Math::Add ? wide + y : wide - y;
    if (op == Math::Mul && __builtin_mul_overflow(wide, y, &exact)) exact = limit;
    return std::min<__int128>(std::max<__int128>(exact, std::numeric_limits<T>::min()), std::numeric_limits<T>::max());
}

// Guess: no operation saturates but the three that are documented to.
template <class T>
BlockFunction integer_function(Math op, bool saturate) {
    using U = std::make_unsigned_t<T>;
    if (saturate && op == Math::Add) return MODEL_LANES(T, T, saturated(Math::Add, x, y));
    if (saturate && op == Math::Sub) return MODEL_LANES(T, T, saturated(Math::Sub, x, y));
    if (saturate && op == Math::Mul) return MODEL_LANES(T, T, saturated(Math::Mul, x, y));
    if constexpr (std::is_signed_v<T>) {
        if (op == Math::Abs) return MODEL_LANES(T, U, x < 0 ? -static_cast<U>(x) : x);
        if (op == Math::Relu) return MODEL_LANES(T, T, x < 0 ? 0 : x);
    }
    switch (op) {
        case Math::Div:
            return MODEL_LANES(T, T, divide(x, y));
        case Math::Max:
            return MODEL_LANES(T, T, x > y ? x : y);
        case Math::Min:
            return MODEL_LANES(T, T, x < y ? x : y);
        case Math::ShiftRight:
            return MODEL_LANES(T, T, shift_right<T>(x, y));
        case Math::Eq:
        case Math::Ne:
            return comparison<U, U>(op);
        case Math::Lt:
        case Math::Le:
            return comparison<T, U>(op);
        default:
            return wrapping_function<U>(op);
    }
}

constexpr bool is_comparison(Math op) { return op >= Math::Eq && op <= Math::Ge; }
constexpr bool flushes(Math op) { return op >= Math::Exp && op <= Math::Div; }
constexpr bool is_narrow_float(Type type) { return type == Type::F16 || type == Type::BF16; }

void saturate_halves(void* block) {
    fill<uint16_t>(block, [&](int i) {
        const uint16_t code = element<uint16_t>(block, i), magnitude = code & 0x7FFF;
        return magnitude > 0x7C00 ? 0 : code - (magnitude == 0x7C00);
    });
}

void flush_narrow(Type type, void* out, const void* in) {
    const uint16_t exponent = type == Type::F16 ? 0x7C00 : 0x7F80;
    fill<uint16_t>(out, [&](int i) {
        const auto code = element<uint16_t>(in, i);
        return code & exponent ? code : code & 0x8000;
    });
}

// One operation on one type, ready to run on blocks.
class Operation {
public:
    Operation() = default;
    Operation(Math op, Type type, bool saturate) : op_(op), type_(type), swaps_(op == Math::Gt || op == Math::Ge) {
        if (swaps_) op = op == Math::Gt ? Math::Lt : Math::Le;
        if (bits_of(type) < 8) return;
        if (is_bitwise(op)) {
            function_ = with_width(bits_of(type) / 8, [&](auto word) { return wrapping_function<decltype(word)>(op); });
        } else if (is_integer(type)) {
            function_ = with_integer(type, [&](auto zero) { return integer_function<decltype(zero)>(op, saturate); });
        } else if (bits_of(type) > 8) {
            const bool sign_only = op == Math::Abs || op == Math::Neg;
            widens_ = is_narrow_float(type) && !sign_only;
            saturates_ = saturate && type == Type::F16 && !is_comparison(op);
            function_ = is_narrow_float(type) && sign_only ? narrow_sign_function(op) : float_function(op, widens_);
        }
    }

    bool exists() const { return function_ != nullptr; }

    // The function that is the whole operation, if there is one.
    BlockFunction direct() const { return (swaps_ | widens_ | saturates_) ? nullptr : function_; }

    void operator()(void* out, const void* a, const void* b, const void* c) const {
        if (swaps_) std::swap(a, b);
        widens_ ? run_in_fp32(out, a, b, c) : function_(out, a, b, c);
        if (saturates_) saturate_halves(out);
    }

private:
    [[gnu::noinline]] void run_in_fp32(void* out, const void* a, const void* b, const void* c) const {
        const int arity = op_ < Math::Div ? 1 : op_ < Math::MulAdd ? 2 : 3;
        const void* operands[] = {a, b, c};
        float wide[3][kBlock];
        for (int k = 0; k < arity; ++k) {
            uint16_t normal[kBlock];
            if (flushes(op_)) flush_narrow(type_, normal, operands[k]);
            widen_block(type_, wide[k], flushes(op_) ? normal : operands[k]);
        }
        function_(wide[0], wide[0], wide[arity / 2], wide[arity - 1]);
        if (is_comparison(op_)) return fill<uint16_t>(out, [&](int i) { return to_bits(wide[0][i]); });
        narrow_block(type_, out, wide[0], Round::Nearest, Overflow::Keep);
        if (flushes(op_)) flush_narrow(type_, out, out);
    }

    Math op_ = {};
    Type type_ = {};
    bool swaps_ = false, widens_ = false, saturates_ = false;
    BlockFunction function_ = nullptr;
};

// Choosing an operation takes as long as running it on a register, so all are chosen once.
struct Operations {
    static constexpr int kOps = static_cast<int>(Math::MulAdd) + 1, kTypes = static_cast<int>(Type::Bool) + 1;
    Operation all[2][kOps][kTypes];

    Operations() {
        for (int i = 0; i < 2 * kOps * kTypes; ++i) {
            const int saturate = i % 2, op = i / 2 % kOps, type = i / 2 / kOps;
            all[saturate][op][type] = Operation(Math(op), Type(type), saturate);
        }
    }
    const Operation& operator()(Math op, Type type, bool saturate) const {
        return all[saturate][static_cast<int>(op)][static_cast<int>(type)];
    }
};
const Operations kOperations;

// A last, partial block goes through padded copies.
[[gnu::noinline]] void run_blocks(const Operation& operation, size_t width, size_t count, char* out, const char* a,
                                  const char* b, const char* c) {
    if (!operation.exists()) __builtin_trap();
    const size_t step = kBlock * width;
    for (; count >= kBlock; count -= kBlock, out += step, a += step, b += step, c += step) operation(out, a, b, c);
    if (count == 0) return;
    uint64_t padded[3][kBlock] = {};
    std::memcpy(padded[0], a, count * width);
    std::memcpy(padded[1], b, count * width);
    std::memcpy(padded[2], c, count * width);
    operation(padded[0], padded[0], padded[1], padded[2]);
    std::memcpy(out, padded[0], count * width);
}

// Halves `lanes` until `wanted` values remain.
template <int kCount, class T, class Combine>
MODEL_INLINE void fold_levels(void* out, const T* lanes, int wanted, Combine combine) {
    if constexpr (kCount > 1) {
        if (kCount > wanted) {
            T pairs[kCount / 2];
            for (int i = 0; i < kCount / 2; ++i) pairs[i] = combine(lanes[2 * i], lanes[2 * i + 1]);
            return fold_levels<kCount / 2>(out, pairs, wanted, combine);
        }
    }
    std::memcpy(out, lanes, kCount * sizeof(T));
}

void fold_fp32(Math op, int wanted, void* out, const void* reg) {
    if (wanted == 1) return set_element(out, 0, fold_block(op, reg)[0]);
    float lanes[kBlock];
    if (op == Math::Add) {
        copy_bytes<sizeof lanes>(lanes, reg);
        fold_levels<kBlock>(lanes, lanes, wanted, [](float x, float y) { return x + y; });
        fill_floats(lanes, [&](int i) { return canonical(element<Floats>(lanes, i)); });
    } else {
        int32_t ranks[kBlock];
        fill_floats(ranks, [&](int i) { return Floats(rank_of(op, element<Floats>(reg, i))); });
        fold_levels<kBlock>(ranks, ranks, wanted, [](int32_t x, int32_t y) { return x > y ? x : y; });
        fill_floats(lanes, [&](int i) { return of_rank(op, element<Ints>(ranks, i)); });
    }
    std::memcpy(out, lanes, wanted * sizeof(float));
}

}  // namespace

const Fp32Functions kFp32Functions = [] {
    Fp32Functions functions;
    for (int op = 0; op < Operations::kOps; ++op) functions.of[op] = kOperations(Math(op), Type::F32, false).direct();
    return functions;
}();

void compute(Math op, Type type, bool saturate, size_t count, void* out, const void* a, const void* b, const void* c) {
    const Operation& operation = kOperations(op, type, saturate);
    const auto bytes = [&](const void* operand) { return static_cast<const char*>(operand ? operand : a); };
    if (count == kBlock && operation.direct()) return operation.direct()(out, a, bytes(b), bytes(c));
    run_blocks(operation, size_of(type), count, static_cast<char*>(out), bytes(a), bytes(b), bytes(c));
}

void broadcast(Type type, void* out, const void* value, size_t count) {
    with_width(bits_of(type) / 8, [&](auto word) {
        word = element<decltype(word)>(value, 0);
        auto* target = static_cast<char*>(out);
        for (; count >= kBlock; count -= kBlock, target += kBlock * sizeof word) {
            fill<decltype(word)>(target, [&](int) { return word; });
        }
        for (size_t i = 0; i < count; ++i) std::memcpy(target + i * sizeof word, &word, sizeof word);
    });
}

void fold(Math op, Type type, int group, void* out, const void* reg) {
    const int width = bits_of(type) / 8, wanted = 256 >> __builtin_ctz(width * group);
    if (type == Type::F32) return fold_fp32(op, wanted, out, reg);
    char lanes[1024], even[512], odd[512];
    set_bytes<sizeof lanes>(lanes, 0);
    copy_bytes<256>(lanes, reg);
    for (int count = 128 / width; count >= wanted; count /= 2) {
        with_width(width, [&](auto word) {
            using U = decltype(word);
            constexpr int kPairs = sizeof(U) == 1 ? 2 * kBlock : kBlock;
            fill<U, kPairs>(even, [&](int i) { return element<U>(lanes, 2 * i); });
            fill<U, kPairs>(odd, [&](int i) { return element<U>(lanes, 2 * i + 1); });
        });
        compute(op, type, false, std::max(count, kBlock), lanes, even, odd);
    }
    std::memcpy(out, lanes, wanted * width);
}

uint64_t neutral(Math op, Type type) {
    if (op == Math::Add) return 0;
    const uint64_t top = uint64_t{1} << (bits_of(type) - 1);
    if (is_signed_integer(type)) return op == Math::Max ? top : top - 1;
    if (is_integer(type)) return op == Math::Max ? 0 : top | (top - 1);
    const uint64_t infinity = type == Type::F32 ? kInfinity : type == Type::F16 ? 0x7C00 : 0x7F80;
    return op == Math::Max ? top | infinity : infinity;
}

}  // namespace model
