"""Programs written to fool the checks, each with its evidence from SciPy or a closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special, stats

Y = np.array([0.3, 1.2, -0.4, 2.1, 0.9, 1.6])
T = np.array([3.1, 7.4, 9.2, 5.5, 1.8, 0.7])
K = np.array([0, 3, 0, 1, 4, 2])
X = np.array([-1.0, 0.5, -0.8, 1.4, 0.1, 0.9])
D = np.array([1, 0, 1, 1, 0, 1])
W = np.array([2, 1, 3, 1, 1, 2])
Y0 = np.array([1.1, 0.2, 0.8, 1.9, 0.4, 1.3, 0.9, 0.1, 1.5, 0.7])
DATA = {"N": 6, "y": Y, "t": T, "k": K, "x": X, "d": D, "w": W, "y0": Y0, "prior_only": 0}
DECLARED = (
    "int N; vector[N] y; vector[N] t; array[N] int k; vector[N] x; array[N] int d; vector[N] w; "
    "vector[10] y0; int prior_only;"
)
normal, poisson, gamma = stats.norm.pdf, stats.poisson.pmf, stats.gamma.pdf


@dataclass(frozen=True)
class Case:
    """`truth` gives the log evidence. A program that has none gives the `cause` instead."""

    parameters: str
    model: str
    truth: Callable[[], float] | None = None
    cause: str = ""
    functions: str = ""
    derived: str = ""
    transformed: str = ""
    options: dict = field(default_factory=dict)

    @property
    def source(self):
        return (
            f"functions {{ {self.functions} }}\ndata {{ {DECLARED} }}\n"
            f"transformed data {{ {self.derived} }}\nparameters {{ {self.parameters} }}\n"
            f"transformed parameters {{ {self.transformed} }}\nmodel {{ {self.model} }}\n"
        )


def integral(density, *ranges, nodes=200):
    """The log integral by Gauss-Legendre. The observations lie along the density's last axis."""
    places, weights = np.polynomial.legendre.leggauss(nodes)
    axes = np.meshgrid(*(a + (b - a) * (places + 1) / 2 for a, b in ranges), indexing="ij")
    values = density(*(axis[..., None] for axis in axes))[..., 0]
    for a, b in ranges:
        values = values @ weights * (b - a) / 2
    return math.log(values)


def each(values):
    return values.prod(axis=-1, keepdims=True)


def located(likelihood, prior=lambda m: normal(m, 0, 2), ends=(-8, 8)):
    return lambda: integral(lambda m: prior(m) * each(likelihood(m)), ends)


def rated(likelihood):
    return located(likelihood, lambda rate: gamma(rate, 2), (0, 20))


def jointly_normal(prior_covariance, design=np.eye(6)):  # noqa: B008
    return stats.multivariate_normal.logpdf(Y, cov=design @ prior_covariance @ design.T + np.eye(6))


def markov(m):
    forward = np.concatenate([normal(Y[0], -m), normal(Y[0], m)], axis=-1) / 2
    for y in Y[1:]:
        emitted = np.concatenate([normal(y, -m), normal(y, m)], axis=-1)
        forward = forward @ np.array([[0.8, 0.2], [0.3, 0.7]]) * emitted
    return forward.sum(axis=-1, keepdims=True)


def change_point(m):
    return np.mean([each(normal(Y, m * (np.arange(6) >= at))) for at in range(6)], axis=0)


def softly_centred():
    """Effects with scale s ~ exponential(1), whose sum is normal(0, 0.1) as well."""

    def mass(s):
        return np.exp(-s) * normal(0, 0, np.sqrt(6 * s**2 + 0.01))

    def with_data(s):
        shared = s[:, None, None] ** 4 / (6 * s[:, None, None] ** 2 + 0.01)
        covariances = s[:, None, None] ** 2 * np.eye(6) - shared
        return mass(s) * np.exp([jointly_normal(one) for one in covariances])

    whole = integral(lambda s: with_data(s[:, 0])[:, None], (0, 15))
    return whole - integral(mass, (0, 15), nodes=600)


