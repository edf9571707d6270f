"""What a saved number depends on, besides its inputs: the libraries' versions and hbelief's own code."""

from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = ("hbelief", "pymc", "pytensor", "nutpie", "numba", "arviz", "bambi", "numpy", "scipy", "pandas")
_COMPUTE_NOTHING = ("cli", "report")
"""Every other package counts, so that a new one cannot be forgotten."""

version_of = cache(version)


def hash_of_numerical_code(package: Path) -> str:
    sources = (path for path in package.rglob("*.py") if path.relative_to(package).parts[0] not in _COMPUTE_NOTHING)
    return _hash_of(package, sources)


@cache
def hash_of_reporting_code() -> str:
    """With its templates."""
    files = (_PACKAGE / "report").rglob("*.*")
    return _hash_of(_PACKAGE, (path for path in files if path.suffix in (".py", ".html", ".css", ".js")))


def _hash_of(package: Path, sources: Iterable[Path]) -> str:
    digest = sha256()
    for parts, path in sorted((path.relative_to(package).parts, path) for path in sources):
        digest.update(repr(parts).encode() + path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]


@cache
def versions() -> dict[str, str]:
    """hbelief's version number alone would not do, since a checkout changes while that stays."""
    numbers = {name: version_of(name) for name in _LIBRARIES}
    return numbers | {"numerical code": hash_of_numerical_code(_PACKAGE)}
