"""`while`, and `if` at run time, against the same loops in NumPy."""

import numpy as np
import pytest

CAPTURES = ("device", "whole", "none")
MACHINES = [("cpu:1", "device"), ("cpu:3", "device")]
MACHINES += [(devices, capture) for devices in ("0", "split:3") for capture in CAPTURES]


@pytest.fixture(params=MACHINES, ids="-".join)
def machine(request, heddle):
    devices, capture = request.param
    return ["--devices", heddle.require(devices), "--capture", capture]


# The cost spreads the sweep over all devices.
RELAX = """
    params: {most: 500}
    scalars: {goal: {type: f32, init: 0.25}}
    outputs:
      u: {type: "f32[12]", init: index() == 0}
      rounds: i32
    temps: {v: "f32[10]"}
    nodes:
      - name: solve
        while: u[6] < goal
        max: most
        nodes:
          - {map: "v = 0.5 * (u[:-2] + u[2:])", split: devices, cost: 9ms}
          - {map: "u[1:-1] = v", split: devices, cost: 9ms}
          - map: rounds = rounds + 1
    """


def relax(goal, most=500):
    u, rounds = np.float32(np.arange(12) == 0), 0
    while u[6] < np.float32(goal) and rounds < most:
        u[1:-1] = np.float32(0.5) * (u[:-2] + u[2:])
        rounds += 1
    return u, rounds


@pytest.mark.parametrize("goal", [0.25, 0])
def test_a_loop_runs_until_its_condition_fails(heddle, machine, goal):
    expected, count = relax(goal)
    settings = ["--set", f"goal={goal}", "--set", f"most={count}", "--replays", 3]
    u, rounds = heddle.compute(heddle.graph(RELAX), {}, ["u", "rounds"], *machine, *settings)
    assert rounds == count
    np.testing.assert_array_equal(u, expected)


@pytest.mark.parametrize("most", [0, relax(0.25)[1] - 1])
def test_passing_max_fails_the_run_and_writes_no_file(heddle, machine, most):
    graph = heddle.graph(RELAX)
    done = heddle("run", graph, "--out", "u=u.npy", "--set", f"most={most}", *machine, status=1)
    assert "g.yaml:10:5: error: node 'solve'" in done.stderr
    assert f"'max' of {most} rounds" in done.stderr
    assert not (heddle.folder / "u.npy").exists()


def test_on_max_continue_goes_on_after_the_last_round(heddle, machine):
    graph = heddle.graph(RELAX.replace("max: most", "max: 7\n        on_max: continue"))
    u, rounds = heddle.compute(graph, {}, ["u", "rounds"], *machine)
    assert rounds == 7
    np.testing.assert_array_equal(u, relax(0.25, 7)[0])


NESTED = """
    scalars: {step: {type: i32, init: 1}}
    inputs: {starts: "i32[3]"}
    state: {trail: "u32[3]"}
    outputs:
      lengths: i32[3]
      rare: {type: "i32[3]", init: 7 + index()}
    temps: {x: "i32[3]", next: "i32[3]"}
    nodes:
      - repeat: 2
        nodes:
          - for: i in range(3)
            device: i % devices
            nodes:
              - map: x[i] = starts[i]
              - while: x[i] != 1
                max: 200
                nodes:
                  - if: x[i] % 2
                    nodes:
                      - map: next[i] = 3 * x[i] + 1
                      - repeat: 3
                        nodes:
                          - map: trail[i] = trail[i] * 31 + x[i]
                    else:
                      - map: next[i] = x[i] / 2
                  - copy: {from: "next[i]", to: "x[i]"}
                  - map: lengths[i] = lengths[i] + step
                  - if: x[i] > 1000
                    nodes:
                      - map: rare[i] = x[i]
    """


