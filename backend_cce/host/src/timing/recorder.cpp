#include "timing/recorder.h"

#include <cstring>
#include <utility>

#include "machine/chip.h"
#include "model/cube.h"
#include "tile/transfer.h"
#include "timing/tile_sequences.h"

namespace model::timing {
namespace {

using events::Category;
using events::Instruction;
using events::kNoType;
using events::Operand;

constexpr int kHf32Bit = 46;  // of CTRL
constexpr int kFractal = 16;
constexpr int kUnitFlagBytes = 1024;
constexpr int kSignalIds = 16;
constexpr int kRecordBytes = 8;   // of a sort
constexpr int kMostPolls = 1000;  // reads of one address in a row, beyond which the core is spinning
constexpr int kCubeCores = -1, kVectorCores = -2, kAllKinds = -3;  // groups that meet, beside a block's number

// The limit on steps is one on the host's memory, so other things count for as many as they take the room of.
constexpr int kStepsForWork = 16;
constexpr int kStepsBetweenCounts = 256;  // the count is shared among threads
int64_t steps_for(const std::vector<Sector>& sectors) { return sectors.size() * sizeof(Sector) / sizeof(Step); }

// How long a core spins follows from the host's schedule, not the chip's. The model weighs an access that bypasses
// the cache and changes nothing as 256 reads, so a few of those in a row are enough to tell.
constexpr int kFewPolls = 8;
constexpr int kWeightOfFewPolls = 256 * kFewPolls;

// Counts one more access in a row to an address. A count above kMostPolls means that the core is spinning.
int64_t count_repeat(int64_t polls, bool may_change_memory) {
    if (polls > kMostPolls) return polls;
    if (polls >= kFewPolls && this_core().polls >= kWeightOfFewPolls) return kMostPolls + 1;
    return may_change_memory ? std::min<int64_t>(polls + 1, kFewPolls) : polls + 1;
}

bool is(const Instruction& instruction, const char* opcode) { return events::is_same_name(instruction.opcode, opcode); }

const TileData& data_of(const Operand& tile) { return *static_cast<const TileData*>(tile.description); }

// Says which banks a gather or scatter needs, from what its last register and its mask hold.
void access_by_index(VectorOp& op, const Instruction& instruction, const Operand& memory) {
    const Operand* mask = instruction.operands;
    while (mask->kind != Operand::kMask) ++mask;
    const Operand& index = mask[-1];
    const uint8_t* indices = static_cast<const Register*>(index.description)->bytes;
    const uint64_t* enabled = static_cast<const Mask*>(mask->description)->bits;
    const int index_bytes = size_of(index.type);
    const int64_t width = instruction.number("width");
    const bool takes_blocks = !width;

    int64_t addresses[kRegisterBytes];
    int count = 0;
    for (int byte = 0; byte < (takes_blocks ? kBankGroups * index_bytes : kRegisterBytes); byte += index_bytes) {
        uint32_t position = 0;
        std::memcpy(&position, indices + byte, index_bytes);
        if (takes_blocks) {
            addresses[count++] = memory.value + position;
        } else if (enabled[byte / 64] >> byte % 64 & 1) {
            addresses[count++] = memory.value + position * width;
        }
    }
    if (takes_blocks) return access_blocks(op, addresses, count);
    access_elements(op, addresses, count, width);
}

void access(VectorOp& op, const Instruction& instruction, const Operand& memory) {
    switch (op.timing->addressing) {
        case Addressing::Run:
            return access_run(op, memory.value, memory.bytes);
        case Addressing::Strided:
            return access_strided_blocks(op, memory.value, instruction.number("stride"));
        case Addressing::Indexed:
            return access_by_index(op, instruction, memory);
    }
}

Path path_on_chip(const Operand& to, const Operand& from) {
    if (from.space == Space::L0C) return kAccumulatorToTile;
    if (from.space == Space::UB && to.space == Space::UB) return kUbToUb;
    if (from.space == Space::UB) return data_of(to).boxes == data_of(from).boxes ? kUbToL1 : kUbToL1Boxing;
    return to.space == Space::L0A || to.space == Space::L0B ? kL1ToL0 : kL1ToTable;
}

Work move_on_chip(const Instruction& instruction) {
    const Operand &to = instruction.operands[0], &from = instruction.operands[1];
    const Path path = path_on_chip(to, from);
    int64_t rows = instruction.number("rows");
    if (to.space == Space::L0A || to.space == Space::L0B) rows = round_up(rows, kFractal);
    const int64_t bytes = rows * round_up(instruction.number("row_bytes"), kBankBytes);
    double cycles = bytes / path.bytes_per_cycle;
    if (from.space == Space::L0C) {
        cycles = std::max(cycles, bytes / size_of(to.type) / kFixpipeElements);
        if (instruction.number("mode") >= int(pto::AccToVecMode::DualModeSplitM)) cycles /= 2;
    }
    return {instruction.opcode, instruction.line, cycles, path.latency};
}

bool is_stepped() { return this_launch().request.pauses & Request::kAtInstructions; }

int64_t bits_in(double number) {
    int64_t bits;
    std::memcpy(&bits, &number, sizeof bits);
    return bits;
}

// How far beyond their start the rows end.
int64_t span_of(const GlobalRows& rows) {
    int64_t span = rows.bytes;
    for (const auto& [count, stride] :
         {GlobalRows::Repeat{rows.count, rows.stride}, rows.lines, rows.slices, rows.images})
        span += std::max<int64_t>((count - 1) * stride, 0);
    return span;
}

// Leaves the allocation to the caller.
Work move_globally(const Instruction& instruction) {
    const bool is_store = instruction.operands[0].space == Space::Global;
    const Operand& tile = instruction.operands[is_store ? 1 : 0];
    GlobalRows rows = {-1, is_store, instruction.number("rows"), instruction.number("row_bytes"),
                       instruction.number("stride")};
    const Operand& memory = instruction.operands[is_store ? 0 : 1];
    const auto* tensor = static_cast<const TensorData*>(memory.description);
    rows.bypasses_l2 = tensor && tensor->bypasses_l2;
    // Guess: rows that have no gaps on either side go as one.
    const bool fills_tile =
        tile.space == Space::UB && rows.bytes % kBankBytes == 0 && tile.valid_shape[1] == tile.shape[1];
    if (rows.stride == rows.bytes && fills_tile) {
        rows.bytes *= rows.count;
        rows.count = 1;
    }
    Path path = kFromGlobal;
    if (is_store) path = tile.space == Space::L0C ? kAccumulatorToGlobal : kUbToGlobal;
    double shortest_row = kVectorCoreRow;
    if (instruction.is_cube) shortest_row = tile.type == Type::E8M0 ? kScaleRow : kCubeCoreRow;
    const double row = std::max(rows.bytes / path.bytes_per_cycle, shortest_row);
    const double cycles = std::max(rows.count * row, kShortestTransfer);
    if (tensor && (tensor->order == pto::Layout::NCHW || tensor->order == pto::Layout::NCDHW)) {
        rows.lines = {instruction.number("lines", 1), instruction.number("line_stride")};
        rows.slices = {instruction.number("slices", 1), instruction.number("slice_stride")};
        rows.images = {instruction.number("images", 1), instruction.number("image_stride")};
        rows.count /= rows.lines.count * rows.slices.count * rows.images.count;
    }
    return {instruction.opcode, instruction.line, cycles, path.latency, rows};
}

}  // namespace

Recorder::Recorder(const Settings& settings) : settings_(settings) {}

Recorder::~Recorder() {
    if (known_) KnownTimes::give_back(std::move(known_));
}

events::Listener::Reply Recorder::hear(const Instruction& instruction) {
    if (recording_.is_too_long) return kGoOn;
    if (instruction.category == Category::Vector || instruction.category == Category::Assignment) {
        if (core().in_vector_function) hear_vector(instruction);
        return kGoOn;
    }
    Source& source = running_source();
    switch (instruction.category) {
        case Category::Scope:
            hear_scope(source, instruction);
            break;
        case Category::Tile:
            hear_tile(source, instruction);
            break;
        case Category::Transfer:
            hear_transfer(source, instruction);
            break;
        case Category::Matmul:
            hear_product(source, instruction);
            break;
        case Category::Scalar:
            hear_scalar(source, instruction);
            break;
        case Category::Sync:
            hear_sync(source, instruction);
            break;
        case Category::Simt:
            source.is_in_simt = true;
            note_gap("SIMT", instruction.line);
            break;
        default:
            break;
    }
    return kGoOn;
}

bool Recorder::hear_loop(events::LoopEvent event, Line line) {
    static constexpr VectorOp::Kind kMarks[] = {VectorOp::kLoopStart, VectorOp::kTrip, VectorOp::kLoopEnd};
    if (recording_.is_too_long) return false;
    Source& source = running_source();
    if (source.is_in_simt) return false;
    if (!core().in_vector_function) {
        if (event == events::LoopEvent::Trip) spend(source, line, kScalarTrip);
        return false;
    }
    if (!settings_.has_software_loops && !is_stepped()) return trace().mark_and_repeat(kMarks[int(event)], line);
    trace().mark(kMarks[int(event)], line);
    return false;
}

bool Recorder::hear_inputs(const int64_t* words, int count) {
    if (recording_.is_too_long || is_stepped()) return false;
    key_.assign(words, words + count);
    key_.push_back(int64_t(running_source().function));
    const KnownTimes::Entry* entry = known().find(key_);
    known_time_ = entry ? entry->time : nullptr;
    return entry;
}

void Recorder::hear_thread(int thread, const Operand& memory, Line line) {
    if (recording_.is_too_long || memory.space != Space::Global) return;
    int64_t offset = 0;
    const int16_t allocation = allocation_of(memory.value, offset);
    if (allocation < 0) return;
    note_reach(allocation, offset + 1);
    ThreadAccesses& threads = running_source().threads;
    threads.add(thread, line, {uint32_t(offset / kL2Sector), allocation, memory.role != Operand::kRead});
    if (steps_for(threads.sectors()) > settings_.most_steps - *step_count_) recording_.is_too_long = true;
}

events::Listener* Recorder::fork() {
    Recorder& fork = *forks_.emplace_back(std::make_unique<Recorder>(settings_));
    fork.step_count_ = step_count_;
    return &fork;
}

void Recorder::join(bool is_kept) {
    if (is_kept) return;
    forks_.clear();
    *step_count_ = 0;
}

const Recording& Recorder::finish() {
    for (auto& [core, source] : sources_) add_scalar_steps(source);
    share_step_count();
    for (const std::unique_ptr<Recorder>& fork : forks_) {
        fork->finish();
        absorb(fork->recording_);
        for (size_t i = 0; i < fork->reaches_.size(); ++i) note_reach(i, fork->reaches_[i]);
    }
    for (const int64_t reach : reaches_) recording_.tensor_lines += divide_up(reach, kL2Line);
    return recording_;
}

// The part has blocks of its own. Its works go on pointing into its fork.
void Recorder::absorb(Recording& part) {
    Recording& whole = recording_;
    whole.blocks.resize(std::max(whole.blocks.size(), part.blocks.size()));
    for (size_t block = 0; block < part.blocks.size(); ++block) {
        for (int place = 0; place < kBlockCores; ++place) {
            std::vector<Step>& steps = part.blocks[block][place];
            for (Step& step : steps) {
                if (step.kind == Step::kWork || step.kind == Step::kFinalWork) step.index += whole.works.size();
                if (step.kind == Step::kArrive) step.index += whole.barriers.size();
            }
            if (!steps.empty()) whole.blocks[block][place] = std::move(steps);
        }
    }
    std::move(part.works.begin(), part.works.end(), std::back_inserter(whole.works));
    whole.barriers.insert(whole.barriers.end(), part.barriers.begin(), part.barriers.end());
    whole.is_too_long |= part.is_too_long;
    for (const auto& [path, bytes] : part.bytes) whole.bytes[path] += bytes;
    whole.work_steps += part.work_steps;
    whole.loaded_bytes += part.loaded_bytes;
    whole.bypassing_bytes += part.bypassing_bytes;
    whole.gaps.merge(part.gaps);
    whole.cube_flops += part.cube_flops;
    whole.vector_flops += part.vector_flops;
    whole.cube_cycles += part.cube_cycles;
    whole.vector_cycles += part.vector_cycles;
}

inline void Recorder::count_steps(int64_t count) {
    unshared_steps_ += count;
    if (unshared_steps_ >= kStepsBetweenCounts) share_step_count();
}

void Recorder::share_step_count() {
    if ((*step_count_ += std::exchange(unshared_steps_, 0)) > settings_.most_steps) recording_.is_too_long = true;
}

void Recorder::note_reach(int32_t allocation, int64_t end) {
    if (reaches_.size() <= size_t(allocation)) reaches_.resize(allocation + 1);
    reaches_[allocation] = std::max(reaches_[allocation], std::min(end, kLargestAllocation));
}

KnownTimes& Recorder::known() {
    if (!known_) known_ = KnownTimes::borrow(this_launch().kernel.code_begin);
    return *known_;
}

inline Recorder::Source& Recorder::running_source() {
    if (&core() != last_core_ || last_source_->block != core().block) change_source();
    return *last_source_;
}

void Recorder::change_source() {
    const CoreState& running = core();
    last_core_ = &running;
    last_source_ = &sources_[&running];
    Source& source = *last_source_;
    if (source.block == running.block) return;
    add_scalar_steps(source);
    if (recording_.blocks.size() <= size_t(running.block)) recording_.blocks.resize(running.block + 1);
    const int place = running.is_cube ? 0 : 1 + running.subblock;
    std::vector<Step>& steps = recording_.blocks[running.block][place];
    // Blocks are mostly alike. Room that is never written costs the host no memory.
    if (const auto* latest = std::exchange(latest_steps_[place], &steps)) steps.reserve(latest->size());
    source = Source{running.block, &steps};
}

inline void Recorder::add(Source& source, const Step& step) {
    if (!source.scalar_cycles.empty()) add_scalar_steps(source);
    source.steps->push_back(step);
    recording_.work_steps += step.kind == Step::kWork || step.kind == Step::kFinalWork;
    count_steps(1);
}

// Scalar work between two other instructions makes one step for each line, however long it loops.
void Recorder::add_scalar_steps(Source& source) {
    for (const auto& [line, cycles] : source.scalar_cycles)
        source.steps->push_back({Step::kScalar, Pipe::S, 0, line, cycles});
    count_steps(source.scalar_cycles.size());
    source.scalar_cycles.clear();
}

void Recorder::spend(Source& source, Line line, int64_t cycles) {
    auto& lines = source.scalar_cycles;
    auto entry = std::lower_bound(lines.begin(), lines.end(), std::pair(line, uint32_t{0}));
    if (entry == lines.end() || entry->first != line) entry = lines.insert(entry, {line, 0});
    entry->second += cycles;
    if (entry->second > INT32_MAX) add_scalar_steps(source);
}

uint32_t Recorder::index_of(const Work& work) {
    const GlobalRows& rows = work.rows;
    const int64_t line = int64_t(work.line), name = int64_t(work.name), cycles = bits_in(work.occupancy);
    if (rows.allocation < 0) return index_in(work_indices_, {line, name, cycles, int64_t(work.vector_time)}, work);
    return index_in(transfer_indices_,
                    {line, name, cycles, rows.allocation, rows.count, rows.bytes, rows.stride, rows.lines.count,
                     rows.lines.stride, rows.slices.count, rows.slices.stride, rows.images.count, rows.images.stride},
                    work);
}

template <typename Key>
uint32_t Recorder::index_in(Table<Key, uint32_t>& indices, const Key& key, const Work& work) {
    if (const uint32_t* index = indices.find(key)) return *index;
    recording_.works.push_back(work);
    count_steps(kStepsForWork);
    return indices[key] = recording_.works.size() - 1;
}

// Addresses on the host differ from run to run, so L2 knows an allocation by a number and counts from its start.
int32_t Recorder::allocation_of(Address on_host, int64_t& offset) {
    for (const Region& region : this_launch().regions) {
        if (region.space != Space::Global || on_host < region.storage_begin || on_host >= region.storage_end) continue;
        offset = on_host - region.storage_begin;
        return &region - this_launch().regions.data();
    }
    return -1;
}

void Recorder::hear_vector(const Instruction& instruction) {
    if (known_time_) return;
    VectorOp registers;
    int results = 0, operands = 0;
    Type source = kNoType;
    const Operand* memory = nullptr;
    for (const Operand* operand = instruction.operands; operand < instruction.operands + instruction.count; ++operand) {
        if (operand->kind == Operand::kMemory) memory = operand;
        if (operand->kind > Operand::kUnalign) continue;
        if (!first_register_) first_register_ = operand->value;
        const Variable variable =
            Variable(operand->value - first_register_ + (1 << 30)) | (operand->kind == Operand::kMask);
        // Guess: a run of unaligned accesses does not wait for its own carry.
        const bool is_carry = operand->kind == Operand::kUnalign && operand->role == Operand::kUpdated;
        if (operand->role & Operand::kWritten && !is_carry) registers.results[results++] = variable;
        if (operand->role & Operand::kRead) registers.operands[operands++] = variable;
        if (operand->role == Operand::kRead && source == kNoType) source = operand->type;
    }

    VectorOp op;
    if (instruction.category == Category::Assignment) {
        op.kind = VectorOp::kCopy;
    } else if (instruction.opcode[0] == 'm' && is(instruction, "mem_bar")) {
        op.kind = VectorOp::kBarrier;
        op.line = instruction.line;
        op.earlier = instruction.number("earlier");
        op.later = instruction.number("later");
    } else {
        op = instruction_of(trace().timing_of(instruction.opcode, instruction.type, source), instruction.type,
                            instruction.line);
        if (memory) access(op, instruction, *memory);
        if (op.timing->addressing == Addressing::Indexed) key_.clear();
    }
    std::copy_n(registers.results, std::size(op.results), op.results);
    std::copy_n(registers.operands, std::size(op.operands), op.operands);
    trace().add(op);
}

void Recorder::hear_scope(Source& source, const Instruction& instruction) {
    if (is(instruction, "vf_begin")) {
        source.function = instruction.line;
        return;
    }
    first_register_ = 0;
    if (std::exchange(source.is_in_simt, false)) {
        ThreadAccesses threads = std::exchange(source.threads, {});
        Work& work = recording_.works.emplace_back(Work{"SIMT", source.function, threads.cycles(), 0});
        work.sectors = std::move(threads.sectors());
        if (work.reaches_global_memory()) work.latency = kFromGlobal.latency;
        count_steps(kStepsForWork + steps_for(work.sectors));
        return add(source, {Step::kWork, Pipe::V, 0, work.line, uint32_t(recording_.works.size() - 1)});
    }
    const VectorTime* time = std::exchange(known_time_, nullptr);
    if (!time) {
        time = &trace().finish();
        if (!key_.empty()) known().add(key_, {time, nullptr});
    }
    key_.clear();
    add_vector_function(source, "vector function", source.function, *time);
}

void Recorder::add_vector_function(Source& source, const char* name, Line line, const VectorTime& time) {
    // Such a read keeps the next vector function from overlapping the last.
    if (std::exchange(source.has_read_ub, false)) add(source, {Step::kPipeBarrier, Pipe::V, 0, line});
    const Work work = {name, line, double(time.cycles - kVectorOverlap), kVectorOverlap, {}, &time};
    add(source, {Step::kWork, Pipe::V, 0, line, index_of(work)});
    recording_.vector_flops += time.flops;
    recording_.vector_cycles += time.arithmetic_cycles;
    for (const auto& [place, what] : time.gaps) note_gap(what, place);
}

void Recorder::hear_tile(Source& source, const Instruction& instruction) {
    const Line line = instruction.line;
    const Operand& out = instruction.operands[0];
    // PTO counts up in a scalar loop, and sorts with instructions of their own.
    if (is(instruction, "TCI")) return spend(source, line, out.valid_shape[1] * int64_t(kScalarWrite + kScalarTrip));
    const bool sorts = is(instruction, "TSORT32");
    if (sorts || is(instruction, "TMRGSORT") || is(instruction, "TMRGSORT_IMPL")) {
        int64_t bytes = 0;
        for (int i = 1; i < instruction.count; ++i) {
            if (instruction.operands[i].role == Operand::kRead) bytes += instruction.operands[i].bytes;
        }
        const int32_t* shape = instruction.operands[1].valid_shape;
        const double cycles = sorts ? kVectorStart + kVectorDrain + kSortGroup * shape[0] * divide_up(shape[1], 32)
                                    : kMergeStart + kMergeElement * bytes / kRecordBytes;
        const Work work = {instruction.opcode, line, cycles - kVectorOverlap, kVectorOverlap};
        return add(source, {Step::kWork, Pipe::V, 0, line, index_of(work)});
    }

    tile_key_.resize(4 * instruction.count + 2);
    int64_t* word = tile_key_.data();
    const auto both = [](const int32_t* shape) { return int64_t(shape[0]) << 32 | uint32_t(shape[1]); };
    for (int i = 0; i < instruction.count; ++i) {
        const Operand& tile = instruction.operands[i];
        *word++ = int64_t(tile.type);
        *word++ = tile.value % (kBanks * kBankBytes);
        *word++ = both(tile.shape);
        *word++ = both(tile.valid_shape);
    }
    *word++ = int64_t(instruction.opcode);
    *word = int64_t(line);
    KnownTimes::Entry entry;
    if (const KnownTimes::Entry* found = known().find(tile_key_)) {
        entry = *found;
    } else {
        entry.gap = trace_tile_operation(instruction, trace());
        entry.time = &trace().finish();
        if (!depends_on_data(instruction)) known().add(tile_key_, entry);
    }
    if (entry.gap) note_gap(entry.gap, line);
    add_vector_function(source, instruction.opcode, line, *entry.time);
}

void Recorder::hear_transfer(Source& source, const Instruction& instruction) {
    const Operand &to = instruction.operands[0], &from = instruction.operands[1];
    recording_.bytes[{from.space, to.space}] += instruction.bytes;
    if (instruction.pipe == Pipe::V && is(instruction, "TMOV")) return hear_tile(source, instruction);

    Step step = {Step::kWork, instruction.pipe, 0, instruction.line};
    if (to.space == Space::Global || from.space == Space::Global) {
        Work work = move_globally(instruction);
        work.rows.allocation = allocation_of((work.rows.is_written ? to : from).value, step.offset);
        if (work.rows.allocation >= 0) note_reach(work.rows.allocation, step.offset + span_of(work.rows));
        step.index = index_of(work);
        if (!work.rows.is_written) recording_.loaded_bytes += instruction.bytes;
        if (!work.rows.is_written && work.rows.bypasses_l2) recording_.bypassing_bytes += instruction.bytes;
    } else {
        step.index = index_of(move_on_chip(instruction));
    }
    if (from.space == Space::L0C) follow_unit_flags(source, step, from, instruction.number("phase"));
    add(source, step);
}

void Recorder::hear_product(Source& source, const Instruction& instruction) {
    const int64_t m = instruction.number("m"), k = instruction.number("k"), n = instruction.number("n");
    const int depth = depth_per_cycle(instruction.type, instruction.number("ctrl") >> kHf32Bit & 1);
    const int64_t padded_k = round_up(k, 8 * kBankBytes / bits_of(instruction.type));
    const double cycles = double(divide_up(m, kFractal) * divide_up(n, kFractal) * padded_k) / depth;
    recording_.cube_flops += 2.0 * m * k * n;
    recording_.cube_cycles += double(m) * k * n / (kFractal * kFractal * depth);

    const Work work = {instruction.opcode, instruction.line, cycles + kProductGap, kProductLatency};
    Step step = {Step::kWork, Pipe::M, 0, instruction.line, index_of(work)};
    follow_unit_flags(source, step, instruction.operands[0], instruction.number("phase"));
    add(source, step);
}

void Recorder::follow_unit_flags(Source& source, Step& step, const Operand& accumulator, int64_t phase) {
    if (phase == int(pto::AccPhase::Unspecified)) return;
    const int64_t flags = kSpaces[int(Space::L0C)].bytes / kUnitFlagBytes;
    for (std::vector<uint32_t>& last : source.last_final) last.resize(flags);
    const int64_t bytes = bytes_of(accumulator.type, int64_t(accumulator.shape[0]) * accumulator.shape[1]);
    const int64_t first = std::clamp<int64_t>(accumulator.value / kUnitFlagBytes, 0, flags);
    const int64_t end = std::min(first + divide_up(bytes, kUnitFlagBytes), flags);
    const int side = step.pipe == Pipe::FIX;
    if (phase == int(pto::AccPhase::Final)) {
        step.kind = Step::kFinalWork;
        ++source.finals[side];
    }
    for (int64_t flag = first; flag < end; ++flag) {
        step.follows = std::max(step.follows, source.last_final[1 - side][flag]);
        if (step.kind == Step::kFinalWork) source.last_final[side][flag] = source.finals[side];
    }
}

void Recorder::hear_scalar(Source& source, const Instruction& instruction) {
    if (source.is_in_simt) return;
    if (core().in_vector_function) return hear_vector(instruction);
    const Line line = instruction.line;
    const Operand& place = instruction.operands[0];
    if (is(instruction, "nop")) return spend(source, line, place.value);
    if (place.kind != Operand::kMemory) return spend(source, line, kIssue);
    if (is(instruction, "dcci")) {
        source.cached_lines.clear();
        if (source.polls <= kMostPolls) spend(source, line, kScalarMiss);
        return;
    }

    const bool is_read = place.role == Operand::kRead;
    if (is_read && place.space == Space::UB) source.has_read_ub = true;
    if ((is_read || place.role == Operand::kUpdated) && place.space != Space::UB) {
        source.polls = place.value == source.polled ? count_repeat(source.polls, !is_read) : 0;
        source.polled = place.value;
        if (source.polls > kMostPolls) return note_gap("spinning on memory", line);
    }
    int64_t cycles = is_read ? kScalarRead : kScalarWrite;
    if (is(instruction, "copy_data_align64")) cycles *= divide_up(place.bytes, sizeof(uint64_t));
    if (place.role == Operand::kUpdated) note_gap("contention between atomic updates", line);
    if (place.role == Operand::kUpdated || is(instruction, "ld_dev")) {
        cycles += kScalarMiss;  // they bypass the cache
    } else if (place.space == Space::Global && !is(instruction, "st_dev")) {
        int64_t offset = 0;
        const int64_t allocation = allocation_of(place.value, offset) + 1;
        const int64_t tag = (allocation << 48) + offset / kCacheLine;
        source.cached_lines.resize(kScalarLines, -1);
        // Allocations start in different places, as they would in a cache with several ways.
        int64_t& cached = source.cached_lines[(offset / kCacheLine + 37 * allocation) % kScalarLines];
        if (std::exchange(cached, tag) != tag) cycles += kScalarMiss;
    }
    spend(source, line, cycles);
}

void Recorder::hear_sync(Source& source, const Instruction& instruction) {
    const int id = instruction.number("id");
    const auto mode = [&] { return instruction.number("mode"); };
    const auto add_step = [&](Step::Kind kind, int signal, uint32_t index = 0) {
        add(source, {kind, instruction.pipe, uint16_t(signal), instruction.line, index});
    };
    const int own_core = instruction.is_cube ? 0 : 1 + instruction.subblock;
    const int own_kind = instruction.is_cube ? kCubeCores : kVectorCores;
    const auto flag = [&] { return SignalId::flag(instruction.number("from"), instruction.number("to"), id); };

    if (is(instruction, "get_buf")) {
        if (mode()) return spend(source, instruction.line, kIssue);  // this kind does not wait
        add_step(Step::kLock, id);
    } else if (is(instruction, "rls_buf")) {
        add_step(Step::kUnlock, id);
    } else if (is(instruction, "set_flag")) {
        add_step(Step::kSet, flag(), own_core);
    } else if (is(instruction, "wait_flag")) {
        add_step(Step::kWait, flag());
    } else if (is(instruction, "pipe_barrier")) {
        add_step(instruction.number("all") ? Step::kDrain : Step::kPipeBarrier, 0);
    } else if (is(instruction, "set_intra_block")) {
        // The cube core knows the second vector core's signals by ids that are 16 higher.
        if (instruction.is_cube)
            return add_step(Step::kSet, SignalId::within_block(id % kSignalIds), 1 + id / kSignalIds);
        add_step(Step::kSet, SignalId::within_block(id + kSignalIds * instruction.subblock), 0);
    } else if (is(instruction, "wait_intra_block")) {
        add_step(Step::kWait, SignalId::within_block(id));
    } else if (is(instruction, "ffts_cross_core_sync")) {
        if (mode()) return arrive(source, instruction, SignalId::between_blocks(id), instruction.block, kCrossCore);
        arrive(source, instruction, SignalId::between_blocks(id), own_kind, kAllCores);
    } else if (is(instruction, "wait_flag_dev")) {
        add_step(Step::kWait, SignalId::between_blocks(id));
    } else if (is(instruction, "SYNCALL")) {
        add_step(Step::kDrain, 0);
        const auto type = pto::SyncCoreType(id);
        if (type != pto::SyncCoreType::Mix && instruction.is_cube != (type == pto::SyncCoreType::AICOnly)) return;
        arrive(source, instruction, SignalId::sync_all(id), kAllKinds, kAllCores);
        add_step(Step::kWait, SignalId::sync_all(id));
    } else {
        note_gap("this synchronisation", instruction.line);
    }
}

void Recorder::arrive(Source& source, const Instruction& instruction, int signal, int group, double latency) {
    const int64_t round = source.arrivals[2 * signal + (group >= 0)]++;
    const auto [entry, is_new] = barrier_indices_.try_emplace({signal, group, round}, recording_.barriers.size());
    if (is_new) recording_.barriers.push_back({0, latency});
    ++recording_.barriers[entry->second].cores;
    add(source, {Step::kArrive, instruction.pipe, uint16_t(signal), instruction.line, entry->second});
}

}  // namespace model::timing
