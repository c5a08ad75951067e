"""Which tables are histories, and which of their rows a fit learns from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.columns.column import Values, encode
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import warn
from tabtwin.rules.discovery.across import Histories
from tabtwin.rules.histories import as_histories, select_rules_across
from tabtwin.rules.kinds import Columns, Rule
from tabtwin.rules.occurrences import Occurrence
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.order import sorted_rows
from tabtwin.schema.people import has_histories, longest_history, people_of
from tabtwin.schema.profiles import Profile
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED, RowOrder, Schema
from tabtwin.tables.table import Table

MOST_FALLING = 0.02  # for each step that rises, in an identifier that is handed out over time


def in_history_order(table: Table, schema: Schema, people: Ints, least: int) -> tuple[Table, Sequences, list[str]]:
    """The rows person by person and in order, with notes of those that were left out."""
    rows = sorted_rows(table, schema.order, people)
    notes = []
    most = longest_history(people[rows], least)
    kept = rows[Sequences.of(people[rows]).positions < most]
    if len(kept) < len(rows):
        notes.append(f"{len(rows) - len(kept):,} row(s) were left out, so that no person has more than {most:,}")
    return table.with_rows(table.frame[kept]), Sequences.of(people[kept]), notes


def warn_of_unnamed_rows(table: Table, schema: Schema) -> None:
    assert schema.person
    key = schema.person.columns
    is_unnamed = np.logical_and.reduce([Profile(table.frame[name]).groups < 0 for name in key])
    if is_unnamed.any():
        warn(
            f"{is_unnamed.sum():,} of the {len(is_unnamed):,} rows have no {' and no '.join(key)}. Where their traits "
            "do not tell whose they are, each is taken for a person of its own."
        )


def found_across(whole: WholeTable, columns: Columns, within: RuleSet) -> Sequence[Rule | Occurrence]:
    """The rules across rows, for a draft of the schema."""
    schema = whole.schema
    table = whole.learnable
    people = people_of(table.frame, schema)
    if people is None or not (has_histories(schema) and schema.person):
        return []
    least = ColumnSettings().min_count
    table, sequences, _ = in_history_order(table, schema, people, least)
    real = real_histories(table, encode(table.frame, columns), columns, sequences, schema.order or RowOrder())
    return select_rules_across(real, schema.rules, within=within, least=least, key=schema.person.columns).all


def real_histories(table: Table, values: Values, columns: Columns, sequences: Sequences, order: RowOrder) -> Histories:
    time = order.column if order.column in columns and columns[order.column].kind not in INVENTED else None
    if time and (np.isnan(columns[time].quantities(values[time])).any() or not np.ptp(values[time])):
        time = None
    cells = table.frame.select(pl.selectors.by_name([name for name in columns if columns[name].kind in INVENTED]))
    return as_histories(values, columns, sequences, time=time, cells=cells)


def rising_identifiers(table: Table, real: Histories) -> list[str]:
    later = real.sequences.later
    names = []
    for name in real.named("identifier"):
        ranks = table.frame[name].rank("dense").to_numpy().astype(float)
        steps = ranks[later] - ranks[later - 1]
        if not np.isnan(steps).any() and (steps < 0).sum() <= MOST_FALLING * (steps > 0).sum():
            names.append(name)
    return names
