"""Predictive accuracy with whole groups, or folds, left out."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, special

from bayeszoo.errors import BayesZooError, DataError, EvidenceError, ModelError, listing
from bayeszoo.fits import scoring
from bayeszoo.fits.group_likelihood import GroupLikelihood
from bayeszoo.fits.grouping import groups_of, numbered
from bayeszoo.fits.narration import scored_unit
from bayeszoo.fits.scoring import MOST_REFITS, Accuracy
from bayeszoo.inference.draws import Posterior, draw_posterior
from bayeszoo.inference.sampling import Settings
from bayeszoo.numerics.criteria import pareto_limit, score_pointwise, total_and_error
from bayeszoo.problems.problem import Problem
from bayeszoo.problems.shapes import observations_of
from bayeszoo.support.arrays import Array, Floats
from bayeszoo.support.executors import run_all
from bayeszoo.support.validation import require_whole

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

MOST_FOLDS = 1000
_UNASKED_REFITS = 30
_CHEAP_VALUES, _LEAST_DRAWS = 12_000_000, 1000
_FEWEST_PROPOSALS, _MOST_PROPOSALS = 1, 7
_LEAST_EFFECTIVE = 100  # draws behind a held-out group's likelihood, for an error near 0.1
_FEWEST_EFFECTIVE = 4  # and behind a held-out row's, for one below 0.5
_MOST_EVIDENCES = 8  # in one fold
_MOST_SHUFFLED = 10**9  # NumPy's limit for hypergeometric draws
_UNMIXED = "The chains of some fits have not converged."


@dataclass(frozen=True)
class _Groups:
    name: str
    labels: list[str]
    counts: sparse.csr_array  # each group's observations in each distinct row


@dataclass(frozen=True)
class _Refitting:
    """What every refit needs."""

    likelihood: GroupLikelihood
    settings: Settings
    log_z: float  # of the whole fit; NaN if it was not worked out


def loo_by_group(fit: "Fit", group: Any, refit: bool | None, where: dict[str, Any]) -> Accuracy:
    """PSIS on each group's likelihood, and a refit for each group where that fails."""
    groups, likelihood = _groups(fit, group), None
    if fit.problem.bare:
        fresh = pooled = groups.counts @ scoring.program_log_lik(fit).T
    else:
        likelihood = GroupLikelihood.of(fit, groups.counts)
        fresh, pooled = _on_draws(likelihood, fit)
    share = min(1, scoring.effective_draws(fit) / pooled.shape[1])
    _, _, elpd, shapes = score_pointwise(pooled, True, share)
    limit = pareto_limit(pooled.shape[1])
    unsafe, trusted, notes = np.flatnonzero(~(shapes <= limit)), True, []
    if refit and len(unsafe) and (likelihood is None or len(unsafe) > MOST_REFITS):
        raise BayesZooError(
            f"Refitting needs a declared model and at most {MOST_REFITS} unsafe groups; this one "
            f"has {len(unsafe):,}. Use kfold(group=) instead."
        )
    wanted = len(unsafe) <= _UNASKED_REFITS if refit is None else refit
    if len(unsafe) and likelihood and wanted:
        shared = _Refitting(likelihood, fit.settings, _log_z(fit))
        elpd[unsafe], doubts = _held_out(list(unsafe[:, None]), shared, groups, where)
        shapes[unsafe], trusted = 0.0, not doubts
        notes = [f"{len(unsafe)} of {len(elpd):,} groups were scored by refitting.", *doubts]
    elif len(unsafe):
        remedy = " loo(group=, refit=True) and kfold(group=) refit instead." * bool(likelihood)
        trusted, notes = False, [f"{len(unsafe)} groups have Pareto k above {limit:.2f}.{remedy}"]
    return replace(_by_group(fit, "loo", groups, elpd, fresh, trusted, notes), pareto_k=shapes)


