"""Several tables, as they were read."""

from dataclasses import dataclass, field

from tabtwin.errors import TabtwinError
from tabtwin.tables.parts import Parts
from tabtwin.tables.table import Table

MOST_TABLES = 500


@dataclass(frozen=True)
class TableSet:
    tables: dict[str, Table]
    suffixes: dict[str, str] = field(default_factory=dict)  # for each table's file in a folder; by default .csv
    source: str = "the tables"
    parts: dict[str, Parts] = field(default_factory=dict)  # every row, of the tables that are only a sample
    copied_rows: dict[str, Table] = field(default_factory=dict)  # of private tables, those that are public


def check_count(count: int, source: str) -> None:
    if not 0 < count <= MOST_TABLES:
        raise TabtwinError(f"There are {count:,} tables in {source}. It takes from 1 to {MOST_TABLES}.")
