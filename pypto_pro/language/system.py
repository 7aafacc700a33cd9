"""`pl.system`: flags, barriers and mutexes."""

from pypto_pro.ops.cross_core import *
from pypto_pro.ops.ctrl import set_mm_layout_transform as set_mm_layout_transform
from pypto_pro.ops.sync import *
from pypto_pro.ops.tasks import *
