"""Reductions inside expressions and over several axes, against NumPy."""

import numpy as np
import pytest

AXES = [None, 0, 2, [0, 1], [0, 2]]


@pytest.mark.parametrize("split", [1, 3])
@pytest.mark.parametrize("name", ["sum", "mean", "prod", "any", "all", "max", "argmax", "argmin"])
def test_each_reduction_over_any_axes(heddle, devices, name, split):
    x = np.random.default_rng(0).choice([-1, 0, 1, 2], (7, 5, 33), p=[0.4, 0.05, 0.5, 0.05]) * 1.0
    axes = AXES[:3] if name.startswith("arg") else AXES
    wanted = [getattr(np, name)(x, tuple(a) if isinstance(a, list) else a) for a in axes]
    outputs = ", ".join(f'y{i}: "f64{list(y.shape)}"' for i, y in enumerate(wanted))
    calls = [f"{name}(x)" if a is None else f"{name}(x, axis={a})" for a in axes]
    nodes = ", ".join(f'{{reduce: "y{i} = {c}", split: {split}}}' for i, c in enumerate(calls))
    graph = heddle.graph(
        f'inputs: {{x: "f64[7, 5, 33]"}}\noutputs: {{{outputs}}}\nnodes: [{nodes}]'
    )
    names = [f"y{i}" for i in range(len(axes))]
    for got, y in zip(
        heddle.compute(graph, {"x": x}, names, "--devices", devices), wanted, strict=True
    ):
        np.testing.assert_allclose(got, y, rtol=1e-14)


def test_softmax_layer_norm_and_a_length(heddle, devices):
    x = np.random.default_rng(0).normal(size=(6, 300)).astype("f4")
    graph = heddle.graph("""
        inputs: {x: "f32[6, 300]"}
        outputs: {p: "f32[6, 300]", z: "f32[6, 300]", length: f32}
        nodes:
          - map:
              - p = exp(x - max(x, axis=1, keepdims=true))
              - p /= sum(p, axis=1, keepdims=true)
              - z = x - mean(x, axis=1, keepdims=true)
              - z *= rsqrt(mean(z * z, axis=1, keepdims=true) + 1e-5)
          - reduce: length = sqrt(sum(x * x))
    """)
    p, z, length = heddle.compute(graph, {"x": x}, ["p", "z", "length"], "--devices", devices)
    np.testing.assert_allclose(p, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(z, normal, atol=1e-5)
    np.testing.assert_allclose(length, np.linalg.norm(x), rtol=1e-6)
