"""Compiles kernels on demand and launches them."""

from pypto_pro.runtime import pipeline
from pypto_pro.runtime.jit import jit

__all__ = ["jit", "pipeline"]
