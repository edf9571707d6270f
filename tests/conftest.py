import os
from pathlib import Path

import pytensor
import pytest
from hypothesis import HealthCheck, settings

import hbelief as hb
from tests.studies import study

ROOT = Path(__file__).parent.parent
PEARCE_HALL = f"{ROOT / 'models' / 'pearce_hall.py'}:pearce_hall"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public():
    """Other people's data and reference fits, which may not be copied into this repository."""
    folder = Path(os.environ.get("HBELIEF_TEST_DATA", ROOT.parent / "shared"))
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no public test data in {folder}")
    return folder


@pytest.fixture
def interpreted():
    """Run PyTensor graphs in Python: for small inputs that is far quicker than compiling them."""
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


@pytest.fixture(scope="session")
def optimists():
    return study()


@pytest.fixture(scope="session")
def saved(optimists, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    return hb.fit(optimists, out=folder, progress=False), folder


@pytest.fixture(scope="session")
def result(saved):
    return saved[0]
