"""Times the CPU target and its peers in one run. `python -m benchmarks --help` says how."""
