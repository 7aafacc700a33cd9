// Records a launch, replays it, and lays the outcome out for the caller.
#include "timing/result.h"

#include <algorithm>

#include "timing/recorder.h"
#include "timing/replay.h"

namespace model::timing {

struct Estimator {
    const Settings settings;
    std::unique_ptr<Recorder> recorder = std::make_unique<Recorder>(settings);  // until the replay ends
    Replayed replayed = {};
    std::vector<CoreRow> cores = {};
    std::vector<LineRow> lines = {};
    std::vector<WaitRow> waits = {};
    std::vector<StallRow> stalls = {};
    std::vector<PathRow> paths = {};
    std::vector<GapRow> gaps = {};
    Result result = {};
};

namespace {

template <typename Row>
Rows<Row> rows_of(const std::vector<Row>& rows) {
    return {rows.data(), int64_t(rows.size())};
}

// Returns -1 if no core is of that kind.
int busiest_core(const std::vector<CoreRow>& cores, bool is_cube) {
    int busiest = -1;
    double most = -1;
    for (size_t core = 0; core < cores.size(); ++core) {
        const double cycles = *std::max_element(cores[core].busy, cores[core].busy + kPipeCount);
        if (cores[core].is_cube != is_cube || cycles <= most) continue;
        busiest = core;
        most = cycles;
    }
    return busiest;
}

template <typename Key>
std::map<Key, Tally::Total> sorted(const Table<Key, Tally::Total>& table) {
    return {table.entries().begin(), table.entries().end()};
}

std::map<Line, double> scalar_lines(const Tally& tally) {
    Table<std::array<Line, 1>, double> cycles;
    for (const std::vector<Step>* steps : tally.blocks) {
        for (const Step& step : *steps) cycles[{step.line}] += scalar_cycles(step);
    }
    std::map<Line, double> lines;
    for (const auto& [line, total] : cycles.entries()) lines[line[0]] = total;
    return lines;
}

void describe_core(Estimator& estimator, const Recording& recording, int core) {
    const Tally& tally = estimator.replayed.cores[core];
    std::map<Line, double> lines = scalar_lines(tally);
    std::map<std::tuple<Line, Line, Limit>, StallRow> stalls;
    for (const auto& [index, total] : sorted(tally.works)) {
        const Work& work = recording.works[index[0]];
        if (!work.vector_time) {
            lines[work.line] += total.cycles;
            continue;
        }
        // What calls have saved by overlapping comes off their start-up.
        const double saved = double(work.vector_time->cycles) * total.count - total.cycles;
        for (const auto& [place, cycles] : work.vector_time->stalls) {
            const bool is_call = place.first == Line::Unknown;
            const Line line = is_call ? work.line : place.first;
            const double spent = double(cycles) * total.count - (is_call ? saved : 0);
            const StallRow empty = {work.line, line, work.name, place.second, 0, 0};
            StallRow& row = stalls.try_emplace({work.line, line, place.second}, empty).first->second;
            row.cycles += spent;
            if (is_call) row.calls += total.count;
            lines[line] += spent;
        }
    }
    for (const auto& [line, cycles] : lines) estimator.lines.push_back({core, line, cycles});
    for (const auto& [key, row] : stalls) estimator.stalls.push_back(row);
    for (const auto& [key, total] : sorted(tally.waits)) {
        const auto [pipe, line, cause, id, other_pipe, other_line] = key;
        estimator.waits.push_back({core, Pipe(pipe), Pipe(other_pipe), Line(line), Line(other_line), Cause(cause), id,
                                   total.cycles, total.count});
    }
}

void fill_result(Estimator& estimator, const Recording& recording) {
    const Settings& settings = estimator.settings;
    const Replayed& replayed = estimator.replayed;
    for (const Tally& tally : replayed.cores) estimator.cores.push_back(tally.row);
    for (const bool is_cube : {true, false}) {
        const int core = busiest_core(estimator.cores, is_cube);
        if (core >= 0) describe_core(estimator, recording, core);
    }
    for (const auto& [path, bytes] : recording.bytes) estimator.paths.push_back({path.first, path.second, bytes});
    for (const auto& [line, what] : recording.gaps) estimator.gaps.push_back({what.data(), line});

    Result& result = estimator.result;
    result.state = replayed.is_stuck ? Result::kStuck : Result::kDone;
    result.cycles = replayed.cycles;
    result.launch_cycles = kLaunchStart + kBlockDispatch + kLaunchReport;
    result.cube_flops = recording.cube_flops;
    result.vector_flops = recording.vector_flops;
    result.memory_bytes = replayed.traffic.memory_bytes;
    result.l2_bytes = replayed.traffic.l2_bytes;
    if (recording.cube_flops)
        result.peak_cube_flops = recording.cube_flops / recording.cube_cycles * settings.cube_cores;
    if (recording.vector_flops) {
        result.peak_vector_flops = recording.vector_flops / recording.vector_cycles * settings.vector_cores;
    }
    result.peak_memory_bytes = memory_rate(settings);
    result.peak_l2_bytes = l2_rate(settings);
    result.omitted_intervals = replayed.omitted_intervals;
    result.cores = rows_of(estimator.cores);
    result.blocks = rows_of(replayed.blocks);
    result.intervals = rows_of(replayed.intervals);
    result.lines = rows_of(estimator.lines);
    result.waits = rows_of(estimator.waits);
    result.stalls = rows_of(estimator.stalls);
    result.paths = rows_of(estimator.paths);
    result.gaps = rows_of(estimator.gaps);
}

}  // namespace

Estimator* pypto_timing_new(const Settings* settings) { return new Estimator{*settings}; }

events::Listener* pypto_timing_listener(Estimator* estimator) { return estimator->recorder.get(); }

const Result* pypto_timing_replay(Estimator* estimator) {
    estimator->result.state = Result::kTooLong;
    const std::unique_ptr<Recorder> recorder = std::move(estimator->recorder);
    try {
        const Recording& recording = recorder->finish();
        if (recording.is_too_long) return &estimator->result;
        L2Cache l2(estimator->settings.l2_bytes, recording);
        if (estimator->settings.is_warm) replay(recording, estimator->settings, l2);
        estimator->replayed = replay(recording, estimator->settings, l2);
        fill_result(*estimator, recording);
        estimator->replayed.cores = std::vector<Tally>();
    } catch (const std::bad_alloc&) {  // the state says that it was too long
    }
    return &estimator->result;
}

void pypto_timing_delete(Estimator* estimator) { delete estimator; }

// In bytes a cycle, for the profile to compare a core's transfers with.
extern "C" double pypto_timing_core_load_rate() { return kFromGlobal.bytes_per_cycle; }
extern "C" double pypto_timing_core_store_rate() { return kUbToGlobal.bytes_per_cycle; }

}  // namespace model::timing
