"""Bayes' rule over three dice, after rolling an A."""

from fractions import Fraction
from typing import Any

import bayeszoo as bz

ROLLS_AN_A = {"PASCAL": 2 / 6, "PASTEL": 1 / 6, "CASTLE": 1 / 6}


def run(seed: int = 1) -> dict[str, Any]:
    found = {}
    for text in ("1/3", "1/2", "1/6", "2/3"):
        p = float(Fraction(text))
        die = bz.bayes_rule({"PASCAL": p, "PASTEL": (1 - p) / 2, "CASTLE": (1 - p) / 2}, ROLLS_AN_A)
        found[f"posterior for prior {text}"] = die.posterior["PASCAL"]
    return found
