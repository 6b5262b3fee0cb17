"""The benchmark's whole programs, at tiny sizes, against NumPy."""

import numpy as np
import pytest

# Each takes its params, and gives the values to start from and the state to expect.


def noise(seed, *shape):
    """Values that f32 holds exactly, as f64."""
    return np.random.default_rng(seed).random(shape, np.float32).astype(np.float64)


def integers(*shape):
    return np.random.default_rng(1).integers(-4, 6, shape, np.int32)


def neighbours(a):
    """North, south, west and east. Beyond an edge, a cell is its own neighbour."""
    wide = np.pad(a, 1, "edge")
    return wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]


def fdtd(n, steps):
    start = {name: noise(seed, n, n) for seed, name in enumerate(["ex", "ey", "hz"])}
    ex, ey, hz = (field.copy() for field in start.values())
    start["source"] = noise(3, steps)
    for value in start["source"]:
        ey[0] = value
        ey[1:] -= 0.5 * np.diff(hz, axis=0)
        ex[:, 1:] -= 0.5 * np.diff(hz, axis=1)
        hz[:-1, :-1] -= 0.6 * (np.diff(ex, axis=1)[:-1] + np.diff(ey, axis=0)[:, :-1])
    return start, {"ex": ex, "ey": ey, "hz": hz}


def jacobi(n, steps):
    a = noise(1, n, n)
    for _ in range(steps):
        a[1:-1, 1:-1] = (a + sum(neighbours(a)))[1:-1, 1:-1] / 5
    return {"a": noise(1, n, n)}, {"a": a}


def adi(n):
    given, a = noise(1, n, n), noise(2, n, n)

    def system(diagonal, coupling):
        return np.diag(diagonal) + np.diag(coupling[1:], 1) + np.diag(coupling[1:], -1)

    rows = [system(np.full(n, 4.0), coupling) for coupling in a]
    x = np.array([np.linalg.solve(row, right) for row, right in zip(rows, given, strict=True)])
    pivots = np.array([np.diag(np.linalg.cholesky(row)) ** 2 for row in rows])
    columns = [np.linalg.solve(system(pivots[:, j], a[:, j]), x[:, j]) for j in range(n)]
    return {"given": given, "a": a}, {"x": np.transpose(columns)}


def factor(a):
    """L with ones on its diagonal, and U, a row and a column at a time."""
    lower, upper = np.eye(len(a)), np.zeros_like(a)
    for k in range(len(a)):
        upper[k, k:] = a[k, k:] - lower[k, :k] @ upper[:k, k:]
        lower[k + 1 :, k] = (a[k + 1 :, k] - lower[k + 1 :, :k] @ upper[:k, k]) / upper[k, k]
    return lower, upper


def lu(n):
    given = noise(1, n, n)
    lower, upper = factor(given.T + n * np.eye(n))
    return {"given": given}, {"a": (lower + upper).T - np.eye(n)}


def elimination(n):
    given = noise(1, n, n)
    lower, upper = factor(given + n * np.eye(n))
    b = np.linalg.solve(lower, np.ones(n))
    return {"given": given}, {"a": upper, "b": b, "m": lower - np.eye(n)}


def gram_schmidt(n):
    given = noise(1, n, n)
    q, r = np.linalg.qr(given + n * np.eye(n))
    signs = np.sign(np.diag(r))
    return {"given": given}, {"q": q * signs, "r": r * signs[:, None]}


def alignment(n, gap):
    similarity = integers(n, n)
    score = -gap * np.add.outer(np.arange(n + 1), np.arange(n + 1))
    for i, j in np.ndindex(n, n):
        skip = max(score[i, j + 1], score[i + 1, j]) - gap
        score[i + 1, j + 1] = max(score[i, j] + similarity[i, j], skip)
    return {"similarity": similarity}, {"score": score}


def tiled_heat(n, rounds):
    power, a = noise(1, n, n), noise(2, n, n)
    start = {"power": power, "a": a}
    for _ in range(2 * rounds):
        a = a + 0.1 * (sum(neighbours(a)) - 4 * a) + 0.5 * power + 0.01 * (20 - a)
    return start, {"a": a}


