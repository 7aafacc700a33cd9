// Jumping out of a handler is safe only where no lock is held, and Ctrl-C can arrive anywhere, even on another thread.
// So its handler only makes the kernel's code non-executable: the next instruction of the kernel then faults, outside
// the C library and on the right thread, and a loop that calls nothing needs no polling.
//
// Python's other handlers may return, and then the kernel must go on. A timer interrupts the main thread for them, and
// they run inside its handler if the thread was in the kernel's code or the model's, which hold no lock of the C
// library.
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
#include <utility>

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
constexpr size_t kPollStackBytes = 1 << 20;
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

bool (*caller_poll)();
// Set on the thread whose launch polls.
__thread char* poll_stack __attribute__((tls_model("initial-exec")));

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

// Returns false if there is no launch to stop, or it is being stopped already.
bool interrupt() {
    State expected = kRunning;
    if (!state.compare_exchange_strong(expected, kFreezing)) return false;
    protect_code(PROT_READ);
    state = kFrozen;
    return true;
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
    if (!interrupt()) pass_on(signal, info, context);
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

void on_tick(int signal, siginfo_t* info, void* context) {
    if (info->si_code != SI_TIMER) return pass_on(signal, info, context);
    if (!escape) return;  // this is not our stack, or a poll is under way
    const char* place = interrupted_instruction(*static_cast<ucontext_t*>(context));
    const bool is_in_kernel = running->code_begin <= place && place < running->code_end;
    const bool is_in_model = __ehdr_start <= place && place < _etext;
    if (!is_in_kernel && !is_in_model) return;
    const int error = errno;
    poll_caller();
    errno = error;
}

void handle(int signal, void (*handler)(int, siginfo_t*, void*), int flags = 0) {
    struct sigaction action = {};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | flags;
    sigaction(signal, &action, &previous[signal]);
}

// A process that ignores Ctrl-C, or dies of it, goes on doing so.
bool listen_for_interrupt() {
    struct sigaction current;
    sigaction(SIGINT, nullptr, &current);
    if (current.sa_handler == SIG_IGN || current.sa_handler == SIG_DFL) return false;
    previous[SIGINT] = current;
    handle(SIGINT, on_interrupt);
    return true;
}

// Returns whether the launch was interrupted.
bool finish() {
    State expected = kRunning;
    if (state.compare_exchange_strong(expected, kIdle)) return false;
    while (state != kFrozen) continue;
    protect_code(PROT_READ | PROT_EXEC);
    state = kIdle;
    return true;
}

// The timer is made by system calls, because older C libraries keep its functions in librt.
[[gnu::noinline]] void run_with_polls(pid_t thread, const std::function<void()>& body) {
    sigevent event = {};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kTick;
    event.sigev_notify_thread_id = thread;
    int timer;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0) return body();
    char stack[kPollStackBytes];  // within the thread's own, where Python expects to run
    poll_stack = stack;
    handle(kTick, on_tick, SA_RESTART);
    const timespec period = {0, std::chrono::nanoseconds(kPollPeriod).count()};
    const itimerspec schedule = {period, period};
    syscall(SYS_timer_settime, timer, 0, &schedule, nullptr);

    body();

    syscall(SYS_timer_delete, timer);
    sigaction(kTick, &previous[kTick], nullptr);
    poll_stack = nullptr;
}

bool run_interruptibly(const std::function<void()>& body) {
    state = kRunning;
    const bool is_listening = listen_for_interrupt();
    const pid_t process = getpid();
    if (caller_poll && syscall(SYS_gettid) == process) {
        run_with_polls(process, body);
    } else {
        body();
    }
    if (is_listening) sigaction(SIGINT, &previous[SIGINT], nullptr);
    return finish();
}

[[gnu::noinline]] void run(const std::function<void()>& body) {
    if (sigsetjmp(escape->place, 0) == 0) body();
}

}  // namespace

void pypto_set_poll(bool (*poll)()) { caller_poll = poll; }

bool with_handlers(const Kernel& kernel, const std::function<void()>& body) {
    running = &kernel;
    for (int signal : kCrashes) handle(signal, on_crash);
    bool interrupted = false;
    if (kernel.code_begin) {
        interrupted = run_interruptibly(body);
    } else {
        body();
    }
    for (int signal : kCrashes) sigaction(signal, &previous[signal], nullptr);
    return interrupted;
}

void poll_caller() {
    if (!poll_stack || is_interrupted()) return;
    Escape* const kernels = std::exchange(escape, nullptr);  // a crash in the caller is not the kernel's
    const bool must_stop = caller_poll();
    escape = kernels;
    if (must_stop) interrupt();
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
    std::unique_ptr<char[]> handler_stack;
    stack_t stack = {}, previous_stack;
    if (poll_stack) {
        stack.ss_sp = poll_stack;
        stack.ss_size = kPollStackBytes;
    } else {
        handler_stack.reset(new (std::nothrow) char[kHandlerStackBytes]);
        stack.ss_sp = handler_stack.get();
        stack.ss_size = handler_stack ? kHandlerStackBytes : 0;
    }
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
