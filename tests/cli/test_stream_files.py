"""No stream loses a file or its kept items, or mixes two runs."""

import fcntl
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from streams import (
    AFFINE,
    FILES,
    SUM,
    begin,
    contents,
    files,
    load,
    prepare_naps,
    save_items,
    stream,
)

TWO = """
scalars: {gain: {type: u32, init: 2}}
inputs: {x: "u32[4]"}
outputs: {a: "u32[4]", b: "u32[4]"}
nodes: [{map: a = x}, {map: b = x * gain}]
"""
X = np.arange(40, dtype=np.uint32).reshape(10, 4)
A = ["--in=x=-", "--out=a=a.npy", "--out=b=b.npy"]
B = ["--in=x=-", "--out=a=other.npy", "--out=b=b.npy", "--set=gain=100"]


def stop_after_five(heddle, *args):
    """The pipe ends in the middle of the sixth item."""
    stream(heddle, *args, data=X.tobytes()[:84], status=1)


@pytest.mark.parametrize("other", [B, ["--in=x=-", "--out=b=b.npy"]])
def test_a_stopped_run_keeps_each_of_its_outputs_from_another(heddle, other):
    heddle.graph(TWO)
    stop_after_five(heddle, *A)
    before = files(heddle)
    assert "'b.npy.resume' was left by" in stream(heddle, *other, "--resume", status=2)[1]
    assert files(heddle) == before
    assert stream(heddle, *A, "--resume", data=X.tobytes())[0]["resumed"] == 5
    np.testing.assert_array_equal(load(heddle, "b.npy"), 2 * X)


def test_a_run_whose_part_another_has_taken_is_not_resumed(heddle):
    heddle.graph(TWO)
    stop_after_five(heddle, *A)
    stop_after_five(heddle, *B, "--restart")
    stream(heddle, *A, "--resume", data=X.tobytes(), status=2)
    stream(heddle, *B, "--resume", data=X.tobytes())
    np.testing.assert_array_equal(load(heddle, "b.npy"), 100 * X)
    assert "missing" in stream(heddle, *A, "--resume", data=X.tobytes(), status=2)[1]


@pytest.mark.parametrize("change", ["one byte", "other data", "items swapped", "files swapped"])
def test_a_part_that_has_changed_is_not_resumed(heddle, change):
    heddle.graph(TWO)
    stop_after_five(heddle, *A)
    parts = [heddle.folder / name for name in ["a.npy.part", "b.npy.part"]]
    a, b = map(contents, parts)
    changed = {
        "one byte": [a, b[:-1] + b"x"],
        "other data": [bytes(range(256)) * 4, b],
        "items swapped": [a[:-32] + a[-16:] + a[-32:-16], b],
        "files swapped": [b, a],
    }
    for part, data in zip(parts, changed[change], strict=True):
        part.write_bytes(data)
    assert "has changed" in stream(heddle, *A, "--resume", data=X.tobytes(), status=2)[1]
    for part, data in zip(parts, [a, b], strict=True):
        part.write_bytes(data)
    assert stream(heddle, *A, "--resume", data=X.tobytes())[0]["resumed"] == 5
    np.testing.assert_array_equal(load(heddle, "b.npy"), 2 * X)


@pytest.mark.parametrize("change", ["header", "value", "size"])
def test_a_complete_part_of_state_that_has_changed_is_not_resumed(heddle, strace, change):
    heddle.graph(SUM)
    save_items(heddle, 10, dtype=np.float32)
    args = ["--in=x=x.npy", "--out=y=y.npy", "--out=total=t.npy"]
    inject = [*strace, "-o", os.devnull, "-e", "inject=/rename:when=1:signal=KILL"]
    heddle("stream", "g.yaml", "--devices=cpu:1", *args, prefix=inject, status=-signal.SIGKILL)
    part = heddle.folder / "t.npy.part"
    old = contents(part)
    changed = {"header": old.replace(b"f4", b"i4"), "value": old[:-1] + b"x", "size": old + b"x"}
    part.write_bytes(changed[change])
    assert "has changed" in stream(heddle, *args, "--resume", status=2)[1]


