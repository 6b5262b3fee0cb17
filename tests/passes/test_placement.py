"""Placement, routing and memory on the machines in graphs/machines/."""

import itertools
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

GRAPHS = Path(__file__).parents[2] / "graphs"
MIB = 1 << 20


def machine(name):
    return f"--topology={GRAPHS}/machines/{name}.yaml"


def small_machine(heddle, count, memory="1GiB", kind="NV2"):
    links = [{"between": pair, "kind": kind} for pair in itertools.combinations(range(count), 2)]
    text = {"heddle_machine": 1, "devices": [{"memory": memory}] * count, "links": links}
    (heddle.folder / "m.yaml").write_text(json.dumps(text))
    return "--topology=m.yaml"


def nvlinks(heddle, topology):
    links = json.loads(heddle("topo", topology, "--format=json").stdout)["links"]
    return {frozenset(link["between"]) for link in links if link["kind"].startswith("NV")}


def hops(plan):
    return Counter((transfer["from"], transfer["to"]) for transfer in plan["transfers"])


def send(size, source, target):
    return f"""
        temps: {{t: "u8[{size}]"}}
        outputs: {{y: "u8[{size}]", z: "u8[{size}]"}}
        nodes:
          - {{map: t = index() % 251, device: {source}}}
          - {{map: y = t, device: {target}}}
    """


@pytest.mark.parametrize(
    "nodes",
    [
        """[{for: p in range(4), nodes: [{name: t, map: "y[p] = x[p ^ 1]", cost: 9ms}]},
            {for: p in range(4), nodes: [{name: u, map: "x[p] = y[p ^ 1] + x[p]", cost: 9ms}]}]""",
        """[{map: "y[0] = x[0] + x[1]", cost: 9ms}, {map: "y[1] = x[1] + x[0]", cost: 9ms},
            {map: "y[2] = x[2] + x[3]", cost: 9ms}, {map: "y[3] = x[3] + x[2]", cost: 9ms},
            {map: "x[0] = y[0] + y[1]", cost: 9ms}, {map: "x[1] = y[1] + y[0]", cost: 9ms},
            {map: "x[2] = y[2] + y[3]", cost: 9ms}, {map: "x[3] = y[3] + y[2]", cost: 9ms}]""",
    ],
    ids=["loops", "written out"],
)
def test_pairs_that_talk_land_on_bridged_pairs(heddle, nodes):
    graph = heddle.graph(f"""
        state: {{x: "f32[4, 4e6]", y: "f32[4, 4e6]"}}
        nodes: [{{repeat: 100, nodes: {nodes}}}]
    """)
    plan = heddle.plan(graph, machine("bridged_pairs_4"))
    devices = [node["device"] for node in plan["nodes"][:4]]
    assert sorted([sorted(devices[:2]), sorted(devices[2:])]) == [[0, 2], [1, 3]]
    assert {frozenset(pair) for pair in hops(plan)} <= {frozenset([0, 2]), frozenset([1, 3])}


def test_halo_exchange_on_the_cube_mesh_uses_nvlink_only(heddle):
    plan = heddle.plan(GRAPHS / "heat_map.yaml", machine("cube_mesh_8"), "--set=n=8192")
    pairs = {frozenset(pair) for pair in hops(plan)}
    assert len({node["device"] for node in plan["nodes"]}) == 8
    assert len(pairs) == 7
    assert pairs <= nvlinks(heddle, machine("cube_mesh_8"))


@pytest.mark.parametrize("path", sorted((GRAPHS / "machines").iterdir()), ids=lambda p: p.stem)
def test_a_tiny_graph_stays_on_one_device(heddle, path):
    plan = heddle.plan(GRAPHS / "heat_map.yaml", f"--topology={path}", "--set=n=64")
    assert len({node["device"] for node in plan["nodes"]}) == 1
    assert {node["reason"] for node in plan["nodes"]} == {"spreading the graph would gain nothing"}


