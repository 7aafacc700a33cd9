"""Tiles and the operations on them, by family."""

from pypto_pro.ops.tile.comparisons import *
from pypto_pro.ops.tile.conversion import *
from pypto_pro.ops.tile.convolution import *
from pypto_pro.ops.tile.elementwise import *
from pypto_pro.ops.tile.gemm import *
from pypto_pro.ops.tile.groups import *
from pypto_pro.ops.tile.matmul import *
from pypto_pro.ops.tile.moves import *
from pypto_pro.ops.tile.output import *
from pypto_pro.ops.tile.placement import *
from pypto_pro.ops.tile.rearranging import *
from pypto_pro.ops.tile.reductions import *
from pypto_pro.ops.tile.sequences import *
from pypto_pro.ops.tile.sorting import *
from pypto_pro.ops.tile.spellings import *
from pypto_pro.ops.tile.streams import *
from pypto_pro.ops.tile.tile_type import *
from pypto_pro.ops.tile.transfer import *
from pypto_pro.ops.tile.views import *
