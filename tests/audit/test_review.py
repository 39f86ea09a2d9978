from pathlib import Path

import pytest

from bayeszoo.audit.review import review
from bayeszoo.stan.source import Program, read_program

FOLDER = Path(__file__).parent / "stan"
DATA = {"N": 6, "y": [0.3, 1.2, -0.4, 2.1, 0.9, 1.6]}


def on_evidence(name, data=None):
    found = review(read_program(FOLDER / f"{name}.stan"), data)
    return [finding for finding in found if finding.blocks == "evidence"]


@pytest.mark.parametrize("data", [None, DATA])
def test_a_complete_program_has_no_findings(data):
    assert review(read_program(FOLDER / "half_cauchy.stan"), data) == []


def test_each_obstacle_has_a_file_a_line_and_a_fix():
    evidence, loo, prediction = review(read_program(FOLDER / "no_prior.stan"))
    assert (Path(evidence.file).name, evidence.line) == ("no_prior.stan", 7)
    assert "blocks evidence): sigma has no prior" in str(evidence)
    assert (loo.blocks, prediction.blocks) == ("loo", "prediction")
    assert "log_lik" in loo.fix
    assert "y_rep" in prediction.fix


def test_a_likelihood_by_hand_is_in_doubt_until_there_are_data():
    (doubt,) = on_evidence("mixture")
    assert "may block evidence" in str(doubt)
    assert on_evidence("mixture", DATA) == []


def test_a_program_that_cannot_run_has_one_finding():
    (syntax,) = review(Program("data { int N; }\nmodel {\n x ~ normal(0, 1); }", "my"))
    assert (syntax.blocks, syntax.file, syntax.line) == ("fitting", "my.stan", 3)
    (shape,) = review(read_program(FOLDER / "half_cauchy.stan"), DATA | {"N": 5})
    assert "'y' has shape [6]" in shape.problem
