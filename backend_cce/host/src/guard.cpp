// Jumping out of a handler is safe only where no lock is held, and Ctrl-C can arrive anywhere, even on another thread.
// So its handler only makes the kernel's code non-executable: the next instruction of the kernel then faults, outside
// the C library and on the right thread, and a loop that calls nothing needs no polling.
#include "guard.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include <atomic>
#include <cfenv>
#include <memory>

namespace model {
namespace {

constexpr int kCrashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
constexpr size_t kHandlerStackBytes = 64 << 10;

enum State { kIdle, kRunning, kFreezing, kFrozen };
std::atomic<State> state{kIdle};
const Kernel* running;
struct sigaction previous[NSIG];

struct Escape {
    sigjmp_buf place;
    Signalled caught;
};
// Null on a thread that runs no kernel. Any other model of storage could allocate inside the handler.
__thread Escape* escape __attribute__((tls_model("initial-exec")));

void protect_code(int access) {
    mprotect(const_cast<char*>(running->code_begin), running->code_end - running->code_begin, access);
}

void on_crash(int signal, siginfo_t* info, void*) {
    if (!escape) {
        // Not ours: the instruction runs again, under the handler that was there before.
        sigaction(signal, &previous[signal], nullptr);
        return;
    }
    escape->caught = {signal, info->si_addr};
    siglongjmp(escape->place, 1);
}

void on_interrupt(int signal, siginfo_t* info, void* context) {
    State expected = kRunning;
    if (state.compare_exchange_strong(expected, kFreezing)) {
        protect_code(PROT_READ);
        state = kFrozen;
        return;  // the caller raises it again, once it has shown what the kernel printed
    }
    const struct sigaction& next = previous[signal];
    next.sa_flags& SA_SIGINFO ? next.sa_sigaction(signal, info, context) : next.sa_handler(signal);
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
    struct sigaction action = {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    sigaction(signal, &action, &previous[signal]);
}

// Returns whether Ctrl-C came.
bool stop_listening() {
    sigaction(SIGINT, &previous[SIGINT], nullptr);
    State expected = kRunning;
    if (state.compare_exchange_strong(expected, kIdle)) return false;
    while (state != kFrozen) continue;
    protect_code(PROT_READ | PROT_EXEC);
    state = kIdle;
    return true;
}

bool start_listening() {
    // A process that ignores Ctrl-C, or dies of it, goes on doing so.
    struct sigaction current;
    sigaction(SIGINT, nullptr, &current);
    if (!running->code_begin || current.sa_handler == SIG_IGN || current.sa_handler == SIG_DFL) return false;
    previous[SIGINT] = current;
    state = kRunning;
    handle(SIGINT, on_interrupt);
    return true;
}

[[gnu::noinline]] void run(const std::function<void()>& body) {
    if (sigsetjmp(escape->place, 0) == 0) body();
}

}  // namespace

bool with_handlers(const Kernel& kernel, const std::function<void()>& body) {
    running = &kernel;
    for (int signal : kCrashes) handle(signal, on_crash);
    const bool listening = start_listening();

    body();

    const bool interrupted = listening && stop_listening();
    for (int signal : kCrashes) sigaction(signal, &previous[signal], nullptr);
    return interrupted;
}

bool is_interrupted() { return state >= kFreezing; }

void freeze_kernel() {
    if (running->code_begin) protect_code(PROT_READ);
}

void thaw_kernel() {
    if (running->code_begin) protect_code(PROT_READ | PROT_EXEC);
    if (is_interrupted()) freeze_kernel();
}

Signalled guarded(const std::function<void()>& body) {
    // torch.set_flush_denormal, for one, would change results.
    std::fenv_t environment;
    std::fegetenv(&environment);
    std::fesetenv(FE_DFL_ENV);
    const std::unique_ptr<char[]> handler_stack(new (std::nothrow) char[kHandlerStackBytes]);
    stack_t stack = {}, previous_stack;
    stack.ss_sp = handler_stack.get();
    stack.ss_size = handler_stack ? kHandlerStackBytes : 0;
    sigaltstack(&stack, &previous_stack);
    Escape here = {};
    escape = &here;

    run(body);

    escape = nullptr;
    sigaltstack(&previous_stack, nullptr);
    std::fesetenv(&environment);
    return here.caught;
}

}  // namespace model
