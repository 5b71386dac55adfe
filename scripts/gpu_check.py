#!/usr/bin/env python3
"""Runs a bundle's tests, Compute Sanitizer and benchmarks on the GPU. Fails where there is none.

The tests and sanitizers run side by side. The benchmarks follow, alone.
"""

import argparse
import contextlib
import importlib.util
import json
import operator
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BUNDLE = Path(__file__).resolve().parent
SOURCE = BUNDLE / "source"
BIN = BUNDLE / "bin"

# cuFFT's own races are not ours to find, but its accesses show a buffer that we sized wrongly.
OUR_KERNELS = ["--kernel-name", "kns=halfturn"]
BARRIERS = ["--num-cuda-barriers", "64"]  # For each block. The tool's own guess is too low.
# These launch no kernel that the other tests do not, and take minutes under a sanitizer.
REPEATS = ":".join(
    ["*Huge*", "*warp_float32", "*/Methods.*", "*/Solvers.GiveTrue*"]
    + [
        f"*/{suite}.*/cuda_{family}_*"
        for suite in ("FourierLaminography", "General", "LogPolar", "Solvers")
        for family in ("warp", "none")
    ]
)
SANITIZERS = {
    "memcheck": [],
    "racecheck": [*OUR_KERNELS, *BARRIERS],
    "synccheck": [*OUR_KERNELS, *BARRIERS],
    "initcheck": [],
}
# These end-to-end files test decoders, formats, credentials and packages, which no backend sees.
NO_BACKEND = """
    commands deploy doctor epics install labelling other_scans other_viewers protocols scan_files
    security senders sources supervisor tomocupy
""".split()  # noqa: SIM905
LIBRARY = """
    denoise denoise_live displacement in_process own_steps projector publishing torch volumes
""".split()  # noqa: SIM905
STAGES = ["unit", "e2e", "library", *SANITIZERS, "bench"]
RELATIONS = {"<=": operator.le, ">=": operator.ge}
COUNTS = re.compile(r"\[ +(?:PASSED|FAILED|SKIPPED) +\] \d+ tests?|\d+ (?:passed|failed|skipped)")

Targets = dict[str, tuple[str, float]]


@dataclass
class Outcome:
    name: str
    passed: bool
    detail: str


@dataclass
class Runner:
    logs: Path
    timeout_s: float

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def run(self, name: str, command: list[str], output: Path | None = None) -> Outcome:
        """Runs a command with its messages in a log, and prints the log's end if it fails."""
        start = time.monotonic()
        with contextlib.ExitStack() as stack:
            log = stack.enter_context(self.log(name).open("w"))
            stdout = stack.enter_context(output.open("w")) if output else log
            try:
                status = wait_for(command, stdout.fileno(), log.fileno(), self.timeout_s)
                problem = f"exit status {status}" if status != 0 else ""
            except subprocess.TimeoutExpired:
                problem = "timed out"
            except OSError as error:
                problem = str(error)
        text = self.log(name).read_text(errors="replace")
        if problem:
            print(f"\n=== {name}: {problem}: {shlex.join(command)}\n{text[-3000:]}", flush=True)
        counts = [" ".join(re.sub(r"[][]", "", c).lower().split()) for c in COUNTS.findall(text)]
        notes = [f"{time.monotonic() - start:.0f} s", *counts[-3:], problem]
        return Outcome(name, not problem, ", ".join(filter(None, notes)))


def wait_for(command: list[str], stdout: int, stderr: int, timeout_s: float) -> int:
    """Returns the exit status, and leaves none of the command's children on the GPU."""
    process = subprocess.Popen(
        command, cwd=SOURCE, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0
    )
    try:
        return process.wait(timeout_s)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def find_gpu() -> str:
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        if name := subprocess.check_output(command, text=True).strip():
            return name
    sys.exit("gpu-check: this machine has no NVIDIA GPU that nvidia-smi can see")


def set_environment() -> None:
    os.environ.update(
        HALFTURN_BIN_DIR=str(BIN),
        HALFTURN_CUDA_MODULE=str(BUNDLE / "lib" / "libhalfturn_cuda.so"),
        HALFTURN_PYTHON_STUBS=str(BUNDLE / "stubs"),
        HALFTURN_TEST_BACKEND="cuda",
        HALFTURN_TEST_BACKENDS="cuda",
        PYTHONUNBUFFERED="1",
    )
    data = os.environ.get("HALFTURN_TEST_DATA") or BUNDLE / "data"
    os.environ["HALFTURN_TEST_DATA"] = str(Path(data).resolve())


