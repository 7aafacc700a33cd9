// Accesses to global memory.
#pragma once

#include "checker/history.h"

namespace model {

Op::Bytes peek_global(const Op& op, Tag tag, int64_t begin, int64_t bytes);
void write_global(const Op& op, Tag tag, int64_t begin, int64_t bytes, const uint8_t* data, const Mark* marks);

// global_races.cpp. Each checks an access against the history and adds it. They return whether there is a race.
bool check_global_read(const Op& op, const Region& tensor, Range range);
// Call it before the bytes change.
bool check_global_write(const Op& op, const Region& tensor, Range range, const uint8_t* data);

// Calls `visit` for each write that may or may not have happened by the time that `op` reads `range`.
void for_each_unsettled_write(const Op& op, Range range, const std::function<void(Range, const Accessor&)>& visit);

// "bytes 0 to 63 of `out`". Bytes outside the tensor are left out.
std::string describe_bytes(const Region& tensor, Range range);

}  // namespace model
