"""What install-packages asks of apt, on a PATH where the package tools only keep a log."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/install-packages"


@pytest.fixture
def install(tmp_path):
    """Gives the exit status, the privileged commands that were run, and the error output."""

    def run(*groups, installed=(), available=("g++", "new", "old"), uid=0, without=()):
        lines = ["# Note", "build g++", "build new|old", "test extra", "web new awk", "web old npm"]
        (tmp_path / "packages.txt").write_text("\n".join(lines))
        for name in ("awk", "bash", "dirname", "env", "grep"):
            (tmp_path / name).symlink_to(shutil.which(name))
        states = "".join(f"installed {name}\\n" for name in installed) + "config-files g++\\n"
        fakes = {
            "id": f"echo {uid}",
            "dpkg-query": f"printf '{states}'",
            "apt-cache": f"case $2 in {'|'.join(available)}) echo Candidate: 1.0;; esac",
            "apt-get": 'shift 2; echo "$@" >>log',
            "sudo": 'printf "sudo " >>log; "$@"',
        }
        for name in fakes.keys() - set(without):
            (tmp_path / name).write_text(f"#!/bin/sh\n{fakes[name]}\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "log").touch()
        command = [shutil.copy(SCRIPT, tmp_path), *groups]
        result = subprocess.run(
            command, cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, text=True
        )
        log = (tmp_path / "log").read_text().replace(" --yes --no-install-recommends", "")
        return result.returncode, log.splitlines(), result.stderr

    return run


def test_leaves_apt_alone_when_nothing_is_missing(install):
    assert install("build", installed=["g++", "old"], uid=1000) == (0, [], "")


def test_installs_only_what_is_missing_of_the_groups_asked_for(install):
    assert install("build", installed=["g++"]) == (0, ["update", "install new"], "")


def test_takes_the_name_that_the_distribution_has(install):
    assert install("build", available=["g++", "old"]) == (0, ["update", "install g++ old"], "")


def test_passes_over_a_package_whose_command_is_there(install):
    assert install("web") == (0, ["update", "install old"], "")


def test_uses_sudo_when_not_root(install):
    assert install("build", uid=1000) == (0, ["sudo update", "sudo install g++ new"], "")


@pytest.mark.parametrize(
    ("machine", "status", "message"),
    [
        ({"uid": 1000, "without": ["sudo"]}, 1, "As root, run"),
        ({"available": ["g++"]}, 1, "have no new or old"),
        ({"without": ["apt-get"]}, 0, "equivalents of: g++ new"),
    ],
)
def test_says_what_to_do_where_it_cannot_install(install, machine, status, message):
    result = install("build", **machine)
    assert result[0] == status
    assert message in result[2]
