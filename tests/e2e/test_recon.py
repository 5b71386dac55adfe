"""`halfturn recon`: its volumes, the files that hold them, and runs that go wrong."""

import json
import resource
import signal
from dataclasses import replace

import h5py
import numpy as np
import pytest
import tifffile
from support.detector import Scan, disc_scan
from support.files import Recon, read_tiffs, read_volume, recon_words, write_exchange
from support.program import eventually, refusal, run
from support.reference import error, fbp, save_picture

DIRECT = ("--reconstruction-algorithm", "linerec")


@pytest.fixture
def path(tmp_path, scan):
    return write_exchange(tmp_path / "scan.h5", scan)


def test_the_volume_is_an_independent_fbps(tmp_path):
    scan = disc_scan(rows=131, columns=61, angles=np.arange(100, -150, -2.5), axis=28.3)
    path = write_exchange(tmp_path / "scan.h5", scan)
    result = Recon(path, "--rotation-axis", 28.3, "--fbp-filter", "hann", *DIRECT)
    assert error(result.voxels, fbp(scan, "hann")) < 2e-3
    assert result.voxels.dtype == "float32"
    expected = {
        "halfturn_format": 1,
        "units": "1/pixel",
        "rotation_axis": 28.3,
        "fbp_filter": "hann",
        "binning": 0,
        "method": "linerec",
        "views": 100,
    }
    assert {key: result.attributes[key] for key in expected} == expected


def real_scan(scans, name):
    if name == "tooth":
        with h5py.File(path := scans / "tooth/tooth.h5") as file:
            names = ("data_dark", "data_white", "data", "theta")
            return path, Scan(*(file["exchange"][name][()] for name in names), axis=295.6)
    with h5py.File(path := scans / "diamond-pin/diamond_pin.nxs") as file:
        frames, keys = (file["entry/instrument/detector"][n][()] for n in ("data", "image_key"))
        angles = file["entry/sample/rotation_angle"][()][keys == 0]
        return path, Scan(*(frames[keys == key] for key in (2, 1, 0)), angles, axis=85.85)


