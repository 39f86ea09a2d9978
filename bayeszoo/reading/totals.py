"""Total rows and columns, which must never be counted as categories.

"Total" and "All" are also real levels (total knee replacement; none, some, all), so the
arithmetic decides wherever it can.
"""

import re

import numpy as np
import pandas as pd

from bayeszoo.errors import DataError, listing, warn
from bayeszoo.reading.cells import label
from bayeszoo.reading.layout import with_numbers
from bayeszoo.support.arrays import Array, Floats

_TOTAL = re.compile(
    r"(?:(?:grand|row|col|column|sub)[ _-]?)?(?:totals?|totale|totaal|gesamt|insgesamt|summe)"
    r"(?: general| général| result|ergebnis| \(.*\))?:?",
    re.IGNORECASE,
)
_PERHAPS_TOTAL = re.compile(r"(?:all|sum|overall|margin|Σ)(?: .*)?:?|.* total|total .*", re.I)
_SIZE = re.compile(r"\(?n\)?|n[ _.]?(?:tot|total|obs)|tot\.?|(?:sample|group)[ _]size", re.I)
_MOST_SUBTOTALLED_ROWS = 100_000


def drop_totals(frame: pd.DataFrame) -> pd.DataFrame:
    """A grid of counts less its margins, or a table in long form less its rows of totals."""
    if all(dtype.kind in "iuf" for dtype in frame.dtypes):
        counts = frame.to_numpy(dtype=float)
        typed = frame.columns.name is None  # pd.crosstab names both of its axes
        rows, columns = (
            _margins(frame.index, counts, typed),
            _margins(frame.columns, counts.T, typed),
        )
        return frame.iloc[~rows, ~columns]
    return drop_total_rows(frame)


def drop_total_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """A table in long form less its totals, which are sought if its first or last row is one."""
    texts = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind in "OU"]
    if len(frame) < 3 or not any(
        _may_be_total(frame.iat[row, at]) for at in texts for row in (0, -1)
    ):
        return frame
    labelled = {at: _labelled(frame.iloc[:, at]) for at in texts}
    numbers = frame.select_dtypes("number").to_numpy(dtype=float, na_value=0)
    totals = np.zeros(len(frame), dtype=bool)
    # Subtotals go first, since a grand total sums only the rows that they leave.
    for at, flagged in sorted(labelled.items(), key=lambda item: -item[1].sum()):
        others = frame.iloc[:, [other for other in texts if other != at]]
        if flagged.sum() == 1:
            totals |= flagged & _is_grand_total(frame, at, flagged, numbers, ~flagged & ~totals)
        elif _are_subtotals(others, flagged, numbers):
            totals |= flagged
    if not totals.any():
        return frame
    rows = listing([f"{row + 1:,}" for row in np.flatnonzero(totals)], 5)
    warn(f"Left out as totals: data row {rows}.")
    return _without_rows(frame, totals, texts)


def _is_total(cell: object) -> bool:
    return isinstance(cell, str) and bool(_TOTAL.fullmatch(label(cell)))


def _may_be_total(cell: object) -> bool:
    return _is_total(cell) or (
        isinstance(cell, str) and bool(_PERHAPS_TOTAL.fullmatch(label(cell)))
    )


def _labelled(column: pd.Series) -> Array:
    """The rows labelled "Total" or, if there are none, with a word such as "All"."""
    likely = [cell for cell in column.unique() if _may_be_total(cell)]
    return column.isin([cell for cell in likely if _is_total(cell)] or likely).to_numpy()


def _margins(labels: pd.Index, counts: Floats, typed: bool) -> Array:
    """Which rows of `counts` are totals. Any label may be one in a grid that was `typed`."""
    # Among short codes such as Y and N, an n is a total only if it adds up.
    sized = np.array([bool(_SIZE.fullmatch(label(name))) for name in labels]) & (len(labels) > 2)
    coded = sum(len(label(name)) <= 2 for name in labels) > 1
    plain = np.array([_is_total(name) for name in labels], dtype=bool) | (sized & (not coded))
    flagged = np.array([_may_be_total(name) for name in labels], dtype=bool) | sized
    ends = {0, len(labels) - 1} if typed and len(labels) > 2 else set()
    for at in sorted({*np.flatnonzero(flagged).tolist(), *ends}):
        given = ~np.isnan(counts[at])
        rest = ~plain & (np.arange(len(labels)) != at)
        adds_up = np.allclose(counts[at, given], np.nansum(counts[rest], axis=0)[given], rtol=1e-9)
        if plain[at] and not adds_up:
            raise DataError(
                f"The table's {labels[at]!r} is not the sum of the other counts. Correct the "
                "counts, remove it, or rename it if it is a category."
            )
        adds_up = adds_up and (plain[at] or rest.sum() > 1)
        # Small counts add up by chance.
        if adds_up and not flagged[at] and np.log1p(counts[at, given].clip(0)).sum() > np.log(100):
            raise DataError(
                f"The table's {labels[at]!r} is the sum of the other counts. If it is their total, "
                "remove it or name it Total. If it is a category, move it between two others."
            )
        flagged[at] &= adds_up
    return np.asarray(flagged)


def _is_grand_total(
    frame: pd.DataFrame, at: int, flagged: Array, numbers: Floats, rest: Array
) -> bool:
    row = frame.iloc[int(np.argmax(flagged))]
    total = numbers[flagged][0]
    agrees = np.isclose(total, numbers[rest].sum(axis=0), rtol=1e-9) & (total != 0)
    # Among small numbers a real level such as "all" can equal the sum by chance.
    convincing = (agrees & (total > numbers[rest].max(axis=0, initial=10))).any()
    unlabelled = all(_may_be_total(cell) for cell in row if isinstance(cell, str))
    if not _is_total(row.iloc[at]):
        return bool(convincing and unlabelled)
    if convincing or (unlabelled and (agrees.any() or row.hasnans)):
        return True
    if unlabelled and len(total) and not isinstance(frame.dtypes.iloc[at], pd.CategoricalDtype):
        raise DataError(
            f"The row {row.iloc[at]!r} is not the sum of the other rows. Remove it if it "
            "summarises them, or rename it if it is a level."
        )
    return False


def _are_subtotals(others: pd.DataFrame, flagged: Array, numbers: Floats) -> bool:
    """Whether each flagged row sums the two or more rows that share its other labels."""
    if others.empty or not flagged.any() or len(others) > _MOST_SUBTOTALLED_ROWS:
        return False
    groups = pd.util.hash_pandas_object(others.astype(str), index=False).to_numpy()
    parts = pd.DataFrame(numbers[~flagged]).groupby(groups[~flagged])
    sizes = parts.size().reindex(groups[flagged])
    summed = (sizes > 1).to_numpy()
    # A grand total has no rows of its own, and so is the one that may go unmatched.
    if pd.Index(groups[flagged]).has_duplicates or summed.sum() < max(2, len(summed) - 1):
        return False
    expected = parts.sum().loc[groups[flagged][summed]].to_numpy()
    agrees = np.isclose(numbers[flagged][summed], expected, rtol=1e-9).all(axis=0)
    return bool((agrees & expected.any(axis=0)).any())


def _without_rows(frame: pd.DataFrame, dropped: Array, texts: list[int]) -> pd.DataFrame:
    rest = with_numbers(frame.loc[~dropped], decimal=None)
    for at in texts:
        column = rest.iloc[:, at]
        if isinstance(column.dtype, pd.CategoricalDtype):
            gone = set(frame.iloc[dropped, at].dropna()) - set(column)
            rest.isetitem(at, column.cat.remove_categories(list(gone)).array)
    return rest
