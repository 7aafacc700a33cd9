// What the instructions that share a boxed tile have to agree on: its pitch, and who owns the accumulator.
#include "cube/fractal.h"
#include "machine/chip.h"

namespace model {
namespace {

constexpr int64_t kBoxBytes = kBoxLines * kAccLineBytes;

bool is_slice(const TileData& tile) { return tile.slice_rows >= 0; }

// A slice shares the pitch of the tile that it was cut from.
Address owner_of_pitch(const TileData& tile) {
    const auto& regions = this_launch().regions;
    const Tag tag = tag_of(tile.address);
    if (!is_slice(tile) || tag >= regions.size()) return tile.address;
    return tile.address - offset_of(tile.address) + regions[tag].begin;
}

const char* help_for_pitch(const TileData& tile) {
    if (is_slice(tile))
        return "a slice is found by its parent's declared shape: fill the parent with all of its rows valid";
    if (tile.space == Space::UB || tile.space == Space::L1) {
        return "a move into NZ packs a partly valid tile and a load does not, and only pl.insert of a tile with "
               "compact=1 reads it packed: keep the tile fully valid, or make the two agree";
    }
    if (tile.space != Space::L0C && tile.compact != pto::CompactMode::Normal)
        return "a matmul reads its operands packed to their valid shapes: declare the tile with compact=1";
    if (tile.space != Space::L0C)
        return "with compact=1, set the valid shape before the move and keep it until the matmul";
    return "a matmul packs its result to the left tile's valid rows: give the accumulator those valid rows too, and "
           "declare it with compact=1. To store a part of a full result, leave compact=1 out";
}

// Boxes outside the accumulator are left to the access itself.
template <typename Visit>
void each_unit_flag(const Runs& panels, Visit visit) {
    auto& flags = this_core().core_group.cube_state.unit_flags;
    flags.resize(kSpaces[int(Space::L0C)].bytes / kBoxBytes);
    for (int64_t panel = 0; panel < panels.count; ++panel) {
        const size_t first = (offset_of(panels.start) + panel * panels.step) / kBoxBytes;
        const size_t end = std::min<size_t>(first + divide_up(panels.bytes, kBoxBytes), flags.size());
        for (size_t box = first; box < end; ++box) visit(flags[box]);
    }
}

[[noreturn]] void hang(const Op& op, const CubeState::UnitFlag& flag) {
    if (flag.is_full) {
        fault("deadlock", op.line,
              {"the kernel hangs: this matmul has a phase, and waits for an earlier result to leave the accumulator",
               "store that result first, the last time with phase=pl.STPhase.Final",
               {{flag.line, "that result was made final here"}}});
    }
    Details details = {format("the kernel hangs: this %s has a phase, and waits for a result that no matmul has made "
                              "final",
                              op.name),
                       "give the last matmul into the accumulator phase=pl.AccPhase.Final, and store no more than it "
                       "computes"};
    if (flag.line != Line::Unknown) details.notes.push_back({flag.line, "the previous result was taken here"});
    fault("deadlock", op.line, details);
}

// The vendor's manual says only that this may go wrong, and kernels that pass on the chip store ragged edges so.
void discard(const Op& op, CubeState::UnitFlag& flag) {
    const auto describe = [&] {
        return Details{"this matmul has a phase, and only a part of the result before it was stored, which can hang it",
                       "give the matmul the same m and n as the store, with compact=1",
                       {{flag.line, "that result was made final here"}}};
    };
    warn("unbalanced-phase", op.line, describe, flag.line);
    flag = {};
}

// Some instructions take their pitch from a valid shape. Returns the pitch that a slice really has.
int64_t check_slice_pitch(const Op& op, const TileData& slice, int64_t pitch, int64_t panels) {
    const int64_t lines = Frame(slice, op.line).declared.lines;
    if (checking() && panels > 1 && pitch != lines) {
        warn("compact-mismatch", op.line, [&] {
            return Details{format("this %s takes a slice as if it were packed to %ld rows, but its parent has %ld",
                                  op.name, pitch, lines),
                           "slice only the columns, and keep all of the parent's rows valid"};
        });
    }
    return lines;
}

int64_t line_bytes_of(const TileData& tile) { return tile.fractal == kBoxBytes ? kAccLineBytes : kLineBytes; }

}  // namespace

void note_pitch(const Op& op, const TileData& tile, int64_t pitch) {
    if (!checking() && !events::is_listening) return;  // a probe needs it to put the tile in order
    if (is_slice(tile)) {
        const Frame frame(tile, op.line);
        pitch = check_slice_pitch(op, tile, pitch, divide_up(frame.bytes(frame.valid.depth), line_bytes_of(tile)));
    }
    this_core().core_group.cube_state.pitches[owner_of_pitch(tile)] = {pitch, op.line, op.name};
}

void check_pitch(const Op& op, const TileData& tile, int64_t pitch, int64_t panels) {
    if (!checking()) return;
    const Address owner = owner_of_pitch(tile);
    if (is_slice(tile)) {
        pitch = check_slice_pitch(op, tile, pitch, panels);
        panels += int64_t(tile.address - owner) / (pitch * line_bytes_of(tile));
    }
    if (panels < 2) return;
    const auto& pitches = this_core().core_group.cube_state.pitches;
    const auto found = pitches.find(owner);
    if (found == pitches.end() || found->second.lines == pitch) return;
    const CubeState::Pitch& written = found->second;
    const auto describe = [&] {
        const char* lines = tile.fractal == 32               ? "pairs of scales"
                            : Frame(tile, op.line).is_turned ? "columns"
                                                             : "rows";
        return Details{format("this %s reads a tile in %s as if it were packed to %ld %s, but it is packed to %ld",
                              op.name, kSpaces[int(tile.space)].name, pitch, lines, written.lines),
                       help_for_pitch(tile),
                       {{written.line, format("this %s wrote it", written.writer)}}};
    };
    warn("compact-mismatch", op.line, describe, written.line);
}

// Instructions run in program order, so a wait that only a later one would end counts as a hang.
void await_unit_flags(const Op& op, const Runs& panels) {
    const Clock* joined = nullptr;
    each_unit_flag(panels, [&](CubeState::UnitFlag& flag) {
        if (op.pipe == Pipe::M && flag.is_left_over) discard(op, flag);
        if (flag.is_full != (op.pipe == Pipe::FIX)) hang(op, flag);
        if (flag.clock && flag.clock.get() != joined) this_core()[op.pipe].seen.join(*(joined = flag.clock.get()));
    });
}

void flip_unit_flags(const Op& op, const Runs& panels) {
    const auto clock = checking() ? std::make_shared<Clock>() : nullptr;
    if (clock) publish(this_core(), op.pipe, *clock);
    int64_t taken = -1;
    each_unit_flag(panels, [&](CubeState::UnitFlag& flag) {
        if (flag.is_full && flag.instruction != taken) {
            taken = flag.instruction;
            for (auto& other : this_core().core_group.cube_state.unit_flags)
                other.is_left_over |= other.instruction == taken;
        }
        flag = {op.pipe == Pipe::M, op.line, clock, core().instructions};
    });
}

void report_full_accumulator() {
    for (const CubeState::UnitFlag& flag : this_core().core_group.cube_state.unit_flags) {
        if (!flag.is_full || flag.is_left_over) continue;
        reach(flag.line);
        return warn("unbalanced-phase", flag.line, [] {
            return Details{
                "this matmul makes its result final, but the kernel ends before a final store has taken it, which can "
                "hang the next kernel",
                "give the last store phase=pl.STPhase.Final, or use no phase on either side"};
        });
    }
}

}  // namespace model
