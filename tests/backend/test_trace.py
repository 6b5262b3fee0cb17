"""`heddle run --trace`, and NVTX ranges."""

import json
import random
import subprocess
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from shown import HOSTILE, hostile_graph, page_data


class Trace:
    def __init__(self, heddle, *args):
        self.notes = heddle("run", *args, "--trace=t.json").stderr
        whole = json.loads((heddle.folder / "t.json").read_text())
        self.head, self.events = whole["otherData"], whole["traceEvents"]
        self.slices = sorted((e for e in self.events if e["ph"] == "X"), key=lambda e: e["ts"])
        self.runs = defaultdict(list)  # By replay and node, in order.
        for piece in self.slices:
            piece["start"] = round(piece["ts"] * 1000)
            piece["end"] = piece["start"] + round(piece["dur"] * 1000)
            for node in piece["args"]["nodes"]:
                self.runs[piece["args"]["replay"], node].append(piece)

    def counts(self, replay):
        return {node: len(runs) for (r, node), runs in self.runs.items() if r == replay}


class Rows:
    """Random maps between the rows of one buffer, with dependences worked out from those rows."""

    ROUNDS = 3

    def __init__(self, length):
        draw = random.Random(5)
        self.nodes = [(f"n{i}", i % 4, *draw.sample(range(12), 3)) for i in range(24)]
        written = [
            {"name": name, "device": device, "map": f"u[{to}] = u[{a}] / 2 + sin(u[{b}])"}
            for name, device, to, a, b in self.nodes
        ]
        state = {"u": {"type": f"f32[12, {length}]", "init": "rand(1)"}}
        nodes = [*written[:8], {"repeat": self.ROUNDS, "nodes": written[8:20]}, *written[20:]]
        self.text = f"state: {json.dumps(state)}\nnodes: {json.dumps(nodes)}"
        self.sequence = self.nodes[:8] + self.nodes[8:20] * self.ROUNDS + self.nodes[20:]

    def dependences(self):
        """Pairs of a name and a round. Devices have their own copies, so only a read of what was
        written orders two devices."""
        rounds, writers, users = Counter(), {}, defaultdict(list)
        for name, device, to, *sources in self.sequence:
            run = name, rounds[name]
            rounds[name] += 1
            yield from ((writers[row], run) for row in sources if row in writers)
            yield from ((earlier, run) for earlier in users.pop((device, to), []))
            writers[to] = run
            for row in (to, *sources):
                users[device, row].append(run)


@pytest.mark.parametrize(
    ("machine", "length", "options"),
    [
        ("cpu:4", 1 << 17, []),
        ("cpu:4", 1 << 17, ["-O0"]),
        ("split:4", 1 << 21, []),
        ("split:4", 1 << 21, ["--capture=whole"]),
        ("split:4", 1 << 21, ["--capture=none"]),
        ("split:4", 64, []),
    ],
)
def test_every_node_shows_after_all_that_it_depends_on(heddle, machine, length, options):
    rows = Rows(length)
    args = [heddle.graph(rows.text), "--devices", heddle.require(machine), *options]
    trace = Trace(heddle, *args, "--replays=3")
    dependences = list(rows.dependences())
    assert len(dependences) > 100
    for replay in (1, 2, 3):
        assert trace.counts(replay) == Counter(name for name, *_ in rows.sequence)
        for name, device, *_ in rows.nodes:
            assert {piece["pid"] for piece in trace.runs[replay, name]} == {device}
        for (a, a_round), (b, b_round) in dependences:
            first, second = trace.runs[replay, a][a_round], trace.runs[replay, b][b_round]
            assert first is second or first["end"] <= second["start"], (first, second)

    work = [piece for piece in trace.slices if piece["args"]["nodes"]]
    assert length == 64 or any(
        a["pid"] != b["pid"] and b["start"] < min(a["end"], b["end"])
        for a, b in combinations(work, 2)
    )

    planned, seen = Counter(), Counter()
    for copy in heddle.plan(*args)["transfers"]:
        planned[copy["from"], copy["to"]] += 3 * copy["bytes"] * copy["rounds"]
    for copy in (piece["args"] for piece in trace.slices if piece["cat"] == "transfer"):
        seen[copy["from"], copy["to"]] += copy["bytes"]
    assert seen == planned and planned


CONDITIONALS = """
    state: {replay: i32}
    outputs: {rounds: i32, y: "f32[64]"}
    nodes:
      - {name: count, map: replay = replay + 1, device: 0}
      - while: rounds < replay
        max: 100
        nodes:
          - {name: step, map: rounds = rounds + 1, device: 0}
          - {repeat: 2, nodes: [{name: inner, map: y = y + 1, device: devices - 1}]}
      - if: replay % 2
        device: 0
        nodes: [{name: odd, map: y = y * 2}]
        else: [{name: even, map: y = y * 3}]
"""


