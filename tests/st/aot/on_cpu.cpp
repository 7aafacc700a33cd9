// Launches the kernels of demo.py, and prints what happens under a heading for each case.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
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

static int started = 0;

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* how, void* (*run)(void*), void* data) noexcept {
    ++started;
    return reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"))(thread, how, run, data);
}

// Prints how many threads each launch starts, besides this one.
void use_threads() {
    constexpr int kRows = 2048;
    const auto scale = [](int threads) {
        std::vector<float> x(kRows * 64, 2), out(x.size());
        pypto_pro::Launch launch(8);
        launch.threads = threads;
        demo_kernels::scale(launch, 0, {x.data(), {kRows, 64}}, {out.data(), {kRows, 64}}, Tiling{false, kRows, {}});
        std::printf("%d, %td right\n", std::exchange(started, 0), std::count(out.begin(), out.end(), 20));
    };
    setenv("OMP_NUM_THREADS", "2", true);
    unsetenv("PYPTO_PRO_THREADS");
    show("OMP_NUM_THREADS", [&] { scale(0); });
    setenv("PYPTO_PRO_THREADS", "3", true);
    show("PYPTO_PRO_THREADS", [&] { scale(0); });
    show("Launch::threads", [&] { scale(4); });
    show("blocks that print", [] {
        std::vector<int64_t> out(1 << 17);
        for (int again = 0; again < 2; ++again) {
            demo_kernels::new_(2, {out.data(), out.size() * 8}, 1, 0, 0, nullptr);
            std::printf("%d\n", std::exchange(started, 0));
        }
    });
    setenv("PYPTO_PRO_THREADS", "0", true);
    show("no threads", [&] { scale(0); });
}

int main() {
    if (chdir("/")) return 1;
    std::vector<float> x(3 * 64), out(3 * 64);
    std::iota(x.begin(), x.end(), 0.0f);
    const auto scale = [&](pypto_pro::Launch launch, uint64_t key, int64_t columns = 64) {
        const Tiling tiling = {true, 3, {0, 0, 0.5f}};
        demo_kernels::scale(launch, key, {x.data(), {x.size() / 64, 64}}, {out.data(), {3, columns}}, tiling);
        for (float value : out) std::printf("%.1f ", value);
        std::puts("");
    };
    show("times 10", [&] { scale(2, Key{0, 10}); });
    show("times -7", [&] { scale(2, GET_TPL_TILING_KEY(0, -7)); });
    show("squared", [&] { scale(2, 3); });
    show("invalid key", [&] { scale(2, Key{1, 10}); });
    show("wrong shape", [&] { scale(2, 0, 32); });
    show("no blocks", [&] { scale(0, 0); });
    show("ragged", [] {
        std::vector<float> boxes(2 * 16 * 8);
        std::iota(boxes.begin(), boxes.end(), 0.0f);
        demo_kernels::last_box(1, {boxes.data(), {3, 9}});
        std::printf("%.0f\n", boxes.back());
    });
    show("const", [&] {
        const std::vector<float>& constant = out;
        demo_kernels::scale(1, 0, {x.data(), {3, 64}}, {constant.data(), {3, 64}}, Tiling{false, 3, {}});
    });

    show("scalars", [] {
        int64_t seen[4] = {9, 9, 9, 9};
        demo_kernels::new_(1, {seen, sizeof seen}, -3, 2.5f, uint64_t(1) << 40, nullptr);
        std::printf("%ld %ld %ld %ld\n", seen[0], seen[1], seen[2], seen[3]);
    });

    int64_t longs[4] = {};
    double doubles[4] = {};
    const auto pass = [](pypto_pro::Buffer seen, auto small, auto large) {
        demo_kernels::new_(1, seen, small, 0, large, nullptr);
    };
    show("limits", [&] { pass({static_cast<void*>(doubles), sizeof doubles}, -128L, UINT64_MAX); });
    show("too large", [&] { pass({longs, sizeof longs}, 128, 0); });
    show("too small", [&] { pass({longs, sizeof longs}, -129, 0); });
    show("negative", [&] { pass({longs, sizeof longs}, 0, -1); });
    show("doubles", [&] { pass({doubles, sizeof doubles}, 0, 0); });

    int32_t few[4] = {};
    pypto_pro::Launch launch;
    launch.mode = pypto_pro::Mode::kChecked;
    launch.on_warning = [](const pypto_pro::Finding& finding) { std::puts(finding.str().c_str()); };
    show("mistake", [&] { demo_kernels::careless(launch, {few, {2}}, 2); });
    setenv("PYPTO_PRO_ALLOW", "race, outside-tensor", 1);
    show("warning", [&] { demo_kernels::careless(launch, {few, {2}}, 2); });
    setenv("PYPTO_PRO_ALLOW", "races", 1);
    show("misspelt kind", [&] { demo_kernels::careless(launch, {few, {2}}, 2); });
    unsetenv("PYPTO_PRO_ALLOW");
    show("fault", [&] { demo_kernels::careless(launch, {few, {4}}, 0); });
    show("mode of the environment", [&] { demo_kernels::careless(1, {few, {2}}, 2); });
    show("past the tensor", [&] { std::printf("%d %d\n", few[2], few[3]); });
    use_threads();
}
