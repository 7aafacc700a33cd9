// On the chip a wait for a flag holds up only its own pipe. The scalar unit puts that pipe's later instructions in a
// queue and goes on, so the set may come later in the program (asc-devkit, "SetFlag/WaitFlag" and "抽象硬件架构").
//
// An instruction that has to queue is kept as a copy of the core's stack, which holds its operands as they were. That
// also serves a vector function, which is part of the kernel's own code. Nearly all kernels set a flag before they wait
// for it, and never queue anything.
#include "machine/queues.h"

#include <exception>
#include <utility>

#include "machine/chip.h"

namespace model {
namespace {

// Guess: only the depths of an earlier chip's MTE1 and M queues are published, as 32. One of our instructions can be
// several of the chip's.
constexpr int kQueueDepth = 16;

const Wait* unset_flag(Core& core, Pipe pipe) {
    for (const Wait& wait : core[pipe].waits) {
        if (wait.signal->kind == Signal::kFlag && !wait.is_met()) return &wait;
    }
    return nullptr;
}

// Behind the first `count` of the queued instructions. A mutex is given in the order in which it was asked for.
bool must_queue(Core& core, Pipe pipe, int mutex, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        const Queued& earlier = *core.queued[i];
        if (earlier.pipe == pipe || (mutex != kNoMutex && earlier.mutex == mutex)) return true;
    }
    return unset_flag(core, pipe);
}

bool has_room(const Core& core, Pipe pipe) {
    // The serial order of a pipelined loop is followed as its instructions are issued.
    if (pipe == Pipe::S || core.core_group.serial_order) return false;
    const auto is_of_pipe = [&](const auto& each) { return each->pipe == pipe; };
    return std::count_if(core.queued.begin(), core.queued.end(), is_of_pipe) < kQueueDepth;
}

// An instruction runs under the registers that it was issued with.
void swap_registers(Core& core, Queued& instruction) {
    std::swap(core.ctrl, instruction.ctrl);
    std::swap(core.vector_mask, instruction.vector_mask);
}

}  // namespace

const Wait* first_obstacle(Core& core) {
    return core.queued.empty() || core.resumed ? nullptr : unset_flag(core, core.queued.front()->pipe);
}

Turn take_turn(Pipe pipe, int mutex) {
    Core& core = this_core();
    if (core.queued.empty() && core[pipe].waits.empty()) return Turn::Now;
    if (core.resumed || !must_queue(core, pipe, mutex, core.queued.size())) return Turn::Now;
    // The scalar unit stalls, and never comes to the set.
    if (!has_room(core, pipe)) settle(core, core.queued.empty() ? pipe : core.queued.front()->pipe);

    Queued& instruction = *core.queued.emplace_back(new Queued{pipe, mutex, core.ctrl});
    std::copy_n(core.vector_mask, 2, instruction.vector_mask);
    return core.fiber.save(instruction.place) ? Turn::Resumed : Turn::Queued;
}

void run_queued(Core& core) {
    if (core.resumed) return;  // the loop below is running already
    size_t next = 0;
    while (next < core.queued.size()) {
        if (must_queue(core, core.queued[next]->pipe, core.queued[next]->mutex, next)) {
            ++next;
            continue;
        }
        core.resumed = std::move(core.queued[next]);
        core.queued.erase(core.queued.begin() + next);
        swap_registers(core, *core.resumed);
        if (!core.fiber.save(core.scalar_unit)) core.fiber.restore(core.resumed->place);
        swap_registers(core, *core.resumed);
        core.resumed = nullptr;
        next = 0;
    }
}

void leave_resumed() {
    if (!std::uncaught_exceptions()) this_core().fiber.restore(this_core().scalar_unit);
}

}  // namespace model