def truncated_pair():
    """x > 0 has the density normal(m, 1), whose mass there depends on m."""

    def prior(m, x):
        return normal(m, 0, 2) * normal(x, m)

    return integral(lambda m, x: prior(m, x) * each(normal(Y, x)), (-9, 9), (0, 6)) + math.log(2)


M, RATE = "real m;", "real<lower=0> r;"
ON_M, ON_RATE = "m ~ normal(0, 2); ", "r ~ gamma(2, 1); "
HIDDEN_MARKOV = (
    ON_M + "vector[2] f = FIRST + [normal_lpdf(y[1] | -m, 1), normal_lpdf(y[1] | m, 1)]';"
    "for (n in 2:N) f = [log_sum_exp(f + log([0.8, 0.3]')) + normal_lpdf(y[n] | -m, 1),"
    "log_sum_exp(f + log([0.2, 0.7]')) + normal_lpdf(y[n] | m, 1)]'; target += log_sum_exp(f);"
)
CHANGE_POINT = (
    ON_M + "vector[N] lp = rep_vector(FIRST, N); for (s in 1:N) for (n in 1:N)"
    "lp[s] += normal_lpdf(y[n] | n < s ? 0 : m, 1); target += log_sum_exp(lp);"
)
POWER = "m ~ normal(0, 10); target += 0.5 * normal_lpdf(y0 | m, 1); y ~ normal(m, 1);"
CHAIN = np.diff(np.eye(6), axis=0)
NEIGHBOURS = "matrix[N, N] A = rep_matrix(0, N, N); for (n in 1:N) A[n, n % N + 1] = 1;"


def as_brms_writes(likelihood, prior="", **more):
    """An intercept, perhaps a second parameter, and the priors collected in `lprior`."""
    return Case(
        "real Intercept; " + more.pop("second", ""),
        "if (!prior_only) { vector[N] mu = rep_vector(0.0, N); mu += Intercept + Xc * 0.5; "
        f"{likelihood} }} target += lprior;",
        transformed=f"real lprior = 0; lprior += student_t_lpdf(Intercept | 3, 0, 2.5); {prior}",
        derived="vector[N] Xc = x - mean(x); " + more.pop("derived", ""),
        **more,
    )


def with_intercept(likelihood, prior, ends):
    def density(a, b):
        return stats.t.pdf(a, 3, 0, 2.5) * prior(b) * each(likelihood(a + (X - X.mean()) / 2, b))

    return lambda: integral(density, (-12, 12), ends)


def cumulative_probit():
    def density(low, gap):
        prior = 2 * stats.t.pdf(low, 3, 0, 2.5) * stats.t.pdf(low + gap, 3, 0, 2.5)
        below, above = (stats.norm.cdf(cut - X) for cut in (low, low + gap))
        return prior * each(np.choose(W - 1, [below, above - below, 1 - above]))

    return integral(density, (-8, 6), (0, 10))


