"""Other people's data, which we may not redistribute: found in the user's folder or downloaded, and checked."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from hbelief.errors import InputError, ServiceError
from hbelief.progress import Progress

ADDRESS = "https://raw.githubusercontent.com"
CACHE_VARIABLE = "HBELIEF_CACHE"
_SECONDS_TO_WAIT = 15


@dataclass(frozen=True)
class Pinned:
    """One file of a GitHub repository, at one commit."""

    repository: str
    commit: str
    path: str
    sha256: str
    folder: str
    """What a copy of the repository is called in a folder that holds several."""

    @property
    def url(self) -> str:
        return f"{ADDRESS}/{self.repository}/{self.commit}/{self.path}"

    def found_in(self, data: str | os.PathLike[str]) -> Path:
        """`data` is a copy of the repository, or a folder that holds one."""
        root = Path(data).expanduser()
        path = next((each for each in (root / self.folder / self.path, root / self.path) if each.is_file()), None)
        if path is None:
            raise InputError(
                f"The folder {root} has neither {self.path} nor {self.folder}/{self.path}. Put {self.url} there, "
                "or leave out --data to download it."
            )
        try:
            intact = pooch.file_hash(str(path)) == self.sha256
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
        if not intact:
            raise InputError(f"{path} differs from the published file. Replace it with {self.url}.")
        return path

    def fetched(self, download: bool, progress: Progress) -> Path:
        """From the cache, or else the network. Raises a ServiceError if neither has the very file."""
        cache = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("hbelief")) / self.folder / self.commit
        try:
            return self.found_in(cache)
        except InputError:
            if not download:
                raise ServiceError(f"{self.path} was not given with --data, and downloading is off.") from None
        progress.say(f"Downloading {self.url}")
        pooch.get_logger().setLevel("WARNING")
        try:
            downloader = pooch.HTTPDownloader(timeout=_SECONDS_TO_WAIT)
            return Path(pooch.retrieve(self.url, self.sha256, self.path, cache, downloader=downloader))
        except OSError as error:
            raise ServiceError(f"{self.url} could not be downloaded ({type(error).__name__}).") from error
        except ValueError as error:
            raise ServiceError(f"What {self.url} sent differs from the published file, and was discarded.") from error
