"""A synthetic twin of a table that you may not share, and the evidence to decide on it."""

import importlib
from typing import TYPE_CHECKING, Any

from tabtwin.errors import TabtwinError, TabtwinWarning

if TYPE_CHECKING:
    from tabtwin.analysis.combining import Combined, combine
    from tabtwin.association import cmcd, cramers_v, rmsr
    from tabtwin.dp.noise import SeededNoise
    from tabtwin.example import example_histories, example_survey, example_table, example_tables
    from tabtwin.jobs.account import Balance, account
    from tabtwin.jobs.audit import audit
    from tabtwin.jobs.compare import compare
    from tabtwin.jobs.estimate import estimate
    from tabtwin.jobs.fit import fit
    from tabtwin.jobs.frames import read, write
    from tabtwin.jobs.load import load
    from tabtwin.jobs.model import Model
    from tabtwin.jobs.regress import regress
    from tabtwin.jobs.tables import draft_schema, mixed_matrix
    from tabtwin.regression.result import Regression
    from tabtwin.report.results import Audit, Comparison
    from tabtwin.tables.table import ReadOptions

__version__ = "0.2.0"
__all__ = [
    "Audit",
    "Balance",
    "Combined",
    "Comparison",
    "Model",
    "ReadOptions",
    "Regression",
    "SeededNoise",
    "TabtwinError",
    "TabtwinWarning",
    "account",
    "audit",
    "cmcd",
    "combine",
    "compare",
    "cramers_v",
    "draft_schema",
    "estimate",
    "example_histories",
    "example_survey",
    "example_table",
    "example_tables",
    "fit",
    "load",
    "mixed_matrix",
    "read",
    "regress",
    "rmsr",
    "write",
]
# Each name is imported when it is first used, so that `tabtwin --help` starts at once.
_HOMES = {
    "analysis.combining": ("Combined", "combine"),
    "association": ("cmcd", "cramers_v", "rmsr"),
    "dp.noise": ("SeededNoise",),
    "example": ("example_histories", "example_survey", "example_table", "example_tables"),
    "jobs.account": ("Balance", "account"),
    "jobs.audit": ("audit",),
    "jobs.compare": ("compare",),
    "jobs.estimate": ("estimate",),
    "jobs.fit": ("fit",),
    "jobs.frames": ("read", "write"),
    "jobs.load": ("load",),
    "jobs.model": ("Model",),
    "jobs.regress": ("regress",),
    "jobs.tables": ("draft_schema", "mixed_matrix"),
    "regression.result": ("Regression",),
    "report.results": ("Audit", "Comparison"),
    "tables.table": ("ReadOptions",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"tabtwin.{module}"), name)
        raise AttributeError(f"module 'tabtwin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
