"""Turns signatures.txt into C++ declarations."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

ELEMENTS = {
    "s8": "int8_t", "u8": "uint8_t", "s16": "int16_t", "u16": "uint16_t", "s32": "int32_t", "u32": "uint32_t",
    "s64": "int64_t", "u64": "uint64_t", "2xvl_s64": "int64_t", "2xvl_u64": "uint64_t",
    "f16": "half", "f32": "float", "bf16": "bfloat16_t", "hif8": "hifloat8_t", "s4x2": "int4x2_t",
    "f8e4m3": "float8_e4m3_t", "f8e5m2": "float8_e5m2_t", "f8e8m0": "float8_e8m0_t",
    "f4e2m1x2": "float4_e2m1x2_t", "f4e1m2x2": "float4_e1m2x2_t",
}  # fmt: skip
FIXED = {
    "M": "vector_bool", "A": "vector_address", "U": "vector_align", "": "void",
    "i16": "int16_t", "u16": "uint16_t", "i32": "int32_t", "u32": "uint32_t",
}  # fmt: skip
ENTRY = re.compile(r"(.+?) \((.*)\)(?: -> (\w))?(?: : (.+))?")


@dataclass(frozen=True)
class Tags:
    """A parameter that takes one of some tags, each of which has a type of its own."""

    allowed: list[str]
    optional: bool


@dataclass(frozen=True)
class Overload:
    name: str
    result: str
    parameters: list[str | Tags]

    def declaration(self):
        template, parameters, checks = [], [], []
        for i, parameter in enumerate(self.parameters, 1):
            if isinstance(parameter, str):
                parameters.append(parameter)
                continue
            template.append(f"class T{i}" + (f" = Tag_{parameter.allowed[0]}" if parameter.optional else ""))
            parameters.append(f"T{i}" + (" = {}" if parameter.optional else ""))
            test = " || ".join(f"__is_same(T{i}, Tag_{tag})" for tag in parameter.allowed)
            message = f"{self.name}: argument {i} must be one of {' '.join(parameter.allowed)}"
            checks.append(f'static_assert(bool({test}), "{message}");')
        head = f"{self.result} {self.name}({', '.join(parameters)})"
        if not template:
            return f"{head};"
        return f"template <{', '.join(template)}> {head} {{ {' '.join(checks)} return {self.result}(); }}"


def declarations():
    tagged = (p for overload in OVERLOADS for p in overload.parameters if isinstance(p, Tags))
    tags = sorted({tag for parameter in tagged for tag in parameter.allowed})
    lines = [f"struct Tag_{tag} {{}}; constexpr Tag_{tag} {tag}{{}};" for tag in tags]
    return "\n".join(["#pragma clang system_header", *lines, *(overload.declaration() for overload in OVERLOADS), ""])


def _read(text):
    groups = {}
    for line in text.splitlines():
        if " = " in line and not line.startswith("#"):
            name, members = line.split(" = ")
            groups[name] = _expand(members.split(), groups)
        elif line and not line.startswith("#"):
            for entry in line.split(" ; "):
                yield from _overloads(entry, groups)


def _overloads(entry, groups):
    names, parameters, result, types = ENTRY.fullmatch(entry).groups("")
    spellings = [name for word in names.split() for name in _spellings(word)]
    for name, pair in itertools.product(spellings, _expand(types.split(), groups) or [""]):
        first, _, second = pair.partition("/")
        yield Overload(name, FIXED[result], [_parameter(p, first, second, groups) for p in parameters.split(", ") if p])


def _parameter(text, first, second, groups):
    word, reference = text.replace("&", ""), "&" * ("&" in text)
    if word in FIXED:
        return FIXED[word] + reference
    if word in ("V", "W") or word.startswith("V."):
        return "vector_" + {"V": first, "W": second}.get(word, word[2:]) + reference
    if word in ("*", "*W"):
        return f"__ubuf__ {ELEMENTS[first if word == '*' else second]}*{reference}"
    if word == "S":
        return ELEMENTS[first]
    return Tags(_expand(word.strip("[]").split("|"), groups), optional=word.startswith("["))


def _spellings(word):
    """`p{a,b}` is `pa` and `pb`."""
    parts = [part.split(",") if i % 2 else [part] for i, part in enumerate(re.split(r"[{}]", word))]
    return ["".join(choice) for choice in itertools.product(*parts)]


def _expand(words, groups):
    return [member for word in words for member in groups.get(word, [word])]


OVERLOADS = list(_read(Path(__file__).with_name("signatures.txt").read_text()))
