// Finds the accesses to memory whose outcome a pipelined loop has changed.
//
// Each access has a rank: its place in the serial form of the loop. A read is right if it finds the write with the
// highest rank up to its own. That fails if a write comes too early, if one comes too late, or if two change places.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "model/types.h"

namespace model {

using Rank = int64_t;

struct RankedAccess {
    Rank rank;
    Line line;
    bool operator==(const RankedAccess& other) const { return rank == other.rank && line == other.line; }
};

// Bytes are known by their address on the host, since arguments may alias.
class SerialHistory {
public:
    // Takes some bytes of an access, and the other access that they are out of order with.
    using Report = std::function<void(uintptr_t begin, uintptr_t end, const RankedAccess& other)>;

    // Reports the bytes that hold the wrong write. Only if `is_remembered` can a later write find that it came too
    // late.
    void read(uintptr_t begin, uintptr_t end, RankedAccess read, bool is_remembered, const Report& report);
    // Reports the reads that should have found this write. Call it before the bytes change.
    void write(uintptr_t begin, uintptr_t end, RankedAccess write, const uint8_t* data, const Report& report);
    // Reports the writes that are not sums, and that this atomic one has changed places with.
    void add(uintptr_t begin, uintptr_t end, RankedAccess write, const Report& report);
    // Reports the write that each of the bytes holds.
    void writes(uintptr_t begin, uintptr_t end, const Report& report) const;
    // Reports the writes that a lower rank has overwritten, and that nothing has replaced since.
    void lost_writes(uintptr_t begin, uintptr_t end, const Report& report) const;
    // No access below `oldest` is still to come.
    void forget_before(Rank oldest);

private:
    struct Read {
        RankedAccess access;
        Rank found;  // the rank of the write that it found
        bool operator==(const Read& other) const { return access == other.access && found == other.found; }
    };
    struct Span {
        uintptr_t end;
        RankedAccess written = {-1, Line::Unknown};  // the write that the bytes hold
        Rank repeated_until = -1;                    // later ranks have written the same bytes again
        // If atomic writes, which may come in any order, have added to the bytes: the last plain write before them.
        std::optional<RankedAccess> base = {};
        std::vector<RankedAccess> lost = {};  // writes of higher ranks that `written` has overwritten
        std::vector<Read> reads = {};

        const RankedAccess* wrong_for(Rank read) const;
        bool is_like(const Span& other) const;
    };
    using Spans = std::map<uintptr_t, Span>;

    // Calls `visit` for spans that cover exactly those bytes.
    template <typename Visit>
    void update(uintptr_t begin, uintptr_t end, Visit visit);

    Spans spans_;
};

}  // namespace model
