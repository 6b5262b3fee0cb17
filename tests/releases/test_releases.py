"""What was written for, or stored with, each release in tests/releases still works."""

import ctypes.util
import json
import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

ROOT = Path(__file__).parents[2]
RELEASES = ROOT / "tests/releases"
FIRST, SECOND = RELEASES / "0.1", RELEASES / "0.2"
TODAY = f"-I{ROOT}/engine/include"


@pytest.fixture(params=sorted(path.parent.name for path in RELEASES.glob("*/heddle.h")))
def release(request):
    return RELEASES / request.param


def cc(*args, source=None, compiler="gcc"):
    command = [compiler, "-std=c11", "-Wall", "-Werror", *map(str, args)]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def expect_results(heddle, graph, expected, *options):
    results = heddle.compute(graph, {}, expected, *options)
    for name, result in zip(expected, results, strict=True):
        np.testing.assert_allclose(result, expected[name], atol=1e-5, err_msg=name)


def prototypes(header):
    return re.findall(r"^HEDDLE_(?:API|CALL)[^;]*;", header, re.MULTILINE)


def test_its_programs_call_all_of_its_functions(release):
    header, tour = (release / "heddle.h").read_text(), (release / "tour.c").read_text()
    names = {re.search(r"(heddle_\w+)\(", line)[1] for line in prototypes(header)}
    assert len(names) > 80
    assert [name for name in names if name + "(" not in tour] == []


def test_its_programs_still_compile(release):
    cc("-fsyntax-only", TODAY, release / "tour.c", release / "plugin.c")


@pytest.mark.parametrize("program", sorted(RELEASES.glob("*/mpi.c")), ids=lambda p: p.parent.name)
def test_its_program_for_mpi_still_compiles(program):
    mpicc = shutil.which(os.environ.get("MPICC", "mpicc")) or pytest.skip("no MPI")
    cc("-fsyntax-only", TODAY, program, compiler=mpicc)


def test_its_compiled_programs_still_run(heddle, release):
    if not (release / "tour").exists():
        pytest.skip("the program is not built")
    shutil.copytree(release, heddle.folder, dirs_exist_ok=True)
    old = ["-include", release / "heddle.h", TODAY]
    cc("-shared", "-fPIC", *old, release / "plugin.c", "-o", heddle.folder / "plugin.so")
    subprocess.run([release / "tour"], cwd=heddle.folder, env=heddle.env, check=True)
    heddle("run", "external.yaml", "--devices=cpu:1", "--plugin", "plugin.so", "--out=y=y.npy")
    assert list(np.load(heddle.folder / "y.npy")) == [10, 11, 12]


def test_its_functions_keep_their_types(release):
    header = (release / "heddle.h").read_text()
    declared = prototypes(header) + re.findall(r"^typedef \w+ \(\*[^;]*;", header, re.MULTILINE)
    source = "#include <heddle/heddle.h>\n" + "\n".join(declared)
    cc("-fsyntax-only", TODAY, "-xc", "-", source=source)


def test_its_fields_and_constants_keep_their_places(release, tmp_path):
    """A struct with a `size` may grow, though not into its old padding, which need not be zeros."""
    header = (release / "heddle.h").read_text()
    today = "".join(path.read_text() for path in (ROOT / "engine/include/heddle").glob("*.h"))

    def structs(text):
        text = re.sub(r"//.*", "", text)
        found = re.findall(r"typedef struct (\w+) \{(.*?)\}", text, re.DOTALL)
        flat = [(name, re.sub(r"\(\*(\w+)\)\([^)]*\)", r"\1", body)) for name, body in found]
        return {name: re.findall(r"(\w+)(?:\[\w+\])?[,;]", body) for name, body in flat}

    def values(expressions, *options):
        lines = "".join(f'printf("%lld\\n", (long long)({each}));' for each in expressions)
        source = f"#include <heddle/heddle.h>\n#include <stdio.h>\nint main(void) {{{lines}}}"
        cc(*options, TODAY, "-xc", "-", "-o", tmp_path / "probe", source=source)
        printed = subprocess.run(tmp_path / "probe", capture_output=True, check=True).stdout
        return dict(zip(expressions, map(int, printed.split()), strict=True))

    old, new = structs(header), structs(today)
    kept = re.findall(r"(HEDDLE_\w+) = \d", header)
    macros = "MAX_RANK|ALIGNMENT|FOREVER|TOP|ALL_DEVICES|NO_STREAM|FORMAT_BYTES|MAX_HEADER_BYTES"
    kept += re.findall(rf"#define (HEDDLE_(?:{macros})) ", header)
    for name, members in old.items():
        kept += [f"offsetof({name}, {member})" for member in members]
        kept += [f"sizeof(({name} *)0)->{member}" for member in members]
        kept += [f"sizeof({name})"] * (members[0] != "size")
    added = {name: new[name][len(members) :] for name, members in old.items()}
    starts = {name: f"offsetof({name}, {more[0]})" for name, more in added.items() if more}
    then = values(kept + [f"sizeof({name})" for name in starts], "-include", release / "heddle.h")
    now = values(kept + list(starts.values()))
    assert len(kept) > 200
    assert {key: now[key] for key in kept} == {key: then[key] for key in kept}
    assert [name for name, start in starts.items() if now[start] < then[f"sizeof({name})"]] == []


