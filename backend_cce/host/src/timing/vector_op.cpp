#include "timing/vector_op.h"

#include <algorithm>
#include <string>

#include "model/instruction.h"

namespace model::timing {
namespace {

constexpr uint16_t kAllBanks = 0xffff;

bool is_integer(Type type) { return type <= Type::U64 || type == Type::S4x2 || type == Type::U4x2; }
bool is_16_bit_float(Type type) { return type == Type::F16 || type == Type::BF16; }

bool fits(Forms forms, Type result, Type source) {
    const Type type = source == events::kNoType ? result : source;
    switch (forms) {
        case Forms::Integer:
            return is_integer(type);
        case Forms::Bits16:
            return size_of(type) == 2;
        case Forms::Bits8:
            return size_of(type) == 1;
        case Forms::FromRegister:
            return source != events::kNoType;
        case Forms::BetweenFloats:
            return (result == Type::F32 && is_16_bit_float(source)) || (source == Type::F32 && is_16_bit_float(result));
        case Forms::BetweenIntegers:
            return is_integer(result) && is_integer(source);
        default:
            return true;
    }
}

// The most distinct units of `bytes` bytes that fall into one of `sets` interleaved sets.
int fullest_set(const int64_t* addresses, int count, int bytes, int sets) {
    uint64_t units[kRegisterBytes];
    for (int i = 0; i < count; ++i) units[i] = uint64_t(addresses[i]) / bytes;
    std::sort(units, units + count);
    const int distinct = std::unique(units, units + count) - units;
    int members[kColumns] = {};
    for (int i = 0; i < distinct; ++i) ++members[units[i] % sets];
    return *std::max_element(members, members + sets);
}

void hold_banks(VectorOp& op, int cycles) {
    if (cycles <= op.cycles) return;
    op.latency += cycles - op.cycles;
    op.cycles = cycles;
    op.has_conflicts = true;
}

}  // namespace

const VectorTiming& find_timing(const char* opcode, Type result, Type source) {
    const std::string name = opcode;
    const std::string word = " " + name.substr(0, name.find('_')) + " ";
    for (const VectorTiming& row : kVectorTimings) {
        const std::string words = std::string(" ") + row.opcodes + " ";
        if (words.find(word) != std::string::npos && fits(row.forms, result, source)) return row;
    }
    return kUnknownInstruction;
}

VectorOp instruction_of(const VectorTiming& timing, Type type, Line line) {
    VectorOp op;
    op.timing = &timing;
    op.line = line;
    op.cycles = timing.interval;
    op.latency = timing.latency;
    op.flops = timing.flops * kRegisterBytes / size_of(type);
    return op;
}

void access_run(VectorOp& op, int64_t address, int64_t bytes) {
    const uint64_t blocks = (uint64_t(address) % kBankBytes + bytes + kBankBytes - 1) / kBankBytes;
    const uint32_t run = (1u << std::min<uint64_t>(blocks, kBanks)) - 1;
    const uint32_t placed = run << (uint64_t(address) / kBankBytes % kBanks);
    op.banks = uint16_t(placed | placed >> kBanks);
    if (op.timing->unit != Unit::Store) return;
    if (bytes > kRegisterBytes) {
        op.latency = kInterleavingStore;
        op.cycles = 2;  // a group takes one write in a cycle
    } else if (bytes == 1 || bytes == 2) {
        op.latency = kNarrowStore;
    }
}

void access_blocks(VectorOp& op, const int64_t* addresses, int count) {
    for (int i = 0; i < count; ++i) op.banks |= 1 << (uint64_t(addresses[i]) / kBankBytes % kBanks);
    const int sets = op.timing->unit == Unit::Store ? kBankGroups : kBanks;
    hold_banks(op, fullest_set(addresses, count, kBankBytes, sets));
}

void access_strided_blocks(VectorOp& op, int64_t address, int64_t stride) {
    constexpr int kBlocks = kRegisterBytes / kBankBytes;
    int64_t addresses[kBlocks];
    for (int block = 0; block < kBlocks; ++block) addresses[block] = address + block * stride * kBankBytes;
    access_blocks(op, addresses, kBlocks);
}

void access_elements(VectorOp& op, const int64_t* addresses, int count, int width) {
    op.banks = kAllBanks;
    const int rows = fullest_set(addresses, count, kColumnBytes, kColumns);
    const bool is_narrow_scatter = op.timing->unit == Unit::Store && width < 4;
    hold_banks(op, is_narrow_scatter ? 1 + (rows - 1) * kNarrowScatterRow : rows);
}

}  // namespace model::timing
