"""The rules of a table of histories: its traits, and the rules across rows that are declared or found."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Floats, same
from tabtwin.columns.column import Values
from tabtwin.columns.observed import Observed
from tabtwin.errors import TabtwinError
from tabtwin.losses import lose
from tabtwin.rules.across import change, derived_values, names_in, needs_row_before, with_derived_columns
from tabtwin.rules.building import rule_key
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.discovery.across import MOST_LABELS, Histories, find_across
from tabtwin.rules.discovery.events import event_columns
from tabtwin.rules.discovery.lookups import with_table
from tabtwin.rules.discovery.occurrences import find_occurrences
from tabtwin.rules.kinds import Columns, Fixing, Formula, Lookup, Order, RowRule, Rule, Unique, derived, quoted
from tabtwin.rules.language import is_total, names_of_unique, parse_any, spans_rows
from tabtwin.rules.occurrences import Occurrence
from tabtwin.rules.selection import RuleSet, switched_off
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED, LABELS, RuleChoices

MOST_SLIPS = 0.005  # of the people with several rows, in whom a trait may differ, as by a typing error
MOST_TAKEN = 0.9  # of the rows, whose labels one person may have had


@dataclass(frozen=True)
class RulesAcross:
    rules: list[RowRule] = field(default_factory=list)
    distinct: list[Unique] = field(default_factory=list)  # each holds among the rows of one person
    occurrences: list[Occurrence] = field(default_factory=list)
    event_columns: list[str] = field(default_factory=list)  # that say what happened; each occurrence is about one

    @property
    def all(self) -> list[Rule | Occurrence]:
        return [*self.rules, *self.distinct, *self.occurrences]


def as_histories(
    values: Values, columns: Columns, sequences: Sequences, *, time: str | None, cells: pl.DataFrame
) -> Histories:
    """`cells` has the real identifiers and texts, of which `values` tells only whether they are filled."""
    compared = values | {name: _numbered(cells[name]) for name in cells.columns}
    slips = MOST_SLIPS * np.count_nonzero(sequences.lengths > 1)
    traits = []
    for name in columns:
        differs = ~same(compared[name], compared[name][sequences.starts][sequences.owners])
        is_fixed = sequences.holders(differs) <= min(slips, 0.05 * sequences.holders(_is_unusual(compared[name])))
        if is_fixed and name != time:
            traits.append(name)
    extra = derived_values(values, columns, sequences)
    for name in cells.columns:
        extra[change(name)] = derived_values({name: compared[name]}, columns, sequences)[change(name)]
    return Histories(
        values=values | extra,
        columns=with_derived_columns(columns),
        sequences=sequences,
        traits=traits,
        changing=[name for name in columns if name not in traits],
        time=time,
    )


def _numbered(cells: pl.Series) -> Floats:
    return np.asarray(cells.rank("dense").cast(pl.Float64).to_numpy())


def _is_unusual(values: Floats) -> Bools:
    """Where a column is not at its commonest value. One that is seldom so, and then for one row, is no trait."""
    levels, counts = np.unique(values, return_counts=True)
    return ~same(values, levels[counts.argmax()])


def broken_across(rule: Rule | Occurrence, real: Histories) -> Bools:
    if isinstance(rule, Occurrence):
        return rule.broken_in(real.values[rule.column], real.sequences)
    if isinstance(rule, Unique):
        owner = derived("owner")
        return Unique.of([owner, *rule.columns]).broken({**real.values, owner: real.sequences.owners + 0.0}, {})
    broken = rule.broken(real.values, real.columns)
    return broken & (real.sequences.positions > 0) if needs_row_before(rule) else broken


def select_rules_across(
    real: Histories, choices: RuleChoices, *, within: RuleSet, least: int, key: Collection[str]
) -> RulesAcross:
    """`within` are the rules within a row, and `key` the columns that name the person."""
    selected = _declared(real, choices, least)
    for declared in selected.all:
        if count := int(broken_across(declared, real).sum()):
            lose(
                "values",
                f"{count:,} real row(s) break the declared rule {declared.text}. The twin keeps it in every row.",
            )
    ruled = [rule.column for rule in selected.occurrences]
    selected.event_columns.extend(event_columns(real, [*within.built, *selected.rules], ruled))
    if not choices.discover:
        return selected
    taken = {rule_key(rule) for rule in [*within.all, *selected.all]} | switched_off(choices, real.columns)
    fixed = {rule.column for rule in [*within.all, *selected.all] if isinstance(rule, Fixing)}
    searched = replace(
        real,
        traits=[name for name in real.traits if name not in choices.off],
        changing=[name for name in real.changing if name not in choices.off],
        time=None if real.time in choices.off else real.time,
    )
    tied = [set(names_in(rule)) for rule in within.all if isinstance(rule, Fixing)]
    for rule in find_across(searched):
        if isinstance(rule, Formula) and any(len(own & set(names_in(rule))) > 1 for own in tied):
            continue  # a rule within the row ties its columns already
        is_explained = rule.column in fixed and (isinstance(rule, Fixing) or _is_implied_by_counter(rule, selected))
        if rule_key(rule) not in taken and not is_explained and not broken_across(rule, real).any():
            selected.rules.append(rule)
            fixed.update([rule.column] if isinstance(rule, Fixing) else [])
    if not selected.distinct and (label := _once_each(searched, fixed)):
        selected.distinct.append(_distinct([label], key))
    if not selected.distinct and (label := panel_label(searched)) and searched.time:
        selected.distinct.append(_distinct([searched.time, label], key))
    for name in (name for name in selected.event_columns[:1] if name not in choices.off):
        is_implied = any(rule.columns == [name] for rule in selected.distinct)
        found = (rule for rule in find_occurrences(real, name) if not (is_implied and rule.form == "at_most_once"))
        selected.occurrences.extend(rule for rule in found if rule_key(rule) not in taken)
    return selected


def _is_implied_by_counter(rule: RowRule, selected: RulesAcross) -> bool:
    return isinstance(rule, Order) and any(set(names_in(one)) == set(names_in(rule)) for one in selected.rules)


def _declared(real: Histories, choices: RuleChoices, least: int) -> RulesAcross:
    selected = RulesAcross()
    later = {name: values[real.sequences.later] for name, values in real.values.items()}
    for text in choices.keep:
        names = names_of_unique(text, real.columns)
        invented = [name for name in names if real.columns[name].kind in INVENTED]
        if invented and set(invented) <= set(real.traits):
            changing = [name for name in names if name not in real.traits]
            selected.distinct.append(Unique(text=text.strip(), columns=changing))
        for rule in parse_any(text, real.columns) if spans_rows(text) and not is_total(text) else []:
            if isinstance(rule, Unique):
                raise TabtwinError(f"The rule {text[:200]!r} cannot be used. `unique` takes plain columns.")
            if isinstance(rule, Occurrence):
                if rule.column not in real.changing or rule.column == real.time:
                    raise TabtwinError(f"The rule {text[:200]!r} cannot be used. Its label must vary within a person.")
                selected.occurrences.append(rule)
                continue
            if isinstance(rule, Lookup):
                rule = with_table(
                    rule, Observed.of(later, real.sequences.owners[real.sequences.later]), real.columns, least
                )
            selected.rules.append(rule)
    return selected


def _distinct(names: list[str], key: Collection[str]) -> Unique:
    return Unique(text=f"unique({', '.join(map(quoted, [*key, *names]))})", columns=names)


def _once_each(real: Histories, fixed: Collection[str]) -> str | None:
    """The label that nobody has twice, as a basket has no product, if even the longest history leaves some to draw."""
    lengths = real.sequences.lengths
    for name in real.named(*LABELS):
        own = real.values[name]
        shares = np.sort(np.unique(own, return_counts=True)[1])[::-1] / len(own)
        is_evident = lengths @ (lengths - 1) * (shares @ shares) > EVIDENCE  # twice the repeats that chance would give
        is_possible = name not in fixed and is_evident and shares[: lengths.max() - 1].sum() <= MOST_TAKEN
        if is_possible and len(np.unique(row_keys([real.sequences.owners + 0.0, own]))) == len(own):
            return name
    return None


def panel_label(real: Histories) -> str | None:
    """The label that never repeats among the rows of one time, as the tests of one visit do not."""
    if real.time is None:
        return None
    is_tied = real.values[change(real.time)] == 0
    visits = np.cumsum(~is_tied).astype(float)
    for name in real.named(*LABELS):
        shares = np.unique(real.values[name], return_counts=True)[1] / len(visits)
        if len(shares) > MOST_LABELS or is_tied.sum() * (shares @ shares) < EVIDENCE:
            continue
        if len(np.unique(row_keys([visits, real.values[name]]))) == len(visits):
            return name
    return None
