"""The sampling plans of a two-way table: which totals the design fixed."""

from collections.abc import Iterable

from bayeszoo.errors import BayesZooError
from bayeszoo.reading.two_way.counts import Table

FIXED = {
    "poisson": "nothing",
    "joint": "the grand total",
    "rows": "the totals by {rows}",
    "columns": "the totals by {columns}",
    "both": "the totals by {rows} and by {columns}",
}


def fixed_by(plan: str, table: Table) -> str:
    """What a plan fixes, by variable name."""
    return FIXED[plan].format(rows=table.row_name, columns=table.column_name)


def missing_plan(table: Table, plans: Iterable[str]) -> BayesZooError:
    """The error that explains the choices."""
    lines = [
        f"  {plan:8} "
        + (f"{fixed_by(plan, table)} fixed in advance" if plan in FIXED else "to see every plan")
        for plan in plans
    ]
    opening = "The Bayes factor depends on which totals the design fixed, so give sampling as:"
    return BayesZooError("\n".join([opening, *lines]))
