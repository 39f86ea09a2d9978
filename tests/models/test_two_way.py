"""The two-way Stan programs, against densities and evidences derived in other ways."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, special, stats

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare
from bayeszoo.problems.structures import structure_basis

WIDE = np.array([[12, 5, 9], [3, 14, 7]])
SQUARE = np.array([[6, 4, 0], [1, 5, 3], [2, 1, 4]])


def grid(counts):
    return pd.DataFrame(counts).rename_axis(index="a", columns="b")


def people(counts):
    cells = np.repeat(np.arange(counts.size), counts.ravel())
    return pd.DataFrame(dict(zip("ab", np.divmod(cells, counts.shape[1]), strict=True)))


def at_random_points(problem):
    engine = problem.posterior()
    points = np.random.default_rng(1).normal(size=(5, engine.dim))
    return engine, points, engine.log_density(points), engine.generate(points)["p"]


def dirichlet_in_log_ratios(rates, shape):
    return stats.dirichlet.logpdf(rates, np.full(len(rates), shape)) + np.log(rates).sum()


def spanning_trees(p):
    """The Laplacian's cofactor: the Jacobian of tilting a table's cells by exp(u[i] - u[j])."""
    both = p + p.swapaxes(-1, -2)
    laplacian = both.sum(axis=-1)[..., None] * np.eye(p.shape[-1]) - both
    return np.linalg.det(laplacian[..., 1:, 1:])


def assert_close(evidence, truth, slack=0.005):
    assert evidence.reliable
    assert evidence.mcse < 0.03
    assert evidence.log_z == pytest.approx(truth, abs=4 * evidence.mcse + slack)


def test_contingency_density_is_a_dirichlet_on_the_cells():
    problem = prepare("contingency", grid(WIDE), priors={"p": "dirichlet(2.5)"})
    _, _, found, cells = at_random_points(problem)
    expected = [dirichlet_in_log_ratios(p.ravel(), 2.5) + (WIDE * np.log(p)).sum() for p in cells]
    assert found == pytest.approx(expected, abs=1e-9)


def test_two_level_kappa_density_has_three_uniform_priors():
    counts = WIDE[:, :2]
    _, _, found, cells = at_random_points(prepare("kappa", grid(counts)))
    for value, p in zip(found, cells, strict=True):
        rates = [p.sum(axis=1), *(p / p.sum(axis=1, keepdims=True))]
        prior = sum(dirichlet_in_log_ratios(rate, 1) for rate in rates)
        assert value == pytest.approx(prior + (counts * np.log(p)).sum(), abs=1e-9)


def test_square_table_density_and_constraint():
    problem = prepare("square_table", grid(SQUARE), priors={"p": "dirichlet(2)"})
    _, _, found, p = at_random_points(problem)
    assert found == pytest.approx(((SQUARE + 2) * np.log(p)).sum(axis=(1, 2)), abs=1e-9)
    around, back = p[:, 0, 1] * p[:, 1, 2] * p[:, 2, 0], p[:, 1, 0] * p[:, 2, 1] * p[:, 0, 2]
    assert around == pytest.approx(back)


@pytest.mark.parametrize("size", [2, 3, 5])
def test_homogeneity_density_matches_a_numerical_jacobian(size):
    counts = np.random.default_rng(size).poisson(4, (size, size))
    problem = prepare("marginal_homogeneity", grid(counts), priors={"p": "dirichlet(1.5)"})
    engine, points, found, cells = at_random_points(problem)
    assert cells.sum(axis=1) == pytest.approx(cells.sum(axis=2))
    steps, expected = 1e-5 * np.eye(engine.dim), []
    for point, p in zip(points, cells, strict=True):
        change = engine.generate(point + steps)["p"] - engine.generate(point - steps)["p"]
        volume = np.log(linalg.svdvals(change.reshape(engine.dim, -1))).sum()
        expected.append(((counts + 0.5) * np.log(p)).sum() + np.log(spanning_trees(p)) + volume)
    assert np.ptp(found - expected) < 1e-5  # The normalising constant is estimated separately.


@pytest.mark.parametrize("shape", [1, 2.5])
def test_stan_evidences_give_the_gunel_dickey_factor(shape):
    asked = {"priors": {"p": f"dirichlet({shape})"}, "seed": 1}
    fits = [bz.fit("contingency", grid(WIDE), independent=flag, **asked) for flag in (False, True)]
    truth = bz.independence(WIDE, "joint", shape).log_bf10
    assert fits[0].evidence().log_z - fits[1].evidence().log_z == pytest.approx(truth, abs=1e-9)
    for fit in fits:
        assert_close(fit.evidence("bridge"), fit.evidence("exact").log_z)


@pytest.mark.parametrize("structure", ["saturated", "symmetry", "independence"])
def test_estimated_normalisers_agree_with_closed_forms(structure):
    def sequence(counts, shapes):
        shapes, total = np.broadcast_to(shapes, len(counts)), sum(counts)
        orders = special.gammaln(total + 1) - special.gammaln(np.add(counts, 1)).sum()
        return stats.dirichlet_multinomial.logpmf(counts, shapes, total) - orders

    truth = {
        "saturated": sequence(SQUARE.ravel(), 1),
        "symmetry": sequence([6, 5, 4, 5, 2, 4], [1, 1, 1, 2, 2, 2]) - 11 * np.log(2),
        "independence": sequence(SQUARE.sum(axis=0), 3) + sequence(SQUARE.sum(axis=1), 3),
    }
    fit = bz.fit("square_table", grid(SQUARE), structure=structure, seed=1)
    assert_close(fit.evidence(), truth[structure])


def test_quasi_symmetry_evidence_is_a_savage_dickey_ratio():
    def density_of_no_circulation(shapes):
        t = np.linspace(-30, 30, 6001)
        characteristic = sum(
            special.loggamma(shapes[i, j] + 1j * t)
            + special.loggamma(shapes[j, i] - 1j * t)
            - special.gammaln([shapes[i, j], shapes[j, i]]).sum()
            for i, j in [(0, 1), (1, 2), (2, 0)]
        )
        return np.log(np.exp(characteristic).real.sum())

    ratio = density_of_no_circulation(SQUARE + 1) - density_of_no_circulation(np.ones((3, 3)))
    saturated = bz.fit("contingency", grid(SQUARE), seed=1).evidence().log_z
    assert_close(bz.fit("square_table", grid(SQUARE), seed=1).evidence(), saturated + ratio)


def test_homogeneity_evidence_against_simple_monte_carlo():
    # Weighted by exp(-sum), points of the cone of balanced tables project uniformly to sum one.
    p = np.random.default_rng(1).exponential(size=(1_000_000, 3, 3))
    p[:, 2, :2] = p[:, :2].sum(axis=2) - p[:, :2, :2].sum(axis=1)
    p = p[(p > 0).all(axis=(1, 2))]
    weights = np.exp(-p[:, 2, :2].sum(axis=1))
    p /= p.sum(axis=(1, 2), keepdims=True)
    likelihood = np.exp((SQUARE * np.log(p)).sum(axis=(1, 2)))
    truth = np.log(np.average(likelihood, weights=weights * spanning_trees(p)))
    assert_close(bz.fit("marginal_homogeneity", grid(SQUARE), seed=1).evidence(), truth, 0.02)


def test_with_two_levels_homogeneity_is_symmetry():
    counts = grid([[7, 2], [9, 4]])
    saturated = bz.fit("contingency", counts, seed=1).evidence().log_z
    truth = saturated - bz.mcnemar(counts).log_bf10
    assert_close(bz.fit("marginal_homogeneity", counts, seed=1).evidence(), truth)


@pytest.mark.parametrize("size", [3, 4, 9])
def test_structures_have_their_textbook_degrees_of_freedom(size):
    freedom = {
        "symmetry": size * (size - 1) // 2,
        "quasi_symmetry": (size - 1) * (size - 2) // 2,
        "quasi_independence": (size - 1) ** 2 - size,
    }
    for name, df in freedom.items():
        basis = structure_basis(name, size)
        assert basis.T @ basis == pytest.approx(np.eye(size**2 - 1 - df), abs=1e-10)


@pytest.mark.parametrize("model", ["contingency", "kappa", "square_table", "marginal_homogeneity"])
def test_recovers_the_cells(model):
    truth = np.array([[30, 5, 2], [5, 20, 8], [2, 8, 20]]) / 100
    counts = np.random.default_rng(2).multinomial(5000, truth.ravel()).reshape(3, 3)
    cells = bz.fit(model, grid(counts), seed=1).summary().filter(regex=r"^p\[", axis=0)
    assert (abs(cells["mean"] - truth.ravel()) < 3.5 * cells["sd"]).all()
    assert cells["sd"].max() < 0.01


def test_every_form_of_the_data_gives_one_fit():
    counted = people(WIDE).value_counts().rename("k").reset_index()
    fits = [
        bz.fit("contingency", grid(WIDE), seed=1),
        bz.fit("contingency", people(WIDE), "~ a + b", seed=1),
        bz.fit("contingency", counted, "k ~ a + b", seed=1),
        bz.fit("contingency", counted, "~ a + b", weights="k", seed=1),
    ]
    for fit in fits[1:]:
        pd.testing.assert_frame_equal(fit.summary(), fits[0].summary())
    assert bz.compare(dict(zip("wxyz", fits, strict=True)))["log_bf"].tolist() == [0] * 4


def test_loo_leaves_out_one_person():
    exact = (WIDE * np.log(WIDE / (WIDE.sum() - 1 + WIDE.size))).sum()
    fit = bz.fit("contingency", grid(WIDE), draws=5000, seed=1)
    assert fit.loo().elpd == pytest.approx(exact, abs=0.15)


def test_predicts_the_second_variable_from_the_first():
    fit, truth = bz.fit("contingency", grid(WIDE), seed=1), (WIDE[1] + 1) / (WIDE[1] + 1).sum()
    assert fit.predict({"a": 1})[["0", "1", "2"]].iloc[0].tolist() == pytest.approx(truth, abs=0.01)
    drawn = fit.predict_draws({"a": 1}, kind="observation").ravel().astype(int)
    assert np.bincount(drawn)[1:] / len(drawn) == pytest.approx(truth, abs=0.03)
    scored = fit.log_likelihood({"a": 1, "b": 2}).ravel()
    assert scored == pytest.approx(np.log(fit.draws["p[1, 2]"].to_numpy()))
    with pytest.raises(bz.DataError, match="no level '7'"):
        fit.predict({"a": 7})


@pytest.mark.parametrize("model", ["contingency", "kappa"])
def test_a_problem_can_be_rebuilt_from_its_frame_with_its_empty_levels(model):
    first = prepare(model, grid(SQUARE * [1, 0, 1] * np.c_[[1, 0, 1]]))
    again = prepare(model, first.frame, first.request.formula, **first.request.options)
    assert again.coding == first.coding
    assert again.rows["x"].tolist() == first.rows["x"].tolist() == [1, 3, 3]


@pytest.mark.parametrize(
    ("model", "asked", "message"),
    [
        ("contingency", {"formula": "~ a*b"}, "names the two variables"),
        ("contingency", {"formula": "~ a"}, "names the two variables"),
        ("contingency", {"independent": "no"}, "True or False"),
        ("contingency", {"levels": [0, 1]}, "dict of lists"),
        ("contingency", {"priors": {"p": "normal(0, 1)"}}, "one shape"),
        ("contingency", {"priors": {"p": "dirichlet(0.5)"}, "independent": True}, "improper"),
        ("kappa", {"weights": "linear"}, "weighting='linear'"),
        ("kappa", {"priors": {"beta": "normal(0, 1)"}}, "no parameter 'beta'"),
        ("square_table", {"structure": "quasisymmetry"}, "quasi_symmetry"),
        ("square_table", {"levels": range(40)}, "at most"),
    ],
)
def test_refuses_mistakes(model, asked, message):
    with pytest.raises(bz.BayesZooError, match=message):
        prepare(model, people(SQUARE), **({"formula": "~ a + b"} | asked))
