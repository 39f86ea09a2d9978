import numpy as np

import bayeszoo as bz
from bayeszoo.fits.fitting import prepare


def test_tuning_survives_a_start_far_from_the_data():
    # The intercept starts at one event a row, and these rows hold thousands.
    groups = bz.load_data("nhanes_rooms").query("partnered != 'missing'")
    formula = "rooms ~ income + offset(log(people)) + (1 + income | partnered)"
    problem = prepare("poisson", groups, formula)
    assert problem.posterior().log_density(np.array([problem.start]))[0] > -300
