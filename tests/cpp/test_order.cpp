// What orders two accesses, and what hangs.
#include <algorithm>
#include <random>

#include "harness.h"

using model::Pipe;
using pto::SyncCoreType;

namespace {

// A write on `first`, then `between`, then a write of the same tile on `second`, which is then read.
std::string two_writes(Pipe first, const std::function<void()>& between, Pipe second) {
    const auto body = [&] {
        Row tile = tile_at(0);
        write_on(first, tile.data(), 256);
        between();
        write_on(second, tile.data(), 256);
        pipe_barrier(PIPE_ALL);
        read_on(Pipe::V, tile.data(), 256);
    };
    return run_vector(body).summary();
}

void hand_over(pipe_t from, int from_id, pipe_t to, int to_id) {
    get_buf(from, from_id, 0);
    rls_buf(from, from_id, 0);
    get_buf(to, to_id, 0);
    rls_buf(to, to_id, 0);
}

}  // namespace

TEST_CASE("a flag orders the two pipes that it names, and chains of flags order more") {
    CHECK(two_writes(Pipe::MTE2, [] {}, Pipe::V) == "race");
    CHECK(two_writes(Pipe::MTE2, [] { order(PIPE_MTE2, PIPE_V); }, Pipe::V) == "");
    CHECK(two_writes(Pipe::MTE2, [] { order(PIPE_V, PIPE_MTE2); }, Pipe::V) == "race");
    CHECK(two_writes(Pipe::MTE2, [] { order(PIPE_MTE2, PIPE_MTE3); }, Pipe::V) == "race");
    CHECK(two_writes(Pipe::MTE2, [] { order(PIPE_MTE2, PIPE_MTE3), order(PIPE_MTE3, PIPE_V); }, Pipe::V) == "");
    CHECK(two_writes(Pipe::MTE2, [] { order(PIPE_MTE3, PIPE_V), order(PIPE_MTE2, PIPE_MTE3); }, Pipe::V) == "race");
}

TEST_CASE("the scalar pipe has to signal its writes, and passes on what it waits for") {
    CHECK(two_writes(Pipe::S, [] {}, Pipe::V) == "race");
    CHECK(two_writes(Pipe::S, [] { order(PIPE_MTE2, PIPE_V); }, Pipe::V) == "race");
    CHECK(two_writes(Pipe::S, [] { order(PIPE_S, PIPE_V); }, Pipe::V) == "");
    CHECK(two_writes(Pipe::S, [] {}, Pipe::S) == "");
    CHECK(two_writes(Pipe::V, [] {}, Pipe::S) == "race");
    CHECK(two_writes(Pipe::MTE2, [] { order(PIPE_MTE2, PIPE_S); }, Pipe::V) == "");
}

TEST_CASE("transfers on one pipe need a barrier, and a mutex is not one") {
    CHECK(two_writes(Pipe::V, [] {}, Pipe::V) == "");
    CHECK(two_writes(Pipe::MTE2, [] {}, Pipe::MTE2) == "race");
    CHECK(two_writes(Pipe::MTE2, [] { pipe_barrier(PIPE_MTE2); }, Pipe::MTE2) == "");
    CHECK(two_writes(Pipe::MTE2, [] { pipe_barrier(PIPE_MTE2); }, Pipe::V) == "race");
    CHECK(two_writes(Pipe::MTE2, [] { pipe_barrier(PIPE_ALL); }, Pipe::V) == "");
    CHECK(two_writes(Pipe::MTE2, [] { hand_over(PIPE_MTE2, 3, PIPE_MTE2, 3); }, Pipe::MTE2) == "race");
    CHECK(two_writes(Pipe::MTE2, [] { hand_over(PIPE_MTE2, 3, PIPE_V, 3); }, Pipe::V) == "");
    CHECK(two_writes(Pipe::MTE2, [] { hand_over(PIPE_MTE2, 3, PIPE_V, 4); }, Pipe::V) == "race");
}

