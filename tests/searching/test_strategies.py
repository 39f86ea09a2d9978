"""Stochastic and forward searches, failures, memory, and where the work runs."""

import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from cluster import dask_cluster

import bayeszoo as bz
from bayeszoo.searching import scores, stochastic
from bayeszoo.searching.exact import ExactSubmodels
from bayeszoo.searching.sampled import SampledSubmodels

BIRTHS = ("logistic", "birthwt", "low ~ lwt + race + smoke + ptl + ht + ui")


def simulated(terms, rows=60):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(rows, terms)) + rng.normal(size=(rows, 1))
    y = x[:, :4] @ [1, 0.4, 0.3, 0.2] + rng.normal(size=rows)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize(
    ("asked", "prior"),
    [
        (("linear", simulated(15), "y ~ ."), "uniform"),
        (("linear", simulated(5), "y ~ .^2"), "beta_binomial"),
        (("loglinear", "housing", "Freq ~ ."), "uniform"),
        (BIRTHS, "uniform"),
    ],
)
def test_stochastic_search_agrees_with_enumeration(asked, prior):
    exact, found = (
        bz.search(*asked, model_prior=prior, strategy=strategy, seed=1, workers=1)
        for strategy in ("enumerate", "stochastic")
    )
    truth = exact.models.set_index("formula")["probability"][found.models["formula"]]
    assert found.converged
    assert found.inclusion.to_numpy() == pytest.approx(exact.inclusion, abs=0.01)
    assert found.models["probability"].to_numpy() == pytest.approx(truth, abs=0.005)
    assert found.coverage == pytest.approx(truth.sum(), abs=0.01)
    assert (np.isfinite(found.inclusion_bf) == np.isfinite(exact.inclusion_bf)).all()


def test_a_search_cut_short_says_so_and_is_not_biased_to_small_models(monkeypatch):
    asked = ("linear", simulated(16, rows=20), "y ~ .")
    exact = bz.search(*asked, defaults="conjugate", seed=1, workers=1)
    monkeypatch.setattr(ExactSubmodels, "most_visited", 1)
    with pytest.warns(bz.BayesZooWarning, match="did not converge"):
        found = bz.search(*asked, defaults="conjugate", strategy="stochastic", seed=1, workers=1)
    truth = exact.models.set_index("formula")["probability"][found.models["formula"]]
    assert found.coverage == pytest.approx(truth.sum(), abs=0.05)
    assert found.coverage < 0.9
    renormalised = found.models["size"] @ truth.to_numpy() / truth.sum()
    size = exact.inclusion.sum()
    assert abs(found.inclusion.sum() - size) < abs(renormalised - size) / 2
    assert found.exploration.error > stochastic.ACCEPTABLE_ERROR


def test_forward_selection_takes_the_best_step_until_none_helps():
    asked = ("linear", "birthwt", "bwt ~ lwt * smoke + race + ht + ui + age")
    every, found = bz.search(*asked, seed=1), bz.search(*asked, strategy="forward", seed=1)
    has, taken = every.included, []
    for added in [*found.path["added"][1:], None]:
        reachable = has[has[taken].all(axis=1) & (has.sum(axis=1) <= len(taken) + 1)]
        taken += [added] * bool(added)
        assert set(has.columns[reachable.iloc[0]]) == set(taken)
    assert len(taken) > 2
    assert (found.path["log_bf"][1:] > 0).all()
    assert found.inclusion_bf.isna().all()
    assert "off the path" in repr(found).replace("\n", " ")


def test_failed_models_are_retried_and_then_reported(monkeypatch):
    asked = ("logistic", "birthwt", "low ~ lwt + ht")
    usual, refine = bz.search(*asked, seed=1, workers=1), SampledSubmodels.refine

    def broken(self, model, target):
        if self.space.formula(model) == "low ~ ht":
            raise RuntimeError("out of memory")
        return refine(self, model, target)

    monkeypatch.setattr(SampledSubmodels, "screen", lambda self, models: 1 / 0)
    monkeypatch.setattr(SampledSubmodels, "refine", broken)
    with pytest.warns(bz.BayesZooWarning, match="1 of the models failed"):
        found = bz.search(*asked, seed=1, workers=1)
    assert found.failures.to_numpy().tolist() == [["low ~ ht", "RuntimeError: out of memory"]]
    rest = usual.models.query("formula != 'low ~ ht'")
    assert found.models["log_z"].to_numpy() == pytest.approx(rest["log_z"], abs=0.03)
    monkeypatch.setattr(SampledSubmodels, "refine", lambda *arguments: 1 / 0)
    with pytest.raises(bz.BayesZooError, match="Every model failed"):
        bz.search(*asked, seed=1, workers=1)


def test_a_model_costs_a_row_of_a_table_and_no_draws():
    frame, sizes = simulated(12), []
    for forced in (range(6), ()):
        found = bz.search("linear", frame, "y ~ .", force=[f"x{k}" for k in forced], seed=1)
        assert len(found.draws) == 4000
        sizes.append(len(pickle.dumps(found)))
    assert (sizes[1] - sizes[0]) / (2**12 - 2**6) < 200


def assert_identical(first, second):
    pd.testing.assert_frame_equal(first.models, second.models, check_exact=True)
    pd.testing.assert_frame_equal(first.draws, second.draws, check_exact=True)


@pytest.mark.parametrize("strategy", ["enumerate", "stochastic"])
def test_workers_do_not_change_the_result(strategy):
    here = bz.search(*BIRTHS, strategy=strategy, seed=5, workers=1)
    assert_identical(here, bz.search(*BIRTHS, strategy=strategy, seed=5, workers=2))
    with ThreadPoolExecutor(3) as threads:
        assert_identical(here, bz.search(*BIRTHS, strategy=strategy, seed=5, executor=threads))


def test_a_dask_worker_killed_in_mid_run_changes_nothing(monkeypatch):
    here = bz.search(*BIRTHS, seed=5, workers=1)
    with dask_cluster() as cluster:
        victim, survivor = cluster.workers
        doomed = victim.pid

        def fatal(item, submodels):
            if os.getpid() == doomed:
                os.kill(doomed, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            return submodels.refine(*item)

        monkeypatch.setattr(scores, "_refine", fatal)
        there = bz.search(*BIRTHS, seed=5, executor=cluster.address)
        assert victim.wait(timeout=60) != 0
        assert survivor.poll() is None
    assert there.failures.empty
    assert_identical(here, there)


def test_a_stochastic_search_weighs_the_side_that_its_chains_never_reach():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 5)) + rng.normal(size=(300, 1)), None, list("abcde"))
    frame["y"] = frame.a + frame.b + 0.5 * frame.a * frame.b + 0.3 * frame.c + rng.normal(size=300)
    asked = "linear", frame, "y ~ (a + b + c + d + e)^2"
    exact = bz.search(*asked, seed=1).terms()
    sampled = bz.search(*asked, strategy="stochastic", seed=1, workers=1).terms()
    assert exact["log_bf"].max() > 50
    assert (sampled - exact)[["log_bf", "matched_log_bf"]].abs().to_numpy().max() < 0.15
