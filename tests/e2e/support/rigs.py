"""Exact projections of spheres in any geometry, from ASTRA's vectors and NumPy alone."""

from dataclasses import dataclass

import numpy as np

from support.detector import Scan

#: In millimetres, as the sample sees a pixel.
VOXEL = 0.05
ROWS, COLUMNS = 47, 65
#: x, y, z and radius in voxels, and attenuation per millimetre.
SPHERES = [
    (2.3, -1.2, 0.0, 6.0, 0.9),
    (15.4, 9.7, 7.3, 5.0, 1.5),
    (-13.6, 12.2, -6.4, 5.5, 0.6),
    (-7.1, -17.5, 3.6, 4.5, 2.0),
]


def turned(a, b, degrees):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return c * a + s * b, c * b - s * a


@dataclass
class Circle:
    """A circular scan, with the settings' names and units."""

    source_to_axis: float | None = None
    axis_to_detector: float = 0
    rotation_axis: float = (COLUMNS - 1) / 2
    central_row: float = (ROWS - 1) / 2
    lamino_angle: float = 0
    detector_roll: float = 0
    detector_tilt: float = 0
    detector_yaw: float = 0

    @property
    def pixel(self):
        return VOXEL * (1 + self.axis_to_detector / (self.source_to_axis or np.inf))

    def settings(self):
        given = {k: v for k, v in vars(self).items() if v != getattr(Circle, k)}
        cone = {"geometry": "cone"} if self.source_to_axis else {}
        return {**cone, **given, "pixel_size": 1000 * self.pixel}

    def vectors(self, angles, shape=(ROWS, COLUMNS)):
        t = np.radians(angles)[:, None]
        u = np.hstack([np.cos(t), np.sin(t), 0 * t])
        ahead = np.hstack([-np.sin(t), np.cos(t), 0 * t])
        v, ahead = turned(np.hstack([0 * t, 0 * t, 1 + 0 * t]), ahead, self.lamino_angle)
        u, normal = turned(u, ahead, self.detector_yaw)
        v, _ = turned(v, normal, self.detector_tilt)
        u, v = (self.pixel * step for step in turned(u, v, self.detector_roll))
        middle = self.axis_to_detector * ahead
        middle += ((shape[1] - 1) / 2 - self.rotation_axis) * u
        middle += ((shape[0] - 1) / 2 - self.central_row) * v
        return np.hstack([-(self.source_to_axis or 1) * ahead, middle, u, v])

    def scan(self, angles, shape=(ROWS, COLUMNS), spheres=SPHERES):
        angles = np.asarray(angles, float)
        vectors = self.vectors(angles, shape)
        return sphere_scan(vectors, self.source_to_axis is not None, angles, shape, spheres)


def sphere_scan(vectors, cone, angles=None, shape=(ROWS, COLUMNS), spheres=SPHERES):
    """In float32, with a flat of 1."""
    source, middle, u, v = (part[:, None, None] for part in np.split(vectors, 4, axis=1))
    row, column = np.indices(shape)[..., None] - (np.array(shape)[:, None, None, None] - 1) / 2
    pixel = middle + row * v + column * u
    ray = pixel - source if cone else source
    ray = ray / np.linalg.norm(ray, axis=-1, keepdims=True)
    along, square = (pixel * ray).sum(-1), (pixel * pixel).sum(-1)
    total = 0
    for *centre, radius, mu in spheres:
        c = VOXEL * np.array(centre)
        miss = square - 2 * pixel @ c + c @ c - (along - ray @ c) ** 2
        total += 2 * mu * np.sqrt(np.maximum((VOXEL * radius) ** 2 - miss, 0))
    ones = np.ones((1, *shape), "float32")
    angles = np.zeros(len(vectors)) if angles is None else angles
    return Scan(0 * ones, ones, np.exp(-total).astype("float32"), angles, (shape[1] - 1) / 2)


def flags(settings):
    return [
        word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", value)
    ]


def sphere_errors(volume, middle_slice=None, voxel=1, spheres=SPHERES):
    """The worst relative error of a sphere's core, and of its centroid in unbinned voxels.

    `middle_slice` is where z is 0, and `voxel` the volume's step in unbinned voxels.
    """
    middle = (np.array(volume.shape) - 1) / 2
    k, row, column = np.indices(volume.shape)
    z = k - (middle[0] if middle_slice is None else middle_slice)
    at = voxel * np.stack([column - middle[2], middle[1] - row, z], axis=-1)
    values, places = [], []
    for *centre, radius, mu in spheres:
        distance = np.linalg.norm(at - centre, axis=-1)
        values.append(abs(volume[distance < 0.5 * radius].mean() / mu - 1))
        near = distance < radius + 1 + voxel
        mass = np.clip(volume[near] / mu - 0.25, 0, 0.5)  # The edge counts, and not the streaks.
        places.append(np.linalg.norm(mass @ at[near] / mass.sum() - centre))
    return np.max(values), np.max(places)
