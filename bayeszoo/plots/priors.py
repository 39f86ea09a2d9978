"""The prior beside the posterior."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from bayeszoo.errors import BayesZooError
from bayeszoo.plots import canvas, marks
from bayeszoo.plots.parameters import MOST_PANELS, Names, chosen_draws
from bayeszoo.support.arrays import Floats

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

Curves: TypeAlias = dict[str, tuple[Floats, Floats]]

_LINES = {
    "Prior": (canvas.GREY, "--"),
    "Likelihood, normalised": (canvas.ORANGE, ":"),
    "Posterior": (canvas.BLUE, "-"),
}
_GRID_POINTS = 601
_GRID_REACH = 40  # in posterior standard deviations, on Stan's unconstrained scale


def prior_posterior(fit: "Fit", *, parameters: Names = None, likelihood: bool = False) -> Figure:
    draws, rest = chosen_draws(fit, parameters, MOST_PANELS)
    if fit.posterior.points.shape[1] == 1:
        curves = [_on_grid(fit, name, likelihood) for name in draws.columns]
    elif likelihood:
        raise BayesZooError(
            "The likelihood can be drawn only for a model with one parameter. "
            "Leave out likelihood=True."
        )
    else:
        prior = fit.prior_draws().draws
        curves = [_from_draws(prior[name].to_numpy(), draws[name].to_numpy()) for name in draws]
    caption = "Prior and posterior densities. A vague prior is drawn only near the posterior."
    figure, axes = canvas.small_multiples(caption, list(draws.columns))
    lines = {}
    for panel, found in zip(axes, curves, strict=True):
        for name, (x, y) in found.items():
            colour, dashes = _LINES[name]
            (lines[name],) = panel.plot(x, y, color=colour, linestyle=dashes, label=name)
            panel.fill_between(x, y, color=colour, alpha=0.12, linewidth=0)
        # A prior may rise without limit at the edge of its support.
        peak = found["Posterior"][1].max()
        panel.set_ylim(0, min(panel.get_ylim()[1], 3 * peak))
    canvas.legend(figure, lines.items())
    canvas.note(figure, rest)
    return figure


def _from_draws(prior: Floats, posterior: Floats) -> Curves:
    """The prior is drawn only near the posterior, which a vague one would shrink to a spike."""
    low, high = marks.bulk(posterior)
    reach = high - low
    return {
        "Prior": marks.density(prior, low - reach, high + reach),
        "Posterior": marks.density(posterior, low, high),
    }


def _on_grid(fit: "Fit", name: str, likelihood: bool) -> Curves:
    """The curves of a one-parameter model, from the program's own densities."""
    points, prior = fit.posterior.points, fit.problem.prior()
    steps = np.sinh(np.linspace(-1, 1, _GRID_POINTS) * np.arcsinh(_GRID_REACH))
    grid = points.mean() + points.std() * steps
    output = next(one for one in fit.problem.outputs if name in one.labels)
    values = prior.generate(grid[:, None])[output.variable].reshape(len(grid), -1)
    x = values[:, output.labels.index(name)]
    log_prior, log_joint = (engine.log_density(grid[:, None]) for engine in (prior, fit.density))
    stretch = np.abs(np.gradient(x, grid))
    usable = np.isfinite(log_prior + log_joint) & (stretch > 1e-9 * np.median(stretch))
    x, log_prior, log_joint, stretch = (v[usable] for v in (x, log_prior, log_joint, stretch))
    heights = {"Prior": np.exp(log_prior) / stretch}
    if likelihood:
        heights["Likelihood, normalised"] = _normalised(x, log_joint - log_prior)
    heights["Posterior"] = _normalised(x, log_joint - np.log(stretch))
    low, high = marks.bulk(fit.draws[name].to_numpy())
    shown = (2 * low - high <= x) & (x <= 2 * high - low)
    if likelihood:
        shown |= heights["Likelihood, normalised"] > 0.01 * heights["Likelihood, normalised"].max()
    return {curve: (x[shown], y[shown]) for curve, y in heights.items()}


def _normalised(x: Floats, log_heights: Floats) -> Floats:
    heights = np.exp(log_heights - log_heights.max())
    return np.asarray(heights / abs(np.trapezoid(heights, x)))
