"""Every operation of the language, each declared once. Importing this package fills `schema.OPS`."""

from pypto_pro.ops import control, ctrl, elements, scalar, structs, sync, tensors, tile, vf

__all__ = ["control", "ctrl", "elements", "scalar", "structs", "sync", "tensors", "tile", "vf"]
