// The loops are those of pto-isa's include/pto/npu/a5, in the forms that its calls choose by default.
#include "timing/tile_sequences.h"

#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "machine/chip.h"
#include "tile/transfer.h"

namespace model::timing {
namespace {

using events::Instruction;
using events::kNoType;
using events::Operand;

// What an operation does to each register, by the part of its name that is left once its family is known.
struct Arithmetic {
    std::string_view name;
    const char* opcode;
};
constexpr Arithmetic kArithmetic[] = {
    {"ADD", "vadd"}, {"SUM", "vadd"},   {"SUB", "vsub"},   {"MUL", "vmul"},       {"PROD", "vmul"}, {"NEG", "vmuls"},
    {"DIV", "vdiv"}, {"RECIP", "vdiv"}, {"MAX", "vmax"},   {"MIN", "vmin"},       {"AND", "vand"},  {"OR", "vor"},
    {"XOR", "vxor"}, {"SHL", "vshl"},   {"SHR", "vshr"},   {"ABS", "vabs"},       {"NOT", "vnot"},  {"RELU", "vrelu"},
    {"EXP", "vexp"}, {"LOG", "vln"},    {"SQRT", "vsqrt"}, {"EXPDIF", "vexpdif"},
};

const char* opcode_of(std::string_view name) {
    for (const Arithmetic& each : kArithmetic) {
        // The forms with a scalar end in S, and take as long.
        if (name == each.name || name == std::string(each.name) + "S") return each.opcode;
    }
    return nullptr;
}

const TileData& data_of(const Operand& tile) { return *static_cast<const TileData*>(tile.description); }

// One register's worth of a tile.
struct Place {
    int64_t row, col;
};

class Sequence {
public:
    Sequence(const Instruction& instruction, VectorTrace& trace)
        : trace_(trace), line_(instruction.line), name_(instruction.opcode + 1), out_(instruction.operands[0]) {
        for (int i = 1; i < instruction.count; ++i) {
            const Operand& operand = instruction.operands[i];
            if (operand.kind == Operand::kTile && operand.role == Operand::kRead) sources_.push_back(operand);
        }
        has_keys_ = is("GATHER") && instruction.count == 4;
        type_ = sources_.empty() ? out_.type : sources_[0].type;
        if (is("SEL") || is("SELS")) type_ = out_.type;
        lanes_ = kRegisterBytes / size_of(type_);
    }

    const char* run() {
        if (!choose()) return "this tile operation";
        if (size_of(type_) == 8 && !is("CVT")) return "64-bit tile operation";
        return nullptr;
    }

private:
    bool is(std::string_view name) const { return name_ == name; }
    bool starts_with(std::string_view prefix) const { return name_.substr(0, prefix.size()) == prefix; }
    const char* opcode_after(std::string_view prefix) const {
        return starts_with(prefix) ? opcode_of(name_.substr(prefix.size())) : nullptr;
    }

    bool choose() {
        using Family = void (Sequence::*)(const char*);
        static constexpr std::pair<std::string_view, Family> kFamilies[] = {
            {"", &Sequence::elementwise},
            {"PART", &Sequence::elementwise},
            {"ROW", &Sequence::reduce_rows},
            {"COL", &Sequence::reduce_columns},
            {"ROWARG", &Sequence::find_in_rows},
            {"COLARG", &Sequence::find_in_columns},
            {"ROWEXPAND", &Sequence::combine_with_rows},
            {"COLEXPAND", &Sequence::combine_with_columns},
        };
        using Single = void (Sequence::*)();
        static constexpr std::pair<std::string_view, Single> kSingles[] = {
            {"RSQRT", &Sequence::inverse_root},
            {"REM", &Sequence::remainder},
            {"REMS", &Sequence::remainder},
            {"AXPY", &Sequence::axpy},
            {"EXPANDS", &Sequence::fill},
            {"CVT", &Sequence::convert},
            {"CMP", &Sequence::compare},
            {"CMPS", &Sequence::compare},
            {"SEL", &Sequence::select},
            {"SELS", &Sequence::select},
            {"ROWEXPAND", &Sequence::expand_rows},
            {"COLEXPAND", &Sequence::expand_columns},
            {"MOV", &Sequence::move},
            {"TRANS", &Sequence::transpose},
            {"FILLPAD", &Sequence::copy_and_pad},
            {"FILLPAD_EXPAND", &Sequence::copy_and_pad},
            {"FILLPAD_INPLACE", &Sequence::pad},
            {"GATHER", &Sequence::gather},
            {"GATHERB", &Sequence::gather_blocks},
            {"SCATTER", &Sequence::scatter},
            {"HISTOGRAM", &Sequence::histogram},
            {"QUANT", &Sequence::quantise},
            {"DEQUANT", &Sequence::dequantise},
        };
        for (const auto& [name, write] : kSingles) {
            if (!is(name)) continue;
            (this->*write)();
            return true;
        }
        for (const auto& [prefix, write] : kFamilies) {
            const char* opcode = opcode_after(prefix);
            if (!opcode) continue;
            (this->*write)(opcode);
            return true;
        }
        return false;
    }

