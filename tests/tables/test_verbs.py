"""What every table test does: its commands, questions and plots."""

import json
import shlex

import pytest

import bayeszoo as bz
from bayeszoo.cli import main


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("goodness-of-fit 60 40 --expected 3,1", lambda: bz.goodness_of_fit([60, 40], [3, 1])),
        (
            "ab-test 7/60 12/75 9/50 --prior 0.5",
            lambda: bz.ab_test([7, 12, 9], [60, 75, 50], prior=0.5),
        ),
        (
            "stratified birthwt --rows smoke --columns low --strata race",
            lambda: bz.stratified("birthwt", "smoke", "low", "race"),
        ),
        (
            "trend birthwt --rows ftv --columns low --sampling rows --scores ftv=0,1,2,3,3,3",
            lambda: bz.trend(
                "birthwt", "rows", rows="ftv", columns="low", scores={"ftv": [0, 1, 2, 3, 3, 3]}
            ),
        ),
        (
            "design mcnemar --effect 3,1/2,4 --n 50,90 --studies 50 --sequential",
            lambda: bz.design("mcnemar", [[3, 1], [2, 4]], [50, 90], studies=50, sequential=True),
        ),
        (
            "design poisson y~x y~1 --effect Intercept=0 --effect 'x=normal(1, 0.1)' --n 30 "
            "--predictor x=0,1 --studies 2",
            lambda: bz.design(
                "poisson",
                {"Intercept": 0, "x": "normal(1, 0.1)"},
                30,
                formulas=["y~x", "y~1"],
                predictors={"x": [0, 1]},
                studies=2,
            ),
        ),
    ],
)
def test_a_command_gives_what_its_function_does(command, call, capfd):
    assert main([*shlex.split(command), "--json"]) == 0
    result = call()
    assert json.loads(capfd.readouterr().out) == result.to_dict()
    assert result.plot().get_label()
    assert result.paragraph().startswith("We ")


def test_a_statement_has_the_probability_of_the_quadrature():
    exact = bz.two_proportions([50, 21], [98, 62]).probability_greater["A"]
    table = bz.independence([[50, 48], [21, 41]], "rows")
    assert table.probability("odds_ratio > 1") == pytest.approx(exact, abs=0.004)
    rates = bz.two_proportions([50, 21], [98, 62])
    assert rates.probability("rate[A] > rate[B]") == pytest.approx(exact, abs=0.004)
    with pytest.raises(bz.BayesZooError, match="odds_ratio"):
        table.probability("odds_raito > 1")


def test_a_column_option_is_refused_on_typed_counts(capfd):
    assert main(["proportions", "1/2", "3/4", "--group", "arm"]) == 2
    assert "--group has no effect" in capfd.readouterr().err
