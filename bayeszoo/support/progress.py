"""Progress bars, shown on a terminal or in a notebook once work has lasted a second."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def counter(label: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Yield a function that moves a bar on standard error by so many steps."""
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(desc=label, total=total, delay=1, leave=False) as bar:
        yield bar.update


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, counting them on a bar."""
    with counter(label, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance(1)