    // Instructions.

    VectorOp make(const char* opcode, Type result, Type source, std::initializer_list<Variable> operands) {
        VectorOp op = instruction_of(trace_.timing_of(opcode, result, source), type_, line_);
        std::copy_if(operands.begin(), operands.end(), op.operands, [](Variable given) { return given != 0; });
        return op;
    }

    Variable add(VectorOp op, bool gives_mask = false) {
        variables_ += 2;
        op.results[0] = variables_ + gives_mask;
        trace_.add(op);
        return op.results[0];
    }

    Variable compute(const char* opcode, Variable a, Variable b = 0, Variable c = 0) {
        return add(make(opcode, type_, a ? type_ : kNoType, {a, b, c}));
    }
    Variable compute_mask(const char* opcode, Variable a = 0, Variable b = 0, Variable c = 0) {
        return add(make(opcode, type_, type_, {a, b, c}), true);
    }
    Variable compute_index(const char* opcode, Variable a = 0) { return add(make(opcode, Type::S32, Type::S32, {a})); }
    Variable cast(Type to, Type from, Variable a, Variable mask) { return add(make("vcvt", to, from, {a, mask})); }
    Variable constant() { return compute("vbr", 0); }
    Variable tail_mask() { return compute_mask("plt"); }

    static int64_t address_of(const Operand& tile, Place place) {
        return tile.value + bytes_of(tile.type, place.row * tile.shape[1] + place.col);
    }

    Variable load(const Operand& tile, Place place, int64_t elements = 0) {
        VectorOp op = make("vlds", type_, kNoType, {});
        access_run(op, address_of(tile, place), bytes_of(tile.type, elements ? elements : lanes_));
        return add(op);
    }

    void store(Variable value, Variable mask, Place place, int64_t elements = 0) {
        VectorOp op = make("vsts", type_, type_, {value, mask});
        const int64_t bytes = bytes_of(out_.type, elements ? elements : lanes_);
        access_run(op, address_of(out_, place), std::min<int64_t>(bytes, kRegisterBytes));
        trace_.add(op);
    }

    // The second source, if there is one.
    Variable load_other(Place place) { return sources_.size() > 1 ? load(sources_[1], place) : 0; }

    // Loops.

    template <typename Body>
    void loop(int64_t end, int64_t step, Body body) {
        trace_.mark(VectorOp::kLoopStart, line_);
        for (int64_t at = 0; at < end; at += step) {
            trace_.mark(VectorOp::kTrip, line_);
            body(at);
        }
    }

    // A valid shape that does not fit has been reported, and must not make the trace endless.
    static int64_t rows_of(const Operand& tile) { return std::clamp(tile.valid_shape[0], 0, tile.shape[0]); }
    static int64_t cols_of(const Operand& tile) { return std::clamp(tile.valid_shape[1], 0, tile.shape[1]); }

    template <typename Body>
    void along_row(const Operand& tile, int64_t row, Body body) {
        loop(cols_of(tile), lanes_, [&](int64_t col) { body(Place{row, col}, tail_mask()); });
    }

    template <typename Body>
    void row_by_row(const Operand& tile, Body body) {
        loop(rows_of(tile), 1, [&](int64_t row) { along_row(tile, row, body); });
    }

