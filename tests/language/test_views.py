"""Steps, new axes, reshape, transpose, roll and gathers, against NumPy."""

import numpy as np
import pytest


def declared(array):
    kind = {"float32": "f32", "int32": "i32", "int64": "i64"}[array.dtype.name]
    return f'"{kind}{list(array.shape)}"'


def random_subscripts(pick, shape):
    words = []
    for n in shape:
        lo, hi = sorted(pick.choice(n + 1, 2, replace=False))
        step = pick.integers(2, 4)
        forms = [":", "::-1", f"{lo}:{hi}", f"{lo}:{hi}:{step}", f"{hi - 1}::-{step}", "None, :"]
        words.append(pick.choice(forms + ([str(lo)] if words else [])))
    return ", ".join(words)


def random_view(pick, x, can_roll):
    """Its text is Python too. Only a whole buffer can always be reshaped."""
    text = pick.choice(["x", "reshape(x, -1, 6)", "reshape(x, 2, 3, -1)"])
    names = {
        "x": x,
        "reshape": lambda v, *shape: v.reshape(shape),
        "transpose": lambda v, *axes: v.transpose(axes),
        "roll": np.roll,
    }
    for _ in range(pick.integers(1, 4)):
        view = eval(text, names)
        if pick.random() < 0.6 and view.ndim <= 3:
            text = f"{text}[{random_subscripts(pick, view.shape)}]"
        else:
            text = f"transpose({text}, {', '.join(map(str, pick.permutation(view.ndim)))})"
    view = eval(text, names)
    if can_roll and pick.random() < 0.5:
        text = f"roll({text}, {pick.integers(-9, 9)}, axis={pick.integers(view.ndim)})"
    return text, eval(text, names)


@pytest.mark.parametrize("seed", range(8))
def test_random_views_are_read(heddle, devices, seed):
    pick = np.random.default_rng(seed)
    x = pick.integers(-99, 99, (6, 4, 9)).astype("i4")
    wanted, nodes = {}, []
    for i in range(9):
        text, view = random_view(pick, x, can_roll=i % 3 > 0)
        name, axis = f"y{i}", int(pick.integers(view.ndim))
        node, wanted[name] = [
            (f'copy: {{from: "{text}", to: {name}}}', view),
            (f'map: "{name} = {text} * 2 + 1"', view * 2 + 1),
            (f'reduce: "{name} = sum({text}, axis={axis})"', view.sum(axis)),
        ][i % 3]
        nodes.append(f"{{{node}, split: {pick.integers(1, 4)}}}")
    graph = heddle.graph(f"""
        inputs: {{x: {declared(x)}}}
        outputs: {{{", ".join(f"{name}: {declared(y)}" for name, y in wanted.items())}}}
        nodes: [{", ".join(nodes)}]
    """)
    results = heddle.compute(graph, {"x": x}, list(wanted), "--devices", devices)
    for node, got, y in zip(nodes, results, wanted.values(), strict=True):
        np.testing.assert_array_equal(got, y, err_msg=node)


@pytest.mark.parametrize("seed", range(8))
def test_random_views_are_written_and_the_rest_stays(heddle, devices, seed):
    pick = np.random.default_rng(seed)
    start = pick.integers(-99, 99, (6, 4, 9)).astype("i4")
    x, nodes = start.copy(), []
    for i in range(5):
        text, view = random_view(pick, x, can_roll=False)
        view += np.arange(view.size, dtype="i4").reshape(view.shape) + i
        nodes.append(f'{{map: "{text} += index() + {i}", split: {pick.integers(1, 4)}}}')
    graph = heddle.graph(f"state: {{x: {declared(x)}}}\nnodes: [{', '.join(nodes)}]")
    (got,) = heddle.compute(graph, {"x": start}, ["x"], "--devices", devices)
    np.testing.assert_array_equal(got, x)


@pytest.mark.parametrize("split", [1, 3])
def test_a_map_reads_all_of_its_target_before_it_writes(heddle, devices, split):
    x = np.arange(300 * 300, dtype="i4").reshape(300, 300)
    lines = ["x = x[::-1]", "x += roll(x, 1, axis=1)", "x -= 2 * transpose(x, 1, 0)"]
    graph = heddle.graph(f"state: {{x: {declared(x)}}}\nnodes: [{{map: {lines}, split: {split}}}]")
    (got,) = heddle.compute(graph, {"x": x}, ["x"], "--devices", devices)
    x = x[::-1] + np.roll(x[::-1], 1, axis=1)
    np.testing.assert_array_equal(got, x - 2 * x.T)


GATHER = """
    inputs: {table: "f32[7, 5]", ids: "i32[4, 3]"}
    outputs: {rows: "f32[4, 3, 5]", total: "f32[4, 5]"}
    nodes:
      - {name: look, map: "rows = 2 * table[ids]", split: 2}
      - reduce: total = sum(table[ids], axis=1)
"""
TABLE = np.arange(35, dtype="f4").reshape(7, 5)


def test_a_gather(heddle, devices):
    ids = np.random.default_rng(0).integers(0, 7, (4, 3), "i4")
    inputs = {"table": TABLE, "ids": ids}
    rows, total = heddle.compute(
        heddle.graph(GATHER), inputs, ["rows", "total"], "--devices", devices
    )
    np.testing.assert_array_equal(rows, 2 * TABLE[ids])
    np.testing.assert_array_equal(total, TABLE[ids].sum(1))


@pytest.mark.parametrize("wrong", [-1, 7, 2**31 - 1])
def test_an_index_out_of_range_is_a_fault(heddle, devices, wrong):
    ids = np.zeros((4, 3), "i4")
    ids[3, 1] = wrong
    np.save(heddle.folder / "ids.npy", ids)
    np.save(heddle.folder / "table.npy", TABLE)
    graph = heddle.graph(GATHER.replace("sum(table[ids], axis=1)", "sum(rows, axis=1)"))
    files = ["--in=ids=ids.npy", "--in=table=table.npy"]
    error = heddle("run", graph, *files, "--devices", devices, status=1).stderr
    assert "node 'look" in error
    assert "out of range" in error


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("y = reshape(transpose(m, 1, 0), 12)", "copy"),
        ("y = reshape(m, 5, -1)", "cannot reshape [3, 4]"),
        ("y = y[::0]", "step"),
    ],
)
def test_refusals(heddle, line, cause):
    graph = heddle.graph(f'state: {{m: "f32[3, 4]", y: "f32[12]"}}\nnodes: [map: "{line}"]')
    assert cause in heddle("check", graph, status=2).stderr.splitlines()[0]
