// Launches kernels of demo.py on a stand-in for CANN, which prints what it is asked.
#include <cstdio>

#include "demo_kernels.h"

int main() {
    void* const stream = reinterpret_cast<void*>(77);
    float* const x = reinterpret_cast<float*>(1000);
    demo_kernels::scale({2, stream}, Key{0, -7}, {x, {3, 64}}, {x + 1, {5, 64}}, Tiling{true, 42, {}});
    const auto resident = pypto_pro::TilingData<Tiling>::on_device(x + 2);
    demo_kernels::scale({2, stream}, Key{1, -7}, {x, {3, 64}}, {x + 1, {5, 64}}, resident);
    demo_kernels::new_(1, {reinterpret_cast<int64_t*>(x), 32}, -3, 2.5f, uint64_t(1) << 40, nullptr);
    demo_kernels::together(6, 1);
    try {
        demo_kernels::together(7, 1);
    } catch (const pypto_pro::Error& error) {
        std::puts(error.findings[0].message.c_str());
    }
}
