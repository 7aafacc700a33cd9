// Instructions between registers: which lanes they read and write, and how undefined lanes spread.
#include <cmath>

#include "vector_values.h"

namespace {

void set_ctrl_bit(int bit, bool value) { set_ctrl(value ? sbitset1(get_ctrl(), bit) : sbitset0(get_ctrl(), bit)); }

}  // namespace

TEST_CASE("a mask has one bit for each byte, and a lane's first bit governs it") {
    run_cleanly([] {
        CHECK_LANES(pset_b32(PAT_ALL), i % 4 == 0);
        CHECK_LANES(pset_b16(PAT_M3), i % 6 == 0);
        CHECK_LANES(pset_b16(PAT_Q), i % 2 == 0 && i < 64);
        CHECK_LANES(pset_b32(PAT_VL128), i % 4 == 0);
        uint32_t count = 148;
        CHECK_LANES(plt_b16(count, POST_UPDATE), i % 2 == 0);
        CHECK_LANES(plt_b16(count, POST_UPDATE), i % 2 == 0 && i < 40);
        CHECK(count == 0);
        auto x = ramp<half>(1);
        vadd(x, x, x, pset_b32(PAT_VL3), MODE_ZEROING);
        CHECK_LANES(x, i % 2 == 0 && i < 6 ? 2 * (i + 1) : 0);
    });
}

TEST_CASE("mask instructions work on all 256 bits") {
    run_cleanly([] {
        const auto third = [](int i) { return i % 3 == 0; };
        const auto fifth = [](int i) { return i % 5 == 0; };
        const MaskReg a = mask(third), b = mask(fifth), m = first_bytes(200);
        MaskReg d, e;
        pxor(d, a, b, m);
        CHECK_LANES(d, i < 200 && third(i) != fifth(i));
        psel(d, a, b, m);
        CHECK_LANES(d, i < 200 ? third(i) : fifth(i));
        ppack(d, b, HIGHER);
        CHECK_LANES(d, i >= 128 && fifth(2 * (i - 128)));
        punpack(d, b, HIGHER);
        CHECK_LANES(d, i % 2 == 0 && fifth(128 + i / 2));
        pintlv_b32(d, e, a, b);
        CHECK_LANES(e, i / 4 % 2 ? fifth(128 + i / 8 * 4 + i % 4) : third(128 + i / 8 * 4 + i % 4));
        pdintlv_b32(d, e, d, e);
        CHECK_LANES(d, third(i));
        CHECK_LANES(e, fifth(i));
        movvp(d, ramp<uint32_t>(), 3);
        CHECK_LANES(d, (uint64_t{7} << 32 | 6) >> i / 4 & 1);
        set_vector_mask(1, 5);
        CHECK_LANES(movp_b16(), i / 2 == 0 || i / 2 == 2 || i / 2 == 64);
    });
}

TEST_CASE("undefined lanes spread only to what depends on them") {
    run_cleanly([] {
        const MaskReg all = first_bytes(256);
        const auto x = spoiled(ramp<int32_t>(), 10);
        RegTensor<int32_t> d;
        vmov(d, x, first_bytes(20), MODE_MERGING);
        CHECK_LANES(d, i < 5 ? i : kUndefined);
        vadds(d, x, 1, first_bytes(48), MODE_ZEROING);
        CHECK_LANES(d, i < 10 ? i + 1 : i < 12 ? kUndefined : 0);
        vsel(d, x, ramp<int32_t>(100), first_bytes(40));
        CHECK_LANES(d, i < 10 ? i : 100 + i);
        vand(d, x, reg<int32_t>([](int i) { return i < 11 ? -1 : 0; }), all, MODE_ZEROING);
        CHECK_LANES(d, i < 10 ? i : i == 10 ? kUndefined : 0);
        MaskReg k, known;
        vcmps_lt(k, x, 4, first_bytes(48));
        CHECK_LANES(k, i == 40 || i == 44 ? kUndefined : i % 4 == 0 && i < 16);
        vdup(d, 7, k, MODE_ZEROING);
        CHECK_LANES(d, i < 4 ? 7 : i == 10 || i == 11 ? kUndefined : 0);
        por(known, k, all, all);
        CHECK_LANES(known, 1);
        vcadd(d, x, first_bytes(40), MODE_ZEROING);
        CHECK_LANES(d, i == 0 ? 45 : 0);
        vcgmax(d, x, first_bytes(64), MODE_ZEROING);
        CHECK_LANES(d, i == 0 ? 7 : i == 1 ? kUndefined : i < 8 ? INT32_MIN : 0);
        vsqz(d, ramp<int32_t>(), k, MODE_NO_STORED);
        CHECK_LANES(d, i < 4 ? i : kUndefined);
        RegTensor<int16_t> narrow;
        vcvt(narrow, x, all, RS_DISABLE, PART_ODD, MODE_ZEROING);
        CHECK_LANES(narrow, i % 2 == 0 ? 0 : i < 20 ? i / 2 : kUndefined);
        vcvt(d, narrow, all, PART_EVEN, MODE_ZEROING);
        CHECK_LANES(d, 0);
    });
}

