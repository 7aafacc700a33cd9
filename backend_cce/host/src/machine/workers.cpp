#include "machine/workers.h"

#include <future>
#include <list>

#include "machine/backup.h"
#include "machine/chip.h"
#include "machine/footprint.h"
#include "machine/guard.h"

namespace model {
namespace {

// Less work than this is over before a thread has started.
constexpr int64_t kBytesPerWorker = 128 << 10;

// One argument's memory, or that of several that overlap.
struct Area {
    uintptr_t begin, end;
    uint8_t uses;
    // What is only written needs none: the same writes are made again, in order.
    std::unique_ptr<Backup> backup = nullptr;
};

std::vector<Area> areas_of(const Plan& plan) {
    std::multimap<uintptr_t, size_t> slots_by_address;
    for (size_t slot = 0; slot < plan.arguments.size(); ++slot) {
        const Argument& argument = plan.arguments[slot];
        if (argument.kind != Argument::kScalar && argument.bytes) slots_by_address.emplace(argument.value, slot);
    }
    std::vector<Area> areas;
    for (const auto& [begin, slot] : slots_by_address) {
        if (areas.empty() || areas.back().end <= begin) areas.push_back({begin, begin, 0});
        Area& area = areas.back();
        area.end = std::max<uintptr_t>(area.end, begin + plan.arguments[slot].bytes);
        const bool is_listed = plan.arguments[slot].kind == Argument::kListed;
        area.uses |= is_listed ? Kernel::kReads | Kernel::kWrites : plan.kernel.uses[slot];
    }
    return areas;
}

struct Attempt {
    const Plan& plan;
    std::vector<Area> areas;
    std::atomic<int64_t> next_block = 0;
    std::atomic<bool> abandoned = false;
};

}  // namespace

class Worker {
public:
    Worker(Attempt& attempt, int index) : attempt_(attempt), launch_(attempt.plan), index_(index) {
        launch_.worker = this;
        if (launch_.listener) launch_.listener = launch_.listener->fork();
    }

    bool has_listener() const { return launch_.listener; }

    void run() {
        bool finished = false;
        guarded([&] {
            try {
                run_blocks(launch_, attempt_.next_block, index_);
                reads_.tidy();
                writes_.tidy();
                finished = !has_news();
            } catch (const Stop&) {
            } catch (const std::bad_alloc&) {
            }
        });
        if (finished) return;
        attempt_.next_block = attempt_.plan.request.blocks;
        // The others may be in loops that one thread would never have come to.
        if (!attempt_.abandoned.exchange(true)) freeze_kernel();
    }

    void note(const Op& op, const Region& region, int64_t begin, int64_t end, bool writes) {
        const uintptr_t tensor = region.on_host(0);
        if (attempt_.abandoned || has_news() || op.atomic) throw Stop();
        const Area& area = *std::find_if(attempt_.areas.begin(), attempt_.areas.end(),
                                         [&](const Area& each) { return tensor < each.end; });
        if (!writes && !(area.uses & Kernel::kWrites)) return;
        if (!(area.uses & (writes ? Kernel::kWrites : Kernel::kReads))) throw Stop();
        if (!writes) {
            if (op.is_scalar) throw Stop();
            stale_block_ = core().block;
            return reads_.add(tensor + begin, tensor + end);
        }
        if (area.backup && !area.backup->save(tensor + begin, tensor + end, attempt_.abandoned)) throw Stop();
        writes_.add(tensor + begin, tensor + end);
        // The scalar unit fetches whole lines, and writes them back.
        if (!op.is_scalar) return;
        const uintptr_t line = region.cache_line_at(tensor + begin);
        reads_.add(line, line + kCacheLine);
    }

    bool may_hold_stale_data() const { return stale_block_ == core().block; }

    void undo() const {
        for (const Area& area : attempt_.areas) {
            if (!area.backup) continue;
            for (const Footprint::Range& range : writes_.ranges()) area.backup->restore(range.begin, range.end);
        }
    }

    bool disturbs(const Worker& other) const { return writes_.meets(other.writes_) || writes_.meets(other.reads_); }

private:
    bool has_news() const { return !launch_.findings.empty() || !launch_.output.empty(); }

    Attempt& attempt_;
    Launch launch_;
    const int index_;
    Footprint reads_, writes_;
    int64_t stale_block_ = -1;  // the latest to read a tensor that the kernel writes
};

namespace {

void run_together(std::list<Worker>& workers) {
    std::vector<std::future<void>> threads;
    try {
        for (auto worker = std::next(workers.begin()); worker != workers.end(); ++worker)
            threads.push_back(std::async(std::launch::async, &Worker::run, &*worker));
    } catch (const std::exception&) {  // those that have started take all the blocks
    }
    workers.front().run();
    for (const std::future<void>& thread : threads) {
        while (thread.wait_for(kPollPeriod) != std::future_status::ready) pause_for_signals();
    }
}

bool are_independent(const std::list<Worker>& workers) {
    for (const Worker& one : workers) {
        for (const Worker& other : workers) {
            if (&one != &other && one.disturbs(other)) return false;
        }
    }
    return true;
}

}  // namespace

Sharing try_threads(const Plan& plan) {
    const Request& request = plan.request;
    if (request.threads < 2 || request.blocks < 2 || !plan.kernel.uses) return Sharing::kNotTried;
    if (request.pauses & (Request::kAtBreakpoints | Request::kAtInstructions)) return Sharing::kNotTried;
    Attempt attempt = {plan, areas_of(plan)};
    int64_t bytes = 0;
    for (const Area& area : attempt.areas) bytes += area.end - area.begin;
    const int64_t count = std::min<int64_t>({request.threads, request.blocks, bytes / kBytesPerWorker, kMostWorkers});
    if (count < 2) return Sharing::kNotTried;

    std::list<Worker> workers;
    try {
        for (Area& area : attempt.areas) {
            if (area.uses == (Kernel::kReads | Kernel::kWrites))
                area.backup = std::make_unique<Backup>(area.begin, area.end);
        }
        for (int index = 0; index < count; ++index) workers.emplace_back(attempt, index);
    } catch (const std::bad_alloc&) {
        return Sharing::kNotTried;
    }
    if (request.listener && !workers.front().has_listener()) return Sharing::kNotTried;
    run_together(workers);
    if (attempt.abandoned) thaw_kernel();
    const bool is_kept = is_interrupted() || (!attempt.abandoned && are_independent(workers));
    if (request.listener) request.listener->join(is_kept);
    if (is_kept) return Sharing::kKept;
    for (const Worker& worker : workers) worker.undo();
    return Sharing::kUndone;
}

void note_access(Worker& worker, const Op& op, const Region& tensor, int64_t begin, int64_t end, bool writes) {
    worker.note(op, tensor, begin, end, writes);
}

void note_scalar() {
    const Worker* worker = this_launch().worker;
    if (worker && worker->may_hold_stale_data()) throw Stop();
}

void need_order() {
    if (this_launch().worker) throw Stop();
}

}  // namespace model
