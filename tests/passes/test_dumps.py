"""One pass at a time, from a graph's text to the text of `plan --dump-after`."""

import re
import textwrap

import pytest

ROUND_TRIP = """
scalars: {gain: {type: f32, init: 2}}
inputs: {x: "f32[8]"}
temps: {a: "f32[8]", b: "f32[8]", c: "f32[8]"}
outputs: {y: "f32[4]"}
nodes:
  - {name: scale, map: a = gain * x, device: 0}
  - {name: shift, map: b = a + 1, device: 0}
  - {name: far, map: "c[0:4] = b[4:8]", device: 1}
  - {name: back, map: "y = c[0:4]", device: 0}
"""
LOOP = """
state: {n: i32}
nodes: [{name: count, while: n < 5, max: 9, nodes: [{name: step, map: n = n + 1}]}]
"""
LANES = """
state: {u: "f32[3, 32]"}
kernels: {twice: {args: [inout f32 p], code: "__global__ void twice(float *p) { p[threadIdx.x] *= 2; }"}}
nodes: [{for: i in range(3), nodes: [{name: lane, kernel: twice, args: ["u[i]"], grid: 1, block: 32}]}]
"""  # noqa: E501


def dump(heddle, graph, after, *args, only=""):
    """The lines that start with a match of `only`, with no indentation."""
    args = args or ["--devices=cpu:2"]
    text = heddle("plan", heddle.graph(graph), "--dump-after", after, *args).stdout
    return [line.strip() for line in text.splitlines() if re.match(only, line.strip())]


def lines(text):
    return [line.strip() for line in textwrap.dedent(text).strip().splitlines()]


def test_expand_makes_a_task_for_each_instance(heddle):
    graph = """
    params: {n: 2}
    state: {u: "i32[n, 4]"}
    nodes: [{for: i in range(n), nodes: [{name: row, map: "u[i] = i - 1", device: i}]}]
    """
    assert dump(heddle, graph, "expand") == lines("""
        state u: i32[2, 4]
        t0 map row[0]; pinned to 0
          write u[0:1, 0:4]
          %0: i32 = -1
        t1 map row[1]; pinned to 1
          write u[1:2, 0:4]
          %0: i32 = 0
    """)


def test_fuse_substitutes_a_temp_that_has_one_reader(heddle):
    assert dump(heddle, ROUND_TRIP, "fuse", only="t0|write [ab]|read [ax]|%[24]") == lines("""
        t0 map scale + shift; pinned to 0; not fused, since they are not pinned alike
          write b
          read x
          %2: f32 = mul %0, %1
          %4: f32 = add %2, %3
    """)
    as_written = ["--devices=cpu:2", "-O0"]
    assert dump(heddle, ROUND_TRIP, "fuse", *as_written) == dump(heddle, ROUND_TRIP, "expand")


def test_dependences_follow_the_elements_that_tasks_share(heddle):
    graph = """
    state: {u: "f32[8]", v: "f32[8]"}
    nodes:
      - {name: low, map: "u[0:4] = 1"}
      - {name: high, map: "u[4:8] = 2"}
      - {name: read, map: "v[0:3] = u[3:6]"}
      - {name: again, map: "u[5:8] = 3"}
    """
    assert sorted(dump(heddle, graph, "dependences", "--devices=cpu", "-O0")) == lines("""
        high -> again: 0 bytes
        high -> read: 8 bytes
        low -> read: 4 bytes
        read -> again: 0 bytes
    """)


def test_place_spreads_long_tasks_that_share_nothing(heddle):
    graph = """
    state: {u: f32, v: f32}
    nodes: [{name: a, map: u = 1, cost: 1ms}, {name: b, map: v = 2, cost: 1ms}]
    """
    first, second, makespan = dump(heddle, graph, "place")
    assert {first.split()[2], second.split()[2]} == {"0", "1"}
    assert 1e6 <= float(makespan.split()[1]) < 1.1e6


def test_route_copies_only_what_a_reader_lacks(heddle):
    assert dump(heddle, ROUND_TRIP, "route", only=r"block|s\d|result") == lines("""
        block 0 assumes x on 0
        s0 on 0: scale + shift
        s1 on 0: copy b[4:8] 0 -> 1
        s2 on 1: far
        s3 on 1: copy c[0:4] 1 -> 0
        s4 on 0: back
        result y on 0
    """)