def test_blocks_nest_in_each_other_with_no_trip_to_the_host(heddle, machine):
    starts = np.int32([27, 1, 6])
    lengths, rare, trail = [0, 0, 0], [7, 8, 9], [0, 0, 0]
    for turn in range(4):
        for i, x in enumerate(starts.tolist()):
            while x != 1:
                for _ in range(3 * (x % 2)):
                    trail[i] = (trail[i] * 31 + x) % 2**32
                x = 3 * x + 1 if x % 2 else x // 2
                lengths[i] += 5 * (turn >= 2)
                rare[i] = x if x > 1000 else rare[i]
    np.save(heddle.folder / "starts.npy", starts)
    expected = {"lengths": lengths, "rare": rare, "trail": trail}
    files = ["--in=starts=starts.npy"] + [f"--out={name}={name}.npy" for name in expected]
    done = heddle("run", heddle.graph(NESTED), *files, "--replays=2", "--set=step=5", *machine)
    for name, values in expected.items():
        assert np.load(heddle.folder / f"{name}.npy").tolist() == values, name
    # A driver may refuse conditional nodes on a part of a GPU.
    if "CUDA refused" in done.stderr:
        assert "split:3" in machine, done.stderr
        pytest.xfail(done.stderr)


def test_a_body_may_call_libraries_and_copy_through_the_host(heddle, machine):
    graph = heddle.graph("""
        inputs: {a: "f64[48, 48]"}
        outputs:
          v: {type: "f64[48]", init: 1}
          seen: {type: "f64[48]", memory: host}
          moved: {type: f64, init: 1}
          rounds: i32
        temps: {w: "f64[48]", spectrum: "c128[25]", norm: f64}
        nodes:
          - while: moved > 1e-9
            max: 200
            nodes:
              - {gemm: {a: a, b: v, c: w}, split: devices, cost: 9ms}
              - fft: {from: w, to: spectrum}
              - reduce: [norm = max(abs(spectrum)), moved = max(abs(w / norm - v))]
              - map: [v = w / norm, rounds = rounds + 1]
              - copy: {from: v, to: seen}
        """)
    a = np.random.default_rng(3).uniform(0, 1, (48, 48)) ** 8
    expected, moved, count = np.ones(48), 1, 0
    while moved > 1e-9:
        w = a @ expected
        w /= np.abs(np.fft.rfft(w)).max()
        expected, moved, count = w, np.abs(w - expected).max(), count + 1
    seen, rounds = heddle.compute(graph, {"a": a}, ["seen", "rounds"], *machine, "--replays=2")
    assert rounds == count
    np.testing.assert_allclose(seen, expected, rtol=1e-12)


def test_a_map_that_only_a_condition_reads_keeps_its_positions(heddle, machine):
    graph = heddle.graph("""
        outputs: {n: i32}
        temps: {t: "i64[8]"}
        nodes:
          - map: t = 0
          - {while: "t[5] < 40", max: 99, nodes: [map: n = n + 1, map: t = n * index()]}
        """)
    assert heddle.compute(graph, {}, ["n"], *machine) == [8]


def test_an_inner_loop_that_passes_max_ends_the_loops_around_it(heddle, machine):
    graph = heddle.graph("""
        outputs: {n: i64}
        nodes:
          - name: outer
            while: n >= 0
            max: 1e12
            nodes:
              - {name: inner, while: n >= 0, max: 3, nodes: [map: n = n + 1]}
        """)
    assert "node 'inner' failed" in heddle("run", graph, *machine, status=1).stderr


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_what_a_skipped_branch_writes_keeps_its_value_wherever_it_is_read(heddle, machine, mode):
    graph = heddle.graph("""
        scalars: {mode: i32}
        outputs:
          y: i32[6]
          z: {type: "i32[6]", init: 100 + index()}
        temps: {t: "i32[6]"}
        nodes:
          - {map: t = index(), device: 0}
          - if: mode == 1
            nodes:
              - {map: ["t[:4] = -1", "z[2:] = 1"], device: 1 % devices}
            else:
              - if: mode == 2
                nodes:
                  - {map: "t[2:] = t[2:] * 10", device: 2 % devices}
          - {map: y = t + 1, device: 2 % devices}
        """)
    t, expected = np.arange(6), 100 + np.arange(6)
    if mode == 1:
        t[:4], expected[2:] = -1, 1
    if mode == 2:
        t[2:] *= 10
    y, z = heddle.compute(graph, {}, ["y", "z"], "--set", f"mode={mode}", *machine)
    np.testing.assert_array_equal(y, t + 1)
    np.testing.assert_array_equal(z, expected)


