"""The volume of every half-turn, in order."""

import contextlib
import threading
from collections import deque
from collections.abc import Mapping
from typing import Any, Literal

from ._connection import Connection
from ._convert import read
from ._local_socket import LocalSocket
from ._watching import Source, log, reconnecting
from ._ways import Claim, Cuda, Parts, SharedMemory, Way
from .errors import InvalidArgumentError
from .results import MissedHalfTurns
from .status import DaemonStatus
from .stream import Stream

Device = Literal["cpu", "cuda"]


class VolumeReader:
    """Remembers which half-turn comes next, across lost connections."""

    def __init__(
        self,
        connection: Connection,
        request: Mapping[str, object],
        device: Device,
        share_memory: bool,
        start: int | None,
        count: int | None,
    ) -> None:
        if device not in ("cpu", "cuda"):
            raise InvalidArgumentError(f"device must be cpu or cuda, not {device!r}")
        self._connection = connection
        self._request = request
        self._on_card = device == "cuda"
        self._share_memory = share_memory
        self._next, self._left = start, count
        self._daemon: DaemonStatus | None = None
        self.way: Way | None = None

    def read(self) -> Source[Claim | MissedHalfTurns]:
        if self._left == 0:
            return
        daemon = read(DaemonStatus, self._connection.call("GetStatus").status.daemon)
        if self._daemon and self._daemon.start_time != daemon.start_time:
            log.warning(
                "the daemon has restarted: its history is lost, and half-turns count from 0"
            )
            self._next = 0
        self._daemon = daemon
        way, secret = self._open_way(daemon)
        self.way = way
        responses = self._connection.stream(
            "WatchVolumes",
            start=self._next,
            count=self._left,
            way=way.name,
            local_reader=secret,
            **self._request,
        )
        with contextlib.closing(way), contextlib.closing(responses):
            for response in responses:
                item: Claim | MissedHalfTurns | None = None
                if response.HasField("missed"):
                    item = read(MissedHalfTurns, response.missed)
                elif response.HasField("header"):
                    item = way.accept(response)
                if self._left is not None and self._next is not None:
                    self._left -= response.next_half_turn - self._next
                self._next = response.next_half_turn
                yield item

    def _open_way(self, daemon: DaemonStatus) -> tuple[Way, bytes | None]:
        wanted = self._on_card or self._share_memory
        if local := LocalSocket.connect(daemon.local_socket if wanted else None):
            return (Cuda if self._on_card else SharedMemory)(local), local.secret
        if self._on_card:
            raise InvalidArgumentError(
                f"device cuda needs a daemon on this machine, and the one at "
                f"{self._connection.address} is on another, or in another network namespace: "
                "leave device out to get NumPy arrays"
            )
        return Parts(self._connection), None


class VolumeWatch(Stream[Any]):
    """A `Stream` of `Array`s, or with device="cuda" of `CudaArray`s."""

    def __init__(self, reader: VolumeReader) -> None:
        """Made by clients."""
        self.missed: list[MissedHalfTurns] = []
        """The half-turns so far that have no volume. Each is also logged."""
        self._reader = reader
        self._told = 0
        self._ready: deque[Any] = deque()
        self._lock = threading.Lock()
        super().__init__(reconnecting(reader.read), newest_only=False, backlog=1)

    def close(self) -> None:
        super().close()
        self._ready.clear()
        self._reader.way = None

    def _take(self) -> Any:
        with contextlib.suppress(IndexError):
            return self._ready.popleft()
        return None

    def _wait(self, timeout: float | None) -> None:
        """What it has made waits in `_ready`, so that a wait which is cancelled loses nothing."""
        if (way := self._reader.way) and not self._pump.ended:
            way.require_room()
        self._pump.wait(lambda: self._pump.items or self._pump.ended or self._ready, timeout)
        with self._lock:
            item = None if self._ready else self._pump.take()
            if isinstance(item, MissedHalfTurns):
                last = item.first + item.count - 1
                log.warning("missed half-turns %d to %d: %s", item.first, last, item.reason)
                self.missed.append(item)
            elif item is not None:
                volume = item()
                volume.missed, self._told = tuple(self.missed[self._told :]), len(self.missed)
                self._ready.append(volume)
