// Keeps what a kernel shows at its probes, and pauses for whoever watches. See model/probes.h.
#include "model/probes.h"

#include <cstring>
#include <deque>

#include "machine/chip.h"
#include "machine/guard.h"
#include "model/simt_calls.h"
#include "numbers/formats.h"

namespace model::probes {
namespace {

// A value, with a copy of its bytes and then as many marks.
struct Kept {
    Value value;
    std::vector<uint8_t> copy;
};

struct Passage {
    int32_t block = kNone;
    int64_t time = 0;
    std::vector<Kept> values;
};

struct Position {
    int32_t block, probe, thread;
};

struct Watch {
    const uint8_t* wanted = nullptr;
    bool at_findings = false;
    int64_t time = 0;
    std::map<std::tuple<const Core*, int32_t, int32_t>, Passage> passages = {};  // by core, thread and probe
    std::map<const Core*, Position> positions = {};
    const Halt* halt = nullptr;
};

Watch& watch() {
    static Watch* const only = new Watch;  // never freed: a launch may outlive main
    return *only;
}

void copy_bytes(Kept& kept, const void* data, const void* marks, size_t bytes) {
    kept.copy.assign(2 * bytes, 0);
    std::memcpy(kept.copy.data(), data, bytes);
    if (marks) std::memcpy(kept.copy.data() + bytes, marks, bytes);
}

void copy_tile(Kept& kept, const TileData& tile) {
    const auto& pitches = this_core().core_group.cube_state.pitches;
    const auto written = pitches.find(tile.address);
    const int64_t pitch = written == pitches.end() ? 0 : written->second.lines;
    const TileState state = {tile.address, int32_t(tile.valid_rows), int32_t(tile.valid_cols), pitch};
    copy_bytes(kept, &state, nullptr, sizeof state);
}

void take_copy(Kept& kept) {
    const Value& value = kept.value;
    switch (value.kind) {
        case Value::kAbsent:
            return kept.copy.clear();
        case Value::kWord:
            return copy_bytes(kept, &value.word, nullptr, sizeof value.word);
        case Value::kObject:
            return copy_bytes(kept, value.source, nullptr, value.bytes);
        case Value::kRegister: {
            const Register& reg = *static_cast<const Register*>(value.source);
            return copy_bytes(kept, reg.bytes, reg.marked ? reg.marks : nullptr, sizeof reg.bytes);
        }
        case Value::kMask: {
            const Mask& mask = *static_cast<const Mask*>(value.source);
            return copy_bytes(kept, mask.bits, mask.mark ? mask.undefined : nullptr, sizeof mask.bits);
        }
        case Value::kTile:
            return copy_tile(kept, *static_cast<const TileData*>(value.source));
    }
}

int32_t running_thread() {
    const simt::Identity& identity = simt::identity();
    const simt::Triple &at = identity.thread, &extent = identity.threads;
    return int32_t(at.x + extent.x * (at.y + extent.y * at.z));
}

// It never throws, since a destructor may have the finding. An abandoned launch ends once it is back in the kernel.
void halt(const Position& position, const FindingView* finding) {
    Core& core = this_core();
    const Halt here = {position.probe, position.thread, core.block, core.subblock, core.is_cube, &core, finding};
    events::Instruction instruction = {};
    instruction.opcode = "probe";
    instruction.category = events::Category::Breakpoint;
    watch().halt = &here;
    core.launch->paused_at = &instruction;
    pause_launch();
    core.launch->paused_at = nullptr;
    watch().halt = nullptr;
}

// A thread also sees the kernel that launched it.
Passage* passage_of(int32_t probe) {
    const Halt& halt = *watch().halt;
    for (const int32_t thread : {halt.thread, kNone}) {
        const auto found = watch().passages.find({&this_core(), thread, probe});
        if (found != watch().passages.end() && found->second.block == halt.block) return &found->second;
    }
    return nullptr;
}

bool bit_at(const uint64_t* words, int position) { return words[position / 64] >> position % 64 & 1; }

}  // namespace

Value::Value(uint64_t given) : kind(kWord), word(given) {}
Value::Value(const void* object, int64_t size) : kind(object ? kObject : kAbsent), source(object), bytes(size) {}
Value::Value(const Register& reg) : kind(kRegister), source(&reg) {}
Value::Value(const Mask& mask) : kind(kMask), source(&mask) {}
Value::Value(const TileData* tile) : kind(tile ? kTile : kAbsent), source(tile) {}

bool is_watched() { return watch().wanted; }

void pass_list(int32_t number, bool in_thread, const Value* values, int count) {
    if (!events::is_listening || !is_watched()) return;
    const Core& core = this_core();
    const Position position = {core.block, number, in_thread ? running_thread() : kNone};
    watch().positions[&core] = position;
    Passage& passage = watch().passages[{&core, position.thread, number}];
    passage.block = core.block;
    passage.time = ++watch().time;
    passage.values.resize(count);
    for (int i = 0; i < count; ++i) {
        passage.values[i].value = values[i];
        take_copy(passage.values[i]);
    }
    if (watch().wanted[number]) halt(position, nullptr);
}

bool holds_in_lanes(const Mask& mask, const Mask* active, int width) {
    for (int at = 0; at < kRegisterBytes; at += width) {
        if (active && !bit_at(active->bits, at)) continue;
        if (!bit_at(mask.bits, at) || (mask.mark && bit_at(mask.undefined, at))) return false;
    }
    return true;
}

void pypto_watch(const uint8_t* wanted, bool at_findings) {
    if (!events::is_listening) watch() = {wanted, at_findings};
}

const Halt* pypto_halt() { return watch().halt; }

int64_t pypto_passed(int32_t probe) {
    const Passage* passage = passage_of(probe);
    return passage ? passage->time : 0;
}

void pypto_recall(int32_t probe, int32_t index, Recalled* value) {
    *value = {};
    Passage* passage = passage_of(probe);
    if (!passage || size_t(index) >= passage->values.size()) return;
    Kept& kept = passage->values[index];
    // Structs and tiles live as long as the kernel's function does, which ends before its last waits do.
    const bool is_object = kept.value.kind == Value::kObject || kept.value.kind == Value::kTile;
    if (is_object && !this_core().has_returned) take_copy(kept);
    if (kept.copy.empty()) return;
    const int64_t bytes = kept.copy.size() / 2;
    *value = {kept.copy.data(), kept.copy.data() + bytes, bytes};
}

bool pypto_locate(Address address, Place* place) {
    const std::vector<Region>& regions = this_launch().regions;
    if (tag_of(address) >= regions.size()) return false;
    const Region& region = regions[tag_of(address)];
    const int64_t limit = region.space == Space::Global ? region.end : kSpaces[int(region.space)].bytes;
    *place = {region.space, offset_of(address), std::min(region.end, limit), limit, region.host};
    return true;
}

bool pypto_is_running(const void* core, int32_t block) {
    const Core& known = *static_cast<const Core*>(core);
    return known.alive && known.block == block;
}

const Pending* pypto_pending(int64_t* count) {
    static std::vector<Pending> list;
    static std::deque<std::string> texts;
    list.clear();
    texts.clear();
    for (int32_t index = 0; index < kGroupCores; ++index) {
        const Core& core = this_core().core_group.cores[index];
        const auto add = [&](const char* pipe, Line line, std::string text) {
            list.push_back({index, line, pipe, texts.emplace_back(std::move(text)).c_str()});
        };
        for (const Mutex& mutex : core.mutexes) {
            if (mutex.held) add(name_of(mutex.holder), mutex.taken, format("holds mutex %ld", &mutex - core.mutexes));
        }
        for (int pipe = 0; pipe < kPipes; ++pipe) {
            for (const Wait& wait : core.pipes[pipe].waits) {
                if (wait.signal->sets > wait.ticket) continue;
                add(kPipeNames[pipe], wait.line, "waits for " + describe(*wait.signal, core));
            }
        }
        for (const auto& [key, signal] : core.signals) {
            if (signal.sets <= signal.waits) continue;
            const char* pipe = signal.kind == Signal::kFlag ? name_of(signal.to) : "";
            add(pipe, signal.last_set, "has yet to wait for " + describe(signal, core));
        }
    }
    *count = list.size();
    return list.data();
}

float pypto_decode(Type type, uint32_t code) { return decode(type, code); }

}  // namespace model::probes

void model::announce_finding() {
    using namespace probes;
    if (!events::is_listening || !watch().at_findings) return;
    const auto position = watch().positions.find(&this_core());
    if (position == watch().positions.end() || position->second.block != core().block) return;

    const Finding& finding = this_launch().findings.back();
    const Details& details = finding.details;
    std::vector<NoteView> notes;
    for (const Note& note : details.notes) notes.push_back({note.line, note.message.c_str()});
    const FindingView view = {finding.kind,         details.message.c_str(), details.help.c_str(), finding.line,
                              finding.fatal,        finding.is_mild,         finding.count,        notes.data(),
                              int64_t(notes.size())};
    halt(position->second, &view);
}