@pytest.mark.parametrize("machine", ["cpu:1", "cpu:2", "0", "split:2"])
def test_the_latest_replays_show_the_rounds_and_branches_that_ran(heddle, machine):
    args = [heddle.graph(CONDITIONALS), "--devices", heddle.require(machine), "--out=y=y.npy"]
    trace = Trace(heddle, *args, "--replays=8", "--trace-replays=3")
    assert {replay for replay, _ in trace.runs} == {6, 7, 8}
    for r in (6, 7, 8):
        counts = {name: n for name, n in trace.counts(r).items() if "@" not in name}
        assert counts == {"count": 1, "step": r, "inner": 2 * r, "odd" if r % 2 else "even": 1}
        assert trace.counts(r)["while@6"] == r + 1
    assert trace.head["left_out"] == 0
    assert trace.notes == "" or machine == "split:2"  # Its conditional nodes may be refused.
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), np.full(64, 48))


def test_a_long_loop_is_cut_and_what_follows_still_shows(heddle, devices):
    graph = heddle.graph("""
        outputs: {y: "i32[8]", z: "i32[8]"}
        nodes:
          - {repeat: 50000, nodes: [{name: step, map: y = y + 1}]}
          - {name: last, map: z = y}
    """)
    trace = Trace(heddle, graph, "--devices", devices, "--trace-limit=3000")
    counts, left_out = trace.counts(1), trace.head["left_out"]
    assert 1000 < len(trace.slices) <= 3000
    assert counts == {"step": 50000 - left_out, "last": 1}
    assert f"{left_out} slices" in trace.notes and "--trace-limit" in trace.notes
    assert [e["name"] for e in trace.events if e["ph"] == "i"] == ["later rounds are left out"]


def test_fused_nodes_share_a_slice_and_batched_ones_have_their_own(heddle, devices):
    graph = heddle.graph("""
        outputs: {y: "f32[6, 5000]"}
        temps: {t: "f32[6, 5000]"}
        nodes:
          - for: i in range(6)
            device: 0
            nodes:
              - {name: make, map: "t[i] = rand(i)"}
              - {name: use, map: "y[i] = t[i] + 1"}
    """)
    trace = Trace(heddle, graph, "--devices", devices)
    assert sorted(piece["name"] for piece in trace.slices) == [
        f"make[{i}] + use[{i}]" for i in range(6)
    ]
    sharers = {piece["args"].get("shares_launch_with", 0) for piece in trace.slices}
    assert sharers == {5}


def test_cpu_names_stay_text_and_the_page_takes_the_trace(heddle):
    args = hostile_graph(heddle)
    assert Trace(heddle, *args).counts(1) == dict.fromkeys(HOSTILE, 1)
    page = page_data(heddle("plan", *args, "--format=html", "--trace=t.json").stdout)
    assert set(HOSTILE) <= {ran["name"] for ran in page["measured"]["slices"]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--trace=gone/t.json", "cannot write"),
        ("--trace=t.json --out=y=./t.json", "twice"),
        ("--trace-limit=5", "need --trace"),
        ("--trace=t.json --trace-replays=0", "from 1 to"),
        ("--trace=t.json --trace-limit=1e9", "from 1 to"),
    ],
)
def test_cpu_run_refuses_bad_options_before_it_runs(heddle, options, cause):
    graph = heddle.graph(CONDITIONALS)
    assert cause in heddle("run", graph, "--devices=cpu", *options.split(), status=2).stderr
    assert not (heddle.folder / "t.json").exists()


def test_cpu_run_of_no_replay_has_an_empty_trace(heddle):
    assert Trace(heddle, heddle.graph(CONDITIONALS), "--devices=cpu", "--replays=0").slices == []


def test_a_tool_gets_ranges_under_the_names_of_nodes(heddle, devices, nvcc):
    include = Path(nvcc).resolve().parents[1] / "include"
    if not (include / "nvtx3").exists():
        pytest.skip("no NVTX")
    source, tool = heddle.root / "tests/backend/nvtx_listener.c", heddle.folder / "tool.so"
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{include}", source, "-o", tool], check=True)
    heddle.env["NVTX_INJECTION64_PATH"] = str(tool)
    options = ["--devices", devices, "--capture=none", "--replays=2"]
    lines = heddle("run", heddle.graph(CONDITIONALS), *options).stderr.splitlines()
    ranges = [line.split("|")[2:] for line in lines if line.startswith("range|heddle|")]
    names = Counter(name for name, _ in ranges)
    assert [names[name] for name in ("create", "step", "inner", "odd", "even")] == [1, 3, 6, 1, 1]
    calls = [" ".join(r) for r in ranges if r[0] in ("launch", "wait")]
    assert calls == ["launch 1", "wait 1", "launch 2", "wait 2"]
