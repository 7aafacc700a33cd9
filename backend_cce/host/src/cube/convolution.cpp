// Feature maps and weights: their loads, and their ways to L0. The extents and pitches are those that PTO gives the
// instructions, in pto-isa's include/pto/npu/a5/{TLoad,TExtract,TImg2col}.hpp.
#include "model/convolution.h"

#include <cstring>
#include <utility>

#include "cube/fractal.h"
#include "machine/chip.h"

namespace model {
namespace {

using pto::Layout;

bool is_feature_map(const ConvData& tile) { return tile.order == Layout::NC1HWC0 || tile.order == Layout::NDC1HWC0; }

bool is_on(const AxisPosition& axis, int64_t step) {
    return axis.offset + step >= 0 && axis.offset + step < axis.extent;
}

// An NCHW window as one of NCDHW.
struct Volume {
    struct Axis {
        int64_t count, step;  // in bytes
    };
    Axis outer, channels, depth, height, width;

    explicit Volume(const TensorData& tensor) {
        const auto axis = [&](int i) { return Axis{tensor.shape[i], tensor.stride[i] * size_of(tensor.type)}; };
        const bool has_depth = tensor.order == Layout::NCDHW;
        outer = axis(has_depth ? 0 : 1);
        channels = axis(has_depth ? 1 : 2);
        depth = has_depth ? axis(2) : Axis{1, 0};
        height = axis(3);
        width = axis(4);
    }

    bool is_empty() const {
        return std::min({outer.count, channels.count, depth.count, height.count, width.count}) < 1;
    }
};

// The extents that decide where each line lies.
std::pair<int64_t, int64_t> packing_of(const ConvData& tile) {
    if (!is_feature_map(tile)) return {tile.shape[1] * kBoxLines, 1};
    return {tile.shape[tile.rank - 3], tile.shape[tile.rank - 2]};
}

void note_packing(const ConvData& tile, Line line) {
    if (checking()) this_core().core_group.cube_state.packings[tile.address] = {packing_of(tile), line};
}

void check_packing(const ConvData& tile, Line line) {
    if (!checking()) return;
    const auto& packings = this_core().core_group.cube_state.packings;
    const auto found = packings.find(tile.address);
    if (found == packings.end() || found->second.extents == packing_of(tile)) return;
    const CubeState::Packing& loaded = found->second;
    // A single panel can be cut short without moving any line.
    const int64_t panels = tile.shape[is_feature_map(tile) ? tile.rank - 4 : 0];
    const auto [length, width] = packing_of(tile);
    if (panels == 1 && width == loaded.extents.second && length < loaded.extents.first) return;
    const auto describe = [&] {
        return Details{"a load packs a convolution tile to its valid shape, and this one has another valid shape now",
                       "set the valid shape before the load, and keep it until the tile has been read",
                       {{loaded.line, "it is loaded here"}}};
    };
    warn("shape-mismatch", line, describe, loaded.line);
}

class PanelLoad : BlockOp {
public:
    PanelLoad(const ConvData& tile, const TensorData& tensor, Line line)
        : BlockOp(Pipe::MTE2, line, "load"),
          tile_(tile),
          tensor_(tensor),
          volume_(tensor),
          panels_(divide_up(volume_.channels.count * size_of(tile.type), kLineBytes)) {
        align(tile.address, kLineBytes);
    }

    void feature_map() {
        const int64_t area = volume_.height.count * volume_.width.count;
        const int64_t panels = tile_.shape[tile_.rank - 4];
        for (int64_t image = 0; image < volume_.outer.count; ++image) {
            for (int64_t slice = 0; slice < volume_.depth.count; ++slice) {
                const Address from = tensor_.address + image * volume_.outer.step + slice * volume_.depth.step;
                const int64_t first_line = (image * volume_.depth.count + slice) * panels * area;
                for (int64_t row = 0; row < volume_.height.count; ++row)
                    load_row(from + row * volume_.height.step, row, first_line + row * volume_.width.count, area);
            }
        }
    }

    // The lines of one position of the filter lie side by side, one for each output channel.
    void weights() {
        const int64_t positions = volume_.depth.count * volume_.height.count * volume_.width.count;
        const int64_t outputs = tile_.shape[1] * kBoxLines, pitch = panels_ * kLineBytes;
        for (int64_t output = 0; output < volume_.outer.count; ++output) {
            const Bytes lines = by_position(tensor_.address + output * volume_.outer.step, positions);
            for (int64_t panel = 0; panel < panels_; ++panel) {
                const Address to = tile_.address + (panel * positions * outputs + output) * kLineBytes;
                scatter({to, positions, kLineBytes, outputs * kLineBytes}, lines + panel * kLineBytes, pitch);
            }
            reuse_buffers();
        }
    }

private:
    // Reads a run of positions in each channel, and gives the channels of each position, filled up with zeros.
    Bytes by_position(Address from, int64_t positions) {
        const int64_t bytes = positions * size_of(tile_.type), channels = volume_.channels.count;
        const Bytes runs = gather({from, channels, bytes, volume_.channels.step});
        return transposed(runs, bytes, channels, positions, size_of(tile_.type) * 8, panels_ * kLineBytes);
    }

