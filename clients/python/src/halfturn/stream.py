"""Results that keep coming."""

import atexit
import contextlib
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import wait
from typing import Generic, Self, TypeVar

from ._scope import Scope, current_scope, in_thread
from .errors import TimedOutError

T = TypeVar("T")

# How many items may wait where none may be skipped. Then the daemon waits.
_BACKLOG = 64

# How long closing waits for a source to clean up, which takes a call to the daemon.
_CLOSING_SECONDS = 5

_ENDED = "the stream has ended"


class _Pump(Generic[T]):
    """Moves items from a source to a mailbox, on its own thread. It outlives its `Stream`."""

    def __init__(
        self, source: Generator[T | None, None, None], newest_only: bool, backlog: int
    ) -> None:
        self._backlog = backlog
        self.changed = threading.Condition()
        self.items: deque[T] = deque(maxlen=1 if newest_only else None)
        self.opened = False
        self.ended = False
        self.error: Exception | None = None
        self._scope = Scope()
        self._done = self._scope.start(lambda: self._run(source))
        _pumps.add(self)

    def _run(self, source: Generator[T | None, None, None]) -> None:
        try:
            with contextlib.closing(source):
                for item in source:
                    self._put(item)
        except Exception as error:
            if not self._scope.cancelled:
                self.error = error
        with self.changed:
            self.ended = True
            self.changed.notify_all()

    def _put(self, item: T | None) -> None:
        self.wait(lambda: len(self.items) < self._backlog)
        with self.changed:
            self._scope.check()
            self.opened = True
            if item is not None:
                self.items.append(item)
            self.changed.notify_all()

    def _wake(self) -> None:
        with self.changed:
            self.changed.notify_all()

    def wait(self, condition: Callable[[], object], timeout: float | None = None) -> None:
        scope = current_scope()
        with scope.on_cancel(self._wake), self.changed:
            if not self.changed.wait_for(lambda: condition() or scope.cancelled, timeout):
                raise TimedOutError(f"nothing came within {timeout:g} s")
        scope.check()

    def take(self) -> T | None:
        """None where the mailbox is empty for now."""
        with self.changed:
            if self.items:
                self.changed.notify_all()
                return self.items.popleft()
            if self.ended:
                raise self.error or EOFError(_ENDED)
            return None

    def cancel(self) -> None:
        self._scope.cancel()
        with self.changed:
            self.items.clear()

    def close(self) -> None:
        self.cancel()
        wait([self._done], _CLOSING_SECONDS)


_pumps: weakref.WeakSet[_Pump] = weakref.WeakSet()  # type: ignore[type-arg]


@atexit.register
def _close_all() -> None:
    for pump in list(_pumps):
        pump.close()


class Stream(Generic[T]):
    """Works with `for` and `with`, and with `async for` and `async with`.

    It receives in the background until it or its client is closed, or it is no longer referred to.
    A wait that times out, is interrupted or is cancelled loses nothing, and can be repeated.
    """

    def __init__(
        self, source: Generator[T | None, None, None], *, newest_only: bool, backlog: int = _BACKLOG
    ) -> None:
        """Made by clients. `source` yields None to say only that the daemon has accepted it."""
        self._pump = _Pump(source, newest_only, backlog)
        weakref.finalize(self, self._pump.cancel)

    def get(self, timeout: float | None = None) -> T:
        """The next item. Raises `TimedOutError` after `timeout` seconds, `EOFError` at the end."""
        while (item := self._take()) is None:
            self._wait(timeout)
        return item

    async def aget(self, timeout: float | None = None) -> T:
        """As `get`."""
        while (item := self._take()) is None:
            await in_thread(lambda: self._wait(timeout))
        return item

    def close(self) -> None:
        """Ends every loop over the stream. Any thread may call it."""
        self._pump.close()

    async def aclose(self) -> None:
        await in_thread(self.close)

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> T:
        try:
            return self.get()
        except EOFError:
            raise StopIteration from None

    async def __anext__(self) -> T:
        try:
            return await self.aget()
        except EOFError:
            raise StopAsyncIteration from None

    def __enter__(self) -> Self:
        """Waits until the daemon has accepted the stream, and raises its refusal."""
        pump = self._pump
        pump.wait(lambda: pump.opened or pump.ended)
        if pump.error and not pump.opened:
            raise pump.error
        return self

    async def __aenter__(self) -> Self:
        return await in_thread(self.__enter__)

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def _take(self) -> T | None:
        return self._pump.take()

    def _wait(self, timeout: float | None) -> None:
        self._pump.wait(lambda: self._pump.items or self._pump.ended, timeout)
