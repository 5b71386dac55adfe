"""`reconstruct` without a daemon."""

import contextlib
import json
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ._foreign import Foreign, foreign
from ._native import (
    Backend,
    CScan,
    Handle,
    check,
    device_for,
    encode_settings,
    interruptibly,
    library,
)
from ._progress import Progress, reporting
from ._watching import log
from .errors import CancelledError, InvalidArgumentError
from .geometry import Box, Extent, VoxelIndex
from .results import Array, Provenance
from .settings import SettingValue
from .steps import StepLike, Steps

# So few are done at once, and a thread that lets Ctrl-C through would only add to the time.
_FEW_PIXELS = 1 << 22


def reconstruct_here(
    views: Foreign,
    references: Mapping[str, Any],
    degrees: Any,
    heights: Any,
    settings: Mapping[str, SettingValue],
    steps: Sequence[StepLike],
    backend: Backend,
    memory_budget: int | None,
    progress: Progress,
) -> Any:
    """`degrees` and `heights` are contiguous float64 or None."""
    started = datetime.now(UTC)
    kind, stream = views.kind, views.kind.stream()
    stacks = {
        name: _references(frames, name, views)
        for name, frames in references.items()
        if frames is not None
    }
    own = Steps(steps, kind)
    scan = CScan(
        projections=views.at(),
        angles=None if degrees is None else degrees.ctypes.data,
        heights=None if heights is None else heights.ctypes.data,
        settings=encode_settings(settings),
        steps=own.table,
        step_count=len(own.table),
        **{name: stack.at() for name, stack in stacks.items()},
    )
    native, jobs = library(), list[Handle]()

    def prepare() -> None:
        device = device_for(kind.card, backend, memory_budget)
        jobs.append(Handle("halfturn_prepare", "halfturn_free_job", device, scan, stream))
        jobs[0].borrowed = views, stacks, degrees, heights, own

    brief = not steps and math.prod(views.shape) <= _FEW_PIXELS
    if brief:
        prepare()
    else:
        interruptibly(prepare, lambda: None, lambda: None)
    job = jobs.pop()
    with reporting(progress, "volume") as report:
        about = json.loads(native.halfturn_describe_job(job))
        shape = tuple(about["shape"])
        brief = brief and math.prod(shape) <= _FEW_PIXELS
        if brief and kind.name == "numpy" and memory_budget is None:
            volume = device_for(None, backend).quick_array(shape, about["dtype"])
        else:
            volume = kind.empty(shape, about["dtype"])
        output = foreign(volume, "the volume")

        def run() -> None:
            check(native.halfturn_run(job, output.at(), stream))

        try:
            if brief and about["attributes"]["method"] in ("fourierrec", "linerec"):
                run()
            else:
                interruptibly(
                    run,
                    lambda: report(native.halfturn_progress(job)),
                    lambda: native.halfturn_stop(job),
                )
        except CancelledError as error:
            raise own.failure or error from None
        report(1)
        about = json.loads(native.halfturn_describe_job(job))

    for note in about["notes"]:
        log.info("%s", note)
    if kind.name == "numpy":
        volume = volume.view(Array)
    with contextlib.suppress(AttributeError):  # CuPy's arrays take no attributes before version 11.
        volume.units = about["units"]
        volume.box = Box(VoxelIndex(0, 0, 0), Extent(*about["shape"]))
        volume.provenance = _provenance(about, views.shape[0], started)
    return volume


def _references(frames: Any, name: str, views: Foreign) -> Foreign:
    stack = foreign(frames, name)
    if len(stack.shape) not in (2, 3) or 0 in stack.shape:
        raise InvalidArgumentError(
            f"{name} must be [row][column] or [frame][row][column], not of shape {stack.shape}"
        )
    if stack.kind.card is not None and stack.kind != views.kind:
        raise InvalidArgumentError(
            f"{name} must be on the host, or be the same kind of array as projections on their card"
        )
    return stack


def _provenance(about: Mapping[str, Any], frames: int, started: datetime) -> Provenance:
    stored = about["attributes"]
    doubts = (stored["doubts"],) if "doubts" in stored else ()
    return Provenance(
        half_turn=None,
        scan=0,
        first_frame=0,
        last_frame=frames - 1,
        views=stored["views"] + stored.get("views_left_out", 0),
        missing_frames=0,
        settings_revision=1,
        calibration=1,
        first_frame_time=started,
        last_frame_time=started,
        create_time=datetime.now(UTC),
        axis_unsettled=False,
        references_doubtful=bool(doubts),
        doubts=doubts,
        views_left_out=stored.get("views_left_out", 0),
        steps=tuple(about["steps"]),
        first_slice=stored.get("first_slice"),
        **{name: about[name] for name in ("settings", "rotation_axis", "voxel_size")},
        **{
            name: stored[name]
            for name in ("first_angle", "last_angle", "coverage", "method", "darks", "flats")
        },
    )
