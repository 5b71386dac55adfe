"""Fixtures for tests with real processes and sockets. support/__init__.py reads the environment."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile

pytest.register_assert_rewrite("support")

from support import BACKEND, DATA  # noqa: E402
from support.daemon import Daemon  # noqa: E402
from support.detector import Detector, Scan, disc_scan  # noqa: E402
from support.program import Process  # noqa: E402
from support.reference import fbp  # noqa: E402

# gRPC's default client would send even loopback calls to a proxy.
os.environ["no_grpc_proxy"] = "127.0.0.1,localhost"  # noqa: SIM112
os.environ.pop("HALFTURN_SERVER", None)


class Lab:
    """Starts processes and sockets, and winds them all up. A daemon must then stop cleanly."""

    def __init__(self, stack, quiet=False):
        self._quiet = quiet
        self._stack = stack
        # The path of an IPC socket must be short, which pytest's folders are not.
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="halfturn-")))

    def spawn(self, *words, **options):
        process = Process(*words, **options)
        self._stack.callback(process.stop, signal.SIGKILL)
        return process

    def detector(self, *args, **options):
        return self._stack.enter_context(contextlib.closing(Detector(*args, **options)))

    def daemon(self, *flags, **options):
        """`halfturn serve` on free ports. The flags must name its sources."""
        ports = ("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
        process = self.spawn("serve", *ports, "--backend", BACKEND, *flags, **options)
        addresses = process.expect(r"serving gRPC on (\S+) and HTTP on https?://(\S+)/").groups()
        daemon = Daemon(process, *addresses)
        self._stack.callback(self._wind_up, daemon)
        return daemon

    def serve(self, *flags, socket="sub", endpoints=("tcp://127.0.0.1:*",), **options):
        """A daemon that is connected to its own `detector`."""
        detector = self.detector(endpoints, socket)
        daemon = self.daemon("--source", *detector.endpoints, "--socket", socket, *flags, **options)
        daemon.detector = detector
        return daemon

    def _wind_up(self, daemon):
        daemon.channel.close()
        # A test that has ended its daemon has looked at the exit status itself.
        status = 0 if daemon.process.popen.returncode is not None else daemon.process.stop()
        if status != 0 or not self._quiet:
            print(daemon.process.output)
        assert status == 0


@pytest.fixture
def lab():
    with contextlib.ExitStack() as stack:
        yield Lab(stack)


@pytest.fixture(scope="module")
def module_lab():
    with contextlib.ExitStack() as stack:
        yield Lab(stack)


@pytest.fixture(scope="session")
def scan():
    """10 darks, 10 flats and 180 projections, each 16 x 128."""
    return disc_scan()


@pytest.fixture(scope="session")
def truth(scan):
    """What `scan` reconstructs to."""
    return fbp(scan)


@pytest.fixture(scope="module")
def loaded(module_lab, scan):
    """A daemon that holds `scan`, for tests that change nothing."""
    daemon = module_lab.serve("--data-dir", module_lab.folder / "data")
    daemon.feed(scan)
    return daemon


@pytest.fixture(scope="session")
def scans():
    """The folder of real scans."""
    if not (DATA / "scans").is_dir():
        pytest.skip(f"no real scans in {DATA}: set HALFTURN_TEST_DATA")
    return DATA / "scans"


@pytest.fixture(scope="session")
def neutron_scan(scans):
    """One row, a whole turn, and two columns that are dead for part of it."""
    counts = tifffile.imread(scans / "sarepy-neutron/sinogram_360_neutron_image.tif")[:, None]
    flat = np.full_like(counts[:1], counts[..., :30].mean(), "float32")
    return Scan(0 * flat, flat, counts.astype("float32"), np.linspace(0, 360, 459), 244.95)
