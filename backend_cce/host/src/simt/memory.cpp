// A thread's accesses. `Op` checks them against bounds and other pipes and cores.
#include <cstring>

#include "team.h"

namespace model::simt {
namespace {

using Role = events::Operand::Role;

// How long a thread spins follows from the host's schedule and not the chip's, so a listener is not told of it.
Op& op_at(Line line, const char* name, Address address, Type type, Role role, bool is_spinning = false) {
    events::Listener* listener = reach(line).launch->listener;
    if (listener && !is_spinning) {
        listener->hear_thread(team().running, with_role(events::memory(address, size_of(type)), role), line);
    }
    Op& op = team().ops.try_emplace({line, uintptr_t(name)}, Pipe::S, line, name).first->second;
    op.align(address, size_of(type));
    return op;
}

// Marks cannot follow a value through a thread's variables, so garbage is reported as it is read.
uint64_t load(const Op& op, Address from, Type type) {
    uint64_t value = 0;
    const Op::Bytes found = op.peek(from, size_of(type));
    std::memcpy(&value, found.data, size_of(type));
    if (found.marks) {
        report_undefined(*std::max_element(found.marks, found.marks + size_of(type)), op.line, "is read by a thread");
    }
    return value;
}

// Whether writing `value` would change the element. It is no access of the kernel's.
bool would_change(Address address, Type type, uint64_t value) {
    const std::vector<Region>& regions = this_launch().regions;
    if (tag_of(address) >= regions.size()) return true;
    const Region& region = regions[tag_of(address)];
    const int64_t offset = offset_of(address);
    if (offset < region.begin || offset + size_of(type) > region.end) return true;
    if (region.space == Space::Global) return std::memcmp(region.host + offset, &value, size_of(type));
    const Memory& memory = this_core().core_group.memory(region.space, core().subblock);
    return offset + size_of(type) > memory.size || std::memcmp(memory.data + offset, &value, size_of(type));
}

// A thread that keeps reading without changing anything may be waiting for another, above all if it reads one place.
// Returns whether it is spinning on that place.
bool poll(Address address) {
    constexpr int kPollsPerTurn = 1 << 16, kRepeat = 256;
    Thread& thread = team().thread();
    const bool is_repeat = address == thread.polled;
    const bool is_spinning = is_repeat && thread.polls >= 2 * kRepeat;
    thread.polls += is_repeat ? kRepeat : 1;
    thread.polled = address;
    if (thread.polls >= kPollsPerTurn) team().wait(Thread::kPaused);
    return is_spinning;
}

}  // namespace

uint64_t updated(Atomic how, Type type, uint64_t old, uint64_t value, uint64_t compare) {
    static constexpr Math kArithmetic[] = {Math::Add, Math::Sub, Math::Max, Math::Min, Math::And, Math::Or, Math::Xor};
    switch (how) {
        case Atomic::Exchange:
            return value;
        case Atomic::CompareAndSwap:  // Guess: floats are compared by their bits.
            return old == compare ? value : old;
        case Atomic::Increment:
            return old >= value ? 0 : old + 1;
        case Atomic::Decrement:
            return old == 0 || old > value ? value : old - 1;
        default:
            return compute(kArithmetic[int(how)], type, old, value);
    }
}

uint64_t read(Address from, Type type, Line line) {
    const bool is_spinning = poll(from);
    Team& team = simt::team();
    if (team.recording.is_replaying()) return team.recording.replay(from, 0, line);
    const uint64_t value = load(op_at(line, "element read", from, type, Role::kRead, is_spinning), from, type);
    if (checking()) {
        team.races->check({ElementAccess::kRead, team.running, from, type, line});
        team.recording.record({from, 0, value});
    }
    return value;
}

void write(Address to, Type type, uint64_t value, Line line) {
    Team& team = simt::team();
    team.thread().polls = 0;
    if (team.recording.is_replaying()) {
        team.recording.replay(to, value, line);
        return;
    }
    Launch& launch = this_launch();
    const bool changes = (checking() || launch.counts_changes) && would_change(to, type, value);
    launch.changes += changes;
    op_at(line, "element write", to, type, Role::kWritten).write(to, size_of(type), &value, nullptr);
    if (checking()) {
        team.races->check({ElementAccess::kWrite, team.running, to, type, line, changes});
        team.recording.record({to, value, 0});
    }
}

uint64_t update(Atomic how, Address at, Type type, uint64_t value, uint64_t compare, Line line) {
    const bool is_spinning = poll(at);
    Team& team = simt::team();
    if (team.recording.is_replaying()) {
        const uint64_t old = team.recording.replay(at, value, line);
        team.recording.replay(at, compare, line);
        if (updated(how, type, old, value, compare) != old) team.thread().polls = 0;
        return old;
    }
    Op& op = op_at(line, "atomic update", at, type, Role::kUpdated, is_spinning);
    op.atomic = true;
    const uint64_t old = load(op, at, type), result = updated(how, type, old, value, compare);
    op.write(at, size_of(type), &result, nullptr);
    if (checking()) {
        team.races->check({ElementAccess::kAtomic, team.running, at, type, line, result != old});
        team.recording.record({at, value, old});
        team.recording.record({at, compare, old});
    }
    if (result != old) {
        team.thread().polls = 0;
        ++this_launch().changes;
    }
    return old;
}

}  // namespace model::simt
