// Reads the JSON that the model of the chip answers with. It trusts that text, which has only whole numbers.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#pragma GCC visibility push(hidden)
namespace pypto_pro::detail {

struct Json {
    std::string name;  // as a member of an object
    std::string text;
    int64_t number = 0;
    std::vector<Json> items;

    const Json& operator[](const char* member) const {
        static const Json absent;
        for (const Json& item : items) {
            if (item.name == member) return item;
        }
        return absent;
    }
};

// The model escapes only single bytes, and each as \u00XX.
inline std::string read_string(const char*& next) {
    std::string text;
    for (++next; *next != '"'; next += *next == '\\' ? 6 : 1) {
        text += *next == '\\' ? char(std::stoi(std::string(next + 2, 4), nullptr, 16)) : *next;
    }
    ++next;
    return text;
}

inline Json read_json(const char*& next) {
    Json value;
    if (*next == '"') {
        value.text = read_string(next);
    } else if (*next == '[' || *next == '{') {
        const bool is_object = *next++ == '{';
        while (*next != ']' && *next != '}') {
            const std::string name = is_object ? read_string(next) : "";
            value.items.push_back(read_json(next += is_object));
            value.items.back().name = name;
            next += *next == ',';
        }
        ++next;
    } else {
        value.number = std::strtoll(next, const_cast<char**>(&next), 10);
    }
    return value;
}

}  // namespace pypto_pro::detail
#pragma GCC visibility pop
