#pragma once

#include <cstdint>

namespace model {

// to[c][r] = from[r][c], for elements of 4 to 64 bits. Two 4-bit values share a mark.
void transpose(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch, int64_t rows, int64_t cols,
               int bits, bool is_marks = false);

}  // namespace model
