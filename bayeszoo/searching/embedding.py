"""A submodel's draws as draws of the largest model, so that all can be averaged together."""

import numpy as np
import pandas as pd

from bayeszoo.engines.protocol import Engine, Variables
from bayeszoo.errors import ModelError
from bayeszoo.fits.fit import Fit
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.regression.coefficient_names import coefficients_of
from bayeszoo.problems.regression.predictors import BY_CUTPOINT
from bayeszoo.support.arrays import Array

# Each parameter of the group terms: the output that names its elements, and its value when absent.
_OF_GROUPS = {"group_sd": ("sd", 1e-100), "partial_cor": ("cor", 0.5), "z": ("effect", 0.0)}


def embedded(fit: Fit, chosen: Array, plain: Problem, engine: Engine) -> Variables:
    """The chosen draws as parameters of `plain`, whose prior is `engine`."""
    own = fit.density.constrain(fit.posterior.points[chosen])

    def table(values: Variables, name: str, output: str) -> pd.DataFrame:
        labels = _labels(fit.problem, output)
        return pd.DataFrame(
            np.reshape(values.get(name, []), (len(chosen), len(labels))), None, labels
        )

    found = dict(own)
    for name, (output, absent) in _OF_GROUPS.items():
        if wanted := _labels(plain, output):
            found[name] = (
                table(own, name, output).reindex(columns=wanted, fill_value=absent).to_numpy()
            )
    beta = table({key: one[chosen] for key, one in fit.posterior.values.items()}, "beta", "beta")
    # A slope that is the same at every cutpoint is named for its column alone.
    sources = [
        one.column if one.predictor == BY_CUTPOINT and one.column in beta else one.label
        for one in coefficients_of(plain)
    ]
    expected = beta.reindex(columns=sources, fill_value=0.0).to_numpy()
    # Within a monotonic term, theta holds the shares of its whole effect.
    shares = table(own, "theta", "beta").reindex(columns=sources, fill_value=0.5).to_numpy()
    found["theta"] = expected.copy()
    for first, last in plain.constants["steps"]:
        found["theta"][:, first - 1 : last - 1] = shares[:, first - 1 : last - 1]
    shapes = engine.constrain(np.zeros((1, engine.dim)))
    if all(name in found and found[name].shape[1:] == x.shape[1:] for name, x in shapes.items()):
        given = engine.generate(engine.unconstrain(found), wanted=["beta"]).get("beta", expected)
        if np.allclose(given, expected, atol=1e-9 * np.abs(expected).max(initial=0)):
            return {name: found[name] for name in shapes}
    raise ModelError(
        f"The submodels of {fit.problem.model.name} cannot be averaged, because its parameters "
        "change with the terms. Use best() or median_model()."
    )


def _labels(problem: Problem, variable: str) -> list[str]:
    return next((one.labels for one in problem.outputs if one.variable == variable), [])