    void load_row(Address from, int64_t row, int64_t first_line, int64_t area) {
        const int64_t width = volume_.width.count, pitch = panels_ * kLineBytes;
        Bytes lines = by_position(from, width);
        if (checking()) lines.marks = marks_with_outside(lines.marks, row);
        const Runs to = {tile_.address + first_line * kLineBytes, panels_, width * kLineBytes, area * kLineBytes};
        scatter_panels(to, kLineBytes, lines, pitch);
        reuse_buffers();
    }

    // Positions past the edge of the image hold what follows in memory, which is an error only if it is used.
    const Mark* marks_with_outside(const Mark* given, int64_t row) {
        const WindowPlace& place = tensor_.place;
        const int64_t width = volume_.width.count, pitch = panels_ * kLineBytes;
        const bool is_row_inside = is_on(place.other, 0) && is_on(place.row, row);
        if (is_row_inside && is_on(place.col, 0) && is_on(place.col, width - 1)) return given;
        const Mark mark = undefined(line, "a load past the end of an axis of its tensor", "outside-tensor",
                                    "narrow the tile with pl.set_validshape, and let pl.img2col add the padding");
        Mark* marks = buffer(width * pitch);
        for (int64_t column = 0; column < width; ++column) {
            const bool is_inside = is_row_inside && is_on(place.col, column);
            std::memset(marks + column * pitch, is_inside ? 0 : mark, pitch);
            if (is_inside && given) std::memcpy(marks + column * pitch, given + column * pitch, pitch);
        }
        return marks;
    }

    const ConvData& tile_;
    const TensorData& tensor_;
    const Volume volume_;
    const int64_t panels_;
};

// PTO reads a run of positions in each channel. That is a whole filter, or the window of a feature map if it is as wide
// as the image, or else each of its lines.
void report_panel_load(const ConvData& tile, const TensorData& tensor, Line line) {
    using namespace events;
    const Volume volume(tensor);
    Volume::Axis lines = volume.height, slices = volume.depth;
    int64_t run_bytes = bytes_of(tile.type, volume.width.count);
    if (!is_feature_map(tile) || lines.step == run_bytes) run_bytes *= std::exchange(lines.count, 1);
    if (!is_feature_map(tile)) run_bytes *= std::exchange(slices.count, 1);
    const int64_t runs = volume.outer.count * slices.count * lines.count * volume.channels.count;
    report(Category::Transfer, Pipe::MTE2, "TLOAD", line, writes(static_cast<const TileData&>(tile)), tensor,
           number("rows", runs), number("row_bytes", run_bytes), number("stride", volume.channels.step),
           number("lines", lines.count), number("line_stride", lines.step), number("slices", slices.count),
           number("slice_stride", slices.step), number("images", volume.outer.count),
           number("image_stride", volume.outer.step));
}

// How many windows fit along one axis.
int64_t window_count(int64_t extent, int64_t padding, int64_t filter, int64_t stride, int64_t dilation) {
    const int64_t room = extent + padding - ((filter - 1) * dilation + 1);
    return extent < 1 || room < 0 ? 0 : room / stride + 1;
}

class Img2Col : BlockOp {
public:
    Img2Col(const ConvData& map, Line line)
        : BlockOp(Pipe::MTE1, line, "img2col"),
          map_(map),
          settings_(map.settings),
          across_(window_count(settings_.map_width, settings_.padding[kLeft] + settings_.padding[kRight],
                               settings_.filter_width, settings_.stride_across, settings_.dilation_across)),
          positions_(across_ * window_count(settings_.map_height, settings_.padding[kTop] + settings_.padding[kBottom],
                                            settings_.filter_height, settings_.stride_down, settings_.dilation_down)),
          per_line_(kLineBytes / size_of(map.type)),
          panels_(settings_.channels / per_line_ * settings_.filter_height * settings_.filter_width) {}

