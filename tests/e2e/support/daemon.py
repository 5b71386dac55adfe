"""A running daemon, seen through a gRPC client with default options, HTTP and the commands."""

import http.client
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from halfturn.v1 import acquisition_pb2 as acquisition
from halfturn.v1 import acquisition_pb2_grpc, reconstruction_pb2_grpc
from halfturn.v1 import common_pb2 as common
from halfturn.v1 import reconstruction_pb2 as reconstruction

from support import PATIENCE
from support.program import eventually, refusal, run

DTYPES = {
    common.DATA_TYPE_UINT8: "u1",
    common.DATA_TYPE_UINT16: "<u2",
    common.DATA_TYPE_UINT32: "<u4",
    common.DATA_TYPE_FLOAT16: "<f2",
    common.DATA_TYPE_FLOAT32: "<f4",
}


@dataclass
class Array:
    header: Any
    elements: np.ndarray

    @property
    def values(self):
        return self.header.array.offset + self.header.array.scale * self.elements.astype(float)

    @property
    def provenance(self):
        return self.header.provenance


def arrays(responses):
    """Joins a stream's responses, and yields each array as it becomes whole."""
    header, data = None, bytearray()
    for response in responses:
        if response.HasField("header"):
            assert header is None
            header = response.header
        assert len(response.data) <= 1 << 20
        data += response.data
        if header is not None:
            dtype, shape = np.dtype(DTYPES[header.array.data_type]), tuple(header.array.shape)
            if len(data) >= dtype.itemsize * np.prod(shape):
                yield Array(header, np.frombuffer(data, dtype).reshape(shape))
                header, data = None, bytearray()
    assert header is None


def only_array(responses):
    (array,) = arrays(responses)
    return array


def slice_spec(z=None, y=None, x=None, **fields):
    for axis, index in (("AXIS_Z", z), ("AXIS_Y", y), ("AXIS_X", x)):
        if index is not None:
            fields["axis_plane"] = {"axis": axis, "index": index}
    return reconstruction.SliceSpec(**fields)


def discards(status):
    """The reasons that have a count."""
    return {reason: count for reason, count in status.frames.discarded.items() if count}


def refused(code, call, *args, **kwargs):
    """The message with which a call fails. `code` is the name of a gRPC status."""
    try:
        call(*args, **kwargs)
    except grpc.RpcError as error:
        assert error.code().name == code, error.details()
        return error.details()
    raise AssertionError("the call succeeded")


class Daemon:
    def __init__(self, process, address, http_address, own_connection=False):
        self.process = process
        self.address = address
        self.http_address = http_address
        self.detector = None
        options = [("grpc.use_local_subchannel_pool", 1)] if own_connection else None
        self.channel = grpc.insecure_channel(address, options)
        self.acquisition = acquisition_pb2_grpc.AcquisitionServiceStub(self.channel)
        self.reconstruction = reconstruction_pb2_grpc.ReconstructionServiceStub(self.channel)

    def cli(self, *words, **options):
        return run(*words, "--server", self.address, **options)

    def cli_refusal(self, *words, **options):
        return refusal(*words, "--server", self.address, **options)

    def get(self, path, method="GET"):
        """The HTTP status and the body."""
        connection = http.client.HTTPConnection(self.http_address, timeout=PATIENCE)
        try:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def metrics(self):
        """Values by series, such as `name{label="value"}`."""
        lines = self.get("/metrics")[1].splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {series: float(value) for series, value in pairs}

    def status(self):
        return self.acquisition.GetStatus(acquisition.GetStatusRequest(), timeout=PATIENCE).status

    def wait_for(self, condition):
        """The first status for which `condition` holds."""
        try:
            return eventually(lambda: status if condition(status := self.status()) else None)
        except AssertionError:
            print(self.status())
            raise

    def settle(self, sent=None):
        """Waits until each of the `sent` frames (by default, the detector's) is accounted for."""
        sent = self.detector.sent if sent is None else sent
        status = self.wait_for(lambda s: s.frames.accepted + sum(discards(s).values()) >= sent)
        assert status.frames.received == status.frames.accepted + sum(discards(status).values())
        assert status.frames.received == sent
        return status

    def feed(self, data, **keys):
        """Sends a whole scan, and waits for it."""
        self.detector.scan(data, **keys)
        return self.settle()

    def update(self, mask=(), validate_only=False, **settings):
        request = acquisition.UpdateSettingsRequest(
            settings=settings, update_mask={"paths": mask}, validate_only=validate_only
        )
        return self.acquisition.UpdateSettings(request, timeout=PATIENCE)

    def slice(self, snapshot="", min_revision=0, **spec):
        request = reconstruction.ReconstructSliceRequest(
            slice=slice_spec(**spec), snapshot=snapshot, min_revision=min_revision
        )
        return only_array(self.reconstruction.ReconstructSlice(request, timeout=PATIENCE))

    def watch(self, min_revision=0, min_interval=None, **spec):
        """The call, once the watch stands. Give it to `arrays`."""
        request = reconstruction.WatchSliceRequest(
            slice=slice_spec(**spec), min_revision=min_revision, min_interval=min_interval
        )
        call = self.reconstruction.WatchSlice(request, timeout=PATIENCE)
        call.initial_metadata()
        return call

    def stream_volume(self, snapshot="", **spec):
        """By the method that slices use, unless another is named."""
        spec.setdefault("reconstruction_algorithm", "linerec")
        request = reconstruction.ReconstructVolumeRequest(volume=spec, snapshot=snapshot)
        return self.reconstruction.ReconstructVolume(request, timeout=PATIENCE)

    def volume(self, **spec):
        return only_array(self.stream_volume(**spec))
