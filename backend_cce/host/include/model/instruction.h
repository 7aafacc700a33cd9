// What a core says of each instruction, just before it carries it out.
//
// Instructions that the model's library defines report whenever somebody listens. Those that these
// headers define report only in a kernel that is compiled with MODEL_REPORTS, so others pay nothing.
#pragma once

#include "model/registers.h"

template <typename T>
struct RegTensor;
struct MaskReg;

// An optimised build can keep a register in the host's only if no call gets its address. So it reports a number in
// place of that, and inlines all that is given the register.
#if defined(MODEL_REPORTS) && defined(MODEL_INLINE_INSTRUCTIONS)
#define MODEL_NUMBERS_REGISTERS
#define MODEL_REPORTING MODEL_INLINE
#else
#define MODEL_REPORTING inline
#endif

namespace model {

enum class Pipe : uint8_t { S, V, M, MTE1, MTE2, MTE3, FIX };

struct TileData;
struct TensorData;

namespace vec {
struct Unaligned;
}

namespace events {

// Stands for the type of whatever has no elements, such as a mask or a flag.
inline constexpr Type kNoType = Type::Bool;

struct Operand {
    enum Kind : uint8_t { kRegister, kMask, kUnalign, kMemory, kTile, kTensor, kNumber, kVariable };
    enum Role : uint8_t { kRead = 1, kWritten = 2, kUpdated = kRead | kWritten };

    Kind kind;
    Role role = kRead;
    Type type = kNoType;
    Space space = Space::UB;  // of memory, a tile or a tensor
    // A number; a byte of `space`; or an address on the host, for global memory, a variable and any
    // kind of register. That address, or the number that stands for it, is the register's identity until its vector
    // function ends.
    int64_t value = 0;
    int64_t bytes = 0;           // of a tile, those of its valid part
    const char* name = nullptr;  // of a number, a variable, or the argument that is accessed
    int32_t shape[2] = {};       // of a tile, as declared
    int32_t valid_shape[2] = {};
    const void* description = nullptr;  // a tile's TileData, a tensor's TensorData, or see with_lanes
};

// The names in brackets are those of the numbers among the operands.
enum class Category : uint8_t {
    // An intrinsic of a vector function. Loads and stores have a memory operand [distribution, width,
    // stride]. A gather or scatter has its index register last but for the mask.
    Vector,
    // Not an instruction: the kernel's C++ has assigned one register or mask to another.
    Assignment,
    // "vf_begin" and "vf_end".
    Scope,
    // One of PTO's operations on Vec tiles.
    Tile,
    // Its path is from the second operand's space to the first's [rows, row_bytes]. In global memory
    // the rows are [stride] bytes apart; from an NCHW or NCDHW tensor, that holds within each of [lines, slices,
    // images], which are [line_stride, slice_stride, image_stride] apart. The fixpipe also has a [phase], and a [mode]
    // towards UB.
    Transfer,
    // The accumulator, the left and the right tile, then any bias and scales [m, k, n, phase, ctrl].
    Matmul,
    // An access to one element, to a cache line or to a special register [value].
    Scalar,
    // Flags [from, to, id], mutexes [id, mode], barriers [all] and cross-core signals [id, mode].
    // The id of a SYNCALL is its SyncCoreType.
    Sync,
    // A launch of [threads]. It comes before the scope that they run in, and they report only to hear_thread.
    Simt,
    // See pause_here.
    Breakpoint,
};

// Equal names mostly have one address, and others mostly differ at once.
MODEL_INLINE bool is_same_name(const char* a, const char* b) {
    return a == b || (a[0] == b[0] && !__builtin_strcmp(a, b));
}

// It and its operands last only as long as the report does, but opcodes and names outlive the launch.
struct Instruction {
    const char* opcode;  // the vendor's name, such as "vadd" or "TLOAD"
    Line line;
    Category category;
    Pipe pipe;
    Type type;  // of the first operand that has one; for a matmul, of the left tile
    bool is_cube;
    int32_t block, subblock;
    int64_t bytes;  // that it moves, or else those of its first operand
    const Operand* operands;
    int64_t count;

