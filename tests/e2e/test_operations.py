"""What a supervisor and a monitoring system see: health, reflection, metrics and ports."""

import socket

from support import BACKEND, PATIENCE
from support.program import refusal


def test_health_and_reflection(loaded):
    assert loaded.get("/healthz") == (200, "ok\n")
    # Debian has no stubs for these two services, so their messages are written out as bytes.
    check = loaded.channel.unary_unary("/grpc.health.v1.Health/Check")
    assert check(b"", timeout=PATIENCE) == b"\x08\x01"  # status: SERVING
    reflect = loaded.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    (services,) = reflect(iter([b"\x3a\x00"]), timeout=PATIENCE)  # list_services
    assert b"halfturn.v1.AcquisitionService" in services
    assert b"halfturn.v1.ReconstructionService" in services


def test_every_series_is_there_from_the_start_and_the_counts_balance(lab, scan):
    daemon = lab.serve()
    before = daemon.metrics()
    assert all(series.startswith("halfturn_") for series in before)
    assert before["halfturn_ready"] == before["halfturn_frames_received_total"] == 0

    watch = daemon.watch()
    daemon.detector.references(scan)
    daemon.detector.projections(scan, [0, 0, *range(3, 180)])
    daemon.settle()
    next(response for response in watch if response.header.provenance.last_frame == 179)
    daemon.wait_for(lambda _: daemon.metrics()["halfturn_slice_latency_seconds_count"] > 0)

    after = daemon.metrics()
    assert set(after) == set(before)
    assert after["halfturn_frames_received_total"] == 199
    assert after["halfturn_frames_accepted_total"] == 198
    assert after['halfturn_frames_discarded_total{reason="duplicate"}'] == 1
    assert after["halfturn_frames_missing"] == 2
    assert after["halfturn_ready"] == after["halfturn_watched_slices"] == 1


def test_http_survives_idle_and_broken_clients(loaded):
    host, port = loaded.http_address.split(":")
    with socket.create_connection((host, port)), socket.create_connection((host, port)) as broken:
        broken.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert loaded.get("/")[0] == 200
    assert loaded.get("/healthz?probe=1", "HEAD") == (200, "")
    assert loaded.get("/nothing")[0] == 404
    assert loaded.get("/metrics", "POST")[0] == 405


def test_a_port_that_is_taken_is_an_error(loaded, lab):
    serve = ("serve", "--source", f"ipc://{lab.folder}/frames", "--backend", BACKEND)
    for flag, other, taken in (
        ("--listen", "--http", loaded.address),
        ("--http", "--listen", loaded.http_address),
    ):
        message = refusal(*serve, flag, taken, other, "127.0.0.1:0", status=3)
        assert taken in message
        assert flag in message


def test_listening_beyond_loopback_must_be_asked_for(lab):
    for flag in ("--listen", "--http"):
        words = ("serve", "--source", f"ipc://{lab.folder}/frames", flag, "0.0.0.0:0")
        assert "--insecure" in refusal(*words)
