"""Graphs and helpers for the tests of `stream`."""

import json
import subprocess
import time

import numpy as np

FILES = ["--in=x=x.npy", "--out=y=y.npy"]

AFFINE = """
params: {n: 4}
inputs:
  x: u32[n]
  w: {type: "u32[n]", init: 3}
outputs:
  y: u32[n]
nodes: [{map: y = w * x + 1, split: devices}]
"""

SUM = """
params: {n: 4}
inputs:
  x: f32[n]
outputs:
  y: f32[n]
state:
  total: f32[n]
nodes:
  - {map: total = total + x, split: devices}
  - {map: y = total, split: devices}
"""

NAP = """
inputs: {x: u32}
outputs: {y: u32}
kernels: {nap: {args: [in u32 x, out u32 y]}}
nodes:
  - {kernel: nap, args: [x, y], threads: 1}
"""


def prepare_naps(heddle, count, text=NAP):
    """Writes the graph, `nap.so` and the items, and gives the kernel's results."""
    heddle.graph(text)
    source, include = heddle.root / "tests/cli/nap_plugin.c", heddle.root / "engine/include"
    command = ["cc", "-shared", "-fPIC", "-I", include, source, "-o", heddle.folder / "nap.so"]
    subprocess.run(command, check=True)
    x = np.random.default_rng(count).integers(1 << 32, size=count, dtype=np.uint32)
    np.save(heddle.folder / "x.npy", x)
    return x * 5 + 1


def save_items(heddle, count, n=4, dtype=np.uint32, name="x.npy"):
    items = (np.random.default_rng(count).random((count, n)) * 1e6).astype(dtype)
    np.save(heddle.folder / name, items)
    return items


def load(heddle, name="y.npy"):
    return np.load(heddle.folder / name)


def files(heddle):
    return sorted(path.name for path in heddle.folder.iterdir())


def contents(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


class Run(subprocess.Popen):
    """A command that has been started in the test's folder, by default with three pipes."""

    def __init__(self, heddle, *command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = list(map(str, command))
        super().__init__(words, cwd=heddle.folder, env=heddle.env, **(pipes | options))
        self.journal = heddle.folder / "y.npy.resume"

    def finish(self, status=0, data=None):
        """Its report, from --json, and its stderr. A status of None stands for any but 0."""
        try:
            out, err = self.communicate(data, timeout=120)
        finally:
            self.kill()
        assert self.returncode != 0 if status is None else self.returncode == status, err.decode()
        # MPICH's launcher has words of its own on stdout.
        reports = [json.loads(line) for line in (out or b"").splitlines() if line[:1] == b"{"]
        return reports[0] if reports else None, err.decode()

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            assert self.poll() is None, self.communicate()
            time.sleep(0.002)

    def wait_for_records(self, count):
        """Waits until that many more have been made, each in a journal of unchanged size."""
        seen = [contents(self.journal)]

        def has_new_record():
            seen.append(contents(self.journal))
            return len(seen[-1]) == len(seen[-2]) and seen[-1] != seen[-2]

        for _ in range(count):
            self.wait_until(has_new_record)


def begin(heddle, *args, **options):
    command = [heddle.binary, "stream", "g.yaml", "--devices=cpu:2", "--json", *args]
    return Run(heddle, *command, **options)


def stream(heddle, *args, status=0, data=None, **options):
    return begin(heddle, *args, **options).finish(status, data)
