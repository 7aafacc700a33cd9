#include "machine/fiber.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

// These exist only under the address sanitizer.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* stack, size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** old_stack, size_t* old_bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* begin, size_t bytes);
}

namespace model {
namespace {

// Wide enough that no stack frame steps over it: kernels are compiled with probes, and the runtime's frames are small.
constexpr size_t kGuardBytes = 256 << 10;

constexpr size_t kSideStackBytes = 256 << 10;

__thread Fiber* entering;

// An address below all of the caller's frame.
[[gnu::noinline]] uintptr_t below_caller() { return uintptr_t(__builtin_frame_address(0)); }

void leave(void** saved, const void* stack, size_t bytes) {
    if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(saved, stack, bytes);
}

void arrive(void* saved, const void** old_stack, size_t* old_bytes) {
    if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(saved, old_stack, old_bytes);
}

}  // namespace

Fiber::Fiber(size_t stack_bytes) : stack_bytes_(stack_bytes) {
    void* mapping = mmap(nullptr, kGuardBytes + stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    stack_ = static_cast<char*>(mapping) + kGuardBytes;
    if (mprotect(stack_, stack_bytes, PROT_READ | PROT_WRITE) != 0) {
        munmap(mapping, kGuardBytes + stack_bytes);
        throw std::bad_alloc();
    }
}

Fiber::~Fiber() { munmap(stack_ - kGuardBytes, kGuardBytes + stack_bytes_); }

void Fiber::start(void (*body)()) {
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(stack_, stack_bytes_);
    body_ = body;
    started_ = finished_ = false;
    suspended_stack_ = stack_;
    suspended_stack_bytes_ = stack_bytes_;
    getcontext(&context_);
    context_.uc_stack.ss_sp = stack_;
    context_.uc_stack.ss_size = stack_bytes_;
    context_.uc_link = &caller_;
    makecontext(&context_, enter, 0);
}

void Fiber::enter() {
    Fiber& fiber = *entering;
    arrive(nullptr, &fiber.caller_stack_, &fiber.caller_stack_bytes_);
    fiber.body_();
    fiber.finished_ = true;
    leave(nullptr, fiber.caller_stack_, fiber.caller_stack_bytes_);
}

void Fiber::resume() {
    void* saved = nullptr;
    // A launch may have paused just as another fiber was being entered.
    if (!started_) entering = this;
    started_ = true;
    leave(&saved, suspended_stack_, suspended_stack_bytes_);
    swapcontext(&caller_, &context_);
    arrive(saved, &suspended_stack_, &suspended_stack_bytes_);
}

void Fiber::yield() {
    void* saved = nullptr;
    leave(&saved, caller_stack_, caller_stack_bytes_);
    swapcontext(&context_, &caller_);
    arrive(saved, &caller_stack_, &caller_stack_bytes_);
}

bool Fiber::save(Place& place) {
    const char* lowest = reinterpret_cast<const char*>(below_caller());
    place.stack.resize(stack_ + stack_bytes_ - lowest);
    if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(lowest, place.stack.size());
    getcontext(&place.context);
    if (std::exchange(restoring_, nullptr)) return true;
    std::memcpy(place.stack.data(), lowest, place.stack.size());
    return false;
}

void Fiber::restore(const Place& place) {
    if (!side_stack_) side_stack_.reset(new char[kSideStackBytes]);
    restoring_ = &place;
    entering = this;
    getcontext(&context_);
    context_.uc_stack.ss_sp = side_stack_.get();
    context_.uc_stack.ss_size = kSideStackBytes;
    makecontext(&context_, enter_place, 0);
    setcontext(&context_);
    std::abort();
}

void Fiber::enter_place() {
    const Fiber& fiber = *entering;
    const Place& place = *fiber.restoring_;
    std::memcpy(fiber.stack_ + fiber.stack_bytes_ - place.stack.size(), place.stack.data(), place.stack.size());
    setcontext(&place.context);
}

bool Fiber::overflows_at(const void* address) const {
    return reinterpret_cast<uintptr_t>(stack_) - reinterpret_cast<uintptr_t>(address) <= kGuardBytes;
}

}  // namespace model
