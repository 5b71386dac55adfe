"""Recordings, read by h5py and by `halfturn recon`."""

import json
import os
import resource
import signal

import h5py
import numpy as np
import pytest
from support.detector import disc_scan
from support.program import eventually, run
from support.reference import error
from support.steering import first_change, picture, stream_with_ball


def recordings(daemon):
    return json.loads(daemon.cli("record", "list", "--json").stdout)["recordings"]


def ended(daemon):
    """The one recording, once it has ended."""
    return eventually(lambda: [r for r in recordings(daemon) if r["state"] != "recording"])[0]


def recon(path, *flags):
    output = path.parent / f"volume{len(list(path.parent.iterdir()))}.hdf"
    run("recon", path, "--output", output, "--backend", "cpu", *flags)
    with h5py.File(output) as file:
        return file["exchange/data"][:]


def test_a_recording_from_the_past_gives_the_live_picture_again(lab, scan):
    daemon = lab.serve("--data-dir", lab.folder)
    daemon.feed(scan)
    daemon.cli("set", "--rotation-axis", 62.25, "--fbp-filter", "hann", "--pixel-size", 3)
    path = lab.folder / "past.h5"
    assert str(path) in daemon.cli("record", "start", "past", "--before", 600).stdout
    assert "180 projections" in daemon.cli("record", "stop").stdout

    with h5py.File(path) as file:
        assert np.array_equal(file["exchange/data"], scan.projections)
        assert np.array_equal(file["exchange/data_dark"], scan.darks)
        assert np.array_equal(file["exchange/data_white"], scan.flats)
        assert np.array_equal(file["exchange/theta"], scan.angles)
        assert np.array_equal(file["exchange/frame_number"], range(180))
        assert dict(file["process/halfturn"].attrs).items() >= {
            ("recording_version", 1),
            ("complete", 1),
        }
    assert error(recon(path), daemon.volume().values) < 2e-3
    assert "never overwritten" in daemon.cli_refusal("record", "start", "past", status=1)


def test_a_capture_reconstructs_to_the_pictures_in_its_event(lab):
    stream = stream_with_ball(half_turns=5, appears=3)
    daemon = lab.serve("--data-dir", lab.folder)
    daemon.cli("monitor", "add", "all", "--record", "--record-after", 0)
    daemon.detector.references(stream)
    daemon.detector.projections(stream, [i for i in range(900) if i not in (200, 201, 650)])
    event = first_change(daemon)
    assert ended(daemon)["paths"] == [event.recording]

    with h5py.File(event.recording) as file:
        numbers = file["exchange/frame_number"][:]
        assert (numbers[0], numbers[-1], len(numbers)) == (180, 719, 537)
        assert np.array_equal(file["exchange/data"], stream.projections[numbers])
        assert json.loads(file["process/halfturn/event"][()])["message"] == event.message
        spans = {name: dict(file["process/halfturn"][name].attrs) for name in ("before", "after")}
    origin = event.pictures.plane.origin
    z, row, column = int(origin.slice), int(origin.row), int(origin.column)
    for name, span in spans.items():
        flags = ("--start-proj", span["start_proj"], "--end-proj", span["end_proj"])
        volume = recon(lab.folder / event.recording, *flags)
        assert error(picture(event, name), volume[z, row : row + 64, column : column + 64]) < 3e-3


def test_frames_that_do_not_belong_together_get_files_of_their_own(lab, scan):
    daemon = lab.serve("--data-dir", lab.folder)
    daemon.cli("record", "start", "two")
    daemon.detector.projections(scan, scan=1)
    daemon.detector.references(scan, scan=1)
    daemon.settle()
    narrow = disc_scan(columns=64, dtype="uint32")
    daemon.feed(narrow, scan=2)
    daemon.detector.series("flat", narrow.flats[:3] + 1, scan=2)
    daemon.settle()
    assert daemon.process.stop() == 0

    for name, data in (("two.h5", scan), ("two_0002.h5", narrow)):
        with h5py.File(lab.folder / name) as file:
            assert np.array_equal(file["exchange/data"], data.projections)
            assert np.array_equal(file["exchange/data_white"], data.flats)
    with h5py.File(lab.folder / "two_0002.h5") as file:
        assert np.array_equal(file["exchange/data_white_post"], narrow.flats[:3] + 1)


