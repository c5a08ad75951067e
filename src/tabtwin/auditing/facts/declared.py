"""What the schema or the database declares of a table: its keys, its checks and the lengths of its texts."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tabtwin.auditing.facts.fact import Fact
from tabtwin.auditing.facts.relations import unique_fact
from tabtwin.auditing.facts.sheet import Sheet
from tabtwin.constraints.evaluation import evaluated
from tabtwin.tables.names import inner_name


def declared_facts(sheet: Sheet) -> Iterator[Fact]:
    definition = sheet.definition
    keys = [sheet.declared.key or []]
    keys += [index.columns for index in definition.unique if index.is_plain_unique] if definition else []
    for key in dict.fromkeys(tuple(map(inner_name, key)) for key in keys):
        if key and set(key) <= sheet.cells.keys():
            yield from unique_fact(sheet, [sheet.cells[name] for name in key], is_declared=True)
    if definition is None:
        return
    frame = pl.DataFrame({name: cells.values for name, cells in sheet.cells.items()})
    rows = np.arange(frame.height)
    for check in definition.checks:
        about = [sheet.cells[name] for name in map(inner_name, check.columns) if name in sheet.cells]
        passes = evaluated(check.sql, definition.system, frame) if check.enforced == "always" else None
        if about and passes is not None:
            holds = passes.cast(pl.Boolean).fill_null(True).to_numpy()
            # Its text may hold a real value.
            claim = f"The check on {', '.join(cells.name for cells in about)} holds"
            yield from sheet.fact("check", about, claim, rows, holds, least=1, is_declared=True)
    for name, cells in sheet.cells.items():
        column = definition.column(name)
        if column and column.type.length and cells.is_text:
            holds = (cells.values.str.len_chars() <= column.type.length).fill_null(True).to_numpy()
            claim = f"{name} has at most {column.type.length:,} characters"
            yield from sheet.fact("check", [cells], claim, rows, holds, least=1, is_declared=True)
