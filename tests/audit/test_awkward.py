"""No program that was written to fool the checks gets a wrong evidence marked reliable."""

import re

import pytest
from awkward_programs import BRMS, DATA, IMPROPER, RATE, SOUND, UNSOUND, Case, M

import bayeszoo as bz
from bayeszoo.errors import EvidenceError

pytestmark = pytest.mark.filterwarnings("ignore::bayeszoo.errors.BayesZooWarning")
CASES = SOUND | UNSOUND
ALONE = [
    *BRMS,
    "bound_set_by_the_data",
    "intrinsic_autoregression",
    "soft_wall_far_from_the_posterior",
]
# To save compilations, CmdStan runs the programs with one parameter as the branches of two.
BRANCHES = {
    parameter: [
        name
        for name, case in CASES.items()
        if case.parameters == parameter and not case.transformed and name not in ALONE
    ]
    for parameter in (M, RATE)
}


@pytest.fixture(autouse=True)
def _loops_are_vectorised_again(monkeypatch):
    monkeypatch.setenv("STANLI_NO_REROLL", "")
    monkeypatch.delenv("STANLI_NO_REROLL")


def evidence_of(case, folder, source=None, data=DATA, engine="embedded"):
    path = folder / "awkward.stan"
    path.write_text(source or case.source)
    return bz.fit(path, data, seed=1, engine=engine, **case.options).evidence()


def assert_as_expected(case, found):
    assert found.reliable == bool(case.truth), found
    if case.truth:
        assert found.mcse < 0.02
        assert found.log_z == pytest.approx(case.truth(), abs=4 * found.mcse + 1e-3)
    else:
        assert re.search(case.cause, " ".join(found.notes)), found


@pytest.mark.parametrize("name", CASES)
def test_the_evidence_is_right_or_is_doubted_for_the_true_cause(name, tmp_path):
    assert_as_expected(CASES[name], evidence_of(CASES[name], tmp_path))


@pytest.mark.parametrize("name", IMPROPER)
def test_an_improper_prior_is_refused_by_name(name, tmp_path):
    with pytest.raises(EvidenceError, match=IMPROPER[name].cause):
        evidence_of(IMPROPER[name], tmp_path)


def as_branch(name):
    """One program for all the cases with this one's parameter, and the data that pick this one."""
    names = BRANCHES[CASES[name].parameters]
    cases = [CASES[one] for one in names]
    whole = Case(
        cases[0].parameters,
        " ".join(f"if (branch == {at}) {{ {case.model} }}" for at, case in enumerate(cases)),
        functions=" ".join(case.functions for case in cases),
        derived=" ".join(case.derived for case in cases),
    )
    return whole.source.replace("data {", "data { int branch;", 1), DATA | {
        "branch": names.index(name)
    }


@pytest.mark.cmdstan
@pytest.mark.parametrize("name", [*BRANCHES[M], *BRANCHES[RATE], *ALONE])
def test_cmdstan_gives_the_same_answer(name, tmp_path):
    program = () if name in ALONE else as_branch(name)
    assert_as_expected(CASES[name], evidence_of(CASES[name], tmp_path, *program, engine="cmdstan"))


def test_the_draws_are_of_the_loop_as_written(tmp_path):
    """Each of six observations meets six means m * x, so m is normal with a known precision."""
    path = tmp_path / "loop.stan"
    path.write_text(UNSOUND["scalar_against_a_vector"].source)
    precision = 1 / 4 + 6 * (DATA["x"] ** 2).sum()
    found = bz.fit(path, DATA, seed=1, engine="embedded").summary().loc["m"]
    assert found["mean"] == pytest.approx(DATA["y"].sum() * DATA["x"].sum() / precision, abs=0.02)
    assert found["sd"] == pytest.approx(precision**-0.5, rel=0.06)


@pytest.mark.cmdstan
def test_a_function_that_only_cmdstan_has_is_verified(tmp_path):
    model = """m ~ normal(0, 2); matrix[2, N] emitted;
        for (n in 1:N) emitted[:, n] = [normal_lpdf(y[n] | -m, 1), normal_lpdf(y[n] | m, 1)]';
        target += hmm_marginal(emitted, [[0.8, 0.2], [0.3, 0.7]], [0.5, 0.5]');"""
    case = Case(M, model, SOUND["hidden_markov"].truth)
    assert_as_expected(case, evidence_of(case, tmp_path, engine="auto"))
