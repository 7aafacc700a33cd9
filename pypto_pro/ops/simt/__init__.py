"""What one thread of a SIMT function can do."""

from pypto_pro.ops.simt.casts import *
from pypto_pro.ops.simt.floats import *
from pypto_pro.ops.simt.groups import *
from pypto_pro.ops.simt.integers import *
from pypto_pro.ops.simt.library import *
from pypto_pro.ops.simt.memory import *
from pypto_pro.ops.simt.threads import *
from pypto_pro.ops.simt.warps import *
