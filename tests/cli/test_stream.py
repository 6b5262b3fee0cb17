"""`heddle stream`, against NumPy."""

import json
import os
import pty
import random
import re
import resource
import signal
import time

import numpy as np
import pytest
from streams import (
    AFFINE,
    FILES,
    NAP,
    SUM,
    Run,
    begin,
    contents,
    files,
    load,
    prepare_naps,
    save_items,
    stream,
)


@pytest.mark.parametrize("mode", ["auto", "spread"])
def test_items_come_out_in_order(heddle, devices, mode):
    heddle.graph(AFFINE)
    x, w = save_items(heddle, 300, 1001), np.arange(1001)
    np.save(heddle.folder / "w.npy", w)
    report, _ = stream(heddle, *FILES, "--in=w=w.npy", "--devices", devices, "--mode", mode)
    np.testing.assert_array_equal(load(heddle), w.astype(np.uint32) * x + 1, strict=True)
    assert files(heddle) == ["g.yaml", "w.npy", "x.npy", "y.npy"]
    assert report["mode"] == {"auto": "replicate"}.get(mode, mode)
    assert report["replays"] == report["ranks"][0]["items"] == 300 and report["complete"]
    assert sum(device["share"] for device in report["devices"]) == pytest.approx(1)
    assert 0 < report["replay_us"]["min"] <= report["replay_us"]["median"]


def test_a_running_sum_has_the_same_bits_at_every_depth(heddle, devices):
    heddle.graph(SUM)
    sums = np.cumsum(save_items(heddle, 100, 300, np.float32), axis=0)
    for depth in range(1, 5):
        args = ["--devices", devices, "--depth", depth, "--out=total=total.npy"]
        assert stream(heddle, *FILES, *args)[0]["depth"] == depth
        np.testing.assert_array_equal(load(heddle), sums)
        np.testing.assert_array_equal(load(heddle, "total.npy"), sums[-1])


def test_slices_make_the_whole_and_can_hand_state_on(heddle):
    heddle.graph(SUM)
    sums = np.cumsum(save_items(heddle, 20, dtype=np.float32), axis=0)
    stream(heddle, *FILES, "--items=:7", "--out=total=t.npy")
    np.testing.assert_array_equal(load(heddle), sums[:7])
    stream(heddle, *FILES, "--items=7:", "--in=total=t.npy")
    np.testing.assert_array_equal(load(heddle), sums[7:])
    stream(heddle, *FILES, "--items=20:20")
    assert load(heddle).shape == (0, 4)


def test_a_graph_with_no_input_takes_its_count_from_items(heddle):
    heddle.graph("outputs: {y: bf16}\nstate: {n: i32}\nnodes: [{map: [n = n + 1, y = n]}]")
    stream(heddle, "--out=y=y.npy", "--items=0:5")
    np.testing.assert_array_equal(load(heddle), np.arange(1, 6, dtype=np.float32), strict=True)


@pytest.mark.parametrize(("dtype", "order"), [(">u4", "C"), ("f8", "C"), ("i8", "F")])
def test_files_of_other_types_and_orders(heddle, dtype, order):
    heddle.graph('inputs: {x: "u32[3, 5]"}\noutputs: {y: "u32[3, 5]"}\nnodes: [{map: y = x}]')
    x = np.arange(7 * 15).reshape(7, 3, 5)
    np.save(heddle.folder / "x.npy", x.astype(dtype, order=order))
    stream(heddle, *FILES, "--items=2:")
    np.testing.assert_array_equal(load(heddle), x[2:])


def test_raw_files_hold_items_or_one_value_for_all(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 9)
    x.tofile(heddle.folder / "x.raw")
    x[0].tofile(heddle.folder / "w.raw")
    stream(heddle, "--in=x=x.raw", "--in=w=w.raw", "--out=y=y.raw")
    assert contents(heddle.folder / "y.raw") == (x * x[0] + 1).tobytes()
    stream(heddle, "--in=x=w.raw", "--out=y=y.raw")
    assert contents(heddle.folder / "y.raw") == (3 * x[0] + 1).tobytes()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("inputs: {x: u32}\noutputs: {y: u32}\nnodes: [{map: y = x, device: 1}]", "device 1"),
        ('inputs: {x: u32}\noutputs: {y: "u32[devices]"}\nnodes: [{map: y = x}]', "shape of 'y'"),
    ],
)
def test_a_graph_that_needs_its_devices_is_spread(heddle, text, reason):
    heddle.graph(text)
    np.save(heddle.folder / "x.npy", np.arange(5))
    report, _ = stream(heddle, *FILES)
    assert report["mode"] == "spread" and reason in report["reason"]
    np.testing.assert_array_equal(load(heddle).reshape(5, -1)[:, -1], np.arange(5))
    assert reason in stream(heddle, *FILES, "--mode=replicate", status=2)[1]


