"""Names for the array types that every layer passes around."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]

# Points (n, d) to log densities (n,), with -inf wherever the density is undefined.
LogDensity: TypeAlias = Callable[[Floats], Floats]
# Points (n, d) to log densities (n,) and gradients (n, d).
Gradient: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
