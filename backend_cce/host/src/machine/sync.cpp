// Order between the pipes of one core. Instructions run in program order; these only move the clocks that say what
// the chip would have guaranteed.
#include "machine/chip.h"
#include "machine/queues.h"

namespace model {
namespace {

constexpr int kFlagIds = 8;
constexpr size_t kMaxOutstanding = 16;

// The scalar unit issues all the other pipes' work, so they learn whatever it does.
void learn(Core& core, Pipe pipe, const Clock& clock) {
    if (!core.checking) return;
    if (pipe == Pipe::S) {
        for (PipeState& each : core.pipes) each.seen.join(clock);
    } else {
        core[pipe].seen.join(clock);
    }
}

void finish_first_wait(Core& core, Pipe pipe) {
    std::vector<Wait>& waits = core[pipe].waits;
    const Wait wait = waits.front();
    if (!wait.is_met()) {
        const Wait* earlier = first_obstacle(core);
        const Wait& cause = earlier ? *earlier : wait;
        wait_until({cause.line, cause.signal, false}, [&] { return wait.is_met(); });
    }
    waits.erase(waits.begin());
    // A set whose clock was not kept is covered by a later one.
    const auto posted = wait.signal->posted.lower_bound(wait.ticket);
    if (posted == wait.signal->posted.end()) return;
    learn(core, pipe, posted->second);
    if (posted->first == wait.ticket) wait.signal->posted.erase(posted);
}

Signal& flag(Core& core, pipe_t from, pipe_t to, event_t id, Line line) {
    return core.signal(Signal::kFlag, checked_id(id, kFlagIds, "event_id", line), checked_pipe(from, line),
                       checked_pipe(to, line));
}

Mutex& mutex_of(Core& core, int64_t id, Line line) {
    return core.mutexes[checked_id(id, std::size(core.mutexes), "mutex id", line)];
}

void report_flag(const char* opcode, Pipe pipe, const Signal& flag, Line line) {
    using namespace events;
    if (!is_listening) return;
    report(Category::Sync, pipe, opcode, line, number("from", int(flag.from)), number("to", int(flag.to)),
           number("id", flag.id));
}

void report_scope(const char* opcode, Line line) {
    if (events::is_listening) events::report(events::Category::Scope, Pipe::V, opcode, line);
}

// `earlier` and `later` are sets of Accesses. The fences are indexed by the positions of their bits.
void fence(Core& core, int earlier, int later) {
    PipeState& pipe = core[Pipe::V];
    pipe.published = pipe.now;
    for (int after = 0; after < 4; ++after) {
        for (int before = 0; before < 4; ++before) {
            const bool is_ordered = (later & (1 << after)) && (earlier & (1 << before));
            if (is_ordered) core.fences[after][before] = pipe.now;
        }
    }
}

}  // namespace

void Clock::join(const Clock& other) {
    if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
    for (size_t i = 0; i < other.times_.size(); ++i) times_[i] = std::max(times_[i], other.times_[i]);
}

Signal& Core::signal(Signal::Kind kind, int id, Pipe from, Pipe to) {
    const int key = kind << 16 | int(from) << 12 | int(to) << 8 | id;
    return signals.try_emplace(key, Signal{kind, id, from, to}).first->second;
}

Pipe checked_pipe(pipe_t pipe, Line line) {
    if (pipe == PIPE_ALL) fault("bad-sync", line, {"only a barrier can name all pipes", "name one pipe"});
    return pipe == PIPE_FIX ? Pipe::FIX : Pipe(pipe);
}

int checked_id(int64_t id, int limit, const char* what, Line line) {
    if (id < 0 || id >= limit) fault("bad-sync", line, {format("%s is %ld, but must be 0 to %d", what, id, limit - 1)});
    return int(id);
}

void publish(Core& core, Pipe pipe, Clock& clock) {
    settle(core, pipe);
    if (!core.checking) return;
    clock.join(core[pipe].seen);
    for (const Pipe each : {Pipe::S, pipe}) {
        core[each].published = core[each].now;
        clock.raise(core.pipe_id(each), core[each].now);
    }
    if (pipe == Pipe::S) clock.raise(core.scalar_store_id(), core[Pipe::S].now);
}

void post(Signal& signal, Clock clock, Line line) {
    if (signal.kind == Signal::kFlag && signal.posted.size() > kMaxOutstanding) {
        signal.posted.erase(std::prev(signal.posted.end()));
    }
    if (checking()) signal.posted[signal.sets] = std::move(clock);
    ++signal.sets;
    if (signal.kind != Signal::kFlag) ++this_launch().changes;
    signal.last_set = line;
}

void await(Core& core, Pipe pipe, Signal& signal, Line line) {
    std::vector<Wait>& waits = core[pipe].waits;
    waits.push_back({&signal, signal.waits++, line});
    if (signal.kind != Signal::kFlag) ++core.launch->changes;
    while (!waits.empty() && (pipe == Pipe::S || waits.front().is_met() || waits.size() > kMaxOutstanding)) {
        finish_first_wait(core, pipe);
    }
}

void settle(Core& core, Pipe pipe) {
    while (!core[pipe].waits.empty()) finish_first_wait(core, pipe);
}

void drain(Core& core) {
    for (int pipe = 0; pipe < kPipes; ++pipe) settle(core, Pipe(pipe));
    Clock all;
    for (int pipe = 0; pipe < kPipes; ++pipe) publish(core, Pipe(pipe), all);
    learn(core, Pipe::S, all);
}

std::string describe(const Signal& signal, const Core& core) {
    switch (signal.kind) {
        case Signal::kFlag:
            return format("event %d from pipe %s to pipe %s", signal.id, name_of(signal.from), name_of(signal.to));
        case Signal::kIntraBlock:
            return core.is_cube ? format("cross-core event %d from vector core %d", signal.id % 16, signal.id / 16)
                                : format("cross-core event %d from the cube core", signal.id);
        case Signal::kInterBlock:
            return format("cross-core event %d from the other %s cores", signal.id, core.is_cube ? "cube" : "vector");
        default:
            return "the other cores to reach sync_all";
    }
}

void report_leftovers(Core& core) {
    if (core.is_cube) report_full_accumulator();
    for (const auto& entry : core.signals) {
        const Signal& signal = entry.second;
        if (signal.sets <= signal.waits) continue;
        reach(signal.last_set);
        warn("unbalanced-flag", signal.last_set, [&] {
            return Details{
                format(
                    "%s is still set when the kernel ends (sets: %ld, waits: %ld), which can disturb the next kernel",
                    describe(signal, core).c_str(), signal.sets, signal.waits),
                "wait for it once for each time that it is set"};
        });
    }
    for (Mutex& mutex : core.mutexes) {
        if (!mutex.held) continue;
        reach(mutex.taken);
        warn("unbalanced-lock", mutex.taken, [&] {
            return Details{format("mutex %d is still locked when the kernel ends", int(&mutex - core.mutexes)),
                           format("unlock it on pipe %s", name_of(mutex.holder))};
        });
    }
}

VectorScope::VectorScope(Line line) : turn(take_turn(Pipe::V)) {
    Core& core = reach(line);
    core.vector_function_began = turn == Turn::Queued ? ~Time(0) : core[Pipe::V].now;
    if (turn == Turn::Queued) return;
    report_scope("vf_begin", line);
    settle(core, Pipe::V);
    core.in_vector_function = true;
    // Earlier vector functions have finished.
    if (core.checking) fence(core, ~0, ~0);
}

VectorScope::~VectorScope() {
    if (turn == Turn::Queued) return;
    report_scope("vf_end", Line::Unknown);
    core().in_vector_function = false;
    if (turn == Turn::Resumed) leave_resumed();
}

void memory_barrier(int earlier, int later) {
    if (checking()) fence(this_core(), earlier, later);
}

}  // namespace model

