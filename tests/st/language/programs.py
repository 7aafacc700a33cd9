"""Writes random scalar programs that are both Python and kernel helpers. No value in them outgrows 64 bits."""

import random
import textwrap

NUMBERS = ("a", "b", "c", "d")


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.helpers = []
        self.counters = 0

    def module(self, functions):
        """Functions `f0`, `f1`... of two integers that return a pair. The others may call the first."""
        source = []
        for number in range(functions):
            start = ["c, d = 3, a - b", "pair = (a, 7)", f"record = pl.struct('Record', x={number}, xs=[b, 1, 2])"]
            body = [
                *start,
                *self.block(min(number + 1, 3), in_loop=False, length=4),
                "return a + 3 * b + pair[1], c - d + record.x",
            ]
            source.append(f"def f{number}(a, b=5):\n{self.indented(body)}\n")
            self.helpers += [f"f{number}"] * (number == 0)
        return "\n".join(source)

    def indented(self, lines):
        return textwrap.indent("\n".join(lines), "    ")

    def block(self, depth, in_loop, length=None):
        return [self.statement(depth, in_loop) for _ in range(length or self.random.randint(1, 3))]

    def statement(self, depth, in_loop):
        pick, name = self.random.choice, self.random.choice(NUMBERS)
        simple = [
            lambda: f"{name} = {self.bounded()}",
            lambda: f"{name} = {self.random.randint(-9, 9)}",
            lambda: f"{name} {pick(['+=', '-=', '^='])} {self.bounded()}",
            lambda: "{}, {}, {} = {}, {}, {}".format(*self.random.sample(NUMBERS, 3), *self.random.sample(NUMBERS, 3)),
            lambda: pick(["pair = (pair[1], pair[0])", f"pair = ({name}, pair[0])", f"{name}, _ = pair"]),
            lambda: f"{pick(['record.x', f'record.xs[{name} % 3]'])} {pick(['=', '+='])} {self.bounded()}",
            lambda: f"if {self.condition(1)}:\n    {pick(['break', 'continue']) if in_loop else 'pass'}",
            lambda: f"if {self.condition(1)} and {name} % 5 == 0:\n    return {self.bounded()}, {name}",
        ]
        if self.helpers:
            simple.append(lambda: f"c, d = {pick(self.helpers)}({self.bounded()}, b={name} % 50)")
        if not depth or self.random.random() < 0.55:
            return pick(simple)()
        return pick([self.branch, self.counted, self.repeated])(depth - 1, in_loop)

    def branch(self, depth, in_loop):
        heads = [f"if {self.condition(2)}:", f"elif {self.condition(1)}:", "else:"]
        heads = heads[:1] + [head for head in heads[1:] if self.random.random() < 0.5]
        return "\n".join(f"{head}\n{self.indented(self.block(depth, in_loop))}" for head in heads)

    def counted(self, depth, _):
        name, counter = self.random.choice(NUMBERS), self.random.choice(["i", "j", "a"])
        bounds = [f"{name} % 4", "-2, 3", f"4, {name} % 3 - 2, -2", f"{name} % 3, 1 - {name} % 5, {name} % 2 * 2 - 1"]
        body = [f"d += {counter}", *self.block(depth, in_loop=True)]
        return f"for {counter} in pl.range({self.random.choice(bounds)}):\n{self.indented(body)}"

    def repeated(self, depth, _):
        self.counters += 1
        left = f"left{self.counters}"
        body = [f"{left} -= 1", *self.block(depth, in_loop=True)]
        return f"{left} = 3\nwhile {left} > 0 and ({self.condition(1)} or {left} == 3):\n{self.indented(body)}"

    def bounded(self):
        return f"({self.expression(2)}) % 2001 - 1000"

    def expression(self, depth):
        pick = self.random.choice
        if not depth:
            index = f"{pick(NUMBERS)} % 2"
            return pick(
                [*NUMBERS, str(self.random.randint(-7, 7)), f"pair[{index}]", "record.x", f"record.xs[{index}]"]
            )
        x, y = f"({self.expression(depth - 1)})", f"({self.expression(self.random.randrange(depth))})"
        return pick(
            [
                f"{x} {pick('+-&|^')} {y}",
                f"{x} % 9973 * {y}",
                f"{x} {pick(['//', '%'])} ({y} * 2 + 1)",
                f"{x} {pick(['//', '%'])} {pick([3, -4, 1])}",
                f"{x} {pick(['<<', '>>'])} {y} % 5",
                f"{pick(['pl.min', 'max'])}({x}, {y})",
                f"{pick(['-', '~', 'abs'])}{x}",
                f"{x} if {self.condition(0)} else {y}",
                f"{x} {pick(['and', 'or'])} {y}",
                f"({x} < {y}) + {y}",
            ]
        )

    def condition(self, depth):
        pick, x, y = self.random.choice, self.expression(0), self.expression(0)
        if depth:
            first, second = self.condition(depth - 1), self.condition(depth - 1)
            return pick([f"({first} and {second})", f"({first} or {second})", f"(not {first})", first])
        tests = [f"{x} {pick(['<', '<=', '>', '>=', '==', '!='])} {y}", f"{x} % 2", f"-500 < {x} <= {y}"]
        return pick([*tests, f"{x} % 4 in (0, 3)", f"{x} not in pl.range(600, -600, -3)"])
