"""Samples with exact projections, and the faults that corrections are to take out again."""

from dataclasses import replace

import numpy as np

from support.detector import Scan

DARK, BEAM = 100, 10000


def random_discs(random, radius):
    """x, y, radius and attenuation, in pixels: one large disc, and grains and hollows."""
    discs = []
    for i in range(random.integers(4, 14)):
        r = radius * (random.uniform(0.03, 0.25) if i else random.uniform(0.6, 0.95))
        away, turn = (radius - r) * random.uniform() ** 0.5, random.uniform(0, 2 * np.pi)
        mu = random.uniform(-0.4, 1.5) if i else 0.4
        discs.append((away * np.cos(turn), away * np.sin(turn), r, mu / radius))
    return discs


def line_integrals(discs, angles, columns, axis):
    """[view][column], each pixel the mean of four rays."""
    t = np.radians(angles)[:, None]
    u = (np.arange(4 * columns) - 1.5) / 4 - axis
    rays = sum(
        2 * mu * np.sqrt(np.maximum(r**2 - (u - x * np.cos(t) - y * np.sin(t)) ** 2, 0))
        for x, y, r, mu in discs
    )
    return rays.reshape(len(angles), columns, 4).mean(axis=2)


def disc_slice(discs, n):
    """The true slice."""
    x = (np.arange(4 * n) - 1.5) / 4 - (n - 1) / 2
    fine = sum(mu * (np.hypot(x - cx, -x[:, None] - cy) < r) for cx, cy, r, mu in discs)
    return fine.reshape(n, 4, n, 4).mean(axis=(1, 3))


def counted(transmission, angles, axis, references=4):
    """A noiseless detector's frames of `transmission`, [view][row][column]."""
    shape = (references, *transmission.shape[1:])
    return Scan(
        darks=np.full(shape, DARK, "uint16"),
        flats=np.full(shape, DARK + BEAM, "uint16"),
        projections=np.rint(np.minimum(DARK + BEAM * transmission, 65000)).astype("uint16"),
        angles=np.array(angles, dtype=float),
        axis=axis,
    )


def scan_of(discs, angles, columns, axis, rows=1):
    integrals = line_integrals(discs, angles, columns, axis)
    return counted(np.exp(-integrals)[:, None, :].repeat(rows, axis=1), angles, axis)


def scaled(scan, factor):
    """Each projection's signal times `factor`, which the flats do not share."""
    signal = (scan.projections - float(DARK)) * factor
    return replace(scan, projections=np.rint(DARK + signal).astype("uint16"))


def with_rings(scan, random, spread=0.02):
    return scaled(scan, 1 + spread * random.normal(size=scan.projections.shape[1:]))


def with_noise(scan, random):
    counts = DARK + random.poisson(scan.projections - DARK)
    return replace(scan, projections=counts.astype("uint16"))


def with_zingers(frames, random, share=1e-3):
    return np.where(random.random(frames.shape) < share, 40000, frames).astype("uint16")


def with_all_faults(scan, random):
    scan = with_noise(with_rings(scan, random), random)
    return replace(scan, projections=with_zingers(scan.projections, random))
