"""Python numbers as the bytes that a kernel reads."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
import torch

from pypto_pro.core.dtypes import F32, U8
from pypto_pro.frontend.tiling import tiling_struct
from pypto_pro.runtime.packing import TilingLayout, Unfit, scalar_bits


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


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(10**5000, U8), (10**5000, F32), (Fraction(10**400), F32), (np.longdouble(1e300) ** 2, F32)],
    ids=["integer", "integer-for-float", "fraction", "long-double"],
)
def test_a_number_beyond_any_double_is_refused(value, dtype):
    with pytest.raises(Unfit):
        scalar_bits(value, dtype)


def test_a_set_has_no_order_for_an_array_field():
    with pytest.raises(Unfit, match="needs a sequence"):
        TilingLayout(tiling_struct(Tiling)).pack(Tiling(frozenset([9.0, 2.0])))
