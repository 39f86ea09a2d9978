"""Facts about Stan's built-in distributions."""

_DISCRETE_FAMILIES = (
    *("bernoulli", "binomial", "beta_binomial", "beta_neg_binomial", "categorical", "poisson"),
    *("dirichlet_multinomial", "discrete_range", "hypergeometric", "multinomial"),
    *("neg_binomial", "ordered_logistic", "ordered_probit", "yule_simon"),
)
_LOCATION_SCALE = ("normal", "cauchy", "logistic", "double_exponential", "gumbel")
_POSITIVE = (
    *("exponential", "gamma", "inv_gamma", "weibull", "frechet", "rayleigh"),
    *("chi_square", "inv_chi_square", "scaled_inv_chi_square"),
)
_OTHER_REAL = ("std_normal", "student_t", "skew_normal", "exp_mod_normal")

# The ends of the support of each density that has _lcdf and _lccdf, as Stan expressions in which
# {0} is the first argument.
SUPPORT: dict[str, tuple[str | None, str | None]] = {
    **dict.fromkeys((*_LOCATION_SCALE, *_OTHER_REAL, "skew_double_exponential"), (None, None)),
    **dict.fromkeys((*_POSITIVE, "lognormal"), ("0", None)),
    **dict.fromkeys(("beta", "beta_proportion"), ("0", "1")),
    **dict.fromkeys(("pareto", "pareto_type_2"), ("{0}", None)),
    "uniform": ("{0}", "{1}"),
}

UNBOUNDED_MULTIVARIATE = (
    *("multi_normal", "multi_normal_cholesky", "multi_normal_prec"),
    *("multi_student_t", "multi_student_t_cholesky"),
)

# The distributions that integrate to one over each constrained type.
NATURAL_PRIORS = {
    "simplex": ("dirichlet",),
    "corr_matrix": ("lkj_corr",),
    "cholesky_factor_corr": ("lkj_corr_cholesky",),
    "cov_matrix": ("wishart", "inv_wishart"),
    "cholesky_factor_cov": ("wishart_cholesky", "inv_wishart_cholesky"),
}

# The positions of the arguments that Stan requires not to be negative.
POSITIVE_ARGUMENTS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys((*_LOCATION_SCALE, "lognormal", "skew_normal", "binomial"), (1,)),
    **dict.fromkeys((*_POSITIVE, "beta", "poisson", "bernoulli", "neg_binomial_2"), (0, 1)),
    "student_t": (0, 2),
    "neg_binomial_2_log": (1,),
    "normal_id_glm": (3,),
}


def is_discrete(distribution: str) -> bool:
    """Whether a built-in distribution has a mass function rather than a density."""
    return distribution.startswith(_DISCRETE_FAMILIES)
