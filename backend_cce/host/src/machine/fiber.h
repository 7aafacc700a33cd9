// A function with a stack of its own, which can stop and be taken up again on the same thread.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <memory>
#include <vector>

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

    // Where the body is, with all that its stack holds.
    struct Place {
        ucontext_t context;
        std::vector<char> stack;
    };
    // Both are called by the body. As with setjmp, `save` returns false, and then true when `restore` goes back there.
    [[gnu::noinline]] bool save(Place& place);
    [[noreturn]] void restore(const Place& place);

    bool finished() const { return finished_; }
    // Whether a fault at `address` ran off the end of the stack.
    bool overflows_at(const void* address) const;

private:
    static void enter();
    static void enter_place();

    char* stack_;
    size_t stack_bytes_;
    void (*body_)() = nullptr;
    bool started_ = false;
    bool finished_ = true;
    ucontext_t context_, caller_;
    const Place* restoring_ = nullptr;
    std::unique_ptr<char[]> side_stack_;  // to run on while the other is overwritten
    // For the address sanitizer, which has to be told of each change of stack.
    const void* suspended_stack_ = nullptr;
    size_t suspended_stack_bytes_ = 0;
    const void* caller_stack_ = nullptr;
    size_t caller_stack_bytes_ = 0;
};

}  // namespace model
