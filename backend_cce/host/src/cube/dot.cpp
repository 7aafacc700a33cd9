#include "cube/dot.h"

#include <algorithm>

#include "numbers/formats_blocks.h"

namespace model {
namespace {

constexpr int kWidth = 16;

// A block of sums must fit in the host's registers, beside one row of b. Six rows hide the latency of an addition.
#if defined(__x86_64__) && !defined(MODEL_AVX)
constexpr int kMostRows = 2;
#else
constexpr int kMostRows = 6;
#endif
constexpr int kMostPanels = kFloatLanes == kWidth ? 2 : 1;

// The sums of kRows rows of kPanels panels stay in registers from the first product to the last.
template <bool kFuses, int kRows, int kPanels>
MODEL_INLINE void dot_block(const Dot& work, int64_t row, int64_t panel) {
    constexpr int kPerPanel = kWidth / kFloatLanes, kAcross = kPanels * kPerPanel, kAll = kRows * kAcross;
    const auto place = [&](int i, int64_t lines, int64_t line) {
        return ((panel + i % kAcross / kPerPanel) * lines + line) * kPerPanel + i % kPerPanel;
    };
    Floats sums[kAll];
#pragma GCC unroll 24
    for (int i = 0; i < kAll; ++i) {
        sums[i] = work.start ? element<Floats>(work.start, place(i, work.rows, row + i / kAcross)) : Floats{};
    }
    const int64_t width = work.a_width;
    for (int64_t k = 0; k < work.depth;) {
        const float* a = work.a + k * work.rows + row * width;
        for (const int64_t end = std::min(k + width, work.depth); k < end; ++k, ++a) {
#pragma GCC unroll 24
            for (int i = 0; i < kAll; ++i) {
                const Floats x = splat(a[i / kAcross * width]), y = element<Floats>(work.b, place(i, work.b_depth, k));
                sums[i] = kFuses ? fused(x, y, sums[i]) : x * y + sums[i];
            }
        }
    }
    // Which NaN comes out of an instruction depends on the order of its operands.
#pragma GCC unroll 24
    for (int i = 0; i < kAll; ++i) set_element(work.sums, place(i, work.rows, row + i / kAcross), canonical(sums[i]));
}

// Panels of b stay in the first cache while all of a goes by.
template <bool kFuses, int kPanels>
void dot_panels(const Dot work, int64_t first) {
    constexpr int kFewerRows = std::min(kMostRows, 4);
    int64_t in_large_blocks = work.rows / kMostRows * kMostRows;
    if ((work.rows - in_large_blocks) % kFewerRows) in_large_blocks -= kMostRows;
    for (int64_t panel = first; panel + kPanels <= work.panels; panel += kPanels) {
        int64_t row = 0;
        for (; row < in_large_blocks; row += kMostRows) dot_block<kFuses, kMostRows, kPanels>(work, row, panel);
        for (; row < work.rows; row += kFewerRows) dot_block<kFuses, kFewerRows, kPanels>(work, row, panel);
    }
}

}  // namespace

void dot(const Dot& work) {
    // Where the host cannot fuse, the C library does it, one lane at a time.
    if (!kHostFuses && work.exact_products) return dot_panels<kHostFuses, 1>(work, 0);
    dot_panels<true, kMostPanels>(work, 0);
    if (work.panels % kMostPanels) dot_panels<true, 1>(work, work.panels - 1);
}

}  // namespace model