def test_a_variable_of_a_kernel_is_state(heddle):
    heddle.graph("""
        outputs: {y: i32}
        kernels:
          count:
            args: [out i32 y]
            code: |
              __device__ int calls;
              __global__ void count(int *y) { if (!threadIdx.x) *y = ++calls; }
        nodes: [{kernel: count, args: [y], threads: 1}]
    """)
    stream(heddle, "--out=y=y.npy", "--items=0:50", "--devices", heddle.require("split:2"))
    np.testing.assert_array_equal(load(heddle), np.arange(1, 51))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--in=x=x.npy --depth=0", "from 1 to 16"),
        ("--in=x=x.npy --mode=fast", "auto, replicate or spread"),
        ("--in=x=x.npy --items=3", "A:B"),
        ("--in=x=x.npy --items=3:2", "ends before it starts"),
        ("--in=x=x.npy --items=3:11", "has 10 items"),
        ("--in=x=x.npy --in=w=five.npy", "has 10 items, but 'five.npy' has 5"),
        ("--in=x=x.npy --set=n=3", "has the shape [10, 4]"),
        ("--in=x=odd.raw", "no whole number of items"),
        ("--in=x=cut.npy", "cut short"),
        ("--in=x=one.npy", "no input holds items"),
        ("--in=w=x.npy", "input 'x' has no value"),
        ("--in=xx=x.npy", "did you mean 'x'"),
        ("--in=y=x.npy", "is neither"),
        ("--in=x=- --in=w=-", "only one input"),
        ("--in=x=x.npy --out=y=./y.npy", "twice"),
        ("--in=x=x.npy --out=y=- --out=y=/dev/stdout", "twice"),
        ("--in=x=x.npy --profile=bad.profile", "bad.profile:2:10: error: 'devices' must be"),
        ("--in=x=x.npy --out=y=y.npy.part", "its partial file would replace"),
        ("--in=x=x.npy --out=y=no/y.npy", "cannot write"),
        ("--in=x=x.npy --out=y=- --resume", "an output is a pipe"),
    ],
)
def test_bad_input_touches_nothing(heddle, args, message):
    heddle.graph(AFFINE)
    np.save(heddle.folder / "one.npy", save_items(heddle, 10)[0])
    save_items(heddle, 5, name="five.npy")
    (heddle.folder / "bad.profile").write_text("heddle_profile: 1\ndevices: 7")
    (heddle.folder / "odd.raw").write_bytes(bytes(33))
    (heddle.folder / "cut.npy").write_bytes(contents(heddle.folder / "x.npy")[:-1])
    before = files(heddle)
    assert message in stream(heddle, "--out=y=y.npy", *args.split(), status=2)[1]
    assert files(heddle) == before


# ---- Pipes


def test_a_result_leaves_a_pipe_before_the_next_item_comes(heddle):
    heddle.graph(AFFINE)
    process = begin(heddle, "--in=x=-", "--out=y=-", bufsize=0)
    for item in save_items(heddle, 5):
        process.stdin.write(item.tobytes())
        assert process.stdout.read(16) == (3 * item + 1).tobytes()
    assert json.loads(process.finish()[1])["items"] == 5


def test_a_pipe_that_ends_within_an_item_can_be_resumed(heddle):
    heddle.graph(SUM)
    x = save_items(heddle, 10, dtype=np.float32)
    args = ["--in=x=-", "--out=y=y.npy", "--resume"]
    assert (
        "item 6 has 4 of its 16 bytes" in stream(heddle, *args, data=x.tobytes()[:100], status=1)[1]
    )
    assert "does not start with" in stream(heddle, *args, data=x[::-1].tobytes(), status=2)[1]
    assert stream(heddle, *args, data=x.tobytes())[0]["resumed"] == 6
    np.testing.assert_array_equal(load(heddle), np.cumsum(x, axis=0))


def test_a_pipe_and_a_file_must_have_as_many_items(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 6)
    assert "more than" in stream(heddle, *FILES, "--in=w=-", data=bytes(112), status=1)[1]
    args = [*FILES, "--in=w=-", "--restart"]
    assert "too soon" in stream(heddle, *args, data=bytes(80), status=1)[1]
    stream(heddle, *args, "--items=2:5", data=x.tobytes())
    np.testing.assert_array_equal(load(heddle), (x * x + 1)[2:5])


