"""The blocking client, which holds all the logic. `aio` runs the same methods for asyncio."""

import contextlib
import os
import secrets
import time
import weakref
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from typing import Any, Literal, Self, TypeVar, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _watching
from ._arrays import arrays, only_array
from ._connection import Connection
from ._convert import read, read_dict
from ._local_socket import LocalSocket
from ._progress import Progress, reporting
from ._schema import Message
from ._scope import current_scope
from .displacement import CorrelationOptions, Displacement, displacements, warn_of
from .errors import InvalidArgumentError, NotReadyError, TimedOutError, UnavailableError, error_for
from .geometry import BoxLike, Extent, Plane, slice_spec, to_box
from .methods import SolverOptions, flat_origins, solver_spec
from .publishing import Publishing
from .results import Array, AxisEstimate, Job, MissedHalfTurns, Recording, Saving, Snapshot
from .security import Credentials
from .settings import SettingDescription, Settings, SettingValue, coefficients, spelt_in_full
from .status import HalfTurn, Labelling, Status
from .steering import Event, MonitorOptions, MonitorStatus, Sample
from .stream import Stream
from .volume_watch import Device, VolumeReader, VolumeWatch

T = TypeVar("T")
S = TypeVar("S", bound=Stream[Any])
FloatType = Literal["float16", "float32"]
VolumeType = Literal["float16", "float32", "uint8", "uint16"]
Compression = Literal["none", "zstd"]
FrameType = Literal["projection", "flat", "dark"]

DEFAULT_ADDRESS = "127.0.0.1:7180"
_POLL_SECONDS = 0.02


def connect(
    address: str | None = None, *, wait: float = 0, **credentials: Unpack[Credentials]
) -> "Client":
    """A client of the daemon at HOST:PORT: by default $HALFTURN_SERVER, or else 127.0.0.1:7180.

    Raises `UnavailableError` if none answers, after trying for `wait` seconds.
    """
    client = Client(address, **credentials)
    client._reach(wait)
    return client


