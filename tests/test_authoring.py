"""Users' own models, from the outside."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import bayeszoo as bz

Y = [1.2, -0.4, 2.5, 0.7, 1.9, 0.3]
SCALE = """data { int N; vector[N] y; real prior_scale; }
parameters { real<lower=0> sigma; }
model { sigma ~ cauchy(0, prior_scale); y ~ normal(0, sigma); }
generated quantities {
  vector[N] log_lik;
  for (n in 1:N) log_lik[n] = normal_lpdf(y[n] | 0, sigma);
  real y_rep = %s;
}"""
DATA = {"N": 6, "y": Y, "prior_scale": 1}


def truth(scale=1):
    def joint(sigma):
        return stats.norm.pdf(Y, 0, sigma).prod() * stats.halfcauchy.pdf(sigma, 0, scale)

    return np.log(integrate.quad(joint, 0, np.inf, epsabs=0)[0])


@pytest.fixture
def program(tmp_path):
    def write(rng="normal_rng(0, sigma)"):
        (tmp_path / "scale.stan").write_text(SCALE % rng)
        return tmp_path / "scale.stan"

    return write


def test_a_bare_program_gets_evidence_loo_and_sensitivity(program, engine):
    fit = bz.fit(program(), DATA, seed=1, engine=engine)
    assert fit.evidence().log_z == pytest.approx(truth(), abs=0.005)
    assert fit.loo().pointwise.shape == (6,)
    assert len(fit.predict(kind="observation")) == 1
    assert fit.sensitivity(priors=[{"prior_scale": 9}]).log_z.iloc[0] == pytest.approx(
        truth(9), abs=0.005
    )
    with pytest.raises(bz.DataError, match="values of y differ"):
        bz.compare([fit, bz.fit(program(), DATA | {"y": Y[::-1]}, seed=1)])


@pytest.mark.parametrize("new", [pd.DataFrame({"y": Y}), "new.csv"])
def test_a_bare_program_asks_for_its_new_data_as_a_dict(program, new):
    with pytest.raises(bz.DataError, match="dict of the Stan variables"):
        bz.fit(program(), DATA, seed=1).predict(new)


def test_check_keeps_the_compilers_pointer_under_the_fault(tmp_path):
    path, _ = bz.new_model("mine", tmp_path)
    path.write_text(path.read_text().replace("basis * theta;", "basis * thet;"))
    lines = str(bz.check_model(path)).splitlines()
    at = next(at for at, line in enumerate(lines) if "thet;" in line)
    assert lines[at + 1].index("^") == lines[at].index("thet;")


def test_a_missing_function_never_gives_a_fit_with_outputs_missing(program):
    with pytest.raises(bz.EngineError, match="CmdStan can run it"):
        bz.fit(program("skew_normal_rng(0, sigma, 1)"), DATA, engine="embedded")


@pytest.mark.cmdstan
def test_auto_moves_to_cmdstan_for_a_missing_function(program):
    fit = bz.fit(program("skew_normal_rng(0, sigma, 1)"), DATA, seed=1)
    assert fit.posterior.engine_name == "cmdstan"
    assert fit.predict_draws(kind="observation").mean() > 0.5
    assert fit.evidence().log_z == pytest.approx(truth(), abs=0.005)


@pytest.mark.cmdstan
def test_an_existing_cmdstanpy_fit_gets_its_evidence(program):
    import cmdstanpy

    from bayeszoo.engines.toolchain import compiled, require_cmdstan

    path = program()
    cmdstanpy.set_cmdstan_path(str(require_cmdstan()))
    mcmc = cmdstanpy.CmdStanModel(exe_file=compiled(path.read_text())).sample(
        DATA, seed=1, show_progress=False
    )
    assert bz.from_cmdstanpy(mcmc, path, DATA, seed=1).evidence().log_z == pytest.approx(
        truth(), abs=0.005
    )
    with pytest.raises(bz.DataError, match="do not match"):
        bz.from_cmdstanpy(mcmc, path, DATA | {"y": np.multiply(Y, 2)})


def test_a_syntax_error_shows_the_users_file_and_line(tmp_path):
    (tmp_path / "part.stan").write_text("real f(real x) {\n  return x +;\n}")
    (tmp_path / "main.stan").write_text(
        "functions {\n\n#include part.stan\n}\nparameters { real a; }"
    )
    with pytest.raises(bz.ModelError, match=r"part\.stan', line 2"):
        bz.fit(tmp_path / "main.stan")


def test_a_new_model_is_found_by_name_and_passes_its_check(tmp_path, monkeypatch):
    bz.new_model("robust", tmp_path)
    monkeypatch.setenv("BAYESZOO_MODELS", str(tmp_path))
    assert "robust" in bz.models().index
    assert bz.check_model("robust").ok
    priors = {"Intercept": "normal(3000, 500)", "sigma": "normal(0, 1000)"}
    robust = bz.fit(
        "robust", "birthwt", "bwt ~ 1", priors=priors | {"df": "uniform(1e6, 2e6)"}, seed=1
    )
    normal = bz.fit("linear", "birthwt", "bwt ~ 1", priors=priors, seed=1)
    assert bz.compare([robust, normal]).log_bf.min() > -0.02
    with pytest.raises(bz.ModelError, match="already"):
        bz.new_model("robust", tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "blocked"),
    [
        ("log_lik = row_log_lik", "log_lik = 2 * row_log_lik", "loo"),
        (" + priors_lpdf(df | df_prior)", "", "evidence"),
        ("y_rep", "y_new", "prediction"),
        ("basis * theta;", "basis * thet;", "fitting"),
    ],
)
def test_check_names_what_an_edit_broke(tmp_path, old, new, blocked):
    path, _ = bz.new_model("mine", tmp_path)
    path.write_text(path.read_text().replace(old, new))
    assert bz.check_model(path).blockers[blocked]
