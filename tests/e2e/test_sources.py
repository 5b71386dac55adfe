"""Every kind of socket and of pixel."""

import pytest
from support.daemon import discards
from support.detector import disc_scan
from support.reference import error, fbp


@pytest.mark.parametrize("socket", ["sub", "pull"])
@pytest.mark.parametrize("transport", ["tcp", "ipc"])
@pytest.mark.parametrize("daemon_binds", [False, True])
def test_each_kind_of_socket(lab, scan, truth, socket, transport, daemon_binds):
    ipc = f"ipc://{lab.folder}/frames"
    if daemon_binds:
        endpoint = "tcp://127.0.0.1:0" if transport == "tcp" else ipc
        daemon = lab.daemon("--source", endpoint, "--source-bind", "--socket", socket)
        daemon.detector = lab.detector([daemon.status().sources[0].endpoint], socket, bind=False)
    else:
        endpoint = "tcp://127.0.0.1:*" if transport == "tcp" else ipc
        daemon = lab.serve(socket=socket, endpoints=[endpoint])

    assert daemon.feed(scan).frames.accepted == 200
    assert error(daemon.slice(z=7).values, truth[7]) < 0.01
    (source,) = daemon.wait_for(lambda status: status.sources[0].connected).sources
    assert source.messages == 200


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "uint32", "float32"])
def test_each_type_of_pixel(lab, dtype):
    scan = disc_scan(rows=3, columns=127, axis=60.25, dtype=dtype)
    daemon = lab.serve("--rotation-axis", scan.axis)
    daemon.feed(scan)

    assert error(daemon.volume().values, fbp(scan)) < 0.01


def test_several_sockets_are_merged_by_frame_number(lab, scan, truth):
    daemon = lab.serve(
        endpoints=["tcp://127.0.0.1:*", "tcp://127.0.0.1:*", f"ipc://{lab.folder}/a"]
    )
    for frame_type, frames in (("dark", scan.darks), ("flat", scan.flats)):
        daemon.detector.series(frame_type, frames)
        daemon.settle()
    daemon.detector.projections(scan)

    status = daemon.settle()
    assert (discards(status), status.frames.missing, status.frames.scans) == ({}, 0, 1)
    assert sorted(source.messages for source in status.sources) == [66, 67, 67]
    assert error(daemon.volume().values, truth) < 0.01


def test_a_sender_that_restarts_is_taken_up_again(lab, scan, truth):
    endpoint = f"ipc://{lab.folder}/frames"
    daemon = lab.serve(endpoints=[endpoint])
    daemon.detector.references(scan)
    daemon.detector.projections(scan, range(70), first=5000)
    daemon.settle()
    daemon.detector.close()
    daemon.wait_for(lambda status: status.sources[0].disconnects == 1)

    lab.detector([endpoint]).projections(scan)

    status = daemon.settle(270)
    assert (discards(status), status.frames.scans) == ({}, 2)
    assert error(daemon.volume().values, truth) < 0.01


def test_a_staging_budget_and_a_reorder_horizon_take_effect(lab, scan):
    daemon = lab.serve("--reorder-horizon", 8, "--staging-budget", "32K")
    daemon.detector.projections(scan, [*range(180), 10])

    status = daemon.settle()
    assert (status.frames.accepted, status.frames.scans) == (181, 2)
    assert status.usage.staging_buffers <= 8
