"""Random graphs in which most nodes read what the last few wrote, with NumPy as their interpreter.

All arithmetic is on u32, and narrower buffers show whether a fused value is still converted.
"""

import json
import random
from typing import NamedTuple

import numpy as np

TYPES = {"u32": np.uint32, "u8": np.uint8, "i16": np.int16}


class View(NamedTuple):
    name: str
    cuts: tuple  # For each axis, an index or a range.

    def __str__(self):
        parts = [f"{c.start}:{c.stop}" if isinstance(c, range) else str(c) for c in self.cuts]
        return f"{self.name}[{', '.join(parts)}]" if parts else self.name

    @property
    def shape(self):
        return tuple(len(c) for c in self.cuts if isinstance(c, range))

    @property
    def box(self):
        return [c if isinstance(c, range) else range(c, c + 1) for c in self.cuts]

    def of(self, memory):
        cuts = [slice(c.start, c.stop) if isinstance(c, range) else c for c in self.cuts]
        return memory[self.name][(*cuts, ...)]

    def overlaps(self, other):
        pairs = zip(self.box, other.box, strict=False)
        return self.name == other.name and all(a[0] <= b[-1] and b[0] <= a[-1] for a, b in pairs)


def broadcasts(shape, to):
    return len(shape) <= len(to) and all(
        a in (1, b) for a, b in zip(shape[::-1], to[::-1], strict=False)
    )


