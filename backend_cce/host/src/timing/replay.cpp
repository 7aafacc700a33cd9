// The scalar unit of each core feeds an in-order queue for each pipe. Most steps have a time as soon as those
// that they wait for have one, so a core runs ahead as far as it can. Only what cores compete for goes by the
// clock: the bandwidth of global memory, and the next block.
#include "timing/replay.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace model::timing {
namespace {

constexpr int kNobody = -1;  // as the user of a link
constexpr int kFewestLocks = 8;
constexpr double kShortestScalarInterval = 16;  // so that the trips of loops do not fill the timeline

// When something reaches the pipes that wait for it, and where it came from.
struct Post {
    double time = 0;
    Pipe pipe = Pipe::S;
    Line line = Line::Unknown;
};

// The k-th wait pairs with the k-th post.
struct Counter {
    std::vector<Post> posts;
    size_t waits = 0;
};

struct Lock {
    size_t unlocks_issued = 0, unlocks_done = 0;
    Post last_unlock[kPipeCount];
};

struct Queued {
    const Step* step;
    double issued;
    size_t ticket;  // the post that a wait needs, or how many unlocks a lock does
};

struct FinalWork {
    double start, end;
    Line line;
};

// A std::deque would allocate for each idle pipe, and again every few steps.
class QueuedSteps {
public:
    bool empty() const { return steps_.empty(); }
    const Queued& front() const { return steps_[first_]; }

    Queued& add() {
        if (!steps_.capacity()) steps_.reserve(kQueueDepth);
        return steps_.emplace_back();
    }

    void pop_front() {
        if (++first_ == steps_.size() || (first_ > kMostUnused && 2 * first_ > steps_.size())) {
            steps_.erase(steps_.begin(), steps_.begin() + first_);
            first_ = 0;
        }
    }

private:
    static constexpr size_t kMostUnused = 256;

    std::vector<Queued> steps_;
    size_t first_ = 0;
};

struct Queue {
    QueuedSteps steps;
    size_t added = 0, removed = 0;  // works. Guess: flags and mutexes take no place
    std::vector<Post> left;         // when the latest kQueueDepth works gave up their places
    Line last_line = Line::Unknown;
    double free = 0;  // when the next step can start
    double done = 0;  // when all so far have finished
    std::vector<FinalWork> finals;

    // The transfer at its head, while that goes by the clock.
    bool is_transferring = false;
    int links_left = 0;
    double transfer_start = 0;
};

struct CoreRun {
    int number, group, place;  // its place in a block's recording
    int32_t block = 0;
    const Step *next = nullptr, *end = nullptr;
    bool is_running = false, is_awake = false;
    int64_t intervals_left = 0;
    Queue queues[kPipeCount] = {};
    std::map<int, Counter> signals = {};
    std::vector<Lock> locks = {};

    Queue& operator[](Pipe pipe) { return queues[int(pipe)]; }

    Lock& lock(size_t id) {
        if (locks.size() <= id) locks.resize(std::max<size_t>(id + 1, kFewestLocks));
        return locks[id];
    }
};

struct Meeting {
    std::vector<CoreRun*> present;
    Post last;
};

struct Alarm {
    enum Kind { kTransferStarts, kGroupIsFree };
    double time;
    Kind kind;
    int subject;  // a queue's number, or a group's

