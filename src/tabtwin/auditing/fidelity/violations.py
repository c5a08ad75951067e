"""How often the twin breaks the rules that the training rows keep."""

import warnings
from dataclasses import dataclass, replace

from tabtwin.auditing.estimates import Estimate, wilson
from tabtwin.auditing.rows import AuditRows
from tabtwin.auditing.tables import AuditTables
from tabtwin.columns.fitting import ColumnSettings
from tabtwin.columns.observed import Observed
from tabtwin.errors import TabtwinWarning
from tabtwin.rules.kinds import Rule, Unique
from tabtwin.rules.selection import select_rules


@dataclass(frozen=True)
class Violations:
    """The shares of rows that break a rule."""

    rule: Rule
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

    return [Violations(rule, broken(rule, tables.synthetic), broken(rule, tables.holdout)) for rule in rules]