    static bool is_flat(const Operand& tile) {
        return tile.shape[0] == 1 || (data_of(tile).fixed_rows && tile.valid_shape[1] == tile.shape[1]);
    }

    // One loop serves only tiles that are known at compile time to have no gaps.
    template <typename Body>
    void each_register(Body body) {
        if (!is_flat(out_) || !std::all_of(sources_.begin(), sources_.end(), is_flat)) return row_by_row(out_, body);
        loop(rows_of(out_) * cols_of(out_), lanes_, [&](int64_t at) { body(Place{0, at}, tail_mask()); });
    }

    // Element by element.

    void elementwise(const char* opcode) {
        const bool divides_by_scalar = sources_.size() == 1 && !std::strcmp(opcode, "vdiv");
        each_register([&](Place place, Variable mask) {
            const Variable a = load(sources_[0], place);
            const Variable b = divides_by_scalar ? constant() : load_other(place);
            store(compute(opcode, a, b, mask), mask, place);
        });
    }

    void inverse_root() {
        const Variable one = constant();
        each_register([&](Place place, Variable mask) {
            const Variable root = compute("vsqrt", load(sources_[0], place), mask);
            store(compute("vdiv", one, root, mask), mask, place);
        });
    }

    void remainder() {
        each_register([&](Place place, Variable mask) {
            const Variable a = load(sources_[0], place);
            const Variable b = sources_.size() > 1 ? load(sources_[1], place) : constant();
            const Variable quotient = compute("vtrc", compute("vdiv", a, b, mask));
            Variable rest = compute("vsub", a, compute("vmul", quotient, b));
            if (sources_.size() > 1) {
                const Variable has_other_sign = compute_mask("vcmps", compute("vmul", b, rest));
                rest = compute("vsel", compute("vadd", rest, b), rest, has_other_sign);
            }
            store(rest, mask, place);
        });
    }

    void axpy() {
        lanes_ = kRegisterBytes / size_of(out_.type);
        row_by_row(out_, [&](Place place, Variable mask) {
            Variable a = load(sources_[0], place);
            if (type_ != out_.type) a = cast(out_.type, type_, a, mask);
            store(compute("vaxpy", load(out_, place), a, mask), mask, place);
        });
    }

    void fill() {
        each_register([&](Place place, Variable mask) { store(constant(), mask, place); });
    }

    void convert() {
        lanes_ = kRegisterBytes / std::max(size_of(type_), size_of(out_.type));
        each_register([&](Place place, Variable mask) {
            store(cast(out_.type, type_, load(sources_[0], place), mask), mask, place);
        });
    }

    // A mask of 32-bit lanes fills whole words only with a second register's, so those go two to a trip.
    int registers_per_mask() const { return size_of(type_) == 4 ? 2 : 1; }

    template <typename Body>
    void each_mask(const Operand& tile, Body body) {
        loop(rows_of(tile), 1, [&](int64_t row) {
            loop(cols_of(tile), lanes_ * registers_per_mask(), [&](int64_t col) { body(Place{row, col}); });
        });
    }

    void compare() {
        const auto compare_at = [&](Place place) {
            const Variable mask = tail_mask();
            const Variable a = load(sources_[0], place);
            return compute_mask("vcmp", a, load_other(place), mask);
        };
        each_mask(sources_[0], [&](Place place) {
            Variable bits = compare_at(place);
            if (registers_per_mask() == 2)
                bits = compute_mask("pdintlv", bits, compare_at({place.row, place.col + lanes_}));
            store(bits, 0, {place.row, place.col / 8}, 16);
        });
    }

    void select() {
        each_mask(out_, [&](Place first) {
            Variable bits = load(sources_[0], {first.row, first.col / 8}, 16);
            if (registers_per_mask() == 2) bits = compute_mask("pintlv", bits);
            for (int i = 0; i < registers_per_mask() && first.col + i * lanes_ < cols_of(out_); ++i) {
                const Place place = {first.row, first.col + i * lanes_};
                const Variable a = load(sources_[1], place);
                const Variable b = sources_.size() > 2 ? load(sources_[2], place) : 0;
                const Variable chosen = compute("vsel", a, b, bits);
                store(chosen, tail_mask(), place);
            }
        });
    }

