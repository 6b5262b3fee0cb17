"""Footprints of random kernels, against what the interpreter sees them do.

A checked run holds each access of a kernel against its footprint, and fails if a part that must be
written is not. $HEDDLE_SEEDS=N tries N times as many kernels.
"""

import json
import math
import os
import re
import subprocess

import numpy as np
import pytest
import random_kernels

KERNELS, LAUNCHES = 100, 2
GROUPS = range(math.ceil(20 * float(os.environ.get("HEDDLE_SEEDS", "1"))))


def build(heddle, nvcc, seeds):
    (heddle.folder / "k.cu").write_text(
        random_kernels.HEAD + "".join(map(random_kernels.kernel, seeds))
    )
    subprocess.run([nvcc, "-ptx", "-w", "k.cu"], cwd=heddle.folder, check=True)


def describe(seeds):
    graph = {
        "heddle": 1,
        "scalars": {"late": {"type": "i32", "init": 9}},
        "structs": {"Args": ["i32 n", "inout i32 y", "i16 w", "in i32 x", "i64 h"]},
        "inputs": {"d": {"type": "i32[128]", "init": "index() * 7 % 23 - 3"}},
        "state": {},
        "kernels": {},
        "nodes": [],
    }
    for seed in seeds:
        graph["kernels"][f"k{seed}"] = {"file": "k.ptx"}
        if seed % 4 == 0:
            graph["kernels"][f"k{seed}"]["args"] = ["Args a", "in i32 d", "i32 late"]
        for name in (f"{seed}_{i}" for i in range(LAUNCHES)):
            (n, w, h), grid, block, shape = random_kernels.launch(name)
            graph["inputs"][f"x{name}"] = {"type": f"i32{shape}", "init": 1}
            graph["state"][f"y{name}"] = f"i32{shape}"
            own = {"n": n, "y": f"y{name}", "w": w, "x": f"x{name}", "h": h}
            args = [*(own.values() if seed % 4 else [own]), "d", "late"]
            graph["nodes"].append(
                {
                    "name": f"n{name}",
                    "kernel": f"k{seed}",
                    "args": args,
                    "grid": grid,
                    "block": block,
                }
            )
    return graph


def marked(parts, name, shape):
    mask = np.zeros(shape, bool)
    for buffer, _, box in (part.partition("[") for part in parts):
        if buffer == name:
            mask[tuple(slice(int(lo), int(hi)) for lo, hi in re.findall(r"(\d+):(\d+)", box))] = (
                True
            )
    return mask


def run(heddle, graph, *options):
    """Each node of the plan, with its y."""
    (heddle.folder / "g.json").write_text(json.dumps(graph))
    ys = heddle.compute("g.json", {}, list(graph["state"]), "--devices=cpu:1", "-O0", *options)
    return zip(heddle.plan("g.json", "--devices=cpu:1", "-O0")["nodes"], ys, strict=True)


@pytest.mark.parametrize("group", GROUPS)
def test_a_footprint_holds_every_access_and_what_it_must_write_is_written_on_cpu(
    heddle, nvcc, group
):
    seeds = range(group * KERNELS, (group + 1) * KERNELS)
    build(heddle, nvcc, seeds)
    derived = sure = tight = 0
    for node, y in run(heddle, describe(seeds), "--checked"):
        name = "y" + node["name"][1:]
        may, kept = (marked(node[key], name, y.shape) for key in ["writes", "reads"])
        assert may[y != 0].all(), node
        assert (y[may & ~kept] == 7).all(), node
        derived += node["footprint"] == "derived"
        sure += (may & ~kept).any()
        tight += y.any() and may.sum() == (y != 0).sum()
    # An analysis that knew nothing would be sound too.
    assert derived > 1.3 * KERNELS and sure > 0.4 * KERNELS and tight > 0.5 * KERNELS
