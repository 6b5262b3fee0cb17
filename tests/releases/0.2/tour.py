"""Uses every public name of this release's package. It runs in a copy of its folder, to which
plugin.c has been compiled as plugin.so."""

import json
import warnings
from pathlib import Path

import heddle
import numpy as np

TOTAL = {
    "heddle": 1,
    "params": {"n": 2},
    "inputs": {"x": "f32[n]", "w": "f32[n]"},
    "state": {"total": "f32[n]"},
    "outputs": {"y": "f32[n]"},
    "nodes": [{"map": ["total += w * x", "y = total"]}],
}
x = np.array([1, 2], np.float32)


def raised(kind, call):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def calls():
    graph = heddle.load("affine.yaml")
    assert isinstance(graph, heddle.Graph) and heddle.__version__
    assert (graph.params, graph.scalars) == (("n",), ("gain",))
    assert set(graph.buffers) == {"x", "shift", "y"}
    f = graph.compile(devices="cpu:1", capture="whole", as_written=True, checked=True, gain=3)
    assert isinstance(f, heddle.Function) and list(f(x=x)["y"]) == [4, 7]
    y = np.zeros_like(x)
    f(x=x, y=y, gain=10.0)
    f.wait()
    assert list(y) == [11, 21]

    assert isinstance(f.plan, heddle.Plan) and "affine" in str(f.plan)
    assert json.loads(f.plan.render(format="json"))["heddle_plan"] == 1
    assert f._repr_html_() and f.plan._repr_html_()
    b = f.plan.buffers["x"]
    assert isinstance(b, heddle.Buffer) and b.id < 3 and b.alignment > 0
    assert (b.name, b.role, b.type, b.shape, b.bytes) == ("x", "input", "f32", (2,), 8)
    assert b.needs_value and b.is_device_memory
    results = f.stream(({"x": x, "gain": gain} for gain in (1, 2)), depth=2, mode="replicate")
    assert [list(result["y"]) for result in results] == [[2, 3], [3, 5]]
    f.close()


def state():
    with heddle.parse(TOTAL).compile({"n": 2}, devices="cpu:2", arrays="numpy", max_plans=2) as f:
        f.write(w=10 * x, total=x)
        assert list(f(x=x)["y"]) == list(f.read("total")) == [11, 42]
        f.reset()
        assert list(f.read("total")) == [0, 0]
        total = x.copy()
        f.bind(total=total)
        f(x=x)
        assert list(total) == [11, 42]


def files():
    np.savez("other.npz", bias=x)
    options = {"devices": "cpu", "topology": "machine.yaml", "files": {"model.npz": "other.npz"}}
    assert heddle.load("arrays.yaml").compile(**options)()["y"].tolist() == [[2, 4], [4, 6]]
    text = Path("external.yaml").read_text()
    for graph in (
        heddle.load("external.yaml", plugins=["plugin.so"]),
        heddle.parse(text, plugins=["plugin.so"]),
    ):
        assert list(graph.compile(devices="cpu:1")()["y"]) == [10, 11, 12]
    with warnings.catch_warnings(record=True) as notices:  # The profile has no time for this graph.
        warnings.simplefilter("always")
        heddle.parse(TOTAL).compile(devices="cpu:1", profile="cpu.profile")(x=x, w=x)
    assert heddle.Notice in [notice.category for notice in notices]


def errors():
    error = raised(
        heddle.InvalidError, lambda: heddle.parse("heddle: 1\nnodes: [mop: 1]", path="a")
    )
    assert (error.file, error.line, error.column) == ("a", 2, 9) and "mop" in error.message
    assert isinstance(error, heddle.Error) and isinstance(error, ValueError)
    f = heddle.load("views.yaml").compile(devices="cpu:1")
    raised(TypeError, lambda: f(unknown=x))
    raised(heddle.FaultError, lambda: f(row=np.array(4, np.int32)))
    others = heddle.DeviceError, heddle.FaultError, heddle.NoMemoryError, heddle.UnavailableError
    assert all(issubclass(kind, heddle.Error) for kind in others)


calls()
state()
files()
errors()
