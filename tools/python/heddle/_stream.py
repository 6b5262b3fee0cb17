"""Feeds a heddle_stream from an iterator, on the thread that takes the results."""

import ctypes
import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

from . import _capi
from ._arrays import HOST, Snapshot, check_shape, check_type_and_strides, layout_of
from ._compiler import Compiler
from ._kinds import Kind, borrow
from ._native import Tensor
from ._plan import buffers_of
from ._routes import place_of_results
from ._scalars import Scalars
from ._state import State

Item = Mapping[str, Any]
Results = Generator[dict[str, Any], None, None]

_SIGNAL_PERIOD_NS = ctypes.c_uint64(50_000_000)
_AT_ONCE = ctypes.c_uint64(0)


class Streamer:
    def __init__(
        self,
        compiler: Compiler,
        written: Mapping[str, Snapshot],
        state: State,
        lock: AbstractContextManager[object],
        options: _capi.StreamOptions,
    ) -> None:
        self._compiler, self._graph, self._options = compiler, compiler.graph, options
        self._written, self._state, self._lock = dict(written), state, lock
        self._takes = {*self._graph.named("input"), *self._graph.scalars}

    def run(self, items: Iterable[Item]) -> Results:
        rest = iter(items)
        for first in rest:
            self._create(self._borrow(first))
            try:
                self._take_state()
                try:
                    yield from self._pump(itertools.chain([first], rest))
                finally:
                    self._return_state()
            finally:
                self._stream.close()
            break

    def _borrow(self, item: Item) -> dict[str, tuple[Kind, Tensor]]:
        if not isinstance(item, Mapping):
            raise TypeError(f"an item maps names to arrays, and cannot be a {type(item).__name__}")
        arrays = {}
        for name, value in item.items():
            self._graph.require(name, "an item", self._takes)
            if name in self._graph.buffers:
                arrays[name] = _, tensor = borrow(name, value)
                layout = layout_of(tensor)
                check_type_and_strides(self._graph.buffers[name], layout)
                if layout.gpu != HOST:
                    raise ValueError(f"the array for '{name}' is on a GPU; a call takes those")
        return arrays

    def _create(self, first: dict[str, tuple[Kind, Tensor]]) -> None:
        shared = {name: value for name, value in self._written.items() if name not in first}
        shapes = {name: value.shape for name, value in shared.items()}
        shapes |= {name: layout_of(tensor).shape for name, (_, tensor) in first.items()}
        self._graph.require_values(shapes)
        outputs = self._graph.named("output")
        carried = [name.encode() for name in [*first, *outputs]]
        options = self._options
        options.carried = _capi.array_of(ctypes.c_char_p, carried)
        options.carried_count = len(carried)
        self._stream = self._compiler.run(
            lambda *args: _capi.Handle("stream", "stream_create", *args, ctypes.byref(options)),
            shapes,
            {},
        )
        plan = ctypes.c_void_p(_capi.library.heddle_stream_plan(self._stream))
        self._buffers, self._scalars, self._carried = buffers_of(plan), Scalars(plan), set(first)
        self._kind = kind = place_of_results(first, None, HOST)[0]
        self._allocators = {name: kind.allocator(self._buffers[name], HOST) for name in outputs}
        for name, value in shared.items():
            check_shape(self._buffers[name], value.shape)
            _capi.call("stream_write", self._stream, self._buffers[name].id, *value.args)

    def _take_state(self) -> None:
        with self._lock:
            state = self._state
            if state.names:
                state.require_values(state.names)
                state.check_shapes(self._buffers)
                state.park()
                for name, value in state.parked.items():
                    _capi.call("stream_write", self._stream, self._buffers[name].id, *value.args)
                state.is_streaming, state.lost = True, set(state.names)

    def _return_state(self) -> None:
        """No other user touches the state meanwhile, so this needs no lock, as in a finalizer."""
        try:
            for name in self._state.names:
                buffer = self._buffers[name]
                value = Snapshot(buffer.shape, buffer.bytes)
                _capi.call("stream_read", self._stream, buffer.id, *value.args)
                self._state.parked[name] = value
                self._state.lost.discard(name)
        finally:
            self._state.is_streaming = False

    def _pump(self, items: Iterator[Item]) -> Results:
        """A result that is ready goes first, since the source may be slow."""
        wanted, pending = _capi.STREAM_ROOM | _capi.STREAM_RESULT, 0
        failure: Exception | None = None
        while pending or wanted & _capi.STREAM_ROOM:
            if self._poll(wanted) & _capi.STREAM_RESULT:
                pending -= 1
                yield self._collect()
                continue
            try:
                self._submit(next(items))
                pending += 1
            except Exception as error:  # The results of the items before it still count.
                failure = None if isinstance(error, StopIteration) else error
                wanted = _capi.STREAM_RESULT
        if failure:
            raise failure

    def _poll(self, wanted: int) -> int:
        ready = ctypes.c_uint32()
        args = self._stream, wanted, _SIGNAL_PERIOD_NS, ctypes.byref(ready)
        while not _capi.call("stream_poll", *args):
            pass
        return ready.value

    def _submit(self, item: Item) -> None:
        arrays = self._borrow(item)
        if arrays.keys() != self._carried:
            raise TypeError(
                f"an item has {sorted(arrays)}, but the first had {sorted(self._carried)}"
            )
        slot = _capi.ask(_capi.StreamItem(), "stream_acquire", self._stream, _AT_ONCE)
        for name, (_, tensor) in arrays.items():
            buffer = self._buffers[name]
            check_shape(buffer, layout_of(tensor).shape)
            ctypes.memmove(slot.data[buffer.id], tensor.address, buffer.bytes)
        scalars = [(name, value) for name, value in item.items() if name not in arrays]
        for id, value in enumerate(self._scalars.pack(scalars)):
            _capi.call("stream_set", self._stream, id, value, ctypes.c_size_t(len(value)))
        _capi.call("stream_submit", self._stream)

    def _collect(self) -> dict[str, Any]:
        slot = _capi.ask(_capi.StreamItem(), "stream_collect", self._stream, _AT_ONCE)
        results = {name: allocate() for name, allocate in self._allocators.items()}
        for name, array in results.items():
            tensor = self._kind.borrow_result(array)
            ctypes.memmove(tensor.address, slot.data[self._buffers[name].id], tensor.bytes)
        return results