def test_each_output_has_its_own_lock(heddle):
    heddle.graph(TWO)
    first = begin(heddle, *A)
    first.wait_until((heddle.folder / "b.npy.part").exists)
    assert "another run is writing" in stream(heddle, *B, "--restart", status=2)[1]
    first.finish(data=X.tobytes())
    np.testing.assert_array_equal(load(heddle, "b.npy"), 2 * X)
    assert files(heddle) == ["a.npy", "b.npy", "g.yaml"]


def test_kept_items_are_discarded_only_with_restart(heddle):
    heddle.graph(TWO)
    stop_after_five(heddle, *A)
    kept = contents(heddle.folder / "a.npy.part")
    assert "--resume, or discard them with --restart" in stream(heddle, *A, status=2)[1]
    assert "not both" in stream(heddle, *A, "--resume", "--restart", status=2)[1]
    assert contents(heddle.folder / "a.npy.part") == kept
    assert stream(heddle, *A, "--restart", data=X[::-1].tobytes())[0]["resumed"] == 0
    np.testing.assert_array_equal(load(heddle, "a.npy"), X[::-1])


@pytest.mark.parametrize("name", ["b.npy.part", "b.npy.resume"])
@pytest.mark.parametrize("flag", ["--resume", "--restart", "--json"])
def test_a_file_that_no_stream_made_is_left_alone(heddle, name, flag):
    heddle.graph(TWO)
    (heddle.folder / name).write_text("mine")
    assert f"'{name}' is in the way" in stream(heddle, *A, flag, status=2)[1]
    assert files(heddle) == [name, "g.yaml"]
    assert contents(heddle.folder / name) == b"mine"


@pytest.mark.parametrize("flag", ["--resume", "--restart", "--json"])
def test_an_empty_record_vouches_for_no_part(heddle, flag):
    heddle.graph(TWO)
    (heddle.folder / "b.npy.part").write_text("mine")
    (heddle.folder / "b.npy.resume").touch()
    assert "'b.npy.part' is in the way" in stream(heddle, *A, flag, data=X.tobytes(), status=2)[1]
    assert contents(heddle.folder / "b.npy.part") == b"mine"


@pytest.mark.parametrize("sync", [1, 2, 3, 4])
def test_a_kill_while_records_are_emptied_leaves_no_part_in_the_way(heddle, strace, sync):
    heddle.graph(TWO)
    stop_after_five(heddle, *A)
    np.save(heddle.folder / "x.npy", X)
    args = ["--in=x=x.npy", *A[1:], "--restart"]
    inject = [*strace, "-o", os.devnull, "-e", f"inject=fdatasync:signal=KILL:when={sync}"]
    heddle("stream", "g.yaml", "--devices=cpu:1", *args, prefix=inject, status=-signal.SIGKILL)
    stream(heddle, *args)
    np.testing.assert_array_equal(load(heddle, "b.npy"), 2 * X)


def test_what_another_release_has_kept_is_not_discarded_unasked(heddle):
    heddle.graph(TWO)
    (heddle.folder / "a.npy.resume").write_bytes(b"heddle resume 1\n" + bytes(2000))
    assert "another release" in stream(heddle, *A, "--resume", status=2)[1]
    stream(heddle, *A, "--restart", data=X.tobytes())


def test_an_update_in_place_takes_the_whole_file(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 20)
    args = ["--in=x=x.npy", "--out=y=x.npy"]
    for items in ["0:10", "10:"]:
        assert "would lose" in stream(heddle, *args, f"--items={items}", status=2)[1]
    stream(heddle, *args, "--items=0:20")
    np.testing.assert_array_equal(load(heddle, "x.npy"), 3 * x + 1)


@pytest.mark.parametrize("source", ["-", "empty.raw"])
def test_an_empty_input_does_not_replace_a_good_file(heddle, source):
    heddle.graph(AFFINE)
    (heddle.folder / "empty.raw").touch()
    stream(heddle, f"--in=x={source}", "--out=y=y.npy")
    assert load(heddle).shape == (0, 4)
    y = save_items(heddle, 3, name="y.npy")
    assert "has no items" in stream(heddle, f"--in=x={source}", "--out=y=y.npy", status=1)[1]
    np.testing.assert_array_equal(load(heddle), y)
    assert files(heddle) == ["empty.raw", "g.yaml", "y.npy"]


