"""Runs ASTRA, which needs a Python of its own."""

import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from support import PATIENCE


def run_astra(script, **given):
    """What a script in this folder makes of these arrays. Skips the test without ASTRA."""
    python = os.environ.get("HALFTURN_ASTRA_PYTHON") or (find_spec("astra") and sys.executable)
    if not python:
        pytest.skip("ASTRA is not installed: set HALFTURN_ASTRA_PYTHON")
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "in.npz"), Path(folder, "out.npy")
        np.savez(paths[0], **given)
        command = [python, "-P", Path(__file__).with_name(script), *paths]
        subprocess.run(command, check=True, timeout=PATIENCE)
        return np.load(paths[1])
