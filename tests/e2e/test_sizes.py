"""Counts, sizes and offsets at which other programs have gone wrong."""

import numpy as np
import pytest
from support import BACKEND
from support.daemon import refused
from support.detector import disc_scan
from support.reference import error, fbp


def test_an_axis_off_the_middle_by_a_fraction_by_much_or_by_more_than_the_width(lab):
    daemon = lab.serve()
    for number, offset in enumerate((-0.3, 0.3, -20, 20)):
        scan = disc_scan(rows=2, axis=63.5 + offset)
        daemon.feed(scan, scan=number)
        daemon.update(rotation_axis=scan.axis)
        assert error(daemon.volume().values, fbp(scan)) < 0.01
    for offset in (-200, 200):
        assert "rotation" in refused("INVALID_ARGUMENT", daemon.update, rotation_axis=63.5 + offset)


@pytest.mark.parametrize("views", [2047, 2048, 2049, 16385])
def test_many_views(lab, views):
    scan = disc_scan(rows=1, columns=32, angles=np.arange(views) * 180 / views)
    daemon = lab.serve()
    assert daemon.feed(scan).window.views == views
    expected = fbp(disc_scan(rows=1, columns=32, angles=np.arange(720) / 4))
    assert error(daemon.volume().values, expected) < 0.01


@pytest.mark.skipif(BACKEND != "cuda", reason="the CPU would take a minute")
def test_a_volume_of_more_than_2_to_the_31_voxels(lab):
    size = 1291
    scan = disc_scan(rows=size, columns=size, angles=range(0, 180, 45), references=1)
    daemon = lab.serve()
    daemon.feed(scan)
    total, tail = 0, b""
    for response in daemon.stream_volume(data_type="DATA_TYPE_FLOAT16"):
        total += len(response.data)
        tail = tail + response.data if total > 2 * size**3 - (8 << 20) else b""
    assert total == 2 * size**3
    last = np.frombuffer(tail[-2 * size**2 :], "<f2").reshape(size, size)
    for name in ("darks", "flats", "projections"):
        setattr(scan, name, getattr(scan, name)[:, -1:])
    assert error(last.astype(float), fbp(scan)[0]) < 0.01


@pytest.mark.skipif(BACKEND != "cuda", reason="the CPU would take a minute")
def test_a_window_of_more_than_2_to_the_31_pixels(lab):
    views, rows, columns = 1025, 1024, 2048
    last_row = disc_scan(1, columns, np.arange(views) * 180 / views, references=1)
    alone, daemon = lab.serve(), lab.serve(socket="pull")
    alone.feed(last_row)

    frame = np.full((rows, columns), 10000, "uint16")
    daemon.detector.series("dark", [frame // 100])
    daemon.detector.series("flat", [frame])
    for number, angle in enumerate(last_row.angles):
        frame[-1] = last_row.projections[number]
        daemon.detector.frame(frame, number, angle=angle)
    assert daemon.settle().window.views == views
    expected = alone.slice(z=0).values
    assert error(daemon.slice(z=rows - 1).values, expected) < 2e-3
    assert abs(daemon.slice(z=0).values).max() < 1e-3 * expected.max()
