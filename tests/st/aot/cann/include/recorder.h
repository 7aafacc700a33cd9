// Takes the place of kernel.cpp in the real launcher, and prints what reaches the kernel.
#pragma once

#include <stdint.h>
#include <stdio.h>

#define __global__
#define AICORE
#define __gm__

static void configure(uint32_t blocks, void*, void* stream) { printf("%u blocks on %ld:", blocks, (long)stream); }
static void show(float value) { printf(" %g", value); }
template <typename T>
static void show(T value) {
    printf(" %ld", (long)value);
}

template <typename... T>
static void record(const char* variant, T... values) {
    (show(values), ...);
    printf(" %s\n", variant);
}
