// The vector unit runs out of order. One pass in program order gives each instruction the first cycle that
// its operands, the window, a port, its unit and UB's banks allow. Each such event remembers the one that held
// it up, and following those back from the end gives the critical path.
#include "timing/vector_unit.h"

#include <algorithm>
#include <array>
#include <queue>
#include <string_view>
#include <utility>

#include "machine/core.h"

namespace model::timing {
namespace {

using EventId = uint32_t;  // 0 is none

// The earliest time for something, and the event that is to blame.
struct Bound {
    int64_t time = 0;
    EventId after = 0;
    Limit limit = Limit::StartUp;

    void raise(const Bound& other) {
        if (other.time > time) *this = other;
    }
    bool operator>(const Bound& other) const { return std::tie(time, after) > std::tie(other.time, other.after); }
};

struct Event {
    Bound bound;
    Line line;
};

// Entries that instructions take at dispatch and give back later.
class Pool {
public:
    explicit Pool(int size) : unused_(size) {}

    // With none to wait for, the compiler would have spilled. That is not modelled.
    Bound take() {
        if (unused_ > 0 || returned_.empty()) {
            --unused_;
            return {};
        }
        const Bound first = returned_.top();
        returned_.pop();
        return first;
    }

    void give_back(const Bound& when) {
        if (unused_ < 0) {
            ++unused_;
        } else {
            returned_.push(when);
        }
    }

private:
    int unused_;
    std::priority_queue<Bound, std::vector<Bound>, std::greater<>> returned_;
};

struct Value {
    EventId producer = 0;
    int64_t start = 0;
    int latency = 0;
    Unit unit = Unit::None;
    Bound release = {};
    bool has_register = false;
};

struct PortUse {
    EventId starter = 0;
    EventId holders[kComputingUnits] = {};
    uint8_t in_flight = 0;
    bool has_result = false;
};

struct UbUse {
    EventId event = 0;
    uint16_t banks = 0;
    uint16_t cycles_left = 0;
    Unit unit = Unit::None;
    bool is_single_issue = false, has_conflicts = false;
};

struct Cycle {
    PortUse ports[kPorts];
    UbUse accesses[2];
};

// The cycles from a producer's start to that of a consumer.
int forwarding(const Value& value, Unit consumer) {
    if (value.unit == Unit::None) return 0;
    if (value.unit == Unit::Load) return value.latency - kEarlyAfterLoad;
    if (consumer == Unit::Store) return value.latency - kEarlyForStore;
    const bool is_slow = value.unit == Unit::Exp || value.unit == Unit::Permute || consumer == Unit::Exp;
    return std::max(value.latency - (is_slow ? kEarlyForSlowUnit : kEarly), kShortestForwarding);
}

// An instruction leaves its port's books once a store could take its result.
int in_flight_for(const VectorOp& op) { return op.latency - kEarlyForStore; }

// For each instruction, a bit for each operand that it is the last to read and, above those, for each result
// that nothing reads. The device compiler reuses such registers.
constexpr int kFirstResultBit = std::extent_v<decltype(VectorOp::operands)>;

std::vector<uint8_t> find_last_uses(const std::vector<VectorOp>& ops, bool ends_function) {
    std::vector<uint8_t> last_uses(ops.size());
    std::unordered_map<Variable, bool> is_live;
    const auto live = [&](Variable variable) -> bool& {
        return is_live.try_emplace(variable, !ends_function).first->second;
    };
    for (size_t at = ops.size(); at-- > 0;) {
        const VectorOp& op = ops[at];
        for (int i = 0; i < 2 && op.results[i]; ++i) {
            if (!std::exchange(live(op.results[i]), false)) last_uses[at] |= 1 << (kFirstResultBit + i);
        }
        for (int i = 0; i < kFirstResultBit && op.operands[i]; ++i) {
            if (!std::exchange(live(op.operands[i]), true)) last_uses[at] |= 1 << i;
        }
    }
    return last_uses;
}

}  // namespace

class VectorUnit {
public:
    void run(const std::vector<VectorOp>& ops, bool ends_function) {
        const std::vector<uint8_t> last_uses = find_last_uses(ops, ends_function);
        for (size_t at = 0; at < ops.size(); ++at) run(ops[at], last_uses[at]);
        follow_critical_path();
    }

