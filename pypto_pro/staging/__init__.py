"""Run-time values as Python objects. Using one adds to the IR that is being built."""
