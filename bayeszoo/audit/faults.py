"""Reasons why a program's evidence cannot be given, or cannot be relied on."""

from bayeszoo.errors import EvidenceError

OVERRIDE = "If the program is normalised as it stands, pass assume_normalised=True."


class NormalisationError(EvidenceError):
    """A refusal whose line, cause and fix can be reported apart."""

    def __init__(self, line: int, problem: str, fix: str) -> None:
        super().__init__(f"No evidence, because of line {line}: {problem} {fix} {OVERRIDE}")
        self.line, self.problem, self.fix = line, problem, fix

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.line, self.problem, self.fix), {"args": self.args}


class OutOfTimeError(EvidenceError):
    """The checks have used the time that they are allowed."""


def unverified(line: int, problem: str, fix: str) -> str:
    """The note under an evidence that is given, but not as reliable."""
    return f"Not verified, because of line {line}: {problem} {fix}"
