"""A script for the Python that has ASTRA: `astra_parallel.py INPUT.npz OUTPUT.npy`.

The input has `sinogram` [view][column], `angles` in degrees, `axis`, `method` and `iterations`.
"""

import sys

import astra
import numpy as np

given = np.load(sys.argv[1])
columns = given["sinogram"].shape[1]
beam = astra.create_proj_geom("parallel", 1.0, columns, np.radians(given["angles"]))
beam = astra.geom_postalignment(beam, (columns - 1) / 2 - float(given["axis"]))
projector = astra.create_projector("strip", beam, astra.create_vol_geom(columns, columns))
_, image = astra.create_reconstruction(
    str(given["method"]), projector, given["sinogram"], int(given["iterations"])
)
np.save(sys.argv[2], image)
