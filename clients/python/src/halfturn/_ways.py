"""The ways in which a watch's volumes reach this process."""

import concurrent.futures
import contextlib
import functools
import gc
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from ._arrays import describe, layout_of
from ._connection import Connection
from ._cuda import DeviceBlock, card_at
from ._local_socket import LocalSocket
from ._schema import Message
from ._scope import current_scope
from .cuda_array import CudaArray
from .errors import HalfturnError, NotFoundError, ResourceExhaustedError, UnavailableError
from .results import Array

# Makes the volume for the user, once it is asked for.
Claim = Callable[[], Any]

_STREAMS = 4
_LEAST_PART_BYTES = 1 << 20


class Way:
    """Serves one call."""

    name: str

    def accept(self, response: Message) -> Claim:
        """Takes a volume from the daemon, on the stream's own thread."""
        raise NotImplementedError

    def require_room(self) -> None:
        """Raises where no volume could come until the user has dropped one."""

    def close(self) -> None:
        """Volumes that have been accepted stay good."""


class Parts(Way):
    """Fetches each volume on several connections at once."""

    name = "parts"

    def __init__(self, connection: Connection) -> None:
        self._connections = [connection.sibling() for _ in range(_STREAMS)]

    def accept(self, response: Message) -> Claim:
        volume = np.empty(*layout_of(response.header)).view(Array)
        describe(volume, response.header)
        flat = np.asarray(volume).reshape(-1).view(np.uint8)
        step = max(_LEAST_PART_BYTES, -(-flat.size // _STREAMS))
        reads = [
            functools.partial(_read_part, connection, response.lease.ticket, flat, first, step)
            for connection, first in zip(self._connections, range(0, flat.size, step), strict=False)
        ]
        done, _ = concurrent.futures.wait([current_scope().start(read) for read in reads])
        for read in done:
            read.result()
        return [volume].pop

    def close(self) -> None:
        for connection in self._connections:
            connection.close()


def _read_part(
    connection: Connection, ticket: int, flat: np.ndarray[Any, Any], first: int, count: int
) -> None:
    rest = flat[first : first + count]
    call = connection.stream(
        "ReadVolumePart", ticket=ticket, first_byte=first, byte_count=rest.size
    )
    try:
        with contextlib.closing(call):
            for response in call:
                chunk = np.frombuffer(response.data, np.uint8)
                rest[: chunk.size] = chunk
                rest = rest[chunk.size :]
    except NotFoundError as error:
        raise UnavailableError(f"the watch has broken off: {error}") from None
    if rest.size:
        raise HalfturnError("the daemon ended the call before the volume was whole")


class _Lease:
    """The base of every array and tensor that shows a lent block. The loan ends when it goes."""

    def __init__(self, header: Message, address: int, block: object) -> None:
        shape, dtype = layout_of(header)
        self._block = block
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype,
            "data": (address, False),
        }


class _Ring(Way):
    """Keeps count of the daemon's blocks that the user holds."""

    def __init__(self, local: LocalSocket) -> None:
        self._local = local
        self._blocks: dict[int, Any] = {}
        self._held: set[int] = set()
        self._size = 0

    def close(self) -> None:
        self._blocks.clear()

    def _hold(self, lease: _Lease, number: int, give_back: Callable[[], object]) -> None:
        held = self._held  # Not `self`, which would keep every other block mapped.

        def end() -> None:
            held.discard(number)
            give_back()

        held.add(number)
        ending: Any = weakref.finalize(lease, end)
        ending.atexit = False


class SharedMemory(_Ring):
    """Arrays on the daemon's own memory, and copies for a user who holds all but one block."""

    name = "shared"

    def accept(self, response: Message) -> Claim:
        header, number, self._size = response.header, response.lease.block, response.lease.blocks
        if response.lease.fresh:
            shape, dtype = layout_of(header)
            size = int(np.prod(shape)) * np.dtype(dtype).itemsize
            self._blocks[number] = np.frombuffer(self._local.receive(size, lent=True), np.uint8)
        block = self._blocks[number]

        def claim() -> Array:
            lease = _Lease(header, block.ctypes.data, block)
            self._hold(lease, number, functools.partial(self._local.give_back, number))
            voxels = np.asarray(lease)
            volume = (voxels.copy() if len(self._held) >= self._size else voxels).view(Array)
            describe(volume, header)
            return volume

        return claim


class Cuda(_Ring):
    """Volumes that stay on the card."""

    name = "cuda"

    def accept(self, response: Message) -> Claim:
        header, number, self._size = response.header, response.lease.block, response.lease.blocks
        card = card_at(response.lease.cuda_card)
        if response.lease.fresh:
            self._blocks[number] = DeviceBlock(card, response.lease.cuda_handle, self._local)
        block = self._blocks[number]
        give_back = functools.partial(self._local.give_back, number)

        def claim() -> CudaArray:
            lease = _Lease(header, block.address, block)
            # Kernels that read it may still be running when the last tensor is dropped.
            self._hold(lease, number, functools.partial(card.when_idle, give_back))
            volume = CudaArray(lease, card.number)
            describe(volume, header)
            return volume

        return claim

    def require_room(self) -> None:
        if self._held and len(self._held) >= self._size:
            gc.collect()
        if self._held and len(self._held) >= self._size:
            raise ResourceExhaustedError(
                f"this watch has {self._size} volumes on the card, and all are still in use: drop "
                "one, and clone the tensors that you want to keep"
            )