    // The number of that name among the operands.
    int64_t number(const char* name, int64_t otherwise = 0) const {
        for (const Operand* operand = operands; operand < operands + count; ++operand) {
            if (operand->kind == Operand::kNumber && is_same_name(operand->name, name)) return operand->value;
        }
        return otherwise;
    }
};

enum class LoopEvent : uint8_t { Start, Trip, End };

// Hears the instructions of a launch, those of each core in program order.
class Listener {
public:
    enum Reply { kGoOn, kPause };
    virtual Reply hear(const Instruction& instruction) = 0;
    // Of a `for` loop of the kernel; see model/loops.h. Returning true spares the listener the vector intrinsics
    // that follow, until the next such event or the end of the vector function.
    virtual bool hear_loop(LoopEvent, Line) { return false; }
    // The vector function that has just begun executes the same instructions, on the same addresses, whenever its
    // inputs are these; see model/inputs.h. Returning true spares the listener its intrinsics and its loops.
    virtual bool hear_inputs(const int64_t* /* words */, int /* count */) { return false; }
    // A SIMT thread accesses one element.
    virtual void hear_thread(int /* thread */, const Operand& /* memory */, Line) {}

    // A launch shares its blocks among threads only if this gives it a listener for each. Afterwards it says
    // whether what they heard counts. If not, the launch runs again on one thread.
    virtual Listener* fork() { return nullptr; }
    virtual void join(bool /* is_kept */) {}

protected:
    ~Listener() = default;
};

Operand operand(const Register& reg, Type type);
Operand operand(const Mask& mask);
Operand numbered(Operand::Kind kind, Type type, int number);
Operand operand(const vec::Unaligned& state);
Operand operand(const TileData& tile);
Operand operand(const TensorData& tensor);
Operand memory(Address address, int64_t bytes);

inline Operand number(const char* name, int64_t value) {
    return {Operand::kNumber, Operand::kRead, kNoType, Space::UB, value, 0, name};
}

inline Operand operand(const Operand& made) { return made; }

#ifdef MODEL_NUMBERS_REGISTERS
MODEL_INLINE Operand operand(const MaskReg& mask);

template <typename T>
MODEL_INLINE Operand operand(const RegTensor<T>& reg) {
    return numbered(Operand::kRegister, type_of<T>, reg.number);
}
#else
template <typename T>
Operand operand(const RegTensor<T>& reg) {
    return operand(reg, type_of<T>);
}
#endif

// A register or a mask whose contents the listener may need.
template <typename T>
MODEL_REPORTING Operand with_lanes(const T& reg) {
    Operand made = operand(reg);
    made.description = &reg;
    return made;
}

// A tile that an operation may go without. A null one is left out of the report.
Operand operand(const TileData* tile);

template <typename T>
Operand variable(const char* name, const T& value) {
    return {Operand::kVariable, Operand::kRead, type_of<T>, Space::UB, (int64_t)&value, sizeof value, name};
}

Operand with_role(Operand operand, Operand::Role role);

template <typename T>
MODEL_REPORTING Operand writes(const T& target) {
    return with_role(operand(target), Operand::kWritten);
}

template <typename T>
MODEL_REPORTING Operand updates(const T& target) {
    return with_role(operand(target), Operand::kUpdated);
}

// Every report comes through here. An unknown line stands for that of the report before.
void report_list(Category category, Pipe pipe, const char* opcode, Line line, Operand* operands, int count);

template <typename... Given>
MODEL_REPORTING void report(Category category, Pipe pipe, const char* opcode, Line line, const Given&... given) {
    Operand operands[sizeof...(given) + 1] = {operand(given)...};
    report_list(category, pipe, opcode, line, operands, sizeof...(given));
}

void report_loop(LoopEvent event, Line line);
void report_input_words(const int64_t* words, int count);

// What the listener has asked to be spared.
extern __thread bool is_muted __attribute__((tls_model("initial-exec")));
extern __thread bool are_loops_muted __attribute__((tls_model("initial-exec")));

struct Loop {
    MODEL_INLINE explicit Loop(Line given) : line(given) { tell(LoopEvent::Start); }
    MODEL_INLINE void begin_trip() const { tell(LoopEvent::Trip); }
    MODEL_INLINE ~Loop() { tell(LoopEvent::End); }

    MODEL_INLINE void tell(LoopEvent event) const {
        if (__builtin_expect(!are_loops_muted, false)) report_loop(event, line);
    }

    const Line line;
};

// A kernel calls this to pause the launch, if its caller takes such pauses, and to show it these values.
template <typename... Given>
void pause_here(Line line, const Given&... given) {
    report(Category::Breakpoint, Pipe::S, "breakpoint", line, given...);
}

}  // namespace events
}  // namespace model

// For the body of an instruction that has a MODEL_LINE. The operands follow its name.
#ifdef MODEL_REPORTS
#define MODEL_REPORT(category, opcode, ...)                                                  \
    do {                                                                                     \
        using namespace ::model::events;                                                     \
        if (Category::category != Category::Tile && __builtin_expect(is_muted, true)) break; \
        report(Category::category, ::model::Pipe::V, #opcode, line, __VA_ARGS__);            \
    } while (false)
#else
#define MODEL_REPORT(...)
#endif
