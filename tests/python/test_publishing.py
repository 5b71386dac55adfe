"""Users' own layers, values and events, and what other clients see of them."""

import asyncio
import importlib.util
import os
import queue
import re
import subprocess
import sys
import urllib.request
from dataclasses import replace

import grpc
import halfturn
import numpy as np
import pytest
from beamline import COLUMNS, ROWS
from halfturn import InvalidArgumentError, NotFoundError, ResourceExhaustedError
from halfturn._connection import _request
from support import BACKEND, PATIENCE, ROOT
from support.keys import CONTROL, READ
from support.program import eventually, run

SHAPE = (ROWS, COLUMNS, COLUMNS)
NUMBERED = np.arange(np.prod(SHAPE)).reshape(SHAPE) + 1


@pytest.fixture
def line(beamline_with):
    """It has had one half-turn."""
    line = beamline_with("--rotation-axis", "middle")
    line.turn(1)
    return line


@pytest.fixture
def client(line):
    return line.client


@pytest.fixture
def volume(client):
    return client.volume(half_turn=0)


def metrics(line):
    url = line.process.expect(r"HTTP on (\S+/)")[1] + "metrics"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        rows = response.read().decode().splitlines()
    return {row.split()[0]: float(row.split()[1]) for row in rows if not row.startswith("#")}


def altered(volume, *, shape=None, **provenance):
    like = volume.view()
    like.provenance = replace(volume.provenance, **provenance)
    like.placement = replace(volume.placement, shape=shape or volume.placement.shape)
    return like


class Upload:
    """One that sends what it is told to, when it is told to."""

    def __init__(self, client, name, like):
        self._method = client._connection._method("PublishLayer")
        self._channel = grpc.insecure_channel(client.address, [("grpc.enable_http_proxy", 0)])
        self._requests = queue.Queue()
        start = self._channel.stream_unary(self._method.path)
        self.call = start.future(iter(self._requests.get, None), timeout=PATIENCE)
        place = {"placement": like.placement, "provenance": like.provenance}
        self.send(header={"name": name, "data_type": "uint8", **place})

    def send(self, **fields):
        self._requests.put(_request(self._method, fields))

    def end(self):
        """Returns the daemon's refusal."""
        self._requests.put(None)
        with self._channel:
            return "" if self.call.cancelled() else self.call.exception().details()


