// Signals and barriers between cores.
#include "chip.h"
#include "workers.h"

namespace model {
namespace {

constexpr int kIds = 16;
constexpr int kMaxCount = 15;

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

// Sets the same signal on each of `cores` cores once all of them have come to the meeting named `key`.
void meet(Core& core, Pipe pipe, const Signal& signal, int key, int64_t cores, Line line) {
    settle(core, pipe);
    auto& meetings = core.launch->meetings;
    const int64_t round = core.arrivals[key]++;
    wait_for_room(signal, round, line);
    Meeting& meeting = meetings[{key, round}];
    publish(core, pipe, meeting.clock);
    meeting.present.emplace_back(&core, line);
    if (int64_t(meeting.present.size()) < cores) return;
    for (const auto& [other, came_at] : meeting.present)
        post(other->signal(signal.kind, signal.id), meeting.clock, came_at);
    meetings.erase({key, round});
}

int meeting_key(int group, Signal::Kind kind, int id) { return group << 8 | kind << 4 | id; }

int64_t cores_like(const Core& core) {
    return core.launch->request.blocks * (core.is_cube ? 1 : core.launch->vector_cores_per_block());
}

int intra_block_id(const Core& core, int64_t id, Line line) {
    return checked_id(id, core.is_cube ? 2 * kIds : kIds, "event_id", line);
}

}  // namespace

void leave_meetings(Core& core) {
    auto& meetings = core.launch->meetings;
    for (auto meeting = meetings.begin(); meeting != meetings.end();) {
        const auto [first, line] = meeting->second.present.front();
        meeting = first == &core ? meetings.erase(meeting) : std::next(meeting);
        if (first != &core) continue;
        reach(line);
        warn("unbalanced-flag", line, [&] {
            return Details{
                describe_core(*core.launch, core.first_agent, core.block) +
                    " sets a cross-core event that the other cores do not, which can disturb the next kernel",
                "each core that takes part must set it, and wait for it, equally often"};
        });
    }
}

void sync_all(pto::SyncCoreType type, int32_t cores, Line line) {
    Core& core = reach(line);
    drain(core);
    const bool is_mixed = type == pto::SyncCoreType::Mix;
    if (!is_mixed && core.is_cube != (type == pto::SyncCoreType::AICOnly)) return;
    need_all_blocks(*core.launch, line);
    const int64_t all = is_mixed ? kStationCores * core.launch->request.blocks : cores_like(core);
    Signal& signal = core.signal(Signal::kSyncAll, int(type));
    meet(core, Pipe::S, signal, meeting_key(0, signal.kind, signal.id), cores ? cores : all, line);
    await(core, Pipe::S, signal, line);
}

}  // namespace model

using namespace model;

void set_intra_block(pipe_t pipe, int64_t given, Line line) {
    Core& core = reach(line);
    const int id = intra_block_id(core, given, line);
    // The cube core knows the second vector core's signals by ids that are 16 higher.
    Signal& signal = core.is_cube ? core.station.vector(id / kIds).signal(Signal::kIntraBlock, id % kIds)
                                  : core.station.cube().signal(Signal::kIntraBlock, id + kIds * core.subblock);
    Clock clock;
    wait_for_room(signal, signal.sets, line);
    publish(core, checked_pipe(pipe, line), clock);
    post(signal, std::move(clock), line);
}

void wait_intra_block(pipe_t pipe, int64_t id, Line line) {
    Core& core = reach(line);
    await(core, checked_pipe(pipe, line), core.signal(Signal::kIntraBlock, intra_block_id(core, id, line)), line);
}

void ffts_cross_core_sync(pipe_t on, uint64_t message, Line line) {
    Core& core = reach(line);
    const Pipe pipe = checked_pipe(on, line);
    const Signal& signal = core.signal(Signal::kInterBlock, message >> 8 & 15);
    const int mode = message >> 4 & 3;
    if (mode == 0) {
        need_all_blocks(*core.launch, line);
        meet(core, pipe, signal, meeting_key(core.is_cube, signal.kind, signal.id), cores_like(core), line);
    } else if (mode == 1 && !core.is_cube) {
        const int key = meeting_key(2 + core.station.index, signal.kind, signal.id);
        meet(core, pipe, signal, key, core.launch->vector_cores_per_block(), line);
    } else {
        fault("bad-sync", line,
              {"this core has no such sync_mode", "INTER_SUBBLOCK is for the vector cores of a block"});
    }
}

void wait_flag_dev(pipe_t pipe, int64_t id, Line line) {
    Core& core = reach(line);
    await(core, checked_pipe(pipe, line), core.signal(Signal::kInterBlock, checked_id(id, kIds, "event_id", line)),
          line);
}
