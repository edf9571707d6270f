"""Names for the array types in signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Flags = NDArray[np.bool_]
type Tensor = Any
"""A PyTensor expression."""
type Values = Any
"""NumPy arrays or PyTensor expressions, for formulas that serve both."""
