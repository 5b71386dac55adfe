"""TomocuPy's backprojection alone, of filtered rows that are already on the GPU."""

from functools import partial

import cupy as cp
import phantom
from timing import Size, Timing, Trials, fastest_seconds
from tomocupy.reconstruction import fourierrec, linerec, lprec

#: Its chunks are independent, so the time for the volume is in proportion.
TIMED_ROWS = {"linerec": 8, "fourierrec": 32, "lprec": 64}


def time_chunks(method: str, size: Size, dtype: str, chunk: int, variant: str) -> Timing:
    n, rows, views = size
    timed_rows = TIMED_ROWS[method]
    cp.get_default_memory_pool().free_all_blocks()
    stream = cp.cuda.get_current_stream()
    theta = cp.asarray(phantom.angles_rad(views).astype("float32"))
    if method == "linerec":
        solver = linerec.LineRec(theta, views, views, chunk, chunk, n, dtype)
    elif method == "fourierrec":
        solver = fourierrec.FourierRec(n, views, chunk, theta, dtype)
    else:
        solver = lprec.LpRec(n, views, chunk, theta, dtype)
    filtered = cp.asarray(phantom.filtered_sinogram(n, views).astype(dtype))
    data = cp.empty((timed_rows, views, n), dtype)
    volume = cp.zeros((timed_rows, n, n), dtype)

    def refill() -> None:
        data[:] = filtered  # lprec overwrites its input.
        stream.synchronize()

    def backproject() -> None:
        for first in range(0, timed_rows, chunk):
            part = slice(first, first + chunk)
            solver.backprojection(volume[part], data[part], stream)
        stream.synchronize()

    seconds = fastest_seconds(backproject, refill) * rows / timed_rows
    # linerec reads two rows for each slice, so a chunk's outermost slices can be incomplete.
    likeness = min(phantom.likeness(volume[i].get(), phantom.level_slice()) for i in (1, -2))
    return Timing(variant, seconds, likeness, timed_rows)


def trials(method: str, size: Size) -> Trials:
    # cuFFT takes float16 only in powers of two, and only fourierrec transforms at the rows' length.
    halves = method != "fourierrec" or size.columns.bit_count() == 1
    return {
        f"{dtype}, chunks of {chunk}": partial(time_chunks, method, size, dtype, chunk)
        for dtype in (["float32", "float16"] if halves else ["float32"])
        for chunk in (8, 32)
        if chunk <= TIMED_ROWS[method]
    }
