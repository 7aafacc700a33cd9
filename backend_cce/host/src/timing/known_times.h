// The times of a kernel's vector functions, which are kept from one launch to the next.
#pragma once

#include "timing/table.h"
#include "timing/vector_unit.h"

namespace model::timing {

class KnownTimes {
public:
    // A line, and all else that decides the instructions of the vector function or tile operation on it.
    using Key = std::vector<int64_t>;

    struct Entry {
        const VectorTime* time;
        const char* gap;  // what is not modelled about a tile operation
    };

    // Lends the times of that build of a kernel to one recorder, so that threads share nothing.
    static std::unique_ptr<KnownTimes> borrow(const void* code);
    static void give_back(std::unique_ptr<KnownTimes> times);

    explicit KnownTimes(const void* code) : code_(code) {}

    // A core does not give way to another in the middle of a vector function, so one trace serves all.
    VectorTrace& trace() { return trace_; }

    const Entry* find(const Key& key) { return entries_.find(key); }
    void add(const Key& key, const Entry& entry);

private:
    const void* const code_;
    VectorTrace trace_;
    Table<Key, Entry> entries_;
};

}  // namespace model::timing
