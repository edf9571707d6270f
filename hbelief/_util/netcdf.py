"""Writing NetCDF files, so that a full disk is an error like any other."""

import os
from collections.abc import Buffer, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from io import BytesIO, FileIO, RawIOBase
from pathlib import Path

import h5py  # noqa: F401  (If h5netcdf is the first to load it, any failure is told as a missing package.)
import xarray as xr

from hbelief._util.files import atomically


class _NeverFull(RawIOBase):
    """A file that goes on in memory once the disk has refused a write, and keeps that refusal as `failure`."""

    def __init__(self, file: FileIO) -> None:
        self._file: FileIO | BytesIO = file
        self.failure: OSError | None = None

    def _change[Answer](self, change: Callable[[], Answer]) -> Answer:
        place = self._file.tell()
        try:
            return change()
        except OSError as error:
            self._file.seek(0)
            self._file, self.failure = BytesIO(self._file.read()), error
            self._file.seek(place)
            return change()

    def write(self, content: Buffer) -> int:
        rest = whole = memoryview(content).cast("B")
        while rest:
            rest = rest[self._change(partial(self._write_some, rest)) :]
        return len(whole)

    def _write_some(self, content: Buffer) -> int:
        return self._file.write(content)

    def truncate(self, size: int | None = None) -> int:
        return self._change(lambda: self._file.truncate(size))

    def readinto(self, buffer: Buffer) -> int:
        return self._file.readinto(buffer)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)


def write_netcdf(data: xr.Dataset | xr.DataTree, path: Path) -> None:
    """HDF5 crashes the process after a write that failed, so it must never hear of one."""
    with atomically(path) as temporary, FileIO(temporary, "w+") as on_disk:
        file = _NeverFull(on_disk)
        # Ctrl-C would also fail a write, and reaches only the main thread.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(lambda: data.to_netcdf(file, engine="h5netcdf")).result()
        if file.failure:
            raise file.failure
