// Runs C++ lambdas as the halves of a kernel.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <pto/pto-inst.hpp>
#include <string>
#include <vector>

#include "machine/core.h"
#include "pypto_pro.h"

struct Outcome {
    std::string messages;  // of the findings, with their kinds, help and notes
    model::Sharing sharing;
    bool was_interrupted;
    std::vector<std::string> kinds;  // of the findings, in order

    bool says(const std::string& text) const { return messages.find(text) != std::string::npos; }
    // The kinds, with spaces between.
    std::string summary() const;
};

struct Trial {
    std::function<void()> vector, cube;
    int blocks = 1, threads = 1;
    bool checking = true;
    std::vector<model::Argument> arguments;
    model::events::Listener* listener = nullptr;
    int64_t pauses = 0;
    std::function<void(model::Status&)> on_pause;  // the launch goes on after it, unless it abandons that

    // The kernel's pointer to `values`. It is set by the time that a half runs.
    template <typename T>
    struct Pointer {
        size_t slot;
        operator T*() const { return model::from_word<T*>(slots[slot]); }
    };
    template <typename T>
    Pointer<T> pass(std::vector<T>& values) {
        arguments.push_back({model::Argument::kWritable, uint64_t(values.data()), int64_t(values.size() * sizeof(T))});
        return {arguments.size() - 1};
    }

    Outcome run() const;

    static inline thread_local const uint64_t* slots;
};

// One vector core, with no arguments.
Outcome run_vector(std::function<void()> body);

// An access by `pipe` to `bytes` bytes, for tests of the checker that need no particular instruction.
void read_on(model::Pipe pipe, const void* address, int64_t bytes, MODEL_LINE);
// Each call writes other values.
void write_on(model::Pipe pipe, void* address, int64_t bytes, MODEL_LINE);

using Row = pto::Tile<pto::TileType::Vec, float, 1, 64>;

template <typename T = Row>
T tile_at(uint64_t address, MODEL_LINE) {
    T tile;
    pto::TASSIGN(tile, address, line);
    return tile;
}

template <typename T>
pypto::Window<T> window(T* start, int64_t rows, int64_t cols, int64_t pitch) {
    return {start, pypto::WindowShape(rows, cols), pypto::WindowStride(1, 1, 1, pitch, 1)};
}

inline void order(pipe_t from, pipe_t to) {
    set_flag(from, to, EVENT_ID0);
    wait_flag(from, to, EVENT_ID0);
}
