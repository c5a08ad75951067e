"""How often the twin breaks the rules that the training rows keep."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from tabtwin.arrays import Bools, Ints
from tabtwin.auditing.estimates import Estimate, wilson
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import SHOWN_FROM, AuditTables
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import ValuesView
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.columns.observed import Observed
from tabtwin.errors import TabtwinWarning
from tabtwin.rules.kinds import Columns, Implied, Rule, Unique
from tabtwin.rules.occurrences import Occurrence
from tabtwin.rules.selection import select_rules

AnyRule = TypeVar("AnyRule", bound=Rule | Occurrence)


@dataclass(frozen=True)
class Violations:
    """The shares of rows that break a rule."""

    rule: Rule | Occurrence
    twin: Estimate
    holdout: Estimate


def count_violations(tables: AuditTables) -> list[Violations]:
    choices = tables.schema.rules
    if tables.absent:  # declared rules may name a column that the twin lacks
        choices = replace(choices, keep=[], off=[], mappings=[])
    people = tables.train.people if tables.design_effect > 1 else None
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        least = ColumnSettings().min_count
        rules = select_rules(Observed.of(tables.train.values, people), tables.columns, choices, least=least).all

    def broken(rule: Rule, rows: AuditRows) -> Estimate:
        if isinstance(rule, Unique):  # a larger twin may have more rows than there are combinations
            rows = rows.take(slice(len(tables.real)))
        return wilson(int(rule.broken(rows.values, tables.columns).sum()), len(rows))

    rules = printable(rules, tables.train.values, tables.train.people, tables.columns)
    return [Violations(rule, broken(rule, tables.synthetic), broken(rule, tables.holdout)) for rule in rules]


def printable(rules: Iterable[AnyRule], values: ValuesView, people: Ints, columns: Columns) -> list[AnyRule]:
    """Those whose text spells out no label that only a few people have."""

    def are_common(name: str, rows: Bools) -> bool:
        rows = rows & ~np.isnan(values[name])
        if not isinstance(columns[name].codec, LabelCodec):
            return True
        labels = np.unique([values[name][rows], people[rows]], axis=1)[0]
        return bool((np.unique(labels, return_counts=True)[1] >= SHOWN_FROM).all())

    return [
        rule
        for rule in rules
        if not isinstance(rule, Implied)
        or (
            are_common(rule.source, rule.when.holds(values[rule.source], columns[rule.source]))
            and are_common(rule.column, values[rule.column] == rule.state)
        )
    ]