@pytest.mark.parametrize(
    ("voxels", "stored"),
    [
        (NUMBERED % 3 == 0, "uint8"),
        ((NUMBERED % 300).astype(">i4"), "uint16"),
        (np.asfortranarray(NUMBERED + (2**32 - 1 - NUMBERED.max())), "uint32"),
        ((NUMBERED % 1000 - 500).astype("f2")[::-1], "float16"),
        (NUMBERED / -4, "float32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_comes_back_on_each_axis(client, volume, voxels, stored):
    layer = client.publish_layer("mine", voxels, like=volume)

    assert (layer.data_type, layer.low, layer.high) == (stored, voxels.min(), voxels.max())
    assert (layer.placement, layer.provenance) == (volume.placement, volume.provenance)
    assert client.layers() == [layer]
    assert np.array_equal(client.layer_slice("mine", z=3), voxels[3])
    assert np.array_equal(client.layer_slice("mine", y=63), voxels[:, 63])
    assert np.array_equal(client.layer_slice("mine", x=0), voxels[:, :, 0])


def test_oblique_planes_take_the_nearest_label_and_interpolate_values(client, volume):
    plane = halfturn.Plane((2.2, -7.13, 5.31), (0.21, 0.93, 0.1), (0.07, -0.11, 0.97), 70, 70)
    rows, columns = np.indices((70, 70))[..., None]
    points = plane.origin + rows * plane.row_step + columns * plane.column_step
    nearest = np.floor(points + 0.5 + 1e-9).astype(int)
    inside = ((nearest >= 0) & (nearest < SHAPE)).all(-1)
    assert 0.3 < inside.mean() < 0.9

    client.publish_layer("labels", NUMBERED, like=volume)
    strides = (COLUMNS**2, COLUMNS, 1)
    assert np.array_equal(client.layer_slice("labels", plane), inside * (nearest @ strides + 1))

    client.publish_layer("ramp", NUMBERED.astype(float), like=volume)
    ramp = np.where(inside, points.clip(0, np.subtract(SHAPE, 1)) @ strides + 1, np.nan)
    np.testing.assert_allclose(client.layer_slice("ramp", plane), ramp, rtol=1e-6)

    holed = np.where(NUMBERED % 2, np.nan, NUMBERED)
    assert client.publish_layer("holed", holed, like=volume).low == 2
    np.testing.assert_array_equal(client.layer_slice("holed", z=5), holed[5])


def test_a_layer_keeps_its_place_through_box_binning_and_crop(client, volume):
    part = client.volume(np.s_[4:12, 20:40, 10:50], binning=1, half_turn=0)
    labels = np.arange(part.size).reshape(part.shape) + 1
    client.publish_layer("part", labels, like=part)
    whole = np.zeros(SHAPE, int)
    whole[4:12, 20:40, 10:50] = np.kron(labels, np.ones((2, 2, 2), int))
    assert np.array_equal(client.layer_slice("part", y=25, like=volume), whole[:, 25])

    client.update_settings(start_row=3, slice_size=48)
    cropped = client.volume(half_turn=0)
    assert np.array_equal(client.layer_slice("part", z=2, like=cropped), whole[5, 8:56, 8:56])
    assert np.array_equal(client.layer_slice("part", x=9, like=cropped), whole[3:, 8:56, 17])


def test_a_layer_and_a_slice_may_be_larger_than_a_message(client):
    client.update_settings(slice_size=768)
    volume = client.volume(np.s_[:5], half_turn=0)
    voxels = np.random.default_rng(1).random(volume.shape, "f4")
    assert voxels.nbytes > 8 << 20
    client.publish_layer("large", voxels, like=volume)
    assert np.array_equal(client.layer_slice("large", z=4), voxels[4])


def test_the_last_eight_half_turns_are_kept(line, client):
    line.turn(9)
    for volume in client.watch_volumes(start=0, count=10, halves=True):
        client.publish_layer("age", np.full(SHAPE, volume.provenance.half_turn), like=volume)
    client.publish_layer("age", np.full(SHAPE, 44), like=client.volume(half_turn=4))

    assert [layer.provenance.half_turn for layer in client.layers()] == list(range(2, 10))
    assert [client.layer_slice("age", half_turn=n)[0, 0] for n in (3, 4, None)] == [3, 44, 9]
    with pytest.raises(NotFoundError, match="no half-turn 1: it has 2, 3, 4"):
        client.layer_slice("age", half_turn=1)
    assert metrics(line)["halfturn_layer_bytes"] == 8 * np.prod(SHAPE)

    client.delete_layer("age")
    assert (client.layers(), metrics(line)["halfturn_layer_bytes"]) == ([], 0)
    with pytest.raises(NotFoundError, match="no layer"):
        client.delete_layer("age")


def test_an_upload_that_breaks_off_leaves_the_earlier_layer(line, client, volume):
    size = volume.size
    earlier = client.publish_layer("mine", np.ones(SHAPE, bool), like=volume)

    upload = Upload(client, "mine", volume)
    upload.send(data=bytes(size // 2))
    eventually(lambda: metrics(line)["halfturn_layer_bytes"] == 2 * size)
    upload.call.cancel()
    upload.end()
    eventually(lambda: metrics(line)["halfturn_layer_bytes"] == size)

    for count, refusal in ((size - 1, f"has {size - 1} of"), (size + 1, "more than")):
        upload = Upload(client, "mine", volume)
        upload.send(data=bytes(count))
        assert refusal in upload.end()
    huge = altered(volume, shape=halfturn.Extent(1 << 20, 1 << 20, 1 << 20))
    assert "that layers may have" in Upload(client, "mine", huge).end()

    assert client.layers() == [earlier]
    assert client.layer_slice("mine").all()
    assert metrics(line)["halfturn_layer_bytes"] == size


def test_names_are_limited(client, volume):
    for number in range(16):
        client.publish_layer(f"layer-{number}", volume, like=volume)
    with pytest.raises(ResourceExhaustedError, match="16 layers"):
        client.publish_layer("another", volume, like=volume)
    client.publish_layer("layer-0", volume, like=volume)

    for number in range(64):
        client.publish_value(f"value-{number}", number, like=volume)
    with pytest.raises(ResourceExhaustedError, match="64 published values"):
        client.publish_value("another", 1, like=volume)
    client.delete_value("value-0")
    client.publish_value("another", 1, like=volume)


def test_what_is_wrong_is_named(client, volume):
    def refused(argument, call, *arguments, **options):
        with pytest.raises(InvalidArgumentError, match=rf"^{argument}\b"):
            call(*arguments, **{"like": volume, **options})

    for name in ("", "<b>", 'a"}', "../up", "a\nb", "x" * 65, 7, None):
        refused("name", client.publish_layer, name, volume)
        refused("name", client.publish_value, name, 1)
        refused("name", client.raise_event, name)
    for voxels in (volume[0], None, -NUMBERED, NUMBERED << 20, NUMBERED * 1j, [[1], [1, 2]]):
        refused("voxels", client.publish_layer, "a", voxels)
    for like in (None, np.asarray(volume), volume[::-1], client.slice()):
        refused("like", client.publish_layer, "a", volume, like=like)
    refused("like", client.publish_value, "a", 1, like=np.asarray(volume))
    refused("like", client.raise_event, "a", like=altered(volume, doubts=("x" * 20000,)))
    for value in (None, "1", True, np.nan, np.inf, volume):
        refused("value", client.publish_value, "a", value)
    refused("above", client.publish_value, "a", 1, above=np.nan)
    refused("units", client.publish_value, "a", 1, units="x" * 33)
    refused("capture", client.publish_value, "a", 1, capture=halfturn.Capture())
    refused("capture", client.raise_event, "a", capture=halfturn.Capture(after=-1))
    for message in ("two\nlines", "\x1b[2J", "\x9b2J", "x" * 1001):
        refused("message", client.raise_event, "a", message)
    assert (client.layers(), client.values(), list(client.events(follow=False))) == ([], {}, [])

    client.publish_layer("a", volume, like=volume)
    refused("z", client.layer_slice, "a", z=ROWS)
    with pytest.raises(InvalidArgumentError, match=r"^limits"):
        client.add_monitor("all", limits=[halfturn.Limit("value", above=1)])


def test_other_libraries_arrays_are_brought_to_the_host(client, volume):
    class OnlyDLPack:
        def __dlpack__(self, **options):
            return NUMBERED.__dlpack__(**options)

        def __dlpack_device__(self):
            return NUMBERED.__dlpack_device__()

    class AsCuPy:
        __cuda_array_interface__ = None
        get = NUMBERED.copy

        def __array__(self, *arguments, **options):
            raise TypeError("implicit conversion is not allowed")

    for voxels in (OnlyDLPack(), AsCuPy()):
        client.publish_layer("theirs", voxels, like=volume)
        assert np.array_equal(client.layer_slice("theirs", z=2), NUMBERED[2])
        client.delete_layer("theirs")


@pytest.mark.skipif(BACKEND != "cuda", reason="needs the CUDA backend")
@pytest.mark.parametrize(("library", "options"), [("cupy", {}), ("torch", {"device": "cuda"})])
def test_a_layer_can_come_from_the_card(client, volume, library, options):
    voxels = pytest.importorskip(library).asarray(NUMBERED, **options)
    client.publish_layer("theirs", (2 * voxels).swapaxes(1, 2), like=volume)
    assert np.array_equal(client.layer_slice("theirs", z=2), 2 * NUMBERED[2].T)


def test_values_join_the_series_the_limits_and_the_metrics(line, client, volume):
    published = [0.1, 0.3, 0.1, 0.3, 0.1, 0.1, np.float32(0.5), -1]
    with client.series() as following:
        for value in published:
            client.publish_value("porosity", value, like=volume, units="µm³", above=0.2, below=0)
        samples = [following.get(PATIENCE) for _ in published]

    assert [sample.value for sample in samples] == published
    assert samples == list(client.series("porosity", follow=False))
    latest = samples[-1]
    assert (latest.monitor, latest.units, latest.half_turn) == ("porosity", "µm³", 0)
    assert latest.time == volume.provenance.last_frame_time
    assert client.values() == {"porosity": latest}
    assert metrics(line)['halfturn_published_value{name="porosity"}'] == -1
    printed = run("monitor", "series", "porosity", "--no-follow", "--server", client.address)
    assert printed.stdout.endswith("value -1 µm³\n")

    # A value that alternates about a limit fires once.
    events = list(client.events(follow=False))
    assert {(event.kind, event.monitor) for event in events} == {("threshold", "porosity")}
    above, below = halfturn.Limit("value", above=0.2), halfturn.Limit("value", below=0)
    fired = [(event.sample.value, event.limit) for event in events]
    assert fired == [(0.3, above), (0.5, above), (-1, below)]

    with pytest.raises(halfturn.AlreadyExistsError, match="published value"):
        client.add_monitor("porosity")
    client.delete_value("porosity")
    assert list(client.series(follow=False)) == []
    assert not [name for name in metrics(line) if "porosity" in name]
    client.add_monitor("porosity")
    with pytest.raises(halfturn.AlreadyExistsError, match="monitor"):
        client.publish_value("porosity", 1, like=volume)


def test_an_event_is_numbered_recorded_and_outlasts_the_daemon(line, client):
    line.turn(2)
    first, volume, last = (client.volume(half_turn=number) for number in range(3))
    span = last.provenance.first_frame_time - first.provenance.first_frame_time
    eventually(lambda: metrics(line)["halfturn_recording_history_seconds"] >= span.total_seconds())
    event = client.raise_event("percolated", like=volume, capture=halfturn.Capture(after=0))

    assert (event.number, event.kind, event.monitor) == (1, "user", "percolated")
    assert event.after == volume.provenance
    assert metrics(line)['halfturn_events_total{kind="user"}'] == 1
    (recording,) = eventually(lambda: [r for r in client.recordings() if r.state == "complete"])
    assert re.fullmatch(r"[\dT.]+Z_percolated_event1", recording.name)
    assert (recording.paths, recording.frames) == ((event.recording,), volume.provenance.views)

    line.stop()
    line.start(data_dir=True)
    assert list(client.events(follow=False)) == [event]
    with pytest.raises(halfturn.NotReadyError, match="like is from before this daemon started"):
        client.raise_event("late", like=volume)

    line.stop()
    line.start(data_dir=False)
    line.turn(1)
    with pytest.raises(halfturn.NotReadyError, match="--data-dir"):
        client.raise_event("unrecorded", like=client.slice(), capture=halfturn.Capture())


def test_asyncio_clients_at_once_get_numbers_of_their_own(client, volume):
    async def publish():
        async with halfturn.aio.connect(client.address) as daemon:
            await daemon.publish_layer("mine", NUMBERED, like=volume)
            await daemon.publish_value("mine", 2, like=volume.provenance)
            raised = (daemon.raise_event(f"e{n}", "<b>µ</b>", like=volume) for n in range(20))
            return await daemon.layer_slice("mine", z=0), await asyncio.gather(*raised)

    first, events = asyncio.run(publish())
    assert np.array_equal(first, NUMBERED[0])
    assert client.values()["mine"].value == 2
    logged = list(client.events(follow=False))
    assert sorted(events, key=lambda event: event.number) == logged
    assert [(event.number, event.message) for event in logged] == [
        (number + 1, "<b>µ</b>") for number in range(20)
    ]


def test_publishing_needs_a_token_that_controls(beamline_with, tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text(f"control staff {CONTROL}\nread wall {READ}\n")
    monkeypatch.setenv("HALFTURN_TOKEN", CONTROL)
    line = beamline_with("--tokens", tmp_path / "tokens")
    line.turn(1)
    volume = line.client.volume(half_turn=0)
    layer = line.client.publish_layer("theirs", NUMBERED, like=volume)
    line.client.publish_value("theirs", 1, like=volume)

    with halfturn.connect(line.address, token=READ) as reader:
        for attempt in (
            lambda: reader.publish_layer("mine", NUMBERED, like=volume),
            lambda: reader.publish_value("mine", 1, like=volume),
            lambda: reader.raise_event("mine", like=volume),
            lambda: reader.delete_layer("theirs"),
            lambda: reader.delete_value("theirs"),
        ):
            with pytest.raises(halfturn.NotAllowedError, match="may only read"):
                attempt()
        assert (reader.layers(), list(reader.values())) == ([layer], ["theirs"])
        assert np.array_equal(reader.layer_slice("theirs", z=0), NUMBERED[0])
        assert list(reader.events(follow=False)) == []


@pytest.mark.skipif(
    not importlib.util.find_spec("scipy"),
    reason="Debian's SciPy conflicts with Boost 1.81: see scripts/python-tools.txt",
)
def test_the_example_counts_the_pores_of_the_demo(demo):
    command = [sys.executable, ROOT / "clients/python/examples/count_pores.py"]
    environment = {**demo, "PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        halfturn.connect(demo["HALFTURN_SERVER"]) as daemon,
        daemon.events(0, kind="user") as events,
    ):
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as example:
            try:
                event = events.get(3 * PATIENCE)
            finally:
                example.kill()
        number = event.after.half_turn
        layers = {layer.provenance.half_turn: layer for layer in daemon.layers()}
        porosity = {s.half_turn: s.value for s in daemon.series("porosity", follow=False)}
        assert event.message == f"{layers[number].high:.0f} pores are empty now"
        assert layers[number].high > layers[number - 1].high >= 10

        # What is labelled is as empty as air.
        volume = daemon.volume(half_turn=number)
        labels = [
            daemon.layer_slice("pores", z=z, half_turn=number, like=volume)
            for z in range(len(volume))
        ]
        pores = np.array(labels) > 0
        assert abs(volume[pores].mean()) < 0.15 * np.percentile(volume, 75)
        # The rock is a cylinder across 85% of the volume's width.
        assert porosity[number] == pytest.approx(pores.mean() / (np.pi / 4 * 0.85**2), rel=0.05)
