"""Learners in files of their own, as users write them. The manual's examples are in `models/`."""

from pathlib import Path

_HERE = Path(__file__).parent


def example_learner(name):
    (file,) = (path for folder in (_HERE, _HERE.parents[2] / "models") for path in folder.glob(f"{name}.py"))
    return f"{file}:{name}"
