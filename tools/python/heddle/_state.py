"""A graph's state, which follows the calls from one plan's exec to another's."""

from collections.abc import Iterable, Mapping

from ._arrays import Snapshot
from ._plan import Buffer
from ._variants import Variant


class State:
    """Is in `holder`, or else in `parked`, where a buffer with no entry has its initial value."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        """Without those that are bound to the caller's arrays."""
        self.holder: Variant | None = None
        self.parked: dict[str, Snapshot] = {}
        self.lost: set[str] = set()
        """Those that a stream has not given back."""
        self.is_streaming = False

    def require_idle(self) -> None:
        if self.is_streaming:
            raise RuntimeError("a stream has this function's state; finish or close it first")

    def require_values(self, names: Iterable[str]) -> None:
        self.require_idle()
        if lost := self.lost.intersection(names):
            raise RuntimeError(
                f"state '{min(lost)}' was lost when a stream failed or was interrupted; reset() or "
                "write() it"
            )

    def check_shapes(self, buffers: Mapping[str, Buffer]) -> None:
        now: Mapping[str, Buffer | Snapshot] = self.parked
        if self.holder:
            now = self.holder.plan.buffers
        for name in self.names:
            if name in now and now[name].shape != buffers[name].shape:
                raise ValueError(
                    f"state '{name}' has shape {list(now[name].shape)}, but these arrays need "
                    f"{list(buffers[name].shape)}; reset() or write() it first"
                )

    def park(self) -> None:
        holder = self.holder
        if holder and holder.is_interrupted:
            holder.drain()  # It may still be working on the caller's arrays.
        if holder and self.names:
            if holder.is_captured:
                raise RuntimeError(
                    "a captured graph has this function's state, so it cannot move to another "
                    "plan; keep to the captured shapes, or bind() the state to arrays"
                )
            self.parked = {name: holder.read(name) for name in self.names}
        self.holder = None

    def move_to(self, variant: Variant) -> None:
        self.require_values(self.names)
        self.check_shapes(variant.plan.buffers)
        self.park()
        for name, value in self.parked.items():
            variant.write(name, value)
        self.holder, self.parked = variant, {}

    def write(self, name: str, value: Snapshot) -> None:
        self.require_idle()
        if self.holder and self.holder.plan.buffers[name].shape == value.shape:
            self.holder.write(name, value)
        else:
            self.park()
            self.parked[name] = value
            self.lost.discard(name)

    def forget(self, name: str) -> None:
        if name in self.names:
            self.names.remove(name)
            self.parked.pop(name, None)
