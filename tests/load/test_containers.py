"""Reading the arrays of .safetensors and .npz files, by FILE#NAME."""

import io
import re
import struct
import zipfile

import numpy as np
import pytest
from containers import (
    BF16,
    DTYPES,
    WRITERS,
    compressed_npz,
    declared,
    npy,
    npz,
    random_array,
    safetensors,
    to_bf16,
    values_of,
    with_header,
    zipped,
)

X = np.arange(6, dtype="f4").reshape(2, 3)
LAYERS = {f"h.{i}.w": X + i for i in range(12)}
each_writer = pytest.mark.parametrize("file", WRITERS)


def write(heddle, file, arrays):
    (heddle.folder / file).write_bytes(WRITERS[file](arrays))


def copying(heddle, kind, file=None, params=""):
    source = f', file: "{file}"' if file else ""
    return heddle.graph(f"""
        params: {{{params}}}
        inputs: {{x: {{type: "{kind}"{source}}}}}
        outputs: {{y: "{kind}"}}
        nodes: [copy: {{from: x, to: y}}]
    """)


def result(heddle, graph, *args):
    return heddle.compute(graph, {}, ["y"], "--devices=cpu:1", *args)[0]


def refusal(heddle, graph, *args):
    return heddle("run", graph, "--devices=cpu:1", *args, status=2).stderr


@each_writer
@pytest.mark.parametrize("seed", range(3))
def test_random_arrays_of_every_type(heddle, file, seed):
    pick = np.random.default_rng(seed)
    arrays = {name.lower() + "_": random_array(pick, dtype) for name, dtype in DTYPES.items()}
    values = {name: values_of(array) for name, array in arrays.items()}
    write(heddle, file, arrays if "safetensors" in file else values)
    state = [f'{n}: {{type: "{declared(a)}", file: "{file}#{n}"}}' for n, a in arrays.items()]
    graph = heddle.graph(f"state: {{{', '.join(state)}}}\nnodes: []")
    for given in [[], [f"--in={name}={file}#{name}" for name in arrays]]:
        got = heddle.compute(graph, {}, list(arrays), f"--devices=cpu:{seed + 1}", *given)
        for array, wanted in zip(got, values.values(), strict=True):
            np.testing.assert_array_equal(array, wanted, strict=True)


@each_writer
def test_params_follow_the_shape_and_the_only_array_needs_no_name(heddle, file):
    write(heddle, file, {"a/b#c é": X})
    graph = copying(heddle, "f64[m, n]", params="m: 1, n: 1")
    for name in [file, f"{file}#a/b#c é"]:
        np.testing.assert_array_equal(result(heddle, graph, f"--in=x={name}"), X)


@each_writer
def test_weights_are_rounded_with_one_notice(heddle, file):
    w = np.random.default_rng(0).normal(size=200_000).astype("f4")
    write(heddle, file, {"a": w, "b": -w})
    graph = heddle.graph(f"""
        state: {{a: {{type: "bf16[200000]", file: "{file}#a"}}}}
        outputs: {{b: {{type: "bf16[200000]", file: "{file}#b"}}}}
        nodes: []
    """)
    error = heddle("run", graph, "--devices=cpu:2", "--out=a=a.raw", "--out=b=b.raw").stderr
    assert (heddle.folder / "a.raw").read_bytes() == to_bf16(w).tobytes()
    assert (heddle.folder / "b.raw").read_bytes() == to_bf16(-w).tobytes()
    count = 2 * np.count_nonzero(values_of(to_bf16(w)) != w)
    assert error.count("rounded") == 1
    assert f"{count} of the values in '{file}' were rounded to bf16" in error


