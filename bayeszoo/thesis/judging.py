"""A verdict on each printed number, from the number itself and the value computed now."""

import math
from collections.abc import Mapping
from fractions import Fraction

import pandas as pd

from bayeszoo.thesis.ledger import Entry, printed_rows

VERDICTS = {
    "matches": "equal to the printed digits, rounded or cut, within Monte Carlo error",
    "erratum": "the printed value does not follow from the model that the text describes",
    "not recoverable": "the printed value comes from an unseeded random sample",
    "needs survey file": "only the individual NHANES records give it; see the nhanes option",
    "added": "the thesis prints no value",
    "differs": "the values disagree for no known reason",
    "failed": "the recipe stopped with an error",
}
COLUMNS = ["id", "quantity", "printed", "computed", "as_run", "verdict"]

_STANDARD_ERRORS = 3
_OUR_EFFECTIVE_DRAWS = 8000  # about the fewest behind a recipe's posterior summary
# The standard error of each summary of one draw from a standard normal, asymptotically.
_ERRORS = {"mean": 1.0, "sd": 0.71, "50%": 1.25, "2.5%": 2.67, "97.5%": 2.67}


def judge(entry: Entry, values: Mapping[str, float] | None) -> pd.DataFrame:
    """The entry's rows. `values` is None if its recipe failed."""
    rows, known = [], values or {}
    for quantity, text, error, depends_on in printed_rows().loc[entry.id].itertuples():
        printed = float(Fraction(text)) if text else math.nan
        computed, as_run = (known.get(key, math.nan) for key in (quantity, f"as run {quantity}"))
        slipped = abs(printed - as_run) < abs(printed - computed)
        noise = float(error or _summary_error(entry, quantity, known))
        if math.isnan(computed):
            verdict = "needs survey file" if values and depends_on == "survey" else "failed"
        elif not text:
            verdict = "added"
        elif depends_on:
            verdict = "erratum" if slipped else "not recoverable"
        elif agrees(text, computed, noise, cut=not slipped):
            verdict = "matches"
        else:
            verdict = "erratum" if entry.causes else "differs"
        rows.append((entry.id, quantity, printed, computed, as_run, verdict))
    return pd.DataFrame(rows, columns=COLUMNS)


def agrees(text: str, computed: float, error: float = 0.0, cut: bool = True) -> bool:
    """Whether a value near `computed` could be printed as `text`, rounded or else `cut` short."""
    printed = float(Fraction(text))
    unit = 0 if "/" in text else 0.1 ** len(text.partition(".")[2])
    # Cutting digits moves a number towards zero, by less than one unit.
    further = cut and abs(computed) > abs(printed) and computed * printed >= 0
    reach = unit * (0.999 if further else 0.5)
    return abs(computed - printed) <= reach + _STANDARD_ERRORS * error + 1e-9


def _summary_error(entry: Entry, quantity: str, values: Mapping[str, float]) -> float:
    """The Monte Carlo error of both runs in a posterior summary. Zero for anything else."""
    name, _, statistic = quantity.rpartition(" ")
    if math.isinf(entry.effective_draws):
        return 0.0
    scale = _ERRORS.get(statistic, 0) * values.get(f"{name} sd", 0)
    return scale * math.sqrt(1 / entry.effective_draws + 1 / _OUR_EFFECTIVE_DRAWS)
