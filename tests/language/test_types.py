"""f16, bf16, complex numbers and rand, on both backends."""

import math
from fractions import Fraction

import numpy as np
import pytest

INTEGERS = {f"{k}{bits}": f"{k}{bits // 8}" for k in "iu" for bits in (8, 16, 32, 64)}
DTYPES = {
    "bool": "?",
    **INTEGERS,
    "f16": "f2",
    "f32": "f4",
    "f64": "f8",
    "c64": "c8",
    "c128": "c16",
}
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
# Bits of precision, the lowest normal exponent, and the exponent that overflows.
HALVES = {"f16": (11, -14, 16), "bf16": (8, -126, 128)}
N = 1100

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def write_graph(heddle, inputs, cases, head=""):
    """A case is `TYPE: EXPR`, with an array of its shape. An input called `bf...` is bf16."""
    lines = [head, "inputs:" if inputs else ""]
    for name, array in inputs.items():
        kind = "bf16" if name.startswith("bf") else NAMES[array.dtype]
        lines += [f"  {name}: {kind}{list(array.shape)}"]
    outputs, nodes = ["outputs:"], ["nodes:"]
    for i, (case, like) in enumerate(cases.items()):
        kind, text = case.split(": ", 1)
        outputs += [f"  o{i}: {kind}{list(np.shape(like))}"]
        nodes += [f'- {{map: "o{i} = {text}", split: 3, cost: 1ms}}']
    return heddle.graph("\n".join(lines + outputs + nodes))


def evaluate(heddle, devices, inputs, cases, head=""):
    graph = write_graph(heddle, inputs, cases, head)
    return heddle.compute(graph, inputs, [f"o{i}" for i in range(len(cases))], "--devices", devices)


def assert_same_bits(result, expected, case):
    """But for those of a NaN."""
    expected = np.asarray(expected).astype(result.dtype)
    for part in (np.real, np.imag):
        np.testing.assert_array_equal(part(result), part(expected), err_msg=case)
        signs = [np.signbit(part(x)) & ~np.isnan(part(x)) for x in (result, expected)]
        np.testing.assert_array_equal(*signs, err_msg=f"signs of {case}")


def expect(heddle, devices, inputs, cases, head=""):
    results = evaluate(heddle, devices, inputs, cases, head)
    for (case, expected), result in zip(cases.items(), results, strict=True):
        assert_same_bits(result, expected, case)


# ---- f16 and bf16


def nearest(values, half):
    """Rounds once, in exact arithmetic."""
    precision, lowest, overflow = HALVES[half]

    def one(x):
        if x == 0 or not math.isfinite(x):
            return x
        exponent = abs(x).bit_length() if isinstance(x, int) else math.frexp(x)[1]
        unit = Fraction(2) ** (max(exponent, lowest + 1) - precision)
        size = round(Fraction(abs(x)) / unit) * unit
        return math.copysign(math.inf if size >= 2**overflow else size, x)

    return np.array([one(x) for x in np.asarray(values).tolist()], np.float32)


def every_half(half):
    bits = np.arange(1 << 16, dtype=np.uint32)
    return bits.astype(np.uint16).view(np.float16) if half == "f16" else (bits << 16).view("f4")


def near_ties(dtype):
    """Numbers half way between two of either half type, and their neighbours in their own type."""
    dtype, random = np.dtype(dtype), np.random.default_rng(1)
    odd = [2 * random.integers(2 ** (p - 1), 2**p, 150) + 1 for p, _, _ in HALVES.values()]
    if dtype.kind == "f":
        ties = [odd[0] * 2.0 ** random.integers(-27, 6, 150), np.arange(1, 12) * 2.0**-25]
        ties += [odd[1] * 2.0 ** random.integers(-136, 120, 150), np.arange(1, 12) * 2.0**-134]
        ties += [[0, 65520, 511 * 2.0**119, 1e300, np.inf, np.nan]]
        ties = np.concatenate(ties).astype(dtype)
        values = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        return np.concatenate([values, -values])
    limits = np.iinfo(dtype)
    ties = np.concatenate([odd[0] << random.integers(0, 5, 150), odd[1]]).astype(dtype)
    ties[150:] <<= random.integers(0, max(limits.bits - 8, 1), 150).astype(dtype)
    edges = np.array([0, limits.min, limits.max], dtype)
    return np.concatenate([ties, ties + 1, ties - 1, -ties, 1 - ties, ~ties, edges])


