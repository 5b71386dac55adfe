"""Arrays from the headers and chunks in which they travel."""

import contextlib
from collections.abc import Callable, Generator

import numpy as np

from ._convert import read
from ._schema import Message
from ._watching import log
from .errors import HalfturnError
from .geometry import Box, Plane
from .results import Array, ArrayHeader, Provenance


def _allocate(header: Message) -> Array:
    layout = read(ArrayHeader, header.array)
    array = np.empty(layout.shape, np.dtype(layout.data_type).newbyteorder("<").str).view(Array)
    array.units = layout.units
    array.provenance = read(Provenance, header.provenance)
    for field, value in header.ListFields():
        if field.name == "plane":
            array.plane = read(Plane, value)
        elif field.name == "box":
            array.box = read(Box, value)
    return array


def arrays(
    responses: Generator[Message, None, None], report: Callable[[float], object] | None = None
) -> Generator[Array | None, None, None]:
    """Yields each array as it becomes whole, and None when a watch says why none come."""
    array, filled, explained = None, 0, False
    with contextlib.closing(responses):
        for response in responses:
            if response.HasField("header"):
                array, filled, explained = _allocate(response.header), 0, False
            if array is None:
                if not explained:
                    log.warning("no slice for now: %s", response.not_ready)
                explained = True
                yield None
                continue
            chunk = np.frombuffer(response.data, np.uint8)
            np.asarray(array).reshape(-1).view(np.uint8)[filled : filled + chunk.size] = chunk
            filled += chunk.size
            if report:
                report(filled / array.nbytes)
            if filled == array.nbytes:
                yield array
                array = None


def only_array(
    responses: Generator[Message, None, None], report: Callable[[float], object] | None = None
) -> Array:
    """Reads the call to its end, so that the daemon counts it as a success."""
    found = [array for array in arrays(responses, report) if array is not None]
    if not found:
        raise HalfturnError("the daemon ended the call before the array was whole")
    return found[0]
