"""The `autotune` decorator and the kernels that it makes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.annotations import Ptr, Tensor
from pypto_pro.core.chips import current_chip
from pypto_pro.core.diagnostics import calling_line, did_you_mean, listing
from pypto_pro.core.marks import builtin
from pypto_pro.runtime import arrays
from pypto_pro.runtime.jit import Kernel, launch_function, observers
from pypto_pro.runtime.options import Constants, bad_option
from pypto_pro.runtime.simt_launch import Geometry
from pypto_pro.runtime.specialization import Specialization
from pypto_pro.tuning.config import Config, as_config

if TYPE_CHECKING:
    from pypto_pro.tuning.trials import Choice

Grid = Callable[[dict[str, Any]], Any]
"""Gives the block count from all the arguments by name, the configuration's included."""

_TRITON_OPTIONS = {
    "reset_to_zero": "leave it out: trials run on copies, and change no argument",
    "restore_value": "leave it out: trials run on copies, and change no argument",
    "prune_configs_by": "those that do not fit are skipped; leave any others out of the list",
    "cache_results": "leave it out: choices are always kept in the build cache",
}


@dataclass(frozen=True)
class Request:
    """A launch, but for what a configuration adds."""

    stream: Any
    blocks: int | Grid | Geometry | None
    constants: Constants
    values: Sequence[Any]
    constexprs: Mapping[str, Any]


class Autotuned(Kernel):
    """A kernel that chooses its configuration at the first launch with each key."""

    def __init__(self, kernel: Kernel, configs: Iterable[object], key: Sequence[str] | None):
        super().__init__(vars(kernel)["__wrapped__"], kernel.signature, kernel.options)
        self.untuned = kernel
        self.configs = [as_config(each, self.__name__, self.binder.constexprs) for each in configs]
        if not self.configs:
            raise bad_option("autotune needs at least one configuration")
        self.tuned = tuple(dict.fromkeys(name for config in self.configs for name in config.kwargs))
        self.chooses_blocks = any(config.blocks is not None for config in self.configs)
        self._check_defaults()
        self._key = self._checked_key(key)
        self._choices: dict[Hashable, Choice] = {}
        self.best_config: Config | None = None
        """That of the latest launch."""
        self.configs_timings: Mapping[Config, float] = {}
        """The microseconds, estimated or measured, by which it was chosen. Those that were skipped are absent."""

    def __getitem__(self, item: Any) -> Callable[..., None]:
        """The block count may also be None, or a function of the arguments."""
        stream, blocks, *choices = item if isinstance(item, tuple) and len(item) > 1 else (None, item)
        if blocks is not None and not callable(blocks):
            return super().__getitem__(item)
        stream, _, constants = self.options.subscript(self.__name__, (stream, 1, *choices))
        return functools.partial(launch_function(), self, stream, blocks, constants)

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        if self.options.max_threads and self.chooses_blocks:  # other SIMT kernels need their brackets
            self[None](*args, **kwargs)
        else:
            super().__call__(*args, **kwargs)

    def example_constexprs(self) -> Mapping[str, Any]:
        return self.configs[0].kwargs

    def blocks_for(self, request: Request, config: Config) -> int | Geometry | None:
        """None leaves the count to the kernel, as in a launch without brackets."""
        if not callable(request.blocks):
            return config.blocks or request.blocks
        constexprs = self.binder.specialization({**request.constexprs, **config.kwargs}, {}).constexprs
        count = request.blocks({**dict(zip(self.binder.declared, request.values, strict=True)), **constexprs})
        if isinstance(count, tuple) and len(count) == 1:  # Triton's grid
            (count,) = count
        return self.options.checked_blocks(self.__name__, count)

    def _bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Sequence[Any], Mapping[str, Any]]:
        by_position = list(self.signature.python.parameters)[: len(args)]
        self._refuse_tuned([*by_position, *kwargs])
        values, constexprs = self.binder.bind(args, {**kwargs, **dict.fromkeys(self.tuned)})
        return values, {name: value for name, value in constexprs.items() if name not in self.tuned}

    def _run(
        self,
        stream: Any,
        blocks: int | Grid | Geometry | None,
        constants: Constants,
        values: Sequence[Any],
        check_writes: Callable[[frozenset[str]], None] | None,
        constexprs: Mapping[str, Any] | None,
    ) -> None:
        request = Request(stream, blocks, constants, values, constexprs or {})
        self._refuse_tuned(request.constexprs)
        if self.chooses_blocks and blocks is not None:
            raise self._conflict("the block count", "launch it without brackets, or as kernel[stream, None](...)")
        key = self._key_of(request)
        choice = self._choices.get(key)
        if choice is None or not choice.is_current():
            from pypto_pro.tuning import trials  # late: it imports the compiler and the launchers

            choice = self._choices[key] = trials.choose(self, request)
        config = choice.config
        self.best_config, self.configs_timings = config, choice.microseconds
        chosen = {**request.constexprs, **config.kwargs}
        super()._run(stream, self.blocks_for(request, config), constants, values, check_writes, chosen)

    def _key_of(self, request: Request) -> Hashable:
        """What `key` names, and all else that compiles another variant or chooses another target."""
        binder, values = self.binder, request.values
        shapes, _ = binder.shapes(values)
        given = binder.specialization({**request.constexprs, **self.configs[0].kwargs}, {})
        named = dict(zip(binder.declared, values, strict=True))
        for each in binder.named_axes:
            if values[each.position] is not None:
                named.setdefault(each.dim.name, values[each.position].shape[each.axis])
        keyed = tuple(_key_entry(named.get(name)) for name in self._key)
        kinds = tuple((each.dtype, getattr(each, "device", None)) for each in values if arrays.library_of(each))
        blocks = None if callable(request.blocks) else request.blocks
        return keyed, kinds, shapes, request.constants, Specialization(given.constexprs), blocks, current_chip()

    def _checked_key(self, key: Sequence[str] | None) -> tuple[str, ...]:
        declared = self.binder.declared
        if key is None:
            return tuple(name for name in declared if isinstance(declared[name], Tensor | Ptr))
        if isinstance(key, str) or not isinstance(key, Sequence):
            raise bad_option(f"key must be a list of names, not {key!r}")
        untuned = [name for name in self.binder.constexprs if name not in self.tuned]
        known = [*declared, *untuned, *(each.dim.name for each in self.binder.named_axes)]
        for name in key:
            if name in self.tuned:
                raise bad_option(f"key names {name}, which the configurations choose", "leave it out")
            if name not in known:
                advice = did_you_mean(str(name), known) or f"it can name {listing(known)}"
                raise bad_option(f"key names {name}, which is no parameter or pl.Dim of {self.__name__}", advice)
        return tuple(key)

    def _check_defaults(self) -> None:
        for name in self.tuned:
            parameter = self.binder.constexprs[name]
            for config in self.configs:
                if name not in config.kwargs and parameter.default is parameter.empty:
                    raise bad_option(
                        f"{config!r} has no value for {name}", "give it one, or give the parameter a default"
                    )

    def _refuse_tuned(self, given: Iterable[str]) -> None:
        for name in given:
            if name in self.tuned:
                raise self._conflict(name, f"leave it out, or launch {self.__name__}.untuned")

    def _conflict(self, what: str, advice: str) -> PyptoProError:
        message = f"the configurations of {self.__name__} choose {what}, so a launch cannot give it"
        return error("launch-value", calling_line(), message, advice)


