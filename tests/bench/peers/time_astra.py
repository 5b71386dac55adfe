"""ASTRA on the CPU, where it has one thread: a process on each core makes a slice, all at once.

`FBP` includes the ramp filter. `BP` starts from filtered rows, as halfturn's cases do.
"""

import multiprocessing
import os
from functools import partial

import astra
import phantom
from timing import Size, Timing, Trials, fastest_seconds


def time_slice(method: str, size: Size, projector_name: str, _core: int) -> tuple[float, float]:
    """Returns the seconds and the likeness."""
    n, _, views = size
    grid = astra.create_vol_geom(n, n)
    beam = astra.create_proj_geom("parallel", 1.0, n, phantom.angles_rad(views))
    rows = phantom.sinogram(n, views) if method == "FBP" else phantom.filtered_sinogram(n, views)
    image = astra.data2d.create("-vol", grid)
    config = astra.astra_dict(method)
    config["ProjectorId"] = astra.create_projector(projector_name, beam, grid)
    config["ProjectionDataId"] = astra.data2d.create("-sino", beam, rows)
    config["ReconstructionDataId"] = image
    algorithm = astra.algorithm.create(config)
    seconds = fastest_seconds(lambda: astra.algorithm.run(algorithm))
    return seconds, phantom.likeness(astra.data2d.get(image), phantom.level_slice())


def time_volume(method: str, size: Size, projector_name: str, variant: str) -> Timing:
    cores = min(len(os.sched_getaffinity(0)), size.rows)
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        results = pool.map(partial(time_slice, method, size, projector_name), range(cores), 1)
    slices_per_second = sum(1 / seconds for seconds, _ in results)
    likeness = min(likeness for _, likeness in results)
    return Timing(f"{variant}, {cores} processes", size.rows / slices_per_second, likeness, cores)


def trials(method: str, size: Size) -> Trials:
    return {
        f"{name} projector": partial(time_volume, method, size, name) for name in ("linear", "line")
    }
