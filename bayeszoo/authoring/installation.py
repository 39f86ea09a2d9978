"""`bayeszoo doctor`: what is installed, whether it works, and how to get the rest."""

import math
import platform
import re
import sys
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from bayeszoo.display import Result, Section
from bayeszoo.engines import bind, toolchain

_TRIAL = """
data { int n; int k; }
parameters { real<lower=0, upper=1> p; }
model { target += binomial_lpmf(k | n, p); }
"""
_EXTRAS = {
    "excel": ("openpyxl", "Excel files"),
    "parquet": ("pyarrow", "Parquet files"),
    "spss": ("pyreadstat", "SPSS files"),
    "dask": ("distributed", "Dask clusters"),
}


@dataclass(frozen=True)
class Check:
    """One thing examined. Its status is "ok", "absent" (and optional) or "broken"."""

    name: str
    status: str
    detail: str
    advice: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """The state of this installation."""

    checks: tuple[Check, ...]
    packages: dict[str, str | None]

    @property
    def healthy(self) -> bool:
        """Whether nothing is broken. Optional parts may be absent."""
        return all(check.status != "broken" for check in self.checks)

    def sections(self) -> list[Section]:
        rows = [f"{check.name}: {check.status}. {check.detail}" for check in self.checks]
        versions = pd.DataFrame({"version": pd.Series(self.packages).fillna("missing")})
        return [
            Section("bayeszoo doctor", text=rows),
            Section("Packages", versions),
            *(Section(check.name, text=check.advice) for check in self.checks if check.advice),
            Section(text=[self.paragraph()]),
        ]

    def to_dict(self) -> dict[str, Any]:
        return {"healthy": self.healthy, **asdict(self)}

    def paragraph(self) -> str:
        broken = [check.name for check in self.checks if check.status == "broken"]
        if broken:
            return f"These need attention: {', '.join(broken)}."
        return "bayeszoo is ready to use. Anything marked absent is optional."


def doctor() -> Diagnosis:
    """Examine Python, the packages, both engines, the cache and the optional extras."""
    python = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    checks = (
        Check("Python", "ok", f"{python}, {sys.executable}"),
        _embedded_engine(),
        *_cmdstan(),
        _cache(),
        *(_extra(name, *about) for name, about in _EXTRAS.items()),
    )
    return Diagnosis(checks, {name: _version(name) for name in _required_packages()})


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _required_packages() -> list[str]:
    requirements = metadata.requires("bayeszoo") if _version("bayeszoo") else None
    names = [re.split(r"[^\w.-]", line)[0] for line in requirements or () if "extra ==" not in line]
    return ["bayeszoo", *dict.fromkeys(names)]


def _embedded_engine() -> Check:
    """Run a program whose density at p = 1/2 is 45 / 2^10, times a Jacobian of 1/4."""
    advice = ("Reinstall from bayeszoo's folder: pip install --force-reinstall .",)
    try:
        found = bind(_TRIAL, {"n": 10, "k": 2}, "embedded").log_density(np.zeros((1, 1)))[0]
    except Exception as error:  # a damaged installation can fail in any way
        return Check("Embedded engine", "broken", f"{type(error).__name__}: {error}", advice)
    if not math.isclose(found, math.log(45 / 2**12)):
        return Check("Embedded engine", "broken", "It gave a wrong log density.", advice)
    return Check("Embedded engine", "ok", "It ran a test program and gave the exact density.")


def _cmdstan() -> list[Check]:
    folder = toolchain.find_cmdstan()
    if folder is None:
        detail = "It is needed only for Stan functions that the embedded engine lacks."
        checks = [
            Check("CmdStan", "absent", detail, (*toolchain.defects(), *toolchain.INSTALL_ADVICE))
        ]
    else:
        number = ".".join(map(str, toolchain.version(folder)))
        checks = [Check("CmdStan", "ok", f"Version {number} in {folder}")]
    for tool, path in toolchain.build_tools(folder).items():
        if path:
            checks.append(Check(tool, "ok", path))
        elif folder:
            checks.append(Check(tool, "broken", "CmdStan needs it.", toolchain.INSTALL_ADVICE[:3]))
        else:
            checks.append(Check(tool, "absent", "Only CmdStan needs it."))
    return checks


def _cache() -> Check:
    folder = toolchain.cache_folder()
    # Builds in progress have folders of their own, whose files come and go.
    programs = list(folder.glob("cmdstan/*/model*"))
    megabytes = sum(program.stat().st_size for program in programs) / 1e6
    detail = f"{folder} (compiled programs: {len(programs)}, {megabytes:.1f} MB; safe to delete)"
    return Check("Cache", "ok", detail)


def _extra(name: str, package: str, purpose: str) -> Check:
    if found := _version(package):
        return Check(f"Extra [{name}]", "ok", f"{package} {found}")
    return Check(f"Extra [{name}]", "absent", f"For {purpose}: pip install {package}")
