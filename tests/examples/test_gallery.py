"""The gallery in graphs/, against NumPy. Each also has the bits that it has with -O0."""

import math

import numpy as np
import pytest

everywhere = pytest.mark.parametrize("spec", ["cpu:1", "cpu:4", "0", "split:4"])
with_kernels = pytest.mark.usefixtures("nvcc")

# Cpu devices get small problems, which are worth spreading only over slow devices.
SLOW = """
heddle_machine: 1
devices: [{speed: 1e-4}, {speed: 1e-4}, {speed: 1e-4}, {speed: 1e-4}]
links: [{between: [0, 1, 2, 3], kind: NV18}]
"""


@pytest.fixture
def is_small(heddle, spec):
    return heddle.require(spec).startswith("cpu")


@pytest.fixture
def run(heddle, spec, is_small):
    def run(name, inputs, outputs, **settings):
        graph = heddle.root / f"graphs/{name}.yaml"
        args = [f"--devices={spec}", *(f"--set={key}={value}" for key, value in settings.items())]
        if spec == "cpu:4":
            (heddle.folder / "slow.yaml").write_text(SLOW)
            args += ["--topology=slow.yaml"]
        plan = heddle.plan(graph, *args)
        assert len({node["device"] for node in plan["nodes"]}) == len(plan["devices"])
        results = heddle.compute(graph, inputs, outputs, "--replays=2", *args)
        more = ["--checked"] if is_small else []
        as_written = heddle.compute(graph, inputs, outputs, "-O0", *more, *args)
        for output, result, plain in zip(outputs, results, as_written, strict=True):
            differ = f"{np.sum(result != plain)} elements of '{output}' differ from -O0's"
            is_same = result.tobytes() == plain.tobytes()
            assert is_same, differ
        return results

    return run


