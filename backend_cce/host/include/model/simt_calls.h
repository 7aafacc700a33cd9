// What the built-ins of simt.h ask of the runtime. A scalar travels as its type and the low bytes of a word.
#pragma once

#include "model/math_names.h"

namespace model::simt {

inline constexpr int kWarpSize = 32;

struct Triple {
    uint32_t x = 1, y = 1, z = 1;
};

// Of the running thread.
struct Identity {
    Triple thread, threads, block, blocks;
    int32_t lane;
};
const Identity& identity();

// Runs `body(closure)` once for each thread.
void launch(Triple threads, void (*body)(const void* closure), const void* closure, Line line);
void barrier(Line line);
void fence(bool reaches_other_blocks);

enum class Atomic { Add, Sub, Max, Min, And, Or, Xor, Exchange, CompareAndSwap, Increment, Decrement };

// What an atomic operation makes of the `old` value.
uint64_t updated(Atomic how, Type type, uint64_t old, uint64_t value, uint64_t compare);

uint64_t read(Address from, Type type, Line line);
void write(Address to, Type type, uint64_t value, Line line);
// Returns the old value.
uint64_t update(Atomic how, Address at, Type type, uint64_t value, uint64_t compare, Line line);

enum class Collective { Rejoin, Ballot, All, Any, Add, Max, Min, Shuffle, Up, Down, Butterfly };

// One lane's part in a warp operation.
struct Offer {
    Collective kind;
    Line line;
    Type type = Type::U32;
    uint64_t value = 0;
    uint32_t partner = 0;  // of a shuffle: the lane, or the distance to it
    int32_t width = kWarpSize;
};
uint64_t join_warp(const Offer& offer);

uint64_t convert(Type to, Type from, uint64_t value, Round round, bool saturate);
uint64_t compute(Math op, Type type, uint64_t a, uint64_t b = 0, uint64_t c = 0);
float to_whole(float value, Round round);

}  // namespace model::simt
