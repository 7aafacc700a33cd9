// Makes a kernel's `for` loops tell the listener of their starts and trips. It is the last header of a build
// with MODEL_REPORTS.
#pragma once

#include "model/instruction.h"

#define MODEL_REPORT_LOOP(is_trip) if (::model::events::report_loop(::model::Line(__LINE__), is_trip); true)
// clang-format off
#define for(...) MODEL_REPORT_LOOP(false) for (__VA_ARGS__) MODEL_REPORT_LOOP(true)
// clang-format on
