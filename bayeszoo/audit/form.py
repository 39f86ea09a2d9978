"""Showing by their form that some terms integrate to one.

They do if each element gets one built-in density, and the elements can be put in an order in which
each depends only on those before it. Stan reports which elements a term reaches, so any spelling of
a variate will do.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayeszoo.audit.flow import Flow
from bayeszoo.audit.subject import Probe, Subject, Values
from bayeszoo.audit.terms import Term
from bayeszoo.engines.functions import RejectionError
from bayeszoo.stan.built_ins import DESCRIBED, ELEMENTWISE
from bayeszoo.stan.densities import Density
from bayeszoo.stan.tokens import Tokens, spell, tokenize
from bayeszoo.support.arrays import Array, Floats

# The columns of a table. REPEATS is how often Stan repeats the variate to match the arguments.
TERM, VARIATE, FACTOR, REPEATS, LOWER, UPPER, ARGUMENTS, _COLUMNS = 0, 1, 2, 3, 4, 5, 6, 13
_MOST_CUTS = 16


def built_in(flow: Flow, term: Term) -> Density | None:
    """The density of a term that is one of Stan's own, whatever the parameters are."""
    density = term.density
    if density is None or flow.parameters_in(term.site.control):
        return None
    own = flow.functions_called({f"{density.distribution}_{end}" for end in ("lpdf", "lpmf")})
    return density if density.distribution in {*ELEMENTWISE, *DESCRIBED} and not own else None


def conditions(term: Term) -> Tokens:
    """All that a built-in density is conditional on."""
    assert term.density
    limits = " + ".join(filter(None, (term.factor, *(term.density.truncation or ()))))
    return sum(term.density.arguments, term.site.control + tokenize(limits))


class Table:
    """A row for each element of each variate, in the order of execution."""

    def __init__(
        self, subject: Subject, terms: Sequence[Term], room: int, variates_only: bool = False
    ):
        code = {term: _recording(at, term, variates_only) for at, term in enumerate(terms)}
        opening = f"int @room = (@length - 1) %/% {_COLUMNS}; int @row = 0;"
        self._probe, self._room = Probe(subject, code, opening, "@out[@length] = @row;"), room + 16

    def __call__(self, values: Values) -> Floats:
        while (count := int((found := self._probe(values, self._length))[-1])) > self._room:
            self._room = count
        return found[:-1].reshape(_COLUMNS, -1).T[:count]

    @property
    def _length(self) -> int:
        return _COLUMNS * self._room + 1


def _recording(index: int, term: Term, variates_only: bool) -> str:
    assert term.density
    law, arguments = term.density.distribution, list(map(spell, term.density.arguments))
    variate = f"@flat({spell(term.density.variate)})"
    columns = {TERM: f"rep_vector({index}, @k)", VARIATE: variate}
    if not variates_only:
        pairs = int(law in ELEMENTWISE)
        sizes = ", ".join(["1", *(f"rows(@flat({text}))" for text in arguments)])
        described = f"max({{{sizes}}})" if pairs else DESCRIBED[law].format(*arguments)
        columns[REPEATS] = f"rep_vector(fmax(1, {described} * inv(@k)), @k)"
        texts = [*(term.density.truncation or (None, None)), *arguments]
        for column, text in [(FACTOR, term.factor), *enumerate(texts, LOWER)]:
            if text:
                columns[column] = f"@along(@flat({text}), @k, {pairs})"
    writes = " ".join(
        f"@out[{column} * @room + @row + 1:{column} * @room + @row + @k] = {value};"
        for column, value in columns.items()
    )
    return (
        f"{{ int @k = rows({variate}); if (@k && @row + @k <= @room) {{ {writes} }} @row += @k; }}"
    )


@dataclass(frozen=True)
class Entries:
    """The rows of one term."""

    rows: Array  # their places in the table
    elements: Array | None  # what each variate is; None if it is no selection of variables


