"""Safetensors and .npz files, written and read without Heddle."""

import io
import json
import zipfile

import numpy as np

# NumPy has no bf16, so its bits are kept in a type of their own.
BF16 = np.dtype([("bits", "<u2")])
DTYPES = {"BOOL": np.dtype("?"), "BF16": BF16, "C64": np.dtype("c8")}
DTYPES |= {f"F{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)}
DTYPES |= {f"{k.upper()}{8 * size}": np.dtype(f"{k}{size}") for k in "iu" for size in (1, 2, 4, 8)}
NAMES = {dtype: name for name, dtype in DTYPES.items()}


def to_bf16(array):
    """Rounds finite f32 values to the nearest, and ties to even."""
    bits = np.array(array, "f4").view("u4").astype("i8")
    return np.array((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, "u2").view(BF16)


def values_of(array):
    if array.dtype != BF16:
        return array
    return np.array(array["bits"].astype("u4") << np.uint32(16), "u4").view("f4")


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def safetensors(arrays, metadata=None):
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": NAMES[array.dtype], "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    return with_header(dict(sorted(header.items())), data)


def npz(arrays, save=np.savez):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def compressed_npz(arrays):
    return npz(arrays, np.savez_compressed)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


WRITERS = {"w.safetensors": safetensors, "w.npz": npz, "z.npz": compressed_npz}


def split(contents):
    """The header and the data of a safetensors file."""
    end = 8 + int.from_bytes(contents[:8], "little")
    return json.loads(contents[8:end]), contents[end:]


def load(path):
    """Also checks that a safetensors file has no gaps, and that its elements are aligned."""
    if path.suffix == ".npz":
        with np.load(path) as archive:
            assert archive.zip.testzip() is None
            return dict(archive)
    header, data = split(path.read_bytes())
    header.pop("__metadata__", None)
    arrays, done = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        first, end = entry["data_offsets"]
        array = np.frombuffer(data[first:end], DTYPES[entry["dtype"]]).reshape(entry["shape"])
        assert first == done
        assert (path.stat().st_size - len(data) + first) % array.itemsize == 0
        arrays[name], done = array, end
    assert done == len(data)
    return arrays


def declared(array, kind=None):
    kind = kind or NAMES[array.dtype].lower()
    return f"{kind}{list(array.shape) if array.ndim else ''}"


def random_array(pick, dtype):
    shape = tuple(pick.integers(0 if pick.random() < 0.1 else 1, 6, pick.integers(0, 4)))
    if dtype == "?":
        return np.array(pick.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.array(pick.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))
    real = pick.normal(size=shape)
    if dtype == BF16:
        return to_bf16(real)
    return np.array(real + 1j * pick.normal(size=shape) if dtype.kind == "c" else real, dtype)
