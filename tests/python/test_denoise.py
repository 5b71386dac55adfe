"""The denoiser on arrays and files, small enough for one core."""

import dataclasses
import logging
import pickle

import halfturn
import numpy as np
import pytest
from denoising_study import Pores, best_gaussian, foam_with, halves_of, planted
from foam import Foam
from support import BACKEND
from support.detector import Scan, disc_scan
from support.program import run
from support.reference import error
from support.rigs import Circle
from support.tall import helix, tall_scan, worst_error

torch = pytest.importorskip("torch")
h5py = pytest.importorskip("h5py")

import gel  # noqa: E402
from halfturn.denoising._network import PRECISION  # noqa: E402

ROWS, COLUMNS, PHOTONS = 20, 96, 200
BRIEF = {"max_steps": 60, "device": BACKEND}
OPTIONS = {"backend": BACKEND, "progress": False}
PORES = planted(ROWS, COLUMNS, 10, seed=4)
FOAM = foam_with(PORES, ROWS, COLUMNS, seed=4)


@pytest.fixture(scope="module", autouse=True)
def _one_thread():
    """Such small steps gain nothing from more, and lose much where the cores are busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def halves():
    halves = halves_of(FOAM, PHOTONS, seed=4)
    halves.flags.writeable = False
    return halves


@pytest.fixture(scope="module")
def denoiser(halves):
    denoiser = halfturn.Denoiser(device=BACKEND)
    denoiser.train(halves, max_steps=500)
    return denoiser


@pytest.fixture(scope="module")
def volume(denoiser, halves):
    return denoiser.apply(halves)


def noisy_discs(rows=1, angles=range(0, 180, 2), axis=None):
    scan = disc_scan(rows, 64, angles, axis, dtype="uint8")
    counts = np.random.default_rng(1).poisson(scan.projections).astype("uint16")
    return Scan(scan.darks.astype("uint16"), scan.flats.astype("uint16"), counts, scan.angles, axis)


def rms(values):
    return np.sqrt(np.mean(np.square(values, dtype=float)))


def test_it_beats_the_best_gaussian_by_a_third(halves, volume):
    assert FOAM.error(volume) < 2 / 3 * best_gaussian(FOAM, halves.mean(0))


def test_no_slice_is_left_noisier_than_the_others(volume):
    errors = [rms(image) for image in volume - FOAM.truth]
    assert max(errors) < 1.5 * np.median(errors)


def test_pores_are_neither_erased_nor_invented(volume):
    assert Pores.of(FOAM, PORES, volume).are_true


def test_pores_survive_a_network_that_has_seen_none():
    denoiser = halfturn.Denoiser(device=BACKEND)
    denoiser.train(halves_of(Foam(ROWS, COLUMNS, PORES[:0]), PHOTONS, seed=5), max_steps=200)
    later = Foam(ROWS, COLUMNS, PORES)
    volume = denoiser.apply(halves_of(later, PHOTONS, seed=6))
    assert volume.denoising.denoised
    pores = Pores.of(later, PORES, volume)
    assert pores.are_true
    assert pores.fullest < 0.3


def test_the_report_is_true(halves, volume):
    noiseless, inside = halves_of(FOAM, None, seed=0).mean(0), halves[0] != 0
    report = volume.denoising
    assert (report.denoised, report.doubts) == (True, ())
    assert report.noise == pytest.approx(rms((halves.mean(0) - noiseless)[inside]), rel=0.05)
    assert rms((volume - noiseless)[inside]) < report.error_bound < report.noise / 3
    # An eighth of the six inner slices of each whole window.
    assert report.held_back_voxels == pytest.approx(inside[:12].sum() / 8, rel=0.05)
    assert pickle.loads(pickle.dumps(volume)).denoising == report


def test_means_stay_true_and_the_corners_empty(halves, volume):
    plain, solid = halves.mean(0), FOAM.truth == FOAM.truth.max()
    np.testing.assert_allclose(volume.mean((1, 2)), plain.mean((1, 2)), rtol=1e-5)
    assert volume[solid].mean() == pytest.approx(FOAM.attenuation, rel=0.02)
    assert (plain == 0).mean() > 0.2
    assert (volume[plain == 0] == 0).all()


def test_a_dense_grain_keeps_its_value(denoiser, halves):
    grain = FOAM.distance((9, 40, 50)) < 3
    dense = halves + (100 * FOAM.attenuation * grain).astype("float32")
    assert error(denoiser.apply(dense)[grain], dense.mean(0)[grain]) < 0.003


def test_what_is_not_finite_stays_where_it_is(denoiser, halves, volume):
    holed = halves.copy()
    holed[0, 5] = holed[:, 10:14, 40:50, 40:50] = np.nan
    holed[1, 16, 30, 60] = np.inf
    known = np.isfinite(holed).all(0)
    mended = denoiser.apply(holed)
    assert (np.isfinite(mended) == known).all()
    assert rms((mended - FOAM.truth)[known]) < 1.1 * rms((volume - FOAM.truth)[known])

    holed[0, 2, 50, 50] = 1e30
    known[2, 50, 50] = False
    anew = halfturn.denoise(holed, **BRIEF)
    assert rms((anew - FOAM.truth)[known]) < rms((halves.mean(0) - FOAM.truth)[known]) / 2


@pytest.mark.parametrize("part", [np.s_[9], np.s_[9:10], np.s_[3:6, 7:90, ::-1], np.s_[:9, 30:75]])
def test_any_shape_will_do(halves, part):
    given, truth = (halves[0][part], halves[1][part]), FOAM.truth[part]
    volume = halfturn.denoise(given, **BRIEF)
    assert isinstance(volume, halfturn.Array)
    assert error(volume, truth) < 0.7 * error(np.mean(given, 0), truth)


def test_the_seed_alone_decides_the_result(halves):
    def made(seed, scale=1.0):
        return halfturn.denoise(scale * halves[:, 9], max_steps=30, device="cpu", seed=seed) / scale

    state = torch.get_rng_state()
    first = made(1)
    assert torch.equal(torch.get_rng_state(), state)
    with torch.inference_mode(), torch.autocast("cpu"):
        assert np.array_equal(made(1), first)
    assert not np.array_equal(made(2), first)
    assert error(made(1, scale=2.0**-30), first) < 1e-3


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_tensors_give_tensors(denoiser, halves, volume, dtype):
    given = torch.tensor(halves, dtype=dtype, device=BACKEND, requires_grad=True)
    result = denoiser.apply(given)
    assert (result.device, result.requires_grad) == (given.device, False)
    assert result.dtype == (torch.float16 if dtype == torch.float16 else torch.float32)
    assert result.denoising.denoised
    assert error(result.float().cpu().numpy(), volume) < 0.005
    assert torch.equal(given, torch.tensor(halves, dtype=dtype, device=BACKEND))


def test_the_half_precision_of_a_card_changes_little(denoiser, halves, volume, monkeypatch):
    monkeypatch.setitem(PRECISION, BACKEND, torch.float16 if BACKEND == "cpu" else torch.float32)
    other = denoiser.apply(halves)
    assert 0 < error(other, volume) < 0.002
    assert other.denoising.error_bound == pytest.approx(volume.denoising.error_bound, rel=0.01)


def test_training_stops_by_itself():
    noise = np.random.default_rng(1).normal(1, 1, (2, 48, 48))
    volume = halfturn.denoise(noise, device=BACKEND)
    assert volume.denoising.steps < 1500
    assert rms(volume - 1) < 0.25


def test_a_network_goes_on_learning_until_the_noise_changes(halves):
    denoiser, steps = halfturn.Denoiser(device=BACKEND), []
    for given in (halves[:, 0], halves[:, 1], 3 * halves[:, 1], 3 * halves[:, :2]):
        denoiser.train(given, max_steps=10, more_steps=3)
        steps.append(denoiser.steps)
    assert steps == [10, 13, 10, 10]


def test_where_it_would_do_harm_it_says_so_and_gives_the_plain_volume(denoiser, halves, caplog):
    random = np.random.default_rng(1)
    grainy = halves.mean(0) + random.normal(0, FOAM.attenuation / 50, halves.shape).astype("f4")
    with caplog.at_level(logging.WARNING, "halfturn"):
        volume = denoiser.apply(grainy)
    assert not volume.denoising.denoised
    assert volume.denoising.error > volume.denoising.noise
    assert "not denoised" in caplog.text
    np.testing.assert_allclose(volume, grainy.mean(0), atol=1e-8)


@pytest.mark.parametrize(("fill", "reason"), [(0, "too few"), (np.nan, "too few"), (1, "the same")])
def test_halves_with_nothing_to_learn_from_come_back_plain(fill, reason):
    volume = halfturn.denoise(np.full((2, 3, 64, 64), fill, "float32"), **BRIEF)
    assert not volume.denoising.denoised
    assert reason in str(volume.denoising)
    np.testing.assert_array_equal(volume, np.full((3, 64, 64), fill))


def test_streaks_without_noise_are_not_taken_for_a_sure_gain():
    scan = disc_scan(1, 128, range(0, 180, 3))
    arrays = scan.projections, scan.flats, scan.darks, scan.angles
    volume = halfturn.denoise(*arrays, rotation_axis="middle", **OPTIONS, max_steps=200)
    assert "more than noise" in volume.denoising.doubts[0]
    assert volume.denoising.doubts[0] in volume.provenance.doubts


@pytest.mark.parametrize("case", ["axis found", "no angles", "shuffled", "tensors"])
def test_projections_are_split_after_the_scan_has_been_judged(case):
    scan = noisy_discs(rows=2, axis=33.25)
    views, angles, options = scan.projections, scan.angles, {**OPTIONS, "pixel_size": 10}
    if case == "no angles":
        angles = None
    elif case == "shuffled":  # Every other view would be one quarter-turn.
        order = np.arange(90).reshape(2, 45).T.ravel()
        views, angles = views[order], angles[order]
    elif case == "tensors":
        views = torch.tensor(views.astype("int32"))
    plain = halfturn.reconstruct(views, scan.flats, scan.darks, angles, **options)
    volume = halfturn.denoise(views, scan.flats, scan.darks, angles, **options, **BRIEF)

    assert type(volume) is type(plain)
    made = volume.provenance
    assert (volume.units, made.views, made.doubts) == ("1/mm", 90, ())
    assert (made.method, made.steps) == (plain.provenance.method, ("noise2inverse",))
    assert made.rotation_axis == plain.provenance.rotation_axis == pytest.approx(33.25, abs=0.3)
    clean = disc_scan(2, 64, scan.angles, 33.25, dtype="uint8")
    arrays = clean.projections, clean.flats, clean.darks, clean.angles
    truth = halfturn.reconstruct(*arrays, rotation_axis=made.rotation_axis, **options)
    assert error(np.asarray(volume), truth) < 0.7 * error(np.asarray(plain), truth)


def test_vectors_are_split_with_their_views():
    rig, angles = Circle(source_to_axis=12, axis_to_detector=9), np.arange(0, 360, 3.0)
    scan = rig.scan(angles)
    noisy = scan.projections + np.random.default_rng(1).normal(0, 0.05, scan.projections.shape)
    options = {"geometry": "vector", "vectors": rig.vectors(angles), "voxel_size": 50, **OPTIONS}
    truth, plain = (
        halfturn.reconstruct(views, scan.flats, scan.darks, **options)
        for views in (scan.projections, noisy)
    )
    volume = halfturn.denoise(noisy, scan.flats, scan.darks, **options, **BRIEF)
    assert volume.provenance.doubts == ()
    assert error(volume, truth) < 0.7 * error(plain, truth)


@pytest.mark.parametrize("binning", [0, 1])
@pytest.mark.parametrize("given", ["heights", "rise_per_turn"])
def test_a_tall_samples_halves_show_the_same_slices(given, binning):
    angles = np.arange(0, 1080, 2.0)
    heights = helix(angles, 24.5)
    scan = tall_scan(angles, heights)
    arrays = scan.projections, scan.flats, scan.darks, angles
    options = {given: heights if given == "heights" else 24.5, "binning": binning, **OPTIONS}
    plain = halfturn.reconstruct(*arrays, **options)
    volume = halfturn.denoise(*arrays, **options, **BRIEF)
    skipped = (volume.provenance.first_slice - plain.provenance.first_slice) >> binning
    assert len(volume) >= len(plain) - 2
    assert error(volume, plain[skipped : skipped + len(volume)]) < 0.02
    assert not any("halves differs" in doubt for doubt in volume.provenance.doubts)
    assert worst_error(volume, volume.provenance.first_slice, 2**binning) < 0.03


def test_a_tall_file_takes_a_rise_and_refuses_its_own_heights(tmp_path):
    angles = np.arange(0, 1080, 2.0)
    heights = helix(angles, -24.5)
    path, output = write_scan(tmp_path / "scan.h5", tall_scan(angles, heights)), tmp_path / "v.h5"
    halfturn.denoise(path, rise_per_turn=-24.5, output=output, **OPTIONS, **BRIEF)
    with h5py.File(output) as file:
        data = file["exchange/data"]
        assert worst_error(data[...], data.attrs["first_slice"]) < 0.03

    with h5py.File(path, "a") as file:
        file["exchange/height"] = heights
    with pytest.raises(halfturn.InvalidArgumentError, match="own heights need the scan as arrays"):
        halfturn.denoise(path, **OPTIONS, **BRIEF)


def write_scan(path, scan, angles=True):
    with h5py.File(path, "w") as file:
        file["exchange/data"] = scan.projections
        file["exchange/data_white"], file["exchange/data_dark"] = scan.flats, scan.darks
        if angles:
            file["exchange/theta"] = scan.angles
    return path


def test_a_file_gives_what_its_arrays_do_and_its_output_is_marked(tmp_path):
    scan, output = noisy_discs(rows=2, axis=33.25), tmp_path / "volume.h5"
    path = write_scan(tmp_path / "scan.h5", dataclasses.replace(scan, angles=2 * scan.angles))
    options = {"pixel_size": 10, "circle_mask": False, **OPTIONS, **BRIEF}
    volume = halfturn.denoise(path, reading=["--angle-step", 2], output=output, **options)
    expected = halfturn.denoise(scan.projections, scan.flats, scan.darks, scan.angles, **options)
    assert error(volume, expected) < 1e-3
    assert (volume.provenance.views, volume.provenance.last_angle) == (90, 178)

    with h5py.File(output) as file:
        data = file["exchange/data"]
        assert np.array_equal(data, volume)
        assert (data.attrs["denoised"], data.attrs["units"]) == ("noise2inverse", "1/mm")
        assert data.attrs["steps"] == "noise2inverse"
        assert data.attrs["denoising_noise"] == volume.denoising.noise
    with pytest.raises(halfturn.AlreadyExistsError):
        halfturn.denoise(path, output=output)
    assert sorted(tmp_path.iterdir()) == [path, output]


def test_a_file_without_angles_is_taken_as_recon_takes_it(tmp_path):
    path = write_scan(tmp_path / "scan.h5", noisy_discs(angles=range(0, 360, 2)), angles=False)
    run("recon", path, "--output", tmp_path / "plain.h5", "--backend", BACKEND)
    volume = halfturn.denoise(path, **OPTIONS, **BRIEF)
    with h5py.File(tmp_path / "plain.h5") as file:
        plain = file["exchange/data"]
        assert volume.provenance.last_angle == plain.attrs["last_angle"] > 350
        assert volume.provenance.doubts == ()
        assert rms(volume - plain) < 1.2 * volume.denoising.noise


def test_a_plain_result_is_not_marked_as_denoised(tmp_path):
    halfturn.denoise(np.ones((2, 64, 64)), output=tmp_path / "volume.h5")
    with h5py.File(tmp_path / "volume.h5") as file:
        assert file["exchange/data"].attrs["denoised"] == "no"
        assert "the same" in file["exchange/data"].attrs["doubts"]


SOME = np.ones((2, 64, 64))


@pytest.mark.parametrize(
    ("scan", "options", "message"),
    [
        (np.ones((3, 64, 64)), {}, "cannot be split"),
        (np.ones((2, 0, 64, 64)), {}, "must be .2..slice"),
        (np.ones((2, 64, 20)), {}, "at least 32"),
        ((SOME, SOME[:1]), {}, "alike"),
        (SOME.astype("uint8"), {}, "floats"),
        (None, {}, "cannot be used"),
        (SOME, {"max_steps": 0}, "max_steps"),
        (SOME, {"seed": -1}, "seed"),
        (SOME, {"device": "abacus"}, "device must be"),
        (SOME, {"device": "cuda:99"}, "no such card"),
        (SOME, {"output": "volume.tif"}, "an .h5 file"),
        (SOME, {"output": "absent/volume.h5"}, "a folder"),
        (SOME, {"reading": ["--entry", "a"]}, "for files"),
        (SOME, {"fbp_filter": "hann"}, "halves"),
        ("scan.h5", {"angles": [0, 90]}, "its own"),
        ("scan.h5", {"fbp_filter": "blunt"}, "recon failed.*blunt"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, scan, options, message):
    monkeypatch.chdir(tmp_path)
    write_scan("scan.h5", noisy_discs())
    with pytest.raises(halfturn.InvalidArgumentError, match=message):
        halfturn.denoise(scan, **options)


def test_a_network_must_be_trained_for_its_halves(denoiser, halves):
    with pytest.raises(halfturn.NotReadyError, match="train"):
        halfturn.Denoiser().apply(halves)
    with pytest.raises(halfturn.InvalidArgumentError, match="8 slices at a time"):
        denoiser.apply(halves[:, :2])


@pytest.mark.skipif(not gel.FOLDER.is_dir(), reason="no real scans: set HALFTURN_TEST_DATA")
@pytest.mark.parametrize("time", gel.DENSE)
def test_the_gel_comes_closer_to_its_dense_scans(time):
    (plain,) = halfturn.reconstruct(*gel.scan(time), **gel.OPTIONS)
    settings = {"slice_size": 256, "rotation_axis": gel.SETTINGS["rotation_axis"], **OPTIONS}
    (image,) = halfturn.denoise(
        gel.FOLDER / "data_72.nxs", reading=["--time-index", time], max_steps=300, **settings
    )
    print(f"scan {time}: from {gel.error(plain, time):.3f} to {gel.error(image, time):.3f}")
    assert gel.error(image, time) < 0.6 * gel.error(plain, time)
    middle = np.s_[100:156, 100:156]
    assert image[middle].mean() == pytest.approx(gel.dense(time)[middle].mean(), rel=0.03)
