"""An array for xarray that is computed when first read."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from bayeszoo.support.arrays import Floats


def deferred(compute: Callable[[], Floats], shape: tuple[int, ...], kind: type) -> Any:
    """The data of a variable, as `compute()` reshaped. Once read, they act as a NumPy array."""
    lazy: Any = indexing.LazilyIndexedArray(_Computed(compute, shape, kind))
    return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))  # type: ignore[no-untyped-call]


class _Computed(BackendArray):
    def __init__(self, compute: Callable[[], Floats], shape: tuple[int, ...], kind: type) -> None:
        self._compute, self.shape, self.dtype = compute, shape, np.dtype(kind)

    @cached_property
    def _values(self) -> Floats:
        return np.asarray(self._compute(), dtype=self.dtype).reshape(self.shape)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, self._values.__getitem__
        )
