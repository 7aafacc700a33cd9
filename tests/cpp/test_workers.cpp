// Blocks on several host threads, and the two records that let an attempt be judged and undone.
#include <bitset>
#include <numeric>
#include <random>

#include "harness.h"
#include "machine/backup.h"
#include "machine/footprint.h"

using namespace model;

TEST_CASE("footprints meet exactly where sets of bytes do") {
    std::mt19937 random(0);
    int met = 0;
    for (int round = 0; round < 300; ++round) {
        Footprint footprints[2];
        std::bitset<400> sets[2];
        for (int i = 0; i < 12; ++i) {
            const size_t begin = random() % 390, end = begin + 1 + random() % 9;
            footprints[i % 2].add(begin, end);
            for (size_t byte = begin; byte < end; ++byte) sets[i % 2].set(byte);
        }
        for (Footprint& footprint : footprints) footprint.tidy();
        CHECK(footprints[0].meets(footprints[1]) == (sets[0] & sets[1]).any());
        met += (sets[0] & sets[1]).any();
    }
    CHECK((met > 50 && met < 250));
}

TEST_CASE("a backup restores the first contents of just the bytes that it is asked for") {
    std::vector<uint8_t> memory(50001);
    std::iota(memory.begin(), memory.end(), 0);
    std::vector<uint8_t> expected = memory;
    const std::atomic<bool> abandoned = false;
    const auto start = uintptr_t(memory.data());
    Backup backup(start, start + memory.size());
    for (const size_t begin : {16380, 49991, 16385}) {
        CHECK(backup.save(start + begin, start + begin + 10, abandoned));
        std::fill_n(&memory[begin], 10, 7);
    }

    memory[16379] = expected[16379] = 9;  // another's write, in a piece that was saved

    backup.restore(start + 16380, start + 16395);
    backup.restore(start + 49991, start + 60000);

    CHECK(memory == expected);
}

TEST_CASE("threads move each row as one thread would, whether or not blocks depend on one another") {
    constexpr int kRows = 2048;
    for (const int distance : {0, 1}) {
        std::vector<float> rows((kRows + 1) * 64);
        std::iota(rows.begin(), rows.end(), 0);
        std::vector<float> expected = rows;
        for (int row = 0; row < kRows; ++row) std::copy_n(&expected[row * 64], 64, &expected[(row + distance) * 64]);
        Trial trial;
        const auto data = trial.pass(rows);
        trial.blocks = 64, trial.threads = 3, trial.checking = false;
        trial.vector = [&] {
            Row tile = tile_at(0);
            for (int row = get_block_idx() * 32, end = row + 32; row < end; ++row) {
                auto from = window(data + row * 64, 1, 64, 64), to = window(data + (row + distance) * 64, 1, 64, 64);
                pto::TLOAD(tile, from);
                pto::TSTORE(to, tile);
            }
        };

        const Outcome outcome = trial.run();
        CHECK(outcome.summary() == "");
        CHECK(rows == expected);
        if (!distance) CHECK(outcome.sharing == Sharing::kKept);
    }
}
