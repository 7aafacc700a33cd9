"""Python numbers as the bytes that a kernel reads."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from pypto_pro.core.dtypes import F32
from pypto_pro.frontend.tiling import tiling_struct
from pypto_pro.runtime.packing import TilingLayout, scalar_bits


@dataclass
class Tiling:
    weights: "float[2]"


@pytest.mark.parametrize(
    "value", [1e-40, -1e-40, 2.0**-149, 2.0**-150, 3 * 2.0**-150, 2.0**-126 - 2.0**-151, -0.0, 1.5]
)
def test_flushing_on_the_host_does_not_reach_an_argument(value):
    expected = np.array([value, 1], np.float32)
    torch.set_flush_denormal(True)
    try:
        scalar, fields = scalar_bits(value, F32), TilingLayout(tiling_struct(Tiling)).pack(Tiling([value, 1]))
    finally:
        torch.set_flush_denormal(False)

    assert (scalar, fields) == (expected.view(np.uint32)[0], expected.tobytes())
