"""Taking in draws that cmdstanpy has already made."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from bayeszoo.audit.bare import outputs_of
from bayeszoo.engines.cmdstan_transforms import Transforms
from bayeszoo.engines.protocol import Chains
from bayeszoo.errors import BayesZooError, DataError, ModelError
from bayeszoo.fits.fit import Fit
from bayeszoo.fits.fitting import prepare
from bayeszoo.inference.draws import Posterior
from bayeszoo.inference.sampling.diagnostics import Diagnostics
from bayeszoo.inference.sampling.settings import Settings
from bayeszoo.problems.catalog import load_model
from bayeszoo.support.validation import choose_seed

# CmdStan writes six or eight significant figures.
_ROUNDING = 1e-4


def from_cmdstanpy(
    mcmc: Any, program: Any, data: Any = None, *, engine: str = "auto", seed: int | None = None
) -> Fit:
    """A Fit, with `evidence`, `loo` and the rest, from a CmdStanMCMC. Nothing is sampled again.

    `program` is its CmdStanModel or .stan file, and `data` what it was given.
    """
    if not hasattr(mcmc, "method_variables") or not hasattr(mcmc, "chains"):
        raise BayesZooError("The first argument must be what CmdStanModel.sample returned.")
    path = os.fspath(getattr(program, "stan_file", program))
    problem = prepare(replace(load_model(path), declaration={}, bundled=False), data, engine=engine)
    density, values = problem.posterior(), mcmc.stan_variables()
    try:
        points = Transforms(problem.source, problem.constants).unconstrain(values)
    except (KeyError, ValueError):
        raise ModelError(f"These draws are not of the parameters of {path}.") from None
    recorded = {name: column.T for name, column in mcmc.method_variables().items()}
    _require_same_target(density.log_density(points), recorded["lp__"].ravel())
    stats = {"diverging": recorded.get("divergent__", 0 * recorded["lp__"]) > 0}
    chains = Chains(points.reshape(mcmc.chains, -1, density.dim), stats)
    values = {name: np.asarray(draws, dtype=float) for name, draws in values.items() if draws.size}
    chain_count, length = chains.points.shape[:2]
    settings = Settings(choose_seed(seed), chain_count, length, method="nuts")
    problem = replace(problem, outputs=outputs_of(problem.source, values))
    return Fit(
        problem, settings, Posterior(chains, values, "cmdstan", Diagnostics.of(chains), density)
    )


def _require_same_target(computed: Any, recorded: Any) -> None:
    """The two may differ by the constants that `~` drops, and by nothing else."""
    if not np.ptp(computed - recorded) < 0.01 + _ROUNDING * np.abs(recorded).max():
        raise DataError(
            "The draws' log densities do not match this program and these data. Pass the ones "
            "that were sampled."
        )
