"""Matches a call's arguments to a signature, with an error on the argument at fault."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, Signature
from typing import Any

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import Span, did_you_mean, listing

_FORMER_KEYWORDS = {
    "pre_quant_scalar": ("scale", "write scale=, with the factor itself and not its bits, as in scale=0.5"),
    "fp_tile": ("scale", "give the Scaling tile as scale="),
    "is_transpose": ("order", "to transpose, reverse the tensor's axes in order=, as in order=[1, 0]"),
    "src_ub": ("src", "write src="),
}
"""Those that upstream has dropped, each with the parameter that took its place."""


@dataclass(slots=True)
class Argument:
    value: Any
    span: Span


def bind(
    name: str,
    signature: Signature,
    span: Span,
    positional: Sequence[Argument],
    keywords: Mapping[str, Argument],
    aliases: Mapping[str, str] | None = None,
) -> dict[str, Argument]:
    """An argument for every parameter, in the signature's order. Any named parameter may be given by keyword."""
    parameters = signature.parameters
    rest = next((p.name for p in parameters.values() if p.kind is Parameter.VAR_POSITIONAL), None)
    extra = next((p.name for p in parameters.values() if p.kind is Parameter.VAR_KEYWORD), None)
    slots = [p.name for p in parameters.values() if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    bound = dict(zip(slots, positional, strict=False))
    surplus = positional[len(slots) :]
    if rest:
        bound[rest] = Argument(tuple(argument.value for argument in surplus), surplus[0].span if surplus else span)
    elif surplus:
        message = f"{name} takes at most {len(slots)} positional arguments, but {len(positional)} were given"
        raise error("bad-call", surplus[0].span, message, usage(name, signature))
    if extra:
        bound[extra] = Argument({}, span)
    for keyword, argument in keywords.items():
        parameter = keyword if keyword in parameters or not aliases else aliases.get(keyword, keyword)
        is_free = extra and parameter in bound and parameters[parameter].kind is Parameter.POSITIONAL_ONLY
        if parameter in parameters and parameter not in (rest, extra) and not is_free:
            if parameter in bound:
                raise error("bad-call", argument.span, f"{name} got two values for '{parameter}'")
            bound[parameter] = argument
        elif extra:
            bound[extra].value[keyword] = argument.value
        else:
            help = _todays_spelling(keyword, parameters) or did_you_mean(keyword, parameters) or usage(name, signature)
            raise error("bad-call", argument.span, f"{name} got an unexpected keyword argument '{keyword}'", help)
    missing = [f"'{p.name}'" for p in parameters.values() if p.name not in bound and p.default is p.empty]
    if missing:
        raise error("bad-call", span, f"{name} is missing {listing(missing, 'and')}", usage(name, signature))
    return {p.name: bound.get(p.name) or Argument(p.default, span) for p in parameters.values()}


def _todays_spelling(keyword: str, parameters: Mapping[str, Parameter]) -> str:
    successor, advice = _FORMER_KEYWORDS.get(keyword, ("", ""))
    return f"{keyword}= is from an earlier version of the language: {advice}" if successor in parameters else ""


def usage(name: str, signature: Signature) -> str:
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return f"the call is {name}{Signature(bare)}".replace(", /", "")
