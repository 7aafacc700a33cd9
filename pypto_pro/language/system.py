"""`pl.system`: flags, barriers and mutexes."""

from pypto_pro.ops.cross_core import *
from pypto_pro.ops.ctrl import disable_hf32 as disable_hf32
from pypto_pro.ops.ctrl import enable_hf32 as enable_hf32
from pypto_pro.ops.ctrl import set_hf32_round_mode as set_hf32_round_mode
from pypto_pro.ops.ctrl import set_mm_layout_transform as set_mm_layout_transform
from pypto_pro.ops.sync import *
from pypto_pro.ops.tasks import *
