// What instructions report, and launches that pause.
#include <cfenv>
#include <numeric>

#include "harness.h"

using namespace model;
using events::Category;
using events::Operand;

namespace {

struct Heard : events::Instruction {
    std::vector<Operand> kept;
};

struct Recorder : events::Listener {
    std::vector<Heard> all;
    std::string pauses_at;

    Reply hear(const events::Instruction& instruction) override {
        Heard& heard =
            all.emplace_back(Heard{instruction, {instruction.operands, instruction.operands + instruction.count}});
        heard.operands = heard.kept.data();
        return instruction.opcode == pauses_at ? kPause : kGoOn;
    }

    std::string opcodes() const {
        std::string text;
        for (const Heard& heard : all) text += (text.empty() ? "" : " ") + std::string(heard.opcode);
        return text;
    }

    const Heard& first(const std::string& opcode) const {
        const auto found =
            std::find_if(all.begin(), all.end(), [&](const Heard& heard) { return heard.opcode == opcode; });
        REQUIRE(found != all.end());
        return *found;
    }
};

// Adds a third to the first 64 of each 100 values, and stores them packed.
struct AddThird : Trial {
    std::vector<float> in = std::vector<float>(200), out = std::vector<float>(128);

    AddThird() {
        std::iota(in.begin(), in.end(), 0.0f);
        vector = [from = pass(in), to = pass(out)] {
            auto tile = tile_at<pto::Tile<pto::TileType::Vec, float, 4, 64, pto::BLayout::RowMajor, 2, 64>>(512);
            auto source = window<float>(from, 2, 64, 100), target = window<float>(to, 2, 64, 64);
            pto::TLOAD(tile, source);
            order(PIPE_MTE2, PIPE_V);
            __VEC_SCOPE__ {
                MaskReg all;
                vector_f32 x, y;
                all = pset_b32(PAT_ALL);
                for (int row = 0; row < 2; ++row) {
                    vlds(x, tile.data(), 64 * row, NORM);
                    vadds(y, x, 1.0f / 3, all);
                    vsts(y, tile.data(), 64 * row, NORM_B32, all);
                    events::pause_here(Line(1), events::variable("row", row));
                }
            }
            order(PIPE_V, PIPE_MTE3);
            pto::TSTORE(target, tile);
        };
    }
};

}  // namespace

TEST_CASE("a listener hears each instruction in order, with its operands, in every mode") {
    for (const bool checking : {true, false}) {
        Recorder heard;
        AddThird trial;
        trial.checking = checking;
        trial.listener = &heard;

        CHECK(trial.run().summary() == "");

        CHECK(heard.opcodes() ==
              "TLOAD set_flag wait_flag vf_begin pset_b32 assign vlds vadds vsts breakpoint vlds vadds vsts breakpoint "
              "vf_end set_flag wait_flag TSTORE");
        const Heard& load = heard.first("TLOAD");
        CHECK(load.pipe == Pipe::MTE2);
        CHECK(load.bytes == 512);
        CHECK(load.number("rows") == 2);
        CHECK(load.number("stride") == 400);
        CHECK(load.kept[0].shape[0] == 4);
        CHECK(load.kept[0].valid_shape[0] == 2);
        CHECK(load.kept[1].value == int64_t(trial.in.data()));
        CHECK(heard.first("set_flag").pipe == Pipe::MTE2);
        CHECK(heard.first("wait_flag").pipe == Pipe::V);

        const Heard &read = heard.first("vlds"), &add = heard.first("vadds"), &assign = heard.first("assign");
        CHECK(add.type == Type::F32);
        CHECK(int(add.line) == int(read.line) + 1);
        CHECK(read.kept[1].value == 512);
        CHECK(add.kept[0].role == Operand::kWritten);
        CHECK(add.kept[1].value == read.kept[0].value);
        CHECK(add.kept[2].value == assign.kept[0].value);
        CHECK(assign.kept[1].value == heard.first("pset_b32").kept[0].value);
    }
}

