"""Calls that do not wait, as on a GPU: the arrays must stay for long enough, and no longer."""

import sys
import weakref

import heddle
import numpy as np
import pytest
from heddle import _routes
from heddle._kinds import NUMPY
from numpy.testing import assert_array_equal
from small_graphs import SCALE, compiled

SLOW = """
heddle: 1
params: {n: 1}
inputs: {x: "f32[n]"}
state: {total: f32}
nodes: [{repeat: 2000, nodes: [map: "total = total + x[0]"]}]
"""


@pytest.fixture(autouse=True)
def never_wait(monkeypatch):
    monkeypatch.setattr(_routes, "_choose_order", lambda _: _routes.Order(NUMPY, (), False))


def test_arrays_that_are_dropped_at_once_are_read_whole():
    f, y = compiled(SCALE), np.zeros((1000, 4096), np.float32)
    for n, row in enumerate(y):
        f(x=np.full(4096, n, np.float32), y=row, gain=2)
    f.wait()
    assert_array_equal(y, np.broadcast_to(2 * np.arange(1000)[:, None], y.shape))


@pytest.mark.parametrize(("size", "calls", "most"), [(1, 600, 256), (32 << 20, 12, 3)])
def test_only_so_many_are_held(size, calls, most):
    f, refs, counts = compiled(SLOW), [], []
    for _ in range(calls):
        x = np.zeros(size, np.float32)
        x[0] = 1
        f(x=x)
        refs.append(weakref.ref(x))
        del x
        counts.append(sum(ref() is not None for ref in refs))
    assert 1 <= max(counts) <= most
    assert f.read("total") == 2000 * calls
    assert not any(ref() is not None for ref in refs)


GATHER = """
heddle: 1
params: {n: 1, m: 4}
inputs: {ids: "i32[n]", table: "f32[m]"}
outputs: {y: "f32[n]"}
nodes: [map: "y = table[ids]"]
"""


def with_queued_fault():
    f = compiled(GATHER, max_plans=1)
    f.write(table=np.float32([5, 6, 7, 8]))
    f(ids=np.int32([4]), y=np.zeros(1, np.float32))
    return f


@pytest.mark.parametrize(
    "drop",
    [
        lambda f: f(ids=np.int32([0, 1])),
        lambda f: f.write(table=np.zeros(5, np.float32)),
        lambda f: f.reset(),
    ],
    ids=["eviction", "write", "reset"],
)
def test_a_queued_fault_is_raised_once_before_its_plan_goes(drop):
    f, y = with_queued_fault(), np.zeros(1, np.float32)
    with pytest.raises(heddle.FaultError, match="out of range"):
        drop(f)
    f.reset()
    f(ids=np.int32([3]), y=y)
    f.close()
    assert y == 8


def test_close_raises_a_queued_fault_and_closes():
    f = with_queued_fault()
    with pytest.raises(heddle.FaultError, match="out of range"):
        f.close()
    with pytest.raises(ValueError, match="closed"):
        f(ids=np.int32([0]))


def test_a_function_that_is_collected_reports_its_queued_fault(monkeypatch):
    reports = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reports.append(report.exc_type))
    with_queued_fault()
    assert reports == [heddle.FaultError]


def test_an_array_goes_when_another_is_bound_in_its_place():
    f, old = compiled(SLOW), np.ones(1, np.float32)
    alive = weakref.ref(old)
    f.bind(x=old)
    f()
    f.bind(x=np.full(2, 2, np.float32))
    del old
    assert alive() is None
    f()
    assert f.read("total") == 6000


def test_close_raises_the_faults_of_all_plans():
    f = compiled(GATHER)
    for count in 1, 2:
        f(ids=np.int32([4] * count), table=np.float32([0]), y=np.zeros(count, np.float32))
    with pytest.raises(heddle.FaultError) as raised:
        f.close()
    assert isinstance(raised.value.__context__, heddle.FaultError)
