// The threads of one SIMT launch.
#pragma once

#include <exception>
#include <optional>

#include "machine/chip.h"
#include "machine/spinning.h"
#include "model/simt_calls.h"
#include "simt/races.h"
#include "simt/replay.h"

namespace model::simt {

struct Thread {
    enum State { kReady, kPaused, kInWarp, kAtBarrier, kFinished };
    State state = kReady;
    Fiber* fiber = nullptr;  // once it has had to wait
    Offer offer = {};        // what it waits in; a barrier has only a line
    uint64_t answer = 0;
    int polls = 0;  // how much it has looked at memory since it last changed any, or paused
    Address polled = 0;
    std::optional<Surroundings> spins_in = {};  // its loop goes on for as long as they last
};

struct Team {
    Thread& thread() { return threads[running]; }
    // Stops the running thread until the scheduler makes it ready again.
    void wait(Thread::State state);
    // Pauses the running thread, whose loop at `line` repeats itself. A replay pauses where the first run did.
    void spin(const Surroundings& surroundings, Line line);
    void replay_spin();

    void (*body)(const void*);
    const void* closure;
    std::vector<Thread> threads;
    Recording& recording;
    Identity identity = {};
    int running = 0;
    Fiber* fiber = nullptr;  // the running thread's
    std::exception_ptr failure = nullptr;

    // One for each line and kind of access, so that the checker sees whole runs of elements.
    std::map<std::pair<Line, uintptr_t>, Op> ops = {};
    std::shared_ptr<RaceChecker> races = std::make_shared<RaceChecker>(threads.size());
};

// The one that is running.
Team& team();

// Carries out the operation that the `active` lanes wait in, and gives each its answer.
void answer(Thread* lanes, uint32_t active);

}  // namespace model::simt
