"""`halfturn simulate` and `halfturn replay`, heard by pyzmq and by the daemon."""

import json
import re

import numpy as np
import pytest
import zmq
from support.daemon import discards
from support.detector import Scan
from support.files import write_exchange
from support.listener import frames_in, listen
from support.program import refusal, run
from support.reference import fbp

SMALL = ("--rows", 4, "--columns", 64, "--angle-step", 2, "--projections", 90, "--scan", 1)


@pytest.mark.parametrize(("name", "socket"), [("pub", zmq.SUB), ("push", zmq.PULL)])
def test_replay_sends_the_file_as_array_1_0(lab, tmp_path, scan, name, socket):
    path = write_exchange(tmp_path / "scan.h5", scan)
    messages, _ = listen(lab, "replay", path, "--socket", name, "--scan", 7, socket=socket)
    headers = [json.loads(parts[0]) for parts in messages]
    assert headers[0] == {"htype": "halfturn-start-1.0", "scan": 7, "projections": 180}
    assert headers[-1] == {"htype": "halfturn-end-1.0", "scan": 7, "last_frame": 179}
    assert [h["frame"] for h in headers[1:-1]] == [*range(10), *range(10), *range(180)]
    assert headers[-2] == {
        "htype": "array-1.0",
        "shape": [16, 128],
        "type": "uint16",
        "frame": 179,
        "frame_type": "projection",
        "angle": 179,
        "scan": 7,
    }
    np.testing.assert_array_equal(frames_in(messages, "dark")[1], scan.darks)
    np.testing.assert_array_equal(frames_in(messages, "projection")[1], scan.projections)


def test_a_file_can_be_replayed_again_and_over_several_sockets(lab, tmp_path, scan):
    path = write_exchange(tmp_path / "scan.h5", scan)
    endpoints = [f"ipc://{lab.folder}/{i}" for i in range(3)]
    daemon = lab.daemon("--source", *endpoints)
    for sent in (200, 400):
        run("replay", path, "--publish", *endpoints)
        status = daemon.settle(sent)
        assert (status.frames.accepted, status.frames.missing) == (sent, 0)
        provenance = daemon.slice(z=0).provenance
        assert (provenance.darks, provenance.flats, provenance.views) == (10, 10, 180)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "float32"])
def test_simulated_discs_reconstruct_where_they_are(lab, dtype):
    flags = ("--phantom", "discs", "--type", dtype, "--rotation-axis", 29.5, "--start-angle", 40)
    messages, _ = listen(lab, "simulate", *SMALL, *flags)
    headers, projections = frames_in(messages, "projection")
    references = (frames_in(messages, kind)[1] for kind in ("dark", "flat"))
    angles = np.array([header["angle"] for header in headers])
    image = fbp(Scan(*references, projections, angles, axis=29.5)).mean(axis=0)
    assert projections.dtype == dtype
    for x, y, mu in [(-0.30, 0.22, 0.6), (0.46, 0.10, 1.0), (0.08, -0.56, 1.6), (0.2, 0.7, 0)]:
        row, column = int(31.5 - 30 * y), int(31.5 + 30 * x)
        assert 30 * image[row - 1 : row + 3, column - 1 : column + 3].mean() == pytest.approx(
            mu, abs=0.1
        )


def test_each_flag_changes_the_stream_and_a_seed_repeats_it(lab):
    def stream(*flags):
        return listen(lab, "simulate", "--rows", 4, "--columns", 16, "--scan", 1, *flags)[0]

    nine_half_turns = ("--angle-step", 45, "--projections", 36)
    plain = stream(*nine_half_turns)
    assert stream(*nine_half_turns) == plain
    for flags in (
        "--seed 2",
        "--phantom still",
        "--no-noise",
        "--precompute",
        "--vignetting 0",
        "--ring-gain 0.1",
        "--zingers 0.1",
        "--dark-counts 0",
        "--flat-counts 500",
        "--darks 0",
        "--flats 1",
        "--reorder 0.5",
        "--beam-loss-every 2",
        "--new-flats-every 2",
    ):
        assert stream(*nine_half_turns, *flags.split()) != plain, flags


def test_the_daemon_counts_exactly_the_faults_that_were_made(lab):
    endpoint = f"ipc://{lab.folder}/frames"
    daemon = lab.daemon("--source", endpoint, "--source-bind", "--socket", "pull")
    faults = ("--drop", 0.05, "--duplicate", 0.05, "--reorder", 0.05, "--malformed", 0.05)
    link = ("--publish", endpoint, "--connect", "--socket", "push", "--rate", 0)
    output = run("simulate", *link, *SMALL, *faults).stdout
    counts = re.search(r"(\d+) dropped, (\d+) duplicated, \d+ reordered, (\d+) malformed", output)
    dropped, duplicated, malformed = map(int, counts.groups())
    assert min(dropped, duplicated, malformed) > 0
    daemon.settle(110 - dropped + duplicated)
    status = daemon.wait_for(lambda s: s.frames.missing == dropped + malformed)
    reasons = discards(status)
    assert reasons.pop("duplicate") == duplicated
    assert sum(reasons.values()) == malformed


def test_a_signal_ends_an_endless_simulation_and_interrupts_a_finite_one(lab):
    for projections, status in ((0, 0), (10, 130)):
        words = ("simulate", "--publish", "tcp://127.0.0.1:0", "--projections", projections)
        process = lab.spawn(*words)
        process.expect("Waiting for a receiver")
        assert process.stop() == status


def test_a_wrong_kind_of_socket_is_pointed_out(lab):
    endpoint = f"ipc://{lab.folder}/frames"
    lab.spawn("simulate", "--publish", endpoint, "--socket", "push")
    lab.daemon("--source", endpoint).process.expect("A SUB socket needs a PUB sender")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rows 0", "--rows"),
        ("--angle-step 0", "angle step"),
        ("--rotation-axis 256", "--rotation-axis"),
        ("--drop 0.6 --malformed 0.6", "add up"),
        ("--type uint8 --flat-counts 300", "do not fit uint8"),
        ("--rows 60000 --columns 60000", "over the limit"),
        ("--publish 5555", "tcp://HOST:PORT"),
    ],
)
def test_a_simulation_that_cannot_work_is_refused(flags, cause):
    assert cause in refusal("simulate", "--publish", "tcp://127.0.0.1:0", *flags.split())
