"""The constant that each kind of prior lacks."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from auditing import normalisation_of
from scipy import stats

from bayeszoo.audit import normalisation

LOG2 = math.log(2)
DATA = {
    "N": 3,
    "heads": 1,
    "y": [0.3, 1.2, 0.4],
    "k": [0, 3, 1],
    "g": [1, 1, 2],
    "v": [1.0, 2.0, 3.0],
}
DECLARED = "int N; int heads; vector[N] y; array[N] int k; array[N] int g; vector[N] v;"


def normalised(parameters, model, transformed="", functions=""):
    model += " heads ~ bernoulli(0.5);"
    source = (
        f"functions {{ {functions} }}\ndata {{ {DECLARED} }}\nparameters {{ {parameters} }}\n"
        f"transformed parameters {{ {transformed} }}\nmodel {{ {model} }}"
    )
    return normalisation_of(source, DATA)


def lost(law, lower=-np.inf, upper=np.inf):
    return -np.log(law.cdf(upper) - law.cdf(lower)).sum()


V = np.array(DATA["v"])
LOCATED = "real m; real<lower=0> s;"
PROVEN = [
    ("vector<lower=0>[N] s;", "s ~ normal(0, 2);", 3 * LOG2),
    ("array[N] real<upper=0> s;", "for (n in 1:N) s[n] ~ student_t(3, 0, 2);", 3 * LOG2),
    ("matrix<lower=0>[2, N] s;", "to_vector(s) ~ std_normal();", 6 * LOG2),
    ("array[2] vector<lower=0>[N] s;", "for (j in 1:2) s[j] ~ cauchy(0, v);", 6 * LOG2),
    ("real<lower=0> a, b;", "a ~ exponential(1); b ~ normal(0, a);", LOG2),
    ("vector<lower=0>[N] s;", "s ~ normal(v, 2);", lost(stats.norm(V, 2), 0)),
    ("vector<lower=-v, upper=v>[N] s;", "s ~ normal(1, 2);", lost(stats.norm(1, 2), -V, V)),
    ("real<lower=1> nu;", "nu ~ gamma(2, 0.1);", lost(stats.gamma(2, scale=10), 1)),
    ("real<lower=-1, upper=2> s;", "s ~ exponential(1);", lost(stats.expon(), 0, 2)),
    ("real<lower=0.5, upper=1> p;", "p ~ beta(2, 3);", lost(stats.beta(2, 3), 0.5)),
    ("real<lower=0, upper=5> s;", "s ~ uniform(0, 10);", LOG2),
    ("real<lower=0> s;", "s ~ uniform(0, 10);", 0),
    ("real<lower=0> s;", "s ~ uniform(-10, 10);", LOG2),
    ("real<lower=2> s;", "s ~ pareto(1, 1.5);", lost(stats.pareto(1.5), 2)),
    ("real<lower=0> s;", "s ~ normal(1, 2) T[0, ];", 0),
    ("real<lower=0> s;", "s ~ normal(0, 2) T[-1, ];", lost(stats.truncnorm(-0.5, 99, 0, 2), 0)),
    (LOCATED, "m ~ normal(0, 1); s ~ normal(m, 1) T[0, ];", 0),
    (LOCATED, "m ~ normal(0, 1); s ~ normal(m, 1); target += -normal_lccdf(0 | m, 1);", 0),
    ("real<lower=0> s;", "target += cauchy_lupdf(s | 0, 1) + log(2);", 0),
    ("vector<lower=0>[N] s;", "s ~ cauchy(0, 1); target += N * log(2);", 0),
    ("real<lower=0> a, b;", "a ~ cauchy(0, 1); b ~ cauchy(0, 1); target += log2();", LOG2),
    (
        LOCATED,
        "m ~ normal(0, 1); y ~ normal(m, s);"
        "target += normal_lpdf(s | 0, sd(y)) - normal_lccdf(0 | 0.0, sd(y));",
        0,
    ),
    ("array[2] simplex[4] p;", "", 2 * math.log(6)),
    ("vector<lower=0, upper=v>[N] u;", "", -math.log(6)),
    ("real a; real<lower=a, upper=a + 2> b;", "a ~ normal(0, 1);", -LOG2),
    ("real<lower=0, upper=1> a; real<lower=0, upper=1 - a> b;", "b ~ uniform(0, 1 - a);", 0),
    ("vector[N] x;", "x[1] ~ normal(0, 1); for (t in 2:N) x[t] ~ normal(x[t - 1], 1);", 0),
    ("vector[N] x;", "head(x, 1) ~ normal(0, 1); tail(x, N - 1) ~ cauchy(0, 1);", 0),
    ("array[2] vector[N] b;", "b ~ multi_normal(v, diag_matrix(v));", 0),
    ("real m; real<offset=m, multiplier=2> x;", "m ~ normal(0, 1); x ~ normal(m, 2);", 0),
    ("vector[0] none; real<lower=0> s;", "s ~ normal(0, 1);", LOG2),
    ("real<lower=0> s;", "if (N > 5) s ~ exponential(1); else s ~ normal(0, 1);", LOG2),
    ("real m;", "m ~ normal(0, 1); k ~ poisson(50 + m * v);", 0),
    ("real<lower=0> m;", "m ~ normal(0, 1); k ~ poisson(m * v);", LOG2),
    (
        "matrix[2, N] x;",
        "x[:, 1] ~ normal(0, 1); for (t in 2:N) x[:, t] ~ normal(x[:, t - 1], 1);",
        0,
    ),
    ("ordered[4] c;", "c ~ student_t(3, 0, 2.5);", math.log(24)),
    ("positive_ordered[3] c;", "c ~ normal(0, 1); target += lgamma(4);", 3 * LOG2),
    ("real<lower=0> a; real<lower=0> b;", "append_row([a]', b) ~ normal(0, 1);", 2 * LOG2),
    ("vector<lower=0, upper=2>[2] u;", "u[1] ~ uniform(0, 2);", -LOG2),
]


@pytest.mark.parametrize(("parameters", "model", "expected"), PROVEN)
def test_the_lacking_constant_is_exact(parameters, model, expected):
    found = normalised(parameters, model)
    assert found.log_offset == pytest.approx(expected, abs=1e-9)
    assert (found.mcse, found.refusal, found.doubts) == (0, None, ())


KERNEL = "-0.5 * square(x / s) - 0.5 * log(2 * pi())"
SCALED = "real<lower=0> s; real x;"
MEASURED = [
    (SCALED, f"s ~ cauchy(0, 1); target += {KERNEL} - log(s);", LOG2),
    ("vector[N] x;", "target += -0.5 * square(x) - 0.5 * log(2 * pi());", 0),
    ("real a, b;", "a + b ~ normal(0, 1); b ~ normal(0, 1);", 0),
    ("real x;", "target += log_mix(0.3, normal_lpdf(x | 0, 1), normal_lpdf(x | 1, 3));", 0),
    ("real<lower=0> s;", "square(s) ~ inv_gamma(2, 2); target += log(2 * s);", 0),
    ("sum_to_zero_vector[4] b;", "b ~ normal(0, 2);", math.log(2 * math.sqrt(2 * math.pi))),
    ("corr_matrix[3] R;", "", -math.log(math.pi**2 / 2)),
    ("ordered[2] c;", "c ~ normal([0, 1], 1);", -stats.norm.logcdf(0.5**0.5)),
    ("real a, b;", "a ~ normal(b, 1); b ~ normal(a / 2, 1);", -LOG2),
    ("vector[2] b;", "b[g] ~ normal(0, 1);", math.log(2 * math.sqrt(math.pi))),
    (LOCATED, "m ~ normal(1, 1); s ~ normal(m, 1);", -stats.norm.logcdf(0.5**0.5)),
    ("real<lower=0, upper=1> a; real<lower=0, upper=a> b;", "", LOG2),
    ("real m; real x;", "m ~ normal(0, 1); x ~ normal(0, m + 1);", -stats.norm.logcdf(1)),
    ("real m;", "m ~ normal(0, 1); k ~ poisson(1 + m * v);", -stats.norm.logcdf(1 / 3)),
    ("real m;", "m ~ normal(0, 1); k ~ binomial(5, exp(m));", LOG2),
    ("real a, b;", "a ~ normal(0, 1); b ~ normal(0, 1); y ~ normal(0, a - b);", LOG2),
]


@pytest.mark.parametrize(("parameters", "model", "expected"), MEASURED)
def test_a_prior_beyond_proof_is_divided_by_its_measured_mass(parameters, model, expected):
    found = normalised(parameters, model)
    assert found.mcse < 0.01
    assert not (found.refusal or found.doubts)
    assert found.log_offset == pytest.approx(expected, abs=4 * found.mcse + 1e-3)
    assert expected == 0 or "renormalised" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("parameters", "model", "cause"),
    [
        (
            "matrix[2, N] b;",
            "b[1] ~ normal(0, 1); b[2, 2:] ~ normal(0, 1);",
            "b[2, 1] has no prior",
        ),
        ("real m;", "if (N > 5) m ~ normal(0, 1); y ~ normal(m, 1);", "m has no prior"),
        (
            "vector[N] x;",
            "for (t in 1:N) x[t] ~ normal(x[t % N + 1], 1);",
            "prior of x has no finite",
        ),
        (SCALED, f"s ~ cauchy(0, 1); target += {KERNEL};", "prior of s, x has no finite"),
        ("real<lower=0, upper=1> p;", "target += -log1m(p);", "prior of p has no finite"),
    ],
)
def test_a_refusal_names_its_cause_and_survives_pickling(parameters, model, cause):
    assert cause in str(pickle.loads(pickle.dumps(normalised(parameters, model).refusal)))


def test_a_remote_bound_on_a_transformed_parameter_cuts_the_prior():
    found = normalised("real m;", "m ~ normal(100, 10);", "real<upper=110> d = m;")
    assert found.log_offset == pytest.approx(-stats.norm.logcdf(1), abs=1e-4)
    assert normalised("real m;", "m ~ normal(0, 1);", "real<upper=110> d = m;").log_offset == 0


OWN_DENSITIES = [
    ("real own_lpdf(real x, real s) { return -abs(x - 1) / s - log(2 * s) + LOST; }", "y[n]", "s"),
    ("real own_lpdf(real x, real s) { return log(s) - s * x + LOST; }", "y[n]", "s"),
    ("real own_lpmf(int x, real s) { return x * log(s) - s - lgamma(x + 1) + LOST; }", "k[n]", "s"),
    ("real own_lpdf(vector x, vector s) { return sum(log(s) - s .* x) + LOST; }", "y", "s * v"),
]


@pytest.mark.parametrize(("function", "variate", "argument"), OWN_DENSITIES)
def test_a_hand_written_density_of_the_data_must_integrate_to_one(function, variate, argument):
    loop = "for (n in 1:N)" if "[n]" in variate else ""
    program = ("real<lower=0> s;", f"s ~ normal(0, 1); {loop} {variate} ~ own({argument});", "")
    sound, unsound = (normalised(*program, function.replace("LOST", lost)) for lost in ("0", "0.1"))
    assert (sound.log_offset, sound.doubts) == (pytest.approx(LOG2), ())
    assert "(log +0.1000)" in unsound.doubts[0]


@pytest.mark.parametrize(
    ("model", "note"),
    [
        ("m ~ normal(0, 1); log(y) ~ normal(m, 1);", "is of `log(y)`, not of y"),
        ("m ~ normal(mean(y), 1); y ~ normal(m, 1);", "uses those data twice"),
    ],
)
def test_notes_say_what_the_evidence_is_of(model, note):
    assert note in " ".join(normalised("real m;", model).notes)


def test_a_formula_with_no_outcome_is_left_as_it_is():
    source = (
        "parameters { real<lower=0, upper=1> p; } model { target += 7 * log(p) + 3 * log1m(p); }"
    )
    found = normalisation_of(source, {})
    assert (found.log_offset, "no data have a distribution" in found.doubts[0]) == (0, True)


def test_a_program_that_stalls_at_other_data_does_not_hang_the_checks(monkeypatch):
    monkeypatch.setattr(normalisation, "_WALL_FACTOR", 0.6)
    halving = "for (n in 1:N) { real x = y[n]; while (x < 1) x *= 2; target += -square(x - m); }"
    assert "did not return" in normalised("real m;", "m ~ normal(0, 1);" + halving).doubts[0]


def test_the_checks_run_on_any_thread():
    model = "b ~ multi_normal(v, diag_matrix(v)); s ~ cauchy(0, 1); y ~ normal(b, s);"
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(normalised, "vector[N] b; real<lower=0> s;", model).result()
    assert (found.log_offset, found.doubts) == (pytest.approx(LOG2), ())
