"""A file in another format is never taken for raw elements, and raw elements for nothing else."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import subprocess
import tarfile
import wave
import zipfile

import numpy as np
import pytest

X = np.random.default_rng(0).normal(size=(40, 4)).astype("f4")


def written_by(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def as_tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("x"))


def as_zip(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("x", X.tobytes())


def as_wav(file):
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(X.tobytes())


HEADER = b'{"x":{"dtype":"F32","shape":[40,4],"data_offsets":[0,640]}}'.ljust(72)
OTHERS = {
    "gzip": gzip.compress(X.tobytes()),
    "bzip2": bz2.compress(X.tobytes()),
    "xz": lzma.compress(X.tobytes()),
    "tar": written_by(as_tar),
    "zip": written_by(as_zip),
    "WAV": written_by(as_wav),
    "pickle": pickle.dumps(X),
    "safetensors": len(HEADER).to_bytes(8, "little") + HEADER + X.tobytes(),
    "NumPy": written_by(lambda file: np.save(file, X)),
    "text savetxt": written_by(lambda file: np.savetxt(file, X)),
    "text csv": written_by(lambda file: np.savetxt(file, X, "%.3f", ",", "\r\n", "a,b,c,d")),
    "text line": b"1.0,2.0,3.0,4.0\n",
    "text json": json.dumps({"values": X.tolist()}).encode(),
    "text utf-16": "\n".join(map(str, range(50))).encode("utf-16"),
}


def copying(heddle, kind, count):
    text = (
        f'inputs: {{x: "{kind}[{count}]"}}\noutputs: {{y: "{kind}[{count}]"}}\nnodes: [map: y = x]'
    )
    return [heddle.graph(text), "--devices=cpu:1"]


@pytest.mark.parametrize("name", OTHERS)
def test_a_format_is_known_by_its_first_bytes(heddle, name):
    data = OTHERS[name] + bytes(len(OTHERS[name]) % 2) * ("text" not in name)
    (heddle.folder / "x.bin").write_bytes(data)
    for command, count in [("run", len(data)), ("stream", 1)]:
        done = heddle(command, *copying(heddle, "u8", count), "--in=x=x.bin", status=2)
        assert name.split()[0] in done.stderr
    piped = [heddle.binary, "stream", *copying(heddle, "u8", 1), "--in=x=-", "--out=y=y.raw"]
    done = subprocess.run(piped, cwd=heddle.folder, input=data, capture_output=True, check=False)
    assert done.returncode == 1
    assert name.split()[0] in done.stderr.decode()
    assert not list(heddle.folder.glob("y*"))


@pytest.mark.parametrize("ending", ["csv", "TXT", "npy.gz", "pt", "h5", "png"])
@pytest.mark.parametrize("command", ["run", "stream"])
def test_a_format_is_known_by_its_name(heddle, command, ending):
    graph = copying(heddle, "f32", 4)
    for name in ["x.raw", f"x.{ending}"]:
        X[0].tofile(heddle.folder / name)
    assert "by its name" in heddle(command, *graph, f"--in=x=x.{ending}", status=2).stderr
    error = heddle(command, *graph, "--in=x=x.raw", f"--out=y=y.{ending}", status=2).stderr
    assert "save each array as .npy" in error


@pytest.mark.parametrize(("command", "x"), [("run", X[0]), ("stream", X)])
def test_an_ending_may_be_in_capitals(heddle, command, x):
    (heddle.folder / "X.NPY").write_bytes(written_by(lambda file: np.save(file, x)))
    heddle(command, *copying(heddle, "f32", 4), "--in=x=X.NPY", "--out=y=Y.Npy")
    np.testing.assert_array_equal(np.load(heddle.folder / "Y.Npy"), x)


def test_bytes_that_are_called_raw_may_be_any(heddle):
    data = OTHERS["gzip"]
    (heddle.folder / "x.raw").write_bytes(data)
    heddle("run", *copying(heddle, "u8", len(data)), "--in=x=x.raw", "--out=y=y.bin")
    assert (heddle.folder / "y.bin").read_bytes() == data


@pytest.mark.parametrize("kind", ["u8", "i16", "i32", "f16", "f32", "f64"])
def test_ordinary_values_are_raw(heddle, kind):
    """Seeded arrays of the kinds that people save, many of them of printable bytes."""
    pick = np.random.default_rng(list(kind.encode()))
    dtype = f"{kind[0]}{int(kind[1:]) // 8}"
    arrays = [np.full(64, value) for value in [0.7, 0.9, 3.3, 10, 12.7, 32, 48, 65, 100]]
    arrays += [pick.uniform(0, top, 64) for top in [1, 10, 100, 255] for _ in range(20)]
    arrays += [np.arange(64) + start for start in [0, 32, 48, 64]]
    ids = range(len(arrays))
    for i in ids:
        arrays[i].astype(dtype).tofile(heddle.folder / f"{i}.bin")
    inputs = ", ".join(f'x{i}: {{type: "{kind}[64]", file: {i}.bin}}' for i in ids)
    heddle("check", heddle.graph(f"inputs: {{{inputs}}}\nnodes: []"))