TEST_CASE("neighbouring bytes of one 32-byte block do not race") {
    for (const int start : {4, 5}) {
        const Outcome outcome = run_vector([&] {
            auto* bytes = reinterpret_cast<char*>(tile_at(0).data());
            write_on(Pipe::V, bytes, 5);
            write_on(Pipe::S, bytes + start, 3);
        });
        CHECK(outcome.summary() == (start == 4 ? "race" : ""));
        CHECK(outcome.says("bytes 4 to 4 of UB") == (start == 4));
    }
}

TEST_CASE("a wait holds up only its own pipe") {
    const auto early_wait = [](pipe_t waiter) {
        return run_vector([=] {
            wait_flag(PIPE_MTE2, waiter, EVENT_ID1);
            set_flag(PIPE_MTE2, waiter, EVENT_ID1);
        });
    };
    CHECK(early_wait(PIPE_V).summary() == "");
    CHECK(early_wait(PIPE_S).summary() == "deadlock");
    CHECK(run_vector([] { wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID1); }).says("event 1 from pipe MTE2 to pipe V"));
}

TEST_CASE("flags and locks must balance") {
    CHECK(run_vector([] { set_flag(PIPE_V, PIPE_S, EVENT_ID0); }).summary() == "unbalanced-flag");
    CHECK(run_vector([] { get_buf(PIPE_V, 1, 0); }).summary() == "unbalanced-lock");
    CHECK(run_vector([] { rls_buf(PIPE_V, 1, 0); }).summary() == "unbalanced-lock");
    CHECK(run_vector([] { get_buf(PIPE_V, 1, 0), get_buf(PIPE_V, 1, 0); }).summary() == "deadlock");
    CHECK(run_vector([] { get_buf(PIPE_V, 32, 0); }).summary() == "bad-sync");
    const Outcome twice = run_vector([] {
        set_flag(PIPE_V, PIPE_S, EVENT_ID0);
        order(PIPE_V, PIPE_S);
        wait_flag(PIPE_V, PIPE_S, EVENT_ID0);
    });
    CHECK(twice.says("is set again"));
}

TEST_CASE("a signal between the cores of a block orders only the pipes that it names") {
    using Shared = pto::Tile<pto::TileType::Mat, float, 2, 64>;
    for (const pipe_t waiter : {PIPE_MTE1, PIPE_M}) {
        Trial trial;
        trial.blocks = 2;
        trial.vector = [] {
            write_on(Pipe::MTE3, tile_at<Shared>(0).data() + 64 * get_subblockid(), 256);
            set_intra_block(PIPE_MTE3, 2);
        };
        trial.cube = [&] {
            wait_intra_block(waiter, 2);
            wait_intra_block(waiter, 18);
            pipe_barrier(PIPE_MTE1);
            read_on(Pipe::MTE1, tile_at<Shared>(0).data(), 512);
        };
        CHECK(trial.run().summary() == (waiter == PIPE_M ? "race" : ""));
    }
}

TEST_CASE("a hang names what each core waits for") {
    Trial trial;
    trial.blocks = 100;
    trial.cube = [] { wait_intra_block(PIPE_S, 17); };
    trial.vector = [] { wait_intra_block(PIPE_S, 5); };
    const Outcome outcome = trial.run();
    CHECK(outcome.summary() == "deadlock");
    CHECK(outcome.says("the cube core of block 0 waits for cross-core event 1 from vector core 1"));
    CHECK(outcome.says("vector core 0 of block 0, like 1 more, waits for cross-core event 5"));
}

TEST_CASE("a sender may run ahead only as far as somebody will wait") {
    for (const int waits : {40, 20}) {
        Trial trial;
        trial.cube = [] {
            for (int i = 0; i < 40; ++i) set_intra_block(PIPE_FIX, 0);
        };
        trial.vector = [&] {
            for (int i = 0; get_subblockid() == 0 && i < waits; ++i) wait_intra_block(PIPE_V, 0);
        };
        CHECK(trial.run().summary() == (waits == 40 ? "" : "deadlock"));
    }
}