def _key_entry(value: Any) -> Hashable:
    if arrays.library_of(value):
        return tuple(value.shape)
    if hasattr(value, "__dict__"):  # a tiling object, which may be changed in place
        return repr(vars(value))
    return repr(value)


def without_untuned(kernels: Sequence[Kernel]) -> list[Kernel]:
    """Two decorators make two kernels of one function. This leaves out those that `autotune` has wrapped."""
    wrapped = {kernel.untuned for kernel in kernels if isinstance(kernel, Autotuned)}
    return [kernel for kernel in kernels if kernel not in wrapped]


@builtin
def autotune(
    configs: Iterable[Config | Mapping[str, Any]], key: Sequence[str] | None = None, **unknown: Any
) -> Callable[[Kernel], Autotuned]:
    """Above `@pl.jit`: launch the kernel with the fastest of `configs`.

    The CPU target goes by the estimate, and an NPU by measuring. Trials run on copies of the arguments. They are
    made again for each new value of what `key` names: a scalar parameter, a `pl.Dim`, or a tensor, for its shape.
    By default that is every tensor.
    """
    for word in unknown:
        raise bad_option(f"autotune has no option {word}", _TRITON_OPTIONS.get(word, "it takes configs and key"))
    if isinstance(configs, Mapping | str) or not isinstance(configs, Iterable):
        advice = 'write @pl.autotune(configs=[{"SIZE": 1024}, {"SIZE": 4096}])'
        raise bad_option(f"configs must be a list of configurations, not {configs!r}", advice)
    listed = list(configs)

    def decorate(kernel: Kernel) -> Autotuned:
        if not isinstance(kernel, Kernel):
            raise bad_option(f"autotune takes a kernel, not {kernel!r}", "put @pl.autotune above @pl.jit")
        if isinstance(kernel, Autotuned):
            raise bad_option(f"{kernel.__name__} is autotuned already", f"tune {kernel.__name__}.untuned")
        tuned = Autotuned(kernel, listed, key)
        for observer in observers:
            observer(tuned)
        return tuned

    return decorate
