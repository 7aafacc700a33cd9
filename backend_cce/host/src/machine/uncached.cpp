// The scalar unit's atomic accesses. Cores hand data over with them: a write releases all that the scalar unit knows
// to be finished, and a read acquires it.
#include <cstring>

#include "checker/history.h"
#include "checker/races.h"
#include "machine/global.h"
#include "model/atomics.h"
#include "model/scalar.h"

namespace model::scalar {
namespace {

// A loop of these is more likely to be waiting than one of plain reads, so the other cores get their turns sooner.
constexpr int kPollWeight = 256;

class UncachedAccess {
public:
    UncachedAccess(Address address, int bytes, Line line, const char* name)
        : op_(Pipe::S, line, name), address_(address), bytes_(bytes), history_(this_launch().history.get()) {
        op_.atomic = true;
        op_.align(address, bytes);
        if (history_ && history_->posted().published != this_core()[Pipe::S].published) {
            history_->posted().writes.clear();
        }
    }

    uint64_t read() const {
        const Op::Bytes found = op_.peek(address_, bytes_);
        uint64_t value = 0;
        std::memcpy(&value, found.data, bytes_);
        if (found.marks) report_undefined(any_mark(found.marks, bytes_), op_.line, "is read as a scalar");
        if (history_) history_->acquire(on_host());
        return value;
    }

    void write(uint64_t value) const {
        Core& core = this_core();
        const int polls = core.polls;  // a loop that waits may also count its tries
        op_.write(address_, bytes_, &value, nullptr);
        core.polls = polls;
        if (!history_) return;
        Clock finished;
        publish(core, Pipe::S, finished);
        history_->release(on_host(), finished);
        history_->posted().published = core[Pipe::S].published;
    }

    void post() const {
        if (history_) history_->posted().writes[address_] = op_.line;
    }

    void check_posted_write() const {
        if (!history_) return;
        const std::map<Address, Line>& writes = history_->posted().writes;
        const auto found = writes.find(address_);
        if (found == writes.end()) return;
        const auto describe = [&] {
            return Details{format("this %s can overtake the pl.atomic_store of the same element", op_.name),
                           "put pl.system.dsb() between them",
                           {{found->second, "the store is here"}}};
        };
        warn("race", op_.line, describe, found->second);
    }

    // Another core's write may be what a loop is waiting for, but one of this core's own transfers is not.
    void check_own_transfers() const {
        if (!history_) return;
        const Core& core = this_core();
        const auto report = [&](Range part, const Accessor& writer) {
            if (writer.block != core.block || core_of(writer.pipe_id) != core_of(core.first_pipe_id)) return;
            const auto place = [&] { return describe_bytes(tensor(), part); };
            report_race(op_, false, {writer.pipe_id, writer.block, writer.line, true}, place, Line::Unknown);
        };
        for_each_unsettled_write(op_, {on_host(), on_host() + bytes_}, std::ref(report));
    }

private:
    // Only after an access, which has checked the tag.
    const Region& tensor() const { return this_launch().regions[tag_of(address_)]; }
    uintptr_t on_host() const { return tensor().on_host(offset_of(address_)); }

    Op op_;
    const Address address_;
    const int bytes_;
    GlobalHistory* const history_;
};

void poll() {
    this_core().polls += kPollWeight;
    count_poll();
}

void report_access(const char* opcode, events::Operand::Role role, Address address, int bytes, Line line) {
    using namespace events;
    if (is_listening) report(Category::Scalar, Pipe::S, opcode, line, with_role(memory(address, bytes), role));
}

}  // namespace

uint64_t update(simt::Atomic how, const char* opcode, Address at, Type type, uint64_t value, uint64_t compare,
                Line line) {
    report_access(opcode, events::Operand::kUpdated, at, size_of(type), line);
    const UncachedAccess access(at, size_of(type), line, "atomic update");
    // A lock that is taken again just finds itself busy for a little longer.
    const bool may_take_a_lock = how == simt::Atomic::CompareAndSwap || how == simt::Atomic::Exchange;
    if (!may_take_a_lock) access.check_posted_write();
    const uint64_t old = access.read();
    const uint64_t result = simt::updated(how, type, old, value, compare);
    access.write(result);
    if (result == old) poll();
    return old;
}

uint64_t read_uncached(Address from, int bytes, Line line) {
    report_access("ld_dev", events::Operand::kRead, from, bytes, line);
    const UncachedAccess access(from, bytes, line, "atomic load");
    const uint64_t value = access.read();
    access.check_posted_write();
    access.check_own_transfers();
    poll();
    return value;
}

void write_uncached(Address to, int bytes, uint64_t value, Line line) {
    report_access("st_dev", events::Operand::kWritten, to, bytes, line);
    const UncachedAccess access(to, bytes, line, "atomic store");
    access.write(value);
    access.post();
}

}  // namespace model::scalar

void dsb(mem_dsb_t memory, model::Line line) {
    using namespace model;
    Launch& launch = *reach(line).launch;
    if (events::is_listening) {
        events::report(events::Category::Scalar, Pipe::S, "dsb", line, events::number("value", memory));
    }
    if (launch.history && memory != DSB_UB) launch.history->posted().writes.clear();
}
