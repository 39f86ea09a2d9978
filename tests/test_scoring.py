"""LOO, its unit, the pairing of rows, and the same values as ArviZ reads them."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeszoo as bz
from bayeszoo.fits import scoring


def test_thinned_loo_matches_the_exact_one_and_rescores_long_tails(monkeypatch):
    y = np.append(np.random.default_rng(1).normal(size=299), 14)
    options = {"priors": {"mu": "normal(0, 100)", "sigma": "constant(1)"}, "seed": 1}
    whole, thinned = (bz.fit("normal", {"y": y}, "y ~ 1", **options) for _ in range(2))
    expected = whole.loo()
    monkeypatch.setattr(scoring, "_MOST_UNTHINNED", 0)
    monkeypatch.setattr(scoring, "_CHUNK_VALUES", 100_000)
    monkeypatch.setattr(scoring, "_RESCORED_K", 0.0)
    found = thinned.loo()
    exact = stats.norm.logpdf(y, (y.sum() - y) / 299, np.sqrt(1 + 1 / 299))
    assert thinned.scores().step == 4
    assert found.elpd == pytest.approx(exact.sum(), abs=0.2)
    assert found.pointwise[-1] == pytest.approx(expected.pointwise[-1], abs=1e-9)


def test_rows_and_trials_are_both_stated():
    table = {"arm": list("abab"), "wins": [500, 560, 480, 590], "n": [10000, 10020, 10010, 10020]}
    fit = bz.fit("logistic", table, "wins ~ arm", trials="n", seed=1)
    assert "40,050 trials in 4 rows. LOO leaves out a whole row" in str(fit)
    assert "BIC counts rows" in repr(fit)
    assert "by row of trials" in str(fit.loo())


@pytest.mark.parametrize(
    ("second", "renumbered", "sign"),
    [("y ~ a + b", True, "column a"), ("y ~ b", True, "column a"), ("y ~ b", False, "index")],
)
def test_equal_outcomes_in_another_order_of_rows_are_refused(second, renumbered, sign):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": np.repeat([0, 1], 30), "a": rng.random(60), "b": rng.random(60)})
    moved = data.sort_values(["y", "b"], ignore_index=renumbered)
    moved = moved if renumbered else moved[["y", "b"]]
    first = bz.fit("logistic", data if renumbered else data[["y", "a"]], "y ~ a", seed=1)
    with pytest.raises(bz.DataError, match=f"different orders, as the {sign} shows"):
        bz.compare(first, bz.fit("logistic", moved, second, seed=1))
    # Other labels, or another coding of a predictor, leave the rows where they were.
    same = data.set_axis(rng.permutation(60)).assign(a=data["a"].to_numpy() * 2)
    assert len(bz.compare(first, bz.fit("logistic", same, second, seed=1))) == 2
    shuffled = data.assign(a=rng.permutation(data["a"]))
    assert len(bz.compare(first, bz.fit("logistic", shuffled, second, seed=1))) == 2


def test_arviz_gets_every_variable_and_new_outcomes(tmp_path):
    import arviz_plots

    program = tmp_path / "names.stan"
    program.write_text(
        "parameters { real draw; real draw_; real chain; vector[2] y; }"
        "model { draw ~ normal(5, 1); draw_ ~ std_normal(); chain ~ normal(-5, 1);"
        " y ~ std_normal(); } generated quantities { vector[3] log_lik = [-1, -2, y[1]]'; }"
    )
    fit = bz.fit(program, seed=1)
    means = bz.load_fit(fit.save(tmp_path / "names.nc")).idata.posterior.mean(["chain", "draw"])
    assert [round(float(means[name])) for name in ("draw__", "draw_", "chain_")] == [5, 0, -5]
    assert means["y"].shape == (2,)
    assert fit.idata.log_likelihood["y"].shape == (4, 1000, 3)

    counts = bz.fit("poisson", {"y": [2, 9], "w": [30, 10]}, "y ~ 1", weights="w", seed=1)
    tree = pickle.loads(pickle.dumps(counts.idata))
    assert list(tree.observed_data["y"]) == [2] * 30 + [9] * 10
    replicates = tree.posterior_predictive["y"].to_numpy()
    assert replicates.dtype.kind == "i"
    assert replicates.mean() == pytest.approx(3.75, abs=0.1)
    assert replicates[..., :30].var(axis=2, ddof=1).mean() == pytest.approx(3.75, abs=0.2)
    arviz_plots.plot_ppc_dist(counts.idata, kind="ecdf", num_samples=3, backend="none")


def test_people_in_weighted_rows_add_nothing_to_a_file_or_to_idata(tmp_path):
    def sizes(weight, copies):
        data = {"y": [0, 1, 0, 1], "x": [0, 0, 1, 1], "w": [weight // copies] * 4}
        rows = pd.concat([pd.DataFrame(data)] * copies, ignore_index=True)
        fit = bz.fit("logistic", rows, "y ~ x", weights="w", seed=1)
        file = fit.save(tmp_path / "fit.nc").stat().st_size
        tracemalloc.start()
        assert fit.idata.log_likelihood["y"].shape[2] == 4 * weight
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return file, peak

    (small, _), (large, memory) = sizes(10, 1), sizes(1000, 50)
    assert large < 1.1 * small < 1e6
    assert memory < 2e6
