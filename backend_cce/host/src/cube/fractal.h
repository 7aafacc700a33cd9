// Boxed tiles as the transfer engines see them.
//
// Every boxed layout is a row of panels, and a panel is a stack of 32-byte lines (64 in the accumulator). In NZ a line
// is a piece of a row, and in ZN a piece of a column. The pitch is the number of lines from one panel to the next.
// Nothing in memory records it, so each instruction has its own idea of it, as on the chip.
#pragma once

#include "checker/runs.h"
#include "machine/queues.h"
#include "model/cube.h"
#include "tile/transfer.h"
#include "tile/transpose.h"

namespace model {

inline constexpr int kLineBytes = 32;
inline constexpr int kBoxLines = 16;
inline constexpr int kAccLineBytes = 64;

// A size or a position, across the lines and along them.
struct Extent {
    int64_t lines, depth;
};

// MX scales count as 16-bit pairs, with a line for each pair of groups.
struct Frame {
    Frame(const TileData& tile, Line line);

    Extent at(int64_t row, int64_t col) const {
        return is_turned ? Extent{col / pairing, row} : Extent{row / pairing, col};
    }
    int64_t per_line() const { return kLineBytes * 8 / bits; }
    int64_t panels(int64_t depth) const { return divide_up(depth, per_line()); }
    int64_t bytes(int64_t depth) const { return divide_up(depth * bits, 8); }

    int pairing;
    int bits;
    bool is_turned;  // lines are counted along the columns
    Extent declared, valid;
};

inline bool is_boxed(const TileData& tile) { return tile.boxes != pto::SLayout::NoneBox; }

// An instruction that rearranges whole blocks of data, with their marks, in buffers that last as long as it does.
class BlockOp : public Op {
public:
    using Op::Op;

    template <typename T = uint8_t>
    T* buffer(int64_t count) {
        return static_cast<T*>(allocate(count * int64_t(sizeof(T))));
    }

    // The runs, `pitch` bytes apart and with zeros between them. By default they are back to back.
    Bytes gather(const Runs& runs, int64_t pitch = 0);
    void scatter(const Runs& runs, Bytes from, int64_t pitch) const;
    void copy_runs(const Runs& to, Address from, int64_t step) const;

    // Writes a row-major matrix as panels: each of `panels` gets `width` bytes of each row.
    void scatter_panels(const Runs& panels, int64_t width, Bytes rows, int64_t pitch);

    // Turns [rows][cols] into [cols][rows], with rows that are `pitch` bytes apart and zeros between them.
    Bytes transposed(Bytes from, int64_t from_pitch, int64_t rows, int64_t cols, int bits, int64_t pitch);

    // Calls `move(to, from, is_marks)` for the data, and for the marks if there are any.
    template <typename Move>
    Bytes rearranged(Bytes from, int64_t bytes, Move move) {
        uint8_t *data = buffer(bytes), *marks = from.marks ? buffer(bytes) : nullptr;
        move(data, from.data, false);
        if (marks) move(marks, from.marks, true);
        return {data, marks};
    }

    // Once nothing in the buffers so far is needed any more.
    void reuse_buffers() { buffers_ = 0; }

private:
    void* allocate(int64_t bytes);
    size_t buffers_ = 0;
};

inline Op::Bytes operator+(Op::Bytes bytes, int64_t offset) {
    return {bytes.data + offset, bytes.marks ? bytes.marks + offset : nullptr};
}

// protocol.cpp: what the instructions that share a tile have to agree on.
void note_pitch(const Op& op, const TileData& tile, int64_t pitch);
void check_pitch(const Op& op, const TileData& tile, int64_t pitch, int64_t panels);
// Waits for the unit flags of some panels of the accumulator, as a matmul on pipe M or as a reader on pipe FIX.
void await_unit_flags(const Op& op, const Runs& panels);
void flip_unit_flags(const Op& op, const Runs& panels);

// fixpipe.cpp
void move_accumulator(const TileData& to, const TileData& acc, Placement placement, const Fixpipe& fixpipe, Line line);

}  // namespace model
