"""Emits CCE C++ from IR, and builds it for the NPU or the CPU."""
