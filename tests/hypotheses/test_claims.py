import numpy as np
import pandas as pd
import pytest

from bayeszoo.errors import BayesZooError
from bayeszoo.fits.hypotheses.claims import parse, probability
from bayeszoo.fits.hypotheses.soundness import consistent

NAMES = ["a", "b", "c", "sd(1 | site)", "log(x)", "no: a", "cutpoints[low|high]", "a:b[x y]"]
DRAWS = pd.DataFrame(np.random.default_rng(1).normal(size=(500, len(NAMES))), columns=NAMES)
A, B, C, SD, LOG, NO, CUT, BOTH = DRAWS.to_numpy().T


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("a > b > c", (A > B) & (B > C)),
        ("a > 0 or b > 0 and c > 0", (A > 0) | ((B > 0) & (C > 0))),
        ("(a > 0 | b > 0) & c > 0", ((A > 0) | (B > 0)) & (C > 0)),
        ("(a, b) > (c, 0)", np.minimum(A, B) > np.maximum(C, 0)),
        ("(a + b) / 2 - 3 * c <= -a^2", (A + B) / 2 - 3 * C <= -(A**2)),
        ("a - b - c > 2^-1 / 4 / 2", A - B - C > 1 / 16),
        ("abs(a) > abs(b - 1)", abs(A) > abs(B - 1)),
        ("0.2 < abs(a) < 1", (abs(A) > 0.2) & (abs(A) < 1)),
        ("1 - abs(abs(a) - 1) > b", 1 - abs(abs(A) - 1) > B),
        ("sd(1 | site) > log(x) or no: a < a", (SD > LOG) | (NO < A)),
        ("`cutpoints[low|high]` ≥ a:b[x y]", CUT >= BOTH),
    ],
)
def test_statements_mean_what_they_say(text, truth):
    assert probability(DRAWS, text) == truth.mean()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os') > 0", "cannot call"),
        ("a.real > 0", "no parameter"),
        ("sd(1|site) > 0", r"Did you mean 'sd\(1 \| site\)'"),
        ("a >", "at its end"),
        ("a b > 0", "at 'b'"),
        ("(a > 0) > 0", "Each side"),
        ("1 > 0", "names no parameter"),
        ("(" * 500 + "a" + ")" * 500 + " > 0", "may nest"),
        (" and ".join(["(a > 0 or b > 0)"] * 30), "more than 64 cases"),
        ("abs(a) = 1", "two solutions"),
        ("a = 0 or b = 0", "its own hypothesis"),
        ("a > b > c > a", "contradictory"),
        ("a = 0 and a = 1", "contradictory"),
        ("a = b and a > b", "contradictory"),
        ("a > a", "contradictory"),
        ("abs(a) < -1", "contradictory"),
        ("a = b = c and a = c", "redundant: a = c"),
        ("a > b > c and a > c", "redundant: a > c"),
        ("a = 1 and a > 0", "redundant: a > 0"),
    ],
)
def test_faulty_statements_are_explained(text, message):
    with pytest.raises(BayesZooError, match=message):
        consistent(parse(text, NAMES))


@pytest.mark.parametrize(
    "text", ["abs(a) < 1e-10", "1e6 < a < 1e6 + 1", "(a, b) > (c, 0)", "a * b > 1 and a < 1"]
)
def test_tight_and_tangled_statements_are_accepted(text):
    assert len(consistent(parse(text, NAMES)).alternatives) == 1