    bool operator>(const Alarm& other) const {
        return std::tie(time, kind, subject) > std::tie(other.time, other.kind, other.subject);
    }
};

class Replay {
public:
    Replay(const Recording& recording, const Settings& settings, L2Cache& l2)
        : recording_(recording),
          settings_(settings),
          l2_(l2),
          links_{SharedLink(memory_rate(settings)), SharedLink(l2_rate(settings))} {
        std::vector<int> places;
        if (settings.has_cube) places = {0};
        if (settings.has_vector || !settings.has_cube) places.push_back(1);
        if (settings.has_vector && settings.has_cube) places.push_back(2);
        group_size_ = places.size();
        const int groups = std::min(settings.blocks, settings.has_cube ? settings.cube_cores : settings.vector_cores);
        // The first blocks start together: the boards' times are those of cores that keep in step.
        double start = kLaunchStart + groups * kBlockDispatch;
        const auto& works = recording.works;
        if (std::any_of(works.begin(), works.end(), std::mem_fn(&Work::reaches_global_memory))) start += kColdStart;
        cores_.reserve(groups * group_size_);
        result_.cores.reserve(groups * group_size_);
        for (int group = 0; group < groups; ++group) {
            for (const int place : places) add_core(group, place, groups);
            alarms_.push({start, Alarm::kGroupIsFree, group});
        }
        result_.blocks.resize(settings.blocks);
        result_.intervals.reserve(std::min(settings.most_intervals, recording.work_steps));
    }

    Replayed run() {
        while (true) {
            while (!awake_.empty()) {
                CoreRun& core = *awake_.back();
                awake_.pop_back();
                core.is_awake = false;
                advance(core);
            }
            if (!next_event()) break;
        }
        result_.is_stuck =
            std::any_of(cores_.begin(), cores_.end(), [](const CoreRun& core) { return core.is_running; });
        for (const BlockRow& block : result_.blocks)
            result_.cycles = std::max(result_.cycles, block.end + kLaunchReport);
        return std::move(result_);
    }

private:
    void add_core(int group, int place, int groups) {
        CoreRun& core = cores_.emplace_back(CoreRun{int(cores_.size()), group, place});
        const int64_t room = groups == 1 ? settings_.most_intervals : settings_.most_intervals / 2;
        core.intervals_left = room / group_size_ / (group ? groups - 1 : 1);
        CoreRow& row = result_.cores.emplace_back().row;
        row.is_cube = place == 0;
        row.index = place && settings_.has_cube ? 2 * group + place - 1 : group;
    }

    Tally& tally_of(const CoreRun& core) { return result_.cores[core.number]; }

    void wake(CoreRun& core) {
        if (!core.is_awake) awake_.push_back(&core);
        core.is_awake = true;
    }

    bool next_event() {
        SharedLink& link = links_[0].next_end() <= links_[1].next_end() ? links_[0] : links_[1];
        const double alarm_time = alarms_.empty() ? kNever : alarms_.top().time;
        if (std::min(link.next_end(), alarm_time) == kNever) return false;
        if (link.next_end() <= alarm_time) {
            now_ = link.next_end();
            leave_link(link.finish_next());
            return true;
        }
        const Alarm alarm = alarms_.top();
        alarms_.pop();
        now_ = std::max(now_, alarm.time);
        if (alarm.kind == Alarm::kGroupIsFree) {
            start_block(alarm.subject);
        } else {
            start_transfer(alarm.subject);
        }
        return true;
    }

    // Blocks.

    void start_block(int group) {
        if (next_block_ == settings_.blocks) return;
        const int64_t block = next_block_++;
        result_.blocks[block] = {now_, now_};
        for (int i = 0; i < group_size_; ++i) {
            CoreRun& core = cores_[group * group_size_ + i];
            core.block = block;
            core.next = core.end = nullptr;
            if (size_t(block) < recording_.blocks.size()) {
                const std::vector<Step>& steps = recording_.blocks[block][core.place];
                tally_of(core).blocks.push_back(&steps);
                core.next = steps.data();
                core.end = steps.data() + steps.size();
            }
            core.is_running = true;
            core.signals.clear();
            core.locks.clear();
            for (Queue& queue : core.queues) {
                queue.free = queue.done = now_;
                queue.finals.clear();
            }
            wake(core);
        }
    }

    void end_core(CoreRun& core) {
        core.is_running = false;
        BlockRow& block = result_.blocks[core.block];
        block.end = std::max(block.end, last_to_finish(core).time);
        const auto first = cores_.begin() + core.group * group_size_;
        if (std::any_of(first, first + group_size_, [](const CoreRun& other) { return other.is_running; })) return;
        alarms_.push({block.end + kBlockChange, Alarm::kGroupIsFree, core.group});
    }

