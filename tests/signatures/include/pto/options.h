// PTO's enumerations, and the type tests that the other headers share.
#pragma once

namespace pto {

enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue { Null, Zero, Max, Min };
enum class CompactMode { Null, Normal, RowPlusOne };
enum class Layout {
    ND,
    DN,
    NZ,
    MX_A_ND,
    MX_A_DN,
    MX_A_ZZ,
    MX_B_ND,
    MX_B_DN,
    MX_B_NN,
    NCHW,
    NCDHW,
    NC1HWC0,
    NDC1HWC0,
    FRACTAL_Z,
    FRACTAL_Z_3D
};
enum class AccPhase { Unspecified, Partial = 2, Final };
enum class STPhase { Unspecified, Partial = 2, Final };
enum class AccToVecMode { SingleModeVec0, SingleModeVec1, DualModeSplitM, DualModeSplitN };
enum class ReluPreMode { NoRelu, NormalRelu };
enum class AtomicType { AtomicNone, AtomicAdd };
enum class TLoadL2Hint {
    NormalFirstVictim,
    NormalLastVictim,
    NormalPersistent,
    NotAllocKeep = 4,
    NotAllocClean,
    NotAllocDrop
};
enum class TStoreL2Hint { NormalFirstVictim, NormalLastVictim, NormalPersistent, NotAllocClean = 4 };
enum class SyncCoreType { AIVOnly, AICOnly, Mix };

}  // namespace pto

// Not PTO's, so kept out of the namespace that kernels open.
namespace rule {

template <typename T, typename... Choices>
constexpr bool one_of = (__is_same(T, Choices) || ...);

template <typename T, typename... Choices>
constexpr bool among(T value, Choices... choices) {
    return ((value == choices) || ...);
}

template <typename T>
constexpr bool is_fp4 = one_of<T, float4_e2m1x2_t, float4_e1m2x2_t>;

}  // namespace rule
