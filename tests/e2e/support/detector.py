"""Frames made by NumPy and sent by pyzmq, so that none of halfturn's own code is on this side."""

import json
from dataclasses import dataclass

import numpy as np
import zmq

from support import PATIENCE

# x, y and radius as shares of the detector's half-width, and attenuation over that half-width.
DISCS = [(0.3, 0.2, 0.25, 0.8), (-0.35, 0.1, 0.15, 1.6), (0.05, -0.4, 0.2, 1.2)]


@dataclass
class Scan:
    darks: np.ndarray
    flats: np.ndarray
    projections: np.ndarray
    angles: np.ndarray
    axis: float


def disc_scan(rows=16, columns=128, angles=range(180), axis=None, dtype="uint16", references=10):
    """Exact projections of three upright cylinders with no symmetry, denser in each later row."""
    angles = np.array(angles, dtype=float)
    axis = (columns - 1) / 2 if axis is None else axis
    t = np.radians(angles)[:, None]
    u = (np.arange(columns) - axis) / (columns / 2)
    integrals = sum(
        2 * mu * np.sqrt(np.maximum(r**2 - (u - x * np.cos(t) - y * np.sin(t)) ** 2, 0))
        for x, y, r, mu in DISCS
    )
    integrals = integrals[:, None, :] * (1 + np.arange(rows) / rows)[:, None]
    dark, flat = (4, 250) if dtype == "uint8" else (100, 10000)
    shape = (references, rows, columns)
    return Scan(
        darks=np.full(shape, dark, dtype),
        flats=np.full(shape, flat, dtype),
        projections=np.rint(dark + (flat - dark) * np.exp(-integrals)).astype(dtype),
        angles=angles,
        axis=axis,
    )


def frames_of(scan):
    """The type, the number within it, and the pixels."""
    stacks = {"dark": scan.darks, "flat": scan.flats, "projection": scan.projections}
    return [(kind, i, pixels) for kind, stack in stacks.items() for i, pixels in enumerate(stack)]


class Detector:
    """Deals its messages to its sockets in turn, and loses none. `sent` counts them."""

    def __init__(self, endpoints=("tcp://127.0.0.1:*",), socket="sub", bind=True, queue=0):
        """`socket` is the receiver's kind. A `queue` of so many messages can lose some."""
        self.sent = 0
        self.endpoints = []
        self._context = zmq.Context()
        self.sockets = []
        for endpoint in endpoints:
            sender = self._context.socket(zmq.XPUB if socket == "sub" else zmq.PUSH)
            sender.sndhwm = queue
            sender.sndtimeo = sender.rcvtimeo = PATIENCE * 1000
            (sender.bind if bind else sender.connect)(endpoint)
            self.sockets.append(sender)
            self.endpoints.append(sender.last_endpoint.decode())
        self._unsubscribed = list(self.sockets) if socket == "sub" else []

    def close(self):
        self._context.destroy(linger=0)

    def message(self, *parts, counted=True):
        """A dictionary becomes JSON. A start or an end is not `counted`."""
        while self._unsubscribed:
            assert self._unsubscribed.pop().recv()[:1] == b"\x01"
        parts = [json.dumps(part).encode() if isinstance(part, dict) else part for part in parts]
        self.sockets[self.sent % len(self.sockets)].send_multipart(parts)
        self.sent += counted

    def frame(self, pixels, number, **keys):
        header = {"htype": "array-1.0", "shape": pixels.shape, "type": pixels.dtype.name}
        self.message({**header, "frame": number, **keys}, pixels.tobytes())

    def series(self, frame_type, frames, **keys):
        for number, pixels in enumerate(frames):
            self.frame(pixels, number, frame_type=frame_type, **keys)

    def references(self, data, **keys):
        self.series("dark", data.darks, **keys)
        self.series("flat", data.flats, **keys)

    def projections(self, data, order=None, first=0, **keys):
        """Those with the indices in `order`, numbered from `first`."""
        for i in range(len(data.angles)) if order is None else order:
            angle = float(data.angles[i])
            self.frame(data.projections[i], first + i, frame_type="projection", angle=angle, **keys)

    def scan(self, data, **keys):
        self.references(data, **keys)
        self.projections(data, **keys)
