"""What many register operations have in common."""

from pypto_pro.enums import MergeMode

ZEROING = [MergeMode.ZEROING]
ZEROING_OR_MERGING = [MergeMode.ZEROING, MergeMode.MERGING]
