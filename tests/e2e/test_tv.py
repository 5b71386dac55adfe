"""The solver with total variation, on an analytic foam."""

import re

import numpy as np
import pytest
from support import BACKEND
from support.daemon import refused
from support.files import Recon, recon_words, write_exchange
from support.foam import foam, mu_for, true_volume, uniform, wide_rays, with_photons
from support.program import refusal
from support.reference import error, save_picture
from support.rigs import Circle, flags, sphere_errors

TV = ("--reconstruction-algorithm", "tv")
THREE_DEVICES = ("--devices", "0,0,0")
SHAPE = (24, 64)
FILTERS = ("shepp", "cosine", "hann", "parzen")


def level(shape=SHAPE, **more):
    return Circle(rotation_axis=(shape[1] - 1) / 2, central_row=(shape[0] - 1) / 2, **more)


def foam_file(folder, views=90, photons=200, attenuation=1, shape=SHAPE, spheres=None):
    """The path, the flags that state its geometry, and the truth."""
    spheres = spheres or foam(28, mu_for(attenuation, 28))
    circle = level(shape)
    scan = with_photons(wide_rays(circle, np.arange(views) * 180 / views, shape, spheres), photons)
    words = ("--pixel-size", 1000 * circle.pixel, "--rotation-axis", circle.rotation_axis)
    truth = true_volume(spheres, (*shape, shape[1]))
    return write_exchange(folder / "scan.h5", scan), words, truth


def chosen_weight(recon):
    return float(re.search(r"--regularisation (\S+)", recon.log)[1])


@pytest.mark.parametrize(
    ("views", "photons", "attenuation"),
    [(90, 200, 1), (90, 30, 1), (90, 2000, 4), (16, 1e6, 1), (24, 1000, 1)],
    ids=["noisy", "starved", "dense", "sparse", "sparse and noisy"],
)
def test_it_beats_every_filter_and_keeps_values(tmp_path, request, views, photons, attenuation):
    path, words, truth = foam_file(tmp_path, views, photons, attenuation)
    best = min(error(Recon(path, *words, "--fbp-filter", name).voxels, truth) for name in FILTERS)
    recon = Recon(path, *words, *TV)
    mu = mu_for(attenuation, 28)
    value = recon.voxels[uniform(truth, mu)].mean() / mu
    print(f"{error(recon.voxels, truth):.3f} against {best:.3f}, at {value:.3f}: {recon.log}")
    save_picture(f"tv {request.node.callspec.id}", recon.voxels[12], truth[12])
    assert error(recon.voxels, truth) < 0.75 * best
    assert value == pytest.approx(1, abs=0.03)
    assert recon.attributes["method"] == "tv"


def test_its_weight_is_near_the_best_and_it_stops_when_it_has_settled(tmp_path):
    path, words, truth = foam_file(tmp_path)
    recon = Recon(path, *words, *TV, "--regularisation", "auto")
    weight = chosen_weight(recon)
    for factor in (0.4, 2.5):
        other = Recon(path, *words, *TV, "--regularisation", factor * weight).voxels
        assert error(recon.voxels, truth) < 0.95 * error(other, truth)
    assert int(re.search(r"after (\d+)$", recon.log, re.MULTILINE)[1]) < 30
    settled = Recon(path, *words, *TV, "--regularisation", weight, "--iterations", 100).voxels
    assert error(recon.voxels, settled) < 0.25 * error(settled, truth)


def test_slabs_meet_without_a_seam_although_the_first_is_air(tmp_path):
    spheres = [(x, y, z + 12, *rest) for x, y, z, *rest in foam(21, mu_for(1, 21), 12)]
    path, words, truth = foam_file(tmp_path, 60, shape=(80, 48), spheres=spheres)
    whole = Recon(path, *words, *TV, "--verbose")
    assert "Plan: 1 bands" in whole.log
    for cut in (("--nsino-per-chunk", 16), ("--devices", "0,0,0")):
        parts = Recon(path, *words, *TV, *cut)
        assert chosen_weight(parts) == pytest.approx(chosen_weight(whole), rel=0.02)
        apart = np.sqrt(((parts.voxels - whole.voxels) ** 2).mean(axis=(1, 2))) / spheres[0][-1]
        print(f"slices differ by at most {apart.max():.4f}")
        assert apart.max() < 0.01
    assert error(whole.voxels, truth) < 0.15


@pytest.mark.parametrize(
    ("circle", "arc"),
    [
        (Circle(7, 9), 360),
        (Circle(7, 9, 30.4, 21.3, detector_roll=3), 212),
        (Circle(lamino_angle=25), 360),
    ],
    ids=["cone", "short scan", "laminography"],
)
def test_other_geometries_come_out_true(tmp_path, circle, arc):
    scan = with_photons(circle.scan(np.arange(0, arc, arc / 36)), 3000)
    path = write_exchange(tmp_path / "scan.h5", scan)
    volume = Recon(path, *flags(circle.settings()), *TV).voxels
    value, place = sphere_errors(volume, None if circle.lamino_angle else circle.central_row)
    print(f"values within {value:.2%}, centroids within {place:.3f} voxels")
    assert value < 0.03
    assert place < 0.1


