// Turns a kernel's addresses into bytes of the model, and checks each access on the way.
#include <cstring>

#include "checker/races.h"
#include "checker/serial_order.h"
#include "machine/global.h"
#include "model/tile.h"
#include "tile/transfer.h"

namespace model {
namespace {

[[noreturn, gnu::cold]] void leave_space(const Op& op, const Region& region, int64_t begin, int64_t bytes) {
    const SpaceInfo& space = kSpaces[int(region.space)];
    Details details = {format("this %s touches bytes %ld to %ld of %s, which has %ld", op.name, begin,
                              begin + bytes - 1, space.name, space.bytes),
                       "check the offset and the tile's valid shape; offsets count elements"};
    if (region.declared != Line::Unknown) {
        details.notes.push_back(
            {region.declared, format("the tile is at bytes %ld to %ld", region.begin, region.end - 1)});
    }
    fault("outside-memory", op.line, details);
}

[[noreturn, gnu::cold]] void lose_tag(const Op& op) {
    fault("outside-memory", op.line,
          {format("this %s uses an address far outside any tile or tensor", op.name), "check the offset"});
}

[[noreturn, gnu::cold]] void run_out_of_time(Line line) {
    fault("too-long", line,
          {"the launch has run more instructions than the checker can count", "set PYPTO_PRO_MODE=fast"});
}

[[gnu::always_inline]] inline const Region& region_of(const Op& op, Address address) {
    const std::vector<Region>& regions = this_launch().regions;
    if (tag_of(address) >= regions.size()) lose_tag(op);
    return regions[tag_of(address)];
}

[[gnu::always_inline]] inline void check_bounds(const Op& op, const Region& region, int64_t begin, int64_t bytes) {
    if (begin < 0 || bytes > kSpaces[int(region.space)].bytes - begin) leave_space(op, region, begin, bytes);
}

[[gnu::always_inline]] inline Memory& memory_of(const Op& op, const Region& region, int64_t begin, int64_t bytes,
                                                bool writes = false) {
    Core& core = this_core();
    check_bounds(op, region, begin, bytes);
    Memory& memory = core.core_group.memory(region.space, op.subblock);
    if (writes && bytes >= kPageBytes && !follows_serial_order()) memory.claim(begin, begin + bytes);
    memory.touch(begin, begin + bytes);
    if (!core.checking && region.space == Space::UB && !core.is_cube) core.open_ub = memory.touched();
    return memory;
}

bool any_marked(const Mark* marks, int64_t bytes) {
    uint64_t any = 0;
    in_runs<kRegisterBytes / 8>(bytes / 8, [&](int64_t i) {
        uint64_t word;
        std::memcpy(&word, marks + i * 8, 8);
        any |= word;
    });
    for (int64_t at = bytes & ~7; at < bytes; ++at) any |= marks[at];
    return any;
}

// The marks of a read that meets garbage. `inside` is its part within the tile.
[[gnu::noinline]] const Mark* marks_of(const Access& inside, int64_t begin, int64_t bytes, bool is_destroyed) {
    std::vector<Mark>& marks = this_launch().scratch_marks;
    const Line line = inside.op.line;
    const int64_t kept = inside.end - inside.begin;
    marks.assign(bytes, kept < bytes ? mark_for({line, "a read outside a tile", inside.tag}) : 0);
    if (!kept) return marks.data();
    Mark* part = &marks[inside.begin - begin];
    std::memcpy(part, inside.memory.marks + inside.begin, kept);
    name_unwritten(part, kept, inside.tag, line);
    if (is_destroyed) mark_destroyed(inside, part);
    return marks.data();
}

// Whole registers are loaded past the end of a tile all the time. Those lanes are garbage, and take no part in races.
const Mark* check_read(const Op& op, Memory& memory, const Region& region, Tag tag, int64_t begin, int64_t bytes) {
    const Access inside = {op,
                           memory,
                           tag,
                           std::clamp(begin, region.begin, region.end),
                           std::clamp(begin + bytes, region.begin, region.end),
                           nullptr};
    const int64_t kept = inside.end - inside.begin;
    if (kept) trace(inside);
    const bool is_destroyed = kept && note_read(inside);
    if (kept == bytes && !is_destroyed) {
        const int64_t end = begin + bytes, doubt = memory.known_defined_until(begin, end);
        if (!any_marked(memory.marks + doubt, end - doubt)) {
            if (end - doubt >= kGranule) memory.set_defined(doubt, end);  // so that the next read need not look
            return nullptr;
        }
    }
    return marks_of(inside, begin, bytes, is_destroyed);
}

// A register load of the last tile's tail runs on into the bytes that the device compiler keeps. They exist, so reading
// them does no harm.
bool is_load_into_reserve(const Op& op, const Region& region, int64_t begin, int64_t bytes) {
    constexpr int64_t kUsable = kSpaces[int(Space::UB)].bytes;
    if (begin + bytes <= kUsable || begin + bytes > kUsable + kUbReserve) return false;
    return region.space == Space::UB && core().in_vector_function && !op.is_scalar && bytes <= kRegisterBytes;
}

[[gnu::cold]] Op::Bytes peek_into_reserve(const Op& op, Address from, int64_t bytes) {
    struct Copy {
        uint8_t data[kRegisterBytes];
        Mark marks[kRegisterBytes];
    };
    // On the heap, since all the libraries that a process loads share a kilobyte or two of static thread-local storage.
    static thread_local const std::unique_ptr<Copy> copy = std::make_unique<Copy>();
    uint8_t* const data = copy->data;
    Mark* const marks = copy->marks;
    const int64_t usable = std::max<int64_t>(kSpaces[int(Space::UB)].bytes - offset_of(from), 0);
    if (!op.read(from, usable, data, marks)) std::fill_n(marks, usable, 0);
    std::fill(data + usable, data + bytes, kPoison);
    if (!checking()) return {data, nullptr};
    std::fill(marks + usable, marks + bytes, mark_for({op.line, "a read outside a tile", tag_of(from)}));
    return {data, marks};
}

// A tile that holds any of the bytes of the access that lie outside `tile`, or null.
const Region* overrun_neighbour(const Access& access, const Region& tile) {
    for (const Region& other : this_launch().regions) {
        if (other.declared == Line::Unknown || other.space != tile.space) continue;
        const int64_t begin = std::max(access.begin, other.begin), end = std::min(access.end, other.end);
        if (begin < end && (begin < tile.begin || end > tile.end)) return &other;
    }
    return nullptr;
}

[[gnu::cold]] void report_outside_tile(const Access& access, const Region& tile) {
    const Region* neighbour = overrun_neighbour(access, tile);
    const auto describe = [&] {
        Details details = {format("this %s writes bytes %ld to %ld of a tile that has %ld bytes", access.op.name,
                                  access.begin - tile.begin, access.end - 1 - tile.begin, tile.end - tile.begin),
                           access.op.is_scalar
                               ? "check the index"
                               : "narrow the mask or the valid shape, check the offset, or declare a larger tile",
                           {{tile.declared, "the tile is declared here"}}};
        if (neighbour) details.notes.push_back({neighbour->declared, "it overwrites this tile"});
        return details;
    };
    if (neighbour) {
        warn("outside-tile", access.op.line, describe);
    } else {
        warn_mildly("outside-tile", access.op.line, describe);
    }
}

void check_write(const Access& access, const Region& region, const Mark* marks) {
    if (access.begin < region.begin || access.end > region.end) report_outside_tile(access, region);
    trace(access);
    note_write(access);
    if (marks) {
        std::memmove(access.memory.marks_to_set(access.begin, access.end), marks, access.end - access.begin);
    } else {
        access.memory.set_defined(access.begin, access.end);
    }
}

// The first position from `at` whose bit is `value`, or `end`.
int64_t find_bit(const uint64_t* bits, int64_t at, int64_t end, bool value) {
    while (at < end) {
        const uint64_t matches = value ? bits[at / 64] : ~bits[at / 64];
        const uint64_t rest = matches >> (at % 64);
        if (rest) return std::min(end, at + __builtin_ctzll(rest));
        at += 64 - at % 64;
    }
    return end;
}

void write_run(const Op& op, Address to, int64_t bytes, const uint8_t* data, const Mark* marks) {
    if (bytes <= 0) return;
    const Region& region = region_of(op, to);
    const int64_t begin = offset_of(to);
    if (region.space == Space::Global) {
        if (follows_serial_order()) check_serial_write(op, tag_of(to), region.host, begin, bytes, data);
        return write_global(op, tag_of(to), begin, bytes, data, marks);
    }
    Memory& memory = memory_of(op, region, begin, bytes, true);
    if (checking()) check_write({op, memory, tag_of(to), begin, begin + bytes, data}, region, marks);
    if (follows_serial_order()) check_serial_write(op, tag_of(to), memory.data, begin, bytes, data);
    move_bytes(memory.data + begin, data, bytes);
}

Tag declare_tile(Launch& launch, const Region& tile) {
    const auto key = std::tuple(tile.declared, tile.space, tile.begin, tile.end);
    if (const auto known = launch.tiles.find(key); known != launch.tiles.end()) return known->second;
    if (launch.regions.size() >= kMaxRegions) return Tag(tile.space);
    bool overlaps = false;
    for (Region& other : launch.regions) {
        if (other.declared == Line::Unknown || other.space != tile.space) continue;
        if (other.begin < tile.end && tile.begin < other.end) other.overlaps = overlaps = true;
    }
    const Tag tag = Tag(launch.regions.size());
    launch.regions.push_back(tile);
    launch.regions.back().overlaps = overlaps;
    launch.tiles[key] = tag;
    return tag;
}

}  // namespace

void name_unwritten(Mark* marks, int64_t count, Tag tile, Line line) {
    if (!std::memchr(marks, kNeverWritten, count)) return;
    const Mark fresh = mark_for({line, "a read of bytes that were never written", tile});
    in_runs<64>(count, [=](int64_t i) { marks[i] = marks[i] == kNeverWritten ? fresh : marks[i]; });
}

uint32_t Op::issue(Pipe pipe, Line line) {
    Core& core = this_core();
    PipeState& state = core[pipe];
    if (!state.waits.empty()) settle(core, pipe);
    if (core.checking) ++state.now;
    if (state.now == ~Time(0)) run_out_of_time(line);
    return state.now;
}

void Op::misaligned(Address address, int bytes) const {
    const Region& region = region_of(*this, address);
    const std::string memory = region.name ? format("`%s`", region.name) : kSpaces[int(region.space)].name;
    Details details = {format("this %s starts at byte %ld of %s, which is not a multiple of %d", name,
                              offset_of(address), memory.c_str(), bytes),
                       format("make the offset a multiple of %d bytes", bytes)};
    if (region.declared != Line::Unknown)
        details.notes.push_back({region.declared, format("the tile starts at byte %ld", region.begin)});
    fault("misaligned", line, details);
}

Op::Bytes Op::peek(Address from, int64_t bytes) const {
    if (bytes <= 0) return {reinterpret_cast<const uint8_t*>(""), nullptr};
    const Region& region = region_of(*this, from);
    const int64_t begin = offset_of(from);
    const Tag tag = tag_of(from);
    if (region.space == Space::Global) {
        Bytes found = peek_global(*this, tag, begin, bytes);
        if (follows_serial_order()) found.marks = check_serial_read(*this, tag, region.host, begin, bytes, found.marks);
        return found;
    }
    if (is_load_into_reserve(*this, region, begin, bytes)) return peek_into_reserve(*this, from, bytes);
    Memory& memory = memory_of(*this, region, begin, bytes);
    if (!checking()) return {memory.data + begin, nullptr};
    const Mark* marks = check_read(*this, memory, region, tag, begin, bytes);
    if (follows_serial_order()) marks = check_serial_read(*this, tag, memory.data, begin, bytes, marks);
    return {memory.data + begin, marks};
}

bool Op::read(Address from, int64_t bytes, void* data, Mark* marks) const {
    const Bytes found = peek(from, bytes);
    std::memmove(data, found.data, bytes);
    if (found.marks) std::memmove(marks, found.marks, bytes);
    return found.marks;
}

void Op::write(Address to, int64_t bytes, const void* data, const Mark* marks, const uint64_t* enabled) const {
    const auto* source = static_cast<const uint8_t*>(data);
    if (!enabled) return write_run(*this, to, bytes, source, marks);
    for (int64_t begin = find_bit(enabled, 0, bytes, true); begin < bytes;) {
        const int64_t end = find_bit(enabled, begin, bytes, false);
        write_run(*this, to + begin, end - begin, source + begin, marks ? marks + begin : nullptr);
        begin = find_bit(enabled, end, bytes, true);
    }
}

void Op::copy(Address to, Address from, int64_t bytes) const {
    // An absurd length has to fault before a buffer is made for it.
    const Region& target = region_of(*this, to);
    if (target.space != Space::Global && bytes > 0) check_bounds(*this, target, offset_of(to), bytes);
    const Bytes found = peek(from, bytes);
    write_run(*this, to, bytes, found.data, found.marks);
}

}  // namespace model

void pto::TASSIGN(model::TileData& tile, uint64_t address, model::Line line) {
    using namespace model;
    Launch& launch = *reach(line).launch;
    const Tag tag = tag_of(address);
    const int64_t begin = offset_of(address);
    const bool is_view = tag && tag < launch.regions.size() && launch.regions[tag].space == tile.space;
    const Region region = {tile.space, begin, begin + bytes_of(tile.type, int64_t(tile.rows) * tile.cols), line};
    tile.is_view = is_view;
    tile.address = is_view ? address : address_in(declare_tile(launch, region), begin);
}
