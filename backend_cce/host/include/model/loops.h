// Makes a kernel's `for` loops tell the listener of their starts, trips and ends. It is the last header of a build
// with MODEL_REPORTS.
#pragma once

#include "model/instruction.h"

// clang-format off
#define for(...)                                                                       \
    if (const ::model::events::Loop reported_loop{::model::Line(__LINE__)}; true)      \
        for (__VA_ARGS__) if (reported_loop.begin_trip(); true)
// clang-format on
