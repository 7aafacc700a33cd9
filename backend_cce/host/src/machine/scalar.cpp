// The scalar unit's registers, and its access to single elements.
#include "model/scalar.h"

#include <cstring>

#include "machine/chip.h"
#include "machine/workers.h"

using namespace model;

namespace {

constexpr int kCountMaskBit = 56;

void report_register(const char* opcode, uint64_t value, Line line) {
    using namespace events;
    if (is_listening) report(Category::Scalar, Pipe::S, opcode, line, number("value", value));
}

void set_ctrl_field(int low, int width, uint64_t value, Line line) {
    const uint64_t field = ((1ULL << width) - 1) << low;
    set_ctrl((core().ctrl & ~field) | (value << low), line);
}

void set_atomic_type(uint64_t code, Line line) { set_ctrl_field(6, 3, code, line); }
void set_atomic_operation(uint64_t code, Line line) { set_ctrl_field(9, 2, code, line); }

void report_access(const char* opcode, events::Operand::Role role, Address address, int64_t bytes, Line line) {
    using namespace events;
    if (is_listening) report(Category::Scalar, Pipe::S, opcode, line, with_role(memory(address, bytes), role));
}

Op scalar_access(Address address, int64_t bytes, Line line, const char* name) {
    const Op op(Pipe::S, line, name);
    op.align(address, int(bytes));
    return op;
}

}  // namespace

int64_t get_block_idx() { return core().block; }
int64_t get_block_num() { return this_launch().request.blocks; }
int64_t get_subblockid() { return core().subblock; }
int64_t get_subblockdim() { return core().is_cube ? 1 : this_launch().vector_cores_per_block(); }
int64_t get_sys_cnt() {
    need_order();
    Core& core = this_core();
    core.launch->ticks += 1 + core.instructions - core.ticked;
    core.ticked = core.instructions;
    ++core.launch->changes;  // a loop may be waiting for the clock
    return core.launch->ticks;
}

int64_t get_ctrl() { return int64_t(core().ctrl); }

void set_ctrl(uint64_t value, Line line) {
    report_register("set_ctrl", value, line);
    core().ctrl = value;
}

void set_mask_count(Line line) { set_ctrl_field(kCountMaskBit, 1, 1, line); }
void set_mask_norm(Line line) { set_ctrl_field(kCountMaskBit, 1, 0, line); }

void set_vector_mask(uint64_t high, uint64_t low, Line line) {
    report_register("set_vector_mask", low, line);
    core().vector_mask[0] = low;
    core().vector_mask[1] = high;
}

int64_t get_ar(Line line) {
    const Core& core = reach(line);
    report_register("get_ar", core.ar, line);
    note_scalar();
    if (core.ar_mark) report_undefined(core.ar_mark, line, "is read as a scalar");
    return core.ar;
}

void set_atomic_none(Line line) { set_atomic_type(0, line); }
void set_atomic_f32(Line line) { set_atomic_type(1, line); }
void set_atomic_f16(Line line) { set_atomic_type(2, line); }
void set_atomic_s16(Line line) { set_atomic_type(3, line); }
void set_atomic_s32(Line line) { set_atomic_type(4, line); }
void set_atomic_s8(Line line) { set_atomic_type(5, line); }
void set_atomic_bf16(Line line) { set_atomic_type(6, line); }
void set_atomic_add(Line line) { set_atomic_operation(0, line); }

// Marks cannot follow a value through the kernel's own variables, so garbage is reported as it is read.
void model::read_scalar(Address from, int64_t bytes, void* value, Line line) {
    report_access("read", events::Operand::kRead, from, bytes, line);
    const Op::Bytes found = scalar_access(from, bytes, line, "element read").peek(from, bytes);
    std::memcpy(value, found.data, bytes);
    const Space space = this_launch().regions[tag_of(from)].space;
    if (space != Space::Global) note_scalar();
    if (found.marks) {
        report_undefined(*std::max_element(found.marks, found.marks + bytes), line, "is read as a scalar");
    }
    if (space != Space::UB && !core().in_vector_function) count_poll();
}

// An argument of None has a tag like any other, so that an access through it can be reported by name.
bool model::is_null(Address address) {
    const std::vector<Region>& regions = this_launch().regions;
    return tag_of(address) < regions.size() && !regions[tag_of(address)].host && offset_of(address) == 0;
}

void model::write_scalar(Address to, int64_t bytes, const void* value, Line line) {
    report_access("write", events::Operand::kWritten, to, bytes, line);
    scalar_access(to, bytes, line, "element write").write(to, bytes, value, nullptr);
}

Address model::listed_tensor(uint64_t on_host, Line line) {
    const Launch& launch = *reach(line).launch;
    for (size_t slot = 0; slot < launch.arguments.size(); ++slot) {
        const Argument& argument = launch.arguments[slot];
        if (argument.kind == Argument::kListed && argument.value == on_host) return launch.slots[slot];
    }
    fault("outside-memory", line,
          {format("this list holds the address %#lx, where no tensor on the device lies", on_host),
           "give pl.make_list_tensor_desc the data_ptr() of npu tensors, and keep them until the kernel has run"});
}

void model::idle(int64_t cycles, Line line) {
    reach(line);
    report_register("nop", cycles, line);
}

void model::mark_stamp(pipe_t pipe, uint16_t id, Line line) {
    using namespace events;
    reach(line);
    if (is_listening) report(Category::Scalar, checked_pipe(pipe, line), "mark_stamp", line, number("value", id));
}

Address model::ssbuffer(int64_t byte) { return address_in(size_t(Space::SSBuffer), byte); }

void model::zero_divisor(Line line) { fault("zero-divisor", line, {"this divisor or step is 0"}); }

uint16_t pypto::trips(int64_t count, Line line) {
    if (count > UINT16_MAX) {
        reach(line);
        warn("too-many-trips", line, [&] {
            return Details{format("this loop should run %ld times, but its counter has 16 bits and it runs %d times",
                                  count, uint16_t(count)),
                           "a loop in a vector function runs 65535 times at most; nest two loops"};
        });
    }
    return uint16_t(std::max<int64_t>(count, 0));
}

int64_t pypto::index(int64_t position, int64_t length, Line line) {
    if (position >= 0 && position < length) return position;
    fault("bad-index", line,
          {format("the index is %ld, but must be 0 to %ld", position, length - 1),
           "an index that is known only at run time does not wrap or count from the end"});
}
