// Queues a launch on an Ascend 950, through CANN's runtime.
#include <acl/acl.h>

#include <algorithm>
#include <memory>

#include "launch.h"

namespace pypto_pro::detail {
namespace {

constexpr size_t kBlockBytes = 32;

void require(const Variant& variant, aclError status, const char* call) {
    if (status == ACL_SUCCESS) return;
    variant.refuse("device-fault", call + (" failed with error " + std::to_string(status)),
                   "call aclInit and aclrtSetDevice first; aclGetRecentErrMsg() may say more");
}

void check_chip(const Variant& variant) {
    const char* name = aclrtGetSocName();
    if (!name) variant.refuse("device-fault", "there is no device", "call aclInit and aclrtSetDevice first");
    if (std::string(name).rfind("Ascend950", 0) == 0) return;
    variant.refuse("unsupported-arch", "the device is an " + std::string(name) + ", and not an Ascend 950");
}

// Blocks that wait for one another must all have cores at the same time.
void check_room(const Variant& variant, const Launch& launch) {
    uint32_t cubes = UINT32_MAX, vectors = UINT32_MAX;
    const auto ask = [&](aclrtDevResLimitType kind, uint32_t& count) {
        require(variant, aclrtGetStreamResLimit(launch.stream, kind, &count), "aclrtGetStreamResLimit");
    };
    if (variant.has_cube) ask(ACL_RT_DEV_RES_CUBE_CORE, cubes);
    if (variant.has_vector) ask(ACL_RT_DEV_RES_VECTOR_CORE, vectors);
    const uint32_t room = std::min(cubes, variant.has_cube ? vectors / 2 : vectors);
    if (launch.blocks <= room) return;
    variant.refuse("launch-value",
                   "this kernel's blocks wait for one another, and only " + std::to_string(room) + " of the " +
                       std::to_string(launch.blocks) + " can run at once",
                   "launch fewer blocks");
}

using DeviceMemory = std::unique_ptr<void, aclError (*)(void*)>;

DeviceMemory upload(const Variant& variant, const Argument& tiling) {
    const size_t padded = (tiling.bytes / kBlockBytes + 1) * kBlockBytes;  // a vector core reads whole blocks
    void* address = nullptr;
    require(variant, aclrtMalloc(&address, padded, ACL_MEM_MALLOC_HUGE_FIRST), "aclrtMalloc");
    DeviceMemory copy(address, aclrtFree);
    const void* source = reinterpret_cast<const void*>(tiling.value);
    require(variant, aclrtMemcpy(address, padded, source, tiling.bytes, ACL_MEMCPY_HOST_TO_DEVICE), "aclrtMemcpy");
    return copy;
}

}  // namespace

void start(const Kernel& kernel, const Variant& variant, const Launch& launch, const std::vector<Argument>& arguments) {
    check_chip(variant);
    if (variant.syncs_blocks) check_room(variant, launch);
    void* entry = variant.load("call_kernel");

    DeviceMemory tiling(nullptr, aclrtFree);  // a kernel has at most one
    std::vector<uint64_t> slots;
    for (const Argument& argument : arguments) {
        if (argument.needs_upload) tiling = upload(variant, argument);
        slots.push_back(argument.needs_upload ? reinterpret_cast<uintptr_t>(tiling.get()) : argument.value);
    }
    // <<<>>> has no result: the runtime keeps its refusal as the thread's last error, which reading clears.
    aclrtGetLastError(ACL_RT_THREAD_LEVEL);
    kernel.call(entry, launch.blocks, launch.stream, slots.data());
    require(variant, aclrtGetLastError(ACL_RT_THREAD_LEVEL), "the launch");
    // The copy has to outlive the kernel.
    if (tiling) require(variant, aclrtSynchronizeStream(launch.stream), "aclrtSynchronizeStream");
}

}  // namespace pypto_pro::detail
