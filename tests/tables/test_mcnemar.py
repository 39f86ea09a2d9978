import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayeszoo.display import jsonable
from bayeszoo.errors import DataError
from bayeszoo.tables.mcnemar import mcnemar

VOTES = [[175, 16], [54, 188]]


@pytest.mark.parametrize("table", [VOTES, "votes"])
def test_the_votes_of_the_thesis(table):
    result = mcnemar(table)
    assert result.log_evidence_null == pytest.approx(-13.073231, abs=1e-6)
    assert result.log_evidence_alternative == pytest.approx(-math.log(71))
    assert result.bf10 == pytest.approx(6704.62, abs=0.01)
    assert result.chi_squared.statistic == pytest.approx(20.62857, abs=1e-5)
    assert result.chi_squared.yates_statistic == pytest.approx(37**2 / 70)
    assert "very strong evidence" in result.paragraph()


def test_evidences_are_binomial_and_beta_binomial_probabilities():
    generator = np.random.default_rng(4)
    for _ in range(20):
        table, prior = generator.integers(0, 3000, (2, 2)), generator.uniform(0.1, 9, 2)
        result, pairs = mcnemar(table, prior), table[0, 1] + table[1, 0]
        assert result.log_evidence_null == pytest.approx(
            stats.binom.logpmf(table[0, 1], pairs, 0.5)
        )
        truth = stats.betabinom.logpmf(table[0, 1], pairs, *prior)
        assert result.log_evidence_alternative == pytest.approx(truth)


def test_effect_sizes():
    summary = mcnemar(VOTES).summary()
    odds = stats.betaprime(17, 55)
    truth = [odds.mean(), odds.std(), *odds.ppf([0.025, 0.5, 0.975])]
    assert list(summary.loc["odds_ratio"]) == pytest.approx(truth, rel=1e-5)
    cells = np.random.default_rng(5).dirichlet(np.ravel(VOTES) + 1, 200_000)
    change = (cells[:, 1] + cells[:, 3]) - (cells[:, 2] + cells[:, 3])
    truth = [change.mean(), change.std(), *np.quantile(change, [0.025, 0.5, 0.975])]
    assert list(summary.loc["difference"]) == pytest.approx(truth, abs=6e-4)


def test_cells_are_paired_by_label():
    swapped = pd.DataFrame([[16, 175], [188, 54]], ["yes", "no"], ["no", "yes"])
    assert mcnemar(swapped).discordant == (16, 54)


def test_no_discordant_pairs_give_no_evidence():
    result = mcnemar([[5, 0], [0, 9]])
    assert result.log_bf10 == pytest.approx(0, abs=1e-12)
    assert "undefined" in repr(result)
    assert json.loads(json.dumps(jsonable(result), allow_nan=False))["bf10"] == pytest.approx(1)


def test_sensitivity():
    table = mcnemar(VOTES).sensitivity([5, "jeffreys"])
    truth = stats.betabinom.logpmf(16, 70, [5, 0.5], [5, 0.5]) - stats.binom.logpmf(16, 70, 0.5)
    assert list(table["log_bf10"]) == pytest.approx(truth)


def test_a_larger_table_is_sent_to_the_symmetry_test():
    with pytest.raises(DataError, match="symmetry"):
        mcnemar(np.ones((3, 3)))
