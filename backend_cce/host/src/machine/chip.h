// The whole state of a launch. Instructions need only core.h; this is for the scheduler and the checker.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <tuple>

#include "cube/state.h"
#include "machine/fiber.h"
#include "machine/storage.h"
#include "model/launch.h"
#include "model/sync.h"

namespace model {

inline constexpr int kPipes = 7;
inline constexpr const char* kPipeNames[kPipes] = {"S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};
inline const char* name_of(Pipe pipe) { return kPipeNames[int(pipe)]; }

// A pipe id names one pipe of one core. A core group has a cube core and then two vector cores.
// The scalar unit's stores to UB have a pipe id of their own, the core's last: other pipes do not wait for them
// unasked.
inline constexpr int kCorePipeIds = kPipes + 1;
inline constexpr int kGroupCores = 3;
inline constexpr int kGroupPipeIds = kGroupCores * kCorePipeIds;
inline int core_of(int pipe_id) { return pipe_id / kCorePipeIds; }
inline Pipe pipe_of(int pipe_id) { return pipe_id % kCorePipeIds == kPipes ? Pipe::S : Pipe(pipe_id % kCorePipeIds); }

// A vector clock: for each pipe id, the time up to which its instructions are known to have finished.
class Clock {
public:
    Time operator[](size_t pipe_id) const { return pipe_id < times_.size() ? times_[pipe_id] : 0; }
    void raise(size_t pipe_id, Time time) {
        if (pipe_id >= times_.size()) times_.resize(pipe_id + 1);
        times_[pipe_id] = std::max(times_[pipe_id], time);
    }
    void join(const Clock& other);
    void clear() { times_.clear(); }

private:
    std::vector<Time> times_;
};

// A counter that pipes wait on: a flag of one core, or a signal from others. The k-th wait pairs with the k-th set.
struct Signal {
    enum Kind { kFlag, kIntraBlock, kInterBlock, kSyncAll };
    Kind kind;
    int id;
    Pipe from, to;  // of a flag
    int64_t sets = 0, waits = 0;
    std::map<int64_t, Clock> posted = {};  // what each set that is still to be waited for passes on
    Line last_set = Line::Unknown;
};

struct Wait {
    Signal* signal;
    int64_t ticket;
    Line line;

    bool is_met() const { return signal->sets > ticket; }
};

// An instruction that the scalar unit has issued, and that its pipe has not come to.
struct Queued {
    Pipe pipe;
    int mutex;
    uint64_t ctrl;
    uint64_t vector_mask[2] = {};
    Fiber::Place place = {};
};

struct PipeState {
    Time now = 0;
    Time published = 0;  // later instructions cannot be told apart by any other pipe
    Clock seen;
    // A wait holds up its own pipe only, so the core goes on until it gives that pipe something to do.
    std::vector<Wait> waits;
};

struct Mutex {
    bool held = false;
    Pipe holder = Pipe::S;
    Line taken = Line::Unknown;
    uint8_t releasers = 0;  // the pipes that have released it since it was last taken, as bits
    Clock released;
};

// Why a core cannot go on.
struct Obstacle {
    Line line;
    const Signal* signal;  // null if it spins on memory
    bool is_full;          // it wants to set the signal, and not to wait for it
};

struct SerialOrder;
struct CoreGroup;
struct Launch;

struct Core : CoreState {
    Core(CoreGroup& core_group, int index);

    int pipe_id(Pipe pipe) const { return first_pipe_id + int(pipe); }
    int scalar_store_id() const { return first_pipe_id + kPipes; }
    PipeState& operator[](Pipe pipe) { return pipes[int(pipe)]; }
    Signal& signal(Signal::Kind kind, int id, Pipe from = Pipe::S, Pipe to = Pipe::S);

    CoreGroup& core_group;
    const int first_pipe_id;
    Launch* launch = nullptr;
    Fiber fiber;
    bool alive = false;
    bool has_returned = false;  // from the kernel; it lives on until its pipes have drained
    PipeState pipes[kPipes];
    Time fences[4][4];               // by the kinds of a later and an earlier access: how far mem_bar has ordered them
    Time vector_function_began = 0;  // of the latest, by pipe V
    std::vector<std::unique_ptr<Queued>> queued;  // of all pipes, in program order
    std::unique_ptr<Queued> resumed;              // the one of those that is running, if any
    Fiber::Place scalar_unit;                     // where the program goes on after that
    std::map<int, Signal> signals;
    Mutex mutexes[32];
    std::map<int, int64_t> arrivals;  // how often it has come to each barrier
    int64_t ticked = 0;               // how many of its instructions the clock has counted
    int polls = 0;                    // scalar reads of shared memory since it last let other cores run
    uint32_t acquired = 0;            // an event of the launch's HandOvers
    Line reported_line = Line::Unknown;
    Obstacle obstacle = {};
    const std::function<bool()>* can_go_on = nullptr;
};

// The hardware that runs one block at a time. Core groups outlive launches.
struct CoreGroup {
    explicit CoreGroup(int index);

    Core& cube() { return cores[0]; }
    Core& vector(int subblock) { return cores[1 + subblock]; }
    Memory& memory(Space space, int subblock) {
        auto& memory = memories[space == Space::UB && subblock ? kOnChipSpaces : int(space)];
        if (!memory) Memory::make(memory, space);
        return *memory;
    }

    const int index;
    bool busy = false;
    Core cores[kGroupCores];
    CubeState cube_state;
    std::shared_ptr<SerialOrder> serial_order;  // null until the block begins a pipelined loop in checked mode
    std::unique_ptr<Memory> memories[kOnChipSpaces + 1];  // the last is the second UB
};

// The scalar unit writes back whole lines of its cache. An allocation starts on one.
inline constexpr int64_t kCacheLine = 64;

// What the top bits of an address name: a tile, an argument, or a whole memory space.
struct Region {
    Space space;
    int64_t begin, end;
    Line declared = Line::Unknown;  // of a tile
    bool overlaps = false;          // shares bytes with another tile
    const char* name = nullptr;     // of an argument
    uint8_t* host = nullptr;
    bool writable = true;
    // The allocation that an argument lies in, up to the end of the last argument there.
    uintptr_t storage_begin = 0, storage_end = 0;

    uintptr_t on_host(int64_t offset) const { return uintptr_t(host) + offset; }
    // Where the cache line starts that holds this address on the host.
    uintptr_t cache_line_at(uintptr_t address) const { return address - (address - storage_begin) % kCacheLine; }
};
inline constexpr size_t kMaxRegions = 4096;
// Tags are spread over their 16 bits, so that an offset which overflows into them names no other tile or tensor.
inline constexpr uint32_t kTagSpread = 30599, kTagSpreadInverse = 40503;
static_assert(Tag(kTagSpread* kTagSpreadInverse) == 1);
inline Tag tag_of(Address address) { return Tag(((address - offset_of(address)) >> 48) * kTagSpreadInverse); }
inline Address address_in(size_t tag, int64_t offset) { return (Address(tag * kTagSpread) << 48) + offset; }

// Where undefined data came from.
struct Origin {
    Line line;
    const char* cause;
    Tag tile = 0;
    Tag destroyer = 0;  // the tile that overwrote it
    // Of a cause that has a kind of its own.
    const char* kind = nullptr;
    const char* help = nullptr;
    uint8_t defined_bits = 0;  // in a byte of a mask tile, the low bits that are no garbage
    bool operator<(const Origin& other) const {
        return std::tuple(line, uintptr_t(cause), tile, destroyer, defined_bits) <
               std::tuple(other.line, uintptr_t(other.cause), other.tile, other.destroyer, other.defined_bits);
    }
};

struct Finding {
    const char* kind;
    Line line;
    Line other;  // the second party, if there is one
    bool fatal = false;
    Details details = {};
    int64_t count = 0;
    std::pair<const Core*, int64_t> last_instruction = {};
    bool is_mild = false;
};

// The cores that have come to one round of a barrier.
struct Barrier {
    std::vector<std::pair<Core*, Line>> present;
    Clock clock;
};

class GlobalHistory;
class ScalarCaches;
class Worker;

// What the caller asked for. It is a copy, since the call returns at each pause.
struct Plan {
    Kernel kernel;
    Request request;
    std::vector<Argument> arguments;
};

// A launch as one host thread sees it.
struct Launch {
    explicit Launch(const Plan& plan);
    ~Launch();

    int vector_cores_per_block() const { return !kernel.vector ? 0 : kernel.cube ? 2 : 1; }
    // How many blocks the chip can hold at once.
    int64_t capacity() const { return kernel.cube ? request.cube_cores : request.vector_cores; }

    const Kernel& kernel;
    const Request& request;
    const std::vector<Argument>& arguments;
    std::vector<uint64_t> slots;
    std::vector<Region> regions;  // by tag; each on-chip space comes first, as a whole
    std::map<std::tuple<Line, Space, int64_t, int64_t>, Tag> tiles;
    std::unique_ptr<GlobalHistory> history;  // both are null in fast mode
    std::unique_ptr<ScalarCaches> caches;
    std::map<std::pair<int, int64_t>, Barrier> barriers;
    bool blocks_meet = false;
    // Of all that can end a spinning loop, but for the on-chip memories. Writes count once a loop has been sampled.
    uint64_t changes = 0;
    bool counts_changes = false;
    int64_t ticks = 0;         // the clock that kernels read
    Worker* worker = nullptr;  // if other threads run blocks too
    size_t thread_fibers = 0;  // how many of the process's have been handed to SIMT threads
    std::vector<Fiber*> idle_thread_fibers;
    events::Listener* listener = request.listener;  // or a worker's fork of it
    const events::Instruction* paused_at = nullptr;

    std::vector<Origin> origins;  // by mark
    std::map<Origin, Mark> marks;
    std::vector<Finding> findings;
    std::string output;
    std::vector<uint8_t> scratch_data, scratch_marks;  // behind Op::peek
};

// Thrown by fault().
struct Stop {};

inline Core& this_core() { return static_cast<Core&>(core()); }
inline Launch& this_launch() { return *this_core().launch; }

// Notes that the running core has come to an instruction.
inline Core& reach(Line line) {
    Core& core = this_core();
    core.line = line;
    ++core.instructions;
    return core;
}

// scheduler.cpp
// Takes blocks until none is left. Threads that run at once give different numbers as `thread`.
void run_blocks(Launch& launch, std::atomic<int64_t>& next_block, int thread);
// If the launch ends meanwhile, the stack is not unwound, so callers hold no memory while they wait.
void wait_until(const Obstacle& obstacle, const std::function<bool()>& condition);
// Lets the other cores run now and then, in case this one is spinning on memory that they will write.
void count_poll();
// "vector core 1 of block 3"
std::string describe_core(const Launch& launch, int pipe_id, int32_t block);

// sync.cpp
Pipe checked_pipe(pipe_t pipe, Line line);
int checked_id(int64_t id, int limit, const char* what, Line line);
// Adds to `clock` all that precedes whatever `pipe` does next.
void publish(Core& core, Pipe pipe, Clock& clock);
void post(Signal& signal, Clock clock, Line line);
void await(Core& core, Pipe pipe, Signal& signal, Line line);
// Carries out the pipe's outstanding waits.
void settle(Core& core, Pipe pipe);
void drain(Core& core);
std::string describe(const Signal& signal, const Core& core);
void report_leftovers(Core& core);

// queues.cpp
// Runs the queued instructions whose pipes can go on.
void run_queued(Core& core);
// The wait that holds up the earliest queued instruction, if there is one.
const Wait* first_obstacle(Core& core);

// cross_core.cpp
// Takes a finished core out of the barriers that the others never came to, and reports them.
void leave_barriers(Core& core);

// findings.cpp
Mark mark_for(const Origin& origin);

}  // namespace model
