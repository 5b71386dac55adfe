"""A denoised volume as HDF5, laid out as `halfturn recon` writes a plain one."""

import dataclasses
import os
import secrets
from pathlib import Path
from typing import Any

import numpy as np

from .._host import to_host
from ..errors import AlreadyExistsError, HalfturnError, InvalidArgumentError
from .denoiser import require
from .report import METHOD

_OF_PROVENANCE = (
    "method views first_angle last_angle coverage darks flats rotation_axis first_slice"
)


def require_writable(path: Path) -> None:
    require("h5py", "h5py for files")
    if path.suffix not in (".h5", ".hdf5", ".hdf"):
        raise InvalidArgumentError(f"output must be an .h5 file, not {path}")
    if os.path.lexists(path):
        raise AlreadyExistsError(f"output {path} exists already")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InvalidArgumentError(f"output needs a folder that can be written, not {path.parent}")


def write(path: Path, volume: Any) -> None:
    """The file gets its name only once it is whole."""
    voxels = to_host(volume, "the volume")
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with require("h5py", "h5py for files").File(partial, "x", locking=False) as file:
            data = file.create_dataset("exchange/data", data=voxels.reshape(-1, *voxels.shape[-2:]))
            data.attrs.update(_attributes(volume))
        require_writable(path)
        partial.rename(path)
    except OSError as error:
        raise HalfturnError(f"cannot write {path}: {error}") from None
    finally:
        partial.unlink(missing_ok=True)


def _attributes(volume: Any) -> dict[str, Any]:
    report = dataclasses.asdict(volume.denoising)
    denoised, doubts = report.pop("denoised"), report.pop("doubts")
    attributes: dict[str, Any] = {"units": getattr(volume, "units", None)}
    if made := getattr(volume, "provenance", None):
        doubts = dict.fromkeys((*made.doubts, *doubts))
        attributes |= made.settings
        attributes |= {name: getattr(made, name) for name in _OF_PROVENANCE.split()}
        attributes["steps"] = "; ".join(made.steps)
        attributes["vectors"] = None  # Too long for an attribute.
        if made.voxel_size:
            attributes["voxel_size_um"] = made.voxel_size
            attributes["element_size_um"] = np.full(3, made.voxel_size)
    attributes |= {"halfturn_format": 1, "axes": "z:y:x", "doubts": "; ".join(doubts)}
    attributes["denoised"] = METHOD if denoised else "no"
    attributes |= {f"denoising_{name}": value for name, value in report.items()}
    return {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in attributes.items()
        if value is not None and not (isinstance(value, str) and not value)
    }
