// Listens to a launch, and turns its instructions into a Recording.
#pragma once

#include <atomic>
#include <tuple>

#include "timing/known_times.h"
#include "timing/threads.h"

namespace model::timing {

class Recorder final : public events::Listener {
public:
    explicit Recorder(const Settings& settings);
    ~Recorder();

    Reply hear(const events::Instruction& instruction) override;
    bool hear_loop(events::LoopEvent event, Line line) override;
    bool hear_inputs(const int64_t* words, int count) override;
    void hear_thread(int thread, const events::Operand& memory, Line line) override;

    Listener* fork() override;
    void join(bool is_kept) override;

    // Call it once the launch has ended.
    const Recording& finish();

private:
    // The block that a core of the model is running.
    struct Source {
        int32_t block = -1;
        std::vector<Step>* steps = nullptr;
        Line function = Line::Unknown;  // of the vector function that it is in
        bool is_in_simt = false;
        ThreadAccesses threads = {};
        bool has_read_ub = false;                                   // as a scalar, since its last vector function
        std::vector<std::pair<Line, uint32_t>> scalar_cycles = {};  // since its last step, in order of lines
        std::vector<int64_t> cached_lines = {};
        int64_t polled = -1, polls = 0;
        std::map<int, int64_t> arrivals = {};
        // For the cube and then the fixpipe: how many final works it has had, and the last on each KiB of L0C.
        uint32_t finals[2] = {};
        std::vector<uint32_t> last_final[2] = {};
    };

    void absorb(Recording& part);
    void count_steps(int64_t count);
    void share_step_count();
    void note_reach(int32_t allocation, int64_t end);
    KnownTimes& known();
    VectorTrace& trace() { return known().trace(); }
    Source& running_source();
    void change_source();
    void add(Source& source, const Step& step);
    void add_scalar_steps(Source& source);
    void spend(Source& source, Line line, int64_t cycles);
    uint32_t index_of(const Work& work);
    template <typename Key>
    uint32_t index_in(Table<Key, uint32_t>& indices, const Key& key, const Work& work);
    int32_t allocation_of(Address on_host, int64_t& offset);
    void note_gap(const char* what, Line line) { recording_.gaps.insert({line, what}); }

    void hear_vector(const events::Instruction& instruction);
    void hear_scope(Source& source, const events::Instruction& instruction);
    void hear_tile(Source& source, const events::Instruction& instruction);
    void hear_transfer(Source& source, const events::Instruction& instruction);
    void hear_product(Source& source, const events::Instruction& instruction);
    void hear_scalar(Source& source, const events::Instruction& instruction);
    void hear_sync(Source& source, const events::Instruction& instruction);
    void add_vector_function(Source& source, const char* name, Line line, const VectorTime& time);
    void follow_unit_flags(Source& source, Step& step, const events::Operand& accumulator, int64_t phase);
    void arrive(Source& source, const events::Instruction& instruction, int signal, int group, double latency);

    const Settings settings_;
    Recording recording_;
    std::vector<std::unique_ptr<Recorder>> forks_;
    std::shared_ptr<std::atomic<int64_t>> step_count_ = std::make_shared<std::atomic<int64_t>>(0);  // with theirs
    int64_t unshared_steps_ = 0;
    const std::vector<Step>* latest_steps_[kBlockCores] = {};
    std::vector<int64_t> reaches_;  // how far into each allocation the launch has come
    std::unordered_map<const void*, Source> sources_;
    const void* last_core_ = nullptr;
    Source* last_source_ = nullptr;

    std::unique_ptr<KnownTimes> known_;
    // Of the vector function that is running.
    KnownTimes::Key key_;                     // empty if its inputs do not decide its time
    const VectorTime* known_time_ = nullptr;  // if there is no need to hear it
    int64_t first_register_ = 0;              // its address on the host; variables are numbered from there
    KnownTimes::Key tile_key_;

    Table<std::array<int64_t, 4>, uint32_t> work_indices_;
    Table<std::array<int64_t, 13>, uint32_t> transfer_indices_;

    std::map<std::tuple<int, int, int64_t>, uint32_t> barrier_indices_;  // by signal, group and round
};

}  // namespace model::timing
