"""Ahead-of-time builds: a file's kernels as a C++ library, in a folder that needs no Python."""