def test_segment_cuts_a_device_where_its_work_goes_away_and_returns(heddle):
    assert dump(heddle, ROUND_TRIP, "segment", only=r"segment|s\d") == lines("""
        segment 0 on 0
          s0 on 0: scale + shift
          s1 on 0: copy b[4:8] 0 -> 1; after s0
        segment 1 on 1
          s2 on 1: far
          s3 on 1: copy c[0:4] 1 -> 0; after s2
        segment 2 on 0
          s4 on 0: back
    """)


def test_pack_gives_a_temp_the_memory_of_one_that_is_dead(heddle):
    graph = """
    temps: {a: "f32[64]", b: "f32[64]", c: "f32[64]"}
    outputs: {y: "f32[64]"}
    nodes: [map: a = 1, map: b = a, map: c = b, map: y = c]
    """
    found = dump(heddle, graph, "pack", "--devices=cpu", "-O0", only=r"a\d")
    offsets = {line.split()[1]: line.split()[-1] for line in found}
    assert offsets["a"] == offsets["c"] and len(set(offsets.values())) == 3


def test_events_join_the_segments_of_different_devices(heddle):
    assert dump(heddle, ROUND_TRIP, "events", only="segment") == lines("""
        segment 0 on 0; record e0
        segment 1 on 1; wait e0; record e1
        segment 2 on 0; wait e1
    """)


def test_lower_makes_a_command_of_each_step_and_no_graphs(heddle):
    assert dump(heddle, ROUND_TRIP, "lower", only=r"command|[cg]\d") == lines("""
        command buffer 0 on 0; eager; record e0
          c0 map: scale + shift
          c1 copy: copy b[4:8] 0 -> 1; after c0
        command buffer 1 on 1; eager; wait e0; record e1
          c2 map: far
          c3 copy: copy c[0:4] 1 -> 0; after c2
        command buffer 2 on 0; eager; wait e1
          c4 map: back
    """)


def test_codegen_writes_a_kernel_for_each_map(heddle):
    assert len(dump(heddle, LOOP, "codegen", only=r".*__global__.*heddle_map_")) >= 1
    assert dump(heddle, "nodes: []", "codegen") == ["// No kernel is generated."]


@pytest.mark.usefixtures("nvcc")
def test_compile_and_rewrite_show_a_users_kernel(heddle):
    assert len(dump(heddle, LANES, "compile", only=r"\.visible \.entry \w*twice")) == 1
    assert dump(heddle, LANES, "rewrite", "--devices=cpu", only=r"c\d") == [
        "c0 batch: lane[0] | lane[1] | lane[2]"
    ]


@pytest.mark.parametrize(
    ("capture", "graphs"),
    [
        ("none", []),
        ("device", [f"g{i} on {i % 2}: command buffers {i}:{i + 1}" for i in range(3)]),
        ("whole", ["g0 on 0: command buffers 0:3"]),
    ],
)
def test_capture_forms_the_graphs_of_its_mode(heddle, capture, graphs):
    options = ["--devices=cpu:2", f"--capture={capture}"]
    assert dump(heddle, ROUND_TRIP, "capture", *options, only=r"g\d") == graphs


@pytest.mark.parametrize(("capture", "is_in_graph"), [("none", False), ("device", True)])
def test_capture_decides_who_runs_a_conditional(heddle, capture, is_in_graph):
    options = ["--devices=cpu", f"--capture={capture}"]
    (line,) = dump(heddle, LOOP, "capture", *options, only="block 1 conditional")
    assert ("; in g" in line) == is_in_graph


def test_a_dump_is_given_where_a_later_pass_fails(heddle):
    graph = heddle.graph("temps: {t: f32}\noutputs: {y: f32}\nnodes: [{name: use, map: y = t}]")
    done = heddle("plan", graph, "--devices=cpu", "--dump-after=expand")
    assert "t0 map use" in done.stdout and "a later pass fails" in done.stderr
    assert not heddle("plan", graph, "--devices=cpu", "--dump-after=place", status=2).stdout


def test_an_unknown_pass_is_refused_with_the_names(heddle):
    done = heddle("plan", heddle.graph(LOOP), "--devices=cpu", "--dump-after=parse", status=2)
    assert "no pass called 'parse' has a dump; there are expand, compile," in done.stderr