    void quantise() {
        loop(rows_of(out_), 1, [&](int64_t row) {
            const Variable scale = load(sources_[1], {row, 0}, 1);
            const Variable offset = sources_.size() > 2 ? load(sources_[2], {row, 0}, 1) : 0;
            along_row(out_, row, [&](Place place, Variable mask) {
                Variable value = compute("vmul", load(sources_[0], place), scale, mask);
                if (offset) value = compute("vadd", value, offset, mask);
                value = cast(Type::F16, type_, value, mask);
                store(cast(out_.type, Type::F16, value, mask), mask, place);
            });
        });
    }

    void dequantise() {
        const Type stored = std::exchange(type_, out_.type);
        lanes_ = kRegisterBytes / size_of(type_);
        loop(rows_of(out_), 1, [&](int64_t row) {
            const Variable scale = load(sources_[1], {row, 0}, 1);
            const Variable offset = load(sources_[2], {row, 0}, 1);
            along_row(out_, row, [&](Place place, Variable mask) {
                Variable value = load(sources_[0], place);
                if (size_of(stored) == 1) value = cast(Type::S32, stored, value, mask);
                value = compute("vsub", cast(type_, stored, value, mask), offset);
                store(compute("vmul", value, scale), mask, place);
            });
        });
    }

    // Reductions.

    const char* reduction_of(std::string_view opcode) const { return opcode == "vadd" ? "vcadd" : "vcmax"; }

    void reduce_rows(const char* opcode) {
        const bool multiplies = is("ROWPROD");
        const Variable first_lane = tail_mask();
        loop(rows_of(sources_[0]), 1, [&](int64_t row) {
            Variable total = constant();
            along_row(sources_[0], row, [&](Place place, Variable mask) {
                Variable value = load(sources_[0], place);
                if (!multiplies) value = compute(reduction_of(opcode), value, mask);
                total = compute(opcode, total, value);
            });
            // No instruction multiplies across lanes.
            for (int lanes = lanes_; multiplies && lanes > 1; lanes /= 2)
                total = compute(opcode, compute("vintlv", total));
            store(total, first_lane, {row, 0}, 1);
        });
    }

    void reduce_columns(const char* opcode) {
        const Operand& source = sources_[0];
        const int64_t rows = rows_of(source);
        along_row(source, 0, [&](Place top, Variable mask) {
            Variable total = load(source, top);
            loop((rows - 1) / 2, 1, [&](int64_t pair) {
                const Variable a = load(source, {2 * pair + 1, top.col});
                const Variable b = load(source, {2 * pair + 2, top.col});
                total = compute(opcode, total, compute(opcode, a, b, mask), mask);
            });
            if (rows % 2 == 0) total = compute(opcode, total, load(source, {rows - 1, top.col}), mask);
            store(total, mask, top);
        });
    }

    void keep_better(Variable& best, Variable& best_index, Variable value, Variable index) {
        const Variable is_better = compute_mask("vcmp", best, value);
        best = compute("vsel", value, best, is_better);
        best_index = compute("vsel", index, best_index, is_better);
    }

    void find_in_rows(const char*) {
        loop(rows_of(sources_[0]), 1, [&](int64_t row) {
            Variable best = constant(), best_index = constant(), offset = constant();
            along_row(sources_[0], row, [&](Place place, Variable mask) {
                const Variable found = compute("vdintlv", compute("vcmax", load(sources_[0], place), mask));
                keep_better(best, best_index, found, compute_index("vadd", found));
                offset = compute_index("vadds", offset);
            });
            store(best_index, 0, {row, 0}, 1);
        });
    }

    void find_in_columns(const char*) {
        along_row(sources_[0], 0, [&](Place top, Variable mask) {
            Variable best = load(sources_[0], top), best_index = constant(), index = constant();
            loop(rows_of(sources_[0]) - 1, 1, [&](int64_t row) {
                index = compute_index("vadds", index);
                keep_better(best, best_index, load(sources_[0], {row + 1, top.col}), index);
            });
            store(best_index, mask, top);
        });
    }

