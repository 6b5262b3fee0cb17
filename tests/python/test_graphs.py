"""Loading and compiling, errors, plans and the manual."""

import ctypes
import html.parser
import pickle
import re
import subprocess
from copy import deepcopy
from pathlib import Path

import heddle
import numpy as np
import pytest
from heddle import _capi
from small_graphs import SCALE, TOTAL, compiled

ROOT = Path(__file__).parents[2]


def test_a_graph_tells_what_it_declares():
    graph = heddle.parse(SCALE)
    assert (graph.params, graph.scalars) == (("n",), ("gain",))
    assert {b.name: (b.role, b.needs_value) for b in graph.buffers.values()} == {
        "x": ("input", True),
        "bias": ("input", False),
        "y": ("output", False),
    }


def test_an_error_has_its_file_and_line(tmp_path):
    path = tmp_path / "g.yaml"
    path.write_text(SCALE.replace("gain * x", "gain * z"))
    with pytest.raises(heddle.InvalidError, match=r"g.yaml:9:\d+: error: ") as raised:
        heddle.load(path)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.file, copy.line, str(copy)) == (str(path), 9, str(raised.value))
    assert "'z'" in copy.message


def test_parse_takes_no_path():
    with pytest.raises(TypeError, match=r"load\(\) reads a file"):
        heddle.parse(ROOT / "graphs/saxpy.yaml")


def test_what_owns_the_engines_objects_cannot_be_copied():
    f = compiled(SCALE.replace("x: f32[n]", "x: {type: 'f32[n]', init: 0}"))
    for owner in heddle.parse(SCALE), f, f.plan:
        for duplicate in pickle.dumps, deepcopy:
            with pytest.raises(TypeError, match="cannot be .*pickled"):
                duplicate(owner)


def test_a_fault_is_raised_and_reset_starts_afresh():
    text = """
    heddle: 1
    inputs: {table: {type: "f32[4]", init: index()}, ids: "i32[1]"}
    outputs: {y: "f32[1]"}
    nodes: [map: "y = table[ids]"]
    """
    f = compiled(text)
    with pytest.raises(heddle.FaultError) as raised:
        f(ids=np.int32([4]))
    assert raised.value.line == 5
    f.reset()
    assert f(ids=np.int32([3]))["y"] == 3


def test_params_of_each_form_and_with_the_name_of_an_option():
    graph = heddle.parse(
        {
            "heddle": 1,
            "params": {"files": 1, "list": [0, 0], "rate": 0.0, "self": np.int64(1)},
            "outputs": {"y": "f64"},
            "nodes": [{"map": "y = files + list[1] + rate + self"}],
        }
    )
    f = graph.compile({"files": "2 * 500"}, devices="cpu", list=np.arange(3), rate=0.5, self=20)
    assert f()["y"] == 1021.5
    assert graph.compile(devices="cpu", rate=np.array(0.25))()["y"] == 2.25
    assert graph.compile(devices="cpu", rate=-np.inf)()["y"] == -np.inf
    with pytest.raises(TypeError, match="'files' is both an option and a name in the graph"):
        graph.compile(files=3)
    with pytest.raises(TypeError, match="did you mean 'rate'"):
        graph.compile(rat=3)


def test_files_start_from_the_given_path_and_notices_are_warnings(tmp_path):
    np.save(tmp_path / "w.npy", [0.1, 0.2])
    text = SCALE.replace("init: 0", "file: w.npy")
    f = heddle.parse(text, tmp_path / "g.yaml").compile(devices="cpu")
    with pytest.warns(heddle.Notice, match="round") as notices:
        assert f(x=np.float32([0, 0]))["y"][1] == np.float32(0.2)
    assert notices[0].filename == __file__
    assert f(x=np.float32([1]), bias=np.float32([2]))["y"] == 3


def test_a_notebook_gets_the_page_in_a_sandbox():
    name = """</iframe>"'><script>alert(1)</script>"""
    f = compiled({"heddle": 1, "name": name, "outputs": {"y": "f32"}, "nodes": [{"map": "y = 1"}]})
    tags, parser = [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(f._repr_html_())
    ((tag, attributes),) = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"] == f.plan.render("html")
    assert "<script>alert" not in attributes["srcdoc"]


def test_the_plan_is_that_of_the_latest_call():
    f = compiled(TOTAL)
    assert f.plan.buffers["x"].shape == (8,)
    f(x=np.ones(3, np.float32))
    assert f.plan.buffers["x"].shape == (3,)


@pytest.mark.filterwarnings("ignore::heddle.Notice")
def test_the_manual(capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guide/python.md").read_text(), re.S)
    exec(code, {})
    assert capsys.readouterr().out == code.rpartition("# ")[2]


def test_the_structs_are_the_headers():
    lines = ["#include <heddle/heddle.h>"]
    for name, struct in vars(_capi).items():
        c_name = "heddle" + re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)
        for field, type in getattr(struct, "_fields_", []):
            lines.append(
                f"_Static_assert(offsetof({c_name}, {field}) == {getattr(struct, field).offset} && "
                f'sizeof((({c_name} *)0)->{field}) == {ctypes.sizeof(type)}, "{field}");'
            )
    command = ["gcc", "-fsyntax-only", f"-I{ROOT}/engine/include", "-xc", "-"]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and len(lines) > 40


def test_one_path_is_no_list_of_plugins():
    with pytest.raises(TypeError, match="a list of paths"):
        heddle.parse("heddle: 1\nnodes: []", plugins="a.so")
