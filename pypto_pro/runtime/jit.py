"""The `jit` decorator and the kernels that it makes."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from pypto_pro.core import cann
from pypto_pro.core.annotations import Tensor
from pypto_pro.core.diagnostics import Diagnostic, Span, calling_line, did_you_mean
from pypto_pro.core.marks import builtin
from pypto_pro.frontend.signature import Signature
from pypto_pro.frontend.source import capture, has_wrapper
from pypto_pro.frontend.variant import SimtShape, Variant
from pypto_pro.runtime import cores, locks, sanitizer_replay, simt_launch
from pypto_pro.runtime.arguments import Binder, Shape, compiled_shape
from pypto_pro.runtime.launch import DEFAULT_TIMEOUT, Argument, Launcher
from pypto_pro.runtime.options import Constants, Options, SkCap, bad_option
from pypto_pro.runtime.packing import Unfit
from pypto_pro.runtime.pipeline import PipelineConfig
from pypto_pro.runtime.platform import NpuArch
from pypto_pro.runtime.report import mistakes_among, report
from pypto_pro.runtime.report import mode as checking_mode
from pypto_pro.runtime.simt_launch import Geometry
from pypto_pro.runtime.specialization import UNSPECIALIZED, Specialization
from pypto_pro.runtime.tilingkey import TilingKeySchema
from pypto_pro.staging.guards import has_same_value

if TYPE_CHECKING:
    from pypto_pro.compiler import Compiled
    from pypto_pro.runtime.conversion import Converter

_AS_USUAL = contextlib.nullcontext()

observers: list[Callable[[Kernel], None]] = []
"""Each is called with every kernel that is defined."""


@dataclass
class _Built:
    """One variant of a kernel, and its launcher for each target that it has run on."""

    compiled: Compiled
    converter: Converter
    launchers: dict[str, Launcher] = field(default_factory=dict)

    @functools.cached_property
    def mistakes(self) -> tuple[Diagnostic, ...]:
        """Those that the compiler found. Being allowed or collected at one launch does not excuse the next."""
        return mistakes_among(self.compiled.warnings, self.compiled.source.span)

    def report_again(self) -> None:
        """The environment may ask for more than it did at the first launch."""
        source = self.compiled.source
        if source.cann_needs:
            cann.require_chosen(source.cann_needs, source.span)
        if self.mistakes:
            report(self.mistakes, source.span, once=True)


class Kernel:
    """Launch it as `kernel[stream, blocks](...)`, `kernel[blocks](...)` or `kernel(...)`."""

    __name__: str
    is_kernel = True
    tuned: tuple[str, ...] = ()
    """The constexpr parameters that `autotune` chooses."""
    chooses_blocks = False
    """Whether it chooses the block count too."""

    def __init__(self, function: Callable[..., Any], signature: Signature, options: Options):
        functools.update_wrapper(self, function)
        self.signature, self.options = signature, options
        self._enclosed = signature.definition.enclosed()
        self._built: dict[tuple[Constants, tuple[Shape, ...], Specialization, SimtShape | None], _Built] = {}

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"

    def __reduce__(self) -> str:
        # As a function is: pickled by name and never copied, so a module that holds one can be saved.
        return self.signature.definition.function.__qualname__

    def __getitem__(self, item: Any) -> Callable[..., None]:
        if self.options.max_threads:
            stream, geometry = simt_launch.subscript(self.__name__, item, self.options.max_threads)
            return functools.partial(launch_function(), self, stream, geometry, ())
        return functools.partial(launch_function(), self, *self.options.subscript(self.__name__, item))

    def __call__(self, /, *args: Any, **kwargs: Any) -> None:
        if self.options.max_threads:
            raise simt_launch.wrong_form(self.__name__)
        launch_function()(self, *self.options.without_brackets(self.__name__), *args, **kwargs)

    __iter__ = None  # or Python would iterate by subscripting

    @functools.cached_property
    def binder(self) -> Binder:
        return Binder(self.signature)

    def compile(
        self,
        constants: Constants,
        shapes: Sequence[Shape],
        specialization: Specialization = UNSPECIALIZED,
        simt: SimtShape | None = None,
    ) -> Compiled:
        """Compile one variant to C++, without building it."""
        compiled = self._translate(constants, shapes, specialization, simt)
        cann.require_chosen(compiled.source.cann_needs, compiled.source.span)
        if folder := os.environ.get("PYPTO_PRO_DUMP"):
            from pypto_pro.runtime.dump import dump

            dump(Path(folder), self.options.name or self.__name__, compiled)
        compiled = replace(compiled, warnings=(*self._check_definition(compiled.source.span), *compiled.warnings))
        report(compiled.warnings, compiled.source.span, once=True)
        self._enclosed = {}
        return compiled

    def _translate(
        self,
        constants: Constants,
        shapes: Sequence[Shape],
        specialization: Specialization,
        simt: SimtShape | None = None,
        *,
        for_debugger: bool = False,
    ) -> Compiled:
        # Late, like the launchers, so that the rest of this package is quick to import.
        from backend_cce.toolchain.dialects import chosen_dialect
        from pypto_pro import compiler

        definition, options = self.signature.definition, self.options
        options.check_arch(definition)
        preload = options.pipeline.counts if options.pipeline else None
        if options.max_threads and not simt:
            simt = SimtShape(options.max_threads, (options.max_threads, 1, 1))
        variant = Variant(
            self.binder.parameters(shapes, specialization),
            constants,
            bool(options.auto_mutex),
            preload,
            specialization.constexprs,
            specialization.dtypes,
            bool(options.sanitizer),
            simt,
            for_debugger,
            chosen_dialect(calling_line()).outlines_scopes,
        )
        with locks.compiler:
            compiled = compiler.compile_kernel(definition, variant)
        return replace(compiled, source=replace(compiled.source, schedule_mode=options.schedmode))

    def _check_definition(self, span: Span) -> Iterator[Diagnostic]:
        if has_wrapper(self):
            message = f"{self.__name__} is compiled without the decorator that stands under jit"
            advice = "remove the decorator, or put it on a function that launches the kernel"
            yield Diagnostic("ignored-decorator", span, message, advice, severity="warning")
        yield from self._rebound(span)

    def _rebound(self, span: Span) -> Iterator[Diagnostic]:
        """Upstream copies closure variables at decoration, so kernels made in a loop would differ in silence."""
        for name, now in self.signature.definition.enclosed().items():
            if not has_same_value(now, self._enclosed.get(name, now)):
                message = f"{name} was assigned again after {self.__name__} was defined, and the new value is used"
                advice = f"to keep the earlier one, define the kernel in a function that takes {name} as a parameter"
                yield Diagnostic("rebound-variable", span, message, advice, severity="warning")

    def compile_for(
        self,
        shapes: Mapping[str, tuple[int, ...] | None] | None = None,
        key: Mapping[str, Any] | None = None,
        dtypes: Mapping[str, Any] | None = None,
        constexprs: Mapping[str, Any] | None = None,
    ) -> Compiled:
        """The same from what a launch would supply. Only tensors with STATIC axes need a shape.

        `dtypes` are by parameter. A `pl.DTypeVar` that they leave open takes its first choice.
        """
        return self.compile(*self._example(shapes or {}, key or {}, dtypes or {}, constexprs or {}))

    def writes_for(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        key: Mapping[str, Any] | None,
        dtypes: Mapping[str, Any] | None,
        constexprs: Mapping[str, Any],
    ) -> frozenset[str]:
        """The parameters that such a launch may write. Mistakes and advice are left for the launch to report."""
        compiled = self._translate(*self._example(shapes, key or {}, dtypes or {}, constexprs))
        return self.binder.written(compiled.source)

    def _example(
        self,
        shapes: Mapping[str, tuple[int, ...] | None],
        key: Mapping[str, Any],
        dtypes: Mapping[str, Any],
        constexprs: Mapping[str, Any],
    ) -> tuple[Constants, list[Shape], Specialization]:
        compiled_shapes = self._example_shapes(shapes)
        aliases = self.options.datatype or {}
        aliased = {name: dtypes[name] for name in dtypes if name in aliases or name not in self.binder.dtype_variables}
        constants = self.options.constants(key, aliased)
        return (
            constants,
            compiled_shapes,
            self.binder.specialization({**self.example_constexprs(), **constexprs}, dtypes),
        )

    def _example_shapes(self, shapes: Mapping[str, tuple[int, ...] | None]) -> list[Shape]:
        compiled_shapes = []
        for name, declared in self.binder.declared.items():
            try:
                if isinstance(declared, Tensor):
                    compiled_shapes.append(compiled_shape(declared, shapes.get(name))[0])
            except Unfit as unfit:
                problem = unfit.problem if shapes.get(name) else "has STATIC axes, so its shape must be given"
                raise self.binder.refuse(unfit.kind, name, problem, unfit.help) from None
        return compiled_shapes

    def example_constexprs(self) -> Mapping[str, Any]:
        """Values for the tuned parameters, for compiling without a launch."""
        return {}

    def variants(self) -> list[Compiled]:
        """Those that have been launched."""
        return [built.compiled for built in self._built.values()]

    def chosen_for(self, compiled: Compiled) -> dict[str, object]:
        """The tiling key, dtypes and constexpr values of one of `variants`."""
        for (constants, _, specialization, _), built in self._built.items():
            if built.compiled is compiled:
                return {**dict(constants), **specialization.dtypes, **specialization.constexprs}
        return {}

    def run(
        self,
        stream: Any,
        blocks: int | Geometry | None,
        constants: Constants,
        values: Sequence[Any],
        check_writes: Callable[[frozenset[str]], None] | None = None,
        constexprs: Mapping[str, Any] | None = None,
    ) -> None:
        """Launch with one value for each run-time parameter.

        `check_writes` is first shown those that may be written. What `constexprs` leaves out takes its default.
        """
        if not self.options.sanitizer:
            self._run(stream, blocks, constants, values, check_writes, constexprs)
            return
        with sanitizer_replay.raising_findings():
            self._run(stream, blocks, constants, values, check_writes, constexprs)

    def _run(
        self,
        stream: Any,
        blocks: int | Geometry | None,
        constants: Constants,
        values: Sequence[Any],
        check_writes: Callable[[frozenset[str]], None] | None,
        constexprs: Mapping[str, Any] | None,
    ) -> None:
        shapes, extents = self.binder.shapes(values)
        specialization = self.binder.specialization(constexprs or {}, self.binder.dtypes_of(values))
        simt = None
        if max_threads := self.options.max_threads:
            blocks = simt_launch.as_geometry(blocks, max_threads)
            simt = blocks.compiled_shape(max_threads)
        variant = constants, shapes, specialization, simt
        built = self._built.get(variant)
        if built is None or not built.compiled.is_current():
            with _keeping_templates():
                built = self._built[variant] = self._new_variant(*variant)
        else:
            built.report_again()
        converter = built.converter
        if check_writes:
            check_writes(converter.written)
        arguments, target = converter.convert(values)
        source = built.compiled.source
        hidden: list[Argument] = [*extents]
        if isinstance(blocks, Geometry):
            hidden += simt_launch.hidden_arguments(blocks, source, stream, arguments, target)
            blocks = blocks.blocks
        else:
            blocks = cores.block_count(blocks, source, stream, arguments, target)
        launcher = built.launchers.get(target)
        if launcher is None:
            for_debugger = functools.partial(self._translate, *variant, for_debugger=True)
            with _keeping_templates():
                launcher = built.launchers[target] = self._build(built.compiled, target, for_debugger)
        converter.mark_written(values)
        with sanitizer_replay.without_leniency(source.span) if self.options.sanitizer else _AS_USUAL:
            launcher.launch(blocks, stream, [*arguments, *hidden])

    def _launch(
        self, stream: Any, blocks: int | Geometry | None, constants: Constants, /, *args: Any, **kwargs: Any
    ) -> None:
        values, constexprs = self._bind(args, kwargs)
        self.run(stream, blocks, constants, values, constexprs=constexprs)

    def _bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Sequence[Any], Mapping[str, Any]]:
        return self.binder.bind(args, kwargs)

    def _new_variant(
        self, constants: Constants, shapes: Sequence[Shape], specialization: Specialization, simt: SimtShape | None
    ) -> _Built:
        from pypto_pro.runtime.conversion import Converter

        compiled = self.compile(constants, shapes, specialization, simt)
        dtypes = self.options.dtypes_in(constants)
        return _Built(compiled, Converter(self.binder, compiled, dtypes, specialization))

    def _build(self, compiled: Compiled, target: str, for_debugger: Callable[[], Compiled]) -> Launcher:
        if self.options.sanitizer and (target == "npu" or checking_mode() == "fast"):
            message = f"sanitizer=True checks nothing {'on the NPU' if target == 'npu' else 'in fast mode'}"
            advice = "run the program with `pypto-pro run`, whose default mode checks every kernel"
            span = compiled.source.span
            report([Diagnostic("unsupported-option", span, message, advice, severity="warning")], span)
        if self.options.sk_cap is not None and target == "npu":
            message = "sk_cap has no effect: a graph runs this kernel by itself, and never fuses it"
            span = compiled.source.span
            report([Diagnostic("unsupported-option", span, message, severity="warning")], span)
        if target == "npu":
            from pypto_pro.runtime.npu import NpuLauncher

            return NpuLauncher(compiled.source, self.options.compile_timeout)
        from pypto_pro.runtime.cpu import CpuLauncher

        return CpuLauncher(compiled.source, self.options.compile_timeout, lambda: for_debugger().source)


def _keeping_templates() -> contextlib.AbstractContextManager[None]:
    """Within the block, compiled and rendered templates come from the cache, and go to it."""
    from backend_cce import rendering
    from pypto_pro.runtime import cache

    return rendering.keeper.set(functools.partial(cache.kept_bytes, "templates"))


_untraced: list[Callable[..., None]] = []


def launch_function() -> Callable[..., None]:
    """torch.compile must break its graph at a launch, which needs real memory, rather than trace it."""
    if "torch._dynamo" not in sys.modules:
        return Kernel._launch
    if not _untraced:  # it would trace through functools.cache too
        _untraced.append(sys.modules["torch"].compiler.disable(Kernel._launch))
    return _untraced[0]


@contextlib.contextmanager
def observing(observer: Callable[[Kernel], None]) -> Iterator[None]:
    """Have `observer` called with each kernel that is defined within the block."""
    observers.append(observer)
    try:
        yield
    finally:
        observers.remove(observer)


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Kernel: ...


@overload
def jit(
    *,
    arch: str | NpuArch | None = None,
    auto_mutex: bool = True,
    name: str | None = None,
    tiling_key: type | None = None,
    datatype: Mapping[str, str] | None = None,
    pipeline: PipelineConfig | None = None,
    compile_timeout: float | None = None,
    timeout: float | None = None,
    sanitizer: bool = False,
    mode: str | None = None,
    schedmode: int | None = None,
    sk_cap: SkCap | None = None,
    max_threads: int | None = None,
) -> Callable[[Callable[..., Any]], Kernel]: ...


@builtin
def jit(
    function: Any = None,
    /,
    *,
    arch: str | NpuArch | None = None,
    auto_mutex: bool = True,
    name: str | None = None,
    tiling_key: type | None = None,
    datatype: Mapping[str, str] | None = None,
    pipeline: PipelineConfig | None = None,
    compile_timeout: float | None = None,
    timeout: float | None = None,
    sanitizer: bool = False,
    mode: str | None = None,
    schedmode: int | None = None,
    sk_cap: SkCap | None = None,
    max_threads: int | None = None,
    **unknown: Any,
) -> Any:
    """Make a function a kernel, which is compiled when it is first launched.

    `arch` is "a5" or "3510". `auto_mutex` holds the mutex ids of each operation's tiles around it. `name` names the
    files under PYPTO_PRO_DUMP, and the function in a C++ library. The fields of `tiling_key` and the values of
    `datatype` become constants that each launch chooses. `compile_timeout`, or `timeout`, limits the C++ compiler, in
    seconds. `sanitizer` makes each access out of bounds a mistake, and raises upstream's exception for it.
    `schedmode=1` starts all blocks together. `mode="simd"` and `sk_cap` change nothing. With `mode="simt"` the body
    is run by each of up to `max_threads` threads in a block, and the launch is `kernel[grid, threads](...)`.

    A function with no `Tensor`, `Ptr` or `DT_*` parameter and no section is returned as it is.
    """
    if word := next(iter(unknown), None):
        advice = did_you_mean(word, inspect.getfullargspec(jit).kwonlyargs)
        raise bad_option(f"jit got an unexpected keyword argument {word!r}", advice)
    if timeout is not None and compile_timeout is not None:
        raise bad_option("timeout is an older name of compile_timeout", "give only one")
    seconds = next(value for value in (compile_timeout, timeout, DEFAULT_TIMEOUT) if value is not None)
    schema = None if tiling_key is None else TilingKeySchema(tiling_key)
    options = Options(
        arch, auto_mutex, name, schema, datatype, pipeline, seconds, sanitizer, mode, schedmode, sk_cap, max_threads
    )

    def decorate(function: Any) -> Any:
        if not callable(function) or not inspect.isfunction(inspect.unwrap(function)):
            raise bad_option(f"jit takes a Python function, not {function!r}", "give its options by keyword")
        signature = Signature(capture(function))
        if not (signature.is_kernel() or max_threads):
            return function
        options.check_names(signature)
        kernel = Kernel(function, signature, options)
        for observer in observers:
            observer(kernel)
        return kernel

    return decorate if function is None else decorate(function)
