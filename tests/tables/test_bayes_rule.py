import json
import math

import pandas as pd
import pytest

from bayeszoo.display import jsonable
from bayeszoo.errors import DataError
from bayeszoo.tables.bayes_rule import bayes_rule

ROLLS_AN_A = {"CASTLE": 1 / 6, "PASCAL": 2 / 6, "PASTEL": 1 / 6}


@pytest.mark.parametrize(
    ("prior", "posterior"), [(1 / 3, 1 / 2), (1 / 2, 2 / 3), (1 / 6, 2 / 7), (2 / 3, 4 / 5)]
)
def test_the_lettered_dice(prior, posterior):
    weights = pd.Series({"PASCAL": prior, "PASTEL": (1 - prior) / 4, "CASTLE": (1 - prior) * 3 / 4})
    assert bayes_rule(weights, ROLLS_AN_A).posterior["PASCAL"] == pytest.approx(posterior)


def test_updates_chain_and_keep_the_whole_evidence():
    once = bayes_rule(list(ROLLS_AN_A), ROLLS_AN_A)
    for twice in once.update(ROLLS_AN_A), bayes_rule(once, ROLLS_AN_A):
        assert twice.posterior["PASCAL"] == pytest.approx(2 / 3)
        assert twice.log_evidence == pytest.approx(math.log(1 / 18))
    assert "2.00 times as likely under PASCAL" in repr(once)


def test_log_likelihoods_do_not_underflow():
    result = bayes_rule({"a": 1, "b": 3}, {"a": -5000, "b": -5000 - math.log(3)}, log=True)
    assert list(result.posterior) == pytest.approx([0.5, 0.5])


def test_a_hypothesis_can_be_ruled_out():
    result = bayes_rule([0.0, 0.5], {0.0: 0, 0.5: 0.5})
    assert list(result.posterior) == [0, 1]
    assert "than 0.5" in result.paragraph()
    assert '"log_likelihood": null' in json.dumps(jsonable(result), allow_nan=False)


@pytest.mark.parametrize(
    ("prior", "likelihood", "message"),
    [
        ({"fair": 1}, {"fiar": 1}, "Did you mean 'fair'"),
        ({"a": 1, "b": 1}, {"a": 1}, "Missing: b"),
        ({"a": -1, "b": 2}, {"a": 1, "b": 1}, "prior of 'a' is -1"),
        ({"a": 1}, {"a": math.nan}, "likelihood of 'a'"),
        ({"a": 1}, {"a": "high"}, "likelihood of 'a'"),
        ({"a": 1, "b": 0}, {"a": 0, "b": 1}, "impossible"),
        ({}, {}, "positive weight"),
        (["a", "a"], {"a": 1}, "twice"),
        (["a", "b"], [0.1, 0.2], "by hypothesis name"),
    ],
)
def test_mistakes_are_named(prior, likelihood, message):
    with pytest.raises(DataError, match=message):
        bayes_rule(prior, likelihood)
