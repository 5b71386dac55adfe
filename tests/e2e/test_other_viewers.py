"""The daemon as RECASTX's server and as RECAST3D's, called as their viewers call."""

import contextlib
import struct

import grpc
import numpy as np
import pytest
import zmq
from google.protobuf.empty_pb2 import Empty
from recastx.rpc import viewer_pb2 as rpc
from recastx.rpc import viewer_pb2_grpc as stubs
from support import BACKEND, PATIENCE
from support.daemon import refused
from support.program import eventually
from support.reference import error

pytestmark = pytest.mark.skipif(BACKEND != "cpu", reason="it does not depend on the backend")

UPRIGHT = (2, 0, 0, 0, 0, 2, -1, 20.5 / 64, -1)  # Through the slices' row 43.


def level(z):
    return (2, 0, 0, 0, 2, 0, -1, -1, z / 64)


def check_upright(image, rows):
    """The detector's 16 rows fill a slab in the middle of the cube."""
    assert error(image[56:72], rows) < 1e-3
    assert not image[:55].any()
    assert not image[73:].any()


class Gui:
    def __init__(self, daemon):
        address = daemon.process.expect(r"RECASTX's GUI on (\S+)")[1]
        channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        self.control = stubs.ControlStub(channel)
        self.image = stubs.ImageprocStub(channel)
        self.transfer = stubs.ProjectionTransferStub(channel)
        self.recon = stubs.ReconstructionStub(channel)

    def start(self, angles=0, binning=1, offset=0, filter_name="shepp"):
        self.control.SetScanMode(rpc.ScanMode(mode="STATIC"))
        self.transfer.SetProjectionGeometry(rpc.ProjectionGeometry(angle_count=angles))
        self.recon.SetReconGeometry(rpc.ReconGeometry(slice_size=[0, 0], volume_size=[0, 0, 0]))
        self.image.SetDownsampling(rpc.DownsamplingParams(col=binning, row=binning))
        self.image.SetCorrection(rpc.CorrectionParams(offset=offset, minus_log=True))
        self.image.SetRampFilter(rpc.RampFilterParams(name=filter_name))
        self.transfer.SetProjection(rpc.Projection(id=0))
        self.control.StartProcessing(Empty())

    def poll(self):
        return list(self.recon.GetReconData(Empty(), timeout=PATIENCE))

    def slice(self, timestamp, orientation):
        self.recon.SetSlice(rpc.Slice(timestamp=timestamp, orientation=orientation))
        (got,) = eventually(
            lambda: [m.slice for m in self.poll() if m.slice.timestamp == timestamp]
        )
        return np.frombuffer(got.data, "<f4").reshape(got.row_count, got.col_count)


def test_recastx_gets_slices_a_volume_and_projections(lab, scan, truth):
    daemon = lab.serve("--recastx", "127.0.0.1:0")
    gui, idle = Gui(daemon), Gui(daemon)
    gui.start(angles=50, binning=2, offset=9)
    assert gui.poll() == []
    status = daemon.feed(scan)
    assert status.settings_revision == 1  # It has no control.
    assert gui.control.GetServerState(Empty()).state == rpc.ServerState.PROCESSING
    assert idle.control.GetServerState(Empty()).state == rpc.ServerState.READY
    assert idle.poll() == []

    # Detector row 0 is on top, and y goes up. "Reset" moves a slice and keeps its timestamp.
    assert error(gui.slice(5, level(4.5))[::-1], truth[3]) < 1e-3
    assert error(gui.slice(5, level(-4.5))[::-1], truth[12]) < 1e-3
    assert error(gui.slice(8, level(-4.5))[::-1], truth[12]) < 1e-3
    check_upright(gui.slice(4, UPRIGHT), truth[::-1, 43])

    gui.recon.SetVolume(rpc.Volume(required=True))
    shards = eventually(lambda: [m.volume_shard for m in gui.poll() if m.HasField("volume_shard")])
    assert [shard.pos for shard in shards] == [z * 128 * 128 for z in range(128)]
    cube = np.frombuffer(b"".join(shard.data for shard in shards), "<f4").reshape(128, 128, 128)
    assert error(cube[56:72, ::-1], truth[::-1]) < 0.05

    (preview,) = gui.transfer.GetProjectionData(Empty())
    assert (preview.id, preview.row_count, preview.col_count) == (179 % 50, 16, 128)
    assert preview.data == scan.projections[-1].tobytes()
    assert list(gui.transfer.GetProjectionData(Empty())) == []

    for numbers in ([1] * 8, [1] * 10, [np.nan] * 9):
        refused("INVALID_ARGUMENT", gui.recon.SetSlice, rpc.Slice(orientation=numbers))
    gui.control.StopProcessing(Empty())
    daemon.wait_for(lambda status: status.usage.watched_slices == 0)


