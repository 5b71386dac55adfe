"""Clients that watch, that stop reading, and that are there when the daemon stops."""

import signal

import pytest
from halfturn.v1 import acquisition_pb2 as acquisition
from support import PATIENCE
from support.daemon import arrays, discards, refused
from support.detector import disc_scan
from support.reference import error, fbp

LARGE = {"row_step": {"row": 0.1}, "column_step": {"column": 0.1}, "rows": 1280, "columns": 1280}


def first(images, condition):
    return next(image for image in images if condition(image.provenance))


def test_several_watchers_follow_the_window_independently(lab, scan, truth):
    daemon = lab.serve()
    planes = [({"z": 2}, truth[2]), ({"z": 2}, truth[2]), ({"x": 80}, truth[:, :, 80])]
    calls = [daemon.watch(**spec) for spec, _ in planes]
    leaver = daemon.watch(z=2)
    assert "no data yet" in next(calls[0]).not_ready
    watchers = [arrays(call) for call in calls]
    leaver.cancel()

    daemon.feed(scan)
    for images, (_, expected) in zip(watchers, planes, strict=True):
        assert error(first(images, lambda made: made.last_frame == 179).values, expected) < 0.005

    # The window rolls on by a quarter of a turn, in which the beam meets nothing.
    later = disc_scan(angles=range(89, 270))
    later.projections[91:] = 10000
    daemon.detector.projections(later, range(91, 181), first=89)
    image = first(watchers[0], lambda made: made.last_frame == 269)
    assert image.provenance.first_frame == 89
    assert error(image.values, fbp(later)[2]) < 0.005

    daemon.wait_for(lambda status: status.usage.watched_slices == 3)
    for call in calls:
        call.cancel()
    daemon.wait_for(lambda status: status.usage.watched_slices == status.usage.open_streams == 0)


def test_a_watch_waits_for_its_revision_and_follows_the_shape(lab, scan):
    daemon = lab.serve()
    daemon.feed(scan)
    call = daemon.watch(z=5, min_revision=2)

    daemon.update(binning=1)
    image = next(arrays(call))
    assert (image.provenance.settings_revision, image.values.shape) == (2, (64, 64))

    daemon.update(end_row=4)
    assert "5" in next(response.not_ready for response in call if response.not_ready)


def test_a_least_interval_holds_images_back(lab, scan):
    daemon = lab.serve()
    daemon.feed(scan)
    images = arrays(daemon.watch(min_interval={"seconds": 3600}))
    next(images)
    eager = arrays(daemon.watch())
    daemon.update(fbp_filter="hann")
    first(eager, lambda made: made.settings_revision == 2)

    assert daemon.process.stop() == 0
    refused("UNAVAILABLE", next, images)


def test_a_client_that_never_reads_delays_nobody(lab):
    scan = disc_scan(rows=2, angles=range(0, 1440, 12))
    daemon = lab.serve()
    idle = daemon.watch(plane=LARGE)
    images = arrays(daemon.watch())
    daemon.detector.references(scan)
    for start in range(0, 120, 15):
        daemon.detector.projections(scan, range(start, start + 15))
        first(images, lambda made, last=start + 14: made.last_frame == last)

    assert discards(daemon.settle()) == {}
    assert first(arrays(idle), lambda made: made.last_frame == 119).values.shape == (1280, 1280)


def test_the_status_can_be_watched(lab, scan):
    daemon = lab.serve()
    watch = daemon.acquisition.WatchStatus
    call = watch(acquisition.WatchStatusRequest(interval={"nanos": 10_000_000}))
    assert next(call).status.frames.received == 0

    daemon.detector.scan(scan)
    status = next(response.status for response in call if response.status.frames.accepted == 200)
    assert status.frames.bytes_per_second == pytest.approx(4096 * status.frames.frames_per_second)
    assert status.frames.frames_per_second > 0
    zero = acquisition.WatchStatusRequest(interval={})
    assert "interval" in refused("INVALID_ARGUMENT", list, watch(zero))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_daemon_cleanly_with_streams_open(lab, number):
    daemon = lab.serve("--slice-size", 1024)
    daemon.feed(disc_scan(rows=64, angles=range(0, 180, 20)))
    calls = [
        daemon.watch(),
        daemon.watch(plane=LARGE),
        daemon.stream_volume(),
        daemon.acquisition.WatchStatus(acquisition.WatchStatusRequest()),
    ]
    for call in calls:
        next(call)

    assert daemon.process.stop(number) == 0

    for call in calls:
        refused("UNAVAILABLE", list, call)


def test_control_calls_are_answered_at_the_limit_on_streams(lab):
    daemon = lab.serve()
    request = acquisition.WatchStatusRequest(interval={"seconds": 3600})
    calls = [daemon.acquisition.WatchStatus(request, timeout=PATIENCE) for _ in range(512)]
    daemon.wait_for(lambda status: status.usage.open_streams == 512)

    assert "512" in refused("RESOURCE_EXHAUSTED", daemon.slice)
    assert daemon.update(binning=1).revision == 2

    for call in calls:
        call.cancel()
    daemon.wait_for(lambda status: status.usage.open_streams == 0)