@pytest.mark.parametrize("source", ["BF16", "F16", "F32"])
@pytest.mark.parametrize("kind", ["bf16", "f16", "f32"])
def test_narrow_floats_convert_as_their_f64_values_do(heddle, source, kind):
    bits = np.arange(1 << 16, dtype="u2")
    if source == "F32":
        low = np.random.default_rng(0).choice([0, 1, 0xFFF, 0x1000, 0x7FFF, 0x8000], bits.size)
        bits = bits.astype("u4") << 16 | low.astype("u4")
    array = bits.view(DTYPES[source])
    with np.errstate(invalid="ignore"):
        wide = values_of(array).astype("f8")
    fits = ~np.isfinite(wide) | (np.abs(wide) < (65520 if kind == "f16" else 3.39e38))
    write(heddle, "w.safetensors", {"narrow": array[fits], "wide": wide[fits]})
    run = ["run", copying(heddle, f"{kind}[{fits.sum()}]"), "--devices=cpu:1"]
    notices = [
        heddle(*run, f"--in=x=w.safetensors#{name}", f"--out=y={name}.npy").stderr.replace(name, "")
        for name in ["narrow", "wide"]
    ]
    assert notices[0] == notices[1]
    np.testing.assert_array_equal(
        *(np.load(heddle.folder / f"{n}.npy") for n in ["narrow", "wide"])
    )


@each_writer
def test_overflow_names_the_element_and_the_line(heddle, file):
    w = np.zeros(100_000, "f4")
    w[70_000] = 1e5
    write(heddle, file, {"w0": 0 * w, "w1": w})
    error = refusal(heddle, copying(heddle, "f16[2, 100000]", file + "#w{0}"), "--out=y=y.npy")
    assert error.startswith("g.yaml:3:")
    assert f"element 70000 of '{file}#w1' is 100000, which 'x[1]', of type f16, cannot" in error
    assert not (heddle.folder / "y.npy").exists()


def test_bf16_is_read_into_any_type(heddle):
    (heddle.folder / "W.SafeTensors").write_bytes(safetensors({"x": to_bf16(X)}, {"format": "pt"}))
    np.testing.assert_array_equal(result(heddle, copying(heddle, "i8[2, 3]", "W.SafeTensors")), X)


@pytest.mark.parametrize("writer", [npz, compressed_npz])
def test_fortran_order_and_big_endian(heddle, writer):
    x = np.random.default_rng(0).normal(size=(300, 400))
    (heddle.folder / "w.npz").write_bytes(writer({"x": x.astype(">f8", order="F")}))
    np.testing.assert_array_equal(result(heddle, copying(heddle, "f64[300, 400]", "w.npz#x")), x)


class Unseekable(io.BytesIO):
    def seek(self, *_):
        raise OSError


@pytest.mark.parametrize("file", [io.BytesIO, Unseekable])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip64_comments_and_sizes_after_the_data(heddle, monkeypatch, file, method):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    made = file()
    with zipfile.ZipFile(made, "w", method) as archive:
        archive.comment = b"a comment"
        for name, contents in {"notes.txt": b"no array", "x.npy": npy(X)}.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.write(contents)
    assert b"PK\6\6" in made.getvalue()
    (heddle.folder / "w.npz").write_bytes(made.getvalue())
    np.testing.assert_array_equal(result(heddle, copying(heddle, "f32[2, 3]", "w.npz#x")), X)


@pytest.mark.parametrize("path", ["a#b.npy", "w.npz#x.npy", "w.npz#d/x.npy", "d#1/w.npz#x"])
def test_a_real_path_may_have_the_sign_too(heddle, path):
    real = heddle.folder / path.removesuffix("#x")
    real.parent.mkdir(exist_ok=True)
    real.write_bytes(npy(X) if real.suffix == ".npy" else npz({"x": X, "z": -X}))
    np.testing.assert_array_equal(result(heddle, copying(heddle, "f32[2, 3]", path)), X)
    graph = copying(heddle, "f32[2, 3]")
    np.testing.assert_array_equal(result(heddle, graph, f"--in=x={path}"), X)


# ---- Stacks


