"""The rules of a table: those declared, then those found that do not get in their way."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.columns.column import ValuesView
from tabtwin.columns.observed import Observed
from tabtwin.errors import TabtwinError
from tabtwin.losses import lose
from tabtwin.rules.discovery.arithmetic import find_formulas
from tabtwin.rules.discovery.bounds import find_bounds
from tabtwin.rules.discovery.labels import find_implied_labels
from tabtwin.rules.discovery.lookups import find_lookups, with_table
from tabtwin.rules.discovery.orders import are_slips, find_orders
from tabtwin.rules.discovery.presence import find_implied
from tabtwin.rules.discovery.sums import find_sums
from tabtwin.rules.discovery.uniqueness import find_unique
from tabtwin.rules.kinds import Bound, Cap, Columns, Fixing, Implied, Lookup, Order, RowRule, Rule, Sum, Unique, quoted
from tabtwin.rules.language import parse_rule, spans_rows
from tabtwin.schema.spec import PublicMapping, RuleChoices

SEARCHED_CELLS = 3_000_000
SEARCHED_ROWS = 50_000


@dataclass(frozen=True)
class RuleSet:
    built: list[RowRule] = field(default_factory=list)  # these form no cycle, so rows can be built to keep them
    checked: list[RowRule] = field(default_factory=list)  # declared ones that do; rows that break them are redrawn
    unique: list[Unique] = field(default_factory=list)

    @property
    def all(self) -> list[Rule]:
        return [*self.built, *self.checked, *self.unique]


class _Builder:
    def __init__(self, given: Collection[str]) -> None:
        self.given = given  # columns that are known before any is drawn, so no rule can build them
        self.rules = RuleSet()
        self.inputs: dict[str, set[str]] = defaultdict(set)
        self.fixed: set[str] = set()
        self.keys: set[object] = set()

    def add(self, rule: Rule) -> bool:
        """Take the rule if rows can be built to keep it along with the others."""
        if isinstance(rule, Unique):
            return self._add_unique(rule)
        if rule.column in self.given:
            return False
        fixes = isinstance(rule, Fixing)
        may_blank = isinstance(rule, Implied) and np.isnan(rule.state)
        if (rule.column in self.fixed and not may_blank) or (fixes and self.inputs[rule.column]):
            return False
        if rule_key(rule) in self.keys or self._reaches(rule.inputs, rule.column):
            return False
        self.rules.built.append(rule)
        self.keys.add(rule_key(rule))
        self.inputs[rule.column].update(rule.inputs)
        if fixes:
            self.fixed.add(rule.column)
        return True

    def _add_unique(self, rule: Unique) -> bool:
        if not any(set(one.columns) <= set(rule.columns) for one in self.rules.unique):
            self.rules.unique.append(rule)
        return True

    def explains(self, rule: Rule) -> bool:
        """Whether the rules that are taken leave this one nothing to say."""
        members = {rule.column, *rule.inputs}
        fixing = [{one.column, *one.inputs} for one in self.rules.built if isinstance(one, Fixing)]
        if isinstance(rule, Bound) and any(len(members & others) > 1 for others in fixing):
            return True
        sums = [{one.column, *one.inputs} for one in self.rules.built if isinstance(one, Sum)]
        is_filled_state = isinstance(rule, Implied) and not np.isnan(rule.state)
        if (is_filled_state or isinstance(rule, Fixing)) and any(members <= parts for parts in sums):
            return True
        return isinstance(rule, Implied) and any(
            isinstance(one, Implied) and one.exact and str(one.state) == str(rule.state)
            for one in self.rules.built
            if one.column == rule.column
        )

    def _reaches(self, starts: list[str], goal: str) -> bool:
        seen = set(starts)
        pending = list(starts)
        while pending:
            new = self.inputs[pending.pop()] - seen
            seen |= new
            pending += new
        return goal in seen


def rule_key(rule: Rule) -> object:
    """Equal for two rules that say the same."""
    if isinstance(rule, Cap):
        return rule_key(rule.order)
    if isinstance(rule, Sum | Unique):
        return type(rule), frozenset([rule.column, *rule.inputs])
    if isinstance(rule, Bound):
        return type(rule), rule.column, tuple(rule.terms), rule.upper
    return type(rule), frozenset([rule.column, *rule.inputs]), str(getattr(rule, "state", "")), rule.column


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


def _arranged(declared: list[Rule], given: Collection[str] = ()) -> _Builder:
    builder = _Builder(given)
    for rule in sorted(declared, key=lambda rule: not isinstance(rule, Fixing)):
        if not builder.add(rule) and not isinstance(rule, Unique):
            builder.rules.checked.append(rule)
    return builder


def public_rules(choices: RuleChoices, columns: Columns) -> RuleSet:
    """The declared rules alone, with nothing read from any row."""
    declared = declared_rules(choices, columns)
    for rule in declared:
        if isinstance(rule, Lookup) and not len(rule.keys):
            raise TabtwinError(
                f"Under a privacy budget the rule {rule.text} may not be read from the rows. "
                "Give its pairs in the schema, under [[rules.mappings]]."
            )
    return _arranged(declared).rules


def select_rules(
    real: Observed[ValuesView], columns: Columns, choices: RuleChoices, *, least: int, given: Collection[str] = ()
) -> RuleSet:
    """`least` is how many people a value needs to be passed on. No rule builds a column that is `given`."""
    values = real.values

    def completed(rule: Rule) -> Rule:
        if isinstance(rule, Lookup) and not len(rule.keys):
            return with_table(rule, real, columns, least)
        if isinstance(rule, Sum) and rule.signed:
            return replace(rule, signed=bool((columns[rule.column].numbers(values[rule.column]) < 0).any()))
        return rule

    declared = [completed(rule) for rule in declared_rules(choices, columns)]
    for rule in declared:
        if count := int(rule.broken(values, columns).sum()):
            lose(
                "values", f"{count:,} real row(s) break the declared rule {rule.text}. The twin keeps it in every row."
            )
    builder = _arranged(declared, given)
    off = switched_off(replace(choices, off=[text for text in choices.off if not spans_rows(text)]), columns)
    searched = {name: column for name, column in columns.items() if name not in choices.off}
    if not choices.discover or len(searched) < 2:
        return builder.rules
    for alternatives in _found(_sample(real), searched, least, set(given)):
        for rule in map(completed, alternatives):
            if rule_key(rule) in off or builder.explains(rule):
                break
            count = int(rule.broken(values, columns).sum())
            if (not count or _has_only_slips(rule, values, columns)) and builder.add(rule):
                if count:
                    lose("values", f"All but {count:,} real row(s) keep {rule.text}. The twin keeps it in every row.")
                break
    for unique in find_unique(values, searched):
        if rule_key(unique) not in off:
            builder.add(unique)
    return builder.rules


def switched_off(choices: RuleChoices, columns: Columns) -> set[object]:
    return {rule_key(rule) for text in choices.off if text not in columns for rule in parse_rule(text, columns)}


def buildable(rules: Sequence[RowRule], given: Collection[str]) -> RuleSet:
    """The same rules, for rows of which some columns are given."""
    builder = _Builder(given)
    for rule in sorted(rules, key=lambda rule: not isinstance(rule, Fixing)):
        alternatives: list[RowRule] = [rule]
        if isinstance(rule, Order | Cap):
            alternatives.append(Cap(rule) if isinstance(rule, Order) else rule.order)
        if not any(builder.add(one) for one in alternatives):
            builder.rules.checked.append(rule)
    return builder.rules


def _has_only_slips(rule: Rule, values: ValuesView, columns: Columns) -> bool:
    order = rule.order if isinstance(rule, Cap) else rule
    if not isinstance(order, Order):
        return False
    lower, upper = order.sides(values, columns)
    return are_slips(upper - lower, order.broken(values, columns))


def _sample(real: Observed[ValuesView]) -> ValuesView:
    """One row a person, since repeats are no further evidence, spread over the table."""
    rows = np.unique(real.person_numbers, return_index=True)[1]
    most = min(SEARCHED_ROWS, max(SEARCHED_CELLS // len(real.values), 2_000))
    return real.take(np.random.default_rng(0).permutation(rows)[:most]).values


def _found(values: ValuesView, columns: Columns, least: int, given: Collection[str]) -> Iterator[Sequence[Rule]]:
    """Lists of rules that say the same; one of each is enough. The costly searches skip what is `given`."""
    quantities = {name: column.quantities(values[name]) for name, column in columns.items() if column.grid}
    yield from find_sums(values, columns)
    yield from ([rule] for rule in find_formulas(quantities, columns))
    yield from ([rule] for rule in find_lookups(values, columns, least))
    groups = list(find_implied(values, columns, least, given))
    yield from ([rule for rule in group if rule.exact] for group in groups)
    yield from ([rule] for group in groups for rule in group if not rule.exact)
    yield from ([rule] for rule in find_bounds(quantities, columns, given))
    # Orders come late, because they can be built from either end and so give way to the others.
    for order in find_orders(quantities, columns, given):
        yield [order, Cap(order)]
    yield from ([rule] for rule in find_implied_labels(values, columns))
