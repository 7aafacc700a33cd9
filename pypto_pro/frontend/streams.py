"""Translates a `for` loop over `pl.stream`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.analysis.accesses import accesses_in
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.core.dtypes import BOOL, I64
from pypto_pro.frontend import carried, expressions, names, statements
from pypto_pro.frontend.frames import Frame
from pypto_pro.ops.tile import streams
from pypto_pro.ops.tile.streams import Stream
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Tile


def run(frame: Frame, node: ast.For, stream: Stream) -> None:
    current = builder()
    _refuse_early_exits(frame, node)
    tile_names = _tile_names(frame, node.target, len(stream.buffers))
    # As in Python, the views are evaluated once, whatever the body assigns.
    stream = names.snapshot(frame, stream, "stream")
    trips = scalars.saved(stream.trips(), "pieces")
    counter = current.variable("piece", I64)
    attempts: list[streams.Piece] = []
    results: list[_Result] = []

    def iterate() -> None:
        current.span = frame.span(node.iter)
        piece = streams.begin_trip(stream, scalars.loop_counter(counter, 0, trips, 1), tile_names)
        attempts.append(piece)
        given = piece.tiles if len(piece.tiles) > 1 else piece.tiles[0]
        names.assign(frame, expressions.unpack(node.target, given))
        statements.run(frame, node.body)

    def end_trip() -> ir.Block:
        with current.into([]) as block:
            for result in results:
                result.require_written()
            streams.end_trip(stream, attempts[-1])
        return block

    span = current.span
    body = carried.translate_body(frame, node, iterate, surely_runs=isinstance(trips, int) and trips > 0)
    for position in range(len(stream.inputs), len(stream.buffers)):
        results.append(_Result(body, attempts[-1].tiles[position], tile_names[position]))
        results[-1].watch(body)
    _end_each_trip(body, end_trip)
    if not (body and isinstance(body[-1], ir.Jump)):
        body += end_trip()
    current.span = span
    first, end, step = map(scalars.as_expr, (0, trips, 1))
    current.block.append(ir.For(counter, first, end, step, 1, body, span))


def _tile_names(frame: Frame, target: ast.expr, count: int) -> list[str]:
    entries = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    written = [entry.id for entry in entries if isinstance(entry, ast.Name)]
    if len(written) != len(entries):
        fail("unsupported-python", "the tiles of a stream can be assigned only to plain names")
    if isinstance(target, ast.Name):
        return written * count
    if len(written) != count or count == 1:
        gives = "one tile, which is not in a tuple" if count == 1 else f"{count} tiles"
        help = "write one name for each view, and then one for each of `out`"
        raise error("bad-shape", frame.span(target), f"each trip of this stream gives {gives}", help)
    return written


def _refuse_early_exits(frame: Frame, loop: ast.For) -> None:
    for statement in loop.body:
        for jump in _early_exits(statement, in_inner_loop=False):
            word = "break" if isinstance(jump, ast.Break) else "return"
            message = f"`{word}` cannot leave a pl.stream, which walks its views to their end"
            help = "walk a shorter view such as x[row, :n], or use pl.range with pl.load(..., clip=True)"
            raise error("unsupported-python", frame.span(jump), message, help)


def _early_exits(node: ast.AST, in_inner_loop: bool) -> Iterator[ast.stmt]:
    if isinstance(node, ast.Return) or (isinstance(node, ast.Break) and not in_inner_loop):
        yield node
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield from _early_exits(child, in_inner_loop or isinstance(node, ast.For | ast.While))


class _Result:
    """A tile of `out`. A trip that ends before any write would store what an earlier trip left in its buffer."""

    def __init__(self, body: ir.Block, tile: Tile, name: str):
        assert isinstance(tile.expr, ir.Var)
        self._name = name
        self._aliases = Aliases(body).aliases([tile.expr])
        self._is_written: ir.Var | None = None

    def watch(self, body: ir.Block) -> None:
        """Refuses a `continue` that no write can precede. Where branches decide, a flag follows them."""
        self._refuse_early_continue(body)
        if self._may_write(body) and not self._is_written_on_every_path(body):
            self._is_written = builder().variable(f"{self._name}_is_written", BOOL)
            self._set_after_writes(body, self._is_written)
            body.insert(0, ir.Assign((self._is_written,), scalars.as_expr(False), builder().span))

    def require_written(self) -> None:
        if self._is_written is not None:
            message = f"this trip stores {self._name}, but has not written it"
            help = "write it on every path; to leave a piece alone, use pl.range and pl.store(..., clip=True)"
            scalars.require(Scalar(self._is_written), "bad-value", message, help=help, finding="undefined-data")

    def _may_write(self, block: ir.Block) -> bool:
        return any(access.target in self._aliases and access.role.writes for access in accesses_in(block))

    def _refuse_early_continue(self, block: ir.Block) -> None:
        for statement in block:
            if isinstance(statement, ir.Jump) and statement.kind == "continue":
                message = f"`continue` ends the trip, and would store {self._name} before anything has written it"
                help = f"write {self._name} first; to leave a piece alone, use pl.range and pl.store(..., clip=True)"
                raise error("unsupported-python", statement.span, message, help)
            if isinstance(statement, ir.If):
                self._refuse_early_continue(statement.then)
                self._refuse_early_continue(statement.otherwise)
            if self._may_write([statement]):
                return

    def _is_written_on_every_path(self, block: ir.Block) -> bool:
        """An inner loop is taken to run."""
        for statement in block:
            if not isinstance(statement, ir.If):
                if self._may_write([statement]):
                    return True
            elif all(map(self._is_written_on_every_path, ir.blocks(statement))):
                return True
            elif any(isinstance(inner, ir.Jump) for inner in ir.walk([statement])):
                return False
        return False

    def _set_after_writes(self, block: ir.Block, flag: ir.Var) -> None:
        for position, statement in enumerate(block):
            if isinstance(statement, ir.If):
                for side in ir.blocks(statement):
                    self._set_after_writes(side, flag)
            elif self._may_write([statement]):
                block.insert(position + 1, ir.Assign((flag,), scalars.as_expr(True), statement.span))
                return


def _end_each_trip(block: ir.Block, end_trip: Callable[[], ir.Block]) -> None:
    """Before each `continue` of this loop. Those in an inner loop are that loop's own."""
    for statement in block:
        if isinstance(statement, ir.If):
            _end_each_trip(statement.then, end_trip)
            _end_each_trip(statement.otherwise, end_trip)
    if block and isinstance(block[-1], ir.Jump) and block[-1].kind == "continue":
        block[-1:-1] = end_trip()
