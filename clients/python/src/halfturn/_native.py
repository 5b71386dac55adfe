"""The library that works in this process, through its C interface: clients/c/halfturn.h."""

import ctypes
import functools
import json
import math
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .errors import InvalidArgumentError, NotFoundError, UnsupportedError, error_for
from .local import find_program
from .settings import SettingValue, coefficients

Backend = Literal["auto", "cuda", "cpu"]

_ABI = 2
_LOOK_SECONDS = 0.1


class CArray(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("element", c_int32),
        ("on_card", c_int32),
        ("shape", c_int64 * 4),
        ("strides", c_int64 * 4),
    )


BandFunction = ctypes.CFUNCTYPE(c_int32, c_void_p, POINTER(CArray), c_int32, c_int32)


class CStep(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("function", BandFunction),
        ("user", c_void_p),
        ("place", c_char_p),
        ("reach", c_int32),
    )


class CScan(ctypes.Structure):
    _fields_ = (
        ("projections", CArray),
        ("flats", CArray),
        ("darks", CArray),
        ("angles", c_void_p),
        ("heights", c_void_p),
        ("settings", c_char_p),
        ("steps", POINTER(CStep)),
        ("step_count", c_int32),
    )


class CPart(ctypes.Structure):
    _fields_ = (
        ("views", c_void_p),
        ("view_count", c_int32),
        ("origins", c_void_p),
        ("origin_count", c_int32),
        ("shape", c_int32 * 3),
    )


_STATUS = c_int32
_MADE = POINTER(c_void_p)
_CALLS: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "open": (_STATUS, c_char_p, c_int32, c_uint64, _MADE),
    "close": (None, c_void_p),
    "allocate": (_STATUS, c_void_p, c_uint64, _MADE),
    "address": (c_void_p, c_void_p),
    "free_memory": (None, c_void_p),
    "prepare": (_STATUS, c_void_p, POINTER(CScan), c_size_t, _MADE),
    "describe_job": (c_char_p, c_void_p),
    "run": (_STATUS, c_void_p, POINTER(CArray), c_size_t),
    "progress": (c_double, c_void_p),
    "stop": (None, c_void_p),
    "free_job": (None, c_void_p),
    "make_projector": (_STATUS, c_void_p, c_void_p, c_int32, c_int32, c_int32, c_char_p, _MADE),
    "describe_projector": (c_char_p, c_void_p),
    "free_projector": (None, c_void_p),
    "apply": (
        _STATUS,
        c_void_p,
        c_int32,
        POINTER(CPart),
        POINTER(CArray),
        POINTER(CArray),
        c_size_t,
    ),
}


@functools.cache
def library() -> ctypes.CDLL:
    """$HALFTURN_LIBRARY, or else the one that is installed with the program."""
    try:
        path = os.environ.get("HALFTURN_LIBRARY") or (
            Path(find_program(None)).resolve().parents[1] / "lib/libhalfturn.so"
        )
        loaded = ctypes.CDLL(os.fspath(path))
    except (NotFoundError, OSError) as error:
        cause = error if isinstance(error, OSError) else "there is no program halfturn"
        raise NotFoundError(
            f"libhalfturn.so cannot be loaded ({cause}). pip does not install it: build or install "
            "halfturn, and put its program on the PATH or in HALFTURN_PROGRAM, or the library's "
            "path in HALFTURN_LIBRARY"
        ) from None
    if (
        not all(hasattr(loaded, "halfturn_" + name) for name in ("abi", *_CALLS))
        or loaded.halfturn_abi() != _ABI
    ):
        raise UnsupportedError(f"{path} is not of this package's release of halfturn")
    for name, (result, *arguments) in _CALLS.items():
        function = getattr(loaded, "halfturn_" + name)
        function.restype, function.argtypes = result, arguments
    return loaded


def check(status: int) -> None:
    """On the thread that made the call."""
    if status:
        raise error_for(status, library().halfturn_error().decode(errors="replace"))


class Handle:
    """Owns what a call makes."""

    borrowed: object = None
    """Memory that the library uses for as long as this lasts."""

    def __init__(self, make: str, free: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        check(getattr(library(), make)(*arguments, ctypes.byref(self._as_parameter_)))
        freeing: Any = weakref.finalize(self, getattr(library(), free), self._as_parameter_)
        freeing.atexit = False


class Device(Handle):
    def __init__(self, backend: str, card: int, memory_budget: int) -> None:
        super().__init__("halfturn_open", "halfturn_close", backend.encode(), card, memory_budget)
        # A loop still holds one result while the next is made.
        self._spare: list[tuple[int, Handle | None]] = [(0, None), (0, None)]

    def quick_array(self, shape: tuple[int, ...], dtype: str) -> Any:
        """One that a card fills quickly, unless the caller still has the last two of those."""
        try:
            room, memory = self._spare.pop()
        except IndexError:
            return np.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if room < size:
            room, memory = size, Handle("halfturn_allocate", "halfturn_free_memory", self, size)
        owner: Any = (ctypes.c_byte * size).from_address(library().halfturn_address(memory))
        returning: Any = weakref.finalize(owner, self._spare.append, (room, memory))
        returning.atexit = False
        return np.ndarray(shape, dtype, owner)


_device = functools.lru_cache(maxsize=16)(Device)


def device_for(card: int | None, backend: Backend, memory_budget: int | None = None) -> Device:
    """`card` is that of the caller's arrays, or None where they are on the host."""
    if backend not in ("auto", "cuda", "cpu"):
        raise InvalidArgumentError(f"backend must be auto, cuda or cpu, not {backend!r}")
    if card is not None and backend == "cpu":
        raise InvalidArgumentError("backend is cpu, but the arrays are on a card")
    if memory_budget is not None and not (
        isinstance(memory_budget, int | np.integer) and 0 < memory_budget < 2**63
    ):
        raise InvalidArgumentError(f"memory_budget is a number of bytes, not {memory_budget!r}")
    return _device(backend if card is None else "cuda", card or 0, int(memory_budget or 0))


def release_memory() -> None:
    """Gives back the plans and the memory that `reconstruct` keeps between calls."""
    _device.cache_clear()


def encode_settings(settings: Mapping[str, SettingValue]) -> bytes:
    encoded = []
    for name, given in settings.items():
        value = coefficients(name, given)
        try:
            text = json.dumps(value, default=lambda array: array.tolist(), allow_nan=False)
        except (AttributeError, TypeError, ValueError):
            raise InvalidArgumentError(f"{name} cannot be {value!r}") from None
        encoded.append(f"{json.dumps(name)}: {text}")
    return ("{" + ", ".join(encoded) + "}").encode()


def interruptibly(
    work: Callable[[], object], look: Callable[[], object], stop: Callable[[], object]
) -> None:
    """Runs `work` on another thread, so that this one takes Ctrl-C. It calls `look` now and then.

    After an exception it calls `stop`, and waits for `work`. A second Ctrl-C may cut that short, so
    `work` must itself keep alive all that it uses.
    """
    failures: list[BaseException] = []
    ended = threading.Event()

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            failures.append(error)
        ended.set()

    threading.Thread(target=guarded, name="halfturn").start()
    while not ended.is_set():
        try:
            if not ended.wait(_LOOK_SECONDS) and not failures:
                look()
        except BaseException as error:
            failures.insert(0, error)
            stop()
    if failures:
        raise failures[0]