@each_writer
def test_a_stack_gives_its_length_or_its_first_arrays(heddle, file):
    write(heddle, file, LAYERS | {"h.1.w": LAYERS["h.1.w"].astype("i2"), "h.13.w": X})
    graph = copying(heddle, "f32[n, 2, m]", file + "#h.{0}.w", "n: 1, m: 1")
    stack = np.stack(list(LAYERS.values()))
    np.testing.assert_array_equal(result(heddle, graph), stack)
    np.testing.assert_array_equal(result(heddle, graph, "--set=n=3"), stack[:3])
    np.testing.assert_array_equal(result(heddle, graph, "--set=n=0"), stack[:0])
    np.testing.assert_array_equal(result(heddle, graph, f"--in=x={file}#h.{{0}}.w"), stack)
    assert "has no array 'h.12.w', but 'x' takes 14" in refusal(heddle, graph, "--set=n=14")


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_stacks_that_share_a_param_must_be_as_long(heddle, order):
    write(heddle, "w.npz", dict.fromkeys(["a0", "a1", "b0", "b1", "b2"], X))
    inputs = ", ".join(f'{n}: {{type: "f32[n, 2, 3]", file: "w.npz#{n}{{0}}"}}' for n in order)
    graph = heddle.graph(f"""
        params: {{n: 1}}
        inputs: {{{inputs}}}
        outputs: {{y: "f32[n, 2, 3]"}}
        nodes: [map: y = a + b]
    """)
    assert "has no array 'a2'" in refusal(heddle, graph)
    np.testing.assert_array_equal(result(heddle, graph, "--set=n=2"), [2 * X] * 2)


def test_inputs_may_outnumber_the_descriptors(heddle):
    names = [f"a{i}" for i in range(100)]
    write(heddle, "w.npz", dict.fromkeys(names, X))
    state = ", ".join(f'{name}: "f32[2, 3]"' for name in names)
    given = [f"--in={name}=w.npz#{name}" for name in names]
    graph, limit = heddle.graph(f"state: {{{state}}}\nnodes: []"), ["prlimit", "--nofile=64"]
    heddle("run", graph, "--devices=cpu:1", *given, "--out=a99=y.npy", prefix=limit)
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), X)


@each_writer
@pytest.mark.parametrize("seed", range(6))
def test_any_parts_of_a_stack_on_any_devices(heddle, file, seed):
    pick = np.random.default_rng(seed)
    shape, count = pick.integers(1, 7, 3), seed % 3 + 1
    stack = pick.normal(size=shape).astype(pick.choice(["f4", "f8"]))
    write(heddle, file, {f"{i}.{i}": part for i, part in enumerate(stack)})
    nodes, wanted = [], np.zeros_like(stack)
    for i in range(3):
        box = [slice(*sorted(pick.choice(n + 1, 2, replace=False))) for n in shape]
        text = ", ".join(f"{s.start}:{s.stop}" for s in box)
        nodes.append(f'{{map: "y[{text}] = x[{text}]", device: {i % count}}}')
        wanted[tuple(box)] = stack[tuple(box)]
    kind = declared(stack, "f64")
    graph = heddle.graph(f"""
        inputs: {{x: {{type: "{kind}", file: "{file}#{{0}}.{{0}}"}}}}
        outputs: {{y: "{kind}"}}
        nodes: [{", ".join(nodes)}]
    """)
    np.testing.assert_array_equal(result(heddle, graph, f"--devices=cpu:{count}"), wanted)


