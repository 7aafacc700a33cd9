// Synchronisation between the pipes of a core, and between cores.
#pragma once

#include "model/types.h"

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t : int32_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

void set_flag(pipe_t from, pipe_t to, event_t id, MODEL_LINE);
void wait_flag(pipe_t from, pipe_t to, event_t id, MODEL_LINE);
void get_buf(pipe_t pipe, int64_t id, bool mode, MODEL_LINE);
void rls_buf(pipe_t pipe, int64_t id, bool mode, MODEL_LINE);
void pipe_barrier(pipe_t pipe, MODEL_LINE);

void set_intra_block(pipe_t pipe, int64_t id, MODEL_LINE);
void wait_intra_block(pipe_t pipe, int64_t id, MODEL_LINE);
void ffts_cross_core_sync(pipe_t pipe, uint64_t message, MODEL_LINE);
void wait_flag_dev(pipe_t pipe, int64_t id, MODEL_LINE);

namespace pto {

enum class SyncAllMode : uint8_t { Hard, Soft };
enum class SyncCoreType : uint8_t { AIVOnly, AICOnly, Mix };

inline uint16_t getFFTSMsg(uint16_t mode, uint16_t id) { return uint16_t(1 | (mode & 3) << 4 | (id & 15) << 8); }

}  // namespace pto

namespace model {

struct TensorData;

// `cores` is how many take part; 0 means all of that type.
void sync_all(pto::SyncAllMode mode, pto::SyncCoreType type, int32_t cores, Line line);
void mark_stamp(pipe_t pipe, uint16_t id, Line line);

}  // namespace model

namespace bisheng::cce {

template <pipe_t pipe>
void mark_stamp(uint16_t id, MODEL_LINE) {
    model::mark_stamp(pipe, id, line);
}

}  // namespace bisheng::cce

namespace pto {

template <SyncCoreType type = SyncCoreType::AIVOnly>
void SYNCALL(MODEL_LINE) {
    model::sync_all(SyncAllMode::Hard, type, 0, line);
}

// The soft barrier counts in its workspace. What it leaves there is unspecified, and the model leaves it alone.
template <SyncAllMode mode, SyncCoreType type = SyncCoreType::AIVOnly>
void SYNCALL(model::TensorData&, int32_t cores = 0, MODEL_LINE) {
    model::sync_all(mode, type, mode == SyncAllMode::Soft ? cores : 0, line);
}

}  // namespace pto
