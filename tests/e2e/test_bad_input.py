"""Bad input gets a counted discard or a clear error, and the next good scan is right."""

from dataclasses import replace

import numpy as np
import pytest
from support.daemon import discards, refused
from support.detector import disc_scan
from support.reference import error, fbp


def require_next_scan_right(daemon, scan, truth):
    daemon.feed(scan, scan=1000)
    volume = daemon.volume()
    assert error(volume.values, truth) < 0.01
    assert (volume.provenance.scan, volume.provenance.views) == (1000, 180)


def test_malformed_messages_are_counted_by_reason(lab, scan, truth):
    daemon = lab.serve()
    good = {"htype": "array-1.0", "shape": [16, 128], "type": "uint16", "frame": 7, "angle": 7}
    pixels = scan.projections[7].tobytes()
    bad = {
        "malformed": [
            [b""],
            [b"not JSON", pixels],
            [b"\xff\xfe\x00", pixels],
            [b"[1, 2]", pixels],
            [good],
            [{**good, "shape": [16, -128]}, pixels],
            [{**good, "frame": -1}, pixels],
            [{**good, "angle": "north"}, pixels],
            [{**good, "frame_type": "white"}, pixels],
        ],
        "wrong_size": [[good, pixels[:-1]], [good, pixels + b"\0"], [good, b""]],
        "unsupported": [[{**good, "type": "complex64"}, pixels], [{**good, "htype": "x"}, pixels]],
        "too_large": [[{**good, "shape": [2**31, 2**31]}, pixels]],
    }
    daemon.detector.references(scan)
    daemon.detector.projections(scan, range(90))
    for messages in bad.values():
        for parts in messages:
            daemon.detector.message(*parts)
    daemon.detector.projections(scan, range(90, 180))

    status = daemon.settle()
    assert discards(status) == {reason: len(messages) for reason, messages in bad.items()}
    assert (status.frames.accepted, status.frames.missing) == (200, 0)
    assert "shape" in status.frames.last_discard
    assert error(daemon.volume().values, truth) < 0.01


def test_lost_repeated_and_reordered_frames_keep_their_angles(lab, scan, truth):
    daemon = lab.serve()
    kept = [i for i in range(180) if i not in (1, 50, 51, 52, 53, 54, 178)]
    order = [{30: 31, 31: 30}.get(i, i) for i in kept]
    order.insert(25, 20)
    daemon.detector.references(scan)
    daemon.detector.projections(scan, order)

    status = daemon.settle()
    assert (status.frames.accepted, status.frames.missing, status.frames.late) == (193, 7, 1)
    assert discards(status) == {"duplicate": 1}
    image = daemon.slice(z=3)
    assert (image.provenance.views, image.provenance.missing_frames) == (173, 7)
    thinned = replace(scan, projections=scan.projections[kept], angles=scan.angles[kept])
    assert error(image.values, fbp(thinned)[3]) < 0.01

    daemon.detector.projections(scan, [52])
    assert daemon.settle().frames.missing == 6
    require_next_scan_right(daemon, scan, truth)


def test_an_announced_end_reveals_a_lost_tail(lab, scan):
    daemon = lab.serve()
    daemon.detector.projections(scan, range(170))
    daemon.detector.message({"htype": "halfturn-end-1.0", "last_frame": 179}, counted=False)

    assert daemon.wait_for(lambda status: status.frames.missing).frames.missing == 10
    assert daemon.settle().frames.accepted == 170


@pytest.mark.parametrize("first", [2**32 - 90, 2**63 - 90, 2**64 - 180])
def test_frame_numbers_have_64_bits(lab, scan, truth, first):
    daemon = lab.serve()
    daemon.detector.references(scan)
    daemon.detector.projections(scan, first=first)

    status = daemon.settle()
    assert (status.frames.accepted, status.frames.missing) == (200, 0)
    image = daemon.slice(z=0)
    assert (image.provenance.first_frame, image.provenance.last_frame) == (first, first + 179)
    assert error(image.values, truth[0]) < 0.01
    assert f'"last_frame":{first + 179},' in daemon.cli("status", "--json").stdout


