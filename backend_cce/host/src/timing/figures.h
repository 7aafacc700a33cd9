// Every figure of the estimator, in cycles of the core clock. What differs by SKU is in pypto_pro/core/chips.py.
//
// Each has a grade: B measured on a board, S the vendor's simulator, V the vendor's specification, M another
// model, G our guess. A star means that we derived it from such data. After the grade comes a source that
// docs/timing.md lists, or a series of benchmarks/published.
#pragma once

#include "model/math_names.h"

namespace model::timing {

// A launch. The empty kernels that were timed are SIMT launches.
inline constexpr double kLaunchStart = 1130;    // B* kernel-empty; V launch for its parts
inline constexpr double kLaunchReport = 825;    // V launch
inline constexpr double kBlockDispatch = 24.5;  // B* kernel-empty: for each block of the first round
inline constexpr double kBlockChange = 1570;    // B* kernel-empty: before a core begins a further block

inline constexpr double kColdStart = 1650;  // B* kernel-softmax, simt-gather: a kernel with work fetches its code

// The scalar unit.
inline constexpr double kIssue = 4;       // B* kernel-gelu13, cube-8192: for each instruction of any pipe
inline constexpr int kQueueDepth = 32;    // V queue, for MTE1; G for the others
inline constexpr int kScalarTrip = 2;     // G; these three make the 30 of B* kernel-add-scalar
inline constexpr int kScalarRead = 12;    // B*
inline constexpr int kScalarWrite = 4;    // B*
inline constexpr int kScalarMiss = 200;   // G; V scalar says tens to hundreds
inline constexpr int kScalarLines = 512;  // G, of 64 bytes

// Synchronisation.
inline constexpr double kFlag = 16;        // B*, weak; M asc has 11. G for a mutex
inline constexpr double kCrossCore = 200;  // M asc
inline constexpr double kAllCores = 1650;  // G

// Transfers. Queued ones hide each other's latency.
struct Path {
    double bytes_per_cycle, latency;
};
inline constexpr Path kFromGlobal = {100, 600};          // V ini; B* kernel-add-1core for the latency
inline constexpr Path kUbToGlobal = {80, 270};           // B* kernel-softmax, weak
inline constexpr Path kAccumulatorToGlobal = {73, 270};  // B* cube-8192; G for the latency
inline constexpr Path kL1ToL0 = {256, 27};               // V cube; B* for the latency
inline constexpr Path kL1ToTable = {32, 27};             // V cube: bias and scales. G for the latency
inline constexpr Path kAccumulatorToTile = {128, 40};    // V cube, for each UB. G for the latency
inline constexpr Path kUbToL1 = {128, 40};               // V ini; G for the latency
inline constexpr Path kUbToL1Boxing = {32, 40};          // V ini; G for the latency
inline constexpr Path kUbToUb = {256, 29};               // M asc, S topk
inline constexpr double kFixpipeElements = 64;           // V cube: in a cycle, for each UB
inline constexpr double kShortestTransfer = 39;          // B* load-ub
inline constexpr double kVectorCoreRow = 8.7;            // B* load-ub: the least that a row takes
inline constexpr double kCubeCoreRow = 2.6;              // B* cube-8192-1core
inline constexpr double kScaleRow = 1;                   // B* cube-mxfp8: of MX scales
inline constexpr int kShortRowBytes = 38;   // B* load-l1-64x64: lost when a cube core fetches less than a line
inline constexpr int kRaggedRowBytes = 42;  // B* load-l1-misaligned: lost on a row that starts within a sector
// B* load-l1-shared: how many times over a cube core's load past L2 costs again, if another is reading the same rows.
inline constexpr int kSameAddressCost = 1;

// Threads. Only their accesses to global memory are timed.
inline constexpr double kWarpAccess = 3;  // B* kernel-simt: 6 with its one sector
inline constexpr double kWarpSector = 3;  // B* kernel-simt-gather-16384

// L2, which all cores share.
inline constexpr double kL2BytesPerCubeCore = 102;  // B* load-ub: 5.4 TB/s on 32 cube cores. V copy has 5.2
inline constexpr int kL2Line = 512;                 // V arch
inline constexpr int kL2Sector = 128;               // V arch

inline constexpr int kL2DirtyBytes = 16 << 20;  // B* kernel-gelu13, kernel-add, kernel-nd2nz: 0 to 42 MB

// The cube.
inline constexpr double kProductGap = 4;       // B* cube-8192: 2 to 12 between queued products
inline constexpr double kProductLatency = 90;  // B* cube-8192

// V cube: how much of k a product of two 16 x 16 fractals covers in a cycle.
constexpr int depth_per_cycle(Type type, bool is_hf32) {
    if (type == Type::F32) return is_hf32 ? 8 : 1;
    return 256 / bits_of(type);
}

// The vector unit.
inline constexpr int kVectorStart = 23;        // M vendored
inline constexpr int kVectorDrain = 12;        // M vendored
inline constexpr int kVectorOverlap = 20;      // S* vf-bcast: of a vector function with the next
inline constexpr int kDispatchWidth = 5;       // M uarch
inline constexpr int kLoopStartGap = 7;        // M uarch
inline constexpr int kPorts = 2;               // V dual
inline constexpr int kInFlight = 7;            // M uarch, for each port
inline constexpr int kPhysicalRegisters = 68;  // M uarch
inline constexpr int kStaleRegisters = 8;      // B* kernel-gelu13: those that hold dead values until overwritten
inline constexpr int kPhysicalMasks = 32;      // S pred
inline constexpr int kWaiting = 58;            // M uarch: computations and stores
inline constexpr int kRelease = 4;             // M uarch: of a register, after its last reader starts
inline constexpr int kEarlyAfterLoad = 3;      // S fwd: a load of 9 cycles can be used after 6
inline constexpr int kShortestForwarding = 2;  // S fwd
// S fwd, units: how long before its latency ends a result can be used.
inline constexpr int kEarlyForStore = 2, kEarlyForSlowUnit = 3, kEarly = 4;
inline constexpr int kStoreBarrier = 11;  // S bar: each of several in a row
inline constexpr int kLoadBarrier = 22;   // S bar: until stores go on

// V banks. A group has two banks, and serves two reads, or a read and a write.
inline constexpr int kBankBytes = 32, kBankGroups = 8, kBanks = 16;
inline constexpr int kColumnBytes = 8, kColumns = 32;  // as gathers and scatters see them

inline constexpr int kNarrowScatterRow = 10;  // S* tile-trans: for each further row, below 32 bits

// S topk.
inline constexpr double kSortGroup = 16;      // for 32 elements
inline constexpr double kMergeStart = 40;     // S*
inline constexpr double kMergeElement = 0.5;  // S*

// Instructions of one unit share its interval on each port.
enum class Unit : uint8_t { Add, Multiply, Convert, Move, Mask, Exp, Permute, Load, Store, None };
inline constexpr int kComputingUnits = int(Unit::Load);

// Which of an opcode's forms a row is for. Most go by the type of the first register that is read.
enum class Forms : uint8_t { All, Integer, Bits16, Bits8, FromRegister, BetweenFloats, BetweenIntegers };

enum class Addressing : uint8_t { Run, Strided, Indexed };

struct VectorTiming {
    const char* opcodes;  // without what follows an underscore
    Forms forms;
    Unit unit;
    int latency, interval, ports;
    int flops = 0;  // for each lane
    Addressing addressing = Addressing::Run;
    const char* gap = nullptr;  // names it as not modelled
};

// The first row that fits holds. Latencies are S cover, instr and isa; intervals are S cover and V rates.
// clang-format off
inline constexpr VectorTiming kVectorTimings[] = {
    {"vadd vsub vadds vneg vci vaddc vaddcs vsubc vsubcs", Forms::Integer, Unit::Add, 7, 2, 2, 1},
    {"vadd vsub vadds vabsdif vci", Forms::All, Unit::Add, 7, 1, 2, 1},
    {"vabs vneg vrelu", Forms::All, Unit::Add, 5, 1, 2, 1},
    {"vmax vmin vmaxs vmins vcmp vcmps", Forms::All, Unit::Add, 6, 1, 2, 1},
    {"vmul vmuls vmull", Forms::Integer, Unit::Multiply, 8, 2, 2, 1},
    {"vmul vmuls vlrelu vprelu", Forms::All, Unit::Multiply, 8, 1, 2, 1},
    {"vmula vmadd vaxpy", Forms::All, Unit::Multiply, 9, 2, 2, 2},
    {"vmulscvt", Forms::All, Unit::Multiply, 9, 1, 2, 1},  // G
    {"vcvt", Forms::BetweenFloats, Unit::Convert, 7, 1, 2},
    {"vcvt", Forms::BetweenIntegers, Unit::Convert, 7, 2, 2},
    {"vcvt vtrc", Forms::All, Unit::Convert, 8, 2, 2},
    {"vdup", Forms::FromRegister, Unit::Permute, 11, 1, 1},
    {"vsel vand vor vxor vnot vshl vshr vshls vshrs vmov vbr vdup", Forms::All, Unit::Move, 6, 1, 2},
    {"pset movp sprclr", Forms::All, Unit::Mask, 6, 1, 2},  // G but for pset
    {"plt", Forms::All, Unit::Mask, 6, 2, 2},
    {"pand por pxor psel", Forms::All, Unit::Mask, 7, 2, 2},
    {"pnot pmov ppack punpack pintlv pdintlv", Forms::All, Unit::Mask, 7, 2, 2},  // G
    {"vdiv", Forms::Integer, Unit::Exp, 22, 8, 2, 1, {}, "integer division"},
    {"vexp", Forms::Bits16, Unit::Exp, 21, 8, 2, 1},
    {"vdiv vsqrt", Forms::Bits16, Unit::Exp, 22, 8, 2, 1},
    {"vln", Forms::Bits16, Unit::Exp, 23, 8, 2, 1},
    {"vexpdif", Forms::Bits16, Unit::Exp, 19, 4, 2, 1},
    {"vexp", Forms::All, Unit::Exp, 16, 4, 2, 1},
    {"vdiv vsqrt", Forms::All, Unit::Exp, 17, 4, 2, 1},
    {"vln", Forms::All, Unit::Exp, 18, 4, 2, 1},
    {"vexpdif", Forms::All, Unit::Exp, 18, 4, 2, 2},
    {"vcgadd", Forms::Integer, Unit::Permute, 13, 1, 1, 1},
    {"vcadd", Forms::Bits16, Unit::Permute, 24, 1, 1, 1},
    {"vcmax vcmin", Forms::Bits16, Unit::Permute, 17, 1, 1, 1},
    {"vcgadd", Forms::Bits16, Unit::Permute, 18, 1, 1, 1},
    {"vcgmax vcgmin", Forms::Bits16, Unit::Permute, 14, 2, 1, 1},
    {"vcadd", Forms::All, Unit::Permute, 22, 1, 1, 1},
    {"vcmax vcmin vcgadd", Forms::All, Unit::Permute, 16, 1, 1, 1},
    {"vcgmax vcgmin", Forms::All, Unit::Permute, 13, 1, 1, 1},
    {"vcpadd", Forms::All, Unit::Permute, 12, 1, 1, 1},
    {"vpack vunpack", Forms::All, Unit::Permute, 11, 1, 1},
    {"vintlv vdintlv", Forms::All, Unit::Permute, 11, 2, 1},
    {"vselr movvp", Forms::All, Unit::Permute, 16, 4, 1},
    {"vusqz chistv2 dhistv2", Forms::All, Unit::Permute, 15, 4, 1},
    {"vsqz", Forms::All, Unit::Permute, 18, 5, 1},
    {"vlds vld vldas vldus plds pld", Forms::All, Unit::Load, 9, 1, 2},
    {"vsldb", Forms::All, Unit::Load, 10, 2, 1, 0, Addressing::Strided},  // G for the latency
    {"vgather2 vgatherb", Forms::All, Unit::Load, 22, 2, 1, 0, Addressing::Indexed},
    {"vsts vst psts pst vstus vstas vstu vsta vstur vstar pstu", Forms::All, Unit::Store, 9, 1, 1},
    {"vsstb", Forms::All, Unit::Store, 10, 1, 1, 0, Addressing::Strided},  // B* kernel-nd2nz; V rates has an interval of 2
    {"vscatter", Forms::Bits8, Unit::Store, 21, 2, 1, 0, Addressing::Indexed},
    {"vscatter", Forms::Bits16, Unit::Store, 31, 2, 1, 0, Addressing::Indexed},
    {"vscatter", Forms::All, Unit::Store, 15, 2, 1, 0, Addressing::Indexed},
    {"vag", Forms::All, Unit::None, 0, 0, 0},  // G: the loop's hardware keeps address registers
    {"read", Forms::All, Unit::Load, 9, 1, 2, 0, {}, "scalar access in a vector function"},
    {"write", Forms::All, Unit::Store, 9, 1, 1, 0, {}, "scalar access in a vector function"},
};
// clang-format on
inline constexpr VectorTiming kUnknownInstruction = {
    "", Forms::All, Unit::Move, 6, 1, 2, 0, {}, "a vector instruction"};
inline constexpr int kInterleavingStore = 11, kNarrowStore = 13;  // S cover: latencies in place of 9

}  // namespace model::timing
