"""`halfturn doctor`, and completion in real shells."""

import os
import re
import shutil
import socket
import subprocess

import pytest
from support import PATIENCE, PROGRAM, ROOT
from support.program import run

FREE = ("--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--staging-budget", "1M")


def findings(*flags, **options):
    """For each subject, the verdict and the rest."""
    text = run("doctor", *flags, **options).stdout
    found = re.findall(r"^(ok|note|MEND) +(\S+) +(.*(?:\n +-> .*)?)", text, re.MULTILINE)
    return {subject: (verdict, rest) for verdict, subject, rest in found}


def test_a_sound_machine_has_nothing_to_mend(tmp_path):
    found = findings(*FREE, "--data-dir", tmp_path / "new", "--record-buffer", "1M")
    assert {"Driver", "GPU", "HDF5", "Data", "Viewer", "MPI"} < found.keys()
    assert [found[subject][0] for subject in ("CPU", "Memory", "gRPC", "HTTP")] == ["ok"] * 4
    assert not (tmp_path / "new").exists()


def test_each_fault_in_a_configuration_is_named_with_its_remedy(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (config := tmp_path / "halfturn.toml").write_text(
            f'listen = "127.0.0.1:{taken.getsockname()[1]}"\nhttp = "127.0.0.1:0"\n'
            f'backend = "cuda"\ndevice = 99\nstaging-budget = "9000G"\ndata-dir = "{config}/a"\n'
            'source = ["tcp://127.0.0.1:9"]\n'
        )
        found = findings("--config", config, status=1)
    for subject, remedy in {
        "GPU": "--backend auto takes the CPU",
        "gRPC": "give another --listen",
        "Memory": "lower --staging-budget",
        "Data": "a folder that the daemon's user owns",
    }.items():
        assert found[subject][0] == "MEND"
        assert remedy in found[subject][1]
    assert found["HTTP"][0] == "ok"


def test_missing_hdf5_plugins_are_named(tmp_path):
    environment = {**os.environ, "HDF5_PLUGIN_PATH": str(tmp_path)}
    verdict, text = findings(*FREE, "--backend", "cpu", env=environment)["HDF5"]
    assert verdict == "note"
    assert re.search(r"reads bitshuffle, LZ4.* no plugin for .*Blosc.*\n.*HDF5_PLUGIN_PATH", text)


# Each loads the installed file as the shell would, and prints the offers for the line in $LINE.
DRIVERS = {
    "bash": """source halfturn.bash; read -ra COMP_WORDS <<<"$LINE"
        [[ $LINE == *' ' ]] && COMP_WORDS+=(''); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _halfturn halfturn "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """,
    # zsh completes only in a terminal, so its three functions are stood in for.
    "zsh": """compdef() { :; }; _files() { :; }; compadd() { shift; echo ${(M)@:#$PREFIX*}; }
        words=("${(@s: :)LINE}"); CURRENT=$#words; PREFIX=$words[-1]; source ./halfturn.zsh""",
    "fish": "source halfturn.fish; complete -C $LINE | cut -f1",
}


@pytest.mark.parametrize("shell", DRIVERS)
@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("halfturn do", "doctor"),
        ("halfturn monitor l", "list"),
        ("halfturn monitor add x --bo", "--box"),
        ("halfturn serve --backend ", "auto cpu cuda"),
        ("halfturn recon a.h5 --fbp-filter she", "shepp"),
        ("halfturn completion ", "bash fish zsh"),
    ],
)
def test_completion(shell, line, offers, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    path = f"{PROGRAM.parent}:{os.environ['PATH']}"
    done = subprocess.run(
        [shell, *(["--no-config"] if shell == "fish" else []), "-c", DRIVERS[shell]],
        cwd=ROOT / "deploy/completion",
        env={"PATH": path, "LINE": line, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert (sorted(done.stdout.split()), done.stderr) == (offers.split(), "")
