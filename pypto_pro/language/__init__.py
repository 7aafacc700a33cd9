"""The kernel language: `import pypto_pro.language as pl`."""

from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from typing import Any as _Any

    constexpr: _Any
    """A function in a kernel's body, and an annotation of its parameters."""

from pypto_pro.core.annotations import DYNAMIC, STATIC, Dim, DTypeVar, Input, Output, Ptr, Tensor
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import (
    AccPhase,
    AccToVecMode,
    AtomicType,
    BinType,
    CacheLine,
    CastLayout,
    CompareMode,
    CrossCoreSyncMode,
    DataCopyMode,
    DcciDst,
    DuplicatePos,
    ExpAlgo,
    FillPadMode,
    HF32RoundMode,
    HistType,
    IndexOrder,
    LoadDist,
    MaskPattern,
    MaskWidth,
    MemBarMode,
    MemDsb,
    MemorySpace,
    MergeMode,
    PackPart,
    PipeType,
    QuantMode,
    ReduceMode,
    ReluPreMode,
    RoundMode,
    SaturateMode,
    SaturationFlagMode,
    SqueezeMode,
    StoreDist,
    STPhase,
    SyncAllMode,
    SyncCoreType,
    TensorLayout,
    TilePad,
    TLoadL2Hint,
    TStoreL2Hint,
    VFRoundMode,
)
from pypto_pro.core.marks import inline
from pypto_pro.frontend.vector_function import vector_function
from pypto_pro.language import distribute, mutex, simt, system
from pypto_pro.library import vf
from pypto_pro.ops.atomics import *
from pypto_pro.ops.control import *
from pypto_pro.ops.ctrl import *
from pypto_pro.ops.dump import *
from pypto_pro.ops.elements import *
from pypto_pro.ops.printing import *
from pypto_pro.ops.profiling import *
from pypto_pro.ops.scalar import *
from pypto_pro.ops.ssbuf import *
from pypto_pro.ops.structs import *
from pypto_pro.ops.tensor_lists import *
from pypto_pro.ops.tensors import *
from pypto_pro.ops.tile import *
from pypto_pro.ops.vector_state import *
from pypto_pro.runtime import pipeline
from pypto_pro.runtime.jit import jit
from pypto_pro.runtime.options import SkCap
from pypto_pro.runtime.tensor_lists import make_list_tensor_desc
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Mask, Reg, Tile
from pypto_pro.tuning import Config, autotune

Vf = vf
Layout = TensorLayout
ND = Layout.ND
DN = Layout.DN
NZ = Layout.NZ
ZN = Layout.ZN
NN = Layout.NN
ZZ = Layout.ZZ
NCHW = Layout.NCHW
NCDHW = Layout.NCDHW
NC1HWC0 = Layout.NC1HWC0
NDC1HWC0 = Layout.NDC1HWC0
FRACTAL_Z = Layout.FRACTAL_Z
FRACTAL_Z_3D = Layout.FRACTAL_Z_3D

DT_BOOL = DataType.BOOL
DT_INT4 = DataType.INT4
DT_INT8 = DataType.INT8
DT_INT16 = DataType.INT16
DT_INT32 = DataType.INT32
DT_INT64 = DataType.INT64
DT_UINT4 = DataType.UINT4
DT_UINT8 = DataType.UINT8
DT_UINT16 = DataType.UINT16
DT_UINT32 = DataType.UINT32
DT_UINT64 = DataType.UINT64
DT_FP16 = DataType.FP16
DT_BF16 = DataType.BF16
DT_FP32 = DataType.FP32
DT_FP8E4M3FN = DataType.FP8E4M3FN
DT_FP8E5M2 = DataType.FP8E5M2
DT_FP8E8M0 = DataType.FP8E8M0
DT_HF8 = DataType.HF8
DT_FP4E2M1 = DataType.FP4E2M1
DT_FP4E1M2 = DataType.FP4E1M2
DT_FP4 = DataType.FP4
DT_HF4 = DataType.HF4
