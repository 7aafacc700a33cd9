// Keeps a crash or Ctrl-C inside a kernel from taking the process with it.
#pragma once

#include <chrono>
#include <functional>

#include "model/launch.h"

namespace model {

struct Signalled {
    int signal = 0;  // 0 if the body returned
    const void* address = nullptr;
};

constexpr std::chrono::milliseconds kPollPeriod{25};

// A launch from the main thread then calls `poll` about that often, on that thread. Python runs its signal handlers
// there. If it returns true, the launch is interrupted as by Ctrl-C.
extern "C" [[gnu::visibility("default")]] void pypto_set_poll(bool (*poll)());

// Runs `body` while the process's signals are ours. Returns whether it was interrupted, which makes the kernel crash.
bool with_handlers(const Kernel& kernel, const std::function<void()>& body);

// Within that: the launching thread calls this while it waits for others.
void poll_caller();

// Within that: whether the launch has been interrupted.
bool is_interrupted();

// Within that: makes every thread that is in the kernel's code crash, as Ctrl-C does; and lets it run again.
void freeze_kernel();
void thaw_kernel();

// Within that, on any thread: runs `body` in the default floating-point environment. After a crash its stack is dropped
// without unwinding.
Signalled guarded(const std::function<void()>& body);

}  // namespace model
