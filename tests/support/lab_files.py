"""One small study, and ways to save it as other programs do."""

import struct

import numpy as np
import pandas as pd

import hbelief as hb


def small_study(n_subjects=3, n_trials=12, seed=0):
    """Two interleaved contexts of two options. Each subject misses their third trial."""
    rng, size = np.random.default_rng(seed), n_subjects * n_trials
    frame = pd.DataFrame(
        {
            "subject": np.repeat(np.arange(1, n_subjects + 1), n_trials),
            "trial": np.tile(np.arange(1, n_trials + 1), n_subjects),
            "context": rng.integers(1, 3, size),
            "choice": rng.integers(1, 3, size).astype(float),
            "reward": rng.choice([0.1, 2.0], size),
        }
    )
    frame.loc[frame["trial"] == 3, ["choice", "reward"]] = np.nan
    return frame


def trials_of(log):
    """Each subject's contexts, choices and outcomes in time order, whatever the subjects are called."""
    table = log.table.reindex(columns=["subject", "context", "choice", "reward"])
    rows = table.astype(object).where(table.notna(), None).groupby("subject", sort=False, observed=True)
    return [own.drop(columns="subject").to_numpy().tolist() for _, own in rows]


def assert_reads_as(frame, source, **options):
    log = hb.read_log(source, **options)
    assert trials_of(log) == trials_of(hb.read_log(frame))
    return log


def cell(items):
    """MATLAB's 1 x n cell array."""
    array = np.empty((1, len(items)), dtype=object)
    for place, item in enumerate(items):
        array[0, place] = item
    return array


def struct_array(records):
    array = np.empty((1, len(records)), dtype=[(name, object) for name in records[0]])
    for place, record in enumerate(records):
        for name, value in record.items():
            array[name][0, place] = value
    return array


class R:
    """An R object with attributes. The code that saves it shares nothing with the reader."""

    def __init__(self, value, **attributes):
        self.value, self.attributes = (
            value,
            {name.strip("_").replace("__", "."): own for name, own in attributes.items()},
        )


def r_frame(columns, classes=("data.frame",)):
    first = next(iter(columns.values()))
    n_rows = len(first.value if isinstance(first, R) else first)
    names = np.array(list(columns))
    return R(list(columns.values()), names=names, class_=np.array(classes), row__names=np.array([np.nan, -n_rows]))


def r_factor(values, levels):
    codes = np.array([levels.index(value) + 1 if value in levels else -(2**31) for value in values])
    return R(codes, levels=np.array(levels), class_=np.array(["factor"]))


def r_array(values, *dimnames):
    labels = {"dimnames": [None if names is None else np.array(names) for names in dimnames]} if dimnames else {}
    return R(values.ravel(order="F"), dim=np.array(values.shape), **labels)


def _integers(*numbers):
    return struct.pack(f">{len(numbers)}i", *numbers)


def _r_text(text):
    return _integers(9, -1) if text is None else _integers(9 | 8 << 12, len(text.encode())) + text.encode()


def _pairlist(items):
    pairs = (_integers(2 | 1 << 10, 1) + _r_text(name) + _serialised(value) for name, value in items.items())
    return b"".join(pairs) + _integers(254)


def _serialised(item):
    if isinstance(item, bytes):
        return item
    if isinstance(item, dict):
        item = R(list(item.values()), names=np.array(list(item)))
    value, attributes = (item.value, item.attributes) if isinstance(item, R) else (item, {})
    if value is None:
        return _integers(254)
    if isinstance(value, list):
        kind, body = 19, b"".join(map(_serialised, value))
    elif (value := np.atleast_1d(value)).dtype.kind in "UO":
        kind, body = 16, b"".join(map(_r_text, value))
    else:
        kind = {"b": 10, "i": 13, "f": 14}[value.dtype.kind]
        body = value.astype(">f8" if kind == 14 else ">i4").tobytes()
    flags = kind | bool(attributes) << 9 | ("class" in attributes) << 8
    return _integers(flags, len(value)) + body + (_pairlist(attributes) if attributes else b"")


R_FUNCTION = _integers(3 | 1 << 10, 253, 254, 254)
"""`function() NULL`, with no source kept."""


def r_sequence(length):
    """`1:length`, as R saves it since 3.5."""
    about = (
        _integers(2, 1) + _r_text("compact_intseq") + _integers(2, 1) + _r_text("base") + _integers(2, 13, 1, 13, 254)
    )
    return _integers(238) + about + _serialised(np.array([length, 1.0, 1.0])) + _integers(254)


def rds(item):
    return b"X\n" + _integers(2, 0x40300, 0x20300) + _serialised(item)


def rdata(**variables):
    return b"RDX2\nX\n" + _integers(2, 0x40300, 0x20300) + _pairlist(variables)


def eprime(subject, frames, finished=True):
    """`frames` are (level, values), in the order in which E-Prime logs them."""
    header = {"VersionPersist": 1, "LevelName": "Session", "Experiment": "cards", "Subject": subject, "Session": 1}
    lines = ["*** Header Start ***", *(f"{key}: {value}" for key, value in header.items()), "*** Header End ***"]
    for level, values in [*frames, *[(1, {"Experiment": "cards", "Subject": subject})] * finished]:
        own = [f"Level: {level}", "*** LogFrame Start ***", *(f"{key}: {value}" for key, value in values.items())]
        lines += ["\t" * (level - 1) + line for line in [*own, "*** LogFrame End ***"]]
    return "\r\n".join(lines) + "\r\n"
