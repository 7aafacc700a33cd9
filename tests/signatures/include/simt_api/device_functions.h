// From cannmirror/asc-devkit, include/simt_api/device_functions.h. It has no guard, like math_functions.h.
#pragma clang system_header

void asc_nop();
