"""A rotation axis that leans in the detector's plane: finding it, and `--rotate-proj-angle`."""

import json
import re

import numpy as np
import pytest
from support import BACKEND
from support.files import Recon, write_exchange
from support.reference import error, save_picture
from support.samples import counted, with_all_faults

AUTO = ("--rotation-axis", "auto")


def random_balls(random, radius, height):
    """x, y, z, radius and attenuation, in pixels: one large ball, with grains and hollows."""
    balls = [(*random.uniform(-0.1, 0.1, 2) * radius, 0, 0.85 * radius, 0.3 / radius)]
    for _ in range(12):
        x, y = random.uniform(-0.55, 0.55, 2) * radius
        z, r = random.uniform(-0.4, 0.4) * height, random.uniform(0.06, 0.2) * radius
        balls.append((x, y, z, r, random.uniform(-0.5, 2) / radius))
    return balls


def ball_scan(balls, angles, shape, axis, tilt=0.0):
    """Exact projections on a detector whose pictures must be turned anticlockwise by `tilt` degrees
    about their middle, after which the axis is upright at column `axis`."""
    middle = (np.array(shape) - 1) / 2
    down, right = np.indices(shape) - middle[:, None, None]
    sine, cosine = np.sin(np.radians(tilt)), np.cos(np.radians(tilt))
    u = (right * cosine + down * sine + middle[1] - axis).astype("float32")
    v = (down * cosine - right * sine).astype("float32")
    integrals = np.zeros((len(angles), *shape), "float32")
    for view, t in zip(integrals, np.radians(angles), strict=True):
        for x, y, z, r, mu in balls:
            inside = r**2 - (u - x * np.cos(t) - y * np.sin(t)) ** 2 - (v - z) ** 2
            view += 2 * mu * np.sqrt(np.maximum(inside, 0))
    return counted(np.exp(-integrals), angles, axis)


def estimate(daemon):
    return json.loads(daemon.cli("axis", "--json").stdout)


def test_the_tilt_is_found_in_noisy_scans_of_each_kind(lab):
    daemon = lab.serve("--window-span", 360)
    misses = []
    for seed, tilt in enumerate([0, 0, 0, 0.4, -0.7, 1, -1.5, 2, -3, 5, -8, 8]):
        random = np.random.default_rng(seed)
        arc, axis, radius = [(180, 84.3, 65), (360, 72.6, 65), (360, 35.2, 100)][seed % 3]
        angles = np.arange(120) * arc / 120
        scan = ball_scan(random_balls(random, radius, 96), angles, (96, 160), axis, tilt)
        daemon.feed(with_all_faults(scan, random), scan=seed)
        found = estimate(daemon)
        misses.append(found["tilt"] - tilt)
        assert abs(misses[-1]) < 0.15
        # Where the axis crosses the middle row of the frames as they are.
        column = 79.5 + (axis - 79.5) / np.cos(np.radians(tilt))
        assert found["rotation_axis"] == pytest.approx(column, abs=0.25)
        if not 0 < abs(tilt) < 0.5:
            assert ("rotate-proj-angle" in found["tilt_advice"]) == (tilt != 0)
    print(f"rms {np.sqrt(np.mean(np.square(misses))):.3f}, worst {np.abs(misses).max():.3f}")


@pytest.mark.parametrize("flags", [(), ("--binning", 1, "--start-row", 6, "--end-row", 30)])
def test_the_advice_mends_the_slices_live_and_from_the_file(lab, flags):
    balls = random_balls(np.random.default_rng(1), 50, 80)
    scans = {tilt: ball_scan(balls, np.arange(180), (80, 128), 66.2, tilt) for tilt in (0, 3)}
    path = write_exchange(lab.folder / "upright.h5", scans[0])
    expected = Recon(path, "--rotation-axis", 66.2, *flags).voxels
    path = write_exchange(lab.folder / "scan.h5", scans[3])
    before = Recon(path, *AUTO, *flags)
    angle = re.search(r"set rotate-proj-angle to (\S+)", before.notes)[1]
    flags = (*AUTO, "--reconstruction-algorithm", "linerec", *flags)
    after = Recon(path, *flags, "--rotate-proj-angle", angle)
    print(f"{angle}: {error(before.voxels, expected):.3f} -> {error(after.voxels, expected):.3f}")
    save_picture("tilt", after.voxels[10], expected[10])
    assert "set rotate-proj-angle" not in after.notes
    assert after.attributes["rotation_axis"] == pytest.approx(66.2, abs=0.15)
    assert error(after.voxels, expected) < error(before.voxels, expected) / 2
    assert error(after.voxels, Recon(path, *flags, "--rotate-proj-angle", 3).voxels) < 0.005

    daemon = lab.serve(*flags)
    daemon.feed(scans[3])
    daemon.wait_for(lambda s: any(f"rotate-proj-angle to {angle}" in text for text in s.warnings))
    daemon.cli("set", "--rotate-proj-angle", angle)
    assert error(daemon.volume().values, after.voxels) < (1e-4 if BACKEND == "cpu" else 1e-2)
    assert not daemon.status().warnings


def test_frames_turn_anticlockwise_with_no_seam_between_bands(tmp_path):
    balls = [(5, -3, z, 12, 0.02) for z in range(-90, 91, 15)]
    angles = np.arange(0, 180, 3)
    path = write_exchange(tmp_path / "upright.h5", ball_scan(balls, angles, (260, 96), 47.5))
    expected = Recon(path).voxels
    scan = ball_scan(balls, angles, (260, 96), 47.5, tilt=10)
    top = scan.projections[0, 40]
    assert top.argmin() > 60  # It leans to the right, so anticlockwise makes it upright.
    path = write_exchange(tmp_path / "scan.h5", scan)
    whole = Recon(path, "--rotate-proj-angle", 10, "--verbose")
    assert "Plan: 1 bands" not in whole.log
    assert error(whole.voxels, expected) < 0.15
    cropped = Recon(path, "--rotate-proj-angle", 10, "--start-row", 60, "--end-row", 70)
    assert error(cropped.voxels, whole.voxels[60:70]) < (1e-4 if BACKEND == "cpu" else 1e-2)


def test_a_sample_that_cannot_show_a_tilt_gets_none(lab):
    daemon = lab.serve()
    scan = ball_scan([(0, 0, 0, 25, 0.02)], np.arange(180), (64, 96), 47.5, tilt=2)
    daemon.feed(with_all_faults(scan, np.random.default_rng(1)))
    assert estimate(daemon)["tilt"] is None
