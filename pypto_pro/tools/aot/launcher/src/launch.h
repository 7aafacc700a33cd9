// What the generated tables say of each kernel, and what a target does with it.
#pragma once

#include <atomic>

#include "pypto_pro_launch.h"

// Two libraries in one program must each use their own copy of these.
#pragma GCC visibility push(hidden)
namespace pypto_pro::detail {

constexpr int64_t kDynamic = -1;

// The dtype of an integer parameter, or of a pointer's elements.
struct DataType {
    enum Family { kSigned, kUnsigned, kFloat };
    const char* name = nullptr;  // null if any argument will do
    size_t bytes = 0;
    Family family = kUnsigned;
};

struct Parameter {
    enum Kind { kScalar, kPointer, kTensor, kTiling };
    const char* name;
    Kind kind;
    bool may_be_null;
    std::vector<int64_t> shape;
    DataType dtype = {};
    bool takes_unsigned_bits = false;  // an int32 that becomes a `scale=`, and so holds the bits of a float
    bool is_nz = false;
};

// The Python line that one line of kernel.cpp came from.
struct Origin {
    int cpp_line;
    const char* file;
    int line, column;
    const char* text;
    const char* directives;  // of `# pypto:` comments, as " ignore:race error:undefined-data "
};

// A kernel, compiled for one tiling key.
struct Variant {
    uint64_t key;
    const char* library;
    bool has_cube, has_vector, syncs_blocks;
    const Origin* origins;  // they end with the kernel's `def`, whose cpp_line is 0
    mutable std::atomic<void*> entry{};
    mutable std::atomic<bool> needs_order{};  // the model had to undo sharing its blocks among threads

    const Origin& origin(int cpp_line) const;
    Place place(int cpp_line) const;
    // Loads a file from the folder of the library that the program links.
    void* open(const char* file) const;
    // The symbol of its library, which is loaded at the first launch.
    void* load(const char* symbol) const;
    [[noreturn]] void refuse(const char* kind, std::string message, std::string help = "") const;
};

// An axis that is declared with a pl.Dim.
struct NamedAxis {
    const char* name;
    size_t parameter, axis;
    int64_t max;
};

struct Kernel {
    const char* name;
    std::vector<Parameter> parameters;
    std::vector<const Variant*> variants;
    // Calls `call_kernel` of an NPU variant, which has a parameter for each slot.
    void (*call)(void* entry, uint32_t blocks, void* stream, const uint64_t* slots);
    std::vector<NamedAxis> named_axes;
};

// Checks the arguments, and runs the variant for `key`.
void run(const Kernel& kernel, const Launch& launch, uint64_t key, std::vector<Argument> arguments);

// Each target defines this. After an argument for each parameter come the tensors' dynamic extents.
void start(const Kernel& kernel, const Variant& variant, const Launch& launch, const std::vector<Argument>& arguments);

}  // namespace pypto_pro::detail
#pragma GCC visibility pop
