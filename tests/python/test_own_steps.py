"""Python functions, and source files, as steps of `reconstruct`."""

from dataclasses import replace

import halfturn
import numpy as np
import pytest
from halfturn import Step
from support import BACKEND
from support.detector import disc_scan
from support.reference import error, fbp

SAME = 1e-5 if BACKEND == "cpu" else 2e-3
SCAN = disc_scan(70, 48, range(0, 180, 3), references=1)
ATTENUATION = -np.log((SCAN.projections - 100.0) / 9900)


def reconstruct(*steps, **options):
    arrays = SCAN.projections, SCAN.flats, SCAN.darks, SCAN.angles
    settings = {"algorithm": "linerec", "rotation_axis": SCAN.axis, "backend": BACKEND, **options}
    return halfturn.reconstruct(*arrays, steps=list(steps), **settings)


def volume_of(attenuation):
    return fbp(replace(SCAN, projections=100 + 9900 * np.exp(-attenuation)))


def test_each_place_is_given_what_it_says_in_order():
    def in_place(band, _rows):
        band **= 2

    steps = (
        Step(lambda band, _: band[::-1], "sinograms"),
        Step(lambda band, rows: band * np.array(rows)[:, None] / 100),
        Step(lambda band, _: band**2),
        Step(in_place, "transmission"),
    )
    volume = reconstruct(*steps)
    expected = ((2 * ATTENUATION * np.arange(70)[:, None] / 100) ** 2)[::-1]
    assert expected.max() < 13
    assert error(volume, volume_of(expected)) < 2e-3
    assert volume.provenance.steps[-1] == "in_place"


@pytest.mark.parametrize("place", ["transmission", "attenuation"])
@pytest.mark.parametrize("binning", [0, 1])
def test_a_step_that_reaches_leaves_no_seam(place, binning):
    bands = set()

    def shift(band, rows):
        bands.add(rows)
        return np.roll(band, 3, axis=1)

    steps = [Step(shift, place, reach=3)]
    plain = reconstruct(binning=binning)
    for options in {}, {"memory_budget": 13 << 17}:
        bands.clear()
        assert error(reconstruct(*steps, binning=binning, **options)[3:], plain[:-3]) < SAME
    assert len(bands) > 1


def test_a_value_that_is_not_finite_is_a_gap():
    def mask(band, _rows):
        band[..., 20] = np.nan

    masked = reconstruct(Step(lambda band, _: band), masked_pixels="0:70,20")
    assert error(reconstruct(Step(mask, "transmission")), masked) < SAME
    assert error(masked, reconstruct()) > 0.01
    assert error(reconstruct(Step(mask, "sinograms")), reconstruct()) < 0.1


def test_functions_of_one_name_are_not_taken_for_each_other():
    once, twice = (reconstruct(Step(lambda band, _, by=by: by * band)) for by in (1, 2))
    assert error(twice, 2 * once) < SAME


def test_a_step_may_keep_its_band_and_reconstruct():
    kept = []

    def keep(band, _rows):
        kept.append(band)
        kept.append(halfturn.reconstruct(np.ones((8, 1, 8)), rotation_axis=3.5, backend=BACKEND))

    reconstruct(Step(keep, "sinograms"), end_row=2)
    halfturn.release_memory()
    assert error(kept[0], ATTENUATION[:, :2]) < 1e-3


def test_what_a_step_raises_comes_out():
    with pytest.raises(ZeroDivisionError):
        reconstruct(Step(lambda _band, _rows: 1 / 0))
    assert error(reconstruct(), volume_of(ATTENUATION)) < 2e-3


def test_a_source_file_is_a_step_too(tmp_path):
    (path := tmp_path / "half.cpp").write_text(
        "#pragma halfturn transmission\nfloat step(Pixel p) { return sqrtf(p.value); }\n"
    )
    assert error(reconstruct(path), volume_of(ATTENUATION / 2)) < 2e-3


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (np.sqrt, "steps must be paths, or Step"),
        (Step(None), "steps must be paths, or Step"),
        (Step(max, "volume"), "the place of max"),
        (Step(max, reach=-1), "the reach of max"),
        (Step(max, "sinograms", 1), "the reach of max"),
        (Step(lambda band, _: band[0]), "must return an array of shape"),
        ("absent.cpp", "absent.cpp"),
    ],
)
def test_bad_steps_are_named(step, words):
    with pytest.raises(halfturn.InvalidArgumentError, match=words):
        reconstruct(step)
