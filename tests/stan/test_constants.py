"""A rewritten program's density equals SciPy's, however the program is laid out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bayeszoo.engines import bind
from bayeszoo.stan.constants import with_constants
from bayeszoo.stan.tokens import tokenize

Y, K, M = np.array([0.3, 1.2]), np.array([1, 3]), 0.4
HEAD = """functions {
  real own_lpdf(real x, real m) { return normal_lupdf(x | m, 2); }
  real tally_lpmf(int k, real m) { return poisson_log_lupmf(k | m); }
  void add_lp(real x, real m) { x ~ cauchy(m, 2); x ~ normal(m, 2) T[0, ]; }
}
data { vector[2] y; array[2] int k; }
parameters { real m; }
model {"""
NORMAL, POISSON = stats.norm(M, 2), stats.poisson(np.exp(M))
DENSITIES = {
    "y ~ normal(m, 2);": NORMAL.logpdf(Y).sum(),
    "m ~ std_normal();": stats.norm.logpdf(M),
    "k ~ poisson_log(m);": POISSON.logpmf(K).sum(),
    "k[1] > 0 ~ bernoulli_logit(m);": -np.log1p(np.exp(-M)),
    "{y[1], y[2]} ~ normal(m, 2);": NORMAL.logpdf(Y).sum(),
    "target += normal_lupdf(y | m, 2);": NORMAL.logpdf(Y).sum(),
    "y ~ normal(m, 2) T[0, ];": (NORMAL.logpdf(Y) - NORMAL.logsf(0)).sum(),
    "y[1] ~ normal(m, 2) T[ , 3];": NORMAL.logpdf(Y[0]) - NORMAL.logcdf(3),
    "k[2] ~ poisson(exp(m)) T[1, 5];": POISSON.logpmf(3) - np.log(POISSON.cdf(5) - POISSON.cdf(0)),
    "y[1] ~ own(m);": NORMAL.logpdf(Y[0]),
    "k[2] ~ tally(m);": POISSON.logpmf(3),
    "add_lp(y[1], m);": stats.cauchy.logpdf(Y[0], M, 2) + NORMAL.logpdf(Y[0]) - NORMAL.logsf(0),
    'if (k[1] > 9) print("y ~ normal_lupdf(m, 1);");': 0,
}
# How a statement can be enclosed, and how often it then runs.
ENCLOSURES = {
    "@": 1,
    "{ @ }": 1,
    "for (i in 1:3) @": 3,
    "if (k[1] == 0) y ~ cauchy(m, 1) T[0, ]; else @": 1,
    "if (k[1] == 0) { @ } else { }": 0,
    'profile("a ~ b") { for (j in k) @ }': 2,
}
GAPS = [" ", "\n", "\t", " /* y ~ normal(0, 1); */ ", ' // ~ normal_lupdf " {\n']


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(list(DENSITIES)), st.sampled_from(list(ENCLOSURES))),
        min_size=1,
        max_size=4,
    ),
    st.randoms(use_true_random=False),
)
def test_every_constant_is_kept_and_every_line_stays(chosen, random):
    body = " ".join(enclosure.replace("@", statement) for statement, enclosure in chosen)
    source = HEAD + "".join(token.text + random.choice(GAPS) for token in tokenize(body)) + "}"
    rewritten = with_constants(source)
    expected = sum(DENSITIES[statement] * ENCLOSURES[enclosure] for statement, enclosure in chosen)
    engine = bind(rewritten, {"y": Y, "k": K}, "embedded")
    assert engine.log_density(np.array([[M]]))[0] == pytest.approx(expected, abs=1e-11)
    assert rewritten.count("\n") == source.count("\n")
    assert [token.text for token in tokenize(rewritten) if token.kind == "string"] == [
        token.text for token in tokenize(source) if token.kind == "string"
    ]


def test_a_program_with_its_constants_is_left_alone():
    source = "parameters { real m; } model { target += normal_lpdf(m | 0, 1); } // m ~ a_lupdf"
    assert with_constants(source) == source
