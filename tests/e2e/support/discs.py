"""The truth behind `disc_scan`, and noise for it."""

import numpy as np

from support.detector import DISCS
from support.reference import centred


def phantom(rows, n):
    """What `disc_scan` projects, averaged over each voxel."""
    x, y = (coordinate / (2 * n) for coordinate in centred(4 * n))
    fine = sum(mu * (np.hypot(x - cx, y - cy) < r) for cx, cy, r, mu in DISCS)
    plane = fine.reshape(n, 4, n, 4).mean(axis=(1, 3)) / (n / 2)
    return plane * (1 + np.arange(rows) / rows)[:, None, None]


def noisy(scan, photons):
    """With the noise of this many photons in the open beam."""
    gain = 9900 / photons
    counts = np.random.default_rng(1).poisson((scan.projections - 100.0) / gain)
    scan.projections = np.rint(100 + gain * counts).astype(scan.projections.dtype)
    return scan