    VectorTime finish() {
        time_.cycles = kVectorStart + end_.time + kVectorDrain;
        time_.stalls[{Line::Unknown, Limit::StartUp}] += time_.cycles - explained_;
        time_.arithmetic_cycles = std::max(port_cycles_, *std::max_element(unit_cycles_.begin(), unit_cycles_.end()));
        return std::move(time_);
    }

private:
    void run(const VectorOp& op, int last_uses) {
        switch (op.kind) {
            case VectorOp::kLoopStart:
                delay_dispatch(next_loop_, op.line);
                next_loop_ = {dispatch_.time + kLoopStartGap, note({dispatch_, op.line}), Limit::LoopStart};
                next_trip_ = {};
                return;
            case VectorOp::kTrip:
                delay_dispatch(next_trip_, op.line);
                next_trip_ = {dispatch_.time + 1, dispatch_.after, Limit::Dispatch};
                return;
            case VectorOp::kLoopEnd:
                return;
            case VectorOp::kCopy:
                return copy(op, last_uses);
            case VectorOp::kBarrier:
                return order(op);
            case VectorOp::kInstruction:
                if (op.timing->unit != Unit::None) execute(op, last_uses);
        }
    }

    EventId note(const Event& event) {
        events_.push_back(event);
        return first_event_ + events_.size() - 1;
    }

    void delay_dispatch(const Bound& until, Line line) {
        if (until.time <= dispatch_.time) return;
        dispatch_ = {until.time, note({until, line}), Limit::Dispatch};
        dispatched_ = 0;
        while (first_cycle_ < until.time && !cycles_.empty()) {
            cycles_.pop_front();
            ++first_cycle_;
        }
        first_cycle_ = until.time;
    }

    void dispatch(const VectorOp& op) {
        if (dispatched_ == kDispatchWidth)
            delay_dispatch({dispatch_.time + 1, dispatch_.after, Limit::Dispatch}, op.line);
        for (const Variable result : op.results) {
            if (result) delay_dispatch(registers_for(result).take(), op.line);
        }
        if (op.timing && op.timing->unit != Unit::Load) delay_dispatch(waiting_.take(), op.line);
        ++dispatched_;
    }

    void execute(const VectorOp& op, int last_uses) {
        const VectorTiming& timing = *op.timing;
        dispatch(op);
        Bound start = dispatch_;
        for (const Variable operand : op.operands) {
            if (!operand) break;
            const Value& value = values_[operand];
            start.raise({value.start + forwarding(value, timing.unit), value.producer, Limit::Dependence});
        }
        const bool accesses_ub = timing.unit == Unit::Load || timing.unit == Unit::Store;
        const EventId event = accesses_ub ? start_access(op, start) : start_computation(op, start);
        // Whatever waits for the result waits for the conflicts first.
        const Bound resolved = {start.time + op.cycles - 1, event, Limit::BankConflict};
        const EventId producer = op.has_conflicts ? note({resolved, op.line}) : event;
        end_.raise({start.time + op.latency, producer});
        if (timing.unit != Unit::Load) waiting_.give_back({start.time, event, Limit::Dependence});

        const Bound release = {start.time + kRelease, event, Limit::Dependence};
        for (const Variable operand : op.operands) {
            if (operand) values_[operand].release.raise(release);
        }
        for (int i = 0; i < kFirstResultBit; ++i) {
            if (last_uses >> i & 1) retire(op.operands[i]);
        }
        for (int i = 0; i < 2 && op.results[i]; ++i) {
            retire(op.results[i]);
            const Bound written = {start.time + op.latency, producer, Limit::Dependence};
            values_[op.results[i]] = {producer, start.time, op.latency, timing.unit, written, true};
            if (last_uses >> (kFirstResultBit + i) & 1) retire(op.results[i]);
        }

        time_.flops += op.flops;
        if (op.flops) {
            unit_cycles_[int(timing.unit)] += double(timing.interval) / timing.ports;
            port_cycles_ += 1.0 / kPorts;
        }
        if (timing.gap) time_.gaps[op.line] = timing.gap;
    }

    // The device compiler gives both variables one register.
    void copy(const VectorOp& op, int last_uses) {
        Value value = values_[op.operands[0]];
        if (last_uses & 1) {
            values_.erase(op.operands[0]);
        } else {
            value.has_register = false;
        }
        retire(op.results[0]);
        values_[op.results[0]] = value;
        if (last_uses >> kFirstResultBit & 1) retire(op.results[0]);
    }

    Pool& registers_for(Variable variable) { return is_mask(variable) ? masks_ : registers_; }

    void retire(Variable variable) {
        const auto found = values_.find(variable);
        if (found == values_.end()) return;
        if (found->second.has_register) registers_for(variable).give_back(found->second.release);
        values_.erase(found);
    }

    void order(const VectorOp& op) {
        dispatch(op);
        const bool follows_stores = op.earlier & (kVectorStores | kScalarStores);
        const bool follows_loads = op.earlier & (kVectorLoads | kScalarLoads);
        Bound issue = dispatch_;
        issue.raise(next_barrier_);
        if (follows_stores) issue.raise(stores_ended_);
        if (follows_loads) issue.raise(loads_started_);
        const EventId event = note({issue, op.line});
        const Bound over = {issue.time + (follows_loads ? kLoadBarrier : 1), event, Limit::Barrier};
        next_barrier_ = {issue.time + (follows_loads ? kLoadBarrier - 1 : kStoreBarrier), event, Limit::Barrier};
        if (op.later & (kVectorLoads | kScalarLoads)) next_load_.raise(over);
        if (op.later & (kVectorStores | kScalarStores)) next_store_.raise(over);
        end_.raise(over);
    }