    // A core.

    static bool is_idle(const CoreRun& core) {
        return std::all_of(core.queues, core.queues + kPipeCount,
                           [](const Queue& queue) { return queue.steps.empty(); });
    }

    static Post last_to_finish(const CoreRun& core) {
        Post last;
        for (int pipe = 0; pipe < kPipeCount; ++pipe) {
            const Queue& queue = core.queues[pipe];
            if (queue.done > last.time) last = {queue.done, Pipe(pipe), queue.last_line};
        }
        return last;
    }

    void advance(CoreRun& core) {
        bool progressed = core.is_running;
        while (progressed) {
            progressed = false;
            while (core.next != core.end && issue(core, *core.next)) {
                ++core.next;
                progressed = true;
            }
            for (Queue& queue : core.queues) {
                while (!queue.steps.empty() && !queue.is_transferring && carry_out(core, queue)) progressed = true;
            }
        }
        if (core.is_running && core.next == core.end && is_idle(core)) end_core(core);
    }

    // Returns false if the scalar unit has to wait for something whose time is still unknown.
    bool issue(CoreRun& core, const Step& step) {
        if (!core[Pipe::S].steps.empty()) return false;
        if (step.kind == Step::kScalar) {
            spend(core, step.line, step.index);
            return true;
        }
        if (step.kind == Step::kDrain) {
            if (!is_idle(core)) return false;
            wait(core, Pipe::S, step.line, 0, last_to_finish(core), Cause::Barrier, 0);
            spend(core, step.line, kIssue);
            return true;
        }
        Queue& queue = core[step.pipe];
        if (step.kind == Step::kWork || step.kind == Step::kFinalWork) {
            if (queue.added - queue.removed == kQueueDepth) return false;
            if (queue.added >= kQueueDepth)
                wait(core, Pipe::S, step.line, 0, queue.left[queue.added % kQueueDepth], Cause::FullQueue, 0);
            ++queue.added;
        }
        spend(core, step.line, kIssue);
        size_t ticket = 0;
        if (step.kind == Step::kWait) ticket = core.signals[step.id].waits++;
        if (step.kind == Step::kLock) ticket = core.lock(step.id).unlocks_issued;
        if (step.kind == Step::kUnlock) ++core.lock(step.id).unlocks_issued;
        Queued& queued = queue.steps.add();
        queued.step = &step;
        queued.issued = core[Pipe::S].free;
        queued.ticket = ticket;
        return true;
    }

    void spend(CoreRun& core, Line line, double cycles) {
        Queue& scalar = core[Pipe::S];
        if (cycles >= kShortestScalarInterval) show(core, Pipe::S, line, "scalar", scalar.free, scalar.free + cycles);
        scalar.done = scalar.free += cycles;
        tally_of(core).row.busy[int(Pipe::S)] += cycles;
    }

    void wait(CoreRun& core, Pipe pipe, Line line, double issued, const Post& post, Cause cause, int id) {
        Queue& queue = core[pipe];
        const double idle = post.time - std::max(queue.done, issued);
        if (idle > 0) {
            const Tally::WaitKey key = {int(pipe), int(line), int(cause), id, int(post.pipe), int(post.line)};
            Tally::Total& total = tally_of(core).waits[key];
            total.cycles += idle;
            ++total.count;
        }
        queue.free = std::max(queue.free, post.time);
        queue.done = std::max(queue.done, queue.free);
    }

    void show(CoreRun& core, Pipe pipe, Line line, const char* name, double start, double end) {
        if (core.intervals_left > 0) {
            --core.intervals_left;
            result_.intervals.push_back({core.number, core.block, pipe, line, name, start, end});
        } else {
            ++result_.omitted_intervals;
        }
    }

    // A pipe.

