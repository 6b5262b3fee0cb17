"""Writing the arrays of .safetensors and .npz files, with --out NAME=FILE#NAME."""

import os
import zipfile

import numpy as np
import pytest
from containers import (
    DTYPES,
    WRITERS,
    declared,
    load,
    npy,
    random_array,
    safetensors,
    split,
    values_of,
    zipped,
)

X = np.arange(6, dtype="f4").reshape(2, 3)
GRAPH = """
    outputs: {a: {type: "i32[2]", init: 1}, b: {type: "u8[3]", init: 2}, z: c128}
    nodes: []
"""
each_format = pytest.mark.parametrize("file", ["w.safetensors", "w.npz"])


def run(heddle, *outputs, graph=GRAPH, **options):
    args = [word if word.startswith("--") else f"--out={word}" for word in outputs]
    return heddle("run", heddle.graph(graph), "--devices=cpu:1", *args, **options)


def lists(path):
    return {name: array.tolist() for name, array in load(path).items()}


@each_format
@pytest.mark.parametrize("seed", range(4))
def test_random_arrays_make_one_file_on_any_devices(heddle, file, seed):
    pick = np.random.default_rng(seed)
    kinds = pick.permutation(list(DTYPES))
    arrays = {kind.lower() + "_": random_array(pick, DTYPES[kind]) for kind in kinds}
    (heddle.folder / "in.safetensors").write_bytes(safetensors(arrays))
    state = ", ".join(f'{name}: "{declared(array)}"' for name, array in arrays.items())
    graph = f"state: {{{state}}}\nnodes: []"
    given = [f"--in={name}=in.safetensors#{name}" for name in arrays]
    for count in [1, 3]:
        outputs = [f'{name}={count}{file}#é/"{name}' for name in arrays]
        run(heddle, *given, *outputs, f"--devices=cpu:{count}", graph=graph)
    assert (heddle.folder / f"1{file}").read_bytes() == (heddle.folder / f"3{file}").read_bytes()
    saved = load(heddle.folder / f"1{file}")
    assert len(saved) == len(arrays)
    for name, array in arrays.items():
        wanted = values_of(array) if "npz" in file else array
        np.testing.assert_array_equal(saved[f'é/"{name}'], wanted, strict=True)


@each_format
def test_an_array_has_its_buffers_name_by_default_and_a_file_any_spelling(heddle, file):
    (heddle.folder / f"link_{file}").symlink_to(file)
    run(heddle, f"a={file}", "a=a.npy", f"b=./{file}", f"a=link_{file}#c")
    assert lists(heddle.folder / file) == {"a": [1, 1], "b": [2, 2, 2], "c": [1, 1]}
    assert np.load(heddle.folder / "a.npy").tolist() == [1, 1]


@pytest.mark.parametrize("file", WRITERS)
def test_the_other_arrays_stay(heddle, file):
    (heddle.folder / file).write_bytes(WRITERS[file]({"odd": np.ones(3, "i1"), "a": X, "x": X}))
    run(heddle, f"a={file}#a")
    run(heddle, f"b={file}#b")
    wanted = {"odd": [1, 1, 1], "x": X.tolist(), "a": [1, 1], "b": [2, 2, 2]}
    assert lists(heddle.folder / file) == wanted


def test_metadata_and_types_that_heddle_lacks_stay(heddle):
    path = heddle.folder / "w.safetensors"
    contents = safetensors({"x": np.array([7, 8, 9], "u1")}, {"format": "pt"})
    path.write_bytes(contents.replace(b'"U8"', b'"F4"'))
    run(heddle, "a=w.safetensors")
    header, data = split(path.read_bytes())
    assert header["__metadata__"] == {"format": "pt"}
    assert (header["x"]["dtype"], header["x"]["shape"]) == ("F4", [3])
    assert data[slice(*header["x"]["data_offsets"])] == b"\7\10\11"


def test_members_that_are_no_arrays_stay(heddle):
    members = {"notes.txt": b"words", "x.npy": npy(X)}
    (heddle.folder / "w.npz").write_bytes(zipped(members, zipfile.ZIP_BZIP2))
    run(heddle, "z=w.npz")
    with zipfile.ZipFile(heddle.folder / "w.npz") as archive:
        assert {name: archive.read(name) for name in members} == members
    assert np.load(heddle.folder / "w.npz")["z"].dtype == "c16"


@each_format
def test_state_is_updated_in_place_beside_the_weights(heddle, file):
    path = heddle.folder / file
    path.write_bytes(WRITERS[file]({"s": X, "t": X, "w0": X, "w1": X}))
    graph = f"""
        inputs: {{w: {{type: "f32[2, 2, 3]", file: "{file}#w{{0}}"}}}}
        state:
          s: {{type: "f32[2, 3]", file: "{file}#s"}}
          t: {{type: "f32[2, 3]", file: "{file}#t"}}
        nodes: [map: ["s = s + w[0]", "t = t - w[1]"]]
    """
    for _ in range(2):
        run(heddle, f"s={file}", f"t={file}", graph=graph)
    wanted = {"s": 3 * X, "t": -X, "w0": X, "w1": X}
    for output in [f"s={file}#t", f"s={file}#w1"]:
        assert "being read" in run(heddle, output, graph=graph, status=2).stderr
    assert lists(path) == {name: array.tolist() for name, array in wanted.items()}


