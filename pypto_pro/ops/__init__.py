"""Every operation of the language, each declared once. Importing this package fills `schema.OPS`."""

from pypto_pro.ops import (
    control,
    cross_core,
    ctrl,
    dump,
    elements,
    printing,
    scalar,
    simt,
    ssbuf,
    structs,
    sync,
    tensors,
    tile,
    tiling,
    vector_state,
    vf,
)

__all__ = [
    "control",
    "cross_core",
    "ctrl",
    "dump",
    "elements",
    "printing",
    "scalar",
    "simt",
    "ssbuf",
    "structs",
    "sync",
    "tensors",
    "tile",
    "tiling",
    "vector_state",
    "vf",
]