def saturated(values, dtype):
    limits = np.iinfo(dtype)
    clip = [
        0 if math.isnan(x) else int(max(limits.min, min(x, limits.max))) for x in values.tolist()
    ]
    return np.array(clip, dtype)


@pytest.mark.parametrize("half", HALVES)
def test_conversion_to_a_half_rounds_once(heddle, devices, half):
    inputs = {f"a_{name}": near_ties(DTYPES[name]) for name in [*INTEGERS, "f32", "f64"]}
    inputs |= {"truth": np.array([True, False]), "h": every_half("f16")[::61]}
    inputs |= {"bf": every_half("bf16")[::61]}
    cases = {f"{half}: {name}": nearest(values, half) for name, values in inputs.items()}
    for number in [2**60 + 2**52 + 1, 1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40, 0.1]:
        cases[f"{half}: {number!r}"] = nearest([number], half)
    expect(heddle, devices, inputs, cases)


@pytest.mark.parametrize(("half", "name"), [("f16", "h"), ("bf16", "bf")])
def test_every_half_widens_exactly(heddle, devices, half, name):
    values, some = every_half(half), f"{name}_some"
    cases = {f"{kind}: {name}": values for kind in [half, "f32", "f64", "c64", "c128", "bool"]}
    cases[f"{half}: {name} * 1"] = values
    cases |= {f"{kind}: {some}": saturated(values[::64], to) for kind, to in INTEGERS.items()}
    expect(heddle, devices, {name: values, some: values[::64]}, cases)


def test_halves_compute_in_f32(heddle, devices):
    random = np.random.default_rng(2)
    h, g = (random.normal(size=(2, N)) * 300).astype(np.float16)
    bf = nearest(random.normal(size=N), "bf16")
    i = random.integers(-9000, 9000, N)
    x, y, tenth = h.astype("f4"), g.astype("f4"), np.float32(0.1)
    cases = {
        "f32: h * g": x * y,
        "f16: h * g / 1000": x * y / np.float32(1000),
        "f64: h * 0.1 + bf * p": x * tenth + bf * tenth,
        "f64: h + i": x + i.astype("f4"),
        "f64: f64(h) * 0.1": h.astype("f8") * 0.1,
        "f32: f16(h / 7) * 3": (x / np.float32(7)).astype("f2").astype("f4") * np.float32(3),
        "f32: h * f16(0.1) * gain": x * np.float32(np.float16(0.1)) * nearest([0.3], "bf16"),
        "f64: sqrt(abs(bf))": np.sqrt(abs(bf)),
        "bf16: bf * bf - h": nearest(bf * bf - x, "bf16"),
        "f16: h > g && bf ? -h : max(g, 0)": np.where(h > g, -h, np.maximum(g, 0)),
    }
    head = "params: {p: 0.1}\nscalars: {gain: {type: bf16, init: 0.3}}"
    expect(heddle, devices, {"h": h, "g": g, "bf": bf, "i": i}, cases, head)


@pytest.mark.parametrize("kind", ["f16", "bf16", "u8", "f32"])
def test_a_temp_rounds_to_its_type_on_the_way(heddle, devices, kind):
    graph = heddle.graph(f"""
        inputs: {{x: "f64[{N}]"}}
        temps: {{t: "{kind}[{N}]"}}
        outputs: {{y: "f64[{N}]"}}
        nodes: [map: [t = x * 3, y = x - t]]
    """)
    x = np.random.default_rng(3).uniform(0, 80, N)
    (y,) = heddle.compute(graph, {"x": x}, ["y"], "--devices", devices)
    t = nearest(x * 3, kind) if kind in HALVES else (x * 3).astype(DTYPES[kind])
    assert_same_bits(y, x - t, kind)


