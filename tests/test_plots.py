import functools
import io

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import stats

import bayeszoo as bz
from bayeszoo.plots import canvas, kinds, marks

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning"),
    pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning"),
]

PROGRAM = """
data { int N; vector[N] y; }
parameters { real mu; }
model { mu ~ normal(0, 5); y ~ normal(mu, 1); }
generated quantities {
  int above = mu > 0;
  real fixed = 2.5;
  array[N] real y_rep = normal_rng(rep_vector(mu, N), 1);
}
"""


@functools.cache
def fitted(model, data, formula, **options):
    return bz.fit(model, data, formula, seed=1, draws=250, **options)


def births(formula="low ~ lwt + smoke"):
    return fitted("logistic", "birthwt", formula)


def rendered_texts(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def row_names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


@pytest.mark.parametrize(
    ("make", "expected", "name"),
    [
        (births, "posterior forest trace prior_posterior effect ppc pareto_k sensitivity", "smoke"),
        (lambda: births("low ~ 1").prior_draws(), "posterior forest trace ppc", "Intercept"),
        (lambda: bz.compare({"a": births(), "b": births("low ~ 1")}), "compare sensitivity", "b"),
        (
            lambda: bz.independence("aspirin", "all"),
            "posterior residuals mosaic sensitivity",
            "joint",
        ),
        (
            lambda: bz.mcnemar([[9, 0], [0, 7]]),
            "posterior residuals mosaic sensitivity",
            "odds_ratio",
        ),
        (
            lambda: bz.two_proportions([0, 0], [5, 9]),
            "posterior residuals mosaic sensitivity",
            "rate[A]",
        ),
        (lambda: bz.search("linear", "birthwt", "bwt ~ lwt + ht"), "inclusion models", "ht"),
    ],
)
def test_every_kind_on_offer_draws_with_a_caption(make, expected, name):
    result = make()
    assert kinds(result) == expected.split()
    figures = [result.plot(kind) for kind in kinds(result)]
    assert all(figure.get_label().endswith(".") for figure in figures)
    assert name in [text for figure in figures for text in rendered_texts(figure)]


def test_forest_shows_the_summary_of_the_slopes():
    figure, table = births().plot("forest", ratios=True), births().summary(ratios=True).iloc[1:]
    axes = figure.axes[0]
    assert row_names(figure) == ["lwt", "smoke"]
    assert axes.get_xscale() == "log"
    np.testing.assert_allclose(axes.lines[0].get_xdata(), table["50%"])
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, table[["2.5%", "97.5%"]])


def test_trace_draws_each_chain_in_order():
    lines = births().plot("trace", parameters="smoke").axes[1].lines[:4]
    drawn = np.concatenate([line.get_ydata() for line in lines])
    np.testing.assert_array_equal(drawn, births().draws["smoke"])


def test_prior_likelihood_and_posterior_match_their_closed_forms():
    data = pd.DataFrame({"y": [3], "n": [10]})
    fit = bz.fit("beta_binomial", data, "y", trials="n", priors={"p": "beta(6, 2)"}, seed=1)
    lines = fit.plot("prior_posterior", likelihood=True).axes[0].lines
    for line, shapes in zip(lines, [(6, 2), (4, 8), (9, 9)], strict=True):
        x, y = line.get_data()
        np.testing.assert_allclose(y, stats.beta.pdf(x, *shapes), atol=0.005)


def test_a_prior_seen_through_a_window_keeps_its_height():
    draws = np.random.default_rng(1).normal(0, 10, 200_000)
    x, y = marks.density(draws, -2, 2)
    np.testing.assert_allclose(y, stats.norm.pdf(x, 0, 10), rtol=0.06)


def test_effect_is_the_inverse_logit_of_the_draws():
    draws = births().draws
    lines = births().plot("effect", x="lwt", by="smoke").axes[0].lines
    for smoke, line in enumerate(lines):
        x, y = line.get_data()
        eta = np.outer(x, draws["lwt"]) + (draws["Intercept"] + smoke * draws["smoke"]).to_numpy()
        np.testing.assert_allclose(y, np.median(1 / (1 + np.exp(-eta)), axis=1), rtol=1e-5)
    held = births().plot("effect", at={"smoke": 1})
    np.testing.assert_allclose(held.axes[0].lines[0].get_ydata(), lines[1].get_ydata())
    assert "smoke = 1" in held.get_suptitle()


