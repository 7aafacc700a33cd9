// A stand-in for CANN's runtime, with the signatures of torch_npu's third_party/acl. It prints what it is asked.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

using aclError = int;
using aclrtStream = void*;
constexpr aclError ACL_SUCCESS = 0;
enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST };
enum aclrtMemcpyKind { ACL_MEMCPY_HOST_TO_DEVICE = 1 };
enum aclrtDevResLimitType { ACL_RT_DEV_RES_CUBE_CORE, ACL_RT_DEV_RES_VECTOR_CORE };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };

inline aclError aclrtGetLastError(aclrtLastErrLevel) { return std::getenv("REFUSES_LAUNCHES") ? 107000 : ACL_SUCCESS; }

inline const char* aclrtGetSocName() { return "Ascend950PR_9579"; }

inline aclError aclrtGetStreamResLimit(aclrtStream, aclrtDevResLimitType type, uint32_t* value) {
    *value = type == ACL_RT_DEV_RES_VECTOR_CORE ? 6 : 2;
    return ACL_SUCCESS;
}

inline aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy) {
    *address = reinterpret_cast<void*>(5000);
    return std::printf("allocate %zu\n", size) < 0;
}

inline aclError aclrtMemcpy(void*, size_t, const void* source, size_t count, aclrtMemcpyKind) {
    return std::printf("copy %zu with %ld\n", count, static_cast<const int64_t*>(source)[1]) < 0;
}

inline aclError aclrtSynchronizeStream(aclrtStream stream) { return std::printf("wait for %ld\n", long(stream)) < 0; }

inline aclError aclrtFree(void* address) { return std::printf("free %ld\n", long(address)) < 0; }
