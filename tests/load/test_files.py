"""Inputs and outputs as .npy and raw files."""

import os

import numpy as np
import pytest

GRAPH = """
params: {rows: 2, cols: 3}
inputs:
  x: {type: "%s[rows, cols]"}
outputs:
  y: f64[rows, cols]
nodes: [map: y = x]
"""
X = np.arange(20).reshape(4, 5)


def run(heddle, *args, status=0):
    return heddle("run", "g.yaml", "--devices=cpu:2", *args, status=status)


@pytest.mark.parametrize("dtype", ["f4", "f2", "i1", ">i2", "u8", "?"])
def test_npy_gives_shape_and_values(heddle, dtype):
    array = X.astype(dtype)
    (y,) = heddle.compute(heddle.graph(GRAPH % "f32"), {"x": array}, ["y"], "--devices=cpu:2")
    assert y.dtype == np.float64
    np.testing.assert_array_equal(y, array)


def test_set_overrules_the_files_shape(heddle):
    heddle.graph(GRAPH % "i64")
    np.save(heddle.folder / "x.npy", X)
    error = run(heddle, "--in", "x=x.npy", "--set", "rows=3", status=2).stderr
    assert "has the shape [4, 5], but 'x' is i64[3, 5]" in error


def test_rounding_gives_a_notice_only_where_a_value_changes(heddle):
    heddle.graph(GRAPH % "f32")
    np.save(heddle.folder / "x.npy", X + 0.5)
    assert run(heddle, "--in", "x=x.npy").stderr == ""
    np.save(heddle.folder / "x.npy", np.array([[0.1, 1.0]]))
    assert "1 of the values in 'x.npy' were rounded" in run(heddle, "--in", "x=x.npy").stderr


@pytest.mark.parametrize("value", [256, -1, 1.5, np.nan])
def test_value_that_an_integer_cannot_hold(heddle, value):
    heddle.graph(GRAPH % "u8")
    np.save(heddle.folder / "x.npy", np.array([[1, value]]))
    assert "element 1 of 'x.npy'" in run(heddle, "--in", "x=x.npy", status=2).stderr


def test_raw_files(heddle):
    heddle.graph(GRAPH % "i16")
    np.arange(6, dtype=np.int16).tofile(heddle.folder / "x.bin")
    run(heddle, "--in", "x=x.bin", "--out", "y=y.bin")
    np.testing.assert_array_equal(np.fromfile(heddle.folder / "y.bin"), np.arange(6))
    assert "has 12 bytes" in run(heddle, "--in", "x=x.bin", "--set", "rows=3", status=2).stderr


def test_a_npy_file_is_not_taken_for_raw_elements_even_where_its_size_fits(heddle):
    heddle.graph(GRAPH % "i64")
    np.save(heddle.folder / "x.npy", X)
    size = (heddle.folder / "x.npy").rename(heddle.folder / "x.dat").stat().st_size
    error = run(heddle, "--in=x=x.dat", "--set=rows=1", f"--set=cols={size // 8}", status=2).stderr
    assert "'x.dat' is a NumPy file, so it must end in .npy" in error


def test_state_goes_out_and_comes_back(heddle, devices):
    graph = heddle.graph("state: {count: i32}\nnodes: [map: count = count + 1]")
    heddle("run", graph, "--devices", devices, "--replays", 5, "--out", "count=c.npy")
    heddle("run", graph, "--devices", devices, "--in", "count=c.npy", "--out", "count=c.npy")
    saved = np.load(heddle.folder / "c.npy")
    assert (saved.shape, saved) == ((), 6)


def test_files_that_the_graph_names_are_relative_to_it(heddle, devices):
    (heddle.folder / "sub").mkdir()
    np.save(heddle.folder / "sub/w.npy", np.array([1, 2, 3]))
    graph = heddle.graph("""
        params: {n: 1}
        inputs: {w: {type: "i32[n]", file: w.npy}}
        outputs: {y: {type: "i32[n]", file: w.npy}}
        state: {s: {type: "i32[n]", file: w.npy}}
        nodes: [map: ["y[1:] = y[1:] + w[1:]", s = s + y]]
    """)
    os.rename(heddle.folder / graph, heddle.folder / "sub" / graph)
    y, s = heddle.compute(f"sub/{graph}", {}, ["y", "s"], "--replays=2", "--devices", devices)
    assert (y.tolist(), s.tolist()) == ([1, 4, 6], [3, 10, 15])
    (y,) = heddle.compute(f"sub/{graph}", {"w": np.zeros(3)}, ["y"], "--devices", devices)
    assert y.tolist() == [1, 2, 3]


def test_no_file_is_touched_when_another_cannot_be_written(heddle):
    heddle.graph("outputs: {y: i32, z: i32}\nnodes: []")
    error = run(heddle, "--out", "y=y.npy", "--out", "z=missing/z.npy", status=2).stderr
    assert "cannot write 'missing/z.npy'" in error
    assert os.listdir(heddle.folder) == ["g.yaml"]


def test_a_link_is_followed_and_a_pipe_is_written_in_place(heddle):
    heddle.graph("outputs: {y: {type: u8, init: 65}}\nnodes: []")
    (heddle.folder / "real").write_text("old")
    (heddle.folder / "link").symlink_to("real")
    assert run(heddle, "--out", "y=link", "--out", "y=/dev/stdout").stdout == "A"
    assert (heddle.folder / "link").is_symlink()
    assert (heddle.folder / "real").read_text() == "A"


def test_a_full_disk_is_a_failure(heddle):
    heddle.graph("outputs: {y: u8}\nnodes: []")
    assert "No space left" in run(heddle, "--out", "y=/dev/full", status=1).stderr
