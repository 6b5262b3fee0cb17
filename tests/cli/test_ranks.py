"""`heddle-mpi run` on one host."""

import json
import os
import signal
import struct
import subprocess
import time

import numpy as np
import pytest
import yaml
from streams import Run, contents, files

RANK = "${OMPI_COMM_WORLD_RANK-$PMI_RANK}"
# Small problems are worth spreading only over slow devices.
SLOW = "heddle_machine: 1\nhosts: {}\ndevices: [{}]\n"
GALLERY = {
    "jacobi": ({"n": 67, "test_every": 4}, ["u", "change", "sweeps"]),
    "conjugate_gradient": ({"n": 2001, "reach": 50}, ["x", "iterations"]),
    "cholesky": ({"n": 300}, ["l"]),
    "radar": ({"beams": 4, "pulses": 8, "samples": 256}, ["power", "detected", "detections"]),
    "image": ({"count": 4, "height": 60, "width": 90}, ["result", "histograms"]),
    "mlp": ({"batch": 9, "width": 40, "hidden": 150}, ["y"]),
    "periodic": ({"n": 13, "steps": 4}, ["u", "v", "mean_v"]),
    "fft3d": ({"nx": 10, "ny": 7, "nz": 12}, ["spectrum"]),
}
SMOOTH = """
params: {n: 4}
inputs:
  x: f32[n, 3]
outputs:
  y: f32[n, 3]
  total: f32
nodes:
  - {map: "y[1:-1] = x[:-2] + x[2:]", split: devices}
  - {reduce: total = sum(y), split: devices}
"""
SMOOTH_FILES = ["--in=x=x.npy", "--out=y=y.npy"]


def shell(script):
    """Runs a script on each rank, before the command."""
    return ["sh", "-c", script, "sh"]


def gallery_args(heddle, name):
    settings, outputs = GALLERY[name]
    graph = heddle.root / f"graphs/{name}.yaml"
    return graph, {}, outputs, "--replays=2", *(f"--set={k}={v}" for k, v in settings.items())


