#!/usr/bin/env python3
"""Checks an installed halfturn: its demo runs, serves the viewer and makes a slice.

Usage: check_install.py [PROGRAM]
"""

import http.client
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO

PATIENCE_SECONDS = 120


def fetch(address: str, path: str) -> bytes:
    connection = http.client.HTTPConnection(address, timeout=PATIENCE_SECONDS)
    connection.request("GET", path)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        sys.exit(f"{path} gave {response.status}: {body[:200]!r}")
    return body


def read_addresses(output: IO[str]) -> tuple[str, str]:
    """The viewer's and the API's, from the demo's welcome."""
    text = ""
    for line in output:
        text += line
        if found := re.search(r"Viewer +http://(\S+)/\n.* --server (\S+)\n", text):
            return found[1], found[2]
    sys.exit(f"the demo ended:\n{text}")


def check_viewer(address: str) -> None:
    scripts = re.findall(r'<script[^>]* src="\.?(/[^"]+)"', fetch(address, "/").decode())
    if not scripts or not all(fetch(address, script) for script in scripts):
        sys.exit("this halfturn was built without its viewer")


def check_slice(program: str, address: str, folder: str) -> None:
    command = [program, "slice", "--server", address, "--output", "slice.tiff"]
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
        if time.monotonic() > deadline:
            sys.exit(done.stderr)
        time.sleep(0.2)
    if Path(folder, "slice.tiff").read_bytes()[:2] != b"II":
        sys.exit("the slice is not a TIFF")


def main(program: str = "halfturn") -> None:
    command = [program, "demo", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    command += ["--control", "tcp://127.0.0.1:0", "--duration", str(3 * PATIENCE_SECONDS)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as demo,
    ):
        try:
            assert demo.stdout
            viewer, api = read_addresses(demo.stdout)
            check_viewer(viewer)
            check_slice(program, api, folder)
        finally:
            demo.terminate()
            demo.communicate()
    if demo.returncode != 0:
        sys.exit(f"the demo ended with status {demo.returncode}")
    print(f"{program}: the demo runs, serves its viewer and makes a slice")


if __name__ == "__main__":
    main(*sys.argv[1:])
