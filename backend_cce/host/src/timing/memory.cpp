#include "timing/memory.h"

#include <algorithm>
#include <utility>

namespace model::timing {
namespace {

constexpr int kSectors = kL2Line / kL2Sector;
static_assert(kSectors == 4);
constexpr unsigned kAllSectors = 0xf;

int count_of(unsigned sectors) { return __builtin_popcount(sectors); }

// B kernel-add-21760-bypass: with no loads to displace them, writes fill L2. Guess: in between, it is in proportion.
int64_t most_dirty_bytes(int64_t l2_bytes, const Recording& recording) {
    if (!recording.bypassing_bytes) return kL2DirtyBytes;
    const double share = double(recording.bypassing_bytes) / recording.loaded_bytes;
    return kL2DirtyBytes + int64_t(share * (l2_bytes - kL2DirtyBytes));
}

}  // namespace

L2Cache::L2Cache(int64_t bytes, const Recording& recording)
    : capacity_(bytes / kL2Line),
      may_fill_(size_t(recording.tensor_lines) > capacity_),
      most_dirty_(most_dirty_bytes(bytes, recording) / kL2Sector) {}

inline L2Cache::State& L2Cache::state_of(int32_t allocation, uint64_t line) {
    const size_t number = line / kPageLines;
    const bool is_listed = size_t(allocation) < pages_.size() && number < pages_[allocation].size();
    Page* page = is_listed ? pages_[allocation][number].get() : nullptr;
    return (page ? *page : add_page(allocation, number))[line % kPageLines];
}

L2Cache::Page& L2Cache::add_page(int32_t allocation, size_t number) {
    if (pages_.size() <= size_t(allocation)) pages_.resize(allocation + 1);
    std::vector<std::unique_ptr<Page>>& pages = pages_[allocation];
    if (pages.size() <= number) pages.resize(number + 1);
    return *(pages[number] = std::make_unique<Page>());
}

void L2Cache::make_newest(State& line) {
    if (!line.slot && slots_.size() <= capacity_) {
        line.slot = slots_.size();
        slots_.push_back({line.slot, line.slot, &line});
    } else if (!line.slot) {
        line.slot = slots_[0].newer;
        *std::exchange(slots_[line.slot].owner, &line) = {};
    }
    const uint32_t index = line.slot;
    Slot& slot = slots_[index];
    slots_[slot.older].newer = slot.newer;
    slots_[slot.newer].older = slot.older;
    slot.older = slots_[0].older;
    slot.newer = 0;
    slots_[slot.older].newer = index;
    slots_[0].older = index;
}

inline void L2Cache::touch(State& line, unsigned sectors, bool is_written, Traffic& traffic) {
    if (may_fill_) make_newest(line);
    State state = line;
    if (is_written) {
        if (uint32_t(dirtied_ - state.dirtied_at) >= most_dirty_) state.dirty = 0;
        if (!state.dirty) state.dirtied_at = dirtied_;
        const int count = count_of(sectors & ~state.dirty);
        state.dirty |= sectors;
        dirtied_ += count;
        if (dirtied_ > most_dirty_) traffic.memory_bytes += count * kL2Sector;
    } else {
        traffic.memory_bytes += count_of(sectors & ~state.present) * kL2Sector;
    }
    state.present |= sectors;
    line = state;
}

inline void L2Cache::access_rows(const GlobalRows& rows, int64_t offset, Traffic& traffic) {
    for (int64_t row = 0; row < rows.count; ++row) {
        const int64_t begin = offset + row * rows.stride;
        if (begin < 0 || begin > kLargestAllocation - rows.bytes) break;
        const uint64_t first = begin / kL2Sector, last = (begin + rows.bytes - 1) / kL2Sector;
        traffic.l2_bytes += (last - first + 1) * kL2Sector;
        const int64_t earlier_bytes = traffic.memory_bytes;
        unsigned sectors = kAllSectors << first % kSectors & kAllSectors;
        for (uint64_t line = first / kSectors; line <= last / kSectors; ++line, sectors = kAllSectors) {
            if (line == last / kSectors) sectors &= (2 << last % kSectors) - 1;
            State& state = state_of(rows.allocation, line);
            if (rows.bypasses_l2 && !state.present) {
                traffic.bypassing_bytes += count_of(sectors) * kL2Sector;
                traffic.memory_bytes += count_of(sectors) * kL2Sector;
            } else {
                touch(state, sectors, rows.is_written, traffic);
            }
        }
        if (rows.is_written || traffic.memory_bytes == earlier_bytes) continue;
        ++traffic.missed_rows;
        if (begin % kL2Sector) ++traffic.missed_ragged_rows;
    }
}

Traffic L2Cache::access(const GlobalRows& rows, int64_t offset) {
    Traffic traffic;
    if (rows.bytes <= 0) return traffic;
    for (int64_t image = 0; image < rows.images.count; ++image) {
        for (int64_t slice = 0; slice < rows.slices.count; ++slice) {
            const int64_t start = offset + image * rows.images.stride + slice * rows.slices.stride;
            for (int64_t line = 0; line < rows.lines.count; ++line)
                access_rows(rows, start + line * rows.lines.stride, traffic);
        }
    }
    return traffic;
}

Traffic L2Cache::access(const std::vector<Sector>& sectors) {
    Traffic traffic;
    traffic.l2_bytes = sectors.size() * kL2Sector;
    for (const Sector& sector : sectors) {
        const unsigned bit = 1 << sector.index % kSectors;
        touch(state_of(sector.allocation, sector.index / kSectors), bit, sector.is_written, traffic);
    }
    return traffic;
}

void SharedLink::advance(double now) {
    if (!transfers_.empty()) served_ += (now - now_) * rate_ / transfers_.size();
    now_ = now;
}

void SharedLink::start(double now, int user, int64_t bytes) {
    advance(now);
    transfers_.push({served_ + bytes, user});
    find_next_end();
}

void SharedLink::find_next_end() {
    next_end_ = kNever;
    if (transfers_.empty()) return;
    next_end_ = now_ + std::max(transfers_.top().first - served_, 0.0) * transfers_.size() / rate_;
}

int SharedLink::finish_next() {
    advance(next_end());
    const int user = transfers_.top().second;
    transfers_.pop();
    find_next_end();
    return user;
}

}  // namespace model::timing