def test_after_a_kill_the_open_file_reads_to_its_last_flush(lab, scan):
    daemon = lab.serve("--data-dir", lab.folder)
    daemon.cli("record", "start", "open")
    daemon.feed(scan)
    path = lab.folder / "open.h5"

    def flushed():
        copy = lab.folder / "copy"
        try:
            copy.write_bytes(path.read_bytes())
            with h5py.File(copy) as file:
                return len(file["exchange/theta"]) == 180
        except (OSError, KeyError):
            return False

    eventually(flushed)
    size = path.stat().st_size
    daemon.detector.projections(scan, first=180)
    eventually(lambda: path.stat().st_size > size)
    daemon.process.stop(signal.SIGKILL)

    with h5py.File(path) as file:
        count = len(file["exchange/theta"])
        assert count >= 180
        assert np.array_equal(file["exchange/data"], np.vstack([scan.projections] * 2)[:count])
        assert "complete" not in file["process/halfturn"].attrs
    assert recon(path).shape == (16, 128, 128)


def test_a_failed_write_is_shown_and_reconstruction_goes_on(lab, scan, truth):
    daemon = lab.serve("--data-dir", lab.folder)
    resource.prlimit(daemon.process.popen.pid, resource.RLIMIT_FSIZE, (700_000, 700_000))
    daemon.cli("record", "start", "full")
    daemon.feed(scan)

    recording = ended(daemon)
    assert recording["state"] == "failed"
    assert any("full.h5" in warning for warning in daemon.status().warnings)
    assert daemon.metrics()["halfturn_recording_failures_total"] == 1
    assert "limited" in daemon.cli_refusal("record", "stop", status=1)
    assert error(daemon.volume().values, truth) < 0.01
    with h5py.File(lab.folder / "full.h5") as file:
        assert 0 < recording["frames"] < 180
        assert np.array_equal(file["exchange/data"], scan.projections[: recording["frames"]])


def test_the_past_is_bounded_by_the_buffer(lab, scan):
    daemon = lab.serve("--data-dir", lab.folder, "--record-buffer", "1M")
    daemon.feed(scan)
    daemon.cli("record", "start", "tail", "--before", 600, "--after", 0)
    assert ended(daemon)["state"] == "complete"
    with h5py.File(lab.folder / "tail.h5") as file:
        count = len(file["exchange/data"])
        assert 128 <= count < 180
        assert np.array_equal(file["exchange/data"], scan.projections[-count:])


@pytest.mark.parametrize("name", ["../out", "/tmp/out", ".hidden", "a b"])
def test_names_stay_inside_the_data_folder(loaded, name):
    assert "name" in loaded.cli_refusal("record", "start", name)


def test_what_cannot_be_recorded_is_refused(lab, loaded):
    assert "no recording" in loaded.cli_refusal("record", "stop", status=1)
    assert "--data-dir" in lab.serve().cli_refusal("record", "start", status=4)


@pytest.mark.parametrize("records", [False, True])
def test_the_demo_can_record_and_keeps_its_folder_only_then(lab, records):
    ports = ("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--control", "tcp://127.0.0.1:0")
    environment = {**os.environ, "TMPDIR": str(lab.folder)}
    demo = lab.spawn("demo", "--manual", "--backend", "cpu", *ports, env=environment)
    server = ("--server", demo.expect(r"--server (\S+)\n")[1])
    if records:
        run("record", "start", "kept", *server)
        eventually(lambda: list(lab.folder.glob("halfturn-demo-*/kept.h5")))
    assert demo.stop() == 0
    assert [path.name for path in lab.folder.glob("halfturn-demo-*/*")] == ["kept.h5"] * records
    assert len(list(lab.folder.glob("halfturn-demo-*"))) == records
    assert ("What was recorded is in" in demo.output) == records
