// The running core's special registers and counters. It needs no system header, since an optimised kernel includes it.
#pragma once

#include "model/registers.h"

namespace model {

// What the last storing squeeze left for the store that must follow it.
struct Squeezed {
    int32_t bytes = -1;  // negative if there is none
    Mark mark = 0;
};

// The position of an address in its memory space, or in its tensor.
MODEL_INLINE int64_t offset_of(Address address) { return int64_t(address << 16) >> 16; }

inline constexpr int kPageBytes = 4096;

// The pages of a core's UB that its registers can be loaded from and stored to with no further check. In checked mode
// there are none.
struct OpenPages {
    uint8_t* data = nullptr;
    uint64_t pages = 0;  // one bit each

    // Where `bytes` bytes, at most a page, lie on the host; or null.
    MODEL_INLINE uint8_t* find(Address address, int bytes) const {
        const uint64_t first = offset_of(address), last = first + bytes - 1;
        if ((first | last) >= 64 * kPageBytes) return nullptr;
        const bool is_open = (pages >> (first / kPageBytes)) & (pages >> (last / kPageBytes)) & 1;
        return is_open ? data + first : nullptr;
    }

    // The same for a whole register, whose address must also be aligned. It takes fewer instructions.
    MODEL_INLINE bool has_register(Address address) const {
        constexpr uint64_t kOffsetBits = (uint64_t{1} << 48) - 1, kAlignedInReach = 64 * kPageBytes - 32;
        if (address & kOffsetBits & ~kAlignedInReach) return false;
        const uint32_t first = uint32_t(address), last = first + kRegisterBytes - 1;
        // UB ends before page 63, so an access that passes page 63 starts in a closed one.
        return (pages >> (first / kPageBytes)) & (pages >> (last / kPageBytes % 64)) & 1;
    }
};

struct Buffers;

struct CoreState {
    bool checking;  // false in fast mode
    bool is_cube;
    int32_t block;
    int32_t subblock;  // which of a block's two vector cores; otherwise 0
    uint64_t ctrl;
    int64_t ar;    // the byte count behind squeeze
    Mark ar_mark;  // it is stale until it is cleared
    Squeezed squeezed;
    uint64_t vector_mask[2];  // low word first
    bool in_vector_function;
    Line line;             // of the latest instruction
    int64_t instructions;  // how many it has come to, in all launches
    OpenPages open_ub;
    Buffers* buffers;

    bool ctrl_bit(int bit) const { return ctrl >> bit & 1; }
};

extern __thread CoreState* running_core __attribute__((tls_model("initial-exec")));
MODEL_INLINE CoreState& core() { return *running_core; }
inline bool checking() { return core().checking; }

}  // namespace model