def test_a_change_of_shape_or_type_starts_afresh(lab, scan, truth):
    daemon = lab.serve()
    daemon.detector.references(scan)
    daemon.detector.projections(scan, range(40))
    wider = disc_scan(rows=5, columns=201, dtype="uint32")
    daemon.detector.projections(wider, first=40)
    daemon.settle()
    assert "references" in refused("FAILED_PRECONDITION", daemon.slice)

    daemon.detector.references(wider)
    assert discards(daemon.settle()) == {}
    assert error(daemon.volume().values, fbp(wider)) < 0.01
    require_next_scan_right(daemon, scan, truth)


def test_a_flat_equal_to_the_dark(lab, scan, truth):
    daemon = lab.serve()
    flats = scan.flats.copy()
    flats[:, 3, 40] = flats[:, :, 90] = 100
    daemon.feed(replace(scan, flats=flats))
    assert error(daemon.volume().values, truth) < 0.05
    assert daemon.status().calibration.bad_pixels == 17

    daemon.detector.series("flat", scan.darks)
    daemon.settle()
    assert error(daemon.volume().values, truth) < 0.05, "the earlier flats stay in use"
    daemon.wait_for(lambda status: any("flat" in warning for warning in status.warnings))
    require_next_scan_right(daemon, scan, truth)


def test_flats_with_the_shutter_closed_are_refused(lab, scan, truth):
    daemon = lab.serve()
    daemon.feed(replace(scan, flats=scan.darks))
    assert "flat" in refused("FAILED_PRECONDITION", daemon.slice)
    require_next_scan_right(daemon, scan, truth)


def test_no_voxel_is_ever_nan(lab, scan, truth):
    daemon = lab.serve()
    spoilt = disc_scan(dtype="float32")
    spoilt.projections[10, 2, 20:27] = [np.nan, np.inf, -np.inf, 50, 100, 0, 3e38]
    spoilt.projections[11] = np.nan
    spoilt.flats[0, 5, 5] = spoilt.darks[0, 6, 6] = np.nan
    daemon.feed(spoilt)

    for data_type in ("DATA_TYPE_FLOAT32", "DATA_TYPE_FLOAT16"):
        assert np.isfinite(daemon.volume(data_type=data_type).values).all()
        assert np.isfinite(daemon.slice(z=2, encoding={"data_type": data_type}).values).all()
    daemon.wait_for(lambda status: status.calibration.clamped_pixels > 0)
    require_next_scan_right(daemon, scan, truth)


def test_a_request_before_any_data_says_what_is_awaited(lab, scan, truth):
    daemon = lab.serve()
    for request in (daemon.slice, daemon.volume):
        assert "no data yet" in refused("FAILED_PRECONDITION", request)

    daemon.detector.projections(scan)
    assert not daemon.settle().ready
    assert "waiting for references" in refused("FAILED_PRECONDITION", daemon.slice)

    daemon.detector.references(scan)
    assert discards(daemon.settle()) == {}
    assert error(daemon.volume().values, truth) < 0.01


def test_a_projection_with_no_angle_needs_a_step(lab, scan, truth):
    daemon = lab.serve()
    daemon.detector.references(scan)
    daemon.detector.frame(scan.projections[0], 0)
    status = daemon.settle()
    assert discards(status) == {"no_angle": 1}
    assert "angle-step" in status.frames.last_discard

    daemon.update(angle_step=1)
    for number, pixels in enumerate(scan.projections, start=360):
        daemon.detector.frame(pixels, number)
    assert discards(daemon.settle()) == {"no_angle": 1}
    assert error(daemon.volume().values, truth) < 0.01


def test_a_request_too_large_for_memory_is_refused_with_the_sizes(lab, scan, truth):
    daemon = lab.serve("--memory-budget", "256M")
    daemon.feed(scan)
    plane = {"row_step": {"row": 1}, "column_step": {"column": 1}, "rows": 16000, "columns": 16000}
    assert "MiB" in refused("RESOURCE_EXHAUSTED", daemon.slice, plane=plane)

    daemon.update(slice_size=30000)
    assert "GiB" in refused("RESOURCE_EXHAUSTED", daemon.volume)

    daemon.update(mask=["slice_size"])
    require_next_scan_right(daemon, scan, truth)
