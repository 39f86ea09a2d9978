"""Stan code cut from a user's program: some of its terms, and only the statements they need.

In added code, @ stands for a prefix that the program does not use.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from bayeszoo.audit.flow import RUN_BLOCKS, Flow, Site, assignments
from bayeszoo.audit.terms import Target, Term
from bayeszoo.stan.constants import density_suffix
from bayeszoo.stan.declarations import Declaration, declarations
from bayeszoo.stan.densities import spell_call
from bayeszoo.stan.statements import Statement, statements
from bayeszoo.stan.tokens import closing, find, names_in, spell, text_at, tokenize, unused_prefix

_NESTED = """vector @flat(array[] TYPE x) {
  int k = size(x) ? num_elements(x[1]) : 0;
  vector[size(x) * k] result;
  for (i in 1:size(x)) result[(i - 1) * k + 1:i * k] = @flat(x[i]);
  return result;
}"""
_HELPERS = {
    # The elements of any variable, row by row.
    "@flat": """vector @flat(real x) { return rep_vector(x, 1); }
        vector @flat(vector x) { return x; }
        vector @flat(row_vector x) { return x'; }
        vector @flat(matrix x) { return to_vector(x'); }
        vector @flat(array[] real x) { return to_vector(x); }
        vector @flat(array[,] real x) { return to_vector(to_array_1d(x)); }"""
    + "".join(_NESTED.replace("TYPE", kind) for kind in ("vector", "row_vector", "matrix")),
    # An argument for each of k elements; if it does not pair off with them, a digest of it.
    "@along": """vector @along(vector x, int k, int pairs) {
        if (pairs && rows(x) == k) return x;
        return rep_vector(rows(x) == 1 ? x[1] : dot_product(x, sqrt(cumulative_sum(
            rep_vector(1, rows(x))))), k); }""",
    "@at": "int @at(int x, int i) { return x; } real @at(real x, int i) { return x; }"
    "int @at(array[] int x, int i) { return x[i]; } real @at(vector x, int i) { return x[i]; }"
    "real @at(array[] real x, int i) { return x[i]; }"
    "real @at(row_vector x, int i) { return x[i]; }",
}
# Stand-ins for the built-in functions that the embedded engine cannot run in a lone call.
_HELPERS |= {
    "@log_mix": """real @log_mix(real p, real a, real b) {
        if (p < 0 || p > 1) reject("log_mix: the weight is ", p);
        return log_sum_exp(log(p) + a, log1m(p) + b); }
        real @log_mix(vector p, vector a) { return log_sum_exp(log(p) + a); }
        real @log_mix(vector p, array[] real a) { return log_sum_exp(log(p) + to_vector(a)); }""",
    "@hmm_marginal": """real @hmm_marginal(matrix emitted, matrix moves, vector first) {
        vector[rows(first)] forward = log(first) + emitted[:, 1];
        for (n in 2:cols(emitted)) {
          real top = max(forward);
          forward = top + log(moves' * exp(forward - top)) + emitted[:, n];
        }
        return log_sum_exp(forward); }""",
}
_STOOD_IN = re.compile(r"\b(?=(?:log_mix|hmm_marginal) ?\()")
_CONTAINERS = {0: "real", 1: "vector", 2: "matrix"}


def free_type(variable: Declaration, sizes: Iterable[object] | None = None) -> str:
    """A variable's type without its constraints, and optionally with other sizes."""
    texts, arrays = list(map(str, variable.sizes if sizes is None else sizes)), variable.array_sizes
    plain = variable.base in ("int", "row_vector") or variable.base.startswith("complex")
    base = variable.base if plain else _CONTAINERS[len(variable.base_sizes)]
    outer = f"array[{','.join(texts[: len(arrays)])}] " if arrays else ""
    inner = f"[{','.join(texts[len(arrays) :])}]" if variable.base_sizes and all(texts) else ""
    return variable.full_type if variable.base == "tuple" else outer + base + inner


def adding(flow: Flow, term: Term, total: str) -> str:
    """Code that adds a term, with all its constants, to `total`."""
    density = term.density
    if density is None or find(term.tokens, "~") == len(term.tokens):
        is_number = density and not term.factor
        value = spell(term.tokens)
        return f"{total} += {value if is_number else f'sum(@flat({value}))'};"
    suffix = density_suffix(flow.source, density.distribution)
    code = f"{total} += {density.call(f'l{suffix}')};"
    lower, upper = density.truncation or (None, None)
    if not (lower or upper):
        return code
    parts = [spell(density.variate), *map(spell, density.arguments)]
    variate, *arguments = (f"@at({part}, @i)" for part in parts)

    def tail(name: str, limit: object) -> str:
        return spell_call(f"{density.distribution}_{name}", str(limit), *arguments)

    below = f"{lower} - 1" if suffix == "pmf" else lower
    mass = tail("lccdf", below) if lower else tail("lcdf", upper)
    if lower and upper:
        mass = f"log_diff_exp({tail('lcdf', upper)}, {tail('lcdf', below)})"
    outside = [f"{variate} {sign} ({end})" for sign, end in (("<", lower), (">", upper)) if end]
    sizes = ", ".join(f"rows(@flat({part}))" for part in parts)
    return (
        f"{code} if (rows(@flat({parts[0]})) > 0) for (@i in 1:max({{{sizes}}})) "
        f"{total} += {' || '.join(outside)} ? negative_infinity() : -{mass};"
    )


def guard(site: Site) -> str | None:
    """For a statement that is there to reject points, the checks that its declaration implies."""
    tokens = site.statement.tokens
    is_call = text_at(tokens, 1) == "(" and closing(tokens, 1) == len(tokens) - 2
    if is_call and tokens[0].text != "print":
        return ""
    checks = []
    for one in declarations(site.statement) if site.block == "transformed parameters" else ():
        flat = f"@flat({one.name})"
        lower = "0" if one.base in ("simplex", "positive_ordered") else one.lower
        gaps = [f"{flat} - @along(@flat({lower}), rows({flat}), 1)"] if lower else []
        gaps += [f"@along(@flat({one.upper}), rows({flat}), 1) - {flat}"] if one.upper else []
        if one.base.endswith("ordered") and not one.array_sizes:
            gaps.append(f"{flat}[2:] - {flat}[:rows({flat}) - 1]")
        message = f'"the constraint on {one.name} is broken by "'
        checks += [f"if (!(min({gap}) >= 0)) reject({message}, min({gap}));" for gap in gaps]
        if one.base in ("cov_matrix", "corr_matrix") and not one.array_sizes:
            checks.append(f'if (is_nan(sum(cholesky_decompose({one.name})))) reject("nan");')
    return " ".join(checks) or None


def body(
    target: Target,
    code: Mapping[Term, str],
    ending: str = "",
    guards: Collection[Site] = (),
    rerun: Collection[str] = (),
) -> tuple[str, set[str]]:
    """The statements that run `code` in the place of terms, and the variables that they read.

    Transformed data are read as they are, except for those to `rerun`.
    """
    flow = target.flow
    written = {site.statement: _unconstrained(site) for site in flow.sites}
    added: dict[Statement, str] = defaultdict(str)
    for term, text in code.items():
        added[term.site.statement] += f" {text}"
    written |= {statement: f"{{{text} }}" for statement, text in added.items()}
    ending += " ".join(guard(site) or "" for site in guards)
    inputs = flow.variables.keys() - set(rerun)
    unused = {term.site.statement for term in target.terms} | target.totals
    kept, needed = {*added, *(site.statement for site in guards)}, _names(ending)
    done: set[Statement] = set()
    loops: set[Statement] = set()
    count = -1
    while count < len(done):
        count = len(done)
        # Later statements need earlier ones, so going backwards settles in few passes.
        for site in reversed(flow.sites):
            statement = site.statement
            sets = {name for name, _, _ in assignments(statement)} - inputs
            leaves = statement.tokens[0].text in ("break", "continue") and site.parents[0] in loops
            wanted = statement in kept or leaves or (sets & needed and statement not in unused)
            if wanted and statement not in done:
                done.add(statement)
                loops.update(site.parents[:1])
                needed |= _names(written[statement])
                needed |= names_in(token for parent in site.parents for token in parent.head)
    parts = [
        _rendered(one, lambda simple: written[simple] if simple in done else "")
        for block in RUN_BLOCKS
        for one in statements(flow.source, block)
    ]
    return " ".join([*parts, ending]), needed & inputs


def finished(flow: Flow, code: str) -> tuple[str, str]:
    """The definitions of the functions that some code calls, and the code with its prefix."""
    own = " ".join(spell(one.tokens) for one in flow.functions_called(_names(code)))
    own, code = (_STOOD_IN.sub("@", text) for text in (own, code))
    helpers = [text for name, text in _HELPERS.items() if name in own + code]
    prefix = unused_prefix(flow.source)
    return " ".join([*helpers, own]).replace("@", prefix), code.replace("@", prefix)


def _names(code: str) -> set[str]:
    """The user's names in some code. Those after an @ are not the user's."""
    tokens = tokenize(code)
    return names_in(token for at, token in enumerate(tokens) if text_at(tokens, at - 1) != "@")


def _unconstrained(site: Site) -> str:
    """A statement as it can stand in a function."""
    return " ".join(
        f"{free_type(one)} {one.name}{' = ' if one.value else ''}{spell(one.value)};"
        for one in declarations(site.statement)
    ) or spell(site.statement.tokens)


def _rendered(statement: Statement, written: Callable[[Statement], str]) -> str:
    """A statement as source, or nothing if none of its parts is left."""
    if statement.kind == "simple":
        return written(statement)
    parts = [_rendered(part, written) for part in statement.body]
    if not any(parts):
        return ""
    if statement.kind in ("block", "profile"):
        return f"{{ {' '.join(parts)} }}"
    branches = " else ".join(f"{{ {part} }}" for part in parts)
    return f"{statement.kind} ({spell(statement.head)}) {branches}"
