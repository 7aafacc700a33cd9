// The values that a tile operation works on. It reads windows of its operands into dense matrices, computes on those,
// and writes one back; so only `read` and `write` touch the chip's memory.
#pragma once

#include <cstring>
#include <memory>

#include "checker/runs.h"
#include "machine/core.h"
#include "machine/queues.h"
#include "model/tile_moves.h"
#include "numbers/formats.h"

namespace model::tile {

inline constexpr int kBlockBytes = 32;

struct Extent {
    int64_t rows, cols;

    bool is_empty() const { return !rows || !cols; }
    bool operator==(const Extent& other) const { return rows == other.rows && cols == other.cols; }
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

    // Both take `count` elements, with their marks.
    void load(int64_t to, int64_t count, Op::Bytes found);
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

// One call of PTO. It remembers the operands that it has read, and what it writes over one too early is undefined.
class Routine : public Op {
public:
    Routine(Line line, const char* name, Pipe pipe = Pipe::V) : Op(pipe, line, name) {}

    void note_source(const Source& source);
    // Nothing that has been read so far is read again.
    void release_sources() { source_count_ = 0; }
    Mark overwrite_mark(const Runs& result, int width) const;
    // It is about to write the top-left `extent` of `tile`.
    void note_result(const TileData& tile, Extent extent) const;
    // The same for a result of `bytes` bytes that follow one another, whatever the tile's shape is.
    void note_flat_result(const TileData& tile, int64_t bytes) const;

private:
    static constexpr int kMostSources = 6;
    Source sources_[kMostSources];
    int source_count_ = 0;
};

// Reports a tile that is declared smaller than `extent`.
void check_fit(const Op& op, const TileData& tile, Extent extent);

// The top-left `extent` of an ND or DN tile, whatever its valid shape is.
Runs rows_of(const TileData& tile, Extent extent);
Matrix read(Routine& op, const TileData& tile, Extent extent, Reads order);
void write(const Routine& op, const TileData& tile, const Matrix& values);

// An operand whose valid shape must match `extent`. Where it falls short, it is undefined.
Matrix read_matching(Routine& op, const TileData& tile, Extent extent, Reads order = Reads::InStep);
Matrix read_matching(Routine& op, Operand operand, Type type, Extent extent);
void mark_past_valid_shape(const Op& op, Matrix& values, const TileData& tile);

// One value for each row or column, or 32 bytes for each row, repeated to fill `extent`.
Matrix repeated(const Matrix& values, Extent extent);

// `rows` runs of elements that start `pitch` bytes apart.
Matrix read_runs(Routine& op, Type type, Address address, int64_t pitch, Extent extent, Reads order);
void write_runs(const Routine& op, Address address, int64_t pitch, const Matrix& values);

// Elements that follow one another, whatever the tile's shape is.
inline Matrix read_flat(Routine& op, const TileData& tile, int64_t count) {
    return read_runs(op, tile.type, tile.address, 0, {1, count}, Reads::Throughout);
}

// Faults on a valid shape that no memory could hold, such as a negative one, before a matrix is made for it.
Extent window(const Op& op, const TileData& tile);

// masks.cpp: how many of the low bits of a byte with this mark are defined.
int defined_bits(Mark mark);

void mark_zero_divisors(const Op& op, Matrix& result, const Matrix& divisors);

// a = math(a, b), with the results that the chip leaves unspecified marked.
void combine(const Op& op, Math math, Matrix& a, const Matrix& b);

}  // namespace model::tile
