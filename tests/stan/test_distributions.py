"""The proofs rest on these tables, so each entry is checked against Stan's own density."""

import numpy as np
import pytest
from auditing import normalisation_of

from bayeszoo.engines import bind
from bayeszoo.inference.sampling import Settings, sample
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.stan.built_ins import NATURAL_PRIORS, SUPPORT
from bayeszoo.stan.constants import with_constants

ARGUMENTS = {
    "std_normal": "",
    **dict.fromkeys(("exponential", "rayleigh", "chi_square", "inv_chi_square"), "2"),
    **dict.fromkeys(("student_t", "skew_normal", "exp_mod_normal"), "2, 1.5, 1"),
    **dict.fromkeys(("skew_double_exponential", "pareto_type_2"), "0.4, 2, 0.3"),
}


@pytest.mark.parametrize("distribution", SUPPORT)
def test_each_univariate_prior_is_renormalised_to_one(distribution):
    law = f"{distribution}({ARGUMENTS.get(distribution, '0.4, 2')})"
    lower = 0.2 if SUPPORT[distribution][0] == "0" else -1
    source = f"parameters {{ real<lower={lower}, upper=1.5> x; }} model {{ x ~ {law}; }}"
    if distribution.startswith("beta"):
        source = source.replace("1.5>", "0.9>")
    grid = np.linspace(-14, 14, 50_001)
    heights = np.exp(bind(with_constants(source), {}).log_density(grid[:, None]))
    offset = normalisation_of(source, {}).log_offset
    assert np.log(np.trapezoid(heights, grid)) + offset == pytest.approx(0, abs=1e-3)


MULTIVARIATE = {
    "dirichlet": ["[2, 1, 3, 1]'"],
    "lkj_corr": ["1", "2.5"],
    "lkj_corr_cholesky": ["1", "2.5"],
}


@pytest.mark.parametrize(
    ("kind", "law"),
    [
        (kind, f"{name}({arguments})")
        for kind, names in NATURAL_PRIORS.items()
        for name in names
        for arguments in MULTIVARIATE.get(name, ["9, 2 * identity_matrix(4)"])
    ],
)
def test_each_natural_prior_integrates_to_one(kind, law):
    engine = bind(with_constants(f"parameters {{ {kind}[4] x; }} model {{ x ~ {law}; }}"), {})
    found = bridge_sampling(
        sample(engine, Settings(seed=1, draws=5000)).points, engine.log_density, seed=1
    )
    assert found.log_z == pytest.approx(0, abs=0.03)
