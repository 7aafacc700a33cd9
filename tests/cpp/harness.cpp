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
    struct {
        model::Request request;
        model::Argument arguments[8];
    } packed = {{blocks, checking, 28, 56, threads, int64_t(arguments.size())}, {}};
    REQUIRE(arguments.size() <= std::size(packed.arguments));
    std::copy(arguments.begin(), arguments.end(), packed.arguments);
    const char* names[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    const char* answer = model::pypto_launch(&kernel, &packed.request, names);

    Outcome outcome = {answer ? answer : "", {}};
    const std::string key = R"("kind":")";
    for (size_t at = 0; (at = outcome.json.find(key, at)) != std::string::npos;) {
        at += key.size();
        outcome.kinds.push_back(outcome.json.substr(at, outcome.json.find('"', at) - at));
    }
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