# ---- Complex numbers


def join(real, imag):
    """Unlike real + 1j * imag, this keeps infinities and the signs of zeros."""
    z = real.astype(np.result_type(real, np.complex64))
    z.imag = imag
    return z


def complex_samples(kind, seed, decades=3, edges=()):
    random = np.random.default_rng(seed)
    parts = random.normal(size=(2, N)) * 10.0 ** random.uniform(-decades, decades, N)
    if edges:
        parts[:, : N // 2] = random.choice(edges, (2, N // 2))
    return join(*parts).astype(DTYPES[kind])


EDGES = (0.0, -0.0, 1, -2, np.inf, -np.inf, np.nan, 1e-42, 3e38, 1e-320, 1e308)


@pytest.mark.parametrize(("kind", "part"), [("c64", "f32"), ("c128", "f64")])
def test_complex_arithmetic_rounds_exactly_as_written(heddle, devices, kind, part):
    z, w = (complex_samples(kind, seed, edges=EDGES) for seed in (4, 5))
    a, b, c, d = z.real, z.imag, w.real, w.imag
    cases = {
        f"{kind}: z + w": z + w,
        f"{kind}: z - w": z - w,
        f"{kind}: -z": -z,
        f"{kind}: z * conj(w)": join(a * c - b * -d, a * -d + b * c),
        f"{kind}: z * real(w)": join(a * c, b * c),
        f"{kind}: imag(w) * z": join(a * d, b * d),
        f"{kind}: z / 3": join(a / 3, b / 3),
        f"{kind}: complex(imag(z), real(w))": join(b, c),
        f"{kind}: z ? w : 2j": np.where(z != 0, w, 2j),
        f"{part}: real(imag(z)) + conj(real(w)) + imag(imag(z))": b + c + 0,
        "i32: (z == w) + 2 * (z != 1) + 4 * !w": (z == w) + 2 * (z != 1) + 4 * (w == 0),
        "i32: isnan(z) + 2 * isinf(z)": np.isnan(z) + 2 * np.isinf(z),
        "bool: z": z != 0,
        "c64: (z)": z,
        "c128: (z)": z,
    }
    expect(heddle, devices, {"z": z, "w": w}, cases)


@pytest.mark.parametrize(("kind", "decades"), [("c64", 36), ("c128", 305)])
def test_complex_functions_are_accurate_at_any_size(heddle, devices, kind, decades):
    z, near = complex_samples(kind, 6, decades), complex_samples(kind, 7, 1)
    w = (z * complex_samples(kind, 8, 0)).astype(z.dtype)
    exact, exact_near = z.astype(np.clongdouble), near.astype(np.clongdouble)
    cases = {
        f"{kind}: z / w": exact / w,
        f"{kind}: 2 / near": 2 / exact_near,
        f"{kind}: abs(z)": abs(exact),
        f"{kind}: angle(z)": np.angle(exact),
        f"{kind}: sqrt(z)": np.sqrt(exact),
        f"{kind}: log(z)": np.log(exact),
        f"{kind}: log(near)": np.log(exact_near),
        f"{kind}: exp(near)": np.exp(exact_near),
        f"{kind}: exp(1j * real(near))": np.exp(1j * exact_near.real),
    }
    results = evaluate(heddle, devices, {"z": z, "w": w, "near": near}, cases)
    for (case, expected), result in zip(cases.items(), results, strict=True):
        np.testing.assert_allclose(result, expected, rtol=6 * np.finfo(z.dtype).eps, err_msg=case)


@pytest.mark.parametrize("kind", ["c64", "c128"])
def test_complex_functions_at_zeros_and_infinities(heddle, devices, kind):
    z = join(*np.meshgrid(*[[0.0, -0.0, np.inf, -np.inf, np.nan]] * 2)).ravel().astype(DTYPES[kind])
    cut = join(np.array([-4.0, -4, 3, -3]), np.array([0.0, -0.0, 4, -4])).astype(z.dtype)
    cases = {
        f"{kind}: abs(z)": np.hypot(z.real, z.imag),
        f"{kind}: cut / c64(0)": join(cut.real / 0, cut.imag / 0),
        f"{kind}: sqrt(cut)": np.sqrt(cut),
        f"{kind}: sqrt(z[:20])": np.sqrt(z[:20]),
        f"{kind}: exp(z[:10])": np.exp(z[:10]),
        f"{kind}: real(log(z))": np.log(z).real,
    }
    expect(heddle, devices, {"z": z, "cut": cut}, cases)


@pytest.mark.parametrize("kind", ["c64", "c128"])
def test_complex_quotients_sizes_and_roots_have_the_hosts_bits(heddle, kind):
    gpu = heddle.require("split:2")
    inputs = {"z": complex_samples(kind, 9, 30, EDGES), "w": complex_samples(kind, 10, 30, EDGES)}
    cases = {f"{kind}: {text}": inputs["z"] for text in ["z / w", "abs(z)", "sqrt(z)"]}
    on_host = evaluate(heddle, "cpu:1", inputs, cases)
    expect(heddle, gpu, inputs, dict(zip(cases, on_host, strict=True)))


def test_complex_types_mix_as_their_parts_do(heddle, devices):
    z, x = complex_samples("c64", 11), complex_samples("c128", 12).real
    f, h, i = x.astype("f4"), x.astype("f2"), np.arange(N) * 100003
    tenth = np.float32(0.1)
    cases = {
        "c128: z + 0.1": z + tenth,
        "c128: z + x": z.astype("c16") + x,
        "c128: z + i": z + i.astype("f4"),
        "c128: z + w": z + np.complex64(0.1 - 0.3j),
        "c128: z + c128(w)": z.astype("c16") + (0.1 - 0.3j),
        "c128: z + s": z.astype("c16") + (0.1 + 0.2j),
        "c128: z + t": z + np.complex64(0.7j),
        "c128: f + 0.1j": join(f, tenth),
        "c128: h + complex(0, 0.1)": join(h.astype("f4"), tenth),
        "c128: i + 0.1j": join(i.astype("f8"), 0.1),
        "c128: complex(f, 0.1)": join(f, tenth),
        "c128: complex(i, 1)": i + 1j,
        "c64: i": i,
        "c64: i > 5": i > 5,
        "c64: x": x,
    }
    head = """
params: {w: 0.1 - 0.3j}
scalars: {s: {type: c128, init: 0.1 + 0.2j}, t: {type: c64, init: 0.7j}}"""
    expect(heddle, devices, {"z": z, "x": x, "f": f, "h": h, "i": i}, cases, head)


def test_complex_constants(heddle):
    texts = ["(1 + 2j) * (3 - 1j) / (2 - 2j)", "-(2 * 1j) / 4 - 1j * 3", "sqrt(-3 + 4j)", "exp(2j)"]
    texts += ["log(1 - 1j)", "abs(3 + 4j) + angle(1j) + angle(-2)", "conj(2 + 1j) + conj(3)"]
    texts += ["real(5 + 6j) * imag(5 + 6j) + imag(4)", "(1j == 1j) + 2 * (1j != 1)"]
    cases = {f"c128: {text}": [eval(text, dict(vars(np)))] for text in texts}
    cases |= {"c128: sqrt(1j ? -4 : 1j)": [2j], "c128: i64(real(7) / 2) + !1j + (1j && 2j)": [4]}
    for (case, expected), result in zip(
        cases.items(), evaluate(heddle, "cpu:1", {}, cases), strict=True
    ):
        np.testing.assert_allclose(result, expected, rtol=1e-15, err_msg=case)


def test_strided_views_of_every_new_size_are_copied(heddle, devices):
    for values in complex_samples("c128", 13), every_half("f16")[:N]:
        kind, x = NAMES[values.dtype], values.reshape(-1, 4)
        graph = heddle.graph(f"""
            inputs: {{x: "{kind}[{N // 4}, 4]"}}
            outputs: {{y: "{kind}[{N // 4}, 4]"}}
            nodes: [copy: {{from: "x[:, 1]", to: "y[:, 2]"}}, map: "y[:, :2] = x[:, 3:]"]
        """)
        (y,) = heddle.compute(graph, {"x": x}, ["y"], "--devices", devices)
        assert_same_bits(y, np.stack([x[:, 3], x[:, 3], x[:, 1], np.zeros(len(x))], 1), kind)


# ---- rand


def philox(counter, key):
    """Philox4x32-10 as its paper gives it."""
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * counter[0], 2**32)
        high1, low1 = divmod(0xCD9E8D57 * counter[2], 2**32)
        counter = [high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def rand(seeds, shape):
    def one(position, seed):
        key = [seed % 2**32, (seed >> 32) % 2**32]
        return (philox([position // 4, 0, 0, 0], key)[position % 4] >> 8) / 2**24

    each = np.broadcast_to(seeds, shape).ravel().tolist()
    return np.array([one(*pair) for pair in enumerate(each)], np.float32).reshape(shape)


def test_the_reference_philox_gives_the_known_answers_of_random123():
    assert philox([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    ones = 2**32 - 1
    assert philox([ones] * 4, [ones] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]


def test_rand_depends_only_on_seed_and_position(heddle, devices):
    seeds = np.array([3, -3, 0], np.int8)
    cases = {
        "f32: rand(0)": rand(0, [N]),
        "f32: rand(0xFEDCBA9876543210)": rand(np.uint64(0xFEDCBA9876543210), [7, 5, 3]),
        "f32: rand(p) - rand(1e3)": rand(-5, [50]) - rand(1000, [50]),
        "f32: rand(s + 1)": rand(2**40 + 1, [50]),
        "f32: rand(seeds)": rand(seeds, [11, 3]),
        "f32: rand(index(0) / 2) + index(1)": rand(np.arange(9)[:, None] // 2, [9, 2])
        + np.float32([0, 1]),
        "f64: rand(1) * 0.1": rand(1, [50]) * np.float32(0.1),
    }
    head = "params: {p: -5}\nscalars: {s: {type: u64, init: 1 << 40}}"
    expect(heddle, devices, {"seeds": seeds}, cases, head)


def test_rand_gives_initial_values_and_counts_from_the_start_of_a_view(heddle, devices):
    graph = heddle.graph("""
        inputs: {x: {type: "f32[31, 3]", init: rand(1)}}
        state: {s: {type: "c64[31, 3]", init: "complex(rand(2), rand(3))"}}
        outputs: {y: {type: "f32[31, 3]", init: rand(4)}}
        nodes:
          - {map: s = s + x, split: 4, cost: 1ms}
          - {map: "y[5:20, 1:] = rand(5)", split: 2, cost: 1ms}
    """)
    s, y = heddle.compute(graph, {}, ["s", "y"], "--replays=2", "--devices", devices)
    x, real, imag, expected = (rand(seed, [31, 3]) for seed in (1, 2, 3, 4))
    expected[5:20, 1:] = rand(5, [15, 2])
    assert_same_bits(s, join(real + x + x, imag), "s")
    assert_same_bits(y, expected, "y")


# ---- Scalars, arguments and files

SCALARS = """
scalars: {h: f16, b: bf16, z: c64, w: c128}
outputs: {oh: "f16[2]", ob: bf16, oz: c64, ow: c128}
"""
SETTINGS = ["--set=h=0.1", "--set=b=-3.14159", "--set=z=1-2j", "--set=w=complex(0.1, 1e300)"]


def test_settings_and_previews(heddle, devices):
    lines = '["oh = index() ? 6e-8 : h", ob = b, oz = z, ow = w]'
    graph = heddle.graph(f"{SCALARS}nodes: [map: {lines}]")
    assert heddle("run", graph, *SETTINGS, "--devices", devices).stdout.splitlines()[:4] == [
        "oh: f16[2] = 0.099976 5.9605e-08",
        "ob: bf16 = -3.141",
        "oz: c64 = 1-2j",
        "ow: c128 = 0.1+1e+300j",
    ]


BY_VALUE = """
kernels:
  put:
    args: [f16 h, c128 w, bf16 b, c64 z, out f16 oh, out bf16 ob, out c64 oz, out c128 ow]
    code: |
      #include <cuda_bf16.h>
      #include <cuda_fp16.h>
      __global__ void put(__half h, double2 w, __nv_bfloat16 b, float2 z,
                          __half *oh, __nv_bfloat16 *ob, float2 *oz, double2 *ow) {
        *oh = h, *ob = b, *oz = z, *ow = w;
      }
nodes:
  - {kernel: put, args: [h * 2, conj(w), 1.5, 3 + 4j, "oh[1]", ob, oz, ow], threads: 1, block: 1}
"""


def test_kernels_take_them_by_value(heddle, device):
    graph = heddle.graph(SCALARS + BY_VALUE)
    oh, *rest = heddle.compute(graph, {}, ["oh", "ob", "oz", "ow"], *SETTINGS, "--devices", device)
    assert [oh[1], *rest] == [np.float16(0.2), 1.5, 3 + 4j, 0.1 - 1e300j]


@pytest.mark.usefixtures("nvcc")
def test_declarations_agree_with_cudas_types(heddle):
    heddle("check", heddle.graph(SCALARS + BY_VALUE))


def copying(heddle, kind):
    text = (
        f"params: {{n: 1}}\ninputs:\n  x: {kind}[n]\noutputs:\n  y: {kind}[n]\nnodes: [map: y = x]"
    )
    return heddle.graph(text)


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u8"])
def test_a_file_is_rounded_once_to_a_half(heddle, half, dtype):
    x = near_ties(dtype)
    x = x[np.isfinite(nearest(x, half)) | ~np.isfinite(x)]
    (y,) = heddle.compute(copying(heddle, half), {"x": x}, ["y"], "--devices=cpu:1")
    assert y.dtype == {"f16": np.float16, "bf16": np.float32}[half]
    assert_same_bits(y, nearest(x, half), half)


@pytest.mark.parametrize("kind", ["c64", "c128"])
@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16", "f2", "i4"])
def test_complex_files(heddle, kind, dtype):
    z = complex_samples("c128", 14)
    x = (z if "c" in dtype else z.real).astype(dtype)
    (y,) = heddle.compute(copying(heddle, kind), {"x": x}, ["y"], "--devices=cpu:1")
    assert y.dtype == DTYPES[kind]
    assert_same_bits(y, x, dtype)


def test_files_say_what_they_lose(heddle):
    def load(kind, array, status):
        np.save(heddle.folder / "x.npy", array)
        return heddle(
            "run", copying(heddle, kind), "--in=x=x.npy", "--devices=cpu:1", status=status
        ).stderr

    assert "1 of the values" in load("c64", [1 + 0.1j, 2j], 0)
    assert load("f32", [1 + 0j], 0) == ""
    assert "element 1 of 'x.npy' is 1-2j, which" in load("f32", [3, 1 - 2j], 2)
    assert "only bf16" in load("f16", np.zeros(2, "V2"), 2)
    assert load("c128", np.ones(2, np.clongdouble), 0) == ""


def test_raw_and_untyped_files_hold_the_bits_of_bf16(heddle):
    bits = np.array([0x3F80, 0xC049, 0x7FC1], np.uint16)
    np.save(heddle.folder / "x.npy", bits.view("V2"))
    done = heddle(
        "run", copying(heddle, "bf16"), "--in=x=x.npy", "--out=y=y.bin", "--devices=cpu:1"
    )
    assert "y: bf16[3] = 1 -3.141 nan" in done.stdout
    assert (heddle.folder / "y.bin").read_bytes() == bits.tobytes()
