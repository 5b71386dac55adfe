"""`reconstruct` by sending arrays to a daemon."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._progress import Progress, reporting
from ._verdict import ask_verdict, leaves_axis
from .client import Client
from .errors import HalfturnError, InvalidArgumentError, ResourceExhaustedError
from .publisher import Publisher, as_frames, wire_type
from .results import Array
from .settings import SettingValue
from .status import FrameCounts

# How long the daemon may take over the frames that are queued for it, or over a calibration.
_PATIENCE_SECONDS = 120


def reconstruct_through(
    daemon: Client,
    publisher: Publisher,
    projections: ArrayLike,
    given: Mapping[str, ArrayLike | None],
    angles: NDArray[np.float64] | None,
    heights: NDArray[np.float64] | None,
    stated: Mapping[str, SettingValue],
    progress: Progress,
) -> Array:
    views = as_frames(projections, "projections")
    references = {
        "darks": _references(given["darks"], "darks", views, 0),
        "flats": _references(given["flats"], "flats", views, 1),
    }
    degrees = 180 * np.arange(len(views)) / len(views) if angles is None else angles
    settings = {"window_views": len(views), **stated}
    if leaves_axis(stated):  # One search of the whole scan, in place of the daemon's as it comes.
        first, end = (settings.get(name) for name in ("start_column", "end_column"))
        first = first if isinstance(first, int) else 0
        end = end if isinstance(end, int) and end > 0 else views.shape[2]
        settings |= {"rotation_axis": (first + end - 1) / 2, "rotation_axis_auto": "manual"}

    # To the daemon, another type is another detector.
    mixed = len({wire_type(frames) for frames in (views, *references.values())}) > 1

    def convert(frames: NDArray[Any]) -> NDArray[Any]:
        if not mixed:
            return frames
        values = frames.astype(np.float32)
        if wire_type(frames) in ("uint16", "uint32") and settings.get("marker_pixels") is not False:
            values[frames == np.iinfo(frames.dtype).max] = np.nan
        return values

    # They are judged by the shape of the last frames, which may be another scan's.
    with contextlib.suppress(InvalidArgumentError, ResourceExhaustedError):
        daemon.replace_settings(**settings)
    publisher.end_scan()
    before = daemon.status().frames
    publisher.dark(convert(references["darks"]))
    publisher.flat(convert(references["flats"]))
    sent = sum(map(len, references.values()))
    _await_frames(daemon, before, sent)
    revision = daemon.replace_settings(**settings)
    if (status := daemon.status()).volume is None:
        raise InvalidArgumentError(status.not_ready)

    for scale in (1, 2):
        with reporting(progress, "frames") as report:
            for count, (view, angle) in enumerate(zip(views, degrees, strict=True), 1):
                height = None if heights is None else heights[count - 1]
                publisher.projection(convert(view), scale * angle, height=height)
                report(count / len(views))
        publisher.end_scan()
        _await_frames(daemon, before, sent + scale * len(views))
        if scale == 1:
            has_references = any(frames is not None for frames in given.values())
            decided, true_scale = ask_verdict(
                daemon, stated, has_references=has_references, has_angles=angles is not None
            )
        if scale == true_scale:
            break
    if decided:
        daemon.update_settings(**decided)
    volume = daemon.volume(progress=progress)
    wanted = 0 if "blocked_views" in settings else min(len(views), revision["window_views"] or 0)
    if volume.provenance.views < wanted:
        reasons = "; ".join(daemon.status().warnings) or "too many are at one angle"
        raise ResourceExhaustedError(
            f"the daemon kept {volume.provenance.views} of {len(views)} views: {reasons}"
        )
    return volume


def _references(
    frames: ArrayLike | None, name: str, views: NDArray[Any], fill: int
) -> NDArray[Any]:
    if frames is None:
        return np.full((1, *views.shape[1:]), fill, views.dtype)
    stack = as_frames(frames, name)
    if stack.shape[1:] != views.shape[1:]:
        raise InvalidArgumentError(
            f"{name} are {stack.shape[1:]} pixels, but projections are {views.shape[1:]}"
        )
    return stack


def _await_frames(daemon: Client, before: FrameCounts, sent: int) -> None:
    def discarded(frames: FrameCounts) -> int:
        return sum(frames.discarded.values()) - sum(before.discarded.values())

    frames = daemon.wait_until(
        lambda s: s.frames.accepted - before.accepted + discarded(s.frames) >= sent,
        _PATIENCE_SECONDS,
    ).frames
    if lost := discarded(frames):
        kind = ResourceExhaustedError if "_full:" in frames.last_discard else HalfturnError
        raise kind(f"the daemon discarded {lost} of {sent} frames: {frames.last_discard}")
