"""The halves of a stored scan. `halfturn recon` says what it is, and `halfturn replay` reads it."""

import contextlib
import dataclasses
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from numpy.typing import NDArray

from .._watching import log
from ..errors import HalfturnError, InvalidArgumentError
from ..local import LocalDaemon, find_program
from ..settings import spelt_in_full
from ._splitting import middle_slice, split
from .denoiser import require

_LOOK_MS, _LAST_MS = 100, 10_000
# These keywords of `reconstruct` are no settings.
_OF_THE_CALL = ("backend", "memory_budget", "progress")


def halves_of_file(path: str, reading: Sequence[str], options: Mapping[str, Any]) -> list[Any]:
    h5py = require("h5py", "h5py for files")
    settings = {name: value for name, value in spelt_in_full(options).items() if value is not None}
    if settings.pop("steps", None) or "vectors" in settings:
        raise InvalidArgumentError("steps and vectors need the scan as arrays, and not as a file")
    scan = [os.path.abspath(path), *reading]
    flags = [
        f"--{name.replace('_', '-')}={str(value).lower() if isinstance(value, bool) else value}"
        for name, value in settings.items()
        if name != "progress"
    ]
    with tempfile.TemporaryDirectory(prefix="halfturn-") as name:
        folder = Path(name)
        with _running(folder, "recon", *scan, *flags, "--output", f"{folder}/whole.h5") as process:
            process.wait()
        for line in (folder / "log").read_text(errors="replace").splitlines():
            log.info("%s", line)
        with h5py.File(folder / "whole.h5") as file:
            data = file["exchange/data"]
            stored = {key: np.asarray(value).tolist() for key, value in data.attrs.items()}
            plain = middle_slice(data, stored.get("first_slice", 0) >> stored["binning"])
        as_arrays = "the scan as arrays, and not as a file"
        if stored["geometry"] == "vector":
            raise InvalidArgumentError(f"a vector geometry needs {as_arrays}")
        if "first_slice" in stored and not stored.get("rise_per_turn"):
            raise InvalidArgumentError(f"views' own heights need {as_arrays}")
        frames, degrees = _read(folder, scan)

    if stored["views"] == len(degrees) and degrees[-1] != degrees[0]:
        # Where the file has no angles, `recon` may have found that its views make a whole turn.
        degrees *= (stored["last_angle"] - stored["first_angle"]) / (degrees[-1] - degrees[0])
    with LocalDaemon(backend="cpu") as daemon:
        decided = {key: stored[key] for key in daemon.describe_settings() if key in stored}
    decided |= {key: options[key] for key in _OF_THE_CALL if key in options}
    decided["rotation_axis_auto"] = "manual"
    halves = split(
        frames["projection"], frames.get("flat"), frames.get("dark"), degrees, decided, plain
    )
    halves[0].provenance = dataclasses.replace(
        halves[0].provenance,
        last_frame=len(degrees) - 1,
        views=stored["views"] + stored.get("views_left_out", 0),
        views_left_out=stored.get("views_left_out", 0),
        **{key: stored[key] for key in ("first_angle", "last_angle", "coverage")},
    )
    return halves


@contextlib.contextmanager
def _running(folder: Path, *words: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Raises the command's own error once the block has waited for it."""
    with (folder / "log").open("w") as output:
        process = subprocess.Popen(
            [find_program(None), *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            env={**os.environ, "HALFTURN_MPI": "off"},
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
    if status := process.returncode:
        last = (folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        kind = InvalidArgumentError if status == 2 else HalfturnError
        raise kind(f"halfturn {words[0]} failed: {last.removeprefix('halfturn: ') or status}")


def _read(folder: Path, scan: Sequence[str]) -> tuple[dict[str, NDArray[Any]], NDArray[np.float64]]:
    """The frames of each type, and the projections' angles."""
    endpoint = f"ipc://{folder}/frames"
    frames: dict[str, list[NDArray[Any]]] = {}
    angles = []
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.bind(endpoint)
        sending = ("--publish", endpoint, "--socket", "push", "--connect")
        with _running(folder, "replay", *scan, *sending) as process:
            while not (status := process.poll()):
                if not socket.poll(_LOOK_MS if status is None else _LAST_MS):
                    if status is None:
                        continue
                    raise HalfturnError("halfturn replay ended before the scan did")
                text, *pixels = socket.recv_multipart()
                header = json.loads(text)
                if header["htype"] == "halfturn-end-1.0":
                    process.wait()
                    break
                if pixels:
                    frame = np.frombuffer(pixels[0], header["type"]).reshape(header["shape"])
                    frames.setdefault(header["frame_type"], []).append(frame)
                    angles += [header["angle"]] if header["frame_type"] == "projection" else []
    return {kind: np.stack(each) for kind, each in frames.items()}, np.array(angles, np.float64)
