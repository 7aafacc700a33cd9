"""Chooses among the configurations of a kernel by trying them. See docs/tuning.md."""

from pypto_pro.tuning.autotuned import Autotuned, autotune
from pypto_pro.tuning.config import Config

__all__ = ["Autotuned", "Config", "autotune"]
