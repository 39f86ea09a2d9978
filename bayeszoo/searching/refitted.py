"""Submodels that share no program with the largest, and so are fitted one by one."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from bayeszoo.errors import BayesZooError
from bayeszoo.numerics.estimate import Evidence
from bayeszoo.searching.submodels import Submodels
from bayeszoo.support.arrays import Floats


class RefittedSubmodels(Submodels):
    method = "fit"
    batch = 1
    usually_enumerated = 2**9
    most_enumerated = 2**13
    most_visited = 500

    def screen(self, models: Sequence[int]) -> Floats:
        found = np.full(len(models), math.nan)
        for at, model in enumerate(models):
            with suppress(BayesZooError):
                found[at] = self.refine(model, math.inf).log_z
        return found

    def refine(self, model: int, target_error: float) -> Evidence:
        if model not in self._known:
            self._known[model] = self.quiet_fit(model).evidence()
        return self._known[model]

    @cached_property
    def _known(self) -> dict[int, Evidence]:
        """The chains of a stochastic search meet the same models."""
        return {}