@each_format
@pytest.mark.parametrize(
    ("name", "read", "shape"), [("l0", "#l{0}", "1, 2, 3"), ("l0", "", "2, 3"), ("t", "#t", "2, 3")]
)
def test_an_update_does_not_go_beside_the_array_that_was_read(heddle, file, name, read, shape):
    before = WRITERS[file]({name: X})
    (heddle.folder / file).write_bytes(before)
    graph = f'state: {{s: {{type: "f32[{shape}]", file: "{file}{read}"}}}}\nnodes: []'
    assert "give a #NAME" in run(heddle, f"s={file}", graph=graph, status=2).stderr
    assert (heddle.folder / file).read_bytes() == before


@each_format
def test_the_only_array_is_updated_if_it_has_the_buffers_name(heddle, file):
    (heddle.folder / file).write_bytes(WRITERS[file]({"s": X}))
    graph = 'state: {s: "f32[2, 3]"}\nnodes: [map: s = s + 1]'
    for _ in range(2):
        run(heddle, f"--in=s={file}", f"s={file}", graph=graph)
    assert lists(heddle.folder / file) == {"s": (X + 2).tolist()}


@pytest.mark.parametrize(("name", "status"), [("y", 0), ("0.b", 0), (".w", 0), ("10.w", 2)])
def test_an_array_may_go_beside_a_stack_but_not_into_it(heddle, name, status):
    (heddle.folder / "w.npz").write_bytes(WRITERS["w.npz"]({"0.w": X}))
    graph = """
        inputs: {w: {type: "f32[1, 2, 3]", file: "w.npz#{0}.w"}}
        outputs: {y: "f32[2, 3]"}
        nodes: [map: "y = w[0]"]
    """
    run(heddle, f"y=w.npz#{name}", graph=graph, status=status)
    assert set(lists(heddle.folder / "w.npz")) == ({"0.w"} if status else {"0.w", name})


def test_raw_elements_do_not_replace_a_container_that_is_read(heddle):
    (heddle.folder / "blob").write_bytes(safetensors({"s": X, "t": X}))
    (heddle.folder / "w.safetensors").symlink_to("blob")
    graph = 'state: {s: "f32[2, 3]"}\nnodes: []'
    error = run(heddle, "--in=s=w.safetensors#s", "s=blob", graph=graph, status=2).stderr
    assert "being read" in error


@each_format
def test_a_failure_leaves_the_file_as_it_was(heddle, strace, file):
    before = WRITERS[file]({"x": X})
    (heddle.folder / file).write_bytes(before)
    failing = [*strace, "-o", os.devnull, "-e", "inject=fsync:error=ENOSPC"]
    assert "No space" in run(heddle, f"a={file}", f"b={file}", status=1, prefix=failing).stderr
    assert (heddle.folder / file).read_bytes() == before
    assert sorted(os.listdir(heddle.folder)) == ["g.yaml", file]


@each_format
def test_a_file_whose_arrays_cannot_be_kept_is_left_alone_unless_it_is_empty(heddle, file):
    path, before = heddle.folder / file, WRITERS[file]({"x": X})[:-9]
    path.write_bytes(before)
    error = run(heddle, f"a={file}", status=2).stderr
    assert f"cannot keep the other arrays of '{file}'" in error
    assert "cut short" in error
    assert path.read_bytes() == before
    path.write_bytes(b"")
    run(heddle, f"a={file}")
    assert lists(path) == {"a": [1, 1]}


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["a=w.npz#x", "b=w.npz#x"], "'w.npz#x' would be written twice"),
        (["a=w.npz", "b=w.npz#a"], "would be written twice"),
        (["a=w.npz#a", "--trace=w.npz"], "would be written twice"),
        (["a=w.npz#a", "b=link.safetensors#b"], "would be written twice"),
        (["a=link.safetensors"], "the name of another format"),
        (["a=link"], "it leads to 'w.npz'"),
        (["--trace=w.npz#t"], "only an array is saved under a #NAME"),
        (["a=w.npy#a"], "#NAME follows only"),
        (["a=w.safetensor#h.0.w"], "#NAME follows only"),
        (["a=w.npz#h.{0}"], "{0} only reads arrays"),
        (["a=w.npz#" + "n" * 5000], "1 to 4096 bytes of UTF-8"),
        (["a=w.npz#\udcff"], "bytes of UTF-8"),
        (["a=w.safetensors#__metadata__"], "no array can be called"),
        (["a=w.safetensors", "z=w.safetensors"], "'z' is c128, which safetensors lacks"),
        (["a=w.npz", "b=missing/w.npz#b"], "cannot write 'missing/w.npz'"),
    ],
)
def test_refusals_touch_nothing(heddle, outputs, cause):
    for link in ["link", "link.safetensors"]:
        (heddle.folder / link).symlink_to("w.npz")
    assert cause in run(heddle, *outputs, status=2).stderr
    assert sorted(os.listdir(heddle.folder)) == ["g.yaml", "link", "link.safetensors"]
