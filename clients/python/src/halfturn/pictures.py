"""Arrays as grey PNG pictures, which Jupyter shows."""

import math
import os
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .errors import InvalidArgumentError

# A notebook holds every picture that it shows, so large ones are binned. Small ones are enlarged.
_LONGEST_EDGE = 1024
_COMFORTABLE_EDGE = 384


@dataclass(frozen=True)
class Picture:
    png: bytes = field(repr=False)
    low: float
    """The value that is black."""
    high: float
    """The value that is white."""

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.png)

    def _repr_png_(self) -> bytes:
        return self.png


def picture(array: ArrayLike, low: float | None = None, high: float | None = None) -> Picture:
    """A preview of an image, or of the middle slice of a volume, with row 0 at the top.

    By default the darkest and the brightest 0.1% of the pixels are clipped.
    """
    values = np.asarray(array)
    if values.ndim not in (2, 3) or values.size == 0:
        raise InvalidArgumentError(f"a picture needs an image or a volume, not {values.shape}")
    if values.ndim == 3:
        values = values[len(values) // 2]
    values = values.astype(np.float64)

    step = math.ceil(max(values.shape) / _LONGEST_EDGE)
    for axis in (0, 1):
        starts = np.arange(0, values.shape[axis], step)
        counts = np.diff(starts, append=values.shape[axis])
        values = np.add.reduceat(values, starts, axis) / np.expand_dims(counts, 1 - axis)

    finite = values[np.isfinite(values)]
    least, most = np.percentile(finite, [0.1, 99.9]) if finite.size else (0, 1)
    if least == most and finite.size:
        least, most = finite.min(), finite.max()
    low = float(least) if low is None else low
    high = float(most) if high is None else high
    shares = np.nan_to_num((values - low) / ((high - low) or 1))
    grey = np.rint(255 * np.clip(shares, 0, 1)).astype(np.uint8)

    zoom = math.ceil(_COMFORTABLE_EDGE / max(grey.shape))
    grey = grey.repeat(zoom, 0).repeat(zoom, 1)
    header = struct.pack(">IIBBBBB", grey.shape[1], grey.shape[0], 8, 0, 0, 0, 0)
    rows = np.pad(grey, [(0, 0), (1, 0)])  # Each begins with its filter: none.
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND"]
    body = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return Picture(b"".join([b"\x89PNG\r\n\x1a\n", *body]), low, high)
