// Keeps a crash or Ctrl-C inside a kernel from taking the process with it.
#pragma once

#include <functional>

#include "model/launch.h"

namespace model {

struct Signalled {
    int signal = 0;  // 0 if the body returned
    const void* address = nullptr;
};

// Runs `body` while the process's signals are ours. Returns whether Ctrl-C came, which makes the kernel crash.
bool with_handlers(const Kernel& kernel, const std::function<void()>& body);

// Within that: whether Ctrl-C has come.
bool is_interrupted();

// Within that: makes every thread that is in the kernel's code crash, as Ctrl-C does; and lets it run again.
void freeze_kernel();
void thaw_kernel();

// Within that, on any thread: runs `body` in the default floating-point environment. After a crash its stack is dropped
// without unwinding.
Signalled guarded(const std::function<void()>& body);

}  // namespace model
