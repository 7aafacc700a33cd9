// A hash table for look-ups that are made for each instruction, where the standard ones would cost most of the time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace model::timing {

// A key is an array or a vector of integers. Adding an entry may move the others.
template <typename Key, typename Value>
class Table {
public:
    Value* find(const Key& key) {
        const uint32_t number = slots_.empty() ? 0 : slot_of(key);
        return number ? &entries_[number - 1].second : nullptr;
    }

    Value& operator[](const Key& key) {
        if (2 * entries_.size() >= slots_.size()) grow();
        uint32_t& number = slot_of(key);
        if (!number) {
            entries_.emplace_back(key, Value());
            number = entries_.size();
        }
        return entries_[number - 1].second;
    }

    // In the order in which they were added.
    const std::vector<std::pair<Key, Value>>& entries() const { return entries_; }

private:
    static constexpr size_t kFewestSlots = 32;

    // `==` would call memcmp.
    static bool are_equal(const Key& a, const Key& b) {
        if (a.size() != b.size()) return false;
        for (size_t i = 0; i < a.size(); ++i) {
            if (a[i] != b[i]) return false;
        }
        return true;
    }

    uint32_t& slot_of(const Key& key) {
        uint64_t hash = 0;
        for (const auto word : key) hash = ((hash << 23 | hash >> 41) ^ uint64_t(word)) * 0x9e3779b97f4a7c15;
        for (size_t at = hash >> 32;; ++at) {
            uint32_t& number = slots_[at & (slots_.size() - 1)];
            if (!number || are_equal(entries_[number - 1].first, key)) return number;
        }
    }

    void grow() {
        slots_.assign(slots_.empty() ? kFewestSlots : 2 * slots_.size(), 0);
        entries_.reserve(slots_.size() / 2);
        for (size_t i = 0; i < entries_.size(); ++i) slot_of(entries_[i].first) = i + 1;
    }

    std::vector<std::pair<Key, Value>> entries_;
    std::vector<uint32_t> slots_;  // the number of an entry, from 1
};

}  // namespace model::timing
