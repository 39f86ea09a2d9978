"""Reasons why a program's density may not integrate to one."""

from bayeszoo.errors import EvidenceError

OVERRIDE = "If the program is normalised as it stands, use evidence(assume_normalised=True)."


class NormalisationError(EvidenceError):
    """A refusal whose line, cause and fix can be reported apart."""

    def __init__(self, line: int, problem: str, fix: str) -> None:
        super().__init__(f"No evidence, because of line {line}: {problem} {fix} {OVERRIDE}")
        self.line, self.problem, self.fix = line, problem, fix

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.line, self.problem, self.fix), {"args": self.args}
