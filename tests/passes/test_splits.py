"""Nodes in parts: `split` on a kernel, its `axis`, and the splits that Heddle chooses."""

import json
import random
import re
import shutil
from collections import Counter

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("nvcc")

PLANE = "grid: ['cdiv(n, 16)', 'cdiv(n, 8)'], block: [16, 8]"
PROGRAMS = {
    "smoothing": """
        state: {u: {type: "f32[n * n]", init: rand(1)}, v: "f32[n * n]"}
        kernels: {smooth: {file: smooth.cu}}
        nodes:
          - repeat: rounds
            nodes:
              - {kernel: smooth, args: [u, "v[1:-1]", n * n - 2], threads: n * n - 2, COST}
              - {kernel: smooth, args: [v, "u[1:-1]", n * n - 2], threads: n * n - 2, COST}
    """,
    "fdtd": f"""
        state: {{u: &field {{type: "f32[n, n]", init: rand(1)}}, ex: *field, ey: *field}}
        kernels: {{fdtd_e: &k {{file: splits.cu}}, fdtd_h: *k}}
        nodes:
          - repeat: rounds
            nodes:
              - map: ey[:, 0] = 0.25
              - {{kernel: fdtd_e, args: [ex, ey, u, n], {PLANE}, COST}}
              - {{kernel: fdtd_h, args: [ex, ey, u, n], {PLANE}, COST}}
    """,
    "jacobi": f"""
        state: {{u: &field {{type: "f32[n, n]", init: rand(1)}}, v: *field, norm: f32}}
        kernels: {{jacobi: {{file: splits.cu}}}}
        nodes:
          - repeat: rounds
            nodes:
              - map: norm = 0
              - {{kernel: jacobi, args: [v, u, norm, n], {PLANE}, COST}}
              - {{kernel: jacobi, args: [u, v, norm, n], {PLANE}, COST}}
    """,
    "lattice": """
        state: {u: &field {type: "f32[3, n + 2, n, n]", init: rand(1)}, v: *field}
        kernels: {lattice: {file: splits.cu}}
        x-size: &size {grid: ['cdiv(n, 16)', 'cdiv(n, 8)', n], block: [16, 8], COST}
        nodes:
          - repeat: rounds
            nodes:
              - {kernel: lattice, args: [v, u, n], <<: *size}
              - {kernel: lattice, args: [u, v, n], <<: *size}
    """,
}


@pytest.fixture(autouse=True)
def sources(heddle):
    for path in [
        "tests/passes/splits.cu",
        "tests/passes/merges.cu",
        "graphs/tutorial/smooth.cu",
    ]:
        shutil.copy(heddle.root / path, heddle.folder)


def program(heddle, name, n, rounds=2, cost=""):
    text = PROGRAMS[name].replace(", COST", cost)
    return heddle.graph(f"\n        params: {{n: {n}, rounds: {rounds}}}{text}")


def reasons(plan, what):
    return {
        name: entry["why"]
        for entry in plan["rewrites"]
        for name in entry["names"]
        if entry["what"] == what
    }


def on_eight(heddle):
    return f"--topology={heddle.root}/graphs/machines/nvswitch_8.yaml"


def linked(heddle, devices):
    links = [{"between": list(range(devices.count(",") + 1)), "kind": "NV18"}]
    text = f"heddle_machine: 1\ndevices: [{devices}]\nlinks: {links}"
    (heddle.folder / "m.yaml").write_text(text)
    return "--topology=m.yaml"


