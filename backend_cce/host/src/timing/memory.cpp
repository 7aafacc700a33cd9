#include "timing/memory.h"

#include <algorithm>

namespace model::timing {
namespace {

constexpr int kSectors = kL2Line / kL2Sector;
// A window that strays outside its tensor has been reported, and must not make the tables endless.
constexpr int64_t kLargestAllocation = int64_t{1} << 38;

int64_t bytes_in(uint8_t sectors) { return __builtin_popcount(sectors) * kL2Sector; }

}  // namespace

Traffic L2Cache::access(const GlobalRows& rows, int64_t offset) {
    Traffic traffic;
    for (int64_t row = 0; row < rows.count && rows.bytes > 0; ++row) {
        const int64_t begin = offset + row * rows.stride;
        if (begin < 0 || begin > kLargestAllocation - rows.bytes) break;
        const int64_t first = begin / kL2Sector, last = (begin + rows.bytes - 1) / kL2Sector;
        const int64_t earlier_bytes = traffic.memory_bytes;
        for (int64_t line = first / kSectors; line <= last / kSectors; ++line) {
            const int low = std::max<int64_t>(first - line * kSectors, 0);
            const int high = std::min<int64_t>(last - line * kSectors, kSectors - 1);
            const uint8_t sectors = (2 << high) - (1 << low);
            uint32_t& slot = slot_of(rows.allocation, line);
            if (rows.bypasses_l2 && !slot) {
                traffic.l2_bytes += bytes_in(sectors);
                traffic.memory_bytes += bytes_in(sectors);
            } else {
                touch(slot, sectors, rows.is_written, traffic);
            }
        }
        if (rows.is_written || traffic.memory_bytes == earlier_bytes) continue;
        ++traffic.missed_rows;
        if (begin % kL2Sector) ++traffic.missed_ragged_rows;
    }
    return traffic;
}

Traffic L2Cache::access(const std::vector<Sector>& sectors) {
    Traffic traffic;
    for (const Sector& sector : sectors) {
        const uint8_t bit = 1 << sector.index % kSectors;
        touch(slot_of(sector.allocation, sector.index / kSectors), bit, sector.is_written, traffic);
    }
    return traffic;
}

uint32_t& L2Cache::slot_of(int32_t allocation, int64_t line) {
    if (pages_.size() <= size_t(allocation)) pages_.resize(allocation + 1);
    std::vector<std::unique_ptr<Page>>& pages = pages_[allocation];
    const size_t page = line / kPageLines;
    if (pages.size() <= page) pages.resize(page + 1);
    if (!pages[page]) pages[page] = std::make_unique<Page>();
    return (*pages[page])[line % kPageLines];
}

void L2Cache::touch(uint32_t& index, uint8_t sectors, bool is_written, Traffic& traffic) {
    if (!index && slots_.size() <= capacity_) {
        index = slots_.size();
        slots_.push_back({index, index, &index});
    } else if (!index) {
        index = slots_[0].newer;
        Slot& oldest = slots_[index];

        *oldest.owner = 0;
        oldest = {oldest.older, oldest.newer, &index};
    }
    Slot& slot = slots_[index];
    slots_[slot.older].newer = slot.newer;
    slots_[slot.newer].older = slot.older;
    slot.older = slots_[0].older;
    slot.newer = 0;
    slots_[slot.older].newer = index;
    slots_[0].older = index;

    traffic.l2_bytes += bytes_in(sectors);
    if (is_written) {
        write(slot, sectors, traffic);
    } else {
        traffic.memory_bytes += bytes_in(sectors & ~slot.present);
    }
    slot.present |= sectors;
}

void L2Cache::write(Slot& slot, uint8_t sectors, Traffic& traffic) {
    if (dirtied_ - slot.dirtied_at >= kL2DirtyBytes) slot.dirty = 0;
    if (!slot.dirty) slot.dirtied_at = dirtied_;
    const int64_t bytes = bytes_in(sectors & ~slot.dirty);
    slot.dirty |= sectors;
    dirtied_ += bytes;
    if (dirtied_ > kL2DirtyBytes) traffic.memory_bytes += bytes;
}

void SharedLink::advance(double now) {
    if (!transfers_.empty()) served_ += (now - now_) * rate_ / transfers_.size();
    now_ = now;
}

void SharedLink::start(double now, int user, int64_t bytes) {
    advance(now);
    transfers_.push({served_ + bytes, user});
}

double SharedLink::next_end() const {
    if (transfers_.empty()) return kNever;
    return now_ + std::max(transfers_.top().first - served_, 0.0) * transfers_.size() / rate_;
}

int SharedLink::finish_next() {
    advance(next_end());
    const int user = transfers_.top().second;
    transfers_.pop();
    return user;
}

}  // namespace model::timing
