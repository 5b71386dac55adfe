"""Real scans go in over ZeroMQ, and what comes out over gRPC matches an independent FBP."""

import h5py
import numpy as np
import pytest
from support.daemon import discards
from support.detector import Scan
from support.program import run
from support.reference import error, fbp, save_picture


def read_tooth(path):
    with h5py.File(path) as file:
        names = ("data_dark", "data_white", "data", "theta")
        return Scan(*(file["exchange"][name][()] for name in names), axis=295.6)


def read_pin(path):
    with h5py.File(path) as file:
        frames = file["entry/instrument/detector/data"][()]
        keys = file["entry/instrument/detector/image_key"][()]
        angles = file["entry/sample/rotation_angle"][()]
    return Scan(frames[keys == 2], frames[keys == 1], frames[keys == 0], angles[keys == 0], 85.85)


@pytest.mark.parametrize(
    ("name", "read", "z"),
    [("tooth/tooth.h5", read_tooth, 1), ("diamond-pin/diamond_pin.nxs", read_pin, 90)],
    ids=["tooth", "diamond_pin"],
)
def test_a_replayed_scan_matches_an_independent_fbp(lab, scans, name, read, z):
    path = scans / name
    scan = read(path)
    endpoint = f"ipc://{lab.folder}/frames"
    daemon = lab.daemon("--source", endpoint, "--rotation-axis", scan.axis)

    run("replay", path, "--publish", endpoint)

    status = daemon.settle(len(scan.darks) + len(scan.flats) + len(scan.projections))
    assert (discards(status), status.frames.missing) == ({}, 0)
    truth = fbp(scan)
    middle = truth.shape[1] // 2
    results = {
        "z": (daemon.slice(z=z), truth[z]),
        "y": (daemon.slice(y=middle), truth[:, middle]),
        "x": (daemon.slice(x=middle), truth[:, :, middle]),
        "volume": (daemon.volume(reconstruction_algorithm="auto"), truth),
        "fourier": (
            daemon.volume(reconstruction_algorithm="fourierrec"),
            fbp(scan, method="fourierrec"),
        ),
    }
    errors = {}
    for what, (result, expected) in results.items():
        errors[what] = error(result.values, expected)
        print(f"{path.stem} {what} by {result.provenance.method}: {errors[what]:.1e}")
        pane = z if result.values.ndim == 3 else np.s_[:]
        save_picture(f"{path.stem}_{what}", result.values[pane], expected[pane])
        assert result.header.array.units == "1/pixel"
        assert result.provenance.rotation_axis == scan.axis
    assert max(errors.values()) < 0.03
