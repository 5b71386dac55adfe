"""Solvers, log-polar backprojection and tuning, from files."""

import re

import numpy as np
import pytest
import tifffile
from support import BACKEND
from support.detector import DISCS, disc_scan
from support.discs import noisy, phantom
from support.files import Recon, write_exchange
from support.program import refusal, run
from support.reference import centred, error, fbp

SOLVERS = ["sirt", "mlem", "cgls"]


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    """24 noisy views, of 40 rows: more than a slab."""
    scan = noisy(disc_scan(40, 128, angles=np.arange(24) * 7.5), 1000)
    return write_exchange(tmp_path_factory.mktemp("methods") / "sparse.h5", scan), scan


def solved(path, algorithm, *flags):
    return Recon(path, "--reconstruction-algorithm", algorithm, *flags)


@pytest.mark.parametrize(("algorithm", "best"), [("sirt", 30), ("mlem", 20), ("cgls", 5)])
def test_each_solver_beats_fbp_on_a_sparse_noisy_scan(sparse, algorithm, best):
    path, scan = sparse
    truth = phantom(40, 128)[:4]
    usual, smoothed = (error(np.nan_to_num(fbp(scan, w)[:4]), truth) for w in ("shepp", "hann"))
    assert (
        error(solved(path, algorithm, "--end-row", 4, "--iterations", best).voxels, truth)
        < smoothed
    )
    recon = solved(path, algorithm, "--end-row", 4)
    assert recon.attributes["method"] == algorithm
    assert error(recon.voxels, truth) < 0.7 * usual
    first, last = map(float, re.search(r"from (\S+) after one .* to (\S+) ", recon.log).groups())
    assert last < first / 2


def test_a_small_budget_and_a_daemon_give_the_same_volume_as_recon(sparse, lab):
    path, scan = sparse
    flags = ["--iterations", "8", "--solver-start", "fbp", "--remove-stripe-method", "ti"]
    expected = solved(path, "sirt", *flags).voxels
    small = solved(path, "sirt", *flags, "--memory-budget", "16M" if BACKEND == "cpu" else "64M")
    assert error(small.voxels, expected) < 2e-3

    daemon = lab.serve("--remove-stripe-method", "ti")
    daemon.feed(scan)
    live = daemon.volume(reconstruction_algorithm="sirt", iterations=8, solver_start="fbp")
    assert live.provenance.method == "sirt"
    assert error(live.values, expected) < 2e-3


@pytest.mark.parametrize("algorithm", [*SOLVERS, "lprec"])
def test_values_are_true_attenuation_binned_cropped_and_off_centre(tmp_path, algorithm):
    scan = disc_scan(2, 256, axis=124.75)
    scan.projections[:, 1] = scan.projections[:, 0]
    flags = ["--binning", "1", "--pixel-size", "2", "--rotation-axis", "124.75"]
    flags += ["--start-column", "4", "--slice-size", "80"]
    volume = solved(write_exchange(tmp_path / "scan.h5", scan), algorithm, *flags).voxels[0]
    x, y = (coordinate / 64 for coordinate in centred(80))
    for cx, cy, radius, mu in DISCS:
        inner = np.hypot(x - cx, y - cy) < 0.6 * radius
        assert volume[inner].mean() == pytest.approx(mu / 128 / 0.002, rel=0.02)


def test_a_solver_takes_an_offset_axis_scan_and_leaves_out_blocked_views(tmp_path):
    scan = disc_scan(1, 64, angles=range(0, 360, 3))
    scan.projections[10:14] = 100
    for frames in ("darks", "flats", "projections"):
        setattr(scan, frames, getattr(scan, frames)[..., 24:])
    flags = ["--file-type", "double_fov", "--rotation-axis", "7.5"]
    flags += ["--blocked-views", "[[0.5,0.7]]", "--iterations", 11]
    volume = solved(write_exchange(tmp_path / "scan.h5", scan), "cgls", *flags).voxels
    assert error(volume, phantom(1, 64)) < 0.2


def test_a_support_comes_from_a_file(sparse, tmp_path):
    path, _ = sparse
    inside = phantom(40, 128) > 0
    inside[35] = False
    tifffile.imwrite(tmp_path / "support.tiff", inside.astype("u1"))
    support = ("--support-mask", tmp_path / "support.tiff")
    volume = solved(path, "mlem", "--iterations", "2", *support).voxels
    assert np.array_equal(volume > 0, inside)
    words = ("recon", path, "--output", tmp_path / "out.h5", *support)
    assert "sirt, mlem or cgls" in refusal(*words)
    assert "one slice" in refusal(*words, "--reconstruction-algorithm", "sirt", "--end-row", "9")


def test_lprec_refuses_uneven_angles(tmp_path):
    path = write_exchange(tmp_path / "scan.h5", disc_scan(1, angles=np.arange(90) ** 1.155))
    words = ("recon", path, "--output", tmp_path / "out.h5", "--reconstruction-algorithm", "lprec")
    assert "use fourierrec" in refusal(*words, status=4)


def test_tune_stores_what_recon_then_uses(sparse, tmp_path, monkeypatch):
    path, _ = sparse
    cache = tmp_path / "cache/tuning.toml"
    monkeypatch.setenv("HALFTURN_TUNING", str(cache))
    tune = ("tune", path, "--backend", BACKEND)
    run(*tune, "--dry-run")
    assert not cache.exists()
    assert "24 views of 128 columns" in run(*tune).stdout

    # Large enough for the stored speeds to decide the method.
    large = write_exchange(tmp_path / "large.h5", disc_scan(32, 512, angles=np.arange(120) * 1.5))
    stored = cache.read_text()
    for slow, chosen in (("direct", "fourierrec"), ("fourier", "linerec")):
        cache.write_text(re.sub(rf"({slow}_\w+) = .*", r"\1 = 1000.0", stored))
        recon = Recon(large)
        assert f"tuned by {cache}" in recon.log
        assert recon.attributes["method"] == chosen

    for text in (stored.replace("version = 1", "version = 2"), "[broken"):
        cache.write_text(text)
        assert "not tuned, because" in Recon(path).log
        assert str(cache) in refusal(*tune)
        assert cache.read_text() == text
