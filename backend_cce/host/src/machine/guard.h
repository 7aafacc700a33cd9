// Runs a launch so that it can pause, and so that a crash or Ctrl-C inside a kernel does not take the process with it.
#pragma once

#include <chrono>
#include <functional>

#include "model/launch.h"

namespace model {

struct Signalled {
    int signal = 0;  // 0 if the body returned
    const void* address = nullptr;
};

enum class Progress { kFinished, kInterrupted, kPaused };

constexpr std::chrono::milliseconds kPollPeriod{25};

// Runs `body` on a stack of its own, until it ends or pauses. `pauses_for_signals` holds only on the main thread.
Progress start_launch(const Kernel& kernel, bool pauses_for_signals, void (*body)());
Progress resume_launch();

// Makes the kernel crash at its next instruction, as Ctrl-C does. The launch never pauses again.
// Returns false if there is no launch to stop, or it is being stopped already.
bool interrupt_launch();

// The rest are for use within a launch.

// On the launching thread: makes start_launch or resume_launch return.
void pause_launch();

// The launching thread calls this every kPollPeriod while it waits for others.
void pause_for_signals();

bool is_interrupted();

// Makes every thread that is in the kernel's code crash; and lets it run again.
void freeze_kernel();
void thaw_kernel();

// On any thread: runs `body` in the default floating-point environment. After a crash its stack is dropped without
// unwinding.
Signalled guarded(const std::function<void()>& body);

}  // namespace model
