"""The Python side of `print`, `assert` and `breakpoint()` in a kernel on the CPU target.

A `watch` takes a launch's pauses at its probes. `values` turns what a probe holds into numbers and arrays, which
`messages` prints. For the debugger the kernel is compiled again with a probe at each statement: `stops` decides where
to stop, `frames` makes Python frames of the inlined calls, and `prompt` is pdb on those frames.
"""
