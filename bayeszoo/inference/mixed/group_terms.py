"""A model's group terms, and the blocks in which their effects can be integrated out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from bayeszoo.problems.problem import Problem
from bayeszoo.support.arrays import Array, Floats

# Under this many cells, a dense matrix is quicker than a sparse one.
_MOST_DENSE_CELLS = 20_000
_MOST_CORE = 48  # effects, for sampling


@dataclass(frozen=True, eq=False)
class Term:
    """One group term. Its effects are listed by varying coefficient, then by group."""

    levels: int
    width: int
    first_effect: int
    first_sd: int
    codes: Array | None  # each row's group; None for a spline, whose every effect is in every row

    @property
    def effects(self) -> slice:
        return slice(self.first_effect, self.first_effect + self.size)

    @property
    def sds(self) -> slice:
        return slice(self.first_sd, self.first_sd + self.width)

    @property
    def size(self) -> int:
        return self.levels * self.width

    def of(self, latent: Floats) -> Floats:
        """This term's part of latent vectors (n, ...), as a view shaped (n, width, levels)."""
        return latent[:, self.effects].reshape(len(latent), self.width, self.levels)

    def parents(self, outer: "Term") -> Array | None:
        """The group of `outer` that holds each group, or None if the two terms are crossed."""
        if self.codes is None or outer.codes is None:
            return None
        parents = np.zeros(self.levels, dtype=int)
        parents[self.codes] = outer.codes
        return parents if np.array_equal(parents[self.codes], outer.codes) else None


def terms_of(problem: Problem) -> list[Term]:
    member = problem.rows["member"] - 1
    terms, effect, sd = [], 0, 0
    for levels, width in zip(problem.constants["levels"], problem.constants["width"], strict=True):
        slots = (effect <= member[0]) & (member[0] < effect + levels * width)
        codes = (member[:, slots] - effect) % levels
        grouped = (codes == codes[:, :1]).all()
        terms.append(Term(levels, width, effect, sd, codes[:, 0] if grouped else None))
        effect, sd = effect + levels * width, sd + width
    return terms


def effects_design(problem: Problem) -> Any:
    """The matrix that takes the effects to the linear predictors, laid end to end."""
    member, size = problem.rows["member"] - 1, problem.size
    rows = (np.asarray(problem.constants["owner"]) - 1) * size + np.arange(size)[:, None]
    shape = problem.constants["D"] * size, problem.constants["U"]
    return compact(
        sparse.csr_array((problem.rows["Z"].ravel(), (rows.ravel(), member.ravel())), shape)
    )


def compact(matrix: Any) -> Any:
    """A sparse matrix in whichever form multiplies faster."""
    return matrix.toarray() if matrix.shape[0] * matrix.shape[1] <= _MOST_DENSE_CELLS else matrix


def times(matrix: Any, vectors: Floats) -> Floats:
    """A dense or sparse matrix times each vector along the last axis."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    product = flat @ matrix.T if isinstance(matrix, np.ndarray) else (matrix @ flat.T).T
    return np.ascontiguousarray(product).reshape(*vectors.shape[:-1], matrix.shape[0])


class Nesting:
    """Moves values between groups (or rows) and the larger groups that hold them."""

    def __init__(self, parents: Array, count: int) -> None:
        self.parents, self._count = parents, count
        self._same = np.array_equal(parents, np.arange(count))

    def total(self, values: Floats) -> Floats:
        """Each parent's sum, along the last axis."""
        return values if self._same else times(self._summing, values)

    def spread(self, values: Array) -> Array:
        """Each member's parent's value, along the last axis."""
        return values if self._same else values.take(self.parents, axis=-1)

    @cached_property
    def _summing(self) -> Any:
        size = len(self.parents)
        columns = np.ones(size), self.parents, np.arange(size + 1)
        return compact(sparse.csc_array(columns, (self._count, size)))


@dataclass(frozen=True, eq=False)
class Block:
    """Terms that are integrated out together, along with the fixed parameters.

    Each term of the `tree` is nested in the next, so its groups can be eliminated all at once and
    leave no fill. The `core` terms join the fixed parameters in one dense matrix.
    """

    tree: list[Term]
    core: list[Term]

    @cached_property
    def nesting(self) -> dict[tuple[Term, Term], Nesting]:
        """For each term of the tree with itself and with each later one."""
        found = {}
        for at, inner in enumerate(self.tree):
            for outer in self.tree[at:]:
                parents = inner.parents(outer)
                assert parents is not None
                found[inner, outer] = Nesting(parents, outer.levels)
        return found

    @cached_property
    def rows(self) -> dict[Term, Nesting]:
        """The rows in the groups of each term of the tree."""
        return {t: Nesting(t.codes, t.levels) for t in self.tree if t.codes is not None}

    @cached_property
    def stages(self) -> list[tuple[Term, slice]]:
        """Each varying coefficient of the tree, with its effects, in the order of elimination."""
        return [
            (term, slice(*ends))
            for term in self.tree
            for ends in pairwise(range(term.first_effect, term.effects.stop + 1, term.levels))
        ]

    @property
    def core_size(self) -> int:
        return sum(term.size for term in self.core)


def whole_block(terms: Sequence[Term]) -> Block:
    """One block of every term, with as few effects as possible in its core."""
    trees = [_tree_from(term, terms) for term in terms if term.codes is not None]
    tree = max(trees, key=lambda tree: sum(term.size for term in tree), default=[])
    return Block(tree, [term for term in terms if term not in tree])


def blocks_of(terms: Sequence[Term]) -> list[Block]:
    """Blocks that cover the terms. Small crossed terms are in every one; large ones are not."""
    if (whole := whole_block(terms)).core_size <= _MOST_CORE:
        return [whole]
    core = [term for term in terms if term.codes is None]
    for term in sorted(terms, key=lambda term: term.size)[:-1]:
        if term not in core and sum(one.size for one in core) + term.size <= _MOST_CORE:
            core.append(term)
    large = sorted((term for term in terms if term not in core), key=lambda term: -term.levels)
    blocks: list[Block] = []
    for term in large:
        if not any(term in block.tree for block in blocks):
            blocks.append(Block(_tree_from(term, large), core))
    return blocks or [whole]


def _tree_from(leaf: Term, terms: Sequence[Term]) -> list[Term]:
    tree = [leaf]
    for term in sorted(terms, key=lambda term: -term.levels):
        if term is not leaf and tree[-1].parents(term) is not None:
            tree.append(term)
    return tree
