"""Vectors and laminography through the package."""

import halfturn
import numpy as np
import pytest
from support import BACKEND
from support.reference import error
from support.rigs import VOXEL, Circle, sphere_errors

TURN = np.arange(0, 360, 4.0)
CONE = Circle(source_to_axis=7, axis_to_detector=9)


@pytest.fixture(scope="module")
def local():
    with halfturn.LocalDaemon(backend=BACKEND) as daemon:
        yield daemon


def test_vectors_go_as_a_table_or_with_each_frame(local):
    frames, vectors = CONE.scan(TURN).projections, CONE.vectors(TURN)
    volume = halfturn.reconstruct(frames, daemon=local, geometry="vector", vectors=vectors)
    assert sphere_errors(volume)[0] < 0.005

    local.replace_settings(geometry="vector", voxel_size=1000 * VOXEL)
    with local.watch_slice() as images:
        local.publisher.projection(frames, vectors=vectors)
        image = next(image for image in images if image.provenance.views == len(TURN))
    inside = np.s_[11:-11, 11:-11]  # Without a table, the mask is as wide as the slice.
    assert error(image[inside], volume[23][inside]) < 2e-3

    with pytest.raises(halfturn.InvalidArgumentError, match="12 finite numbers"):
        local.update_settings(vectors=vectors[:, :9])


def test_the_laminography_angle_is_swept(local):
    frames = Circle(lamino_angle=25).scan(TURN).projections
    volume = halfturn.reconstruct(frames, angles=TURN, daemon=local, lamino_angle=25)
    slices = local.sweep_lamino_angle(width=1, step=1, z=32)
    assert list(slices) == [24, 25, 26]
    assert error(slices[25], volume[32]) < 2e-3 < error(slices[26], volume[32])
