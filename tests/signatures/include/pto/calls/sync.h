// Synchronisation across cores.
#pragma once

namespace pto {

uint16_t getFFTSMsg(uint16_t mode, uint16_t event);

template <SyncCoreType cores = SyncCoreType::AIVOnly>
void SYNCALL();

}  // namespace pto
