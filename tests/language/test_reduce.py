"""`reduce` against NumPy, and every layout of the kernels generated for it and for `map`."""

import re

import numpy as np
import pytest

TYPES = {
    "bool": np.bool_,
    **{f"{k}{bits}": f"{k}{bits // 8}" for k in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"c{bits // 8}" for bits in (64, 128)},
}
NAMES = {np.dtype(numpy_type): name for name, numpy_type in TYPES.items()}


def whole_numbers(name, shape, seed=0):
    """Random values whose sums are exact in any order."""
    random, dtype = np.random.default_rng(seed), np.dtype(TYPES[name])
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    values = random.integers(-9, 10, shape, np.int8)
    if dtype.kind == "c":
        values = values + 1j * random.integers(-9, 10, shape, np.int8)
    return values > 0 if name == "bool" else values.astype(dtype)


def total(array, axis=None):
    return array.sum(axis, np.float32 if array.dtype == np.float16 else None)


def declare(array):
    return f'"{NAMES[array.dtype]}{list(array.shape) or ""}"'


def write_graph(heddle, inputs, outputs, nodes, head=""):
    lines = [head, "inputs:", *(f"  {name}: {declare(a)}" for name, a in inputs.items())]
    lines += ["outputs:", *(f"  {name}: {declare(a)}" for name, a in outputs.items())]
    return heddle.graph("\n".join([*lines, "nodes:", *nodes]))


def evaluate(heddle, devices, inputs, cases, keys="", head=""):
    """Reduces each expression into a target like its expected array. Returns what came out."""
    outputs = {f"o{i}": np.asarray(expected) for i, expected in enumerate(cases.values())}
    nodes = [f'- {{reduce: "o{i} = {text}", {keys}}}' for i, text in enumerate(cases)]
    graph = write_graph(heddle, inputs, outputs, nodes, head)
    return heddle.compute(graph, inputs, outputs, "--devices", devices)


def expect(heddle, devices, inputs, cases, keys="", head=""):
    results = evaluate(heddle, devices, inputs, cases, keys, head)
    wrong = [
        f"{text}: {np.sum(result != cases[text])} of {result.size} elements differ"
        for text, result in zip(cases, results, strict=True)
        if not np.array_equal(result, cases[text], equal_nan=True)
    ]
    assert not wrong, {name: declare(a) for name, a in inputs.items()}


# ---- Meaning


@pytest.mark.parametrize("name", TYPES)
def test_every_type(heddle, devices, name):
    x = whole_numbers(name, (70, 1024))
    cases = {"sum(x)": total(x), "sum(x, axis=0)": total(x, 0), "sum(x, axis=1)": total(x, 1)}
    if x.dtype.kind != "c":
        cases |= {
            "min(x[:3, :5], axis=0)": x[:3, :5].min(0),
            "max(x[:, :3], axis=1)": x[:, :3].max(1),
        }
        cases |= {"min(x)": x.min(), "max(x)": x.max()}
    expect(heddle, devices, {"x": x}, cases)


@pytest.mark.parametrize("split", [1, 3, 40])
def test_axes_views_and_broadcasts(heddle, devices, split):
    x, w, c = (whole_numbers("f32", s, i) for i, s in enumerate([(21, 6, 10), (10,), (21, 1, 1)]))
    cases = {f"sum(x, axis={axis})": x.sum(axis) for axis in range(-3, 3)}
    cases |= {
        "sum(x * w + c)": (x * w + c).sum(),
        "max(c * w, axis=0)": (c * w).max(0),
        "min(x[1:-1, 2, 3:], axis=-1)": x[1:-1, 2, 3:].min(-1),
        "sum(x[2:, 1:4, 1:8], axis=0)": x[2:, 1:4, 1:8].sum(0),
        "sum(x[3, 4, 5])": x[3, 4, 5],
        "sum(x[:1], axis=0)": x[0],
        "sum(x > 2)": (x > 2).sum(),
        "max(min(x, w) * gain + n)": (np.minimum(x, w) * 2 + 5).max(),
        "max(x, axis=1)": x.max(1, keepdims=True),
        "min(x, axis=0)": x.min(0, keepdims=True),
        "min(x)": x.min(keepdims=True),
    }
    head = "params: {n: 5}\nscalars: {gain: {type: f32, init: 2}}"
    expect(heddle, devices, {"x": x, "w": w, "c": c}, cases, f"split: {split}, cost: 1ms", head)


