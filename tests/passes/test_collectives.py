"""All-gather and all-reduce: the routes that they take, and their results."""

import re
from collections import Counter

import numpy as np
import pytest

ALL_GATHER = """
    params: {n: 4194304}
    inputs: {x: "i32[n]"}
    outputs: {y: "i32[devices, n]"}
    temps: {t: "i32[n]"}
    nodes:
      - {map: t = x + 1, split: devices, cost: 9ms}
      - {for: p in range(devices), device: p, nodes: [{map: "y[p] = t * (p + 1)"}]}
"""
ALL_REDUCE = """
    state: {x: {type: "f32[devices, 1000]", init: rand(1)}, s: f32}
    nodes:
      - repeat: 5
        nodes:
          - {reduce: s = sum(x * x), split: devices, cost: 1ms}
          - {map: x = x / s + 0.125, split: devices, cost: 1ms}
"""


def machine(heddle, name):
    return f"--topology={heddle.root}/graphs/machines/{name}.yaml"


def hops(plan):
    return Counter((each["from"], each["to"]) for each in plan["transfers"])


@pytest.mark.parametrize("name", ["nvswitch_8", "cube_mesh_8", "two_socket_pcie_8", "unequal_4"])
def test_an_all_gather_brings_each_share_to_each_device(heddle, name):
    x = np.random.default_rng(1).integers(-999, 999, (1 << 21) + 5, dtype=np.int32)
    options = ["--devices=cpu", machine(heddle, name), f"--set=n={x.size}", "--replays=2"]
    (y,) = heddle.compute(heddle.graph(ALL_GATHER), {"x": x}, "y", *options)
    np.testing.assert_array_equal(y, np.outer(np.arange(1, len(y) + 1, dtype=np.int32), x + 1))


def test_over_a_switch_shares_go_straight_and_each_port_has_one_at_a_time(heddle):
    graph, switch = heddle.graph(ALL_GATHER), machine(heddle, "nvswitch_8")
    assert hops(heddle.plan(graph, switch)) == {
        (a, b): 1 for a in range(8) for b in range(8) if a != b
    }
    dump = heddle("plan", graph, switch, "--dump-after=capture").stdout
    copies = re.findall(r"c(\d+) copy: .* (\d) -> (\d); after c(\d+)", dump)
    turns = {}
    for command, source, target, after in copies:
        turns[command] = turns.get(after, 0) + 1
        assert (int(source) + turns[command]) % 8 == int(target)
    assert len(turns) == 56


def test_over_a_mesh_large_shares_go_round_a_ring(heddle):
    moved = hops(heddle.plan(heddle.graph(ALL_GATHER), machine(heddle, "cube_mesh_8")))
    following, device, seen = dict(moved.keys()), 0, set()
    while device not in seen:
        seen.add(device)
        device = following[device]
    assert len(moved) == len(seen) == 8


@pytest.mark.parametrize("devices", ["cpu:4", "split:4"])
def test_a_small_all_reduce_in_a_loop_is_one_step_with_the_same_bits(heddle, nvcc, devices):
    graph, devices = heddle.graph(ALL_REDUCE), "--devices=" + heddle.require(devices)
    moved = heddle.plan(graph, devices)["transfers"]
    assert len(moved) == 12
    assert all(each["buffer"].startswith("result of") for each in moved)
    x, s = heddle.compute(graph, {}, "xs", devices)
    as_written = heddle.compute(graph, {}, "xs", devices, "-O0")
    assert (x.tobytes(), s) == (as_written[0].tobytes(), as_written[1])
    np.testing.assert_allclose(np.sum(((x - 0.125) * s) ** 2), s, rtol=1e-4)


def test_a_late_reader_gets_its_shares_late_where_memory_is_short(heddle):
    graph = heddle.graph("""
        outputs: {y: "i32[4]", z: i32}
        temps: {t: "i32[3, 1 << 20]", w: "i32[3 << 20]"}
        nodes:
          - {for: p in range(3), device: p, nodes: [{map: "t[p] = i32(99 * rand(1))"}]}
          - {for: p in range(3), device: p, nodes: [{reduce: "y[p] = sum(t)"}]}
          - {map: w = i32(99 * rand(2)), device: 3}
          - {reduce: "z = sum(w[1:] * w[:-1])", device: 3}
          - {reduce: "y[3] = sum(t * z)", device: 3}
    """)
    devices = ", ".join(4 * ["memory: 20MiB"])
    links = "links: [{between: [0, 1, 2, 3], kind: NV18}]"
    (heddle.folder / "m.yaml").write_text(f"heddle_machine: 1\ndevices: [{devices}]\n{links}")
    assert heddle.plan(graph, "--topology=m.yaml", "-O0")["devices"][3]["peak_bytes"] < 13 << 20


def test_a_broadcast_with_small_patches_is_still_a_tree(heddle):
    graph = heddle.graph("""
        outputs: {y: "i32[8]"}
        temps: {t: "i32[1 << 26]"}
        nodes:
          - {map: t = i32(99 * rand(1)), device: 0}
          - {for: "p in range(1, 3)", device: p, nodes: [{map: "t[p] = 0"}]}
          - {for: p in range(8), device: p, nodes: [{reduce: "y[p] = sum(t)"}]}
    """)
    moved = heddle.plan(graph, machine(heddle, "nvswitch_8"))["transfers"]
    assert sum(each["bytes"] for each in moved if each["from"] == 0) <= 4 << 28
