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

_COUNTS = (
    *("bernoulli", "bernoulli_logit", "binomial", "binomial_logit", "beta_binomial", "poisson"),
    *("poisson_log", "neg_binomial", "neg_binomial_2", "neg_binomial_2_log", "beta_neg_binomial"),
    *("discrete_range", "hypergeometric", "yule_simon"),
)
# The distributions that pair each element of the variate with one element of each argument.
ELEMENTWISE = frozenset((*SUPPORT, *_COUNTS, "loglogistic", "von_mises", "wiener"))
# For the rest, how many elements of a variate the arguments describe, as a Stan expression in which
# {0} is the first argument. Stan repeats a variate that has fewer.
DESCRIBED = {
    **{
        name: "num_elements({1})" if "student" in name else "num_elements({0})"
        for name in UNBOUNDED_MULTIVARIATE
    },
    **dict.fromkeys((name for names in NATURAL_PRIORS.values() for name in names), "0"),
    **dict.fromkeys(("categorical", "categorical_logit", "dirichlet_multinomial"), "0"),
    **dict.fromkeys(("multinomial", "multinomial_logit"), "0"),
    **dict.fromkeys(("ordered_logistic", "ordered_probit"), "size({0})"),
    **{
        f"{name}_glm": "rows({0})"
        for name in (
            *("normal_id", "bernoulli_logit", "poisson_log", "neg_binomial_2_log"),
            *("ordered_logistic", "categorical_logit"),
        )
    },
    "binomial_logit_glm": "rows({1})",
    "dirichlet": "num_elements({0})",
}


def is_discrete(distribution: str) -> bool:
    """Whether a built-in distribution has a mass function rather than a density."""
    return distribution.startswith(_DISCRETE_FAMILIES)