def test_its_commands_keep_their_flags_and_fields(heddle, release):
    run_commands = runpy.run_path(RELEASES / "freeze.py")["run_commands"]
    has_zeromq = bool(ctypes.util.find_library("zmq"))
    found = run_commands(heddle.binary, release, heddle.folder, heddle.env, has_zeromq)
    for command, fields in json.loads((release / "fields.json").read_text()).items():
        if found[command] is not None:
            assert set(fields) - found[command] == set(), command
    if None in found.values():
        pytest.skip("no libzmq for some commands; the others passed")


def test_its_profiles_still_give_their_times(heddle, release):
    profiles = sorted(release.glob("*.profile"))
    assert profiles
    for profile in profiles:
        (device,) = yaml.safe_load(profile.read_text())["devices"]
        machine = {key: device[key] for key in ("name", "sm_count")}
        (heddle.folder / "m.yaml").write_text(f"heddle_machine: 1\ndevices: [{machine}]")
        options = ["--topology=m.yaml", "--profile", profile, "--format=json"]
        done = heddle("plan", release / "affine.yaml", *options)
        (node,) = json.loads(done.stdout)["nodes"]
        number, unit = re.fullmatch(r"([\d.]+)(.s)", device["tasks"][0]["time"]).groups()
        stored_us = float(number) / {"ns": 1000, "us": 1}[unit]
        assert node["end_us"] - node["start_us"] == pytest.approx(stored_us, abs=0.002)
        assert done.stderr == ""


# ---- The files of release 0.1 keep their meaning


def test_the_first_graph_of_builtins(heddle, devices):
    ramp, matrix = np.arange(8.0), np.repeat([[1.0], [2.0]], 8, axis=1)
    expected = {
        "scaled": 2 * ramp,
        "moved": 2 * ramp,
        "total": (matrix * ramp).sum(),
        "peaks": [7, 14],
        "least": ord("a"),
        "gram": 2 * matrix @ matrix.T + 1,
        "outer": matrix.T @ (matrix * ramp),
        "spectrum": np.fft.rfft(ramp),
        "back": ramp,
        "doubled": 32,
        "sign": 1,
        "count": 6,
        # As that release drew them.
        "noise": [0.9545971, 0.7501522, 0.1141773, 0.08565784],
    }
    expect_results(heddle, FIRST / "builtins.yaml", expected, "--devices", devices, "--replays=2")


def test_the_first_graph_of_kernels_compiles(heddle, nvcc):
    assert heddle("check", FIRST / "kernels.yaml").stderr == ""


def test_the_first_graph_of_kernels(heddle, device):
    options = ["--devices", device]
    y, blocks = heddle.compute(FIRST / "kernels.yaml", {}, ["y", "blocks"], *options)
    assert (list(y), list(blocks)) == (list(3 * np.arange(64) + 0.5), [4, 3])


def test_the_first_machine_file(heddle):
    shown = json.loads(heddle("topo", "--topology", FIRST / "machine.yaml", "--format=json").stdout)
    keys = ["name", "speed", "sm_count", "arch", "memory_bytes", "numa", "host_bytes_per_second"]
    assert [[device[key] for key in keys] for device in shown["devices"]] == [
        ["big", 1, 132, 90, 80 << 30, 0, 50e9],
        ["half", 0.5, 66, 90, 24e9, 1, 25e9],
        ["cpu", 1, 132, 90, None, None, 25e9],
    ]
    keys = ["between", "medium", "bytes_per_second", "latency_us"]
    assert [[link[key] for key in keys] for link in shown["links"]] == [
        [[0, 1], "switch", 90e9, 1.5],
        [[0, 2], "pcie", 22e9, 2.5],
        [[1, 2], "pcie", 22e9, 2.5],
    ]


