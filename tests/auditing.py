"""The audit of a program without the cost of a whole fit."""

from bayeszoo.audit.normalisation import normalise
from bayeszoo.engines import bind
from bayeszoo.engines.protocol import Nuts
from bayeszoo.problems.stan_data import check_data
from bayeszoo.stan.constants import with_constants


def normalisation_of(source, data):
    data = check_data(source, data)
    density = bind(with_constants(source), data, "embedded")
    points = density.sample(Nuts(1, 12, 60, seed=1, max_depth=5)).points[0]
    return normalise(source, data, density, points, seed=1)