    Cycle& at(int64_t time) {
        const size_t index = time - first_cycle_;
        if (index >= cycles_.size()) cycles_.resize(index + 1);
        return cycles_[index];
    }

    // Returns `start` if the instruction can start on the port then, and otherwise a later time to try.
    Bound try_port(const VectorOp& op, int port, const Bound& start) {
        const int64_t time = start.time;
        for (int i = 0; i < op.cycles; ++i) {
            const EventId holder = at(time + i).ports[port].holders[int(op.timing->unit)];
            if (holder) return {time + i + 1, holder, op.cycles > 1 ? Limit::Unit : Limit::Port};
        }
        if (const EventId starter = at(time).ports[port].starter) return {time + 1, starter, Limit::Port};
        if (!is_mask(op.results[0]) && at(time + op.latency).ports[port].has_result) {
            return {time + 1, start.after, start.limit};
        }
        for (int i = in_flight_for(op) - 1; i >= 0; --i) {
            if (at(time + i).ports[port].in_flight < kInFlight) continue;
            return {time + i + 1, latest_starter(port, time + i, start.after), Limit::Port};
        }
        return start;
    }

    EventId latest_starter(int port, int64_t time, EventId otherwise) {
        for (; time >= first_cycle_; --time) {
            if (const EventId starter = at(time).ports[port].starter) return starter;
        }
        return otherwise;
    }

    EventId start_computation(const VectorOp& op, Bound& start) {
        Bound tries[kPorts] = {start, start};
        int port = 0;
        while (true) {
            // A tie goes to the second port, since some instructions have only the first.
            port = op.timing->ports > 1 && tries[1].time <= tries[0].time;
            const Bound next = try_port(op, port, tries[port]);
            if (next.time == tries[port].time) break;
            tries[port] = next;
        }
        start = tries[port];
        const EventId event = note({start, op.line});
        at(start.time).ports[port].starter = event;
        for (int i = 0; i < op.cycles; ++i) at(start.time + i).ports[port].holders[int(op.timing->unit)] = event;
        for (int i = 0; i < in_flight_for(op); ++i) ++at(start.time + i).ports[port].in_flight;
        if (!is_mask(op.results[0])) at(start.time + op.latency).ports[port].has_result = true;
        return event;
    }

    // Returns the access that keeps this one out of that cycle, if any does.
    const UbUse* obstacle(const VectorOp& op, int64_t time) {
        const auto& [first, second] = at(time).accesses;
        if (!first.event) return nullptr;
        if (second.event) return second.cycles_left < first.cycles_left ? &second : &first;
        const bool is_same_port = op.timing->ports == 1 && first.is_single_issue && first.unit == op.timing->unit;
        return is_same_port || (first.banks & op.banks) ? &first : nullptr;
    }

    EventId start_access(const VectorOp& op, Bound& start) {
        const Unit unit = op.timing->unit;
        start.raise(unit == Unit::Load ? next_load_ : next_store_);

        while (const UbUse* other = obstacle(op, start.time)) {
            const Limit limit = other->has_conflicts ? Limit::BankConflict : Limit::LoadStore;
            start = {start.time + other->cycles_left, other->event, limit};
        }
        const EventId event = note({start, op.line});

        // One that takes several cycles gives way to those that have been placed already.
        int64_t time = start.time;
        for (int left = op.cycles; left > 0;) {
            while (const UbUse* other = obstacle(op, time)) time += other->cycles_left;
            int run = 1;
            while (run < left && !obstacle(op, time + run)) ++run;
            for (left -= run; run > 0; --run) {
                auto& [first, second] = at(time++).accesses;
                UbUse& use = first.event ? second : first;
                use = {event, op.banks, uint16_t(run), unit, op.timing->ports == 1, op.has_conflicts};
            }
        }

        if (unit == Unit::Load) {
            loads_started_.raise({start.time, event, Limit::Barrier});
        } else {
            stores_ended_.raise({start.time + op.latency, event, Limit::Barrier});
        }
        return event;
    }

    // The time between two events of the path goes to the line of the earlier one.
    void follow_critical_path() {
        const auto find = [&](EventId id) {
            return id - first_event_ < events_.size() ? &events_[id - first_event_] : nullptr;
        };
        const int64_t known = explained_;
        for (const Event* event = find(end_.after); event && event->bound.time > known;) {
            const Event* earlier = find(event->bound.after);
            const int64_t cycles = event->bound.time - (earlier ? std::max(earlier->bound.time, known) : known);
            if (cycles) time_.stalls[{(earlier ? earlier : event)->line, event->bound.limit}] += cycles;
            explained_ += cycles;
            event = earlier;
        }
        first_event_ += events_.size();
        events_.clear();
    }

