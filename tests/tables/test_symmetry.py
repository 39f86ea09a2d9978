import json
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest

import bayeszoo as bz
from bayeszoo.display import jsonable

SPARSE = np.array([[9, 0, 0, 1], [3, 7, 0, 0], [0, 2, 5, 0], [0, 0, 0, 0]])


@pytest.fixture(scope="module")
def vision():
    return bz.symmetry("vision")


def test_evidence_for_stuarts_vision_data(vision):
    log_z = vision.models["log_z"]
    assert vision.log_bf10 == pytest.approx(-6.10767, abs=1e-4)
    assert log_z[["saturated", "symmetry"]].tolist() == pytest.approx(
        [-105.91057, -99.8029], abs=1e-4
    )
    assert bz.symmetry("vision", prior="flat").log_bf10 == pytest.approx(-10.48451, abs=1e-4)
    assert vision.models["probability"].sum() == pytest.approx(1)
    assert vision.models["reliable"].all()


def test_classical_results_for_stuarts_vision_data(vision):
    models = vision.models.loc[["symmetry", "quasi_symmetry", "marginal_homogeneity"]]
    assert models["deviance"].tolist() == pytest.approx([19.2492, 7.2708, 11.9872], abs=1e-3)
    assert models["df"].tolist() == [6, 3, 3]
    tests = vision.bowker, vision.stuart_maxwell
    assert [test.statistic for test in tests] == pytest.approx([19.1066, 11.9566], abs=1e-3)
    assert [test.df for test in tests] == [6, 3]


def test_presents_every_model(vision):
    assert all(name in repr(vision) for name in vision.models.index)
    assert "most probable model is symmetry" in vision.paragraph()
    assert len(json.loads(json.dumps(jsonable(vision), allow_nan=False))["models"]) == 6


def test_effect_sizes(vision):
    shapes = vision.table.counts + 1
    truth = (shapes.sum(axis=0) - shapes.sum(axis=1)) / shapes.sum()
    assert vision.summary()["mean"].iloc[1:].to_numpy() == pytest.approx(truth, abs=2e-4)
    lopsided = bz.symmetry([[50, 30_000], [10_000, 50]])
    assert lopsided.summary().loc["asymmetry", "mean"] == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_the_factor_is_the_product_of_mcnemar_factors(seed):
    counts = np.random.default_rng(seed).poisson(10.0**seed, (4, 4)) + np.eye(4, dtype=int)
    pairs = [counts[np.ix_(pair, pair)] for pair in combinations(range(4), 2)]
    for shape, found in bz.symmetry(counts).sensitivity([0.5, 3])["log_bf10"].items():
        assert found == pytest.approx(sum(bz.mcnemar(p, (shape, shape)).log_bf10 for p in pairs))


@pytest.mark.parametrize(("size", "repeats"), [(2, 3), (3, 1)])
def test_models_that_coincide_count_once(size, repeats):
    models = bz.symmetry(SPARSE[:size, :size]).models
    same = models[models["same_as"] != ""]
    assert len(same) == repeats
    assert same["probability"].isna().all()
    assert same["log_z"].tolist() == models.loc[same["same_as"], "log_z"].tolist()
    assert models["probability"].sum() == pytest.approx(1)


def test_empty_cells():
    found = bz.symmetry(SPARSE)
    assert found.models["reliable"].all()
    assert (
        found.models.loc["marginal_homogeneity", "deviance"]
        < found.models.loc["symmetry", "deviance"]
    )
    assert (found.bowker.statistic, found.bowker.df) == (6, 3)
    apart = bz.symmetry([[1, 5, 0, 0], [1, 1, 0, 0], [0, 0, 1, 2], [0, 0, 0, 1]]).stuart_maxwell
    assert (apart.statistic, apart.df) == (pytest.approx(16 / 6 + 2), 2)
    assert bz.symmetry(np.eye(3)).stuart_maxwell.df == 0


@pytest.mark.parametrize(("size", "concentration"), [(30, 1), (4, 0.01)])
def test_past_the_samplers_limits_the_closed_forms_remain(size, concentration):
    found = bz.symmetry(np.ones((size, size)), concentration=concentration)
    assert set(found.models.index) == {"saturated", "symmetry", "independence"}
    assert "only closed forms" in repr(found)


def test_the_factor_loads_neither_stan_nor_scipy():
    script = (
        "import sys, bayeszoo as bz; bz.symmetry([[5, 1], [4, 6]]).log_bf10;"
        "print({'stanli', 'scipy'} & set(sys.modules))"
    )
    found = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert found.stdout.strip() == "set()"


def test_refuses_an_unknown_prior():
    with pytest.raises(bz.BayesZooError, match="matched"):
        bz.symmetry(SPARSE, prior="match")
