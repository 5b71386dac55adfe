"""A clean result is reused exactly as long as nothing that it depends on has changed."""

import importlib.util
import shutil
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/tidy.py"
FILES = {
    ".clang-tidy": "Checks: '*'",
    "part/source.cpp": '#include "part/direct.h"',
    "part/direct.h": '#include "sibling.h"\n#if 0\n#  include <api.pb.h>\n#endif',
    "part/sibling.h": '#include "part/direct.h"',
    "build/proto/api.pb.h": "",
    "part/unrelated.h": "",
}


def key_of(root, changes=(), flags=(), version="22"):
    """Lays out a small checkout, and gives the key of its one source."""
    for name, text in {**FILES, **dict(changes)}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "scripts").mkdir()
    spec = importlib.util.spec_from_file_location("tidy", shutil.copy(SCRIPT, root / "scripts"))
    tidy = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(tidy)
    flags = [f"-I{root}", f"-isystem{root}/build/proto", *flags]
    return tidy.Unit(root / "part/source.cpp", flags).key(version)


def test_checkouts_share_a_key(tmp_path):
    assert key_of(tmp_path / "a") == key_of(tmp_path / "b", {"part/unrelated.h": "int x;"})


@pytest.mark.parametrize("name", [*sorted(set(FILES) - {"part/unrelated.h"}), "part/.clang-tidy"])
def test_each_input_changes_the_key(tmp_path, name):
    assert key_of(tmp_path / "a") != key_of(tmp_path / "b", {name: FILES.get(name, "") + "\n"})


@pytest.mark.parametrize("change", [{"flags": ["-DNDEBUG"]}, {"version": "23"}])
def test_the_flags_and_the_tool_change_the_key(tmp_path, change):
    assert key_of(tmp_path / "a") != key_of(tmp_path / "b", **change)
