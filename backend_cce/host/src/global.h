// Accesses to global memory, and the history that finds races in it.
#pragma once

#include "races.h"

namespace model {

Op::Bytes peek_global(const Op& op, Tag tag, int64_t begin, int64_t bytes);
void write_global(const Op& op, Tag tag, int64_t begin, int64_t bytes, const uint8_t* data, const Mark* marks);

// Who has last touched each byte of the arguments, by address on the host, since arguments may alias. Its size
// follows the data and not the number of instructions.
class GlobalHistory {
public:
    explicit GlobalHistory(const std::vector<Region>& regions) : tensors_(regions.size()) {}

    void read(const Op& op, Tag tag, int64_t begin, int64_t end);
    // Call it before the bytes change.
    void write(const Op& op, Tag tag, int64_t begin, int64_t end, const uint8_t* data);

private:
    struct Party {
        Time time;
        Line line;
        int32_t block;
        int16_t agent;
        bool atomic;
        bool is_repeated = false;  // a later write has the same bytes, so a read need only follow that one
    };
    struct Span {
        uintptr_t end;
        Party party;
    };
    using Spans = std::map<uintptr_t, Span>;

    // For each byte, the latest access and one that it does not follow. Further ones are forgotten.
    struct Layers {
        Spans latest, concurrent;
        void add(uintptr_t begin, uintptr_t end, const Party& party, const Op* op, const uint8_t* written = nullptr);
        template <typename Visit>
        void unordered(const Op& op, uintptr_t begin, uintptr_t end, Visit visit) const;
    };

    // Equally spaced rows.
    struct Reads {
        uintptr_t begin;
        int64_t bytes, stride, rows;
        Party party;
    };
    // Most tensors are never written, so their reads are only noted, and entered if a write comes.
    struct Tensor {
        bool is_target = false;  // of a write
        bool written = false;    // through this argument or one that aliases it
        std::vector<Reads> noted;
    };

    static Party party_of(const Op& op);
    static bool precedes(const Party& party, const Op& op);
    static void assign(Spans& spans, uintptr_t begin, uintptr_t end, const Party& party);
    void note(Tensor& tensor, uintptr_t begin, int64_t bytes, const Party& party);
    void enter_noted(Tensor& tensor);
    void begin_writing(const Region& region);
    void check_cache_line(const Op& op, const Region& region, int64_t begin);

    std::vector<Tensor> tensors_;  // by tag
    Layers reads_, writes_, cache_lines_;
};

}  // namespace model
