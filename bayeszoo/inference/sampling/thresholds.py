"""Every threshold by which the sampler judges draws and chooses a route."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """The sampler's thresholds. Distances are in standard deviations, and masses are shares."""

    # What a fit must pass (Vehtari, Gelman, Simpson, Carpenter and Buerkner 2021).
    r_hat: float = 1.01
    ess: int = 400
    # With more parameters than this, the limit on R-hat rises with chance, up to the next value.
    many_parameters: int = 100
    r_hat_by_chance: float = 1.02
    # A larger share of divergent transitions makes a marginal likelihood unreliable.
    harmless_divergences: float = 0.001

    # The most parameters for which a Hessian is taken, and for which its use costs little.
    hessian_size: int = 1000
    dense_size: int = 150
    small_size: int = 50
    # The most for which third derivatives are taken.
    cubic_size: int = 60
    # A normal approximation with more misfit than this for each parameter is of no use to NUTS.
    misfit_each: float = 2.0
    # With less than this in all, it is used without a trial run, and may spare a search for modes.
    trusted_misfit: float = 0.5

    # The independence route is tried below this misfit, and always with so few parameters.
    misfit: float = 4.0
    tiny_size: int = 4
    # Below this misfit, not every proposal need be evaluated.
    near_normal_misfit: float = 0.3
    # The most proposals for each draw, and the fewest in all.
    proposals_per_draw: int = 12
    fewest_proposals: int = 2000
    # With many parameters, a trial whose log weights vary more than this ends the attempt.
    log_weight_sd: float = 1.0
    # The variance that uneven weights may add, and that long runs of one draw may add unseen.
    weight_variance: float = 0.6
    run_variance: float = 1 / 40
    # A proposal drawn more often than this calls for a check of the weights' Pareto k.
    harmless_repeats: float = 6.0
    pareto_k: float = 0.5
    # The mass, and the share of a parameter's variance, that may lie beyond every proposal.
    unreached_mass: float = 5e-4
    unreached_variance: float = 0.02

    # A mode this far below the heaviest in log mass is left out.
    negligible_log_mass: float = 8.0
    most_modes: int = 24
    most_starts: int = 320
    # The largest standard error of a mode's share at which the modes count as weighted.
    mode_share_error: float = 0.02

    # NUTS makes at most this many runs, and grows to at most this many times the draws asked for.
    most_runs: int = 4
    longest_extension: int = 8
    # Past these, the geometry is wrong, and more or smaller steps only cost time.
    hopeless_r_hat: float = 1.06
    hopeless_divergences: float = 0.03


LIMITS = Thresholds()
