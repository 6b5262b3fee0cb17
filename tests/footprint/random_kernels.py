"""Seeded CUDA kernels that index in many ways, and launches of them.

Each reads `x` and stores 7 in `y`, so none has a race. Both pointers are moved to the middle of
their buffers, and no index goes further than REACH from there.
"""

import random
from math import inf
from typing import NamedTuple

REACH, MOST_SIZE = 4096, 40
HEAD = "struct Args { int n; int *y; short w; const int *x; long h; };\n"


class Expr(NamedTuple):
    text: str
    most: float  # Of its magnitude.


class Writer:
    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.loop_count = 0
        self.names = {"i": 400, "j": 30, "t": 64, "(int)blockIdx.x": 6, "(int)threadIdx.y": 4}

    def size(self):
        if self.draw.random() < 0.5:
            return Expr(self.draw.choice("nwh"), MOST_SIZE)
        number = self.draw.choice([1, 2, 3, 4, 5, 7, 8, 10, 14, 16, 19, 32])
        return Expr(str(number), number)

    def leaf(self):
        kind = self.draw.random()
        if kind < 0.04:
            return Expr(f"d[{self.draw.choice(['t', 'i % 64', '3'])}]", 20)
        if kind < 0.05:
            return Expr("late", 20)
        if kind < 0.25:
            return self.size()
        names = [*self.names, "i", *list(self.names)[5:] * 2]
        name = self.draw.choice(names)
        return Expr(name, self.names[name])

    def number(self, depth=2):
        if depth == 0 or self.draw.random() < 0.2:
            return self.leaf()
        (a, p), (b, q), (s, r) = self.number(depth - 1), self.number(depth - 1), self.size()
        shift, mask = self.draw.randint(1, 5), self.draw.choice([1, 3, 6, 15, 31, 21, -2, -8])
        plain = [(f"{a} + {b}", p + q), (f"{a} - {s}", p + r), (f"{a} * {s} + {b}", p * r + q)]
        text, most = self.draw.choice(
            [
                *plain * 5,
                (f"{s} - 1 - {a}", p + r + 1),
                (f"{a} - {b}", p + q),
                (f"{a} * {b}", p * q),
                (f"{a} / {s}", p),
                (f"{a} % {s}", r),
                (f"{a} / {s} * w + {a} % {s}", p * MOST_SIZE + r),
                (f"({a} + {s} - 1) % {s}", r),
                (f"(int)((unsigned){a} / {s})", inf),
                (f"(int)((unsigned){a} % {s})", r),
                (f"(int)((size_t){a} / {s})", inf),
                (f"(int)((long){a} % {s})", r),
                (f"min({a}, {s} - 1)", p + r),
                (f"max({a} - 1, 0)", p + 1),
                (f"max({a}, {b})", p + q),
                (f"abs({a} - {s})", p + r),
                (f"{a} == 0 ? {s} - 1 : {a} - 1", p + r + 1),
                (f"{self.condition(0)} ? {a} : {b}", p + q),
                (f"{a} >> {shift}", p),
                (
                    f"{a} * {1 << shift} | {b} & {(1 << shift) - 1}",
                    (p + 1) << shift if p < inf else p,
                ),
                (f"{a} & {mask}", 2 * p + 32),
                (f"{a} ^ {mask}", 2 * p + 64),
                (f"{a} | {b}", 2 * (p + q)),
                (f"1 << ({a} & 3)", 8),
                (f"(signed char)({a} * 3)", 128),
                (f"(unsigned char)({a} - {s})", 255),
                (f"(short)({a} * 1000u)", inf),
                (f"(int)(i * 0x40000001u + {s})", inf),
                (f"(int)({a} + 0x7ffffff0u) / 0x4000000", 32),
                (f"(int)(({a} * 2654435761u) >> 26)", 64),
                (f"__mul24({a} & 255, {s})", 255 * r),
                (f"(int)({a} * 0.5f)", p),
            ]
        )
        return Expr(f"({text})", most)

    def condition(self, depth=1):
        a, b = (
            self.number(depth).text,
            (self.size() if self.draw.random() < 0.7 else self.leaf()).text,
        )
        simple = f"{a} {self.draw.choice(['<', '<', '<', '>=', '>', '<=', '==', '!='])} {b}"
        if depth and self.draw.random() < 0.4:
            return f"({simple} {self.draw.choice(['&&', '&&', '||'])} {self.condition(0)})"
        return f"((unsigned){simple})" if self.draw.random() < 0.15 else f"({simple})"

    def access(self, kinds="rw"):
        index, most = self.number()
        guard = ""
        if most >= REACH - 4:
            guard, index = self.draw.choice(
                [
                    (f"if ((unsigned){index} < {REACH - 4}) ", index),
                    (f"if ({index} > -99 && {index} < n * w) ", index),
                    ("", f"{index} % 1000"),
                    ("", f"{index} & 511"),
                    ("", f"min(max({index}, 0), 2000)"),
                ]
            )
        if self.draw.choice(kinds) == "r":
            return guard + self.draw.choice(
                [f"sum += x[{index}];"] * 4
                + [f"sum += ((const char *)x)[{index}];", f"sum += (t & 1 ? x : x - 2)[{index}];"]
            )
        return guard + self.draw.choice(
            [f"y[{index}] = 7;"] * 6
            + [
                f"((int2 *)y)[({index}) / 2] = {{7, 7}};",
                f"((short *)y)[({index}) * 2] = 7;",
                f"y[{index}] = y[({index}) + 1] = 7;",
            ]
        )

    def loop(self, depth):
        self.loop_count += 1
        k, s, first = (
            f"k{self.loop_count}",
            self.size().text,
            self.draw.choice(["0", "0", "1", "t", "j"]),
        )
        head, most = self.draw.choice(
            [
                *[(f"int {k} = {first}; {k} < {s}; {k}++", 64)] * 3,
                *[(f"int {k} = i; {k} < n * {s}; {k} += gridDim.x * blockDim.x", 1600)] * 2,
                (f"size_t {k} = i; {k} < n * {s}; {k} += gridDim.x * blockDim.x", 1600),
                (f"int {k} = t; {k} < 4 * {s}; {k} += blockDim.x", 160),
                (f"int {k} = {s}; {k} >= {first}; {k} -= {self.size().text}", 40),
                (f"unsigned {k} = {s}; {k}-- > 0;", 40),
                (f"int {k} = 1; {k} < {s}; {k} *= 2", 40),
                (f"int {k} = t; {k} > 0; {k} >>= 1", 64),
                (f"int {k} = 0; {k} <= j; {k}++", 30),
                (f"int {k} = 0; {k} != 2 * {s}; {k} += 2", 80),
                (f"int {k} = d[t]; {k} < d[t + 1]; {k}++", 20),
                (f"int {k} = 0; {k} < late; {k}++", 20),
                (f"unsigned char {k} = 250; {k} != 4; {k}++", 255),
            ]
        )
        name = f"(int){k}"
        self.names[name] = most
        body = self.block(depth - 1)
        if self.draw.random() < 0.25:
            jump = self.draw.choice(["break", "continue", "return"])
            body = f"if {self.condition()} {jump}; {body}"
        del self.names[name]
        unroll = self.draw.choice(["", "", "\n#pragma unroll 1\n"])
        return f"{unroll}for ({head}) {{ {body} }}"

    def statement(self, depth):
        kind = self.draw.random()
        if depth == 0 or kind < 0.3:
            return self.access()
        if kind < 0.45:
            return f"if {self.condition()} {{ {self.block(depth - 1)} }}"
        if kind < 0.55:
            return f"if {self.condition()} {{ {self.block(depth - 1)} }} else {{ {self.block(depth - 1)} }}"
        if kind < 0.62:
            return f"if {self.condition()} return;"
        if kind < 0.67:
            return f"{{ int *p = y + t; for (int *end = p + {self.size().text}; p < end; p++) *p = 7; }}"
        if kind < 0.72:
            return f"{{ int v = {self.number(1).text} % 50; while (v < {self.size().text}) y[v] = 7, v += 3; y[v] = 7; }}"
        return self.loop(depth)

    def block(self, depth):
        return " ".join(self.statement(depth) for _ in range(self.draw.choice([1, 1, 2])))


