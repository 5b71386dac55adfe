import runpy
import subprocess
import sys
import threading

import numpy as np
import pytest
from beamline import HERE
from support import PATIENCE, ROOT
from support.program import eventually

bluesky = pytest.importorskip("bluesky", reason="Debian has none: see scripts/python-tools.txt")
simulated = pytest.importorskip("ophyd.sim")

EXAMPLE = ROOT / "clients/python/examples/bluesky_steering.py"


def test_the_plan_centres_a_change_that_came_during_a_pause_and_returns(beamline):
    client = beamline.client
    client.update_settings(pixel_size=2)
    stage = [simulated.SynAxis(name=name, value=5.0) for name in "xyz"]
    lens = simulated.SynAxis(name="lens", value=2.0)
    documents = {}

    engine = bluesky.RunEngine()
    engine.subscribe(documents.__setitem__)

    def pause():
        eventually(client.monitors)
        engine.request_pause()

    threading.Thread(target=pause, daemon=True).start()
    plan = runpy.run_path(str(EXAMPLE))["zoom_on_change"]
    with pytest.raises(bluesky.RunEngineInterrupted):
        engine(plan(client, stage, lens, bluesky.plan_stubs.null))
    beamline.turn(4)
    beamline.turn(2, HERE)
    engine.resume()

    (event,) = client.events(kind="change", follow=False)
    assert documents["start"]["halfturn_event"] == event.number
    visited = documents["event"]["data"]
    assert [visited[name] for name in "xyz"] == pytest.approx(5 - 0.002 * np.array(HERE), abs=0.002)
    assert visited["lens"] == 2 * event.regions[0].magnification > 2
    assert [motor.position for motor in (*stage, lens)] == [5, 5, 5, 2]
    assert client.monitors() == {}


def test_the_example_runs_against_the_demo(demo, tmp_path):
    environment = {**demo, "PYTHONPATH": str(ROOT / "clients/python/src")}
    command = [sys.executable, EXAMPLE]
    subprocess.run(command, cwd=tmp_path, env=environment, timeout=3 * PATIENCE, check=True)
    assert (tmp_path / "close_up.png").read_bytes().startswith(b"\x89PNG")
