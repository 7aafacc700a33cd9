// Votes, shuffles and reductions.
#include <optional>

#include "team.h"

namespace model::simt {
namespace {

// Guess: a balanced tree of neighbouring lanes, as in the vector unit, with the inactive ones left out.
std::optional<uint64_t> reduce(Math op, const Thread* lanes, uint32_t active, int first, int count) {
    if (count == 1) return active >> first & 1 ? std::optional(lanes[first].offer.value) : std::nullopt;
    const auto low = reduce(op, lanes, active, first, count / 2);
    const auto high = reduce(op, lanes, active, first + count / 2, count / 2);
    return low && high ? compute(op, lanes[__builtin_ctz(active)].offer.type, *low, *high) : low ? low : high;
}

int64_t source_of(const Offer& offer, int64_t lane) {
    const int64_t width = offer.width;
    if (width < 1 || width > kWarpSize || (width & (width - 1))) {
        fault("bad-index", offer.line,
              {format("the width of this shuffle is %ld, not a power of two up to 32", width)});
    }
    const int64_t begin = lane / width * width, end = begin + width;
    switch (offer.kind) {
        case Collective::Up:
            return lane - offer.partner >= begin ? lane - offer.partner : lane;
        case Collective::Down:
            return lane + offer.partner < end ? lane + offer.partner : lane;
        case Collective::Butterfly:
            return (lane ^ offer.partner) < end ? lane ^ offer.partner : lane;
        default:
            return begin + offer.partner % width;
    }
}

// The answer, where all lanes get the same.
std::optional<uint64_t> common_answer(const Thread* lanes, uint32_t active) {
    uint32_t ayes = 0;
    for (uint32_t rest = active; rest; rest &= rest - 1) {
        if (lanes[__builtin_ctz(rest)].offer.value) ayes |= rest & -rest;
    }
    switch (lanes[__builtin_ctz(active)].offer.kind) {
        case Collective::Rejoin:
        case Collective::Ballot:
            return ayes;
        case Collective::All:
            return ayes == active;
        case Collective::Any:
            return ayes != 0;
        case Collective::Add:
            return reduce(Math::Add, lanes, active, 0, kWarpSize);
        case Collective::Max:
            return reduce(Math::Max, lanes, active, 0, kWarpSize);
        case Collective::Min:
            return reduce(Math::Min, lanes, active, 0, kWarpSize);
        default:
            return std::nullopt;
    }
}

}  // namespace

void answer(Thread* lanes, uint32_t active) {
    const std::optional<uint64_t> common = common_answer(lanes, active);
    for (uint32_t rest = active; rest; rest &= rest - 1) {
        Thread& lane = lanes[__builtin_ctz(rest)];
        if (common) {
            lane.answer = *common;
        } else if (const int64_t source = source_of(lane.offer, &lane - lanes); active >> source & 1) {
            lane.answer = lanes[source].offer.value;
        } else {
            lane.answer = team().recording.garbage(lane.offer.type, lane.offer.line);
        }
        lane.state = Thread::kReady;
    }
}

}  // namespace model::simt
