"""`pl.simt`: scalar code that many threads of a vector core run."""

from pypto_pro.frontend.simt import launch
from pypto_pro.frontend.vector_function import function
from pypto_pro.ops.simt import *
