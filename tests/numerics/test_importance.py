import numpy as np
from scipy import stats

from bayeszoo.numerics.importance import defensive, importance_from
from bayeszoo.numerics.proposal import Proposal

UNIT = Proposal(np.zeros(2), np.eye(2))


def test_errors_from_a_ready_proposal_are_honest():
    def logistic(points):
        return stats.logistic.logpdf(points, scale=0.5).sum(axis=1)

    found = [importance_from(defensive(UNIT), logistic, seed=seed) for seed in range(200)]
    assert all(each.reliable for each in found)
    assert np.sqrt(np.mean([each.log_z**2 for each in found])) < 0.001
    assert 180 <= sum(abs(each.log_z) < 2 * each.mcse for each in found) <= 198


def test_a_narrow_proposal_is_unreliable():
    found = importance_from(UNIT, lambda x: stats.norm.logpdf(x, 0, 10).sum(axis=1), seed=1)
    assert not found.reliable
    assert "Pareto k" in found.notes[0]


def test_a_proposal_that_misses_the_posterior_is_unreliable():
    found = importance_from(UNIT, lambda x: np.where(x[:, 0] > 50, 0, -np.inf), seed=1)
    assert not found.reliable
    assert np.isnan(found.log_z)