    // Returns whether the step at the head of the queue is done with.
    bool carry_out(CoreRun& core, Queue& queue) {
        const Step& step = *queue.steps.front().step;
        const double issued = queue.steps.front().issued;
        const size_t ticket = queue.steps.front().ticket;
        const auto post_after = [&](double latency) {
            return Post{std::max(queue.done, issued) + latency, step.pipe, step.line};
        };
        switch (step.kind) {
            case Step::kWork:
            case Step::kFinalWork:
                return start_work(core, queue);
            case Step::kWait: {
                const std::vector<Post>& posts = core.signals[step.id].posts;
                if (posts.size() <= ticket) return false;
                wait(core, step.pipe, step.line, issued, posts[ticket], SignalId::cause(step.id),
                     step.id % SignalId::kPerKind);
                break;
            }
            case Step::kLock: {
                const Lock& lock = core.locks[step.id];
                if (lock.unlocks_done < ticket) return false;
                // A mutex does not order a pipe after itself.
                static constexpr Post kNone;
                const Post* last = &kNone;
                for (const Post& unlock : lock.last_unlock) {
                    if (unlock.time > last->time && unlock.pipe != step.pipe) last = &unlock;
                }
                wait(core, step.pipe, step.line, issued, *last, Cause::Mutex, step.id);
                break;
            }
            case Step::kUnlock:
                core.locks[step.id].last_unlock[int(step.pipe)] = post_after(kFlag);
                ++core.locks[step.id].unlocks_done;
                break;
            case Step::kSet:
                set(core, step, post_after(int(step.index) == core.place ? kFlag : kCrossCore));
                break;
            case Step::kArrive:
                arrive(core, step, post_after(recording_.barriers[step.index].latency));
                break;
            default:
                queue.free = queue.done;
        }
        queue.free = std::max(queue.free, issued);
        remove_head(queue);
        return true;
    }

    static void remove_head(Queue& queue) {
        queue.last_line = queue.steps.front().step->line;
        queue.steps.pop_front();
    }

    void set(CoreRun& core, const Step& step, const Post& post) {
        for (int i = 0; i < group_size_; ++i) {
            CoreRun& receiver = cores_[core.group * group_size_ + i];
            if (receiver.place != int(step.index)) continue;
            receiver.signals[step.id].posts.push_back(post);
            if (&receiver != &core) wake(receiver);
        }
    }

    void arrive(CoreRun& core, const Step& step, const Post& post) {
        Meeting& meeting = meetings_[step.index];
        meeting.present.push_back(&core);
        if (post.time > meeting.last.time) meeting.last = post;
        if (int64_t(meeting.present.size()) < recording_.barriers[step.index].cores) return;
        for (CoreRun* other : meeting.present) {
            other->signals[step.id].posts.push_back(meeting.last);
            wake(*other);
        }
        meetings_.erase(step.index);
    }

    static Pipe partner_of(const Step& step) { return step.pipe == Pipe::M ? Pipe::FIX : Pipe::M; }

    bool start_work(CoreRun& core, Queue& queue) {
        const Queued& head = queue.steps.front();
        const Step& step = *head.step;
        if (step.follows) {
            const std::vector<FinalWork>& finals = core[partner_of(step)].finals;
            if (finals.size() < step.follows) return false;
            const FinalWork& other = finals[step.follows - 1];
            wait(core, step.pipe, step.line, head.issued, {other.start, partner_of(step), other.line}, Cause::UnitFlag,
                 0);
        }
        const double start = std::max(queue.free, head.issued);
        if (!recording_.works[step.index].reaches_global_memory()) {
            end_work(core, queue, start, start);
            return true;
        }
        queue.is_transferring = true;
        queue.transfer_start = start;
        alarms_.push({start, Alarm::kTransferStarts, core.number * kPipeCount + int(step.pipe)});
        return false;
    }

