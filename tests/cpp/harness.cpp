#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include "harness.h"

#include <cstring>

namespace {

const Trial* current;

template <std::function<void()> Trial::* half>
void run_half(const uint64_t* slots) {
    Trial::slots = slots;
    (current->*half)();
}

}  // namespace

std::string Outcome::summary() const {
    std::string text;
    for (const std::string& kind : kinds) text += (text.empty() ? "" : " ") + kind;
    return text;
}

Outcome Trial::run() const {
    current = this;
    const uint8_t uses[] = {3, 3, 3, 3, 3, 3, 3, 3};
    const model::Kernel kernel = {cube ? run_half<&Trial::cube> : nullptr, vector ? run_half<&Trial::vector> : nullptr,
                                  nullptr, nullptr, uses};
    const model::Request request = {blocks, checking, 28, 56, threads, int64_t(arguments.size()), pauses, listener};
    const char* names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    REQUIRE(arguments.size() <= std::size(names));
    std::vector<model::Argument> named = arguments;
    for (size_t i = 0; i < named.size(); ++i) named[i].name = names[i];

    model::Status status;
    model::pypto_launch(&kernel, &request, named.data(), &status);
    while (status.is_paused()) {
        on_pause(status);
        model::pypto_resume(&status);
    }

    Outcome outcome = {"", status.sharing, status.state == model::Status::kInterrupted, {}};
    for (int64_t i = 0; i < status.finding_count; ++i) {
        const model::FindingView& finding = status.findings[i];
        outcome.kinds.push_back(finding.kind);
        outcome.messages += model::format("%s: %s\n%s\n", finding.kind, finding.message, finding.help);
        for (int64_t note = 0; note < finding.note_count; ++note) {
            outcome.messages += model::format("%s\n", finding.notes[note].message);
        }
    }
    model::pypto_release(&status);
    return outcome;
}

Outcome run_vector(std::function<void()> body) {
    Trial trial;
    trial.vector = std::move(body);
    return trial.run();
}

void read_on(model::Pipe pipe, const void* address, int64_t bytes, model::Line line) {
    model::Op(pipe, line, "read").peek(model::Address(address), bytes);
}

void write_on(model::Pipe pipe, void* address, int64_t bytes, model::Line line) {
    static uint8_t value;
    value = value % 250 + 1;
    const std::vector<uint8_t> data(bytes, value);
    model::Op(pipe, line, "write").write(model::Address(address), bytes, data.data(), nullptr);
}