TEST_CASE("barriers let blocks read what other blocks wrote") {
    const auto flags = [] {
        ffts_cross_core_sync(PIPE_MTE3, pto::getFFTSMsg(0, 3));
        wait_flag_dev(PIPE_MTE2, 3);
    };
    const std::pair<std::function<void()>, const char*> cases[] = {
        {flags, ""},
        {[] { pto::SYNCALL<SyncCoreType::AIVOnly>(); }, ""},
        {[] { pipe_barrier(PIPE_ALL); }, "race"},
        {[] { pto::SYNCALL<SyncCoreType::Mix>(); }, "deadlock"},
        {[] { get_block_idx() == 2 ? void() : pto::SYNCALL<SyncCoreType::AIVOnly>(); }, "deadlock"},
    };
    for (const auto& each : cases) {
        std::vector<float> data(4 * 64);
        Trial trial;
        trial.blocks = 4;
        trial.vector = [&, tensor = trial.pass(data)] {
            write_on(Pipe::MTE3, tensor + 64 * get_block_idx(), 256);
            each.first();
            read_on(Pipe::MTE2, tensor + 64 * (3 - get_block_idx()), 256);
        };
        const Outcome outcome = trial.run();
        CHECK((outcome.kinds.empty() ? "" : outcome.kinds.back()) == each.second);
    }
}

TEST_CASE("more blocks than cores is legal unless they meet") {
    std::vector<int64_t> seen;
    Trial trial;
    trial.blocks = 57;
    trial.vector = [&] { seen.push_back(get_block_idx()); };
    CHECK(trial.run().summary() == "");
    CHECK(seen.size() == 57);
    CHECK(std::is_sorted(seen.begin(), seen.end()));
    trial.vector = [] { pto::SYNCALL<SyncCoreType::AIVOnly>(); };
    CHECK(trial.run().says("launch at most 56 blocks"));
}

TEST_CASE("a core that spins on global memory lets the writer run") {
    std::vector<int32_t> flag(1);
    Trial trial;
    trial.blocks = 2;
    trial.checking = false;
    trial.vector = [pointer = trial.pass(flag)] {
        if (get_block_idx() == 1) pypto::write<int32_t>(pointer, 1);
        while (!pypto::read<int32_t>(pointer)) continue;
    };
    CHECK(trial.run().summary() == "");
    CHECK(flag[0] == 1);
}

TEST_CASE("two blocks race in global memory exactly when a write of one meets an access of the other") {
    struct Touch {
        int begin, end;
        bool writes;
    };
    std::mt19937 random(1);
    int races = 0;
    for (int round = 0; round < 400; ++round) {
        std::vector<Touch> touches[2];
        for (int i = 0; i < 16; ++i) {
            const int begin = random() % 900;
            touches[i % 2].push_back({begin, begin + 1 + int(random() % 30), random() % 3 == 0});
        }
        bool expected = false;
        for (const Touch& a : touches[0]) {
            for (const Touch& b : touches[1]) expected |= (a.writes || b.writes) && a.begin < b.end && b.begin < a.end;
        }
        std::vector<uint8_t> data(1000);
        Trial trial;
        trial.blocks = 2;
        // The second block goes through another argument with the same memory.
        trial.vector = [&, a = trial.pass(data), b = trial.pass(data)] {
            for (const Touch& touch : touches[get_block_idx()]) {
                uint8_t* at = (get_block_idx() ? b : a) + touch.begin;
                touch.writes ? write_on(Pipe::MTE3, at, touch.end - touch.begin)
                             : read_on(Pipe::MTE2, at, touch.end - touch.begin);
                pipe_barrier(PIPE_ALL);
            }
        };
        REQUIRE(trial.run().says("race") == expected);
        races += expected;
    }
    CHECK((races > 100 && races < 300));
}

TEST_CASE("scalar writes of two cores must not share a cache line") {
    for (const int apart : {15, 16}) {
        std::vector<float> data(32);
        Trial trial;
        trial.blocks = 2;
        trial.vector = [&, tensor = trial.pass(data)] { pypto::write(tensor + apart * get_block_idx(), 1.0f); };
        CHECK(trial.run().summary() == (apart == 15 ? "shared-cache-line" : ""));
    }
}
