import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare
from bayeszoo.problems.selection import collapse

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "y": RNG.integers(0, 2, 60),
        "x": RNG.uniform(1, 2, 60),
        "z": RNG.normal(size=60),
        "a": np.tile(["p", "q"], 30),
        "class": np.tile([1, 2, 3], 20),
        "birth weight": RNG.uniform(1, 2, 60),
        "âge.mère": RNG.normal(size=60),
    }
)


def names(formula, rows=ROWS):
    return prepare("logistic", rows, formula).coding.main.coefficients


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("x * a", "Intercept; x; a[q]; x:a[q]"),
        ("a:x", "Intercept; a[p]:x; a[q]:x"),
        ("a / x", "Intercept; a[q]; a[p]:x; a[q]:x"),
        ("0 + a + C(class)", "a[p]; a[q]; class[2]; class[3]"),
        ("x - 1", "x"),
        ("(x + z + a)^2 - x:z", "Intercept; x; z; a[q]; x:a[q]; z:a[q]"),
        ("factor(class, ref=3)", "Intercept; class[1]; class[2]"),
        ("log(birth weight) + `birth weight`", "Intercept; log(birth weight); birth weight"),
        ("âge.mère + I(x^2)", "Intercept; âge.mère; I(x^2)"),
        ("poly(x, 2) + offset(z)", "Intercept; poly(x, 2)[1]; poly(x, 2)[2]"),
        (". - x - z", "Intercept; a[q]; class; birth weight; âge.mère"),
        ("I(x*365) + z + Birth Weight", "Intercept; I(x*365); z; Birth Weight"),
        ("0 + Intercept + a", "Intercept; a[q]"),
        ("C(class, Sum) + C(a, Treatment)", "Intercept; class[S.1]; class[S.2]; a[q]"),
        ("X + I(a == 'q')", "Intercept; X; I(a == 'q')"),
    ],
)
def test_columns_are_named_and_coded_as_in_r(right, expected):
    assert "; ".join(names(f"y ~ {right}")) == expected


def test_transforms_have_their_usual_values():
    design = prepare(
        "logistic", ROWS, "y ~ scale(x) + I(2 * z^2 + 1) + I(z > 0 & class == 1)"
    ).rows["X"]
    expected = [
        (ROWS.x - ROWS.x.mean()) / ROWS.x.std(),
        2 * ROWS.z**2 + 1,
        (ROWS.z > 0) & (ROWS["class"] == 1),
    ]
    np.testing.assert_allclose(design[:, 1:], np.column_stack(expected))


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("poly(x, 2, raw=TRUE)", [ROWS.x, ROWS.x**2]),
        ("poly(x, degree=2, raw=T)", [ROWS.x, ROWS.x**2]),
        ("scale(x, scale=FALSE)", [ROWS.x - ROWS.x.mean()]),
        ("scale(x, center=False)", [ROWS.x / np.sqrt((ROWS.x**2).sum() / 59)]),
        ("scale(x, 1, 2)", [(ROWS.x - 1) / 2]),
        ("scale(poly(x, 2, raw=TRUE))", [(v - v.mean()) / v.std() for v in (ROWS.x, ROWS.x**2)]),
        ("z + C(class, contr.sum)", [ROWS.z, np.tile([1, 0, -1], 20), np.tile([0, 1, -1], 20)]),
    ],
)
def test_the_arguments_of_r_and_patsy_have_their_meaning(right, expected):
    design = prepare("logistic", ROWS, f"y ~ {right}").rows["X"]
    np.testing.assert_allclose(design[:, 1:], np.column_stack(expected))


@pytest.mark.parametrize("left", ["k | trials(n)", "round(p * n) | trials(n)"])
def test_trials_may_be_named_as_in_brms(left):
    doses = {"k": [1, 7, 9], "n": [10, 25, 12], "p": [0.1, 0.28, 0.75], "dose": [1, 2, 3]}
    rows = prepare("logistic", doses, f"{left} ~ dose").rows
    assert (rows["y"].tolist(), rows["trials"].tolist()) == (doses["k"], doses["n"])


def test_a_proportion_with_weights_is_told_the_spelling():
    doses = {"n": [10, 20], "p": [0.1, 0.35], "dose": [1, 2]}
    with pytest.raises(bz.DataError, match=r"round\(p \* n\) \| trials\(n\)"):
        bz.fit("logistic", doses, "p ~ dose", weights="n")


def test_new_rows_keep_the_fitted_centres_and_levels():
    fit = bz.fit("logistic", ROWS, "y ~ scale(poly(x, 2)) + scale(z) + C(class, 2) * a", seed=1)
    some, every = (fit.predict(rows).iloc[:, :5] for rows in (ROWS.iloc[[7, 3]], None))
    pd.testing.assert_frame_equal(some, every.iloc[[7, 3]])


@pytest.mark.parametrize(
    "right",
    [
        "__import__('pathlib').Path('{}').touch()",
        "I(open('{}', 'w'))",
        "np.savetxt('{}', x)",
        "{{open('{}', 'w')}}",
        "I([open('{}', 'w') for _ in x])",
        "I((x).tofile('{}'))",
        "I((lambda: open('{}', 'w'))())",
    ],
)
def test_a_formula_cannot_run_python(right, tmp_path):
    with pytest.raises(bz.FormulaError):
        names("y ~ " + right.format(tmp_path / "made"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y", "needs one ~"),
        ("~ x", "outcome on the left"),
        ("y ~ x +", "missing or doubled operator"),
        ("y ~ x z", "missing or doubled operator"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ clas", "Did you mean 'class'"),
        ("y ~ log(z)", "not a finite number"),
        ("y ~ log(a)", "holds labels"),
        ("y ~ x^2", r"write I\(x\^2\)"),
        ("y ~ y + x", "both sides"),
        ("y ~ x | a", "group terms in brackets"),
        ("y ~ (1 | a", "does not close"),
        ("y ~ C(a, 'r')", "no level 'r'"),
        ("y ~ C(a, Treatment('q'))", "ref="),
        ("y | weights(x) ~ a", "weights="),
        ("y ~ C(x)", "one for each row"),
        ("y ~ " + "*".join(f"I(x + {k})" for k in range(30)), "too many interactions"),
        ("class ~ x", "two levels"),
    ],
)
def test_mistakes_are_named(formula, message):
    with pytest.raises(bz.BayesZooError, match=message):
        names(formula)


PIECES = [
    "x",
    "z",
    "a",
    "class",
    "log",
    "C",
    "I",
    "poly",
    "offset",
    "1",
    "0",
    "2",
    "'p'",
    *"+-*:/^()|,.=<`",
]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_text_is_read_or_refused_clearly(pieces):
    try:
        problem = prepare("logistic", ROWS, "y ~ " + " ".join(pieces))
    except bz.BayesZooError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert np.isfinite(problem.rows["X"]).all()


@settings(derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sampled_from([0.5, 1.5]), st.integers(0, 30)), min_size=1
    )
)
def test_collapsing_keeps_exactly_the_distinct_rows(rows):
    table = np.array(rows)
    row_of, first = collapse(list(table.T), len(table))
    assert len(first) == len(set(rows))
    assert (table[first][row_of] == table).all()
