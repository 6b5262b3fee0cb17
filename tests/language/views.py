"""Graphs of many independent nodes over views of larger arrays, for the tests of gemm and fft."""

import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": np.float32,  # As it is read and written.
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}


class Batch:
    """Collects nodes and their expected results, and runs them as one graph."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.arrays, self.types, self.nodes, self.checks = {}, {}, [], []

    def values(self, kind, shape):
        """Every type holds these exactly."""
        parts = self.random.integers(-64, 65, (2, *shape)) / 32
        return np.array(parts[0] + 1j * parts[1] if kind[0] == "c" else parts[0], DTYPES[kind])

    def buffer(self, kind, array):
        """Declares state, so that what a node must leave alone can be read back."""
        name = f"v{len(self.arrays)}"
        self.arrays[name], self.types[name] = array, kind
        return name

    def view(self, kind, shape, embeds=False):
        """Returns a new buffer's name and the index of a view with this shape."""
        extents, index = [], []
        for axis, extent in enumerate([*shape, None]):
            if embeds and len(extents) + len(shape) - axis < 8 and self.random.random() < 0.15:
                extents.append(int(self.random.integers(2, 4)))
                index.append(int(self.random.integers(extents[-1])))
            if extent is not None:
                pads = embeds and self.random.random() < 0.5
                before, after = map(int, self.random.integers(3, size=2)) if pads else (0, 0)
                extents.append(before + extent + after)
                index.append(slice(before, before + extent))
        return self.buffer(kind, self.values(kind, extents)), tuple(index)

    def read(self, view):
        array = np.asarray(self.arrays[view[0]][view[1]])
        return array.astype(np.result_type(array.dtype, np.float64))

    @staticmethod
    def spell(view):
        parts = [f"{i.start}:{i.stop}" if isinstance(i, slice) else str(i) for i in view[1]]
        return f'"{view[0]}[{", ".join(parts)}]"' if parts else view[0]

    def add(self, node, sources, target, expected, tolerance):
        """`tolerance` is relative to the largest expected value."""
        self.nodes.append(node)
        self.checks.append((node, sources, target, expected, tolerance))

    def declare(self, name):
        shape = list(self.arrays[name].shape) or ""
        return f"  {name}: {self.types[name]}{shape}"

    def run(self, heddle, devices, *args, head=""):
        """Checks each target, and that all else is unchanged. Returns the buffers by name."""
        lines = [head, "state:", *map(self.declare, self.arrays), "nodes:"]
        graph = heddle.graph("\n".join(lines + [f"  - {node}" for node in self.nodes]))
        found = heddle.compute(graph, self.arrays, self.arrays, f"--devices={devices}", *args)
        results = dict(zip(self.arrays, found, strict=True))
        failures = [self.explain(results, *check) for check in self.checks]
        assert not any(failures), "\n".join(filter(None, failures))
        return results

    def explain(self, results, node, sources, target, expected, tolerance):
        name, index = target
        rest = results[name].copy()
        rest[index] = self.arrays[name][index]
        error = np.max(np.abs(results[name][index] - expected), initial=0)
        if any(results[s].tobytes() != self.arrays[s].tobytes() for s, _ in sources):
            fault = "a source changed"
        elif rest.tobytes() != self.arrays[name].tobytes():
            fault = "elements outside the target changed"
        elif not error <= tolerance * np.max(np.abs(expected), initial=1):
            fault = f"off by {error}"
        else:
            return None
        return f"{fault}: {node}" + "".join(self.declare(s) for s, _ in [*sources, target])


def same_bits_everywhere(heddle, graph, inputs, output, *args):
    """Returns the output, which must not depend on the capture or on the graph's param `shift`."""
    first, *others = (
        heddle.compute(graph, inputs, [output], "--replays=3", *args, option)[0]
        for option in ["--capture=device", "--capture=whole", "--capture=none", "--set=shift=1"]
    )
    for other in others:
        np.testing.assert_array_equal(other, first)
    return first
