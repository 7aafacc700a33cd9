"""Builds that C++: with bisheng for the NPU, and with the host's compiler for the CPU."""
