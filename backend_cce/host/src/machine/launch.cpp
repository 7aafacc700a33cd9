// The runtime's one entry point.
#include <csignal>
#include <cstring>

#include "checker/history.h"
#include "checker/scalar_cache.h"
#include "machine/chip.h"
#include "machine/guard.h"
#include "machine/workers.h"

namespace model {
namespace {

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

Signalled run_in_order(Launch& launch) {
    return guarded([&] {
        try {
            std::atomic<int64_t> next_block = 0;
            run_blocks(launch, next_block, 0);
        } catch (const Stop&) {
        } catch (const std::bad_alloc&) {
            launch.findings.push_back({"crash", {}, {}, true, {"the host has no memory left for the model"}, 1});
        }
    });
}

Sharing latest_sharing = Sharing::kNotTried;

}  // namespace

Launch::Launch(const Kernel& kernel, const Request& request, const char* const* names)
    : kernel(kernel), request(request), origins(kNeverWritten + 1, {Line::Unknown, "memory that was never written"}) {
    for (int space = 0; space < kOnChipSpaces; ++space) regions.push_back({Space(space), 0, kSpaces[space].bytes});
    for (int64_t i = 0; i < request.count; ++i) {
        const Argument& argument = request.arguments()[i];
        slots.push_back(argument.kind == Argument::kScalar ? argument.value : address_in(regions.size(), 0));
        if (argument.kind == Argument::kScalar) continue;
        Region& tensor = regions.emplace_back(Region{Space::Global, 0, argument.bytes});
        tensor.name = names[i];
        tensor.host = reinterpret_cast<uint8_t*>(argument.value);
        tensor.writable = argument.kind == Argument::kWritable;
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

const char* pypto_launch(const Kernel* kernel, const Request* request, const char* const* names) {
    static std::string& answer = *new std::string;
    Launch launch(*kernel, *request, names);
    Signalled result;
    const bool interrupted = with_handlers(*kernel, [&] {
        latest_sharing = try_threads(*kernel, *request, names);
        if (latest_sharing != Sharing::kKept) result = run_in_order(launch);
    });
    if (result.signal && !interrupted) report_crash(launch, result);
    running_core = nullptr;
    if (!interrupted && launch.findings.empty() && launch.output.empty()) return nullptr;
    answer = to_json(launch, interrupted);
    return answer.c_str();
}

Sharing pypto_sharing() { return latest_sharing; }

}  // namespace model
