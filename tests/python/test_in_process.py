"""`reconstruct` without a daemon."""

import _thread
import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import halfturn
import numpy as np
import pytest
from support import BACKEND, ROOT
from support.detector import disc_scan
from support.reference import error, fbp
from support.rigs import Circle, sphere_errors

SAME = 1e-5 if BACKEND == "cpu" else 2e-3


def reconstruct(scan, **options):
    arrays = scan.projections, scan.flats, scan.darks, scan.angles
    return halfturn.reconstruct(*arrays, **{"algorithm": "linerec", "backend": BACKEND, **options})


def test_it_gives_the_true_volume_and_says_what_from(scan, truth):
    volume = reconstruct(scan, pixel_size=2, rotation_axis=63.5, fbp_filter=None)
    assert error(volume, truth / 0.002) < 2e-3
    made = volume.provenance
    assert (volume.units, volume.box.shape, made.voxel_size) == ("1/mm", (16, 128, 128), 2)
    assert (made.views, made.darks, made.flats, made.method) == (180, 10, 10, "linerec")
    assert (made.last_angle, made.coverage) == (179, pytest.approx(1))
    assert made.settings["fbp_filter"] == "shepp"


def test_a_result_or_a_view_of_it_outlasts_later_calls(scan, truth):
    def made(row):
        return reconstruct(scan, rotation_axis=63.5, fbp_filter=None, start_row=row, end_row=16)

    kept = {row: made(row)[0, 5:] for row in (15, 9, 3)}
    for row in (12, 6, 0):
        made(row)[:] = 0
        del kept[row + 3]
        kept[row] = made(row)[0, 5:]
        made(1)[:] = 0
        if row == 6:
            halfturn.release_memory()
        assert all(error(part, truth[at, 5:]) < 2e-3 for at, part in kept.items())


def test_coefficients_may_be_numbers_or_a_file(scan, daemon, tmp_path):
    numbers = [60, 7.5, 1, 0, -4e-6]
    text = "xcenter = 60\nycenter = 7.5\nfactor0 = 1\nfactor1 = 0\nfactor2 = -4e-6\n"
    (path := tmp_path / "lens.txt").write_text(text, "utf-16")
    for given in (numbers, np.array(numbers), path, str(path), "60,7.5,1,0,-4e-6"):
        used = reconstruct(scan, distortion=given, beam_hardening=(1, 0.25), end_row=1)
        assert used.provenance.settings["distortion"] == "60,7.5,1,0,-4e-06"
        assert used.provenance.settings["beam_hardening"] == "1,0.25"
        assert daemon.check_settings(distortion=given)["distortion"] == "60,7.5,1,0,-4e-06"
    with pytest.raises(halfturn.InvalidArgumentError, match="absent"):
        reconstruct(scan, distortion=tmp_path / "absent.txt")


def test_it_equals_a_daemon_under_every_kind_of_correction(scan):
    settings = {"dezinger": 3, "air_columns": 4, "remove_stripe_method": "fw", "binning": 1}
    settings |= {"rotate_proj_angle": 1, "beam_hardening": "1,0.2", "rotation_axis": 63.5}
    here = reconstruct(scan, **settings)
    with halfturn.LocalDaemon(backend=BACKEND) as daemon:
        there = reconstruct(scan, daemon=daemon, backend="auto", **settings)
    assert error(here, there) < 10 * SAME
    assert here.provenance.settings.keys() == there.provenance.settings.keys()


