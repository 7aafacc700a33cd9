// Synchronisation across cores.
#pragma once

namespace pto {

uint16_t getFFTSMsg(uint16_t mode, uint16_t event);

template <SyncCoreType cores = SyncCoreType::AIVOnly>
void SYNCALL();

enum class SyncAllMode { Hard, Soft };
template <SyncAllMode mode, SyncCoreType cores, typename Global>
void SYNCALL(Global& counters, int32_t participants);

}  // namespace pto
