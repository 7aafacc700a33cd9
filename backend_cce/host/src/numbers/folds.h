// The sum, maximum and minimum of a block of FP32.
// It needs no system header, since an optimised kernel includes it.
#pragma once

#include "numbers/floats.h"

namespace model {

// Turns a float's bits into an integer with the same order, -0 below +0, and back.
MODEL_INLINE Ints ordered(Ints bits) { return bits ^ (bits >> 31 & INT32_MAX); }

// Integers whose largest stands for the result of `op`, Max or Min. A NaN wins in both.
MODEL_INLINE Ints rank_of(Math op, Floats x) {
    const Ints rank = op == Math::Min ? ~ordered(Ints(x)) : ordered(Ints(x));
    return x != x ? Ints{} + INT32_MAX : rank;
}

MODEL_INLINE Floats of_rank(Math op, Ints rank) {
    const Ints bits = ordered(op == Math::Min ? ~rank : rank);
    return Floats(rank == INT32_MAX ? Ints{} + int32_t(kNan) : bits);
}

// Combines neighbours, then neighbouring pairs, and so on. Every lane of the result holds the one value.
template <class Vector, class Combine>
MODEL_INLINE Vector fold_vector(Vector lanes, Combine combine) {
    constexpr int kLevels = __builtin_ctz(kFloatLanes);
#pragma GCC unroll 4
    for (int level = 0; level < kLevels; ++level) lanes = combine(lanes, swapped(lanes, 1 << level));
    return lanes;
}

// The same tree over `kCount` vectors of a block.
template <int kCount>
MODEL_INLINE Floats sum_of_vectors(const void* block, int first) {
    if constexpr (kCount == 1) {
        return fold_vector(element<Floats>(block, first), [](Floats x, Floats y) MODEL_INLINE_LAMBDA { return x + y; });
    } else {
        return sum_of_vectors<kCount / 2>(block, first) + sum_of_vectors<kCount / 2>(block, first + kCount / 2);
    }
}

// `op` is Add, Max or Min. Every lane of the result holds the one value.
MODEL_INLINE Floats fold_block(Math op, const void* block) {
    if (op == Math::Add) return canonical(sum_of_vectors<kBlockVectors>(block, 0));
    // The order of a maximum does not matter, and this one needs fewer shuffles.
    const auto largest = [](Ints x, Ints y) MODEL_INLINE_LAMBDA { return x > y ? x : y; };
    Ints best = rank_of(op, element<Floats>(block, 0));
#pragma GCC unroll 16
    for (int i = 1; i < kBlockVectors; ++i) best = largest(best, rank_of(op, element<Floats>(block, i)));
    return of_rank(op, fold_vector(best, largest));
}

// The first lane of a block that holds its maximum or minimum, `found`. Any NaN counts. Both are in every lane.
MODEL_INLINE Ints place_in_block(Floats found, const void* block) {
    const auto smallest = [](Ints x, Ints y) MODEL_INLINE_LAMBDA { return x < y ? x : y; };
    Ints first = Ints{} + kBlock;
#pragma GCC unroll 16
    for (int i = kBlockVectors - 1; i >= 0; --i) {
        const Ints bits = Ints(canonical(element<Floats>(block, i)));
        first = bits == Ints(found) ? lane_numbers() + i * kFloatLanes : first;
    }
    return fold_vector(first, smallest);
}

}  // namespace model
