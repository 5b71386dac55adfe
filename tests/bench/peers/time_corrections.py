"""TomocuPy's corrections alone, of frames that are already on the GPU."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import cupy as cp
import phantom
from timing import Size, Timing, Trials, fastest_seconds
from tomocupy.global_vars import args
from tomocupy.processing import proc_functions, remove_stripe, retrieve_phase

#: From frames, [view][row][column], to corrected ones. It may overwrite them.
Correction = Callable[[Any], Any]

BEAM = 10000
DELTA_BETA = 200


def dezinger(counts: Any) -> Any:
    args.beam_hardening_method, args.dezinger, args.dezinger_threshold = "none", 3, BEAM // 20
    return proc_functions.ProcFunctions().remove_outliers(counts)


def paganin(frames: Any) -> Any:
    """Pixels of 1 micrometre, 50 mm away, at 20 keV. Its lengths are in centimetres."""
    return retrieve_phase.paganin_filter(frames, 1e-4, 5, 20, 1 / (4 * math.pi**2 * DELTA_BETA))


#: Its own defaults are wider than halfturn's, and slower, so it gets both.
VARIANTS: dict[str, dict[str, Correction]] = {
    "dezinger": {"width 3": dezinger},
    "paganin": {f"delta/beta {DELTA_BETA}": paganin},
    "ti": {"beta 0.3": lambda frames: remove_stripe.remove_stripe_ti(frames, 0.3, 1)},
    "fw": {
        "db5, 3 levels": lambda frames: remove_stripe.remove_stripe_fw(frames, 1, "db5", 3),
        "sym16, 7 levels": lambda frames: remove_stripe.remove_stripe_fw(frames, 1, "sym16", 7),
    },
    "vo-all": {
        "sizes 31 and 5": lambda frames: remove_stripe.remove_all_stripe(frames, 3, 31, 5, 1),
        "sizes 61 and 21": lambda frames: remove_stripe.remove_all_stripe(frames, 3, 61, 21, 1),
    },
}
#: Chunks of sinograms are independent, so the time for all rows is in proportion.
TIMED_ROWS = {"fw": 32, "vo-all": 8}


def time_correction(method: str, size: Size, correct: Correction, variant: str) -> Timing:
    rows = min(size.rows, TIMED_ROWS.get(method, size.rows))
    cp.get_default_memory_pool().free_all_blocks()
    integrals = cp.asarray(phantom.sinogram(size.columns, size.views).astype("float32"))
    clean = cp.exp(-integrals / integrals.max())
    noise = cp.random.standard_normal((size.views, rows, size.columns), dtype="float32")
    frames = clean[:, None, :] * (1 + 0.01 * noise)
    if method == "dezinger":
        frames = (BEAM * frames).astype("uint16")
    data = cp.empty_like(frames)
    results = [data]

    def refill() -> None:
        data[:] = frames
        cp.cuda.get_current_stream().synchronize()

    def run() -> None:
        results[0] = correct(data)
        cp.cuda.get_current_stream().synchronize()

    seconds = fastest_seconds(run, refill) * size.rows / rows
    corrected = results[0][:, rows // 2].astype("float32")
    likeness = float(cp.corrcoef(corrected.ravel(), clean.ravel())[0, 1])
    return Timing(variant, seconds, likeness, rows if rows < size.rows else None)


def trials(method: str, size: Size) -> Trials:
    return {
        variant: partial(time_correction, method, size, correct)
        for variant, correct in VARIANTS[method].items()
    }
