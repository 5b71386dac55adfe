"""A progress bar for terminals and notebooks."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

Progress = bool | Callable[[float], object] | None
"""True shows a bar on standard error, and None does so in a terminal or a notebook. A function is
given the share that is done, from 0 to 1."""

_WIDTH = 30


@contextlib.contextmanager
def reporting(progress: Progress, label: str) -> Iterator[Callable[[float], object]]:
    if callable(progress):
        yield progress
        return
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    start, shown = time.monotonic(), -1

    def show(share: float) -> None:
        nonlocal shown
        if progress and int(100 * share) != shown:
            shown = int(100 * share)
            bar = ("#" * int(_WIDTH * share)).ljust(_WIDTH, ".")
            line = f"\r{label} [{bar}] {shown:3}% {time.monotonic() - start:.1f} s"
            print(line, end="", file=sys.stderr, flush=True)

    show(0)
    try:
        yield show
    finally:
        if progress:
            print(file=sys.stderr)
