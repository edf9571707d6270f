"""Each vector operation against PyTensor's own."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hbelief.engine.compiling import cache_key
from hbelief.engine.lowering import unsupported
from hbelief.engine.rows import compile_rows, lowered
from hbelief.engine.simd import WIDTH
from hbelief.learners.fingerprint import fingerprint_of

x, y = pt.dscalars("x", "y")
RELATIVE = [
    x + y - 2, x * y / 3, x / y, -x, abs(x), pt.sign(x), pt.sqr(x), pt.reciprocal(x), pt.sqrt(x), pt.floor(x),
    pt.ceil(x), pt.exp(x), pt.log(x), pt.sigmoid(x), x**2, x**3, x**-1, x**0, pt.maximum(x, y), pt.minimum(x, y),
    pt.clip(x, -1, 2), pt.switch(x > y, x, 7), x < y, x <= y, x >= y, pt.eq(x, y), pt.neq(x, y), ~(x > 0),
    (x > 0) & (y > 0), (x > 0) | (y > 0), (x > 0) ^ (y > 0), (x > 0) * (y > 0), 1 - (x > 0), x.astype("int64"),
    x.astype("bool"), pt.second(x, y), pt.erfc(pt.clip(x, -26, 26)), pt.erfcx(pt.maximum(x, -20)),
]  # fmt: skip
ABSOLUTE = [pt.erf(x), pt.expm1(x), pt.log1p(abs(x)), pt.softplus(x), pt.tanh(x), x ** pt.clip(y, -3, 3)]
numbers = st.floats(-700, 700).map(lambda value: round(value, 20)) | st.sampled_from([0.0, 1.0, -1.0, 2.0])


@pytest.fixture(scope="module")
def both():
    outputs = RELATIVE + ABSOLUTE
    assert not unsupported(outputs)
    key = cache_key(compile_rows.__module__, fingerprint_of([x, y], outputs))
    on_rows = compile_rows(2, lowered([x, y], outputs), key)
    interpreted = pytensor.function([x, y], outputs, mode=pytensor.Mode("py", None))

    def evaluate(pairs):
        results = np.empty((1, len(outputs), WIDTH))
        arrays = np.array(pairs).T.flatten(), results.reshape(-1), np.array([WIDTH])
        on_rows(*arrays)
        with np.errstate(all="ignore"):
            return results[0], np.array([interpreted(*pair) for pair in pairs], dtype=float).T

    return evaluate


@settings(max_examples=100)
@given(st.lists(st.tuples(numbers, numbers).map(lambda pair: np.add(pair, 0.0)), min_size=WIDTH, max_size=WIDTH))
def test_operations_match(both, pairs):
    ours, theirs = both(pairs)
    np.testing.assert_allclose(ours[: len(RELATIVE)], theirs[: len(RELATIVE)], rtol=1e-12)
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-13)


def test_exp_and_log_at_their_edges(both):
    edges = [-np.inf, -1e4, 1e4, np.inf, np.nan, 5e-324, 1e308, 0.0]
    ours, theirs = both([(edge, 1.0) for edge in edges])
    np.testing.assert_allclose(ours[11:14], theirs[11:14], rtol=1e-13)


def test_what_has_no_vector_form_is_named():
    assert unsupported([pt.arctan(x) + y]) == ["Arctan"]
    assert unsupported([x.astype("int64") & 3])
    assert unsupported([pt.stack([x, y]).max()])