@pytest.mark.parametrize(
    ("command", "rows"), [("check", 0), ("plan", 0), ("run", 3)], ids=["check", "plan", "run"]
)
def test_only_the_rows_that_are_used_are_read(heddle, strace, command, rows):
    part = np.ones((4, 100_000), "f4")
    write(heddle, "w.safetensors", {f"h.{i}": part for i in range(3)} | {"other": part})
    graph = heddle.graph("""
        inputs:
          x: {type: "f32[3, 4, 100000]", file: "w.safetensors#h.{0}"}
          unused: {type: "f32[4, 100000]", file: "w.safetensors#other"}
        outputs: {y: "f32[2, 100000]"}
        nodes:
          - {map: "y[0] = x[0, 0] + x[2, 3]", device: 0}
          - {map: "y[1] = x[0, 0] + x[2, 1]", device: 1}
    """)
    traced = [*strace, "-o", "calls", "-P", "w.safetensors"]
    heddle(command, graph, "--devices=cpu:2", prefix=traced)
    calls = (heddle.folder / "calls").read_text()
    read = sum(map(int, re.findall(r"(?m)read.* = (\d+)$", calls)))
    assert 0 < read - rows * part[0].nbytes < 10_000
    assert calls.count("openat(") == 1


# ---- Another place for a file


@pytest.mark.parametrize("command", ["run", "check", "plan", "tune", "stream"])
def test_every_command_takes_another_file(heddle, command):
    write(heddle, "w.npz", LAYERS)
    graph = copying(heddle, "f32[2, 2, 3]", "model.safetensors#h.{0}.w")
    more = {"tune": ["-o", "p.yaml"], "stream": ["--items=0:1"]}.get(command, [])
    args = [command, graph, "--devices=cpu:1", *more]
    assert "with --file model.safetensors=PATH" in heddle(*args, status=2).stderr
    heddle(*args, "--file", "model.safetensors=w.npz")


def test_a_replacement_is_a_file_or_a_folder_from_the_working_folder(heddle):
    for name in ["graphs", "weights"]:
        (heddle.folder / name).mkdir()
    (heddle.folder / "weights/m.safetensors").write_bytes(safetensors({"a": X, "b": 2 * X}))
    np.save(heddle.folder / "other.npy", 4 * X)
    heddle.graph("""
        inputs:
          a: {type: "f32[2, 3]", file: "data/m.safetensors#a"}
          b: {type: "f32[2, 3]", file: "data/m.safetensors#b"}
          c: {type: "f32[2, 3]", file: c.npy}
        outputs: {y: "f32[2, 3]"}
        nodes: [map: y = a + b + c]
    """)
    graph = (heddle.folder / "g.yaml").rename(heddle.folder / "graphs/g.yaml")
    for place in ["weights", "weights/", "weights/m.safetensors"]:
        given = [f"--file=data/m.safetensors={place}", "--file=c.npy=other.npy"]
        np.testing.assert_array_equal(result(heddle, graph, *given), 7 * X)
    assert "an array that is being read" in refusal(heddle, graph, *given, "--out=y=other.npy")
    error = refusal(heddle, graph, "--file=m.safetensors=weights")
    assert "no buffer names that file; did you mean 'data/m.safetensors'?" in error
    error = refusal(heddle, graph, "--file=data/m.safetensors=wieghts")
    assert "'wieghts' is not a folder, or a .safetensors or .npz file" in error


# ---- Streams


@each_writer
def test_a_stream_takes_a_container_only_from_the_graph(heddle, file):
    write(heddle, file, {"x": X + np.full(3, 1e-300)})
    stream = ["stream", copying(heddle, "f32[2, 3]", f"{file}#x"), "--devices=cpu:2", "--items=0:3"]
    assert heddle(*stream, "--out=y=y.npy").stderr.count("1 of the values") == 1
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), [X] * 3)
    for option in [f"--in=x={file}#x", f"--in=x={file}", f"--out=y=new_{file}#y"]:
        assert "a stream's inputs and outputs are" in heddle(*stream, option, status=2).stderr


# ---- Refusals


