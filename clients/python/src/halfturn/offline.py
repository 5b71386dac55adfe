"""Reconstruction of arrays in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._foreign import as_numbers, foreign
from ._in_process import reconstruct_here
from ._native import Backend
from ._progress import Progress
from ._through_daemon import reconstruct_through
from .client import Client
from .errors import InvalidArgumentError
from .local import LocalDaemon
from .publisher import Publisher
from .settings import SettingValue, spelt_in_full
from .steps import StepLike


def reconstruct(
    projections: Any,
    flats: Any = None,
    darks: Any = None,
    angles: ArrayLike | None = None,
    *,
    heights: ArrayLike | None = None,
    steps: Sequence[StepLike] = (),
    backend: Backend = "auto",
    memory_budget: int | None = None,
    daemon: Client | None = None,
    publisher: Publisher | None = None,
    progress: Progress = None,
    **settings: SettingValue,
) -> Any:
    """The volume [slice][row][column] from every one of `projections` [view][row][column].

    Arrays may be NumPy's, CuPy's or PyTorch's, and the volume is of the projections' kind. `angles`
    are in degrees, and `settings` go by name. What is not given is decided from the data, as
    `halfturn recon` does: the axis, whether angles divide a half-turn or a turn evenly, and without
    `flats` and `darks`, whether the projections are transmission or attenuation. For a tall
    sample, give `rise_per_turn` or each view's height in `heights`, both in rows.

    It runs in this process, within `memory_budget` bytes of the device. A `daemon` that is given is
    used instead, and taken over: its frames and settings are replaced. Unless it is a
    `LocalDaemon`, give its `publisher` too.
    """
    views = foreign(projections, "projections")
    if len(views.shape) != 3 or 0 in views.shape:
        raise InvalidArgumentError(
            f"projections must be [view][row][column], not of shape {views.shape}: give a sinogram "
            "as sinogram[:, None, :]"
        )
    degrees = None if angles is None else as_degrees(angles)
    rows = None if heights is None else as_numbers(heights, "heights").reshape(-1)
    for name, numbers in (("angles", degrees), ("heights", rows)):
        if numbers is not None and len(numbers) != views.shape[0]:
            raise InvalidArgumentError(
                f"there are {len(numbers)} {name} for {views.shape[0]} projections"
            )
    references, named = {"darks": darks, "flats": flats}, spelt_in_full(settings)
    if daemon is None and publisher is None:
        return reconstruct_here(
            views, references, degrees, rows, named, steps, backend, memory_budget, progress
        )

    if degrees is None and (rows is not None or named.get("rise_per_turn")):
        raise InvalidArgumentError("a tall sample needs its angles")
    if isinstance(daemon, LocalDaemon):
        publisher = daemon.publisher
    if daemon is None or publisher is None:
        raise InvalidArgumentError("give both a daemon and its publisher, or a LocalDaemon")
    if steps or backend != "auto" or memory_budget is not None or views.kind.card is not None:
        raise InvalidArgumentError(
            "a daemon takes arrays from the host, and has its own steps, backend and memory_budget"
        )
    return reconstruct_through(
        daemon, publisher, projections, references, degrees, rows, named, progress
    )


def as_degrees(angles: ArrayLike) -> NDArray[np.float64]:
    degrees = as_numbers(angles, "angles").reshape(-1)
    if len(degrees) > 1 and (span := np.ptp(degrees)) <= 2.001 * np.pi:
        raise InvalidArgumentError(
            f"angles must be in degrees, but span only {span:.3g}: use np.degrees for radians"
        )
    return degrees
