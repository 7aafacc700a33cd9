// Runs blocks in order, and their cores in turn, on one thread. A core runs until it has to wait, so each launch
// takes the same course and a hang is certain, not a timeout.
#include <cstring>
#include <exception>

#include "checker/scalar_cache.h"
#include "machine/chip.h"
#include "machine/workers.h"

namespace model {

__thread CoreState* running_core;

namespace {

constexpr size_t kStackBytes = 4 << 20;
constexpr uint64_t kCtrlAtEntry = 0x1001000000000008;
constexpr int kPollsPerTurn = 16384;

void core_main() {
    Core& core = this_core();
    Launch& launch = *core.launch;
    try {
        core.ar_mark = undefined(Line::Unknown, "the count behind squeeze, which is stale until vf.clear_spr()");
        (core.is_cube ? launch.kernel.cube : launch.kernel.vector)(launch.slots.data());
        core.has_returned = true;
        drain(core);
        core.alive = false;
    } catch (const Stop&) {
    } catch (const std::exception& failure) {
        launch.findings.push_back({"crash", core.line, {}, true, {format("the model failed: %s", failure.what())}, 1});
    }
}

void start_core(Core& core, Launch& launch, int32_t block) {
    core.alive = core.is_cube ? launch.kernel.cube != nullptr : core.subblock < launch.vector_cores_per_block();
    core.launch = &launch;
    core.checking = launch.request.checking;
    core.block = block;
    core.signals.clear();
    for (Mutex& mutex : core.mutexes) {
        mutex.held = false;
        mutex.releasers = 0;
        mutex.released.clear();
    }
    core.acquired = 0;  // an idle core's is read too, and must not be an event of an earlier launch
    if (!core.alive) return;
    core.has_returned = false;
    core.ctrl = kCtrlAtEntry;
    std::memset(&core.ar, kPoison, sizeof core.ar);
    core.squeezed = {};
    core.vector_mask[0] = core.vector_mask[1] = ~0ULL;
    core.in_vector_function = false;
    core.line = core.reported_line = Line::Unknown;
    core.open_ub = {};
    core.ticked = core.instructions;
    core.arrivals.clear();
    core.polls = 0;
    core.can_go_on = nullptr;
    core.queued.clear();
    core.resumed = nullptr;
    core.fiber.start(core_main);
}

void start_block(CoreGroup& core_group, Launch& launch, int32_t block) {
    // Whatever ran here before is over, as far as the core group's own memories are concerned.
    Clock past;
    for (Core& core : core_group.cores) {
        for (int pipe = 0; pipe < kPipes; ++pipe) past.raise(core.first_pipe_id + pipe, core.pipes[pipe].now);
        past.raise(core.scalar_store_id(), core[Pipe::S].now);
    }
    for (Core& core : core_group.cores) {
        start_core(core, launch, block);
        for (PipeState& pipe : core.pipes) {
            pipe.seen = past;
            pipe.published = pipe.now;
            pipe.waits.clear();
        }
    }
    core_group.cube_state = {};
    core_group.serial_order = nullptr;
    for (auto& memory : core_group.memories) {
        if (memory) memory->forget();
    }
    core_group.busy = true;
}

void end_block(CoreGroup& core_group) {
    for (Core& core : core_group.cores) {
        running_core = &core;
        leave_barriers(core);
        report_leftovers(core);
        if (core.launch->caches) core.launch->caches->clean_all(Line::Unknown);
    }
}

bool clocks_run_low(const CoreGroup& core_group) {
    for (const Core& core : core_group.cores) {
        for (const PipeState& pipe : core.pipes) {
            if (pipe.now > 1u << 28) return true;
        }
    }
    return false;
}

// What a host thread keeps from one launch to the next.
struct Hardware {
    std::vector<std::unique_ptr<CoreGroup>> core_groups;
    Buffers buffers;
};

class Scheduler {
public:
    Scheduler(Launch& launch, std::atomic<int64_t>& next_block, Hardware& hardware)
        : launch_(launch), next_block_(next_block), hardware_(hardware) {}

