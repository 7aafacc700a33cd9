// Signals and barriers between cores.
#include "machine/chip.h"
#include "machine/queues.h"
#include "machine/workers.h"

namespace model {
namespace {

constexpr int kIds = 16;
constexpr int kMaxCount = 15;

// The hard sync_all is made of ordinary signals, with these ids (pto-isa, common/type.hpp and npu/a5/SyncAll.hpp).
constexpr int kAmongCubes = 11, kVectorToCube = 12, kCubeToVector = 13, kAmongVectors = 14;

// On the chip a sender that runs this far ahead overflows the counter. How far ahead it runs is a matter of timing,
// so here it waits, and only a signal that nobody takes is reported.
void wait_for_room(const Signal& signal, int64_t sent, Line line) {
    wait_until({line, &signal, true}, [&] { return sent - signal.waits < kMaxCount; });
}

void need_all_blocks(Launch& launch, Line line) {
    need_order();
    launch.blocks_meet = true;
    if (launch.request.blocks <= launch.capacity()) return;
    fault("deadlock", line,
          {format("the kernel hangs: its %ld blocks wait for one another here, but the chip runs only %ld at a time",
                  launch.request.blocks, launch.capacity()),
           format("launch at most %ld blocks, and loop over the work", launch.capacity())});
}

// Sets the same signal on each of `cores` cores once all of them have come to the barrier named `key`. Returns the
// barrier to the last to come, and an empty one to the others.
Barrier meet(Core& core, Pipe pipe, const Signal& signal, int key, int64_t cores, Line line) {
    settle(core, pipe);
    auto& barriers = core.launch->barriers;
    const int64_t round = core.arrivals[key]++;
    wait_for_room(signal, round, line);
    Barrier& barrier = barriers[{key, round}];
    publish(core, pipe, barrier.clock);
    barrier.present.emplace_back(&core, line);
    ++core.launch->changes;
    if (int64_t(barrier.present.size()) < cores) return {};
    for (const auto& [other, came_at] : barrier.present)
        post(other->signal(signal.kind, signal.id), barrier.clock, came_at);
    return std::move(barriers.extract({key, round}).mapped());
}

int barrier_key(int group, Signal::Kind kind, int id) { return group << 8 | kind << 4 | id; }

int64_t cores_like(const Core& core) {
    return core.launch->request.blocks * (core.is_cube ? 1 : core.launch->vector_cores_per_block());
}

int intra_block_id(const Core& core, int64_t id, Line line) {
    return checked_id(id, core.is_cube ? 2 * kIds : kIds, "event_id", line);
}

void report_shared_id(int id, Line set_at, Line barrier) {
    const auto describe = [&] {
        return Details{format("cross-core event %d is still pending at a sync_all, which uses that id itself and can "
                              "let a core through too early",
                              id),
                       "use an id from 0 to 10, or wait for the event before the barrier",
                       {{barrier, "this is the barrier"}}};
    };
    warn("unbalanced-flag", set_at, describe, barrier);
}

// Once every core is at the barrier, a signal that has not been waited for would be taken for the barrier's own.
void check_barrier_ids(const Barrier& barrier, bool is_mixed) {
    for (const auto& arrival : barrier.present) {
        Core& core = *arrival.first;
        const auto check = [&](Signal::Kind kind, int id) {
            const Signal& signal = core.signal(kind, id);
            if (signal.sets > signal.waits) report_shared_id(id % kIds, signal.last_set, arrival.second);
        };
        if (is_mixed && !core.is_cube) {
            check(Signal::kIntraBlock, kCubeToVector);
            continue;
        }
        if (is_mixed) {
            check(Signal::kIntraBlock, kVectorToCube);
            check(Signal::kIntraBlock, kVectorToCube + kIds);
        }
        const int id = core.is_cube ? kAmongCubes : kAmongVectors;
        check(Signal::kInterBlock, id);
        // So would one that only some of its cores have sent.
        for (const auto& [key, waiting] : core.launch->barriers) {
            const auto [first, set_at] = waiting.present.front();
            const bool has_id = (key.first & 0xff) == barrier_key(0, Signal::kInterBlock, id);
            if (first == &core && has_id) report_shared_id(id, set_at, arrival.second);
        }
    }
}

}  // namespace

void leave_barriers(Core& core) {
    auto& barriers = core.launch->barriers;
    for (auto barrier = barriers.begin(); barrier != barriers.end();) {
        const auto [first, line] = barrier->second.present.front();
        if (first != &core) {
            ++barrier;
            continue;
        }
        barrier = barriers.erase(barrier);
        reach(line);
        warn("unbalanced-flag", line, [&] {
            return Details{
                describe_core(*core.launch, core.first_pipe_id, core.block) +
                    " sets a cross-core event that the other cores do not, which can disturb the next kernel",
                "each core that takes part must set it, and wait for it, equally often"};
        });
    }
}

void sync_all(pto::SyncAllMode mode, pto::SyncCoreType type, int32_t cores, Line line) {
    Core& core = reach(line);
    events::report_sync("SYNCALL", Pipe::S, line, int(type), int(mode));
    drain(core);
    const bool is_mixed = type == pto::SyncCoreType::Mix;
    if (!is_mixed && core.is_cube != (type == pto::SyncCoreType::AICOnly)) return;
    need_all_blocks(*core.launch, line);
    const int64_t all = is_mixed ? kGroupCores * core.launch->request.blocks : cores_like(core);
    Signal& signal = core.signal(Signal::kSyncAll, int(type));
    const int key = barrier_key(0, signal.kind, signal.id);
    const Barrier barrier = meet(core, Pipe::S, signal, key, cores ? cores : all, line);
    if (mode == pto::SyncAllMode::Hard) check_barrier_ids(barrier, is_mixed);
    await(core, Pipe::S, signal, line);
}

}  // namespace model

