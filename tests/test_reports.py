import html
import os
import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import bayeszoo as bz
from bayeszoo.display import Section
from bayeszoo.reports import page

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.BayesZooWarning")

COLUMN = "</title><b>$dose$"
LEVELS = ["<script>document.title='ran'</script>", '"><img src=x onerror=alert(1)>', "R&amp;D é"]
OWN_TAGS = {"html", "head", "meta", "title", "style", "body", "h1", "h2", "section", "p"}
OWN_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "figure", "img", "figcaption"}


def written(result, folder):
    return result.report(folder / "report.html").read_text(encoding="utf-8")


def headings(text):
    return [html.unescape(heading) for heading in re.findall("<h2>(.*?)</h2>", text)]


def tags(text):
    return Counter(re.findall(r"<([a-zA-Z]\w*)", text))


@pytest.fixture(scope="module")
def marked_up():
    outcomes = np.random.default_rng(1).choice(["<i>no", "<u>yes"], 60)
    data = pd.DataFrame({"y": outcomes, COLUMN: [None, *["!baseline"] * 14, *LEVELS * 15]})
    fit = bz.fit("logistic", data, f"y ~ `{COLUMN}`", success="<u>yes", seed=41, draws=250)
    return data, fit


@pytest.fixture(scope="module")
def fit_report(marked_up, tmp_path_factory):
    return marked_up[1].report(tmp_path_factory.mktemp("fit") / "fit.html")


def test_a_fit_report_is_complete(marked_up, fit_report):
    fit, text = marked_up[1], fit_report.read_text(encoding="utf-8")
    assert headings(text) == [
        "Answer",
        "Effects",
        "Checks",
        "Paragraph for a paper",
        "Data",
        "Priors",
        "Posterior",
        "Evidence and predictive accuracy",
        "Sampling",
        "Versions and seed",
    ]
    ratio = f"{np.exp(fit.draws.iloc[:, 1].median()):.2f} ["
    facts = [fit.paragraph(), "Dropped 1 of 60 rows", ratio, f"{fit.loo().elpd:.2f}", "Seed: 41."]
    for fact in [*facts, repr(fit.evidence()).splitlines()[0], f"bayeszoo {bz.__version__}"]:
        assert html.escape(fact) in text
    assert tags(text)["img"] == text.count('<img src="data:image/png;base64,') == 4
    assert set(tags(text)) <= OWN_TAGS


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_markup_as_text(fit_report, tmp_path):
    # Without the page's own policy, a name that had become a script would run.
    source = re.sub("<meta http-equiv.*", "", fit_report.read_text(encoding="utf-8"))
    probe = """<script>onload = () => document.body.dataset.drawn =
        [...document.images].filter(image => image.naturalWidth > 0).length</script>"""
    (tmp_path / "page.html").write_text(source.replace("</head>", probe + "</head>"), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    assert 'data-drawn="4"' in dom
    body = re.sub(' alt="[^"]*"', "", dom[dom.index("<body") :])
    assert set(tags(body)) <= OWN_TAGS
    assert tags(body)["img"] == 4
    assert COLUMN in html.unescape(re.findall("<title>(.*?)</title>", dom)[0])
    assert all(level in html.unescape(body) for level in LEVELS)


@pytest.mark.parametrize(
    ("make", "heading", "pictures"),
    [
        (
            lambda data, fit: bz.compare({LEVELS[0]: fit, LEVELS[1]: fit}),
            "Models and diagnostics",
            1,
        ),
        (
            lambda data, fit: bz.independence(data, "joint", rows=COLUMN, columns="y"),
            "Bayes factor",
            4,
        ),
        (
            lambda data, fit: bz.search("logistic", data, f"y ~ `{COLUMN}`", success="<u>yes"),
            "Data",
            2,
        ),
        (
            lambda data, fit: bz.kappa(pd.DataFrame(np.eye(3) * 9 + 1, LEVELS, LEVELS)),
            "Posterior",
            2,
        ),
    ],
)
def test_other_results(marked_up, tmp_path, make, heading, pictures):
    result = make(*marked_up)
    text = written(result, tmp_path)
    assert {heading, "Versions and seed"} <= set(headings(text))
    assert headings(text)[0] == "Answer"
    assert html.escape(result.paragraph()) in text
    assert set(tags(text)) <= OWN_TAGS
    assert tags(text)["img"] == pictures


def test_a_report_with_a_focus_answers_that_question(tmp_path):
    fit = bz.fit("logistic", "birthwt", "low ~ lwt + smoke + race", seed=1, draws=250)
    text = fit.report(tmp_path / "r.html", focus="race").read_text(encoding="utf-8")
    answer, effects = text.split("<h2>")[1:3]
    assert "for race = black" in answer
    assert "smoke = 1" not in answer
    assert "race (black vs white)" in effects
    assert ">smoke<" not in effects
    assert "Predictions against race" in effects


def test_the_answer_warns_of_misfit(tmp_path, monkeypatch):
    monkeypatch.setattr("bayeszoo.reports.fit_report._LARGEST_SMALL", 0)
    text = written(bz.fit("poisson", "quine", "Days ~ Sex", seed=1, draws=250), tmp_path)
    assert "misses something" in text.split("<h2>")[1]


def test_a_large_fit_reports_only_the_scores_that_it_has(tmp_path, monkeypatch):
    monkeypatch.setattr("bayeszoo.reports.fit_report._LARGEST_SMALL", 0)
    fit = bz.fit("beta_binomial", "birthwt", "low", seed=1, draws=100)
    log_z = repr(fit.evidence()).splitlines()[0]
    text = written(fit, tmp_path)
    assert html.escape(log_z) in text
    assert "LOO is slow" in text


def test_a_report_says_why_a_score_is_missing(tmp_path):
    (tmp_path / "own.stan").write_text("parameters { real mu; } model { 1.5 ~ normal(mu, 1); }")
    text = written(bz.fit(tmp_path / "own.stan", {}, seed=1, draws=100), tmp_path)
    assert "Evidence is not available." in text
    assert "LOO is not available. own.stan has no log_lik" in text


def test_the_page_builder_keeps_the_order_of_its_parts():
    figure = bz.mcnemar([[9, 2], [5, 7]]).plot("residuals")
    figure.set_label('a "caption" <b>')
    text = page(
        "<Title>", [Section("One"), figure, Section("Two", pd.DataFrame({"<x>": [0.12345]}))]
    )
    marks = [
        "&lt;Title&gt;",
        "One",
        "a &quot;caption&quot; &lt;b&gt;",
        "Two",
        "&lt;x&gt;",
        "0.123<",
    ]
    places = [re.sub('src="[^"]*"', "", text).index(mark) for mark in marks]
    assert places == sorted(places)


def test_a_report_never_takes_the_place_of_other_files(marked_up, tmp_path):
    (tmp_path / "data.csv").write_text("kept")
    for name, message in ("data.csv", "suffix"), ("absent/fit.html", "does not exist"):
        with pytest.raises(bz.BayesZooError, match=message):
            marked_up[1].report(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