class Client(Publishing):
    """One daemon. Any thread may use it, and it stays usable when the daemon restarts."""

    _opens_streams = True
    """So that what happens after a stream has been returned is in it."""

    def __init__(self, address: str | None = None, **credentials: Unpack[Credentials]) -> None:
        """Unlike `connect`, does not find out whether the daemon is there."""
        address = address or os.environ.get("HALFTURN_SERVER") or DEFAULT_ADDRESS
        self._connection = Connection(address, credentials)
        self._streams: weakref.WeakSet[Any] = weakref.WeakSet()

    @property
    def address(self) -> str:
        return self._connection.address

    def close(self) -> None:
        """Ends its streams and calls."""
        for pump in list(self._streams):
            pump.close()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.address!r})"

    # Status

    def status(self) -> Status:
        return read(Status, self._connection.call("GetStatus").status)

    def watch_status(self, interval: float | None = None) -> Stream[Status]:
        """The newest status, at most every `interval` seconds (default: 0.5)."""

        def attempt() -> _watching.Source[Status]:
            responses = self._connection.stream("WatchStatus", interval=interval)
            with contextlib.closing(responses):
                yield from (read(Status, response.status) for response in responses)

        return self._stream(_watching.reconnecting(attempt), newest_only=True)

    def wait_until(
        self, condition: Callable[[Status], object], timeout: float | None = None
    ) -> Status:
        """The first status for which `condition` holds. `timeout` is in seconds."""
        start = time.monotonic()
        while not condition(status := self.status()):
            if timeout is not None and time.monotonic() - start >= timeout:
                state = status.not_ready or f"the window is {status.window.coverage:.0%} full"
                raise TimedOutError(f"gave up after {timeout:g} s: {state}")
            current_scope().sleep(_POLL_SECONDS)
        return status

    def wait_ready(
        self, timeout: float | None = None, *, scan: int | None = None, coverage: float = 0.999
    ) -> Status:
        """Waits until slices can be made from a whole half-turn, of `scan` or a later one.

        That is when views cover the share `coverage` of it, or one has gone by with frames lost.
        """
        spans = None

        def whole(status: Status) -> bool:
            nonlocal spans
            if not status.ready or (scan is not None and (status.scan or 0) < scan):
                return False
            spans = status.window.completed_spans if spans is None else spans
            return status.window.coverage >= coverage or status.window.completed_spans > spans

        return self.wait_until(whole, timeout)

    # Settings

    def settings(self) -> Settings:
        return _settings(self._connection.call("GetSettings"))

    def describe_settings(self) -> dict[str, SettingDescription]:
        """Every setting that this daemon has, by name."""
        rows = self._connection.call("DescribeSettings").settings
        return {row.name: read(SettingDescription, row) for row in rows}

    def update_settings(self, /, **changes: SettingValue) -> Settings:
        """Changes all of these or none, for the data already held too. None means the default."""
        return self._update(changes)

    def replace_settings(self, /, **settings: SettingValue) -> Settings:
        """As `update_settings`, but every other setting returns to its default."""
        return self._update(settings, replace=True)

    def check_settings(self, /, **changes: SettingValue) -> Settings:
        """Answers or refuses as `update_settings` would, and changes nothing."""
        return self._update(changes, dry_run=True)

    # Images and volumes

    def slice(
        self,
        plane: Plane | None = None,
        *,
        z: int | None = None,
        y: int | None = None,
        x: int | None = None,
        dtype: FloatType | None = None,
        snapshot: str | None = None,
        half_turn: int | None = None,
    ) -> Array:
        """`volume[z]`, `volume[:, y]`, `volume[:, :, x]` or any plane. Default: the middle `z`."""
        spec = slice_spec(plane, z, y, x, dtype)
        call = self._connection.stream(
            "ReconstructSlice", slice=spec, snapshot=snapshot, half_turn=half_turn
        )
        return only_array(call)

    def watch_slice(
        self,
        plane: Plane | None = None,
        *,
        z: int | None = None,
        y: int | None = None,
        x: int | None = None,
        dtype: FloatType | None = None,
        interval: float | None = None,
    ) -> Stream[Array]:
        """The slice whenever the data or the settings change, at most every `interval` seconds.

        It may be asked for before there is any data. A slow reader gets the newest image.
        """
        spec = slice_spec(plane, z, y, x, dtype)

        def attempt() -> _watching.Source[Array]:
            return arrays(self._connection.stream("WatchSlice", slice=spec, min_interval=interval))

        return self._stream(_watching.reconnecting(attempt), newest_only=True)

    def volume(
        self,
        box: BoxLike | None = None,
        *,
        binning: int = 0,
        dtype: VolumeType | None = None,
        value_range: tuple[float, float] | None = None,
        algorithm: str | None = None,
        snapshot: str | None = None,
        half_turn: int | None = None,
        progress: Progress = None,
        **solver: Unpack[SolverOptions],
    ) -> Array:
        """The volume [slice][row][column], or a box of it, binned by a further 2^binning.

        `dtype`, `algorithm` and a solver's options default to the settings. Interrupting it cancels
        the daemon's work. An integer stands for the array's `offset + scale * element`, from one
        end of `value_range` to the other, which by default is chosen from the volume.
        """
        source = {"snapshot": snapshot, "half_turn": half_turn}
        spec = self._volume_spec(box, binning, dtype, value_range, algorithm, solver, source)
        daemon = self._connection.call("GetStatus").status.daemon
        local = LocalSocket.connect(getattr(daemon, "local_socket", None))
        call = self._connection.stream(
            "ReconstructVolume", volume=spec, local_reader=local and local.secret, **source
        )
        with reporting(progress, "volume") as report, contextlib.closing(call):
            return only_array(call, report, local)

    def watch_volumes(
        self,
        box: BoxLike | None = None,
        *,
        start: int | None = None,
        count: int | None = None,
        binning: int = 0,
        dtype: VolumeType | None = None,
        value_range: tuple[float, float] | None = None,
        algorithm: str | None = None,
        halves: bool = False,
        device: Device = "cpu",
        share_memory: bool = True,
        **solver: Unpack[SolverOptions],
    ) -> VolumeWatch:
        """The volume of every half-turn in order, from number `start` or the next to complete.

        A slow reader loses nothing while the history lasts, and is then told what it has missed.
        `count` ends the stream after so many half-turns. `halves` gives [2][slice][row][column],
        from the even and the odd views. With device="cuda", volumes stay on the daemon's card, for
        `torch.from_dlpack`. Otherwise they are NumPy arrays, which come through shared memory
        where the daemon is on this machine, unless `share_memory` is false.
        """
        spec = self._volume_spec(box, binning, dtype, value_range, algorithm, solver, {})
        request = {"volume": spec, "halves": halves}
        reader = VolumeReader(self._connection, request, device, share_memory, start, count)
        return self._adopt(VolumeWatch(reader))

    def half_turns(self) -> list[HalfTurn]:
        """Those that the history holds, oldest first."""
        return [read(HalfTurn, item) for item in self._connection.call("ListHalfTurns").half_turns]

    def patches(
        self,
        origins: ArrayLike,
        shape: tuple[int, int] | tuple[int, int, int],
        *,
        dtype: FloatType | None = None,
        snapshot: str | None = None,
        half_turn: int | None = None,
    ) -> Array:
        """Many small boxes at once: [patch][slice][row][column], or [patch][row][column].

        `origins` has the slice, row and column of each one's first voxel, which may be fractional.
        `shape` is (slices, rows, columns), or (rows, columns) for patches within a slice.
        """
        flat = np.shape(shape) == (2,)
        call = self._connection.stream(
            "ReconstructPatches",
            origins=flat_origins(origins),
            shape=(1, *shape) if flat else shape,
            data_type=dtype,
            snapshot=snapshot,
            half_turn=half_turn,
        )
        batch = only_array(call)
        return cast(Array, batch[:, 0]) if flat else batch

    def frame(self, frame_type: FrameType = "projection") -> Array:
        """The newest raw frame of this type."""
        return only_array(self._connection.stream("ReadFrame", frame_type=frame_type))

    def sinogram(self, row: int | None = None) -> Array:
        """The raw counts of a detector row (default: the middle) in each of the window's frames."""
        return only_array(self._connection.stream("ReadSinogram", row=row))

    # The rotation axis

    def find_axis(self) -> AxisEstimate:
        """Searches the data held, and changes no setting."""
        return read(AxisEstimate, self._connection.call("FindAxis").estimate)

    def sweep_axis(
        self,
        center: float | None = None,
        *,
        width: float | None = None,
        step: float | None = None,
        z: int | None = None,
        snapshot: str | None = None,
    ) -> dict[float, Array]:
        """One slice for each axis within `width` (50) of `center` (the axis in use), by axis.

        They are `step` (0.5) raw columns apart, and are all made from the same views.
        """
        return self._sweep(z, center=center, width=width, step=step, snapshot=snapshot)

    def sweep_lamino_angle(
        self,
        center: float | None = None,
        *,
        width: float | None = None,
        step: float | None = None,
        z: int | None = None,
        snapshot: str | None = None,
    ) -> dict[float, Array]:
        """As `sweep_axis`, by laminography angle: `width` (5) and `step` (0.25) are degrees."""
        return self._sweep(
            z, center=center, width=width, step=step, snapshot=snapshot, lamino_angle=True
        )

    # Labels, for frames that carry none

    def labelling(self) -> Labelling:
        return read(Labelling, self._connection.call("GetLabelling").labelling)

    def label_frames(self, frame_type: Literal["flat", "dark"], count: int) -> Labelling:
        """Takes the next `count` frames for flats or darks. Calls queue up."""
        response = self._connection.call("LabelFrames", frame_type=frame_type, count=count)
        return read(Labelling, response.labelling)

    def set_scan_plan(self, plan: str, *, first_frame: int | None = None) -> Labelling:
        """Such as "10 darks, 20 flats, projections", or "" for none.

        It begins with the sender's number `first_frame`, or else with the next frame.
        """
        response = self._connection.call("SetScanPlan", scan_plan=plan, first_frame=first_frame)
        return read(Labelling, response.labelling)

    def set_angle_table(self, angles: Iterable[float]) -> Labelling:
        """In degrees, one for each projection of a scan. An empty one removes the table."""
        response = self._connection.call("SetAngleTable", angles=list(angles))
        return read(Labelling, response.labelling)

    # Snapshots

    def create_snapshot(self, name: str | None = None) -> Snapshot:
        """Freezes the window. That takes device memory until `delete_snapshot`."""
        return read(Snapshot, self._connection.call("CreateSnapshot", name=name).snapshot)

    def snapshot(self, name: str) -> Snapshot:
        return read(Snapshot, self._connection.call("GetSnapshot", name=name).snapshot)

    def snapshots(self) -> list[Snapshot]:
        return [read(Snapshot, item) for item in self._connection.call("ListSnapshots").snapshots]

    def delete_snapshot(self, name: str) -> None:
        self._connection.call("DeleteSnapshot", name=name)

    # Jobs

    def save_volume(
        self,
        output: str | os.PathLike[str],
        box: BoxLike | None = None,
        *,
        binning: int = 0,
        dtype: VolumeType | None = None,
        value_range: tuple[float, float] | None = None,
        algorithm: str | None = None,
        snapshot: str | None = None,
        half_turn: int | None = None,
        compression: Compression = "none",
        progress: Progress = None,
        wait: bool = True,
        **solver: Unpack[SolverOptions],
    ) -> Job:
        """As `volume`, but the daemon writes a file, named relative to its --data-dir.

        The job goes on if the wait is interrupted or the client goes away.
        """
        source = {"snapshot": snapshot, "half_turn": half_turn}
        spec = self._volume_spec(box, binning, dtype, value_range, algorithm, solver, source)
        job = self._connection.call(
            "CreateJob", output=os.fspath(output), volume=spec, compression=compression, **source
        ).job
        return self.wait_for_job(job.id, progress=progress) if wait else read(Job, job)

    def job(self, job_id: int) -> Job:
        return read(Job, self._connection.call("GetJob", id=job_id).job)

    def jobs(self) -> list[Job]:
        """Those that are running and the latest that have ended, oldest first."""
        return [read(Job, item) for item in self._connection.call("ListJobs").jobs]

    def wait_for_job(self, job_id: int, *, progress: Progress = None) -> Job:
        """Raises the job's own error unless it succeeds."""
        call = self._connection.stream("WatchJob", id=job_id)
        with reporting(progress, f"job {job_id}") as report, contextlib.closing(call):
            for response in call:
                job = read(Job, response.job)
                report(job.progress)
        if job.state != "succeeded":
            raise error_for(job.error_code, job.error)
        return job

    def cancel_job(self, job_id: int) -> Job:
        return read(Job, self._connection.call("CancelJob", id=job_id).job)

    # Series on disk

    def save_volumes(
        self,
        output: str | os.PathLike[str],
        box: BoxLike | None = None,
        *,
        start: int | None = None,
        count: int | None = None,
        binning: int = 0,
        dtype: VolumeType | None = None,
        value_range: tuple[float, float] | None = None,
        algorithm: str | None = None,
        compression: Compression = "none",
        progress: Progress = None,
        wait: bool | None = None,
        **solver: Unpack[SolverOptions],
    ) -> Saving:
        """As `watch_volumes`, but the daemon writes a .zarr, .h5 or .nxs in its --data-dir.

        By default it waits where there is a `count`, and otherwise goes on until `stop_saving`.
        The saving also goes on if the wait is interrupted or the client goes away.
        """
        if count == 0:
            raise InvalidArgumentError("count must be at least 1, or None for no end")
        spec = self._volume_spec(box, binning, dtype, value_range, algorithm, solver, {})
        saving = self._connection.call(
            "StartSaving",
            output=os.fspath(output),
            volume=spec,
            start=start,
            count=count,
            compression=compression,
        ).saving
        if wait or (wait is None and count is not None):
            return self.wait_for_saving(saving.id, progress=progress)
        return read(Saving, saving)

    def stop_saving(self, saving_id: int | None = None) -> list[Saving]:
        """Ends one, or all that are running, once the half-turns complete by now are written."""
        stopped = self._connection.call("StopSaving", id=saving_id).savings
        return [self.wait_for_saving(saving.id, progress=False) for saving in stopped]

    def savings(self) -> list[Saving]:
        """Those that are running and the latest that have ended, oldest first."""
        return [read(Saving, item) for item in self._connection.call("ListSavings").savings]

    def wait_for_saving(self, saving_id: int, *, progress: Progress = None) -> Saving:
        """Raises the saving's own error if it fails, and logs what it missed or clipped."""
        call = self._connection.stream("WatchSaving", id=saving_id)
        with reporting(progress, f"saving {saving_id}") as report, contextlib.closing(call):
            for response in call:
                saving = read(Saving, response.saving)
                first, end = saving.first_half_turn, saving.end_half_turn
                report((saving.next_half_turn - first) / (end - first) if end else 0)
        if saving.state != "complete":
            raise error_for(saving.error_code, saving.error)
        path, log = saving.paths[0], _watching.log
        if saving.missed:
            log.warning("%s lacks %d half-turns: %s", path, saving.missed, saving.missed_reason)
        if clipped := saving.clipped_low + saving.clipped_high:
            log.warning("%s has %d voxels at the ends of its range", path, clipped)
        return saving

    # Steering

    def watch_changes(
        self, name: str | None = None, **options: Unpack[MonitorOptions]
    ) -> Stream[Event]:
        """Adds a monitor, and gives its "change" and "threshold" events, each once and in order.

        The monitor is added again if the daemon restarts, and removed when the stream ends.
        """
        chosen = name or f"python-{secrets.token_hex(4)}"

        def source() -> _watching.Source[Event]:
            yield from _watching.changes(self._connection, chosen, self._monitor_spec(options))

        return self._stream(source(), newest_only=False)

    def add_monitor(self, name: str, **options: Unpack[MonitorOptions]) -> MonitorStatus:
        """Adds one that stays until it is removed. That may be before there is any data."""
        spec = {"name": name, **self._monitor_spec(options)}
        return read(MonitorStatus, self._connection.call("CreateMonitor", monitor=spec).monitor)

    def monitors(self) -> dict[str, MonitorStatus]:
        items = self._connection.call("ListMonitors").monitors
        return {item.monitor.name: read(MonitorStatus, item) for item in items}

    def remove_monitor(self, name: str) -> None:
        self._connection.call("DeleteMonitor", name=name)

    def events(
        self,
        start: int | None = None,
        *,
        kind: str | Collection[str] | None = None,
        monitor: str | None = None,
        follow: bool = True,
    ) -> Stream[Event]:
        """Events in order, each once, across lost connections and restarts of the daemon.

        They begin with number `start`: 0 is the oldest in the log, and the default is the next to
        be raised. Without `follow`, the default is 0 and the stream ends where the log does.
        """
        start = 0 if start is None and not follow else start
        reader = _watching.EventReader(self._connection, start, kind, monitor)
        source = _watching.reconnecting(lambda: reader.read(follow), follow)
        return self._stream(source, newest_only=False)

    def series(self, monitor: str | None = None, *, follow: bool = True) -> Stream[Sample]:
        """The kept samples of a monitor, a published value or all, and with `follow` new ones."""
        return self._stream(_watching.series(self._connection, monitor, follow), newest_only=False)

    def displacement(
        self, before: int, after: int, **options: Unpack[CorrelationOptions]
    ) -> Displacement:
        """How each part of the sample moved between two half-turns of the history."""

        def refuse(missed: MissedHalfTurns) -> None:
            raise NotReadyError(f"half-turn {missed.first} has no field: {missed.reason}")

        request = {"before": before, "after": after, "count": 1, "held": True}
        source = displacements(self._connection, request | self._correlation_spec(options), refuse)
        (field,) = (item for item in source if item is not None)
        return field

    def watch_displacements(
        self,
        *,
        start: int | None = None,
        count: int | None = None,
        before: int | None = None,
        gap: int = 1,
        **options: Unpack[CorrelationOptions],
    ) -> Stream[Displacement]:
        """The same for every half-turn in order, from number `start` or the next to complete.

        Each is compared with the one `gap` earlier, or with `before`. Those that a slow reader
        misses are logged as warnings.
        """
        request = {"before": before, "after": start, "count": count, "gap": gap}
        source = displacements(self._connection, request | self._correlation_spec(options), warn_of)
        return self._stream(source, newest_only=False)

    # Recordings

    def start_recording(
        self, name: str | None = None, *, before: float = 0, after: float | None = None
    ) -> Recording:
        """Writes raw frames to NAME.h5 in the daemon's --data-dir.

        It begins `before` seconds ago, and ends in `after` seconds or when it is stopped.
        """
        response = self._connection.call("StartRecording", name=name, before=before, after=after)
        return read(Recording, response.recording)

    def stop_recording(self, name: str | None = None) -> list[Recording]:
        """Stops one, or all that are running, and returns once their files are closed."""
        items = self._connection.call("StopRecording", name=name).recordings
        return [read(Recording, item) for item in items]

    def recordings(self) -> list[Recording]:
        """Those that are running and the latest that have ended, oldest first."""
        items = self._connection.call("ListRecordings").recordings
        return [read(Recording, item) for item in items]

    def _reach(self, wait: float) -> None:
        deadline = time.monotonic() + wait
        while True:
            try:
                self._connection.request("GetStatus")
                return
            except UnavailableError:
                if time.monotonic() >= deadline:
                    raise
            current_scope().sleep(5 * _POLL_SECONDS)

    def _stream(self, source: _watching.Source[T], *, newest_only: bool) -> Stream[T]:
        return self._adopt(Stream(source, newest_only=newest_only))

    def _adopt(self, stream: S) -> S:
        self._streams.add(stream._pump)
        return stream.__enter__() if self._opens_streams else stream

    def _sweep(self, z: int | None, **request: object) -> dict[float, Array]:
        spec = slice_spec(None, z, None, None, None)
        call = self._connection.stream("SweepAxis", slice=spec, **request)
        trials: list[float] = []

        def noting_trials() -> Generator[Message, None, None]:
            with contextlib.closing(call):
                for response in call:
                    if response.HasField("header"):
                        axis = response.header.provenance.rotation_axis
                        trials.append(response.lamino_angle if "lamino_angle" in request else axis)
                    yield response

        images = [image for image in arrays(noting_trials()) if image is not None]
        return dict(zip(trials, images, strict=True))

    def _update(
        self, values: Mapping[str, SettingValue], *, replace: bool = False, dry_run: bool = False
    ) -> Settings:
        values = {name: coefficients(name, value) for name, value in spelt_in_full(values).items()}
        if str(values.get("regularisation")) == "auto":
            values["regularisation"] = None
        known = self._connection.request("UpdateSettings").settings.DESCRIPTOR.fields_by_name
        if any(name not in known for name in values):
            self._connection.forget_methods()
        # As with the flags, a number that the daemon can find by itself also takes its mode.
        values = {
            f"{name}_auto"
            if f"{name}_auto" in known and str(value) in ("auto", "middle")
            else name: value
            for name, value in values.items()
        }
        mask = ["*"] if replace else list(values)
        response = self._connection.call(
            "UpdateSettings", settings=values, update_mask={"paths": mask}, validate_only=dry_run
        )
        return _settings(response)

    def _shape(self, source: Mapping[str, Any], *, unbinned: bool = False) -> Extent:
        if source.get("snapshot"):
            return self.snapshot(source["snapshot"]).shape
        for held in self.half_turns() if source.get("half_turn") is not None else ():
            if held.number == source["half_turn"] and held.volume:
                return held.volume.shape
        status = self.status()
        if status.volume is None:
            raise NotReadyError(f"an open range needs the volume's shape: {status.not_ready}")
        shift = status.settings["binning"] if unbinned else 0
        return Extent(*(size << shift for size in status.volume.shape))

    def _volume_spec(
        self,
        box: BoxLike | None,
        binning: int,
        dtype: VolumeType | None,
        ends: tuple[float, float] | None,
        algorithm: str | None,
        solver: SolverOptions,
        source: Mapping[str, object],
    ) -> dict[str, object]:
        if ends is not None and np.shape(ends) != (2,):
            raise InvalidArgumentError(f"value_range must be (low, high), not {ends!r}")
        return {
            "box": to_box(box, lambda: self._shape(source)),
            "value_range": None if ends is None else {"low": ends[0], "high": ends[1]},
            "binning": binning,
            "data_type": dtype,
            "reconstruction_algorithm": algorithm,
            **solver_spec(solver),
        }

    def _correlation_spec(self, options: CorrelationOptions) -> dict[str, object]:
        return {**options, "box": to_box(options.get("box"), lambda: self._shape({}))}

    def _monitor_spec(self, options: MonitorOptions) -> dict[str, object]:
        regions = [key for key in ("box", "cylinder", "slice") if options.get(key) is not None]
        if len(regions) > 1:
            raise InvalidArgumentError(f"a monitor has one region, not {' and '.join(regions)}")
        return {
            **options,
            "box": to_box(options.get("box"), lambda: self._shape({}, unbinned=True)),
        }


def _settings(response: Message) -> Settings:
    settings = Settings(read_dict(response.settings))
    settings.revision = response.revision
    return settings
