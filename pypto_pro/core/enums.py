"""The options of operations."""

from enum import Enum


class Choice(Enum):
    """A member's value is its C++ spelling, where it has one of its own."""

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return str(self)


class MemorySpace(Choice):
    """Where a tile lives: UB is `Vec`, L1 `Mat`, and L0A, L0B and L0C are `Left`, `Right` and `Acc`."""

    DDR = "DDR"
    Vec = "Vec"
    Mat = "Mat"
    Left = "Left"
    Right = "Right"
    Acc = "Acc"
    Bias = "Bias"
    Scaling = "Scaling"
    ScaleLeft = "ScaleLeft"
    ScaleRight = "ScaleRight"


class PipeType(Choice):
    """The units of a core, which run concurrently."""

    MTE1 = "PIPE_MTE1"
    MTE2 = "PIPE_MTE2"
    MTE3 = "PIPE_MTE3"
    M = "PIPE_M"
    V = "PIPE_V"
    S = "PIPE_S"
    FIX = "PIPE_FIX"
    ALL = "PIPE_ALL"


class TensorLayout(Choice):
    """The order of elements: row-major (`ND`), column-major (`DN`), or in fractal boxes.

    `NCHW` and `NCDHW` are row-major tensors of images, and the four after them are for convolution tiles.
    """

    ND = "ND"
    DN = "DN"
    NZ = "NZ"
    ZN = "ZN"
    NN = "NN"
    ZZ = "ZZ"
    NCHW = "NCHW"
    NCDHW = "NCDHW"
    NC1HWC0 = "NC1HWC0"
    NDC1HWC0 = "NDC1HWC0"
    FRACTAL_Z = "FRACTAL_Z"
    FRACTAL_Z_3D = "FRACTAL_Z_3D"


class TilePad(Choice):
    """The value that fills a tile outside its valid shape."""

    null = "PadValue::Null"
    zero = "PadValue::Zero"
    max = "PadValue::Max"
    min = "PadValue::Min"


class FillPadMode(Choice):
    """How the destination of `fillpad` relates to its source."""

    NORMAL = "NORMAL"
    EXPAND = "EXPAND"
    INPLACE = "INPLACE"


class RoundMode(Choice):
    """Rounding of tile conversions. `CAST_RINT` ties to even, `CAST_ROUND` away from zero."""

    CAST_NONE = "RoundMode::CAST_NONE"
    CAST_RINT = "RoundMode::CAST_RINT"
    CAST_ROUND = "RoundMode::CAST_ROUND"
    CAST_FLOOR = "RoundMode::CAST_FLOOR"
    CAST_CEIL = "RoundMode::CAST_CEIL"
    CAST_TRUNC = "RoundMode::CAST_TRUNC"
    CAST_ODD = "RoundMode::CAST_ODD"


class QuantMode(Choice):
    """Quantisation without or with an offset."""

    SYM = "SYM"
    ASYM = "ASYM"


class ReluPreMode(Choice):
    """The activation applied while a result leaves the accumulator."""

    NormalRelu = "ReluPreMode::NormalRelu"


class AtomicType(Choice):
    """Whether a store replaces global memory or adds to it."""

    AtomicNone = "AtomicNone"
    AtomicAdd = "AtomicAdd"


class AccPhase(Choice):
    """The part that a matmul plays in the hand-over of its accumulator."""

    Unspecified = "AccPhase::Unspecified"
    Partial = "AccPhase::Partial"
    Final = "AccPhase::Final"


class STPhase(Choice):
    """The part that a store plays in the hand-over of an accumulator."""

    Unspecified = "STPhase::Unspecified"
    Partial = "STPhase::Partial"
    Final = "STPhase::Final"


class AccToVecMode(Choice):
    """Which vector cores receive an accumulator."""

    SingleModeVec0 = "AccToVecMode::SingleModeVec0"
    SingleModeVec1 = "AccToVecMode::SingleModeVec1"
    DualModeSplitM = "AccToVecMode::DualModeSplitM"
    DualModeSplitN = "AccToVecMode::DualModeSplitN"


class CrossCoreSyncMode(Choice):
    """Which cores a signal joins."""

    INTER_BLOCK = "INTER_BLOCK"
    INTER_SUBBLOCK = "INTER_SUBBLOCK"
    INTRA_BLOCK = "INTRA_BLOCK"
    UNICAST_BLOCK = "UNICAST_BLOCK"


class SyncCoreType(Choice):
    """Which cores meet at `sync_all`."""

    AIV_ONLY = "SyncCoreType::AIVOnly"
    AIC_ONLY = "SyncCoreType::AICOnly"
    MIX = "SyncCoreType::Mix"


