"""`torch_npu.profiler` for the emulated device. Its times are estimates, and only kernels are listed."""

from pypto_pro.emulation.torch_npu.profiler.options import (
    AiCMetrics,
    ExportType,
    HostSystem,
    ProfilerAction,
    ProfilerActivity,
    ProfilerLevel,
    _ExperimentalConfig,
    schedule,
    supported_activities,
)
from pypto_pro.emulation.torch_npu.profiler.recording import profile, tensorboard_trace_handler

__all__ = [
    "AiCMetrics",
    "ExportType",
    "HostSystem",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "_ExperimentalConfig",
    "profile",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]
