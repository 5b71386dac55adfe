"""The simulated stage and lens of `halfturn demo`."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass

import zmq

from .client import Client
from .errors import InvalidArgumentError, UnavailableError
from .geometry import Vector

DEFAULT_CONTROL = "tcp://127.0.0.1:7182"


@dataclass(frozen=True)
class Pose:
    stage_mm: Vector
    magnification: float
    pixel_size: float
    """In micrometres."""
    scan: int
    """The first that is taken in this pose."""
    drained_mm: Vector | None
    """The truth, to check a controller by: the last pore to drain, with the stage at zero."""


class DemoMicroscope:
    """Stands for a beamline's stage and lens. `halfturn demo --manual` leaves them to you."""

    def __init__(self, daemon: Client, control: str | None = None, *, timeout: float = 10) -> None:
        """`control` defaults to $HALFTURN_CONTROL, or else to the default of `demo --control`."""
        self._daemon = daemon
        self._control = control or os.environ.get("HALFTURN_CONTROL") or DEFAULT_CONTROL
        self._timeout = timeout

    def pose(self) -> Pose:
        return self._ask({})

    def go_to(self, stage_mm: Sequence[float] | None, magnification: float) -> Pose:
        """Begins a scan in this pose, and tells the daemon its pixel size, as a beamline must."""
        if stage_mm is None:
            raise InvalidArgumentError("a move in millimetres needs the daemon's pixel_size")
        position = [float(value) for value in stage_mm]
        pose = self._ask({"stage_mm": position, "magnification": float(magnification)})
        self._daemon.update_settings(pixel_size=pose.pixel_size)
        return pose

    def _ask(self, command: dict[str, object]) -> Pose:
        with zmq.Context() as context, context.socket(zmq.REQ) as socket:
            socket.setsockopt(zmq.LINGER, 0)
            try:
                socket.connect(self._control)
            except zmq.ZMQError as error:
                raise InvalidArgumentError(f"cannot connect to {self._control}: {error}") from None
            socket.send_json(command)
            if not socket.poll(round(1000 * self._timeout)):
                raise UnavailableError(f"no `halfturn demo` takes commands at {self._control}")
            reply = json.loads(socket.recv())
        if "error" in reply:
            raise InvalidArgumentError(reply["error"])
        return Pose(
            stage_mm=Vector(*reply["stage_mm"]),
            magnification=reply["magnification"],
            pixel_size=reply["pixel_size"],
            scan=reply["scan"],
            drained_mm=Vector(*reply["drained"]["centre_mm"]) if reply["drained"] else None,
        )
