// Sorting and counting. A sort makes records of 8 bytes: a value padded to 4, then its index.
#include <algorithm>

#include "tile/matrix.h"
#include "tile/transfer.h"

namespace model::tile {
namespace {

constexpr int kRun = 32, kRecordBytes = 8, kMostLists = 4, kBins = 256;
constexpr int kMostRepeats = 255;  // of one instruction

// Greater for a value that comes earlier. Guess: a NaN is beyond the infinity of its sign, which is how PTO pads.
int64_t rank(Type type, int64_t record) {
    const int64_t sign = int64_t(1) << (8 * size_of(type) - 1), magnitude = record & (sign - 1);
    return record & sign ? -magnitude : magnitude;
}

Matrix read_records(Routine& op, Address address, int64_t count) {
    return read_runs(op, Type::U64, address, 0, {1, count}, Reads::Throughout);
}

int64_t records_in(const Op& op, const TileData& tile) {
    return window(op, tile).cols * size_of(tile.type) / kRecordBytes;
}

// Takes the best of the lists' first records again and again, from the earlier list on a tie. The lists lie one after
// another in `records`; `ends` has the end of each. One undefined value leaves the place of every other in doubt.
Matrix merged(Type type, const Matrix& records, const int64_t* ends, int lists, bool until_one_ends) {
    Matrix result(Type::U64, records.extent());
    int64_t next[kMostLists] = {}, count = 0;
    std::copy_n(ends, lists - 1, next + 1);
    while (count < result.size()) {
        int best = -1;
        for (int list = 0; list < lists; ++list) {
            if (next[list] == ends[list]) continue;
            if (best < 0 || rank(type, records.bits(next[list])) > rank(type, records.bits(next[best]))) best = list;
        }
        result.copy(count++, records, next[best]++);
        if (until_one_ends && next[best] == ends[best]) break;
    }
    result.add_mark(0, records.mark(0, records.size()), count);
    return result.part(0, 0, {1, count});
}

void report_left_out(const Op& op, int64_t done, int64_t cols, const char* help) {
    warn("shape-mismatch", op.line, [&] {
        return Details{format("this %s takes in only %ld of the %ld valid columns of its source", op.name, done, cols),
                       help};
    });
}

// A short last run is padded in the scratch tile: with its whole row, unless that is too long for one copy.
bool pads_whole_row(const Matrix& values) { return values.cols * values.width <= kMostRepeats * kBlockBytes; }

void use_scratch(Routine& op, const TileData& tmp, const Matrix& values) {
    const int64_t garbage = -1;
    Matrix scratch(values.type, {1, pads_whole_row(values) ? round_up(values.cols, kRun) : kRun}, &garbage);
    scratch.add_mark(0, undefined(op.line, "the scratch tile of a sort"), scratch.size());
    write_runs(op, tmp.address, 0, scratch);
    op.note_source({{tmp.address, 1, scratch.size() * scratch.width, 0}, scratch.width, Reads::Throughout});
}

// A long row is sorted 255 runs at a time, and PTO takes the size of the last batch modulo 255.
void check_last_batch(const Op& op, const Matrix& values) {
    const int64_t runs = divide_up(values.cols, kRun);
    const bool has_batches = values.cols % kRun ? !pads_whole_row(values) : runs > kMostRepeats;
    if (!has_batches || runs % kMostRepeats) return;
    report_left_out(op, (runs - kMostRepeats) * kRun, values.cols,
                    "PTO mishandles a long row of a multiple of 255 runs: sort it in two parts");
}

// The run of `count` values from `from` becomes the 32 records from `to`. Those past `count` hold the padding.
void sort_run(Matrix& records, int64_t to, const Matrix& values, int64_t from, int count, const Matrix& indices,
              int64_t first_index) {
    const int64_t padding = values.width == 2 ? 0xFFFF : 0xFFFFFFFF;
    const auto record = [&](int64_t value, int i) { return value | uint64_t(indices.bits(first_index + i)) << 32; };
    int64_t ranks[kRun];
    for (int i = 0; i < count; ++i) ranks[i] = rank(values.type, values.bits(from + i));
    for (int i = 0; i < count; ++i) {
        // A record's place is the number of those that come before it.
        int place = 0;
        for (int k = 0; k < count; ++k) place += ranks[k] + (k < i) > ranks[i];
        records.set_bits(to + place, record(values.bits(from + i), i));
        records.add_mark(to + place, indices.mark(first_index + i));
    }
    for (int i = count; i < kRun; ++i) records.set_bits(to + i, record(padding, i));
    records.add_mark(to, values.mark(from, count), count);
}

}  // namespace

// Without `tmp` only whole runs are sorted. With it, a last short one is padded there, and all 32 records are written.
void sort(Ref out, Ref src, Ref idx, const TileData* tmp, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "sort");
    const int64_t rows = window(op, out).rows, given = window(op, src).cols;
    const int64_t cols = tmp ? given : given / kRun * kRun, padded_cols = round_up(cols, kRun);
    if (!rows) return;
    if (cols != given) report_left_out(op, cols, given, "a last run of fewer than 32 needs a scratch tile, as tmp");

