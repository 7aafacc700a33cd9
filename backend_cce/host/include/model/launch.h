// How Python starts a kernel. pypto_pro/runtime/cpu.py packs these.
#pragma once

#include "model/types.h"

namespace model {

struct Kernel {
    using Half = void (*)(const uint64_t* slots);
    Half cube, vector;  // either may be null
    // The kernel's machine code, which Ctrl-C takes away from it; null if it has no library of its own.
    const char *code_begin, *code_end;
    // For each slot, what the kernel may do with the memory behind it. Without this it runs on one thread.
    enum Use : uint8_t { kReads = 1, kWrites = 2 };
    const uint8_t* uses = nullptr;
};

struct Argument {
    enum Kind : uint64_t { kScalar, kReadOnly, kWritable };
    Kind kind;
    uint64_t value;  // a scalar's bits, or an address on the host
    int64_t bytes;
    int64_t storage_offset = 0;  // in bytes, from the start of its allocation
};

struct Request {
    int64_t blocks;
    int64_t checking;
    int64_t cube_cores, vector_cores;  // how many the chip has
    int64_t threads;                   // how many of the host's it may use
    int64_t count;                     // of the arguments, which follow

    const Argument* arguments() const { return reinterpret_cast<const Argument*>(this + 1); }
};

// What came of sharing a launch's blocks among threads. If it was undone, the launch then ran on one.
enum class Sharing : int { kNotTried, kKept, kUndone };

// Runs a launch; only one may run at a time. `names` are those of the arguments. Returns null if there is nothing to
// say, or JSON that lasts until the next launch: {"output", "interrupted", "findings"}.
extern "C" const char* pypto_launch(const Kernel* kernel, const Request* request, const char* const* names);

// Of the latest launch.
extern "C" Sharing pypto_sharing();

}  // namespace model