    void end_work(CoreRun& core, Queue& queue, double start, double earliest_end) {
        const Step& step = *queue.steps.front().step;
        const Work& work = recording_.works[step.index];
        queue.free = std::max(start + work.occupancy, earliest_end);
        if (step.follows) queue.free = std::max(queue.free, core[partner_of(step)].finals[step.follows - 1].end);
        if (step.kind == Step::kFinalWork) queue.finals.push_back({start, queue.free, step.line});

        const double begin = std::max(start, queue.done);
        queue.done = std::max(begin, queue.free + work.latency);
        Tally& tally = tally_of(core);
        // Sums of these are exact, so they do not depend on how the host's threads shared the blocks.
        const double cycles = std::round((queue.done - begin) * 1024) / 1024;
        tally.row.busy[int(step.pipe)] += cycles;
        Tally::Total& total = tally.works[{step.index}];
        total.cycles += cycles;
        ++total.count;
        show(core, step.pipe, step.line, work.name, begin, queue.done);
        if (queue.left.empty()) queue.left.resize(kQueueDepth);
        queue.left[queue.removed++ % kQueueDepth] = {start, step.pipe, step.line};
        remove_head(queue);
    }

    // A transfer ends when its own core, L2 and memory have each had the time to pass its bytes.
    void start_transfer(int number) {
        Queue& queue = cores_[number / kPipeCount].queues[number % kPipeCount];
        const Step& step = *queue.steps.front().step;
        const Work& work = recording_.works[step.index];
        const Traffic traffic = work.sectors.empty() ? l2_.access(work.rows, step.offset) : l2_.access(work.sectors);

        result_.traffic.memory_bytes += traffic.memory_bytes;
        result_.traffic.l2_bytes += traffic.l2_bytes;
        queue.links_left = traffic.memory_bytes ? 2 : 1;
        int64_t wasted = traffic.missed_ragged_rows * kRaggedRowBytes;
        const bool is_cube = cores_[number / kPipeCount].place == 0;
        if (is_cube && work.rows.bytes < kL2Line) wasted += traffic.missed_rows * kShortRowBytes;
        if (traffic.memory_bytes) links_[0].start(now_, number, traffic.memory_bytes + wasted);
        links_[1].start(now_, number, traffic.l2_bytes);
        // The time that is lost is memory's, so it holds up all the cores alike, and they stay in step.
        if (is_cube && traffic.bypassing_bytes && is_read_by_another_cube(queue))
            links_[0].start(now_, kNobody, kSameAddressCost * (traffic.bypassing_bytes + wasted));
    }

    bool is_read_by_another_cube(const Queue& queue) const {
        const auto start_of = [&](const Queue& each) {
            const Step& step = *each.steps.front().step;
            return std::pair(recording_.works[step.index].rows.allocation, step.offset);
        };
        return std::any_of(cores_.begin(), cores_.end(), [&](const CoreRun& core) {
            const Queue& other = core.queues[int(Pipe::MTE2)];
            return core.place == 0 && &other != &queue && other.links_left && start_of(other) == start_of(queue);
        });
    }

    void leave_link(int number) {
        if (number == kNobody) return;
        CoreRun& core = cores_[number / kPipeCount];
        Queue& queue = core.queues[number % kPipeCount];
        if (--queue.links_left) return;
        queue.is_transferring = false;
        end_work(core, queue, queue.transfer_start, now_);
        wake(core);
    }

    const Recording& recording_;
    const Settings& settings_;
    L2Cache& l2_;
    SharedLink links_[2];  // memory, then L2
    Replayed result_;

    std::vector<CoreRun> cores_;
    int group_size_;  // how many cores run a block
    std::vector<CoreRun*> awake_;
    std::map<uint32_t, Meeting> meetings_;
    std::priority_queue<Alarm, std::vector<Alarm>, std::greater<>> alarms_;
    double now_ = 0;
    int64_t next_block_ = 0;
};

}  // namespace

Replayed replay(const Recording& recording, const Settings& settings, L2Cache& l2) {
    return Replay(recording, settings, l2).run();
}

}  // namespace model::timing
