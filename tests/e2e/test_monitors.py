"""Monitors and the event log, through the commands and gRPC."""

import json
import signal

import numpy as np
import pytest
from halfturn.v1 import steering_pb2
from support import PATIENCE
from support.daemon import refused
from support.steering import (
    BALL,
    first_change,
    logged_events,
    picture,
    steering_stub,
    stream_with_ball,
)


@pytest.fixture(scope="module")
def stream():
    return stream_with_ball(half_turns=6, appears=2.5)


def test_one_change_is_one_line_with_its_centroid(lab, stream):
    daemon = lab.serve("--pixel-size", 2)
    daemon.cli("monitor", "add", "all")
    daemon.cli("monitor", "add", "elsewhere", "--box", "0:16,70:110,30:100")
    assert logged_events(daemon) == []
    follower = lab.spawn("events", "--server", daemon.address)
    daemon.feed(stream)

    (event,) = logged_events(daemon)
    assert (event["number"], event["kind"], event["monitor"]) == (1, "change", "all")
    centroid = [event["centroid"][axis] for axis in ("slice", "row", "column")]
    assert centroid == pytest.approx(BALL, abs=0.7)
    (region,) = event["regions"]
    assert region["change"] == pytest.approx(0.01 / 0.002, rel=0.2)
    move = [region["stage_move_mm"][axis] / 0.002 for axis in "xyz"]
    assert move == pytest.approx([63.5 - BALL[2], BALL[1] - 63.5, 7.5 - BALL[0]], abs=0.7)
    assert (event["before"]["first_frame"], event["after"]["first_frame"]) == (0, 360)
    follower.expect(r"change +all: \d+ voxels around slice 7")

    sent = first_change(daemon)
    assert np.array_equal(
        picture(sent, "after") - picture(sent, "before"), picture(sent, "difference")
    )
    metrics = daemon.metrics()
    assert metrics['halfturn_events_total{kind="change"}'] == 1
    assert metrics['halfturn_monitor_armed{monitor="all"}'] == 1


@pytest.mark.parametrize("wrap", [180, 360])
def test_angles_may_start_again_with_each_turn_or_half_turn(lab, wrap):
    stream = stream_with_ball(half_turns=6, appears=4)
    stream.angles %= wrap
    if wrap == 180:  # Seen from the other side, a view is mirrored.
        far_side = np.arange(6 * 180) // 180 % 2 == 1
        stream.projections[far_side] = stream.projections[far_side, :, ::-1]
    daemon = lab.serve()
    daemon.cli("monitor", "add", "all")
    daemon.feed(stream)
    (event,) = logged_events(daemon)
    assert list(event["centroid"].values()) == pytest.approx(BALL, abs=0.7)


def test_series_reach_clients_and_prometheus(lab, stream):
    daemon = lab.serve()
    region = ("--cylinder", "40.2,50.7,2", "--slices", "6,9")
    daemon.cli("monitor", "add", "ball", *region, "--level", 0.005, "--limit", "mean>0.008")
    daemon.feed(stream)

    lines = daemon.cli("monitor", "series", "ball", "--json", "--no-follow").stdout.splitlines()
    first, *_, last = map(json.loads, lines)
    assert last["mean"] - first["mean"] == pytest.approx(0.01, rel=0.1)
    assert (first["fraction_below"], last["fraction_below"]) == (1, 0)
    (event,) = (event for event in logged_events(daemon) if event["kind"] == "threshold")
    assert event["sample"]["mean"] > 0.008 == event["limit"]["above"]
    series = 'halfturn_monitor_mean{monitor="ball"}'
    assert daemon.metrics()[series] == pytest.approx(last["mean"])

    (listed,) = json.loads(daemon.cli("monitor", "list", "--json").stdout)["monitors"]
    assert (listed["state"], listed["monitor"]["cylinder"]["slices"]) == ("armed", 3)
    daemon.cli("monitor", "remove", "ball")
    assert series not in daemon.metrics()


def test_a_controller_resumes_after_the_daemon_is_killed(lab, stream):
    data = lab.folder / "data"
    for number in (1, 2):
        daemon = lab.serve("--data-dir", data)
        daemon.cli("monitor", "add", "all")
        daemon.feed(stream)
        assert first_change(daemon, from_number=number).number == number
        assert daemon.process.stop(signal.SIGKILL) == -signal.SIGKILL

    daemon = lab.serve("--data-dir", data)
    assert [event["number"] for event in logged_events(daemon)] == [1, 2]
    assert [event["number"] for event in logged_events(daemon, "--from", 2)] == [2]
    assert logged_events(daemon, "--from", 3) == []
    # A number that this log has not reached comes from another log.
    assert [event["kind"] for event in logged_events(daemon, "--from", 9)] == [
        "gap",
        "change",
        "change",
    ]
    assert daemon.process.stop() == 0

    min((data / "events").glob("*.log")).unlink()
    gap, event = logged_events(lab.serve("--data-dir", data), "--from", 1)
    assert (gap["kind"], gap["number"], gap["count"], event["number"]) == ("gap", 1, 1, 2)


def test_open_streams_do_not_hold_up_a_stop(lab):
    daemon = lab.serve()
    daemon.cli("monitor", "add", "all")
    events = steering_stub(daemon).WatchEvents(steering_pb2.WatchEventsRequest(), timeout=PATIENCE)
    assert next(events).next_number == 1
    assert daemon.process.stop() == 0
    refused("UNAVAILABLE", next, events)


def test_bad_monitors_are_refused_with_the_cause(lab, scan):
    daemon = lab.serve()
    daemon.feed(scan)
    daemon.cli("monitor", "add", "taken")
    for words, status, cause in [
        (("add", "taken"), 1, "already"),
        (("add", "a/b"), 2, "name"),
        (("add", "a", "--slice", 16), 2, "16 slices of 128 x 128"),
        (("add", "a", "--slice", 1, "--box", "0:1,0:1,0:1"), 2, "only one"),
        (("add", "a", "--threshold", 0), 2, "threshold"),
        (("add", "a", "--limit", "median>1"), 2, "--limit"),
        (("add", "a", "--limit", "fraction_below>0.5"), 2, "level"),
        (("add", "a", "--record"), 4, "--data-dir"),
        (("remove", "nobody"), 1, "nobody"),
        (("series", "nobody"), 1, "nobody"),
    ]:
        assert cause in daemon.cli_refusal("monitor", *words, status=status)
    request = steering_pb2.CreateMonitorRequest(monitor={"name": "a", "sign": 9})
    assert "sign" in refused("INVALID_ARGUMENT", steering_stub(daemon).CreateMonitor, request)
    assert daemon.cli("monitor", "list").stdout.count("\n") == 1
