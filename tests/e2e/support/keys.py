"""Tokens, certificates from the `openssl` program, and CURVE keys from pyzmq."""

import ssl
import subprocess
from pathlib import Path

import grpc
import zmq.auth

CONTROL, READ = "control-0123456789abcdef", "read-0123456789abcdef"


class Keys:
    """The CA `ca` vouches for `daemon` and `alice`, and `other-ca` for `outsider`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.tokens = self.folder / "tokens"
        self.tokens.write_bytes(
            f"# Beamline\r\ncontrol staff {CONTROL}\r\nread wall {READ}".encode()
        )
        for authority, names in (("ca", ("daemon", "alice")), ("other-ca", ("outsider",))):
            self._certificate(authority)
            for name in names:
                self._certificate(
                    name,
                    *("-CA", self.cert(authority), "-CAkey", self.key(authority)),
                    *("-addext", "basicConstraints=CA:FALSE"),
                    *("-addext", "subjectAltName=IP:127.0.0.1"),
                )
        for name in ("detector", "receiver", "stranger"):
            zmq.auth.create_certificates(self.folder, name)

    def _certificate(self, name, *words):
        command = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", self.key(name), "-out", self.cert(name), *words]
        subprocess.run(command, check=True, capture_output=True)

    def cert(self, name):
        return self.folder / f"{name}.crt"

    def key(self, name):
        return self.folder / f"{name}.pem"

    def tls_flags(self, mutual=False):
        flags = ["--tls-cert", self.cert("daemon"), "--tls-key", self.key("daemon")]
        return [*flags, "--tls-client-ca", self.cert("ca")] if mutual else flags

    def curve_flags(self, own, *peers):
        public = [self.folder / f"{peer}.key" for peer in peers]
        return ["--curve-key", self.folder / f"{own}.key_secret", "--curve-peer", *public]

    def curve_pair(self, name):
        return zmq.auth.load_certificate(self.folder / f"{name}.key_secret")

    def channel(self, address, name=None):
        own = [self.key(name).read_bytes(), self.cert(name).read_bytes()] if name else []
        credentials = grpc.ssl_channel_credentials(self.cert("ca").read_bytes(), *own)
        return grpc.secure_channel(address, credentials, [("grpc.enable_retries", 0)])

    def context(self, name=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.cert("ca"))
        if name:
            context.load_cert_chain(self.cert(name), self.key(name))
        return context
