"""Cancellation of blocking work from another thread, which streams and asyncio are built on."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

from .errors import CancelledError

T = TypeVar("T")


class Scope:
    """Work on a thread of its own. Every call and wait in that work ends when it is cancelled."""

    def __init__(self) -> None:
        self._cancelled = threading.Event()
        self._actions: set[Callable[[], object]] = set()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def start(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            _current.set(self)
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="halfturn", daemon=True).start()
        return future

    def cancel(self) -> None:
        self._cancelled.set()
        for action in self._actions.copy():
            action()

    def check(self) -> None:
        if self.cancelled:
            raise CancelledError("cancelled")

    @contextlib.contextmanager
    def on_cancel(self, action: Callable[[], object]) -> Iterator[None]:
        """`action` must end the block's wait. It may be called twice, and from any thread."""
        self._actions.add(action)
        try:
            if self.cancelled:
                action()
            yield
        finally:
            self._actions.discard(action)

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()


_current: ContextVar[Scope] = ContextVar("halfturn_scope")


def current_scope() -> Scope:
    """On the user's own threads, one that nothing cancels."""
    return _current.get(None) or Scope()


@contextlib.contextmanager
def shielded() -> Iterator[None]:
    """For calls that clean up after cancelled work."""
    token = _current.set(Scope())
    try:
        yield
    finally:
        _current.reset(token)


async def in_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, cancels the work with the task, and has no pool to use up."""
    scope = Scope()
    try:
        return await asyncio.wrap_future(scope.start(work))
    except asyncio.CancelledError:
        scope.cancel()
        raise
