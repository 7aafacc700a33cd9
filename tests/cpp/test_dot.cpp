// The arithmetic of a matmul, against a plain loop.
#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "cube/dot.h"

using namespace model;

TEST_CASE("a matmul has the bits of one fused chain in rising k") {
    const int64_t rows = 80, panels = 3, depth = 37, width = 8, padded = 40;
    std::mt19937 random(0);
    const auto filled = [&](int64_t count) {
        std::vector<float> values(count);
        for (float& value : values) value = std::normal_distribution<float>()(random);
        return values;
    };
    std::vector<float> a = filled(rows * padded), b = filled(panels * padded * 16), start = filled(panels * rows * 16);
    a[3] = -NAN;
    b[5] = INFINITY;

    std::vector<uint32_t> expected(start.size());
    for (size_t at = 0; at < start.size(); ++at) {
        const int64_t panel = at / 16 / rows, row = at / 16 % rows;
        float sum = start[at];
        for (int64_t k = 0; k < depth; ++k)
            sum =
                std::fma(a[(k / width * rows + row) * width + k % width], b[(panel * padded + k) * 16 + at % 16], sum);
        std::memcpy(&expected[at], &sum, sizeof sum);
        if (std::isnan(sum)) expected[at] = 0x7FFFFFFF;
    }

    std::vector<float> sums(start.size());
    dot({rows, panels, depth, a.data(), width, b.data(), padded, start.data(), sums.data()});
    CHECK(std::memcmp(sums.data(), expected.data(), sums.size() * sizeof(float)) == 0);
}
