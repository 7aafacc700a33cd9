"""`pl.mutex`: another home of the two mutex operations."""

from pypto_pro.ops.sync import mutex_lock, mutex_unlock
