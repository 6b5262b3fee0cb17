"""Threads that diverge, call and wait for each other, against NumPy, on cpu devices and on a GPU."""

import math

import numpy as np
import pytest

BLOCKS, THREADS = 6, 128
X = np.random.default_rng(1).integers(1000, size=BLOCKS * THREADS)
INDEX, ROWS = np.arange(X.size), X.reshape(BLOCKS, THREADS)
T = INDEX % THREADS


def each(function):
    return np.array([function(int(v)) for v in X])


def collatz(v, steps=0):
    return (
        steps
        if v == 1
        else 90
        if steps == 90
        else collatz(3 * v + 1 if v % 2 else v // 2, steps + 1)
    )


def switched(v):
    cases = [v + X[1], v * X[2], (v ^ X[3]) - X[4], v - X[4], 4, v << 3, v | X[5], v & X[6]]
    return cases[v % 11] if v % 11 < 8 else ~v


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def in_groups(function, size):
    return np.repeat(function(X.reshape(-1, size), axis=1), size)


AREAS = X * X * (1 + 5 * (X % 2))
OTHERS = np.where(T % 2, 3 * X[INDEX ^ 1], X[INDEX ^ 1] + 8)
ONCE = X + np.roll(X, -300)
LABELS = X.reshape(-1, 32) % 3
ANSWERS = {
    "collatz": each(lambda v: collatz(v + 1)),
    "reconverges": each(lambda v: X[: v % 7].sum() - 1),
    "switches": each(switched),
    "recurses": each(lambda v: fibonacci(v % 12)),
    "dispatches": np.where(X // 2 % 2, 2 * AREAS, AREAS + 1),
    "passes_structs": each(lambda v: 7 + [v, 10, 20][v % 3] + 100 * [v, 10, 20][(v + 2) % 3]),
    "local_array": each(lambda v: np.sum(X[:20] % 16 == 0)),
    "exits_early": np.pad(ROWS[:, 99::-1], [(0, 0), (0, 28)]),
    "syncs_apart": OTHERS[INDEX ^ 3],
    "named_barriers": np.pad(3 * ROWS[:, 64:] + 3, [(0, 0), (0, 64)]),
    "locks": np.full(X.size, X.sum()),
    "syncs_the_grid": ONCE + np.roll(ONCE, -300),
    "shares_in_a_cluster": np.roll(ROWS.reshape(2, 3, -1), -1, axis=1) + 3 * THREADS,
    "groups": in_groups(np.sum, 8)
    + in_groups(np.max, 64)
    + (LABELS[:, :, None] == LABELS[:, None]).sum(2).ravel(),
    "sorts_and_scans": np.sort(ROWS).cumsum(1),
    "halves": 4 * (X % 32) + 6 + np.maximum(X % 100, 40),
    "libm": each(
        lambda v: 1000
        * (
            3
            + math.sin(v * 1e12)
            + math.cos(v * 4096)
            + math.erf(v / 999)
            + math.log(v + 1)
            + v**0.3
            + math.exp(v / 500)
        )
    ),
    "tables": each(lambda v: [[2, 4, 0], [12, 15, 18]][v % 2][v % 3] + b"heddle"[v % 6]),
    "vectors": X[INDEX & ~3] + X[INDEX | 3] + X // 256 + each(lambda v: v * (2**64 - 1) // 3 >> 64),
}
LAUNCHES = {"syncs_the_grid": "cooperative: true", "shares_in_a_cluster": "cluster: 3, shared: 516"}


@pytest.mark.parametrize(
    "options", ["--devices=cpu:1", "--devices=cpu:2 -O0", "--devices=cpu --checked", "--devices=0"]
)
def test_each_kernel_gives_numpys_answer(heddle, nvcc, options):
    heddle.require(options.split("=")[1])
    source, args = (
        heddle.root / "tests/interpreter/threads.cu",
        "[in u32 x, out u32 y, inout u32 work]",
    )
    shape = f"'u32[{len(ANSWERS)}, {X.size}]'"
    text = f"inputs: {{x: 'u32[{X.size}]'}}\noutputs: {{y: {shape}, work: {shape}}}\nkernels:\n"
    text += (
        "".join(f"  {name}: {{file: {source}, args: {args}}}\n" for name in ANSWERS) + "nodes:\n"
    )
    for row, name in enumerate(ANSWERS):
        text += f"  - {{kernel: {name}, args: [x, 'y[{row}]', 'work[{row}]'], grid: {BLOCKS}, block: {THREADS}, {LAUNCHES.get(name, '')}}}\n"
    (y,) = heddle.compute(heddle.graph(text), {"x": X}, ["y"], "--replays=2", *options.split())
    for name, result in zip(ANSWERS, y, strict=True):
        wanted = ANSWERS[name].ravel().astype(np.int64) % 2**32
        np.testing.assert_allclose(result, wanted, rtol=0, atol=name == "libm", err_msg=name)


def test_printf(heddle, device):
    graph = heddle.graph(r"""
        kernels:
          k:
            code: |
              __global__ void k() {
                const char *words[] = {"zero", "one"};
                for (int t = 0; t < 2; t++, __syncthreads())
                  if (t == threadIdx.x)
                    printf("%d|%5s|%-4u|%#llx|%c|%+.2f|%e|%hd|%03o|%.2s|100%%\n", t - 1, words[t], 7U, 1ULL << 40, 'a' + t, 0.125F * t, 1e10, (short)-3, 8, words[t]);
              }
        nodes: [{kernel: k, grid: 1, block: 2}]
    """)
    assert heddle("run", graph, "--devices", device).stdout.splitlines()[:2] == [
        "-1| zero|7   |0x10000000000|a|+0.00|1.000000e+10|-3|010|ze|100%",
        "0|  one|7   |0x10000000000|b|+0.12|1.000000e+10|-3|010|on|100%",
    ]


def test_a_shuffle_from_a_lane_that_does_not_exist_gives_zero(heddle, device):
    """CUDA does not promise it, but the last pass of many a reduction counts on it."""
    graph = heddle.graph("""
        outputs: {y: "i32[2]"}
        kernels:
          k:
            args: [out i32 y]
            code: |
              __global__ void k(int *y) {
                int v = threadIdx.x + 1;
                for (int step = 16; step; step /= 2) v += __shfl_down_sync(~0U, v, step);
                if (!threadIdx.x) *y = v;
              }
        nodes:
          - {name: full, kernel: k, args: ["y[0]"], grid: 1, block: 32}
          - {kernel: k, args: ["y[1]"], grid: 1, block: 4, after: [full]}
    """)
    assert heddle.compute(graph, {}, ["y"], "-O0", "--devices", device)[0].tolist() == [528, 10]


def test_recursion_through_a_cycle_with_two_entries(heddle, device):
    graph = heddle.graph("""
        outputs: {y: "i32[7]"}
        kernels:
          k:
            args: [out i32 y]
            code: |
              #define F __device__ __noinline__ int
              F a(int), b(int), c(int), d(int);
              F a(int n) { return n < 1 ? 1 : b(n - 1) + 2 * d(n - 1) + n; }
              F b(int n) { return n < 1 ? 2 : c(n - 1) + 3 * a(n - 1) + n; }
              F c(int n) { return n < 1 ? 3 : b(n - 1) * 2 + n; }
              F d(int n) { return n < 1 ? 4 : c(n - 1) * n + n; }
              __global__ void k(int *y) { y[threadIdx.x] = a(threadIdx.x); }
        nodes: [{kernel: k, args: [y], grid: 1, block: 7}]
    """)
    a, b, c, d = [1], [2], [3], [4]
    for n in range(1, 7):
        a.append(b[n - 1] + 2 * d[n - 1] + n)
        b.append(c[n - 1] + 3 * a[n - 1] + n)
        c.append(b[n - 1] * 2 + n)
        d.append(c[n - 1] * n + n)
    assert heddle.compute(graph, {}, ["y"], "--devices", device)[0].tolist() == a


@pytest.mark.parametrize(
    "wait",
    ["while (atomicAdd(y, 2) % 2 == 0) atomicSub(y, 2);", "while (!__ldcg(y)) __threadfence();"],
)
def test_a_warp_that_spins_lets_another_go_on(heddle, device, wait):
    graph = heddle.graph(f"""
        outputs: {{y: "i32[2]"}}
        kernels:
          k:
            args: [inout i32 y]
            code: |
              __global__ void k(int *y) {{
                if (threadIdx.x == 32) atomicAdd(y, 1);
                if (threadIdx.x) return;
                {wait}
                y[1] = 5;
              }}
        nodes: [{{kernel: k, args: [y], grid: 1, block: 64}}]
    """)
    assert heddle.compute(graph, {}, ["y"], "--devices", device, "--timeout=99")[0][1] == 5


def test_a_variable_keeps_its_value_between_launches_and_replays(heddle, device):
    graph = heddle.graph("""
        outputs: {y: i32}
        kernels:
          k: {args: [out i32 y], code: "__device__ int n = 5; __global__ void k(int *y) { *y = n *= 2; }"}
        nodes: [{repeat: 3, nodes: [{kernel: k, args: [y], grid: 1, block: 1}]}]
    """)
    assert heddle.compute(graph, {}, ["y"], "--replays=2", "--devices", device) == [5 * 2**6]


# What no compiler writes: functions that take registers, a table of jumps, decimal floats and rows
# of initial values.
BY_HAND = """
.version 8.0 .target sm_80 .address_size 64
.const .u16 rows[2][4] = {{1, 2}, {0x10, 0b11, 010, -1}};
.global .f32 scales[] = {1.5, -2.5e1};
.func (.reg .b32 r) triple(.reg .b32 v, .reg .b32 more) { mad.lo.u32 r, v, 3, more; ret; }
.visible .entry k(.param .u64 y) {
  .reg .b32 t, v; .reg .b64 at; .reg .f32 f;
  mov.u32 t, %tid.x;
  list: .branchtargets first, second, third;
  brx.idx t, list;
first: ld.const.u16 v, [rows+6]; bra done;
second: ld.global.f32 f, [scales+4]; mul.rn.f32 f, f, -2.0; cvt.rzi.u32.f32 v, f; bra done;
third: call (v), triple, (t, WARP_SZ);
done: ld.param.u64 at, [y]; mad.wide.u32 at, t, 4, at; st.global.u32 [at], v;
}
"""


@pytest.mark.parametrize("spec", ["cpu:1", "0"])
def test_ptx_that_is_written_by_hand(heddle, spec):
    (heddle.folder / "k.ptx").write_text(BY_HAND)
    graph = heddle.graph("""
        outputs: {y: "u32[3]"}
        kernels: {k: {file: k.ptx, args: [out u32 y]}}
        nodes: [{kernel: k, args: [y], grid: 1, block: 3}]
    """)
    assert heddle.compute(graph, {}, ["y"], "--devices", heddle.require(spec))[0].tolist() == [
        3,
        50,
        38,
    ]
