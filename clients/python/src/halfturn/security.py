"""Tokens and TLS for a daemon's API, and CURVE for its frames."""

import os
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import zmq
import zmq.auth
from zmq.utils import z85

from .errors import InvalidArgumentError

FilePath = str | os.PathLike[str]


class Credentials(TypedDict, total=False):
    """For a daemon with `--tokens` or `--tls-cert`. An empty text means none.

    What is left out comes from the environment: HALFTURN_TOKEN or the file that HALFTURN_TOKEN_FILE
    names, HALFTURN_TLS_CA, HALFTURN_CLIENT_CERT and HALFTURN_CLIENT_KEY.
    """

    token: str
    tls_ca: FilePath
    """Turns TLS on: a PEM file of the certificates that vouch for the daemon, or "system"."""
    client_cert: FilePath
    """For mutual TLS, as is `client_key`: PEM files."""
    client_key: FilePath


def _read(path: FilePath) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None


def _pem(path: FilePath) -> bytes | None:
    if not path:
        return None
    if b"-----BEGIN " not in (text := _read(path)):
        raise InvalidArgumentError(f"{path} is not a PEM file")
    return text


def read_token(given: Credentials) -> str:
    token = given.get("token", os.environ.get("HALFTURN_TOKEN", "")).strip()
    if not token and "token" not in given and (path := os.environ.get("HALFTURN_TOKEN_FILE")):
        token = _read(path).decode(errors="replace").strip()
    if not re.fullmatch("[!-~]*", token):
        raise InvalidArgumentError("a token is one word of printable ASCII")
    return token


def read_tls(given: Credentials) -> tuple[bytes | None, ...] | None:
    """The contents of the PEM files: the authority's, the key and the certificate."""
    if unknown := set(given) - set(Credentials.__annotations__):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    ca = given.get("tls_ca", os.environ.get("HALFTURN_TLS_CA", ""))
    cert = given.get("client_cert", os.environ.get("HALFTURN_CLIENT_CERT", ""))
    key = given.get("client_key", os.environ.get("HALFTURN_CLIENT_KEY", ""))
    if bool(cert) != bool(key) or (cert and not ca):
        raise InvalidArgumentError("mutual TLS needs all of tls_ca, client_cert and client_key")
    return (None if ca == "system" else _pem(ca), _pem(key), _pem(cert)) if ca else None


def _key_pair(path: FilePath) -> tuple[bytes, bytes | None]:
    try:
        return zmq.auth.load_certificate(os.fspath(path))
    except (OSError, ValueError) as error:
        raise InvalidArgumentError(f"cannot read a CURVE key from {path}: {error}") from None


def _admit(gate: "zmq.Socket[bytes]", keys: Sequence[bytes]) -> None:
    """Answers ZeroMQ's questions about peers (ZAP, its RFC 27) until the context ends."""
    try:
        while True:
            request = gate.recv_multipart()
            known = len(request) > 6 and z85.encode(request[6]) in keys  # type: ignore[no-untyped-call, unused-ignore]
            gate.send_multipart([b"1.0", request[1], b"200" if known else b"400", b"", b"", b""])
    except zmq.ContextTerminated:
        gate.close(linger=0)


def secure_with_curve(
    socket: "zmq.Socket[bytes]", bind: bool, key: FilePath | None, peers: Sequence[FilePath]
) -> None:
    """The end that binds is the server, and admits only `peers`."""
    if key is None or not peers or (len(peers) > 1 and not bind):
        raise InvalidArgumentError(
            "CURVE needs both curve_key and curve_peer: one peer, unless this end binds"
        )
    public, secret = _key_pair(key)
    if secret is None:
        raise InvalidArgumentError(f"{key} holds no secret key")
    peer_keys = [_key_pair(peer)[0] for peer in peers]
    socket.setsockopt(zmq.CURVE_SECRETKEY, secret)
    if bind:
        gate = socket.context.socket(zmq.REP)
        gate.bind("inproc://zeromq.zap.01")
        threading.Thread(target=_admit, args=(gate, peer_keys), daemon=True).start()
        socket.setsockopt(zmq.ZAP_DOMAIN, b"halfturn")
        socket.setsockopt(zmq.CURVE_SERVER, True)
    else:
        socket.setsockopt(zmq.CURVE_PUBLICKEY, public)
        socket.setsockopt(zmq.CURVE_SERVERKEY, peer_keys[0])
