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


@pytest.mark.parametrize(
    ("name", "fix"),
    [("ordered", "lgamma"), ("missing_jacobian", "Jacobian"), ("dependent_bounds", "T[low, ]")],
)
def test_data_turn_a_doubt_into_a_certainty(name, fix):
    (doubt,), (certainty,) = on_evidence(name), on_evidence(name, DATA)
    assert (doubt.certain, certainty.certain) == (False, True)
    assert fix in doubt.fix
    assert fix in certainty.fix


def test_data_clear_a_doubt():
    assert len(on_evidence("jacobian")) == 1
    assert on_evidence("jacobian", DATA) == []


def test_a_program_that_cannot_run_has_one_finding():
    (syntax,) = review(Program("data { int N; }\nmodel {\n x ~ normal(0, 1); }", "my"))
    assert (syntax.blocks, syntax.file, syntax.line) == ("fitting", "my.stan", 3)
    (shape,) = review(read_program(FOLDER / "half_cauchy.stan"), DATA | {"N": 5})
    assert "'y' has shape [6]" in shape.problem
