"""Binomial arms whose logits have a normal prior: the evidence, the best arm and draws."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from bayeszoo.numerics.curves import curve_quantiles, even_uniforms, log_cumulative
from bayeszoo.numerics.hierarchies import Hierarchy, log_standard_normal, spanning
from bayeszoo.support.arrays import Array, Floats

_POINTS = 401
_BISECTIONS = 45
# The grid of the shared part, in sds of its posterior.
_SPACING, _REACH, _MOST_STRETCH = 0.75, 9, 20


@dataclass(frozen=True)
class Binomials:
    """The likelihood of each arm's logit."""

    successes: Array
    failures: Array

    def log(self, theta: Floats) -> Floats:
        missed = np.where(theta > 0, self.failures, self.successes) * abs(theta)
        logs: Floats = -missed - (self.successes + self.failures) * np.log1p(np.exp(-abs(theta)))
        return logs

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        rate, rest = expit(theta), expit(-theta)
        slope = self.successes * rest - self.failures * rate
        return slope, (self.successes + self.failures) * rate * rest


@dataclass(frozen=True)
class ArmPrior:
    """Normal priors on the arms' mean logit, and on the log odds ratio of any two of them.

    `effect_mean` is of the second arm against the first, and is zero for more than two.
    """

    effect_mean: float
    effect_sd: float
    baseline_mean: float
    baseline_sd: float

    def different(self, counts: Array) -> Hierarchy:
        """The alternative, for counts shaped (studies, arms, 2) with the successes first."""
        arms, own_sd = counts.shape[1], self.effect_sd / math.sqrt(2)
        means = self.baseline_mean + self.effect_mean * np.linspace(-0.5, 0.5, arms)
        shared_sd = math.sqrt(max(0, self.baseline_sd**2 - own_sd**2 / arms))
        likelihood = Binomials(counts[..., 0].astype(float), counts[..., 1].astype(float))
        return Hierarchy(likelihood, np.tile(means, (len(counts), 1)), shared_sd, own_sd)

    def log_bf10(self, counts: Array) -> Floats:
        """For each study, different rates against one rate with the baseline's prior."""
        pooled = counts.sum(axis=1, keepdims=True)
        means = np.full((len(counts), 1), self.baseline_mean)
        equal = Hierarchy(Binomials(pooled[..., 0], pooled[..., 1]), means, self.baseline_sd, 0.0)
        return self.different(counts).log_evidence() - equal.log_evidence()


class ArmPosterior:
    """One study's posterior, as a mixture over the shared part z of arms that are independent."""

    def __init__(self, model: Hierarchy) -> None:
        self.model = model
        peak, e, width = model.mode()
        # An unlikely order of the arms gets its mass where they meet, which moves z.
        logits, arms = self._logits(peak, e), e.size
        variance = float(np.square(model.own_sd)) + arms * model.shared_sd**2
        stretch = (model.shared_sd * arms * np.ptp(logits) / variance / width).item()
        steps = math.ceil((_REACH + min(stretch, _MOST_STRETCH)) / _SPACING)
        self.z = peak + width * _SPACING * np.arange(-steps, steps + 1.0)[:, None]
        self.modes, self.widths = model.given(self.z, e)
        self.points = spanning(self.modes, self.widths, _POINTS)
        self.logs = model.log_joint(self.z, self.points)
        weights = log_cumulative(self.points, self.logs)[-1].sum(axis=1)
        weights += log_standard_normal(self.z[:, 0])
        self.log_weights = weights - np.logaddexp.reduce(weights)

    @cached_property
    def choices(self) -> tuple[Floats, Floats]:
        """Each arm's log probability of being the best, and its expected shortfall in rate."""
        peaks = self._best_at()
        parts = [self._choices_given(node, peak) for node, peak in enumerate(peaks)]
        log_best, loss = np.swapaxes(parts, 0, 1)
        log_best = np.logaddexp.reduce(log_best + self.log_weights[:, None])
        return log_best - np.logaddexp.reduce(log_best), np.exp(self.log_weights) @ loss

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Logits shaped (count, arms). Quantiles given z are interpolated between its nodes."""
        from scipy.interpolate import CubicSpline

        nodes = np.arange(len(self.z), dtype=float)
        fine = np.linspace(0, nodes[-1], 32 * len(nodes))
        place = curve_quantiles(
            fine, CubicSpline(nodes, self.log_weights)(fine), even_uniforms(count, rng)
        )
        uniforms = np.column_stack([even_uniforms(count, rng) for _ in self.modes.T])
        logits, grid = np.zeros(uniforms.shape), self._logits(self.z, self.points)
        for node in range(len(nodes)):
            near = np.flatnonzero(abs(place - node) < 1)
            share = 1 - abs(place[near] - node)
            for arm, drawn in enumerate(uniforms[near].T if len(near) else ()):
                found = curve_quantiles(grid[:, node, arm], self.logs[:, node, arm], drawn)
                logits[near, arm] += share * found
        return logits

    def _logits(self, z: Floats, e: Floats) -> Floats:
        return self.model.means + self.model.shared_sd * z + self.model.own_sd * e

    def _best_at(self) -> Floats:
        """For each node and arm, the arm's most probable logit if no other arm may exceed it."""
        model, low = self.model, self._logits(self.z, self.modes)
        high, itself = low.max(axis=1, keepdims=True), np.eye(low.shape[1], dtype=bool)
        centres = self._logits(self.z, 0 * low)[:, None]
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            slopes = model.likelihood.derivatives(middle[..., None])[0]
            slopes = slopes - (middle[..., None] - centres) / np.square(model.own_sd)
            rising = np.where(itself, slopes, np.maximum(slopes, 0)).sum(axis=-1) > 0
            low, high = np.where(rising, middle, low), np.where(rising, high, middle)
        return low

    def _choices_given(self, node: int, peaks: Floats) -> tuple[Floats, Floats]:
        model, z, widths = self.model, self.z[node], self.widths[node]
        centres, count = self._logits(z, 0 * widths), int(np.clip(2000 // len(peaks), 61, 601))
        own = self._logits(z, spanning(self.modes[node], widths, count))
        meeting = peaks + model.own_sd * spanning(0 * widths, 0 * widths + widths.min(), count)
        logits = np.union1d(own, meeting)[:, None]
        logs = model.log_joint(z, (logits - centres) / model.own_sd)
        below = log_cumulative(logits, logs)
        logits, logs, below = logits[1:], logs[1:] - below[-1], below[1:] - below[-1]
        others_below = below.sum(axis=1, keepdims=True) - below
        # The shortfall is the integral, over a rate, of P(this arm < rate < the best other).
        between = np.exp(below) * -np.expm1(others_below)
        loss: Floats = np.trapezoid(between, expit(logits), axis=0)
        return log_cumulative(logits, logs + others_below)[-1], loss
