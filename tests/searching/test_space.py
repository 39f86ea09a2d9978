"""Which models there are, their prior, their names, and what is refused."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import beta, logit

import bayeszoo as bz
from bayeszoo.display import jsonable
from bayeszoo.formulas.formula import parse_formula
from bayeszoo.searching.model_prior import model_prior_of
from bayeszoo.searching.notation import describe_tables
from bayeszoo.searching.space import space_of


def space(formula, force=(), table=False):
    return space_of({"": parse_formula(formula)}, force, (), (), table)


@pytest.mark.parametrize(
    ("factors", "count"), [("ab", 2), ("abc", 9), ("abcd", 114), ("abcde", 6894)]
)
def test_hierarchical_models_are_as_many_as_published(factors, count):
    tables = space("~" + "*".join(factors), table=True)
    assert len(set(tables.enumerate())) == model_prior_of("uniform", tables).count == count


@pytest.mark.parametrize("seed", range(8))
def test_prior_inclusion_matches_a_sum_over_every_subset(seed):
    rng = np.random.default_rng(seed)
    crossed = ("*".join(rng.choice(list("abcde"), size, replace=False)) for size in (3, 2, 1))
    models = space("y ~ " + " + ".join(crossed) + " + f", force=["f"] * (seed % 2))
    terms = [set(name.split(":")) for name in models.names]
    free = np.array([not (seed % 2 and term == {"f"}) for term in terms])
    needs = np.array([[other <= term for other in terms] for term in terms])
    subsets = np.array(list(itertools.product([False, True], repeat=len(terms))))
    allowed = subsets[(subsets @ needs == subsets).all(axis=1) & subsets[:, ~free].all(axis=1)]
    size = allowed[:, free].sum(axis=1)
    weight = beta(2 + size, 0.5 + free.sum() - size)
    prior = model_prior_of("beta_binomial(2, 0.5)", models)
    assert sorted(models.membership(models.enumerate()).tolist()) == allowed.tolist()
    assert prior.log_odds[free] == pytest.approx(logit(weight @ allowed[:, free] / weight.sum()))


def test_the_model_prior_and_forced_terms_shape_the_result():
    asked = ("linear", "birthwt", "bwt ~ smoke * lwt + ui + age")
    found = bz.search(*asked, force="lwt:smoke", model_prior="beta_binomial", seed=1)
    prior = found.models["probability"] / np.exp(found.models["log_z"] - found.models["log_z"][0])
    by_size = (prior / prior.sum()).groupby(found.models["size"]).sum()
    assert by_size.to_dict() == pytest.approx({3: 1 / 3, 4: 1 / 3, 5: 1 / 3})
    assert (found.inclusion[["smoke", "lwt", "smoke:lwt"]] == 1).all()
    assert found.inclusion_bf.dropna().to_dict() == pytest.approx(
        logit(found.inclusion[["ui", "age"]]).to_dict()
    )


def test_tables_are_named_and_read_as_independences():
    tables = space("~ x*y*z", table=True)
    described = describe_tables(tables, tables.enumerate(), quasi=False)
    assert dict(zip(*described.values(), strict=True)) == {
        "(X, Y, Z)": "x, y and z are mutually independent",
        "(XY, Z)": "(x, y) and z are independent",
        "(XZ, Y)": "(x, z) and y are independent",
        "(YZ, X)": "x and (y, z) are independent",
        "(XY, XZ)": "y and z are independent given x",
        "(XY, YZ)": "x and z are independent given y",
        "(XZ, YZ)": "x and y are independent given z",
        "(XY, XZ, YZ)": "none",
        "(XYZ)": "none",
    }
    clashing = space("~ sex*survived", table=True)
    assert describe_tables(clashing, [clashing.full], False)["notation"] == ["(sex:survived)"]


def test_a_result_prints_and_is_strict_json():
    found = bz.search("loglinear", "dayton", "count ~ .", seed=1)
    for text in (repr(found), found._repr_html_(), found.paragraph()):
        assert "(AC, AM, CM)" in text
        assert "9 of 9" in text
    record = json.loads(json.dumps(jsonable(found), allow_nan=False))
    assert record["models"][0]["notation"] == "(AC, AM, CM)"


def test_awkward_column_names_survive_in_formulas():
    frame = bz.load_data("birthwt").rename(columns={"bwt": "birth weight", "ui": "a + b"})
    found = bz.search("linear", frame, "birth weight ~ `a + b` + age", force="`a + b`", seed=1)
    assert found.best().evidence().log_z == pytest.approx(found.models["log_z"][0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "normal"}, "works with"),
        ({"priors": {"beta": "normal(0, 1)"}}, "default priors"),
        ({"free": "(1 | race)"}, "Cannot free"),
        ({"formula": "low ~ 0 + age"}, "has an intercept"),
        ({"formula": "low ~ 1"}, "only one model"),
        ({"formula": "low ~ age:smoke + age:race"}, "lacks age"),
        ({"formula": "low ~ age*lwt*race*smoke*ptl*ht*ui*ftv"}, "limit of 200"),
        ({"formula": "low ~ C(age) * C(lwt)"}, "limit of 500"),
        ({"formula": "low ~ (age+lwt+smoke+ptl+ht+ui+ftv)^2", "strategy": "enumerate"}, "131,072"),
        ({"force": "lwtt"}, "Did you mean 'lwt'"),
        ({"force": 3}, "must name terms"),
        ({"model_prior": "beta_binomial(0, 1)"}, "model_prior must"),
        ({"strategy": "backward"}, "Unknown strategy"),
        ({"workers": 0}, "workers must"),
        ({"sucess": 1}, "no option"),
        ({"data": pd.DataFrame({"low": [0, 1]})}, "age"),
    ],
)
def test_what_a_search_cannot_do_is_refused(change, message):
    asked = {"model": "logistic", "data": "birthwt", "formula": "low ~ age + lwt"}
    with pytest.raises(bz.BayesZooError, match=message):
        bz.search(**asked | change)
