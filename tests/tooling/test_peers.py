"""The comparison with other programs counts a time only where the picture is real."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1] / "bench" / "peers"))
import compare
import phantom
from timing import Timing

COLUMNS, VIEWS = 252, 100


def backproject(rows):
    at = phantom.centres(COLUMNS)
    return sum(
        np.interp(at * np.cos(angle) + at[:, None] * np.sin(angle), at, row)
        for angle, row in zip(phantom.angles_rad(VIEWS), rows, strict=False)
    )


FILTERED = phantom.filtered_sinogram(COLUMNS, VIEWS)
RIGHT = backproject(FILTERED)
WRONG = {
    "unfiltered": backproject(phantom.sinogram(COLUMNS, VIEWS)),
    "half the views": backproject(FILTERED[: VIEWS // 2]),
    "blank": np.zeros_like(RIGHT),
    "overflowed": np.where(np.abs(RIGHT) > np.median(RIGHT), np.inf, RIGHT),
}


def timing(seconds, picture):
    return Timing("variant", seconds, phantom.likeness(picture, phantom.level_slice()))


def test_another_scale_and_orientation_count():
    report = compare.Report()
    assert report.best("peer", [timing(3, RIGHT), timing(2, 40 * RIGHT[::-1])]).seconds == 2
    assert not report.failed


@pytest.mark.parametrize("fault", WRONG)
def test_a_faster_variant_with_a_wrong_picture_fails(fault):
    report = compare.Report()
    assert report.best("peer", [timing(1, WRONG[fault]), timing(2, RIGHT)]).seconds == 2
    assert report.failed


def test_the_fan_sinogram_shows_the_phantom_from_the_source_that_kernelkit_is_given():
    at = phantom.centres(COLUMNS)
    x, y = at, at[:, None]
    picture = np.zeros((COLUMNS, COLUMNS))
    rows = phantom.filtered_fan_sinogram(COLUMNS, 2 * VIEWS)
    for angle, row in zip(2 * phantom.angles_rad(2 * VIEWS), rows, strict=True):
        depth = 1 + (x * np.sin(angle) - y * np.cos(angle)) / phantom.SOURCE_DISTANCE
        picture += np.interp((x * np.cos(angle) + y * np.sin(angle)) / depth, at, row) / depth**2
    picture *= np.pi / len(rows) * COLUMNS
    inside = np.hypot(x, y) < 0.46
    assert np.abs(picture - phantom.attenuation(x, y))[inside].mean() < 0.025