def test_recastx_with_control_changes_the_settings(lab, scan):
    daemon = lab.serve("--recastx", "127.0.0.1:0", "--recastx-control")
    daemon.feed(scan)
    gui = Gui(daemon)
    gui.start(angles=360, binning=2, offset=3, filter_name="ramlak")
    settings = daemon.status().settings
    assert (settings.angle_step, settings.binning, settings.rotation_axis) == (0.5, 1, 57.5)
    assert (settings.fbp_filter, settings.window_mode) == ("ramp", "discrete")
    assert gui.slice(5, level(0)).shape == (64, 64)
    assert "power of two" in refused("INVALID_ARGUMENT", gui.start, binning=3)


class Recast3d:
    """The viewer's sockets: requests on one port, and its own packets on the next."""

    def __init__(self, scene, port=None):
        self.scene, self.context = scene, zmq.Context()
        self.requests, self.notices = self.context.socket(zmq.REP), self.context.socket(zmq.XPUB)
        self.requests.rcvtimeo = self.notices.rcvtimeo = PATIENCE * 1000
        for _ in range(20):
            self.requests.bind(f"tcp://127.0.0.1:{port or '*'}")
            self.port = int(self.requests.last_endpoint.split(b":")[-1])
            with contextlib.suppress(zmq.ZMQError):
                self.notices.bind(f"tcp://127.0.0.1:{self.port + 1}")
                return
        pytest.fail("found no two free ports in a row")

    def close(self):
        self.context.destroy(linger=0)

    def accept(self):
        assert self.requests.recv() == struct.pack("<i9si", 0x101, b"halfturn", 3)
        self.requests.send(struct.pack("<i", self.scene))
        topics = {self.notices.recv() for _ in range(3)}
        assert topics == {
            struct.pack("<Bii", 1, kind, self.scene) for kind in (0x102, 0x205, 0x206)
        }

    def publish(self, kind, layout="", *fields):
        self.notices.send(struct.pack("<ii" + layout, kind, self.scene, *fields))

    def next(self, kind):
        """What follows the scene in the next packet of this kind."""

        def take():
            packet = self.requests.recv()
            self.requests.send(struct.pack("<i", 1))
            descriptor, scene = struct.unpack_from("<ii", packet)
            assert descriptor in (0x201, 0x203, 0x207)
            assert scene == self.scene
            return descriptor == kind and packet[8:]

        return eventually(take)

    def slice(self, number, orientation):
        self.publish(0x205, "i9f", number, *orientation)
        data = self.next(0x201)
        assert struct.unpack_from("<4i", data) == (number, 128, 128, 128 * 128)
        assert data[-1] == 0
        return np.frombuffer(data[16:-1], "<f4").reshape(128, 128)


def test_recast3d_gets_a_scene_and_another_after_a_restart(lab, scan, truth):
    with contextlib.closing(Recast3d(scene=4)) as viewer:
        daemon = lab.serve("--recast3d", f"127.0.0.1:{viewer.port}")
        daemon.feed(scan)
        viewer.accept()
        assert viewer.next(0x207) == struct.pack("<i", 1)
        volume = viewer.next(0x203)
        assert struct.unpack_from("<4i", volume) == (128, 128, 128, 128**3)
        cube = np.frombuffer(volume[16:], "<f4").reshape(128, 128, 128)
        assert error(cube[56:72, ::-1], truth) < 0.05  # Here detector row 0 is at the bottom.

        viewer.publish(0x205, "i", 1)  # Cut off.
        assert error(viewer.slice(2, level(4.5))[::-1], truth[12]) < 1e-3
        viewer.publish(0x206, "i", 2)
        check_upright(viewer.slice(3, UPRIGHT), truth[:, 43])
        daemon.wait_for(lambda status: status.usage.watched_slices == 1)
        viewer.publish(0x102)
        daemon.wait_for(lambda status: status.usage.watched_slices == 0)

    with contextlib.closing(Recast3d(scene=9, port=viewer.port)) as viewer:
        viewer.accept()
        assert error(viewer.slice(0, level(-4.5))[::-1], truth[3]) < 1e-3