def bits(arrays):
    return [array.tobytes() for array in arrays]


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("name", GALLERY)
def test_cpu_ranks_give_the_bits_of_one_process(heddle, name, ranks):
    (heddle.folder / "m.yaml").write_text(SLOW.format(ranks, "{speed: 1e-5}, " * (4 // ranks)))
    args = *gallery_args(heddle, name), "--devices=cpu:4", "--topology=m.yaml"
    plan = heddle.plan(args[0], *args[4:])
    assert {node["device"] for node in plan["nodes"]} == {0, 1, 2, 3}
    assert bits(heddle.compute(*args, ranks=ranks)) == bits(heddle.compute(*args))


def random_graphs(heddle):
    """Those with a `while` and state, for four devices, each with the names of its results."""
    printer = heddle.root / "tests/support/print_random_graph"
    if not printer.exists():
        pytest.skip("the generator is not built")
    for seed in range(200):
        text = subprocess.check_output([printer, str(seed), "4"], text=True)
        graph = yaml.safe_load(text)
        if "while:" in text and graph["state"]:
            yield text, [*(graph["outputs"] or {}), *graph["state"]]


@pytest.mark.usefixtures("nvcc")
@pytest.mark.parametrize("ranks", [2, 4])
def test_cpu_ranks_give_the_bits_of_one_process_on_random_graphs(heddle, ranks):
    graphs = random_graphs(heddle)
    for _ in range(4):
        text, results = next(graphs)
        (heddle.folder / "g.yaml").write_text(text)
        args = "g.yaml", {}, results, "--replays=3", "--devices=cpu:4"
        assert bits(heddle.compute(*args, ranks=ranks)) == bits(heddle.compute(*args)), text


@pytest.mark.parametrize("messages", ["mpi", "nccl"])
@pytest.mark.parametrize("name", ["jacobi", "periodic", "fft3d", "conjugate_gradient"])
def test_two_ranks_on_a_gpu_give_the_bits_of_one_process(heddle, name, messages):
    heddle.require("0")
    # NCCL takes two ranks on one GPU only if it believes that they are on different hosts.
    heddle.env |= {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_RAS_ENABLE": "0"}
    apart = shell(f'NCCL_HOSTID=host{RANK} exec "$@"')
    (heddle.folder / "m.yaml").write_text(SLOW.format(2, "{speed: 1e-5}"))
    args = *gallery_args(heddle, name), "--topology=m.yaml"
    try:
        found = heddle.compute(
            *args, "--devices=0", f"--messages={messages}", ranks=2, prefix=apart
        )
    except AssertionError as failure:
        if "needs libnccl" in str(failure):
            pytest.skip("no NCCL")
        raise
    assert bits(found) == bits(heddle.compute(*args, "--devices=split:2"))


@pytest.fixture
def smoothed(heddle):
    heddle.graph(SMOOTH)
    x = np.random.default_rng(1).integers(100, size=(1001, 3)).astype("f4")
    np.save(heddle.folder / "x.npy", x)
    return np.pad(x[:-2] + x[2:], [(1, 1), (0, 0)])


@pytest.mark.parametrize("ranks", [1, 3])
def test_cpu_ranks_read_and_write_their_parts_and_one_reports(heddle, smoothed, ranks):
    done = heddle("run", "g.yaml", *SMOOTH_FILES, "--devices=cpu:3", ranks=ranks)
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), smoothed)
    assert done.stdout.count(f"total: f32 = {smoothed.sum():g}\n") == 1
    assert files(heddle) == ["g.yaml", "x.npy", "y.npy"]


def save_tensor(path, x):
    entry = {"dtype": "F32", "shape": x.shape, "data_offsets": [0, x.nbytes]}
    header = json.dumps({"x": entry}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + x.tobytes())


SAVERS = {
    "x.npy": np.save,
    "wide.npy": lambda path, x: np.save(path, x.astype(">f8")),
    "x.raw": lambda path, x: x.tofile(path),
    "x.safetensors": save_tensor,
    "columns.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "x.npz": lambda path, x: np.savez(path, x=x),
}


@pytest.mark.parametrize(("is_named", "axis"), [(False, 0), (True, 1)], ids=["in", "file"])
@pytest.mark.parametrize("name", SAVERS)
def test_a_cpu_rank_reads_only_its_part_where_the_format_allows(heddle, name, is_named, axis):
    x = np.random.default_rng(2).integers(100, size=(1024, 4096)).astype("f4")
    SAVERS[name](heddle.folder / name, x)
    heddle.graph(f"""
        inputs: {{x: {{type: "f32[1024, 4096]"{f", file: {name}" * is_named}}}}}
        outputs: {{y: "f32[1024, 4096]"}}
        nodes: [{{map: y = x + 1, split: {{parts: devices, axis: {axis}}}}}]
    """)
    counted = shell(f'"$@" && cat /proc/$$/io >"io.{RANK}"')
    args = [f"--in=x={name}"] * (not is_named)
    (y,) = heddle.compute("g.yaml", {}, ["y"], *args, "--devices=cpu:4", ranks=4, prefix=counted)
    np.testing.assert_array_equal(y, x + 1)
    read_bytes = [int(contents(heddle.folder / f"io.{rank}").split()[1]) for rank in range(4)]
    share = max(read_bytes) / (heddle.folder / name).stat().st_size
    assert (share < 0.5) == (name not in ("columns.npy", "x.npz")), share


@pytest.mark.usefixtures("smoothed")
def test_cpu_ranks_write_to_a_long_name_and_tell_of_rounding_on_any_rank(heddle):
    x = np.load(heddle.folder / "x.npy").astype("f8")
    x[-1, -1] = 0.1
    np.save(heddle.folder / "x.npy", x)
    name = 251 * "y" + ".npy"
    done = heddle("run", "g.yaml", "--in=x=x.npy", f"--out=y={name}", "--devices=cpu:2", ranks=2)
    assert done.stderr.count("were rounded to f32") == 1
    assert files(heddle) == ["g.yaml", "x.npy", name]
    heddle.graph(SMOOTH.replace("x: f32[n, 3]", 'x: {type: "f32[n, 3]", file: x.npy}'))
    done = heddle("run", "g.yaml", "--devices=cpu:2", ranks=2)
    assert done.stderr.count("values in 'x.npy' were rounded to f32") == 1


def test_cpu_ranks_may_have_copies_of_an_input_unless_they_differ(heddle, smoothed):
    x = np.load(heddle.folder / "x.npy")
    args = "run", "g.yaml", "--out=y=y.npy", "--devices=cpu:2"
    how = {"ranks": 2, "prefix": shell(f'exec "$@" --in=x=x{RANK}.npy')}
    np.save(heddle.folder / "x0.npy", x)
    np.save(heddle.folder / "x1.npy", x + 1)
    assert "differ in their file for 'x'" in heddle(*args, **how, status=2).stderr
    np.save(heddle.folder / "x1.npy", x)
    heddle(*args, **how)
    np.testing.assert_array_equal(np.load(heddle.folder / "y.npy"), smoothed)


@pytest.mark.usefixtures("smoothed")
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f'exec "$@" --out=total=t{RANK}.npy', "ranks 0 and 1 differ in their --in"),
        (f'exec "$@" --replays=1{RANK}', "ranks 0 and 1 differ in their --in"),
        (f'cd {RANK}; exec "$@"', "ranks 0 and 1 differ in their graph"),
        (f'[ {RANK} = 0 ] || set -- "$@" -O0; exec "$@"', "ranks 0 and 1 differ in their params"),
    ],
)
def test_cpu_ranks_that_differ_are_refused(heddle, script, cause):
    for rank, sign in enumerate("+-"):
        (heddle.folder / str(rank)).mkdir()
        text = "heddle: 1" + SMOOTH.replace("+", sign)
        (heddle.folder / f"{rank}/g.yaml").write_text(text)
    paths = [f"--in=x={heddle.folder}/x.npy", f"--out=y={heddle.folder}/y.npy"]
    how = {"ranks": 2, "prefix": shell(script), "status": (1, 2)}
    assert cause in heddle("run", "g.yaml", *paths, "--devices=cpu:2", **how).stderr
    assert "y.npy" not in files(heddle)


