// Tiles may share bytes on purpose: to reuse memory, to see data as another type, or to fill a part of a larger tile.
// It is a mistake when a tile is written, overwritten through another and then read, and either the two only partly
// overlap or the first data was never used. Such bytes read as undefined, so they are reported only if they matter.
//
// For each granule, `owners` has the tile that wrote it last and `victims` the tile that lost its data there.
#include <cstring>

#include "checker/races.h"

namespace model {
namespace {

bool contains(const Region& outer, const Region& inner) { return outer.begin <= inner.begin && inner.end <= outer.end; }

bool is_constant(const uint8_t* bytes, int64_t count) {
    constexpr int kWidestElement = 8;
    return count <= kWidestElement || !std::memcmp(bytes, bytes + kWidestElement, count - kWidestElement);
}

bool destroys(const Access& access, const Region& writer, int64_t granule) {
    const uint16_t owner = access.memory.owners[granule];
    const Region& old = this_launch().regions[owner & kTagBits];
    if (old.declared == Line::Unknown || writer.declared == Line::Unknown) return false;
    if (!contains(old, writer) && !contains(writer, old)) return true;
    if (!(owner & kUnread)) return false;
    if ((owner & kLoaded) || contains(writer, old)) return true;
    // A larger tile is often filled with a constant before its parts are written, or has a part blanked afterwards.
    return !is_constant(access.memory.data + granule * kGranule, kGranule) &&
           !is_constant(access.written, access.end - access.begin);
}

}  // namespace

Tag owner_of(const Memory& memory, int64_t byte) { return memory.owners[byte / kGranule] & kTagBits; }

bool is_spent(const Memory& memory, int64_t byte, Tag tile) {
    return owner_of(memory, byte) == tile && !(memory.owners[byte / kGranule] & kUnread);
}

bool is_loaded(const Memory& memory, int64_t byte) { return memory.owners[byte / kGranule] & kLoaded; }

void note_write(const Access& access) {
    const Region& region = this_launch().regions[access.tag];
    const int64_t first = access.begin / kGranule, end = (access.end + kGranule - 1) / kGranule;
    uint16_t *owners = access.memory.owners, *victims = access.memory.victims;
    for (int64_t granule = first; region.overlaps && granule < end; ++granule) {
        const Tag old = owners[granule] & kTagBits;
        if (victims[granule] == access.tag) victims[granule] = 0;
        if (old != access.tag && destroys(access, region, granule)) victims[granule] = old;
    }
    fill(owners + first, end - first, uint16_t(access.tag | kUnread | (access.op.pipe == Pipe::MTE2 ? kLoaded : 0)));
}

bool note_read(const Access& access) {
    const int64_t first = access.begin / kGranule, end = (access.end + kGranule - 1) / kGranule;
    uint16_t *owners = access.memory.owners, *victims = access.memory.victims;
    in_runs(end - first, [=](int64_t i) { owners[first + i] &= ~kUnread; });
    return this_launch().regions[access.tag].overlaps && std::count(victims + first, victims + end, access.tag);
}

void mark_destroyed(const Access& access, Mark* marks) {
    for (int64_t at = access.begin; at < access.end;) {
        const int64_t granule = at / kGranule, next = std::min((granule + 1) * kGranule, access.end);
        if (access.tag && access.memory.victims[granule] == access.tag) {
            const Tag destroyer = owner_of(access.memory, at);
            std::fill(marks + (at - access.begin), marks + (next - access.begin),
                      mark_for({access.op.line, "bytes that were overwritten", access.tag, destroyer}));
        }
        at = next;
    }
}

}  // namespace model
