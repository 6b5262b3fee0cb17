"""The rules of `map`, bit for bit against NumPy, on both backends."""

import math
from fractions import Fraction

import numpy as np
import pytest

TYPES = {
    "bool": np.bool_,
    **{f"{k}{bits}": np.dtype(f"{k}{bits // 8}").type for k in "iu" for bits in (8, 16, 32, 64)},
    "f32": np.float32,
    "f64": np.float64,
}
NAMES = {np.dtype(numpy_type): name for name, numpy_type in TYPES.items()}
N = 1500  # Several blocks of the cpu backend, and a part of one.


def samples(name, seed):
    """Random values of a type, with its extremes among them."""
    random = np.random.default_rng(seed)
    dtype = np.dtype(TYPES[name])
    if name == "bool":
        return random.integers(2, size=N).astype(dtype)
    if dtype.kind == "f":
        edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-42, 1e-320, 0.5, -0.5, 255.9]
        edges += [2.0**31, -(2.0**31), 2.0**63]
        values = (random.normal(size=N) * 10.0 ** random.integers(-3, 20, N)).astype(dtype)
    else:
        limits = np.iinfo(dtype)
        edges = [0, 1, limits.min, limits.max, 7, -1 if limits.min else 2]
        values = random.integers(limits.min, limits.max, N, dtype, endpoint=True)
    values[: N // 3] = random.choice(np.array(edges, dtype), N // 3)
    return values


def declare(array):
    return f'"{NAMES[array.dtype]}{list(array.shape)}"'


def evaluate(heddle, devices, inputs, cases, head=""):
    """Maps each expression into a target like its expected array. Returns what came out."""
    outputs = {f"o{i}": np.asarray(expected) for i, expected in enumerate(cases.values())}
    lines = [head, "inputs:", *(f"  {name}: {declare(a)}" for name, a in inputs.items())]
    lines += ["outputs:", *(f"  {name}: {declare(a)}" for name, a in outputs.items())]
    lines += ["nodes:"]
    lines += [f'- {{map: "o{i} = {text}", split: 2, cost: 1ms}}' for i, text in enumerate(cases)]
    return heddle.compute(heddle.graph("\n".join(lines)), inputs, outputs, "--devices", devices)


def expect(heddle, devices, inputs, cases, head=""):
    results = evaluate(heddle, devices, inputs, cases, head)
    for (text, expected), result in zip(cases.items(), results, strict=True):
        np.testing.assert_array_equal(result, expected, err_msg=text)
        signs = [np.signbit(x) & (x == 0) for x in (result, expected)]
        np.testing.assert_array_equal(*signs, err_msg=f"the zeros of {text}")


def each(function, dtype, *arrays):
    """Applies a function of Python's exact numbers, and wraps the results into a type."""
    results = [function(*values) for values in zip(*(a.tolist() for a in arrays), strict=True)]
    return np.array([r % 2**64 for r in results], np.uint64).astype(dtype)


def c_divide(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("name", ["i32", "u32", "i64", "u64"])
def test_integers_wrap_and_nothing_is_undefined(heddle, devices, name):
    a, b = samples(name, 1), samples(name, 2)
    s = np.random.default_rng(3).integers(-3, 70, N, np.int32)
    bits = 8 * a.itemsize
    cases = {
        "a + b": a + b,
        "a - b": a - b,
        "a * b": a * b,
        "-a": -a,
        "~a": ~a,
        "abs(a)": abs(a),
        "a & b | a ^ b": a & b | a ^ b,
        "a / b": each(c_divide, a.dtype, a, b),
        "a % b": each(lambda x, y: x - c_divide(x, y) * y if y else 0, a.dtype, a, b),
        "cdiv(a, b)": each(lambda x, y: -(-x // y) if y else 0, a.dtype, a, b),
        "a << s": each(lambda x, n: x << (n if n >= 0 else bits), a.dtype, a, s),
        "a >> s": each(lambda x, n: x >> (n if n >= 0 else bits), a.dtype, a, s),
        "min(a, b, 9)": np.minimum(np.minimum(a, b), a.dtype.type(9)),
        "max(a, b)": np.maximum(a, b),
        "(a < b) + 2 * (a >= 7) + 4 * (a != b)": (a < b) + 2 * (a >= 7) + 4 * (a != b),
        "a && !b || a == b": (a != 0) & (b == 0) | (a == b),
        "a <= b ? a : b > 0": np.where(a <= b, a, (b > 0).astype(a.dtype)),
    }
    expect(heddle, devices, {"a": a, "b": b, "s": s}, cases)


@pytest.mark.parametrize("name", ["f32", "f64"])
def test_floats_round_exactly_as_written(heddle, devices, name):
    a, b, c = (samples(name, seed) for seed in range(3))
    tenth = a.dtype.type(0.1)
    cases = {
        "a * b + c": a * b + c,
        "a / b - c": a / b - c,
        "sqrt(a)": np.sqrt(a),
        "0.1 * a + 3": tenth * a + a.dtype.type(3),
        "p * a": tenth * a,
        "c - a * b": c - a * b,
        "a * b - b * a": a * b - b * a,
        "a + b + c - a": a + b + c - a,
        "a + (b + c)": a + (b + c),
        "a / 3": a / a.dtype.type(3),
        "1 / sqrt(b)": 1 / np.sqrt(b),
        "a * 0": a * 0,
        "a + 0": a + 0,
        "0 - a": 0 - a,
        "min(a, b)": np.where(np.isnan(a) | (a < b), a, b),
        "max(a, b)": np.where(np.isnan(a) | (a > b), a, b),
        "max(a, 0)": np.where(a <= 0, 0, a),
        "min(1, a)": np.minimum(1, a),
        "(a < b) + 2 * (a >= b) + 4 * (a != a) + 8 * !a": (a < b)
        + 2 * (a >= b)
        + 4 * (a != a)
        + 8 * (a == 0),
        "floor(a) + ceil(b) + trunc(c) + rint(a)": np.floor(a)
        + np.ceil(b)
        + np.trunc(c)
        + np.rint(a),
        "fmod(a, b)": np.fmod(a, b),
        "isnan(a) + 2 * isinf(a)": np.isnan(a) + 2 * np.isinf(a),
        "where(a, -b, abs(c))": np.where(a != 0, -b, abs(c)),
    }
    expect(heddle, devices, {"a": a, "b": b, "c": c}, cases, "params: {p: 0.1}")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_only_fma_rounds_a_product_and_a_sum_once(heddle, devices, dtype):
    a, b = np.random.default_rng(6).uniform(1, 2, (2, N)).astype(dtype)
    c = a * b
    # What a product loses in rounding is itself a float.
    lost = [Fraction(x) * Fraction(y) - Fraction(z) for x, y, z in np.c_[a, b, c].tolist()]
    cases = {"fma(a, b, -c)": np.array(lost, dtype), "a * b - c": np.zeros(N, dtype)}
    expect(heddle, devices, {"a": a, "b": b, "c": c}, cases)


@pytest.mark.parametrize("name", ["bool", "i8", "u8", "i16", "u16"])
def test_narrow_integers_widen_to_i32(heddle, devices, name):
    a, b = samples(name, 1), samples(name, 2)
    x, y = a.astype(np.int32), b.astype(np.int32)
    cases = {
        "a + b": x + y,
        "a - b": x - y,
        "a * b * b * 99999": x * y * y * np.int32(99999),
        "a / b": each(c_divide, np.int32, x, y),
        "-a": -x,
        "~a": ~x,
        "abs(a)": abs(x),
        "a << 24 >> 20": x << 24 >> 20,
        "a > -1": x > -1,
    }
    # A wider target would show arithmetic that was wider too.
    expect(heddle, devices, {"a": a, "b": b}, {k: v.astype(np.int64) for k, v in cases.items()})


def test_precedence_is_cs(heddle, devices):
    a, b, c = np.random.default_rng(7).integers(0, 6, (3, N))
    cases = {
        "a - b - c * -a": (a - b) - (c * -a),
        "a * b / 4 % 3": ((a * b) // 4) % 3,
        "a << b + 1 >> c": (a << (b + 1)) >> c,
        "a < b << c": 1 * (a < (b << c)),
        "a < b == b < c": 1 * ((a < b) == (b < c)),
        "a & b == c": a & (b == c),
        "a | b ^ c & 3": a | (b ^ (c & 3)),
        "a || b && c": 1 * ((a != 0) | (b != 0) & (c != 0)),
        "!a + ~b * 2": (a == 0) + (~b * 2),
        "a || b ? c : b ? 7 : 8": np.where(a | b, c, np.where(b, 7, 8)),
    }
    expect(heddle, devices, {"a": a, "b": b, "c": c}, cases)


def test_math_functions(heddle, devices):
    x = np.linspace(0.05, 0.95, N)
    same = "cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh fabs"
    cases = {f"{name}(x)": getattr(np, name)(x) for name in same.split()}
    arcs = ["sin", "cos", "tan", "sinh", "tanh"]
    cases |= {f"a{name}(x)": getattr(np, f"arc{name}")(x) for name in arcs}
    cases |= {"pow(x, 3)": x**3, "atan2(x, 2)": np.arctan2(x, 2), "hypot(x, 1)": np.hypot(x, 1)}
    cases |= {"fma(x, x, 1)": x * x + 1, "erf(x) + erfc(x)": np.ones(N), "sqrt(4)": np.full(N, 2.0)}
    cases |= {"acosh(x + 1)": np.arccosh(x + 1), "tgamma(x)": np.vectorize(math.gamma)(x)}
    cases |= {"fmin(x, NAN) + fmax(x, 0.5)": x + np.maximum(x, 0.5), "copysign(x, -0.0)": -x}
    cases |= {"round(floor(x * 4) + 0.5)": np.floor(x * 4) + 1}
    for dtype, tolerance in [(np.float32, 1e-5), (np.float64, 1e-13)]:
        results = evaluate(heddle, devices, {"x": x.astype(dtype)}, cases)
        for (text, expected), result in zip(cases.items(), results, strict=True):
            np.testing.assert_allclose(result, expected, rtol=tolerance, err_msg=text)


def converted(values, dtype):
    if values.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return values.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return each(lambda x: 0 if math.isnan(x) else int(max(low, min(x, high))), dtype, values)


def test_every_conversion(heddle, devices):
    inputs = {f"a_{name}": samples(name, 4) for name in TYPES}
    cases = {
        f"{name}({source})": converted(values, dtype)
        for name, dtype in TYPES.items()
        for source, values in inputs.items()
    }
    expect(heddle, devices, inputs, cases)


def test_a_result_is_converted_to_its_target(heddle, devices):
    i, f = samples("i64", 5), samples("f64", 5)
    zeros = {name: f"0{' + 0' * k}" for k, name in enumerate(TYPES)}  # They tell the cases apart.
    cases = {f"i + {zeros[name]}": converted(i, dtype) for name, dtype in TYPES.items()}
    cases |= {f"f + {zeros[name]}": converted(f + 0, dtype) for name, dtype in TYPES.items()}
    expect(heddle, devices, {"i": i, "f": f}, cases)


def test_mixed_types_follow_c(heddle, devices):
    b, i, u, f = samples("u8", 1), samples("i32", 2), samples("u32", 3), samples("f32", 4)
    cases = {
        "b * b - 1": b.astype(np.int64) ** 2 - 1,
        "b + 200": b + np.uint8(200),
        "i < u": i.astype(np.uint32) < u,
        "i * 3": (i * np.int32(3)).astype(np.int64),
        "i * 3000000000": i.astype(np.int64) * 3000000000,
        "u * 0x9E3779B9 >> 16": (u * np.uint32(0x9E3779B9) >> np.uint32(16)).astype(np.uint64),
        "u ^ 0xFFFFFFFFFFFFFFFF": ~u.astype(np.uint64),
        "i * 0.1": i * np.float64(0.1),
        "i * p": i * np.float64(0.1),
        "f * p": (f * np.float32(0.1)).astype(np.float64),
        "f + i": (f + i.astype(np.float32)).astype(np.float64),
        "i + i64(u)": i.astype(np.int64) + u,
        "f * 0.1": (f * np.float32(0.1)).astype(np.float64),
        "f64(f) * 0.1": f.astype(np.float64) * 0.1,
        "i * 0.1f": (i.astype(np.float32) * np.float32(0.1)).astype(np.float64),
        "f * gain": f.astype(np.float64) * 0.3,
        "i + 1 / 0 + 7 / 2": i + np.int32(3),
        "(1 > 0 ? 1 : 0.5) / 2": np.full(N, 0.5),
        "1e9": np.full(N, 127, np.int8),
    }
    head = "params: {p: 0.1}\nscalars: {gain: {type: f64, init: 0.3}}"
    expect(heddle, devices, {"b": b, "i": i, "u": u, "f": f}, cases, head)


def test_views_broadcast_and_index_as_in_numpy(heddle, devices):
    a = np.random.default_rng(5).integers(1000, size=(7, 40, 9))
    views = ["a", "a[2]", "a[-1, 3:]", "a[:, 5]", "a[1:-1, :-2, 4]", "a[3, 4, 5]", "a[:, :, -3:]"]
    views += ["a[:, :1] + a[0]", "a[:, :, 2:3] * a[0, 0]", "a[:1] - a[6, 39, 8] + a", "a[4:2]"]
    cases = {text: eval(text, {"a": a}) for text in views}
    i, j, k = np.indices((5, 300, 3))
    cases["index(0) * 10000 + index(1) * 10 + index(-1)"] = i * 10000 + j * 10 + k
    cases["index()"] = np.arange(5 * 300 * 3).reshape(5, 300, 3)
    expect(heddle, devices, {"a": a}, cases)


def test_lines_run_in_order_and_may_read_what_they_write(heddle, devices):
    graph = heddle.graph(f"""
        inputs: {{a: "f32[{N}]"}}
        outputs: {{y: "f32[{N}]", z: "f32[{N}]"}}
        temps: {{t: "f32[{N}]"}}
        nodes:
          - map: [t = a * a, y = t - a, y = y * y, "z[1:] = y[:-1] + t[1:]", y = 3]
            split: 2
            cost: 1ms
    """)
    a = np.random.default_rng(8).normal(size=N).astype(np.float32)
    y, z = heddle.compute(graph, {"a": a}, ["y", "z"], "--devices", devices)
    t = a * a
    np.testing.assert_array_equal(z, np.r_[0, ((t - a) * (t - a))[:-1] + t[1:]])
    np.testing.assert_array_equal(y, 3)