def test_parts_that_share_no_data_get_a_device_each(heddle):
    lines = ["p = a", "q = b", "a = p + q", "b = q - p", "r = c", "s = d", "c = r + s", "d = s - r"]
    state = {name: "f32[1e7]" for name in "abcdpqrs"}
    graph = heddle.graph(
        f"state: {state}\nnodes: [{{repeat: 10, nodes: [{{map: {lines}, split: 1}}]}}]"
    )
    plan = heddle.plan(graph, small_machine(heddle, 4, kind="SYS"))
    devices = [node["device"] for node in plan["nodes"]]
    assert devices == [devices[0]] * 4 + [devices[4]] * 4
    assert devices[0] != devices[4]


def test_shares_follow_speed(heddle):
    (heddle.folder / "m.yaml").write_text("heddle_machine: 1\ndevices: [speed: 3, speed: 1]")
    graph = heddle.graph("""
        outputs: {y: "f32[64]"}
        nodes: [{for: i in range(64), nodes: [{map: "y[i] = i", cost: 1ms}]}]
    """)
    plan = heddle.plan(graph, "--topology=m.yaml")
    assert Counter(node["device"] for node in plan["nodes"]) == {0: 48, 1: 16}


def test_a_relay_is_used_only_where_it_is_faster(heddle):
    fast = nvlinks(heddle, machine("cube_mesh_8"))
    far = next(d for d in range(1, 8) if frozenset([0, d]) not in fast)
    moved = hops(heddle.plan(heddle.graph(send(64 * MIB, 0, far)), machine("cube_mesh_8")))
    (first, second) = sorted(moved)
    assert (first[0], first[1], second[1]) == (0, second[0], far)
    assert {frozenset(first), frozenset(second)} <= fast
    assert moved[first] == moved[second] == 8
    (heddle.folder / "m.yaml").write_text("""
        heddle_machine: 1
        devices: [{}, {}, {}]
        links:
          - {between: [0, 1], kind: NV2}
          - {between: [1, 2], kind: NV2}
          - {between: [0, 2], kind: SYS}
    """)
    assert hops(heddle.plan(heddle.graph(send(64, 0, 2)), "--topology=m.yaml")) == {(0, 2): 1}


@pytest.mark.parametrize("devices", ["cpu", "split"])
def test_without_peer_access_data_goes_through_the_host_in_chunks(heddle, devices):
    size = 5 * MIB + 3
    graph, args = (
        heddle.graph(send(size, 0, 1)),
        [machine("no_peer_2"), "--devices", heddle.require(devices)],
    )
    plan = heddle.plan(graph, *args)
    assert hops(plan) == {(0, "host"): 5, ("host", 1): 5}
    assert sum(transfer["bytes"] for transfer in plan["transfers"]) == 2 * size
    (y,) = heddle.compute(graph, {}, ["y"], *args, "--replays=3")
    np.testing.assert_array_equal(y, np.arange(size) % 251)


BROADCAST = """
    temps: {t: "f32[%s]"}
    outputs: {y: "f32[devices, %s]"}
    nodes:
      - {map: t = 1, device: 0}
      - {for: p in range(devices), nodes: [{map: "y[p] = t", device: p}]}
"""


def test_data_that_all_need_spreads_as_a_tree(heddle):
    moved = hops(heddle.plan(heddle.graph(BROADCAST % (1e8, 1e8)), machine("nvswitch_8")))
    assert sorted(target for _, target in moved) == list(range(1, 8))
    assert max(Counter(source for source, _ in moved).values()) <= 4


def test_no_device_gets_more_than_eight_peers(heddle):
    moved = hops(
        heddle.plan(heddle.graph(BROADCAST % (1, 1)), small_machine(heddle, 16, kind="PXB"))
    )
    assert {target for _, target in moved} >= set(range(1, 16))
    assert max(Counter(d for pair in moved if "host" not in pair for d in pair).values()) == 8


