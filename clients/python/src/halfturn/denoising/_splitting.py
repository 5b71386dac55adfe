"""Two volumes of a scan, from alternate views."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._host import to_host
from .._watching import log
from ..errors import InvalidArgumentError
from ..offline import as_degrees, reconstruct

_LEAST_VIEWS = 4
_UNLIKE = (
    "the mean of the halves differs from the volume of all the views by more than its noise, so "
    "the result may be worse than that volume"
)


def halves_of_arrays(
    projections: Any, flats: Any, darks: Any, angles: Any, options: Mapping[str, Any]
) -> list[Any]:
    """What `options` leave open is decided once, from all the views."""
    whole = reconstruct(projections, flats, darks, angles, **options)
    made, plain, count = whole.provenance, middle_slice(whole), len(projections)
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
    halves[0].provenance = dataclasses.replace(made, doubts=halves[0].provenance.doubts)
    return halves


def split(
    projections: Any,
    flats: Any,
    darks: Any,
    degrees: NDArray[np.float64],
    options: Mapping[str, Any],
    plain: NDArray[Any],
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

    if len({(half.provenance.first_slice, len(half)) for half in halves}) > 1:
        raise InvalidArgumentError(
            "the even and the odd views of this tall sample see different slices at its ends: "
            "leave out a few views there"
        )
    even, odd = map(middle_slice, halves)
    norm = np.linalg.norm
    if norm((even + odd) / 2 - plain) > norm(even - odd) / 2 + 0.002 * norm(plain):
        log.warning("%s", _UNLIKE)
        made = halves[0].provenance
        halves[0].provenance = dataclasses.replace(made, doubts=(*made.doubts, _UNLIKE))
    return halves


def middle_slice(volume: Any) -> NDArray[np.float64]:
    return to_host(volume[len(volume) // 2], "the volume").astype(np.float64)
