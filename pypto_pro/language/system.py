"""`pl.system`: flags, barriers and mutexes."""

from pypto_pro.ops.cross_core import *
from pypto_pro.ops.sync import *
