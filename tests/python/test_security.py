"""The package against daemons that have tokens, TLS and CURVE."""

import asyncio
import contextlib
import signal

import halfturn
import pytest
from support import BACKEND, PATIENCE
from support.keys import CONTROL, READ, Keys
from support.program import Process


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    return Keys(tmp_path_factory.mktemp("keys"))


@contextlib.contextmanager
def serving(*flags):
    ports = ("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
    process = Process("serve", "--backend", BACKEND, *ports, *flags)
    try:
        yield process.expect(r"serving gRPC on (\S+) ")[1], process
    finally:
        process.stop(signal.SIGKILL)


def test_tokens_and_mutual_tls(keys, monkeypatch):
    source = ("--source", "tcp://127.0.0.1:0", "--source-bind")
    tls = {"tls_ca": keys.cert("ca"), "client_cert": keys.cert("alice")}
    tls["client_key"] = keys.key("alice")
    with serving(*source, "--tokens", keys.tokens, *keys.tls_flags(mutual=True)) as (address, _):
        with pytest.raises(halfturn.UnavailableError, match="without TLS"):
            halfturn.connect(address, token=READ)
        with pytest.raises(halfturn.UnavailableError, match="these TLS certificates"):
            halfturn.connect(address, token=READ, tls_ca=keys.cert("ca"))
        with pytest.raises(halfturn.NotAllowedError, match="needs a token"):
            halfturn.connect(address, **tls).status()
        with halfturn.connect(address, token=READ, **tls) as reader:
            assert reader.status().settings_revision == 1
            with pytest.raises(halfturn.NotAllowedError, match="may only read"):
                reader.update_settings(binning=1)

        async def control():
            async with halfturn.aio.connect(address) as client:
                await client.update_settings(binning=1)
                return await client.status()

        (keys.folder / "token").write_text(CONTROL + "\n")
        for name, value in {**tls, "token_file": keys.folder / "token"}.items():
            monkeypatch.setenv(f"HALFTURN_{name.upper()}", str(value))
        assert asyncio.run(control()).settings_revision == 2
        with halfturn.LocalDaemon(backend=BACKEND) as own:
            assert own.status().settings_revision == 1


def test_bad_credentials_are_named(keys):
    for credentials, expected in (
        ({"token": "two words"}, "one word"),
        ({"tls_ca": keys.folder / "absent"}, "absent"),
        ({"tls_ca": keys.tokens}, "not a PEM file"),
        ({"client_cert": keys.cert("alice")}, "all of"),
    ):
        with pytest.raises(halfturn.InvalidArgumentError, match=expected):
            halfturn.Client("127.0.0.1:1", **credentials)
    with pytest.raises(TypeError, match="tokn"):
        halfturn.Client("127.0.0.1:1", tokn=READ)
    with pytest.raises(halfturn.InvalidArgumentError, match="curve_peer"):
        halfturn.Publisher("tcp://127.0.0.1:0", curve_key=keys.folder / "detector.key_secret")


def test_a_publisher_with_curve_sends_only_to_its_peer(keys, scan):
    curve = {"curve_key": keys.folder / "detector.key_secret"}
    curve["curve_peer"] = keys.folder / "receiver.key"
    with halfturn.Publisher("tcp://127.0.0.1:0", timeout=PATIENCE, **curve) as publisher:
        source = ("--source", publisher.endpoint)
        with serving(*source, *keys.curve_flags("stranger", "detector")) as (_, stranger):
            stranger.expect("With CURVE")
        with serving(*source, *keys.curve_flags("receiver", "detector")) as (address, _):
            publisher.flat(scan.flats)
            with halfturn.connect(address) as client:
                client.wait_until(lambda status: status.frames.accepted == 10, PATIENCE)
