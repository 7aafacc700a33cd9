"""The exception classes of both upstream generations."""

from pypto_pro._errors import *