    void run() {
        open_group();
        while (busy_groups_ || next_block_ < launch_.request.blocks) {
            progressed_ = polled_ = awaits_memory_ = false;
            for (CoreGroup* core_group : open_) take_turns(*core_group);
            if (progressed_) continue;
            // A further core group is needed only by blocks that wait for one another.
            const bool has_room = int64_t(open_.size()) < launch_.capacity() && next_block_ < launch_.request.blocks;
            if (has_room && awaits_memory_) {
                // Each new block may wake all that spin, so they come in doubling numbers.
                const size_t count = std::min<size_t>(open_.size(), launch_.capacity() - open_.size());
                for (size_t i = 0; i < count; ++i) open_group();
            } else if (has_room && (launch_.blocks_meet || polled_)) {
                open_group();
            } else if (!polled_) {
                report_hang();
            }
        }
        for (CoreGroup* core_group : open_) end_block(*core_group);
    }

private:
    void open_group() {
        const int64_t block = next_block_++;
        if (block >= launch_.request.blocks) return;
        const size_t index = open_.size();
        if (hardware_.core_groups.size() == index) hardware_.core_groups.emplace_back();
        std::unique_ptr<CoreGroup>& core_group = hardware_.core_groups[index];
        if (!core_group || clocks_run_low(*core_group)) core_group = std::make_unique<CoreGroup>(index);
        for (Core& core : core_group->cores) core.buffers = &hardware_.buffers;
        open_.push_back(core_group.get());
        start_block(*core_group, launch_, block);
        ++busy_groups_;
    }

    void take_turns(CoreGroup& core_group) {
        if (!core_group.busy) return;
        bool finished = true;
        for (Core& core : core_group.cores) {
            if (core.alive && (!core.can_go_on || (*core.can_go_on)())) resume(core);
            if (core.alive) finished = false;
            if (core.alive && core.can_go_on && !core.obstacle.signal) awaits_memory_ = true;
        }
        if (!finished) return;
        // Blocks that meet keep their cores to the end, since a signal may come after they have finished.
        const int64_t block = launch_.blocks_meet ? launch_.request.blocks : next_block_++;
        if (block < launch_.request.blocks) {
            end_block(core_group);
            return start_block(core_group, launch_, block);
        }
        core_group.busy = false;
        --busy_groups_;
    }

    void resume(Core& core) {
        running_core = &core;
        core.fiber.resume();
        if (core.alive && core.fiber.finished()) throw Stop();
        if (!core.alive) last_finished_[core.is_cube] = {core.first_pipe_id, core.block};
        const bool is_spinning = core.alive && !core.can_go_on;
        if (is_spinning) {
            polled_ = true;
        } else {
            progressed_ = true;
        }
    }

    [[noreturn]] void report_hang() {
        struct Stuck {
            Core* core;
            int count;
        };
        std::vector<Stuck> groups;
        for (CoreGroup* core_group : open_) {
            for (Core& core : core_group->cores) {
                if (!core.alive) continue;
                const auto alike = std::find_if(groups.begin(), groups.end(), [&](const Stuck& group) {
                    return group.core->obstacle.line == core.obstacle.line && group.core->is_cube == core.is_cube;
                });
                if (alike == groups.end()) {
                    groups.push_back({&core, 1});
                } else {
                    ++alike->count;
                }
            }
        }
        const Obstacle& first = groups[0].core->obstacle;
        Details details = {"the kernel hangs: " + explain(*groups[0].core, groups[0].count), help_for(first)};
        const Signal* awaited = first.is_full ? nullptr : first.signal;
        if (awaited && awaited->last_set != Line::Unknown && awaited->kind != Signal::kSyncAll) {
            details.notes.push_back({awaited->last_set, "it was last set here"});
        }
        if (awaited) note_spare_signal(*groups[0].core, details);
        for (size_t i = 1; i < groups.size(); ++i) {
            details.notes.push_back({groups[i].core->obstacle.line, explain(*groups[i].core, groups[i].count)});
        }
        running_core = groups[0].core;  // the one that a debugger shows
        fault("deadlock", first.line, details);
    }

