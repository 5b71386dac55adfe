"""Filtered backprojection in float64, from the conventions alone, and ways to compare with it."""

import os
import struct
import zlib
from pathlib import Path

import numpy as np

# Of the frequency in cycles a pixel, up to a half.
WINDOWS = {
    "ramp": np.ones_like,
    "shepp": np.sinc,
    "hann": lambda f: 0.5 + 0.5 * np.cos(2 * np.pi * f),
}


def filtered_views(scan, window):
    """Each row keeps its padding: half its width before it, and the rest after."""
    dark = scan.darks.mean(axis=0, dtype=float)
    gain = scan.flats.mean(axis=0, dtype=float) - dark
    transmission = (scan.projections - dark) / np.where(gain > 0, gain, np.nan)
    columns = np.arange(gain.shape[1])
    for row in np.flatnonzero((gain <= 0).any(axis=1)):
        good = gain[row] > 0
        for line in transmission[:, row]:
            line[:] = np.interp(columns, columns[good], line[good])
    views = -np.log(np.clip(transmission, 1e-6, 1e6))

    # The band-limited ramp's impulse response, on a row padded with its edges to twice its width.
    n = len(columns)
    k = np.abs(np.fft.fftfreq(2 * n, 1 / (2 * n))).round()
    kernel = np.where(k % 2 == 1, -1 / (np.pi * np.maximum(k, 1)) ** 2, 0)
    kernel[0] = 0.25
    response = np.fft.rfft(kernel).real * WINDOWS[window](np.fft.rfftfreq(2 * n))
    padded = np.pad(views, [(0, 0), (0, 0), (n // 2, n - n // 2)], mode="edge")
    return np.fft.irfft(np.fft.rfft(padded) * response)


def band_limited(view, factor):
    """Linear interpolation without its aliases, as the Fourier method has it, sampled finely."""
    length = view.shape[-1]
    spectrum = np.fft.rfft(view) * np.sinc(np.fft.rfftfreq(length)) ** 2
    spectrum[:, -1] /= 2
    return factor * np.fft.irfft(spectrum, factor * length)


def arcs(angles):
    """Half of the gap on either side of each direction."""
    directions = np.mod(angles, 180)
    order = np.argsort(directions, kind="stable")
    gaps = np.diff(directions[order], append=directions[order[0]] + 180)
    weights = np.empty(len(angles))
    weights[order] = (gaps + np.roll(gaps, 1)) / 2
    return np.radians(weights)


def centred(n):
    """x and y of each voxel of an n by n slice."""
    rows, columns = np.indices((n, n))
    return columns - (n - 1) / 2, (n - 1) / 2 - rows


def field_of_view(n, axis):
    """Stops a voxel short of the circle, whose rim may be rounded either way."""
    return np.hypot(*centred(n)) <= min(axis, n - 1 - axis) - 1


def fbp(scan, window="shepp", axis=None, method="linerec"):
    """The volume, per pixel. It is not a number outside `field_of_view`."""
    axis = scan.axis if axis is None else axis
    views = filtered_views(scan, window)
    _, rows, n = scan.projections.shape
    inside = field_of_view(n, axis)
    x, y = (coordinate[inside] for coordinate in centred(n))
    total = np.zeros((rows, len(x)))
    for view, t, arc in zip(views, np.radians(scan.angles), arcs(scan.angles), strict=True):
        u = n // 2 + axis + x * np.cos(t) + y * np.sin(t)
        if method == "fourierrec":
            view, u = band_limited(view, 16), 16 * u
        left = np.floor(u).astype(int)
        total += arc * ((left + 1 - u) * view[:, left] + (u - left) * view[:, left + 1])
    volume = np.full((rows, n, n), np.nan)
    volume[:, inside] = total
    return volume


def error(actual, expected):
    """Relative L2, wherever `expected` is a number. `actual` must be finite everywhere."""
    assert actual.shape == expected.shape
    assert np.isfinite(actual).all()
    known = ~np.isnan(expected)
    return np.linalg.norm(actual[known] - expected[known]) / np.linalg.norm(expected[known])


def save_picture(name, actual, expected):
    """Both, and ten times their difference, in the folder that HALFTURN_TEST_PICTURES names."""
    if not (folder := os.environ.get("HALFTURN_TEST_PICTURES")):
        return
    low, high = np.nanpercentile(expected, [0.5, 99.9])
    panes = np.hstack([actual, expected, 10 * (actual - expected) + (low + high) / 2])
    write_png(Path(folder, f"{name}.png"), panes, low, high)


def write_png(path, image, low, high):
    grey = (255 * np.clip(np.nan_to_num((image - low) / (high - low)), 0, 1)).astype("u1")

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", grey.shape[1], grey.shape[0], 8, 0, 0, 0, 0))
        + chunk(b"IDAT", zlib.compress(np.pad(grey, [(0, 0), (1, 0)]).tobytes()))
        + chunk(b"IEND", b"")
    )
