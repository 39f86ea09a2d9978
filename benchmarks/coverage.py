"""How accurate the evidence estimators are, and how often two standard errors cover the truth.

    python benchmarks/coverage.py [--seeds 200] [--methods bridge chib] [--problems skewed]

Each seed samples the posterior afresh. Exits 1 if bridge sampling's coverage leaves 90 to 99%.
"""

import argparse
import sys
import time

import numpy as np
from known_evidence import PROBLEMS, Problem

from bayeszoo.engines import bind
from bayeszoo.engines.protocol import Engine, Nuts
from bayeszoo.inference.sampling import Settings, sample
from bayeszoo.numerics.bridge import bridge_sampling
from bayeszoo.numerics.chib import chib
from bayeszoo.numerics.importance import importance_sampling
from bayeszoo.support.progress import track

METHODS = {"bridge": bridge_sampling, "importance": importance_sampling, "chib": chib}


def random_walk(engine: Engine, seed: int) -> np.ndarray:
    """Four Metropolis chains of 5,000 steps, worth about one independent draw in fifty."""
    rng = np.random.default_rng([seed, 1])
    points = np.zeros((4, engine.dim))
    values, path = engine.log_density(points), []
    for _ in range(5500):
        proposed = points + 1.1 * rng.standard_normal(points.shape)
        proposed_values = engine.log_density(proposed)
        moves = proposed_values - values > -rng.standard_exponential(4)
        points = np.where(moves[:, None], proposed, points)
        values = np.where(moves, proposed_values, values)
        path.append(points)
    return np.stack(path[500:], axis=1)


def posterior_draws(problem: Problem, engine: Engine, seed: int) -> np.ndarray:
    if problem.sampler == "random walk":
        return random_walk(engine, seed)
    if problem.sampler == "nuts":
        return engine.sample(
            Nuts(chains=4, draws=1000, warmup=300, seed=seed + 1, target_acceptance=0.9)
        ).points
    return sample(engine, Settings(seed)).points


def measure(problem: Problem, engine: Engine, methods: list[str], seeds: int) -> np.ndarray:
    """Error, reported error, reliability and CPU seconds, shaped (methods, 4, seeds)."""
    results = np.empty((len(methods), 4, seeds))
    for seed in track(range(seeds), "Seeds"):
        draws = posterior_draws(problem, engine, seed)
        known = engine.log_density(draws.reshape(-1, engine.dim))
        for row, method in zip(results, methods, strict=True):
            start = time.process_time()
            found = METHODS[method](
                draws, engine.log_density, log_densities=known, seed=10**6 + seed
            )
            seconds = time.process_time() - start
            row[:, seed] = found.log_z - problem.log_z, found.mcse, found.reliable, seconds
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    options = parser.parse_args()
    print("| Problem | Parameters | Method | RMSE | Mean `mcse` | Covered | Reliable | ms |")
    print("|---" * 8 + "|")
    honest = True
    for name in options.problems:
        problem = PROBLEMS[name]()
        engine = bind(problem.source, problem.data)
        results = measure(problem, engine, options.methods, options.seeds)
        for method, (error, mcse, reliable, seconds) in zip(options.methods, results, strict=True):
            covered = np.mean(np.abs(error) <= 2 * mcse)
            honest &= method != "bridge" or 0.9 <= covered <= 0.99
            print(
                f"| {name} | {engine.dim} | {method} | {np.sqrt(np.mean(error**2)):.4f} "
                f"| {mcse.mean():.4f} | {covered:.1%} | {reliable.mean():.1%} "
                f"| {1000 * np.median(seconds):.0f} |",
                flush=True,
            )
    return 0 if honest else 1


if __name__ == "__main__":
    sys.exit(main())