def kernel(seed):
    """Its name is k and the seed. One of every four takes a struct."""
    writer = Writer(seed)
    params, unpack = "int n, int *y, int w, const int *x, int h", ""
    if seed % 4 == 0:
        params, unpack = "Args a", "int n = a.n, w = a.w, h = a.h, *y = a.y; const int *x = a.x;"
    return f"""
__global__ void k{seed}({params}, const int *d, int late) {{ {unpack}
int t = threadIdx.x, i = blockIdx.x * blockDim.x + t, j = blockIdx.y * blockDim.y + threadIdx.y, sum = 0;
x += {REACH}, y += {REACH};
[&] {{ {writer.block(2)} {writer.statement(1)} }}();
if (sum == 123456789) __trap();
}}"""


class Launch(NamedTuple):
    sizes: list  # n, w and h.
    grid: list
    block: list
    shape: list  # Of x and y.


def launch(seed):
    draw = random.Random(f"launch {seed}")
    n, w, h = (draw.choice([draw.randint(1, MOST_SIZE), 16, 32]) for _ in range(3))
    columns = draw.choice([w, w, n, 64])
    rows = -(-2 * REACH // columns)
    return Launch(
        [n, w, h],
        [draw.randint(1, 6), draw.choice([1, 1, 2, 5])],
        [draw.choice([1, 5, 16, 32, 32, 48]), draw.choice([1, 1, 2, 4])],
        draw.choice([[2 * REACH], [rows, columns], [-(-rows // 3), 3, columns]]),
    )
