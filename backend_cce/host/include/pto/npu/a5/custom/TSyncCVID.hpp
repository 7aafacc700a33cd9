// Kernels that signal other blocks include this for getFFTSMsg.
#pragma once

#include "model/sync.h"