@pytest.mark.skipif(BACKEND != "cpu", reason="the sizes are those of float32 views")
@pytest.mark.parametrize(("mib", "limit"), [(14, 0.001), (12, 0.005)])
def test_a_cone_beyond_the_memory_is_solved_in_pieces(tmp_path, mib, limit):
    """In the smaller memory the pieces are thin, and stop after other numbers of iterations."""
    shape = (120, 40)
    circle = level(shape, source_to_axis=25, axis_to_detector=25)
    spheres = [(3 * (-1) ** k, 0, 22 * k, 12, 0.8) for k in range(-2, 3)]
    scan = with_photons(circle.scan(range(0, 360, 12), shape, spheres), 1000)
    path = write_exchange(tmp_path / "scan.h5", scan)
    words = (*flags(circle.settings()), *TV, "--verbose")
    whole, pieces = Recon(path, *words), Recon(path, *words, "--memory-budget", f"{mib}M")
    assert float(re.search(r"(\S+) MiB on the device", whole.log)[1]) > mib
    apart = np.sqrt(((pieces.voxels - whole.voxels) ** 2).mean(axis=(1, 2))) / 0.8
    print(f"slices differ by at most {apart.max():.4f}")
    assert apart.max() < limit


def test_live_it_gives_the_files_volume_and_starts_from_the_last(lab):
    spheres = foam(28, mu_for(1, 28))
    scan = with_photons(level().scan(range(0, 180, 2), SHAPE, spheres), 200)
    words = ("--rotation-axis", 31.5)
    stored = Recon(write_exchange(lab.folder / "scan.h5", scan), *words, *TV)
    daemon = lab.serve(*words, *TV, "--regularisation", 1)
    daemon.feed(scan)

    def volume(**spec):
        return daemon.volume(reconstruction_algorithm="", **spec).values

    assert error(volume(), stored.voxels) > 0.2
    assert error(volume(regularisation=np.inf), stored.voxels) < 0.005
    weight = chosen_weight(stored)
    box = {"first": {"slice": 12, "row": 9}, "shape": {"slices": 2, "rows": 40, "columns": 50}}
    assert error(volume(regularisation=weight, box=box), stored.voxels[12:14, 9:49, :50]) < 0.015

    volume(regularisation=weight, solver_start="previous")
    blank = error(volume(regularisation=weight, iterations=3), stored.voxels)
    warm = error(
        volume(regularisation=weight, iterations=3, solver_start="previous"), stored.voxels
    )
    assert warm < blank / 2
    assert "needs" in refused("INVALID_ARGUMENT", daemon.volume, regularisation=1)


def test_a_tall_detector_gives_one_volume_from_bands_and_live(lab):
    shape = (270, 24)
    spheres = [(2 * (-1) ** k, 0, 19 * k, 8, 1.0) for k in range(-6, 7)]
    scan = with_photons(level(shape).scan(range(0, 180, 8), shape, spheres), 1000)
    words = ("--rotation-axis", 11.5, "--pixel-size", 50, *TV)
    stored = Recon(write_exchange(lab.folder / "scan.h5", scan), *words, "--verbose")
    assert "Plan: 3 bands" in stored.log
    assert error(stored.voxels, true_volume(spheres, (*shape, 24))) < 0.2
    daemon = lab.serve(*words)
    daemon.feed(scan)
    assert error(daemon.volume(reconstruction_algorithm="").values, stored.voxels) < 0.01


def test_several_devices_take_the_weight_of_one_and_leave_no_seam(lab):
    shape = (75, 24)
    spheres = [(2 * (-1) ** k, 0, 12.5 * k, 8, 1.0) for k in range(-2, 3)]
    scan = with_photons(level(shape).scan(range(0, 180, 8), shape, spheres), 1000)
    one, several = (lab.serve("--rotation-axis", 11.5, *TV, *more) for more in ((), THREE_DEVICES))
    for daemon in (one, several):
        daemon.feed(scan)
    box = {"first": {"slice": 20}, "shape": {"slices": 9, "rows": 24, "columns": 24}}
    for spec in ({}, {"box": box}, {"solver_start": "fbp"}):
        whole, joined = (
            d.volume(reconstruction_algorithm="", **spec).values for d in (one, several)
        )
        apart = np.sqrt(((joined - whole) ** 2).mean(axis=(1, 2))) / whole.max()
        print(f"slices differ by at most {apart.max():.4f}")
        assert apart.max() < 0.001


def test_air_and_blank_frames_stay_empty(tmp_path):
    scan = level().scan(range(0, 180, 6), SHAPE, [(0, 0, 0, 5, 0)])
    for seen, most in ((scan, 0), (with_photons(scan, 1000), 1e-3)):
        path = write_exchange(tmp_path / "scan.h5", seen)
        assert abs(Recon(path, "--rotation-axis", 31.5, *TV).voxels).max() <= most


def test_what_cannot_work_is_refused_by_name(lab):
    scan = level().scan(range(0, 180, 6), SHAPE)
    words = recon_words(write_exchange(lab.folder / "scan.h5", scan), lab.folder / "out.h5", *TV)
    assert "regularisation" in refusal(*words, "--regularisation", 0)
    narrow = ("--start-column", 29, "--end-column", 35, "--rotation-axis", 31.5)
    assert "8 columns" in refusal(*words, *narrow)
