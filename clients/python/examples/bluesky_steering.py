"""A Bluesky plan that centres and magnifies whatever changes in the sample.

To try it with simulated motors, start `halfturn demo --manual`, and run this file.
"""

# Bluesky's preprocessors have no annotations.
# mypy: allow-untyped-calls

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeVar

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
import halfturn
from bluesky.run_engine import RunEngine
from bluesky.utils import Msg
from ophyd.sim import SynAxis  # type: ignore[import-untyped]

T = TypeVar("T")
Plan = Generator[Msg, Any, Any]


def poll(attempt: Callable[[], T]) -> Generator[Msg, Any, T]:
    """Waits in short sleeps, between which the plan can be paused or aborted."""
    while True:
        try:
            return attempt()
        except halfturn.TimedOutError:
            yield from bps.checkpoint()
            yield from bps.sleep(0.02)


def zoom_on_change(
    daemon: halfturn.Client, stage: Sequence[Any], lens: Any, close_up: Callable[[], Plan]
) -> Plan:
    """Waits for a change, runs `close_up` on it, and returns to the overview.

    `stage` is the x, y and z motors that ride on the rotation stage, in millimetres. The position
    of `lens` is its magnification.
    """
    with daemon.watch_changes() as events:
        event = yield from poll(lambda: events.get(timeout=0))
    region = event.regions[0]
    if region.stage_move_mm is None:
        raise ValueError("moving the stage needs the daemon's pixel_size")
    x, y, z = stage
    move = region.stage_move_mm

    def visit() -> Plan:
        yield from bps.mvr(x, move.x, y, move.y, z, move.z)
        yield from bps.mv(lens, (yield from bps.rd(lens)) * region.magnification)
        yield from bps.trigger_and_read([x, y, z, lens])
        yield from close_up()

    metadata = {"halfturn_event": event.number, "purpose": event.message}
    run = bpp.run_wrapper(visit(), md=metadata)
    motors = [*stage, lens]
    yield from bpp.reset_positions_wrapper(run, motors)


def main() -> None:
    stage = [SynAxis(name=name) for name in "xyz"]
    lens = SynAxis(name="lens", value=1.0)
    daemon = halfturn.connect()
    microscope = halfturn.DemoMicroscope(daemon)

    def follow_motors() -> halfturn.Pose:
        return microscope.go_to([motor.position for motor in stage], lens.position)

    def close_up() -> Plan:
        pose = follow_motors()
        print(f"At {pose.stage_mm} mm, magnified {pose.magnification:.1f} times")
        yield from poll(lambda: daemon.wait_ready(timeout=0, scan=pose.scan))
        halfturn.picture(daemon.slice()).save("close_up.png")

    RunEngine()(zoom_on_change(daemon, stage, lens, close_up))
    follow_motors()


if __name__ == "__main__":
    main()
