"""Scans as beamlines write them: each reads as a clean one does, or is refused with the cause."""

import os
import struct
from dataclasses import replace

import h5py
import numpy as np
import pytest
from support.detector import disc_scan
from support.files import Recon, recon_words, stacked, write_exchange, write_nxtomo
from support.listener import frames_in, listen
from support.program import refusal
from support.reference import error

# Two bands of rows, and flats that differ from pixel to pixel and from each other.
SCAN = disc_scan(rows=70, columns=21, angles=range(0, 180, 6), references=4)
SCAN.flats += np.random.default_rng(1).integers(0, 900, SCAN.flats.shape, dtype="uint16")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    result = Recon(write_exchange(tmp_path_factory.mktemp("clean") / "scan.h5", SCAN))
    assert result.notes == ""
    return result.voxels


@pytest.fixture
def path(tmp_path):
    return write_exchange(tmp_path / "scan.h5", SCAN)


def refused(path, status=2, **options):
    line = refusal(*recon_words(path, path.parent / "volume.h5"), status=status, **options)
    assert not list(path.parent.glob("volume*"))
    assert path.name in line
    return line


def converted(change):
    stacks = ("darks", "flats", "projections")
    return replace(SCAN, **{name: change(getattr(SCAN, name)) for name in stacks})


