// Stands in for the device compiler's built-in declarations and for PTO when a kernel is built for the CPU.
#pragma once

#include "model/convolution.h"
#include "model/cube.h"
#include "model/launch.h"
#include "model/new_tiles.h"
#include "model/probes.h"
#include "model/registers.h"
#include "model/requirements.h"
#include "model/scalar.h"
#include "model/serial_order.h"
#include "model/sync.h"
#include "model/tile.h"
#include "model/tile_math.h"
#include "model/tile_moves.h"
#include "vector.h"