@each_writer
@pytest.mark.parametrize(
    ("name", "kind", "cause"),
    [
        ("#wte.wieght", "f32[2, 3]", "has no array 'wte.wieght'; did you mean 'wte.weight'?"),
        ("#transformer.h.{0}.w", "f32[1, 2, 3]", "did you mean 'h.0.w'?"),
        ("#zebra", "f32[2, 3]", "no array 'zebra'; it has 'h.0.w', 'h.1.w', "),
        ("", "f32[2, 3]", "holds 13 arrays, so write 'FILE#NAME'"),
        ("#", "f32[2, 3]", "' and 5 more"),
        ("#h.{1}.w", "f32[2, 3]", "only {0} stands for an index"),
        ("#h.0.w", "f32[3, 2]", "'FILE#h.0.w' has the shape [2, 3], but 'x' is f32[3, 2]"),
        ("#h.{0}.w", "f32[3, 2, 3]", "'FILE#h.2.w' has the shape [3, 2], but 'x[2]' is f32[2, 3]"),
        ("#h.{0}.w", "f32", "'x' has no axis for the {0}"),
    ],
)
def test_wrong_names_and_shapes(heddle, file, name, kind, cause):
    write(heddle, file, LAYERS | {"h.2.w": X.T, "wte.weight": X})
    error = heddle("check", copying(heddle, kind, file + name), status=2).stderr
    assert error.startswith("g.yaml:3:")
    assert cause.replace("FILE", file) in error


def test_marks_where_they_mean_nothing(heddle):
    np.save(heddle.folder / "x0.npy", X)
    (heddle.folder / "d.npz").mkdir()
    for name, cause in [
        ("x{0}.npy", "only in the NAME of FILE#NAME"),
        ("x0.npy#x", "#NAME follows only a name that ends in .safetensors or .npz"),
        ("d.npz#x", "not a regular file"),
    ]:
        assert cause in refusal(heddle, copying(heddle, "f32[1, 2, 3]", name))


def tensor(data=bytes(24), **changes):
    entry = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]} | changes
    return with_header({"x": entry}, data)


def patched(contents, record, offset, form, *values):
    """With other values in the last record that starts so."""
    made = bytearray(contents)
    struct.pack_into(form, made, contents.rindex(record) + offset, *values)
    return bytes(made)


