// Loads and stores of registers: where each byte goes, and what is reported.
#include "vector_values.h"

namespace {

constexpr int kElements = 512;

// A tile of UB whose element i holds i.
template <typename T>
T* counting_tile(int elements = kElements) {
    pto::Tile<pto::TileType::Vec, T, 1, kElements> tile;
    pto::TASSIGN(tile, 4096);
    for (int at = 0; at < elements; at += kLanes<T>) vsts(ramp<T>(at), tile.data(), at, NORM_B8, first_bytes(256));
    mem_bar(VV_ALL);
    return tile.data();
}

template <typename T>
RegTensor<T> contents(T* tile, int offset = 0) {
    RegTensor<T> loaded;
    mem_bar(VV_ALL);
    vlds(loaded, tile, offset, NORM);
    mem_bar(VV_ALL);
    return loaded;
}

}  // namespace

TEST_CASE("each load distribution spreads memory as documented") {
    run_cleanly([] {
        uint16_t* p = counting_tile<uint16_t>();
        vector_u16 d, e;
        vlds(d, p, 7, BRC_B16);
        CHECK_LANES(d, 7);
        vlds(d, p, 16, US_B16);
        CHECK_LANES(d, 16 + i / 2);
        vlds(d, p, 16, DS_B16);
        CHECK_LANES(d, 16 + 2 * i);
        vlds(d, p, 16, UNPK_B16);
        CHECK_LANES(d, i % 2 ? 0 : 16 + i / 2);
        vlds(d, p, 16, UNPK4_B8);
        CHECK_LANES(d, i % 4 ? 0 : 16 + i / 4);
        vlds(d, p, 16, BLK);
        CHECK_LANES(d, 16 + i % 16);
        vlds(d, p, 8, E2B_B16);
        CHECK_LANES(d, 8 + i / 16);
        vld(d, p, vag_b16(PYPTO_AXIS(2, 32), PYPTO_AXIS(3, 16)), NORM);
        CHECK_LANES(d, 112 + i);
        vlds(d, e, p, 32, DINTLV_B16, POST_UPDATE);
        CHECK_LANES(e, 2 * i + 1);
        vlds(d, p, 400, NORM);
        CHECK_LANES(d, i < 80 ? 432 + i : kUndefined);
        vsldb(d, p, 2 << 16 | 1, first_bytes(33), POST_UPDATE);
        CHECK_LANES(d, i < 32 ? 32 + i + i / 16 * 16 : 0);
        CHECK_LANES(contents(p), 48 + i);
    });
}

TEST_CASE("a store leaves the bytes of inactive lanes alone") {
    const auto stored = [](auto store) {
        uint16_t* p = counting_tile<uint16_t>();
        store(ramp<uint16_t>(1000), p);
        return contents(p);
    };
    using Source = const vector_u16&;
    run_cleanly([&] {
        const MaskReg some = pset_b16(PAT_M3), none = pset_b16(PAT_ALLF);
        CHECK_LANES(stored([&](Source a, uint16_t* p) { vsts(a, p, 0, NORM_B16, some); }), i % 3 ? i : 1000 + i);
        CHECK_LANES(stored([&](Source a, uint16_t* p) { vsts(a, p, 5, ONEPT_B16, none); }), i == 5 ? 1000 : i);
        CHECK_LANES(stored([&](Source a, uint16_t* p) { vsts(a, p, 0, PK_B32, some); }),
                    i % 3 || i >= 64 ? i : 1000 + 2 * i);
        CHECK_LANES(
            stored([&](Source a, uint16_t* p) { vsts(a, ramp<uint16_t>(), p, 0, INTLV_B16, pset_b16(PAT_ALL)); }),
            i / 2 + (i % 2 ? 0 : 1000));
        CHECK_LANES(stored([&](Source a, uint16_t* p) { vsstb(a, p, 0, first_bytes(36)); }), i < 2    ? 1016 + i
                                                                                             : i < 16 ? 1000 + i
                                                                                                      : i);
        CHECK_LANES(stored([&](Source a, uint16_t* p) { vsstb(a, p, 3 << 16, first_bytes(36)); }), i < 16 ? 1000 + i
                                                                                                   : i == 48 || i == 49
                                                                                                       ? 1000 + i - 32
                                                                                                       : i);
    });
}

TEST_CASE("an interleaved store writes all lanes, so a mask that leaves some out is a mistake") {
    const Outcome outcome = run_vector([] {
        uint16_t* p = tile_at<pto::Tile<pto::TileType::Vec, uint16_t, 1, 256>>(0).data();
        __VEC_SCOPE__ {
            vsts(ramp<uint16_t>(1000), ramp<uint16_t>(), p, 0, INTLV_B16, pset_b16(PAT_ALLF));
            mem_bar(VST_VLD);
            vector_u16 stored;
            vlds(stored, p, 0, NORM);
            CHECK_LANES(stored, i / 2 + (i % 2 ? 0 : 1000));
        }
    });
    CHECK(outcome.summary() == "ignored-mask");
}

TEST_CASE("masks move through memory as bits, at offsets in bytes") {
    run_cleanly([] {
        uint32_t* p = counting_tile<uint32_t>();
        const auto fifth = [](int i) { return i % 5 == 0; };
        psts(mask(fifth), p, 32, NORM);
        psts(mask(fifth), p, 64, PK);
        psts(first_bytes(0), p, 80, PK);
        CHECK(lane(contents(p), 8) == 0x42108421);
        MaskReg k;
        plds(k, p, 48, US);
        CHECK_LANES(k, fifth(128 + i / 2));
        plds(k, p, 32, DS);
        CHECK_LANES(k, i < 128 ? fifth(2 * i) : i < 192 && fifth(4 * (i - 128)));
        UnalignReg u;
        uint32_t* cursor = p;
        pstu(u, pset_b32(PAT_VL3), cursor);
        pstu(u, pset_b32(PAT_H), cursor);
        vstas(u, cursor, 0, POST_UPDATE);
        const auto words = contents(p);
        CHECK((lane(words, 0) == 7 && lane(words, 1) == 0 && lane(words, 2) == ~0u && lane(words, 4) == 4));
    });
}

