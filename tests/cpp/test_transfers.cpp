// Transfers, bounds and undefined data.
#include <cmath>
#include <numeric>

#include "harness.h"

using model::Pipe;
using namespace pto;

namespace {

std::vector<float> counting(size_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 0.0f);
    return values;
}

template <typename T>
void load(T& tile, float* from, int64_t pitch = 64, MODEL_LINE) {
    auto source = window(from, tile.GetValidRow(), tile.GetValidCol(), pitch);
    TLOAD(tile, source, line);
    pipe_barrier(PIPE_ALL);
}

template <typename T>
void store(float* to, T& tile, int64_t pitch = 64, MODEL_LINE) {
    auto target = window(to, tile.GetValidRow(), tile.GetValidCol(), pitch);
    TSTORE(target, tile, line);
}

template <PadValue pad = PadValue::Null>
using Ragged = Tile<TileType::Vec, float, 2, 16, BLayout::RowMajor, -1, -1, SLayout::NoneBox, 512, pad>;

// Runs `body(in, out)`, where `in` counts from 0.
struct Copy : Trial {
    std::vector<float> in = counting(128), out = std::vector<float>(128, -1.0f);

    Outcome operator()(const std::function<void(float*, float*)>& body) {
        vector = [&, from = pass(in), to = pass(out)] { body(from, to); };
        return run();
    }
};

}  // namespace

TEST_CASE("a load pads each row to 32 bytes with the tile's pad, or with garbage") {
    const auto widen = [](auto tile) {
        return [=](float* in, float* out) mutable {
            TASSIGN(tile, 0);
            load(tile, in + 3, 10);
            tile.SetValidShape(2, 8);
            store(out, tile, 8);
        };
    };
    Copy padded;
    CHECK(padded(widen(Ragged<PadValue::Min>(2, 7))).summary() == "");
    padded.out.resize(17);
    CHECK(padded.out == std::vector<float>{3, 4, 5, 6, 7, 8, 9, -INFINITY, 13, 14, 15, 16, 17, 18, 19, -INFINITY, -1});
    CHECK(Copy()(widen(Ragged<>(2, 7))).summary() == "undefined-data");
}

TEST_CASE("a DN tile holds columns") {
    Copy copy;
    copy([](float* in, float* out) {
        auto columns = tile_at<Tile<TileType::Vec, float, 8, 2, BLayout::ColMajor>>(0);
        pypto::Window<float, Layout::DN> source(in, pypto::WindowShape(8, 2), pypto::WindowStride(1, 1, 1, 1, 20));
        TLOAD(columns, source);
        pipe_barrier(PIPE_ALL);
        pypto::write(out, columns.GetValue(8 + 3));
    });
    CHECK(copy.out[0] == 23);
}

TEST_CASE("an access outside a tensor is reported in both modes and not carried out") {
    for (const bool checking : {false, true}) {
        Copy copy;
        copy.checking = checking;
        const Outcome outcome = copy([](float* in, float* out) {
            Row tile = tile_at(0);
            load(tile, in);
            store(out - 62, tile);
            store(out + 126, tile);
        });
        CHECK(outcome.summary() == "outside-tensor outside-tensor");
        CHECK(outcome.says("bytes 504 to 759 of `b`, which has 512"));
        CHECK(std::vector{copy.out[0], copy.out[2], copy.out[125], copy.out[127]} == std::vector<float>{62, -1, -1, 1});
    }
}

TEST_CASE("leaving UB and misalignment are faults") {
    const auto load_at = [](uint64_t address) {
        return Copy()([=](float* in, float*) {
            Row tile = tile_at(address);
            load(tile, in);
        });
    };
    CHECK(load_at(253952 - 256).summary() == "");
    CHECK(load_at(253952 - 224).summary() == "outside-memory");
    CHECK(load_at(-32).summary() == "outside-memory");
    CHECK(load_at(16).summary() == "misaligned");
}

TEST_CASE("each block starts with garbage in its memory") {
    Copy copy;
    copy.blocks = 2;
    const Outcome outcome = copy([](float* in, float* out) {
        Row tile = tile_at(0);
        if (get_block_idx() == 0) load(tile, in);
        store(out + 64 * get_block_idx(), tile);
    });
    CHECK(outcome.summary() == "undefined-data");
    CHECK(copy.out[63] == 63);
    CHECK(std::isnan(copy.out[64]));
}

TEST_CASE("atomic stores combine and do not race with one another") {
    for (const bool is_max : {false, true}) {
        Copy copy;
        copy.blocks = 2;
        const Outcome outcome = copy([&](float* in, float* out) {
            Row tile = tile_at(0);
            load(tile, in + 64 * get_block_idx());
            set_atomic_f32();
            is_max ? set_ctrl(sbitset1(get_ctrl(), 9)) : set_atomic_add();
            store(out, tile);
        });
        CHECK(outcome.summary() == "");
        CHECK(copy.out[5] == (is_max ? 69 : -1 + 5 + 69));
    }
}

TEST_CASE("blocks that store equal bytes do not race") {
    for (const int step : {0, 1}) {
        Copy copy;
        copy.blocks = 2;
        const Outcome outcome = copy([&](float* in, float* out) {
            Row tile = tile_at(0);
            load(tile, in + step * get_block_idx());
            store(out, tile);
        });
        CHECK(outcome.summary() == (step ? "race" : ""));
    }
}

TEST_CASE("a tile that destroys live data is reported, and an alias is not") {
    const auto second_tile = [](uint64_t address, bool first_is_used, bool reads_first) {
        return Copy()([=](float* in, float* out) {
                   Row first = tile_at(0);
                   load(first, in);
                   if (first_is_used) store(out, first), pipe_barrier(PIPE_ALL);
                   Row second = tile_at(address);
                   load(second, in + 64);
                   store(out + 64, reads_first ? first : second);
               })
            .summary();
    };
    CHECK(second_tile(64, true, true) == "tile-overlap");
    CHECK(second_tile(0, false, true) == "tile-overlap");
    CHECK(second_tile(0, true, true) == "");
    CHECK(second_tile(64, false, false) == "");
    CHECK(second_tile(256, false, true) == "");
}

TEST_CASE("a view keeps the bounds of its tile") {
    const Outcome outcome = run_vector([] {
        Row view = tile_at(uint64_t(tile_at(0).data()) + 32);
        write_on(Pipe::V, view.data(), 224);
        write_on(Pipe::V, view.data(), 225);
    });
    CHECK(outcome.summary() == "outside-tile");
    CHECK(outcome.says("bytes 32 to 256 of a tile that has 256"));
}

TEST_CASE("tiling data passes through UB without a report, and leaves it undefined") {
    std::vector<int32_t> packed = {7, 8, 9};
    int32_t local[3] = {};
    Trial trial;
    trial.vector = [&, tiling = trial.pass(packed)] {
        auto* staging = reinterpret_cast<uint8_t*>(get_imm(0));
        copy_gm_to_ubuf_align_v2(staging, reinterpret_cast<uint8_t*>(+tiling), 0, 1, 32, 0, 0, false, 0, 0, 0);
        order(PIPE_MTE2, PIPE_S);
        copy_data_align64(reinterpret_cast<uint8_t*>(local), staging, sizeof local);
        tile_at(0).GetValue(0);
    };
    CHECK(trial.run().summary() == "undefined-data");
    CHECK(local[2] == 9);
}