def test_index_and_rand_are_over_the_unsplit_domain(heddle, devices):
    x = whole_numbers("i16", (9, 50))
    rows, columns = np.indices((7, 50))
    cases = {
        "sum(x[2:] * index())": (x[2:] * (rows * 50 + columns)).sum(),
        "sum(x[2:] * index(0), axis=1)": (x[2:] * rows).sum(1),
        "max(x[2:] + index(-1) * index(0), axis=0)": (x[2:] + columns * rows).max(0),
    }
    expect(heddle, devices, {"x": x}, cases, "split: 3, cost: 1ms")
    graph = heddle.graph("""
        outputs: {r: "f32[9, 50]", most: "f32[50]"}
        nodes:
          - map: r = rand(7)
          - {reduce: "most = max(rand(7) + 0 * r, axis=0)", split: 4}
    """)
    r, most = heddle.compute(graph, {}, ["r", "most"], "--devices", devices)
    assert np.array_equal(most, r.max(0))


def test_accumulators_are_wide_and_the_result_is_converted_once(heddle, devices):
    inputs = {
        "u": np.full(200_000, 65535, np.uint16),
        "i": np.full(5, -(2**31), np.int32),
        "h": np.ones(5000, np.float16),
        "f": np.full(6, 0.75, np.float32),
    }
    cases = {
        "sum(u)": np.uint64(65535 * 200_000),
        "sum(i)": np.int64(-5 * 2**31),
        "sum(h)": np.float16(5000),
        "sum(bf16(h))": np.float32(5000),
        "sum(f)": np.int8(4),
        "sum(u[:3])": np.uint8(3 * 65535 % 256),
    }
    expect(heddle, devices, inputs, cases, "split: 2")


def test_a_long_sum_keeps_its_precision(heddle, devices):
    x = np.random.default_rng(1).random((1 << 21, 2), np.float32)
    cases = {"sum(x)": np.float32(0), "sum(x, axis=0)": x[0]}
    whole, columns = evaluate(heddle, devices, {"x": x}, cases)
    np.testing.assert_allclose(whole, x.sum(dtype=np.float64), 3e-7)
    np.testing.assert_allclose(columns, x.sum(0, np.float64), 3e-7)


def test_nan_and_infinity_pass_through(heddle, devices):
    x = whole_numbers("f32", (40, 1100))
    x[0, 0] = x[17, 500] = x[39, 1099] = np.nan
    x[5], x[6] = np.inf, -np.inf
    cases = {f"{op}(x, axis={a})": getattr(x, op)(a) for op in ("min", "max") for a in (0, 1)}
    cases |= {"min(x[1:-1])": np.float32("nan"), "max(x[18:])": np.float32("nan")}
    expect(heddle, devices, {"x": x}, cases | {"sum(x, axis=1)": x.sum(1)}, "split: 2")


