import builtins
from collections.abc import Callable

class Tensor:
    """An array's memory, which lasts as long as this does."""

    @property
    def key(self) -> builtins.bytes:
        """Its packed layout."""
    @property
    def address(self) -> int: ...
    @property
    def bytes(self) -> int: ...

def from_capsule(capsule: object, /) -> Tensor:
    """Borrows what `__dlpack__` gave."""

def from_buffer(array: object, is_bf16: bool, /) -> Tensor:
    """Borrows through the buffer protocol, which has no format for bf16."""

class Player:
    """Owns an exec, and keeps `needed` until that is destroyed. For one thread at a time."""

    def __new__(
        cls,
        address: int,
        buffer_count: int,
        needed: object,
        take_error: Callable[[int], Exception],
        /,
    ) -> Player: ...
    def launch(
        self,
        ids: tuple[int, ...],
        held: list[Tensor],
        unheld: list[Tensor],
        scalars: list[bytes],
        stream: int,
        /,
    ) -> bool:
        """Binds `held + unheld` to `ids`, sets every scalar, and launches.

        It keeps the list `held` until the replay has finished. If the replay has joined a capture
        instead, it keeps nothing and gives False.
        """
    def wait(self) -> None:
        """Waits for all replays, or for a signal's handler to raise."""
    def drain(self) -> None:
        """A wait that does not raise a fault again."""

    def is_interrupted(self) -> bool:
        """Whether a signal ended the last wait, and nothing was launched since."""

    def close(self) -> None: ...
