// Transfers between global memory and boxed tiles, other than the accumulator.
#include "cube/fractal.h"

namespace model {
namespace {

using pto::Layout;

// The tensor is in panels already.
void load_panels(const BlockOp& op, const TileData& tile, const Frame& frame, const TensorData& tensor) {
    const Runs panels = {tile.address, tensor.shape[1], frame.valid.lines * kLineBytes,
                         frame.declared.lines * kLineBytes};
    op.copy_runs(panels, tensor.address, bytes_of(tile.type, tensor.stride[1]));
}

// Several matrices follow one another across the tile's lines, and the last may be cut short.
void load_matrices(BlockOp& op, const TileData& tile, const Frame& frame, const TensorData& tensor) {
    const int axis = frame.is_turned ? 4 : 3;
    const auto [lines, depth] = frame.valid;
    const int64_t pitch = frame.panels(depth) * kLineBytes, height = tensor.shape[axis];
    for (int64_t matrix = 0; matrix < tensor.shape[2] && matrix * height < lines; ++matrix) {
        const int64_t first = matrix * height, count = std::min(height, lines - first);
        const Runs rows = {tensor.address + bytes_of(tile.type, matrix * tensor.stride[2]), count, frame.bytes(depth),
                           bytes_of(tile.type, tensor.stride[axis])};
        const Runs panels = {tile.address + first * kLineBytes, frame.panels(depth), count * kLineBytes,
                             frame.declared.lines * kLineBytes};
        op.scatter_panels(panels, kLineBytes, op.gather(rows, pitch), pitch);
    }
}

}  // namespace

// A Vec tile goes to a tensor that is in panels too.
void store_boxed(const TensorData& tensor, const TileData& tile, Line line) {
    Op op(Pipe::MTE3, line, "store");
    const Frame frame(tile, line);
    if (!frame.valid.lines || !frame.valid.depth) return;
    op.align(tile.address, kLineBytes);
    check_pitch(op, tile, frame.declared.lines, tensor.shape[1]);
    apply_atomic_mode(op, tensor.type);
    for (int64_t panel = 0; panel < tensor.shape[1]; ++panel) {
        op.copy(tensor.address + bytes_of(tile.type, panel * tensor.stride[1]),
                tile.address + panel * frame.declared.lines * kLineBytes, frame.valid.lines * kLineBytes);
    }
}

// The last line of each row is filled with zeros. Nothing else outside the valid shape is written.
void load_boxed(const TileData& tile, const TensorData& tensor, Line line) {
    BlockOp op(Pipe::MTE2, line, "load");
    const Frame frame(tile, line);
    const auto [lines, depth] = frame.valid;
    if (!lines || !depth) return;
    op.align(tile.address, kLineBytes);
    note_pitch(op, tile, frame.declared.lines);
    if (tensor.order == Layout::NZ) return load_panels(op, tile, frame, tensor);

    const bool by_columns =
        tensor.order == Layout::DN || tensor.order == Layout::MX_A_DN || tensor.order == Layout::MX_B_DN;
    const bool is_scale = frame.pairing == 2;
    const int64_t step = bytes_of(tile.type, tensor.stride[is_scale ? 2 : by_columns ? 4 : 3]);
    if (!is_scale) check_unit_stride(op, tensor, by_columns ? 3 : 4);
    if (!is_scale && tensor.shape[2] != 1) return load_matrices(op, tile, frame, tensor);

    const int64_t pitch = frame.panels(depth) * kLineBytes;
    Op::Bytes rows;
    if (by_columns == frame.is_turned) {
        rows = op.gather({tensor.address, lines, frame.bytes(depth), step}, pitch);
    } else {
        const int64_t bytes = frame.bytes(lines);
        rows = op.transposed(op.gather({tensor.address, depth, bytes, step}), bytes, depth, lines, frame.bits, pitch);
    }
    op.scatter_panels({tile.address, frame.panels(depth), lines * kLineBytes, frame.declared.lines * kLineBytes},
                      kLineBytes, rows, pitch);
}

}  // namespace model