@pytest.mark.parametrize("name", ["tooth", "pin"])
def test_real_scans_match_an_independent_fbp(scans, tmp_path, name):
    path, scan = real_scan(scans, name)
    voxels = Recon(path, "--rotation-axis", scan.axis, folder=tmp_path).voxels
    expected = fbp(scan)
    save_picture(f"recon_{name}", voxels[len(voxels) * 2 // 3], expected[len(voxels) * 2 // 3])
    assert error(voxels, expected) < 0.03


@pytest.mark.parametrize(
    "flags",
    [(), ("--binning", 1, "--start-row", 3, "--start-column", 5, "--rotation-axis", 60.2)],
)
def test_the_live_path_gives_the_same_volume(lab, path, flags):
    endpoint = f"ipc://{lab.folder}/frames"
    daemon = lab.daemon("--source", endpoint, *flags)
    run("replay", path, "--publish", endpoint)
    daemon.settle(200)
    assert error(Recon(path, *flags).voxels, daemon.volume().values) < 1e-3


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_hdf5_and_tiffs_hold_the_same_voxels(tmp_path, path, truth, dtype):
    flags = ("--dtype", dtype, "--pixel-size", 2.5, *DIRECT)
    run(*recon_words(path, tmp_path / "slices", *flags))
    voxels = Recon(path, *flags).voxels
    assert voxels.dtype == dtype
    assert error(voxels.astype(float), 400 * truth) < 2e-3
    np.testing.assert_array_equal(read_tiffs(tmp_path / "slices"), voxels)
    with tifffile.TiffFile(tmp_path / "slices/recon_00015.tiff") as tiff:
        assert tiff.pages[0].tags["XResolution"].value == (4000, 1)
        described = json.loads(tiff.pages[0].description)
    assert (described["units"], described["rotation_axis"]) == ("1/mm", 63.5)


@pytest.mark.parametrize(("rows", "size", "dtype"), [(7, 1031, "float32"), (1, 300, "float16")])
def test_ome_zarr_is_a_pyramid_at_true_scale(tmp_path, rows, size, dtype):
    zarr = pytest.importorskip("zarr")
    path = write_exchange(tmp_path / "scan.h5", disc_scan(rows=rows, angles=range(0, 180, 20)))
    flags = ("--dtype", dtype, "--pixel-size", 2.5, "--slice-size", size, "--circle-mask", "false")
    for _ in range(2):
        run(*recon_words(path, tmp_path / "a.zarr", *flags, *DIRECT))
    result = Recon(path, *flags, *DIRECT)
    assert list(result.attributes["element_size_um"]) == [2.5] * 3
    group = zarr.open_group(str(tmp_path / "a.zarr"), mode="r")
    assert group.attrs["halfturn"]["units"] == "1/mm"
    (pyramid,) = group.attrs["multiscales"]
    assert pyramid["axes"] == [{"name": n, "type": "space", "unit": "micrometer"} for n in "zyx"]
    np.testing.assert_array_equal(group["0"][:], result.voxels)
    for level in pyramid["datasets"]:
        voxels = group[level["path"]][:]
        scale, shift = (step[step["type"]] for step in level["coordinateTransformations"])
        factors = np.rint(np.divide(scale, 2.5)).astype(int)
        assert shift == list(1.25 * (factors - 1))
        whole = result.voxels[tuple(map(slice, factors * voxels.shape))].astype(float)
        blocks = whole.reshape(np.ravel([voxels.shape, factors], order="F"))
        assert error(voxels.astype(float), blocks.mean(axis=(1, 3, 5))) < 1e-3
    assert 128 <= voxels.shape[-1] <= 256


def test_a_range_of_projections_and_recorded_settings(tmp_path, scan):
    changed = replace(scan, projections=scan.projections[:, ::-1], angles=scan.angles + 360)
    both = replace(
        scan,
        projections=np.concatenate([scan.projections, changed.projections]),
        angles=np.r_[scan.angles, changed.angles],
    )
    path = write_exchange(tmp_path / "scan.h5", both)
    with h5py.File(path, "r+") as file:
        settings = {"fbp_filter": "hann", "window_mode": "discrete", "rotation_axis": "default"}
        file.create_group("process/halfturn/settings").attrs.update(settings)
    assert error(Recon(path, "--start-proj", 180, *DIRECT).voxels, fbp(changed, "hann")) < 2e-3
    first = Recon(path, "--end-proj", 180, "--fbp-filter", "ramp", *DIRECT)
    assert error(first.voxels, fbp(scan, "ramp")) < 2e-3
    assert "only 50%" in Recon(path, "--end-proj", 90).notes
    assert "360 projections" in refusal(*recon_words(path, tmp_path / "a.h5", "--end-proj", 361))


def test_what_cannot_work_is_refused_and_writes_nothing(tmp_path, path, scan):
    def refused(*flags, status=2):
        return refusal(*recon_words(path, tmp_path / "volume.h5", *flags), status=status)

    assert "rotation-axis" in refused("--rotation-axis", 500)
    assert "128 columns need" in refused("--memory-budget", "100K", status=1)
    assert "not replaced" in refusal(*recon_words(path, path), status=1)
    write_exchange(path, replace(scan, flats=scan.darks))
    assert "shutter" in refused(status=4)
    assert list(tmp_path.iterdir()) == [path]


def test_a_volume_is_not_taken_for_a_scan(tmp_path, path):
    Recon(path)
    assert "reconstructed volume" in refusal(*recon_words(tmp_path / "volume.h5", tmp_path / "b"))


@pytest.mark.parametrize("name", ["volume.h5", "slices"])
def test_a_failed_write_keeps_the_earlier_output(tmp_path, path, name):
    output = tmp_path / name
    run(*recon_words(path, output, "--binning", 1))
    before = sorted(tmp_path.rglob("*"))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))

    assert "too large" in refusal(*recon_words(path, output), status=1, preexec_fn=limit_files)
    assert sorted(tmp_path.rglob("*")) == before
    assert (read_tiffs(output) if output.is_dir() else read_volume(output)[0]).shape == (8, 64, 64)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("name", ["volume.h5", "slices"])
def test_an_interrupted_run_leaves_nothing_that_looks_complete(lab, tmp_path, name, number):
    path = write_exchange(tmp_path / "scan.h5", disc_scan(rows=1000, columns=16))
    process = lab.spawn(*recon_words(path, tmp_path / name, "--slice-size", 1000, *DIRECT))
    eventually(lambda: list(tmp_path.glob("*.partial")))
    status = process.stop(number)
    left = [entry.suffix for entry in tmp_path.iterdir() if entry != path]
    for entry in tmp_path.rglob("*"):  # pytest keeps its folders, and this one may be large.
        if entry.is_file():
            entry.unlink()
    assert (status, left) == ((130, []) if number == signal.SIGTERM else (-9, [".partial"]))
