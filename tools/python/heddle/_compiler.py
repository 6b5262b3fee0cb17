"""A graph with its machine and its options: all that a plan needs but the arrays."""

import ctypes
import difflib
import itertools
import math
import numbers
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from . import _capi
from ._errors import Notice
from ._plan import Buffer, buffer_of

T = TypeVar("T")
Path = str | os.PathLike[str]
Shapes = Mapping[str, tuple[int, ...]]


def _callers_level() -> int:
    """That of the nearest frame outside this package, as seen from the one that asks."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe(1)))
    own = itertools.takewhile(
        lambda frame: frame.f_globals.get("__package__") == __package__, frames
    )
    return 1 + sum(1 for _ in own)


def notify(text: bytes | None) -> None:
    if text:
        warnings.warn(_capi.decode(text), Notice, stacklevel=_callers_level())


def choice(option: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"`{option}` is one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def setting_text(value: Any) -> str:
    """A number, a list or an expression, as a graph file spells it."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(value)
    if isinstance(value, numbers.Real):
        text = repr(float(value))
        return text if math.isfinite(value) else text.upper().replace("INF", "INFINITY")
    if isinstance(value, Iterable):
        return f"[{', '.join(map(setting_text, value))}]"
    raise TypeError(f"a param is a number, a list or an expression, not {value!r}")


class Declarations:
    """A parsed graph, and its names."""

    def __init__(self, handle: _capi.Handle) -> None:
        self.handle = handle
        self.params = self._names(_capi.NAME_PARAM)
        self.scalars = self._names(_capi.NAME_SCALAR)
        self.buffers: dict[str, Buffer] = {}
        for id, name in enumerate(self._names(_capi.NAME_BUFFER)):
            info = _capi.ask(_capi.BufferInfo(), "graph_buffer", handle, None, None, name.encode())
            self.buffers[name] = buffer_of(id, info)

    def _names(self, kind: int) -> tuple[str, ...]:
        names: list[str] = []
        while name := _capi.library.heddle_graph_name(self.handle, kind, len(names)):
            names.append(name.decode())
        return tuple(names)

    def named(self, *roles: str) -> list[str]:
        return [name for name, buffer in self.buffers.items() if buffer.role in roles]

    def require(self, name: str, taker: str, names: Iterable[str]) -> None:
        """Raises unless `name` is among those that `taker` takes."""
        if name in names:
            return
        if name in self.params:
            reason = "it is a param, which compile() takes"
        elif name in self.scalars:
            reason = "it is a scalar, which a call takes"
        elif name in self.buffers:
            reason = f"it is in the graph's {_SECTIONS[self.buffers[name].role]}"
        else:
            near = difflib.get_close_matches(name, list(names), 1)
            reason = f"did you mean '{near[0]}'?" if near else "the graph has no such name"
        raise TypeError(f"{taker} takes no '{name}': {reason}")

    def require_values(self, given: Iterable[str]) -> None:
        for name, buffer in self.buffers.items():
            if buffer.needs_value and name not in given:
                raise TypeError(f"input '{name}' has been given no array, and has no init or file")


_SECTIONS = {
    "input": "inputs",
    "output": "outputs",
    "state": "state, which write(), read() and bind() take",
    "temp": "temps",
}


@dataclass(frozen=True)
class Options:
    settings: Mapping[str, str]
    files: Mapping[str, Path]
    capture: int
    as_written: bool
    checked: bool
    profile: Path | None


def _settings(values: Mapping[str, Path]) -> Any:
    pairs = [(_capi.encode(name), _capi.encode(value)) for name, value in values.items()]
    return _capi.array_of(_capi.Setting, pairs)


class Compiler:
    def __init__(
        self, graph: Declarations, devices: str, topology: Path | None, options: Options
    ) -> None:
        self.graph, self._options = graph, options
        path = _capi.encode(topology) if topology else None
        self._machine = _capi.Handle("machine", "machine_open", _capi.encode(devices), path)
        self.gpu: int = _capi.ask(_capi.DeviceInfo(), "machine_device", self._machine, 0).ordinal
        """CUDA's ordinal of the first device; HOST for cpu devices."""
        notify(_capi.library.heddle_machine_notice(self._machine))

    def run(self, make: Callable[..., T], shapes: Shapes, flags: Mapping[str, int]) -> T:
        """Gives `make` the first three arguments of heddle_compile, and warns of its notices."""
        notices: list[bytes] = []
        given = self._options
        input_shapes = [(name.encode(), (len(shape), shape)) for name, shape in shapes.items()]
        buffer_options = [(name.encode(), bits) for name, bits in flags.items() if bits]
        options = _capi.Options(
            settings=_settings(given.settings),
            setting_count=len(given.settings),
            input_shapes=_capi.array_of(_capi.InputShape, input_shapes),
            input_shape_count=len(input_shapes),
            capture=given.capture,
            as_written=given.as_written,
            notice=_capi.NoticeFunction(lambda text, _: notices.append(text)),
            profile=_capi.encode(given.profile) if given.profile else None,
            buffer_options=_capi.array_of(_capi.BufferOption, buffer_options),
            buffer_option_count=len(buffer_options),
            checked=given.checked,
            files=_settings(given.files),
            file_count=len(given.files),
        )
        made = _capi.interruptible(
            lambda: make(self.graph.handle, self._machine, ctypes.byref(options))
        )
        for notice in notices:
            notify(notice)
        return made
