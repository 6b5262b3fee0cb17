"""A user's kernel rounds alike as written, under each rewrite, and wherever it is placed."""

import json
import re

import float_kernels
import numpy as np
import pytest

LANES, THREADS, LENGTH = 3, 32, 128

# A hundred kernels for each of the compiler's ways with floats.
FAMILIES = {
    "default": (range(100), []),
    "fast_math": (range(100, 200), ["--use_fast_math"]),
    "no_fmad": (range(200, 300), ["--fmad=false"]),
}

# For each rewrite: how many launches of each kernel, their grid, whether each kernel's follow those
# of the kernel before, and what the plan then calls them. Launches in other grids do not merge.
SHAPES = {
    "early": (1, "2 + {odd}", True, "early"),
    "batch": (LANES, "2 + {odd}", True, "batched"),
    "uneven_batch": (LANES, "2 + lane", True, "batched"),
    "mix": (1, "2 + {odd}", False, "batched"),
    "chain": (1, "1", True, "chained"),
    "unroll": (1, "2 + {odd}", True, "early"),
    "merge": (1, "2", True, "merged"),
}


def write_graph(heddle, seeds, options, shape):
    lanes, grids, is_ordered, _ = SHAPES[shape]
    (heddle.folder / "family.cu").write_text(float_kernels.family(seeds)[0])
    kernel = {"file": "family.cu", "args": float_kernels.ARGS, "options": options}
    nodes = []
    for row, seed in enumerate(seeds):
        grid = grids.format(odd=row % 2)
        launch = {
            "kernel": f"k{seed}",
            "args": [f"y[{row}, lane, :({grid}) * {THREADS}]", "x", 0.1, -1.7, 0.3, -1.1, 3],
            "grid": grid,
            "block": THREADS,
            "cost": "1us",
        }
        order = {"after": [f"n{row - 1}"]} if row and is_ordered else {}
        nodes.append(
            {"name": f"n{row}", "for": f"lane in range({lanes})", "nodes": [launch], **order}
        )
    graph = {
        "heddle": 1,
        "inputs": {"x": f"f64[{float_kernels.INPUTS}]"},
        "outputs": {"y": f"f64[{len(seeds)}, {lanes}, {LENGTH}]"},
        "kernels": {f"k{seed}": kernel for seed in seeds},
        "nodes": [{"repeat": 3, "nodes": nodes}] if shape == "unroll" else nodes,
    }
    (heddle.folder / "g.json").write_text(json.dumps(graph))
    return "g.json"


def inputs(with_special_values):
    x = np.random.default_rng(5).uniform(-1, 1, float_kernels.INPUTS)
    if with_special_values:
        x[90:160:10] = [0.0, -0.0, np.inf, -np.inf, 1e-40, 1e-310, 3e38]
    return {"x": x}


def told(heddle, graph, what, *args):
    """The nodes of which the plan says `what`."""
    rewrites = heddle.plan(graph, *args)["rewrites"]
    return {name for entry in rewrites if entry["what"] == what for name in entry["names"]}


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize("family", FAMILIES)
def test_no_kernel_is_left_alone_for_its_rounding_on_cpu(heddle, family):
    seeds, options = FAMILIES[family]
    graph = write_graph(heddle, seeds[:12], options, "batch")
    assert len(told(heddle, graph, "batched")) == 12 * LANES


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("family", FAMILIES)
def test_each_rewrite_keeps_the_bits(heddle, device, family, shape):
    seeds, options = FAMILIES[family]
    graph = write_graph(heddle, seeds, options, shape)
    lanes, *_, what = SHAPES[shape]
    # The first launch of a line has none before it, and a kernel that calls may have no footprint.
    least = len(seeds) // 10 if shape == "merge" else lanes * len(seeds) - 1
    assert len(told(heddle, graph, what, f"--devices={device}")) >= least

    def bits(*args):
        return heddle.compute(graph, inputs(True), ["y"], *args)[0].view(np.uint64)

    wanted = bits(f"--devices={device}", "-O0")
    for devices in (device, "split:2" if device == "0" else "cpu:2"):
        differs = (bits(f"--devices={devices}") != wanted).any(axis=(1, 2))
        assert [seed for seed, is_other in zip(seeds, differs, strict=True) if is_other] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_kernels_compute_what_the_assembler_alone_would(heddle, family):
    """An option for the assembler keeps the compiler's own machine code."""
    heddle.require("0")
    seeds, options = FAMILIES[family]

    def result(more):
        graph = write_graph(heddle, seeds, options + more, "early")
        return heddle.compute(graph, inputs(False), ["y"], "--devices=0")[0][:, 0, : 2 * THREADS]

    ours, theirs = result([]), result(["-Xptxas=-O3"])
    is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    with np.errstate(invalid="ignore"):
        errors = np.where(is_same, 0, np.abs(ours - theirs) / np.maximum(np.abs(theirs), 1))
    bounds = 2.0 ** (5 - np.array(float_kernels.family(seeds)[1]))
    assert np.flatnonzero(~(np.median(errors, axis=1) <= bounds)).tolist() == []
    print(f"{is_same.all(axis=1).sum()} of {len(seeds)} kernels have the same bits")
    assert is_same.all(axis=1).mean() >= 0.7


@pytest.mark.parametrize("family", ["default", "no_fmad"])
def test_the_interpreter_rounds_as_the_gpu_does(heddle, family):
    """But for the kernels that use an approximate instruction."""
    heddle.require("0")
    graph = write_graph(heddle, *FAMILIES[family], "early")
    ptx = heddle("plan", graph, "--dump-after=compile").stdout
    exact = {
        int(re.search(r"k(\d+)", entry)[1])
        for entry in ptx.split(".entry")[1:]
        if ".approx" not in entry and "call" not in entry
    }
    ours, theirs = (
        heddle.compute(graph, inputs(True), ["y"], f"--devices={spec}")[0]
        for spec in ["cpu:1", "0"]
    )
    is_same = ((ours == theirs) | (np.isnan(ours) & np.isnan(theirs))).all(axis=(1, 2))
    print(f"{is_same.sum()} of {len(is_same)} kernels have the same bits; {len(exact)} are exact")
    assert len(exact) > 10 and all(is_same[seed - FAMILIES[family][0][0]] for seed in exact)


@pytest.mark.parametrize(("grid", "what"), [(1, "early"), (2, "merged")])
def test_a_product_that_does_not_wait_for_the_launch_before_is_still_contracted(
    heddle, device, grid, what
):
    graph = heddle.graph(
        """
        inputs: {x: "f32[64]"}
        outputs: {y: "f32[64]"}
        temps: {t: "f32[64]"}
        kernels:
          k:
            args: [in f32 x, out f32 y, f32 step]
            code: |
              __global__ void k(const float *x, float *y, float step) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                y[i] = i * step - x[i];
              }
        nodes:
          - {kernel: k, args: [x, t, 0], grid: GRID, block: "cdiv(64, GRID)"}
          - {kernel: k, args: [t, y, 0.1], grid: 2, block: 32}
    """.replace("GRID", str(grid))
    )
    assert told(heddle, graph, what, f"--devices={device}")
    index, step = np.arange(64, dtype=np.float32), np.float32(0.1)
    residual = (index.astype(np.float64) * step - index * step).astype(np.float32)
    assert residual.any()
    for options in ([], ["-O0"]):
        (y,) = heddle.compute(graph, {"x": -index * step}, ["y"], f"--devices={device}", *options)
        np.testing.assert_array_equal(y, residual)
