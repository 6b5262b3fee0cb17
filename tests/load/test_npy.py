""".npy files of every version, order and type, and those that cannot be read."""

import contextlib
import io
import pickle

import numpy as np
import pytest

X = np.random.default_rng(1).normal(size=(2, 3, 4))


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


def run(heddle, contents, declared, status=0):
    (heddle.folder / "x.npy").write_bytes(contents)
    graph = heddle.graph(f"""
        inputs: {{x: "{declared}"}}
        outputs: {{y: "{declared}"}}
        nodes: [copy: {{from: x, to: y}}]
    """)
    return heddle("run", graph, "--devices=cpu:1", "--in=x=x.npy", "--out=y=y.npy", status=status)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions(heddle, version):
    run(heddle, npy(X, version), "f64[2, 3, 4]")
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), X)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_order_and_type(heddle, order, dtype):
    run(heddle, npy(X.astype(dtype, order=order)), "f32[2, 3, 4]")
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), X.astype("f4"))


def test_negative_integers_keep_their_values(heddle):
    run(heddle, npy(np.array([-128, -1, 127], ">i8")), "i8[3]")
    assert np.load(heddle.folder / "y.npy").tolist() == [-128, -1, 127]


def test_each_part_of_a_complex_number_is_swapped_alone(heddle):
    z = X + 1j * X[::-1]
    run(heddle, npy(z.astype(">c16", order="F")), "c128[2, 3, 4]")
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), z)


@pytest.mark.parametrize("array", [np.float32(2.5), np.array(2.5, ">f8"), np.array([2.5])])
def test_no_dimensions(heddle, array):
    run(heddle, npy(array), "f32")
    y = np.load(heddle.folder / "y.npy")
    assert (y.shape, y) == ((), 2.5)


def test_no_elements(heddle):
    run(heddle, npy(np.zeros((0, 3), order="F")), "f32[0, 3]")
    assert np.load(heddle.folder / "y.npy").shape == (0, 3)


@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }\n",
        '{"shape":(1,2),"fortran_order":False,"descr":"<i2"}',
    ],
    ids=["python 2", "another writer"],
)
def test_headers_that_numpy_does_not_write_today(heddle, header):
    run(heddle, with_header(header, b"\1\0\2\0"), "i32[1, 2]")
    assert np.load(heddle.folder / "y.npy").tolist() == [[1, 2]]


def spellings():
    """Every way to name a plain number that this NumPy reads."""
    names = [name for name in np.sctypeDict if isinstance(name, str)]
    sized = [f"{kind}{size}" for kind in "biufc" for size in (1, 2, 4, 8, 16, 32)]
    ordered = [order + code for order in "<>|=" for code in [*np.typecodes["All"], *sized]]
    for name in sorted({*names, *sized, *ordered}):
        with contextlib.suppress(TypeError):
            if np.dtype(name).kind in "biufc":
                yield name


def test_every_numeric_type_that_numpy_reads(heddle):
    names = list(spellings())
    for i, name in enumerate(names):
        header = f"{{'descr': '{name}', 'fortran_order': False, 'shape': (3,)}}"
        data = np.array([1, 0, 3]).astype(name).tobytes()
        (heddle.folder / f"{i}.npy").write_bytes(with_header(header, data))
    ids = range(len(names))
    inputs = ", ".join(f'x{i}: {{type: "f32[3]", file: {i}.npy}}' for i in ids)
    lines = ", ".join(f'"y[{i}] = x{i}"' for i in ids)
    graph = heddle.graph(f"""
        inputs: {{{inputs}}}
        outputs: {{y: "f32[{len(names)}, 3]"}}
        nodes: [map: [{lines}]]
    """)
    (y,) = heddle.compute(graph, {}, ["y"], "--devices=cpu:1")
    assert "f4" in names
    np.testing.assert_array_equal(y, [np.load(heddle.folder / f"{i}.npy") for i in ids])


def npz():
    file = io.BytesIO()
    np.savez(file, x=X)
    return file.getvalue()


HEADER = "{{'descr': '<f4', 'fortran_order': {}, 'shape': {}}}"
REFUSED = [
    (b"", "is empty"),
    (npy(X)[:4], "cut short"),
    (npy(X)[:40], "cut short"),
    (npy(X)[:-1], "cut short"),
    (npy(X) + npy(X), "too long"),
    (npy(X)[:6] + b"\4" + npy(X)[7:], "version 4"),
    (npz(), ".npz archive"),
    (pickle.dumps(X), "not a .npy file"),
    (X.tobytes(), "raw elements need a name with another ending"),
    (npy(X.astype(object)), "Python objects"),
    (npy(np.zeros(2, "f4,i4")), "holds records"),
    (npy(["a", "b"]), "holds text"),
    (npy(np.zeros(2, "M8[s]")), "holds dates"),
    (npy(X.T), "has the shape [4, 3, 2], but 'x' is f32[2, 3, 4]"),
    (npy(X.ravel()), "has the shape [24], but"),
    (npy(1.0), "but 'x' is f32[2, 3, 4]"),
    (npy(np.zeros([1] * 9)), "more than 8 axes"),
    (with_header(HEADER.format("1", "(2, 3, 4)"), bytes(96)), "damaged header"),
    (with_header(HEADER.format("False", "(-1,)")), "damaged shape"),
    (with_header(HEADER.format("False", (1 << 40, 1 << 40))), "cut short"),
]


@pytest.mark.parametrize(("contents", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_refusal_names_the_file_and_the_cause(heddle, contents, cause):
    error = run(heddle, contents, "f32[2, 3, 4]", status=2).stderr
    assert "'x.npy'" in error
    assert cause in error
    assert not (heddle.folder / "y.npy").exists()


def test_rounding_a_file_that_the_graph_names_gives_a_notice(heddle):
    np.save(heddle.folder / "w.npy", np.array([0.1, 0.5]))
    graph = heddle.graph('state: {w: {type: "f32[2]", file: w.npy}}\nnodes: []')
    assert "1 of the values in 'w.npy' were rounded to f32" in heddle("check", graph).stderr