    void histogram() {
        constexpr int kCountRegisters = 4;
        loop(rows_of(sources_[0]), 1, [&](int64_t row) {
            Variable counts[kCountRegisters];
            for (Variable& count : counts) count = constant();
            loop(cols_of(sources_[0]), kRegisterBytes, [&](int64_t col) {
                Variable bytes = 0;
                for (int part = 0; part < size_of(type_); ++part) bytes = load(sources_[0], {row, col + part * lanes_});
                const Variable mask = compute_mask("vcmp", bytes, tail_mask());
                Variable bins = 0;
                for (int i = 0; i < kCountRegisters; ++i) {
                    if (i % 2 == 0) bins = compute("chistv2", constant(), bytes, mask);
                    counts[i] = compute("vadd", counts[i], cast(Type::U32, Type::U16, bins, 0));
                }
            });
            for (const Variable count : counts) store(count, 0, {row, 0});
        });
    }

    // Broadcasts.

    void expand_rows() {
        loop(rows_of(out_), 1, [&](int64_t row) {
            const Variable value = compute("vdup", load(sources_[0], {row, 0}));
            along_row(out_, row, [&](Place place, Variable mask) { store(value, mask, place); });
        });
    }

    void expand_columns() {
        along_row(out_, 0, [&](Place top, Variable mask) {
            const Variable values = load(sources_[0], top);
            loop(rows_of(out_), 1, [&](int64_t row) { store(values, mask, {row, top.col}); });
        });
    }

    void combine_with_rows(const char* opcode) {
        loop(rows_of(out_), 1, [&](int64_t row) {
            const Variable value = load(sources_[1], {row, 0}, 1);
            along_row(out_, row, [&](Place place, Variable mask) {
                store(compute(opcode, load(sources_[0], place), value, mask), mask, place);
            });
        });
    }

    void combine_with_columns(const char* opcode) {
        row_by_row(out_, [&](Place place, Variable mask) {
            const Variable values = load(sources_[1], {0, place.col});
            store(compute(opcode, load(sources_[0], place), values, mask), mask, place);
        });
    }

    // Moves.

    void copy() {
        row_by_row(sources_[0], [&](Place place, Variable mask) { store(load(sources_[0], place), mask, place); });
    }

    void move() {
        const bool makes_fractals = data_of(out_).boxes != data_of(sources_[0]).boxes;
        if (!makes_fractals) return copy();
        const int64_t stride = round_up(rows_of(out_), 16) + (data_of(out_).compact == pto::CompactMode::RowPlusOne);
        along_row(sources_[0], 0, [&](Place top, Variable mask) {
            loop(rows_of(sources_[0]), 1, [&](int64_t row) {
                VectorOp op = make("vsstb", type_, type_, {load(sources_[0], {row, top.col}), mask});
                access_strided_blocks(op, out_.value + bytes_of(type_, top.col) * stride + row * kBankBytes, stride);
                trace_.add(op);
            });
        });
    }

    void copy_and_pad() {
        copy();
        pad();
    }

    void pad() {
        const Variable padding = constant();
        const int64_t rows = rows_of(sources_[0]), cols = cols_of(sources_[0]);
        if (cols < out_.shape[1]) {
            loop(rows, 1, [&](int64_t row) {
                loop(out_.shape[1] - cols, lanes_, [&](int64_t col) { store(padding, 0, {row, cols + col}); });
                store(padding, 0, {row + 1, 0}, 4);
            });
        }
        loop((out_.shape[0] - rows) * out_.shape[1], lanes_,
             [&](int64_t at) { store(padding, tail_mask(), {rows, at}); });
    }

    // `element_at(i)` is the position in `tile` of what lane i takes or gives.
    template <typename Position>
    VectorOp indexed(const char* opcode, const Operand& tile, int64_t count, Variable value, Variable index,
                     Position element_at) {
        int64_t addresses[kRegisterBytes];
        count = std::min<int64_t>(count, lanes_);
        for (int i = 0; i < count; ++i) addresses[i] = address_of(tile, {0, element_at(i)});
        VectorOp op = make(opcode, type_, type_, {value, index});
        access_elements(op, addresses, count, size_of(tile.type));
        return op;
    }

