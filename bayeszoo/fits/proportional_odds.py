"""A check of the ordinal model's assumption that a predictor has one effect at all cutpoints."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayeszoo.display import Result, Section, number
from bayeszoo.errors import DataError, ModelError
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import prepare
from bayeszoo.fits.maximum_likelihood import maximise
from bayeszoo.problems.regression.preparing import coding_of
from bayeszoo.support.arrays import Floats

_DOUBTFUL = 0.05


@dataclass(frozen=True, repr=False)
class ProportionalOdds(Result):
    slopes: pd.DataFrame  # a row for each coefficient, a column for each cutpoint
    tests: pd.DataFrame  # chi_squared, df and p: all coefficients together, then each alone

    @property
    def p_value(self) -> float:
        return float(self.tests["p"].iloc[0])

    def sections(self) -> list[Section]:
        return [
            Section("Proportional odds: slopes fitted separately at each cutpoint", self.slopes),
            Section("Brant's test that they are equal", self.tests, [self.paragraph()]),
        ]

    def paragraph(self) -> str:
        finding = f"(Brant's test, p = {number(self.p_value, 2)})"
        if self.p_value >= _DOUBTFUL:
            return f"The data are consistent with proportional odds {finding}."
        worst = self.tests["p"].iloc[1:].idxmin()
        return (
            f"The slopes differ between cutpoints {finding}, most clearly for {worst}. Put that "
            "term inside cs(), which gives it a slope for each, and compare the two fits."
        )

    def to_dict(self) -> dict[str, Any]:
        return {"slopes": self.slopes, "tests": self.tests, "p_value": self.p_value}


def proportional_odds(fit: Fit) -> ProportionalOdds:
    """Fit a logistic regression at each cutpoint, and test that the slopes agree (Brant 1990)."""
    problem = fit.problem
    declaration, constants = problem.model.declaration, problem.constants
    plain = set(declaration.get("data", {}).values()) <= {1}  # the first link and the first kind
    suits = declaration.get("response") == "ordered" and plain and constants["D"] == 1
    if not (
        suits and constants["P"] and not constants["G"] and np.unique(problem.rows["y"])[2:].size
    ):
        raise ModelError(
            "This check needs a cumulative logit fit with a predictor, three or more observed "
            "categories, and no cs() or group terms. For other ordinal fits, compare x with cs(x)."
        )
    names = coding_of(problem).main.coefficients
    rows = problem.rows | {"offsets": problem.rows["offsets"].ravel()}
    observed = np.unique(rows["y"])
    fits = [_above(rows, category) for category in observed[:-1]]
    slopes, covariance = _stacked(fits, rows)
    steps = np.diff(np.eye(len(fits)), axis=0)
    tests: dict[str, Any] = {}
    for name, chosen in [("all", np.eye(len(names))), *zip(names, np.eye(len(names)), strict=True)]:
        contrast = np.kron(steps, np.atleast_2d(chosen))
        gaps = contrast @ slopes.ravel()
        statistic = gaps @ np.linalg.solve(contrast @ covariance @ contrast.T, gaps)
        key = f"({name})" if not tests else name
        tests[key] = statistic, len(gaps), special.chdtrc(len(gaps), statistic)
    cuts = [f"above {problem.categories[category - 1]}" for category in observed[:-1]]
    table = pd.DataFrame(list(tests.values()), list(tests), ["chi_squared", "df", "p"])
    return ProportionalOdds(pd.DataFrame(slopes.T, names, cuts), table)


def _above(rows: dict[str, Any], category: int) -> Floats:
    """The maximum-likelihood intercept and slopes for being above a category."""
    frame = pd.DataFrame(rows["X"]).add_prefix("x")
    formula = f"y ~ {' + '.join(frame.columns)} + offset(shift)"
    frame = frame.assign(y=rows["y"] > category, w=rows["weight"], shift=rows["offsets"])
    estimates = maximise(prepare("logistic", frame, formula, weights="w")).table["estimate"]
    if len(estimates) != rows["X"].shape[1] + 1 or estimates.isna().any():
        raise DataError(
            "A predictor separates the outcome at one of the cutpoints, so its slope there cannot "
            "be estimated. Merge the sparse categories, or compare the multinomial model."
        )
    return estimates.to_numpy()


def _stacked(fits: list[Floats], rows: dict[str, Any]) -> tuple[Floats, Floats]:
    """The slopes at each cutpoint, and their joint covariance."""
    design = np.column_stack([np.ones(len(rows["y"])), rows["X"]])
    above = [special.expit(design @ beta + rows["offsets"]) for beta in fits]
    centred = design - np.append(0, design[:, 1:].mean(axis=0))

    def cross(low: int, high: int) -> Floats:
        return np.asarray(centred.T * (rows["weight"] * above[high] * (1 - above[low])) @ centred)

    cuts = range(len(fits))
    inverse = [np.linalg.inv(cross(k, k))[1:] for k in cuts]
    blocks = [[inverse[a] @ cross(*sorted((a, b))) @ inverse[b].T for b in cuts] for a in cuts]
    return np.array(fits)[:, 1:], np.block(blocks)
