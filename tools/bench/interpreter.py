"""Kernels on a cpu device, against the same loops in C at -O2. Both get one core.

usage: interpreter.py HEDDLE
"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
CASES = [("stencil", 2048, [32, 8]), ("stencil", 2048, [16, 16]), ("product", 512, [16, 16])]
ROUNDS = 15


def time_loops(folder: Path, name: str, n: int) -> tuple[float, NDArray[np.float32]]:
    a, b = np.load(folder / "a.npy"), np.zeros((n, n), np.float32)
    function = ctypes.CDLL(str(folder / "loops.so"))[name]
    times = timeit.repeat(lambda: function(a.ctypes, b.ctypes, n), number=1, repeat=ROUNDS)
    return min(times), b


def time_kernel(
    heddle: str, folder: Path, name: str, n: int, block: list[int]
) -> tuple[float, NDArray[np.float32]]:
    square, args = f"f32[{n}, {n}]", ["in f32 a", "inout f32 b", "i32 n"]
    grid = [n // size for size in block]
    graph = {
        "heddle": 1,
        "inputs": {"a": square},
        "state": {"b": square},
        "kernels": {name: {"file": str(HERE / "interpreter.cu"), "args": args}},
        "nodes": [{"kernel": name, "args": ["a", "b", n], "grid": grid, "block": block}],
    }
    (folder / "g.json").write_text(json.dumps(graph))
    options = ["--devices=cpu:1", "--in=a=a.npy", "--out=b=b.npy", f"--replays={ROUNDS}", "--json"]
    report = subprocess.check_output([heddle, "run", "g.json", *options], cwd=folder)
    return json.loads(report)["replay_us"]["min"] / 1e6, np.load(folder / "b.npy")


def main(heddle: str, folder: Path) -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    loops = [HERE / "interpreter_loops.c", "-o", folder / "loops.so"]
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", *map(str, loops)], check=True)
    print("| Kernel | Block | C | Interpreter | Ratio |\n|---|---|--:|--:|--:|")
    for name, n, block in CASES:
        np.save(folder / "a.npy", np.random.default_rng(1).random((n, n), np.float32))
        theirs, expected = time_loops(folder, name, n)
        ours, result = time_kernel(heddle, folder, name, n, block)
        np.testing.assert_allclose(result, expected, rtol=1e-5)
        cells = f"{theirs * 1e3:.1f} ms | {ours * 1e3:.0f} ms | {ours / theirs:.0f}x"
        print(f"| {name}, {n} x {n} | {block[0]} x {block[1]} | {cells} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(os.path.abspath(sys.argv[1]), Path(scratch))
