"""A user's seed, and the independent streams of randomness under it."""

from collections.abc import Sequence
from numbers import Integral
from zlib import crc32

import numpy as np

from hbelief._util.errors import InputError


def check_seed(seed: int) -> None:
    if not (isinstance(seed, Integral) and 0 <= seed < 2**63):
        raise InputError(f"The seed is {seed!r}, but --seed must be a whole number, 0 or more and below 2**63.")


def stream_of(name: str) -> int:
    """Each learner or measure has a stream of its own, so that adding one leaves the others' results as they were."""
    return crc32(name.encode())


def seed_for(name: str, seed: int) -> int:
    return int(np.random.SeedSequence([seed, stream_of(name)]).generate_state(1)[0])


def generator(seed: int | Sequence[int], *place: int) -> np.random.Generator:
    """Independent for each place under one seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))
