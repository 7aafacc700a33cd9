// Launches kernels that `pypto-pro build` has compiled. A program is the same for the CPU target and for the NPU.
// Each library has a copy of this file, so `#pragma once` would not do for a program that uses two.
#ifndef PYPTO_PRO_LAUNCH_H
#define PYPTO_PRO_LAUNCH_H

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace pypto_pro {

// A line of the kernel's Python source.
struct Place {
    std::string file;
    int line = 0, column = 0;  // both from 1
    std::string text;
};

// A further place that is involved in a finding.
struct Note {
    Place place;
    std::string message;
};

struct Finding {
    std::string kind;  // such as "race" or "launch-shape"
    bool is_error = true;
    Place place;
    std::string message, help;
    std::vector<Note> notes;
    int64_t count = 1;  // how often it happened in the launch

    // `file.py:LINE:COLUMN: error[kind]: ...`, with the source lines.
    std::string str() const;
};

// A launch was refused, or the kernel failed. what() has the text of all the findings.
class Error : public std::runtime_error {
public:
    explicit Error(std::vector<Finding> errors);
    std::vector<Finding> findings;
};

// How much the CPU target checks. kDefault follows PYPTO_PRO_MODE, and without it is kChecked.
enum class Mode { kDefault, kFast, kChecked, kStrict };

// A number of blocks alone will do as a Launch.
struct Launch {
    Launch(int64_t blocks = 1, void* stream = nullptr) : blocks(blocks), stream(stream) {}

    int64_t blocks;
    void* stream;  // an aclrtStream, on the NPU

    // The rest is for the CPU target.
    Mode mode = Mode::kDefault;
    int threads = 0;                                 // of the host, at most; 0 chooses as Python does
    std::function<void(const Finding&)> on_warning;  // if empty, warnings go to stderr
};

// What a pointer points to. By default, bytes.
struct Element {
    size_t bytes = 1;
    bool is_float = false;
};

// The argument for a pl.Ptr. A pointer to numbers wider than a byte must be of the declared type.
// On the CPU target, a kernel cannot write through a pointer to const.
struct Buffer {
    Buffer(std::nullptr_t) {}
    Buffer(void* data, size_t bytes) : data(data), bytes(bytes), writable(true) {}
    Buffer(const void* data, size_t bytes) : data(data), bytes(bytes) {}
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
    Buffer(T* data, size_t bytes)
        : data(data), bytes(bytes), writable(!std::is_const_v<T>), element{sizeof(T), std::is_floating_point_v<T>} {}

    const void* data = nullptr;
    size_t bytes = 0;
    bool writable = false;
    Element element;
};

// The argument for an integer parameter of type T. It keeps the caller's value, which is refused if T cannot hold it.
template <typename T>
struct Integer {
    template <typename U, typename Value = decltype(+std::declval<const U&>()),
              typename = std::enable_if_t<std::is_integral_v<Value> && sizeof(Value) <= sizeof(uint64_t)>>
    Integer(const U& value)
        : bits(static_cast<uint64_t>(+value)), is_negative(std::is_signed_v<Value> && static_cast<int64_t>(bits) < 0) {}

    uint64_t bits;
    bool is_negative;
};

// The size of an axis. Braces would refuse to narrow a size_t to an int64_t.
struct Extent {
    template <typename T, typename = std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>>>
    Extent(T size) : size(static_cast<int64_t>(size)) {}
    operator int64_t() const { return size; }

    int64_t size;
};

// The argument for a pl.Tensor: contiguous elements and their shape. nullptr is Python's None.
template <typename T>
struct Tensor {
    Tensor(std::nullptr_t) {}
    Tensor(T* data, std::vector<int64_t> shape) : data(data), shape(std::move(shape)), writable(true) {}
    Tensor(const T* data, std::vector<int64_t> shape) : data(data), shape(std::move(shape)) {}
    Tensor(T* data, std::initializer_list<Extent> shape) : Tensor(data, sizes(shape)) {}
    Tensor(const T* data, std::initializer_list<Extent> shape) : Tensor(data, sizes(shape)) {}

    const T* data = nullptr;
    std::vector<int64_t> shape;
    bool writable = false;

private:
    static std::vector<int64_t> sizes(std::initializer_list<Extent> shape) { return {shape.begin(), shape.end()}; }
};

// The argument for a tiling class: the struct itself, or on_device(a copy of it).
template <typename T>
struct TilingData {
    TilingData(const T& tiling) : data(&tiling) {}
    // The kernel reads that copy in whole blocks of 32 bytes, so allocate 32 more than sizeof(T).
    static TilingData on_device(const void* copy) { return TilingData(copy, true); }

    const void* data;
    bool is_on_device = false;

private:
    TilingData(const void* data, bool is_on_device) : data(data), is_on_device(is_on_device) {}
};

// What follows is for the generated functions.
namespace detail {

struct Argument {
    uint64_t value;  // an address, or a scalar's bits
    size_t bytes = 0;
    bool writable = false, needs_upload = false;
    const std::vector<int64_t>* shape = nullptr;
    Element element = {};
    bool is_negative = false;
};

inline Argument argument(const Buffer& buffer) {
    return {reinterpret_cast<uintptr_t>(buffer.data), buffer.bytes, buffer.writable, false, nullptr, buffer.element};
}

template <typename T>
Argument argument(const Tensor<T>& tensor) {
    return {reinterpret_cast<uintptr_t>(tensor.data), sizeof(T), tensor.writable, false, &tensor.shape};
}

template <typename T>
Argument argument(const TilingData<T>& tiling) {
    return {reinterpret_cast<uintptr_t>(tiling.data), sizeof(T), false, !tiling.is_on_device};
}

template <typename T>
Argument argument(Integer<T> scalar) {
    Argument result = {scalar.bits};
    result.is_negative = scalar.is_negative;
    return result;
}

inline Argument argument(float scalar) {
    uint32_t bits;
    std::memcpy(&bits, &scalar, sizeof bits);
    return {bits};
}

template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
Argument argument(T scalar) {
    return {static_cast<uint64_t>(scalar)};
}

}  // namespace detail
}  // namespace pypto_pro
#pragma GCC visibility pop
#endif