def kfold(fit: "Fit", k: int, group: Any, seed: int, where: dict[str, Any]) -> Accuracy:
    require_whole("k", k, 2, MOST_FOLDS)
    require_whole("seed", seed, 0, 2**32 - 1)
    if fit.problem.bare:
        raise ModelError(
            f"{fit.problem.model.name}.stan has no declaration, so it cannot be refitted to some "
            "of its rows. Use loo()."
        )
    scoring.require_data(fit.problem)
    rng = np.random.default_rng([seed, 5])
    if group is None:
        return _folds_of_observations(fit, k, rng, where)
    groups = _groups(fit, group)
    count = len(groups.labels)
    k, likelihood = min(k, count), GroupLikelihood.of(fit, groups.counts)
    # Groups are numbered by their labels, so every model of these data has the same folds.
    folds = [np.sort(fold) for fold in np.array_split(rng.permutation(count), k)]
    shared = _Refitting(likelihood, fit.settings, _log_z(fit) if k == count else math.nan)
    elpd = np.empty(count)
    elpd[np.concatenate(folds)], doubts = _held_out(folds, shared, groups, where)
    fresh = _on_draws(likelihood, fit)[0]
    return _by_group(fit, f"{k}-fold", groups, elpd, fresh, not doubts, doubts)


def _groups(fit: "Fit", group: Any) -> _Groups:
    problem = fit.problem
    if problem.bare:
        row_of = np.arange(scoring.program_log_lik(fit).shape[1])
        frequency = np.ones(len(row_of))
    else:
        scoring.require_data(problem)
        row_of, frequency = observations_of(problem).row_of, observations_of(problem).frequency
    columns, present = groups_of(fit, group, len(row_of)), frequency > 0
    codes, levels = numbered(columns[present])
    name = ":".join(map(str, columns))
    if len(levels) < 2:
        raise DataError(f"{name} has one level, so nothing would be left to fit. Choose another.")
    shape = len(levels), len(row_of) if problem.bare else problem.size
    counts = sparse.coo_array((1.0 * frequency[present], (codes, row_of[present])), shape).tocsr()
    return _Groups(name, [":".join(level) for level in levels], counts)


