"""External kernels through --plugin, with plugins built as a user builds them."""

import shutil
import subprocess

import numpy as np
import pytest
from conftest import ROOT, Cli

INCLUDE = f"-I{ROOT / 'engine/include'}"

SUMS = """
    scalars: {gain: {type: f32, init: 2}}
    inputs: {x: "f32[6, 3, 5]"}
    outputs: {y: "f32[6]"}
    temps: {t: "f32[6, 3, 5]"}
    kernels:
      sum_rows: {args: [in strided f32 from, out f32 to, f32 gain]}
    nodes:
      - {map: t = x + 1, split: devices}
      - for: p in range(2)
        nodes:
          - name: sums
            kernel: sum_rows
            args: {from: "t[3 * p:3 * p + 3, :, 2]", to: "y[3 * p:3 * p + 3]", gain: gain}
            device: p % devices
      - map: y = y - 1
"""


def build(folder, *options):
    command = ["cc", "-std=c11", "-shared", "-fPIC", "-Wl,-z,defs", INCLUDE, *options]
    subprocess.run([*command, "-o", folder / "p.so"], check=True)
    return folder / "p.so"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plugin"), ROOT / "tests/backend/host_plugin.c")


def test_a_host_function_gets_its_views(heddle, plugin, devices):
    x = np.arange(90, dtype=np.float32).reshape(6, 3, 5)
    options = ["--plugin", plugin, "--devices", devices, "--set", "gain=3"]
    (y,) = heddle.compute(heddle.graph(SUMS), {"x": x}, ["y"], *options)
    np.testing.assert_array_equal(y, 3 * (x + 1)[:, :, 2].sum(axis=1) - 1)


def test_a_host_function_that_fails_ends_the_run(heddle, plugin, devices):
    np.save(heddle.folder / "x.npy", np.zeros((6, 3, 5), np.float32))
    options = ["--plugin", plugin, "--devices", devices, "--set=gain=-1", "--out=y=y.npy"]
    errors = heddle("run", heddle.graph(SUMS), "--in=x=x.npy", *options, status=1).stderr
    assert "g.yaml:13:" in errors and "its host function returned 7" in errors
    assert not (heddle.folder / "y.npy").exists()


def test_cpu_devices_tell_a_function_its_node(heddle, plugin):
    graph = heddle.graph("""
        kernels: {describe: {}}
        nodes:
          - {name: sized, kernel: describe, threads: 1000, device: 1}
          - {name: skipped, kernel: describe, threads: 0}
          - {name: free, kernel: describe, device: 0, after: sized}
    """)
    (heddle.folder / "near.so").symlink_to(plugin)
    lines = heddle("run", graph, "--plugin=near.so", "--devices=cpu:2").stdout.splitlines()
    assert lines[:-1] == [
        "sized on 1 of gpu -1: grid 4, hello",
        "free on 0 of gpu -1: grid 0, hello",
    ]


def test_cpu_plans_need_no_implementation_and_no_size(heddle, plugin):
    graph = heddle.graph(SUMS.replace('"f32[6, 3, 5]"}', '{type: "f32[6, 3, 5]", init: 1}}', 1))
    heddle("check", graph)
    nodes = {node["name"]: node for node in heddle.plan(graph, "--devices=cpu:2")["nodes"]}
    assert [nodes[f"sums[{p}]"]["device"] for p in range(2)] == [0, 1]
    assert 0 < nodes["sums[0]"]["end_us"] - nodes["sums[0]"]["start_us"] < 100
    assert "it is external, so its code" in heddle("plan", graph, "--devices=cpu").stdout
    shown = heddle("plan", graph, "--devices=cpu", "--plugin", plugin).stdout
    assert "it is an external host function" in shown
    errors = heddle("run", graph, "--devices=cpu", status=2).stderr
    assert "g.yaml:7:" in errors and "nothing is registered" in errors and "--plugin" in errors


def test_cpu_devices_refuse_a_callback(heddle, plugin):
    graph = heddle.graph("kernels: {on_stream: {}}\nnodes: [kernel: on_stream]")
    assert (
        "needs a GPU" in heddle("run", graph, "--plugin", plugin, "--devices=cpu", status=2).stderr
    )


def test_tune_times_an_external_kernel_for_plans_without_it(heddle, plugin):
    graph = heddle.graph(SUMS)
    heddle("tune", graph, "--plugin", plugin, "--devices=cpu:2", "-o", "profile")
    assert "sums[0]" in (heddle.folder / "profile").read_text()
    assert heddle("plan", graph, "--devices=cpu:2", "--profile=profile").stderr == ""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(1, "`size` is wrong"), (2, "which are for an `enqueue`"), (3, "returned 9")],
)
def test_cpu_check_refuses_a_bad_plugin(heddle, fault, cause):
    bad = build(heddle.folder, ROOT / "tests/backend/host_plugin.c", f"-DFAULT={fault}")
    errors = heddle("check", heddle.graph(SUMS), "--plugin", bad, status=2).stderr
    assert cause in errors and "p.so" in errors


