"""Naming the predictors that split a yes/no outcome perfectly."""

import numpy as np

from bayeszoo.errors import listing
from bayeszoo.formulas.design import Design
from bayeszoo.formulas.evaluation import Evaluator, Factor
from bayeszoo.formulas.formula import Terms
from bayeszoo.support.arrays import Array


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
