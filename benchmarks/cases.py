"""The benchmark's data sets, real and simulated."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import bayeszoo as bz

BIRTHWT = "low ~ age + lwt + race + smoke + ptl + ht + ui + ftv"


@dataclass(frozen=True)
class Case:
    model: str
    data: str | Callable[[], pd.DataFrame]
    formula: str
    options: dict[str, Any] = field(default_factory=dict)

    def frame(self) -> pd.DataFrame:
        return bz.load_data(self.data) if isinstance(self.data, str) else self.data()

    def fit(self, frame: pd.DataFrame, seed: int = 1, **more: Any) -> bz.Fit:
        return bz.fit(self.model, frame, self.formula, seed=seed, **self.options | more)


def outcome(model: str, eta: np.ndarray, rng: np.random.Generator) -> Any:
    size = len(eta)
    match model:
        case "logistic":
            return rng.binomial(1, expit(eta))
        case "probit":
            return rng.binomial(1, ndtr(eta))
        case "poisson":
            return rng.poisson(np.exp(eta))
        case "negative_binomial":
            return rng.poisson(np.exp(1 + eta) * rng.gamma(2, 0.5, size))
        case "linear":
            return eta + rng.normal(size=size)
        case "ordinal":
            codes = np.digitize(eta + rng.logistic(size=size), [-1, 0, 1.5])
            return pd.Categorical.from_codes(codes, list("abcd"), ordered=True)
    utility = np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(size, 3))
    return pd.Categorical.from_codes(utility.argmax(axis=1), list("abc"))


def simulate(
    model: str,
    rows: int,
    width: int,
    *,
    correlation: float = 0,
    strength: float = 0.7,
    decades: float = 0,
    levels: int = 0,
    groups: int = 0,
) -> pd.DataFrame:
    """An outcome y, predictors x1, x2... and perhaps a group g.

    `decades` spreads the predictors' units, and `levels` turns them into factors.
    """
    rng = np.random.default_rng([rows, width])
    x = np.sqrt(1 - correlation) * rng.normal(size=(rows, width))
    x += np.sqrt(correlation) * rng.normal(size=(rows, 1))
    if levels:
        x = rng.integers(levels, size=(rows, width))
    slopes = rng.normal(size=width)
    eta = (x - x.mean(axis=0)) @ slopes * strength / np.linalg.norm(slopes)
    if decades:
        x = (x + 20) * np.logspace(-decades, decades, width)
    frame = pd.DataFrame(x, columns=[f"x{k + 1}" for k in range(width)])
    if levels:
        frame = frame.astype("category")
    if groups:
        frame["g"] = rng.integers(groups, size=rows)
        eta += rng.normal(0, 0.7, groups)[frame["g"]]
    return frame.assign(y=outcome(model, eta, rng))


def simulated(model: str, rows: int, width: int, **shape: Any) -> Case:
    terms = [f"x{k + 1}" for k in range(width)] + ["(1 | g)"] * ("groups" in shape)
    return Case(model, partial(simulate, model, rows, width, **shape), "y ~ " + " + ".join(terms))


def league(players: int, matches: int) -> pd.DataFrame:
    rng = np.random.default_rng([players, matches])
    home = rng.integers(players, size=matches)
    away = (home + rng.integers(1, players, size=matches)) % players
    ability, names = rng.normal(size=players), np.array([f"p{k}" for k in range(players)])
    winner = np.where(rng.random(matches) < expit(ability[home] - ability[away]), home, away)
    return pd.DataFrame({"home": names[home], "away": names[away], "winner": names[winner]})


def matches_case(data: str | Callable[[], pd.DataFrame]) -> Case:
    """A fixed scale makes Bradley-Terry a logistic regression, which the peers can fit."""
    return Case("bradley_terry", data, "winner ~ home + away", {"priors": {"scale": "constant(1)"}})


def binary_table(ways: int, people: int) -> pd.DataFrame:
    rng = np.random.default_rng([ways, people])
    signs = np.array(list(product([-1, 1], repeat=ways)))
    pairs = np.triu(rng.normal(0, 0.1, (ways, ways)), 1)
    weights = np.exp(signs @ rng.normal(0, 0.3, ways) + np.sum(signs @ pairs * signs, axis=1))
    cells = pd.DataFrame(np.where(signs > 0, "yes", "no"), columns=list("abcdefghij"[:ways]))
    return cells.assign(count=rng.multinomial(people, weights / weights.sum()))


def two_way_terms(ways: int, people: int) -> Case:
    formula = f"count ~ ({' + '.join('abcdefghij'[:ways])})^2"
    return Case("loglinear", partial(binary_table, ways, people), formula)


def centred_sleepstudy() -> pd.DataFrame:
    """Centring puts every sampler's prior on the intercepts' spread at the same day."""
    frame = bz.load_data("sleepstudy")
    return frame.assign(Days=frame["Days"] - frame["Days"].mean())


CASES = {
    "birthwt": Case("logistic", "birthwt", BIRTHWT),
    "birthwt_probit": Case("probit", "birthwt", BIRTHWT),
    "birthwt_linear": Case("linear", "birthwt", BIRTHWT.replace("low", "bwt")),
    # These priors are as weak as the peers' normal ones.
    "student_priors": Case(
        "logistic", "birthwt", BIRTHWT, {"priors": {"beta": "student_t(3, 0, 5)"}}
    ),
    "normal_priors": Case(
        "linear", "birthwt", BIRTHWT.replace("low", "bwt"), {"priors": {"beta": "normal(0, 2000)"}}
    ),
    "wells": Case("logistic", "wells", "switch ~ arsenic + distance + education"),
    "lung_cancer": Case("poisson", "lung_cancer", "cases ~ age + city + offset(log(population))"),
    "quine": Case("negative_binomial", "quine", "Days ~ Eth + Sex + Age + Lrn"),
    "hsb2": Case("multinomial", "hsb2", "prog ~ ses + write"),
    "housing": Case("ordinal", "housing", "Sat ~ Infl + Type + Cont", {"weights": "Freq"}),
    "dayton": Case("loglinear", "dayton", "count ~ (alcohol + cigarettes + marijuana)^2"),
    "baseball": matches_case("baseball"),
    "cbpp": Case("logistic", "cbpp", "incidence ~ C(period) + (1 | herd)", {"trials": "size"}),
    "epil": Case("poisson", "epil", "y ~ lbase + trt + lage + V4 + (1 | subject)"),
    "sleepstudy": Case("linear", centred_sleepstudy, "Reaction ~ Days + (1 + Days | Subject)"),
    "badly_scaled": simulated("logistic", 500, 5, decades=3),
    "correlated": simulated("poisson", 500, 8, correlation=0.99),
    "nearly_separated": simulated("logistic", 100, 3, strength=12),
    "large_logistic": simulated("logistic", 20_000, 10),
    "large_poisson": simulated("poisson", 20_000, 10),
    "large_linear": simulated("linear", 10_000, 10),
    "large_negative_binomial": simulated("negative_binomial", 5_000, 5),
    "large_multinomial": simulated("multinomial", 5_000, 3),
    "large_ordinal": simulated("ordinal", 5_000, 5),
    "large_loglinear": two_way_terms(8, 50_000),
    "large_bradley_terry": matches_case(partial(league, 40, 4_000)),
    "large_hierarchical": simulated("logistic", 5_000, 3, groups=100),
}


def unseen(seed: int) -> dict[str, Case]:
    """A case of random size and shape from each family, so that no tuning can have seen it."""
    rng = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    cases = {}
    plain = [
        "logistic",
        "probit",
        "poisson",
        "negative_binomial",
        "linear",
        "multinomial",
        "ordinal",
    ]
    for model in plain:
        rows = between(40, 5_000)
        width = between(2, min(40, rows // 10))
        shape = {"correlation": rng.uniform(0, 0.9), "strength": rng.uniform(0.3, 1.5)}
        cases[f"{model}_{rows}_by_{width}"] = simulated(model, rows, width, **shape)
    for model in "logistic", "poisson", "linear":
        groups = between(6, 100)
        rows = groups * between(4, 30)
        cases[f"{model}_{rows}_in_{groups}"] = simulated(model, rows, between(2, 6), groups=groups)
    ways, players = between(3, 7), between(5, 50)
    cases[f"loglinear_{ways}_ways"] = two_way_terms(ways, 2**ways * between(5, 200))
    matches = players * between(8, 50)
    cases[f"bradley_terry_{players}"] = matches_case(partial(league, players, matches))
    return cases
