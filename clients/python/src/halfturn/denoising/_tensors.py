"""Callers' arrays as tensors, and results as the callers' kind of array."""

import dataclasses
import warnings
from typing import Any

import numpy as np
import torch  # type: ignore[import-not-found, unused-ignore]

from ..errors import InvalidArgumentError
from ..results import Array
from ._network import Halves, Tensor
from .report import METHOD, DenoisingReport

_LEAST_EDGE = 32


def device_named(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InvalidArgumentError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InvalidArgumentError(f"device is {name}, but PyTorch sees no such card")
    return device


def device_for(half: Tensor) -> torch.device:
    return torch.device("cuda") if half.is_cpu and torch.cuda.is_available() else half.device


def as_halves(halves: Any) -> Halves:
    """Copies nothing, unless PyTorch cannot read it as it is."""
    if isinstance(halves, tuple | list):
        parts = [_tensor(half) for half in halves]
        if len({(part.shape, part.dtype, part.device) for part in parts}) != 1:
            kinds = ", ".join(f"{tuple(p.shape)} {p.dtype} on {p.device}" for p in parts[:2])
            raise InvalidArgumentError(f"halves must be two arrays that are alike, not [{kinds}]")
        shape = (len(parts), *parts[0].shape)
    else:
        parts = _tensor(halves)
        shape = tuple(np.shape(parts))
    if len(shape) not in (3, 4) or shape[0] != 2 or 0 in shape:
        raise InvalidArgumentError(
            f"halves must be [2][slice][row][column] or [2][row][column], not of shape {shape}. "
            "A finished volume cannot be split: give its projections, with angles"
        )
    if min(shape[-2:]) < _LEAST_EDGE:
        raise InvalidArgumentError(
            f"slices must be at least {_LEAST_EDGE} voxels a side, not {shape[-2]} x {shape[-1]}"
        )
    even, odd = parts
    if not even.is_floating_point():
        raise InvalidArgumentError(f"halves must hold floats, not {even.dtype}")
    return (even, odd) if len(shape) == 4 else (even[None], odd[None])


def _tensor(array: Any) -> Tensor:
    try:
        if isinstance(array, torch.Tensor):
            return array.detach()
        if hasattr(array, "__cuda_array_interface__"):
            return torch.from_dlpack(array)
        values = np.asarray(array)
        if not values.dtype.isnative or min(values.strides, default=0) < 0:
            values = values.astype(values.dtype.newbyteorder("="), order="C")
        with warnings.catch_warnings(action="ignore"):  # That it may be read-only.
            return torch.from_numpy(values)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"halves cannot be used: {error}") from None


def result_like(halves: Any, volume: Tensor, report: DenoisingReport) -> Any:
    """With the report, and with all that the halves say of themselves."""
    first = halves[0] if isinstance(halves, tuple | list) else halves
    if len(np.shape(first)) == (3 if first is halves else 2):
        volume = volume[0]
    on_host = volume.is_cpu and not isinstance(first, torch.Tensor)
    result: Any = volume.numpy().view(Array) if on_host else volume
    for name in ("units", "box", "placement", "provenance"):
        if hasattr(first, name):
            setattr(result, name, getattr(first, name))
    if report.denoised and (made := getattr(first, "provenance", None)):
        result.provenance = dataclasses.replace(
            made, steps=(*made.steps, METHOD), doubts=(*made.doubts, *report.doubts)
        )
    result.denoising = report
    return result
