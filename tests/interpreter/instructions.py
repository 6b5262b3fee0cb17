"""A kernel for each form of each PTX instruction that cpu devices run, and seeded operands.

A form is a few statements that set `d` from `a`, `b`, `c` and `e`. Every thread runs it on other
operands: each pair of edge cases, and then random ones. `at` is a word of global memory that is the
thread's own, and `near` one of shared memory.
"""

import random
from itertools import product
from typing import NamedTuple

import numpy as np

THREADS, BLOCK, FORMS_IN_A_KERNEL = 1024, 128, 64
FLOATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
INTEGERS = [sign + bits for sign in "us" for bits in ["16", "32", "64"]]
BITS = ["b16", "b32", "b64"]
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]
ROUNDINGS = [".rn", ".rz", ".rm", ".rp"]
FTZ = ["", ".ftz"]


class Form(NamedTuple):
    code: str
    result: str
    sources: tuple  # Types; "count" is a u32 that is mostly small.


def width(kind):
    if kind in ("pred", "count"):
        return 1 if kind == "pred" else 32
    return 32 if kind.endswith("x2") else int(kind.lstrip("bfsu"))


def plain(name, result, *sources):
    return Form(f"{name} d, {', '.join('abce'[: len(sources)])};", result, sources)


def alike(name, kind, count):
    return plain(f"{name}.{kind}", kind, *[kind] * count)


def integer_forms():
    for t in INTEGERS:
        for name in ["add", "sub", "mul.lo", "mul.hi", "div", "rem", "min", "max"]:
            yield alike(name, t, 2)
        yield from (alike(name, t, 3) for name in ["mad.lo", "mad.hi", "sad"])
        yield from (alike(name, t, 1) for name in ["abs", "neg"] if t[0] == "s")
        yield plain(f"shr.{t}", t, t, "count")
        if width(t) < 64:
            wide = f"{t[0]}{2 * width(t)}"
            yield plain(f"mul.wide.{t}", wide, t, t)
            yield plain(f"mad.wide.{t}", wide, t, t, wide)
        if width(t) == 16:
            yield from (alike(name, t + "x2", 2) for name in ["add", "min", "max"])
            continue
        yield from (plain(f"bfind{how}.{t}", "u32", t) for how in ["", ".shiftamt"])
        yield Form(
            f"and.b32 b, b, 255; and.b32 c, c, 255; bfe.{t} d, a, b, c;", t, (t, "count", "count")
        )
        for first, last in [
            (f"add.cc.{t} d, a, b;", f"addc.{t} d, d, c;"),
            (f"add.cc.{t} d, a, c; addc.cc.{t} d, a, b;", f"addc.{t} d, d, c;"),
            (f"sub.cc.{t} d, a, b;", f"subc.{t} d, d, c;"),
            (f"sub.cc.{t} d, a, c; subc.cc.{t} d, a, b;", f"subc.{t} d, d, c;"),
            (f"mad.lo.cc.{t} d, a, b, c;", f"madc.hi.{t} d, a, b, d;"),
            (f"mad.hi.cc.{t} d, a, b, c; madc.lo.cc.{t} d, a, c, d;", f"addc.{t} d, d, 0;"),
        ]:
            yield Form(f"{first} {last}", t, (t, t, t))
    for t, half in product(["u32", "s32"], [".lo", ".hi"]):
        yield alike(f"mul24{half}", t, 2)
        yield alike(f"mad24{half}", t, 3)
        yield from (alike(f"dp2a{half}.{other}", t, 3) for other in ["u32", "s32"])
    for t in ["u32", "s32"]:
        yield from (alike(f"dp4a.{other}", t, 3) for other in ["u32", "s32"])
        yield from (plain(f"szext.{how}.{t}", t, t, "count") for how in ["clamp", "wrap"])
    yield from (alike(name, "s32", 2) for name in ["add.sat", "sub.sat", "min.relu", "max.relu"])
    yield from (alike(name, "s32", 3) for name in ["mad.hi.sat", "mad24.hi.sat"])
    yield from (alike(name, "s16x2", 2) for name in ["min.relu", "max.relu"])


