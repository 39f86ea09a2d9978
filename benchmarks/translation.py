"""A case as the peers take it: numeric columns, and bayeszoo's default priors as plain numbers.

The default g-prior is independent normals on whitened predictors. So peers get the columns both
raw (x1, x2...) and whitened (w1, w2...). They return draws in the order of bayeszoo's summary.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import bayeszoo as bz
from benchmarks.cases import Case
from benchmarks.common import Job

FAMILIES = {"loglinear": "poisson", "bradley_terry": "logistic"}
# The prior sd of the intercept and of each whitened slope, where it is not (2.5, 2).
SCALES = {"probit": (1.5, (np.pi / 2) ** 0.5), "poisson": (5, 1), "negative_binomial": (5, 1)}


@dataclass(frozen=True)
class Translation:
    job: Job
    labels: list[str]  # the shared parameters: all but group effects and correlations
    centre: np.ndarray
    whitening: np.ndarray

    def raw(self, draws: np.ndarray) -> np.ndarray:
        """Draws for the whitened columns, as draws for the formula's own."""
        draws, width, job = draws.copy(), len(self.centre), self.job
        for at in range(job["levels"] - 1 if job["family"] == "multinomial" else 1):
            first = at * (width + 1) + job["intercept"]
            slopes = draws[:, first : first + width]
            slopes[:] = slopes @ self.whitening.T
            if job["intercept"]:
                draws[:, first - 1] -= slopes @ self.centre
            else:
                draws[:, width:] += (slopes @ self.centre)[:, None]  # the cutpoints
        return draws


def column(label: str, frame: pd.DataFrame, model: str) -> np.ndarray:
    """The predictor that a coefficient's name describes."""
    values = np.ones(len(frame))
    for name, level in re.findall(r"(\w+)(?:\[(.*?)\])?", label):
        if model == "bradley_terry":
            values *= 1.0 * (frame["home"] == level) - (frame["away"] == level)
        elif level:
            chosen = frame[name].astype(str) == level
            values *= 2 * chosen - 1 if model == "loglinear" else chosen
        else:
            values *= frame[name]
    return np.asarray(values, dtype=float)


def response_columns(case: Case, frame: pd.DataFrame, categories: list[str]) -> pd.DataFrame:
    """The outcome y, trials n, frequency f and offset o, with any group g and its slope s."""
    y = frame[case.formula.split()[0]]
    if case.model == "bradley_terry":
        y = y.astype(str) == frame["home"].astype(str)
    elif categories:
        y = pd.Categorical(y.astype(str), categories).codes + 1
    elif not pd.api.types.is_numeric_dtype(y):
        y = y == "yes"
    table = pd.DataFrame({"y": 1 * np.asarray(y), "o": 0.0})
    for key, option in ("n", "trials"), ("f", "weights"):
        table[key] = frame.get(case.options.get(option), 1)
    if exposure := re.search(r"offset\(log\((\w+)", case.formula):
        table["o"] = np.log(frame[exposure[1]])
    if group := re.search(r"\(1(?: \+ (\w+))? \| (\w+)\)", case.formula):
        table["g"] = pd.factorize(frame[group[2]])[0] + 1
        if group[1]:
            table["s"] = frame[group[1]]
    return table


def translate(case: Case, frame: pd.DataFrame, fit: bz.Fit, folder: Path) -> Translation:
    labels = [name for name in fit.draws if " | " not in name or name.startswith("sd(")]
    terms = dict.fromkeys(name.split(": ")[-1] for name in labels if "|" not in name)
    slopes = [name for name in terms if name not in ("Intercept", "sigma", "shape")]
    x = np.column_stack([column(name, frame, case.model) for name in slopes])
    table = response_columns(case, frame, fit.problem.categories)
    family, people = FAMILIES.get(case.model, case.model), table["n"] * table["f"]
    intercept_sd, slope_sd = SCALES.get(family, (2.5, 2))
    location = -np.log(np.exp(table["o"]).mean())
    if family == "linear":
        location, intercept_sd, slope_sd = table["y"].mean(), table["y"].std(), table["y"].std()
    paired = case.model == "bradley_terry"
    centre, whitening, condition = np.zeros(len(slopes)), np.eye(len(slopes)), 1.0
    if not paired:
        centre = np.average(x, axis=0, weights=people)
        covariance = np.atleast_2d(np.cov(x.T, fweights=people, ddof=0))
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        condition = np.linalg.cond(np.atleast_2d(np.corrcoef(x.T)))
    for prefix, matrix in ("x", x), ("w", (x - centre) @ whitening):
        table[[f"{prefix}{k + 1}" for k in range(len(slopes))]] = matrix
    table.to_csv(folder / "data.csv", index=False)
    group_sd = [slope_sd] * ("g" in table) + [slope_sd / table[s].std() for s in table if s == "s"]
    job = {
        "data": str(folder / "data.csv"),
        "out": str(folder / "draws.csv"),
        "family": family,
        "rows": len(table),
        "width": len(slopes),
        "levels": len(fit.problem.categories),
        "intercept": "Intercept" in terms,
        "paired": paired,
        "offset": bool(table["o"].any()),
        "collinear": bool(condition > 30),
        "location": location,
        "intercept_sd": intercept_sd,
        "slope_sd": 1 if paired else slope_sd,
        "group_sd": group_sd,
        "draws": 1000,
        "seed": 1,
    }
    return Translation(job, labels, centre, whitening)
