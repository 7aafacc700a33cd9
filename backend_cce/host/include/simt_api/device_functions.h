// The vendor's other functions for SIMT threads.
#pragma once

// Idling changes nothing: a thread gives way when it keeps reading memory.
inline void asc_nop() {}
