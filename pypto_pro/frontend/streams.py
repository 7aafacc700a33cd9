"""Translates a `for` loop over `pl.stream`."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.analysis.accesses import accesses_in
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.core.dtypes import I64
from pypto_pro.frontend import carried, expressions, names, statements
from pypto_pro.frontend.frames import Frame
from pypto_pro.ops.tile import streams
from pypto_pro.ops.tile.streams import Stream
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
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

    def iterate() -> None:
        current.span = frame.span(node.iter)
        piece = streams.begin_trip(stream, scalars.loop_counter(counter, 0, trips, 1), tile_names)
        attempts.append(piece)
        given = piece.tiles if len(piece.tiles) > 1 else piece.tiles[0]
        names.assign(frame, expressions.unpack(node.target, given))
        statements.run(frame, node.body)

    def end_trip() -> ir.Block:
        with current.into([]) as block:
            streams.end_trip(stream, attempts[-1])
        return block

    span = current.span
    body = carried.translate_body(frame, node, iterate, surely_runs=isinstance(trips, int) and trips > 0)
    for position in range(len(stream.inputs), len(stream.buffers)):
        _require_written(body, attempts[-1].tiles[position], tile_names[position])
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


def _require_written(body: ir.Block, tile: Tile, name: str) -> None:
    """A `continue` that comes before any write would store what an earlier trip left in the buffer."""
    if not any(isinstance(statement, ir.Jump) for statement in ir.walk(body)):
        return
    assert isinstance(tile.expr, ir.Var)
    aliases = Aliases(body).aliases([tile.expr])

    def may_write(statement: ir.Statement) -> bool:
        return any(access.target in aliases and access.role.writes for access in accesses_in([statement]))

    def check(block: ir.Block) -> None:
        for statement in block:
            if isinstance(statement, ir.Jump) and statement.kind == "continue":
                message = f"`continue` ends the trip, and would store {name} before anything has written it"
                help = f"write {name} first; to leave a piece alone, use pl.range and pl.store(..., clip=True)"
                raise error("unsupported-python", statement.span, message, help)
            if isinstance(statement, ir.If):
                check(statement.then)
                check(statement.otherwise)
            if may_write(statement):
                return

    check(body)


def _end_each_trip(block: ir.Block, end_trip: Callable[[], ir.Block]) -> None:
    """Before each `continue` of this loop. Those in an inner loop are that loop's own."""
    for statement in block:
        if isinstance(statement, ir.If):
            _end_each_trip(statement.then, end_trip)
            _end_each_trip(statement.otherwise, end_trip)
    if block and isinstance(block[-1], ir.Jump) and block[-1].kind == "continue":
        block[-1:-1] = end_trip()
