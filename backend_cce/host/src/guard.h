// Keeps a crash or Ctrl-C inside a kernel from taking the process with it.
#pragma once

#include <functional>

#include "model/launch.h"

namespace model {

struct Signalled {
    int signal = 0;  // 0 if the body returned; SIGINT for Ctrl-C
    const void* address = nullptr;
};

// Runs `body` in the default floating-point environment. After a signal its stack is dropped without unwinding.
Signalled guarded(const Kernel& kernel, const std::function<void()>& body);

}  // namespace model
