"""What the end-to-end tests share. Importing it makes the API's generated modules importable."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = (Path(os.environ.get("HALFTURN_BIN_DIR") or ROOT / "build/bin") / "halfturn").resolve()
BACKEND = os.environ.get("HALFTURN_TEST_BACKEND", "cpu")
DATA = Path(os.environ.get("HALFTURN_TEST_DATA") or ROOT.parent / "shared/data").resolve()

os.environ["HALFTURN_TUNING"] = "none"  # The user's own could change which method is chosen.

# How long anything may take before a test gives up. No test depends on speed.
PATIENCE = 60

sys.path.insert(0, os.environ.get("HALFTURN_PYTHON_STUBS") or str(ROOT / "build/python"))
