"""The constant that each kind of prior lacks, and the refusal of each kind that is unsure."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

from bayeszoo.audit.normalisation import normalise
from bayeszoo.errors import EvidenceError
from bayeszoo.problems.stan_data import check_data

LOG2 = math.log(2)
DATA = {"N": 3, "y": [0.3, 1.2, 0.4], "k": [0, 3, 1], "g": [1, 1, 2], "v": [1.0, 2.0, 3.0]}
DECLARED = "int N; vector[N] y; array[N] int k; array[N] int g; vector[N] v;"


def normalised(parameters, model, transformed="", functions=""):
    source = (
        f"functions {{ {functions} }}\ndata {{ {DECLARED} }}\nparameters {{ {parameters} }}\n"
        f"transformed parameters {{ {transformed} }}\nmodel {{ {model} }}"
    )
    return normalise(source, check_data(source, DATA), "embedded", seed=1)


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
    ("corr_matrix[3] R;", "", -math.log(math.pi**2 / 2)),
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
    ("", "y ~ normal(0, 1);", 0),
]


@pytest.mark.parametrize(("parameters", "model", "expected"), PROVEN)
def test_the_lacking_constant_is_exact(parameters, model, expected):
    found = normalised(parameters, model)
    assert found.log_offset == pytest.approx(expected, abs=1e-9)
    assert found.mcse == 0


KERNEL = "-0.5 * square(x / s) - 0.5 * log(2 * pi())"
SCALED = "real<lower=0> s; real x;"
MEASURED = [
    (SCALED, f"s ~ cauchy(0, 1); target += {KERNEL} - log(s);", LOG2),
    ("vector[N] x;", "target += -0.5 * square(x) - 0.5 * log(2 * pi());", 0),
    ("real a, b;", "a + b ~ normal(0, 1); b ~ normal(0, 1);", 0),
    ("real x;", "target += log_mix(0.3, normal_lpdf(x | 0, 1), normal_lpdf(x | 1, 3));", 0),
    ("real<lower=0> s;", "square(s) ~ inv_gamma(2, 2); target += log(2 * s);", 0),
    ("positive_ordered[3] c;", "c ~ normal(0, 1); target += lgamma(4) + 3 * log(2);", 0),
    ("ordered[4] c;", "c ~ student_t(3, 0, 2.5); target += lgamma(5);", 0),
    ("sum_to_zero_vector[4] b;", "b ~ normal(0, 2); target += log(2) + 0.5 * log(2 * pi());", 0),
]


@pytest.mark.parametrize(("parameters", "model", "expected"), MEASURED)
def test_a_prior_beyond_proof_is_accepted_if_its_mass_is_one(parameters, model, expected):
    found = normalised(parameters, model)
    assert found.log_offset == pytest.approx(expected, abs=1e-9)
    assert found.mcse < 0.02
    assert "integrated numerically" in " ".join(found.notes)


ONE = "m ~ normal(0, 1); "
REFUSED = [
    ("vector[N] b;", "b[2:] ~ normal(0, 1);", r"b\[1\] has no prior"),
    ("matrix[2, N] b;", "b[1] ~ normal(0, 1); b[2, 2:] ~ normal(0, 1);", r"b\[2, 1\] has no prior"),
    ("vector[2] b;", "b[g] ~ normal(0, 1);", r"b\[1\] has 2 priors"),
    ("real m;", "for (n in 1:N) { m ~ normal(0, 1); y[n] ~ normal(m, 1); }", "m has 3 priors"),
    ("real m;", "m ~ normal(y, 1);", "m is smaller than an argument"),
    ("real m;", "if (N > 5) m ~ normal(0, 1);", "m has no prior"),
    ("vector[N] x;", "for (t in 1:N) x[t] ~ normal(x[t % N + 1], 1);", "on a later one"),
    ("real a, b;", "a ~ normal(b, 1); b ~ normal(a / 2, 1);", r"a, b has log mass \+0.69"),
    ("vector[N] b;", "b ~ normal(0, 1); sum(b) ~ normal(0, 0.5);", "prior of b has log mass"),
    ("real<lower=0> s;", "target += -log(s); y ~ normal(0, s);", "prior of s"),
    ("real<lower=1, upper=9> s;", "target += normal_lpdf(y | 0, s) - log(s);", r"mass \+0.79"),
    ("real m;", "target += 0.5 * normal_lpdf(m | 0, 1);", "prior of m has log mass"),
    (SCALED, f"s ~ cauchy(0, 1); target += {KERNEL};", "depends on other parameters"),
    (LOCATED, ONE + "s ~ normal(m, 1);", r"depends on m\. .*T\[0, \]"),
    (
        "real<lower=0> s; real<lower=0, upper=1000> x;",
        "s ~ cauchy(0, 500); x ~ normal(500, s);",
        "prior of x .* depends on s",
    ),
    (
        SCALED.replace("real x", "real<lower=0> x"),
        "s ~ exponential(1); y ~ normal(0, s); x ~ normal(0, s);",
        "censored",
    ),
    ("real<lower=0, upper=1> a; real<lower=0, upper=a> b;", "", "bounds of b depend on a"),
    ("vector<lower=0>[N] s;", "target += normal_lpdf(s | 0, 1) + log(2);", r"s \+2.0794"),
    ("real s;", "s ~ normal(0, 1); y ~ normal(0, s);", "Declare s with <lower=0>"),
    ("real m;", ONE + 'if (m > 1) reject("large");', "of the prior is cut off by `reject`"),
    ("real m;", ONE + "if (m > 0) m ~ normal(0, 1);", "prior of m"),
    ("real m; real x;", ONE + "x ~ normal(0, m + 1);", "prior of x has a scale"),
    ("real m;", ONE + "k ~ poisson(1 + m * v);", r"cut off by the range that poisson"),
    ("real m;", ONE + "k ~ binomial(5, exp(m));", r"cut off by the range that binomial"),
    ("real m;", ONE + "for (n in 1:N) y ~ normal(m, 1);", "counted twice"),
    ("real m; vector[2] u;", ONE + "append_row(y, u) ~ normal(m, 1);", "mixes data"),
    ("unit_vector[3] u;", "", "u has no prior"),
    ("real m;", ONE + "y ~ normal(m, 1); y ~ normal(m, 2);", "counted twice"),
    ("real<lower=0> s;", "s ~ exponential(1); y / s ~ std_normal();", "prior of s|mixes data"),
    ("real<lower=0, upper=1> p;", "target += k[2] * log(p) + 7 * log1m(p);", "written by hand"),
    ("real m;", ONE + "y ~ normal(m, 1); target += -square(m - y[1]);", "written by hand"),
    ("real m;", ONE + "y ~ normal(m, 1); target += -square(m - v[1]);", "prior of m has log mass"),
    (
        "real<lower=0, upper=1> p;",
        "real lp = beta_lpdf(p | 2, 2); lp += binomial_lpmf(k | 5, p); target += lp;",
        "mixes the likelihood with a prior on p",
    ),
]


@pytest.mark.parametrize(("parameters", "model", "cause"), REFUSED)
def test_a_refusal_names_its_cause(parameters, model, cause):
    with pytest.raises(EvidenceError, match=cause):
        normalised(parameters, model)


def test_a_bound_on_a_transformed_parameter_is_refused_only_if_it_cuts_the_prior():
    with pytest.raises(EvidenceError, match=r"cut off by the constraint on d"):
        normalised("real m;", "m ~ normal(100, 10);", "real<upper=110> d = m;")
    assert normalised("real m;", ONE, "real<upper=110> d = m;").log_offset == 0
    assert normalised("real m;", ONE, "real<lower=0> d = exp(m);").log_offset == 0


def test_a_prior_hidden_in_a_function_is_not_taken_for_a_flat_one():
    function = "real prior(real x, real a) { return beta_lpdf(x | a, 2) - log(4); }"
    found = normalised(
        "real<lower=0, upper=4> u;", "target += prior(u / 4, v[2]); k ~ poisson(u);", "", function
    )
    assert found.log_offset == 0


def test_a_function_cannot_hide_a_prior_or_a_constant():
    joint = """real joint_lpdf(vector x, real u) {
        return normal_lpdf(x | u, 1) + gamma_lpdf(u | 2, 1);
    }"""
    with pytest.raises(EvidenceError, match="mixes the likelihood with a prior on u"):
        normalised("real<lower=0, upper=4> u;", "y ~ joint(u);", "", joint)
    half = "void half_lp() { target += log(2); }"
    with pytest.raises(EvidenceError, match=r"the constant `log\(2\)`") as caught:
        normalised("real<lower=0> s;", "s ~ normal(0, 1); half_lp();", "", half)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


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
    assert normalised(*program, function.replace("LOST", "0")).log_offset == pytest.approx(LOG2)
    with pytest.raises(EvidenceError, match=r"own_lp.f has log mass \+0.10"):
        normalised(*program, function.replace("LOST", "0.1"))


@pytest.mark.parametrize(
    ("model", "note"),
    [
        ("log(y) ~ normal(m, 1);", r"is of `log(y)`, not of y"),
        ("for (n in 1:N) target += v[n] * normal_lpdf(y[n] | m, 1);", "taken as written"),
        ("", "no distribution to any data"),
    ],
)
def test_notes_say_what_is_taken_on_trust(model, note):
    assert note in " ".join(normalised("real m;", ONE + model).notes)


def test_a_rewrite_that_changes_the_posterior_is_caught():
    with pytest.raises(EvidenceError, match="changed this program's posterior"):
        normalised("real m;", "target += m * normal_lupdf(y | m, 1);")
