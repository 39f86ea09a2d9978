"""One function for each table test's command. Each returns what is to be printed."""

import re
from argparse import Namespace
from typing import Any

import bayeszoo as bz
from bayeszoo.cli import options
from bayeszoo.cli.output import Answer
from bayeszoo.errors import BayesZooError


def independence(arguments: Namespace) -> Answer:
    plan = {"sampling": arguments.sampling, "concentration": arguments.concentration}
    return _table_test(bz.independence(**options.table_options(arguments), **plan), arguments)


def proportions(arguments: Namespace) -> Answer:
    shared = {"names": options.listed(arguments.names), "prior": arguments.prior}
    shared |= options.seeded(arguments)
    counts = [re.fullmatch(r"(\d+)/(\d+)", item) for item in arguments.data]
    if len(counts) == 2 and all(counts):
        successes = [int(match[1]) for match in counts if match]
        trials = [int(match[2]) for match in counts if match]
        return _table_test(bz.two_proportions(successes, trials, **shared), arguments)
    if len(counts) > 1:
        raise BayesZooError("Give two counts, as in 72/600 120/750, or one file.")
    named = options.picked(arguments, "group", "outcome", "counts", "success")
    data = options.source(arguments, arguments.data[0])
    return _table_test(bz.two_proportions(data, **named, **shared), arguments)


def mcnemar(arguments: Namespace) -> Answer:
    return _table_test(bz.mcnemar(prior=arguments.prior, **_square(arguments)), arguments)


def symmetry(arguments: Namespace) -> Answer:
    found = bz.symmetry(concentration=arguments.concentration, **_square(arguments))
    return _table_test(found, arguments)


def kappa(arguments: Namespace) -> Any:
    return bz.kappa(weights=arguments.weights, **_square(arguments))


def _square(arguments: Namespace) -> dict[str, Any]:
    return {"levels": options.listed(arguments.levels), **options.table_options(arguments)}


def _table_test(test: Any, arguments: Namespace) -> Answer:
    return Answer(test, {"sensitivity": test.sensitivity()} if arguments.sensitivity else {})