def _on_draws(likelihood: GroupLikelihood, fit: "Fit") -> tuple[Floats, Floats]:
    """Fewer draws, and then fewer proposals, as the rows grow."""
    points, rows = fit.posterior.points, likelihood.problem.size
    copies = 1 + _MOST_PROPOSALS * bool(likelihood.blocks)
    points = points[:: max(1, len(points) // max(_LEAST_DRAWS, _CHEAP_VALUES // rows // copies))]
    return likelihood.at(points, _proposals(len(points) * rows), fit.seed)


def _proposals(values: int) -> int:
    return int(np.clip(_CHEAP_VALUES // values - 1, _FEWEST_PROPOSALS, _MOST_PROPOSALS))


def _log_mean(log_values: Floats) -> Floats:
    return np.asarray(special.logsumexp(log_values, axis=1) - math.log(log_values.shape[1]))


def _effective(log_values: Floats) -> Floats:
    """How many draws each row's mean is worth."""
    share: Floats = np.exp(2 * _log_mean(log_values) - _log_mean(2 * log_values))
    return share * int(log_values.shape[1])


def _held_out(
    folds: list[Array], shared: _Refitting, groups: _Groups, where: dict[str, Any]
) -> tuple[Floats, list[str]]:
    """The elpd of each group of each fold in turn, and any reasons to doubt them."""
    outcomes = run_all(_fold_of_groups, folds, shared=shared, label="Refitting", **where)
    elpd, precise, mixed = zip(*(one.result() for one in outcomes), strict=True)
    doubts = [] if all(mixed) else [_UNMIXED]
    if rough := [groups.labels[at] for at in np.concatenate(folds)[~np.concatenate(precise)]]:
        doubts.append(
            f"The other groups predict {listing(rough, 5)} so badly that few draws carry the "
            "score, which may be too low. Try a group term, more folds or more draws."
        )
    return np.concatenate(elpd), doubts


def _fold_of_groups(fold: Array, shared: _Refitting) -> tuple[Floats, Array, bool]:
    """Each group's elpd under a fit without the fold, whether it is precise, and convergence."""
    whole, held = shared.likelihood, shared.likelihood.take(fold)
    rest = scoring.without(whole.problem, whole.counts[fold].sum(axis=0))
    refit = _fitted(rest, shared.settings)
    points = refit.posterior.points
    log_lik = held.at(points, _proposals(len(points) * held.problem.size), shared.settings.seed)[0]
    elpd = _log_mean(log_lik)
    precise = _effective(log_lik) >= min(_LEAST_EFFECTIVE, len(points) / 5)
    # A large group can lie where the other groups' posterior has no draws. Its predictive density
    # is also the ratio of the marginal likelihoods with and without it, which needs no overlap.
    if 0 < (~precise).sum() <= _MOST_EVIDENCES and math.isfinite(below := _log_z(refit)):
        for at in np.flatnonzero(~precise):
            above = shared.log_z
            if len(fold) > 1 or math.isnan(above):
                others = whole.counts[np.delete(fold, at)].sum(axis=0)
                above = _log_z(_fitted(scoring.without(whole.problem, others), shared.settings))
            if math.isfinite(above):
                elpd[at], precise[at] = above - below, True
    return elpd, precise, _has_mixed(refit.posterior)


def _fitted(problem: Problem, settings: Settings) -> "Fit":
    from bayeszoo.fits.fit import Fit

    return Fit(problem, settings, draw_posterior(problem, settings))


def _log_z(fit: "Fit") -> float:
    try:
        evidence = fit.evidence()
    except EvidenceError:
        return math.nan
    return evidence.log_z if evidence.reliable else math.nan


def _has_mixed(posterior: Posterior) -> bool:
    return posterior.diagnostics is None or posterior.diagnostics.mixed


def _by_group(
    fit: "Fit",
    method: str,
    groups: _Groups,
    elpd: Floats,
    log_lik: Floats,
    trusted: bool,
    notes: list[str],
) -> Accuracy:
    total, error = total_and_error(elpd, np.ones(len(elpd)))
    if not _has_mixed(fit.posterior):
        trusted, notes = False, [*notes, "The chains have not converged."]
    penalty = float(_log_mean(log_lik).sum() - total)
    labels, unit = tuple(groups.labels), groups.name
    return Accuracy(method, total, error, penalty, trusted, elpd, None, tuple(notes), unit, labels)


def _folds_of_observations(
    fit: "Fit", k: int, rng: np.random.Generator, where: dict[str, Any]
) -> Accuracy:
    seen, problem = observations_of(fit.problem), fit.problem
    if k > seen.count:
        raise BayesZooError(f"{seen.count} observations cannot make {k} folds. Lower k.")
    folds = deal(seen.frequency, k, rng)
    items = [(seen.row_of[rows], people) for rows, people in folds]
    shared = (replace(problem, frame=None, observations=None), fit.settings)
    outcomes = run_all(_fold_of_observations, items, shared=shared, label="Refitting", **where)
    scores, effective, mixed = zip(*(one.result() for one in outcomes), strict=True)
    rows, people = map(np.concatenate, zip(*folds, strict=True))
    elpd = np.concatenate(scores)
    total, error = total_and_error(elpd, people)
    pointwise = np.bincount(rows, people * elpd, len(seen.kept)) / np.maximum(seen.frequency, 1)
    penalty = float(problem.rows["weight"] @ fit.scores().pointwise.lppd - total)
    notes = [] if all(mixed) else [_UNMIXED]
    if rough := int((np.concatenate(effective) < _FEWEST_EFFECTIVE).sum()):
        notes.append(
            f"The other folds predict {rough:,} rows so badly that few draws carry their scores, "
            "which may be too low. Look for outliers, or use more folds or more draws."
        )
    method, unit = f"{k}-fold", scored_unit(problem)
    return Accuracy(method, total, error, penalty, not notes, pointwise, None, tuple(notes), unit)


def deal(frequency: Array, k: int, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """Each fold's rows, and how many of each row's observations it holds, all dealt at random."""
    left, folds = frequency.astype(np.int64), []
    for remaining in range(k, 0, -1):
        if left.sum() < _MOST_SHUFFLED:
            dealt = rng.multivariate_hypergeometric(left, left.sum() // remaining)
        else:
            dealt = rng.binomial(left, 1 / remaining)
        left = left - dealt
        folds.append((np.flatnonzero(dealt), dealt[dealt > 0]))
    return folds


def _fold_of_observations(
    fold: tuple[Array, Array], shared: tuple[Problem, Settings]
) -> tuple[Floats, Floats, bool]:
    """Each row's elpd and the draws that it is worth, and whether the fit converged."""
    (rows, people), (problem, settings) = fold, shared
    rest = scoring.without(problem, np.bincount(rows, people, problem.size))
    posterior = draw_posterior(rest, settings)
    distinct, which = np.unique(rows, return_inverse=True)
    points = posterior.points
    points = points[:: max(1, len(points) // max(_LEAST_DRAWS, _CHEAP_VALUES // len(distinct)))]
    parts = scoring.chunks(problem.take(distinct), len(points))
    matrices = (scoring.log_lik_at(part, points).T for part in parts)
    elpd, effective = np.hstack([[_log_mean(one), _effective(one)] for one in matrices])
    return elpd[which], effective, _has_mixed(posterior)