class SyncAllMode(Choice):
    """Whether `sync_all` uses hardware flags or counters in global memory."""

    HARD = "HARD"
    SOFT = "SOFT"


class CacheLine(Choice):
    """How much of the scalar cache `dcci` writes back."""

    SINGLE_CACHE_LINE = "SINGLE_CACHE_LINE"
    ENTIRE_DATA_CACHE = "ENTIRE_DATA_CACHE"


class DcciDst(Choice):
    """Which memory's cache lines `dcci` writes back."""

    AUTO = "AUTO"
    CACHELINE_OUT = "CACHELINE_OUT"
    CACHELINE_UB = "CACHELINE_UB"
    CACHELINE_ALL = "CACHELINE_ALL"
    CACHELINE_ATOMIC = "CACHELINE_ATOMIC"


class HF32RoundMode(Choice):
    """Where a tie goes when a matmul rounds FP32 to HF32."""

    NEAREST_AWAY = "NEAREST_AWAY"
    NEAREST_EVEN = "NEAREST_EVEN"


class MemDsb(Choice):
    """The memories whose accesses `dsb` orders. `DDR` is global memory."""

    ALL = "DSB_ALL"
    DDR = "DSB_DDR"
    UB = "DSB_UB"


class TLoadL2Hint(Choice):
    """Whether a load leaves its data in the L2 cache, and how soon it is evicted."""

    NormalFirstVictim = "TLoadL2Hint::NormalFirstVictim"
    NormalLastVictim = "TLoadL2Hint::NormalLastVictim"
    NormalPersistent = "TLoadL2Hint::NormalPersistent"
    NotAllocKeep = "TLoadL2Hint::NotAllocKeep"
    NotAllocClean = "TLoadL2Hint::NotAllocClean"
    NotAllocDrop = "TLoadL2Hint::NotAllocDrop"


class TStoreL2Hint(Choice):
    """The same for a store."""

    NormalFirstVictim = "TStoreL2Hint::NormalFirstVictim"
    NormalLastVictim = "TStoreL2Hint::NormalLastVictim"
    NormalPersistent = "TStoreL2Hint::NormalPersistent"
    NotAllocClean = "TStoreL2Hint::NotAllocClean"


class SaturationFlagMode(Choice):
    """The CTRL bits that govern saturation."""

    FLOAT = "FLOAT"
    FLOAT8 = "FLOAT8"
    INT = "INT"
    CAST = "CAST"


class MaskPattern(Choice):
    """All lanes, none, the lowest n, every third or fourth, the low half or the low quarter."""

    ALL = "PAT_ALL"
    ALLF = "PAT_ALLF"
    VL1 = "PAT_VL1"
    VL2 = "PAT_VL2"
    VL3 = "PAT_VL3"
    VL4 = "PAT_VL4"
    VL8 = "PAT_VL8"
    VL16 = "PAT_VL16"
    VL32 = "PAT_VL32"
    VL64 = "PAT_VL64"
    VL128 = "PAT_VL128"
    M3 = "PAT_M3"
    M4 = "PAT_M4"
    H = "PAT_H"
    Q = "PAT_Q"


class MergeMode(Choice):
    """Whether lanes outside the mask become 0 or keep their old value."""

    ZEROING = "MODE_ZEROING"
    MERGING = "MODE_MERGING"


class CastLayout(Choice):
    """Which narrow lane of each group pairs with a wide lane."""

    ZERO = "PART_EVEN"
    ONE = "PART_ODD"
    TWO = "PART_P2"
    THREE = "PART_P3"


class VFRoundMode(Choice):
    """Rounding in registers. `CAST_RINT` ties to even, `CAST_ROUND` away from zero."""

    CAST_ROUND = "ROUND_A"
    CAST_RINT = "ROUND_R"
    CAST_FLOOR = "ROUND_F"
    CAST_CEIL = "ROUND_C"
    CAST_TRUNC = "ROUND_Z"
    CAST_ODD = "ROUND_O"
    CAST_HYBRID = "ROUND_H"


class SaturateMode(Choice):
    """Whether a conversion clamps. It counts only while CTRL bit 60 is 0."""

    OFF = "RS_DISABLE"
    ON = "RS_ENABLE"


class ExpAlgo(Choice):
    """The algorithm of `vf.exp`. Only the last keeps subnormal results."""

    INTRINSIC = "INTRINSIC"
    PRECISION_1ULP_FTZ_TRUE = "PRECISION_1ULP_FTZ_TRUE"
    PRECISION_1ULP_FTZ_FALSE = "PRECISION_1ULP_FTZ_FALSE"