@pytest.mark.parametrize("n", [1, 4])
def test_the_header_of_a_npy_file_in_a_pipe_is_not_taken_for_items(heddle, n):
    heddle.graph(AFFINE)
    save_items(heddle, 3, n)
    args, npy = ["--in=x=-", "--out=y=y.npy", f"--set=n={n}"], contents(heddle.folder / "x.npy")
    assert "holds a NumPy file" in stream(heddle, *args, data=npy, status=1)[1]
    assert files(heddle) == ["g.yaml", "x.npy"]
    assert stream(heddle, *args, data=bytes(16) + npy)[0]["complete"]


def test_a_closed_pipe_is_a_failure(heddle):
    heddle.graph(AFFINE)
    save_items(heddle, 5)
    reader, writer = os.pipe()
    os.close(reader)
    assert "Broken pipe" in stream(heddle, "--in=x=x.npy", "--out=y=-", stdout=writer, status=1)[1]
    os.close(writer)


# ---- Stopping and resuming


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_every_item_that_was_submitted(heddle, number):
    heddle.graph(SUM)
    x = save_items(heddle, 10, dtype=np.float32)
    process = begin(heddle, "--in=x=-", "--out=y=y.raw", bufsize=0)
    process.stdin.write(x[:7].tobytes())
    process.wait_until(lambda: len(contents(heddle.folder / "y.raw.part")) == 7 * 16)
    process.send_signal(number)
    process.wait(60)
    report, err = process.finish(128 + number)
    assert not report["complete"] and "7 items kept" in err and "y.raw" not in files(heddle)
    assert (
        stream(heddle, "--in=x=-", "--out=y=y.raw", "--resume", data=x.tobytes())[0]["items"] == 3
    )
    assert contents(heddle.folder / "y.raw") == np.cumsum(x, axis=0).tobytes()


def fill_the_disk(heddle, *args):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (42000, 42000))

    assert "File too large" in stream(heddle, *FILES, *args, preexec_fn=limit, status=1)[1]


def test_a_full_disk_keeps_the_finished_items_and_the_old_file(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 30, 1000)
    (heddle.folder / "y.npy").write_text("old")
    fill_the_disk(heddle)
    assert contents(heddle.folder / "y.npy") == b"old"
    with pytest.raises(ValueError):
        load(heddle, "y.npy.part")
    report, _ = stream(heddle, *FILES, "--resume", "--devices=cpu:3", "--depth=1")
    assert (report["resumed"], report["items"]) == (10, 20)
    np.testing.assert_array_equal(load(heddle), 3 * x + 1)


def test_a_fault_keeps_the_items_before_it(heddle, devices):
    heddle.graph("""
        inputs: {x: i32}
        outputs: {y: i32}
        nodes: [{while: y < x, max: 50, nodes: [{map: y = y + 1}]}]
    """)
    np.save(heddle.folder / "x.npy", np.arange(100))
    report, err = stream(heddle, *FILES, "--devices", devices, "--depth=1", status=1)
    assert "g.yaml:4:" in err and err.count("error:") == 1 and "y.npy" not in files(heddle)
    assert report["items"] == 51 and "51 items kept" in err


def test_resuming_is_refused_for_another_run(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 30, 1000)
    np.save(heddle.folder / "w.npy", x[0])
    fill_the_disk(heddle)
    kept = [contents(heddle.folder / name) for name in ["y.npy.part", "y.npy.resume"]]

    def refusal(*args):
        return stream(heddle, *FILES, "--resume", *args, status=2)[1]

    assert "--items is not" in refusal("--items=0:29")
    assert "--set n is not" in refusal("--set=n=1000")
    assert "input 'w' is not" in refusal("--in=w=w.npy")
    assert "--out y is not" in refusal("--out=y=z.npy")
    heddle.graph(AFFINE.replace("+ 1", "+ 2"))
    assert "the graph" in refusal()
    heddle.graph(AFFINE)
    assert kept == [contents(heddle.folder / name) for name in ["y.npy.part", "y.npy.resume"]]
    os.truncate(heddle.folder / "y.npy.part", 1000)
    assert "cut short" in refusal()
    os.utime(heddle.folder / "x.npy", (1, 1))
    assert "input 'x' is not" in refusal()
    stream(heddle, *FILES, "--restart")
    np.testing.assert_array_equal(load(heddle), 3 * x + 1)


def test_resuming_is_refused_after_an_array_that_the_graph_names_has_changed(heddle):
    heddle.graph(AFFINE.replace("init: 3", "file: w.npy"))
    save_items(heddle, 30, 1000)
    np.save(heddle.folder / "w.npy", np.full(1000, 3, "u4"))
    fill_the_disk(heddle)
    np.save(heddle.folder / "w.npy", np.full(1000, 4, "u4"))
    assert "a file that it names" in stream(heddle, *FILES, "--resume", status=2)[1]


