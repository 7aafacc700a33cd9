// The running core's memories, as instructions see them through `Op`.
#pragma once

#include <algorithm>
#include <cstdint>

#include "checker/findings.h"
#include "machine/core_state.h"
#include "machine/listener.h"

namespace model {

// Any one of `count` marks that is not 0, if there is one.
inline Mark any_mark(const Mark* marks, int count) {
    Mark found = 0;
    for (int i = 0; i < count; ++i) found = std::max(found, marks[i]);
    return found;
}

struct alignas(64) HostLine {
    uint8_t bytes[64];
};
// Room to work in, for one instruction at a time. The cores of a host thread share it.
struct Buffers : std::vector<std::vector<HostLine>> {};

// One instruction on one pipe. Each access checks bounds and, in checked mode, races, mem_bar and marks.
//
// Leaving a memory space is a fault. Bytes outside a tensor are reported and left alone, and read as undefined.
// Bytes outside the address's tile are accessed as on the chip, but a write is reported and a read is undefined.
class Op {
public:
    // `name` is a literal that says what the user did, such as "load" or "register store".
    MODEL_INLINE Op(Pipe given, Line line, const char* name)
        : pipe(core().in_vector_function ? Pipe::V : given),
          line(line),
          name(name),
          subblock(core().subblock),
          is_scalar(given == Pipe::S) {
        core().line = line;
        ++core().instructions;
        // A vector function has done its waiting by the time that it starts.
        if (checking() || !core().in_vector_function) time_ = issue(pipe, line);
    }

    // Faults unless `address` is a multiple of `bytes`, a power of two.
    void align(Address address, int bytes) const {
        if (address & (bytes - 1)) misaligned(address, bytes);
    }

    // Returns whether any byte is undefined. Only then has `marks` been filled, with one mark for each byte.
    bool read(Address from, int64_t bytes, void* data, Mark* marks) const;

    // `marks` is null if all is defined. `enabled` has one bit for each byte, or is null for all: a byte whose bit is
    // 0 is not accessed and may lie anywhere.
    void write(Address to, int64_t bytes, const void* data, const Mark* marks, const uint64_t* enabled = nullptr) const;

    // Reads without copying. The result lasts until the next read; its marks are null if all is defined.
    struct Bytes {
        const uint8_t* data;
        const Mark* marks;
    };
    Bytes peek(Address from, int64_t bytes) const;

    void copy(Address to, Address from, int64_t bytes) const;

    // When this instruction was issued, by its pipe's clock.
    uint32_t time() const { return time_; }

    const Pipe pipe;
    const Line line;
    const char* const name;
    uint32_t newest_load = 0;  // for a register store: of the register and its mask
    int32_t subblock;          // whose UB is meant; the cube core sets it to reach either vector core
    bool atomic = false;       // accesses to global memory do not race with other atomic ones
    // If set, a write to global memory calls this in place of copying.
    void (*combine)(uint8_t* memory, const uint8_t* data, int64_t bytes) = nullptr;
    const bool is_scalar;  // made for pipe S. Inside a vector function it runs on pipe V all the same

private:
    [[noreturn]] void misaligned(Address address, int bytes) const;
    // Waits for what the pipe must, and advances its clock.
    static uint32_t issue(Pipe pipe, Line line);
    uint32_t time_ = 0;
};

// The kinds of access to UB that mem_bar tells apart, as bits.
enum Accesses : uint8_t { kVectorLoads = 1, kVectorStores = 2, kScalarLoads = 4, kScalarStores = 8 };

// Orders this vector function's accesses of the `earlier` kinds before those of the `later` kinds that follow.
void memory_barrier(int earlier, int later);

}  // namespace model