def test_empty_sums_lines_and_targets_inside_buffers(heddle, devices):
    graph = heddle.graph("""
        inputs: {x: "i32[4, 3]"}
        outputs: {y: {type: "i32[4, 5]", init: 7}}
        nodes:
          - reduce:
              - y[0, 0] = sum(x[2:2])
              - y[:, 1] = sum(x[:, 1:1], axis=1)
              - y[3, 2:] = sum(x[:0], axis=0)
              - y[:0, 0] = max(x[:0], axis=1)
              - y[:3, 2] = max(x, axis=0)
              - y[1, 4] = sum(y[:3, 2])
            split: 2
    """)
    x, expected = np.arange(12, dtype=np.int32).reshape(4, 3), np.full((4, 5), 7)
    expected[0, 0] = expected[:, 1] = expected[3, 2:] = 0
    expected[:3, 2], expected[1, 4] = x[3], x[3].sum()
    assert np.array_equal(heddle.compute(graph, {"x": x}, ["y"], "--devices", devices)[0], expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s = max(x, 0)", "needs a reduction such as"),
        ("v = sum(x, axis=2)", "the axis"),
        ("s = sum(x[0, 0], axis=0)", "which has no axes"),
        ("v = sum(x, axis=1)", "the target has the shape [3], but this sum over [4, 3] gives [4]"),
        ("v = sum(x)", "gives one element"),
        ("s = sum(x + x[:, 0])", "the shape [4], which does not broadcast with the [4, 3]"),
        ("s = min(x[1:1])", "there is no min of no elements"),
        ("v = max(x[:0], axis=0)", "there is no max of no elements"),
        ("v[0] = sum(v)", "overlaps"),
        ("x[0, 0] = sum(v)", "'x' is an input"),
        ("s = max(c64(x))", "complex numbers have no max"),
        ("s = sum(c64(x))", "complex"),
    ],
)
def test_errors(heddle, line, message):
    graph = heddle.graph(f"""
        inputs: {{x: "f32[4, 3]"}}
        outputs: {{s: f32, v: "f32[3]"}}
        nodes:
          - reduce: {line}
    """)
    report = heddle("check", graph, status=2).stderr
    assert report.startswith("g.yaml:5:")
    assert message in report


# ---- Kernels: lanes within a thread, a warp and a block; pieces; tails; operands out of line.

SHAPES = {
    "whole": [(1,), (7,), (33,), (1000,), (8191,), (20_001,), (32_768,), (100_003,), (1 << 22,)],
    "rows": [(300, 2), (300, 3), (99, 16), (50, 100), (9, 1000), (5, 5001), (3, 40_000)],
    "many-rows": [(1 << 20, 2), (600_001, 3), (1 << 18, 16), (4096, 1024)],
    "columns": [(2, 4096), (9, 33), (100, 2), (70_000, 3), (300, 130), (3000, 48), (3, 50, 12)],
    "many-columns": [(2, 1 << 22), (4100, 1024), (300_000, 3, 5)],
}


def on_each_backend(sizes, large_sizes, names):
    """The large sizes are for a GPU's layouts, which differ by type. One type serves the cpu."""
    cases = [("split:2", size, name) for size in sizes for name in names]
    for size in sizes:
        cases += [("cpu:3", size, name) for name in (["f32"] if size in large_sizes else names)]
    return cases


@pytest.mark.parametrize(
    ("devices", "family", "name"),
    on_each_backend(SHAPES, ["many-rows", "many-columns"], ["u8", "f16", "f32", "f64"]),
)
def test_shapes(heddle, devices, family, name):
    heddle.require(devices)
    inputs, cases = {}, {}
    for i, shape in enumerate(SHAPES[family]):
        x = inputs[f"x{i}"] = whole_numbers(name, shape, i)
        axis = -2 if "columns" in family else -1
        cases[f"sum(x{i}, axis={axis})"] = total(x, axis)
        if shape[-1] > 1 and not family.startswith("many"):
            view = f"x{i}[{':, ' * (len(shape) - 1)}1:]"
            cases[f"sum({view}, axis={axis})"] = total(x[..., 1:], axis)
    expect(heddle, devices, inputs, cases)


def test_domains_that_are_not_flat(heddle, devices):
    u, w = whole_numbers("f32", (260, 272)), whole_numbers("i8", (272,))
    t = whole_numbers("i16", (6, 40, 9, 20))
    cases = {
        "sum(abs(u[1:-1, 1:-1] - u[2:, 2:]))": abs(u[1:-1, 1:-1] - u[2:, 2:]).sum(),
        "sum(u[:, 16:])": u[:, 16:].sum(),
        "sum(u[1:, 1:] * w[1:])": (u[1:, 1:] * w[1:]).sum(),
        "sum(u * w, axis=1)": (u * w).sum(1),
        "sum(u * u[:, :1], axis=0)": (u * u[:, :1]).sum(0),
        "sum(u[:, 7])": u[:, 7].sum(),
        "sum(t[1:, :, 2:, 3:], axis=1)": t[1:, :, 2:, 3:].sum(1),
        "max(t[:, 1:, :8, :16], axis=0)": t[:, 1:, :8, :16].max(0),
        "sum(t * t[0, 0, 0, :] + t[:, :, :, :1], axis=0)": (
            t.astype(np.int32) * t[0, 0, 0] + t[..., :1]
        ).sum(0),
        "min(t[:, 1:, 1:, 1:], axis=3)": t[:, 1:, 1:, 1:].min(3),
    }
    expect(heddle, devices, {"u": u, "w": w, "t": t}, cases)