def test_a_shared_link_counts_all_that_it_carries(heddle):
    graph = heddle.graph("""
        temps: {t: "u8[4, 1e8]"}
        outputs: {y: "u8[4, 1e8]"}
        nodes:
          - for: p in range(4)
            nodes: [{map: "t[p] = 1", device: p}, {map: "y[p] = t[p]", device: p + 4}]
    """)
    together = heddle.plan(graph, machine("two_socket_pcie_8"))["makespan_us"]
    (heddle.folder / graph).write_text(
        (heddle.folder / graph).read_text().replace("range(4)", "range(1)")
    )
    assert together > 3 * heddle.plan(graph, machine("two_socket_pcie_8"))["makespan_us"]


@pytest.mark.parametrize(
    "nodes",
    [
        "[{map: [a = 1, b = a + 1], split: 8}]",
        "[{map: [a = 1, b = a + 1], split: 8, cost: 1ns}]",
        "[{map: 'a[:n/2] = 1', cost: 1ns}, {map: 'a[n/2:] = a[0]', cost: 1ns},"
        " {map: 'b[:n/2] = a[0]', cost: 1ns}, {map: 'b[n/2:] = b[0]', cost: 1ns}]",
    ],
    ids=["split", "split and quick", "unsplit"],
)
def test_twice_one_devices_memory_plans_on_four(heddle, nodes):
    graph = heddle.graph(
        f"params: {{n: 1 << 30}}\noutputs: {{a: 'u8[n]', b: 'u8[n]'}}\nnodes: {nodes}"
    )
    peaks = [
        device["peak_bytes"] for device in heddle.plan(graph, small_machine(heddle, 4))["devices"]
    ]
    assert max(peaks) <= 1 << 30
    assert sum(peaks) >= 2 << 30


@pytest.mark.parametrize(
    ("state", "devices"),
    [("{}", [0, 1]), ("{kept: {type: 'u8[300 << 20]', device: 0}}", [1, 1])],
    ids=["room for one part", "and a buffer that takes it"],
)
def test_a_fast_device_that_is_short_of_memory_takes_what_fits(heddle, state, devices):
    (heddle.folder / "m.yaml").write_text(
        "heddle_machine: 1\ndevices: [{memory: 1GiB}, {memory: 80GiB, speed: 0.01}]"
    )
    graph = heddle.graph(f"""
        state: {state}
        outputs: {{y: "u8[1536 << 20]"}}
        nodes: [{{map: y = 1, split: 2}}]
    """)
    plan = heddle.plan(graph, "--topology=m.yaml")
    assert sorted(node["device"] for node in plan["nodes"]) == devices


