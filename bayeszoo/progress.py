"""Progress bars, shown on a terminal once work has lasted a second."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar on standard error."""
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        return iter(items)
    from tqdm import tqdm

    return iter(tqdm(items, desc=label, total=total, delay=1, leave=False))
