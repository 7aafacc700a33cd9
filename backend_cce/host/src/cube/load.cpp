// Loads from global memory into boxed tiles.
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

}  // namespace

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
