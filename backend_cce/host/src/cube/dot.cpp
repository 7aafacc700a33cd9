#include "cube/dot.h"

#include <algorithm>
#include <cstring>

#if defined(__x86_64__) && defined(__AVX2__) && defined(__FMA__)
#define MODEL_X86_LANES
#endif

namespace model {
namespace {

constexpr int kWidth = 16;

typedef float Floats4 __attribute__((vector_size(16)));
typedef float Floats8 __attribute__((vector_size(32)));
typedef float Floats16 __attribute__((vector_size(64)));

// sum += a * b, rounded once. The build forbids the compiler to fuse by itself, and <immintrin.h> is slow to read.
inline void fuse(Floats4& sum, float a, const Floats4& b) {
    for (int i = 0; i < 4; ++i) sum[i] = __builtin_fmaf(a, b[i], sum[i]);
}

#ifdef MODEL_X86_LANES
inline void fuse(Floats8& sum, float a, const Floats8& b) {
    Floats8 result = sum;
    asm("vfmadd231ps %2, %1, %0" : "+x"(result) : "x"(a - Floats8{}), "x"(b));
    sum = result;
}

[[gnu::target("avx512f")]] inline void fuse(Floats16& sum, float a, const Floats16& b) {
    Floats16 result = sum;
    asm("vfmadd231ps %2, %1, %0" : "+v"(result) : "v"(a - Floats16{}), "v"(b));
    sum = result;
}
#endif

// The sums of kRows rows of kPanels panels stay in registers from the first product to the last.
template <typename Vector, int kRows, int kPanels>
[[gnu::always_inline]] inline void dot_block(const Dot& work, int64_t row, int64_t panel) {
    constexpr int kLanes = sizeof(Vector) / sizeof(float), kAcross = kPanels * kWidth / kLanes, kAll = kRows * kAcross;
    const auto place = [&](int i, int64_t lines, int64_t line) {
        return ((panel + i % kAcross * kLanes / kWidth) * lines + line) * kWidth + i % kAcross * kLanes % kWidth;
    };
    Vector sums[kAll];
#pragma GCC unroll 16
    for (int i = 0; i < kAll; ++i) {
        Vector first = {};
        if (work.start) std::memcpy(&first, work.start + place(i, work.rows, row + i / kAcross), sizeof first);
        sums[i] = first;
    }
    const int64_t width = work.a_width;
    for (int64_t k = 0; k < work.depth;) {
        const float* a = work.a + k * work.rows + row * width;
        for (const int64_t end = std::min(k + width, work.depth); k < end; ++k, ++a) {
#pragma GCC unroll 16
            for (int i = 0; i < kAll; ++i) {
                Vector b;
                std::memcpy(&b, work.b + place(i, work.b_depth, k), sizeof b);
                fuse(sums[i], a[i / kAcross * width], b);
            }
        }
    }
    // Which NaN comes out of an instruction depends on the order of its operands.
    const Vector nan = __builtin_nanf("0x3FFFFF") - Vector{};
#pragma GCC unroll 16
    for (int i = 0; i < kAll; ++i) {
        const Vector result = sums[i] == sums[i] ? sums[i] : nan;
        std::memcpy(work.sums + place(i, work.rows, row + i / kAcross), &result, sizeof result);
    }
}

template <typename Vector, int kRows, int kPanels>
[[gnu::always_inline]] inline void dot_panels(const Dot work, int64_t first) {
    for (int64_t panel = first; panel + kPanels <= work.panels; panel += kPanels) {
        for (int64_t row = 0; row < work.rows; row += kRows) dot_block<Vector, kRows, kPanels>(work, row, panel);
    }
}

#ifdef MODEL_X86_LANES
[[gnu::target("avx512f"), gnu::flatten]] void dot_avx512(const Dot& work) {
    dot_panels<Floats16, 8, 2>(work, 0);
    dot_panels<Floats16, 8, 1>(work, work.panels / 2 * 2);
}
#endif

}  // namespace

InstructionSet widest_instruction_set() {
#ifdef MODEL_X86_LANES
    return __builtin_cpu_supports("avx512f") ? InstructionSet::Avx512 : InstructionSet::Avx2;
#else
    return InstructionSet::Portable;
#endif
}

void dot(const Dot& work, [[maybe_unused]] InstructionSet set) {
#ifdef MODEL_X86_LANES
    if (set == InstructionSet::Avx512) return dot_avx512(work);
    if (set == InstructionSet::Avx2) return dot_panels<Floats8, 4, 1>(work, 0);
#endif
    dot_panels<Floats4, 4, 1>(work, 0);
}

}  // namespace model
