"""PyTorch's tensors, bound on its default stream, whose handle is null."""

import ctypes as c
from pathlib import Path

import pytest

GRAPH = b"""{heddle: 1, inputs: {x: "f32[4096]"}, outputs: {y: "f32[4096]"},
             nodes: [{map: y = 2 * x + 1, split: devices}]}"""
NO_STREAM, FOREVER, IN_PLACE = c.c_void_p(-1), c.c_uint64(-1), 1


class BufferOption(c.Structure):
    _fields_ = (("name", c.c_char_p), ("flags", c.c_uint32))


class Options(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("before", c.c_uint64 * 10),
        ("buffer_options", c.POINTER(BufferOption)),
        ("buffer_option_count", c.c_size_t),
    )


def count_right(heddle, devices, flags, takes_stream, tries):
    heddle.require(devices)
    torch = pytest.importorskip("torch")
    path = Path(heddle.binary).parent / "libheddle.so"
    if not path.exists():
        pytest.skip("the library is only in a GPU bundle")
    library = c.CDLL(path)

    def call(name, *args):
        assert getattr(library, f"heddle_{name}")(*args, None) == 0, name

    graph, machine, plan, exec_ = (c.c_void_p() for _ in range(4))
    buffers = (BufferOption * 2)((b"x", flags), (b"y", flags))
    options = Options(c.sizeof(Options), buffer_options=buffers, buffer_option_count=2)
    call("graph_parse", GRAPH, c.c_size_t(len(GRAPH)), None, c.byref(graph))
    call("machine_open", devices.encode(), None, c.byref(machine))
    call("compile", graph, machine, c.byref(options), c.byref(plan))
    call("exec_create", plan, c.byref(exec_))
    x, y = torch.zeros(4096, device="cuda"), torch.zeros(4096, device="cuda")
    for name, tensor in [(b"x", x), (b"y", y)]:
        buffer = c.c_uint32()
        call("plan_find_buffer", plan, name, c.byref(buffer))
        call("bind", exec_, 0, buffer, c.c_void_p(tensor.data_ptr()), c.c_size_t(tensor.nbytes))
    assert torch.cuda.current_stream().cuda_stream == 0
    ballast, right, ticket = torch.ones(2048, 2048, device="cuda"), 0, c.c_uint64()
    for i in range(1, tries + 1):
        ballast.mm(ballast)  # So that the next line is late.
        x.fill_(i)
        call("launch", exec_, 0, None if takes_stream else NO_STREAM, c.byref(ticket))
        right += bool((y == 2 * i + 1).all())
    call("wait", exec_, ticket, FOREVER)
    library.heddle_exec_destroy(exec_)
    return right


@pytest.mark.parametrize(("devices", "flags"), [("0", IN_PLACE), ("0", 0), ("split:2", 0)])
def test_the_default_stream_orders_a_replay(heddle, devices, flags):
    assert count_right(heddle, devices, flags, True, 1000) == 1000


def test_no_stream_orders_nothing(heddle):
    assert count_right(heddle, "0", IN_PLACE, False, 100) < 100
