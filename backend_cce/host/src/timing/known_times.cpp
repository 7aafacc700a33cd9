#include "timing/known_times.h"

#include <algorithm>
#include <mutex>

namespace model::timing {
namespace {

// These bound the host's memory.
constexpr size_t kMostEntries = 4096;
constexpr size_t kMostTraces = 1024;
constexpr size_t kMostKept = 64;

// Nobody waits for the lock, which a forked process may find taken for good. Doing without only costs time.
struct Shelf {
    std::mutex mutex;
    std::vector<std::unique_ptr<KnownTimes>> kept;  // the latest last
};

Shelf& shelf() {
    static Shelf* const only = new Shelf;  // never freed: a launch may outlive main
    return *only;
}

}  // namespace

std::unique_ptr<KnownTimes> KnownTimes::borrow(const void* code) {
    const std::unique_lock lock(shelf().mutex, std::try_to_lock);
    if (!lock) return std::make_unique<KnownTimes>(code);
    auto& kept = shelf().kept;
    const auto found = std::find_if(kept.begin(), kept.end(), [&](const auto& each) { return each->code_ == code; });
    if (found == kept.end()) return std::make_unique<KnownTimes>(code);
    std::unique_ptr<KnownTimes> times = std::move(*found);
    kept.erase(found);
    return times;
}

void KnownTimes::give_back(std::unique_ptr<KnownTimes> times) {
    if (times->entries_.entries().size() == kMostEntries || times->trace_.timed_count() > kMostTraces) return;
    times->trace_.reset();
    const std::unique_lock lock(shelf().mutex, std::try_to_lock);
    if (!lock) return;
    auto& kept = shelf().kept;
    if (kept.size() == kMostKept) kept.erase(kept.begin());
    kept.push_back(std::move(times));
}

void KnownTimes::add(const Key& key, const Entry& entry) {
    if (entries_.entries().size() < kMostEntries) entries_[key] = entry;
}

}  // namespace model::timing
