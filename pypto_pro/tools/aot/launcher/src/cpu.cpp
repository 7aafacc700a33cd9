// Runs a launch on the model of the chip, and reports what the model finds.
// The build defines PYPTO_PRO_MODEL, the model's file, and PYPTO_PRO_FEATURES, what it needs of the processor.
#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>

#include "chip.h"
#include "kinds.h"
#include "launch.h"
#include "model/launch.h"

namespace pypto_pro::detail {

// There is one chip, however many libraries of kernels a program links.
[[gnu::visibility("default")]] inline std::mutex chip;

namespace {

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

Mode mode_of(const Variant& variant, const Launch& launch) {
    if (launch.mode != Mode::kDefault) return launch.mode;
    const std::string name = variable("PYPTO_PRO_MODE");
    if (name.empty() || name == "checked") return Mode::kChecked;
    if (name == "fast") return Mode::kFast;
    if (name == "strict") return Mode::kStrict;
    variant.refuse("bad-environment", "PYPTO_PRO_MODE must be fast, checked or strict, not '" + name + "'");
}

const Kind* find_kind(const std::string& name) {
    for (const Kind& kind : kKinds) {
        if (name == kind.name) return &kind;
    }
    return nullptr;
}

using Kinds = std::set<std::string>;

// Those that PYPTO_PRO_ALLOW turns into warnings.
Kinds allowed_kinds(const Variant& variant) {
    Kinds allowed;
    std::istringstream list(variable("PYPTO_PRO_ALLOW"));
    for (std::string name; std::getline(list >> std::ws, name, ',');) {
        name.erase(name.find_last_not_of(" \t") + 1);
        if (name == "all") {
            for (const Kind& kind : kKinds) allowed.insert(kind.name);
        } else if (find_kind(name)) {
            allowed.insert(name);
        } else if (!name.empty()) {
            variant.refuse("bad-environment", "PYPTO_PRO_ALLOW names '" + name + "', which is no kind of mistake");
        }
    }
    return allowed;
}

// 0 unless the text is a number from 1 to 9999.
int count_in(const std::string& text) {
    const bool is_count = text.size() <= 4 && text[0] != '0' && text.find_first_not_of("0123456789") == text.npos;
    return is_count ? std::atoi(text.c_str()) : 0;
}

int threads_of(const Variant& variant, const Launch& launch) {
    if (launch.threads < 0) variant.refuse("launch-value", "the thread count cannot be negative");
    if (launch.blocks == 1 || variant.needs_order) return 1;
    if (launch.threads) return launch.threads;
    const std::string chosen = variable("PYPTO_PRO_THREADS");
    if (const int count = count_in(chosen.empty() ? variable("OMP_NUM_THREADS") : chosen)) return count;
    if (!chosen.empty()) variant.refuse("bad-environment", "PYPTO_PRO_THREADS must be 1 to 9999, not '" + chosen + "'");
    cpu_set_t allowed;
    // That fails on a machine with more processors than the set can hold.
    return sched_getaffinity(0, sizeof allowed, &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
}

// With a space on either side of each. Empty if they cannot be read.
std::string processor_features() {
    std::FILE* file = std::fopen("/proc/cpuinfo", "r");
    if (!file) return "";
    std::string features;
    for (char line[16384]; features.empty() && std::fgets(line, sizeof line, file);) {
        if (!std::strncmp(line, "flags", 5)) features = std::string(line, std::strcspn(line, "\n")) + " ";
    }
    std::fclose(file);
    return features;
}

void check_processor(const Variant& variant) {
    const std::string needed = PYPTO_PRO_FEATURES, present = processor_features();
    for (size_t begin = 0, end; begin < needed.size() && !present.empty(); begin = end + 1) {
        end = std::min(needed.find(',', begin), needed.size());
        const std::string feature = needed.substr(begin, end - begin);
        if (present.find(" " + feature + " ") != present.npos) continue;
        variant.refuse("toolchain", "the model was built for a processor with " + feature + ", which this one lacks",
                       "build it again with PYPTO_PRO_ISA=portable");
    }
}

struct Model {
    decltype(&model::pypto_launch) launch;
    decltype(&model::pypto_release) release;
};

// It is not linked, because even loading it may take instructions that the processor lacks.
Model load_model(const Variant& variant) {
    check_processor(variant);
    // Kernels bind to the first library of this name, which another library of kernels may have loaded.
    void* handle = dlopen(PYPTO_PRO_MODEL, RTLD_NOW | RTLD_NOLOAD);
    if (!handle) handle = variant.open(PYPTO_PRO_MODEL);
    return {reinterpret_cast<decltype(Model::launch)>(dlsym(handle, "pypto_launch")),
            reinterpret_cast<decltype(Model::release)>(dlsym(handle, "pypto_release"))};
}

std::vector<model::Argument> for_model(const Kernel& kernel, const std::vector<Argument>& arguments) {
    std::vector<model::Argument> converted;
    for (size_t slot = 0; slot < arguments.size(); ++slot) {
        const Argument& argument = arguments[slot];
        const bool is_extent = slot >= kernel.parameters.size();
        if (is_extent || kernel.parameters[slot].kind == Parameter::kScalar) {
            converted.push_back({model::Argument::kScalar, argument.value, 0});
            continue;
        }
        const auto kind =
            argument.writable || !argument.value ? model::Argument::kWritable : model::Argument::kReadOnly;
        converted.push_back({kind, argument.value, int64_t(argument.bytes), 0, kernel.parameters[slot].name});
    }
    return converted;
}

// What a `# pypto:` comment asks for: on any line that the finding names, or else on the kernel's `def`.
std::string action(const Variant& variant, const model::FindingView& found) {
    std::vector<model::Line> lines = {found.line};
    for (int64_t i = 0; i < found.note_count; ++i) lines.push_back(found.notes[i].line);
    lines.push_back(model::Line::Unknown);
    for (model::Line line : lines) {
        const std::string directives = variant.origin(int(line)).directives;
        const size_t end = directives.find(":" + std::string(found.kind) + " ");
        if (end == std::string::npos) continue;
        const size_t begin = directives.rfind(' ', end) + 1;
        return directives.substr(begin, end - begin);
    }
    return "";
}

bool same_line(const Place& a, const Place& b) { return a.line == b.line && a.column == b.column && a.file == b.file; }

// The model merges repeats by C++ line, and one Python statement may have become several.
void merge(std::vector<Finding>& findings, Finding finding) {
    const auto same_note = [](const Note& a, const Note& b) { return same_line(a.place, b.place); };
    for (Finding& first : findings) {
        if (first.kind == finding.kind && first.is_error == finding.is_error && same_line(first.place, finding.place) &&
            std::equal(first.notes.begin(), first.notes.end(), finding.notes.begin(), finding.notes.end(), same_note)) {
            first.count += finding.count;
            return;
        }
    }
    findings.push_back(std::move(finding));
}

Verdict verdict_for(const std::string& action, bool is_mistake, bool is_allowed, bool is_strict) {
    for (const Rule& rule : kRules) {
        if (rule.action == action && rule.is_mistake == is_mistake && rule.is_allowed == is_allowed &&
            rule.is_strict == is_strict) {
            return rule.verdict;
        }
    }
    return Verdict::kRaiseAsMistake;
}

Finding on_python_lines(const Variant& variant, const model::FindingView& found) {
    Finding finding;
    finding.kind = found.kind;
    finding.place = variant.place(int(found.line));
    finding.message = found.message;
    finding.help = found.help;
    finding.count = found.count;
    for (int64_t i = 0; i < found.note_count; ++i) {
        finding.notes.push_back({variant.place(int(found.notes[i].line)), found.notes[i].message});
    }
    return finding;
}

void report(const Variant& variant, const Launch& launch, Mode mode, const Kinds& allowed,
            const model::Status& status) {
    std::vector<Finding> faults, errors, warnings;
    for (int64_t i = 0; i < status.finding_count; ++i) {
        const model::FindingView& found = status.findings[i];
        Finding finding = on_python_lines(variant, found);
        const Kind* kind = find_kind(finding.kind);
        if (found.is_fault || !kind) {
            merge(faults, finding);
            continue;
        }
        const bool is_mistake = kind->is_mistake[found.is_mild];
        switch (verdict_for(action(variant, found), is_mistake, allowed.count(finding.kind), mode == Mode::kStrict)) {
            case Verdict::kIgnore:
                break;
            case Verdict::kWarn:
                finding.is_error = false;
                merge(warnings, finding);
                break;
            case Verdict::kRaiseAsMistake:
                if (!finding.help.empty()) finding.help += "\n";
                finding.help += kind->how_to_allow;
                merge(errors, finding);
                break;
            case Verdict::kRaiseAsAsked:
            case Verdict::kRaiseAsStrict:
                merge(errors, finding);
                break;
        }
    }
    for (const Finding& warning : warnings) {
        if (launch.on_warning) {
            launch.on_warning(warning);
        } else {
            std::fprintf(stderr, "%s\n", warning.str().c_str());
        }
    }
    faults.insert(faults.end(), errors.begin(), errors.end());
    if (!faults.empty()) throw Error(std::move(faults));
}

}  // namespace

void start(const Kernel& kernel, const Variant& variant, const Launch& launch, const std::vector<Argument>& arguments) {
    const Mode mode = mode_of(variant, launch);
    const Kinds allowed = allowed_kinds(variant);
    model::Request request = {};
    request.blocks = launch.blocks;
    request.checking = mode != Mode::kFast;
    request.cube_cores = kCubeCores;
    request.vector_cores = kVectorCores;
    request.threads = threads_of(variant, launch);
    request.count = arguments.size();

    std::unique_lock<std::mutex> lock(chip);
    static const Model loaded = load_model(variant);
    const auto* code = static_cast<const model::Kernel*>(variant.load("pypto_kernel"));
    model::Status status;
    const std::unique_ptr<model::Status, decltype(Model::release)> results(&status, loaded.release);
    loaded.launch(code, &request, for_model(kernel, arguments).data(), &status);  // it asks for no pauses
    lock.unlock();

    if (status.sharing == model::Sharing::kUndone) variant.needs_order = true;  // trying again would be wasted
    if (status.output_bytes) std::fwrite(status.output, 1, status.output_bytes, stdout);
    if (status.state == model::Status::kRefused) {
        variant.refuse("launch-value", "a kernel cannot be launched while another launch is paused");
    }
    if (status.state == model::Status::kInterrupted) {
        std::raise(SIGINT);  // for the program's own handler
        variant.refuse("interrupted", "the launch was stopped by SIGINT");
    }
    report(variant, launch, mode, allowed, status);
}

}  // namespace pypto_pro::detail
