"""Labels and counts the empty pores of each half-turn, and shows them in the viewer.

To try it, start `halfturn demo --manual`, open its viewer, and run this file. It needs SciPy.
"""

import argparse

import halfturn
import numpy as np
from scipy import ndimage  # type: ignore[import-untyped]

SMALLEST_PORE = 30
"""In voxels. Anything smaller is noise."""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, help="how many half-turns (default: without end)")
count = parser.parse_args().count

with halfturn.connect() as daemon:
    known = None
    # The demo is larger on a GPU, where SciPy keeps up only with a binned volume.
    daemon.wait_ready()
    binning = len(daemon.slice()) // 512
    for volume in daemon.watch_volumes(count=count, dtype="float32", binning=binning):
        smooth = ndimage.gaussian_filter(volume, 1)
        filled = smooth > 0.2 * np.percentile(smooth, 75)  # Rock, or water.
        sample = np.array([ndimage.binary_fill_holes(layer) for layer in filled])
        regions, _ = ndimage.label(sample & ~filled)
        large = np.bincount(regions.ravel()) >= SMALLEST_PORE
        labels, pores = ndimage.label(large[regions] & (regions > 0))

        daemon.publish_layer("pores", labels, like=volume)
        daemon.publish_value("porosity", np.count_nonzero(labels) / sample.sum(), like=volume)
        if known is not None and pores > known:
            daemon.raise_event("drained", f"{pores} pores are empty now", like=volume)
        known = pores
        print(f"half-turn {volume.provenance.half_turn}: {pores} empty pores", flush=True)
