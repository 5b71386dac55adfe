"""Two volumes of a scan, from alternate views."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._host import to_host
from .._watching import log
from ..errors import InvalidArgumentError
from ..geometry import Box, Extent, VoxelIndex
from ..offline import as_degrees, reconstruct

_LEAST_VIEWS = 4
_UNLIKE = (
    "the mean of the halves differs from the volume of all the views by more than its noise, so "
    "the result may be worse than that volume"
)


class Slice(NamedTuple):
    number: int
    """After binning. A tall sample's need not begin at 0."""
    values: NDArray[np.float64]


def halves_of_arrays(
    projections: Any, flats: Any, darks: Any, angles: Any, options: Mapping[str, Any]
) -> list[Any]:
    """What `options` leave open is decided once, from all the views."""
    whole = reconstruct(projections, flats, darks, angles, **options)
    made, count = whole.provenance, len(projections)
    plain = middle_slice(whole, _numbers(whole).start)
    del whole
    if angles is not None:
        degrees = as_degrees(angles)
    elif made.views == count and not made.views_left_out:
        degrees = np.linspace(made.first_angle, made.last_angle, count)
    else:
        raise InvalidArgumentError("some views are left out, so the halves need angles")
    decided = {name: made.settings[name] for name in ("minus_log", "file_type")}
    if made.settings["geometry"] != "vector":
        decided |= {"rotation_axis": made.rotation_axis, "rotation_axis_auto": "manual"}
    halves = split(projections, flats, darks, degrees, {**options, **decided}, plain)
    own = halves[0].provenance
    halves[0].provenance = dataclasses.replace(made, doubts=own.doubts, first_slice=own.first_slice)
    return halves


def split(
    projections: Any,
    flats: Any,
    darks: Any,
    degrees: NDArray[np.float64],
    options: Mapping[str, Any],
    plain: Slice,
) -> list[Any]:
    """The first half's provenance has a doubt where they do not add up to the slice `plain`."""
    if len(degrees) < _LEAST_VIEWS:
        raise InvalidArgumentError(f"halves need {_LEAST_VIEWS} views or more, not {len(degrees)}")
    vectors = options.get("vectors")
    if isinstance(vectors, str) and vectors != "none":
        raise InvalidArgumentError("vectors must be an array [view][12], to be split in two")
    posed = vectors is not None and not isinstance(vectors, str)
    steps = np.diff(degrees)
    in_order = posed or (steps >= 0).all() or (steps <= 0).all()
    order = np.argsort(degrees, kind="stable")
    of_each_view = ["vectors"] if posed else []
    if rise := options.get("rise_per_turn"):  # Each half would count it from its own first view.
        turned = np.unwrap(degrees, period=360) - degrees[0]
        options = {**options, "rise_per_turn": None, "heights": float(rise) * turned / 360}
    if options.get("heights") is not None:
        of_each_view.append("heights")
    halves = []
    for parity in (0, 1):
        chosen = np.s_[parity::2] if in_order else order[parity::2]
        own = {**options, **{name: np.asarray(options[name])[chosen] for name in of_each_view}}
        views = (
            projections[chosen] if hasattr(projections, "shape") else np.array(projections)[chosen]
        )
        halves.append(reconstruct(views, flats, darks, None if posed else degrees[chosen], **own))

    halves = _common_slices(halves)
    even, odd = (_slice(half, plain.number - _numbers(half).start) for half in halves)
    norm = np.linalg.norm
    if norm((even + odd) / 2 - plain.values) > norm(even - odd) / 2 + 0.002 * norm(plain.values):
        log.warning("%s", _UNLIKE)
        made = halves[0].provenance
        halves[0].provenance = dataclasses.replace(made, doubts=(*made.doubts, _UNLIKE))
    return halves


def middle_slice(volume: Any, first_number: int) -> Slice:
    middle = len(volume) // 2
    return Slice(first_number + middle, _slice(volume, middle))


def _slice(volume: Any, index: int) -> NDArray[np.float64]:
    return to_host(volume[index], "the volume").astype(np.float64)


def _numbers(volume: Any) -> range:
    """Those of its slices, after binning."""
    first = (volume.provenance.first_slice or 0) >> volume.provenance.settings["binning"]
    return range(first, first + len(volume))


def _common_slices(halves: list[Any]) -> list[Any]:
    """At the ends of a tall sample, one half may have a slice more than the other."""
    numbers = [_numbers(half) for half in halves]
    if numbers[0] == numbers[1]:
        return halves
    start, stop = max(each.start for each in numbers), min(each.stop for each in numbers)
    first_slice = max(half.provenance.first_slice for half in halves)
    parts = []
    for half, own in zip(halves, numbers, strict=True):
        part = half[start - own.start : stop - own.start]
        part.units = half.units
        part.box = Box(VoxelIndex(0, 0, 0), Extent(*part.shape))
        part.provenance = dataclasses.replace(half.provenance, first_slice=first_slice)
        parts.append(part)
    return parts
