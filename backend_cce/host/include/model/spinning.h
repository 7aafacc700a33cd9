// The markers of a `while` loop that reads memory, and so may wait for ever. See src/machine/spinning.cpp.
#pragma once

#include "model/types.h"

namespace model {

// One run of such a loop, and the sample of its state that later ones are compared with.
struct LoopWatch {
    static constexpr uint32_t kTripsPerSample = 64;

    uint32_t trips = 0;
    uint64_t age = 0, lifetime = 0;  // of the sample, in samples
    uint64_t changes = 0, variables = 0, memories = 0;
    bool has_memories = false;
};

uint64_t digest(uint64_t seed, const void* data, int64_t bytes);

template <typename... Values>
uint64_t digest_of(const Values&... values) {
    uint64_t result = 0;
    ((result = digest(result, &values, sizeof values)), ...);
    return result;
}

void sample_loop(LoopWatch& watch, uint64_t variables, Line line);

}  // namespace model

// Accessors of pypto_pro.h.
#define PYPTO_WATCH_LOOP(watch) ::model::LoopWatch watch
#define PYPTO_WATCH_TRIP(watch, variables)                        \
    if (++watch.trips % ::model::LoopWatch::kTripsPerSample == 0) \
    ::model::sample_loop(watch, ::model::digest_of variables, ::model::Line(__LINE__))
