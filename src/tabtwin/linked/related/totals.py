"""Setting the columns of drawn rows that their children's totals fix."""

import functools
import zlib
from dataclasses import replace

import numpy as np

from tabtwin.arrays import Floats
from tabtwin.columns.column import PresenceCodec, Values
from tabtwin.columns.grid import Grid
from tabtwin.dataset.along_links import at_rows
from tabtwin.linked.model import FittedModel
from tabtwin.linked.related.sources import EncodedTables
from tabtwin.rules.following import with_dependants
from tabtwin.rules.totals import LinkedNumbers, Total


def add_up(model: FittedModel, rows: EncodedTables, name: str) -> None:
    """Totals, and the rules within the row that use them."""
    member = model.tables[name]
    if not (member.totals and member.generator):
        return
    values = rows.values[name]
    columns = member.generator.with_given.columns
    numbers = functools.partial(_numbers, model, rows)
    linked = LinkedNumbers(structure=model.structure, sizes=rows.sizes, parents=rows.parents, numbers=numbers)
    totals = {rule.column: rule for rule in member.totals}
    rules = [rule for rule in member.generator.fixing if columns.keys() >= {rule.column, *rule.inputs}]
    needed = {name for rule in rules for name in (rule.column, *rule.inputs)}
    given = {source.name: source.of(name, rows) for source in member.sources if source.name in needed}

    def total(column: str, current: Values) -> Floats:
        values.update({own: current[own] for own in values})  # where the totals read them
        return _total(totals[column], linked, name, current[column], columns[column].grid)

    finished = with_dependants(values | given, [rule.formula for rule in member.totals], total, rules, columns)
    values.update({own: finished[own] for own in values})


def without_invented_terms(model: FittedModel) -> FittedModel:
    """A formula that reads a key holds by chance, and the twin's keys are invented after its totals are set."""
    tables = {}
    for name, table in model.tables.items():
        unkept = [rule.text for rule in table.totals if _reads_invented(model, name, rule)]
        tables[name] = replace(
            table,
            totals=[rule for rule in table.totals if rule.text not in unkept],
            rules=[text for text in table.rules if text not in unkept],
        )
    return replace(model, tables=tables)


def _reads_invented(model: FittedModel, name: str, rule: Total) -> bool:
    structure = model.structure
    starts = [(structure.edges[one.edge].table if one.edge else name, one) for one in rule.parts]
    return any(
        _is_invented(model, structure.end_of(start, factor.path), factor.column)
        for start, operand in starts
        for factor in operand.factors
    )


def _is_invented(model: FittedModel, name: str, column: str) -> bool:
    table = model.tables[name]
    copies = [rule for rule in table.copies if rule.column == column and rule.share is None]
    return column in table.invented or any(
        _is_invented(model, model.structure.end_of(name, rule.path), rule.source) for rule in copies
    )


def _total(rule: Total, linked: LinkedNumbers, name: str, drawn: Floats, grid: Grid | None) -> Floats:
    """A formula leaves a blank as it is, and an exception its drawn value."""
    computed = Grid(grid.decimals if grid else None).snap(linked.total(name, rule))
    is_kept = np.isnan(computed + drawn) & bool(rule.terms)
    if rule.share < 1:
        is_kept |= np.random.default_rng(zlib.crc32(computed.tobytes())).random(len(drawn)) >= rule.share
    return np.where(is_kept, drawn, computed)


def _numbers(model: FittedModel, rows: EncodedTables, name: str, column: str) -> Floats:
    member = model.tables[name]
    for rule in member.copies:
        if rule.column == column and rule.share is None:
            end = model.structure.end_of(name, rule.path)
            return at_rows(_numbers(model, rows, end, rule.source), rows.follow(name, rule.path))
    for numbering in model.numberings_of(name):
        if numbering.column == column:
            return numbering.numbers(rows.parents[numbering.edge]) + 0.0
    if member.generator is None or column not in member.generator.table.columns:
        return member.stored.frame[column].cast(float).to_numpy()
    codec = member.generator.table.columns[column].codec
    assert not isinstance(codec, PresenceCodec)
    return codec.decode(rows.values[name][column]).cast(float).to_numpy()