    std::array<double, kComputingUnits> unit_cycles_ = {};  // of arithmetic
    double port_cycles_ = 0;
    VectorTime time_;
    std::vector<Event> events_;
    EventId first_event_ = 1;
    int64_t explained_ = 0;  // the cycles that are among the stalls

    std::deque<Cycle> cycles_;  // nothing can start before the latest dispatch
    int64_t first_cycle_ = 0;
    std::unordered_map<Variable, Value> values_;
    Pool registers_{kPhysicalRegisters - kStaleRegisters}, masks_{kPhysicalMasks}, waiting_{kWaiting};

    Bound dispatch_;
    int dispatched_ = 0;  // in that cycle
    Bound next_loop_, next_trip_, next_barrier_, next_load_, next_store_;
    Bound loads_started_, stores_ended_, end_;
};

VectorTrace::VectorTrace() = default;
VectorTrace::~VectorTrace() = default;

const VectorTiming& VectorTrace::timing_of(const char* opcode, Type result, Type source) {
    const uint64_t key = uint64_t(opcode) << 10 | int(result) << 5 | int(source);
    const VectorTiming*& timing = timings_[key];
    if (!timing) timing = &find_timing(opcode, result, source);
    return *timing;
}

void VectorTrace::mark(VectorOp::Kind kind, Line line) {
    VectorOp op;
    op.kind = kind;
    op.line = line;
    add(op);
}

bool VectorTrace::mark_and_repeat(VectorOp::Kind kind, Line line) {
    if (sampled_ >= 0) keep_sample();
    auto stretch = std::find_if(stretches_.rbegin(), stretches_.rend(),
                                [&](const Stretch& each) { return each.line == line && each.kind == kind; });
    if (stretch == stretches_.rend()) {
        stretches_.push_back({kind, line});
        stretch = stretches_.rbegin();
    }
    VectorOp op;
    op.kind = kind;
    op.line = line;
    const bool repeats = stretch->is_repeatable && stretch->passes >= kSamples;
    if (repeats) {
        const int sample = stretch->passes++ % kSamples;
        op.results[0] = stretch->begins[sample];
        op.results[1] = stretch->ends[sample];
    }
    add(op);
    if (!repeats && stretch->is_repeatable) {
        sampled_ = &*stretch - stretches_.data();
        sample_begin_ = ops_.size();
    }
    return repeats;
}

void VectorTrace::keep_sample() {
    Stretch& stretch = stretches_[std::exchange(sampled_, -1)];
    const auto depends_on_data = [](const VectorOp& op) {
        return op.timing && (op.timing->addressing == Addressing::Indexed || op.timing->gap);
    };
    if (std::any_of(ops_.begin() + sample_begin_, ops_.end(), depends_on_data)) stretch.is_repeatable = false;
    stretch.begins[stretch.passes] = samples_.size();
    samples_.insert(samples_.end(), ops_.begin() + sample_begin_, ops_.end());
    stretch.ends[stretch.passes++] = samples_.size();
}

void VectorTrace::run_unit(bool ends_function) {
    if (!unit_) unit_ = std::make_unique<VectorUnit>();
    std::vector<VectorOp> part;
    for (const VectorOp& op : ops_) {
        part.push_back(op);
        if (op.kind >= VectorOp::kLoopStart && op.kind <= VectorOp::kLoopEnd) {
            part.back().results[0] = part.back().results[1] = 0;
            part.insert(part.end(), samples_.begin() + op.results[0], samples_.begin() + op.results[1]);
        }
        if (part.size() < kLongest) continue;
        unit_->run(part, false);
        part.clear();
    }
    unit_->run(part, ends_function);
}

void VectorTrace::time_part() {
    run_unit(false);
    ops_.clear();
    sampled_ = -1;
}

void VectorTrace::reset() {
    unit_.reset();
    ops_ = std::vector<VectorOp>();
    samples_ = std::vector<VectorOp>();
    stretches_.clear();
    sampled_ = -1;
}

const VectorTime& VectorTrace::finish() {
    const VectorTime* unshared = nullptr;
    const std::string_view bytes(reinterpret_cast<const char*>(ops_.data()), ops_.size() * sizeof(VectorOp));
    const VectorTime*& time = unit_ ? unshared : by_hash_[std::hash<std::string_view>()(bytes)];
    if (!time) {
        run_unit(true);
        time = &times_.emplace_back(unit_->finish());
    }
    unit_.reset();
    ops_.clear();
    samples_.clear();
    stretches_.clear();
    sampled_ = -1;
    return *time;
}

}  // namespace model::timing
