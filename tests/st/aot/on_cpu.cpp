// Launches the kernels of demo.py, and prints what happens under a heading for each case.
#include <unistd.h>

#include <cstdio>
#include <numeric>
#include <vector>

#include "demo_kernels.h"

template <typename Body>
void show(const char* heading, Body body) {
    std::printf("== %s\n", heading);
    try {
        body();
    } catch (const pypto_pro::Error& error) {
        std::printf("%s thrown: %s\n", error.findings[0].kind.c_str(), error.what());
    }
}

int main() {
    if (chdir("/")) return 1;
    std::vector<float> x(3 * 64), out(3 * 64);
    std::iota(x.begin(), x.end(), 0.0f);
    const auto scale = [&](pypto_pro::Launch launch, uint64_t key, int64_t columns = 64) {
        const Tiling tiling = {true, 3, {0, 0, 0.5f}};
        demo_kernels::scale(launch, key, {x.data(), {3, 64}}, {out.data(), {3, columns}}, tiling);
        for (float value : out) std::printf("%.1f ", value);
        std::puts("");
    };
    show("times 10", [&] { scale(2, Key{0, 10}); });
    show("times -7", [&] { scale(2, GET_TPL_TILING_KEY(0, -7)); });
    show("squared", [&] { scale(2, 3); });
    show("invalid key", [&] { scale(2, Key{1, 10}); });
    show("wrong shape", [&] { scale(2, 0, 32); });
    show("no blocks", [&] { scale(0, 0); });
    show("const", [&] {
        const std::vector<float>& constant = out;
        demo_kernels::scale(1, 0, {x.data(), {3, 64}}, {constant.data(), {3, 64}}, Tiling{false, 3, {}});
    });

    show("scalars", [] {
        int64_t seen[4] = {9, 9, 9, 9};
        demo_kernels::new_(1, {seen, sizeof seen}, -3, 2.5f, uint64_t(1) << 40, nullptr);
        std::printf("%ld %ld %ld %ld\n", seen[0], seen[1], seen[2], seen[3]);
    });

    int32_t few[4] = {};
    pypto_pro::Launch launch;
    launch.mode = pypto_pro::Mode::kChecked;
    launch.on_warning = [](const pypto_pro::Finding& finding) { std::puts(finding.str().c_str()); };
    show("warning", [&] { demo_kernels::careless(launch, {few, {2}}, 2); });
    show("fault", [&] { demo_kernels::careless(launch, {few, {4}}, 0); });
    show("mode of the environment", [&] { demo_kernels::careless(1, {few, {2}}, 2); });
    show("past the tensor", [&] { std::printf("%d %d\n", few[2], few[3]); });
}
