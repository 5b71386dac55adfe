"""The client for asyncio.

Each call runs the method of `Client` on a thread, so that unpacking a volume never holds up the
event loop, and a client belongs to no one loop. Cancelling a task cancels its call.
"""

import functools
from collections.abc import Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from ._scope import in_thread
from .client import Client
from .security import Credentials
from .stream import Stream

P = ParamSpec("P")
T = TypeVar("T")
S = TypeVar("S", bound=Stream[Any])


def _call(
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(lambda: method(self._client, *args, **kwargs))

    return call


def _stream(
    method: Callable[Concatenate[Client, P], S],
) -> Callable[Concatenate["AsyncClient", P], S]:
    @functools.wraps(method)
    def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> S:
        return method(self._client, *args, **kwargs)

    return call


class AsyncClient:
    """Has the methods of `Client`. Those that give a `Stream` are not awaited.

    A stream opens in the background; `async with` waits until the daemon has accepted it.
    """

    def __init__(
        self, address: str | None = None, *, wait: float = 0, **credentials: Unpack[Credentials]
    ) -> None:
        """`await` and `async with` find out whether the daemon is there."""
        self._client = Client(address, **credentials)
        self._client._opens_streams = False
        self._wait = wait

    @property
    def address(self) -> str:
        return self._client.address

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await in_thread(lambda: self._client._reach(self._wait))
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"AsyncClient({self.address!r})"

    close = _call(Client.close)

    status = _call(Client.status)
    watch_status = _stream(Client.watch_status)
    wait_until = _call(Client.wait_until)
    wait_ready = _call(Client.wait_ready)

    settings = _call(Client.settings)
    describe_settings = _call(Client.describe_settings)
    update_settings = _call(Client.update_settings)
    replace_settings = _call(Client.replace_settings)
    check_settings = _call(Client.check_settings)

    slice = _call(Client.slice)
    watch_slice = _stream(Client.watch_slice)
    volume = _call(Client.volume)
    watch_volumes = _stream(Client.watch_volumes)
    half_turns = _call(Client.half_turns)
    patches = _call(Client.patches)
    frame = _call(Client.frame)
    sinogram = _call(Client.sinogram)

    find_axis = _call(Client.find_axis)
    sweep_axis = _call(Client.sweep_axis)
    sweep_lamino_angle = _call(Client.sweep_lamino_angle)

    labelling = _call(Client.labelling)
    label_frames = _call(Client.label_frames)
    set_scan_plan = _call(Client.set_scan_plan)
    set_angle_table = _call(Client.set_angle_table)

    create_snapshot = _call(Client.create_snapshot)
    snapshot = _call(Client.snapshot)
    snapshots = _call(Client.snapshots)
    delete_snapshot = _call(Client.delete_snapshot)

    save_volume = _call(Client.save_volume)
    job = _call(Client.job)
    jobs = _call(Client.jobs)
    wait_for_job = _call(Client.wait_for_job)
    cancel_job = _call(Client.cancel_job)

    save_volumes = _call(Client.save_volumes)
    stop_saving = _call(Client.stop_saving)
    savings = _call(Client.savings)
    wait_for_saving = _call(Client.wait_for_saving)

    watch_changes = _stream(Client.watch_changes)
    add_monitor = _call(Client.add_monitor)
    monitors = _call(Client.monitors)
    remove_monitor = _call(Client.remove_monitor)
    events = _stream(Client.events)
    series = _stream(Client.series)
    displacement = _call(Client.displacement)
    watch_displacements = _stream(Client.watch_displacements)

    publish_layer = _call(Client.publish_layer)
    layers = _call(Client.layers)
    layer_slice = _call(Client.layer_slice)
    delete_layer = _call(Client.delete_layer)
    publish_value = _call(Client.publish_value)
    values = _call(Client.values)
    delete_value = _call(Client.delete_value)
    raise_event = _call(Client.raise_event)

    start_recording = _call(Client.start_recording)
    stop_recording = _call(Client.stop_recording)
    recordings = _call(Client.recordings)


def connect(
    address: str | None = None, *, wait: float = 0, **credentials: Unpack[Credentials]
) -> AsyncClient:
    """As `halfturn.connect`. Use `await connect()` or `async with connect() as daemon`."""
    return AsyncClient(address, wait=wait, **credentials)