def test_commands(stages: list[str], pytest_args: list[str]) -> dict[str, list[str]]:
    """The commands of all stages but the benchmarks, the slowest first."""
    commands = {}
    backend_test = BIN / "backend_test"
    sanitizer = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    for tool, options in SANITIZERS.items():
        if tool in stages:
            # Tests provoke API errors on purpose, and the backend checks every status itself.
            command = [sanitizer, "--tool", tool, "--error-exitcode", "1", "--print-limit", "10"]
            command += ["--report-api-errors", "no", *options]
            commands[tool] = [*command, str(backend_test), f"--gtest_filter=-{REPEATS}"]
    pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-ra"]
    if "e2e" in stages:
        parallel = ["-n", "12"] if importlib.util.find_spec("xdist") else []
        command = [*pytest, *parallel]
        command += [f"--ignore=tests/e2e/test_{name}.py" for name in NO_BACKEND]
        commands["e2e"] = [*command, "tests/e2e", *pytest_args]
    if "library" in stages:
        commands["library"] = [*pytest, *(f"tests/python/test_{name}.py" for name in LIBRARY)]
    if "unit" in stages:
        for program in sorted({backend_test, *BIN.glob("*_test")}):
            commands[program.name] = [str(program), "--gtest_brief=1"]
    return commands


def read_targets() -> Targets:
    lines = (SOURCE / "tests" / "bench" / "targets.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line.strip() and line[0] != "#"]
    return {name: (relation, float(limit)) for name, relation, limit in rows}


def judge(results: dict[str, float], targets: Targets, complete: bool) -> list[Outcome]:
    """Holds results to the targets. `complete` says that every one of those was asked for."""
    outcomes = []
    for name, value in results.items():
        if name in targets:
            relation, limit = targets[name]
            met = value is not None and RELATIONS[relation](value, limit)
            outcomes.append(Outcome(name, met, f"{value}, target {relation} {limit:g}"))
        else:
            outcomes.append(Outcome(name, True, f"{value}, no target"))
    if complete:
        outcomes += [
            Outcome(name, False, "not reported") for name in targets if name not in results
        ]
    return outcomes


def benchmark(runner: Runner, cases: list[str]) -> list[Outcome]:
    targets = read_targets()
    report = runner.logs / "bench.json"
    command = [str(BIN / "halfturn-bench"), "--backend", "cuda", "--json", *(cases or targets)]
    outcome = runner.run("bench", command, report)
    try:
        results = json.loads(report.read_text())["results"]
    except (ValueError, KeyError):
        return [Outcome("bench", False, f"{outcome.detail}, no results")]
    return [outcome, *judge(results, targets, complete=not cases)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"{', '.join(STAGES)} (default: all)")
    add("--cases", nargs="+", default=[], metavar="NAME", help="benchmarks, if not the targets")
    add("--pytest", type=shlex.split, default=[], metavar="ARGS", help="as in --pytest='-k tooth'")
    add("--logs", type=Path, default=BUNDLE / "logs", metavar="DIR", help="for the full output")
    add("--timeout", type=float, default=1800, metavar="SECONDS", help="for each command (1800)")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"no stage {', '.join(sorted(unknown))}: choose from {', '.join(STAGES)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    stages = arguments.stages or STAGES
    gpu = find_gpu()
    set_environment()
    runner = Runner(arguments.logs.resolve(), arguments.timeout)
    runner.logs.mkdir(parents=True, exist_ok=True)

    commands = test_commands(stages, arguments.pytest)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(runner.run, commands, commands.values()))
    if "bench" in stages:
        outcomes += benchmark(runner, arguments.cases)

    print(f"\n=== gpu-check on {gpu}; logs in {runner.logs}")
    for outcome in outcomes:
        print(f"{'ok  ' if outcome.passed else 'FAIL'} {outcome.name:<28} {outcome.detail}")
    failed = sum(not outcome.passed for outcome in outcomes)
    print(f"gpu-check: {len(outcomes) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
