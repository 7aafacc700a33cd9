// The runtime's entry points, which model/launch.h describes.
#include <csignal>
#include <cstring>

#include "checker/history.h"
#include "checker/scalar_cache.h"
#include "machine/chip.h"
#include "machine/guard.h"
#include "machine/listener.h"
#include "machine/workers.h"

namespace model {

// A launch, from its start until its caller has read the results.
struct Run {
    const Plan plan;
    Launch launch{plan};
    Sharing sharing = Sharing::kNotTried;
    Signalled crash = {};
    std::vector<FindingView> findings = {};
    std::vector<std::vector<NoteView>> notes = {};
};

namespace {

Run* unfinished = nullptr;

void report_crash(Launch& launch, const Signalled& crash) {
    const Core* core = static_cast<const Core*>(running_core);
    Details details = {format("the kernel crashed (%s) at or after this line", strsignal(crash.signal))};
    if (crash.signal == SIGFPE) {
        details.message = "an integer division by zero, or one that overflows, at or after this line";
    } else if (core && core->fiber.overflows_at(crash.address)) {
        details = {"the kernel ran out of stack at or after this line", "use smaller arrays and structs"};
    }
    if (details.help.empty() && !launch.findings.empty()) details.help = "mend the other findings first";
    launch.findings.push_back({"crash", core ? core->line : Line::Unknown, {}, true, details, 1});
}

void report_no_memory(Launch& launch) {
    launch.findings.push_back({"crash", {}, {}, true, {"the host has no memory left for the model"}, 1});
}

Signalled run_in_order(Launch& launch) {
    return guarded([&] {
        try {
            std::atomic<int64_t> next_block = 0;
            run_blocks(launch, next_block, 0);
        } catch (const Stop&) {
        } catch (const std::bad_alloc&) {
            report_no_memory(launch);
        }
    });
}

void run_all_blocks() {
    Run& run = *unfinished;
    run.sharing = try_threads(run.plan);
    if (run.sharing != Sharing::kKept) run.crash = run_in_order(run.launch);
}

void show_output(const Run& run, Status& status) {
    status.output = run.launch.output.data();
    status.output_bytes = run.launch.output.size();
}

void show_findings(Run& run, Status& status) {
    run.notes.reserve(run.launch.findings.size());
    for (const Finding& finding : run.launch.findings) {
        const Details& details = finding.details;
        std::vector<NoteView>& notes = run.notes.emplace_back();
        for (const Note& note : details.notes) notes.push_back({note.line, note.message.c_str()});
        run.findings.push_back({finding.kind, details.message.c_str(), details.help.c_str(), finding.line,
                                finding.fatal, finding.is_mild, finding.count, notes.data(), int64_t(notes.size())});
    }
    status.findings = run.findings.data();
    status.finding_count = run.findings.size();
}

void show_pause(const Run& run, Status& status) {
    status.instruction = run.launch.paused_at;
    status.state = status.instruction ? Status::kPausedAtInstruction : Status::kPausedForSignals;
    // A pause for signals may have come in the middle of a print.
    if (status.instruction) show_output(run, status);
}

void update(Status& status, Progress progress) {
    Run& run = *unfinished;
    status = {};
    status.run = &run;
    if (progress == Progress::kPaused) return show_pause(run, status);

    const bool was_interrupted = progress == Progress::kInterrupted;
    if (run.crash.signal && !was_interrupted) report_crash(run.launch, run.crash);
    unfinished = nullptr;
    running_core = nullptr;
    events::is_listening = false;
    status.state = was_interrupted ? Status::kInterrupted : Status::kFinished;
    status.sharing = run.sharing;
    if (run.launch.findings.empty() && run.launch.output.empty()) return pypto_release(&status);
    show_output(run, status);
    show_findings(run, status);
}

}  // namespace

Launch::Launch(const Plan& plan)
    : kernel(plan.kernel),
      request(plan.request),
      arguments(plan.arguments),
      origins(kNeverWritten + 1, {Line::Unknown, "memory that was never written"}) {
    for (int space = 0; space < kOnChipSpaces; ++space) regions.push_back({Space(space), 0, kSpaces[space].bytes});
    for (const Argument& argument : plan.arguments) {
        if (argument.kind == Argument::kScalar) {
            slots.push_back(argument.value);
            continue;
        }
        slots.push_back(address_in(regions.size(), 0));
        Region& tensor = regions.emplace_back(Region{Space::Global, 0, argument.bytes});
        tensor.name = argument.name;
        tensor.host = reinterpret_cast<uint8_t*>(argument.value);
        tensor.writable = argument.kind != Argument::kReadOnly;
        tensor.storage_begin = argument.value - argument.storage_offset;
    }
    for (Region& tensor : regions) {
        for (const Region& other : regions) {
            if (other.space == Space::Global && other.storage_begin == tensor.storage_begin)
                tensor.storage_end = std::max(tensor.storage_end, other.on_host(other.end));
        }
    }
    if (!request.checking) return;
    history = std::make_unique<GlobalHistory>(*this);
    caches = std::make_unique<ScalarCaches>();
}

Launch::~Launch() = default;

void pypto_launch(const Kernel* kernel, const Request* request, const Argument* arguments, Status* status) {
    *status = {};
    if (unfinished) {
        status->state = Status::kRefused;
        return;
    }
    unfinished = new Run{{*kernel, *request, {arguments, arguments + request->count}}};
    events::is_listening = request->wants_instructions();
    Progress progress = Progress::kFinished;
    try {
        progress = start_launch(unfinished->plan.kernel, request->pauses & Request::kForSignals, run_all_blocks);
    } catch (const std::bad_alloc&) {
        report_no_memory(unfinished->launch);
    }
    update(*status, progress);
}

void pypto_resume(Status* status) {
    if (status->is_paused()) update(*status, resume_launch());
}

void pypto_abandon(Status* status) {
    if (!status->is_paused()) return;
    interrupt_launch();
    pypto_resume(status);
}

void pypto_release(Status* status) {
    pypto_abandon(status);
    delete status->run;
    *status = {status->state, status->sharing};
}

bool pypto_read(const Status* status, Space space, int32_t subblock, int64_t offset, int64_t bytes, uint8_t* data,
                Mark* marks) {
    if (status->state != Status::kPausedAtInstruction || space >= Space::Global) return false;
    if (offset < 0 || bytes < 0 || bytes > kSpaces[int(space)].bytes - offset) return false;
    Memory& memory = this_core().core_group.memory(space, subblock);
    memory.touch(offset, offset + bytes);
    std::copy_n(memory.data + offset, bytes, data);
    if (checking()) {
        std::copy_n(memory.marks + offset, bytes, marks);
    } else {
        std::fill_n(marks, bytes, 0);
    }
    return true;
}

}  // namespace model
