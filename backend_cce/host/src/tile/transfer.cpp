// Loads and stores of unboxed tiles, and the copy of tiling data.
#include "tile/transfer.h"

#include <cstring>
#include <optional>

#include "machine/chip.h"
#include "machine/queues.h"
#include "model/cube.h"
#include "numbers/formats.h"

namespace model {
namespace {

bool is_plain(const TileData& tile, const TensorData& tensor) {
    const pto::Layout order = tile.blocks == pto::BLayout::RowMajor ? pto::Layout::ND : pto::Layout::DN;
    return tile.boxes == pto::SLayout::NoneBox && tensor.order == order;
}

void check_types(const TileData& tile, const TensorData& tensor, Line line) {
    if (size_of(tile.type) != size_of(tensor.type))
        fault("bad-transfer", line, {"the elements of the tile and of the tensor differ in size"});
}

// Calls `visit(on_chip, global, bytes)` for each row, or for each column of a DN tile.
template <typename Visit>
void each_burst(const Op& op, const TileData& tile, const TensorData& tensor, Visit visit) {
    check_types(tile, tensor, op.line);
    const bool by_rows = tile.blocks == pto::BLayout::RowMajor;
    const int axis = by_rows ? 3 : 4;
    const int64_t bytes = bytes_of(tile.type, by_rows ? tile.valid_cols : tile.valid_rows);
    const int64_t pitch = bytes_of(tile.type, by_rows ? tile.cols : tile.rows);
    const int64_t *shape = tensor.shape, *stride = tensor.stride;
    const int64_t matrices = shape[0] * shape[1] * shape[2];
    if (!bytes || !matrices || !shape[axis]) return;
    check_valid_shape(tile, op.line);
    op.align(tile.address, kGranule);
    check_unit_stride(op, tensor, by_rows ? 4 : 3);
    for (int64_t matrix = 0; matrix < matrices; ++matrix) {
        const int64_t start = matrix / (shape[1] * shape[2]) * stride[0] + matrix / shape[2] % shape[1] * stride[1] +
                              matrix % shape[2] * stride[2];
        const Address on_chip = tile.address + matrix * shape[axis] * pitch,
                      global = tensor.address + bytes_of(tile.type, start);
        const int64_t step = bytes_of(tile.type, stride[axis]);
        if (bytes == pitch && step == pitch && shape[axis] <= (by_rows ? tile.rows : tile.cols)) {
            visit(on_chip, global, shape[axis] * bytes);
            continue;
        }
        // The count is unsigned on the chip.
        for (int64_t burst = 0; burst < uint32_t(shape[axis]); ++burst)
            visit(on_chip + burst * pitch, global + burst * step, bytes);
    }
}

// A load writes whole 32-byte blocks. Unless the tile has a pad or is in L1, what fills a row's last one is
// unspecified.
struct Filler {
    Filler(const TileData& tile, Line line) {
        const bool has_pad = tile.pad != pto::PadValue::Null || tile.space == Space::L1;
        const uint64_t bits = has_pad ? pad_bits(tile.type, tile.pad) : ~0ULL;
        const int last_byte = size_of(tile.type) - 1;
        for (int i = 0; i < kGranule; ++i) data[i] = uint8_t(bits >> (i & last_byte) * 8);
        const char* cause = "the bytes between the end of a loaded row and the next multiple of 32";
        std::memset(marks, has_pad ? 0 : undefined(line, cause), sizeof marks);
    }

