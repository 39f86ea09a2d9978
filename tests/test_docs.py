"""The manual's examples run, its links lead somewhere, and it leaves nothing out."""

import os
import re
import shlex
from pathlib import Path
from unittest import mock

import pytest

import bayeszoo as bz
from bayeszoo.cli import arguments, main
from bayeszoo.formulas.expressions import FUNCTIONS
from bayeszoo.priors.distributions import FAMILIES

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, *MANUAL]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """Each block that must run: its language, the number of lines above it, and its text."""
    text = read(page)
    return [
        (block[1], text.count("\n", 0, block.start(2)), block[2])
        for block in FENCE.finditer(text)
        if block[1] in ("python", "console")
    ]


def prose(page):
    return FENCE.sub("", read(page))


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unnamed(names, *pages):
    """The names that begin no code span on these pages."""
    spans = set(re.findall(r"(?<![^\s(\[])`(\w+(?:-\w+)*)", "\n".join(map(prose, pages))))
    return set(names) - spans


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    with mock.patch.dict(os.environ):
        for language, above, text in examples(page):
            if language == "python":
                # Padded so that a traceback gives the line in the page.
                exec(compile("\n" * above + text, page, "exec"), names)
                continue
            for line in re.findall(r"^\$ (.*)", text, re.MULTILINE):
                program, *words = shlex.split(line, comments=True)
                assert program == "bayeszoo", f"Fence this as sh: {line}"
                assert main(words) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(MANUAL) <= {ROOT / path for path, _ in links(README)}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("choosing.md", [path.stem for path in ROOT.glob("models/*.stan")]),
        ("command-line.md", arguments._COMMANDS),
        ("formulas.md", FUNCTIONS),
        ("priors.md", FAMILIES),
        ("data.md", bz.list_datasets().index),
    ],
    ids=["models", "commands", "functions", "distributions", "datasets"],
)
def test_the_manual_names_everything(page, names):
    assert len(names)
    assert not unnamed(names, ROOT / "docs" / page)


def test_the_readme_first_command_runs(capfd):
    (line,) = re.findall(r"^python3 .*/bayeszoo (.*)", read(README), re.MULTILINE)
    assert main(shlex.split(line)) == 0
    assert "Model comparison" in capfd.readouterr().out


def test_ci_runs_the_readme_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*", read(README), re.MULTILINE)
    assert command in read(ROOT / ".ci/run").splitlines()