TEST_CASE("tile operations, scalar accesses and synchronisation report once each") {
    Recorder heard;
    Trial trial;
    trial.listener = &heard;
    trial.vector = [] {
        Row a = tile_at(0), b = tile_at(256);
        get_buf(PIPE_V, 7, false);
        pto::TEXPANDS(a, 2.0f);
        pto::TNEG(b, a);
        pto::TAXPY(b, a, 3.0f);
        rls_buf(PIPE_V, 7, false);
        pipe_barrier(PIPE_ALL);
        a.SetValue(1, b.GetValue(3));
        if (get_subblockid() == 0) set_intra_block(PIPE_V, 5);
    };
    trial.cube = [] { wait_intra_block(PIPE_M, 5); };

    CHECK(trial.run().summary() == "");

    const std::string each = "get_buf TEXPANDS TNEG TAXPY rls_buf pipe_barrier read write";
    CHECK(heard.opcodes() == "wait_intra_block " + each + " set_intra_block " + each);
    CHECK(heard.first("get_buf").number("id") == 7);
    CHECK(heard.first("TAXPY").kept[0].role == Operand::kUpdated);
    CHECK(heard.first("read").kept[0].value == 256 + 12);
    CHECK(heard.first("read").bytes == 4);
    CHECK(heard.first("wait_intra_block").is_cube);
    CHECK(heard.first("wait_intra_block").number("id") == 5);
    CHECK(heard.all.back().subblock == 1);
}

TEST_CASE("a launch that pauses gives the same bits, whatever the caller does to its rounding") {
    AddThird plain, paused;
    paused.pauses = Request::kAtInstructions;
    int pauses = 0;
    paused.on_pause = [&](Status&) {
        CHECK(std::fegetround() == (pauses++ ? FE_UPWARD : FE_TONEAREST));
        std::fesetround(FE_UPWARD);
    };

    plain.run();
    paused.run();
    std::fesetround(FE_TONEAREST);

    CHECK(pauses == 18);
    CHECK(paused.out == plain.out);
    CHECK(paused.out[64] == 100.0f + 1.0f / 3);
}

TEST_CASE("a breakpoint shows the kernel's variables and its memory") {
    AddThird trial;
    trial.pauses = Request::kAtBreakpoints;
    std::vector<int> rows;
    std::vector<float> second_row;
    trial.on_pause = [&](Status& status) {
        rows.push_back(*reinterpret_cast<const int*>(status.instruction->operands[0].value));
        uint8_t* data = reinterpret_cast<uint8_t*>(&second_row.emplace_back());
        Mark marks[4];
        CHECK(pypto_read(&status, Space::UB, 0, 0, 4, data, marks));
        CHECK(marks[0] != 0);
        CHECK(pypto_read(&status, Space::UB, 0, 512 + 256, 4, data, marks));
        CHECK(marks[0] == 0);
        CHECK(!pypto_read(&status, Space::UB, 0, 248 * 1024 - 3, 4, data, marks));
    };

    CHECK(trial.run().summary() == "");

    CHECK(rows == std::vector{0, 1});
    CHECK(second_row == std::vector{100.0f, 100.0f + 1.0f / 3});
}

TEST_CASE("an abandoned launch goes no further, and the next one runs") {
    for (const char* opcode : {"vadds", "vf_end", "TSTORE"}) {
        Recorder heard;
        heard.pauses_at = opcode;
        AddThird trial;
        trial.listener = &heard;
        trial.on_pause = [](Status& status) {
            Status second;
            pypto_launch(nullptr, nullptr, nullptr, &second);
            CHECK(second.state == Status::kRefused);
            pypto_abandon(&status);
        };

        CHECK(trial.run().was_interrupted);
        CHECK(trial.out[64] == 0);

        trial.listener = nullptr;
        CHECK(!trial.run().was_interrupted);
        CHECK(trial.out[64] > 100);
    }
}
