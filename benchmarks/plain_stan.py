"""The cmdstanpy peer: hand-written programs under Stan's default sampler."""

import logging
import shutil
from functools import cache
from typing import Any

import cmdstanpy
import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from benchmarks.common import OTHERS, Job, PeerError, timed

FAMILIES = {"logistic": 1, "probit": 2, "poisson": 3, "negative_binomial": 4, "linear": 5}


def require_cmdstan() -> None:
    try:
        cmdstanpy.cmdstan_path()
    except ValueError as error:
        raise PeerError("no CmdStan") from error
    logging.getLogger("cmdstanpy").disabled = True


@cache
def compiled(name: str) -> cmdstanpy.CmdStanModel:
    folder = user_cache_path("bayeszoo-benchmarks", ensure_exists=True)
    path = shutil.copy2(OTHERS / f"{name}.stan", folder)
    return cmdstanpy.CmdStanModel(stan_file=path)


def run(job: Job) -> dict[str, Any]:
    table, family = pd.read_csv(job["data"]), FAMILIES.get(job["family"], 0)
    data = {key: value for key, value in job.items() if not isinstance(value, str)}
    data |= {name: table.get(name, []) for name in "nfgs"}
    data |= {
        "family": family,
        "intercept": int(job["intercept"]),
        "N": len(table),
        "P": job["width"],
        "Q": len(job["group_sd"]),
        "X": table.filter(regex="^w").to_numpy(),
        "y": [] if job["family"] == "linear" else table["y"],
        "y_real": table["y"],
        "offsets": table["o"],
    }
    try:
        model = compiled("mixed" if job["group_sd"] else "glm" if family else "categories")
        settings = {"parallel_chains": job["cores"], "seed": job["seed"], "show_progress": False}
        if job["family"] == "probit":
            settings["inits"] = 0.1  # wider starts underflow
        fit, sampling = timed(model.sample, data, chains=4, sig_figs=10, **settings)
    except (ValueError, RuntimeError) as error:
        raise PeerError(str(error)) from error
    found, reading = timed(fit.stan_variables)
    count, sets = len(found["b"]), max(1, job["levels"] - 1) if job["intercept"] else 1
    parts = [found[name].reshape(count, -1, sets) for name in ("a", "b") if name in found]
    coefficients = np.concatenate(parts, axis=1).transpose(0, 2, 1).reshape(count, -1)
    rest = [found[name] for name in ("aux", "tau") if name in found]
    np.savetxt(job["out"], np.hstack([coefficients, *rest]), delimiter=",")
    return {"seconds": sampling + reading}