class DuplicatePos(Choice):
    """The lane that `vf.full` broadcasts."""

    LOWEST = "POS_LOWEST"
    HIGHEST = "POS_HIGHEST"


class PackPart(Choice):
    """A half of a register."""

    LOWER = "LOWER"
    UPPER = "HIGHER"


class IndexOrder(Choice):
    """The direction of `vf.arange`."""

    INCREASE_ORDER = "INC_ORDER"
    DECREASE_ORDER = "DEC_ORDER"


class BinType(Choice):
    """Histogram bins 0 to 127, or 128 to 255."""

    BIN0 = "Bin_N0"
    BIN1 = "Bin_N1"


class HistType(Choice):
    """Cumulative or plain counts."""

    ACCUMULATE = "chistv2"
    FREQUENCY = "dhistv2"


class SqueezeMode(Choice):
    """Whether `vf.squeeze` records its byte count for a following store."""

    STORE_REG = "MODE_STORED"
    NO_STORE_REG = "MODE_NO_STORED"


class MaskWidth(Choice):
    """The lane width at which `vf.get_mask_spr` reads."""

    B32 = "b32"
    B16 = "b16"


class DataCopyMode(Choice):
    """Access by element or by 32-byte block."""

    NORM = "NORM"
    DATA_BLOCK_LOAD = "DATA_BLOCK_LOAD"
    DATA_BLOCK_COPY = "DATA_BLOCK_COPY"


class MemBarMode(Choice):
    """The earlier and the later accesses that `vf.mem_bar` orders. `VLD` and `VST` are vector ones."""

    VST_VLD = "VST_VLD"
    VLD_VST = "VLD_VST"
    VST_VST = "VST_VST"
    VST_LD = "VST_LD"
    VST_ST = "VST_ST"
    VLD_ST = "VLD_ST"
    ST_VLD = "ST_VLD"
    ST_VST = "ST_VST"
    LD_VST = "LD_VST"
    VV_ALL = "VV_ALL"
    VS_ALL = "VS_ALL"
    SV_ALL = "SV_ALL"


class LoadDist(Choice):
    """How a load spreads memory over lanes."""

    NORM = "NORM"
    BRC = "BRC"
    BRC_B8 = "BRC_B8"
    BRC_B16 = "BRC_B16"
    BRC_B32 = "BRC_B32"
    US = "US"
    US_B8 = "US_B8"
    US_B16 = "US_B16"
    DS = "DS"
    DS_B8 = "DS_B8"
    DS_B16 = "DS_B16"
    UNPK = "UNPK"
    UNPK_B8 = "UNPK_B8"
    UNPK_B16 = "UNPK_B16"
    UNPK_B32 = "UNPK_B32"
    UNPK4 = "UNPK4"
    BLK = "BLK"
    E2B = "E2B"
    E2B_B16 = "E2B_B16"
    E2B_B32 = "E2B_B32"
    DINTLV_B8 = "DINTLV_B8"
    DINTLV_B16 = "DINTLV_B16"
    DINTLV_B32 = "DINTLV_B32"


class StoreDist(Choice):
    """How a store lays lanes out in memory."""

    NORM = "NORM"
    NORM_B8 = "NORM_B8"
    NORM_B16 = "NORM_B16"
    NORM_B32 = "NORM_B32"
    FIRST_ELEMENT = "FIRST_ELEMENT"
    FIRST_ELEMENT_B8 = "FIRST_ELEMENT_B8"
    FIRST_ELEMENT_B16 = "FIRST_ELEMENT_B16"
    FIRST_ELEMENT_B32 = "FIRST_ELEMENT_B32"
    PACK = "PACK"
    PACK_B16 = "PACK_B16"
    PACK_B32 = "PACK_B32"
    PACK_B64 = "PACK_B64"
    PACK4 = "PACK4"
    PACK4_B32 = "PACK4_B32"
    INTLV = "INTLV"
    INTLV_B8 = "INTLV_B8"
    INTLV_B16 = "INTLV_B16"
    INTLV_B32 = "INTLV_B32"


class ReduceMode(Choice):
    """Exported for compatibility; no operation takes it."""

    SUM = "SUM"
    MAX = "MAX"
    MIN = "MIN"


class CompareMode(Choice):
    """The relation that a comparison of registers tests. No public operation takes it."""

    EQ = "EQ"
    NE = "NE"
    LT = "LT"
    LE = "LE"
    GT = "GT"
    GE = "GE"
