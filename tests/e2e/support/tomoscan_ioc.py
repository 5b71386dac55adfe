"""An areaDetector and tomoScanStream, made of pvapy's servers. Each line of input is run as Python.

It runs in the environment that has pvapy, and its caller confines EPICS to loopback.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pvaccess as pva

RECORDS = """
record(mbbo, "scan:FrameType") {
    field(ZRST, "DarkField") field(ONST, "FlatField") field(TWST, "Projection")
    field(VAL, "2") field(PINI, "YES")
}
record(longout, "scan:FirstProjid") { field(VAL, "65499") field(PINI, "YES") }
"""


def array(values, rows=1):
    pv = pva.PvObject({"value": [pva.FLOAT], "sizex": pva.INT, "sizey": pva.INT})
    pv["value"] = np.ravel(values).astype("f4")
    pv["sizex"], pv["sizey"] = np.size(values) // rows, rows
    return pv


def image(unique_id, pixels, lz4=None):
    pv = pva.NtNdArray()
    pv["uniqueId"] = unique_id
    pv["dimension"] = [pva.PvDimension(size, 0, size, 1, False) for size in pixels.shape[::-1]]
    pv["attribute"] = [pva.NtAttribute("ColorMode", pva.PvInt(0))]
    if lz4 is None:
        pv["value"] = {"ushortValue": pixels.ravel()}
    else:
        pv["value"] = {"ubyteValue": lz4}
        pv["codec"] = pva.PvCodec("lz4", pva.PvInt(6))
    server.update("camera:Image", pv)


data = dict(np.load(sys.argv[1]))
ioc = pva.CaIoc()
ioc.loadDatabase("base.dbd", str(next(Path(sys.prefix).rglob("dbd/base.dbd")).parent), "")
ioc.registerRecordDeviceDriver()
with tempfile.NamedTemporaryFile("w", suffix=".db") as file:
    file.write(RECORDS)
    file.flush()
    ioc.loadRecords(file.name, "")
ioc.start()

server = pva.PvaServer()
server.addRecord("camera:Image", pva.NtNdArray(), None)
server.addRecord("stream:StreamTheta", array(data["angles"]), None)
for name, key in (("Dark", "darks"), ("Flat", "flats")):
    mean = data[key].mean(axis=0)
    server.addRecord(f"stream:Stream{name}Fields", array(mean, len(mean)), None)
print("serving", flush=True)
for line in sys.stdin:
    exec(line)
