"""The register operations and the maths library. Inside a vector function this module is `vf`."""

from pypto_pro.library.maths import *
from pypto_pro.ops.vf import *
