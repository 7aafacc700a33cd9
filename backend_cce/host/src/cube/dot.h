// The arithmetic of a matmul, on plain arrays of FP32.
#pragma once

#include <cstdint>

namespace model {

// sums = start + a * b. Each sum takes its products in rising order of k, with one rounding for each, so the result has
// the same bits on every host.
struct Dot {
    int64_t rows;     // a multiple of 16
    int64_t panels;   // of 16 columns
    int64_t depth;    // how many products each sum takes
    const float* a;   // [depth / a_width][rows][a_width]
    int64_t a_width;  // a last panel may be used in part
    const float* b;   // [panels][b_depth][16]
    int64_t b_depth;
    const float* start;           // as `sums`, which it may be; null for zeros
    float* sums;                  // [panels][rows][16]
    bool exact_products = false;  // FP32 holds each one, so a host need not fuse to round once
};

void dot(const Dot& work);

}  // namespace model
