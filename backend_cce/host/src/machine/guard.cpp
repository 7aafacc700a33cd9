// Jumping out of a handler is safe only where no lock is held, and Ctrl-C can arrive anywhere, even on another thread.
// So its handler only makes the kernel's code non-executable: the next instruction of the kernel then faults, outside
// the C library and on the right thread, and a loop that calls nothing needs no polling.
//
// Python's other handlers may return, and then the kernel must go on. A timer interrupts the main thread for them. Its
// handler pauses the launch if the thread was in the kernel's code or the model's, which hold no lock of the C library.
#include "machine/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <memory>
#include <optional>
#include <utility>

#include "machine/fiber.h"

// The linker defines these, around the model's code.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[];
extern "C" [[gnu::visibility("hidden")]] const char _etext[];

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

namespace model {
namespace {

constexpr int kCrashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
constexpr size_t kHandlerStackBytes = 64 << 10;
constexpr size_t kLaunchStackBytes = 1 << 20;
constexpr int kTick = SIGURG;  // debuggers pass it on, and by default it does nothing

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

Fiber* launch_fiber;  // never freed: a launch may outlive main
bool is_polling;      // the launch pauses for signals
__thread bool is_launching_thread __attribute__((tls_model("initial-exec")));

void protect_code(int access) {
    if (!running->code_begin) return;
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

void pass_on(int signal, siginfo_t* info, void* context) {
    const struct sigaction& next = previous[signal];
    if (next.sa_handler == SIG_IGN || next.sa_handler == SIG_DFL) return;
    if (next.sa_flags & SA_SIGINFO) {
        next.sa_sigaction(signal, info, context);
    } else {
        next.sa_handler(signal);
    }
}

void on_interrupt(int signal, siginfo_t* info, void* context) {
    // If it stops the launch, the caller raises it again, once it has shown what the kernel printed.
    if (!interrupt_launch()) pass_on(signal, info, context);
}

const char* interrupted_instruction([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
    return reinterpret_cast<const char*>(context.uc_mcontext.gregs[REG_RIP]);
#elif defined(__aarch64__)
    return reinterpret_cast<const char*>(context.uc_mcontext.pc);
#else
    return nullptr;
#endif
}

bool is_on_handler_stack() {
    stack_t current;
    return sigaltstack(nullptr, &current) == 0 && current.ss_flags & SS_ONSTACK;
}

// Its frame has to last through the pause, so it must lie on a stack of the launch's, and not on the handlers' stack.
void on_tick(int signal, siginfo_t* info, void* context) {
    if (info->si_code != SI_TIMER) return pass_on(signal, info, context);
    if (!escape) return;  // no block is running, or a pause is under way
    const char* place = interrupted_instruction(*static_cast<ucontext_t*>(context));
    const bool is_in_kernel = running->code_begin <= place && place < running->code_end;
    const bool is_in_model = __ehdr_start <= place && place < _etext;
    if (!is_in_kernel && !is_in_model) return;
    const int error = errno;
    if (!is_on_handler_stack()) pause_launch();
    errno = error;
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags = SA_ONSTACK) {
    struct sigaction action = {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | flags;
    sigaction(signal, &action, &previous[signal]);
}

void give_back(int signal) { sigaction(signal, &previous[signal], nullptr); }

// A process that ignores Ctrl-C, or dies of it, goes on doing so.
bool listen_for_interrupt() {
    struct sigaction current;
    sigaction(SIGINT, nullptr, &current);
    if (current.sa_handler == SIG_IGN || current.sa_handler == SIG_DFL) return false;
    previous[SIGINT] = current;
    handle(SIGINT, on_interrupt);
    return true;
}

// While it lives, this thread handles crashes on `memory`, since a kernel may have run out of stack.
class HandlerStack {
public:
    explicit HandlerStack(char* memory) {
        stack_t stack = {};
        stack.ss_sp = memory;
        stack.ss_size = memory ? kHandlerStackBytes : 0;
        sigaltstack(&stack, &previous_);
    }
    ~HandlerStack() { sigaltstack(&previous_, nullptr); }

private:
    stack_t previous_;
};

// While it lives, the main thread gets kTick. It makes system calls, because older C libraries keep timers in librt.
class Ticker {
public:
    Ticker() {
        sigevent event = {};
        event.sigev_notify = SIGEV_THREAD_ID;
        event.sigev_signo = kTick;
        event.sigev_notify_thread_id = getpid();
        has_timer_ = syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_) == 0;
        if (!has_timer_) return;
        handle(kTick, on_tick, SA_RESTART);
        const timespec period = {0, std::chrono::nanoseconds(kPollPeriod).count()};
        const itimerspec schedule = {period, period};
        syscall(SYS_timer_settime, timer_, 0, &schedule, nullptr);
    }

    ~Ticker() {
        if (!has_timer_) return;
        syscall(SYS_timer_delete, timer_);
        give_back(kTick);
    }

private:
    bool has_timer_;
    int timer_;
};

// What this takes from the caller, the caller has back during a pause.
void run_until_pause() {
    static char handler_memory[kHandlerStackBytes];
    const HandlerStack handler_stack(handler_memory);
    std::fenv_t environment;
    std::fegetenv(&environment);
    const bool is_listening = running->code_begin && listen_for_interrupt();
    std::optional<Ticker> ticker;
    if (is_polling) ticker.emplace();

    is_launching_thread = true;
    launch_fiber->resume();
    is_launching_thread = false;

    if (is_listening) give_back(SIGINT);
    std::fesetenv(&environment);
}

Progress finish() {
    for (int signal : kCrashes) give_back(signal);
    State expected = kRunning;
    if (state.compare_exchange_strong(expected, kIdle)) return Progress::kFinished;
    while (state != kFrozen) continue;
    protect_code(PROT_READ | PROT_EXEC);
    state = kIdle;
    return Progress::kInterrupted;
}

[[gnu::noinline]] void run(const std::function<void()>& body) {
    if (sigsetjmp(escape->place, 0) == 0) body();
}

}  // namespace

Progress start_launch(const Kernel& kernel, bool pauses_for_signals, void (*body)()) {
    if (!launch_fiber) launch_fiber = new Fiber(kLaunchStackBytes);
    launch_fiber->start(body);
    running = &kernel;
    is_polling = pauses_for_signals && kernel.code_begin && syscall(SYS_gettid) == getpid();
    state = kRunning;
    // These stay through a pause, when other threads may be running blocks. They pass on a crash of the caller's.
    for (int signal : kCrashes) handle(signal, on_crash);
    return resume_launch();
}

Progress resume_launch() {
    run_until_pause();
    return launch_fiber->finished() ? finish() : Progress::kPaused;
}

bool interrupt_launch() {
    State expected = kRunning;
    if (!state.compare_exchange_strong(expected, kFreezing)) return false;
    protect_code(PROT_READ);
    state = kFrozen;
    return true;
}

void pause_launch() {
    Escape* const kernels = std::exchange(escape, nullptr);  // a crash in the caller is not the kernel's
    // Only now is it safe from ticks. Ctrl-C may still come, and is then seen after the pause.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!is_interrupted()) {
        std::fenv_t environment;
        std::fegetenv(&environment);
        launch_fiber->yield();
        std::fesetenv(&environment);
    }
    escape = kernels;
}

void pause_for_signals() {
    if (is_polling) pause_launch();
}

bool is_interrupted() { return state >= kFreezing; }

void freeze_kernel() { protect_code(PROT_READ); }

void thaw_kernel() {
    protect_code(PROT_READ | PROT_EXEC);
    if (is_interrupted()) freeze_kernel();
}

Signalled guarded(const std::function<void()>& body) {
    // torch.set_flush_denormal, for one, would change results. The launching thread gets its own back, and others end.
    std::fesetenv(FE_DFL_ENV);
    std::unique_ptr<char[]> handler_memory;
    std::optional<HandlerStack> handler_stack;
    if (!is_launching_thread) {
        handler_memory.reset(new (std::nothrow) char[kHandlerStackBytes]);
        handler_stack.emplace(handler_memory.get());
    }
    Escape here = {};
    escape = &here;

    run(body);

    escape = nullptr;
    return here.caught;
}

}  // namespace model
