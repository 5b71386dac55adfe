"""Runs clang-tidy on the C++ and CUDA files given as arguments, and remembers the clean ones.

A result is keyed by content: the file, the project's and generated headers that it reaches, its
flags, the configuration and the tool's version. No key holds the checkout's path, so that all of a
user's checkouts share one cache.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "halfturn" / "tidy"
HEADERS = (".h", ".cuh")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
# The options that change what a file means. The rest are about code generation and warnings.
PARSER_OPTION = re.compile(r"(-isystem|-include|-I|-D|-U|-std=|-m(?!cmodel)|-fopenmp)=?(.*)")
BASIC_FLAGS = ["-std=c++20", f"-I{ROOT}"]


@dataclass
class Unit:
    """One run of clang-tidy."""

    path: Path
    flags: list[str]

    def inputs(self) -> set[Path]:
        """The file and the headers in this checkout that it reaches, through any #if."""
        named = (flag.removeprefix("-isystem").removeprefix("-I") for flag in self.flags)
        folders = tuple(Path(name) for name in named if Path(name).is_relative_to(ROOT))
        found: set[Path] = set()
        pending = {self.path}
        while pending:
            found |= pending
            pending = {header for path in pending for header in includes(path, folders)} - found
        return found

    def key(self, tool_version: str) -> str:
        configs = [folder / ".clang-tidy" for folder in self.path.parents]
        files = self.inputs() | {c for c in configs if c.is_relative_to(ROOT) and c.exists()}
        lines = [tool_version, str(self.path), *self.flags]
        lines += [f"{path} {digest(path)}" for path in sorted(files)]
        return hashlib.sha256("\n".join(lines).replace(str(ROOT), "").encode()).hexdigest()


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@cache
def includes(path: Path, folders: tuple[Path, ...]) -> list[Path]:
    names = INCLUDE.findall(path.read_text(errors="replace"))
    candidates = (folder / name for name in names for folder in (path.parent, *folders))
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{shlex.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def prepare_build() -> None:
    """Brings the compilation database and the generated headers up to date."""
    if not (BUILD / "build.ninja").exists():
        output_of("cmake", "--preset", "release")
    output_of("ninja", "-C", BUILD, "build.ninja")
    targets = output_of("ninja", "-C", BUILD, "-t", "targets", "all")
    if generated := re.findall(r"^(.*\.h): CUSTOM_COMMAND$", targets, re.MULTILINE):
        output_of("ninja", "-C", BUILD, *generated)


def compile_flags() -> dict[Path, list[str]]:
    database = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        flags = []
        words = iter(shlex.split(entry["command"]))
        for word in words:
            if match := PARSER_OPTION.fullmatch(word):
                option, value = match.groups()
                flags.append(option + (value or ("" if option == "-fopenmp" else next(words))))
        database[Path(entry["file"]).resolve()] = flags
    return database


@cache
def cuda_home() -> Path | None:
    nvcc = os.environ.get("CUDACXX") or shutil.which("nvcc")
    nvcc = nvcc or shutil.which("/usr/local/cuda/bin/nvcc")
    if nvcc is None:
        return None
    # nvcc on the PATH may be a wrapper, so ask it where it lives.
    plan = subprocess.run(
        [nvcc, "--dryrun", "-E", "-x", "cu", os.devnull],
        capture_output=True,
        text=True,
        check=False,
    )
    top = re.search(r"^#\$ TOP=(.*)$", plan.stderr, re.MULTILINE)
    return Path(top[1]).resolve() if top else None


def cuda_flags(home: Path, path: Path, tool: str) -> list[str]:
    flags = [f"-isystem{home}/include", f"-isystem{home}/include/cccl"]
    if path.suffix != ".cpp":
        flags += ["-xcuda", "--cuda-host-only", f"--cuda-path={home}", "-nocudalib"]
        flags += ["-Wno-unknown-cuda-version"]
    if tool.endswith("-19"):  # It includes a header that CUDA 13 no longer has.
        stubs = CACHE / "stubs"
        stubs.mkdir(exist_ok=True)
        (stubs / "texture_fetch_functions.h").touch()
        flags.append(f"-idirafter{stubs}")
    return flags


def needs_cuda(path: Path) -> bool:
    return path.suffix in (".cu", ".cuh") or path.is_relative_to(ROOT / "gpu")


def neighbours_flags(header: Path, database: dict[Path, list[str]]) -> list[str]:
    """The flags of a C++ source in the header's folder, or else in the nearest one around it."""
    sources = [path for path in sorted(database) if not needs_cuda(path)]
    for folder in header.parents:
        for source in sources:
            if source.is_relative_to(folder):
                return database[source]
    return BASIC_FLAGS


def plan_units(paths: list[Path], tool: str) -> list[Unit]:
    """A unit for each source, and one for each header that none of those sources includes."""
    database = compile_flags()
    units = []
    covered: set[Path] = set()
    for path in sorted(paths, key=lambda path: path.suffix in HEADERS):
        if path in covered and path.suffix in HEADERS:
            continue
        if needs_cuda(path):
            if (home := cuda_home()) is None:
                print(f"clang-tidy: skipped {path.relative_to(ROOT)}: no CUDA toolkit")
                continue
            flags = [*BASIC_FLAGS, *database.get(path, []), *cuda_flags(home, path, tool)]
        elif path.suffix in HEADERS:
            flags = [*neighbours_flags(path, database), "-xc++-header"]
        elif path in database:
            flags = database[path]
        else:
            sys.exit(f"clang-tidy: {path.relative_to(ROOT)} belongs to no target in {BUILD}")
        units.append(Unit(path, flags))
        covered |= units[-1].inputs()
    return units


def check(unit: Unit, tool: str, stamp: Path) -> bool:
    read_at = {path: digest(path) for path in unit.inputs()}
    command = [tool, "--quiet", str(unit.path), "--", *unit.flags]
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    # A file edited during the run may have been checked in another form than its key describes.
    if all(digest.__wrapped__(path) == value for path, value in read_at.items()):
        stamp.touch()
    return True


def main(names: list[str]) -> int:
    tool = next(filter(shutil.which, ("clang-tidy-22", "clang-tidy-19")), None)
    if tool is None:
        sys.exit("Neither clang-tidy-22 nor clang-tidy-19 is installed: run `make setup`")
    version = "".join(
        line for line in output_of(tool, "--version").split("\n") if "version" in line
    )
    CACHE.mkdir(parents=True, exist_ok=True)
    prepare_build()

    units = plan_units([Path(name).resolve() for name in names], tool)
    stamps = [(unit, CACHE / unit.key(version)) for unit in units]
    due = [(unit, stamp) for unit, stamp in stamps if not stamp.exists()]
    print(f"{tool}: {len(due)} files to check, {len(units) - len(due)} known clean", flush=True)
    with ThreadPoolExecutor(int(output_of(ROOT / "scripts" / "jobs"))) as pool:
        results = list(pool.map(lambda job: check(job[0], tool, job[1]), due))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
