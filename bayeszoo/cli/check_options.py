"""The options that ask for predictive checks, cross-validation and averaged predictions."""

from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bayeszoo.cli import flags, options

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit


def add(command: flags.Parser) -> None:
    group = command.add_argument_group("checks and validation")
    group.add_argument("--check", action="store_true", help="look for misfit")
    group.add_argument("--check-by", metavar="COLUMN,...", help="in their groups too")
    group.add_argument("--loo", action="store_true", help="LOO and the information criteria")
    group.add_argument("--refit", action="store_true", help="LOO, refitting for high Pareto k")
    folds = "refit without each of K folds (default: 10)"
    group.add_argument("--kfold", nargs="?", type=int, const=10, metavar="K", help=folds)
    group.add_argument("--leave-out", metavar="COLUMN,...", help="whole groups, in LOO or K-fold")
    flags.workers(command)


def averaging(command: flags.Parser) -> None:
    command.add_argument("--predict", metavar="FILE", help="average predictions for these rows")
    command.add_argument("--average", help="by stacking (the default) or probability")


def asked(arguments: Namespace) -> dict[str, bool]:
    """Which of the questions the options imply."""
    folded = arguments.kfold is not None
    return {
        "check": bool(arguments.check or arguments.check_by),
        "loo": bool(arguments.loo or arguments.refit or (arguments.leave_out and not folded)),
        "criteria": arguments.loo and not arguments.leave_out,
        "kfold": folded,
    }


def questions(fitted: "Fit", arguments: Namespace) -> dict[str, Callable[[], Any]]:
    """For each option, the call that answers it."""
    scoring = {"group": options.listed(arguments.leave_out), **options.executing(arguments)}
    return {
        "check": lambda: fitted.check(options.listed(arguments.check_by)),
        "loo": lambda: fitted.loo(arguments.refit or None, **scoring),
        "kfold": lambda: fitted.kfold(arguments.kfold, **scoring),
        "criteria": fitted.criteria,
    }


def require_used(arguments: Namespace) -> None:
    """Refuse the options that would have no effect, before any fitting."""
    if not (asked(arguments)["loo"] or asked(arguments)["kfold"]):
        options.refuse(arguments, flags.dests(flags.workers), "without --loo or --kfold. Add one")