def test_a_fault_on_one_cpu_rank_ends_all_with_its_cause_and_keeps_the_old_output(heddle):
    heddle.graph("""
        inputs:
          table: {type: "f32[8]", init: 1}
          index: i32[100]
        outputs:
          y: f32[100]
          total: f32
        nodes:
          - {name: lookup, map: "y = table[index]", split: devices}
          - {reduce: total = sum(y), split: devices}
    """)
    np.save(heddle.folder / "index.npy", np.r_[np.zeros(99), 8].astype("i4"))
    (heddle.folder / "y.npy").write_text("old")
    args = "--in=index=index.npy", "--out=y=y.npy", "--devices=cpu:2"
    assert "lookup" in heddle("run", "g.yaml", *args, ranks=2, status=(1, 2, 3, 4)).stderr
    assert contents(heddle.folder / "y.npy") == b"old"
    assert files(heddle) == ["g.yaml", "index.npy", "y.npy"]


@pytest.mark.usefixtures("smoothed")
@pytest.mark.parametrize("victim", [0, 1])
def test_a_dead_cpu_rank_ends_the_job(heddle, victim):
    mpirun, binary = heddle.find_mpi()
    command = [mpirun, "-n", 2, *shell(f'echo $$ >"pid.{RANK}"; exec "$@"'), binary, "run"]
    job = Run(heddle, *command, "g.yaml", *SMOOTH_FILES, "--devices=cpu:2", "--replays=10000000")
    while not contents(heddle.folder / f"pid.{victim}") and job.poll() is None:
        time.sleep(0.05)
    time.sleep(1)
    os.kill(int(contents(heddle.folder / f"pid.{victim}")), signal.SIGKILL)
    job.finish(status=None)
    assert "y.npy" not in files(heddle)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f'cd {RANK}; exec "$@"', "differ in their graph, or in a file that it names"),
        (f'cd 0; exec "$@" --set=k=1{RANK} --set=k=1$((1 - {RANK}))', "differ in their params"),
        (f'cd {RANK}; exec "$@" --file=x.raw=../0/x.raw', "a folder that all ranks share"),
    ],
)
def test_cpu_ranks_with_other_weights_values_or_folders_are_refused(heddle, script, cause):
    for rank in "01":
        (heddle.folder / rank).mkdir()
        (heddle.folder / rank / "x.raw").write_text(2 * rank)
        (heddle.folder / rank / "g.yaml").write_text("""
            heddle: 1
            scalars: {k: {type: u8, init: 0}}
            inputs: {x: {type: "u8[2]", file: x.raw}}
            outputs: {y: "u8[2]"}
            nodes: [{map: y = x + k, split: devices}]
        """)
    how = {"ranks": 2, "prefix": shell(script), "status": 2}
    assert cause in heddle("run", "g.yaml", "--out=y=y.npy", "--devices=cpu:2", **how).stderr
    assert sorted(os.listdir(heddle.folder / "0")) == ["g.yaml", "x.raw"]


def test_a_cpu_rank_on_two_hosts_repeats_a_condition_on_peer_memory(heddle):
    graph = heddle.graph("""
        inputs: {k: {type: i32, init: 1, memory: peer, device: 1}}
        outputs: {y: i32}
        nodes: [{if: "k < 9", device: 2, nodes: [{map: y = 7}]}]
    """)
    (heddle.folder / "m.yaml").write_text(SLOW.format(4, "{}"))
    assert heddle.compute(graph, {}, ["y"], "--devices=cpu:4", "--topology=m.yaml", ranks=2) == [7]


def test_a_signal_while_cpu_ranks_write_leaves_no_part(heddle):
    heddle.graph("""
        outputs: {y: "u8[4000000, 2]"}
        nodes: [{map: "y[:, 0] = 1", device: 0}, {map: "y[:, 1] = 2", device: 1}]
    """)
    mpirun, binary = heddle.find_mpi()
    command = [mpirun, "-n", 2, *shell(f'echo $$ >"pid.{RANK}"; exec "$@"'), binary, "run"]
    job = Run(heddle, *command, "g.yaml", "--out=y=y.npy", "--devices=cpu:2")
    while not list(heddle.folder.glob(".*-1.part")) and job.poll() is None:  # 0 is the trial.
        time.sleep(0.01)
    time.sleep(0.05)
    os.kill(int(contents(heddle.folder / "pid.0")), signal.SIGTERM)
    job.finish(status=None)
    assert files(heddle) == ["g.yaml", "pid.0", "pid.1"]