class Chains:
    """Adds a graph of its own to `document`. `run` replays it on `memory`."""

    def __init__(self, seed, document, device_count, shape=(6, 8)):
        self.random, self.document, self.prefix = random.Random(seed), document, f"g{seed}_"
        self.device_count = device_count
        self.memory, self.defined, self.roles = {}, {}, {}
        self.recent, self.node_count = [], 0
        self.split_share, self.pin_share = self.pick([(0, 0), (0, 0), (0.9, 0), (0.3, 0.3)])
        rows, columns = shape
        shapes = [shape] * 6 + [(columns,), (rows,), (rows, 1), (), (2, rows, columns)]
        for role, count in {"inputs": 2, "outputs": 2, "state": 1, "temps": 5}.items():
            for i in range(count):
                self.declare(role, self.pick(shapes) if i else shape)
        self.initial = {name: array.copy() for name, array in self.memory.items()}
        nodes, self.body = self.nodes(self.random.randint(4, 16), 0)
        document.setdefault("nodes", []).extend(nodes)

    def pick(self, options):
        return self.random.choice(options)

    def chance(self, share):
        return self.random.random() < share

    def declare(self, role, shape):
        name, kind = f"{self.prefix}{len(self.memory)}", self.pick(["u32", "u32", "u8", "i16"])
        slope = self.random.randint(1, 999)
        declaration = {"type": kind + (str(list(shape)) if shape else "")}
        if role != "temps":
            declaration["init"] = f"(index() + 1) * {slope}"
        if self.chance(0.05):
            declaration["device"] = self.random.randrange(self.device_count)
        self.document.setdefault(role, {})[name] = declaration
        values = np.arange(1, np.prod(shape, dtype=int) + 1) * slope
        self.memory[name] = values.astype(TYPES[kind]).reshape(shape)
        self.defined[name] = np.full(shape, role != "temps")
        self.roles[name] = role

    def whole(self, name):
        return View(name, tuple(map(range, self.memory[name].shape)))

    def part(self, view):
        def cut(axis):
            kept = axis[self.random.randrange(min(len(axis), 3)) :]
            kept = kept[: max(len(kept) - self.random.randrange(3), 1)]
            return self.pick([axis, axis, kept, kept, kept[0], kept[:1]])

        return View(view.name, tuple(map(cut, view.box)))

    def like(self, view, shape):
        """A part of the view that may have the shape, or broadcast to it."""
        cuts, wanted = [], list(shape)
        for axis in view.box[::-1]:
            is_sliced = wanted and self.chance(0.9)
            count = wanted.pop() if is_sliced else 1
            count = count if count <= len(axis) else 1
            start = self.random.randint(0, len(axis) - count)
            cuts.append(axis[start : start + count] if is_sliced else axis[start])
        return View(view.name, tuple(cuts[::-1]))

    def some_value(self):
        if self.recent and self.chance(0.75):
            return self.pick(self.recent[-3:])
        return self.whole(self.pick(list(self.memory)))

    def some_target(self, shape=None):
        names = [name for name, role in self.roles.items() if role != "inputs"]
        view = self.whole(self.pick(names))
        if shape is not None:
            return self.like(view, shape)
        if self.recent and self.chance(0.3):
            return self.recent[-1] if self.chance(0.5) else self.like(view, self.recent[-1].shape)
        return view if self.chance(0.8) else self.part(view)

    def is_readable(self, view, target, may_be_target):
        is_apart = not view.overlaps(target) or (may_be_target and view == target)
        return is_apart and view.of(self.defined).all()

    def formula(self, sources, shape):
        salt, axis = self.random.randrange(999), self.pick([None, "", *range(len(shape))])
        text = f"u32({salt})" if axis is None else f"u32(index({axis})) + {salt}"
        for view in sources:
            text = f"({text}) * 31 + u32({view})"

        def value(memory):
            flat = np.arange(np.prod(shape, dtype=int)).reshape(shape)
            index = flat * 0 if axis is None else flat if axis == "" else np.indices(shape)[axis]
            total = index + salt
            for view in sources:
                total = (total * 31 + view.of(memory).astype(np.int64)) % 2**32
            return total

        return text, value

    def sources(self, shape, target, may_be_target):
        found = [self.like(self.some_value(), shape) for _ in range(self.random.randint(1, 3))]
        return [
            view
            for view in found
            if broadcasts(view.shape, shape) and self.is_readable(view, target, may_be_target)
        ]

    # Each of these returns a node's keys, its target and its value; or None.

    def map(self):
        target = self.some_target()
        text, value = self.formula(self.sources(target.shape, target, True), target.shape)
        return {"map": f"{target} = {text}"}, target, value

    def copy(self):
        source = self.some_value()
        target = self.some_target(source.shape)
        is_alike = self.memory[source.name].dtype == self.memory[target.name].dtype
        if is_alike and target.shape == source.shape and self.is_readable(source, target, False):
            return {"copy": {"from": str(source), "to": str(target)}}, target, source.of
        return None

    def reduce(self):
        first = self.some_value()
        op, axis = self.pick(["sum", "max"]), self.pick([None, *range(len(first.shape))])
        shape = () if axis is None else first.shape[:axis] + first.shape[axis + 1 :]
        target = self.some_target(shape)
        if target.shape != shape or not self.is_readable(first, target, False):
            return None
        text, value = self.formula([first, *self.sources(first.shape, target, False)], first.shape)
        line = f"{target} = {op}({text}{'' if axis is None else f', axis={axis}'})"
        return {"reduce": line}, target, lambda memory: getattr(np, op)(value(memory), axis)

    def work(self):
        while not (made := self.pick([self.map] * 5 + [self.reduce, self.copy] * 2)()):
            pass
        node, target, value = made
        if self.chance(self.split_share):
            node["split"] = self.pick([2, 2, 2, 2, "devices"])
        elif self.chance(self.pin_share):
            node["device"] = self.random.randrange(self.device_count)
        target.of(self.defined)[...] = True
        self.recent.append(target)
        return node, lambda memory: np.copyto(target.of(memory), value(memory), casting="unsafe")

    def repeat(self, depth):
        rounds, (nodes, body) = self.random.randint(1, 3), self.nodes(4, depth + 1)
        return {"repeat": rounds, "nodes": nodes}, lambda m: [body(m) for _ in range(rounds)]

    def conditional(self, depth):
        while not (flag := self.like(self.some_value(), ())).of(self.defined):
            pass
        before = {name: array.copy() for name, array in self.defined.items()}
        nodes, body = self.nodes(3, depth + 1)
        self.defined = before
        rounds, text = self.pick([1, 3]), f"{flag} & 2"
        keys = {"if": text} if rounds == 1 else {"while": text, "max": 3, "on_max": "continue"}
        return {**keys, "nodes": nodes}, lambda m: [
            body(m) for _ in range(rounds) if flag.of(m) & 2
        ]

    def nodes(self, count, depth):
        nodes, actions = [], []
        for _ in range(count):
            is_block = depth < 2 and self.chance(0.1)
            node, action = (
                self.pick([self.repeat, self.conditional])(depth) if is_block else self.work()
            )
            self.node_count += 1
            node["name"] = f"{self.prefix}n{self.node_count}"
            if nodes and self.chance(0.08):
                node["after"] = self.pick(nodes)["name"]
            nodes.append(node)
            actions.append(action)
        return nodes, lambda memory: [action(memory) for action in actions]

    def run(self, replays):
        """Returns the outputs and the state, by name."""
        for _ in range(replays):
            for name, role in self.roles.items():
                if role == "outputs":
                    self.memory[name][...] = self.initial[name]
            self.body(self.memory)
        return {n: a for n, a in self.memory.items() if self.roles[n] in ("outputs", "state")}


def write_chains(path, seeds, device_count, shape=(6, 8), replays=2):
    """Writes one file with a graph for each seed, and returns its results."""
    document, results = {"heddle": 1}, {}
    for seed in seeds:
        results |= Chains(seed, document, device_count, shape).run(replays)
    path.write_text(json.dumps(document, indent=1))
    return results
