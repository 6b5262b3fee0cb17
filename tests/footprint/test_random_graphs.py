"""Seeded graphs of kernels that write boxes in whole or in part, in loops and branches, against NumPy.

NaN stands for what nothing has written, so such elements are not compared. $HEDDLE_SEEDS=N tries N
times as many.
"""

import json
import math
import os
import random

import numpy as np
import pytest

ROWS, COLUMNS = 12, 8
CODE = """
__global__ void k(float *to, const float *from, const int *gate, int how, int at, int shift) {
  int x = threadIdx.x, y = blockIdx.x, i = at + y * 8 + x;
  if (how == 0) to[i] = shift;
  if (how == 1) to[i] = from[i + shift] + 1;
  if (how == 2 && (x + y) % 2) to[i] = from[i + shift] + 2;
  if (how == 3 && gate[x]) to[i] = from[i + shift] + 3;
  if (how == 4) to[i] += 4;
  if (how == 5 && x <= y) to[i] = 5;
}
"""
GATE = np.arange(COLUMNS) % 3


def launch(draw):
    to, source = draw.sample("astuo", 2)
    y, x = draw.randrange(ROWS), draw.choice([0, 0, draw.randrange(COLUMNS)])
    rows, columns = (
        draw.randint(1, ROWS - y),
        draw.choice([COLUMNS - x, draw.randint(1, COLUMNS - x)]),
    )
    down, how = draw.randint(-y, ROWS - y - rows), draw.randrange(6)

    def apply(buffers):
        j, i = np.mgrid[:rows, :columns]
        old, read = buffers[to][y : y + rows, x : x + columns], buffers[source][j + y + down, i + x]
        chosen = [True, True, (i + j) % 2, GATE[i], True, i <= j][how]
        old[:] = np.where(
            chosen, [down * COLUMNS, read + 1, read + 2, read + 3, old + 4, 5][how], old
        )

    args = [to, source, "gate", how, y * COLUMNS + x, down * COLUMNS]
    node = {"kernel": "k", "args": args, "grid": rows, "block": columns}
    return node | draw.choice([{}, {"device": f"{draw.randrange(4)} % devices"}]), apply


def nodes(draw, depth):
    made = [
        block(draw, depth - 1) if depth and draw.random() < 0.4 else launch(draw)
        for _ in range(draw.randint(1, 3))
    ]
    return [node for node, _ in made], lambda buffers: [apply(buffers) for _, apply in made]


def block(draw, depth):
    body, apply = nodes(draw, depth)
    head, rounds = draw.choice(
        [
            ({"repeat": 2}, 2),
            ({"if": "gate[1] > 0"}, 1),
            ({"if": "gate[0] > 0"}, 0),
            ({"while": "gate[1] > 0", "max": 2, "on_max": "continue"}, 2),
        ]
    )
    return head | {"nodes": body}, lambda buffers: [apply(buffers) for _ in range(rounds)]


@pytest.mark.parametrize("group", range(math.ceil(5 * float(os.environ.get("HEDDLE_SEEDS", "1")))))
def test_a_graph_gives_the_result_of_file_order_or_reads_an_unwritten_temp(heddle, kind, group):
    (heddle.folder / "k.cu").write_text(CODE)
    shape, compared = f"f32[{ROWS}, {COLUMNS}]", 0
    for seed in (
        range(40 * group, 40 * group + 40) if kind == "cpu" else range(40 * group, 40 * group + 4)
    ):
        draw = random.Random(seed)
        (body, apply), filled = nodes(draw, 2), draw.choice([0, 4, ROWS])
        graph = {
            "heddle": 1,
            "inputs": {"gate": {"type": f"i32[{COLUMNS}]", "init": "index() % 3"}},
            "state": {name: {"type": shape, "init": "index()"} for name in "as"},
            "temps": {"t": shape, "u": shape},
            "outputs": {"o": shape},
            "kernels": {"k": {"file": "k.cu"}},
            "nodes": [
                {"map": f"t[:{filled}] = 7"},
                {"map": "u[1:] = s[1:]", "split": 2},
                *body,
                {"map": f"o[:{filled}] = o[:{filled}] + t[:{filled}]"},
            ],
        }
        (heddle.folder / "g.json").write_text(json.dumps(graph))
        outputs = [f"--out={name}={name}.npy" for name in "aso"]
        done = heddle(
            "run", "g.json", f"--devices={kind}:4", "--replays=2", *outputs, status=(0, 2)
        )
        if done.returncode:
            assert "which nothing has written" in done.stderr, seed
            continue
        buffers = {name: np.arange(ROWS * COLUMNS, dtype=float).reshape(ROWS, -1) for name in "as"}
        for _ in range(2):
            buffers |= {
                name: np.full((ROWS, COLUMNS), 0.0 if name == "o" else np.nan) for name in "tuo"
            }
            buffers["t"][:filled], buffers["u"][1:] = 7, buffers["s"][1:]
            apply(buffers)
            buffers["o"][:filled] += buffers["t"][:filled]
        for name in "aso":
            known = ~np.isnan(buffers[name])
            assert (np.load(heddle.folder / f"{name}.npy")[known] == buffers[name][known]).all(), (
                seed
            )
        compared += 1
    assert compared > 15 or kind != "cpu"