    // The scratch tile may be the source: it is filled from there.
    const Matrix values = read(op, src, {rows, cols}, Reads::First);
    check_last_batch(op, values);
    op.note_source({rows_of(src, values.extent()), values.width, Reads::Throughout});
    // Only the values can make it an accumulator, so the other operands come later.
    op.note_result(out, {rows, padded_cols * kRecordBytes / values.width});
    if (cols % kRun) use_scratch(op, *tmp, values);
    const Extent index_extent = {idx.valid_rows == 1 ? 1 : rows, padded_cols};
    check_fit(op, idx, {index_extent.rows, cols});
    const Matrix indices =
        read_runs(op, idx.type, idx.address, bytes_of(idx.type, idx.cols), index_extent, Reads::Throughout);

    Matrix records(Type::U64, {rows, padded_cols});
    for (int64_t row = 0; row < rows; ++row) {
        for (int64_t first = 0; first < cols; first += kRun) {
            const int count = std::min<int64_t>(kRun, cols - first);
            sort_run(records, row * padded_cols + first, values, row * cols + first, count, indices,
                     row % indices.rows * padded_cols + first);
        }
    }
    write_runs(op, out.address, int64_t(out.cols) * values.width, records);
}

// All that is merged goes to `tmp`, and the valid width of `out` is then copied from there.
void merge(Ref out, Ref tmp, const TileData* const* lists, int count, bool until_one_ends, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "merge");
    int64_t ends[kMostLists] = {}, total = 0;
    for (int i = 0; i < count; ++i) ends[i] = total += records_in(op, *lists[i]);
    Matrix records(Type::U64, {1, total});
    for (int i = 0; i < count; ++i) {
        const Matrix list = read_records(op, lists[i]->address, records_in(op, *lists[i]));
        records.copy(ends[i] - list.size(), list, 0, list.size());
    }
    write_runs(op, tmp.address, 0, merged(out.type, records, ends, count, until_one_ends));
    const int64_t blocks = (window(op, out).cols * size_of(out.type) + kBlockBytes - 1) / kBlockBytes;
    op.copy(out.address, tmp.address, blocks * kBlockBytes);
}

// Counts byte number `byte` of the elements whose higher bytes are those of `prefix`.
void histogram(int byte, Ref out, Ref src, Ref prefix, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "histogram");
    const Matrix values = read(op, src, window(op, src), Reads::ByRow);
    const int higher = values.width - 1 - byte;
    const bool has_own = values.width == 2;  // each row has its own prefix
    const Matrix wanted = read(op, prefix, {has_own ? values.rows * higher : higher, 1}, Reads::Throughout);
    const int64_t zero = 0;
    Matrix bins(Type::U32, {values.rows, kBins}, &zero);
    for (int64_t row = 0; row < values.rows; ++row) {
        const int64_t first = has_own ? row * higher : 0;
        int64_t top = 0, counts[kBins] = {}, sum = 0;
        for (int i = 0; i < higher; ++i) top = top << 8 | wanted.bits(first + i);
        for (int64_t col = 0; col < values.cols; ++col) {
            const int64_t bits = values.bits(row * values.cols + col) >> 8 * byte;
            counts[bits & 0xFF] += bits >> 8 == top;
        }
        for (int bin = 0; bin < kBins; ++bin) bins.set_bits(row * kBins + bin, sum += counts[bin]);
        bins.add_mark(row * kBins, std::max(values.mark(row * values.cols, values.cols), wanted.mark(first, higher)),
                      kBins);
    }
    op.note_flat_result(out, bins.size() * bins.width);
    write_runs(op, out.address, kBins * bins.width, bins);
}

}  // namespace model::tile

using namespace model;
using namespace model::tile;

void pto::TMRGSORT(TileRef out, TileRef src, uint32_t run, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TMRGSORT", line, out, src, events::number("run", run));
    Routine op(line, "merge");
    const int64_t length = int64_t(run) * size_of(src.type) / kRecordBytes, group = kMostLists * length;
    const int64_t ends[] = {length, 2 * length, 3 * length, group}, groups = uint8_t(records_in(op, src) / group);
    const int64_t merged_cols = groups * kMostLists * run;
    if (merged_cols != src.valid_cols) {
        report_left_out(op, merged_cols, src.valid_cols,
                        "the valid columns must be a multiple of four runs, and at most 255 times that");
    }
    const Matrix records = read_records(op, src.address, groups * group);
    Matrix result(Type::U64, records.extent());
    for (int64_t first = 0; first < records.size(); first += group)
        result.copy(first, merged(src.type, records.part(0, first, {1, group}), ends, kMostLists, false), 0, group);
    op.note_flat_result(out, result.size() * kRecordBytes);
    write_runs(op, out.address, 0, result);
}
