// Runs threads in order, a warp at a time, each until it has to wait. A thread keeps a fiber only while it waits, so a
// function that never does is a plain loop on one.
#include <optional>
#include <utility>

#include "machine/workers.h"
#include "team.h"

namespace model::simt {
namespace {

constexpr size_t kStackBytes = 256 << 10;

Team* running_team;

Fiber* take_fiber() {
    static auto& all = *new std::vector<std::unique_ptr<Fiber>>;  // never freed: a launch may outlive main
    Launch& launch = this_launch();
    if (launch.idle_thread_fibers.empty()) {
        if (launch.thread_fibers == all.size()) all.push_back(std::make_unique<Fiber>(kStackBytes));
        return all[launch.thread_fibers++].get();
    }
    Fiber* fiber = launch.idle_thread_fibers.back();
    launch.idle_thread_fibers.pop_back();
    return fiber;
}

void select(Team& team, int number) {
    const Triple& extent = team.identity.threads;
    team.running = number;
    team.races->select(number);
    team.identity.thread = {number % extent.x, number / extent.x % extent.y, number / extent.x / extent.y};
    team.identity.lane = number % kWarpSize;
}

bool is_fresh(const Thread& thread) { return thread.state == Thread::kReady && !thread.fiber; }

// Goes on to the rest of the warp, for as long as they have not begun.
void thread_main() {
    Team& team = *running_team;
    try {
        while (true) {
            team.body(team.closure);
            team.thread().state = Thread::kFinished;
            const size_t next = team.running + 1;
            if (next % kWarpSize == 0 || next == team.threads.size() || !is_fresh(team.threads[next])) return;
            select(team, int(next));
        }
    } catch (...) {
        team.failure = std::current_exception();
    }
}

void run_thread(Team& team, int number) {
    select(team, number);
    team.fiber = team.thread().fiber;
    if (!team.fiber) (team.fiber = take_fiber())->start(thread_main);
    team.fiber->resume();
    if (team.fiber->finished()) this_launch().idle_thread_fibers.push_back(team.fiber);
    if (team.failure) std::rethrow_exception(team.failure);
}

// Guess: lanes that have parted come together again as early as they can. The code is structured, and a loop's lanes
// wait for one another at its last line, so that means letting the lanes at the lowest line go first.
uint32_t next_group(const Thread* lanes, int count) {
    uint32_t group = 0;
    Line lowest = Line(INT32_MAX);
    for (int lane = 0; lane < count; ++lane) {
        if (lanes[lane].state == Thread::kPaused) return 0;
        if (lanes[lane].state != Thread::kInWarp || lanes[lane].offer.line > lowest) continue;
        group = (lanes[lane].offer.line == lowest ? group : 0) | 1u << lane;
        lowest = lanes[lane].offer.line;
    }
    return group;
}

void run_warp(Team& team, int first) {
    Thread* lanes = &team.threads[first];
    const int count = std::min<int>(kWarpSize, team.threads.size() - first);
    while (true) {
        for (int lane = 0; lane < count; ++lane) {
            if (lanes[lane].state == Thread::kReady) run_thread(team, first + lane);
        }
        const uint32_t group = next_group(lanes, count);
        if (!group) return;
        if (lanes[__builtin_ctz(group)].offer.kind != Collective::Rejoin) team.races->pass_warp_operation(first, group);
        answer(lanes, group);
    }
}

int release(Team& team, Thread::State state) {
    int count = 0;
    for (Thread& thread : team.threads) {
        if (thread.state != state) continue;
        thread.state = Thread::kReady;
        ++count;
    }
    return count;
}

// Every thread has finished or waits at a barrier.
void check_barrier(const Team& team, Line line) {
    const auto is_here = [&](const Thread& t) { return t.state == Thread::kAtBarrier && t.offer.line == line; };
    const auto missing = std::find_if_not(team.threads.begin(), team.threads.end(), is_here);
    if (missing == team.threads.end()) return;
    const bool has_ended = missing->state == Thread::kFinished;
    const long number = missing - team.threads.begin();
    Details details = {format("the kernel hangs: %ld of %zu threads wait at this barrier, but thread %ld %s",
                              std::count_if(team.threads.begin(), team.threads.end(), is_here), team.threads.size(),
                              number, has_ended ? "has ended" : "waits at another"),
                       "every thread of a launch must reach each pl.simt.syncthreads equally often"};
    if (!has_ended) details.notes.push_back({missing->offer.line, format("thread %ld waits here", number)});
    fault("deadlock", line, details);
}

// The threads that are not paused can only be waiting for those that are.
void wait_if_all_spin(const Team& team) {
    const Thread* first = nullptr;
    for (const Thread& thread : team.threads) {
        if (thread.state != Thread::kPaused) continue;
        if (!first) first = &thread;
        if (!thread.spins_in || !(thread.spins_in == first->spins_in)) return;
    }
    if (first && *first->spins_in == Surroundings::of(this_core()))
        wait_for_change(*first->spins_in, first->offer.line);
}

void run(Team& team) {
    while (true) {
        running_team = &team;
        for (size_t first = 0; first < team.threads.size(); first += kWarpSize) run_warp(team, int(first));
        if (!team.recording.is_replaying()) wait_if_all_spin(team);
        if (release(team, Thread::kPaused)) {
            // They may be waiting for another block.
            if (!team.recording.is_replaying()) this_core().fiber.yield();
            continue;
        }
        const auto waiting = std::find_if(team.threads.begin(), team.threads.end(),
                                          [](const Thread& thread) { return thread.state == Thread::kAtBarrier; });
        if (waiting == team.threads.end()) return;
        check_barrier(team, waiting->offer.line);
        release(team, Thread::kAtBarrier);
        team.races->pass_barrier();
    }
}

// Runs a fresh team again with other garbage. Returns the line at which that makes a difference, if it does.
std::optional<Line> replay(Team team, Recording::Garbage garbage) {
    Launch& launch = this_launch();
    const std::vector<Finding> findings = launch.findings;
    const size_t printed = launch.output.size();
    std::optional<Line> difference;
    team.recording.start_replay(garbage);
    const bool was_listening = std::exchange(events::is_listening, false);  // probes have been passed once
    try {
        run(team);
        if (!team.recording.is_at_end()) difference = Line::Unknown;
    } catch (const Recording::Diverged& diverged) {
        difference = diverged.line;
    } catch (const Stop&) {
        difference = launch.findings.back().line;
    }
    for (const Thread& thread : team.threads) {
        if (thread.fiber && !thread.fiber->finished() && thread.state != Thread::kFinished)
            launch.idle_thread_fibers.push_back(thread.fiber);
    }
    events::is_listening = was_listening;
    launch.findings = findings;
    launch.output.resize(printed);
    return difference;
}

void check_garbage(const Team& fresh) {
    const Line shuffle = fresh.recording.shuffle();
    if (!fresh.recording.is_complete()) return report_inactive_lane(shuffle, Line::Unknown);
    for (const Recording::Garbage garbage : {Recording::kHighest, Recording::kLowest}) {
        if (const std::optional<Line> use = replay(fresh, garbage)) return report_inactive_lane(shuffle, *use);
    }
}

}  // namespace

Team& team() { return *running_team; }

void Team::wait(Thread::State state) {
    thread().state = state;
    thread().fiber = fiber;
    if (state == Thread::kPaused) {
        thread().polls = 0;
    } else {
        ++this_launch().changes;  // what a thread does next can depend on the variables of those that it meets
    }
    fiber->yield();
}

void Team::spin(const Surroundings& surroundings, Line line) {
    thread().spins_in = surroundings;
    thread().offer.line = line;
    if (checking()) recording.record_pause(running);
    wait(Thread::kPaused);
}

void Team::replay_spin() {
    if (recording.replay_pause(running)) wait(Thread::kPaused);
}

const Identity& identity() { return team().identity; }

void launch(Triple threads, void (*body)(const void*), const void* closure, Line line) {
    need_order();
    if (events::is_listening) {
        const int64_t count = threads.x * threads.y * threads.z;
        events::report(events::Category::Simt, Pipe::V, "simt_launch", line, events::number("threads", count));
    }
    const VectorScope on_pipe_v(line);
    if (on_pipe_v.turn == Turn::Queued) return;
    // Guess: both vector cores of a mixed kernel's block have its number.
    const Triple block = {uint32_t(core().block), 0, 0}, blocks = {uint32_t(this_launch().request.blocks), 1, 1};
    Recording recording;
    const auto fresh_team = [&] {
        const size_t count = threads.x * threads.y * threads.z;
        return Team{body, closure, std::vector<Thread>(count), recording, {{}, threads, block, blocks, 0}};
    };
    Team team = fresh_team();
    run(team);
    if (checking() && recording.shuffle() != Line::Unknown) check_garbage(fresh_team());
    team.races->end();
}

void barrier(Line line) {
    reach(line);
    team().thread().offer.line = line;
    team().wait(Thread::kAtBarrier);
}

void fence(bool reaches_other_blocks) {
    team().races->pass_fence(team().running, reaches_other_blocks);
    if (checking() && reaches_other_blocks) team().ops.clear();  // so that later accesses get later times
}

uint64_t join_warp(const Offer& offer) {
    Thread& thread = team().thread();
    thread.offer = offer;
    team().wait(Thread::kInWarp);
    return thread.answer;
}

}  // namespace model::simt
