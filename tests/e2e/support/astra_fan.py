"""A script for the Python that has ASTRA: `astra_fan.py INPUT.npz OUTPUT.npy`.

The input has `sinogram` [view][column], `angles` in degrees, `to_axis`, `to_detector`, `pixel` and
`voxel` in millimetres, `size` and `iterations`. It runs CGLS on the CPU.
"""

import sys

import astra
import numpy as np

given = np.load(sys.argv[1])
half = float(given["size"] * given["voxel"] / 2)
grid = astra.create_vol_geom(int(given["size"]), int(given["size"]), -half, half, -half, half)
fan = astra.create_proj_geom(
    "fanflat",
    float(given["pixel"]),
    given["sinogram"].shape[1],
    np.radians(given["angles"]),
    float(given["to_axis"]),
    float(given["to_detector"]),
)
projector = astra.create_projector("strip_fanflat", fan, grid)
image = astra.data2d.create("-vol", grid)
job = astra.astra_dict("CGLS") | {
    "ProjectorId": projector,
    "ProjectionDataId": astra.data2d.create("-sino", fan, given["sinogram"]),
    "ReconstructionDataId": image,
}
astra.algorithm.run(astra.algorithm.create(job), int(given["iterations"]))
np.save(sys.argv[2], astra.data2d.get(image))
