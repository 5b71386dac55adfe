"""The daemon's side of systemd's protocol, heard on a socket of our own."""

import os
import socket

import pytest
from support import PATIENCE


@pytest.fixture(params=["path", "abstract"])
def manager(request, lab):
    """The socket, and the environment that names it."""
    name = str(lab.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(name if request.param == "path" else "\0" + name)
        listener.settimeout(PATIENCE)
        name = name if request.param == "path" else "@" + name
        yield listener, {**os.environ, "NOTIFY_SOCKET": name, "WATCHDOG_USEC": "2000000"}


def test_it_says_that_it_is_ready_alive_and_stopping(lab, manager, scan):
    listener, environment = manager
    daemon = lab.serve(env=environment)
    assert listener.recv(999) == b"READY=1"
    daemon.feed(scan)
    while b"STATUS=200 frames accepted, 0 discarded" not in (news := listener.recv(999)):
        assert news.startswith(b"WATCHDOG=1\n")
    assert daemon.process.stop() == 0
    while (news := listener.recv(999)) != b"STOPPING=1":
        assert news.startswith(b"WATCHDOG=1\n")


def test_another_process_s_watchdog_is_not_fed(lab, manager, scan):
    listener, environment = manager
    daemon = lab.serve(env={**environment, "WATCHDOG_PID": str(os.getpid())})
    daemon.feed(scan)
    assert daemon.process.stop() == 0
    assert [listener.recv(999), listener.recv(999)] == [b"READY=1", b"STOPPING=1"]