def test_an_input_that_changes_during_the_run_is_an_error(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 10)
    before = (heddle.folder / "x.npy").stat()
    process = begin(heddle, *FILES, "--in=w=-")
    process.wait_until((heddle.folder / "y.npy.part").exists)
    with open(heddle.folder / "x.npy", "r+b") as in_place:  # Never shorter, as it is being read.
        np.save(in_place, x + 1)
    os.utime(heddle.folder / "x.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "'x.npy' has changed during the run" in process.finish(1, X.tobytes())[1]
    assert files(heddle) == ["g.yaml", "x.npy"]


def test_another_file_of_the_same_size_and_time_is_not_resumed(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 100000)
    np.save(heddle.folder / "twin.npy", np.where(np.arange(100000)[:, None] == 500, 0, x))
    np.save(heddle.folder / "other.npy", x + 1)
    for name in ["x.npy", "twin.npy", "other.npy"]:
        os.utime(heddle.folder / name, (1, 1))
    args = ["--in=w=-", "--out=y=y.npy", "--resume", "--items=0:10"]
    stop_after_five(heddle, "--in=x=x.npy", *args)
    assert "input 'x' is not" in stream(heddle, "--in=x=twin.npy", *args, status=2)[1]
    shutil.copy2(heddle.folder / "x.npy", heddle.folder / "twin.npy")
    shutil.copy2(heddle.folder / "other.npy", heddle.folder / "x.npy")
    assert "input 'x' is not" in stream(heddle, "--in=x=x.npy", *args, status=2)[1]
    shutil.copy2(heddle.folder / "twin.npy", heddle.folder / "x.npy")
    (heddle.folder / "x.npy").rename(heddle.folder / "moved.npy")
    assert stream(heddle, "--in=x=moved.npy", *args, data=X.tobytes())[0]["resumed"] == 5


INCLUDES = [
    ('#include "inc/k.h"', ""),
    ('#define H "inc/k.h"\n#include H', ""),
    ("#include H", "defines: {H: <inc/k.h>}"),
    ('#include "k.h"', "include: inc"),
    ('#include "k.h"', "options: -Iinc"),
    ('#include "k.h"', "options: --include-path=inc"),
    ("", "options: --pre-include=inc/k.h"),
]
# Nothing but compiling finds these.
PASTED = ("#define S(x) #x\n#define T(x) S(x)\n#define K k\n#include T(inc/K.h)", "")
BY_ENVIRONMENT = ("#include <k.h>", "")


@pytest.mark.parametrize(
    ("include", "has_nvcc"),
    [*((each, False) for each in [*INCLUDES, PASTED]), (PASTED, True), (BY_ENVIRONMENT, True)],
    ids=range(len(INCLUDES) + 3),
)
def test_an_edit_to_any_header_is_noticed(heddle, nvcc, include, has_nvcc):
    heddle.env |= {"CUDACXX": nvcc if has_nvcc else "/none", "CPATH": str(heddle.folder / "inc")}
    heddle.graph(AFFINE + f"kernels: {{kernel: {{file: k.cu, args: [out i32 y], {include[1]}}}}}")
    (heddle.folder / "k.cu").write_text(include[0] + "\n__global__ void kernel(int *y) { *y = V; }")
    header = heddle.folder / "inc/k.h"
    header.parent.mkdir()
    header.write_text("#define V 1")
    args = ["--in=x=-", "--out=y=y.npy", "--resume"]
    stop_after_five(heddle, *args)
    header.write_text("#define V 2")
    assert "a file that it names" in stream(heddle, *args, data=X.tobytes(), status=2)[1]
    header.write_text("#define V 1")
    assert stream(heddle, *args, data=X.tobytes())[0]["resumed"] == 5


@pytest.mark.parametrize("include", INCLUDES, ids=range(len(INCLUDES)))
def test_a_profile_notices_it_too(heddle, include):
    prepare_naps(
        heddle,
        1,
        f"""
        inputs: {{x: u32}}
        outputs: {{y: u32}}
        kernels: {{nap: {{file: k.cu, args: [in u32 x, out u32 y], {include[1]}}}}}
        nodes: [{{kernel: nap, args: [x, y], threads: 1}}]
    """,
    )
    (heddle.folder / "k.cu").write_text(include[0])
    (heddle.folder / "inc").mkdir()
    (heddle.folder / "inc/k.h").write_text("#define V 1")
    args = ["g.yaml", "--devices=cpu:1", "--plugin=./nap.so"]
    heddle("tune", *args, "-o", "times")
    assert not heddle("check", *args, "--profile=times").stderr
    (heddle.folder / "inc/k.h").write_text("#define V 2")
    assert "tune again" in heddle("check", *args, "--profile=times").stderr


def test_the_record_is_for_its_owner_alone(heddle):
    heddle.graph(SUM)
    stream(heddle, "--in=x=-", "--out=y=y.npy", data=bytes(84), status=1, umask=0)
    assert (heddle.folder / "y.npy.resume").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "call",
    [
        "/rename:when=1",
        "/rename:when=2",
        "/rename:when=3",
        "/unlink:when=4",
        "/unlink:when=7",
        "/unlink:when=9",
    ],
)
def test_a_kill_among_the_last_renames_is_resumed(heddle, strace, call):
    heddle.graph(SUM.replace("outputs:", "outputs:\n  z: f32"))
    sums = np.cumsum(save_items(heddle, 10, dtype=np.float32), axis=0)
    np.save(heddle.folder / "t.npy", np.zeros(4, "f4"))
    args = [
        "--in=x=x.npy",
        "--out=y=x.npy",
        "--out=z=z.npy",
        "--in=total=t.npy",
        "--out=total=t.npy",
    ]
    inject = [*strace, "-o", os.devnull, "-e", f"inject={call}:signal=KILL"]
    heddle("stream", "g.yaml", "--devices=cpu:1", *args, prefix=inject, status=-signal.SIGKILL)
    stream(heddle, *args, status=2)
    assert stream(heddle, *args, "--resume")[0]["items"] == 0
    np.testing.assert_array_equal(load(heddle, "x.npy"), sums)
    np.testing.assert_array_equal(load(heddle, "t.npy"), sums[-1])
    assert files(heddle) == ["g.yaml", "t.npy", "x.npy", "z.npy"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
@pytest.mark.parametrize("name", ["y", "s"])
def test_a_stalled_pipe_does_not_outlast_a_signal(heddle, number, name):
    heddle.graph('outputs: {y: "f32[1000000]"}\nstate: {s: "f32[1000000]"}\nnodes: [map: y = 1]')
    process = begin(heddle, "--items=0:3", f"--out={name}=-", stdin=subprocess.DEVNULL, bufsize=0)
    process.stdout.read(1)
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    process.communicate()


def test_a_signal_before_the_first_item_leaves_nothing(heddle):
    heddle.graph(TWO)
    process = begin(heddle, *A)
    process.wait_until((heddle.folder / "b.npy.part").exists)
    process.terminate()
    process.wait(60)
    process.finish(128 + signal.SIGTERM)
    assert files(heddle) == ["g.yaml"]


def test_a_kill_after_a_hard_linked_update_is_resumed(heddle, strace):
    heddle.graph(SUM)
    sums = np.cumsum(save_items(heddle, 10, dtype=np.float32), axis=0)
    np.save(heddle.folder / "t.npy", np.zeros(4, "f4"))
    os.link(heddle.folder / "t.npy", heddle.folder / "other.npy")
    args = ["--in=x=x.npy", "--in=total=t.npy", "--out=total=t.npy"]
    inject = [*strace, "-o", os.devnull, "-e", "inject=ftruncate:signal=KILL", "-P", "t.npy"]
    heddle("stream", "g.yaml", "--devices=cpu:1", *args, prefix=inject, status=-signal.SIGKILL)
    stream(heddle, *args, "--resume")
    np.testing.assert_array_equal(load(heddle, "other.npy"), sums[-1])


def test_the_state_cannot_replace_a_file_of_items(heddle):
    heddle.graph(SUM)
    items = save_items(heddle, 10, dtype=np.float32)
    stream(heddle, "--in=x=x.npy", "--out=total=x.npy", status=2)
    np.testing.assert_array_equal(load(heddle, "x.npy"), items)


def test_a_stalled_stderr_does_not_outlast_a_signal(heddle):
    heddle.graph("outputs: {y: f32}\nnodes: [map: y = 1]")
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    process = begin(heddle, "--items=0:1000000000", "--out=y=y.raw", stderr=writer)
    while not (heddle.folder / "y.raw.part").exists():
        assert process.poll() is None
    process.terminate()
    try:
        assert process.wait(60) == 128 + signal.SIGTERM
    finally:
        process.kill()
    os.close(reader)
    os.close(writer)
