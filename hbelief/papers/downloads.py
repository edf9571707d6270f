"""Other people's data, which we may not redistribute: found in the user's folder or downloaded, and checked."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import pooch

from hbelief._util.errors import InputError, ServiceError, counted, is_full_disk
from hbelief._util.files import reading
from hbelief._util.progress import Progress

ADDRESS = "https://raw.githubusercontent.com"
CACHE_VARIABLE = "HBELIEF_CACHE"
_SECONDS_TO_WAIT = 15
_AT_ONCE = 4


class Repository(NamedTuple):
    """On GitHub, at one commit."""

    name: str
    commit: str
    folder: str
    """What a copy of it is called in a folder that holds several."""


@dataclass(frozen=True)
class Pinned:
    repository: Repository
    path: str
    sha256: str | None
    """None where we have never seen the file, so that only the commit pins it."""

    @property
    def url(self) -> str:
        return f"{ADDRESS}/{self.repository.name}/{self.repository.commit}/{self.path}"

    def place_in(self, data: str | os.PathLike[str]) -> Path | None:
        """`data` is a copy of the repository, or a folder that holds one under our name or git's."""
        copies = (self.repository.folder, self.repository.name.partition("/")[2], "")
        return next((path for values in copies if (path := Path(data, values, self.path).expanduser()).is_file()), None)

    def found_in(self, data: str | os.PathLike[str]) -> Path:
        if not (path := self.place_in(data)):
            raise InputError(
                f"The folder {data} has neither {self.path} nor {self.repository.folder}/{self.path}. "
                f"Put {self.url} there, or leave out --data to download it."
            )
        if not self._is_intact(path):
            raise InputError(f"{path} differs from the published file. Replace it with {self.url}.")
        return path

    def _is_intact(self, path: Path) -> bool:
        with reading(path):
            content = path.read_bytes()
        # Git for Windows changes the line endings of the text files that it checks out.
        return self.sha256 in (
            None,
            *(sha256(variant).hexdigest() for variant in (content, content.replace(b"\r\n", b"\n"))),
        )

    @property
    def in_cache(self) -> Path:
        cache = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("hbelief")).expanduser()
        return cache / self.repository.folder / self.repository.commit / self.path

    @property
    def is_cached(self) -> bool:
        return self.in_cache.is_file() and self._is_intact(self.in_cache)

    def download(self) -> None:
        pooch.get_logger().setLevel("WARNING")
        try:
            self.in_cache.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep downloads in {self.in_cache.parent}: {error.strerror}. Set {CACHE_VARIABLE} to a folder."
            ) from error
        try:
            downloader = pooch.HTTPDownloader(timeout=_SECONDS_TO_WAIT)
            pooch.retrieve(self.url, self.sha256, self.in_cache.name, self.in_cache.parent, downloader=downloader)
        except OSError as error:
            if is_full_disk(error):
                raise
            status = getattr(getattr(error, "response", None), "status_code", None)
            why = f"HTTP {status}" if status else type(error).__name__
            raise ServiceError(f"{self.url} could not be downloaded ({why}).") from error
        except ValueError as error:
            raise ServiceError(f"What {self.url} sent differs from the published file, and was discarded.") from error


def obtain(
    files: Sequence[Pinned], data: str | os.PathLike[str] | None, download: bool, progress: Progress
) -> list[Path]:
    """From `data` if there is one. Else from the cache or the network, or a ServiceError if neither has them all."""
    if data is not None:
        return [file.found_in(data) for file in files]
    if wanted := [file for file in files if not file.is_cached]:
        if not download:
            raise ServiceError(f"{wanted[0].path} was not given with --data, and downloading is off.")
        with (
            progress.bar(f"Downloading {counted(len(wanted), 'file')} from GitHub", len(wanted)) as advance,
            ThreadPoolExecutor(_AT_ONCE) as threads,
        ):
            for done, _ in enumerate(threads.map(Pinned.download, wanted), 1):
                advance(done)
    return [file.in_cache for file in files]
