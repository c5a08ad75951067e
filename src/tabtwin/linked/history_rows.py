"""Which tables are histories, and which of their rows a fit learns from."""

from tabtwin.arrays import Ints
from tabtwin.schema.order import sorted_rows
from tabtwin.schema.people import most_rows
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import Schema
from tabtwin.tables.table import Table


def in_history_order(table: Table, schema: Schema, people: Ints, least: int) -> tuple[Table, Sequences, list[str]]:
    """The rows person by person and in order, with notes of those that were left out."""
    rows = sorted_rows(table, schema.order, people)
    notes = []
    if len(rows) < len(people):
        assert schema.order
        notes.append(f"{len(people) - len(rows):,} row(s) with no {schema.order.column} were left out")
    most = most_rows(people[rows], least)
    kept = rows[Sequences.of(people[rows]).positions < most]
    if len(kept) < len(rows):
        notes.append(f"{len(rows) - len(kept):,} row(s) were left out, so that no person has more than {most:,}")
    return table.with_rows(table.frame[kept]), Sequences.of(people[kept]), notes
