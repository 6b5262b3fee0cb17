"""The plans that one graph needs for arrays of different shapes, places and alignments."""

import contextlib
import ctypes
import functools
from collections.abc import Mapping
from typing import Literal, NamedTuple

from . import _capi
from ._arrays import HOST, Layout, Snapshot, check_shape
from ._compiler import Compiler, notify
from ._errors import InvalidError
from ._native import Player, Tensor
from ._plan import Plan
from ._scalars import Scalars


class Use(NamedTuple):
    """How a buffer gets its memory or its value. A new result has no shape yet."""

    source: Literal["call", "result", "bound", "written"]
    layout: Layout


class Variant:
    """A plan, and its exec once that is needed."""

    def __init__(self, plan: Plan, written: Mapping[str, Snapshot]) -> None:
        self.plan, self.scalars = plan, Scalars(plan._handle)
        self.written = frozenset(written)
        self.bound: dict[str, Tensor] = {}
        self.is_captured = False
        self._first_values = dict(written)
        self._player: Player | None = None
        self._exec = ctypes.c_void_p()

    @property
    def is_started(self) -> bool:
        return self._player is not None

    def start(self) -> Player:
        if not self._player:
            self._exec, self._player = _capi.interruptible(self._create)
            notify(_capi.library.heddle_exec_notice(self._exec))
        return self._player

    def _create(self) -> tuple[ctypes.c_void_p, Player]:
        made = _capi.ask(ctypes.c_void_p(), "exec_create", self.plan._handle)
        needed = self.plan, self.bound
        player = Player(made.value or 0, len(self.plan.buffers), needed, _capi.take_error)
        for name, value in self._first_values.items():
            _capi.call("write", made, 0, self.plan.buffers[name].id, *value.args)
        return made, player

    def wait(self) -> None:
        if self._player:
            self._player.wait()

    def drain(self) -> None:
        """Comes before it is dropped, so that the fault of a queued replay is not lost."""
        if self._player:
            with contextlib.suppress(InvalidError):  # The child of a fork has no replays.
                self._player.drain()

    @property
    def is_interrupted(self) -> bool:
        return self._player is not None and self._player.is_interrupted()

    def close(self) -> None:
        """A replay that the user has interrupted may never end, so it is stopped instead."""
        if self._player:
            try:
                if not self.is_interrupted:
                    self.drain()
            finally:
                self._exec.value = None
                _capi.interruptible(self._player.close)

    def bind(self, name: str, tensor: Tensor) -> None:
        """No replay may still use what was bound before."""
        if self.bound.get(name) is not tensor:
            memory = ctypes.c_void_p(tensor.address), ctypes.c_size_t(tensor.bytes)
            _capi.call("bind", self._exec, 0, self.plan.buffers[name].id, *memory)
            self.bound[name] = tensor

    def write(self, name: str, value: Snapshot) -> None:
        if name in self.written:
            self._first_values[name] = value
        if self._player:
            self._player.wait()
            _capi.call("write", self._exec, 0, self.plan.buffers[name].id, *value.args)

    def read(self, name: str) -> Snapshot:
        buffer = self.plan.buffers[name]
        value = Snapshot(buffer.shape, buffer.bytes)
        self.start().wait()
        _capi.call("read", self._exec, 0, buffer.id, *value.args)
        return value


def refuse_capture(is_capturing: bool, reason: str) -> None:
    if is_capturing:
        raise RuntimeError(f"this call cannot be captured: {reason}")


WARM_UP = "it needs a new plan; first make the same call outside the capture"


class Variants:
    """Keeps the `limit` that were last asked for."""

    def __init__(self, compiler: Compiler, limit: int) -> None:
        self._compiler, self._limit = compiler, limit
        self.kept: dict[object, Variant] = {}

    def choose(
        self, uses: Mapping[str, Use], written: Mapping[str, Snapshot], is_capturing: bool = False
    ) -> Variant:
        """The fastest plan that takes these arrays: in place, in place but unaligned, or copied."""
        flags = {name: self._best_flags(name, use) for name, use in uses.items()}
        while True:
            variant = self._get(uses, flags, written, is_capturing)
            misfits = [
                buffer
                for name, buffer in variant.plan.buffers.items()
                if flags.get(name) and uses[name].layout.alignment < buffer.alignment
            ]
            if not misfits:
                return variant
            for buffer in misfits:
                if flags[buffer.name] == _capi.IN_PLACE:
                    flags[buffer.name] |= _capi.UNALIGNED
                elif uses[buffer.name].source == "bound":
                    raise ValueError(
                        f"the array that is bound to '{buffer.name}' must be aligned to "
                        f"{buffer.alignment} bytes; write() copies one that is not"
                    )
                else:
                    flags[buffer.name] = 0

    def _best_flags(self, name: str, use: Use) -> int:
        gpu, layout = self._compiler.gpu, use.layout
        if use.source == "written":
            return 0
        if gpu == HOST:
            return _capi.IN_PLACE | _capi.UNALIGNED
        is_there = layout.gpu == gpu and not layout.is_managed
        is_wanted_there = self._compiler.graph.buffers[name].is_device_memory
        return _capi.IN_PLACE if use.source == "bound" or (is_there and is_wanted_there) else 0

    def _get(
        self,
        uses: Mapping[str, Use],
        flags: Mapping[str, int],
        written: Mapping[str, Snapshot],
        is_capturing: bool,
    ) -> Variant:
        inputs = self._compiler.graph.named("input")
        shapes = {name: uses[name].layout.shape for name in inputs if name in uses}
        key = frozenset(
            (name, shapes.get(name), flags[name], use.source == "bound", use.source == "written")
            for name, use in uses.items()
        )
        variant = self.kept.pop(key, None)
        if not variant:
            refuse_capture(is_capturing, WARM_UP)
            make = functools.partial(_capi.Handle, "plan", "compile")
            values = {name: written[name] for name in uses if uses[name].source == "written"}
            variant = Variant(Plan(self._compiler.run(make, shapes, flags)), values)
            for name, shape in shapes.items():
                check_shape(variant.plan.buffers[name], shape)
        self.kept[key] = variant
        while len(self.kept) > self._limit:
            oldest = next(iter(self.kept))
            self.kept[oldest].drain()
            del self.kept[oldest]
        for name, use in uses.items():
            if use.source != "result":
                check_shape(variant.plan.buffers[name], use.layout.shape)
        return variant

    def write(self, name: str, value: Snapshot) -> None:
        """Gives an input's value to those that take it, and drops the rest. All must be idle."""
        for key, variant in list(self.kept.items()):
            if name in variant.written and variant.plan.buffers[name].shape == value.shape:
                variant.write(name, value)
            elif name in variant.written:
                del self.kept[key]