# ---- The files of release 0.2 keep their meaning


def test_the_second_graph_of_views(heddle, devices):
    m, pos = (7 * np.arange(24.0).reshape(4, 6) + 3) % 11, 3
    first, cube = m[0], m.reshape(4, -1, 2)
    window, cache = np.zeros(6), np.zeros((6, 4))
    window[pos : pos + 2], cache[pos] = first[pos - 1 : pos + 1], m[:, pos]
    cache[::5, 0] = 7
    reduced = [m[:, 0].prod(), first[: pos + 1].mean(), 1, 0, first[:3].sum(), m.argmax()]
    expected = {
        "stepped": m[::-2, 1::2],
        "outer": np.outer(m[:, 0], first),
        "turned": cube.transpose(2, 0, 1),
        "rolled": np.roll(m, 2, axis=1) - np.roll(first, -1),
        "gathered": m[[2, 1, 0]],
        "picked": m[3] + first.max(),
        "reversed": np.arange(6)[::-1],
        "window": window,
        "cache": cache,
        "gram": m.T @ m,
        "spectrum": np.fft.rfft(m[:, -1]),
        "figures": [*reduced, (first[0] + first[pos]) / 2, 24, 3],
        "places": [m.argmin(axis=1), m.argmax(axis=1)],
        "peaks": cube.max(axis=(0, 2), keepdims=True),
        "unit": m / np.linalg.norm(m, axis=1, keepdims=True),
        "updated": ((1 + first) * 4 - 1) / 2,
    }
    options = ["--devices", devices, f"--set=pos={pos}", "--replays=2"]
    expect_results(heddle, SECOND / "views.yaml", expected, *options)


def test_the_second_graph_of_calls(heddle, devices):
    def step(src, rate, heat):
        return src + rate * (np.roll(src, 1) + np.roll(src, -1) - 2 * src) + heat

    u = 64 * np.eye(8)[0]
    for _ in range(3):
        u = step(u, 0.125, 1)
    a, b, c, p, q = 0, 1, 0, np.array([1, 2]), None
    while b < 30:
        a, b, c, p, q = b, a + b, a, p + 1, p
    expected = {"u": u, "v": step(u, 0.25, 0), "a": a, "b": b, "c": c, "p": p * [1, 16], "q": q}
    expect_results(heddle, SECOND / "calls.yaml", expected, "--devices", devices, "--replays=2")


def test_the_second_graph_of_arrays(heddle, devices):
    expect_results(
        heddle, SECOND / "arrays.yaml", {"y": [[11, 22], [13, 24]]}, "--devices", devices
    )


def test_the_second_graph_of_kernels(heddle, devices, nvcc):
    x, z, rows = np.arange(64), np.zeros(64), np.zeros((4, 8))
    z[8:12], rows[2] = [1, 2, 3, 4], 2 * np.roll(x[:8], 1)
    expected = {"y": x.max() * x[3] * x, "z": z, "rows": rows, "blocks": [67, 67, 67, 0]}
    expect_results(heddle, SECOND / "kernels.yaml", expected, "--devices", devices)


@pytest.mark.parametrize(
    ("file", "hosts", "pairs", "network"),
    [
        ("machine.yaml", [0, 0, 0, 1, 1], [[0, 1], [0, 2], [1, 2]], [40e9, 12]),
        (
            "hosts.yaml",
            [device // 2 for device in range(34)],
            [[device, device + 1] for device in range(0, 34, 2)],
            [10e9, 25],
        ),
    ],
)
def test_the_second_machine_files(heddle, file, hosts, pairs, network):
    shown = json.loads(heddle("topo", "--topology", SECOND / file, "--format=json").stdout)
    assert [device["host"] for device in shown["devices"]] == hosts
    assert [link["between"] for link in shown["links"]] == pairs
    assert [shown["network"][key] for key in ("bytes_per_second", "latency_us")] == network
