"""The routes for models with group terms, against integration on a grid and against Stan."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from group_oracles import formula_for, grouped, priors_for, truth_of
from scipy import stats

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare
from bayeszoo.inference.mixed import (
    chains,
    drawing,
    elimination,
    group_terms,
    hierarchy_of,
    integration,
    sweeps,
)
from bayeszoo.inference.mixed.admission import reproduces_density
from bayeszoo.inference.mixed.elimination import Conditional, System
from bayeszoo.inference.mixed.quadratic import expand
from bayeszoo.inference.mixed.scale_proposal import ScaleProposal
from bayeszoo.inference.sampling import Settings
from bayeszoo.support.resources import MODELS

SHARES = np.array([0.025, 0.25, 0.75, 0.975])
DESIGNS = {
    "linear, crossed": ("linear", (60, 9, 6), (0.8, 0.0), False),
    "linear, two groups": ("linear", (30, 2), (1.0,), True),
    "logistic, nested": ("logistic", (150, 60, 8), (1.5, 0.7), True),
    "poisson, an effect for each row": ("poisson", (60, 60, 10), (0.7, 0.0), True),
}


@cache
def solved(name):
    model, *design = DESIGNS[name]
    frame = grouped(model, *design)
    return model, frame, truth_of(model, frame, step=0.125)


def fit_to(model, frame, **options):
    return bz.fit(model, frame, formula_for(frame), priors=priors_for(model), seed=1, **options)


def assert_agrees(fit, truth):
    assert not fit.diagnostics.problems
    errors = np.sqrt(SHARES * (1 - SHARES) / fit.diagnostics.ess)
    for term in range(len(truth.below)):
        found = truth.share_below(term, fit.draws[f"sd(Intercept | g{term})"].quantile(SHARES))
        np.testing.assert_array_less(abs(found - SHARES), 4 * errors)
    evidence = fit.evidence()
    assert evidence.reliable
    assert evidence.mcse < 0.05
    assert evidence.log_z == pytest.approx(truth.log_z, abs=3.5 * evidence.mcse)


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("only_sweeps", [False, True])
def test_draws_and_evidence_match_integration(name, only_sweeps, monkeypatch):
    if only_sweeps:
        monkeypatch.setattr(drawing, "sample_at_once", lambda *_: None)
    model, frame, truth = solved(name)
    fit = fit_to(model, frame)
    assert fit.route in (["sweeps"] if only_sweeps else ["integrated", "sweeps"])
    assert_agrees(fit, truth)


@pytest.mark.parametrize("name", ["linear, crossed", "poisson, an effect for each row"])
def test_terms_in_separate_blocks_match_integration(name, monkeypatch):
    monkeypatch.setattr(group_terms, "_MOST_CORE", 0)
    monkeypatch.setattr(group_terms, "_tree_from", lambda leaf, _: [leaf])
    model, frame, truth = solved(name)
    fit = fit_to(model, frame)
    assert len(group_terms.blocks_of(hierarchy_of(fit.problem).terms)) == 2
    assert_agrees(fit, truth)


def test_scales_moved_with_their_groups_summed_out_match_integration(monkeypatch):
    monkeypatch.setattr(drawing, "sample_at_once", lambda *_: None)
    monkeypatch.setattr(chains, "_SLOW_CORRELATION", -1)
    monkeypatch.setattr(sweeps, "_LATTICE_POINTS", 2)  # So coarse that any bias would show.
    model, frame, truth = solved("logistic, nested")
    assert_agrees(fit_to(model, frame), truth)


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_the_evidence_is_the_same_however_many_terms_are_summed(depth, monkeypatch):
    monkeypatch.setattr(
        integration, "_deep_enough", lambda ratio, _: integration.replace(ratio, depth=depth)
    )
    model, frame, truth = solved("poisson, an effect for each row")
    found = fit_to(model, frame).evidence()
    assert found.log_z == pytest.approx(truth.log_z, abs=3.5 * found.mcse)


def test_draws_from_nuts_give_the_same_evidence_after_saving(tmp_path):
    model, frame, truth = solved("poisson, an effect for each row")
    fit = fit_to(model, frame, method="nuts")
    assert fit.route in ("curvature", "nuts")
    found = bz.load_fit(fit.save(tmp_path / "fit.nc")).evidence()
    assert found.log_z == pytest.approx(truth.log_z, abs=3.5 * found.mcse)


def test_a_seed_repeats_sweeps_of_any_length(monkeypatch):
    monkeypatch.setattr(drawing, "sample_at_once", lambda *_: None)
    model, frame, _ = solved("linear, two groups")
    first, second = (fit_to(model, frame, chains=3, draws=733).draws for _ in range(2))
    assert len(first) == 2199
    pd.testing.assert_frame_equal(first, second)


def test_too_many_crossed_effects_give_no_evidence_and_say_why(monkeypatch):
    monkeypatch.setattr(integration, "MOST_CORE", 5)
    found = fit_to(*solved("linear, crossed")[:2]).evidence()
    assert not found.reliable
    assert "6 effects are crossed" in found.notes[0]


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(2)
    frame = grouped("poisson", (90, 20, 4), (0.5, 0.5)).rename(columns={"y": "count"})
    return frame.assign(
        x=rng.normal(3, 1, 90),
        item=rng.integers(5, size=90),
        real=rng.normal(50, 5, 90),
        level=rng.integers(3, size=90),
        yes=rng.integers(2, size=90),
        n=rng.integers(1, 3, 90),
    )


TERMS = "x + (1 + x | g0) + (1 | g1) + (1 + x | item)"


@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        ("linear", f"real ~ mo(level) + {TERMS}", {}),
        ("logistic", f"yes ~ {TERMS}", {"weights": "n"}),
        ("negative_binomial", "count ~ s(x, k=5) + offset(log(n)) + (1 | g0)", {}),
        ("ordinal", "level ~ cs(x) + (1 | g0)", {"kind": "sequential"}),
        ("multinomial", "level ~ x + (1 | g1)", {}),
        ("hurdle_poisson", "count ~ x + (1 | g0)", {"zero": "~ (1 | item)"}),
    ],
)
def test_the_parts_of_a_program_add_up_to_its_density(survey, model, formula, options):
    assert reproduces_density(hierarchy_of(prepare(model, survey, formula, **options)))


@pytest.mark.parametrize("dense", [True, False])
def test_the_linear_algebra_of_a_normal_outcome_is_stans_density(survey, dense, monkeypatch):
    if not dense:
        monkeypatch.setattr(group_terms, "_MOST_DENSE_CELLS", 0)
        monkeypatch.setattr(elimination, "_MOST_DENSE_PRODUCTS", 0)
    problem = prepare("linear", survey, f"real ~ offset(n) + s(x, k=5) + {TERMS}", weights="n")
    model, rng = hierarchy_of(problem), np.random.default_rng(1)
    scales = model.usual_scales + rng.normal(0, 0.5, (5, len(model.usual_scales)))
    standard, covariances = rng.normal(size=(5, model.size)), model.covariances(scales)
    system = System(
        model, group_terms.whole_block(model.terms), expand(model, scales, 0 * standard)
    )
    at = Conditional(system, covariances, system.given(standard))
    latent = at.place(standard, standard)
    np.testing.assert_allclose(at.standardise(latent), standard, atol=1e-7)
    tree = np.delete(standard, system.core, axis=1)
    found = at.log_weight(standard, latent, None) + stats.norm.logpdf(tree).sum(axis=1)
    to_z = covariances.log_volume + model.effects / 2 * np.log(2 * np.pi)
    expected = problem.bind().log_density(model.points(covariances, latent))
    np.testing.assert_allclose(found - at.log_volume - to_z, expected, rtol=1e-9)


def test_sparse_links_give_the_products_of_dense_ones(monkeypatch):
    monkeypatch.setattr(elimination, "_MOST_DENSE_PRODUCTS", 0)
    rng = np.random.default_rng(1)
    links = rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.08)
    found = elimination._products(links).toarray()
    np.testing.assert_allclose(found, (links[:, None] * links).reshape(-1, 30))


def test_the_proposal_of_the_scales_draws_from_its_own_density():
    rng = np.random.default_rng(1)
    points = np.column_stack([np.log(abs(rng.normal(size=800))), rng.normal(size=800)])
    proposal = ScaleProposal.fitted(points, np.full(800, 1 / 800), 800, np.array([True, False]))
    drawn = proposal.draw(100_000, rng)
    for sample in (drawn, proposal.step(drawn, 0.5, rng)):
        target = stats.norm.logpdf(sample, [-1, 0], 1).sum(axis=1)
        assert np.exp(target - proposal.log_density(sample)).mean() == pytest.approx(1, abs=0.02)


def test_a_users_program_is_admitted_only_if_its_parts_add_up(tmp_path):
    source = (MODELS / "poisson.stan").read_text()
    (tmp_path / "mine.toml").write_text((MODELS / "poisson.toml").read_text())
    frame = solved("poisson, an effect for each row")[1]

    def admitted(old, new):
        assert old in source
        (tmp_path / "mine.stan").write_text(source.replace(old, new))
        return hierarchy_of(prepare(tmp_path / "mine.stan", frame, formula_for(frame))) is not None

    assert admitted("- exp(eta)", "- 2 * exp(eta)")
    assert not admitted("std_normal_lpdf(z)", "student_t_lpdf(z | 3, 0, 1)")


def test_rows_that_hold_several_groups_are_not_admitted(survey):
    matched = survey.assign(case=survey.index % 3 == 0, trio=survey.index // 3)
    problem = prepare("conditional_logistic", matched, "case ~ x + (1 | item) + strata(trio)")
    assert hierarchy_of(problem) is None


def test_a_spike_in_a_prior_is_left_to_the_search_for_modes():
    frame = grouped("logistic", (150, 10), (0.3,)).assign(x=lambda d: (d.y + d.index % 3 > 1) * 1)
    spiked = prepare("logistic", frame, "y ~ x + (1 | g0)", priors={"x": "cauchy(0, 0.001)"})
    mild = prepare("logistic", frame, "y ~ x + (1 | g0)", priors={"x": "cauchy(0, 2.5)"})
    found = [
        drawing.only_mode(model, group_terms.blocks_of(model.terms), np.random.default_rng(1))
        for model in map(hierarchy_of, (spiked, mild))
    ]
    assert [one is None for one in found] == [True, False]


def test_a_flat_prior_on_an_sd_needs_enough_groups():
    priors = {"Intercept": "flat", "sd": "flat"}
    few, many = (grouped("linear", (60, count), (1.0,)) for count in (2, 10))
    assert not bz.fit("linear", many, "y ~ (1 | g0)", priors=priors, seed=1).diagnostics.problems
    with pytest.raises(bz.BayesZooError, match="do not pin down"):
        bz.fit("linear", few, "y ~ (1 | g0)", priors=priors, seed=1)


@pytest.mark.parametrize("size", [1e-4, 1e-8])
def test_a_tiny_sigma_is_found_or_left_to_nuts(size):
    frame = grouped("linear", (60, 6), (1.0,))
    noise = frame.y - frame.groupby("g0").y.transform("mean")
    model = hierarchy_of(
        prepare("linear", frame.assign(y=frame.y - noise * (1 - size)), "y ~ (1 | g0)")
    )
    found = drawing.sample_mixed(model, Settings(1))
    assert (found is None) == (size < 1e-6)
    if found:
        sigma = np.exp(np.median(model.scales_at(found[0].points)[..., -1]))
        assert sigma == pytest.approx(size * np.sqrt(noise @ noise / 53), rel=0.02)


def test_total_effects_are_the_predictions_for_each_group(survey):
    fit = bz.fit("poisson", survey, "count ~ x + (1 + x | g0) + (1 | g1)", seed=1)
    found, groups = fit.group_effects()["mean"], survey.groupby("g0").g1.first().reset_index()
    zero, one = (np.log(fit.predict_draws(groups.assign(x=x))).mean(axis=0) for x in (0, 1))
    np.testing.assert_allclose(found.xs(("g0", "Intercept")), zero, atol=1e-9)
    np.testing.assert_allclose(found.xs(("g0", "x")), one - zero, atol=1e-9)


def test_a_categorys_total_effect_is_against_the_baseline(survey):
    fit = bz.fit("multinomial", survey, "level ~ (1 | g1)", seed=1)
    shares = fit.predict_draws({"g1": range(4)})
    expected = np.log(shares[..., 2] / shares[..., 0]).mean(axis=0)
    np.testing.assert_allclose(
        fit.group_effects()["mean"].xs(("g1", "2: Intercept")), expected, atol=1e-9
    )
    with pytest.raises(bz.BayesZooError, match="no intraclass correlation"):
        fit.icc()


def test_the_intraclass_correlation_with_slopes_averages_over_the_rows():
    fit = bz.fit("linear", "sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", seed=1)
    a, b, cor, sigma = (
        fit.draws[name].to_numpy()[:, None]
        for name in (
            "sd(Intercept | Subject)",
            "sd(Days | Subject)",
            "cor(Intercept, Days | Subject)",
            "sigma",
        )
    )
    days = np.arange(10)
    between = (a**2 + 2 * a * b * cor * days + (b * days) ** 2).mean(axis=1, keepdims=True)
    assert fit.icc().loc["Subject", "mean"] == pytest.approx(
        np.mean(between / (between + sigma**2))
    )


def test_the_intraclass_correlations_of_binary_outcomes_share_the_logistic_variance():
    fit = fit_to(*solved("logistic, nested")[:2])
    variances = fit.draws[["sd(Intercept | g0)", "sd(Intercept | g1)"]].to_numpy() ** 2
    shares = (variances.T / (variances.sum(axis=1) + stats.logistic.var())).mean(axis=1)
    np.testing.assert_allclose(fit.icc()["mean"], [*shares, shares.sum()])


def test_a_spline_is_no_group_term():
    with pytest.raises(bz.BayesZooError, match="no group terms"):
        bz.fit("linear", "sleepstudy", "Reaction ~ s(Days)", seed=1).icc()
