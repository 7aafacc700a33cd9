// Runs C++ lambdas as the halves of a kernel.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <pto/pto-inst.hpp>
#include <string>
#include <vector>

#include "pypto_pro.h"

struct Outcome {
    std::string json;                // as Python would get it
    std::vector<std::string> kinds;  // of the findings, in order

    bool says(const std::string& text) const { return json.find(text) != std::string::npos; }
    // The kinds, with spaces between.
    std::string summary() const;
};

struct Trial {
    std::function<void()> vector, cube;
    int blocks = 1;
    bool checking = true;
    std::vector<model::Argument> arguments;

    // The kernel's pointer to `values`. It is set by the time that a half runs.
    template <typename T>
    struct Pointer {
        size_t slot;
        operator T*() const { return model::from_slot<T*>(slots[slot]); }
    };
    template <typename T>
    Pointer<T> pass(std::vector<T>& values) {
        arguments.push_back({model::Argument::kWritable, uint64_t(values.data()), int64_t(values.size() * sizeof(T))});
        return {arguments.size() - 1};
    }

    Outcome run() const;

    static inline const uint64_t* slots;
};

// One vector core, with no arguments.
Outcome run_vector(std::function<void()> body);
