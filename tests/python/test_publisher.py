"""What the publisher sends, as plain pyzmq receives it."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import halfturn
import numpy as np
import pytest
import zmq
from support import PATIENCE, ROOT

ANY_PORT = "tcp://127.0.0.1:0"
FRAME = np.arange(6, dtype="u2").reshape(2, 3)


@pytest.fixture
def receiver():
    context = zmq.Context()

    def make(kind):
        socket = context.socket(kind)
        socket.rcvtimeo = PATIENCE * 1000
        if kind == zmq.SUB:
            socket.subscribe(b"")
        return socket

    yield make
    context.destroy(linger=0)


def receive(socket):
    header, *pixels = socket.recv_multipart()
    return json.loads(header), b"".join(pixels)


@pytest.mark.parametrize("bind", [True, False])
@pytest.mark.parametrize(("name", "kind"), [("pub", zmq.SUB), ("push", zmq.PULL)])
def test_frames_are_labelled_and_numbered_and_the_first_is_not_lost(receiver, name, kind, bind):
    socket = receiver(kind)
    if not bind:
        socket.bind(ANY_PORT)
    endpoint = ANY_PORT if bind else socket.last_endpoint.decode()
    with (
        halfturn.Publisher(endpoint, socket=name, bind=bind) as publisher,
        ThreadPoolExecutor() as pool,
    ):
        if bind:
            socket.connect(publisher.endpoint)
        received = pool.submit(lambda: [receive(socket) for _ in range(9)])
        scan = publisher.scan
        publisher.dark([FRAME, FRAME])
        publisher.flat(FRAME)
        publisher.projection([FRAME, FRAME], [0, 0.5])
        publisher.projection(FRAME, np.float32(2), number=np.uint64(2**63))
        publisher.dark(FRAME)
        publisher.end_scan()
        publisher.projection(FRAME)

    assert publisher.scan > scan
    common = {"htype": "array-1.0", "shape": [2, 3], "type": "uint16"}
    assert [header for header, _ in received.result()] == [
        {**common, "frame_type": "dark", "frame": 0},
        {**common, "frame_type": "dark", "frame": 1},
        {**common, "frame_type": "flat", "frame": 0},
        {**common, "frame_type": "projection", "frame": 0, "scan": scan, "angle": 0},
        {**common, "frame_type": "projection", "frame": 1, "scan": scan, "angle": 0.5},
        {**common, "frame_type": "projection", "frame": 2**63, "scan": scan, "angle": 2},
        {**common, "frame_type": "dark", "frame": 0},
        {"htype": "halfturn-end-1.0", "scan": scan, "last_frame": 2**63},
        {**common, "frame_type": "projection", "frame": 0, "scan": publisher.scan},
    ]


@pytest.mark.parametrize(
    ("given", "sent"), [("u1", "<u1"), (">u2", "<u2"), ("u4", "<u4"), ("i2", "<f4"), ("f8", "<f4")]
)
def test_any_type_and_layout_keeps_its_values_and_the_buffer_can_be_reused(receiver, given, sent):
    values = np.arange(300 * 400).reshape(300, 400) % 251
    socket = receiver(zmq.PULL)
    with halfturn.Publisher(ANY_PORT, socket="push") as publisher:
        socket.connect(publisher.endpoint)
        for order in "CF":
            buffer = values.astype(given, order=order)
            publisher.flat(buffer)
            buffer[:] = 0
            header, pixels = receive(socket)
            assert header["type"] == np.dtype(sent).name
            assert np.array_equal(np.frombuffer(pixels, sent).reshape(header["shape"]), values)


@pytest.mark.parametrize("socket", ["pub", "push"])
def test_with_no_daemon_it_says_so_unless_it_may_lose_frames(socket):
    with (
        halfturn.Publisher(ANY_PORT, socket=socket, timeout=0.01) as publisher,
        pytest.raises(TimeoutError, match=f"--source {publisher.endpoint}"),
    ):
        publisher.dark(FRAME)
    with halfturn.Publisher(ANY_PORT, socket=socket, lossless=False, timeout=None) as publisher:
        publisher.dark([FRAME] * 200)


def test_a_receiver_that_does_not_read_is_an_error_and_no_silent_loss(receiver):
    socket = receiver(zmq.SUB)
    socket.rcvhwm = 1
    frame, sent = np.zeros((256, 256), "u2"), 0
    with halfturn.Publisher(ANY_PORT, timeout=1) as publisher:
        socket.connect(publisher.endpoint)
        with pytest.raises(TimeoutError):
            for _ in range(10_000):
                publisher.projection(frame)
                sent += 1
        assert sent >= 64
        assert [receive(socket)[0]["frame"] for _ in range(sent)] == list(range(sent))


def test_closing_reports_frames_that_never_left(receiver):
    socket = receiver(zmq.PULL)
    socket.rcvhwm = 1
    publisher = halfturn.Publisher(ANY_PORT, socket="push", timeout=1)
    socket.connect(publisher.endpoint)
    publisher.dark(np.zeros((40, 1024, 1024), "u1"))
    with pytest.raises(TimeoutError, match="frames were lost"):
        publisher.close()
    with pytest.raises(halfturn.CancelledError, match="closed"):
        publisher.dark(FRAME)


def test_a_script_that_just_ends_loses_nothing(receiver):
    socket = receiver(zmq.PULL)
    socket.rcvhwm = 1
    socket.bind(ANY_PORT)
    script = f"""
import halfturn, numpy
publisher = halfturn.Publisher({socket.last_endpoint.decode()!r}, socket="push", bind=False)
publisher.dark(numpy.zeros((40, 1024, 1024), "u1"))
print(flush=True)
"""
    command, source = [sys.executable, "-c", script], ROOT / "clients/python/src"
    with subprocess.Popen(command, cwd=source, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert [receive(socket)[0]["frame"] for _ in range(40)] == list(range(40))


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda p: p.flat(np.zeros(5)), r"flats must be .* not of shape \(5,\)"),
        (lambda p: p.dark(FRAME * 1j), "real numbers"),
        (lambda p: p.projection([FRAME] * 3, [0, 1]), "2 angles for 3 projections"),
        (lambda p: p.projection(FRAME, np.nan), "finite"),
        (lambda p: p.projection(FRAME, number=-1), "from 0"),
        (lambda p: halfturn.Publisher(p.endpoint), "cannot publish on .* in use"),
    ],
)
def test_bad_input_is_named(attempt, words):
    with halfturn.Publisher(ANY_PORT) as publisher, pytest.raises(ValueError, match=words):
        attempt(publisher)
