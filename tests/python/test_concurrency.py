"""Threads, signals and fork."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import heddle
import numpy as np
import pytest
from small_graphs import SCALE, TOTAL, compiled

ENDLESS = """
heddle: 1
inputs: {x: "i32[1]"}
outputs: {y: "i32[1]"}
kernels:
  spin:
    code: |
      __global__ void spin(const volatile int *x, int *y) {
        while (*x == 0) {}
        *y = *x;
      }
nodes: [{kernel: spin, args: [x, y], grid: 1, block: 1}]
"""


@contextlib.contextmanager
def ctrl_c():
    """It comes from a thread, so only if the GIL is released."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        yield
    signal.signal(signal.SIGINT, before)


def run_python(program):
    env = os.environ | {"PYTHONPATH": os.path.dirname(heddle.__path__[0])}
    command = [sys.executable, "-Bc", program]
    return subprocess.run(command, env=env, capture_output=True, timeout=20)


def test_threads_share_a_function():
    f, counter = compiled(SCALE), compiled(TOTAL)

    def work(n):
        x = np.ones(1 + n % 3, np.float32)
        counter(x=x)
        return f(x=x, gain=n)["y"][0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(300))) == list(range(300))
    assert counter.read("total") == 700


def test_ctrl_c_ends_a_wait_and_the_arrays_stay_until_the_replay_ends(nvcc):
    f, x = compiled(ENDLESS), np.int32([7])
    assert f(x=x)["y"] == 7
    x[0], alive = 0, weakref.ref(x)
    with ctrl_c():
        f(x=x)
    del x
    assert alive() is not None
    f.close()
    gc.collect()  # The traceback of Ctrl-C holds it, in a cycle.
    assert alive() is None


@pytest.mark.parametrize("devices", ["cpu:1", "cpu:2"])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_closing_after_ctrl_c_ends_a_while(devices, is_streamed):
    f = heddle.parse("""
        heddle: 1
        inputs: {x: i32}
        outputs: {y: "i32[2]"}
        nodes: [{while: x == 0, max: 4000000000, nodes: [{map: y = y + 1, split: devices}]}]
    """).compile(devices=devices)
    item = {"x": np.zeros((), np.int32)}
    assert not f(x=np.ones((), np.int32))["y"].any()
    with ctrl_c():
        list(f.stream([item])) if is_streamed else f(**item)
    f.close()


def test_python_exits_after_ctrl_c_in_a_loop_that_goes_on():
    program = """if True:
        import heddle, signal
        loop = {"while": "s < go", "max": 2_000_000_000, "nodes": [{"map": "s = s * 0"}]}
        graph = {"heddle": 1, "scalars": {"go": "f32"}, "state": {"s": "f32"}, "nodes": [loop]}
        f = heddle.parse(graph).compile(devices="cpu")
        f()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        f(go=1)
    """
    done = run_python(program)
    assert done.returncode == -signal.SIGINT, done.stderr


def test_python_exits_quietly_with_a_stream_open():
    program = f"""if True:
        import heddle, numpy as np
        f = heddle.parse({TOTAL!r}).compile(devices="cpu")
        results = f.stream([dict(x=np.ones(2, np.float32))] * 9)
        next(results)
        def keeps_the_globals_until_imports_fail(): pass
    """
    done = run_python(program)
    assert (done.returncode, done.stderr) == (0, b"")


def test_ctrl_c_ends_planning(tmp_path):
    os.mkfifo(tmp_path / "w.bin")
    f = compiled(SCALE.replace("init: 0", f"file: {tmp_path}/w.bin"))
    start = time.monotonic()
    with ctrl_c():
        f(x=np.ones(8, np.float32))
    assert time.monotonic() - start < 10
    (tmp_path / "w.bin").write_bytes(bytes(32))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_compiles_again():
    graph, x = heddle.parse(SCALE), np.ones(2, np.float32)
    f = graph.compile(devices="cpu")
    f(x=x)
    if not (child := os.fork()):
        status = 1
        try:
            with pytest.raises(heddle.InvalidError, match="fork"):
                f(x=x)
            f.close()
            status = int(graph.compile(devices="cpu")(x=x, gain=42)["y"][0])
        finally:
            os._exit(status)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42
    assert f(x=x, gain=3)["y"][0] == 3


def test_a_call_of_another_shape_waits_for_an_interrupted_one(nvcc):
    f, x = (
        compiled(ENDLESS.replace('{x: "i32[1]"}', '{x: "i32[n]"}\nparams: {n: 1}')),
        np.int32([7]),
    )
    f(x=x)
    x[0] = 0
    with ctrl_c():
        f(x=x)
    with ctrl_c():
        f(x=np.int32([1, 2]))
    x[0] = 1
    assert f(x=np.int32([3, 4]))["y"] == 3