TEST_CASE("a conversion reads its mask at the source lane") {
    run_cleanly([] {
        vector_f32 wide;
        vcvt(wide, ramp<half>(), pset_b16(PAT_VL8), PART_ODD, MODE_ZEROING);
        CHECK_LANES(wide, i < 4 ? 2 * i + 1 : 0);
        vcvt(wide, ramp<half>(), pset_b32(PAT_ALL), PART_ODD, MODE_ZEROING);
        CHECK_LANES(wide, 0);
        vexpdif(wide, ramp<half>(), reg<half>([](int i) { return i - i % 2; }), pset_b16(PAT_VL3), PART_ODD);
        CHECK_LANES(wide, i == 0 ? 2.7182817f : 0);
        auto words = ramp<int32_t>();
        vcvt((vector_u8&)words, words, pset_b32(PAT_H), RS_DISABLE, PART_P2, MODE_ZEROING);
        CHECK_LANES(words, i < 32 ? i << 16 : 0);
        vector_s4x2 nibbles;
        vcvt_s162s4(nibbles, ramp<int16_t>(-3), pset_b16(PAT_VL3), RS_DISABLE, PART_P1, MODE_ZEROING);
        CHECK_LANES((vector_u8&)nibbles, i == 1 ? 0xED : i == 5 ? 0x0F : 0);
        vector_f16 halves;
        vcvt_s42f16(halves, nibbles, pset_b8(PAT_ALL), PART_P1, MODE_ZEROING);
        CHECK_LANES(halves, i < 3 ? i - 3 : 0);
        vmulscvt(halves, reg<float>([](int) { return 1024.5f; }), 2.0f, pset_b32(PAT_VL1), PART_ODD);
        CHECK_LANES(halves, i == 1 ? 2050 : 0);
    });
}

// The six combinations are those that others report from a board; none of this has run on one.
TEST_CASE("CTRL decides whether a conversion saturates, unless bit 60 is clear") {
    const auto convert = [](bool bit60, bool bit59, auto flag, float value, int expected) {
        const auto body = [&] {
            set_ctrl_bit(60, bit60);
            set_ctrl_bit(59, bit59);
            vector_s16 d;
            vcvt(d, reg<float>([&](int) { return value; }), pset_b32(PAT_ALL), ROUND_R, flag, PART_EVEN, MODE_ZEROING);
            CHECK(lane(d, 0) == expected);
        };
        return run_vector(body).summary();
    };
    CHECK(convert(1, 0, RS_DISABLE, 50000, 32767) == "");
    CHECK(convert(1, 1, RS_DISABLE, 50000, -15536) == "");
    CHECK(convert(1, 0, RS_ENABLE, 50000, 32767) == "");
    CHECK(convert(1, 1, RS_ENABLE, 50000, -15536) == "ignored-saturate");
    CHECK(convert(0, 1, RS_ENABLE, 50000, 32767) == "");
    CHECK(convert(0, 0, RS_DISABLE, 50000, -15536) == "");
    CHECK(convert(1, 1, RS_ENABLE, 100, 100) == "");
}