    // A set that nothing has taken is often the missing one, with a wrong pipe or id.
    static void note_spare_signal(const Core& core, Details& details) {
        if (core.obstacle.signal->sets) return;
        for (const auto& [key, signal] : core.signals) {
            if (signal.kind != core.obstacle.signal->kind || signal.sets <= signal.waits) continue;
            return details.notes.push_back(
                {signal.last_set, describe(signal, core) + " is set here, and not waited for"});
        }
    }

    std::string explain(const Core& core, int count) const {
        std::string who = describe_core(launch_, core.first_pipe_id, core.block);
        if (count > 1) who += format(", like %d more,", count - 1);
        if (!core.obstacle.signal)
            return who + " spins in this loop, and nothing is left to change the memory it reads";
        const Signal& signal = *core.obstacle.signal;
        if (core.obstacle.is_full) return who + " sends a signal that has been sent 15 times and not waited for";
        const std::string what = who + " waits for " + describe(signal, core);
        const auto [pipe_id, block] = last_finished_[core.is_cube];
        const bool needs_all = signal.kind == Signal::kSyncAll || signal.kind == Signal::kInterBlock;
        if (needs_all && block >= 0) return what + ", and " + describe_core(launch_, pipe_id, block) + " has finished";
        if (signal.kind == Signal::kSyncAll) return what;
        if (needs_all && signal.sets == 0) return what + ", which not all of them have set";
        if (signal.sets == 0) return what + ", which has never been set";
        return what + format(" (waits: %ld, sets: %ld)", signal.waits, signal.sets);
    }

    std::string help_for(const Obstacle& obstacle) const {
        if (!obstacle.signal && next_block_ < launch_.request.blocks) {
            return format(
                "the other blocks start only when one of these has ended: launch at most %ld blocks, and loop "
                "over the work",
                launch_.capacity());
        }
        if (!obstacle.signal) return "check the value that the loop waits for, and that something writes it";
        if (obstacle.is_full) return "a signal counts to 15 at most; let the receiver wait for each one";
        switch (obstacle.signal->kind) {
            case Signal::kFlag:
                return "each pl.system.sync_dst needs a pl.system.sync_src before it, with the same pipes and event_id";
            case Signal::kSyncAll:
                return "each core of its core_type must call pl.system.sync_all equally often; MIX needs both sections";
            default:
                return "each wait_cross_core needs a set_cross_core with its event_id from every core that takes part";
        }
    }

    Launch& launch_;
    std::atomic<int64_t>& next_block_;
    Hardware& hardware_;
    std::vector<CoreGroup*> open_;
    int busy_groups_ = 0;
    std::pair<int, int32_t> last_finished_[2] = {{0, -1}, {0, -1}};  // a pipe id and its block, by is_cube
    bool progressed_ = false, polled_ = false;
    bool awaits_memory_ = false;  // a core does, which a block that has not started may write
};

}  // namespace

Core::Core(CoreGroup& core_group, int index)
    : CoreState(),
      core_group(core_group),
      first_pipe_id(core_group.index * kGroupPipeIds + index * kCorePipeIds),
      fiber(kStackBytes) {
    is_cube = index == 0;
    subblock = index == 2;
}

CoreGroup::CoreGroup(int index) : index(index), cores{{*this, 0}, {*this, 1}, {*this, 2}} {}

void run_blocks(Launch& launch, std::atomic<int64_t>& next_block, int thread) {
    static Hardware* const hardware = new Hardware[kMostWorkers];  // never freed: a launch may outlive main
    events::unmute();
    Scheduler(launch, next_block, hardware[thread]).run();
}

void wait_until(const Obstacle& obstacle, const std::function<bool()>& condition) {
    if (condition()) return;
    Core& core = this_core();
    core.obstacle = obstacle;
    core.can_go_on = &condition;
    core.fiber.yield();
    core.can_go_on = nullptr;
}

void count_poll() {
    Core& core = this_core();
    if (++core.polls < kPollsPerTurn) return;
    core.polls = 0;
    core.fiber.yield();
}

std::string describe_core(const Launch& launch, int pipe_id, int32_t block) {
    const int index = core_of(pipe_id) % kGroupCores;
    if (!launch.kernel.cube || !launch.kernel.vector) return format("block %d", block);
    return index == 0 ? format("the cube core of block %d", block)
                      : format("vector core %d of block %d", index - 1, block);
}

}  // namespace model
