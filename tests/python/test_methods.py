"""Solvers, patches and log-polar backprojection, live and from files."""

import re

import halfturn
import numpy as np
import pytest
from support import BACKEND
from support.detector import DISCS, disc_scan
from support.discs import noisy, phantom
from support.files import Recon, write_exchange
from support.program import eventually, refusal, run
from support.reference import centred, error, fbp

SOLVERS = ["sirt", "mlem", "cgls"]


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    """24 noisy views, of 40 rows: more than a slab."""
    scan = noisy(disc_scan(40, 64, angles=np.arange(24) * 7.5), 1000)
    return write_exchange(tmp_path_factory.mktemp("methods") / "sparse.h5", scan), scan


def solved(path, algorithm, *flags):
    return Recon(path, "--reconstruction-algorithm", algorithm, *flags)


@pytest.mark.parametrize("algorithm", SOLVERS)
def test_each_solver_beats_every_filter_on_a_sparse_noisy_scan(sparse, algorithm):
    path, scan = sparse
    truth = phantom(40, 64)
    filtered = min(error(np.nan_to_num(fbp(scan, window)), truth) for window in ("shepp", "hann"))
    recon = solved(path, algorithm)
    assert recon.attributes["method"] == algorithm
    assert error(recon.voxels, truth) < 0.9 * filtered
    first, last = map(float, re.search(r"from (\S+) after one .* to (\S+) ", recon.log).groups())
    assert last < first / 3


def test_a_small_budget_and_a_daemon_give_the_same_volume_as_recon(sparse, beamline):
    path, scan = sparse
    flags = ["--iterations", "8", "--solver-start", "fbp", "--remove-stripe-method", "ti"]
    expected = solved(path, "sirt", *flags).voxels
    small = solved(path, "sirt", *flags, "--memory-budget", "5M" if BACKEND == "cpu" else "64M")
    assert error(small.voxels, expected) < 2e-3

    beamline.feed(scan)
    beamline.client.update_settings(remove_stripe_method="ti")
    live = beamline.client.volume(algorithm="sirt", iterations=8, solver_start="fbp")
    assert live.provenance.method == "sirt"
    assert error(live, expected) < 2e-3


@pytest.mark.parametrize("algorithm", [*SOLVERS, "lprec"])
def test_values_are_true_attenuation_binned_cropped_and_off_centre(tmp_path, algorithm):
    scan = disc_scan(2, 128, angles=range(0, 180, 2), axis=60.75)
    flags = ["--binning", "1", "--pixel-size", "2", "--rotation-axis", "60.75"]
    flags += ["--start-column", "4", "--slice-size", "40"]
    volume = solved(write_exchange(tmp_path / "scan.h5", scan), algorithm, *flags).voxels[0]
    x, y = (coordinate / 32 for coordinate in centred(40))
    for cx, cy, radius, mu in DISCS:
        inner = np.hypot(x - cx, y - cy) < 0.6 * radius
        assert volume[inner].mean() == pytest.approx(1.25 * mu / 64 / 0.002, rel=0.03)


def test_a_solver_takes_an_offset_axis_scan_and_leaves_out_blocked_views(tmp_path):
    scan = disc_scan(1, 64, angles=range(0, 360, 3))
    scan.projections[10:14] = 100
    for frames in ("darks", "flats", "projections"):
        setattr(scan, frames, getattr(scan, frames)[..., 24:])
    flags = ["--file-type", "double_fov", "--rotation-axis", "7.5", "--iterations", "30"]
    flags += ["--blocked-views", "[[0.5,0.7]]"]
    volume = solved(write_exchange(tmp_path / "scan.h5", scan), "cgls", *flags).voxels
    assert error(volume, phantom(1, 64)) < 0.2


def test_a_job_reports_residuals_and_starts_from_the_last_result(daemon):
    def residuals(name, **options):
        job = daemon.save_volume(name, np.s_[2:4], algorithm="sirt", iterations=6, **options)
        assert job.progress == 1
        return job.residuals

    blank = residuals("blank.h5")
    assert len(blank) == 6
    assert list(blank) == sorted(blank, reverse=True)
    first = residuals("first.h5", solver_start="previous")
    assert first == pytest.approx(residuals("fbp.h5", solver_start="fbp"), rel=1e-3)
    assert first[0] < blank[-1]
    assert residuals("second.h5", solver_start="previous")[0] < first[-1]


