"""The rules of a table: those declared, then those found that do not get in their way."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.arrays import Ints
from tabtwin.columns.column import ValuesView
from tabtwin.columns.observed import Observed
from tabtwin.errors import TabtwinError
from tabtwin.losses import lose
from tabtwin.rules.building import Builder, rule_key
from tabtwin.rules.discovery.arithmetic import find_formulas
from tabtwin.rules.discovery.bounds import find_bounds
from tabtwin.rules.discovery.differing import find_differing
from tabtwin.rules.discovery.directions import drawn_first
from tabtwin.rules.discovery.distances import find_limits
from tabtwin.rules.discovery.evidence import Sample
from tabtwin.rules.discovery.labels import find_implied_labels
from tabtwin.rules.discovery.lookups import find_lookups, find_usual_lookups, with_table
from tabtwin.rules.discovery.orders import find_orders, find_usual_orders
from tabtwin.rules.discovery.pairing import find_pairs
from tabtwin.rules.discovery.presence import find_implied
from tabtwin.rules.discovery.recodings import find_bands, find_curves
from tabtwin.rules.discovery.sums import find_sums
from tabtwin.rules.discovery.uniqueness import find_unique
from tabtwin.rules.from_rows import as_kept, completed, lacks_table
from tabtwin.rules.kinds import (
    Bands,
    Cap,
    Columns,
    Curve,
    Fixing,
    Formula,
    Lookup,
    Order,
    RowRule,
    Rule,
    RunTotal,
    Unique,
    quoted,
)
from tabtwin.rules.language import is_total, parse_any, parse_rule, spans_rows
from tabtwin.rules.pairs import Pairs
from tabtwin.rules.rounding import is_numeric
from tabtwin.schema.spec import PublicMapping, RuleChoices

SEARCHED_CELLS = 3_000_000
SEARCHED_ROWS = 50_000
SAMPLED_ROWS = 5_000
ENOUGH_ROWS = 200


@dataclass(frozen=True)
class RuleSet:
    built: list[RowRule] = field(default_factory=list)  # these form no cycle, so rows can be built to keep them
    checked: list[RowRule] = field(default_factory=list)  # declared ones that do; rows that break them are redrawn
    unique: list[Unique] = field(default_factory=list)
    totals: list[RunTotal] = field(default_factory=list)  # of histories; no single row keeps or breaks one

    @property
    def all(self) -> list[Rule]:
        return [*self.built, *self.checked, *self.unique]

    @classmethod
    def of(cls, builder: Builder) -> "RuleSet":
        return cls(builder.built, builder.checked, builder.unique)


def declared_rules(choices: RuleChoices, columns: Columns) -> list[Rule]:
    """Those about one row."""
    mapped: list[Rule] = [_public_lookup(mapping, columns) for mapping in choices.mappings]
    written = [rule for text in choices.keep if not spans_rows(text) for rule in parse_rule(text, columns)]
    return [*mapped, *(rule for rule in written if rule_key(rule) not in map(rule_key, mapped))]


def _public_lookup(mapping: PublicMapping, columns: Columns) -> Lookup:
    (rule,) = parse_rule(f"{quoted(mapping.source)} -> {quoted(mapping.column)}", columns)
    assert isinstance(rule, Lookup)
    table = {}
    for key, result in mapping.values.items():
        try:
            code = columns[mapping.source].value_of(key)
        except TabtwinError:  # a public list may well name more than this table has
            continue
        table[code] = columns[mapping.column].value_of(result)
    if not table:
        raise TabtwinError(f"No key of the mapping {rule.text} is a value of {mapping.source!r}. Correct the schema.")
    return replace(rule, keys=np.array(list(table)), results=np.array(list(table.values())))


def _ways(rule: Rule, sample: Sample | None) -> list[Rule]:
    """To build one rule, the best first."""
    return [*drawn_first(rule, sample), rule] if sample and isinstance(rule, Formula) and rule.is_real else [rule]


def _arranged(declared: list[Rule], given: Collection[str] = (), sample: Sample | None = None) -> Builder:
    builder = Builder(given)
    for rule in sorted(declared, key=lambda rule: not isinstance(rule, Fixing)):
        if not any(map(builder.add, _ways(rule, sample))) and not isinstance(rule, Unique):
            builder.checked.append(rule)
    return builder


def public_rules(choices: RuleChoices, columns: Columns) -> RuleSet:
    """The declared rules alone, with nothing read from any row."""
    declared = declared_rules(choices, columns)
    for rule in declared:
        if lacks_table(rule):
            advice = "Give its pairs in the schema, under [[rules.mappings]]."
            if isinstance(rule, Bands | Curve | Pairs):
                advice = "Write it as a formula, or as a rule with `when` for each label."
            raise TabtwinError(f"Under a privacy budget the rule {rule.text} may not be read from the rows. {advice}")
    return RuleSet.of(_arranged(declared))


def select_rules(
    real: Observed[ValuesView], columns: Columns, choices: RuleChoices, *, least: int, given: Collection[str] = ()
) -> RuleSet:
    """`least` is how many people a value needs to be passed on. No rule builds a column that is `given`."""
    values = real.values
    declared = [completed(rule, real, columns, least) for rule in declared_rules(choices, columns)]
    for rule in declared:
        if isinstance(rule, Curve) and lacks_table(rule):
            raise TabtwinError(f"The rule {rule.text[:200]!r} cannot be used. Too few people have different values.")
        if count := int(rule.broken(values, columns).sum()):
            lose(
                "values", f"{count:,} real row(s) break the declared rule {rule.text}. The twin keeps it in every row."
            )
    sample = _sample(real, columns, least)
    builder = _arranged(declared, given, sample)
    off = switched_off(replace(choices, off=[text for text in choices.off if not spans_rows(text)]), columns)
    searched = {name: column for name, column in columns.items() if name not in choices.off}
    if not choices.discover or len(searched) < 2:
        return RuleSet.of(builder)
    for alternatives in _found(real, replace(sample, columns=searched), set(given)):
        for found in alternatives:
            if rule_key(found) in off or builder.explains(found):
                break
            whole = completed(found, real, columns, least) if builder.has_room_for(found) else None
            kept = whole and not lacks_table(whole) and as_kept(whole, real, columns, least)
            if kept and any(map(builder.add, _ways(kept, sample))):
                if count := int(kept.broken(values, columns).sum()):
                    lose("values", f"All but {count:,} real row(s) keep {kept.text}. The twin keeps it in every row.")
                break
    for unique in find_unique(values, searched):
        if rule_key(unique) not in off:
            builder.add(unique)
    return RuleSet.of(builder)


def switched_off(choices: RuleChoices, columns: Columns) -> set[object]:
    texts = [text for text in choices.off if text not in columns and not is_total(text)]
    return {rule_key(rule) for text in texts for rule in parse_any(text, columns)}


def buildable(rules: Sequence[RowRule], given: Collection[str]) -> RuleSet:
    """The same rules, for rows of which some columns are given."""
    builder = Builder(given)
    for rule in sorted(rules, key=lambda rule: (not isinstance(rule, Fixing), rule.column in given)):
        alternatives: list[RowRule] = [rule]
        if isinstance(rule, Order | Cap):
            alternatives.append(Cap(rule) if isinstance(rule, Order) else rule.order)
        if isinstance(rule, Formula) and rule.exact:
            alternatives += [rule.exact, replace(rule, exact=None)]
        if isinstance(rule, Formula | Curve) and rule.column in given:
            alternatives += filter(None, map(rule.solved_for, rule.inputs))
        if not any(builder.add(one) for one in alternatives):
            builder.checked.append(rule)
    return RuleSet.of(builder)


def _some(real: Observed[ValuesView], rows: Ints, most: int) -> Observed[ValuesView]:
    most = min(most, max(SEARCHED_CELLS // len(real.values), 2_000))
    return real.take(np.random.default_rng(0).permutation(rows)[:most])


def _sample(real: Observed[ValuesView], columns: Columns, least: int) -> Sample:
    some = _some(real, np.arange(real.rows), SAMPLED_ROWS)
    return Sample(values=some.values, columns=columns, people=some.person_numbers, least=least)


def _found(real: Observed[ValuesView], sample: Sample, given: Collection[str]) -> Iterator[Sequence[Rule]]:
    """Lists of rules that say the same; one of each is enough. The costly searches skip what is `given`.

    Most see one row a person, since repeats are no further evidence. Those that get a `Sample` count the people.
    """
    # Any of a person's rows, since the first ones all have the same start.
    rows = np.arange(real.rows) if real.people is None else np.random.default_rng(0).permutation(real.rows)
    values = _some(real, rows[np.unique(real.person_numbers[rows], return_index=True)[1]], SEARCHED_ROWS).values
    columns, least = sample.columns, sample.least
    quantities = {name: column.quantities(values[name]) for name, column in columns.items() if column.grid}
    yield from find_sums(values, columns)
    formulas = list(find_formulas(sample, given))
    lookups = list(find_lookups(values, columns, least))
    tables = {(rule.source, rule.column) for rule in lookups if _is_listed(rule, real, columns, least)}
    yield from (options for options in formulas if not _is_looked_up(options[0], tables))
    yield from ([rule] for rule in lookups)
    yield from formulas
    related = [{options[0].column, *options[0].inputs} for options in formulas]
    yield from (curves for curves in find_curves(sample, given) if {curves[0].column, curves[0].source} not in related)
    yield from ([rule] for rule in find_bands(sample, given))
    groups = list(find_implied(values, columns, least, given))
    yield from ([rule for rule in group if rule.exact] for group in groups)
    yield from ([rule] for group in groups for rule in group if not rule.exact)
    yield from ([rule] for rule in find_bounds(quantities, columns, given))
    # Orders come late, because they can be built from either end and so give way to the others.
    orders = list(find_orders(_enough_rows(real, columns) or quantities, columns, given))
    for order in orders:
        yield [order, Cap(order)]
    yield from (bounds for order in orders for bounds in find_limits(order, real, columns, least))
    yield from find_differing(values, columns)
    yield from ([rule] for rule in find_implied_labels(values, columns))
    yield from ([rule] for rule in find_usual_lookups(values, columns, given))
    yield from ([rule] for rule in find_usual_orders(quantities, columns, given))
    yield from find_pairs(values, columns, least, given)


def _enough_rows(real: Observed[ValuesView], columns: Columns) -> ValuesView | None:
    """Of a few people, the quantities of further rows. An order that holds by chance gives nobody away."""
    if real.people is None or len(np.unique(real.people)) >= ENOUGH_ROWS:
        return None
    values = _some(real, np.arange(real.rows), ENOUGH_ROWS).values
    return {name: column.quantities(values[name]) for name, column in columns.items() if column.grid}


def _is_listed(rule: Lookup, real: Observed[ValuesView], columns: Columns, least: int) -> bool:
    """Whether a lookup of numbers gives every row its value. It then keeps the real ones, which no formula may."""
    if not (is_numeric(columns[rule.source]) and is_numeric(columns[rule.column])):
        return False
    table = with_table(rule, real, columns, least)
    return bool(table.look_up(real.values)[1].all() and not table.broken(real.values, columns).any())


def _is_looked_up(rule: Formula, tables: set[tuple[str, str]]) -> bool:
    members = {rule.column, *rule.inputs}
    return any(all((source, name) in tables for name in members - {source}) for source in members)