def bit_forms():
    for t in [*BITS, "pred"]:
        yield from (alike(name, t, 2) for name in ["and", "or", "xor"])
        yield from (alike(name, t, 1) for name in ["not", "mov"])
    for t in BITS:
        yield alike("cnot", t, 1)
        yield from (plain(f"{name}.{t}", t, t, "count") for name in ["shl", "shr"])
    for t in BITS[1:]:
        yield from (plain(f"{name}.{t}", "u32", t) for name in ["popc", "clz"])
        yield alike("brev", t, 1)
        yield Form(
            f"and.b32 c, c, 255; and.b32 e, e, 255; bfi.{t} d, a, b, c, e;",
            t,
            (t, t, "count", "count"),
        )
    for how in ["clamp", "wrap"]:
        yield plain(f"bmsk.{how}.b32", "b32", "count", "count")
        yield from (plain(f"shf.{way}.{how}.b32", "b32", "b32", "b32", "count") for way in "lr")
    for how in ["", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"]:
        yield plain(f"prmt.b32{how}", *["b32"] * 4)
    for table in ["0x1e", "0x96", "0xca", "0xe8"]:
        yield Form(f"lop3.b32 d, a, b, c, {table};", "b32", ("b32",) * 3)
    yield Form(
        "and.b32 b, b, 31; rem.s32 c, c, 7; fns.b32 d, a, b, c;", "b32", ("b32", "count", "s32")
    )
    yield Form("mov.b64 d, {a, b};", "b64", ("b32",) * 2)
    yield Form("mov.b32 d, {a, b};", "b32", ("b16",) * 2)
    yield Form("mov.b64 d, {a, b, c, e};", "b64", ("b16",) * 4)
    yield Form("mov.b64 {x, y}, a; sub.u32 d, x, y;", "b32", ("b64",))
    yield Form("mov.b32 {_, d}, a;", "b16", ("b32",))
    yield Form("mov.b64 {b, c, d, e}, a;", "b16", ("b64", "b16", "b16", "b16"))


def float_forms():
    for t, r in product(["f32", "f64"], ROUNDINGS):
        for ftz in FTZ if t == "f32" else [""]:
            for sat in ["", ".sat"] if t == "f32" else [""]:
                yield from (alike(name + r + ftz + sat, t, 2) for name in ["add", "sub", "mul"])
                yield from (alike(name + r + ftz + sat, t, 3) for name in ["fma", "mad"])
            yield alike(f"div{r}{ftz}", t, 2)
            yield from (alike(name + r + ftz, t, 1) for name in ["rcp", "sqrt"])
    # Around the least normal number, where it matters whether a result is flushed before it is rounded.
    near = "and.b32 a, a, 3; add.u32 a, a, 0x800000; and.b32 b, b, 7; sub.u32 b, 0x3f800003, b;"
    for r in ROUNDINGS:
        for code in [
            f"mul{r}.ftz.f32 d, a, b;",
            f"div{r}.ftz.f32 d, a, b;",
            f"and.b32 c, c, 1; shl.b32 c, c, 31; fma{r}.ftz.f32 d, a, b, c;",
            f"and.b32 c, c, 0xf0000000; mov.b64 z, {{c, 0x380fffff}}; cvt{r}.ftz.f32.f64 d, z;",
        ]:
            yield Form(f"{near} {code}", "f32", ("f32",) * 3)
    for t in HALVES:
        for how in ["", ".ftz", ".sat", ".ftz.sat"] if t[0] == "f" else [""]:
            yield from (alike(f"{name}.rn{how}", t, 2) for name in ["add", "sub", "mul"])
            yield alike(f"fma.rn{how}", t, 3)
        yield alike("fma.rn.relu", t, 3)
    for t in ["f32", "f64", *HALVES]:
        for ftz in FTZ if t[0] == "f" and t != "f64" else [""]:
            yield from (alike(name + ftz, t, 1) for name in ["abs", "neg"])
            for how in [""] if t == "f64" else ["", ".NaN", ".xorsign.abs", ".NaN.xorsign.abs"]:
                yield from (alike(name + ftz + how, t, 2) for name in ["min", "max"])
    for t in ["f32", "f64"]:
        yield alike("copysign", t, 2)
        for how in ["finite", "infinite", "number", "notanumber", "normal", "subnormal"]:
            yield plain(f"testp.{how}.{t}", "pred", t)


def comparison_forms():
    orders = ["eq", "ne", "lt", "le", "gt", "ge"]
    unordered = [*orders, *(order + "u" for order in orders), "num", "nan"]
    for t in [*INTEGERS, *BITS, *FLOATS]:
        names = {"s": orders, "u": [*orders, "lo", "ls", "hi", "hs"]}.get(t[0], orders[:2])
        for name in unordered if t in FLOATS else names:
            yield plain(f"setp.{name}.{t}", "pred", t, t)
    for t in [*INTEGERS, *BITS, "f32", "f64"]:
        yield plain(f"selp.{t}", t, t, t, "pred")
    both = "selp.b32 x, 1, 0, p; selp.b32 y, 2, 0, q; or.b32 d, x, y;"
    for t, join in product(["s32", "f32", "f16x2", "bf16x2"], ["and", "or", "xor"]):
        yield Form(f"setp.lt.{join}.{t} p|q, a, b, !c; {both}", "b32", (t, t, "pred"))
        yield plain(f"set.ge.{join}.u32.{t}", "u32", t, t, "pred")
    for result, t in [
        *product(["s32", "f32"], ["u64", "f32", "f64"]),
        *((t, t) for t in HALVES),
        ("u16", "f16"),
        ("f16", "f32"),
    ]:
        yield plain(f"set.le.{result}.{t}", result, t, t)
    yield from (plain(f"setp.lt.ftz.{t}", "pred", t, t) for t in ["f32", "f16"])
    for how, selector in [("", "s32"), ("", "f32"), (".ftz", "f32")]:
        yield plain(f"slct{how}.b64.{selector}", "b64", "b64", "b64", selector)


def conversion_forms():
    integers = ["u8", "s8", *INTEGERS]

    def cvt(how, to, source):
        return plain(f"cvt{how}.{to}.{source}", to, source)

    for to, source in product(integers, integers):
        yield cvt("", to, source)
        if (
            width(to) - (to[0] == "s") < width(source) - (source[0] == "s")
            or to[0] + source[0] == "us"
        ):
            yield cvt(".sat", to, source)
    for real, integer, r in product(FLOATS, integers, ROUNDINGS):
        if real != "bf16" or width(integer) > 8:
            yield cvt(r, real, integer)
            yield cvt(r + "i", integer, real)
    for to, source in product(FLOATS, FLOATS):
        if to == source:
            yield from (cvt(r + "i", to, to) for r in ROUNDINGS)
        elif width(to) > width(source):
            yield cvt("", to, source)
        else:
            yield from (cvt(r, to, source) for r in ROUNDINGS)
    for how in [".ftz", ".sat", ".ftz.sat", ".rmi.ftz"]:
        yield cvt(how, "f32", "f32")
    yield from [
        cvt(".ftz", "f64", "f32"),
        cvt(".rn.ftz", "f32", "f64"),
        cvt(".rpi.ftz", "s32", "f32"),
        cvt(".rn.sat", "f16", "f32"),
        cvt(".rn.sat", "f32", "s32"),
    ]
    for t, r, how in product(["f16", "bf16"], [".rn", ".rz"], ["", ".relu", ".satfinite"]):
        yield plain(f"cvt{r}{how}.{t}x2.f32", t + "x2", "f32", "f32")
        yield from [cvt(r + how, t, "f32")] if how else []


def warp_forms():
    """Each half of a warp may be a group of its own, as `half` has it."""
    for mode, members in product(["up", "down", "bfly", "idx"], ["-1", "half"]):
        for segment in [32, 16, 4][members == "half" :]:
            control = (32 - segment) << 8 | (0 if mode == "up" else 31)
            step = f"and.b32 b, b, {segment - 1}; " if members == "half" else ""
            yield Form(
                f"{step}shfl.sync.{mode}.b32 x|p, a, b, {control}, {members}; selp.b32 y, 0, 1, p; add.u32 d, x, y;",
                "b32",
                ("b32", "count"),
            )
    for members in ["-1", "half"]:
        for how, t in [("all", "pred"), ("any", "pred"), ("uni", "pred"), ("ballot", "b32")]:
            yield Form(f"setp.lt.u32 p, a, 2; vote.sync.{how}.{t} d, !p, {members};", t, ("u32",))
        for t in ["b32", "b64"]:
            yield Form(f"match.any.sync.{t} d, a, {members};", "b32", (t,))
            yield Form(f"match.all.sync.{t} x|p, a, {members}; selp.b32 d, x, 5, p;", "b32", (t,))
        for name in [
            "add.u32",
            "add.s32",
            "min.u32",
            "min.s32",
            "max.u32",
            "max.s32",
            "and.b32",
            "or.b32",
            "xor.b32",
        ]:
            yield Form(f"redux.sync.{name} d, a, {members};", "b32", ("b32",))
        yield Form(
            f"bar.warp.sync {members}; elect.sync x|p, {members}; selp.b32 d, 99, x, p;", "b32", ()
        )
    yield Form("bar.warp.sync -1; activemask.b32 d;", "b32", ())
    for how, t in [("popc", "u32"), ("and", "pred"), ("or", "pred")]:
        yield Form(f"setp.ne.u32 p, a, 0; bar.red.{how}.{t} d, 0, p;", t, ("u32",))
        yield Form(f"setp.ne.u32 p, a, 0; barrier.red.{how}.{t} d, 1, {BLOCK}, !p;", t, ("u32",))
    names = [
        f"{name}.{axis}"
        for name in [
            "tid",
            "ntid",
            "ctaid",
            "nctaid",
            "clusterid",
            "nclusterid",
            "cluster_ctaid",
            "cluster_nctaid",
        ]
        for axis in "xyz"
    ]
    names += [
        "laneid",
        "cluster_ctarank",
        "cluster_nctarank",
        "dynamic_smem_size",
        *(f"lanemask_{how}" for how in ["eq", "lt", "le", "gt", "ge"]),
    ]
    yield from (Form(f"mov.u32 d, %{name};", "b32", ()) for name in names)


def memory_forms():
    for t, space in product(
        ["u8", "s8", "u16", "s16", "u32", "s32", "b64"], [".global", ".shared"]
    ):
        at = "[at]" if space == ".global" else "[near]"
        for result in ["b32", "b64"][width(t) == 64 :]:
            yield Form(
                f"st{space}.b64 {at}, a; st{space}.u8 {at[:-1]}+1], b; ld{space}.{t} d, {at};",
                result,
                ("b64", "b32"),
            )
    yield Form(
        "st.global.v2.b32 [at], {a, b}; ld.volatile.global.b64 d, [at];", "b64", ("b32",) * 2
    )
    yield Form(
        "st.shared.v4.b16 [near], {a, b, c, e}; ld.shared.v2.b32 {x, y}, [near]; sub.u32 d, x, y;",
        "b32",
        ("b16",) * 4,
    )
    yield Form(
        "st.release.gpu.global.b32 [at], a; fence.sc.gpu; membar.cta; ld.acquire.gpu.global.b32 d, [at];",
        "b32",
        ("b32",),
    )
    yield Form("prefetch.global.L2 [at]; nanosleep.u32 1; ldu.global.b64 d, [table+8];", "b64", ())
    yield Form(
        "prefetchu.L1 [at]; cp.async.wait_all; griddepcontrol.wait; bar.cta.red.popc.u32 d, 0, a;",
        "u32",
        ("pred",),
    )
    for count in [8, 3, 0]:
        yield Form(
            f"st.global.b64 [at], a; membar.gl; cp.async.ca.shared.global [near], [at], 8, {count}; cp.async.commit_group; cp.async.wait_group 0; ld.shared.b64 d, [near];",
            "b64",
            ("b64",),
        )
    for space, asked in product(["shared", "global"], ["shared", "global", "local"]):
        generic = (
            "cvta.global.u64 z, at;"
            if space == "global"
            else "cvt.u64.u32 z, near; cvta.shared.u64 z, z;"
        )
        yield Form(
            f"{generic} st.b32 [z], a; ld.b32 x, [z]; isspacep.{asked} p, z; selp.b32 d, x, 7, p;",
            "b32",
            ("b32",),
        )
    atomics = [
        *product(["and", "or", "xor", "exch", "cas"], ["b32", "b64"]),
        ("cas", "b16"),
        ("inc", "u32"),
        ("dec", "u32"),
    ]
    atomics += [
        *product(["min", "max"], ["u32", "s32", "u64", "s64"]),
        *product(["add"], ["u32", "s32", "u64", "f32", "f64"]),
        *product(["add.noftz"], HALVES),
    ]
    for (name, t), (space, at) in product(atomics, [("global", "[at]"), ("shared", "[near]")]):
        before, after = f"st.{space}.b{width(t)} {at}, a;", f"ld.{space}.b{width(t)} d, {at};"
        atom = f"atom.{space}.{name}.{t} d, {at}, b{', c' * (name == 'cas')};"
        yield Form(f"{before} {atom} {after}", t, (t, t, t))
        yield Form(f"{before} {atom}", f"b{width(t)}", (t, t, t))
        if name not in ("exch", "cas"):
            yield Form(f"{before} red.{space}.{name}.{t} {at}, b; {after}", t, (t, t))
    yield Form(
        "st.global.v2.f32 [at], {a, c}; atom.global.add.v2.f32 {x, y}, [at], {b, a}; ld.global.b64 d, [at];",
        "b64",
        ("f32",) * 3,
    )


EXACT = [
    *integer_forms(),
    *bit_forms(),
    *float_forms(),
    *comparison_forms(),
    *conversion_forms(),
    *warp_forms(),
    *memory_forms(),
]


class Bound(NamedTuple):
    """From the PTX manual: the error is within the sum of the two, for operands up to `reach`."""

    function: object
    relative: float
    absolute: float = 0
    reach: float = np.inf


def approximate_forms():
    def rsqrt(a):
        return 1 / np.sqrt(a)

    for ftz in FTZ:
        yield alike(f"div.full{ftz}", "f32", 2), Bound(np.divide, 2**-22)
        yield alike(f"div.approx{ftz}", "f32", 2), Bound(np.divide, 2**-22, reach=2.0**126)
        for name, bound in [
            ("rcp", Bound(np.reciprocal, 2**-23)),
            ("sqrt", Bound(np.sqrt, 2**-23)),
            ("rsqrt", Bound(rsqrt, 2**-22.9)),
            ("ex2", Bound(np.exp2, 2**-22)),
            ("lg2", Bound(np.log2, 2**-22, 2**-22)),
            ("sin", Bound(np.sin, 0, 2**-20.5, 2 * np.pi)),
            ("cos", Bound(np.cos, 0, 2**-20.5, 2 * np.pi)),
        ]:
            yield alike(f"{name}.approx{ftz}", "f32", 1), bound
    yield alike("tanh.approx", "f32", 1), Bound(np.tanh, 2**-11)
    for pair in ["", "x2"]:
        yield alike("ex2.approx", "f16" + pair, 1), Bound(np.exp2, 2**-9.9)
        yield alike("ex2.approx.ftz", "bf16" + pair, 1), Bound(np.exp2, 2**-7)
        yield alike("tanh.approx", "f16" + pair, 1), Bound(np.tanh, 0, 2**-10.987)
        yield alike("tanh.approx", "bf16" + pair, 1), Bound(np.tanh, 0, 2**-8)
    # The manual gives these no bound. Two of them read and write only 20 bits of the fraction.
    yield alike("rsqrt.approx", "f64", 1), Bound(rsqrt, 2**-50)
    yield alike("rsqrt.approx.ftz", "f64", 1), Bound(rsqrt, 2**-19)
    yield alike("rcp.approx.ftz", "f64", 1), Bound(np.reciprocal, 2**-19)


APPROXIMATE = dict(approximate_forms())
FORMS = [*EXACT, *APPROXIMATE]

# ---- Operands


def edges(kind):
    if kind in FLOATS:
        exponent, fraction = FLOATS[kind]
        one, infinity, step = (
            (2 ** (exponent - 1) - 1) << fraction,
            (2**exponent - 1) << fraction,
            1 << fraction,
        )
        sizes = [
            0,
            1,
            step - 1,
            step,
            one - step,
            one - 1,
            one,
            one + step + step // 4,
            infinity - 1,
            infinity,
        ]
        large = [min(one + power * step, infinity - step) for power in (31, 63)]
        return [
            *sizes,
            *(size | 1 << exponent + fraction for size in sizes),
            *large,
            infinity | step >> 1,
            infinity | 1,
        ]
    if kind == "count":
        return [
            0,
            1,
            2,
            7,
            8,
            15,
            16,
            17,
            23,
            24,
            30,
            31,
            32,
            33,
            47,
            63,
            64,
            65,
            127,
            255,
            256,
            257,
            2**31,
            2**32 - 1,
        ]
    top = 1 << width(kind) - 1
    sizes = [1, 2, 3, 127, 128, 255, 0x8000, 0x800000, 0x1000001, top - 1, 0x5555555555555555]
    return [0, top, *sizes, *(-size for size in sizes)]


def draw(kind, source):
    if kind == "count":
        return source.randrange(70)
    if kind not in FLOATS:
        return source.getrandbits(source.randint(1, width(kind))) * source.choice([1, -1])
    exponent, fraction = FLOATS[kind]
    bits = (
        source.getrandbits(width(kind))
        >> (cleared := source.choice([0, 0, source.randrange(fraction)]))
        << cleared
    )
    if source.random() < 0.25:
        return bits
    power = 2 ** (exponent - 1) - 1 + source.randint(-4, source.choice([2, 2, 14]))
    return bits & ~(2**exponent - 1 << fraction) | power << fraction


def operand(kind, index):
    if kind.endswith("x2"):
        return operand(kind[:-2], index) | np.roll(operand(kind[:-2], index), 77) << np.uint64(16)
    source, cases = random.Random(f"{kind} {index}"), edges(kind)
    count = len(cases)
    values = [
        cases[[t // count, t, t // count + t * 5, t // count * 7 + t][index] % count]
        for t in range(count * count)
    ]
    values += [draw(kind, source) for _ in range(THREADS - len(values))]
    return np.array([value % 2 ** width(kind) for value in values], np.uint64)


KINDS = sorted({kind for form in FORMS for kind in form.sources})
OPERANDS = np.array([[operand(kind, index) for index in range(4)] for kind in KINDS])

# ---- The kernels


def declare(name, kind):
    return f".reg .pred {name};" if kind == "pred" else f".reg .b{max(width(kind), 16)} {name};"


def write_form(form, row):
    lines = [declare("d", form.result)]
    for index, kind in enumerate(form.sources):
        name, at = "abce"[index], f"[operands+{(KINDS.index(kind) * 4 + index) * THREADS * 8}]"
        lines.append(declare(name, kind))
        lines.append(
            f"ld.global.b32 x, {at}; setp.ne.b32 {name}, x, 0;"
            if kind == "pred"
            else f"ld.global.b{max(width(kind), 16)} {name}, {at};"
        )
    lines.append(form.code)
    at = f"[results+{row * THREADS * 8}]"
    lines.append(
        f"selp.b32 x, 1, 0, d; st.global.b32 {at}, x;"
        if form.result == "pred"
        else f"st.global.b{max(width(form.result), 16)} {at}, d;"
    )
    return "{ " + " ".join(lines) + " }\n"


def write_kernel(name, forms):
    return f"""
.visible .entry {name}(.param .u64 p0, .param .u64 p1, .param .u64 p2) {{
.reg .b64 table, operands, results, at, z; .reg .b32 near, half, x, y; .reg .pred p, q;
.shared .align 8 .b8 words[{BLOCK * 8}];
mov.u32 x, %tid.x; mov.u32 near, words; mad.lo.u32 near, x, 8, near;
and.b32 y, x, 16; shl.b32 half, 0xffff, y;
mov.u32 y, %ctaid.x; mad.lo.u32 x, y, {BLOCK}, x; mul.wide.u32 z, x, 8;
ld.param.u64 table, [p0]; add.u64 operands, table, z;
ld.param.u64 results, [p1]; add.u64 results, results, z;
ld.param.u64 at, [p2]; add.u64 at, at, z;
{"".join(write_form(form, row) for row, form in enumerate(forms))}}}
"""


def run(heddle, *options):
    """By form: the bits that each thread got."""
    text, kernels, nodes = ".version 8.5\n.target sm_90\n.address_size 64\n", "", ""
    for first in range(0, len(FORMS), FORMS_IN_A_KERNEL):
        forms = FORMS[first : first + FORMS_IN_A_KERNEL]
        text += write_kernel(f"k{first}", forms)
        kernels += f"  k{first}: {{file: k.ptx, args: [in u64 x, inout u64 y, scratch u64 t]}}\n"
        nodes += f"  - {{kernel: k{first}, args: [x, 'y[{first}:{first + len(forms)}]', t], threads: {THREADS}, block: {BLOCK}}}\n"
    (heddle.folder / "k.ptx").write_text(text)
    buffers = f"inputs: {{x: 'u64{list(OPERANDS.shape)}'}}\noutputs: {{y: 'u64[{len(FORMS)}, {THREADS}]'}}\ntemps: {{t: 'u64[{THREADS}]'}}\n"
    graph = heddle.graph(f"{buffers}kernels:\n{kernels}nodes:\n{nodes}")
    return dict(
        zip(FORMS, heddle.compute(graph, {"x": OPERANDS}, ["y"], "-O0", *options)[0], strict=True)
    )


def values(kind, bits):
    """As f64, with the halves of a pair side by side."""
    words = bits.astype(f"u{width(kind) // 8}")
    with np.errstate(invalid="ignore"):
        if kind.startswith("bf16"):
            return (words.view(np.uint16).astype(np.uint32) << 16).view(np.float32).astype(float)
        return words.view("f2" if kind.startswith("f16") else f"f{width(kind) // 8}").astype(float)


def specified(form, bits):
    """With one NaN for all where a 64-bit float or a bfloat is passed on, as the manual leaves its payload open."""
    kinds = {form.result, *form.sources}
    if form.result not in FLOATS or not ("f64" in kinds or kinds == {"f32", "bf16"}):
        return bits
    return np.where(np.isnan(values(form.result, bits)), ~np.uint64(0), bits)
