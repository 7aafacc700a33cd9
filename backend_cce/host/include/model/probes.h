// Probes: the places where a kernel shows its values to the caller, for print, assert and the debugger.
//
// The compiler numbers them, and knows what each value means. Passing a probe keeps a copy of its values, so that
// the caller can also look back at the line that called a function, or at the line of a finding. A probe never counts
// as an access, and orders nothing. pypto_pro/debugger/interface.py mirrors the C interface.
#pragma once

#include "model/launch.h"
#include "model/tile.h"

// The accessors of pypto_pro.h. After the probe's number and whether a SIMT thread runs it come its values.
#define PYPTO_PROBE(condition, number, in_thread, ...) \
    ((condition) ? ::model::probes::pass(number, in_thread, {__VA_ARGS__}) : (void)0)
#define PYPTO_IS_WATCHED ::model::probes::is_watched()

namespace model::probes {

struct Value {
    enum Kind { kAbsent, kWord, kObject, kRegister, kMask, kTile };

    Value() = default;
    Value(uint64_t word);  // a scalar or a pointer
    Value(const void* object, int64_t bytes);
    Value(const Register& reg);
    Value(const Mask& mask);
    Value(const TileData* tile);

    Kind kind = kAbsent;
    uint64_t word = 0;
    const void* source = nullptr;
    int64_t bytes = 0;
};

void pass_list(int32_t number, bool in_thread, const Value* values, int count);

template <int kCount>
void pass(int32_t number, bool in_thread, const Value (&values)[kCount]) {
    pass_list(number, in_thread, values, kCount);
}

// If not, the kernel prints as it does on the device.
bool is_watched();

// Whether `mask` is surely true in each lane of `width` bytes that `active` selects. Null selects all.
bool holds_in_lanes(const Mask& mask, const Mask* active, int width);

inline constexpr int32_t kNone = -1;

// Why and where a watched launch has paused.
struct Halt {
    int32_t probe;   // at a finding, the latest that the core has passed
    int32_t thread;  // of a SIMT function, or kNone
    int32_t block, subblock;
    bool is_cube;
    const void* core;            // for pypto_is_running
    const FindingView* finding;  // null at a probe
};

// A mask has a bit for each byte of a register, and so have its marks. A tile is a TileState.
struct Recalled {
    const uint8_t* data;  // null if the value is absent
    const Mark* marks;
    int64_t bytes;
};

struct TileState {
    Address address;
    int64_t valid_rows, valid_cols;
    int64_t pitch;  // at which a boxed tile was last written, or 0; see cube/fractal.h
};

// What an address points into.
struct Place {
    Space space;
    int64_t offset;
    int64_t end;    // of the tile or the argument
    int64_t limit;  // of the memory space or the argument
    uint8_t* host;  // where the argument starts
};

// A flag that is set, a wait that is not over, or a mutex that is held.
struct Pending {
    int32_t core;  // 0 for the block's cube core, and then its vector cores
    Line line;
    const char* pipe;  // empty for a cross-core signal that no pipe has taken
    const char* text;
};

extern "C" {

// The next launch pauses at each probe whose byte in `wanted` is not 0, which may change during a pause, and perhaps
// at each new finding. It must also ask for Request::kAtBreakpoints. Null ends the watch. While a watched launch is
// paused, this does nothing.
void pypto_watch(const uint8_t* wanted, bool at_findings);

// Null unless the launch is paused for one of those reasons. The other functions need such a pause.
const Halt* pypto_halt();

// When the halted core or thread last passed a probe, by a count that only grows; 0 if it has not.
int64_t pypto_passed(int32_t probe);
// A value as it was then, but a struct or a tile as it is now. It lasts until the next call.
void pypto_recall(int32_t probe, int32_t index, Recalled* value);

// Returns false if the address lies in nothing.
bool pypto_locate(Address address, Place* place);
// Whether a core that has halted before is still at work on that block.
bool pypto_is_running(const void* core, int32_t block);
// Of all the cores of the halted block. The list lasts until the next call.
const Pending* pypto_pending(int64_t* count);
// One element of a narrow floating-point type.
float pypto_decode(Type type, uint32_t code);
}

}  // namespace model::probes
