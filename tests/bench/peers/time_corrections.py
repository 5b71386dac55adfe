"""TomocuPy's corrections alone, of frames that are already on the GPU."""

import math
from collections.abc import Callable
from functools import cache, partial
from queue import Queue
from types import SimpleNamespace
from typing import Any

import cupy as cp
import numpy as np
import phantom
from timing import Size, Timing, Trials, fastest_seconds
from tomocupy.find_center import FindCenter
from tomocupy.global_vars import args, params
from tomocupy.processing import proc_functions, remove_stripe, retrieve_phase

#: From frames, [view][row][column], to corrected ones. It may overwrite them.
Correction = Callable[[Any], Any]

BEAM = 10000
DELTA_BETA = 200


def steps(**settings: object) -> Any:
    """Its functions read their settings from two global objects."""
    vars(args).update(beam_hardening_method="none", dtype="float32", bright_ratio=1, **settings)
    return proc_functions.ProcFunctions()


def dezinger(counts: Any) -> Any:
    return steps(dezinger=3, dezinger_threshold=BEAM // 20).remove_outliers(counts)


@cache
def references(rows: int, columns: int) -> tuple[Any, Any]:
    """The fewest darks and flats between which it interpolates."""
    return cp.zeros((1, rows, columns), "uint16"), cp.full((3, rows, columns), BEAM, "uint16")


def normalise(counts: Any, linear: bool) -> Any:
    params.nproj = len(counts)
    darks, flats = references(*counts.shape[1:])
    return steps(flat_linear=str(linear)).darkflat_correction(counts, darks, flats)


def widen(frames: Any) -> Any:
    """With an overlap of a twentieth of the detector. Its longer filter is not included."""
    params.ni = frames.shape[2]
    params.center = params.centeri = 0.975 * params.ni
    return steps().pad360(frames)


def paganin(frames: Any) -> Any:
    """Pixels of 1 micrometre, 50 mm away, at 20 keV. Its lengths are in centimetres."""
    return retrieve_phase.paganin_filter(frames, 1e-4, 5, 20, 1 / (4 * math.pi**2 * DELTA_BETA))


#: Its own defaults are wider than halfturn's, and slower, so it gets both.
VARIANTS: dict[str, dict[str, Correction]] = {
    "dezinger": {"width 3": dezinger},
    "paganin": {f"delta/beta {DELTA_BETA}": paganin},
    "flat-linear": {"3 flats": partial(normalise, linear=True)},
    "rotation": {"order 1": lambda frames: steps().rotate_proj(frames, 0.1, 1)},
    "double_fov": {"axis on the right": widen},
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
#: What has to be done in any case, and is taken off.
WITHOUT: dict[str, Correction] = {"flat-linear": partial(normalise, linear=False)}
#: What each is given, if not float32 alone.
DTYPES = {
    "dezinger": ["uint16"],
    "flat-linear": ["uint16"],
    **{
        method: ["float32", "float16"]
        for method in ["paganin", "rotation", "double_fov", "ti", "fw", "vo-all"]
    },
}
#: Chunks of sinograms are independent, so the time for all rows is in proportion.
TIMED_ROWS = {"fw": 32, "vo-all": 8}


def transmission(size: Size) -> phantom.Floats:
    integrals = phantom.sinogram(size.columns, size.views).astype("float32")
    return np.asarray(np.exp(-integrals / integrals.max()))


def seconds_and_result(correct: Correction, frames: Any) -> tuple[float, Any]:
    data = cp.empty_like(frames)
    results = [data]

    def refill() -> None:
        data[:] = frames
        cp.cuda.get_current_stream().synchronize()

    def run() -> None:
        results[0] = correct(data)
        cp.cuda.get_current_stream().synchronize()

    return fastest_seconds(run, refill), results[0]


def time_correction(
    method: str, size: Size, correct: Correction, dtype: str, variant: str
) -> Timing:
    rows = min(size.rows, TIMED_ROWS.get(method, size.rows))
    cp.get_default_memory_pool().free_all_blocks()
    clean = cp.asarray(transmission(size))
    noise = cp.random.standard_normal((size.views, rows, size.columns), dtype="float32")
    frames = ((BEAM if dtype == "uint16" else 1) * clean[:, None, :] * (1 + 0.01 * noise)).astype(
        dtype
    )
    seconds, result = seconds_and_result(correct, frames)
    if method in WITHOUT:
        seconds -= seconds_and_result(WITHOUT[method], frames)[0]
    unfaded = int(0.95 * size.columns)
    corrected = result[:, rows // 2, :unfaded].astype("float32")
    likeness = float(cp.corrcoef(corrected.ravel(), clean[:, :unfaded].ravel())[0, 1])
    return Timing(variant, seconds * size.rows / rows, likeness, rows if rows < size.rows else None)


def time_axis(size: Size, variant: str) -> Timing:
    """From one row's counts on the host. Its likeness is 1 where the axis is within a pixel."""
    counts = (BEAM * transmission(size)[:, None, :]).astype("uint16")
    darks, flats = references(1, size.columns)

    def read(queue: Queue[dict[str, Any]], *_: object) -> None:
        queue.put({"data": counts, "dark": darks, "flat": flats})

    steps(flat_linear="False", binning=0, center_search_step=0.5, center_search_width=50)
    vars(params).update(id_slices=[0], ids_proj=None, st_n=0, end_n=size.columns, in_dtype="uint16")
    finder = FindCenter(SimpleNamespace(read_data_chunk_to_queue=read))
    found: list[float] = []
    seconds = fastest_seconds(lambda: found.append(finder.find_center_vo()))
    return Timing(variant, seconds, float(abs(found[-1] - (size.columns - 1) / 2) <= 1))


def trials(method: str, size: Size) -> Trials:
    if method == "axis":
        return {"vo, 50 pixels each way": partial(time_axis, size)}
    return {
        f"{variant}, {dtype}": partial(time_correction, method, size, correct, dtype)
        for variant, correct in VARIANTS[method].items()
        for dtype in DTYPES.get(method, ["float32"])
    }