def test_float_sums_have_the_same_bits_everywhere(heddle, devices):
    random = np.random.default_rng(2)
    shapes = [(300, 1027), (70_001, 3), (64, 4096)]
    inputs = {
        f"x{i}": random.normal(size=shape).astype(np.float32) for i, shape in enumerate(shapes)
    }
    inputs["h"] = inputs["x2"].astype(np.float16)
    cases = {}
    for name, x in inputs.items():
        cases[f"sum({name})"] = total(x)
        cases |= {f"sum({name}, axis={axis})": total(x, axis) for axis in (0, 1)}
    cases |= {"sum(f64(x0) / 3)": np.float64(0), "sum(complex(x2, h), axis=0)": total(1j * x, 0)}
    for keys in ("", "split: 5, cost: 1ms"):
        results = evaluate(heddle, devices, inputs, cases, keys)
        references = evaluate(heddle, "cpu:1", inputs, cases, keys)
        for text, result, reference in zip(cases, results, references, strict=True):
            assert result.tobytes() == reference.tobytes(), (text, keys)


def expect_maps(heddle, devices, inputs, like, lines):
    """Runs each line on a `y` of its own, in Heddle and in NumPy."""
    outputs = {f"y{i}": np.zeros_like(like) for i in range(len(lines))}
    lines = [line.replace("y", name) for name, line in zip(outputs, lines, strict=True)]
    graph = write_graph(heddle, inputs, outputs, [f"- map: {line}" for line in lines])
    results = heddle.compute(graph, inputs, outputs, "--devices", devices)
    wrong = []
    for line, result, expected in zip(lines, results, outputs.values(), strict=True):
        exec(line, inputs | outputs)
        if not np.array_equal(result, expected):
            wrong.append(f"{line}: first at {np.argwhere(result != expected)[0]}")
    assert not wrong


@pytest.mark.parametrize(
    ("devices", "size", "name"),
    on_each_backend([140_001, 2_200_000], [2_200_000], ["u8", "i16", "f32", "f64", "c128"]),
)
def test_flat_maps(heddle, devices, size, name):
    heddle.require(devices)
    inputs = {"a": whole_numbers(name, size), "b": whole_numbers("u8", size, 1)}
    lines = ["y[:] = a + b", "y[3:-2] = a[3:-2] - y[3:-2]", "y[1:] = a[1:] - a[:-1]"]
    lines += ["y[2:] = a[:-2]", "y[5:] = a[7]"] if size < 1e6 else []
    expect_maps(heddle, devices, inputs, inputs["a"], lines)


@pytest.mark.parametrize(
    ("devices", "shape", "name"),
    on_each_backend(
        [(301, 528), (47_001, 3), (2051, 1031)], [(2051, 1031)], ["u8", "i16", "f32", "f64"]
    ),
    ids=str,
)
def test_maps_over_rows(heddle, devices, shape, name):
    heddle.require(devices)
    u = whole_numbers(name, shape)
    lines = [
        "y[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]",
        "y[1:, :] = u[1:] * u[0] + u[1:, :1]",
    ]
    lines += ["y[:, 16:] = u[:, :-16]", "y[:, 16:] = u[:, 1:-15]"] if shape[1] == 528 else []
    expect_maps(heddle, devices, {"u": u}, u, lines)


def test_index_in_packs_and_tiles(heddle, devices):
    graph = heddle.graph("""
        outputs: {a: "i32[3, 90, 401]", b: "i32[3, 90, 401]"}
        nodes:
          - {map: "a = index() * 7 + index(1)", split: 2}
          - map: b[:, 1:, 2:] = index() * 7 + index(1)
    """)
    a, b = heddle.compute(graph, {}, ["a", "b"], "--devices", devices)
    for result in (a, b[:, 1:, 2:]):
        flat = np.arange(result.size).reshape(result.shape)
        assert np.array_equal(result, flat * 7 + np.indices(result.shape)[1])