using namespace model;

void set_intra_block(pipe_t pipe, int64_t given, Line line) {
    Core& core = reach(line);
    const int id = intra_block_id(core, given, line);
    MODEL_ISSUE(checked_pipe(pipe, line));
    events::report_sync("set_intra_block", checked_pipe(pipe, line), line, id);
    // The cube core knows the second vector core's signals by ids that are 16 higher.
    Signal& signal = core.is_cube ? core.core_group.vector(id / kIds).signal(Signal::kIntraBlock, id % kIds)
                                  : core.core_group.cube().signal(Signal::kIntraBlock, id + kIds * core.subblock);
    Clock clock;
    wait_for_room(signal, signal.sets, line);
    publish(core, checked_pipe(pipe, line), clock);
    post(signal, std::move(clock), line);
}

void wait_intra_block(pipe_t pipe, int64_t id, Line line) {
    Core& core = reach(line);
    MODEL_ISSUE(checked_pipe(pipe, line));
    events::report_sync("wait_intra_block", checked_pipe(pipe, line), line, id);
    await(core, checked_pipe(pipe, line), core.signal(Signal::kIntraBlock, intra_block_id(core, id, line)), line);
}

void ffts_cross_core_sync(pipe_t on, uint64_t message, Line line) {
    Core& core = reach(line);
    const Pipe pipe = checked_pipe(on, line);
    MODEL_ISSUE(pipe);
    // As getFFTSMsg packs them.
    const int id = (message >> 8) & 15;
    const int mode = (message >> 4) & 3;
    const Signal& signal = core.signal(Signal::kInterBlock, id);
    events::report_sync("ffts_cross_core_sync", pipe, line, id, mode);
    if (mode == 0) {
        need_all_blocks(*core.launch, line);
        meet(core, pipe, signal, barrier_key(core.is_cube, signal.kind, signal.id), cores_like(core), line);
    } else if (mode == 1 && !core.is_cube) {
        const int key = barrier_key(2 + core.core_group.index, signal.kind, signal.id);
        meet(core, pipe, signal, key, core.launch->vector_cores_per_block(), line);
    } else {
        fault("bad-sync", line,
              {"this core has no such sync_mode", "INTER_SUBBLOCK is for the vector cores of a block"});
    }
}

void wait_flag_dev(pipe_t pipe, int64_t id, Line line) {
    Core& core = reach(line);
    MODEL_ISSUE(checked_pipe(pipe, line));
    events::report_sync("wait_flag_dev", checked_pipe(pipe, line), line, id);
    await(core, checked_pipe(pipe, line), core.signal(Signal::kInterBlock, checked_id(id, kIds, "event_id", line)),
          line);
}
