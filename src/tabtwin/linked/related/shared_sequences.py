"""Columns that one sequence of a database numbers take turns, above the real values of them all."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from tabtwin.columns.column import PresenceCodec
from tabtwin.columns.invented import Numbered
from tabtwin.columns.serials import Serials, round_range
from tabtwin.linked.model import FittedTable
from tabtwin.tables.names import inner_name


def with_sequences_shared(members: dict[str, FittedTable]) -> dict[str, FittedTable]:
    sequences = defaultdict(list)
    for table, member in members.items():
        for column in member.layout.definition.columns if member.layout.definition else ():
            if column.sequence:
                sequences[column.sequence].append((table, inner_name(column.name)))
    members = dict(members)
    for places in (places for places in sequences.values() if len(places) > 1):
        ends = [end for table, name in places for end in _ends(members[table], name)]
        invented = [(table, name) for table, name in places if members[table].invented.get(name)]
        for turn, (table, name) in enumerate(invented):
            serials = Serials(min(ends), 1, np.zeros(0, np.int64), 0, max(ends) + turn, step=len(invented))
            members[table] = _with_serials(members[table], name, serials)
    return members


def _ends(member: FittedTable, name: str) -> tuple[int, ...]:
    """Round numbers about a column's real values: those that it avoids, or those that a public table copies."""
    if real := member.invented.get(name):
        return real.start, real.stop
    copied = member.stored.frame.get_column(name).drop_nulls()
    return round_range(copied.to_numpy()) if copied.dtype.is_integer() and len(copied) else ()


def _with_serials(member: FittedTable, name: str, serials: Serials) -> FittedTable:
    assert member.generator
    table = member.generator.table
    codec = table.columns[name].codec
    assert isinstance(codec, PresenceCodec)
    assert isinstance(codec.maker, Numbered)
    column = replace(table.columns[name], codec=PresenceCodec(replace(codec.maker, serials=serials)))
    table = replace(table, variables=replace(table.variables, columns=table.columns | {name: column}))
    return replace(member, generator=replace(member.generator, table=table))
