// The markers of a pipelined loop give each core a rank: the place in the serial loop of the work that it is doing.
// Ranks count on from one loop to the next, and alike on all the cores of a block.
//
// Accesses to memory are judged by SerialHistory. Valid shapes and the bits of CTRL are few, and stages often change
// and restore them, so they are judged by value: when the loop ends, each use is compared with what it should have
// found.
#include "checker/serial_order.h"

#include <bitset>

#include "checker/serial_history.h"
#include "model/serial_order.h"

namespace model {
namespace {

constexpr Rank kNotBegun = -1;
constexpr const char* kKind = "reordered-access";
constexpr const char* kTileHelp =
    "keep each iteration's data in a tile of its own until its last stage has run: take the next slot of a deeper "
    "group "
    "in each iteration. Or do both in one stage, or lower preload";
constexpr const char* kTensorHelp = "give each iteration its own part of the tensor, or do both in one stage";

// A valid shape and an address, or one bit of CTRL.
using Value = std::tuple<uint64_t, uint64_t, uint64_t>;

struct Setting {
    struct Event {
        Value value;
        Line line;
    };
    std::map<Rank, Event> sets;  // the last of each rank
    std::map<Rank, Event> uses;  // the first of each rank, unless a set comes before it

    void use(Rank rank, const Event& event) {
        if (!sets.empty() && !sets.count(rank)) uses.emplace(rank, event);
    }
};

struct CoreOrder {
    Rank rank = kNotBegun;
    bool is_running = false;  // it is inside a pipelined loop
    Rank first = 0;           // of the latest loop's first iteration
    int64_t positions = 0, max_delay = 0;
    Rank oldest = 0;  // no work below this rank is still to come
    std::bitset<kMaxRegions> followed_tiles;
    std::map<Tag, Rank> written_tiles;
    std::map<const TileData*, Setting> shapes;
    std::map<int, Setting> ctrl_bits;

    // Tensors may alias, and the scalar buffer has no tiles, so the compiler cannot rule those out.
    bool follows(const Region& region, Tag tag) const {
        return region.declared == Line::Unknown || followed_tiles[tag];
    }

    // Whether that rank belongs to a stage that is delayed more than the present work.
    bool lags(Rank other) const {
        if (other < first || !is_running) return false;
        const int64_t own = (rank - first) % positions, theirs = (other - first) % positions;
        const bool is_delayed_stage = theirs % 2 == 1 && theirs > 1;  // stages have the odd positions
        return is_delayed_stage && (own % 2 == 0 || theirs > own);
    }
};

}  // namespace

struct SerialOrder {
    CoreOrder cores[kGroupCores];
    SerialHistory history;
    std::vector<Mark> marks;
};

namespace {

// Null in fast mode, and until the running core has begun a pipelined loop.
CoreOrder* running_order() {
    Core& core = this_core();
    if (!core.core_group.serial_order) return nullptr;
    CoreOrder& order = core.core_group.serial_order->cores[&core - core.core_group.cores];
    return order.rank == kNotBegun ? nullptr : &order;
}

SerialHistory& history() { return this_core().core_group.serial_order->history; }

// The part of an access that lies in its tile or tensor, on the host.
struct Range {
    uintptr_t begin, end;
};

Range inside(const Region& region, const uint8_t* memory, int64_t begin, int64_t bytes) {
    return {uintptr_t(memory) + std::clamp(begin, region.begin, region.end),
            uintptr_t(memory) + std::clamp(begin + bytes, region.begin, region.end)};
}

// Reports `op` together with another access. The message is "this <op> <verb> <bytes> <problem>".
auto reporter(const Op& op, const Region& region, const uint8_t* memory, const char* verb, const char* problem,
              const char* note) {
    return [=, &op, &region](uintptr_t begin, uintptr_t end, const RankedAccess& other) {
        const auto describe = [&] {
            const std::string place = region.name ? format("`%s`", region.name) : kSpaces[int(region.space)].name;
            const uintptr_t base = uintptr_t(memory);
            return Details{format("this %s %s bytes %lu to %lu of %s %s", op.name, verb, begin - base, end - 1 - base,
                                  place.c_str(), problem),
                           region.name ? kTensorHelp : kTileHelp,
                           {{other.line, note}}};
        };
        warn(kKind, op.line, describe, other.line);
    };
}

void check_setting(const Setting& setting, const char* what, const char* help) {
    for (const auto& [rank, use] : setting.uses) {
        const Setting::Event& expected = std::prev(setting.sets.lower_bound(rank))->second;
        if (use.value == expected.value) continue;
        const auto describe = [&, line = expected.line] {
            return Details{format("the pipeline changes the %s that is found here", what),
                           help,
                           {{line, "in the serial loop it is what this line leaves"}}};
        };
        warn(kKind, use.line, describe, expected.line);
    }
}

// On-chip bytes that hold the wrong write matter only if they are read, but a tensor is a result.
void check_tensors_at_end() {
    for (const Region& tensor : this_launch().regions) {
        if (tensor.space != Space::Global) continue;
        const uintptr_t base = uintptr_t(tensor.host);
        history().lost_writes(base, base + tensor.end, [&](uintptr_t begin, uintptr_t end, const RankedAccess& last) {
            warn(kKind, last.line, [&] {
                return Details{format("this is delayed until it overwrites a later result in bytes %lu to %lu of `%s`",
                                      begin - base, end - 1 - base, tensor.name),
                               kTensorHelp};
            });
        });
    }
}

void forget_finished_iterations() {
    CoreGroup& core_group = this_core().core_group;
    Rank oldest = INT64_MAX;
    for (int core = 0; core < kGroupCores; ++core) {
        if (core_group.cores[core].alive) oldest = std::min(oldest, core_group.serial_order->cores[core].oldest);
    }
    history().forget_before(oldest);
}

Value shape_of(const TileData& tile) { return {tile.valid_rows, tile.valid_cols, tile.address}; }
Value ctrl_bit(int bit) { return {core().ctrl_bit(bit), 0, 0}; }

}  // namespace

const Mark* check_serial_read(const Op& op, Tag tag, const uint8_t* memory, int64_t begin, int64_t bytes,
                              const Mark* marks) {
    CoreOrder* order = running_order();
    const Region& region = this_launch().regions[tag];
    if (!order || !order->follows(region, tag)) return marks;
    const Range range = inside(region, memory, begin, bytes);
    if (range.begin == range.end) return marks;
    const RankedAccess read = {order->rank, op.line};
    if (!core().in_vector_function || op.is_scalar) {
        history().read(range.begin, range.end, read, true,
                       reporter(op, region, memory, "finds other data in", "than in the serial loop",
                                "the pipeline moves it past this write"));
        return marks;
    }
    // A register load often has spare lanes, above all from a tile that its own stage has filled in part.
    const auto written = order->written_tiles.find(tag);
    const bool is_scratch = written != order->written_tiles.end() && written->second == order->rank;
    std::vector<Mark>& own_marks = this_core().core_group.serial_order->marks;
    const auto mark_lanes = [&](uintptr_t from, uintptr_t to, const RankedAccess&) {
        if (marks != own_marks.data() || !marks) {
            own_marks.assign(bytes, 0);
            if (marks) std::copy_n(marks, bytes, own_marks.begin());
            marks = own_marks.data();
        }
        const Mark mark = undefined(op.line, "a tile that holds another iteration's data", kKind, kTileHelp);
        std::fill_n(own_marks.begin() + (from - uintptr_t(memory) - begin), to - from, mark);
    };
    history().read(range.begin, range.end, read, !is_scratch, mark_lanes);
    if (is_scratch) {
        // A write that comes too late is not held against these lanes, so those of a stage that lags are suspect now.
        history().writes(range.begin, range.end, [&](uintptr_t from, uintptr_t to, const RankedAccess& write) {
            if (order->lags(write.rank)) mark_lanes(from, to, write);
        });
    }
    return marks;
}

void check_serial_write(const Op& op, Tag tag, const uint8_t* memory, int64_t begin, int64_t bytes,
                        const uint8_t* data) {
    CoreOrder* order = running_order();
    const Region& region = this_launch().regions[tag];
    if (!order || !order->follows(region, tag)) return;
    const Range range = inside(region, memory, begin, bytes);
    if (range.begin == range.end) return;
    if (!op.is_scalar) order->written_tiles[tag] = order->rank;
    const RankedAccess write = {order->rank, op.line};
    const auto report = reporter(op, region, memory, "writes", "in another order than in the serial loop",
                                 "the pipeline moves it past this access");
    if (op.atomic) {
        history().add(range.begin, range.end, write, report);
    } else {
        history().write(range.begin, range.end, write, data + (range.begin - uintptr_t(memory) - begin), report);
    }
}

}  // namespace model