GOOD, STORED, DEFLATED = safetensors({"x": X}), npz({"x": X}), compressed_npz({"x": X})
ENTRY, END, SIZE = b"PK\1\2", b"PK\5\6", len(npy(X))
HUGE = npy(np.zeros(0, "u1")).replace(b"(0,), }" + b" " * 9, b"(4000000000,), }")
OF_BOTH = [
    (b"", "is empty"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "git lfs pull"),
    (b"\n<!DOCTYPE html>\n<html><body>Log in</body></html>", "but an HTML page"),
    (b"Entry not found", 'such as a failed download leaves: "Entry not found"'),
    (npy(X), "but a NumPy file"),
    (X.tobytes(), "does not start as"),
]
BAD_SAFETENSORS = [
    (STORED, "but a zip"),
    (GOOD[:20], "cut short, as by a download that did not finish: it has 20 bytes"),
    (GOOD[:-1], f"its header calls for at least {len(GOOD)}"),
    (GOOD + b"\0", "too long"),
    (b"\0\0\0\2\0\0\0\0{", "a header of more than 8 MiB"),
    (with_header({}), "holds no arrays"),
    (with_header(b'{"x": '), "not valid JSON"),
    (with_header(b'{"x": 1, "x": 2}'), "duplicate"),
    (with_header(b'{"x": ' + b"[" * 100_000), "not valid JSON"),
    (with_header({"x": 1}), "'x' lacks a valid dtype, shape or data_offsets"),
    (tensor(shape=[-2, -3]), "lacks a valid"),
    (tensor(shape=[2.0, 3]), "lacks a valid"),
    (tensor(data_offsets=[24, 0]), "lacks a valid"),
    (tensor(data_offsets=[0, 24, 48]), "lacks a valid"),
    (tensor(bytes(28), data_offsets=[4, 28]), "does not start where"),
    (tensor(data_offsets=[0, 2**63 - 1]), "cut short"),
    (tensor(shape=[2, 4]), "its header does not describe its 24 bytes"),
    (tensor(shape=[2**40, 2**40]), "its header does not describe"),
    (tensor(shape=[1] * 7 + [2, 3]), "more than 8 axes"),
    (tensor(dtype="F8_E4M3"), "is of type F8_E4M3, which Heddle lacks"),
]
BAD_NPZ = [
    (GOOD, "but a safetensors file"),
    (STORED[:-30], "cut short, as by a download that did not finish"),
    (npz({}), "holds no arrays"),
    (npz({"x": X.astype(object)}), "Python objects"),
    (zipped({"x.npy": b"these are no elements"}), "is not a NumPy array"),
    (zipped({"x.npy": npy(X)[:40]}), "cut short"),
    (zipped({"x.npy": b"\x93NUMPY\2\0\0\0\0\x40"}), "a header of more than 64 KiB"),
    (zipped({"x.npy": npy(X)}, zipfile.ZIP_BZIP2), "zip's method 12"),
    (STORED.replace(X.tobytes(), (X + 1).tobytes()), "does not match its CRC"),
    (patched(DEFLATED, ENTRY, 16, "<I", 1), "does not match its CRC"),
    (patched(DEFLATED, ENTRY, 8, "<H", 1), "is encrypted"),
    (patched(DEFLATED, ENTRY, 20, "<I", 9), "compressed data is not valid"),
    (patched(DEFLATED, ENTRY, 20, "<I", 9999), "take more bytes than it has"),
    (patched(DEFLATED, ENTRY, 24, "<I", 2**32 - 1), "a broken entry"),
    (patched(DEFLATED, ENTRY, 28, "<H", 999), "a broken entry"),
    (patched(DEFLATED, ENTRY, 42, "<I", 1), "not where its directory says"),
    (patched(DEFLATED, END, 16, "<I", 9999), "past its end"),
    (patched(DEFLATED, END, 12, "<I", 1 << 30), "a directory of more than 8 MiB"),
    (patched(zipped({"x.npy": npy(X)[:-4]}), ENTRY, 24, "<I", SIZE), "inflates to less"),
    (zipped({"x.npy": npy(X) + bytes(1 << 20)}), "too long"),
    (
        patched(zipped({"x.npy": npy(X) + bytes(1 << 20)}), ENTRY, 24, "<I", SIZE),
        "inflates to more",
    ),
    (
        patched(zipped({"x.npy": HUGE}), ENTRY, 24, "<I", len(HUGE) + 4 * 10**9),
        "size that it claims",
    ),
]
BAD = [("w.safetensors", *case) for case in OF_BOTH + BAD_SAFETENSORS]
BAD += [("w.npz", *case) for case in OF_BOTH + BAD_NPZ]


@pytest.mark.parametrize(("file", "contents", "cause"), BAD, ids=range(len(BAD)))
def test_a_bad_file_is_refused_with_its_cause(heddle, file, contents, cause):
    (heddle.folder / file).write_bytes(contents)
    for source, args in [(f"{file}#x", []), (None, [f"--in=x={file}#x"])]:
        error = refusal(heddle, copying(heddle, "f32[2, 3]", source), *args)
        assert f"'{file}" in error
        assert cause in error


def test_damage_is_named_and_not_the_value_that_it_made(heddle):
    x = np.ones(100_000, "f4")
    contents = npz({"x": x}).replace(x[0].tobytes(), np.float32(1e9).tobytes(), 1)
    (heddle.folder / "w.npz").write_bytes(contents)
    assert "does not match its CRC" in refusal(heddle, copying(heddle, "f16[100000]", "w.npz"))


def test_an_unknown_type_spoils_only_its_own_array(heddle):
    contents = safetensors({"x": X, "z": np.zeros(2, BF16)}).replace(b'"BF16"', b'"F4"  ')
    (heddle.folder / "w.safetensors").write_bytes(contents)
    np.testing.assert_array_equal(
        result(heddle, copying(heddle, "f32[2, 3]", "w.safetensors#x")), X
    )