    void transpose() {
        const Operand& source = sources_[0];
        lanes_ = std::min(lanes_, kRegisterBytes / 2);
        const bool goes_by_rows = source.shape[0] < source.shape[1];
        const int64_t lines = goes_by_rows ? rows_of(source) : cols_of(source);
        const int64_t length = goes_by_rows ? cols_of(source) : rows_of(source);
        const Operand& strided = goes_by_rows ? out_ : source;
        const auto move_register = [&](int64_t line, int64_t at) {
            const auto element_at = [&](int lane) { return (at + lane) * strided.shape[1] + line; };
            Variable index = compute_index("vci");
            for (const char* opcode : {"vmins", "vmuls", "vadds"}) index = compute_index(opcode, index);
            if (goes_by_rows) {
                trace_.add(indexed("vscatter", strided, length - at, load(source, {line, at}), index, element_at));
            } else {
                store(add(indexed("vgather2", strided, length - at, 0, index, element_at)), 0, {line, at});
            }
        };
        loop(lines, 1, [&](int64_t line) { loop(length, lanes_, [&](int64_t at) { move_register(line, at); }); });
    }

    // An index outside UB is about to fault.
    static int64_t index_at(const Operand& indices, Place place) {
        const int64_t address = address_of(indices, place), bytes = size_of(indices.type);
        Memory& memory = this_core().core_group.memory(Space::UB, core().subblock);
        if (address < 0 || address + bytes > memory.size) return 0;
        memory.touch(address, address + bytes);
        uint64_t index = 0;
        std::memcpy(&index, memory.data + address, bytes);
        return uint32_t(index);
    }

    void gather() {
        if (sources_.size() == 1) return squeeze(false);
        if (has_keys_) return squeeze(true);
        const Operand& indices = sources_[1];
        lanes_ = kRegisterBytes / std::max(size_of(type_), size_of(indices.type));
        row_by_row(out_, [&](Place place, Variable mask) {
            const auto element_at = [&](int lane) { return index_at(indices, {place.row, place.col + lane}); };
            const int64_t count = cols_of(out_) - place.col;
            store(add(indexed("vgather2", sources_[0], count, 0, load(indices, place), element_at)), mask, place);
        });
    }

    void squeeze(bool compares) {
        row_by_row(sources_[0], [&](Place place, Variable mask) {
            const Variable value = load(sources_[0], place);
            const Variable chosen = compares ? compute_mask("vcmp", value, mask) : compute_mask("pand", mask);
            store(compute("vsqz", value, chosen), 0, place);
        });
    }

    void gather_blocks() {
        row_by_row(out_, [&](Place place, Variable mask) {
            const Variable offsets = load(sources_[1], {place.row, place.col / lanes_ * kBankGroups});
            store(compute("vgatherb", offsets), mask, place);
        });
    }

    void scatter() {
        const Operand& indices = sources_[1];
        const Variable zeros = constant();
        loop(out_.shape[0] * out_.shape[1], lanes_, [&](int64_t at) { store(zeros, tail_mask(), {0, at}); });
        VectorOp barrier;
        barrier.kind = VectorOp::kBarrier;
        barrier.line = line_;
        barrier.earlier = barrier.later = kVectorStores;
        trace_.add(barrier);
        lanes_ = kRegisterBytes / std::max(size_of(type_), size_of(indices.type));
        row_by_row(indices, [&](Place place, Variable) {
            const auto element_at = [&](int lane) { return index_at(indices, {place.row, place.col + lane}); };
            const Variable value = load(sources_[0], place);
            trace_.add(
                indexed("vscatter", out_, cols_of(indices) - place.col, value, load(indices, place), element_at));
        });
    }

    VectorTrace& trace_;
    const Line line_;
    const std::string_view name_;  // without its T
    const Operand& out_;
    std::vector<Operand> sources_;
    bool has_keys_ = false;  // it is the TGATHER that looks for matches, and writes their count too
    Type type_;
    int lanes_;
    Variable variables_ = 0;
};

}  // namespace

const char* trace_tile_operation(const Instruction& instruction, VectorTrace& trace) {
    return Sequence(instruction, trace).run();
}

bool depends_on_data(const Instruction& instruction) {
    const std::string_view opcode = instruction.opcode;
    return opcode == "TSCATTER" || (opcode == "TGATHER" && instruction.count == 3);
}

}  // namespace model::timing