    uint8_t data[kGranule];
    Mark marks[kGranule];
};

Memory& memory_of(const Op& op, Space space) { return this_core().core_group.memory(space, op.subblock); }

// Checking two writes to one block costs more than copying a short row twice, so such a row is joined with its filler.
void load_ragged_row(const Op& op, Space space, Address to, Address from, int64_t bytes, const Filler& filler) {
    constexpr int64_t kLongestJoined = 4096;
    const int64_t end = offset_of(to) + bytes, filled = -end & (kGranule - 1);
    if (!checking()) {
        op.copy(to, from, bytes);
        return void(std::memcpy(memory_of(op, space).data + end, filler.data, filled));
    }
    if (bytes > kLongestJoined) {
        op.copy(to, from, bytes);
        return op.write(to + bytes, filled, filler.data, filler.marks);
    }
    const Op::Bytes row = op.peek(from, bytes);
    if (row.marks) {
        op.write(to, bytes, row.data, row.marks);
        return op.write(to + bytes, filled, filler.data, filler.marks);
    }
    alignas(HostLine) uint8_t joined[kLongestJoined + kGranule];
    move_bytes(joined, row.data, bytes);
    std::memcpy(joined + bytes, filler.data, kGranule);
    op.write(to, bytes + filled, joined, nullptr);
    if (filler.marks[0]) std::memcpy(memory_of(op, space).marks_to_set(end, end + filled), filler.marks, filled);
}

bool has_valid_shape_inside(const TileData& tile) {
    return tile.valid_rows <= uint32_t(tile.rows) && tile.valid_cols <= uint32_t(tile.cols);
}

Details describe_valid_shape(const TileData& tile) {
    return {format("the valid shape [%d, %d] does not fit a tile of [%d, %d]", int32_t(tile.valid_rows),
                   int32_t(tile.valid_cols), tile.rows, tile.cols),
            "keep each extent between 0 and the tile's with pl.min and pl.max"};
}

[[noreturn]] void no_such_transfer(Line line) {
    fault("bad-transfer", line, {"the model has no transfer between this tile's layout and the tensor's"});
}

void load_plain(const TileData& tile, const TensorData& tensor, Line line) {
    if (!is_plain(tile, tensor)) no_such_transfer(line);
    const Op op(Pipe::MTE2, line, "load");
    std::optional<Filler> filler;
    each_burst(op, tile, tensor, [&](Address on_chip, Address global, int64_t bytes) {
        if ((on_chip + bytes) % kGranule == 0) return op.copy(on_chip, global, bytes);
        if (!filler) filler.emplace(tile, line);
        load_ragged_row(op, tile.space, on_chip, global, bytes, *filler);
    });
}

void store_plain(const TensorData& tensor, const TileData& tile, Line line) {
    if (!is_plain(tile, tensor)) no_such_transfer(line);
    Op op(Pipe::MTE3, line, "store");
    apply_atomic_mode(op, tensor.type);
    each_burst(op, tile, tensor,
               [&](Address on_chip, Address global, int64_t bytes) { op.copy(global, on_chip, bytes); });
}

}  // namespace

uint64_t pad_bits(Type type, pto::PadValue pad) {
    if (pad != pto::PadValue::Max && pad != pto::PadValue::Min) return 0;
    const bool is_max = pad == pto::PadValue::Max;
    if (type <= Type::F32) return neutral(is_max ? Math::Min : Math::Max, type);  // the rest have one byte
    const auto with_sign = [&](uint64_t magnitude) { return is_max ? magnitude : magnitude | 0x80; };
    switch (type) {
        case Type::E5M2:
            return with_sign(0x7C);
        case Type::E4M3:
            return with_sign(0x7E);
        case Type::HiF8:
            return with_sign(0x6F);
        case Type::E2M1x2:
        case Type::E1M2x2:
            return is_max ? 0x77 : 0xFF;
        default:
            return is_max ? 0xFF : 0;
    }
}

void check_unit_stride(const Op& op, const TensorData& tensor, int axis) {
    if (tensor.stride[axis] == 1 || tensor.shape[axis] < 2) return;
    warn("ignored-stride", op.line, [&] {
        return Details{format("this %s moves neighbouring elements, although the tensor's are %ld apart on that axis",
                              op.name, tensor.stride[axis]),
                       "one of the tile's two axes must run along an axis of the tensor whose stride is 1"};
    });
}

void set_valid_shape(TileData& tile, uint32_t rows, uint32_t cols, Line line) {
    reach(line);
    tile.valid_rows = rows;
    tile.valid_cols = cols;
    tile.narrowed = line;
    if (!has_valid_shape_inside(tile)) warn_mildly("bad-valid-shape", line, [&] { return describe_valid_shape(tile); });
}

void check_valid_shape(const TileData& tile, Line line) {
    if (has_valid_shape_inside(tile)) return;
    const auto describe = [&] {
        Details details = describe_valid_shape(tile);
        details.notes.push_back({line, "it is used here"});
        return details;
    };
    warn("bad-valid-shape", tile.narrowed, describe, line);
}

}  // namespace model

using namespace model;

void pto::TLOAD(TileData& tile, TensorData& tensor, Line line) {
    MODEL_ISSUE(Pipe::MTE2);
    if (events::is_listening) events::report_load(tile, tensor, line);
    if (tile.boxes == SLayout::NoneBox) {
        load_plain(tile, tensor, line);
    } else {
        load_boxed(tile, tensor, line);
    }
    check_loaded_window(tile, tensor, line);
}

void pto::TSTORE(TensorData& tensor, TileData& tile, Line line) {
    if (tile.space == Space::L0C) return store_accumulator(tensor, tile, {}, line);
    MODEL_ISSUE(Pipe::MTE3);
    if (events::is_listening) events::report_store(tensor, tile, 0, line);
    if (tensor.order == Layout::NZ && tile.boxes == SLayout::RowMajor) {
        store_boxed(tensor, tile, line);
    } else {
        store_plain(tensor, tile, line);
    }
    check_stored_window(tile, tensor, line);
}

void copy_gm_to_ubuf_align_v2(uint8_t* to, const uint8_t* from, uint8_t, uint32_t bursts, uint32_t burst_bytes,
                              uint8_t left_pad, uint8_t right_pad, bool pad, uint8_t, uint64_t, uint32_t, Line line) {
    if (bursts != 1 || left_pad || right_pad || pad) no_such_transfer(line);
    if (events::is_listening) {
        using namespace events;
        report(Category::Transfer, Pipe::MTE2, "copy_gm_to_ubuf_align_v2", line,
               writes(memory(Address(to), burst_bytes)), memory(Address(from), burst_bytes), number("rows", 1),
               number("row_bytes", burst_bytes), number("stride", burst_bytes));
    }
    const Op op(Pipe::MTE2, line, "copy of the tiling data");
    op.align(Address(to), kGranule);
    // The length is rounded up to 32 bytes. Device allocations are too, so that much is harmless.
    const int64_t left = this_launch().regions.at(tag_of(Address(from))).end - offset_of(Address(from));
    op.copy(Address(to), Address(from),
            left > 0 && left < burst_bytes && burst_bytes - left < kGranule ? left : burst_bytes);
}

void copy_data_align64(uint8_t* local, const uint8_t* from, int64_t bytes, Line line) {
    if (events::is_listening) {
        events::report(events::Category::Scalar, Pipe::S, "copy_data_align64", line,
                       events::memory(Address(from), bytes));
    }
    const Op op(Pipe::S, line, "copy of the tiling data");
    std::memcpy(local, op.peek(Address(from), bytes).data, bytes);
    // A tile that lies where the struct passed through UB is as unwritten as any other.
    if (!checking() || tag_of(Address(from))) return;
    Memory& memory = this_core().core_group.memory(Space::UB, op.subblock);
    const int64_t begin = offset_of(Address(from));
    std::memset(memory.marks_to_set(begin, begin + bytes), kNeverWritten, bytes);
}