class TestAsked:
    @pytest.mark.parametrize(
        "split", ["3", "9", "{parts: 2, axis: 0}", "{parts: 3, axis: 1}", "{parts: 2, axis: -1}"]
    )
    def test_a_part_sees_the_blocks_and_the_grid_of_the_whole(self, heddle, kind, split):
        graph = heddle.graph(f"""
            outputs: {{y: "i32[4, 18, 40]"}}
            kernels: {{where: {{file: splits.cu}}}}
            nodes: [{{kernel: where, args: [y, 18, 40], grid: [3, 5, 4], block: [16, 4], split: {split}}}]
        """)
        (y,) = heddle.compute(graph, {}, ["y"], f"--devices={kind}:2")
        z, row, col = np.indices(y.shape)
        np.testing.assert_array_equal(y, col // 16 + 10 * (row // 4) + 100 * z + 453000)
        assert len(heddle.plan(graph)["nodes"]) > 1

    @pytest.mark.parametrize("options", [[], ["-O0"]])
    def test_unused_atomics_are_combined(self, heddle, kind, options):
        graph = heddle.graph("""
            inputs: {x: "i32[1000]"}
            state:
              counts: {type: "u32[16]", init: index()}
              least: {type: i32, init: 7}
              most: u32
              bits: {type: i32, init: 0xff0}
              total: {type: u64, init: 5}
            kernels: {tally: {file: splits.cu}}
            nodes: [{kernel: tally, args: [x, 1000, counts, least, most, bits, total], threads: 1000, block: 32, split: 5}]
        """)
        x = np.random.default_rng(1).integers(-(2**31), 2**31, 1000).astype(np.int32) | 0x40
        names = ["counts", "least", "most", "bits", "total"]
        counts, *rest = heddle.compute(graph, {"x": x}, names, f"--devices={kind}:3", *options)
        np.testing.assert_array_equal(counts, np.arange(16) + np.bincount(x & 15, minlength=16))
        assert rest == [x.min(), x.view(np.uint32).max(), 0x540, 5 + (499500 << 24)]

    @pytest.mark.parametrize(
        ("node", "message"),
        [
            (
                "kernel: shift, args: [y, 256]",
                " along x: block 2 writes element 128 of 'y' at splits.cu:LINE, and block 1 reads it",
            ),
            (
                "kernel: append, args: [y, 'x[0]']",
                " along x: blocks in different parts may touch y",
            ),
            ("kernel: scatter, args: [y, x]", " along x: blocks in different parts may touch y"),
            ("kernel: mixed_atomics, args: [y]", " along x: block 0 updates element 0 of 'y'"),
            ("kernel: calls, args: [y]", ": a function that is not inlined"),
            ("kernel: indirect, args: [x]", ": it follows a pointer that is none of its arguments"),
            ("kernel: nothing, cooperative: true", ": it is a cooperative launch"),
        ],
    )
    def test_a_launch_that_cannot_be_cut_is_refused(self, heddle, node, message):
        kernel = node.split()[1].rstrip(",")
        graph = heddle.graph(f"""
            state: {{y: "i32[256]", x: "i32[256]"}}
            kernels: {{{kernel}: {{file: splits.cu}}}}
            nodes:
              - {{split: 2, name: k, {node}, grid: 4, block: 64}}
        """)
        source = (heddle.folder / "splits.cu").read_text()
        line = source[: source.index("u[X + 64]")].count("\n") + 1
        expected = "g.yaml:5:13: error: node 'k' cannot be split" + message
        assert heddle("check", graph, status=2).stderr.startswith(
            expected.replace("LINE", str(line))
        )

    @pytest.mark.parametrize(("arch", "status"), [(80, 0), (75, 2)])
    def test_atomics_are_combined_only_if_the_code_for_each_gpu_allows(self, heddle, arch, status):
        graph = heddle.graph("""
            state: {y: "i32[257]"}
            kernels: {atomics_by_arch: {file: splits.cu}}
            nodes: [{kernel: atomics_by_arch, args: [y], grid: 4, block: 64, split: 2}]
        """)
        done = heddle("plan", graph, linked(heddle, f"arch: 90, arch: {arch}"), status=status)
        assert ("cannot be split along x" in done.stderr) == bool(status)

    @pytest.mark.parametrize("how", ["split: 4", "cost: 1ms"])
    def test_a_part_may_lie_in_what_its_data_keeps_it_from_reading(self, heddle, kind, how):
        graph = heddle.graph(f"""
            state: {{y: "i32[256]", count: {{type: i32, init: 9}}}}
            temps: {{t: "i32[256]"}}
            kernels: {{up_to: {{file: splits.cu}}}}
            nodes:
              - map: t[:20] = 5
              - {{kernel: up_to, args: [y, t, count], grid: 4, block: 64, {how}}}
        """)
        assert len(heddle.plan(graph, f"--devices={kind}:4")["nodes"]) == 5
        (y,) = heddle.compute(graph, {}, "y", f"--devices={kind}:4")
        assert list(y) == [5] * 9 + [0] * 247
        unwritten = heddle.graph((heddle.folder / graph).read_text()[10:].replace(":20", ":0"))
        assert "which nothing has written" in heddle("check", unwritten, status=2).stderr

    def test_a_fault_names_the_block_in_the_whole_grid(self, heddle):
        graph = heddle.graph("""
            state: {y: "i32[256]", x: "i32[256]"}
            kernels: {pick: {file: splits.cu}}
            nodes: [{name: k, kernel: pick, args: [y, x, 200], grid: 8, block: 32, split: 2}]
        """)
        for options in [[], ["-O0"]]:
            error = heddle("run", graph, "--devices=cpu:2", *options, status=(1, 3)).stderr
            assert "node 'k[1]' failed at splits.cu" in error
            assert "thread 8 of block 6 " in error

    def test_after_may_name_a_part(self, heddle):
        graph = heddle.graph("""
            state: {y: "i32[2]"}
            kernels: {nothing: {file: splits.cu}}
            nodes:
              - {name: k, kernel: nothing, grid: 4, block: 1, split: 2, cost: 2ms, device: 0}
              - {name: next, map: y = 1, after: "k[0]", device: 1}
        """)
        nodes = {node["name"]: node for node in heddle.plan(graph, "--devices=cpu:2")["nodes"]}
        assert nodes["k[0]"]["end_us"] <= nodes["next"]["start_us"] < nodes["k[1]"]["end_us"]

    def test_after_may_name_a_part_of_an_empty_launch(self, heddle):
        graph = heddle.graph("""
            outputs: {y: i32}
            kernels: {nothing: {file: splits.cu}}
            nodes: [{name: k, kernel: nothing, threads: 0, split: 2}, {map: y = 7, after: "k[1]"}]
        """)
        assert heddle.compute(graph, {}, "y", "--devices=cpu:2") == [7]

    def test_a_device_has_memory_only_under_its_planes_of_each_field(self, heddle, kind):
        graph = heddle.graph("""
            inputs: {x: &field "f32[3, 98, 208, 208]"}
            outputs: {y: *field}
            kernels: {planes: {file: splits.cu}}
            nodes: [{kernel: planes, args: [y, x, 208 * 208], grid: 96, block: 64, split: 4, cost: 9ms}]
        """)
        x = np.random.default_rng(1).random((2, 3, 98, 208, 208), dtype=np.float32)
        right = np.zeros_like(x)
        right[:, :, 1:-1, 0, :64] = x[:, ::-1, :-2, 0, :64] + x[:, :, 2:, 0, :64]
        devices = f"--devices={kind}:4"
        assert (
            min(own["peak_bytes"] for own in heddle.plan(graph, devices)["devices"]) < x.nbytes / 2
        )
        assert np.array_equal(heddle.compute(graph, {"x": x[0]}, "y", devices)[0], right[0])
        np.save(heddle.folder / "x.npy", x)
        heddle("stream", graph, devices, "--in=x=x.npy", "--out=y=y.npy", "--mode=spread")
        assert np.array_equal(np.load(heddle.folder / "y.npy"), right)

    def test_a_column_of_many_rows_is_sparse_too(self, heddle, kind):
        (heddle.folder / "k.cu").write_text(
            "__global__ void k(int *a, long n) { a[blockIdx.x * n + threadIdx.x] = blockIdx.x; }"
        )
        graph = heddle.graph("""
            params: {rows: 40}
            temps: {a: "i32[rows, 1 << 28]"}
            outputs: {y: i32}
            kernels: {k: {file: k.cu}}
            nodes:
              - {kernel: k, args: [a, 1 << 28], grid: rows, block: 32}
              - reduce: y = sum(a[:, 31])
        """)
        assert heddle.compute(graph, {}, "y", f"--devices={kind}:1") == [780]
        plan = heddle.plan(graph, "--set=rows=10000", on_eight(heddle))
        assert sum(own["peak_bytes"] for own in plan["devices"]) < 21 << 30

    def test_borders_follow_those_of_other_kinds_of_node(self, heddle):
        graph = heddle.graph("""
            state: {a: "f32[4096, 4096]", s: "f32[4096]"}
            nodes:
              - for: k in range(60)
                nodes:
                  - {map: "a[k:] = 2 * a[k:]", split: 8}
                  - {reduce: "s[k:] = max(a[k:], axis=1)", split: 8}
        """)
        dump = heddle("plan", graph, on_eight(heddle), "--dump-after=expand").stdout
        even = {str(k + p * (4096 - k) // 8) for k in range(60) for p in range(8)}
        assert set(re.findall(r"write a\[(\d+)", dump)) == even

    def test_borders_stay_while_a_view_shrinks(self, heddle):
        graph = heddle.graph("""
            inputs: {x: "i32[200, 200]"}
            outputs: {a: "i32[200, 200]"}
            nodes:
              - {copy: {from: x, to: a}, split: 4}
              - for: k in range(199)
                nodes: [{map: "a[k+1:, k:] = 3 * a[k+1:, k:] - a[k, k:]", split: 4, cost: 1ms}]
        """)
        right = np.random.default_rng(1).integers(-9, 9, (200, 200), dtype=np.int32)
        (a,) = heddle.compute(graph, {"x": right}, "a", "--devices=cpu:4")
        for k in range(199):
            right[k + 1 :, k:] = 3 * right[k + 1 :, k:] - right[k, k:]
        np.testing.assert_array_equal(a, right)
        dump = heddle("plan", graph, "--devices=cpu:4", "--dump-after=expand").stdout
        ends = [int(end) for end in re.findall(r"write a\[\d+:(\d+)", dump)][4:204]
        assert len(set(ends)) < 20  # Even parts would have 75.

    @pytest.mark.parametrize("axis", [0, 1, 2, -2])
    def test_built_in_nodes_are_cut_along_any_axis(self, heddle, devices, axis):
        graph = heddle.graph(f"""
            inputs: {{x: "i32[4, 5, 6]"}}
            outputs: {{y: &like "i32[4, 5, 6]", z: *like, a: "i32[5, 6]", b: "i32[4, 6]", c: "i32[4, 5]", d: i32}}
            x-cut: &cut {{split: {{parts: 3, axis: {axis}}}}}
            nodes:
              - {{map: "y = x + x[0, :, 1:2] + index()", <<: *cut}}
              - {{copy: {{from: y, to: z}}, <<: *cut}}
              - {{reduce: ["a = sum(z, axis=0)", "b = max(z, axis=1)", "c = sum(z, axis=2)", d = sum(z)], <<: *cut}}
        """)
        x = np.random.default_rng(2).integers(-99, 99, (4, 5, 6), dtype=np.int32)
        y = x + x[0, :, 1:2] + np.arange(120).reshape(x.shape)
        results = heddle.compute(graph, {"x": x}, list("zabcd"), f"--devices={devices}")
        for got, right in zip(results, [y, y.sum(0), y.max(1), y.sum(2), y.sum()], strict=True):
            np.testing.assert_array_equal(got, right)

    @pytest.mark.parametrize(
        ("node", "message"),
        [
            ("map: y = 1, split: {parts: 2, axis: 2}", "the axis of 'split'"),
            ("map: y = 1, split: {axis: 1}", "'split' needs 'parts'"),
            ("gemm: {a: x, b: x, c: y}, split: {parts: 2, axis: 1}", "only along its first axis"),
        ],
    )
    def test_a_bad_axis_is_refused(self, heddle, node, message):
        graph = heddle.graph(f'state: {{x: "f32[4, 4]", y: "f32[4, 4]"}}\nnodes: [{{{node}}}]')
        assert message in heddle("check", graph, status=2).stderr


class TestChosen:
    @pytest.mark.parametrize("name", PROGRAMS)
    def test_a_program_for_one_gpu_has_the_same_bits_on_several(self, heddle, kind, name):
        graph = program(heddle, name, 24 if name == "lattice" else 125, cost=", cost: 1ms")
        outputs = ["u", "norm"] if name == "jacobi" else ["u"]
        alone = heddle.compute(graph, {}, outputs, f"--devices={kind}:1")
        for count in [3, 8] if kind == "cpu" else [4]:
            devices = f"--devices={kind}:{count}"
            assert len({node["device"] for node in heddle.plan(graph, devices)["nodes"]}) == count
            shared = heddle.compute(graph, {}, outputs, devices)
            assert shared[0].tobytes() == alone[0].tobytes()
            np.testing.assert_allclose(shared[1:], alone[1:], rtol=1e-4)

    @pytest.mark.parametrize(
        ("name", "n"), [("smoothing", 32768), ("fdtd", 32768), ("jacobi", 32768), ("lattice", 768)]
    )
    def test_a_large_one_uses_all_devices_and_moves_only_halos(self, heddle, name, n):
        graph = program(heddle, name, n, rounds=50)
        alone, shared = heddle.plan(graph, "--devices=cpu"), heddle.plan(graph, on_eight(heddle))
        assert len({node["device"] for node in shared["nodes"]}) == 8
        assert alone["makespan_us"] > 7 * shared["makespan_us"]
        whole = alone["devices"][0]["peak_bytes"]
        assert max(transfer["bytes"] for transfer in shared["transfers"]) < whole / n
        assert max(device["peak_bytes"] for device in shared["devices"]) < 1.2 * whole / 8

    def test_small_work_stays_whole(self, heddle):
        plan = heddle.plan(program(heddle, "fdtd", 256), on_eight(heddle))
        assert [node["device"] for node in plan["nodes"]] == [plan["nodes"][0]["device"]] * 3

    @pytest.mark.parametrize("key", ["split: 1", "device: 0"])
    def test_a_node_may_forbid_it(self, heddle, key):
        graph = program(heddle, "smoothing", 32768, cost=", " + key)
        assert len(heddle.plan(graph, on_eight(heddle))["nodes"]) == 2

    def test_as_written_nothing_is_split(self, heddle):
        graph = program(heddle, "smoothing", 32768)
        assert len(heddle.plan(graph, on_eight(heddle), "-O0")["nodes"]) == 2

    def test_the_plan_says_why(self, heddle):
        graph = heddle.graph("""
            state: {x: "i32[1 << 26]", y: "i32[1 << 26]", a: "f32[16384, 16384]", s: f32, m: f32}
            kernels: {scatter: {file: splits.cu}}
            nodes:
              - {name: spread, kernel: scatter, args: [y, x], threads: 1 << 26}
              - {name: total, reduce: s = sum(x * 0.5f)}
              - repeat: 100
                nodes:
                  - {name: grow, map: a = a * 2}
                  - {name: peak, reduce: m = max(abs(a))}
                  - {name: edge, map: "a[:, 0] = m"}
        """)
        plan = heddle.plan(graph, on_eight(heddle))
        assert reasons(plan, "split") == {
            "grow": "it is faster on several devices",
            "peak": "it is faster on several devices",
            "edge": "its data is on several devices",
        }
        left = reasons(plan, "not split")
        assert left["spread"].startswith("blocks in different parts may touch y")
        assert "could change its last bits" in left["total"]

    def test_the_plan_does_not_advise_a_split_that_is_refused(self, heddle):
        graph = heddle.graph("""
            state: {y: "i32[256]"}
            kernels: {shift: {file: splits.cu}}
            nodes: [{kernel: shift, args: [y, 256], grid: 4, block: 64, cost: 1ms}]
        """)
        (advice,) = heddle.plan(graph, "--devices=cpu:2")["advice"]
        assert "Launch it on each part, in a 'for'" in advice["text"]

    def test_a_kernel_whose_arguments_are_at_the_limit_stays_whole(self, heddle):
        graph = heddle.graph(f"""
            state: {{y: "i32[256]"}}
            structs: {{Table: ["i32 values[8189]"]}}
            kernels: {{look_up: {{file: splits.cu, args: [out i32 y, Table table]}}}}
            nodes: [{{name: k, kernel: look_up, args: [y, values: {[0] * 8189}], grid: 4, block: 64, cost: 1ms}}]
        """)
        assert reasons(heddle.plan(graph, "--devices=cpu:2"), "not split") == {
            "k": "its arguments leave no room for those of a part"
        }

    def test_a_kernel_that_is_kept_on_one_device_stays_whole(self, heddle):
        (heddle.folder / "k.cu").write_text(
            "__device__ int count; __global__ void step() { count++; } __global__ void k() {}"
        )
        graph = heddle.graph("""
            state: {a: "f32[1 << 28]"}
            kernels: {step: {file: k.cu}, k: {file: k.cu}}
            nodes: [{name: k, kernel: k, grid: 4, block: 1, cost: 20us}, {map: a = a + 1}]
        """)
        assert reasons(heddle.plan(graph, "--devices=cpu:4"), "not split") == {
            "k": "a global variable keeps its module on one device"
        }

    def test_nodes_stay_whole_where_their_data_would_cost_more_to_move(self, heddle):
        graph = heddle.graph("""
            state: {a: {type: "f32[1 << 26]", device: 0}}
            nodes: [{name: grow, map: a = a * 2}]
        """)
        plan = heddle.plan(graph, f"--topology={heddle.root}/graphs/machines/no_peer_2.yaml")
        assert reasons(plan, "not split") == {"grow": "its parts would be no faster"}

    @pytest.mark.parametrize(("turns", "steps"), [(1, 257), (16, 100)])
    def test_elimination_is_not_cut_into_a_quadratic_number_of_regions(self, heddle, turns, steps):
        graph = heddle.graph(f"""
            state: {{a: "f32[16384, 16384]"}}
            x-step: &step {{map: "a[k+1:, k+1:] = a[k+1:, k+1:] - a[k, k+1:]"}}
            nodes: [{{for: i in range({turns}), nodes: [{{for: k in range({steps}), nodes: [*step]}}]}}]
        """)
        left = reasons(heddle.plan(graph, on_eight(heddle)), "not split")
        assert set(left.values()) == {"the graph has too many such nodes"}

    def test_short_nodes_that_follow_a_long_one_have_the_same_limit(self, heddle):
        graph = heddle.graph("""
            state: {u: "f32[1 << 16]", v: "f32[1 << 16]"}
            kernels: {smooth: {file: smooth.cu}}
            nodes:
              - {kernel: smooth, args: [u, "v[1:-1]", 65534], threads: 65534, cost: 1s}
              - {for: k in range(300), nodes: [{name: add, map: "v[k:] = v[k:] + 1"}]}
        """)
        plan = heddle.plan(graph, on_eight(heddle))
        assert list(reasons(plan, "split").values()) == ["it is faster on several devices"]

    def test_shares_follow_speed(self, heddle):
        (heddle.folder / "m.yaml").write_text("heddle_machine: 1\ndevices: [speed: 3, speed: 1]")
        plan = heddle.plan(program(heddle, "smoothing", 16384), "--topology=m.yaml")
        large, small = (device["peak_bytes"] for device in plan["devices"])
        assert large / small == pytest.approx(3, rel=0.01)

    def test_unequal_parts_share_a_cost_by_their_sizes(self, heddle):
        graph = program(heddle, "smoothing", 1024, rounds=1, cost=", cost: 8ms")
        plan = heddle.plan(graph, linked(heddle, "speed: 3, speed: 1"))
        assert [node["device"] for node in plan["nodes"]] == [0, 1, 0, 1]
        assert plan["makespan_us"] == pytest.approx(2 * 8000 / 4, rel=0.01)

    @pytest.mark.parametrize("options", [[], ["-O0"]])
    def test_what_fits_only_in_parts_is_split(self, heddle, options):
        (heddle.folder / "m.yaml").write_text(
            "heddle_machine: 1\ndevices: [memory: 3GiB, memory: 6GiB]"
        )
        plan = heddle.plan(program(heddle, "smoothing", 32768), "--topology=m.yaml", *options)
        assert set(reasons(plan, "split").values()) == {"the data does not fit otherwise"}

    def test_what_fits_only_whole_is_not_split(self, heddle):
        graph = heddle.graph("""
            state: {x: {type: "i32[1024]", init: index() % 4}, counts: "u32[1 << 18]"}
            kernels: {histogram: {file: splits.cu}}
            nodes: [{name: k, kernel: histogram, args: [x, counts], threads: 1024, cost: 10ms}]
        """)
        machine = linked(heddle, "memory: 1.5MiB, memory: 1.5MiB")
        assert reasons(heddle.plan(graph, machine), "not split") == {
            "k": "memory is too short for its parts to be faster"
        }
        (counts,) = heddle.compute(graph, {}, ["counts"], machine, "--devices=cpu")
        assert list(counts[:5]) == [256, 256, 256, 256, 0]

    @pytest.mark.parametrize(
        ("devices", "why"),
        [
            ("memory: 2GiB, memory: 1MiB", []),
            ("memory: 1MiB, memory: 700MiB, speed: 0.1", ["it is faster on several devices"]),
        ],
    )
    def test_in_little_memory_the_faster_of_the_plans_that_fit_is_kept(self, heddle, devices, why):
        plan = heddle.plan(program(heddle, "smoothing", 11000), linked(heddle, devices))
        assert list(reasons(plan, "split").values()) == 2 * why

    def test_parts_are_given_up_where_they_leave_no_room_for_all_slots(self, heddle):
        graph = heddle.graph("""
            inputs: {x: "i32[16384]"}
            outputs: {y: "i32[16384]"}
            kernels: {pick: {file: splits.cu}}
            nodes: [{kernel: pick, args: [y, x, -1], threads: 16384, cost: 1ms}]
        """)
        options = ["--devices=cpu", linked(heddle, "memory: 1GiB, memory: 128KiB")]
        assert reasons(heddle.plan(graph, *options), "split")
        x = np.arange(6 * 16384, dtype=np.int32).reshape(6, -1)
        np.save(heddle.folder / "x.npy", x)
        files = ["--in=x=x.npy", "--out=y=y.npy"]
        heddle("stream", graph, *options, *files, "--mode=spread", "--depth=4")
        np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), x)

    def test_a_profile_of_the_parts_is_used(self, heddle):
        graph = heddle.graph("""
            state: {u: "f32[1 << 23]", v: "f32[1 << 23]"}
            kernels: {smooth: {file: smooth.cu}}
            nodes: [{kernel: smooth, args: [u, "v[1:-1]", (1 << 23) - 2], threads: 1 << 23}]
        """)
        heddle("tune", graph, "--devices=cpu:2", "-o", "g.profile")
        done = heddle("plan", graph, "--devices=cpu:2", "--profile=g.profile")
        assert not done.stderr
        assert "it is faster on several devices" in done.stdout


KERNELS = ["fill", "own_pair", "own_corner", "own_sides", "own_byte", "own_atomic", "own_tile"]
FAR = ["within_block", "shifted", "stencil", "clamped", "from_row", "gathered"]
MAPS = ["{0} = 3 * {0} + {2}", "{0}[:, 5] = {2}[:, 5] + 9", "{0}[3, :] = {2}[3, :] + u32(index())"]


def random_program(seed):
    draw = random.Random(seed)
    rows, cols = draw.randint(12, 70), draw.randint(8, 90)
    width, height = draw.choice([(32, 8), (4, 4), (16, 1), (5, 3)])
    size = f"grid: [{-(-cols // width)}, {-(-rows // height)}], block: [{width}, {height}]"
    nodes = []
    for _ in range(draw.randint(2, 7)):
        out, source, other = (draw.choice("abc") for _ in range(3))
        if draw.random() < 0.3:
            nodes.append(f'{{map: "{draw.choice(MAPS).format(out, source, other)}"}}')
            continue
        kernel = draw.choice(KERNELS + FAR * (out not in (source, other)))
        args = f"[{out}, {source}, {other}, {rows}, {cols}, {draw.randint(0, 4)}]"
        nodes.append(f"{{kernel: {kernel}, args: {args}, {size}, cost: {draw.choice([1, 900])}us}}")
    state = [
        f'{x}: {{type: "u32[{rows}, {cols}]", init: u32(4e9 * rand({ord(x)}))}}' for x in "abc"
    ]
    return f"""
        state: {{{", ".join(state)}}}
        kernels: {{{", ".join(f"{name}: {{file: merges.cu}}" for name in KERNELS + FAR)}}}
        nodes: [{{repeat: {draw.randint(1, 3)}, nodes: [{", ".join(nodes)}]}}]
    """


@pytest.mark.parametrize("first_seed", range(0, 60, 10))
def test_random_programs_keep_the_bits_of_one_device(heddle, kind, first_seed):
    seen = Counter()
    for seed in range(first_seed, first_seed + 10):
        graph, devices = heddle.graph(random_program(seed)), f"--devices={kind}:{2 + seed % 3}"
        seen.update(reasons(heddle.plan(graph, devices), "split").values())
        alone = heddle.compute(graph, {}, "abc", f"--devices={kind}:1", "-O0", "--replays=2")
        shared = heddle.compute(graph, {}, "abc", devices, "--replays=2")
        np.testing.assert_array_equal(shared, alone, err_msg=f"seed {seed}")
    assert len(seen) == 2


@pytest.fixture
def gpu_count(heddle):
    heddle.require("auto")
    count = len(json.loads(heddle("topo", "--format=json").stdout)["devices"])
    return count if count > 1 else pytest.skip("only one GPU")


@pytest.mark.parametrize("capture", ["device", "whole"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_several_physical_gpus_give_the_bits_of_one(heddle, gpu_count, name, capture):
    graph = program(heddle, name, 128 if name == "lattice" else 2048, 20, ", cost: 1ms")
    assert len({node["device"] for node in heddle.plan(graph)["nodes"]}) == gpu_count
    alone = heddle.compute(graph, {}, "u", "--devices=0", "--replays=3")
    shared = heddle.compute(graph, {}, "u", "--replays=3", f"--capture={capture}")
    assert shared[0].tobytes() == alone[0].tobytes()
