// The part of PTO that emitted kernels use, with the rules that it enforces on an A5 at compile time. The facts are
// from hw-native-sys/pto-isa, include/pto/common and include/pto/npu/a5.
#pragma once

#define AICORE

#include "pto/options.h"

// The host's pass sees no tiles.
#if defined(__CCE_AICORE__)
#include "pto/tensor.h"
#include "pto/tile.h"
#if defined(__DAV_VEC__)
#include "pto/registers.h"
#endif

// One header for each family of calls.
#include "pto/calls/convolution.h"
#include "pto/calls/cube.h"
#include "pto/calls/sync.h"
#include "pto/calls/tile_math.h"
#include "pto/calls/tile_moves.h"
#include "pto/calls/transfer.h"
#endif