TEST_CASE("CTRL bits 48 and 53 make arithmetic saturate") {
    for (const bool saturate : {false, true}) {
        const auto body = [&] {
            if (saturate) set_ctrl(sbitset1(sbitset0(get_ctrl(), 48), 53));
            auto halves = ramp<half>(100);
            auto bytes = reg<int8_t>([](int) { return 100; });
            vexp(halves, halves, first_bytes(256), MODE_ZEROING);
            vadd(bytes, bytes, bytes, first_bytes(256), MODE_ZEROING);
            CHECK_LANES(halves, saturate ? 65504 : INFINITY);
            CHECK_LANES(bytes, saturate ? 127 : -56);
            vci(bytes, 127, INC_ORDER);
            CHECK_LANES(bytes, i == 0 ? 127 : i - 129);
        };
        CHECK(run_vector(body).summary() == "");
    }
}

TEST_CASE("carries chain, and a carry of 1 means no borrow") {
    run_cleanly([] {
        const MaskReg all = pset_b32(PAT_ALL);
        auto x = ramp<uint32_t>(-10), y = ramp<uint32_t>();
        MaskReg carry = pset_b32(PAT_M3);
        vaddcs(carry, x, x, y, carry, all);
        CHECK_LANES(x, uint32_t(2 * i - 10 + (i % 3 == 0)));
        CHECK_LANES(carry, i % 4 == 0 && i / 4 >= 5 && i / 4 < 10);
        vsubc(carry, y, y, reg<uint32_t>([](int) { return 3; }), all);
        CHECK_LANES(y, uint32_t(i - 3));
        CHECK_LANES(carry, i % 4 == 0 && i / 4 >= 3);
        auto low = reg<int32_t>([](int) { return INT32_MIN; }), high = reg<int32_t>([](int) { return INT32_MAX; });
        vmull(low, high, low, high, all);
        CHECK_LANES(low, INT32_MIN);
        CHECK_LANES(high, -1073741824);
    });
}

TEST_CASE("sums are trees of neighbours, rounded at each level") {
    run_cleanly([] {
        const MaskReg all = first_bytes(256);
        // Left to right gives 2^24, and the exact sum is 2^24 + 63.
        auto x = reg<float>([](int i) { return i == 0 ? 0x1p24f : 1; });
        vcadd(x, x, all, MODE_ZEROING);
        CHECK_LANES(x, i == 0 ? 0x1p24 + 62 : 0);
        auto h = reg<half>([](int i) { return i == 0 ? 2048 : 1; });
        vcadd(h, h, all, MODE_ZEROING);
        CHECK_LANES(h, i == 0 ? 2048 + 126 : 0);
        vcgadd(x, ramp<float>(1), all, MODE_ZEROING);
        CHECK_LANES(x, i < 8 ? 36 + 64 * i : 0);
        vcpadd(h, ramp<half>(), first_bytes(10), MODE_ZEROING);
        CHECK_LANES(h, i < 2 ? 4 * i + 1 : i == 2 ? 4 : 0);
        vector_s32 wide;
        vcadd(wide, reg<int16_t>([](int) { return -30000; }), all, MODE_ZEROING);
        CHECK_LANES(wide, i == 0 ? -30000 * 128 : 0);
    });
}

TEST_CASE("an extreme comes with the index of its first occurrence, and the first NaN wins") {
    run_cleanly([] {
        vector_f32 d;
        vcmax(d, reg<float>([](int i) { return i % 10 - 20; }), first_bytes(200), MODE_ZEROING);
        CHECK((lane(d, 0) == -11 && lane((vector_u32&)d, 1) == 9));
        vcmin(d, reg<float>([](int i) { return i == 40 ? -0.0f : 0.0f; }), first_bytes(256), MODE_ZEROING);
        CHECK(lane((vector_u32&)d, 1) == 40);
        vector_f16 h;
        vcmin(h, reg<half>([](int i) { return i > 99 ? -NAN : i; }), first_bytes(256), MODE_ZEROING);
        CHECK((std::isnan(float(lane(h, 0))) && lane((vector_u16&)h, 1) == 100));
    });
}