def test_cpu_check_refuses_what_does_not_fit(heddle, plugin):
    def refusal(text, library):
        return heddle("check", heddle.graph(text), "--plugin", library, status=2).stderr

    (heddle.folder / "other.c").write_text("int other;")
    assert "defines no HEDDLE_PLUGIN" in refusal(
        SUMS, build(heddle.folder, heddle.folder / "other.c")
    )
    for path in ("gone.so", "g.yaml", ""):
        assert "cannot load a plugin" in refusal(SUMS, path)
    assert "code of its own" in refusal("kernels: {on_stream: {code: x}}\nnodes: []", plugin)
    half_sized = "kernels: {describe: {}}\nnodes: [{kernel: describe, grid: 1}]"
    assert "'grid' and 'block'" in refusal(half_sized, plugin)


# ---- Plugins with a CUDA runtime of their own


@pytest.fixture(scope="module")
def cuda_plugins(tmp_path_factory):
    """Builds them side by side."""
    Cli.require("0")
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    folder = tmp_path_factory.mktemp("cuda_plugins")
    command = [nvcc, "-shared", "-Xcompiler", "-fPIC", "-arch=native", INCLUDE]
    sources = [ROOT / "tests/backend/gpu_plugin.cu", ROOT / "tools/examples/sort_plugin.cu"]
    jobs = [subprocess.Popen([*command, s, "-o", folder / f"{s.stem}.so"]) for s in sources]
    assert [job.wait() for job in jobs] == [0, 0]
    return folder


FORMS = """
    scalars: {plus: i32}
    inputs: {x: {type: "i32[2, 1000]", init: index()}}
    outputs: {y: "i32[2, 1000]", rounds: i32}
    temps: {t: "i32[2, 1000]"}
    kernels:
      times3: {args: [in i32 from, out i32 to, i32 count, i32 plus]}
      times5: &three {args: [in i32 from, out i32 to, i32 plus]}
      pooled5: *three
      times7: *three
    nodes:
      - for: p in range(2)
        device: p % devices
        nodes:
          - {kernel: times3, args: ["x[p]", "t[p]", 1000, plus], threads: 1000, shared: 60000}
          - {kernel: times7, args: ["t[p]", "y[p]", plus]}
          - {kernel: times5, args: ["y[p]", "t[p]", 1]}
          - {kernel: LAST, args: ["t[p]", "y[p]", 2]}
      - while: rounds < 2
        max: 5
        device: devices - 1
        nodes:
          - {kernel: times3, args: [y, t, 2000, plus], threads: 2000, shared: 1024}
          - {kernel: LAST, args: [t, y, 2]}
          - map: rounds = rounds + 1
"""


@pytest.mark.parametrize(
    ("last", "machine", "capture"),
    [
        ("times5", "split:2", "device"),
        ("times5", "split:2", "whole"),
        ("times5", "split:2", "none"),
        ("pooled5", "0", "device"),
    ],
)
def test_all_three_forms_on_a_gpu(heddle, cuda_plugins, last, machine, capture):
    options = ["--devices", machine, "--capture", capture, "--set=plus=4", "--replays=3"]
    plugin = ["--plugin", cuda_plugins / "gpu_plugin.so"]
    (y,) = heddle.compute(heddle.graph(FORMS.replace("LAST", last)), {}, ["y"], *options, *plugin)
    expected = (((np.arange(2000, dtype=np.int32) * 3 + 4) * 7 + 4) * 5 + 1) * 5 + 2
    for _ in range(2):
        expected = (expected * 3 + 4) * 5 + 2
    np.testing.assert_array_equal(y.ravel(), expected)


def test_a_gpu_refuses_a_wrong_declaration(heddle, cuda_plugins):
    graph = heddle.graph(FORMS.replace("LAST", "times5").replace("i32 count", "i64 count"))
    errors = heddle("run", graph, "--plugin", cuda_plugins / "gpu_plugin.so", status=2).stderr
    assert "'count' of kernel 'times3' is declared as i64, but its code takes a 4-byte" in errors


def test_tune_times_all_three_forms_on_a_gpu(heddle, cuda_plugins):
    graph = heddle.graph(FORMS.replace("LAST", "times5"))
    heddle("tune", graph, "--plugin", cuda_plugins / "gpu_plugin.so", "-O0", "-o", "profile")
    assert heddle("plan", graph, "--devices=0", "-O0", "--profile=profile").stderr == ""


def test_the_example_sorts_with_thrust_on_a_gpu(heddle, cuda_plugins):
    x = np.random.default_rng(0).random((8, 100001), np.float32)
    options = ["--plugin", cuda_plugins / "sort_plugin.so", "--devices=split:2", "--replays=2"]
    (medians,) = heddle.compute(ROOT / "tools/examples/sort.yaml", {"x": x}, ["medians"], *options)
    np.testing.assert_array_equal(medians, np.median(x, axis=1))
