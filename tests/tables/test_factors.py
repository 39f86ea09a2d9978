import itertools
import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import special, stats

from bayeszoo.errors import DataError, PriorError
from bayeszoo.numerics.margins import log_total_weight
from bayeszoo.numerics.table_factors import LOG_BF10

T22 = [[50, 48], [21, 41]]
T23 = [[12, 5, 9], [3, 14, 7]]
T44 = [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]]


def log_bf(table, plan, concentration=1.0):
    return LOG_BF10[plan](np.array(table), concentration)


@pytest.mark.parametrize(
    ("table", "concentration", "expected"),
    [
        (T22, 1, [1.2644605, 0.9828947, 0.6342272, 0.596006, 0.1479427]),
        (T22, 2.5, [0.9386605, 0.8391997, 0.7743575, 0.7388974, 0.6538625]),
        (T23, 1, [4.1979574, 3.6645569, 3.0761986, 2.9352871]),
        (T23, 2.5, [2.998911, 2.833574, 2.7065474, 2.6570305]),
        (T44, 1, [-1.8011886, -5.020815, -6.9364886, -3.8615507]),
        (T44, 2.5, [-3.5687671, -4.4562914, -4.7189401, -3.0064967]),
    ],
)
def test_factors_equal_those_of_the_r_package_bayesfactor(table, concentration, expected):
    computed = [log_bf(table, plan, concentration) for plan in list(LOG_BF10)[: len(expected)]]
    assert computed == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("concentration", [0.8, 1, 7.5])
def test_joint_factor_is_a_ratio_of_dirichlet_multinomial_probabilities(concentration):
    def log_sequence(counts, shape):
        pmf = stats.dirichlet_multinomial([shape] * len(counts), counts.sum()).logpmf(counts)
        return pmf - special.gammaln(counts.sum() + 1) + special.gammaln(counts + 1).sum()

    generator = np.random.default_rng(1)
    for height, width in itertools.product([2, 3, 4], repeat=2):
        table = generator.poisson(generator.choice([1, 30, 900]), (height, width))
        truth = log_sequence(table.ravel(), concentration)
        truth -= log_sequence(table.sum(axis=1), width * concentration - width + 1)
        truth -= log_sequence(table.sum(axis=0), height * concentration - height + 1)
        assert log_bf(table, "joint", concentration) == pytest.approx(truth, abs=1e-8)


def tables_with_margins(rows, columns):
    if len(rows) == 1:
        yield [list(columns)]
        return
    for first in itertools.product(*(range(total + 1) for total in columns)):
        if sum(first) == rows[0]:
            for rest in tables_with_margins(rows[1:], np.subtract(columns, first)):
                yield [list(first), *rest]


@pytest.mark.parametrize("concentration", [0.2, 1, 3.5, 1e4])
@pytest.mark.parametrize("shape", [(2, 2), (2, 3), (4, 2), (3, 3), (3, 4)])
def test_both_fixed_agrees_with_listing_every_table(shape, concentration):
    generator = np.random.default_rng(2)
    for _ in range(3):
        table = generator.multinomial(14, np.full(math.prod(shape), 1 / math.prod(shape)))
        table = table.reshape(shape)
        every = np.array([table, *tables_with_margins(table.sum(axis=1), table.sum(axis=0))])
        null = -special.gammaln(every + 1).sum(axis=(1, 2))
        weight = null + special.gammaln(every + concentration).sum(axis=(1, 2))
        truth = weight[0] - special.logsumexp(weight[1:]) - null[0] + special.logsumexp(null[1:])
        assert log_bf(table, "both", concentration) == pytest.approx(truth, abs=1e-8)


@pytest.mark.parametrize("concentration", [0.01, 0.5, 2.5, 40, 3000])
@pytest.mark.parametrize("table", [[[60, 70], [70, 60]], [[900, 5], [40, 9e4]], [[2e4, 1e4]] * 2])
def test_the_stretched_sum_equals_the_full_sum(table, concentration):
    table = np.array(table, dtype=int)
    moves = np.arange(-table.diagonal().min(), min(table[0, 1], table[1, 0]) + 1)
    every = table.ravel() + np.outer(moves, [1, -1, -1, 1])
    terms = (special.gammaln(every + concentration) - special.gammaln(every + 1)).sum(axis=1)
    truth = special.logsumexp(terms)
    assert log_total_weight(table, concentration) == pytest.approx(truth, abs=1e-8)


def test_the_stretched_sum_over_a_trillion_tables():
    # At concentration 2 with all margins m, the sum is of (t + 1)^2 (m - t + 1)^2.
    half = 10**12
    truth = math.log(((2 * half + 2) ** 5 - (2 * half + 2)) // 30)
    assert log_total_weight(np.full((2, 2), half), 2) == pytest.approx(truth, abs=1e-9)


def log_factorial(n):
    if n < 1000:
        return Decimal(math.factorial(n)).ln()
    n = Decimal(n)
    return n * n.ln() - n + (Decimal(2 * math.pi) * n).ln() / 2 + 1 / (12 * n) - 1 / (360 * n**3)


@pytest.mark.parametrize(
    "table",
    [
        [[9000, 10], [10, 9000]],
        [[10**14 + 3 * 10**7, 10**14], [2 * 10**14, 2 * 10**14]],
        [[3, 10**14], [9, 10**14]],
        [[1, 10**14], [10**14, 0]],
    ],
)
def test_huge_counts_agree_with_fifty_digit_arithmetic(table):
    (a, b), (c, d) = table
    n, margins = a + b + c + d, [a + b, c + d, a + c, b + d]
    with localcontext(prec=50):
        core = float(sum(map(log_factorial, [n, a, b, c, d])) - sum(map(log_factorial, margins)))
    scales = {
        "poisson": 8 * (n + 1) / ((n + 2) * (n + 4)),
        "joint": 6 * (n + 1) / ((n + 2) * (n + 3)),
        "rows": (n + 1) / ((a + b + 1) * (c + d + 1)),
        "both": 1 / (min(margins) + 1),
    }
    for plan, scale in scales.items():
        assert log_bf(table, plan) == pytest.approx(core + math.log(scale), rel=1e-13, abs=1e-7)


def test_margins_that_allow_one_table_give_no_evidence():
    assert log_bf([[0, 7], [0, 4]], "both", 2) == 0


def test_concentration_is_refused_only_where_the_null_prior_is_improper():
    assert math.isfinite(log_bf(T23, "rows", 0.6))
    with pytest.raises(PriorError, match="exceed 2/3"):
        log_bf(T23, "columns", 0.6)
    with pytest.raises(PriorError, match="exceed 2/3"):
        log_bf(T23, "joint", 0.4)


@pytest.mark.parametrize("table", [np.full((3, 3), 200), np.full((40, 40), 10**9)])
def test_too_many_tables_are_refused(table):
    with pytest.raises(DataError, match="Too many tables"):
        log_bf(table, "both")
