"""`call`, `include` and `swap`, against the same steps in Python."""

import numpy as np
import pytest

STEP = """
heddle: 1
graphs:
  step:
    params: {rate: 0.25}
    args: [in f64 src, out f64 dst]
    temps: {t: "f64[size(src, 0)]"}
    nodes:
      - {map: "t = roll(src, 1) + roll(src, -1)", split: devices}
      - {map: dst = src + rate * t, split: devices}
"""
U = np.arange(12.0) ** 2


def include_step(heddle, text=STEP):
    (heddle.folder / "parts").mkdir()
    (heddle.folder / "parts/step.yaml").write_text(text)
    (heddle.folder / "parts/all.yaml").write_text("heddle: 1\ninclude: step.yaml\n")


@pytest.mark.parametrize("loop", ["repeat: n", "repeat: s", "while: i < n, max: 9"])
@pytest.mark.parametrize("rounds", [0, 1, 4, 5])
def test_names_hold_what_they_would_after_as_many_swaps(heddle, devices, loop, rounds):
    include_step(heddle)
    graph = heddle.graph(f"""
        include: [parts/all.yaml, parts/step.yaml]
        params: {{n: {rounds}}}
        scalars: {{s: {{type: i32, range: [0, 9], init: n}}}}
        state: {{u: "f64[12]", v: {{type: "f64[12]", init: -1}}}}
        outputs: {{i: i32, y: "f64[12]"}}
        nodes:
          - {{{loop}, swap: [u, v], nodes: [
              {{call: step, args: {{src: u, dst: v}}, params: {{rate: 0.5}}}}, map: i += 1]}}
          - {{call: step, args: [u, y]}}
    """)
    u, v = U, np.full(12, -1.0)
    for _ in range(2 * rounds):
        u, v = u + 0.5 * (np.roll(u, 1) + np.roll(u, -1)), u
    got = heddle.compute(graph, {"u": U}, ["u", "v", "y"], "--devices", devices, "--replays=2")
    np.testing.assert_array_equal(got, [u, v, u + 0.25 * (np.roll(u, 1) + np.roll(u, -1))])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("rate * t", "rate * q", "unknown name 'q'"),
        ("dst = src + rate * t", '"dst = t[99]"', "99"),
        ("dst = src", "src = dst", "nothing may write it"),
        ("map: dst = src + rate * t, split: devices", "call: step, args: [t, dst]", "calls itself"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_call(heddle, old, new, cause):
    include_step(heddle, STEP.replace(old, new))
    graph = heddle.graph("""
        include: parts/all.yaml
        state: {u: "f64[12]", v: "f64[12]"}
        nodes: [{call: step, args: [u, v]}]
    """)
    error = heddle("check", graph, status=2).stderr
    assert error.startswith("parts/step.yaml:10:")
    assert cause in error.splitlines()[0]
    assert "g.yaml:4" in error


def test_circular_includes_are_refused(heddle):
    include_step(heddle, STEP + "include: all.yaml\n")
    graph = heddle.graph("include: parts/all.yaml\nnodes: []")
    assert "includes itself" in heddle("check", graph, status=2).stderr


def test_no_output_replaces_an_included_file(heddle):
    include_step(heddle)
    graph = heddle.graph("include: parts/all.yaml\nnodes: []")
    assert "being read" in heddle("plan", graph, "-o", "parts/step.yaml", status=2).stderr
    assert (heddle.folder / "parts/step.yaml").read_text() == STEP


def test_a_plan_names_the_file_of_an_included_node(heddle):
    include_step(heddle)
    graph = heddle.graph("""
        include: parts/all.yaml
        state: {u: "f64[12]", v: "f64[12]"}
        nodes: [{call: step, args: [u, v]}, map: u = 1]
    """)
    nodes = heddle.plan(graph, "--devices=cpu:1")["nodes"]
    places = {(node.get("file"), node["line"]) for node in nodes}
    assert places == {("parts/step.yaml", 9), ("parts/step.yaml", 10), (None, 4)}


NUMBERS = """
    scalars: {p: {type: i32, range: [0, 3], init: 2}}
    outputs: {y: "f64[4]", k: i32}
    graphs:
      g:
        args: [out f64 a, inout i32 j, TYPE n]
        let: {m: size(t)}
        temps: {t: "f64[3]"}
        nodes: [map: [j += m, LINE]]
    nodes: [{call: g, args: ARGS}]
"""


def numbers(heddle, kind="i32", line="a = n", args="[y, k, 1]", text=NUMBERS):
    return heddle.graph(
        text.replace("TYPE", kind).replace("LINE", f'"{line}"').replace("ARGS", args)
    )


@pytest.mark.parametrize(
    ("kind", "value", "line", "wanted"),
    [
        ("i32", "p + 0.5", "a = n", [2] * 4),
        ("u8", "p + 256", "a = n", [2] * 4),
        ("i64", "p + 99998", "a = n * n", [1e10] * 4),
        ("i32", "p", "a[n:n + 1] = j", [0, 0, 3, 0]),
        ("i32", "p + 1", "a[:n] = j", [3, 3, 3, 0]),
    ],
)
def test_a_number_has_its_declared_type(heddle, devices, kind, value, line, wanted):
    graph = numbers(heddle, kind, line, f"[y, k, {value}]")
    assert heddle.compute(graph, {}, ["y"], "--devices", devices)[0].tolist() == wanted


def test_a_number_keeps_its_range(heddle, devices):
    text = NUMBERS.replace("[map: [j += m, LINE]]", "[{repeat: n, nodes: [map: LINE]}]")
    graph = numbers(heddle, line="a[:n] += 1", args="[y, k, p + 1]", text=text)
    assert heddle.compute(graph, {}, ["y"], "--devices", devices)[0].tolist() == [3, 3, 3, 0]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("[y, k, k]", "'n' depends on 'k'"),
        ('["y[k]", k, 1]', "'a' depends on 'k'"),
        ("[y, k, y]", "is a number, but this has the shape [4]"),
    ],
)
def test_an_argument_is_one_value_for_the_whole_call(heddle, args, cause):
    assert cause in heddle("check", numbers(heddle, args=args), status=2).stderr


def test_a_temp_takes_no_size_from_another(heddle):
    graph = numbers(heddle, text=NUMBERS.replace("temps: {", 'temps: {s: "f64[m]", '))
    assert "cannot use another temp" in heddle("check", graph, status=2).stderr
