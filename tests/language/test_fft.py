"""`fft` against numpy.fft, on both backends."""

import numpy as np
import pytest
from views import Batch, same_bits_everywhere

PRECISIONS = {"single": ("f32", "c64", 1e-5), "double": ("f64", "c128", 1e-13)}
FORMS = ["fft", "ifft", "rfft", "irfft"]


def add_transform(batch, form, shape, axes=None, precision="single", embeds=False, split=None):
    """`shape` is that of the real side, if there is one."""
    real, complex_, tolerance = PRECISIONS[precision]
    listed = axes or [-1]
    halved = list(shape)
    halved[listed[-1]] = shape[listed[-1]] // 2 + 1
    whole = (complex_, shape)
    sides = {"rfft": [(real, shape), (complex_, halved)]}
    sides["irfft"] = sides["rfft"][::-1]
    source, target = (batch.view(*side, embeds) for side in sides.get(form, [whole, whole]))
    lengths = [shape[axis] for axis in listed]
    expected = getattr(np.fft, form + "n")(batch.read(source), lengths, listed)
    keys = f"from: {batch.spell(source)}, to: {batch.spell(target)}"
    keys += (", inverse: true" if form[0] == "i" else "") + (f", axes: {axes}" if axes else "")
    node = f"{{fft: {{{keys}}}" + (f", split: {split}}}" if split else "}")
    batch.add(node, [source], target, expected, tolerance)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("form", FORMS)
def test_random_shapes_axes_and_views(heddle, devices, form, precision):
    batch = Batch([FORMS.index(form), len(precision), precision == "single"])
    random = batch.random
    for _ in range(30):
        rank = int(random.choice([1, 2, 2, 3, 3, 4, 5]))
        shape = random.choice([1, 2, 3, 4, 5, 6, 7, 8] + [15, 16, 37] * (rank < 4), rank).tolist()
        axes = random.permutation(rank)[: random.integers(1, rank + 1)].tolist()
        split = 0 not in axes and random.choice([0, 2, 3])
        axes = [axis - rank * int(random.integers(2)) for axis in axes]
        add_transform(batch, form, shape, axes, precision, random.random() < 0.6, split)
    batch.run(heddle, devices)


@pytest.mark.parametrize("form", FORMS)
def test_lengths(heddle, devices, form):
    batch = Batch(1)
    # A quadratic algorithm would take minutes over the last two, which are a prime and twice one.
    for length in [1, 2, 3, 9, 31, 64, 131, 360, 961, 1009, 1024, 2048, 30030, 100003, 131074]:
        add_transform(batch, form, [length], precision="double")
    for length in [7, 128, 1009]:
        add_transform(batch, form, [3, length])
    batch.run(heddle, devices)


@pytest.mark.parametrize("form", FORMS)
def test_layouts(heddle, devices, form):
    batch = Batch(2)
    add_transform(batch, form, [64, 96], [0])
    add_transform(batch, form, [3, 32, 40], [1])  # A call for each plane.
    add_transform(batch, form, [50, 16, 6], [1], split=2)  # Reordered into one call.
    add_transform(batch, form, [3, 5, 3], [1])  # Real planes at odd addresses.
    add_transform(batch, form, [8, 6, 10], [0, 2])
    add_transform(batch, form, [16, 12, 10], [0, 1, 2])
    add_transform(batch, form, [2, 3, 2, 3, 2, 3, 2, 5], list(range(8)))
    add_transform(batch, form, [7, 9], split=4)
    add_transform(batch, form, [0, 8], embeds=True)
    batch.run(heddle, devices)


CONVOLUTION = """
    params: {shift: 0}
    inputs: {x: "f32[6, 20000]", h: "c64[10001]"}
    outputs: {y: "f32[6, 20000]"}
    temps: {s: "c64[6, 10001]"}
    nodes:
      - map: y = x
      - repeat: 2
        nodes:
          - for: i in range(6)
            device: (i + shift) % devices
            nodes:
              - fft: {from: "y[i]", to: "s[i]"}
              - map: s[i] = s[i] * h
              - fft: {from: "s[i]", to: "y[i]", inverse: true}
"""


def test_same_bits_wherever_and_however_they_run(heddle, devices):
    batch = Batch(3)
    inputs = {"x": batch.values("f32", [6, 20000]), "h": batch.values("c64", [10001])}
    result = same_bits_everywhere(
        heddle, heddle.graph(CONVOLUTION), inputs, "y", f"--devices={devices}"
    )
    expected = inputs["x"]
    for _ in range(2):
        expected = np.fft.irfft(np.fft.rfft(expected) * inputs["h"])
    np.testing.assert_allclose(result, expected, atol=1e-4)


ROUND_TRIP = """
    inputs: {x: "f32[20, 16, 6]"}
    outputs: {y: "f32[20, 16, 6]"}
    temps: {s: "c64[20, 9, 6]"}
    nodes:
      - {name: there, fft: {from: x, to: s, axes: 1}}
      - {name: back, fft: {from: s, to: y, axes: 1, inverse: true}}
"""


def test_tune_times_transforms_and_the_maps_around_them(heddle, devices):
    heddle("tune", heddle.graph(ROUND_TRIP), "-o", "p.yaml", f"--devices={devices}")
    profile = (heddle.folder / "p.yaml").read_text()
    assert "there" in profile
    assert "back" in profile


def test_plan_shows_nodes_as_written_for_cpu_devices(heddle):
    there, back = heddle.plan(heddle.graph(ROUND_TRIP), "--devices=cpu:2")["nodes"]
    assert (there["name"], back["name"]) == ("there", "back")
    assert there["end_us"] <= back["start_us"]


@pytest.mark.parametrize(
    ("shape", "axes", "launches"),
    [
        ("256, 4096", 0, 1),
        ("16, 256, 4096", 1, 1),
        ("64, 64, 64", [0, 1, 2], 1),
        ("99, 8, 8", 1, 3),
    ],
)
def test_only_many_small_planes_are_copied_for_cpu_devices(heddle, shape, axes, launches):
    graph = heddle.graph(f"""
        inputs: {{x: "c64[{shape}]"}}
        outputs: {{y: "c64[{shape}]"}}
        nodes: [fft: {{from: x, to: y, axes: {axes}}}]
    """)
    assert heddle.plan(graph, "--devices=cpu:1")["kernel_launches"] == launches
