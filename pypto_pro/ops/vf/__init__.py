"""The register operations, by family."""

from pypto_pro.ops.vf.addressing import *
from pypto_pro.ops.vf.arithmetic import *
from pypto_pro.ops.vf.bitwise import *
from pypto_pro.ops.vf.comparisons import *
from pypto_pro.ops.vf.conversions import *
from pypto_pro.ops.vf.converting import *
from pypto_pro.ops.vf.fused import *
from pypto_pro.ops.vf.indexed import *
from pypto_pro.ops.vf.loads import *
from pypto_pro.ops.vf.loops import *
from pypto_pro.ops.vf.masks import *
from pypto_pro.ops.vf.moves import *
from pypto_pro.ops.vf.operators import *
from pypto_pro.ops.vf.ordering import *
from pypto_pro.ops.vf.rearranging import *
from pypto_pro.ops.vf.reductions import *
from pypto_pro.ops.vf.shifts import *
from pypto_pro.ops.vf.stores import *
from pypto_pro.ops.vf.transcendental import *
from pypto_pro.ops.vf.unaligned import *