def test_a_solver_is_cancelled_part_way_and_gives_its_memory_back(daemon):
    job = daemon.save_volume("never.h5", algorithm="mlem", iterations=100000, wait=False)
    eventually(lambda: len(daemon.job(job.id).residuals) >= 2)
    assert 0 < daemon.job(job.id).progress < 1
    assert daemon.slice().shape == (128, 128)
    busy = daemon.status().shards[0].memory_used_bytes
    daemon.cancel_job(job.id)
    eventually(lambda: daemon.job(job.id).state == "cancelled")
    assert daemon.status().shards[0].memory_used_bytes < busy - 16 * 128 * 128 * 4


def test_a_support_holds_the_rest_at_zero(daemon):
    truth = phantom(16, 128)[3:4]
    options = {"algorithm": "sirt", "iterations": 5, "non_negative": True}
    held = daemon.volume(np.s_[3:4], support=truth[0] > 0, **options)
    assert not held[truth == 0].any()
    assert error(held, truth) < error(daemon.volume(np.s_[3:4], **options), truth) / 2


def test_a_snapshot_serves_a_solver_only_if_it_was_taken_for_one(daemon):
    daemon.create_snapshot("plain")
    daemon.update_settings(reconstruction_algorithm="cgls", iterations=3)
    daemon.create_snapshot("measured")
    expected = daemon.volume(np.s_[5:6])
    assert daemon.volume(binning=1).provenance.method in ("linerec", "fourierrec")
    daemon.update_settings(rotation_axis=50)
    assert error(daemon.volume(np.s_[5:6], snapshot="measured"), expected) < 1e-3
    with pytest.raises(halfturn.NotReadyError, match="taken while"):
        daemon.volume(snapshot="plain", algorithm="cgls")
    for name in ("plain", "measured"):
        daemon.delete_snapshot(name)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"iterations": 5}, "sirt, mlem or cgls"),
        ({"algorithm": "sirt", "iterations": 0}, "iterations"),
        ({"algorithm": "sirt", "solver_start": "warm"}, "solver-start"),
        ({"algorithm": "sirt", "binning": 1}, "previews"),
        ({"algorithm": "sirt", "support": np.ones((5, 5))}, "128 by 128"),
        ({"algorithm": "sirt", "iteration": 5}, "did you mean iterations"),
        ({"algorithm": "cgls", "non_negative": True}, "sirt or mlem"),
    ],
)
def test_a_bad_request_is_refused_by_name(daemon, options, named):
    with pytest.raises(halfturn.InvalidArgumentError, match=named):
        daemon.volume(**options)


def test_the_volume_command_takes_a_solvers_flags(daemon, tmp_path):
    flags = ["--reconstruction-algorithm", "sirt", "--iterations", "2", "--box", "0:1,0:128,0:128"]
    run("volume", "--server", daemon.address, "--output", tmp_path / "volume.h5", *flags)
    assert len(daemon.jobs()[-1].residuals) == 2


def test_patches_are_parts_of_the_volume(daemon):
    volume = daemon.volume(algorithm="linerec")
    origins = np.random.default_rng(1).integers(0, (14, 120, 116), (2000, 3))
    patches = daemon.patches(origins, (8, 12))
    assert (patches.shape, patches.units) == ((2000, 8, 12), "1/pixel")
    assert (
        error(patches, np.array([volume[z, y : y + 8, x : x + 12] for z, y, x in origins])) < 2e-3
    )

    between = daemon.patches([(3.5, 40, 60)], (2, 30, 31), dtype="float16")
    assert between.dtype == np.float16
    assert error(between[0], (volume[3:5] + volume[4:6])[:, 40:70, 60:91] / 2) < 2e-3


@pytest.mark.parametrize(
    ("origins", "shape", "named"),
    [
        ([(0, 0)], (4, 4), "slice, row and column"),
        (np.zeros((0, 3)), (4, 4), "no patch"),
        ([(0, 0, np.nan)], (4, 4), "patch 0"),
        ([(0, 0, 0)], (0, 4), "edges"),
        ([(0, 0, 0)], (1024, 1024, 1024), "several calls"),
    ],
)
def test_bad_patches_are_refused(daemon, origins, shape, named):
    with pytest.raises(halfturn.InvalidArgumentError, match=named):
        daemon.patches(origins, shape)


def test_lprec_matches_filtered_backprojection_and_refuses_uneven_angles(daemon, truth, tmp_path):
    volume = daemon.volume(np.s_[0:3], algorithm="lprec")
    assert volume.provenance.method == "lprec"
    assert error(volume, truth[:3]) < 0.02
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
    assert "24 views of 64 columns" in run(*tune).stdout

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
