import json
import subprocess
import sys

import pytest

import bayeszoo as bz
from bayeszoo.cli import main

MAIN_JOB = ["low ~ lwt", "low ~ lwt + smoke", "low ~ lwt + smoke + ht + C(race)"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(arguments) == status
        printed = capsys.readouterr()
        if status == 2:
            return printed.err
        if "--json" not in arguments:
            return printed.out
        return json.loads(printed.out, parse_constant=pytest.fail)

    return run


def test_the_main_job_prints_one_table_and_a_sentence(run):
    printed = run("compare", "logistic", "birthwt", *MAIN_JOB, "--seed", "1")
    header = next(line for line in printed.splitlines() if "log Z" in line)
    assert {"error", "BF", "prob", "LOO", "WAIC", "DIC", "AIC", "BIC"} <= set(header.split())
    assert "weak evidence" in " ".join(printed.split())


def test_json_holds_what_python_gives(run):
    found = run("compare", "logistic", "birthwt", *MAIN_JOB, "--seed", "1", "--json")
    expected = bz.compare_formulas("logistic", "birthwt", MAIN_JOB, seed=1)
    assert [row["log_z"] for row in found["models"]] == expected.log_z.tolist()


def test_fits_are_saved_questioned_compared_and_used_to_predict(run, tmp_path):
    bz.load_data("birthwt").to_csv("my data.csv", sep=";", index=False)
    run(
        "fit",
        "logistic",
        "my data.csv",
        "low ~ smoke",
        "--prior",
        "beta=normal(0, 1)",
        "--save",
        "a.nc",
    )
    run("fit", "probit", "my data.csv", "low ~ 1", "--save", "b.nc", "--table", "b.csv")
    asked = (
        "--evidence",
        "--loo",
        "--ratios",
        "--ml",
        "--effects",
        "--sensitivity",
        "--hypothesis",
        "smoke > 0",
    )
    shown = run("show", "a.nc", *asked, "--json")
    assert shown["priors"]["beta"] == "normal(0, 1)"
    assert shown["hypothesis"]["smoke > 0"] > 0.95
    assert shown["evidence"]["reliable"]
    assert "Intercept" in (tmp_path / "b.csv").read_text()
    assert (
        len(run("compare", "a.nc", "b.nc", "--influence", "--sensitivity", "--json")["influence"])
        == 10
    )
    assert len(run("predict", "a.nc", "my data.csv", "--json")) == 189


@pytest.mark.parametrize(
    ("command", "key"),
    [
        (
            "independence race_dolls --rows doll --columns child --counts count --sampling columns",
            "log_bf10",
        ),
        ("independence aspirin --sampling all --sensitivity", "sensitivity"),
        ("proportions 72/600 120/750 --names A,B", "log_bf10"),
        ("mcnemar votes", "log_bf10"),
        ("symmetry vision --rows right --columns left --counts count", "log_bf10"),
        ("kappa surveys --seed 1", "summary"),
        ("search logistic birthwt low~lwt+smoke --seed 1", "inclusion"),
        ("fit bradley_terry baseball winner~home+away --home --ranking", "ranking"),
        ("fit loglinear vision count~right+left --draws 500", "summary"),
        ("models ordinal", "source"),
        ("datasets birthwt", "licence"),
        ("new mine", "program"),
        ("check logistic", "ok"),
    ],
)
def test_each_command_prints_text_and_strict_json(run, command, key):
    assert run(*command.split(), "--json")[key] is not None
    assert run(*command.replace("mine", "other").split()).strip()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit logistic birthwt low~lwtt", "Did you mean 'lwt'"),
        ("fit logistic birthwt low~lwt --prior beta", "Cannot read 'beta'"),
        ("fit logistic birthwt low~lwt --save no/such/a.nc", "does not exist"),
        ("fit logistic rows.csv y~x --table rows.csv", "is an input"),
        ("fit logistic empty.csv y~x", "empty"),
        ("compare logistic birthwt low~lwt", "FORMULA FORMULA"),
        ("compare rows.csv empty.csv", "not a fit"),
        ("independence aspirin", "sampling"),
        ("independence hsb2 --rows id --columns ses --sampling rows", "like an identifier"),
    ],
)
def test_a_mistake_exits_2_with_a_message(run, tmp_path, command, message):
    (tmp_path / "rows.csv").write_text("x,y\n1,0\n2,1\n")
    (tmp_path / "empty.csv").touch()
    assert message in run(*command.split(), status=2)


def test_a_programs_prints_stay_out_of_the_json(tmp_path):
    program = tmp_path / "loud.stan"
    program.write_text(
        'transformed data { print("hello"); } parameters { real a; } model { a ~ normal(0, 1); }'
    )
    done = subprocess.run(
        [sys.executable, "-m", "bayeszoo", "fit", program, "--json"],
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout)["summary"][0]["name"] == "a"


def test_saved_fits_may_have_a_tilde_in_their_paths(run):
    names = ["FIT~1.nc", "FIT~2.nc"]
    for name, formula in zip(names, MAIN_JOB, strict=False):
        run("fit", "logistic", "birthwt", formula, "--seed", "1", "--save", name)
    assert [row["model"] for row in run("compare", *names, "--json")["models"]] == names


def test_importing_and_asking_for_help_load_nothing_heavy():
    script = (
        "import sys, bayeszoo.cli as c; c.build_parser(); "
        "print({'numpy', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
