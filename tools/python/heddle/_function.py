"""A compiled graph, to be called on arrays."""

import atexit
import os
import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any, Literal, NoReturn, Self

from . import _capi
from ._arrays import HOST, Snapshot, check_type_and_strides, layout_of
from ._compiler import Compiler, choice
from ._kinds import Kind, borrow, numpy_dtype
from ._native import Tensor
from ._plan import Plan
from ._routes import MUST_WAIT, Route, check_array, make_route, standing_uses
from ._state import State
from ._stream import Item, Results, Streamer
from ._variants import Variant, Variants, refuse_capture

_FUNCTIONS: "weakref.WeakSet[Function]" = weakref.WeakSet()
# Nothing tells when a captured graph is destroyed, so what it uses stays until close().
_CAPTURED: "dict[Function, list[tuple[Variant, list[Tensor]]]]" = {}


def _snapshot(kind: Kind, array: object, tensor: Tensor) -> Snapshot:
    return Snapshot.of(tensor if layout_of(tensor).gpu == HOST else kind.borrow_on_host(array))


def _call_all(calls: Iterator[Callable[[], None]]) -> None:
    """Each exception has the one before it as its context."""
    try:
        for call in calls:
            call()
    except BaseException:
        _call_all(calls)
        raise


class Function:
    """What `Graph.compile` gives. Threads may share one, and then take turns."""

    def __init__(self, compiler: Compiler, kind: Kind | None, max_plans: int) -> None:
        self._compiler, self._graph, self._gpu = compiler, compiler.graph, compiler.gpu
        self._kind = kind
        self._scalars = frozenset(self._graph.scalars)
        self._variants = Variants(compiler, max_plans)
        self._state = State(self._graph.named("state"))
        self._bound: dict[str, tuple[Kind, Tensor]] = {}
        self._written: dict[str, Snapshot] = {}
        self._routes: dict[tuple[object, ...], Route] = {}
        self._takes = {*self._graph.named("input", "output"), *self._scalars}
        self._is_closed = False
        self._lock = threading.Lock()
        _FUNCTIONS.add(self)

    def __call__(self, /, **values: Any) -> dict[str, Any]:
        """Runs one replay on the inputs and scalars given by name, and gives every output.

        An output that is given is written in place. With PyTorch's or CuPy's arrays on the GPU,
        the replay is queued in the current stream. With any others, the call waits for it.
        """
        key: list[object] = []
        held, scalars = [], []
        for name, value in values.items():
            if name in self._scalars:
                scalars.append((name, value))
                continue
            if name not in self._takes:
                self._refuse(name)
            kind, tensor = borrow(name, value)
            key += name, kind, tensor.key
            held.append(tensor)

        with self._lock:
            route = self._routes.get(tuple(key)) or self._add_route(key, held)
            variant, player, ids, allocators, given_outputs, kind, lead, awaited, blocks = route
            packed = variant.scalars.pack(scalars)
            if blocks or variant is not self._state.holder:
                self._prepare(route)
            results, made = {}, []
            for name, allocate in allocators:
                results[name] = array = allocate()
                made.append(kind.borrow_result(array))
            for name in given_outputs:
                results[name] = values[name]

            if blocks:
                player.launch(ids, held + made, [], packed, lead.stream(self._gpu))
                player.wait()
            # New results come from this very stream's pool, which reuses them only in its order.
            elif not player.launch(ids, held, made, packed, lead.stream(self._gpu)):
                variant.is_captured = True
                used = [*held, *made, *variant.bound.values()]
                _CAPTURED.setdefault(self, []).append((variant, used))
        return results

    def _refuse(self, name: str) -> None:
        if name in self._bound:
            raise TypeError(f"a call takes no '{name}': it is bound, and bind() changes that")
        self._graph.require(name, "a call", self._takes)

    def _require_open(self) -> None:
        if self._is_closed:
            raise ValueError("this function is closed")

    def _add_route(self, key: list[Any], tensors: list[Tensor]) -> Route:
        self._require_open()
        given = dict(zip(key[::3], zip(key[1::3], tensors, strict=True), strict=True))
        try:
            route = make_route(
                self._compiler, self._variants, given, self._bound, self._written, self._kind
            )
            self._routes[tuple(key)] = route
        finally:
            kept = set(self._variants.kept.values())
            self._routes = {k: r for k, r in self._routes.items() if r.variant in kept}
        return route

    def _prepare(self, route: Route) -> None:
        if route.blocks:
            for kind in (route.lead, *route.awaited):
                refuse_capture(kind.is_capturing(self._gpu), MUST_WAIT)
            for kind in route.awaited:
                kind.synchronize(self._gpu)
        if route.variant is not self._state.holder:
            if self._state.names:
                reason = "the state has to move; make the same call just before the capture"
                refuse_capture(route.lead.is_capturing(self._gpu), reason)
            self._state.move_to(route.variant)

    def bind(self, /, **arrays: Any) -> None:
        """Has all later calls work directly on these arrays, for inputs or state. Waits first."""
        borrowed = {}
        for name, array in arrays.items():
            self._graph.require(name, "bind()", self._graph.named("input", "state"))
            borrowed[name] = kind, tensor = borrow(name, array)
            check_array(self._compiler, name, kind, tensor)
            is_elsewhere = layout_of(tensor).gpu != self._gpu
            if is_elsewhere and self._graph.buffers[name].is_device_memory:
                raise ValueError(f"the array for '{name}' is not on the GPU; write() copies it")
        with self._lock:
            self._require_open()
            self._state.require_idle()
            self._wait()
            self._bound |= borrowed
            self._takes -= borrowed.keys()
            self._routes = {}
            for name in borrowed:
                self._state.forget(name)
                self._written.pop(name, None)
                for variant in self._all_variants():
                    variant.bound.pop(name, None)

    def write(self, /, **arrays: Any) -> None:
        """Copies arrays to state, or to inputs that later calls may then leave out. Waits first."""
        values = {}
        for name, array in arrays.items():
            self._graph.require(name, "write()", self._graph.named("input", "state"))
            if name in self._bound:
                raise TypeError(f"write() takes no '{name}': it is bound, so change its array")
            kind, tensor = borrow(name, array)
            check_type_and_strides(self._graph.buffers[name], layout_of(tensor))
            values[name] = _snapshot(kind, array, tensor)
        with self._lock:
            self._require_open()
            self._wait()
            for name, value in values.items():
                if name in self._state.names:
                    self._state.write(name, value)
                else:
                    self._routes, self._written[name] = {}, value
                    self._variants.write(name, value)

    def read(self, name: str) -> Any:
        """Gives a NumPy copy of a state buffer, after the calls so far."""
        self._graph.require(name, "read()", self._graph.named("state"))
        if name in self._bound:
            raise TypeError(f"read() takes no '{name}': it is bound, so read its array")
        with self._lock:
            self._require_open()
            state = self._state
            state.require_values([name])
            value = state.parked.get(name) or (state.holder or self._unused_variant()).read(name)
        dtype = numpy_dtype(self._graph.buffers[name].type)
        return value.data.copy().view(dtype).reshape(value.shape)

    def reset(self) -> None:
        """Gives the state that is not bound its initial value, and frees every plan's memory."""
        with self._lock:
            self._state.require_idle()
            self._drop_plans()

    def _drop_plans(self) -> None:
        captured = {variant for variant, _ in _CAPTURED.get(self, []) if not self._is_closed}
        ends = [each.drain if each in captured else each.close for each in self._all_variants()]
        self._routes, self._variants.kept = {}, {}
        self._state.holder, self._state.parked, self._state.lost = None, {}, set()
        _call_all(iter(ends))

    def _all_variants(self) -> list[Variant]:
        captured = [variant for variant, _ in _CAPTURED.get(self, [])]
        found = dict.fromkeys([*self._variants.kept.values(), self._state.holder, *captured])
        return [variant for variant in found if variant]

    def wait(self) -> None:
        """Waits for the calls so far, raises their faults, and lets go of their arrays."""
        with self._lock:
            self._wait()

    def _wait(self) -> None:
        for variant in self._all_variants():
            if variant is self._state.holder or variant in self._variants.kept.values():
                variant.wait()
            else:
                variant.drain()

    def stream(
        self,
        items: Iterable[Mapping[str, Any]],
        *,
        depth: int | None = None,
        mode: Literal["auto", "replicate", "spread"] = "auto",
    ) -> Generator[dict[str, Any], None, None]:
        """Gives the outputs for each item in order, while later items are copied and computed.

        An item maps names to scalars and to arrays on the host, of the same shapes as the first's.
        """
        if depth is not None and not 1 <= depth <= 16:
            raise ValueError(f"`depth` is from 1 to 16, not {depth}")
        options = _capi.StreamOptions(
            depth=depth or 0, mode=choice("mode", mode, _capi.STREAM_MODES)
        )
        with self._lock:
            self._require_streamable()
        return self._stream(items, options)

    def _require_streamable(self) -> None:
        self._require_open()
        if self._bound:
            name = next(iter(self._bound))
            raise ValueError(f"a stream cannot work in place, and '{name}' is bound")

    def _stream(self, items: Iterable[Item], options: _capi.StreamOptions) -> Results:
        """Starts when its first result is asked for, by when the function may have changed."""
        with self._lock:
            self._require_streamable()
            streamer = Streamer(self._compiler, self._written, self._state, self._lock, options)
        yield from streamer.run(items)

    @property
    def plan(self) -> Plan:
        """That of the latest call. Before any, that for what has been bound and written."""
        with self._lock:
            self._require_open()
            return (self._state.holder or self._unused_variant()).plan

    def _unused_variant(self) -> Variant:
        uses = standing_uses(self._bound, self._written)
        return Variants(self._compiler, 1).choose(uses, self._written)

    def _repr_html_(self) -> str:
        return self.plan._repr_html_()

    def close(self) -> None:
        """Does what wait() does, and frees everything. No captured call may run afterwards."""
        with self._lock:
            self._bound, self._written, self._is_closed = {}, {}, True
            try:
                self._drop_plans()
            finally:
                _CAPTURED.pop(self, None)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Function cannot be copied or pickled; compile its graph again")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _unlock_in_child() -> None:
    """The thread that held a lock is gone. The engine refuses the parent's execs."""
    for function in _FUNCTIONS:
        function._lock = threading.Lock()


@atexit.register
def _raise_last_faults() -> None:
    """A function that has been captured is never collected."""
    idle = [function for function in list(_CAPTURED) if not function._lock.locked()]
    variants = [variant for function in idle for variant in function._all_variants()]
    _call_all(variant.drain for variant in variants if not variant.is_interrupted)


os.register_at_fork(after_in_child=_unlock_in_child)
