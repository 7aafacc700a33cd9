// A function with a stack of its own, which can stop and be taken up again on the same thread.
#pragma once

#include <ucontext.h>

#include <cstddef>

namespace model {

class Fiber {
public:
    explicit Fiber(size_t stack_bytes);
    Fiber(const Fiber&) = delete;
    ~Fiber();

    // Prepares to call `body`, which must not throw. Whatever was suspended here is dropped without unwinding.
    void start(void (*body)());
    // Runs until the body yields or returns.
    void resume();
    // Called by the body, or by a fiber that the body has resumed.
    void yield();
    bool finished() const { return finished_; }
    // Whether a fault at `address` ran off the end of the stack.
    bool overflows_at(const void* address) const;

private:
    static void enter();

    char* stack_;
    size_t stack_bytes_;
    void (*body_)() = nullptr;
    bool started_ = false;
    bool finished_ = true;
    ucontext_t context_, caller_;
    // For the address sanitizer, which has to be told of each change of stack.
    const void* suspended_stack_ = nullptr;
    size_t suspended_stack_bytes_ = 0;
    const void* caller_stack_ = nullptr;
    size_t caller_stack_bytes_ = 0;
};

}  // namespace model
