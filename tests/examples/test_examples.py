"""The graphs in graphs/ and in the docs."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
# GPT-2 needs a file of weights, which test_gpt2.py makes.
EXAMPLES = sorted(path for path in (ROOT / "graphs").glob("*.yaml") if path.stem != "gpt2")
PLATE = np.random.default_rng(1).uniform(0, 100, (515, 515)).astype(np.float32)


def diffuse(u, steps, rate):
    u = u.copy()
    for _ in range(steps):
        inner = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] = inner + u.dtype.type(rate) * (around - 4 * inner)
    return u


def heat(heddle, name, plate, *args):
    graph = ROOT / "graphs" / name
    return heddle.compute(graph, {"plate": plate}, ["u"], "--set", "rate=0.125", *args)[0]


def test_heat_kernel_gives_the_same_bits_on_any_split(heddle, kind):
    def run(devices, *args):
        return heat(
            heddle, "heat_kernel.yaml", PLATE, "--set=steps=20", "--devices", devices, *args
        )

    alone = run("cpu:1" if kind == "cpu" else "0")
    np.testing.assert_allclose(alone, diffuse(PLATE.astype(np.float64), 20, 0.125), rtol=1e-5)
    for args in ["2", "4", "4 --capture none", "8 --replays 3"]:
        assert run(*f"{kind}:{args}".split()).tobytes() == alone.tobytes()


@pytest.mark.parametrize("spec", ["cpu:1", "cpu:4", "0"])
def test_saxpy(heddle, nvcc, spec):
    x, y = np.random.default_rng(3).integers(99, size=(2, 100003)).astype(np.float32)
    graph = ROOT / "graphs/saxpy.yaml"
    (z,) = heddle.compute(graph, {"x": x, "y": y}, ["z"], "--devices", heddle.require(spec))
    np.testing.assert_array_equal(z, 2 * x + y)


@pytest.mark.parametrize("spec", ["cpu:1", "cpu:4", "0", "split:4"])
def test_heat_map_equals_numpy(heddle, spec):
    heddle.require(spec)
    plate = np.tile(PLATE, (4, 4))
    result = heat(heddle, "heat_map.yaml", plate, "--set=steps=10", "--devices", spec)
    np.testing.assert_array_equal(result, diffuse(plate, 10, 0.125))


@pytest.mark.parametrize("name", ["heat_kernel.yaml", "heat_map.yaml"])
@pytest.mark.parametrize("spec", ["cpu:2", "cpu:4", "split:2", "split:4"])
def test_only_halo_rows_cross(heddle, name, spec):
    plan = heddle.plan(ROOT / "graphs" / name, "--set=n=8192", "--devices", heddle.require(spec))
    count, row_bytes = len(plan["devices"]), 8192 * 4
    pairs = [(d, d + 1) for d in range(count - 1)] + [(d + 1, d) for d in range(count - 1)]
    for buffer in "uv":
        moved = {pair: 0 for pair in pairs}
        for transfer in plan["transfers"]:
            if transfer["buffer"] == buffer and transfer["rounds"] > 1:
                moved[transfer["from"], transfer["to"]] += transfer["bytes"]
        assert all(row_bytes - 8 <= size <= row_bytes for size in moved.values())
    assert all(d["peak_bytes"] <= 3 * (8192 // count + 3) * row_bytes for d in plan["devices"])


def test_vector_add(heddle, devices):
    graph = ROOT / "graphs/vector_add.yaml"
    a, b = np.random.default_rng(2).random((2, 100003), np.float32)
    np.testing.assert_array_equal(
        heddle.compute(graph, {"a": a, "b": b}, ["c"], "--devices", devices)[0], a + b
    )
    plan = heddle.plan(graph, "--devices", devices)
    assert [node["device"] for node in plan["nodes"]] == list(range(len(plan["devices"])))
    assert plan["transfers"] == []


def test_round_trip(heddle, devices):
    graph = ROOT / "graphs/round_trip.yaml"
    (doubled,) = heddle.compute(graph, {}, ["doubled"], "--devices", devices, "--replays=3")
    np.testing.assert_array_equal(doubled, 2 * np.arange(1 << 20))
    plan = heddle.plan(graph, "--devices", devices)
    last = len(plan["devices"]) - 1
    assert [(t["from"], t["to"], t["bytes"]) for t in plan["transfers"]] == [
        (0, last, 4 << 20),
        (last, 0, 4 << 20),
    ]


@pytest.mark.parametrize("folder", ["graphs/machines", "tests/load/topologies"])
def test_examples_run_right_on_the_cpu_devices_of_any_machine(heddle, folder):
    checkout = Path(__file__).resolve().parents[2]
    machines = [path for end in ["*.yaml", "*.txt"] for path in (checkout / folder).glob(end)]
    assert machines
    plate = np.tile(PLATE, (4, 4))  # Large enough to be spread over the devices.
    np.save(heddle.folder / "plate.npy", plate)
    cases = [
        (
            "heat_map",
            ["--in=plate=plate.npy", "--set=steps=4", "--set=rate=0.125"],
            "u",
            diffuse(plate, 4, 0.125),
        ),
        ("round_trip", [], "doubled", 2 * np.arange(1 << 20)),
    ]
    for machine in machines:
        for name, args, output, expected in cases:
            on = ["--devices=cpu", f"--topology={machine}"]
            (result,) = heddle.compute(ROOT / f"graphs/{name}.yaml", {}, [output], *args, *on)
            assert np.array_equal(result, expected), (name, machine)


@pytest.mark.parametrize("spec", ["cpu:1", "cpu:4", "0"])
def test_five_kernels(heddle, nvcc, spec):
    graph = ROOT / "graphs/five_kernels.yaml"
    (result,) = heddle.compute(
        graph, {}, ["result"], "--set=rounds=50", "--devices", heddle.require(spec)
    )
    x = (1000 * np.arange(5)[:, None] + np.arange(256)).astype(np.uint32)
    for _ in range(50):
        x = (x ^ x >> np.uint32(15)) * np.uint32(2654435761) + np.uint32(1)
    np.testing.assert_array_equal(result, x)


@pytest.mark.parametrize("graph", EXAMPLES, ids=lambda path: path.stem)
def test_example_plans_on_any_number_of_devices(heddle, graph):
    for count in [1, 3, 16]:
        assert len(heddle.plan(graph, f"--devices=cpu:{count}")["devices"]) == count


SHOWN = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    for number, (language, text) in enumerate(
        re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.S)
    )
    if language in ("yaml", "yml") or re.search("^(heddle|nodes):", text, re.M)
    if not text.startswith("heddle_profile:")
]


@pytest.mark.parametrize("text", SHOWN)
def test_graph_or_machine_in_the_docs_is_right(heddle, text):
    """A fragment fails, so that all that is shown can be pasted."""
    (heddle.folder / "shown.yaml").write_text(text)
    if text.startswith("heddle_machine:"):
        heddle("topo", "--topology=shown.yaml")
        return
    for source in (ROOT / "graphs").rglob("*.cu"):
        shutil.copy(source, heddle.folder)
    heddle("check", "shown.yaml")
    heddle("check", "shown.yaml", "--devices=cpu:4")


def test_the_docs_show_graphs():
    assert {"README-1", "format-0", "kernels-0"} <= {shown.id for shown in SHOWN}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./]+\.md)?(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
