// Collects findings and printed text, and explains undefined data.
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "machine/chip.h"
#include "model/scalar.h"

namespace model {
namespace {

constexpr size_t kMaxOutput = 64 << 20;
// Marks run out in a very large kernel. Registers, which need one for each line, give up their lines first.
constexpr size_t kMarksWithLines = 160;
constexpr Mark kLastMark = 255;

void report_overlap(const Origin& origin, Line line, const char* use) {
    const Region &victim = this_launch().regions[origin.tile], &destroyer = this_launch().regions[origin.destroyer];
    const auto describe = [&] {
        Details details = {
            format("this tile, at bytes %ld to %ld of %s, overwrites data that another tile still needs",
                   destroyer.begin, destroyer.end - 1, kSpaces[int(victim.space)].name),
            format("addresses count bytes; the first free one after the other tile is %#lx", victim.end),
            {{victim.declared, format("the other tile is at bytes %ld to %ld", victim.begin, victim.end - 1)},
             {origin.line, "it is read here, after it was overwritten"}}};
        if (line != origin.line) details.notes.push_back({line, format("the wrong data %s here", use)});
        return details;
    };
    warn("tile-overlap", destroyer.declared, describe, victim.declared);
}

// The line that made the garbage is the one to mend, so it comes first.
void report_cause(const Origin& origin, Line line, const char* use) {
    const Line arises = origin.line == Line::Unknown ? line : origin.line;
    const auto describe = [&] {
        Details details = {format("%s gives undefined data, which %s", origin.cause, use), origin.help};
        if (line != arises) details.notes.push_back({line, format("it %s here", use)});
        return details;
    };
    warn(origin.kind, arises, describe, line);
}

}  // namespace

std::string format_list(const char* pattern, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    std::string text(std::max(0, std::vsnprintf(nullptr, 0, pattern, again)), '\0');
    va_end(again);
    std::vsnprintf(text.data(), text.size() + 1, pattern, arguments);
    return text;
}

std::string format(const char* pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    std::string text = format_list(pattern, arguments);
    va_end(arguments);
    return text;
}

void fault(const char* kind, Line line, Details details) {
    this_launch().findings.push_back({kind, line, Line::Unknown, true, std::move(details), 1});
    announce_finding();
    throw Stop();
}

Details* count_finding(const char* kind, Line line, Line other, bool is_mild) {
    Launch& launch = this_launch();
    auto found = std::find_if(launch.findings.begin(), launch.findings.end(), [&](const Finding& finding) {
        const bool has_same_lines = std::minmax(finding.line, finding.other) == std::minmax(line, other);
        return has_same_lines && finding.is_mild == is_mild && !std::strcmp(finding.kind, kind);
    });
    const bool is_new = found == launch.findings.end();
    Finding& finding = is_new ? launch.findings.emplace_back(Finding{kind, line, other}) : *found;
    finding.is_mild = is_mild;
    // The rows of one transfer count once.
    const std::pair<const Core*, int64_t> instruction = {&this_core(), core().instructions};
    if (finding.last_instruction != instruction) ++finding.count;
    finding.last_instruction = instruction;
    return is_new ? &finding.details : nullptr;
}

Mark mark_for(const Origin& origin) {
    Launch& launch = this_launch();
    // A loop over tails asks for the same few again and again. This is only a guess, so it may outlive a launch.
    static thread_local Mark latest_by_line[64];
    Mark& latest = latest_by_line[uint32_t(origin.line) % std::size(latest_by_line)];
    if (latest > kNeverWritten && latest < launch.origins.size()) {
        const Origin& guess = launch.origins[latest];
        if (!(guess < origin) && !(origin < guess)) return latest;
    }
    if (const auto known = launch.marks.find(origin); known != launch.marks.end()) return latest = known->second;
    if (launch.origins.size() > kLastMark) return kLastMark;
    const Mark mark = Mark(launch.origins.size());
    launch.origins.push_back(mark == kLastMark ? Origin{Line::Unknown, "one of too many places to track"} : origin);
    return launch.marks[origin] = mark;
}

Mark undefined(Line line, const char* cause) { return undefined(line, cause, nullptr, nullptr); }

Mark undefined(Line line, const char* cause, const char* kind, const char* help) {
    if (!checking()) return 0;
    Launch& launch = this_launch();
    if (launch.origins.size() >= kMarksWithLines && !launch.marks.count({line, cause})) line = Line::Unknown;
    return mark_for({line, cause, 0, 0, kind, help});
}

void report_undefined(Mark mark, Line line, const char* use) {
    const Origin origin = this_launch().origins.at(mark);
    if (origin.destroyer) return report_overlap(origin, line, use);
    if (origin.kind) return report_cause(origin, line, use);
    const auto describe = [&] {
        Details details = {format("undefined data %s; it comes from %s", use, origin.cause),
                           "write it first, or keep it out with a mask or a smaller valid shape"};
        if (origin.line != Line::Unknown && origin.line != line)
            details.notes.push_back({origin.line, "it arises here"});
        const Line declared = this_launch().regions[origin.tile].declared;
        if (declared != Line::Unknown) details.notes.push_back({declared, "the tile is declared here"});
        return details;
    };
    warn("undefined-data", line, describe, origin.line);
}

}  // namespace model

void cce::printf(const char* pattern, ...) {
    std::string& output = model::this_launch().output;
    if (output.size() >= model::kMaxOutput) return;
    va_list arguments;
    va_start(arguments, pattern);
    output += model::format_list(pattern, arguments);
    va_end(arguments);
    if (output.size() >= model::kMaxOutput) output += "\n[the rest of this launch's output is dropped]\n";
}
