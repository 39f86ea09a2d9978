import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayeszoo.display import jsonable
from bayeszoo.errors import BayesZooError, PriorError
from bayeszoo.tables.independence import independence

DOLLS = pd.DataFrame(
    [[50, 48], [21, 41]],
    pd.Index(["same", "other"], name="doll"),
    pd.Index(["white", "black"], name="child"),
)


def test_the_doll_study():
    result = independence(DOLLS, "columns")
    assert result.bf10 == pytest.approx(1.814856, abs=1e-6)
    assert result.bf01 == pytest.approx(1 / 1.814856, abs=1e-6)
    test = result.chi_squared
    assert (test.statistic, test.p_value) == pytest.approx((4.52469, 0.033409), abs=1e-5)
    assert (test.yates_statistic, test.yates_p_value) == pytest.approx(
        (3.85659, 0.049551), abs=1e-5
    )
    assert "fixed: the totals by child" in repr(result)
    assert "child = white against child = black when doll = same" in result.paragraph()


def test_the_aspirin_odds_ratio():
    result = independence([[104, 10933], [189, 10845]], "poisson")
    assert list(result.effect[["mean", "sd"]]) == pytest.approx([0.5511, 0.0677], abs=1e-4)
    drawn = np.quantile(result.draws.odds_ratio, [0.025, 0.5, 0.975])
    assert drawn == pytest.approx(result.effect.to_numpy()[2:], abs=0.005)


def test_the_plan_is_required_and_explained():
    with pytest.raises(BayesZooError, match=r"rows +the totals by doll"):
        independence(DOLLS)
    with pytest.raises(BayesZooError, match="Did you mean 'columns'"):
        independence(DOLLS, "cols")


def test_all_plans_side_by_side():
    result = independence([[1, 1], [1, 1]], "all")
    assert list(result.plans["bf10"]) == pytest.approx([1.25, 15 / 14, 5 / 6, 5 / 6, 0.5])
    assert "log_bf10" not in result.to_dict()
    with pytest.raises(BayesZooError, match="name one plan"):
        _ = result.log_bf10


def test_all_says_why_a_plan_is_left_out():
    result = independence(np.full((5, 5), 300), "all")
    assert list(result.plans.index) == ["poisson", "joint", "rows", "columns"]
    assert "No factor for the both plan" in repr(result)


def test_an_overflowing_factor_prints_finitely_beside_an_effect_size():
    result = independence([[9000, 10], [10, 9000]], "joint")
    assert result.bf10 == math.inf
    assert f"e+{math.floor(result.log_bf10 / math.log(10))}" in repr(result)
    assert "odds_ratio" in repr(result)


@pytest.mark.parametrize("sampling", ["all", "rows", "columns", "both"])
@pytest.mark.parametrize(
    "table",
    [[[9000, 10], [10, 9000]], [[0, 5], [5, 0]], [[0, 5], [0, 3]], [[0, 0, 0], [1, 2, 0]]],
)
def test_extreme_tables_print_no_infinity_or_nan(table, sampling):
    result = independence(table, sampling)
    words = f"{result!r} {result.paragraph()}".lower().split()
    assert not {"inf", "nan", "-inf"} & {word.strip(".,()") for word in words}
    plans = json.loads(json.dumps(jsonable(result), allow_nan=False))["plans"]
    assert all(math.isfinite(plan["log_bf10"]) for plan in plans)


def test_classical_statistics_agree_with_scipy():
    generator = np.random.default_rng(3)
    for shape in [(2, 2), (2, 3), (4, 4), (3, 6), (30, 40)]:
        table = generator.poisson(20, shape)
        padded = np.pad(table, ((0, 1), (1, 0)))
        test = independence(padded, "joint").chi_squared
        truth = stats.chi2_contingency(table, correction=False)
        assert (test.statistic, test.p_value, test.df) == pytest.approx(truth[:3], rel=1e-9)


def test_adjusted_residuals_of_a_two_by_two_table_square_to_the_statistic():
    residuals = independence(DOLLS, "joint").residuals
    assert residuals.loc["same", "white"] == pytest.approx(math.sqrt(4.52469), abs=1e-5)
    assert residuals.loc["same", "black"] == pytest.approx(-math.sqrt(4.52469), abs=1e-5)


@pytest.mark.parametrize("sampling", ["joint", "rows", "columns"])
def test_cramers_v_closes_in_on_the_sample_value(sampling):
    table = 10_000 * np.array([[12, 5, 9], [3, 14, 7]])
    effect = independence(table, sampling).effect
    assert effect["mean"] == pytest.approx(stats.contingency.association(table), abs=1e-4)


def test_draws_follow_the_prior_the_plan_and_the_seed():
    table = np.array([[12, 5, 9], [3, 0, 1]])
    joint = independence(table, "joint", 4).draws.cells
    assert joint.mean(axis=0) == pytest.approx((table + 4) / 54, abs=0.002)
    assert np.allclose(independence(table, "rows").draws.cells.sum(axis=2), [26 / 30, 4 / 30])
    assert np.array_equal(joint, independence(table, "joint", 4).draws.cells)
    assert not np.array_equal(joint, independence(table, "joint", 4, seed=1).draws.cells)


def test_sensitivity_repeats_the_test_at_each_concentration():
    table = independence(DOLLS, "rows").sensitivity([1, 2.5])
    assert list(table["log_bf10"]) == pytest.approx([0.6342272, 0.7743575], abs=1e-6)
    assert table.loc[2.5, "odds_ratio"] < table.loc[1, "odds_ratio"]
    assert 0.7 in independence(DOLLS, "all", 0.7).sensitivity().index


@pytest.mark.parametrize("concentration", [0, -1, math.nan, math.inf, "1", 0.5])
def test_bad_concentrations_are_refused(concentration):
    with pytest.raises(PriorError, match="concentration"):
        independence(DOLLS, "joint", concentration)


def test_labels_stay_text_in_a_notebook():
    page = independence(DOLLS.rename(index={"same": "<b>"}), "joint")._repr_html_()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_printed_test_loads_no_heavy_library():
    script = (
        "import sys; from bayeszoo.tables.independence import independence;"
        "repr(independence('race_dolls', 'all'));"
        "print([m for m in sys.modules if m.startswith(('scipy', 'formulaic', 'arviz'))])"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.strip() == "[]"
