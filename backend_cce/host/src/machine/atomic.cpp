// Stores that combine with what global memory holds.
#include "numbers/formats.h"
#include "tile/transfer.h"

namespace model {
namespace {

// By the fields of CTRL, where type 0 is off.
constexpr Type kTypes[] = {Type::Bool, Type::F32, Type::F16, Type::S16, Type::S32, Type::S8, Type::BF16};
constexpr const char* kTypeNames[] = {"", "FP32", "FP16", "INT16", "INT32", "INT8", "BF16"};
constexpr Math kOperations[] = {Math::Add, Math::Max, Math::Min};

size_t type_field() { return core().ctrl >> 6 & 7; }
size_t operation_field() { return core().ctrl >> 9 & 3; }

// CTRL bit 48 saturates FP16. Guess: bit 53 is for the vector unit alone, so integers wrap.
void combine(uint8_t* memory, const uint8_t* data, int64_t bytes) {
    const Type type = kTypes[type_field()];
    const bool saturate = type == Type::F16 && Control{core().ctrl}.saturates_floats();
    compute(kOperations[operation_field()], type, saturate, bytes / size_of(type), memory, memory, data);
}

// A sum has the same bits with a sign or without.
bool suits(Type stored) {
    const Type type = kTypes[type_field()];
    const bool adds_integers = kOperations[operation_field()] == Math::Add && is_integer(type) && is_integer(stored);
    return adds_integers ? size_of(type) == size_of(stored) : type == stored;
}

}  // namespace

void apply_atomic_mode(Op& op, Type stored) {
    if (!type_field()) return;
    if (type_field() >= std::size(kTypes) || operation_field() >= std::size(kOperations)) {
        fault("bad-transfer", op.line,
              {format("CTRL asks for atomic type %zu and operation %zu at this store", type_field(), operation_field()),
               "bits 6 to 8 take 0 to 6, and bits 9 to 10 take 0 to 2"});
    }
    if (!suits(stored)) {
        warn("atomic-dtype", op.line, [&] {
            return Details{format("CTRL makes this store an atomic one of %s, but the tensor has another dtype",
                                  kTypeNames[type_field()]),
                           "set bits 6 to 8 for the tensor's dtype, or to 0 for a plain store"};
        });
    }
    op.atomic = true;
    op.combine = combine;
}

}  // namespace model
