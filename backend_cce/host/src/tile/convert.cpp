// Changes of element type: casts and quantisation.
#include "tile/matrix.h"

namespace model::tile {
namespace {

Round rounding(pto::RoundMode mode, Type to, Type from) {
    if (to == Type::HiF8) return Round::Away;
    if (to == Type::E4M3 || to == Type::E5M2) return Round::Nearest;
    constexpr Round kNamed[] = {Round::Nearest, Round::Away, Round::Floor, Round::Ceil, Round::Zero};
    if (mode == pto::RoundMode::CAST_ODD && to == Type::F16 && from == Type::F32) return Round::Odd;
    if (mode != pto::RoundMode::CAST_NONE && mode != pto::RoundMode::CAST_ODD) return kNamed[int(mode) - 1];
    return is_integer(to) ? Round::Zero : Round::Nearest;
}

// PTO makes these wrap, as torch does, and all other conversions to an integer saturate.
bool wraps(Type to, Type from) {
    if (from == Type::F16) return size_of(to) <= 2;
    return (to == Type::S16 && (from == Type::F32 || from == Type::S32)) || (to == Type::S32 && from == Type::S64);
}

// PTO sets CTRL for the length of some conversions, and leaves the others to it.
Overflow float_overflow(Type to, Type from) {
    Control control{core().ctrl};
    if (size_of(to) == 2 && from != Type::BF16) control.bits |= 1ULL << 60;
    if (to == Type::F16 && from == Type::BF16) control.bits &= ~(1ULL << 48);
    return control.conversion(to, false);
}

Matrix cast(Matrix source, Type to, pto::RoundMode mode) {
    const Type from = source.type;
    const Round round = rounding(mode, to, from);
    if (to == from) {
        round_to_whole(to, source.at(0), source.at(0), source.size(), round);
        return source;
    }
    if (!is_integer(to)) return source.converted(to, round, float_overflow(to, from));
    if (!wraps(to, from)) return source.converted(to, round, Overflow::Saturate);
    if (is_integer(from) || to == Type::U8) return source.converted(to, round);
    // Through a wider integer, which decides what an infinity gives.
    return source.converted(to == Type::S8 ? Type::S16 : Type::S32, round).converted(to);
}

}  // namespace

void quantise(Ref out, Ref src, Ref scale, const TileData* offset, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "quantisation");
    Matrix values = read(op, src, window(op, src), Reads::InStep);
    const auto by_row = [&](const TileData& tile) {
        return repeated(read_flat(op, tile, values.rows).transposed(), valid(src));
    };
    combine(op, Math::Mul, values, by_row(scale));
    if (offset) combine(op, Math::Add, values, by_row(*offset));
    for (const Type step : {Type::S32, Type::F32, Type::F16, out.type})
        values = values.converted(step, Round::Nearest, Control{core().ctrl}.conversion(step, true));
    write(op, out, values);
}

}  // namespace model::tile

using namespace model;
using namespace model::tile;

void pto::TCVT(TileRef out, TileRef src, RoundMode mode, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TCVT", line, out, src);
    Routine op(line, "cast");
    const bool packs = bits_of(out.type) == 4, unpacks = bits_of(src.type) == 4;
    Extent extent = window(op, out);
    if (packs) extent.cols &= ~1;
    Matrix result = cast(read_matching(op, src, extent), out.type, mode);
    if (unpacks) result = result.part(0, 0, extent);
    write(op, out, result);
}

void pto::TDEQUANT(TileRef out, TileRef src, TileRef scale, TileRef offset, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TDEQUANT", line, out, src, scale, offset);
    Routine op(line, "dequantisation");
    Matrix values = read_matching(op, src, window(op, out)).converted(out.type);
    combine(op, Math::Sub, values, repeated(read_matching(op, offset, {values.rows, 1}, Reads::ByRow), valid(out)));
    combine(op, Math::Mul, values, repeated(read_matching(op, scale, {values.rows, 1}, Reads::ByRow), valid(out)));
    write(op, out, values);
}
