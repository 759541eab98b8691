"""Array type aliases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Always float64, but numpy's stubs lose the width in its linear algebra.
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
