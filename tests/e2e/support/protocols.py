"""Other people's protocols, written with NumPy, cbor2 and lz4, and none of halfturn's code."""

import json
import struct

import numpy as np
import pytest
from halfturn.v1 import acquisition_pb2 as acquisition

from support import PATIENCE
from support.daemon import only_array

cbor2 = pytest.importorskip("cbor2")
lz4_block = pytest.importorskip("lz4.block")

TYPE_NUMBERS = {"dark": 0, "flat": 1, "projection": 2}
TYPED_ARRAYS = {"uint8": 64, "uint16": 69, "uint32": 70, "float32": 85, "int16": 77, "int32": 78}


def compressed(pixels, name):
    """`lz4` is one bare block. `bslz4` and `lz4hdf5` are in blocks, with HDF5's header."""
    plain, size = pixels.tobytes(), pixels.itemsize
    if name == "lz4":
        return lz4_block.compress(plain, store_size=False)
    step, end = (
        (8192, len(plain) - len(plain) % (8 * size)) if name == "bslz4" else (1000, len(plain))
    )
    stored = struct.pack(">QI", len(plain), step)
    for start in range(0, end, step):
        block = plain[start : min(start + step, end)]
        if name == "bslz4":
            bits = np.unpackbits(np.frombuffer(block, "u1").reshape(-1, size), 1, bitorder="little")
            block = np.packbits(bits.T, bitorder="little").tobytes()
        packed = lz4_block.compress(block, store_size=False)
        if name == "lz4hdf5" and len(packed) >= len(block):
            packed = block
        stored += struct.pack(">I", len(packed)) + packed
    return stored + plain[end:]


def latest(daemon, kind="projection"):
    request = acquisition.ReadFrameRequest(frame_type=f"FRAME_TYPE_{kind.upper()}")
    return only_array(daemon.acquisition.ReadFrame(request, timeout=PATIENCE)).elements


def array_header(pixels, number, **keys):
    shape, dtype = pixels.shape, pixels.dtype.name
    return {"htype": "array-1.0", "shape": shape, "type": dtype, "frame": number, **keys}


class DectrisV1:
    @staticmethod
    def start(series, appendix=None, step=0, mask=None):
        config = {"omega_start": 0, "omega_increment": step, "pixel_mask_applied": mask is None}
        detail = "basic" if mask is None else "all"
        parts = [{"header_detail": detail, "htype": "dheader-1.0", "series": series}, config]
        if mask is not None:
            array = {"shape": mask.shape[::-1], "type": "uint32"}
            parts += [array, mask.tobytes(), array, mask.tobytes(), {}, b""]
        return parts + ([appendix] if appendix else [])

    @staticmethod
    def image(series, number, pixels, compression="bslz4"):
        encodings = {"bslz4": f"bs{8 * pixels.itemsize}-lz4<", "lz4": "lz4<", "": "<"}
        data = compressed(pixels, compression) if compression else pixels.tobytes()
        description = {"encoding": encodings[compression], "shape": pixels.shape[::-1]}
        return [
            {"frame": number, "hash": "", "htype": "dimage-1.0", "series": series},
            {**description, "htype": "dimage_d-1.0", "size": len(data), "type": pixels.dtype.name},
            data,
            {"htype": "dconfig-1.0"},
        ]

    @staticmethod
    def end(series):
        return [{"htype": "dseries_end-1.0", "series": series}]


class DectrisV2:
    @staticmethod
    def message(kind, series, **members):
        return [b"\xd9\xd9\xf7" + cbor2.dumps({"type": kind, "series_id": series, **members})]

    @staticmethod
    def array(pixels, compression):
        data = pixels.tobytes()
        if compression:
            name = compression.removesuffix("hdf5")
            data = cbor2.CBORTag(56500, [name, pixels.itemsize, compressed(pixels, compression)])
        typed = cbor2.CBORTag(TYPED_ARRAYS[pixels.dtype.name], data)
        return {"threshold_1": cbor2.CBORTag(40, [pixels.shape, typed])}

    @classmethod
    def start(cls, series, appendix=None, step=0, mask=None, **members):
        members["goniometer"] = {"omega": {"start": 0.0, "increment": step}}
        if mask is not None:
            members |= {"pixel_mask": cls.array(mask, "bslz4"), "pixel_mask_enabled": False}
        return cls.message("start", series, user_data=json.dumps(appendix), **members)

    @classmethod
    def image(cls, series, number, pixels, compression="bslz4"):
        return cls.message("image", series, image_id=number, data=cls.array(pixels, compression))

    @classmethod
    def end(cls, series):
        return cls.message("end", series)


def floats(values):
    return struct.pack("<i", np.size(values)) + np.asarray(values, "<f4").tobytes()


def tomo_frame(kind, number, pixels):
    return struct.pack("<5i", 0x309, TYPE_NUMBERS[kind], number, *pixels.shape) + floats(pixels)


def tomo_start(scan, linear=False):
    count, rows, columns = scan.projections.shape
    return [
        struct.pack("<4i?", 0x302, 0, len(scan.darks), len(scan.flats), linear),
        struct.pack("<5i", 0x303, 0, rows, columns, count) + floats(np.radians(scan.angles)),
    ]
