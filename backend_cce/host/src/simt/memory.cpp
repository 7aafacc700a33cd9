// A thread's accesses. `Op` checks them against bounds and other pipes and cores; races between threads are found here.
#include <cstring>

#include "team.h"

namespace model::simt {
namespace {

Op& op_at(Line line, const char* name, Address address, Type type) {
    reach(line);
    Op& op = team().ops.try_emplace({line, uintptr_t(name)}, Pipe::S, line, name).first->second;
    op.align(address, size_of(type));
    return op;
}

// Marks cannot follow a value through a thread's variables, so garbage is reported as it is read.
uint64_t load(const Op& op, Address from, Type type) {
    uint64_t value = 0;
    const Op::Bytes found = op.peek(from, size_of(type));
    std::memcpy(&value, found.data, size_of(type));
    if (found.marks && this_launch().regions[tag_of(from)].space != Space::Global) {
        report_undefined(*std::max_element(found.marks, found.marks + size_of(type)), op.line, "is read by a thread");
    }
    return value;
}

// A fence is taken on trust: whatever tells the other thread to go on is not followed.
bool is_ordered(const Team& team, const Visit& earlier) {
    const int warp = earlier.thread / kWarpSize;
    return earlier.step <= team.met || earlier.thread == team.running ||
           earlier.step <= team.threads[earlier.thread].fenced ||
           (warp == team.running / kWarpSize && earlier.step <= team.warps_met[warp]);
}

[[gnu::cold]] void report_race(const Op& op, Address address, Type type, bool writes, const Visit& earlier,
                               bool wrote) {
    const auto describe = [&] {
        const Region& region = this_launch().regions[tag_of(address)];
        const std::string owner = region.name ? format("`%s`", region.name) : "a tile";
        return Details{format("thread %d %s element %ld of %s while thread %d may be %s it", team().running,
                              writes ? "writes" : "reads", (offset_of(address) - region.begin) / size_of(type),
                              owner.c_str(), earlier.thread, wrote ? "writing" : "reading"),
                       "put pl.simt.syncthreads() between the two, or make both atomic",
                       {{earlier.line, format("thread %d %s it here", earlier.thread, wrote ? "writes" : "reads")}}};
    };
    warn("race", op.line, describe, earlier.line);
}

// Checks an access against those of other threads, and remembers it. `value` is what the element then holds.
void visit(const Op& op, Address address, Type type, bool writes, uint64_t value) {
    Team& team = simt::team();
    const Region& region = this_launch().regions[tag_of(address)];
    // By address on the host, since arguments may alias. Elements of different sizes are not compared.
    const uint64_t element = (uintptr_t(region.host) + offset_of(address)) / size_of(type);
    Visits& visits = team.visits[element / Team::kPage * 16 + size_of(type)][element % Team::kPage];
    const auto check = [&](const Visit(&earlier)[2], bool wrote) {
        for (const Visit& other : earlier) {
            // Writing what is there already does no harm in any order.
            const bool is_harmless = op.atomic ? other.atomic : writes && !other.atomic && value == visits.value;
            if (!is_harmless && !is_ordered(team, other)) return report_race(op, address, type, writes, other, wrote);
        }
    };
    check(visits.writes, true);
    if (writes) check(visits.reads, false);
    Visit(&latest)[2] = writes ? visits.writes : visits.reads;
    if (latest[0].thread != team.running) latest[1] = latest[0];
    latest[0] = {++team.step, op.line, int16_t(team.running), op.atomic};
    visits.value = value;
}

// A thread that keeps reading without changing anything may be waiting for another, above all if it reads one place.
void poll(Address address) {
    constexpr int kPollsPerTurn = 1 << 16, kRepeat = 256;
    Thread& thread = team().thread();
    thread.polls += address == thread.polled ? kRepeat : 1;
    thread.polled = address;
    if (thread.polls >= kPollsPerTurn) team().wait(Thread::kPaused);
}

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

}  // namespace

uint64_t read(Address from, Type type, Line line) {
    poll(from);
    const Op& op = op_at(line, "element read", from, type);
    const uint64_t value = load(op, from, type);
    if (checking()) visit(op, from, type, false, value);
    return value;
}

void write(Address to, Type type, uint64_t value, Line line) {
    const Op& op = op_at(line, "element write", to, type);
    op.write(to, size_of(type), &value, nullptr);
    if (checking()) visit(op, to, type, true, value);
    team().thread().polls = 0;
}

uint64_t update(Atomic how, Address at, Type type, uint64_t value, uint64_t compare, Line line) {
    poll(at);
    Op& op = op_at(line, "atomic update", at, type);
    op.atomic = true;
    const uint64_t old = load(op, at, type), result = updated(how, type, old, value, compare);
    op.write(at, size_of(type), &result, nullptr);
    if (checking()) visit(op, at, type, true, result);
    if (result != old) team().thread().polls = 0;
    return old;
}

}  // namespace model::simt
