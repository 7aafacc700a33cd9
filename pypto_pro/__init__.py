"""A compiler for Ascend 950 kernels written in Python. Kernels use `pypto_pro.language`."""

__version__ = "0.1.0"
