"""What a saved number depends on, besides its inputs: the libraries' versions and hbelief's own code."""

from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("hbelief", "pymc", "pytensor", "nutpie", "numba", "arviz", "bambi", "numpy", "scipy", "pandas")
_COMPUTE_NOTHING = ("cli", "report")
"""Every other package counts, so that a new one cannot be forgotten."""

version_of = cache(version)


def hash_of_numerical_code(package: Path) -> str:
    sources = sorted((path.relative_to(package).parts, path) for path in package.rglob("*.py"))
    digest = sha256()
    for parts, path in sources:
        if parts[0] not in _COMPUTE_NOTHING:
            digest.update(repr(parts).encode() + path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:12]


@cache
def versions() -> dict[str, str]:
    """hbelief's version number alone would not do, since a checkout changes while that stays."""
    numbers = {name: version_of(name) for name in _LIBRARIES}
    return numbers | {"numerical code": hash_of_numerical_code(Path(__file__).parent.parent)}
