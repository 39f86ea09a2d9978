"""The zoo: each model is a .stan file with a .toml declaration beside it."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayeszoo.engines.cmdstan_sources import has_random_data
from bayeszoo.errors import EngineError, EvidenceError, ModelError, require_choice, suggest
from bayeszoo.stan.source import Program, read_program
from bayeszoo.stan.tokens import tokenize
from bayeszoo.stan.upgrading import without_tuning
from bayeszoo.support.resources import MODELS

if TYPE_CHECKING:
    import pandas as pd

FOLDERS_VARIABLE = "BAYESZOO_MODELS"
INCLUDE_FOLDERS = (MODELS / "include", MODELS)
_OTHER_NAMES = {
    **dict.fromkeys(("binomial", "bernoulli", "logit"), "logistic"),
    **dict.fromkeys(("gaussian", "lm"), "linear"),
    **dict.fromkeys(("polr", "cumulative"), "ordinal"),
    "categorical": "multinomial",
}
_KEYS = {
    **dict.fromkeys(("title", "description", "reference", "inputs", "response"), str),
    **dict.fromkeys(("ratio", "exact", "prior_mass"), str),
    **dict.fromkeys(("example", "data", "coefficients", "predictors", "priors"), dict),
    **dict.fromkeys(("options", "columns", "words"), dict),
    "latent_variance": float,
    "one_mode": bool,  # ignored: the sampler measures this
}
# With the program, these keys decide what a model is.
_DEFINING = ("inputs", "response", "exact", "prior_mass", "data", "options", "columns")


@dataclass(frozen=True)
class Model:
    """A program and its declaration. A bare .stan file has an empty declaration."""

    name: str
    source: str  # includes expanded
    declaration: Mapping[str, Any]
    bundled: bool  # the zoo's own, or a copy that differs only in its name, comments and priors
    origins: tuple[tuple[str, int], ...] = ()  # the file and line of each line of the source

    def locate(self, message: str) -> str:
        """`message` with its line numbers turned into the user's own files and lines."""
        return Program(self.source, self.name, self.origins).locate(message)

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Apply `locate` to the errors that speak of the program."""
        try:
            yield
        except (ModelError, EngineError, EvidenceError) as error:
            error.args = (self.locate(str(error)),)
            raise

    @property
    def exact(self) -> str | None:
        """Its closed form. An edited copy of a zoo model has none, whatever it declares."""
        return self.declaration.get("exact") if self.bundled else None

    def choosing(self, asked: Mapping[str, Any]) -> "Model":
        """The model with what each declared option's choice says laid over its declaration."""
        declaration = dict(self.declaration)
        for name, choices in self.declaration.get("options", {}).items():
            choice = asked.get(name, next(iter(choices)))
            require_choice(name, choice, choices)
            for key, value in choices[choice].items():
                is_table = isinstance(value, dict)
                declaration[key] = declaration.get(key, {}) | value if is_table else value
        return replace(self, declaration=declaration)

    @property
    def title(self) -> str:
        return str(self.declaration.get("title", self.name))


def model_paths() -> dict[str, Path]:
    """Every model that can be asked for by name: the zoo's, and those in the user's folders."""
    paths = dict(_bundled_paths())
    for folder in filter(None, os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep)):
        if not Path(folder).expanduser().is_dir():
            raise ModelError(f"{FOLDERS_VARIABLE} names {folder}, which is not a folder.")
        for path in sorted(Path(folder).expanduser().glob("*.stan")):
            if path.stem in paths and not path.samefile(paths[path.stem]):
                raise ModelError(f"{path} has the same name as {paths[path.stem]}. Rename it.")
            paths[path.stem] = path
    return paths


def locate(model: str | os.PathLike[str]) -> Path:
    """The .stan file of a model, given by name or by path."""
    if not isinstance(model, str | os.PathLike):
        raise ModelError("The model comes first: a name such as 'logistic', or a .stan file.")
    text = os.fspath(model)
    if text.endswith(".stan"):
        return Path(text).expanduser()
    paths = model_paths()
    name = text if text in paths else text.lower().replace("-", "_")
    if name in paths:
        return paths[name]
    if "~" in text:
        advice = "The order is model, data, formula."
    elif name in _OTHER_NAMES:
        advice = f"Here it is called {_OTHER_NAMES[name]!r}."
    elif text.isidentifier() and Path(f"{text}.stan").is_file():
        advice = f"Write {text}.stan, or put its folder in {FOLDERS_VARIABLE}."
    else:
        advice = suggest(name, paths, 30)
    raise ModelError(f"Unknown model {text!r}. {advice}")


def load_model(model: str | os.PathLike[str]) -> Model:
    path = locate(model)
    if path.parent == MODELS:
        return _load_bundled(path)
    own = _load(path, bundled=False)
    if not own.declaration:
        return own
    if has_random_data(own.source):
        raise ModelError(
            f"{path} draws random numbers in its transformed data, but a declared model is rebuilt "
            "for each batch of rows, and each would see other numbers. Draw them in Python and "
            "pass them as a column."
        )
    own = replace(own, source=without_tuning(own.source))
    zoo = map(_load_bundled, _bundled_paths().values())
    return replace(own, bundled=any(_is_copy(own, original) for original in zoo))


def _is_copy(model: Model, original: Model) -> bool:
    if any(model.declaration.get(key) != original.declaration.get(key) for key in _DEFINING):
        return False
    ours, theirs = ([token.text for token in tokenize(one.source)] for one in (model, original))
    return ours == theirs


def models() -> "pd.DataFrame":
    """The models that `fit` knows by name."""
    import pandas as pd

    found = {name: read_declaration(path) for name, path in model_paths().items()}
    columns = {
        key: [entry.get(key, "") for entry in found.values()] for key in ("title", "description")
    }
    return pd.DataFrame(columns, index=pd.Index(list(found), name="model"))


def read_declaration(program: Path) -> dict[str, Any]:
    path = program.with_suffix(".toml")
    if not path.is_file():
        return {}
    try:
        declaration = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ModelError(f"{path} is not valid TOML: {error}") from None
    for key, value in declaration.items():
        if key not in _KEYS:
            raise ModelError(f"{path} has an unknown key {key!r}. {suggest(key, _KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise ModelError(f"{key} in {path} must be a {_KEYS[key].__name__}, not {value!r}.")
    if "inputs" not in declaration:
        raise ModelError(f'{path} must say what data it takes, such as inputs = "regression".')
    for name, entry in declaration.get("priors", {}).items():
        if not isinstance(entry, dict) or "default" not in entry:
            raise ModelError(f'In {path}, write {name} = {{ default = "normal(0, 1)" }}.')
    return declaration


def _load(path: Path, bundled: bool) -> Model:
    program = read_program(path, INCLUDE_FOLDERS)
    return Model(path.stem, program.text, read_declaration(path), bundled, program.origins)


@cache
def _load_bundled(path: Path) -> Model:
    return _load(path, bundled=True)


@cache
def _bundled_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(MODELS.glob("*.stan"))}