STORAGE = {
    "contiguous": {},
    "by frame": {"chunks": (1, 70, 21)},
    "by block": {"chunks": (7, 9, 8)},
    "gzip": {"chunks": (1, 70, 21), "compression": "gzip"},
    "shuffled blocks": {"chunks": (7, 9, 8), "compression": "gzip", "shuffle": True},
    "checksums": {"chunks": (3, 70, 21), "compression": "gzip", "fletcher32": True},
    "LZF": {"chunks": (1, 70, 21), "compression": "lzf", "shuffle": True},
    "user block": {"chunks": (1, 70, 21), "file_options": {"userblock_size": 512}},
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("sinograms", [False, True])
def test_storage_and_axis_order_change_nothing(tmp_path, clean, storage, sinograms):
    scan = converted(lambda frames: frames.swapaxes(0, 1)) if sinograms else SCAN
    path = write_exchange(tmp_path / "scan.h5", scan, **STORAGE[storage])
    with h5py.File(path, "r+") as file:
        for name in ("data", "data_white", "data_dark") if sinograms else ():
            file["exchange"][name].attrs["axes"] = np.bytes_("y:theta:x")
    assert error(Recon(path).voxels, clean) < 1e-3


@pytest.mark.parametrize("dtype", [">u2", "<u4", ">f4", "<i4", ">f8"])
@pytest.mark.parametrize("storage", ["contiguous", "shuffled blocks"])
def test_pixels_of_any_type_and_byte_order_are_replayed_exactly(lab, tmp_path, dtype, storage):
    scan = converted(lambda frames: frames.astype(dtype))
    messages, _ = listen(lab, "replay", write_exchange(tmp_path / "a.h5", scan, **STORAGE[storage]))
    np.testing.assert_array_equal(frames_in(messages, "projection")[1], SCAN.projections)
    np.testing.assert_array_equal(frames_in(messages, "flat")[1], SCAN.flats)


def test_references_may_be_single_frames_of_another_type(path, clean):
    with h5py.File(path, "r+") as file:
        for name in ("exchange/data_white", "exchange/data_dark"):
            file[name + "_mean"] = file[name][()].mean(axis=0, dtype="float32")
            del file[name]
            file[name] = h5py.SoftLink("/" + name + "_mean")
    assert error(Recon(path).voxels, clean) < 1e-3


@pytest.mark.parametrize(
    ("radians", "unit", "note"),
    [(True, "rad", ""), (True, None, "taken as radians"), (False, "mm", "taken as degrees")],
)
def test_the_unit_of_angles_is_honoured_or_guessed_aloud(path, clean, radians, unit, note):
    with h5py.File(path, "r+") as file:
        del file["exchange/theta"]
        file["exchange/theta"] = np.radians(SCAN.angles) if radians else SCAN.angles
        if unit:
            file["exchange/theta"].attrs["units"] = [np.bytes_(unit)]
    result = Recon(path)
    assert error(result.voxels, clean) < 1e-3
    assert note in result.notes if note else result.notes == ""


def test_an_implausible_unit_is_doubted(path):
    with h5py.File(path, "r+") as file:
        file["exchange/theta"].attrs["units"] = "radians"
    assert "as degrees would" in Recon(path).notes
    write_exchange(path, replace(SCAN, angles=np.radians(SCAN.angles)))
    assert "as radians would" in Recon(path).notes


def test_missing_angles_come_from_a_flag_the_plan_or_an_announced_guess(path, clean):
    with h5py.File(path, "r+") as file:
        del file["exchange/theta"]
    assert "guessing 0 to 180 degrees" in Recon(path).notes
    assert error(Recon(path, "--angle-step", 6).voxels, clean) < 1e-3
    with h5py.File(path, "r+") as file:
        file["process/acquisition/rotation/rotation_step"] = "6.0"
    result = Recon(path)
    assert "planned angles" in result.notes
    assert error(result.voxels, clean) < 1e-3


def test_angles_that_do_not_match_the_frames_are_refused(path):
    write_exchange(path, replace(SCAN, angles=np.arange(33.0)))
    assert "33 angles for 30 frames" in refused(path)
    write_exchange(path, replace(SCAN, angles=np.r_[0, np.nan, 2:31]))  # NaN repeats nothing.
    assert "31 angles for 30 frames" in refused(path)


def test_a_killed_recordings_last_frames_may_lack_angles(path):
    write_exchange(path, replace(SCAN, angles=SCAN.angles[:28]))
    assert "28 angles for 30 frames" in refused(path)
    with h5py.File(path, "r+") as file:
        file.create_group("process/halfturn").attrs["recording_version"] = 1
    assert Recon(path).attributes["views"] == 28


def test_missing_references_are_announced(tmp_path):
    scan = disc_scan(rows=2, columns=41)
    path = write_exchange(tmp_path / "scan.h5", scan)
    expected = Recon(path).voxels
    with h5py.File(path, "r+") as file:
        del file["exchange/data_white"], file["exchange/data_dark"]
        file["exchange/data_white"] = np.zeros((1, 2, 41), "uint16")
        file["process/acquisition/dark_fields/dark_field_value"] = [100]
    result = Recon(path)
    assert "using 100 from" in result.notes
    assert "taking the open beam as 10000" in result.notes
    assert error(result.voxels, expected) < 1e-3


def test_unwritten_frames_and_angles_are_left_out(tmp_path):
    kept = np.setdiff1d(range(30), [4, 17])
    fewer = replace(SCAN, projections=SCAN.projections[kept], angles=SCAN.angles[kept])
    expected = Recon(write_exchange(tmp_path / "fewer.h5", fewer)).voxels
    path = write_exchange(tmp_path / "scan.h5", SCAN)
    with h5py.File(path, "r+") as file:
        del file["exchange/data"]
        data = file.create_dataset("exchange/data", (30, 70, 21), "uint16", chunks=(1, 70, 21))
        data[:4], data[5:] = SCAN.projections[:4], SCAN.projections[5:]
        file["exchange/theta"][17] = np.nan
    result = Recon(path)
    assert "1 frames that were never written" in result.notes
    assert "1 projections with no finite angle" in result.notes
    assert error(result.voxels, expected) < 1e-3


def test_nxtomo_with_flats_in_mid_scan_and_junk_around_it(tmp_path, clean):
    frames, keys, angles = stacked(SCAN)
    order = np.r_[0:6, 8:20, 6:8, 20:38]
    junk = np.zeros((2, 70, 21), "uint16")
    path = write_nxtomo(
        tmp_path / "scan.nxs",
        np.concatenate([frames[order], junk]),
        np.r_[keys[order], 3, 0].astype("float64"),
        np.r_[angles[order], 0, 90],
        entry="entry1/tomo_entry",
    )
    with h5py.File(path, "r+") as file:
        detector = file["entry1/tomo_entry/instrument/detector"]
        detector["image_key_control"] = np.r_[keys[order], 3, -1]
        detector["x_pixel_size"] = "2a1c0e5e-7a44-4a0c-9d7b-0d4f5c1b9e11"
        file["entry1/tomo_entry/sample/x_pixel_size"] = np.nan
        file["entry1/a_motor"] = h5py.ExternalLink("absent.h5", "/motor")
        file["entry1/a_loop"] = file["entry1"]
        file["entry0/definition"] = "NXstxm"
    result = Recon(path)
    assert "2 frames marked as invalid or for alignment" in result.notes
    assert result.attributes["units"] == "1/pixel"
    assert error(result.voxels, clean) < 1e-3


def test_the_files_pixel_size_applies_unless_a_flag_gives_one(tmp_path, path, clean):
    nexus = write_nxtomo(tmp_path / "scan.nxs", *stacked(SCAN))
    with h5py.File(nexus, "r+") as file:
        file["entry/instrument/detector/x_pixel_size"] = 0.002
        file["entry/instrument/detector/x_pixel_size"].attrs["units"] = "mm"
    with h5py.File(path, "r+") as file:
        file["measurement/instrument/detector/pixel_size"] = [10.0]
        file["measurement/instrument/detection_system/objective/magnification"] = "5"
    for scan in (nexus, path):
        result = Recon(scan)
        assert "pixel size, 2 um" in result.notes
        assert error(result.voxels, 500 * clean) < 1e-3
    assert error(Recon(path, "--pixel-size", 4).voxels, 250 * clean) < 1e-3


def test_a_linked_file_is_followed_or_named(tmp_path, clean):
    nexus = write_nxtomo(tmp_path / "scan.nxs", *stacked(SCAN))
    with h5py.File(nexus, "r+") as file, h5py.File(tmp_path / "camera.h5", "w") as camera:
        camera["frames"] = stacked(SCAN)[0]
        del file["entry/instrument/detector/data"]
        file["raw"] = h5py.ExternalLink(str(tmp_path / "moved/camera.h5"), "/")
        file["entry/instrument/detector/data"] = h5py.SoftLink("/raw/frames")
    assert error(Recon(nexus).voxels, clean) < 1e-3
    for name in ("camera.h5", "volume.h5"):
        (tmp_path / name).unlink()
    assert "moved/camera.h5" in refused(nexus, status=1)


def test_a_virtual_dataset_is_read_whole_or_not_at_all(tmp_path, path, clean):
    layout = h5py.VirtualLayout((30, 70, 21), "uint16")
    for part in (0, 1):
        frames = slice(15 * part, 15 * part + 15)
        with h5py.File(tmp_path / f"part{part}.h5", "w") as file:
            file.create_dataset("frames", data=SCAN.projections[frames], compression="gzip")
        layout[frames] = h5py.VirtualSource(f"part{part}.h5", "frames", (15, 70, 21))
    with h5py.File(path, "r+") as file:
        del file["exchange/data"]
        file.create_virtual_dataset("exchange/data", layout)
    assert error(Recon(path).voxels, clean) < 1e-3
    for name in ("part1.h5", "volume.h5"):
        (tmp_path / name).unlink()
    assert "part1.h5, which is missing" in refused(path, status=1)


def test_a_virtual_datasets_holes_are_never_read_as_zeros(tmp_path, path):
    fewer = replace(SCAN, projections=SCAN.projections[:28], angles=SCAN.angles[:28])
    expected = Recon(write_exchange(tmp_path / "part.h5", fewer, chunks=(1, 70, 21))).voxels
    layout = h5py.VirtualLayout((30, 70, 21), "uint16")
    layout[:28] = h5py.VirtualSource("part.h5", "exchange/data", (28, 70, 21))
    with h5py.File(path, "r+") as file:
        del file["exchange/data"]
        file.create_virtual_dataset("exchange/data", layout)
    result = Recon(path)
    assert "2 frames that were never written" in result.notes
    assert error(result.voxels, expected) < 1e-3
    (tmp_path / "volume.h5").unlink()
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file.create_dataset("exchange/data", (28, 70, 21), "uint16", chunks=(1, 70, 21))[:9] = 1
    assert "part.h5, where only 13230 were written" in refused(path, status=1)


def test_planned_angles_follow_the_frame_counter(path):
    kept = np.setdiff1d(range(30), [4, 17])
    write_exchange(path, replace(SCAN, projections=SCAN.projections[kept], angles=6.0 * kept))
    expected = Recon(path).voxels
    with h5py.File(path, "r+") as file:
        del file["exchange/theta"]
        file["exchange/theta"] = []
        file["process/acquisition/rotation/rotation_step"] = 6
        file["defaults/NDArrayUniqueId"] = np.r_[7, 8, 100 + kept]
        places = ["/exchange/data_white"] * 2 + ["/exchange/data"] * 28
        file["defaults/HDF5FrameLocation"] = np.array(places, "S256")
    result = Recon(path)
    assert "2 dropped projections" in result.notes
    assert error(result.voxels, expected) < 1e-3


def test_an_entry_is_chosen_and_its_offset_axis_heeded(tmp_path):
    scan = disc_scan(rows=2, columns=41, angles=range(0, 360, 4), axis=8)
    flags = ("--rotation-axis", 8)
    expected = Recon(write_exchange(tmp_path / "a.h5", scan), *flags, "--file-type", "double_fov")
    path = write_nxtomo(tmp_path / "scan.nx", *stacked(SCAN), entry="entry0000")
    write_nxtomo(tmp_path / "b.nx", *stacked(scan))
    with h5py.File(path, "r+") as file, h5py.File(tmp_path / "b.nx", "r+") as second:
        second["entry/instrument/detector/field_of_view"] = "Half"
        file["entry0001"] = h5py.ExternalLink("b.nx", "/entry")
    assert "--entry chooses another, such as /entry0001/" in Recon(path).notes
    result = Recon(path, "--entry", "/entry0001", *flags)
    assert "file-type, double_fov" in result.notes
    assert error(result.voxels, expected.voxels) < 1e-3


def lz4_literals(data):
    """A valid block with no matches."""
    more = len(data) - 15
    return b"\xf0" + b"\xff" * (more // 255) + bytes([more % 255]) + data


@pytest.mark.parametrize("dtype", ["uint16", "int32"])
@pytest.mark.parametrize("bitshuffle", [False, True])
def test_detectors_compressions_need_no_plugin(path, clean, bitshuffle, dtype):
    size = np.dtype(dtype).itemsize
    kind = (32008, (0, 4, size, 0, 2)) if bitshuffle else (32004, ())
    with h5py.File(path, "r+") as file:
        del file["exchange/data"]
        options = {"compression": kind[0], "compression_opts": kind[1], "chunks": (1, 70, 21)}
        data = file.create_dataset(
            "exchange/data", (30, 70, 21), dtype, allow_unknown_filter=True, **options
        )
        for index, frame in enumerate(SCAN.projections.astype(dtype)):
            block, tail = frame.tobytes(), b""
            if bitshuffle:
                elements = np.frombuffer(block, "uint8").reshape(-1, size)
                bits = np.unpackbits(elements[:1464], axis=1, bitorder="little")
                block = np.packbits(bits.T, axis=1, bitorder="little").tobytes()
                tail = elements[1464:].tobytes()
            packed = lz4_literals(block)
            header = struct.pack(">QII", frame.nbytes, len(block), len(packed))
            data.id.write_direct_chunk((index, 0, 0), header + packed + tail)
    assert error(Recon(path).voxels, clean) < 1e-3


def test_blosc_is_read_through_its_plugin(path, clean):
    if not h5py.h5z.filter_avail(32001):
        pytest.skip("HDF5 has no plugin for Blosc here")
    write_exchange(path, SCAN, compression=32001, compression_opts=(0, 0, 0, 0, 5, 1, 1))
    assert error(Recon(path).voxels, clean) < 1e-3


def test_a_missing_filter_is_named(path):
    write_exchange(path, SCAN, compression=32019, allow_unknown_filter=True)
    line = refused(
        path, status=3, env={**os.environ, "HDF5_PLUGIN_PATH": str(path.parent / "none")}
    )
    assert "32019 (JPEG)" in line
    assert "HDF5_PLUGIN_PATH" in line


def test_damage_is_named(path):
    write_exchange(path, SCAN, **STORAGE["gzip"])
    with h5py.File(path) as file:
        chunk = file["exchange/data"].id.get_chunk_info(29)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(b"damage")
    assert "(29, 0, 0) is damaged" in refused(path, status=1)
    os.truncate(path, 9000)
    assert "truncated" in refused(path, status=1)


def test_what_is_no_scan_is_named(tmp_path, path):
    assert "No such file" in refused(tmp_path / "absent.h5", status=1)
    write_exchange(path, replace(SCAN, flats=SCAN.flats[:, :5]))
    assert "flats have 5 x 21 pixels" in refused(path)
    write_exchange(path, replace(SCAN, projections=SCAN.projections[:0], angles=[]))
    assert "no projections" in refused(path)
    with h5py.File(path, "w") as file:
        file["img_tomo"] = SCAN.projections
    assert "[img_tomo]" in refused(path)
    path.write_text("angle,counts\n")
    assert "not an HDF5 file" in refused(path, status=1)


def test_real_headers_get_useful_answers(scans, tmp_path):
    def words(name):
        return recon_words(scans / "headers" / name, tmp_path / "volume.h5")

    assert "which is missing" in refusal(*words("24888.nxs"), status=1)
    assert "1 were never written" in refusal(*words("txm.h5"))
    assert "planned angles" in Recon(scans / "headers/meta_mock.h5", folder=tmp_path).notes


@pytest.mark.parametrize("swmr", [False, True])
def test_a_file_that_its_writer_still_holds_is_read(path, clean, swmr):
    options = {"libver": "v110"} if swmr else {}
    write_exchange(path, SCAN, file_options=options, chunks=(1, 70, 21))
    with h5py.File(path, "r+", **options) as file:
        if swmr:
            file.swmr_mode = True
        assert error(Recon(path).voxels, clean) < 1e-3