@pytest.mark.parametrize("options", [[], ["-O0"]])
@pytest.mark.parametrize("kind", ["cpu", "split"])
@pytest.mark.parametrize(("axis", "shape"), [(1, (3, 42, 5)), (2, (2, 3, 1202)), (1, (7, 22))])
def test_a_device_holds_only_its_box_along_a_later_axis(heddle, kind, options, axis, shape):
    before, n = ":, " * axis, shape[axis] - 2
    graph = heddle.graph(f"""
        inputs: {{f: &like "i32{list(shape)}"}}
        temps: {{t: *like}}
        outputs: {{g: *like, h: *like, sums: "i64[4]"}}
        x-bands: &bands
          for: p in range(4)
          device: p
          let: {{lo: 1 + p * {n} / 4, hi: 1 + (p + 1) * {n} / 4}}
        nodes:
          - <<: *bands
            nodes:
              - map: t[{before}lo:hi] = f[{before}lo-1:hi-1] - 2 * f[{before}lo+1:hi+1]
              - map: g[{before}lo:hi] = t[{before}lo:hi] + index(0)
          - <<: *bands
            nodes:
              - copy: {{from: "g[{before}lo-1:hi-1]", to: "h[{before}lo:hi]"}}
              - reduce: sums[p] = sum(h[{before}lo:hi])
    """)
    devices = "--devices=" + heddle.require(f"{kind}:4")
    f = np.random.default_rng(3).integers(-999, 999, shape, dtype=np.int32)
    g, h, sums = heddle.compute(graph, {"f": f}, ["g", "h", "sums"], devices, *options)
    f, g, h = (np.moveaxis(x, axis, -1) for x in (f, g, h))
    right = np.zeros_like(f)
    right[..., 1:-1] = f[..., :-2] - 2 * f[..., 2:] + np.indices(f.shape)[0][..., 1:-1]
    np.testing.assert_array_equal(g, right)
    np.testing.assert_array_equal(h[..., 1:-1], right[..., :-2])
    assert list(sums) == [right[..., p * n // 4 : (p + 1) * n // 4].sum() for p in range(4)]
    assert heddle("plan", graph, devices, "--dump-after=pack").stdout.count(", compact") >= 12


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_a_large_sum_is_scattered_over_the_links_in_the_order_of_its_tree(heddle, count):
    graph = heddle.graph(f"""
        inputs: {{x: "f32[{count}, 60, 25000]"}}
        outputs: {{s: "f32[60, 25000]"}}
        temps: {{t: "f32[{count}, 60, 25000]"}}
        nodes:
          - {{for: p in range({count}), device: p, nodes: [{{map: "t[p] = x[p]", cost: 1ms}}]}}
          - {{reduce: "s = sum(t, axis=0)", split: {count}}}
    """)

    def tree(parts):
        half = len(parts) // 2
        return tree(parts[:half]) + tree(parts[half:]) if half else parts[0]

    x = np.random.default_rng(count).standard_normal((count, 60, 25000), dtype=np.float32)
    (s,) = heddle.compute(graph, {"x": x}, "s", f"--devices=cpu:{count}")
    assert s.tobytes() == tree(x).tobytes()
    plan = heddle.plan(graph, f"--devices=cpu:{count}")
    assert max(link["bytes"] for link in plan["links"]) < 0.75 * s.nbytes


def test_a_narrow_column_is_packed_before_it_crosses(heddle):
    graph = heddle.graph("""
        temps: {t: "f32[32768, 64]"}
        outputs: {y: "f32[32768]"}
        nodes: [{map: t = index(), device: 0}, {map: "y = t[:, 5]", device: 1}]
    """)
    options = ["--devices=cpu", machine("no_peer_2")]
    np.testing.assert_array_equal(
        heddle.compute(graph, {}, "y", *options)[0], 64 * np.arange(32768) + 5
    )
    dump = heddle("plan", graph, *options, "--dump-after=rewrite").stdout
    assert "t[0:32768, 5:6] on host, 131072 bytes" in dump
    assert "map: copy t[0:32768, 5:6] 0 -> host" in dump


def test_branches_take_turns_where_they_do_not_fit_side_by_side(heddle):
    temps = {f"t{i}": f"u8[{MIB // 4}]" for i in range(12)}
    nodes = []
    for i in range(12):
        nodes += [{"map": f"t{i} = index() % {i + 2}"}, {"reduce": f"y[{i}] = max(t{i})"}]
    graph = heddle.graph(f"outputs: {{y: 'u8[12]'}}\ntemps: {temps}\nnodes: {nodes}")
    (heddle.folder / "m.yaml").write_text("heddle_machine: 1\ndevices: [memory: 300KiB]")
    (y,) = heddle.compute(graph, {}, ["y"], "--devices=cpu", "--topology=m.yaml", "-O0")
    assert list(y) == list(range(1, 13))


def test_temps_that_receive_halos_share_memory_where_they_must(heddle):
    temps = {f"t{i}": "i32[64, 1024]" for i in range(12)}
    lines = ["t0 = index(0) * index(0)"]
    for i in range(1, 12):
        lines += [f"t{i} = t{i - 1}", f"t{i}[1:-1] = t{i - 1}[:-2] + t{i - 1}[2:]"]
    nodes = [{"map": [*lines, "y = t11[:, 0]"], "split": 2}]
    graph = heddle.graph(f"outputs: {{y: 'i32[64]'}}\ntemps: {temps}\nnodes: {nodes}")
    machine = "heddle_machine: 1\ndevices: [memory: 300KiB, memory: 300KiB]\n"
    (heddle.folder / "m.yaml").write_text(machine + "links: [{between: [0, 1], kind: NV18}]")
    (y,) = heddle.compute(graph, {}, ["y"], "--devices=cpu", "--topology=m.yaml", "--replays=3")
    right = np.arange(64) ** 2
    for _ in range(11):
        right[1:-1] = right[:-2] + right[2:]
    np.testing.assert_array_equal(y, right)


def test_a_graph_that_cannot_fit_is_refused_with_its_sizes(heddle):
    graph = heddle.graph("""
        outputs: {big: "f32[1 << 28]", small: "u8[1 << 28]"}
        nodes: [{map: [small = 1, big = small], split: 1}]
    """)
    error = heddle("plan", graph, small_machine(heddle, 4), status=2).stderr
    assert error.startswith("g.yaml:2:11: error: the graph does not fit")
    assert "needs 1.25 GiB and has 1 GiB" in error
    assert "'big' (1 GiB), 'small' (256 MiB)" in error


@pytest.mark.parametrize(
    ("nodes", "buffers"),
    [
        ("[map: [a = 1, b = a, c = b, d = c, y = d]]", 3),
        ("[map: [a = 1, b = a, c = 2, d = c, y = b + d]]", 5),
        ("[map: a = 1, {repeat: 2, nodes: [map: [b = a + y, c = b, d = c, y = d]]}]", 4),
    ],
    ids=["in a chain", "in branches that run at once", "beside one that a loop keeps"],
)
def test_temps_share_memory_only_where_their_uses_are_ordered(heddle, nodes, buffers):
    graph = heddle.graph(f"""
        temps: {{a: &t "u8[{MIB}]", b: *t, c: *t, d: *t}}
        outputs: {{y: *t}}
        nodes: {nodes}
    """)
    assert heddle.plan(graph, "--devices=cpu:1", "-O0")["devices"][0]["peak_bytes"] == buffers * MIB


@pytest.mark.parametrize(
    ("memory", "moves", "peaks"),
    [
        ("memory: host", {("host", 0): 1, (0, 1): 1, (1, "host"): 1}, [1024, 1024]),
        ("memory: mapped", {}, [0, 0]),
        ("memory: managed", {}, [0, 0]),
        ("memory: peer, device: 0", {}, [1024, 0]),
    ],
)
@pytest.mark.parametrize("devices", ["cpu:2", "split:2"])
def test_kinds_of_memory(heddle, devices, memory, moves, peaks):
    graph = heddle.graph(f"""
        state: {{x: {{type: "i32[256]", {memory}}}}}
        nodes: [{{map: x = x + 1, device: 0}}, {{map: x = 2 * x, device: 1}}]
    """)
    plan = heddle.plan(graph, "--devices", heddle.require(devices))
    assert hops(plan) == moves
    assert [device["peak_bytes"] for device in plan["devices"]] == peaks
    (x,) = heddle.compute(graph, {"x": np.arange(256)}, ["x"], "--devices", devices, "--replays=2")
    np.testing.assert_array_equal(x, 4 * np.arange(256) + 6)


def test_peer_memory_is_copied_where_there_is_no_peer_access(heddle):
    graph = heddle.graph("""
        state: {x: {type: i32, memory: peer, device: 0}}
        nodes: [{map: x = x + 1, device: 1}]
    """)
    assert set(hops(heddle.plan(graph, machine("no_peer_2")))) == {
        (0, "host"),
        ("host", 1),
        (1, "host"),
        ("host", 0),
    }
