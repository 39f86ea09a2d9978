"""Naming the predictors that a yes/no outcome says too little about."""

import numpy as np

from bayeszoo.errors import listing
from bayeszoo.formulas.design import Design
from bayeszoo.formulas.evaluation import Evaluator, Factor
from bayeszoo.formulas.formula import Terms
from bayeszoo.support.arrays import Array

_MANY_LEVELS = 10
_FEW_TRIALS = 10  # for each level: with m of them, other log odds ratios grow by about m / (m - 1)


def separation_cautions(
    terms: Terms, design: Design, rows: Evaluator, y: Array, trials: Array
) -> list[str]:
    """Looks at one predictor at a time, so a split by a combination of them goes unnamed."""
    hit, missed = y > 0, y < trials
    if not (hit.any() and missed.any()):
        return ["The outcome never varies, so the prior decides how extreme the estimates are."]
    hits, misses = design.matrix[hit], design.matrix[missed]
    apart = (hits.min(axis=0) >= misses.max(axis=0)) | (hits.max(axis=0) <= misses.min(axis=0))
    # The steps of a monotonic term are tied to each other, so one alone cannot run away.
    free = [not term.startswith("mo(") for term in design.terms]
    varies = (np.ptp(design.matrix, axis=0) > 0) & np.array(free, dtype=bool)
    names = [name for name, found in zip(design.names, apart & varies, strict=True) if found]
    for part, *others in terms.terms:
        factor = rows.variable(part)
        # The baseline level has no column of its own.
        if (
            not others
            and part.function != "mo"
            and isinstance(factor, Factor)
            and len(factor.levels) > 2
        ):
            baseline = factor.codes == 0
            if not (hit[baseline].any() and missed[baseline].any()):
                names.append(f"{part.name}[{factor.levels[0]}]")
    if not names:
        return []
    return [
        f"The outcome is separated by {listing(dict.fromkeys(names))}: no maximum-likelihood "
        "estimate exists, and the prior decides how large the effect is."
    ]


def sparse_level_cautions(terms: Terms, rows: Evaluator, trials: Array) -> list[str]:
    """A coefficient for each matched set inflates the others, however many sets there are."""
    cautions = []
    for part in terms.expressions:
        factor = rows.variable(part)
        count = len(factor.levels) if isinstance(factor, Factor) else 0
        if count >= _MANY_LEVELS and (each := rows.weight @ trials / count) < _FEW_TRIALS:
            cautions.append(
                f"{part.name} has {count:,} levels with about {each:.0f} observations each, which "
                "exaggerates the other effects. If its levels are matched sets, use the "
                f"conditional_logistic model with strata({part.name}); if not, (1 | {part.name})."
            )
    return cautions