def heat_3d(n, rounds):
    a, b = noise(1, n, n, n), noise(2, n, n, n)
    start = {"a": a.copy(), "b": b.copy()}
    for source, target in [(a, b), (b, a)] * rounds:
        around = sum(np.roll(source, by, axis) for by in (-1, 1) for axis in range(3))
        target[1:-1, 1:-1, 1:-1] = (0.4 * source + 0.1 * around)[1:-1, 1:-1, 1:-1]
    return start, {"a": a, "b": b}


def diffusion(n, steps):
    given = noise(1, n, n)
    image = np.exp(given)
    for _ in range(steps):
        north, south, west, east = slopes = np.array(neighbours(image)) - image
        gradient, laplacian = (slopes**2).sum(0) / image**2, slopes.sum(0) / image
        variation = (gradient / 2 - laplacian**2 / 16) / (1 + laplacian / 4) ** 2
        c = np.clip(1 / (1 + (variation - 0.125) / (0.125 * 1.125)), 0, 1)
        _, below, _, right = neighbours(c)
        image = image + (c * (north + west) + below * south + right * east) / 8
    return {"given": given}, {"image": image}


def paths(n, rows):
    cost = integers(rows, n)
    totals = [cost[0]]
    for row in cost[1:]:
        wide = np.pad(totals[-1], 1, "edge")
        totals.append(row + np.min([wide[:-2], wide[1:-1], wide[2:]], axis=0))
    return {"cost": cost}, {"even": totals[::2][-1], "odd": totals[1::2][-1]}


def pipeline(n, rounds):
    x = noise(1, n)
    for _ in range(rounds):
        y = 1.5 * x - 0.5
        y = np.clip(np.maximum(y, -y / 2), 0.125, 0.875)
        x = 0.875 * x + 0.125 * (3 * y**2 - 2 * y**3)
    return {"x": noise(1, n)}, {"x": x}


def sweep(n):
    weight, x = noise(1, n, n), noise(2, n, n)
    for i in range(1, n):
        x[i] = weight[i] * x[i - 1] + (1 - weight[i]) * x[i]
    return {"weight": weight, "x": noise(2, n, n)}, {"x": x}


# By program: a size that fills its blocks, one that does not, and its other params.
SIZES = {
    fdtd: (32, 37, {"steps": 3}),
    jacobi: (32, 37, {"steps": 5}),
    adi: (32, 37, {}),
    lu: (32, 37, {}),
    elimination: (16, 19, {}),
    gram_schmidt: (32, 19, {}),
    alignment: (48, 37, {"gap": 2}),
    tiled_heat: (28, 37, {"rounds": 3}),
    heat_3d: (8, 11, {"rounds": 3}),
    diffusion: (32, 37, {"steps": 3}),
    paths: (512, 300, {"rows": 7}),
    pipeline: (512, 300, {"rounds": 3}),
    sweep: (32, 261, {}),
}
CASES = [
    pytest.param(program, {"n": n, **others}, id=f"{program.__name__}-{n}")
    for program, (*sizes, others) in SIZES.items()
    for n in sizes
]


def test_every_program_has_an_answer(heddle):
    files = (heddle.root / "tools/bench/programs").glob("*.yaml")
    assert {file.stem for file in files} == {program.__name__ for program in SIZES}


@pytest.mark.parametrize(("program", "params"), CASES)
def test_a_program_matches_numpy_and_keeps_the_bits_of_o0(heddle, device, program, params):
    start, expected = program(**params)
    inputs = {
        name: array.astype(np.float32) if array.dtype == np.float64 else array
        for name, array in start.items()
    }
    graph = heddle.root / f"tools/bench/programs/{program.__name__}.yaml"
    options = ["--devices", device, *(f"--set={name}={value}" for name, value in params.items())]
    rewritten = heddle.compute(graph, inputs, expected, *options)
    as_written = heddle.compute(graph, inputs, expected, *options, "-O0")
    for name, got, plain in zip(expected, rewritten, as_written, strict=True):
        np.testing.assert_allclose(plain, expected[name], rtol=1e-5, atol=5e-6, err_msg=name)
        assert got.tobytes() == plain.tobytes(), name