def test_effect_brings_counts_to_the_exposure_it_predicts_for():
    data = pd.DataFrame({"y": [10, 40, 9, 3], "t": [1, 4, 3, 1], "g": list("aabb")})
    fit = bz.fit("poisson", data, "y ~ g + offset(log(t))", seed=1)
    dots = fit.plot("effect", at={"t": 2}).axes[0].collections[-1].get_offsets()
    # The line is a posterior median, and the fitted values are at the posterior mean.
    np.testing.assert_allclose(dots[:, 1], [20, 20, 6, 6], rtol=0.03)


def test_effect_dots_follow_the_line_despite_a_confounder():
    cells = pd.DataFrame({"x": list("aabb"), "z": list("uvuv"), "n": [9000, 1000, 1000, 9000]})
    cells["y"] = (cells["n"] * [0.2, 0.8, 0.2, 0.8]).round().astype(int)
    fit = bz.fit("logistic", cells, "y ~ x + z", trials="n", seed=1, draws=250)
    dots = fit.plot("effect", at={"z": "u"}).axes[0].collections[-1].get_offsets()
    np.testing.assert_allclose(dots[:, 1], [0.2, 0.2], atol=0.005)


def test_long_names_stay_distinct():
    names = [f"{'long ' * 9}{at}{' tail' * 9}" for at in (1, 2, 10, 11)] + ["short"]
    shown = canvas.distinct(names, 24)
    assert len(set(shown)) == 5
    assert max(map(len, shown)) <= 24
    assert " 10 " in shown[2]


def test_weighted_categories_count_people():
    fit = fitted("ordinal", "housing", "Sat ~ Infl", weights="Freq")
    people = bz.load_data("housing").pivot_table("Freq", "Infl", "Sat", "sum")
    assert [bar.get_height() for bar in fit.plot("ppc").axes[0].patches] == people.sum().tolist()
    for axes, level in zip(fit.plot("effect").axes, people, strict=True):
        assert axes.get_title("left") == level
        shares = axes.collections[-1].get_offsets()[:, 1]
        np.testing.assert_allclose(shares, people[level] / people.sum(axis=1))


@pytest.mark.parametrize(
    ("model", "data", "formula", "label"),
    [
        ("logistic", "birthwt", "low ~ lwt + smoke", "Share of the bin"),
        ("poisson_gamma", "birthwt", "ftv", "Observations"),
        ("poisson", "quine", "Days ~ Eth", "Share at or below"),
        ("linear", "birthwt", "bwt ~ lwt", "Replicated"),
        ("loglinear", "dayton", "count ~ alcohol + cigarettes", "Yes, No"),
        ("kappa", "vision", None, "2, 3"),
        ("bradley_terry", "baseball", "winner ~ home + away", "Result for home"),
    ],
)
def test_the_predictive_check_suits_the_outcome(model, data, formula, label):
    assert label in rendered_texts(fitted(model, data, formula).plot("ppc"))


def test_the_prior_predictive_check_counts_the_real_data():
    axes = births().prior_draws().plot("ppc", style="bars").axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0", "1"]
    assert [bar.get_height() for bar in axes.patches] == [130, 59]


def test_the_predictive_check_reveals_overdispersion():
    axes = fitted("poisson", "quine", "Days ~ Eth").plot("ppc").axes[0]
    days, shares = axes.lines[0].get_data()
    band = axes.collections[0].get_paths()[0].vertices
    assert shares[days == 5] == (bz.load_data("quine")["Days"] <= 5).mean()
    assert band[band[:, 0] == 5, 1].max() < 0.1 < shares[days == 5]


def test_huge_weights_are_thinned_for_drawing():
    data = pd.DataFrame({"answer": ["a", "b"], "n": [3 * 10**8, 10**8]})
    figure = bz.fit("dirichlet_multinomial", data, "answer", weights="n", seed=1).plot("ppc")
    first, second = (bar.get_height() for bar in figure.axes[0].patches)
    assert first + second == 5000
    assert first / 5000 == pytest.approx(0.75, abs=0.02)
    assert "5,000 of 400,000,000" in figure.get_suptitle()