def test_resuming_is_refused_after_a_header_has_changed(heddle):
    heddle.graph(AFFINE + "kernels: {unused: {file: k.cu, include: [inc], args: []}}")
    save_items(heddle, 30, 1000)
    (heddle.folder / "k.cu").write_text(
        '#include "outer.h"\n__global__ void unused() {}', "utf-8-sig"
    )
    (heddle.folder / "outer.h").write_text("#include <inner.h>")
    inner = heddle.folder / "inc/inner.h"
    inner.parent.mkdir()
    inner.write_text("#define GAIN 1")
    fill_the_disk(heddle)
    inner.write_text("#define GAIN 2")
    assert "a file that it names" in stream(heddle, *FILES, "--resume", status=2)[1]
    inner.write_text("#define GAIN 1")
    assert stream(heddle, *FILES, "--resume")[0]["resumed"] == 10


def test_a_damaged_record_is_passed_over(heddle):
    heddle.graph(AFFINE)
    x = save_items(heddle, 30, 1000)
    fill_the_disk(heddle)
    journal = heddle.folder / "y.npy.resume"
    ten, twenty = (np.array([1, 0, end], np.uint64).tobytes() for end in [10, 20])
    assert ten in contents(journal)
    journal.write_bytes(contents(journal).replace(ten, twenty))
    assert stream(heddle, *FILES, "--resume")[0]["resumed"] < 10
    np.testing.assert_array_equal(load(heddle), 3 * x + 1)


def test_a_run_that_stopped_between_two_renames_is_finished(heddle):
    heddle.graph("inputs: {x: u32}\noutputs: {y: u32, z: u32}\nnodes: [{map: [y = x, z = x + 1]}]")
    x = np.arange(5, dtype=np.uint32)
    args = ["--in=x=-", "--out=y=y.npy", "--out=z=z.npy", "--resume"]
    process = begin(heddle, *args)
    process.wait_until((heddle.folder / "z.npy.part").exists)
    (heddle.folder / "z.npy").mkdir()
    process.finish(1, x.tobytes())
    (heddle.folder / "z.npy").rmdir()
    assert stream(heddle, *args, data=x.tobytes())[0]["items"] == 0
    np.testing.assert_array_equal([load(heddle), load(heddle, "z.npy")], [x, x + 1])


@pytest.mark.parametrize("has_state", [False, True])
def test_kills_at_random_points_change_nothing(heddle, has_state):
    more = "  - map: [total = total + y, y = total]\nstate: {total: u32}\n"
    y = prepare_naps(heddle, 2000, NAP + more * has_state)
    args = [*FILES, "--plugin=./nap.so", "--resume"]
    chance = random.Random(has_state)
    heddle.env["NAP_US"] = "5000"
    for records in [0, 0, 1, 0, 2, 0]:
        process = begin(heddle, *args)
        process.wait_for_records(records)
        time.sleep(chance.uniform(0, 0.1 if records else 0.03))
        process.kill()
        process.finish(-signal.SIGKILL)
        assert "y.npy" not in files(heddle)
    del heddle.env["NAP_US"]
    assert stream(heddle, *args)[0]["resumed"] > 0
    np.testing.assert_array_equal(load(heddle), y.cumsum(0, np.uint32) if has_state else y)
    assert files(heddle) == ["g.yaml", "nap.so", "x.npy", "y.npy"]


# ---- Resources and reports


def test_peak_memory_on_the_cpu_does_not_grow_with_the_items(heddle):
    heddle.graph(
        "inputs:\n  x: u8[262144]\noutputs:\n  y: u8[262144]\nnodes: [copy: {from: x, to: y}]"
    )

    def peak_kib(count):
        with open(heddle.folder / "x.raw", "wb") as sparse:
            sparse.truncate(count << 18)
        process = begin(heddle, "--in=x=x.raw", "--out=y=-", "--devices=cpu:1", bufsize=0)
        left = (count - 8) << 18  # The rest keeps it alive.
        while left > 0:
            left -= len(process.stdout.read(1 << 20)) or left
        with open(f"/proc/{process.pid}/status") as status:
            peak = int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])
        process.communicate()
        assert process.returncode == 0
        return peak

    assert peak_kib(600) < peak_kib(60) + 2048


def test_a_terminal_gets_a_bar_and_stdout_the_summary(heddle):
    heddle.graph(AFFINE)
    save_items(heddle, 40)
    ours, theirs = pty.openpty()
    command = [heddle.binary, "stream", "g.yaml", *FILES, "--devices=cpu:2"]
    out = Run(heddle, *command, stderr=theirs).communicate()[0].decode()
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"\[#+\] 100% 40/40 items, [\d.]+ items/s, 0:00 left", shown)
    assert sum(map(int, re.findall(r"(?m)^ +[01] +(\d+) +[\d.]+ +[\d.]+%", out))) == 40
    assert stream(heddle, *FILES)[1] == ""
