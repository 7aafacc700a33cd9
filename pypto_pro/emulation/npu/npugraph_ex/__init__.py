"""`torch.npu.npugraph_ex`, of which the emulated device has the scopes and the backend."""

from pypto_pro.emulation.npu.npugraph_ex import scope

__all__ = ["scope"]
