"""`heddle tune`, and planning with its profiles."""

import json
import re

import numpy as np
import pytest

MAPS = """
params: {n: 4096, parts: 6}
inputs: {x: "f32[parts, n]"}
state: {y: "f32[parts, n]"}
temps: {t: "f32[n]"}
nodes:
  - for: p in range(parts)
    nodes: [{name: grow, map: "y[p] = y[p] + sin(x[p]) * p"}]
  - {name: clear, map: t = 0}
  - {name: known, map: t = t + 1, cost: 5us}
  - copy: {from: t, to: "y[0]"}
"""

SPIN = """
params: {tasks: 1, rounds: 100000, step: 0}
outputs: {y: "f32[tasks]"}
kernels:
  spin:
    args: [out f32 y, i32 rounds, i32 seed]
    code: |
      __global__ void spin(float *y, int rounds, int seed) {
        float v = seed;
        for (int i = 0; i < rounds; i++) v = v * 0.5f + 1;
        *y = v;
      }
nodes:
  - for: i in range(tasks)
    nodes: [{name: spin, kernel: spin, args: ["y[i]", rounds + step * i, i], grid: 1, block: 1}]
"""

# Written by the first release. It must go on matching.
FIRST_PROFILE = """\
heddle_profile: 1
devices:
  - name: "cpu"
    sm_count: 132
    backend: cuda
    tasks:
      - {key: "fe1f164730c4267e", node: "grow[0]", time: 70us}
      - {key: "4c2b45ffbbb221e5", node: "clear", time: 30us}
      - {key: "8040af5f79192809", node: "spin[0]", time: 1.5ms}
"""


def tune(heddle, graph, *args):
    """The nodes that the profile names, each with its time in us."""
    heddle("tune", graph, "-o", "p.yaml", *args)
    text = (heddle.folder / "p.yaml").read_text()
    scales = {"ns": 1e-3, "us": 1, "ms": 1e3, "s": 1e6}
    found = re.findall(r'node: "(.*)", time: ([\d.]+)(\w+)}', text)
    return [(node, float(number) * scales[unit]) for node, number, unit in found]


def lacks(heddle, graph, *args):
    return "the profile has no" in heddle("plan", graph, "--profile=p.yaml", *args).stderr


def test_each_distinct_node_is_timed_once(heddle, devices):
    graph = heddle.graph(MAPS)
    times = tune(heddle, graph, "--devices", devices)
    assert [node for node, _ in times] == ["grow[0]", "clear"]
    assert all(0 < us < 1e5 for _, us in times)
    assert sorted(path.name for path in heddle.folder.iterdir()) == ["g.yaml", "p.yaml"]
    assert not lacks(heddle, graph, "--devices", devices)


def test_each_kind_of_cpu_device_gets_the_nodes_that_it_may_run(heddle):
    (heddle.folder / "m.yaml").write_text(
        "heddle_machine: 1\ndevices: [{name: a}, {name: a}, {name: a, speed: 0.5}, {name: b}]"
    )
    graph = heddle.graph("""
        outputs: {y: "f32[8]", z: "i32[8]"}
        nodes: [{name: free, map: y = 1}, {name: pinned, map: z = 1, device: 1}]
    """)
    args = ["--topology=m.yaml", "--devices=cpu"]
    assert [node for node, _ in tune(heddle, graph, *args)] == ["free", "pinned", "free", "free"]
    assert not lacks(heddle, graph, *args)
    assert "no times at all" in heddle("plan", graph, "--profile=p.yaml", "--devices=cpu:2").stderr


def test_a_cpu_profile_outlives_edits_that_leave_the_work_alone(heddle):
    tune(heddle, heddle.graph(MAPS), "--devices=cpu:2")
    moved = heddle.graph("\n# A new line.\n" + MAPS.replace("grow", "renamed"))
    assert not lacks(heddle, moved, "--devices=cpu:5", "--set=parts=9")
    assert lacks(heddle, moved, "--devices=cpu:2", "--set=n=100")
    changed = heddle.graph(MAPS.replace("sin", "cos"))
    done = heddle("check", changed, "--devices=cpu:2", "--profile=p.yaml")
    assert "no time for 'grow[0]'" in done.stderr
    assert "6 of 7 nodes" in done.stderr


def test_tuning_with_a_cpu_profile_adds_to_it(heddle):
    graph = heddle.graph(MAPS)
    first = tune(heddle, graph, "--devices=cpu")
    both = tune(heddle, graph, "--devices=cpu", "--profile=p.yaml", "--set=n=16")
    assert (both[:2], len(both)) == (first, 4)
    assert len(tune(heddle, graph, "--devices=cpu", "--profile=p.yaml")) == 4
    assert (heddle.folder / "p.yaml").read_text().count("rewrites:") == 2


def test_the_first_version_of_the_file_still_matches(heddle):
    (heddle.folder / "p.yaml").write_text(FIRST_PROFILE)
    assert not lacks(heddle, heddle.graph(MAPS), "--devices=cpu")
    assert not lacks(heddle, heddle.graph(SPIN), "--devices=cpu")
    assert lacks(heddle, heddle.graph(SPIN), "--devices=cpu", "--set=rounds=5")
    assert lacks(heddle, heddle.graph(SPIN.replace("0.5f", "0.6f")), "--devices=cpu")
    assert lacks(heddle, heddle.graph(SPIN.replace("grid: 1", "grid: 2")), "--devices=cpu")