def test_the_plan_shows_each_block_and_its_body_once(heddle):
    graph = heddle.graph(NESTED)
    plan = heddle.plan(graph, "--devices", "cpu:3")
    blocks = [block for block in plan["blocks"] if block["devices"] == [1]]
    assert [block["kind"] for block in blocks] == ["while", "if", "repeat", "if"]
    assert blocks[0]["max"] == 200 and blocks[0]["on_max"] == "fail"
    assert blocks[0]["decided_by"] == "device" and blocks[1]["block"] == blocks[0]["id"]
    assert len(plan["nodes"]) == 3 * 7
    halving = next(node for node in plan["nodes"] if node["name"] == "map@26[1]")
    assert (halving["block"], halving["else"]) == (blocks[1]["id"], True)
    text = heddle("plan", graph, "--devices", "cpu:3", "--format=steps").stdout
    assert text.count("while@16[1], decided on device 1") == 1
    assert text.count("at most 200 rounds") == text.count("else\n") == 3


def test_a_loop_spans_devices_only_where_that_pays(heddle):
    def count_devices(cost):
        graph = heddle.graph(f"""
            outputs: {{big: "f32[4096]", u: "f32[4096]"}}
            nodes:
              - {{map: big = 1, split: devices, cost: 90ms}}
              - while: u[0] < 5
                max: 50
                nodes: [{{map: u = u + 1, split: devices, cost: {cost}}}]
            """)
        plan = heddle.plan(graph, "--devices", "cpu:4")
        assert len({node["device"] for node in plan["nodes"][:4]}) == 4
        assert plan["blocks"][0]["decided_by"] == "device"
        return len(plan["blocks"][0]["devices"])

    assert count_devices("16us") == 1
    assert count_devices("1ms") == 4


def test_tests_join_a_body_that_is_pinned(heddle):
    graph = heddle.graph("""
        outputs: {x: i32, y: i32}
        nodes:
          - {map: x = 3, device: 0}
          - {while: y < x, max: 9, nodes: [{map: y = y + 1, device: 2}]}
        """)
    assert heddle.plan(graph, "--devices", "cpu:3")["blocks"][0]["devices"] == [2]


SKIPPED = "which nothing has written if 'c' skips"
MISTAKES = [
    ("{while: s, nodes: []}", "needs 'max'"),
    ("{while: s, max: -1, nodes: []}", "'max'"),
    ("{while: s, max: s, nodes: []}", "scalar"),
    ("{while: s, max: 1, on_max: stop, nodes: []}", "fail or continue"),
    ("{while: s, max: 1, nodes: [], else: []}", "'else'"),
    ("{if: y > 0, nodes: []}", "this view of 'y' has the shape [4]"),
    ("{if: 'y[1:1]', nodes: []}", "single elements"),
    ("{if: index() + s, nodes: []}", "index"),
    ("{while: t, max: 1, nodes: [map: t = 0]}", "which nothing has written"),
    ("{name: c, while: s, max: 1, nodes: [map: t = 0]}, map: y = t", SKIPPED),
    ("{name: c, if: s, nodes: [], else: [map: t = 0]}, map: y = t", SKIPPED),
    ("{name: c, if: s, nodes: [map: t = 0], else: [map: y = t]}", SKIPPED),
    ("{name: a, map: t = 0}, {while: s, max: 1, nodes: [{map: y = 1, after: a}]}", "border"),
    ("{if: s, nodes: [{name: a, map: t = 0}]}, {map: y = 1, after: a}", "border"),
    ("{if: s, nodes: [{name: a, map: t = 0}], else: [{map: y = 1, after: a}]}", "border"),
]


@pytest.mark.parametrize(("nodes", "message"), MISTAKES)
def test_mistakes_are_refused_with_their_position(heddle, nodes, message):
    graph = heddle.graph(f"""
        scalars: {{s: i32}}
        outputs: {{y: "i32[4]"}}
        temps: {{t: i32}}
        nodes: [{nodes}]
        """)
    first_line = heddle("check", graph, status=2).stderr.splitlines()[0]
    assert first_line.startswith("g.yaml:5:") and message in first_line