using namespace model;

void pypto::begin_pipeline(int64_t positions, int64_t max_delay) {
    Core& core = this_core();
    if (!core.checking) return;
    if (!core.core_group.serial_order) core.core_group.serial_order = std::make_shared<SerialOrder>();
    CoreOrder& order = core.core_group.serial_order->cores[&core - core.core_group.cores];
    order.first = ++order.rank + 1;
    order.is_running = true;
    order.positions = positions;
    order.max_delay = max_delay;
}

void pypto::follow_tile(const TileData& tile) {
    if (CoreOrder* order = running_order()) order->followed_tiles.set(tag_of(tile.address));
}

void pypto::serial_position(int64_t iteration, int64_t position) {
    CoreOrder* order = running_order();
    if (!order) return;
    order->rank = order->first + iteration * order->positions + position;
    if (position == 0) {
        order->oldest = order->rank - order->max_delay * order->positions;
        forget_finished_iterations();
    }
}

void pypto::end_pipeline() {
    CoreOrder* order = running_order();
    if (!order) return;
    for (const auto& [tile, setting] : order->shapes) {
        check_setting(setting, "valid shape", "set it in each stage, before the stage uses the tile");
    }
    for (const auto& [bit, setting] : order->ctrl_bits) {
        check_setting(setting, "CTRL mode", "set the mode in the stage that needs it, and restore it there");
    }
    order->is_running = false;
    order->shapes.clear();
    order->ctrl_bits.clear();
    check_tensors_at_end();
}

void pypto::uses_shape(const TileData& tile, Line line) {
    if (CoreOrder* order = running_order()) order->shapes[&tile].use(order->rank, {shape_of(tile), line});
}

void pypto::sets_shape(const TileData& tile, Line line) {
    if (CoreOrder* order = running_order()) order->shapes[&tile].sets[order->rank] = {shape_of(tile), line};
}

void pypto::uses_ctrl(Line line) {
    CoreOrder* order = running_order();
    if (!order) return;
    for (auto& [bit, setting] : order->ctrl_bits) setting.use(order->rank, {ctrl_bit(bit), line});
}

void pypto::sets_ctrl(uint64_t bits, Line line) {
    CoreOrder* order = running_order();
    for (int bit = 0; order && bit < 64; ++bit) {
        if (bits >> bit & 1) order->ctrl_bits[bit].sets[order->rank] = {ctrl_bit(bit), line};
    }
}