@pytest.mark.parametrize(
    ("old", "new", "place", "cause"),
    [
        ("profile: 1", "profile: 2", "1:17", "version 1"),
        ("heddle_profile", "heddle", "1:1", "needs 'heddle_profile: 1'"),
        ("cuda", "tpu", "5:14", "not 'tpu'"),
        ("70us", "soon", "7:58", "'time' must be a time"),
        ("70us", "0us", "7:58", "above zero"),
        ('key: "', 'key: "x', "7:15", "hexadecimal"),
    ],
)
def test_a_damaged_profile_is_refused_with_its_line(heddle, old, new, place, cause):
    (heddle.folder / "p.yaml").write_text(FIRST_PROFILE.replace(old, new))
    done = heddle("check", heddle.graph(MAPS), "--profile=p.yaml", status=2)
    assert done.stderr.startswith(f"p.yaml:{place}: error")
    assert cause in done.stderr


def test_a_kernel_that_cannot_run_leaves_no_profile(heddle):
    graph = heddle.graph("""
        outputs: {y: f32}
        kernels: {k: {args: [out f32 y]}}
        nodes: [{kernel: k, args: [y], grid: 1, block: 1}]
    """)
    done = heddle("tune", graph, "--devices=cpu", "-o", "p.yaml", status=2)
    assert "cannot time" in done.stderr
    assert not (heddle.folder / "p.yaml").exists()


def test_an_argument_that_matters_is_timed_for_each_value(heddle):
    args = ["--devices", heddle.require("0"), "--set=tasks=3", "--set=step=100000"]
    times = dict(tune(heddle, heddle.graph(SPIN), *args))
    assert times["spin[1]"] == pytest.approx(2 * times["spin[0]"], rel=0.15)
    assert times["spin[2]"] == pytest.approx(3 * times["spin[0]"], rel=0.15)


def test_a_seed_is_not_timed_for_each_value(heddle):
    args = ["--devices", heddle.require("split:2"), "--set=tasks=5000"]
    assert len(tune(heddle, heddle.graph(SPIN), *args)) < 2500
    assert not lacks(heddle, "g.yaml", *args)


def test_the_time_is_that_of_a_real_run(heddle):
    args = ["--devices", heddle.require("0"), "--set=rounds=1000000"]
    ((_, us),) = tune(heddle, heddle.graph(SPIN), *args)
    run = json.loads(heddle("run", "g.yaml", "--json", "--replays=20", *args).stdout)
    assert us == pytest.approx(run["replay_us"]["median"], rel=0.1)


def test_a_kernel_sees_the_initial_values_at_every_launch(heddle, device):
    np.save(heddle.folder / "x.npy", np.arange(8, dtype=np.int32))
    graph = heddle.graph("""
        inputs: {x: {type: "i32[8]", file: x.npy}}
        state: {count: {type: "i32[4]", init: 10 * index()}}
        kernels:
          bump:
            args: [in i32 x, inout i32 count]
            code: |
              __global__ void bump(const int *x, int *count) {
                if (*x != 5 || ++*count != 21) __trap();
              }
        nodes: [{name: bump, kernel: bump, args: ["x[5:]", "count[2]"], grid: 1, block: 1}]
    """)
    assert dict(tune(heddle, graph, "--devices", device))["bump"] > 0


def test_a_profile_holds_the_best_rewrites_for_its_graph_alone(heddle, devices):
    graph = heddle.graph("""
        params: {n: 999}
        inputs: {x: "f32[n]"}
        outputs: {y: "f32[8, n]"}
        nodes: [{for: p in range(8), nodes: [{map: "y[p] = x * p", device: 0}]}]
    """)
    profile = heddle.folder / "p.yaml"
    heddle("tune", graph, "--devices", devices, "-o", profile)
    tuned = profile.read_text()

    def launches(rewrites, *args):
        text, count = re.subn(r"rewrites: \[[a-z, ]+\]", f"rewrites: [{rewrites}]", tuned)
        assert count == 1
        profile.write_text(text)
        plan = heddle.plan(graph, "--devices", devices, "--profile", profile, *args)
        return plan["kernel_launches"]

    assert launches("batch, large") == 1
    assert launches("early") == 8
    assert launches("early", "--set=n=1000") == 1
    assert launches("batch, large", "-O0") == 8
    text = (heddle.folder / graph).read_text()
    (heddle.folder / graph).write_text(text.replace("inputs: {", "inputs: {unused: f32, "))
    assert launches("early") == 8
    profile.write_text(tuned.replace("rewrites: [", "rewrites: [bach, "))
    refusal = heddle("plan", graph, "--devices", devices, "--profile", profile, status=2)
    assert "no rewrite is called 'bach'" in refusal.stderr


def test_a_replay_that_fails_on_zeros_still_gives_a_profile_on_cpu(heddle):
    graph = heddle.graph("""
        inputs: {step: f32}
        outputs: {x: f32}
        nodes: [{while: x < 1, max: 5, nodes: [{map: x = x + step}]}]
    """)
    done = heddle("tune", graph, "--devices=cpu:1", "-o", "p.yaml")
    profile = (heddle.folder / "p.yaml").read_text()
    assert "the rewrites were not timed" in done.stderr
    assert "time:" in profile
    assert "rewrites:" not in profile
