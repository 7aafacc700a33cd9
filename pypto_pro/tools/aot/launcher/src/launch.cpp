// The part of a launch that is the same for both targets.
#include "launch.h"

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <sstream>
#include <string_view>

namespace pypto_pro {
namespace {

constexpr int64_t kMaxBlocks = 65535;
constexpr char kKeepTogether[] = "keep all the files of a target's lib folder together";

std::string where(const Place& place) {
    return place.file + ":" + std::to_string(place.line) + ":" + std::to_string(place.column);
}

std::string quote(const Place& place) { return "\n " + std::to_string(place.line) + " | " + place.text; }

std::string describe(const std::vector<Finding>& findings) {
    std::string text;
    for (const Finding& finding : findings) text += (text.empty() ? "" : "\n\n") + finding.str();
    return text;
}

std::string describe(const std::vector<int64_t>& shape, const char* dynamic) {
    std::string text;
    for (int64_t size : shape) {
        text += (text.empty() ? "" : ", ") + (size == detail::kDynamic ? dynamic : std::to_string(size));
    }
    return "[" + text + "]";
}

std::string find_folder() {
    Dl_info library;
    if (!dladdr(reinterpret_cast<void*>(find_folder), &library)) return "";
    char* resolved = realpath(library.dli_fname, nullptr);
    const std::string path = resolved ? resolved : library.dli_fname;
    std::free(resolved);
    return path.substr(0, path.rfind('/') + 1);
}

// Found as this library is loaded, because the program may change its working folder.
const std::string& folder() {
    static const std::string path = find_folder();
    return path;
}
[[gnu::constructor]] void remember_folder() { folder(); }

}  // namespace

std::string Finding::str() const {
    std::string text = where(place) + (is_error ? ": error[" : ": warning[") + kind + "]: " + message;
    if (count > 1) text += " (" + std::to_string(count) + " times)";
    text += quote(place);
    for (const Note& note : notes) text += "\n note: " + where(note.place) + ": " + note.message + quote(note.place);
    std::istringstream lines(help);
    for (std::string line; std::getline(lines, line);) text += "\n help: " + line;
    return text;
}

Error::Error(std::vector<Finding> errors) : std::runtime_error(describe(errors)), findings(std::move(errors)) {}

namespace detail {
namespace {

const Variant& choose(const Kernel& kernel, uint64_t key) {
    for (const Variant* variant : kernel.variants) {
        if (variant->key == key) return *variant;
    }
    const std::string name = kernel.name;
    kernel.variants[0]->refuse("launch-value",
                               key == UINT64_MAX ? "the tiling key of " + name + " is not valid"
                                                 : name + " was not built for the tiling key " + std::to_string(key),
                               "the key's header lists the valid keys, and `--key` builds only some of them");
}

// An NZ tensor is padded to whole boxes, of 16 rows by 32 bytes.
int64_t padding(const Parameter& parameter, size_t axis, int64_t extent, int64_t element_bytes) {
    const size_t rank = parameter.shape.size();
    if (!parameter.is_nz || axis + 2 < rank) return 0;
    const int64_t box = axis + 1 < rank ? 16 : 32 / element_bytes;
    return (box - extent % box) % box;
}

// Turns the size of an element into that of the tensor. Returns false if the shape does not fit.
bool measure(const Parameter& parameter, Argument& tensor) {
    const std::vector<int64_t>& declared = parameter.shape;
    const std::vector<int64_t>& shape = *tensor.shape;
    if (shape.size() != declared.size()) return false;
    int64_t bytes = tensor.bytes;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        const bool fits = declared[axis] == kDynamic ? shape[axis] > 0 : shape[axis] == declared[axis];
        if (!fits) return false;
        const uint64_t stored = uint64_t(shape[axis]) + padding(parameter, axis, shape[axis], tensor.bytes);
        if (__builtin_mul_overflow(bytes, stored, &bytes)) return false;
    }
    tensor.bytes = bytes;
    return true;
}

bool holds(const DataType& dtype, const Argument& integer) {
    const bool is_signed = dtype.family == DataType::kSigned;
    const uint64_t greatest = UINT64_MAX >> (64 - 8 * dtype.bytes + is_signed);
    if (!integer.is_negative) return integer.value <= greatest;
    return is_signed && ~integer.value <= greatest;
}

// C++17 has no narrow floats, so those may come as integers.
bool points_to(const DataType& dtype, const Element& element) {
    if (element.bytes == 1) return true;
    if (element.bytes != dtype.bytes) return false;
    const bool is_float = dtype.family == DataType::kFloat;
    return element.is_float == is_float || (is_float && dtype.bytes < sizeof(float));
}

void check(const Kernel& kernel, const Variant& variant, const Parameter& parameter, Argument& argument) {
    const auto subject = [&] { return "argument " + std::string(parameter.name) + " of " + kernel.name; };
    const DataType& dtype = parameter.dtype;
    if (parameter.kind == Parameter::kScalar) {
        if (parameter.takes_unsigned_bits && argument.value <= UINT32_MAX) {
            argument.value = int32_t(argument.value);
        } else if (dtype.name && !holds(dtype, argument)) {
            const std::string value =
                argument.is_negative ? std::to_string(int64_t(argument.value)) : std::to_string(argument.value);
            variant.refuse("launch-value", subject() + " is " + value + ", which " + dtype.name + " cannot hold");
        }
    } else if (!argument.value) {
        if (!parameter.may_be_null) variant.refuse("launch-value", subject() + " cannot be null");
        argument.bytes = 0;
    } else if (dtype.name && !points_to(dtype, argument.element)) {
        const std::string given =
            std::to_string(8 * argument.element.bytes) + (argument.element.is_float ? "-bit floats" : "-bit integers");
        variant.refuse("launch-type", subject() + " points to " + given + ", but was built for " + dtype.name,
                       "convert them; if their bytes are meant to be read as they are, pass a void*");
    } else if (parameter.kind == Parameter::kTensor && !measure(parameter, argument)) {
        variant.refuse("launch-shape", subject() + " has shape " + describe(*argument.shape, "-1"),
                       "it was built for " + describe(parameter.shape, "DYNAMIC") + ", with no empty axis");
    }
}

// Axes of one name must agree, and not exceed their max. The ranks have been checked.
void check_named_axes(const Kernel& kernel, const Variant& variant, const std::vector<Argument>& arguments) {
    const auto size_of = [&](const NamedAxis& each) { return (*arguments[each.parameter].shape)[each.axis]; };
    const auto name_of = [&](const NamedAxis& each) { return std::string(kernel.parameters[each.parameter].name); };
    const auto place_of = [&](const NamedAxis& each) {
        return std::to_string(size_of(each)) + " on axis " + std::to_string(each.axis);
    };
    std::map<std::string_view, const NamedAxis*> first_axes;
    for (const NamedAxis& each : kernel.named_axes) {
        if (!arguments[each.parameter].value) continue;
        const NamedAxis& first = *first_axes.emplace(each.name, &each).first->second;
        std::string rule;
        if (size_of(each) != size_of(first)) {
            rule = "argument " + name_of(first) + " has " + place_of(first);
        } else if (size_of(each) > each.max) {
            rule = "its max is " + std::to_string(each.max);
        } else {
            continue;
        }
        const std::string subject = "argument " + name_of(each) + " of " + kernel.name;
        variant.refuse("launch-shape", subject + " has " + each.name + " = " + place_of(each) + ", but " + rule);
    }
}

}  // namespace

const Origin& Variant::origin(int cpp_line) const {
    const Origin* found = origins;
    while (found->cpp_line && found->cpp_line != cpp_line) ++found;
    return *found;
}

Place Variant::place(int cpp_line) const {
    const Origin& from = origin(cpp_line);
    return {from.file, from.line, from.column, from.text};
}

void* Variant::open(const char* file) const {
    // The variants of a kernel have the same symbols, so each stays local.
    void* handle = dlopen((folder() + file).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle) refuse("toolchain", std::string("cannot load ") + dlerror(), kKeepTogether);
    return handle;
}

void* Variant::load(const char* symbol) const {
    if (void* known = entry) return known;
    void* found = dlsym(open(library), symbol);
    if (!found) refuse("toolchain", folder() + library + " was not built for this target", kKeepTogether);
    return entry = found;
}

void Variant::refuse(const char* kind, std::string message, std::string help) const {
    throw Error({Finding{kind, true, place(0), std::move(message), std::move(help), {}}});
}

void run(const Kernel& kernel, const Launch& launch, uint64_t key, std::vector<Argument> arguments) {
    const Variant& variant = choose(kernel, key);
    if (launch.blocks < 1 || launch.blocks > kMaxBlocks) {
        variant.refuse("launch-value", "the block count must be in [1, " + std::to_string(kMaxBlocks) + "], not " +
                                           std::to_string(launch.blocks));
    }
    for (size_t i = 0; i < kernel.parameters.size(); ++i) {
        const Parameter& parameter = kernel.parameters[i];
        check(kernel, variant, parameter, arguments[i]);
        for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
            if (parameter.shape[axis] != kDynamic) continue;
            arguments.push_back(argument(arguments[i].value ? (*arguments[i].shape)[axis] : 0));
        }
    }
    check_named_axes(kernel, variant, arguments);
    start(kernel, variant, launch, arguments);
}

}  // namespace detail
}  // namespace pypto_pro