using namespace model;

void set_flag(pipe_t from, pipe_t to, event_t id, Line line) {
    Core& core = reach(line);
    Signal& signal = flag(core, from, to, id, line);
    MODEL_ISSUE(signal.from);
    report_flag("set_flag", signal.from, signal, line);
    if (signal.sets > signal.waits) {
        const auto details = [&] {
            return Details{describe(signal, core) + " is set again before it was waited for, which can hang the core",
                           "an event is one bit: wait for it in between, or use another event_id",
                           {{signal.last_set, "it was set here"}}};
        };
        warn("unbalanced-flag", line, details, signal.last_set);
    }
    Clock clock;
    publish(core, signal.from, clock);
    post(signal, std::move(clock), line);
    if (!core.queued.empty()) run_queued(core);
}

void wait_flag(pipe_t from, pipe_t to, event_t id, Line line) {
    Core& core = reach(line);
    Signal& signal = flag(core, from, to, id, line);
    MODEL_ISSUE(signal.to);
    report_flag("wait_flag", signal.to, signal, line);
    await(core, signal.to, signal, line);
}

void get_buf(pipe_t on, int64_t id, bool mode, Line line) {
    Core& core = reach(line);
    const Pipe pipe = checked_pipe(on, line);
    Mutex& mutex = mutex_of(core, id, line);
    MODEL_ISSUE(pipe, int(id));
    events::report_sync("get_buf", pipe, line, id, mode);
    if (mode) return;  // this kind does not wait
    if (mutex.held) {
        fault("deadlock", line,
              {format("the kernel hangs: pipe %s of %s waits for mutex %ld, which pipe %s holds", name_of(pipe),
                      describe_core(*core.launch, core.first_pipe_id, core.block).c_str(), id, name_of(mutex.holder)),
               "unlock it first; with auto_mutex, each operation locks the ids of its tiles by itself",
               {{mutex.taken, "it was locked here"}}});
    }
    // A mutex does not order a pipe after itself.
    if (mutex.releasers & ~(1 << int(pipe))) learn(core, pipe, mutex.released);
    mutex.held = true;
    mutex.holder = pipe;
    mutex.taken = line;
    mutex.releasers = 0;
}