def test_pareto_k_names_an_outlier_by_its_row_in_the_data():
    data = pd.DataFrame({"y": [np.nan, 2, 3, 1, 2, 90, 3, 2]})
    figure = bz.fit("poisson_gamma", data, "y", seed=1).plot("pareto_k")
    assert "worst first: 6" in figure.get_suptitle()


def test_ranking_is_best_first():
    names = row_names(fitted("bradley_terry", "baseball", "winner ~ home + away").plot())
    assert (names[0], names[-1]) == ("Milwaukee", "Baltimore")


def test_residuals_square_to_the_classical_statistics():
    counts = [[50, 48], [21, 41]]
    pearson = stats.chi2_contingency(counts, correction=False).statistic
    for test, statistic in (
        (bz.independence(counts, "joint"), pearson),
        (bz.mcnemar(counts), 27**2 / 69),
    ):
        assert test.plot("residuals").axes[0].images[0].get_array()[0, 1] ** 2 == pytest.approx(
            statistic
        )


def test_a_bare_program_with_whole_and_constant_quantities(tmp_path):
    (tmp_path / "own.stan").write_text(PROGRAM)
    fit = bz.fit(tmp_path / "own.stan", {"N": 3, "y": [0.3, -1.2, 0.8]}, seed=1, draws=100)
    assert kinds(fit) == ["posterior", "forest", "trace", "ppc"]
    for kind in ("posterior", "trace"):
        assert "fixed" in rendered_texts(fit.plot(kind, parameters=["mu", "above", "fixed"]))
    assert "Observed" in rendered_texts(fit.plot("ppc"))


def test_names_stay_literal_and_settings_stay_as_they_were():
    levels = ["_first", r"$\nonsense{$", "<b>&"]
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"$y_$": rng.normal(size=30), "x": rng.normal(size=30), "g": levels * 10})
    fit = bz.fit("linear", data, "`$y_$` ~ x + g", seed=1, draws=100)
    with mpl.rc_context({"font.size": 31, "backend": "agg"}):
        before, open_figures = mpl.rcParams.copy(), pyplot.get_fignums()
        texts = rendered_texts(fit.plot("effect", by="g")) + rendered_texts(fit.plot("forest"))
        assert mpl.rcParams == before
    assert {*levels, "Expected $y_$", "g[_first]"} <= set(texts)
    assert pyplot.get_fignums() == open_figures


def test_many_parameters_are_cut_short_and_can_be_named():
    data = pd.DataFrame({"y": np.arange(210) % 11, "g": [f"g{at % 70}" for at in range(210)]})
    fit = bz.fit("poisson_gamma", data, "y ~ g", seed=1, draws=100)
    assert "Showing 60 of 70 parameters" in fit.plot("forest").get_suptitle()
    assert "Showing 40 of 70 levels" in fit.plot("effect").get_suptitle()
    assert len(row_names(fit.plot("forest", parameters="rate"))) == 70


def test_saving_and_showing_in_a_notebook(tmp_path):
    figure = births().plot("forest", path=tmp_path / "forest.PDF")
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"%PDF"]
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("forrest", {}, "Did you mean 'forest'"),
        ("forest", {"ratio": True}, "Did you mean 'ratios'"),
        ("forest", {"parameters": "smok"}, "Did you mean 'smoke'"),
        ("forest", {"parameters": []}, "at least one"),
        ("forest", {"level": 95}, "between 0 and 1"),
        ("forest", {"path": "forest.docx"}, "suffix"),
        ("effect", {"x": "age"}, "predictor 'age'"),
        ("effect", {"x": "lwt", "by": "lwt"}, "different predictors"),
        ("effect", {"at": {"smoke": [0, 1]}}, "one value"),
        ("ppc", {"style": "density"}, "calibration"),
        ("prior_posterior", {"likelihood": True}, "one parameter"),
    ],
)
def test_mistakes_are_named(kind, options, message):
    with pytest.raises(bz.BayesZooError, match=message):
        births().plot(kind, **options)