@everywhere
def test_jacobi(run, is_small):
    n = 67 if is_small else 2050
    f = np.random.default_rng(1).random((n, n), np.float32)
    result, change, sweeps = run("jacobi", {"f": f}, ["u", "change", "sweeps"], n=n, test_every=4)
    u, v, count = np.zeros_like(f), np.full_like(f, np.inf), 0
    while count % 4 or abs(u - v).max() > np.float32(1e-4):
        total = f[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u, v, count = np.pad(np.float32(0.2) * total, 1), u, count + 1
    assert (sweeps, change) == (count, abs(u - v).max())
    np.testing.assert_array_equal(result, u)


def banded_matrix(n, offsets, random):
    """The rows, columns and values of a positive definite matrix whose rows differ in length."""
    rows = [np.flatnonzero(random.random(n - offset) < 0.7) for offset in offsets]
    columns = np.concatenate([row + offset for row, offset in zip(rows, offsets, strict=True)])
    rows, values = np.concatenate(rows), random.uniform(-1, 1, columns.size)
    rows, columns, values = np.r_[rows, columns], np.r_[columns, rows], np.r_[values, values]
    diagonal, every = 0.3 + np.bincount(rows, abs(values), n), np.arange(n)
    order = np.argsort(np.r_[rows, every], kind="stable")
    return np.r_[rows, every][order], np.r_[columns, every][order], np.r_[values, diagonal][order]


def iterations_of_cg(multiply, b, tolerance):
    r, p, count = b, b, 0
    while r @ r > tolerance**2 * (b @ b):
        q, last = multiply(p), r @ r
        r = r - last / (p @ q) * q
        p, count = r + (r @ r) / last * p, count + 1
    return count


@everywhere
@with_kernels
def test_conjugate_gradient(run, is_small):
    n, random = 5_003 if is_small else 100_003, np.random.default_rng(2)
    rows, columns, values = banded_matrix(n, [1, 17, 300], random)

    def multiply(x):
        return np.bincount(rows, values * x[columns], n)

    wanted = random.normal(size=n)
    inputs = {"starts": np.searchsorted(rows, np.arange(n + 1)), "columns": columns}
    inputs |= {"values": values, "b": multiply(wanted)}
    sizes = {"n": n, "nnz": values.size, "longest": 7, "tolerance": 1e-11}
    x, iterations = run("conjugate_gradient", inputs, ["x", "iterations"], reach=300, **sizes)
    np.testing.assert_allclose(x, wanted, atol=1e-7)
    assert abs(iterations - iterations_of_cg(multiply, inputs["b"], 1e-11)) <= 1


@everywhere
@with_kernels
def test_conjugate_gradient_with_its_own_matrix(run, is_small):
    n, reach = 5_001 if is_small else 50_001, 211
    b = np.random.default_rng(3).random(n)
    (x,) = run("conjugate_gradient", {"b": b}, ["x"], n=n, reach=reach)
    padded = np.pad(x, reach)
    around = sum(padded[reach + offset :][:n] for offset in (-reach, -1, 1, reach))
    assert np.linalg.norm(4.5 * x - around - b) < 1.01e-8 * np.linalg.norm(b)


@pytest.mark.parametrize("spec", ["cpu:4", "split:4"])
@with_kernels
def test_conjugate_gradient_gives_nan_beyond_its_bounds(run):
    n = 1000
    rows, columns, values = banded_matrix(n, [1, 17], np.random.default_rng(4))
    inputs = {"starts": np.searchsorted(rows, np.arange(n + 1)), "columns": columns}
    for bounds in [{"reach": 3}, {"longest": 3}]:
        sizes = {"n": n, "nnz": values.size} | bounds
        (x,) = run("conjugate_gradient", inputs | {"values": values}, ["x"], **sizes)
        assert np.isnan(x).all(), bounds


@everywhere
@with_kernels
def test_cholesky(run, is_small):
    n = 500 if is_small else 700
    root = np.random.default_rng(5).normal(size=(n, 2 * n))
    a = root @ root.T
    (lower,) = run("cholesky", {"a": a}, ["l"], n=n)
    np.testing.assert_allclose(lower, np.linalg.cholesky(a), atol=1e-10)


@everywhere
def test_radar(run, is_small):
    beams, pulses, samples = shape = (6, 12, 200) if is_small else (16, 64, 2048)
    random = np.random.default_rng(6)
    echoes = random.normal(size=(beams, pulses, 2 * samples)).astype("f4").view("c8")
    pulse = np.exp(2j * np.pi * random.random(samples)).astype("c8")
    window = np.hamming(pulses).astype("f4")[:, None]
    inputs = {"echoes": echoes, "pulse": pulse, "window": window}
    sizes = dict(zip(["beams", "pulses", "samples"], shape, strict=True))
    outputs = ["power", "detected", "detections"]
    power, detected, detections = run("radar", inputs, outputs, threshold=4, **sizes)

    matched = np.fft.fft(echoes.astype("c16") * window) * np.fft.fft(pulse.astype("c16")).conj()
    wanted = abs(np.fft.fft(np.fft.ifft(matched), axis=1)) ** 2
    np.testing.assert_allclose(power, wanted, rtol=1e-4, atol=1e-4 * wanted.mean())
    ratio = wanted / wanted.mean(2, keepdims=True)
    is_clear = abs(ratio - 4) > 1e-3
    np.testing.assert_array_equal(detected[is_clear], ratio[is_clear] > 4)
    assert detections == detected.sum() > 0


@pytest.mark.parametrize("spec", ["cpu:1", "0"])
def test_radar_finds_its_own_targets(run):
    power, detected = run("radar", {}, ["power", "detected"], beams=3, pulses=32, samples=1024)
    for beam in range(3):
        assert np.unravel_index(power[beam].argmax(), (32, 1024)) == (beam, 1024 // 3)
        assert detected[beam, beam, 1024 // 3]
    assert detected.sum() < 30


@everywhere
@with_kernels
def test_image(run):
    count, height, width, side = 6, 101, 203, 5
    random = np.random.default_rng(7)
    frames = random.integers(256, size=(count, height, width), dtype=np.uint8)
    # With sixty-fourths every sum is exact. Some are halves, and some pass 0 or 255.
    taps = random.integers(-20, 25, (side, side)).astype(np.float32) / 64
    sizes = {"count": count, "height": height, "width": width, "tile_rows": 40, "tile_cols": 70}
    inputs = {"frames": frames, "taps": taps}
    result, histograms = run("image", inputs, ["result", "histograms"], **sizes)

    windows = np.lib.stride_tricks.sliding_window_view(frames, taps.shape, axis=(1, 2))
    filtered = np.rint((windows * taps).sum((-2, -1)).clip(0, 255)).astype(int)
    assert (filtered.min(), filtered.max()) == (0, 255)
    counts = np.array([np.bincount(frame.ravel(), minlength=256) for frame in filtered])
    np.testing.assert_array_equal(histograms, counts)
    np.testing.assert_array_equal(result, (255 * counts.sum(0).cumsum() // filtered.size)[filtered])


def to_bf16(values):
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


@everywhere
def test_mlp(run, is_small):
    batch, width, hidden = (9, 40, 150) if is_small else (128, 1024, 4096)
    random = np.random.default_rng(8)
    x = to_bf16(random.normal(size=(batch, width)))
    up, down = (to_bf16(random.normal(size=(hidden, width)) / n**0.5) for n in (width, hidden))
    inputs = {"x": x, "up": up, "down": down}
    (y,) = run("mlp", inputs, ["y"], batch=batch, width=width, hidden=hidden)
    h = to_bf16(x @ up.T)
    wanted = to_bf16(h * (1 + np.vectorize(math.erf)(h / 2**0.5)) / 2) @ down
    np.testing.assert_allclose(y, wanted, rtol=2**-8, atol=3e-3)


def laplacian(field):
    p = np.pad(field, 1, "wrap")
    m = slice(1, -1)
    around = p[:-2, m, m] + p[2:, m, m] + p[m, :-2, m] + p[m, 2:, m] + p[m, m, :-2] + p[m, m, 2:]
    return around - 6 * field


@everywhere
@pytest.mark.parametrize("steps", [4, 5])
def test_periodic(run, is_small, steps):
    n = 13 if is_small else 161
    u, v = np.random.default_rng(9).uniform(0, 0.5, (2, n, n, n)).astype("f4")
    inputs = {"first_u": u, "first_v": v}
    results = run("periodic", inputs, ["u", "v", "mean_v"], n=n, steps=steps, feed=0.03)
    u, v = u.astype("f8"), v.astype("f8")
    for _ in range(steps):
        du = laplacian(u) / 8 - u * v**2 + 0.03 * (1 - u)
        dv = laplacian(v) / 16 + u * v**2 - (0.03 + 0.06) * v
        u, v = u + du, v + dv
    for result, wanted in zip(results, [u, v, v.mean()], strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-5)


@everywhere
def test_fft3d(run, is_small):
    nx, ny, nz = (10, 7, 12) if is_small else (192, 150, 128)
    field = np.random.default_rng(10).normal(size=(nx, ny, 2 * nz)).astype("f4").view("c8")
    (spectrum,) = run("fft3d", {"field": field}, ["spectrum"], nx=nx, ny=ny, nz=nz)
    wanted = np.fft.fftn(field.astype("c16"))
    np.testing.assert_allclose(spectrum, wanted, atol=1e-5 * field.size**0.5)


@pytest.mark.parametrize(
    ("name", "most_bytes"),
    [
        ("jacobi", 2048 * 4),
        ("conjugate_gradient", 1024 * 8),
        ("cholesky", 4 * 96 * 96 * 8),
        ("radar", 2048 * 8),
        ("image", 256 * 8),
        ("mlp", 128 * 1024 * 4),
        ("periodic", 128 * 128 * 4),
        ("fft3d", 32 * 32 * 128 * 8),
    ],
)
def test_work_is_shared_and_only_small_pieces_cross_on_cpu_plans(heddle, name, most_bytes):
    plan = heddle.plan(heddle.root / f"graphs/{name}.yaml", "--devices=cpu:4")
    busy = np.zeros(4)
    for node in plan["nodes"]:
        busy[node["device"]] += node["end_us"] - node["start_us"]
    assert busy.min() > 0.5 * busy.max()
    assert max(transfer["bytes"] for transfer in plan["transfers"]) <= most_bytes
