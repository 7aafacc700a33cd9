// PTO keeps its cross-core helpers here. Those that we emit are declared in pto/calls/sync.h.
#pragma once