void rls_buf(pipe_t on, int64_t id, bool mode, Line line) {
    Core& core = reach(line);
    const Pipe pipe = checked_pipe(on, line);
    Mutex& mutex = mutex_of(core, id, line);
    MODEL_ISSUE(pipe, int(id));
    events::report_sync("rls_buf", pipe, line, id, mode);
    const bool holds_it = mutex.held && mutex.holder == pipe;
    if (mode ? holds_it : !holds_it) {
        warn("unbalanced-lock", line, [&] {
            Details details = {
                format("pipe %s unlocks mutex %ld, which it has not locked in that mode", name_of(pipe), id),
                "lock and unlock it with the same pipe and mode"};
            if (mutex.held)
                details.notes.push_back({mutex.taken, format("pipe %s locked it here", name_of(mutex.holder))});
            return details;
        });
    }
    publish(core, pipe, mutex.released);
    mutex.releasers |= 1 << int(pipe);
    if (!mode || mutex.holder == pipe) mutex.held = false;
}

void pipe_barrier(pipe_t on, Line line) {
    Core& core = reach(line);
    const bool is_for_all = on == PIPE_ALL;
    const Pipe pipe = is_for_all ? Pipe::S : checked_pipe(on, line);
    MODEL_ISSUE(pipe);
    if (events::is_listening) {
        events::report(events::Category::Sync, pipe, "pipe_barrier", line, events::number("all", is_for_all));
    }
    if (is_for_all) return drain(core);
    core[pipe].published = core[pipe].now;
    core[pipe].seen.raise(core.pipe_id(pipe), core[pipe].now);
}
