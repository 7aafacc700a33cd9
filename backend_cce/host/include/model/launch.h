// The C interface by which a kernel is run. pypto_pro/runtime/model_interface.py mirrors it.
//
//     Status status;
//     pypto_launch(&kernel, &request, arguments, &status);
//     while (status.is_paused()) pypto_resume(&status);  // or pypto_abandon
//     ... status.output, status.findings ...
//     pypto_release(&status);
//
// A launch runs on a stack of its own, and pauses by returning. So during a pause the caller has its
// own stack, floating-point environment and handler of Ctrl-C. All these calls come from one thread.
#pragma once

#include "model/instruction.h"

namespace model {

struct Kernel {
    using Entry = void (*)(const uint64_t* slots);
    Entry cube, vector;  // either may be null
    // The kernel's machine code, which Ctrl-C takes away from it; null if it has no library of its own.
    const char *code_begin, *code_end;
    // For each slot, what the kernel may do with the memory behind it. Without this it runs on one thread.
    enum Use : uint8_t { kReads = 1, kWrites = 2 };
    const uint8_t* uses = nullptr;
};

struct Argument {
    // Listed tensors follow the kernel's slots. It finds their addresses in another argument.
    enum Kind : uint64_t { kScalar, kReadOnly, kWritable, kListed };
    Kind kind;
    uint64_t value;  // a scalar's bits, or an address on the host
    int64_t bytes;
    int64_t storage_offset = 0;  // in bytes, from the start of its allocation
    const char* name = "";       // it must outlive the launch
};

struct Request {
    enum Pauses : int64_t {
        kForSignals = 1,  // every 25 ms, on the process's main thread, for handlers that wait their turn
        kAtBreakpoints = 2,
        kAtInstructions = 4,
    };

    int64_t blocks;
    int64_t checking;
    int64_t cube_cores, vector_cores;  // how many the chip has
    int64_t threads;                   // how many of the host's it may use
    int64_t count;                     // of the arguments
    int64_t pauses = 0;
    events::Listener* listener = nullptr;
    int64_t skips_products = 0;  // the cube does no arithmetic, for a caller that reads no result

    bool wants_instructions() const { return listener || pauses & (kAtBreakpoints | kAtInstructions); }
};

struct NoteView {
    Line line;
    const char* message;
};

struct FindingView {
    const char *kind, *message, *help;
    Line line;
    bool is_fault, is_mild;
    int64_t count;
    const NoteView* notes;
    int64_t note_count;
};

// What came of sharing a launch's blocks among threads. If it was undone, the launch then ran on one.
enum class Sharing : int32_t { kNotTried, kKept, kUndone };

struct Run;

// What it points to lasts until the next call that is given it.
struct Status {
    enum State : int32_t {
        kFinished,          // perhaps by a fault
        kInterrupted,       // by Ctrl-C, which the caller should raise again, or by pypto_abandon
        kRefused,           // another launch is paused
        kPausedForSignals,  // other threads of the launch may be running
        kPausedAtInstruction,
    };

    State state = kFinished;
    Sharing sharing = Sharing::kNotTried;
    const events::Instruction* instruction = nullptr;  // that comes next, if it is paused at one
    const char* output = nullptr;                      // all that was printed, then or at the end
    int64_t output_bytes = 0;
    const FindingView* findings = nullptr;  // at the end
    int64_t finding_count = 0;
    Run* run = nullptr;  // null if there is nothing to release

    bool is_paused() const { return state >= kPausedForSignals; }
};

extern "C" {

// Runs until the launch ends or pauses. There is one chip, so threads must take turns.
void pypto_launch(const Kernel* kernel, const Request* request, const Argument* arguments, Status* status);

// These two do nothing unless it is paused. Tensors keep what an abandoned launch has written.
void pypto_resume(Status* status);
void pypto_abandon(Status* status);

// Abandons the launch if need be, and frees what `status` points to.
void pypto_release(Status* status);

// Copies on-chip memory of the block that is paused at an instruction, and a mark for each byte, which is 0
// unless the byte is known to be undefined. `subblock` chooses a UB. Returns false if there are no such bytes.
bool pypto_read(const Status* status, Space space, int32_t subblock, int64_t offset, int64_t bytes, uint8_t* data,
                Mark* marks);
}

}  // namespace model