TEST_CASE("gather and scatter touch only their active lanes") {
    run_cleanly([] {
        int8_t* bytes = counting_tile<int8_t>();
        vector_s16 d;
        vgather2(d, bytes, reg<uint16_t>([](int i) { return i == 0 ? 40 : 216; }), pset_b16(PAT_VL2));
        CHECK_LANES(d, i == 0 ? 40 : i == 1 ? 216 : 0);
    });
    run_cleanly([] {
        uint32_t* p = counting_tile<uint32_t>();
        auto index = spoiled(reg<uint32_t>([](int i) { return 64 - 32 * i; }), 3);
        vector_u32 d;
        vgatherb(d, p, index, first_bytes(80));
        CHECK_LANES(d, i < 20 ? 16 - i / 8 * 8 + i % 8 : 0);
        mem_bar(VV_ALL);
        vscatter(ramp<uint32_t>(900), p, index, first_bytes(12));
        CHECK_LANES(contents(p), i == 0 ? 902 : i == 32 ? 901 : i);
        vscatter(ramp<uint32_t>(900), p, reg<uint32_t>([](int i) { return i ? 32 : 0; }), first_bytes(12));
        CHECK_LANES(contents(p), i == 0 ? 900 : i == 32 ? kUndefined : i);
    });
}

TEST_CASE("unaligned loads and stores carry partial blocks along") {
    for (const uint32_t step : {1, 7, 61, 64}) {
        run_cleanly([&] {
            int32_t* tile = counting_tile<int32_t>();
            int32_t *from = tile + 3, *to = tile + 261;
            UnalignReg loads, stores;
            vldas(loads, from);
            for (int trip = 0; trip < 3; ++trip) {
                vector_s32 d;
                vldus(d, loads, from, step, POST_UPDATE);
                CHECK_LANES(d, 3 + trip * step + i);
                vstus(stores, step, d, to, POST_UPDATE);
            }
            vstas(stores, to, 0, POST_UPDATE);
            for (int at = 256; at < kElements; at += 64) {
                CHECK_LANES(contents(tile, at), at + i >= 261 && at + i < int(261 + 3 * step) ? at + i - 258 : at + i);
            }
        });
    }
}

TEST_CASE("squeezed stores append at AR") {
    const auto body = [] {
        __VEC_SCOPE__ {
            int32_t* p = counting_tile<int32_t>();
            UnalignReg u;
            vector_s32 d;
            sprclr(SPR_AR);
            for (int trip = 0; trip < 2; ++trip) {
                vsqz(d, ramp<int32_t>(1000 + 66 * trip), pset_b32(PAT_M3), MODE_STORED);
                vstur(u, d, p, POST_UPDATE);
            }
            vstar(u, p);
            CHECK_LANES(contents(p), i < 44 ? 1000 + 3 * i : i);
        }
        CHECK(get_ar() == 44 * 4);
    };
    CHECK(run_vector(body).summary() == "");
}

TEST_CASE("each misuse of memory is reported as its own kind") {
    const auto with = [](auto misuse) {
        return findings_of([&] {
            UnalignReg u;
            auto x = ramp<uint32_t>();
            misuse(counting_tile<uint32_t>(), x, u);
        });
    };
#define FINDINGS(...) \
    with([]([[maybe_unused]] uint32_t* p, [[maybe_unused]] auto& x, [[maybe_unused]] auto& u) { __VA_ARGS__; })
    CHECK(FINDINGS(vlds(x, p, 4, NORM)) == "misaligned");
    CHECK(FINDINGS(vsts(x, p, 4, NORM_B32, first_bytes(0))) == "misaligned");
    CHECK(FINDINGS(vgatherb(x, p, x, first_bytes(64))) == "misaligned");
    CHECK(FINDINGS(vsts(x, p, 0, NORM_B32, MaskReg())) == "undefined-data");
    CHECK(FINDINGS(vgather2(x, p, spoiled(x, 3), first_bytes(16))) == "undefined-data");
    CHECK(FINDINGS(vscatter(x, p, spoiled(x, 3), first_bytes(16))) == "undefined-data");
    CHECK(FINDINGS(vldus(x, u, p + 1)) == "missing-priming-load");
    CHECK(FINDINGS(vldas(u, p), vldus(x, u, p + 9)) == "missing-priming-load");
    CHECK(FINDINGS(vstus(u, 9, x, p, POST_UPDATE)) == "missing-post");
    CHECK(FINDINGS(vstus(u, 9, x, p, POST_UPDATE), vstas(u, p, 64)) == "missing-post");
    CHECK(FINDINGS(vstus(u, 65, x, p, POST_UPDATE)) == "bad-index");
    CHECK(FINDINGS(vsqz(x, x, first_bytes(32), MODE_STORED), vstur(u, x, p, POST_UPDATE)).find("undefined-data") == 0);
    CHECK(FINDINGS(sprclr(SPR_AR), vstur(u, x, p, POST_UPDATE)) == "missing-squeeze");
    CHECK(FINDINGS(vsts(x, p, 0, NORM_B32, first_bytes(4)), vlds(x, p, 0, NORM)) == "missing-mem-bar");
}
