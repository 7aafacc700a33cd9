// Describes instructions to the launch's listener, and pauses at those that it or the caller asks for.
#include "machine/listener.h"

#include "machine/chip.h"
#include "machine/guard.h"
#include "model/vector_calls.h"
#include "tile/transfer.h"

namespace model::events {

bool is_listening = false;
__thread bool is_muted;
__thread bool are_loops_muted;

namespace {

Operand held_at(Operand::Kind kind, const void* address, int64_t bytes) {
    Operand made = {kind};
    made.value = int64_t(address);
    made.bytes = bytes;
    return made;
}

bool is_absent(const Operand& operand) { return operand.kind == Operand::kTile && !operand.description; }

Type main_type(const Instruction& instruction) {
    const int first = instruction.category == Category::Matmul ? 1 : 0;
    for (int i = first; i < instruction.count; ++i) {
        if (instruction.operands[i].type != kNoType) return instruction.operands[i].type;
    }
    return kNoType;
}

int64_t size_in_bytes(const Instruction& instruction) {
    if (instruction.category == Category::Transfer) return instruction.number("rows") * instruction.number("row_bytes");
    for (int i = 0; i < instruction.count; ++i) {
        if (instruction.operands[i].kind == Operand::kMemory) return instruction.operands[i].bytes;
    }
    return instruction.count ? instruction.operands[0].bytes : 0;
}

bool wants_pause(const Launch& launch, const Instruction& instruction) {
    const Request& request = launch.request;
    const bool is_asked = launch.listener && launch.listener->hear(instruction) == Listener::kPause;
    if (instruction.category == Category::Breakpoint && request.pauses & Request::kAtBreakpoints) return true;
    return is_asked || request.pauses & Request::kAtInstructions;
}

// The runs of neighbouring bytes that a transfer makes in global memory.
struct Rows {
    int64_t count, bytes, stride;
};

Rows rows_of(const TileData& tile, const TensorData& tensor) {
    using pto::Layout;
    const int64_t rows = tile.valid_rows, cols = tile.valid_cols;
    const auto in_bytes = [&](int64_t count, int64_t length, int axis) {
        return Rows{count, bytes_of(tensor.type, length), bytes_of(tensor.type, tensor.stride[axis])};
    };
    // An unboxed tile takes as many rows as its window has, from any number of matrices.
    const bool is_boxed = tile.boxes != pto::SLayout::NoneBox;
    const int64_t matrices = tensor.shape[0] * tensor.shape[1] * tensor.shape[2];
    switch (tensor.order) {
        case Layout::ND:
            return in_bytes(is_boxed ? rows : matrices * tensor.shape[3], cols, 3);
        case Layout::DN:
            return in_bytes(is_boxed ? cols : matrices * tensor.shape[4], rows, 4);
        case Layout::NZ:
            return in_bytes(tensor.shape[1], rows * tensor.shape[4], 1);
        // MX scales lie in pairs along k.
        case Layout::MX_A_DN:
            return in_bytes(divide_up(cols, 2), 2 * rows, 2);
        case Layout::MX_B_ND:
            return in_bytes(divide_up(rows, 2), 2 * cols, 2);
        case Layout::MX_B_DN:
            return in_bytes(cols, rows, 2);
        default:
            return in_bytes(rows, cols, 2);
    }
}

void report_transfer(Pipe pipe, const char* opcode, Line line, Operand to, Operand from, Rows rows, int phase = 0) {
    report(Category::Transfer, pipe, opcode, line, writes(to), from, number("rows", rows.count),
           number("row_bytes", rows.bytes), number("stride", rows.stride), number("phase", phase));
}

}  // namespace

Operand operand(const Register& reg, Type type) {
    Operand made = held_at(Operand::kRegister, &reg, sizeof reg.bytes);
    made.type = type;
    return made;
}

Operand operand(const Mask& mask) { return held_at(Operand::kMask, &mask, sizeof mask.bits); }

// Identities are even, as addresses are.
Operand numbered(Operand::Kind kind, Type type, int number) {
    const int64_t bytes = kind == Operand::kMask ? sizeof(Mask::bits) : sizeof(Register::bytes);
    return {kind, Operand::kRead, type, Space::UB, 2 * number, bytes};
}

Operand operand(const vec::Unaligned& state) { return held_at(Operand::kUnalign, &state, sizeof state.bytes); }

Operand operand(const TileData& tile) {
    Operand made = {Operand::kTile, Operand::kRead, tile.type, tile.space, offset_of(tile.address)};
    made.bytes = bytes_of(tile.type, int64_t(tile.valid_rows) * tile.valid_cols);
    made.shape[0] = tile.rows;
    made.shape[1] = tile.cols;
    made.valid_shape[0] = tile.valid_rows;
    made.valid_shape[1] = tile.valid_cols;
    made.description = &tile;
    return made;
}

Operand operand(const TileData* tile) { return tile ? operand(*tile) : Operand{Operand::kTile}; }

Operand operand(const TensorData& tensor) {
    Operand made = memory(tensor.address, 0);
    made.kind = Operand::kTensor;
    made.type = tensor.type;
    made.description = &tensor;
    return made;
}

Operand memory(Address address, int64_t bytes) {
    Operand made = {Operand::kMemory};
    made.value = offset_of(address);
    made.bytes = bytes;
    const std::vector<Region>& regions = this_launch().regions;
    if (tag_of(address) >= regions.size()) return made;  // the access is about to fault
    const Region& region = regions[tag_of(address)];
    made.space = region.space;
    made.name = region.name;
    if (region.space == Space::Global) made.value = region.on_host(made.value);
    return made;
}

Operand with_role(Operand operand, Operand::Role role) {
    operand.role = role;
    return operand;
}

void report_list(Category category, Pipe pipe, const char* opcode, Line line, Operand* operands, int count) {
    if (!is_listening) return;
    if (category == Category::Scope) unmute();
    Core& core = this_core();
    Launch& launch = *core.launch;
    if (line != Line::Unknown) core.reported_line = line;

    Instruction instruction = {};
    instruction.opcode = opcode;
    instruction.line = core.reported_line;
    instruction.category = category;
    instruction.pipe = core.in_vector_function ? Pipe::V : pipe;
    instruction.is_cube = core.is_cube;
    instruction.block = core.block;
    instruction.subblock = core.subblock;
    instruction.operands = operands;
    instruction.count = std::remove_if(operands, operands + count, is_absent) - operands;
    instruction.type = main_type(instruction);
    instruction.bytes = size_in_bytes(instruction);

    if (wants_pause(launch, instruction)) {
        launch.paused_at = &instruction;
        pause_launch();
        launch.paused_at = nullptr;
    }
    // A scope ends in a destructor, which must not throw.
    if (is_interrupted() && category != Category::Scope) throw Stop();
}

void report_loop(LoopEvent event, Line line) {
    if (Listener* listener = this_launch().listener) is_muted = listener->hear_loop(event, line);
}

void report_input_words(const int64_t* words, int count) {
    if (Listener* listener = this_launch().listener) is_muted = are_loops_muted = listener->hear_inputs(words, count);
}

void report_load(const TileData& tile, const TensorData& tensor, Line line) {
    report_transfer(Pipe::MTE2, "TLOAD", line, operand(tile), operand(tensor), rows_of(tile, tensor));
}

void report_store(const TensorData& tensor, const TileData& tile, int phase, Line line) {
    const Pipe pipe = tile.space == Space::L0C ? Pipe::FIX : Pipe::MTE3;
    report_transfer(pipe, "TSTORE", line, operand(tensor), operand(tile), rows_of(tile, tensor), phase);
}

}  // namespace model::events
