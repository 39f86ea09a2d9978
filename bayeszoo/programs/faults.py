"""Reasons why a program's density may not integrate to one."""

from bayeszoo.errors import EvidenceError

OVERRIDE = "If the program is normalised as it stands, use evidence(assume_normalised=True)."


class NormalisationError(EvidenceError):
    """A refusal whose line, cause and fix can be reported apart."""

    def __init__(self, line: int, problem: str, fix: str) -> None:
        super().__init__(line, problem, fix)
        self.line, self.problem, self.fix = line, problem, fix

    def __str__(self) -> str:
        return f"No evidence, because of line {self.line}: {self.problem} {self.fix} {OVERRIDE}"
