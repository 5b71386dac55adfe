#!/usr/bin/env python3
"""Times each of halfturn's corrections beside TomocuPy's, on the GPU.

halfturn's time is what the correction adds to the way from raw frames to filtered views.
TomocuPy's is that of its own function, in its fastest variant whose output still shows the phantom.
Standard error lists every variant, and the status is 1 if any failed.
"""

import argparse
import contextlib
import dataclasses
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from compare import ROW, Report
from timing import Size
from worker import Worker


class Case(NamedTuple):
    """One of tests/bench/corrections.cpp, with the same size."""

    method: str
    size: Size
    without: str | None  #: The result that has no correction, and is taken off.
    parts: int = 1  #: The time is for one of this many.


FRAMES = Size(2048, 2048, 32)
SINOGRAMS = Size(2048, 64, 1500)
CASES = {
    "frame_dezinger_ms": Case("dezinger", FRAMES, "frame_plain_ms", FRAMES.views),
    "frame_paganin_ms": Case("paganin", FRAMES, "frame_plain_ms", FRAMES.views),
    "frame_flat_linear_ms": Case("flat-linear", FRAMES, "frame_plain_ms", FRAMES.views),
    "frame_rotation_ms": Case("rotation", FRAMES, "frame_plain_ms", FRAMES.views),
    "frame_double_fov_ms": Case("double_fov", FRAMES, "frame_plain_ms", FRAMES.views),
    "rings_ti_ms": Case("ti", SINOGRAMS, "rings_none_ms"),
    "rings_fw_ms": Case("fw", SINOGRAMS, "rings_none_ms"),
    "rings_vo_all_ms": Case("vo-all", SINOGRAMS, "rings_none_ms"),
    "axis_search_ms": Case("axis", SINOGRAMS, None),
}


def time_halfturn(program: Path, timeout_s: float, report: Report) -> dict[str, float]:
    """Seconds by name. What halfturn-bench prints is passed on."""
    command = [str(program), "--backend", "cuda"]
    command += ["frame_corrections", "ring_removal", "axis_search"]
    try:
        output = subprocess.run(command, stdout=subprocess.PIPE, timeout=timeout_s).stdout.decode()
    except (OSError, subprocess.TimeoutExpired) as error:
        report.fail(f"halfturn-bench: {error}")
        return {}
    print(output, flush=True)
    lines = [line.split() for line in output.splitlines() if "_ms " in line]
    return {words[0]: float(words[1]) / 1e3 for words in lines}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default="build/bin", help="halfturn's programs")
    parser.add_argument("--timeout", type=float, default=240, help="seconds for everything")
    options = parser.parse_args()
    report = Report()
    deadline = time.monotonic() + options.timeout

    def time_left() -> float:
        return max(deadline - time.monotonic(), 0.1)

    with contextlib.ExitStack() as stack:
        workers = {}
        for name, case in CASES.items():
            workers[name] = Worker("corrections", case.method, case.size)
            stack.callback(workers[name].stop)
        for worker in workers.values():
            worker.wait_until_ready(deadline - options.timeout / 3)
        ours = time_halfturn(options.bin / "halfturn-bench", time_left(), report)
        print(ROW.format("Case", "It adds", "Peer", "Its time", "Ratio", "Its best variant"))
        for name, case in CASES.items():
            label = f"tomocupy {case.method}"
            timings, faults = workers[name].measure(time_left())
            for fault in faults:
                report.fail(f"{label}: {fault}")
            each = [dataclasses.replace(one, seconds=one.seconds / case.parts) for one in timings]
            without = ours.get(case.without) if case.without else 0
            added = ours[name] - without if name in ours and without is not None else None
            if added is None:
                report.fail(f"halfturn-bench gave no {name}")
            report.row(name, added, label, report.best(label, each))
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())
