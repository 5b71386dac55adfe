"""ASTRA KernelKit's three middle planes, from filtered views that are already in a texture.

It has only a cone-beam kernel, which is given a distant source.
"""

from functools import cache, partial
from typing import Any

import cupy as cp
import kernelkit
import numpy as np
import phantom
from timing import Size, Timing, Trials, fastest_seconds

SOURCE_DISTANCE_WIDTHS = 50
MAX_VIEWS = 1024
#: Each plane's layout, with x, y and z as 0, 1 and 2. A thread walks the first axis, so that is the
#: thin one, and no thread is idle.
PLANE_AXES = [(2, 1, 0), (1, 2, 0), (0, 2, 1)]


def row_weights(rows: int) -> phantom.Floats:
    """Makes the phantom vary with height, so that upright planes show which rows were read."""
    return (1 + phantom.centres(rows)).astype(np.float32)


@cache
def upload(size: Size) -> Any:
    filtered = cp.asarray(phantom.filtered_sinogram(size.columns, size.views))
    views = filtered[:, None, :] * cp.asarray(row_weights(size.rows))[None, :, None]
    texture = kernelkit.kernel.copy_to_texture(cp.ascontiguousarray(views), layered=True)
    cp.cuda.get_current_stream().synchronize()
    return texture


@cache
def view_geometries(size: Size) -> list[Any]:
    detector = kernelkit.Detector(size.rows, size.columns, 1.0, 1.0)
    distance = SOURCE_DISTANCE_WIDTHS * size.columns
    return [
        kernelkit.ProjectionGeometry(
            source_position=(-distance * np.sin(angle), distance * np.cos(angle), 0),
            detector_position=(0, 0, 0),
            detector=detector,
            u=(np.cos(angle), np.sin(angle), 0),
        )
        for angle in phantom.angles_rad(size.views)
    ]


def time_planes(size: Size, block: tuple[int, int], launch_views: int, variant: str) -> Timing:
    texture = upload(size)
    planes = []
    for axes in PLANE_AXES:
        shape = np.array([size.columns, size.columns, size.rows])
        shape[axes[0]] = 1
        grid = kernelkit.VolumeGeometry(shape, (1, 1, 1), -shape / 2, shape / 2)
        kernel = kernelkit.kernels.VoxelDrivenConeBP((1, *block), launch_views, axes)
        kernel.compile(MAX_VIEWS, kernel.InterpolationMethod.Tex2DLayered)
        kernel.set_params(kernel.geoms2params(view_geometries(size), grid))
        planes.append((kernel, cp.empty([int(shape[axis]) for axis in axes], "float32"), grid))

    def backproject() -> None:
        for kernel, image, grid in planes:
            image.fill(0)
            kernel(texture, image, grid)
        cp.cuda.get_current_stream().synchronize()

    seconds = fastest_seconds(backproject)
    across = phantom.centres(size.columns)
    truths = [
        phantom.level_slice(),
        np.outer(row_weights(size.rows), phantom.attenuation(across, 0.0)),
        np.outer(row_weights(size.rows), phantom.attenuation(0.0, across)),
    ]
    likeness = min(
        phantom.likeness(image[0].get(), truth)
        for (_, image, _), truth in zip(planes, truths, strict=True)
    )
    return Timing(variant, seconds, likeness)


def trials(_method: str, size: Size) -> Trials:
    return {
        f"blocks of {block[0]} x {block[1]}, {min(views, size.views)} views a launch": partial(
            time_planes, size, block, views
        )
        for block in [(8, 32), (16, 16), (32, 16)]
        for views in (32, MAX_VIEWS)
    }
