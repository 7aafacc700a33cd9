"""The same classes as its package, under the path that upstream's tests use."""

from pypto_pro._errors import *