def test_offsets_past_31_bits(heddle):
    graph = heddle.graph("""
        temps: {t: "u8[2200, 1000000]"}
        outputs: {s: u64, rows: "u64[2200]", columns: "u64[499]"}
        nodes:
          - map: ["t[:, :7] = index()", "t[:, 7:500] = index()"]
          - reduce:
              - s = sum(t[:, 1:500])
              - rows = sum(t[:, 1:500], axis=1)
              - columns = sum(t[:, 1:500], axis=0)
    """)
    t = np.hstack([np.arange(2200 * n).reshape(2200, n) % 256 for n in (7, 493)])[:, 1:]
    results = heddle.compute(graph, {}, ["s", "rows", "columns"], "--devices", heddle.require("0"))
    for result, axis in zip(results, (None, 1, 0), strict=True):
        assert np.array_equal(result, t.sum(axis))


# ---- Plans

SPLIT_SUM = """
    params: {columns: 1}
    inputs: {x: "f32[8192, 1 << 18]"}
    outputs: {y: "f32[columns]"}
    nodes:
      - {name: total, reduce: "y = sum(x[:, :columns], axis=0)", split: devices, cost: 80ms}
"""


def plan_on(heddle, machine, columns):
    topology = heddle.root / f"graphs/machines/{machine}.yaml"
    return heddle.plan(heddle.graph(SPLIT_SUM), "--topology", topology, f"--set=columns={columns}")


def test_small_results_meet_in_one_hop_on_cpu_plans(heddle):
    plan = plan_on(heddle, "nvswitch_8", 1)
    assert [node["name"] for node in plan["nodes"]] == [f"total[{p}]" for p in range(8)]
    assert len({node["device"] for node in plan["nodes"]}) == 8
    assert len({transfer["to"] for transfer in plan["transfers"]}) == 1
    assert [transfer["bytes"] for transfer in plan["transfers"]] == [4] * 7


@pytest.mark.parametrize(
    ("machine", "sides"), [("two_socket_pcie_8", "aaaabbbb"), ("bridged_pairs_4", "abab")]
)
def test_large_results_cross_the_slow_link_once_on_cpu_plans(heddle, machine, sides):
    transfers = plan_on(heddle, machine, 1 << 18)["transfers"]
    assert len(transfers) == len(sides) - 1
    assert sum(sides[t["from"]] != sides[t["to"]] for t in transfers) == 1


def test_stages_are_one_node_with_its_keys_on_cpu(heddle):
    graph = heddle.graph("""
        inputs: {x: "f32[1 << 20]"}
        outputs: {s: f32, y: f32, z: f32}
        nodes:
          - {name: before, map: y = 1, cost: 3ms, device: 0}
          - {name: total, reduce: s = sum(x), cost: 1ms, device: 1, after: before}
          - {name: last, map: z = 1, device: 0, after: total}
    """)
    plan = heddle.plan(graph, "--devices", "cpu:2")
    before, reduction, last = plan["nodes"]
    assert (reduction["name"], reduction["device"], plan["kernel_launches"]) == ("total", 1, 4)
    assert 1000 < reduction["end_us"] - reduction["start_us"] < 1010
    assert before["end_us"] <= reduction["start_us"]
    assert reduction["end_us"] <= last["start_us"]


def test_tune_times_each_reduction_apart(heddle, devices):
    graph = heddle.graph("""
        inputs: {x: {type: "f32[256, 256]", init: 1}}
        outputs: {s: f32, y: "f32[256]"}
        nodes:
          - reduce: ["s = sum(x)", "y = sum(x, axis=0)", "y = sum(x, axis=1)", "y = max(x, axis=1)"]
    """)
    heddle("tune", graph, "-o", "p.yaml", "--devices", devices)
    timed = set(re.findall(r'node: "reduce@5\.(.*?)"', (heddle.folder / "p.yaml").read_text()))
    assert timed >= {"1", "1, stage 2", "2", "3", "4"}
    report = heddle("plan", graph, "--profile=p.yaml", "--devices", devices).stderr
    assert "the profile has no" not in report
