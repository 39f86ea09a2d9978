"""What a user can say of a program, and what `compare` makes of its outcome."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from awkward_programs import DATA, ON_M, SOUND, UNSOUND, Case, M

import bayeszoo as bz
from bayeszoo.cli import main
from bayeszoo.errors import DataError


@pytest.fixture
def write(tmp_path):
    def written(case):
        path = tmp_path / f"p{len(list(tmp_path.glob('*.stan')))}.stan"
        path.write_text((Case(M, ON_M + case) if isinstance(case, str) else case).source)
        return path

    return written


@pytest.mark.parametrize(
    "other",
    [
        Case(M, ON_M + "z ~ normal(m, 1);", derived="vector[N] z = log(t);"),
        Case(
            M,
            ON_M + "z ~ normal_id_glm(X, m, [0]', 1);",
            derived="vector[N] z = log(t); matrix[N, 1] X = to_matrix(x);",
        ),
        "for (n in 1:N) target += log_mix(0.5, normal_lpdf(y[n] | m, 1), normal_lpdf(y[n] | 0, "
        "1));",
        "t[2:] ~ lognormal(m * log(t[:N - 1]), 1);",
        "t ~ lognormal(m, 1); target += 2 * lognormal_lccdf(10 | m, 1);",
    ],
)
def test_likelihoods_of_other_values_are_not_compared(write, other):
    fits = [bz.fit(write(one), DATA, seed=1) for one in ("t ~ lognormal(m, 1);", other)]
    with pytest.raises(DataError, match="cannot be compared"):
        bz.compare(fits)


def test_a_jacobian_makes_the_models_comparable(write):
    programs = ("t ~ lognormal(m, 1);", SOUND["logarithm_with_its_jacobian"])
    found = bz.compare([bz.fit(write(one), DATA, seed=1) for one in programs], workers=1)
    assert found["reliable"].all()
    assert found["log_bf"].abs().max() < 0.005


def test_a_program_is_compared_with_the_zoo(write):
    zoo = bz.fit(
        "poisson",
        pd.DataFrame({"k": DATA["k"]}),
        "k ~ 1",
        priors={"Intercept": "normal(0, 2)"},
        seed=1,
    )
    own = bz.fit(write("k ~ poisson_log(m);"), DATA, seed=1)
    assert bz.compare([zoo, own], workers=1)["log_bf"].abs().max() < 0.005


def test_an_unverified_program_gets_no_verdict_until_the_user_vouches_for_it(write):
    programs = ("y ~ normal(m + 9, 1);", UNSOUND["hidden_markov_without_a_start"])
    fits = [bz.fit(write(one), DATA, seed=1) for one in programs]
    doubted, vouched = (
        bz.compare(fits, assume_normalised=word, workers=1) for word in (False, True)
    )
    assert (doubted["against"] == "").all()
    assert vouched["against"].iloc[0] == "very strong"
    assert vouched["log_z"].tolist() == doubted["log_z"].tolist()


def test_the_word_of_the_user_keeps_the_corrections(write):
    case = Case("real<lower=0> s;", "s ~ cauchy(0, 1); target += 0.5 * normal_lpdf(y | 0, s);")
    fit = bz.fit(write(case), DATA, seed=1)
    assert fit.audit.log_offset == pytest.approx(math.log(2))
    assert fit.evidence(assume_normalised=True).log_z == fit.evidence().log_z


def test_observed_settles_a_power_prior_after_the_fit_and_is_saved(write, tmp_path):
    path = write(UNSOUND["power_of_a_density"])
    assert bz.fit(path, DATA, seed=1).evidence(observed="y").log_z == pytest.approx(
        -7.94, abs=0.002
    )
    saved = bz.fit(path, DATA, seed=1, observed=["y"]).save(tmp_path / "fit.nc")
    assert bz.load_fit(saved).evidence().reliable
    assert bz.check_model(path, DATA).blockers["evidence"]
    assert not bz.check_model(path, DATA, observed="y").blockers["evidence"]
    assert not bz.check_model(path, DATA, assume_normalised=True).blockers["evidence"]
    with pytest.raises(DataError, match=r"observed names 'yy'.*Did you mean"):
        bz.fit(path, DATA, observed="yy")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], False), (["--observed", "y"], True), (["--assume-normalised"], True)],
)
def test_the_command_line_takes_both_options(write, tmp_path, capsys, flags, expected):
    path, data = write(UNSOUND["power_of_a_density"]), tmp_path / "data.json"
    data.write_text(json.dumps({name: np.asarray(value).tolist() for name, value in DATA.items()}))
    assert main(["fit", str(path), str(data), "--evidence", "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["evidence"]["reliable"] is expected


def test_a_declared_model_has_its_likelihood_verified(tmp_path):
    program, _ = bz.new_model("robust", tmp_path)
    rows = bz.load_data("birthwt").head(40)
    assert bz.fit(program, rows, "bwt ~ 1", seed=1).evidence().reliable
    program.write_text(program.read_text().replace("student_t_lpdf(", "0.98 * student_t_lpdf("))
    found = bz.fit(program, rows, "bwt ~ 1", seed=1).evidence()
    assert not found.reliable
    assert "as a density of y" in " ".join(found.notes)