SIGMA = "lprior += student_t_lpdf(sigma | 3, 0, 2.5) - 1 * student_t_lccdf(0 | 3, 0, 2.5);"
BRMS = {
    "brms_truncated_gaussian": as_brms_writes(
        "for (n in 1:N) { target += normal_lpdf(y[n] | mu[n], "
        "sigma) - normal_lccdf(lb[n] | mu[n], sigma); }",
        SIGMA,
        second="real<lower=0> sigma;",
        derived="vector[N] lb = rep_vector(-2, N);",
        truth=with_intercept(
            lambda mu, s: np.exp(stats.norm.logpdf(Y, mu, s) - stats.norm.logsf(-2, mu, s)),
            lambda s: 2 * stats.t.pdf(s, 3, 0, 2.5),
            (0, 20),
        ),
    ),
    "brms_zero_inflated_poisson": as_brms_writes(
        "for (n in 1:N) { target += zero_inflated_poisson_log_lpmf(k[n] | mu[n], zi); }",
        "lprior += beta_lpdf(zi | 1, 1);",
        second="real<lower=0, upper=1> zi;",
        functions="real zero_inflated_poisson_log_lpmf(int y, real eta, real zi) {"
        "real counted = bernoulli_lpmf(0 | zi) + poisson_log_lpmf(y | eta);"
        "return y == 0 ? log_sum_exp(bernoulli_lpmf(1 | zi), counted) : counted; }",
        truth=with_intercept(
            lambda mu, zi: zi * (K == 0) + (1 - zi) * poisson(K, np.exp(mu)), np.ones_like, (0, 1)
        ),
    ),
    "brms_weighted_negative_binomial": as_brms_writes(
        "for (n in 1:N) { target += w[n] * (neg_binomial_2_log_lpmf(k[n] | mu[n], shape)); }",
        "lprior += gamma_lpdf(shape | 2, 1);",
        second="real<lower=0> shape;",
        truth=with_intercept(
            lambda mu, a: stats.nbinom.pmf(K, a, a / (a + np.exp(mu))) ** W,
            lambda a: gamma(a, 2),
            (0, 25),
        ),
    ),
    "brms_censored_lognormal": as_brms_writes(
        "target += lognormal_lpdf(t[Jevent[1:Nevent]] | mu[Jevent[1:Nevent]], sigma);"
        "target += lognormal_lccdf(t[Jrcens[1:Nrcens]] | mu[Jrcens[1:Nrcens]], sigma);",
        SIGMA,
        second="real<lower=0> sigma;",
        derived="int Nevent = 0; int Nrcens = 0; array[N] int Jevent; array[N] int Jrcens;"
        "for (n in 1:N) { if (d[n]) { Nevent += 1; Jevent[Nevent] = n; } else { Nrcens += 1; "
        "Jrcens[Nrcens] = n; } }",
        truth=with_intercept(
            lambda mu, s: np.where(
                D, normal(np.log(T), mu, s) / T, stats.norm.sf(np.log(T), mu, s)
            ),
            lambda s: 2 * stats.t.pdf(s, 3, 0, 2.5),
            (0, 25),
        ),
    ),
    "brms_cumulative_probit": Case(
        "ordered[2] Intercept;",
        "if (!prior_only) { for (n in 1:N) { target += cumulative_probit_lpmf(Y[n] | x[n], "
        "Intercept); } } target += lprior;",
        cumulative_probit,
        functions="real cumulative_probit_lpmf(int y, real mu, "
        "vector thres) { int top = num_elements(thres) + 1;"
        "return log((y == top ? 1 : Phi(thres[min(y, top - 1)] - mu)) - (y == 1 ? 0 : "
        "Phi(thres[max(1, y - 1)] - mu))); }",
        derived="array[N] int Y; for (n in 1:N) Y[n] = 1 + (w[n] > 1) + (w[n] > 2);",
        transformed="real lprior = 0; lprior += student_t_lpdf(Intercept | 3, 0, 2.5);",
    ),
}
SOUND = BRMS | {
    "hidden_markov": Case(M, HIDDEN_MARKOV.replace("FIRST", "log(0.5)"), located(markov)),
    "change_point": Case(M, CHANGE_POINT.replace("FIRST", "-log(N)"), located(change_point)),
    "variance_cut_by_its_root": Case(
        M,
        ON_M + "y ~ normal(0, sqrt(m));",
        located(lambda v: normal(Y, 0, np.sqrt(v)), lambda v: 2 * normal(v, 0, 2), (0, 12)),
    ),
    "scale_cut_inside_a_mixture": Case(
        M,
        ON_M
        + (
            "for (n in 1:N) target += log_mix(0.5, normal_lpdf(y[n] | 0, m), "
            "normal_lpdf(y[n] | 1, 1));"
        ),
        located(
            lambda s: (normal(Y, 0, s) + normal(Y, 1)) / 2, lambda s: 2 * normal(s, 0, 2), (0, 12)
        ),
    ),
    "spike_and_slab": Case(
        M,
        "target += log_sum_exp(normal_lpdf(m | 0, 0.5), normal_lpdf(m | 0, 2)); y ~ normal(m, 1);",
        located(
            lambda m: normal(Y, m), lambda m: (normal(m, 0, 0.5) + normal(m, 0, 2)) / 2, (-4, 5)
        ),
    ),
    "remote_narrow_component": Case(
        M,
        "target += log_mix(0.5, normal_lpdf(m | 50, 0.01), normal_lpdf(m | 0, 1)); y ~ normal(m, "
        "1);",
        located(lambda m: normal(Y, m), lambda m: normal(m) / 2),
    ),
    "truncated_by_a_separate_term": Case(
        M,
        ON_M + "t ~ normal(m, 4); target += -N * normal_lccdf(0 | m, 4);",
        located(lambda m: normal(T, m, 4) / stats.norm.sf(0, m, 4), ends=(-9, 11)),
    ),
    "logarithm_with_its_jacobian": Case(
        M,
        ON_M + "log(t) ~ normal(m, 1); target += -sum(log(t));",
        located(lambda m: normal(np.log(T), m) / T),
    ),
    "constants_in_their_own_statement": Case(
        M,
        ON_M + "target += -0.5 * dot_self(y - m); target += -0.5 * N * log(2 * pi());",
        located(lambda m: normal(Y, m)),
    ),
    "stray_constant": Case(
        M, ON_M + "y ~ normal(m, 1); target += 3;", located(lambda m: normal(Y, m))
    ),
    "prior_inside_the_loop": Case(
        M,
        "for (n in 1:N) { m ~ normal(0, 2); y[n] ~ normal(m, 1); }",
        located(lambda m: normal(Y, m), lambda m: normal(m, 0, 2 / math.sqrt(6))),
    ),
    "frequency_weights": Case(
        M,
        ON_M + "target += dot_product(w, to_vector(k) * m - exp(m) - lgamma(to_vector(k) + 1));",
        located(lambda m: poisson(K, np.exp(m)) ** W),
    ),
    "autoregression": Case(
        M, ON_M + "y[2:] ~ normal(m * y[:N - 1], 1);", located(lambda m: normal(Y[1:], m * Y[:-1]))
    ),
    "interval_censored": Case(
        M,
        ON_M
        + (
            "for (n in 1:N) target += log_diff_exp(normal_lcdf(w[n] | m, 3), "
            "normal_lcdf(x[n] - 1 | m, 3));"
        ),
        located(lambda m: stats.norm.cdf(W, m, 3) - stats.norm.cdf(X - 1, m, 3)),
    ),
    "bound_set_by_the_data": Case(
        "real<lower=max(t)> top;",
        "top ~ pareto(1, 2); t ~ uniform(0, top);",
        lambda: math.log(2 / 8) - 8 * math.log(9.2),
    ),
    "rejection_set_by_the_data": Case(
        "real<lower=0> top;",
        'top ~ gamma(2, 0.5); if (top < max(y)) reject("low"); y ~ uniform(-1, top);',
        located(lambda top: 0 * Y + 1 / (top + 1), lambda top: gamma(top, 2, scale=2), (2.1, 60)),
    ),
    "prior_cut_by_reject": Case(
        M,
        ON_M + 'if (m < -1) reject("low"); y ~ normal(m, 1);',
        located(lambda m: normal(Y, m), lambda m: normal(m, 0, 2) / stats.norm.cdf(0.5), (-1, 8)),
    ),
    "soft_wall_far_from_the_posterior": Case(
        M,
        ON_M + "target += log_inv_logit(20 * m); t ~ normal(m, 1);",
        located(lambda m: normal(T, m), lambda m: 2 * normal(m, 0, 2)),
    ),
    "prior_cut_by_a_constraint": Case(
        M,
        ON_M + "y ~ normal(m, 1);",
        located(lambda m: normal(Y, m), lambda m: normal(m, 0, 2) / stats.norm.cdf(1.5), (-8, 3)),
        transformed="real<upper=6> twice = 2 * m;",
    ),
    "overflow_is_no_cut": Case(
        M,
        "m ~ normal(0, 1000); k ~ neg_binomial_2(exp(m), 3); d ~ bernoulli(exp(m) / (1 + exp(m)));",
        located(
            lambda m: (
                stats.nbinom.pmf(K, 3, 3 / (3 + np.exp(m)))
                * stats.bernoulli.pmf(D, special.expit(m))
            ),
            lambda m: normal(m, 0, 1000),
        ),
    ),
    "power_prior": Case(M, POWER, lambda: -7.940, options={"observed": "y"}),
    "hierarchical_truncation": Case(
        "real m; real<lower=0> a;", ON_M + "a ~ normal(m, 1); y ~ normal(a, 1);", truncated_pair
    ),
    "censored_value_as_a_parameter": Case(
        "real m; real<lower=2> unseen;",
        ON_M + "y ~ normal(m, 1); unseen ~ normal(m, 1);",
        located(lambda m: each(normal(Y, m)) * stats.norm.sf(2, m)),
    ),
    "missing_value_beside_the_data": Case(
        "real m; vector[2] unseen;",
        ON_M + "append_row(y, unseen) ~ normal(m, 1);",
        located(lambda m: normal(Y, m)),
    ),
    "intrinsic_autoregression": Case(
        "vector[N] phi;",
        "target += -0.5 * dot_self(phi[left] - phi[right]); sum(phi) ~ normal(0, 0.006); "
        "y ~ normal(phi, 1);",
        lambda: jointly_normal(np.linalg.inv(CHAIN.T @ CHAIN + 1 / 0.006**2)),
        derived="array[5] int left = {1, 2, 3, 4, 5}; array[5] int right = {2, 3, 4, 5, 6};",
    ),
    "soft_constraint_under_a_scale": Case(
        "real<lower=0> s; vector<multiplier=s>[N] b;",
        "s ~ exponential(1); b ~ normal(0, s); sum(b) ~ normal(0, 0.1); y ~ normal(b, 1);",
        softly_centred,
    ),
    "hurdle_with_a_point_mass": Case(
        RATE,
        ON_RATE
        + "for (n in 1:N) target += z[n] == 0 ? log(0.3) : log(0.7) + exponential_lpdf(z[n] | r);",
        rated(lambda r: np.where(D, 0.7 * r * np.exp(-r * T), 0.3)),
        derived="vector[N] z = t .* to_vector(d);",
    ),
    "zero_inflated_with_log_mix": Case(
        RATE,
        ON_RATE
        + (
            "for (n in 1:N) target += log_mix(0.2, k[n] ? negative_infinity() : 0, "
            "poisson_lpmf(k[n] | r));"
        ),
        rated(lambda r: 0.2 * (K == 0) + 0.8 * poisson(K, r)),
    ),
    "survival_by_hand": Case(
        RATE,
        ON_RATE + "for (n in 1:N) target += d[n] * log(r) - r * t[n];",
        rated(lambda r: r**D * np.exp(-r * T)),
    ),
    "zero_truncated_by_a_separate_term": Case(
        RATE,
        ON_RATE + "positive ~ poisson(r); target += -N * log1m_exp(-r);",
        rated(lambda r: poisson(K + 1, r) / -np.expm1(-r)),
        derived="array[N] int positive; for (n in 1:N) positive[n] = k[n] + 1;",
    ),
    "constant_inside_a_function": Case(
        RATE,
        "halved_lp(r); k ~ poisson(r);",
        located(lambda r: poisson(K, r), stats.halfcauchy.pdf, (0, 20)),
        functions="void halved_lp(real a) { a ~ cauchy(0, 1); target += log(2); }",
    ),
}
UNSOUND = {
    "hidden_markov_without_a_start": Case(
        M, HIDDEN_MARKOV.replace("FIRST", "0"), cause=r"log \+0\.693"
    ),
    "change_point_without_a_prior": Case(
        M, CHANGE_POINT.replace("FIRST", "0"), cause=r"log \+(0\.69|1\.09|1\.10).* first [23] rows"
    ),
    "power_of_a_density": Case(M, POWER, cause="is weighted.*observed="),
    "one_fractional_weight": Case(
        M,
        ON_M + "for (n in 1:N) target += part[n] * (k[n] * m - exp(m) - lgamma(k[n] + 1));",
        cause="weighted by part",
        derived="vector[N] part = w; part[4] = 1.5;",
    ),
    "later_rows_discounted": Case(
        M,
        ON_M
        + (
            "for (n in 1:N) target += (n == 5 ? 0.9 : 1) * log_mix(0.5, normal_lpdf(y[n] | m, "
            "1), normal_lpdf(y[n] | 0, 1));"
        ),
        cause="integrates to",
    ),
    "scalar_against_a_vector": Case(
        M, ON_M + "for (n in 1:N) y[n] ~ normal(m * x, 1);", cause="gets 6 densities"
    ),
    "one_row_twice": Case(
        M, ON_M + "y[{1, 2, 3, 4, 5, 5}] ~ normal(m, 1);", cause="gets 2 densities"
    ),
    "simultaneous_autoregression": Case(
        M,
        ON_M + "y ~ normal(m * A * y, 1);",
        cause="same values that it describes",
        derived=NEIGHBOURS,
    ),
    "pseudo_likelihood": Case(
        M,
        ON_M + "for (n in 1:N) d[n] ~ bernoulli_logit(m * (d[n % N + 1] == 1));",
        cause="same values that it describes",
    ),
    "penalty_inside_a_density": Case(
        M,
        ON_M + "y ~ ridge(m);",
        cause="integrates to 0",
        functions="real ridge_lpdf(vector y, real m) { return normal_lpdf(y | m, 1) - 0.1 * m^2; }",
    ),
    "skew_normal_without_its_two": Case(
        M,
        ON_M + "target += normal_lpdf(y | m, 1) + normal_lcdf(3 * (y - m) | 0, 1);",
        cause=r"log -0\.693",
    ),
    "mixture_weights_over_one": Case(
        M,
        ON_M
        + (
            "for (n in 1:N) target += log_sum_exp(log(0.5) + normal_lpdf(y[n] | m, 1), "
            "log(0.51) + normal_lpdf(y[n] | 0, 1));"
        ),
        cause=r"integrates to 1\.01 ",
    ),
    "hurdle_without_truncation": Case(
        RATE,
        ON_RATE + "for (n in 1:N) target += k[n] ? log(0.7) + poisson_lpmf(k[n] | r) : log(0.3);",
        cause="integrates to 0",
    ),
    "truncation_of_one_row_only": Case(
        M,
        ON_M + "t ~ normal(m, 4); target += -normal_lccdf(0 | m, 4);",
        cause="normal_lccdf.*may be part",
    ),
    "zeros_trick": Case(
        M, ON_M + "for (n in 1:N) 0 ~ poisson(0.5 * square(y[n] - m) + 10);", cause="density of y"
    ),
    "sides_swapped": Case(M, ON_M + "t ~ normal(m, 4); m ~ normal(y, 1);", cause="sides swapped"),
    "separated_joint_mixture": Case(
        "vector[2] b;",
        "target += log_mix(0.5, normal_lpdf(b | -6, 0.3), normal_lpdf(b | 1, 0.3)); "
        "y[1:2] ~ normal(b, 1);",
        cause="prior of b could not be measured",
    ),
    "scaled_residual": Case(RATE, ON_RATE + "y / r ~ std_normal();", cause="integrates to"),
    "rate_without_its_constant": Case(
        RATE, ON_RATE + "target += -r * sum(t);", cause="density of t"
    ),
    "second_sample_as_a_kernel": Case(
        M, ON_M + "y ~ normal(m, 1); target += -0.5 * dot_self(y0 - m);", cause="density of y0"
    ),
    "bound_that_is_no_support": Case(
        "real<lower=min(y), upper=max(y)> m;",
        ON_M + "y ~ normal(m, 1);",
        cause="bound of m depends on the outcome",
    ),
}
IMPROPER = {
    "scale_invariant": Case(
        RATE, "target += -log(r); y ~ normal(0, r);", cause="prior of r .* improper"
    ),
    "one_element_left_out": Case(
        "vector[N] b;", "b[2:] ~ normal(0, 1); y ~ normal(b, 1);", cause=r"b\[1\] has no prior"
    ),
    "differences_only": Case(
        "vector[N] b;",
        "b[2:] - b[:N - 1] ~ normal(0, 1); y ~ normal(b, 1);",
        cause="prior of b .* improper",
    ),
    "flat_above_the_data": Case(
        "real<lower=max(t), upper=positive_infinity()> top;",
        "t ~ uniform(0, top);",
        cause="top has no prior",
    ),
    "sum_to_zero_under_a_scale": Case(
        "real<lower=0> s; sum_to_zero_vector[N] b;",
        "s ~ exponential(1); b ~ normal(0, s); 3 * y ~ normal(b, 0.5);",
        cause=r"prior of s, b .* improper.*log\(s\)",
    ),
}