TEST_CASE("histograms add to their destination") {
    run_cleanly([] {
        const auto values = reg<uint8_t>([](int i) { return i / 64 * 64; });
        auto counts = ramp<uint16_t>();
        chistv2(counts, values, first_bytes(200), Bin_N1);
        CHECK_LANES(counts, i + (i < 64 ? 192 : 200));
        counts = ramp<uint16_t>();
        dhistv2(counts, values, first_bytes(100), Bin_N0);
        CHECK_LANES(counts, i + (i == 0 ? 64 : i == 64 ? 36 : 0));
    });
}

TEST_CASE("shuffles may write over their sources") {
    run_cleanly([] {
        auto a = ramp<int16_t>(), b = ramp<int16_t>(-200);
        vintlv(b, a, a, b);
        CHECK_LANES(b, i / 2 - i % 2 * 200);
        CHECK_LANES(a, 64 + i / 2 - i % 2 * 200);
        vdintlv(a, b, b, a);
        CHECK_LANES(a, i);
        vunpack((vector_s32&)b, b, HIGHER);
        CHECK_LANES((vector_s32&)b, i + 64 - 200);
        vpack((vector_u16&)b, (vector_s32&)b, HIGHER, MODE_UNKNOWN);
        CHECK_LANES(b, i < 64 ? 0 : i - 200);
        auto index = ramp<uint16_t>(250);
        vselr(index, ramp<uint16_t>(1000), index);
        CHECK_LANES(index, 1000 + (250 + i) % 128);
        vsqz(a, a, pset_b16(PAT_M3), MODE_NO_STORED);
        CHECK_LANES(a, i < 43 ? 3 * i : 0);
        vusqz(a, pset_b16(PAT_M3));
        CHECK_LANES(a, (i + 2) / 3);
        vci(a, 100, DEC_ORDER);
        vdup(a, a, first_bytes(4), POS_HIGHEST, MODE_MERGING);
        CHECK_LANES(a, i < 2 ? 100 : 227 - i);
    });
}

TEST_CASE("negative shift counts and zero divisors spoil active lanes only, which are reported when used") {
    const auto use = [](const model::Register& x) {
        const model::Mark mark = x.marked ? model::any_mark(x.marks, model::kRegisterBytes) : 0;
        if (mark) model::report_undefined(mark, model::Line(1), "is used");
    };
    for (const int active : {3, 4}) {
        const bool reached = active == 4;
        const auto with = [&](auto instruction, int fourth) {
            return findings_of([&] {
                auto x = reg<int16_t>([](int) { return -32768; });
                instruction(x, reg<int16_t>([&](int i) { return i == 3 ? fourth : 1; }), first_bytes(2 * active));
                use(x);
            });
        };
        const auto shift = [](auto& x, const auto& y, const MaskReg& m) { vshr(x, x, y, m); };
        const auto divide = [](auto& x, const auto& y, const MaskReg& m) { vdiv(x, x, y, m); };
        CHECK(with(shift, -1) == (reached ? "negative-shift" : ""));
        CHECK(with(divide, 0) == (reached ? "zero-divisor" : ""));
        CHECK(with(divide, -1) == (reached ? "division-overflow" : ""));
    }
    const auto shift_bytes = [&](int16_t count) {
        auto x = ramp<uint8_t>();
        vshls(x, x, count, first_bytes(256), MODE_ZEROING);
        CHECK_LANES(x, count < 0 ? kUndefined : 0);
        use(x);
    };
    CHECK(findings_of([&] { shift_bytes(257); }) == "");
    CHECK(findings_of([&] { shift_bytes(-255); }) == "negative-shift");
}
