"""The two forms of a program that the CmdStan engine runs."""

from bayeszoo.stan.declarations import declarations
from bayeszoo.stan.source import append_to_block, block_body, without_blocks
from bayeszoo.stan.statements import function_name, statements
from bayeszoo.stan.tokens import edited, names_in, replacing, spell

# CmdStan's methods refuse a program without parameters, so data can switch on a spare one.
SPARE, SPARE_SIZE = "bayeszoo_spare", "bayeszoo_spare_size"
# After an error in the generated quantities CmdStan writes them all as NaN, and goes on.
FINISHED = "bayeszoo_finished"
# Its generate_quantities method leaves out the transformed parameters.
COPY_PREFIX = "bayeszoo_copy_"


def for_cmdstan(source: str) -> str:
    """`source` with those three additions. Every line stays where it was."""
    outputs = []
    for statement in statements(source, "transformed parameters"):
        names = [one.name for one in declarations(statement)]
        for name in names:
            kind = statement.tokens[: [token.text for token in statement.tokens].index(names[0])]
            outputs.append(f"{spell(kind)} {COPY_PREFIX}{name} = {name};")
    outputs.append(f"real {FINISHED} = 1;")
    source = append_to_block(source, "data", f"int {SPARE_SIZE};")
    source = append_to_block(source, "parameters", f"vector[{SPARE_SIZE}] {SPARE};")
    return append_to_block(source, "generated quantities", " ".join(outputs))


def has_random_data(source: str) -> bool:
    """Whether the transformed data depend on the seed."""
    return any(name.endswith("_rng") for name in names_in(block_body(source, "transformed data")))


def transforms_only(source: str) -> str:
    """The parameters, with just the transformed data and functions that they and the data need."""
    source = without_blocks(source, "transformed parameters", "model", "generated quantities")
    needed = names_in(block_body(source, "parameters"))
    prepared = statements(source, "transformed data")
    variables = {one.name for statement in prepared for one in declarations(statement)}
    unused = []
    for statement in reversed(prepared):
        mentioned = names_in(statement.tokens)
        may_set = {one.name for one in declarations(statement)} or mentioned & variables
        if may_set & needed:
            needed |= mentioned
        else:
            unused.append(statement)
    needed |= names_in(block_body(source, "data"))
    uncalled = list(statements(source, "functions"))
    while called := [one for one in uncalled if function_name(one) in needed]:
        needed |= names_in(token for one in called for token in one.tokens)
        uncalled = [one for one in uncalled if one not in called]
    return edited(source, [replacing(one.tokens, "") for one in (*unused, *uncalled)])
