import numpy as np
import pytest

import bayeszoo as bz

COUNTS = np.array([[8, 0], [3, 5]])
TESTS = {
    "poisson": lambda counts: bz.independence(counts, "poisson", 2),
    "both": lambda counts: bz.independence(counts, "both"),
    "mcnemar": bz.mcnemar,
    "symmetry": bz.symmetry,
    "proportions": bz.two_proportions,
}


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
def test_influence_is_the_change_without_one_observation(test):
    found = test(COUNTS).influence().to_numpy()
    assert np.isnan(found[0, 1])
    without = test(COUNTS - [[0, 0], [1, 0]]).log_bf10
    assert found[1, 0] == pytest.approx(without - test(COUNTS).log_bf10)


def test_removing_the_only_observation_leaves_no_evidence():
    test = bz.independence([[1, 0], [0, 0]], "poisson")
    assert test.influence().iloc[0, 0] == -test.log_bf10


def test_needs_one_plan_and_a_modest_table():
    with pytest.raises(bz.BayesZooError, match="name one plan"):
        bz.independence(COUNTS, "all").influence()
    with pytest.raises(bz.DataError, match="2,500"):
        bz.independence(np.ones((60, 60)), "joint").influence()
