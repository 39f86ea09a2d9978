"""Bringing a regression program of saved-fit format 1 up to the data that programs now receive."""

from bayeszoo.stan.declarations import declarations, declared
from bayeszoo.stan.source import append_to_block
from bayeszoo.stan.statements import statements
from bayeszoo.stan.tokens import edited, replacing, tokenize

RENAMED = {
    **{name: "group_sd" + name.removeprefix("spread") for name in ("spread", "spread_prior")},
    **{"partial": "partial_cor", "partial_prior": "partial_cor_prior"},
    **{"standard_effect": "z", "z": "z_value"},
}
# Data that tuned the sampler's coordinates. At zero, the program is in the plain non-centred form.
TUNING = {
    "H": "int H = 0; for (term in 1:G) H += levels[term] * width[term] * width[term];",
    "information": "vector[H] information = rep_vector(0, H);",
    "pull": "vector[U] pull = rep_vector(0, U);",
    "coupling": "matrix[U, P] coupling = rep_matrix(0, U, P);",
    "widening": "matrix[P, Q] widening = rep_matrix(0, P, Q);",
    "usual_spread": "vector[Q] usual_spread = rep_vector(0, Q);",
    "pivot": "vector[P] pivot = rep_vector(0, P);",
}


def is_tuned(source: str) -> bool:
    """Whether the program reads the tuning data of format 1."""
    return TUNING.keys() <= {one.name for one in declared(source, "data")}


def without_tuning(source: str) -> str:
    """The same model, in plain coordinates and under today's names. Every line keeps its place."""
    if not is_tuned(source):
        return source
    tuning = [
        statement
        for statement in statements(source, "data")
        if any(one.name in TUNING for one in declarations(statement))
    ]
    source = edited(source, [replacing(statement.tokens, "") for statement in tuning])
    source = append_to_block(source, "transformed data", " ".join(TUNING.values()))
    names = (token for token in tokenize(source) if token.text in RENAMED)
    return edited(source, [replacing([token], RENAMED[token.text]) for token in names])
