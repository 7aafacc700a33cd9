// The threads of one SIMT launch.
#pragma once

#include <array>
#include <exception>
#include <unordered_map>

#include "chip.h"
#include "model/simt_calls.h"

namespace model::simt {

// Counts the launch's accesses to memory.
using Step = uint64_t;

struct Thread {
    enum State { kReady, kPaused, kInWarp, kAtBarrier, kFinished };
    State state = kReady;
    Fiber* fiber = nullptr;  // once it has had to wait
    Offer offer = {};        // what it waits in; a barrier has only a line
    uint64_t answer = 0;
    Step fenced = 0;  // when it last passed a fence
    int polls = 0;    // how much it has looked at memory since it last changed any, or paused
    Address polled = 0;
};

// One access to an element.
struct Visit {
    Step step;
    Line line;
    int16_t thread;
    bool atomic;
};

// For an element, the latest read and write, and for each the latest before it by another thread.
struct Visits {
    Visit reads[2], writes[2];
    uint64_t value;
};

struct Team {
    Thread& thread() { return threads[running]; }
    // Stops the running thread until the scheduler makes it ready again.
    void wait(Thread::State state);

    void (*body)(const void*);
    const void* closure;
    std::vector<Thread> threads;
    Identity identity = {};
    int running = 0;
    Fiber* fiber = nullptr;  // the running thread's
    std::exception_ptr failure = nullptr;

    // One for each line and kind of access, so that the checker sees whole runs of elements.
    std::map<std::pair<Line, uintptr_t>, Op> ops = {};
    Step step = 0;
    Step met = 0;                      // at the latest barrier
    std::vector<Step> warps_met = {};  // at each warp's latest operation
    static constexpr size_t kPage = 64;
    std::unordered_map<uint64_t, std::array<Visits, kPage>> visits = {};
};

// The one that is running.
Team& team();

// Carries out the operation that the `active` lanes wait in, and gives each its answer.
void answer(Thread* lanes, uint32_t active);

}  // namespace model::simt
