"""The tables that frameworks keep for themselves. `frameworks.toml` lists them."""

import functools
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from importlib import resources
from typing import Literal, get_args

from tabtwin.tables.definitions import TableDefinition

Use = Literal["migrations", "copied", "named", "emptied"]
PLAIN_WORD = "migrations"  # which birds have too


@dataclass(frozen=True, kw_only=True)
class KnownTable:
    framework: str
    use: Use
    columns: frozenset[str]
    values: dict[str, str]


@functools.cache
def _by_name() -> dict[str, list[KnownTable]]:
    frameworks = tomllib.loads(resources.files(__package__).joinpath("frameworks.toml").read_text("utf-8"))
    known = defaultdict(list)
    for framework, uses in frameworks.items():
        for use in get_args(Use):
            for name, forms in uses.get(use, {}).items():
                for form in [forms] if isinstance(forms, str) else forms:
                    columns = frozenset(form.lower().split())
                    values = uses.get("values", {}).get(name, {})
                    known[name.lower()].append(KnownTable(framework=framework, use=use, columns=columns, values=values))
    return dict(known)


def known_table(definition: TableDefinition) -> KnownTable | None:
    columns = {name.lower() for name in definition.names}
    for known in _by_name().get(definition.table.lower(), ()):
        if known.columns == columns or (known.use == "emptied" and known.columns <= columns):
            return known
    return None


def records_migrations(definition: TableDefinition) -> bool:
    """By its name, whatever its columns."""
    name = definition.table.lower()
    is_named_so = any(known.use == "migrations" for known in _by_name().get(name, ()))
    return is_named_so and (name != PLAIN_WORD or known_table(definition) is not None)