class Form:
    """Built-in densities over the elements of some variables, which are numbered in one series."""

    def __init__(self, subject: Subject, terms: Sequence[Term], names: Collection[str]) -> None:
        self._subject, self._terms, self._draw = subject, terms, subject.draws[0]
        sizes = {name: np.size(self._draw[name]) for name in sorted(names)}
        stops = np.cumsum([0, *sizes.values()])
        self.spans = {name: slice(*stops[at : at + 2]) for at, name in enumerate(sizes)}
        self.size = int(stops[-1])
        self.tabulate = Table(subject, terms, self.size)
        self.table = self.tabulate(self._draw)
        self.entries = {term: self._entries(at, term) for at, term in enumerate(terms)}

    def counts(self, terms: Collection[Term]) -> Floats:
        """How many of the densities of `terms` each element has."""
        counts = np.zeros(self.size)
        for term in terms:
            if (elements := self.entries[term].elements) is not None:
                rows = self.table[self.entries[term].rows]
                present = rows[:, FACTOR] != 0 if term.factor else 1
                np.add.at(counts, elements, rows[:, REPEATS] * present)
        return counts

    def variables_of(self, term: Term) -> set[str]:
        """The variables that a term's variate depends on."""
        assert term.density
        return self._subject.flow.reach(term.density.variate, True, self.spans) & self.spans.keys()

    def is_ordered(self, names: Collection[str], others: Sequence[Values]) -> bool:
        """Whether the elements of `names` depend only on earlier ones, in some obvious order.

        The later elements are set as in each of `others`; the earlier densities must not notice.
        """
        found = [self.entries[term] for term in self._terms if self.variables_of(term) & {*names}]
        if any(one.elements is None for one in found):
            return False
        rows = np.concatenate([one.rows for one in found])
        elements = np.concatenate([np.asarray(one.elements) for one in found])
        places = np.concatenate(
            [np.arange(size := one.stop - one.start) / max(size, 1) for one in self.spans.values()]
        )[elements]
        cuts = np.unique(np.linspace(0, len(rows) - 1, min(_MOST_CUTS, len(rows))).astype(int))

        def holds(order: Array) -> bool:
            for at, cut in enumerate(dict.fromkeys([cuts[len(cuts) // 2], *cuts])):
                if at > 1 and self._subject.time_left < 0:
                    break
                earlier = rows[order[: cut + 1]]
                for other in others[: 1 + (self._subject.time_left > 0)]:
                    table = self.tabulate(self._mixed(other, elements[order[cut:]]))
                    if table.shape != self.table.shape or not np.allclose(
                        table[earlier, FACTOR:], self.table[earlier, FACTOR:], 1e-12, 0, True
                    ):
                        return False
            return True

        return any(holds(np.argsort(key, kind="stable")) for key in (rows, places, -places))

    def _mixed(self, other: Values, elements: Array) -> Values:
        series = self._series(self._draw)
        series[elements] = self._series(other)[elements]
        return self._values(series, self.spans)

    def _series(self, values: Values) -> Floats:
        return np.concatenate([[], *(np.ravel(values[name]) for name in self.spans)])

    def _values(self, series: Floats, names: Collection[str]) -> Values:
        values = dict(self._draw)
        for name in names:
            old = np.asarray(values[name])
            values[name] = series[self.spans[name]].reshape(old.shape).astype(old.dtype)[()]
        return values

    def _entries(self, index: int, term: Term) -> Entries:
        """Each element is set to a label of its own, which a selection hands on unchanged."""
        assert term.density
        rows, names = np.flatnonzero(self.table[:, TERM] == index), self.variables_of(term)
        if (span := self.spans.get(spell(term.density.variate))) and len(rows):
            return Entries(rows, np.resize(np.arange(span.start, span.stop), len(rows)))
        if not (names and len(rows)):
            return Entries(rows, rows if names else None)
        # A function such as abs or fmin changes a negative label, or a large one.
        labels = -1000.0 - 7 * np.arange(self.size)
        labels[1::2] *= -1
        try:
            table = Table(self._subject, [term], len(rows), variates_only=True)
            found = table(self._values(labels, names))[:, VARIATE]
        except RejectionError:
            return Entries(rows, None)
        elements = np.nan_to_num((np.abs(found) - 1000) / 7).clip(0, self.size - 1).astype(int)
        is_selection = np.array_equal(found, labels[elements]) and np.array_equal(
            self._series(self._draw)[elements], self.table[rows, VARIATE]
        )
        return Entries(rows, elements if is_selection else None)


def ancestors(parents: Mapping[str, set[str]], names: Collection[str]) -> set[str]:
    """The parents of `names`, their parents, and so on."""
    found: set[str] = set()
    while new := {one for name in (*names, *found) for one in parents.get(name, ())} - found:
        found |= new
    return found