LAYOUTS = {
    "sinograms first": lambda a: np.ascontiguousarray(a.transpose(1, 0, 2)).transpose(1, 0, 2),
    "fortran": np.asfortranarray,
    "backwards": lambda a: a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "every other": lambda a: a.repeat(2, axis=2)[..., ::2],
    "big-endian": lambda a: a.astype(">u2"),
    "unaligned": lambda a: np.frombuffer(b"." + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "lists": lambda a: a.tolist(),
    **{
        name: (lambda a, name=name: a.astype(name)) for name in ("i2", "i4", "u4", "u8", "f4", "f8")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_strides_and_types_make_no_difference(layout):
    scan = disc_scan(3, 48, range(0, 180, 3), references=2)
    expected = reconstruct(scan, rotation_axis=23.5)
    scan.projections, scan.flats = map(LAYOUTS[layout], (scan.projections, scan.flats))
    assert error(reconstruct(scan, rotation_axis=23.5), expected) < SAME


def test_the_caller_s_arrays_are_only_read():
    scan = disc_scan(2, 48, dtype="float32")
    before = scan.projections.copy()
    scan.projections.flags.writeable = False
    reconstruct(scan, dezinger=3, remove_stripe_method="vo-all")
    assert np.array_equal(scan.projections, before)


def test_what_is_not_given_is_decided_from_the_data(caplog):
    caplog.set_level(logging.INFO, "halfturn")
    for angles in range(180), range(0, 360, 2):
        scan = disc_scan(2, angles=angles, axis=59.25)
        transmission = (scan.projections - 100.0) / 9900
        for values in transmission, -np.log(transmission):
            volume = halfturn.reconstruct(values, algorithm="linerec", backend=BACKEND)
            assert volume.provenance.rotation_axis == pytest.approx(59.25, abs=0.15)
            assert error(volume, fbp(scan, axis=volume.provenance.rotation_axis)) < 0.01
    assert "attenuation already" in caplog.text
    offset = reconstruct(disc_scan(2, angles=range(0, 360, 2), axis=20))
    assert offset.provenance.settings["file_type"] == "double_fov"
    assert offset.shape[1] > 200
    with pytest.raises(halfturn.NotReadyError, match="Give rotation_axis"):
        halfturn.reconstruct(np.ones((180, 4, 64)), rotation_axis="auto", backend=BACKEND)


def test_bad_frames_and_pixels_are_left_out(truth):
    scan = disc_scan()
    scan.projections[40] = scan.darks[0]
    scan.projections[:, :, 40] = scan.darks[0, :, 41] = 65535
    scan.flats = scan.flats.mean(axis=0)
    volume = reconstruct(scan)
    assert (volume.provenance.views, volume.provenance.views_left_out) == (180, 1)
    assert error(volume, truth) < 0.02


@pytest.mark.parametrize("algorithm", ["fourierrec", "lprec", "cgls"])
def test_a_second_call_keeps_nothing_of_the_first_scan(algorithm):
    first, second = disc_scan(3, 64), disc_scan(3, 64)
    second.projections = second.projections[:, ::-1, ::-1]
    options = {"algorithm": algorithm, "rotation_axis": 31.5}
    halfturn.release_memory()
    expected = reconstruct(second, **options)
    assert error(reconstruct(first, **options), expected) > 0.5
    assert error(reconstruct(second, **options), expected) < SAME


def test_a_cone_beam_gives_true_values():
    rig = Circle(source_to_axis=20, axis_to_detector=10)
    volume = reconstruct(rig.scan(range(0, 360, 2)), **rig.settings(), dtype="float16")
    assert volume.dtype == np.float16
    assert sphere_errors(volume.astype(float))[0] < 0.03


def test_arrays_larger_than_the_device_go_through_in_bands():
    scan = disc_scan(200, 128, references=1)
    budget = 6 << 20
    assert scan.projections.nbytes > budget
    options = {"rotation_axis": 63.5, "dezinger": 3}
    banded = reconstruct(scan, memory_budget=budget, **options)
    assert error(banded, reconstruct(scan, **options)) < SAME
    with pytest.raises(halfturn.ResourceExhaustedError, match="memory budget"):
        reconstruct(scan, memory_budget=200_000, **options)


def test_threads_may_call_it_at_once():
    scans = [disc_scan(2, columns) for columns in (48, 64, 80, 64)]
    with ThreadPoolExecutor(4) as pool:
        volumes = pool.map(lambda scan: reconstruct(scan, rotation_axis=scan.axis), scans)
    for scan, volume in zip(scans, volumes, strict=True):
        assert error(volume, fbp(scan)) < 2e-3


def test_python_runs_meanwhile_and_ctrl_c_stops_it(scan, truth):
    def interrupt(share):
        if share > 0:
            _thread.interrupt_main()

    # It would take hours, and the call returns only once its work has ended.
    with pytest.raises(KeyboardInterrupt):
        reconstruct(disc_scan(512, 256), algorithm="sirt", iterations=10000, progress=interrupt)
    assert error(reconstruct(scan), truth) < 0.01


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"angles": np.radians(np.arange(180))}, "degrees"),
        ({"angles": np.arange(179)}, "179 angles for 180"),
        ({"angles": np.full(180, np.nan)}, "angles must be finite"),
        ({"angles": "all"}, "angles must be finite"),
        ({"flats": np.ones((16, 127))}, r"flats are \(16, 127\)"),
        ({"darks": np.ones(128)}, "darks must be"),
        ({"darks": np.ones((0, 16, 128))}, "darks must be"),
        ({"projections": np.ones((180, 128))}, "sinogram"),
        ({"projections": np.ones((180, 0, 128))}, "projections must be"),
        ({"projections": np.ones((180, 2, 8), complex)}, "projections cannot be used"),
        ({"projections": [[["a"]]]}, "projections cannot be used"),
        ({"projections": None}, "projections cannot be used"),
        ({"rotation_axis": 500}, "rotation-axis is 500"),
        ({"rotation_axis": float("nan")}, "rotation_axis cannot be"),
        ({"binning": True}, "binning takes"),
        ({"binning": object()}, "binning cannot be"),
        ({"fbp_filtre": "hann"}, "fbp-filter"),
        ({"fw_sigma": 2}, "no effect"),
        ({"window_span": 90}, "window_span concerns a stream"),
        ({"algorithm": "sirt", "reconstruction_algorithm": "cgls"}, "give either"),
        ({"backend": "tpu"}, "backend must be"),
        ({"memory_budget": "1G"}, "memory_budget"),
    ],
)
def test_bad_input_is_named(scan, change, words):
    with pytest.raises(halfturn.InvalidArgumentError, match=words):
        halfturn.reconstruct(**{"projections": scan.projections, "backend": BACKEND, **change})


@pytest.mark.parametrize("variable", ["HALFTURN_PROGRAM", "HALFTURN_LIBRARY"])
def test_without_the_library_there_is_one_clear_error(variable, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", "import halfturn; halfturn.reconstruct([[[1]]])"],
        cwd=ROOT / "clients/python/src",
        env={**os.environ, variable: str(tmp_path / "absent")},
        capture_output=True,
        text=True,
    )
    assert done.stderr.count("Traceback") == 1
    assert "NotFoundError: libhalfturn.so cannot be loaded" in done.stderr
