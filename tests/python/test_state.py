"""State and streams."""

import heddle
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from small_graphs import SCALE, TOTAL, compiled

SUMS = """
heddle: 1
params: {n: 2}
inputs: {x: "f32[n]"}
state: {sums: "f32[n]"}
nodes: [map: sums = sums + x]
"""


def ones(n):
    return np.ones(n, np.float32)


@pytest.mark.parametrize("max_plans", [1, 16])
def test_state_follows_the_calls_from_plan_to_plan(max_plans):
    f = compiled(TOTAL, "cpu:2", max_plans=max_plans)
    assert f.read("total") == 100
    assert [f(x=ones(n))["y"] for n in (1, 2, 1, 3)] == [101, 103, 104, 107]
    assert f.read("total") == 107


def test_state_is_written_before_and_between_calls_and_reset():
    f = compiled(TOTAL)
    for value in 5, 7:
        f.write(total=np.float32(value))
        assert f.read("total") == value
        assert f(x=ones(2))["y"] == value + 2
    f.reset()
    assert f(x=ones(2))["y"] == 102


def test_state_is_not_lost_to_a_call_of_another_shape():
    f = compiled(SUMS)
    f(x=ones(3))
    with pytest.raises(ValueError, match=r"state 'sums' has shape \[3\], but .* need \[4\]"):
        f(x=ones(4))
    assert_array_equal(f.read("sums"), [1] * 3)
    f.write(sums=ones(4))
    f(x=ones(4))
    assert_array_equal(f.read("sums"), [2] * 4)


def test_functions_share_state_that_is_bound():
    sums, functions = ones(3), [compiled(SUMS), compiled(SUMS, "cpu:2")]
    for f in functions:
        f(x=ones(3))
        f.bind(sums=sums)
        f(x=ones(3))
    assert_array_equal(sums, [3] * 3)
    with pytest.raises(ValueError, match="read-only"):
        f.bind(sums=np.frombuffer(bytes(12), np.float32))


@pytest.mark.parametrize("devices", ["cpu:1", "cpu:3"])
def test_a_stream_gives_results_in_order_from_one_reused_array(devices):
    f, x = compiled(SCALE, devices), ones(3)
    f.write(bias=ones(3))

    def items():
        for n in range(50):
            x[:] = n
            yield {"x": x, "gain": 2} if n % 2 else {"x": x}

    results = list(f.stream(items()))
    assert [out["y"][2] for out in results] == [n * (1 + n % 2) + 1 for n in range(50)]
    assert list(f.stream([])) == []


def test_a_stream_reads_only_a_little_ahead():
    taken = []
    items = (taken.append(n) or {"x": ones(3)} for n in range(10**9))
    assert_array_equal(next(compiled(SCALE).stream(items, depth=2))["y"], ones(3))
    assert len(taken) <= 4


def test_a_stream_takes_the_function_as_it_is_at_the_first_result():
    f = compiled(SCALE)
    first, second, third = (f.stream([{"x": ones(3)}]) for _ in range(3))
    f.write(bias=ones(3))
    assert_array_equal(next(first)["y"], 2 * ones(3))
    f.bind(bias=ones(3))
    with pytest.raises(ValueError, match="'bias' is bound"):
        next(second)
    f.close()
    with pytest.raises(ValueError, match="closed"):
        next(third)


def test_state_passes_through_a_stream():
    f = compiled(TOTAL)
    f(x=ones(1))
    results = f.stream([{"x": ones(2)}] * 3)
    assert next(results)["y"] == 103
    with pytest.raises(RuntimeError, match="a stream has this function's state"):
        f(x=ones(1))
    assert [out["y"] for out in results] == [105, 107]
    assert f(x=ones(1))["y"] == 108


@pytest.mark.parametrize(
    ("item", "message"),
    [({"x": ones(4)}, "has shape"), ({}, "the first had"), (ones(3), "maps names to arrays")],
)
def test_a_wrong_item_comes_after_the_results_before_it(item, message):
    results = []
    with pytest.raises((TypeError, ValueError), match=message):
        for out in compiled(SCALE).stream([{"x": ones(3)}] * 3 + [item]):
            results.append(out["y"])
    assert_array_equal(results, np.ones((3, 3)))


def test_state_that_a_stream_has_lost_is_refused_until_it_is_written():
    f = compiled("""
    heddle: 1
    inputs: {i: i32, table: {type: "f32[4]", init: 1}}
    state: {total: f32}
    nodes: [map: "total = total + table[i]"]
    """)
    with pytest.raises(heddle.FaultError):
        list(f.stream({"i": np.array(i, np.int32)} for i in (0, 1, 9)))
    for use in lambda: f.read("total"), lambda: f(i=np.array(0, np.int32)):
        with pytest.raises(RuntimeError, match="'total' was lost"):
            use()
    f.write(total=np.array(5, np.float32))
    f(i=np.array(0, np.int32))
    assert f.read("total") == 6
