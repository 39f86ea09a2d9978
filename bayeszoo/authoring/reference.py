"""One model's entry, as `bayeszoo models NAME` prints it."""

import os
from dataclasses import dataclass
from typing import Any

from bayeszoo.display import Result, Section
from bayeszoo.fits.fitting import prepare
from bayeszoo.problems.catalog import Model, load_model, locate
from bayeszoo.problems.shapes import inputs_for


@dataclass(frozen=True, repr=False)
class ModelEntry(Result):
    model: Model
    path: str

    def to_dict(self) -> dict[str, Any]:
        declaration, example = self.model.declaration, self.model.declaration.get("example")
        return {
            "name": self.model.name,
            **{key: declaration.get(key) for key in ("title", "description", "reference")},
            "options": inputs_for(self.model).options(self.model) if declaration else (),
            "example": example,
            "priors": prepare(self.model, **example).priors if example else {},
            "path": self.path,
            "source": self.model.source,
        }

    def paragraph(self) -> str:
        return str(self.model.declaration.get("description", ""))

    def sections(self) -> list[Section]:
        entry = self.to_dict()
        about = {"Reference": entry["reference"], "Options": ", ".join(entry["options"])}
        lines = [f"{key}: {text}" for key, text in (about | {"Program": self.path}).items() if text]
        sections = [Section(self.model.title, text=[self.paragraph(), *lines])]
        if entry["example"]:
            arguments = ", ".join(f"{key}={value!r}" for key, value in entry["example"].items())
            priors = [f"{name} ~ {text}" for name, text in entry["priors"].items()]
            sections.append(Section("Example", text=[f"bz.fit({entry['name']!r}, {arguments})"]))
            sections.append(Section("Priors in the example", text=priors))
        return sections


def describe_model(model: str | os.PathLike[str]) -> ModelEntry:
    """What a model is for, its options, an example with its priors, and where its program is."""
    return ModelEntry(load_model(model), str(locate(model)))
