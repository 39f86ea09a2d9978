"""The options that ask for means, contrasts and marginal effects."""

from argparse import Namespace
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from bayeszoo.cli import flags, options
from bayeszoo.errors import BayesZooError

if TYPE_CHECKING:
    from bayeszoo.fits.fit import Fit

TABLES = ("effects", "contrasts", "means")
DERIVED = ("differences", "nnt")
REFINEMENTS = ("by", "at", "scale", "groups")


def add(command: flags.Parser) -> None:
    group = command.add_argument_group("effects")
    group.add_argument("--effects", action="store_true", help="average marginal effects")
    group.add_argument("--contrasts", metavar="FACTOR", help="differences between its levels")
    group.add_argument("--means", metavar="FACTOR,...", help="adjusted means at their levels")
    group.add_argument("--by", metavar="COLUMN,...", help="split the rows by these")
    at = "give every row these values; repeat for more"
    group.add_argument("--at", action="append", metavar="COLUMN=VALUE,...", help=at)
    group.add_argument("--scale", help="difference, ratio, odds_ratio or link")
    groups(group)
    differences = "compare them across the last of --by and --at"
    group.add_argument("--differences", action="store_true", help=differences)
    group.add_argument("--nnt", action="store_true", help="the number needed to treat")


def groups(command: Any) -> None:
    command.add_argument("--groups", help="of a mixed model: fitted, typical, average or new")


def questions(fitted: "Fit", arguments: Namespace) -> dict[str, Callable[[], Any]]:
    """For each option, the call that answers it."""
    at = options.pairs(arguments.at, "--at age=30,60")
    shared: dict[str, Any] = {
        "by": options.listed(arguments.by),
        "at": {name: options.listed(text) for name, text in at.items()},
        "groups": arguments.groups,
    }
    scaled: dict[str, Any] = shared | {"scale": arguments.scale or "difference"}
    tables: dict[str, Callable[[], Any]] = {
        "effects": cache(lambda: fitted.marginal_effects(**scaled)),
        "contrasts": cache(lambda: fitted.contrasts(arguments.contrasts, **scaled)),
        "means": cache(lambda: fitted.means(*options.listed(arguments.means) or (), **shared)),
    }
    return tables | {
        "differences": lambda: tables[_asked(arguments)[0]]().differences(),
        "nnt": lambda: tables[_asked(arguments)[0]]().number_needed_to_treat(),
    }


def require_used(arguments: Namespace) -> None:
    """Refuse the options that would have no effect, before any fitting."""
    asked = _asked(arguments)
    if not asked:
        reason = "without --effects, --contrasts or --means. Add one"
        options.refuse(arguments, (*REFINEMENTS, *DERIVED), reason)
    if asked == ["means"]:
        options.refuse(arguments, ["scale"], "on --means. Use --contrasts")
    if asked[1:] and (arguments.differences or arguments.nnt):
        raise BayesZooError(
            "--differences and --nnt take one of --effects, --contrasts and --means."
        )


def _asked(arguments: Namespace) -> list[str]:
    return [name for name in TABLES if getattr(arguments, name)]
