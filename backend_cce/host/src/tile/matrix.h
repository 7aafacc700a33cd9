// The values that a tile operation works on. It reads windows of its operands into dense matrices, computes on those,
// and writes one back; so only `read` and `write` touch the chip's memory.
#pragma once

#include <cstring>
#include <memory>

#include "core.h"
#include "formats.h"
#include "model/tile_moves.h"

namespace model::tile {

inline constexpr int kBlockBytes = 32;

struct Extent {
    int64_t rows, cols;
};

inline Extent valid(const TileData& tile) { return {tile.valid_rows, tile.valid_cols}; }
inline Extent declared(const TileData& tile) { return {tile.rows, tile.cols}; }
inline bool is_row_major(const TileData& tile) { return tile.blocks == pto::BLayout::RowMajor; }

// Elements are numbered row by row. A pair of 4-bit values counts as one.
class Matrix {
public:
    Matrix(Type type, Extent extent);  // of unspecified values
    Matrix(Type type, Extent extent, const void* value);

    int64_t size() const { return rows * cols; }
    Extent extent() const { return {rows, cols}; }
    uint8_t* at(int64_t index) { return data_.get() + index * width; }
    const uint8_t* at(int64_t index) const { return data_.get() + index * width; }

    // An element's bits, sign-extended if it is a signed integer.
    int64_t bits(int64_t index) const;
    void set_bits(int64_t index, int64_t bits);

    bool is_marked() const { return bool(marks_); }
    // One that is not 0 among `count` elements, if there is any.
    Mark mark(int64_t index, int64_t count = 1) const { return marks_ ? find_mark(index, count) : 0; }
    void add_mark(int64_t index, Mark mark, int64_t count = 1);
    void add_marks(const Matrix& other);

    // Takes `count` elements, with their marks.
    void copy(int64_t to, const Matrix& source, int64_t from, int64_t count = 1);
    Matrix part(int64_t row, int64_t col, Extent extent) const;
    Matrix clone() const { return part(0, 0, extent()); }
    Matrix transposed() const;
    Matrix converted(Type to, Round round = Round::Nearest, Overflow overflow = Overflow::Keep) const;

    // this = math(this, b, c), as one instruction under the core's CTRL.
    Matrix& apply(Math math, const Matrix* b = nullptr, const Matrix* c = nullptr);

    Type type;
    int width;
    int64_t rows, cols;

private:
    Mark find_mark(int64_t index, int64_t count) const;

    std::unique_ptr<uint8_t[]> data_;
    std::unique_ptr<Mark[]> marks_;  // one for each element; null if all are defined
};

// The top-left `extent` of an ND or DN tile, whatever its valid shape is.
Matrix read(const Op& op, const TileData& tile, Extent extent);
Matrix read(const Op& op, Operand operand, Type type, Extent extent);
void write(const Op& op, const TileData& tile, const Matrix& values);

// One value for each row or column, or 32 bytes for each row, repeated to fill `extent`.
Matrix repeated(const Matrix& values, Extent extent);

// `rows` runs of elements that start `pitch` bytes apart.
Matrix read_runs(const Op& op, Type type, Address address, int64_t pitch, Extent extent);
void write_runs(const Op& op, Address address, int64_t pitch, const Matrix& values);

// Elements that follow one another, whatever the tile's shape is.
inline Matrix read_flat(const Op& op, const TileData& tile, int64_t count) {
    return read_runs(op, tile.type, tile.address, 0, {1, count});
}

// Faults on a valid shape that no memory could hold, such as a negative one, before a matrix is made for it.
Extent window(const Op& op, const TileData& tile);

// The chip works through a tile one register at a time. Makes `result` undefined if writing it to `out` would
// overwrite a part of `source` that is still to be read.
void check_overlap(const Op& op, Matrix& result, const TileData& out, const TileData* source);

// a = math(a, b), with the results that the chip leaves unspecified marked.
void combine(const Op& op, Math math, Matrix& a, const Matrix& b);

}  // namespace model::tile
