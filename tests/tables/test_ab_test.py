"""The A/B test, against sums over a full grid of the arms' logits."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeszoo as bz


def on_grid(successes, trials, logits, mean=0.0, sd=1.0):
    """The log factor, and the log posterior of each point of a grid."""
    arms = len(trials)
    axes = [logits + shift * (logits[1] - logits[0]) / arms for shift in range(arms)]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, arms)
    covariance = 1 + sd**2 / 2 * (np.eye(arms) - 1 / arms)
    logs = stats.multivariate_normal(mean * np.linspace(-0.5, 0.5, arms), covariance).logpdf(points)
    logs += stats.binom.logpmf(successes, trials, special.expit(points)).sum(axis=1)
    null = stats.binom.logpmf(successes, trials, special.expit(logits)[:, None]).sum(axis=1)
    total, volume = special.logsumexp(logs), (arms - 1) * np.log(logits[1] - logits[0])
    log_bf = total + volume - special.logsumexp(null + stats.norm.logpdf(logits))
    return log_bf, points, logs - total


@pytest.mark.filterwarnings("ignore:The overall rate")
@pytest.mark.parametrize(
    ("successes", "trials", "mean", "sd", "reach"),
    [
        ([7, 12], [60, 75], 0, 1, 5),
        ([0, 5], [5, 5], 0, 2, 8),
        ([0, 0], [300, 10], 0, 1, 9),
        ([3, 80], [30, 100], 0.5, 0.3, 3),
    ],
)
def test_two_arms_agree_with_a_grid(successes, trials, mean, sd, reach):
    test = bz.ab_test(successes, trials, prior=f"normal({mean}, {sd})")
    log_bf, points, logs = on_grid(successes, trials, np.linspace(-reach, reach, 600), mean, sd)
    assert test.log_bf10 == pytest.approx(log_bf, abs=1e-4)
    lower = special.logsumexp(logs[points[:, 1] < points[:, 0]]) - stats.norm.logcdf(0, mean, sd)
    assert test.arms["log_bf_best"]["A"] == pytest.approx(log_bf + lower, abs=0.01)
    gain = np.diff(special.expit(points))[:, 0]
    assert test.arms["expected_loss"]["A"] == pytest.approx(np.exp(logs) @ gain.clip(0), rel=1e-3)
    assert test.summary()["mean"]["difference"] == pytest.approx(np.exp(logs) @ gain, rel=0.01)


def test_three_arms_agree_with_a_grid():
    test = bz.ab_test([4, 9, 7], [20, 22, 15])
    log_bf, points, logs = on_grid([4, 9, 7], [20, 22, 15], np.linspace(-4, 2.5, 66))
    rates, mass = special.expit(points), np.exp(logs)
    assert test.log_bf10 == pytest.approx(log_bf, abs=1e-4)
    np.testing.assert_allclose(test.arms["rate"], mass @ rates, atol=5e-4)
    losses = mass @ (rates.max(axis=1, keepdims=True) - rates)
    np.testing.assert_allclose(test.arms["expected_loss"], losses, atol=5e-4)
    shares = np.bincount(test.draws.iloc[:, :3].to_numpy().argmax(axis=1)) / len(test.draws)
    np.testing.assert_allclose(test.arms["p_best"], shares, atol=0.01)


def test_a_far_tail_keeps_its_digits():
    test = bz.ab_test([500_000, 510_000], [1e6, 1e6])
    z = np.log(51 / 49) / np.sqrt(8e-6)
    assert np.log(test.arms["p_best"]["A"]) == pytest.approx(stats.norm.logsf(z), abs=0.03)
    assert np.isfinite(bz.ab_test([9000, 10], [9010, 9010]).arms.to_numpy()).all()


def test_a_baseline_that_moves_rare_rates_is_named():
    with pytest.warns(bz.BayesZooWarning, match="acts like 8.8 more"):
        pulled = bz.ab_test([10, 20], [1e5, 1e5])
    assert pulled.arms["rate"].sum() * 1e5 == pytest.approx(30 + 8.8, abs=0.5)
    suited = bz.ab_test([10, 20], [1e5, 1e5], baseline="normal(0, 5)")
    assert not suited.cautions
    assert suited.arms["rate"].sum() * 1e5 == pytest.approx(30, abs=0.5)


def test_with_no_data_the_arms_are_alike():
    test = bz.ab_test([0] * 5, [0] * 5)
    assert test.log_bf10 == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(test.arms["p_best"], 0.2, atol=1e-4)
    assert np.log(test.draws["odds_ratio[C]"]).std() == pytest.approx(1, abs=0.02)


def test_every_form_of_arrival_gives_one_history():
    won = pd.DataFrame({"old": [3, 1, 4], "new": [5, 9, 6]})
    tried = pd.DataFrame({"old": [20, 10, 20], "new": [20, 30, 15]})
    wanted = [bz.ab_test(won[:k].sum(), tried[:k].sum()).log_bf10 for k in (1, 2, 3)]
    days = won.melt(var_name="arm", value_name="won").assign(
        tried=tried.melt()["value"], day=["2024-01-09", "2024-01-10", "2024-02-01"] * 2
    )[::-1]
    people = days.loc[days.index.repeat(days["tried"])].sort_values("day")
    people["won"] = (people.groupby(level=0).cumcount() < people["won"]).astype(int).to_numpy()
    columns = {"group": "arm", "outcome": "won"}
    for test in (
        bz.ab_test(won, tried[["new", "old"]]),
        bz.ab_test(won.to_numpy(), tried.to_numpy()),
        bz.ab_test(days, "tried", time="day", **columns),
        bz.ab_test(people, time="day", **columns),
    ):
        np.testing.assert_allclose(test.history["log_bf10"], wanted, atol=1e-6)
    by_row = bz.ab_test(people, **columns).history
    np.testing.assert_allclose(by_row.loc[[40, 80, 115], "log_bf10"], wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([5], [10]), {}, "from 2 to"),
        (([5, 6],), {}, "trials too"),
        (([5, 60], [10, 10]), {}, "more successes"),
        (([[1, 9], [5, 0]], [[2, 2], [9, 9]]), {}, "more successes"),
        (([[1, 1], [5, 0]], [[2, 2]]), {}, "same batches"),
        (([1, 2], [1e10, 1e10]), {}, "limit"),
        (([1, 2], [5, 5]), {"prior": "cauchy(0, 1)"}, "Cannot use the prior"),
        (([1, 2, 3], [5, 5, 5]), {"prior": "normal(1, 1)"}, "mean must be 0"),
    ],
)
def test_mistakes_are_named(arguments, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        bz.ab_test(*arguments, **options)
