"""Numbers that C would accept, and that mean something else than the user meant."""

import random

import numpy as np
import pytest

X = np.arange(1, 5, dtype="f4")


def run(heddle, params, value, *args, status=0):
    graph = heddle.graph(f"""
        params: {{n: 4, {params}}}
        scalars: {{s: {{type: f32, init: 1}}}}
        inputs: {{x: {{type: "f32[n]", init: 1 + index()}}}}
        outputs: {{y: "f32[n]"}}
        nodes: [{{map: "y = {value}"}}]
    """)
    done = heddle("run", graph, "--devices=cpu:1", "--out=y=y.npy", *args, status=status)
    return done.stderr if status else np.load(heddle.folder / "y.npy")


@pytest.mark.parametrize(
    ("params", "value", "setting", "expected"),
    [
        ("dt: 0.5", "dt / 4 * x", "dt=2", X / 2),
        ("dt: 0.5", "dt / 4 * x", "dt=2.0", X / 2),
        ("w: 2", "index() / w", "w=2e0", [0, 0, 1, 1]),
        ("w: 2", "index() / w", "w=3.0", [0, 0, 0, 1]),
        ("a: 0.5, b: 2 * a", "b / 8 * x", "b=4", X / 2),
        ("a: [0.5, 2]", "a[0] / 4 * x + index() / a[1]", "a=[2, 3.0]", X / 2 + [0, 0, 0, 1]),
        ("z: 1j", "imag(sqrt(z)) * x", "z=-4", 2 * X),
        ("m: 0, d: 1 / m", "d * x", "d=3", 3 * X),
    ],
)
def test_a_param_keeps_its_kind(heddle, params, value, setting, expected):
    np.testing.assert_array_equal(run(heddle, params, value, "--set", setting), expected)


@pytest.mark.parametrize(
    ("params", "setting", "cause"),
    [
        ("w: 2", "w=2.5", "'w' is declared as an integer, which cannot hold 2.5"),
        ("w: 2", "w=1e30", "cannot hold 1e+30"),
        ("w: 2", "w=NAN", "declared as an integer"),
        ("w: 0.5", "w=9007199254740993", "cannot hold 9007199254740993 exactly"),
        ("w: 0.5", "w=2j", "cannot be set to a complex one"),
        ("w: 0.5", "w=1/3", "write 1.0/3, or i64(1/3)"),
        ("w: 2", "s=1/3", "write 1.0/3, or i64(1/3)"),
        ("w: 2", "s=10^-3", "pow(a, b)"),
        ("w: 2", "s=1e300", "out of range for f32"),
    ],
)
def test_a_setting_that_would_change_is_refused(heddle, params, setting, cause):
    assert cause in run(heddle, params, "w * s * x", "--set", setting, status=2)


@pytest.mark.parametrize(
    ("params", "value", "cause"),
    [
        ("", "1/2 * x", "g.yaml:6:21: error: 1/2 divides integers"),
        ("", "x * (1/2)", "write 1.0/2, or i64(1/2)"),
        ("", "pow(x, 1/3)", "write 1.0/3"),
        ("", "x + 3/2", "write 3.0/2"),
        ("", "1/2", "write 1.0/2"),
        ("", "-(1/2) * 3 * x", "write 1.0/2"),
        ("", "x > 1/2", "write 1.0/2"),
        ("", "f32(1/2)", "write 1.0/2"),
        ("", "where(x > 2, 1/2, x)", "write 1.0/2"),
        ("", "index() * (1/2)", "write 1.0/2"),
        ("dx: 1/n", "dx * x", "used as a float on line 6; write 1.0/n"),
        ("k: n/3", "k * x", "write 1.0*n/3, or i64(n/3)"),
        ("r: sqrt(1/2)", "r", "write 1.0/2"),
        ("q: 2^10", "q * x", "write pow(a, b), or 1 << b"),
        ("q: n * 2^10", "q * x", "exclusive or, not a power"),
        ("", "10^-3 * x", "exclusive or, not a power"),
        ("", "x^2", "pow(a, b)"),
        ("", "1 < x < 3", "write a < b && b < c"),
        ("", "0 <= index() < n", "write a <= b && b < c"),
        ("", "x == 1 == 1", "comparisons do not chain"),
        ("", "1e39f * x", "too large for f32"),
    ],
)
def test_a_trap_is_refused_with_what_to_write(heddle, params, value, cause):
    assert cause in run(heddle, params, value, status=2)


@pytest.mark.parametrize(
    ("params", "value", "expected"),
    [
        ("", "1.0/2 * x", X / 2),
        ("", "i64(1/2) * x", 0 * X),
        ("", "4/2 * x", 2 * X),
        ("", "x * 1/2", X / 2),
        ("", "index() / 3", [0, 0, 0, 1]),
        ("", "x[n/3]", [2] * 4),
        ("", "index() < n/3", [1, 0, 0, 0]),
        ("", "index() - n/3", [-1, 0, 1, 2]),
        ("", "floor(n/3) * x", X),
        ("", "cdiv(n, 3) * x", 2 * X),
        ("lo: n/3", "x[lo] + lo", [3] * 4),
        ("", "(0x2^10) * x", 8 * X),
        ("", "(n^1) * x", 5 * X),
        ("", "index() ^ 1", [1, 0, 3, 2]),
        ("", "(1 < x) < 3", [1] * 4),
        ("", "1 < x && x < 3", [0, 1, 0, 0]),
        ("", "x < 2 != x < 4", [0, 1, 1, 0]),
    ],
)
def test_what_is_meant_is_kept(heddle, params, value, expected):
    np.testing.assert_array_equal(run(heddle, params, value), expected)


