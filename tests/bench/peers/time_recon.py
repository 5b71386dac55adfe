"""The whole `recon` processes of halfturn and TomocuPy, from one HDF5 file to float16 TIFFs."""

import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import phantom
import tifffile
from timing import Timing

DARK_COUNTS = 100
FLAT_COUNTS = 10000
REFERENCES = 10


@dataclass(frozen=True)
class CubeScan:
    """`edge` views of `edge` by `edge` pixels, stored as the case `file_2048_s` stores them."""

    path: Path
    edge: int

    def save(self) -> None:
        edge = self.edge
        needed = 2.02 * 2 * edge**3
        if shutil.disk_usage(self.path.parent).free < needed:
            raise OSError(f"the files need {needed / 2**30:.0f} GiB: set HALFTURN_BENCH_DIR")
        with h5py.File(self.path, "x") as file:
            file["exchange/theta"] = np.degrees(phantom.angles_rad(edge))
            file["exchange/theta"].attrs["units"] = "degrees"
            for name, level in [("data_dark", DARK_COUNTS), ("data_white", FLAT_COUNTS)]:
                file[f"exchange/{name}"] = np.full((REFERENCES, edge, edge), level, np.uint16)
            creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            creation.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            space = h5py.h5s.create_simple((edge,) * 3)
            group = file["exchange"].id
            data = h5py.h5d.create(group, b"data", h5py.h5t.NATIVE_UINT16, space, creation)
            offset = data.get_offset()
        transmission = np.exp(-phantom.sinogram(edge, edge))
        counts = (DARK_COUNTS + (FLAT_COUNTS - DARK_COUNTS) * transmission).round().astype("uint16")
        # Writes to one file take turns, but page faults do not.
        frames = np.memmap(self.path, np.uint16, "r+", offset, (edge,) * 3)
        with ThreadPoolExecutor() as pool:
            list(pool.map(np.copyto, frames, counts))

    def time_halfturn(self, program: Path, timeout_s: float) -> Timing:
        output = self.path.with_suffix(".halfturn")
        command: list[str | Path] = [program, "recon", self.path, "--output", output]
        command += ["--dtype", "float16", "--pixel-size", "1"]
        return self._time("float16", command, output, timeout_s)

    def time_tomocupy(self, timeout_s: float) -> Timing:
        output = self.path.with_suffix(".tomocupy")
        flags = {
            "--file-name": self.path,
            "--out-path-name": output,
            "--logs-home": output,
            "--config": output / "absent.conf",  # Keeps the user's own from applying.
            "--reconstruction-type": "full",
            "--reconstruction-algorithm": "lprec",
            "--dtype": "float16",
            "--save-format": "tiff",
            "--fbp-filter": "shepp",
            "--rotation-axis": (self.edge - 1) / 2,
        }
        command = [sys.executable, "-m", "tomocupy", "recon"]
        command += [f"{flag}={value}" for flag, value in flags.items()]
        return self._time("lprec, float16, default chunks and threads", command, output, timeout_s)

    def _time(
        self, variant: str, command: Sequence[str | Path], output: Path, timeout_s: float
    ) -> Timing:
        try:
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, timeout=timeout_s)
            seconds = time.perf_counter() - start
            slices = sorted(output.glob("recon_*.tiff"))
            if done.returncode != 0 or len(slices) != self.edge:
                said = done.stderr.decode(errors="replace")[-1500:]
                raise OSError(f"status {done.returncode} and {len(slices)} slices\n{said}")
            likeness = min(
                phantom.likeness(tifffile.imread(slices[index]), phantom.level_slice())
                for index in (0, self.edge // 2, -1)
            )
            return Timing(variant, seconds, likeness)
        finally:
            shutil.rmtree(output, ignore_errors=True)