    void run(const TileData& left, int64_t first_row, int64_t first_column) {
        const Extent extent = Frame(left, line).valid;
        if (!extent.lines || !extent.depth) return;
        const int64_t first_panel = first_column / per_line_, panels = divide_up(extent.depth, per_line_);
        check_part(first_row, extent.lines, first_panel + panels);
        check_packing(map_, line);
        const int64_t pitch = settings_.target_boxes * kBoxLines, bytes = extent.lines * kLineBytes;
        note_pitch(*this, left, pitch);
        uint8_t* data = buffer(bytes);
        Mark* marks = buffer(bytes);
        for (int64_t panel = 0; panel < panels; ++panel) {
            std::memset(marks, 0, bytes);
            for (int64_t row = 0; row < extent.lines; ++row)
                fill_line(data + row * kLineBytes, marks + row * kLineBytes, first_row + row, first_panel + panel);
            const bool has_marks = checking() && std::any_of(marks, marks + bytes, [](Mark mark) { return mark; });
            write(left.address + panel * pitch * kLineBytes, bytes, data, has_marks ? marks : nullptr);
        }
    }

private:
    enum Side { kLeft, kRight, kTop, kBottom };

    // The rule for the rows is that of mExtension in asc-devkit's manual of LoadData.
    void check_part(int64_t first_row, int64_t rows, int64_t end_panel) const {
        const bool reaches_last_box = first_row + rows > (positions_ - 1) / kBoxLines * kBoxLines;
        if (first_row < positions_ && end_panel <= panels_ && (rows % kBoxLines == 0 || reaches_last_box)) return;
        warn("shape-mismatch", line, [&] {
            return Details{format("this img2col takes %ld rows from row %ld, up to column %ld, of a [%ld, %ld] matrix",
                                  rows, first_row, end_panel * per_line_, positions_, panels_ * per_line_),
                           "narrow the Left tile with pl.set_validshape to what is left of the matrix; only its last "
                           "part can have rows that are no multiple of 16"};
        });
    }

    void fill_line(uint8_t* data, Mark* marks, int64_t position, int64_t panel) {
        if (position >= positions_ || panel >= panels_) {
            std::memset(data, 0xFF, kLineBytes);
            if (checking()) std::memset(marks, undefined(line, "rows of img2col past the last window"), kLineBytes);
            return;
        }
        const int64_t filter_column = panel % settings_.filter_width;
        const int64_t filter_row = panel / settings_.filter_width % settings_.filter_height;
        const int64_t map_panel = panel / settings_.filter_width / settings_.filter_height;
        const int64_t y =
            position / across_ * settings_.stride_down + filter_row * settings_.dilation_down - settings_.padding[kTop];
        const int64_t x = position % across_ * settings_.stride_across + filter_column * settings_.dilation_across -
                          settings_.padding[kLeft];
        if (y < 0 || y >= settings_.map_height || x < 0 || x >= settings_.map_width) {
            const int size = size_of(map_.type);
            for (int at = 0; at < kLineBytes; at += size) std::memcpy(data + at, &settings_.pad_bits, size);
            return;
        }
        const int64_t index = (map_panel * settings_.map_height + y) * settings_.map_width + x;
        const Bytes found = peek(map_.address + index * kLineBytes, kLineBytes);
        std::memcpy(data, found.data, kLineBytes);
        if (found.marks) std::memcpy(marks, found.marks, kLineBytes);
    }

    const ConvData& map_;
    const WindowSettings& settings_;
    const int64_t across_, positions_;  // of the output
    const int64_t per_line_, panels_;
};

}  // namespace

void img2col(const TileData& left, const ConvData& map, int64_t first_row, int64_t first_column, Line line) {
    MODEL_ISSUE(Pipe::MTE1);
    if (events::is_listening) {
        using namespace events;
        report(Category::Transfer, Pipe::MTE1, "TIMG2COL", line, writes(left), static_cast<const TileData&>(map),
               number("rows", left.valid_rows), number("row_bytes", bytes_of(left.type, left.valid_cols)));
    }
    Img2Col(map, line).run(left, first_row, first_column);
}

// Weights lie as a ZN matrix does, and PTO packs the target whatever its type says.
void move_weights(const TileData& right, const ConvData& weights, uint16_t row, uint16_t col, Line line) {
    MODEL_ISSUE(Pipe::MTE1);
    check_packing(weights, line);
    TileData matrix = weights, packed = right;
    matrix.boxes = pto::SLayout::ColMajor;
    matrix.valid_rows = matrix.rows = int32_t(weights.shape[0] * weights.shape[3]);
    matrix.valid_cols = matrix.cols = int32_t(weights.shape[1] * kBoxLines);
    packed.compact = pto::CompactMode::Normal;
    move_tile(packed, matrix, {Placement::kExtract, row, col}, {}, line);
}

}  // namespace model

void pto::TLOAD(model::ConvData& tile, model::TensorData& tensor, model::Line line) {
    using namespace model;
    MODEL_ISSUE(Pipe::MTE2);
    const Volume volume(tensor);
    if (volume.is_empty()) return;
    if (events::is_listening) report_panel_load(tile, tensor, line);
    note_packing(tile, line);
    PanelLoad load(tile, tensor, line);
    if (is_feature_map(tile)) return load.feature_map();
    load.weights();
}
