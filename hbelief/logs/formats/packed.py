"""Compressed files and archives. An archive is a folder, and only those of its files that are read get unpacked."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.files import reading, writing
from hbelief.logs import cells
from hbelief.logs.formats.endings import ARCHIVES, ending_of
from hbelief.logs.limits import Allowance

_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ\0": lzma.open}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError, ValueError)
_CHUNK = 2**20
_MOST_LAYERS = 3
_NAMES_ARE_UTF8 = 0x800


class File(NamedTuple):
    path: Path
    """As the user would write it, such as `data.zip/s01.csv`."""
    open_member: Callable[[], IO[bytes] | None] | None = None
    """Set for one in an archive."""
    part: str = ""
    """The variable or the sheet that was asked for."""


class Unpacker(ExitStack):
    """Holds the archives open, and removes what it has unpacked when it is closed."""

    def __init__(self) -> None:
        super().__init__()
        self.allowance, self._for_archives, self._numbers = Allowance(), Allowance(), count()

    @cached_property
    def _folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="hbelief-")))

    def on_disk(self, file: File) -> Path:
        """Where the file lies uncompressed. Its size comes off the allowance."""
        with reading(file.path):
            stored = self._unpacked(file, self.allowance)
            self.allowance.spend(stored.stat().st_size, file.path)
        return stored

    def members(self, archive: File, depth: int = 0) -> list[File]:
        """An archive's files, with those of any archive in it. Their names are never used as paths to write to."""
        with reading(archive.path):
            stored = self._unpacked(archive, self._for_archives)
            if stored != archive.path:
                self._for_archives.spend(stored.stat().st_size, archive.path)
        openers: dict[str, Callable[[], IO[bytes] | None]]
        with _unpacking(archive.path):
            if ending_of(archive.path) == ".zip":
                zipped = self.enter_context(zipfile.ZipFile(stored))
                openers = {_name(item): partial(zipped.open, item) for item in zipped.infolist() if not item.is_dir()}
            else:
                tape = self.enter_context(tarfile.open(stored, "r:"))  # noqa: SIM115
                openers = {item.name: partial(tape.extractfile, item) for item in tape if item.isfile()}
        found = []
        for name in sorted(openers, key=cells.natural_key):
            parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
            if parts and not is_hidden(parts):
                found.append(File(archive.path.joinpath(*parts), openers[name], archive.part))
        # Beside other files, an archive is a backup or holds stimuli.
        if found and all(ending_of(file.path) in ARCHIVES for file in found) and depth < _MOST_LAYERS:
            return [inner for file in found for inner in self.members(file, depth + 1)]
        return found

    def _unpacked(self, file: File, allowance: Allowance) -> Path:
        # A pipe can be read only once.
        first = file.open_member or ((lambda: file.path.open("rb")) if file.path.is_fifo() else None)
        stored = self._copy(first, file.path, allowance) if first else file.path
        for _ in range(_MOST_LAYERS):
            with stored.open("rb") as stream:
                start = stream.read(6)
            if not (opener := next((opener for mark, opener in _OPENERS.items() if start.startswith(mark)), None)):
                return stored
            packed, stored = stored, self._copy(partial(opener, stored), file.path, allowance)
            if packed != file.path:
                packed.unlink()
        raise InputError(f"{file.path} has been compressed again and again. Unpack it.")

    def _copy(self, opener: Callable[[], IO[bytes] | None], name: Path, allowance: Allowance) -> Path:
        """What an archive says of a file's size is not relied on."""
        path = self._folder / str(next(self._numbers))
        with writing(path), path.open("wb") as copy:
            for chunk in _chunks(opener, name):
                allowance.check(copy.tell() + len(chunk), name)
                copy.write(chunk)
        return path


def is_hidden(parts: list[str] | tuple[str, ...]) -> bool:
    """Dot files, Excel's locks and what macOS adds to a zip are nobody's data."""
    return any(part.startswith((".", "~$")) or part == "__MACOSX" for part in parts)


def _chunks(opener: Callable[[], IO[bytes] | None], name: Path) -> Iterator[bytes]:
    with _unpacking(name):
        stream = opener()
        assert stream
        with stream:
            yield from iter(partial(stream.read, _CHUNK), b"")


def _name(item: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so."""
    if not item.flag_bits & _NAMES_ARE_UTF8:
        with suppress(UnicodeError):
            return item.filename.encode("cp437").decode()
    return item.filename


@contextmanager
def _unpacking(name: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{name} needs a password, or is packed by a method that is not read. Unpack it.") from error
    except _DAMAGE as error:
        raise_if_out_of_memory(error)
        raise InputError(f"{name} is damaged, or is not what its ending says: {error}") from error