@pytest.mark.parametrize(
    "nodes",
    [
        '[reduce: "y = sum(1/2 * x)"]',
        '[gemm: {a: "m", b: "m", c: "p", alpha: 1/2}]',
        '[{if: "x[0] > 1/2", nodes: [map: y = 1]}]',
        '[{for: i in range(2), let: {h: i/2}, nodes: [map: "y = h * x[0]"]}]',
    ],
)
def test_a_lost_remainder_is_refused_in_every_kind_of_node(heddle, nodes):
    graph = heddle.graph(f"""
        inputs: {{x: {{type: "f32[4]", init: 1}}, m: {{type: "f32[2, 2]", init: 1}}}}
        outputs: {{y: f32, p: "f32[2, 2]"}}
        nodes: {nodes}
    """)
    assert "loses a remainder" in heddle("check", graph, status=2).stderr


def test_a_lost_remainder_is_refused_for_a_kernels_float_but_not_for_its_int(heddle, nvcc):
    def check(args, status):
        return heddle(
            "check",
            heddle.graph(f"""
            outputs: {{y: f32}}
            kernels:
              k:
                args: [out f32 y, f32 a, i32 b]
                code: "__global__ void k(float *y, float a, int b) {{ *y = a + b; }}"
            nodes: [{{kernel: k, args: {args}, threads: 3/2}}]
        """),
            status=status,
        ).stderr

    assert "write 1.0/2" in check("[y, 1/2, 1]", 2)
    assert not check("[y, 0.5, 1/2]", 0)


@pytest.mark.parametrize("seed", range(20))
def test_an_accepted_constant_has_the_value_of_exact_division(heddle, seed):
    """Whatever is made of literals and then used as a float is right, or refused."""
    pick = random.Random(seed)

    def make(depth):
        if not depth:
            return pick.choice(["1", "2", "4", "6", "12", "0.5", "3.0"])
        return f"({make(depth - 1)} {pick.choice('+*//')} {make(pick.randrange(depth))})"

    text = make(3)
    graph = heddle.graph(f'outputs: {{y: f64}}\nnodes: [map: "y = {text}"]')
    done = heddle("run", graph, "--devices=cpu:1", "--out=y=y.npy", status=(0, 2))
    if done.returncode:
        assert "loses a remainder" in done.stderr or "by zero" in done.stderr
    else:
        assert np.load(heddle.folder / "y.npy") == pytest.approx(eval(text), rel=1e-15)


@pytest.mark.parametrize("declared", ["{type: f32, init: 1e300}", "{type: u8, init: 300}"])
def test_an_initial_value_that_overflows_is_refused(heddle, declared):
    graph = heddle.graph(f"state: {{x: {declared}}}\nnodes: []")
    assert "out of range for 'x'" in heddle("check", graph, status=2).stderr


@pytest.mark.parametrize(
    ("kind", "values"),
    [("f32", [1, 1e300]), ("f16", [1, 65520.0]), ("bf16", [1, -1e39]), ("c64", [1, 1e300j])],
)
def test_a_files_value_that_overflows_is_refused(heddle, kind, values):
    np.save(heddle.folder / "x.npy", np.array(values))
    np.save(heddle.folder / "items.npy", np.array([values]))
    graph = heddle.graph(f'inputs: {{x: "{kind}[2]"}}\nnodes: []')
    for command, file in [("run", "x.npy"), ("stream", "items.npy")]:
        done = heddle(command, graph, "--devices=cpu:1", f"--in=x={file}", status=(1, 2))
        assert f"element 1 of '{file}'" in done.stderr
        assert f"of type {kind}, cannot hold" in done.stderr


def test_a_files_infinities_and_largest_values_are_kept(heddle):
    x = np.array([np.inf, -np.inf, np.nan, 65519.9])
    graph = heddle.graph('inputs: {x: "f16[4]"}\noutputs: {y: "f16[4]"}\nnodes: [map: y = x]')
    (y,) = heddle.compute(graph, {"x": x}, ["y"], "--devices=cpu:1")
    np.testing.assert_array_equal(y, x.astype("f2"))


@pytest.mark.parametrize(
    "nodes",
    [
        "\n  - map: y = 1\n  - {name: map@4, map: z = 2}",
        "\n  - {name: map@5, map: z = 2}\n  - map: y = 1",
        "\n  - {name: a, map: [y = 1, z = 1]}\n  - {name: a.2, map: z = z + 2}",
        "\n  - &one {map: y = y + 1}\n  - *one\n  - {name: 'map@4#2', map: z = 2}",
    ],
)
def test_no_two_nodes_have_one_name(heddle, nodes):
    graph = heddle.graph("outputs: {y: f32, z: f32}\nnodes:" + nodes)
    names = [node["name"] for node in heddle.plan(graph, "-O0", "--devices=cpu:1")["nodes"]]
    assert len(set(names)) == len(names) >= 2
