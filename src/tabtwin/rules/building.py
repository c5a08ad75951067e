"""Which rules can be kept together by building each row, column by column."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from tabtwin.rules.kinds import (
    Bands,
    Bound,
    Cap,
    Differs,
    Fixing,
    Formula,
    Implied,
    Lookup,
    Mostly,
    Order,
    RowRule,
    Rule,
    Sum,
    Unique,
)
from tabtwin.rules.occurrences import Occurrence
from tabtwin.rules.pairs import Pairs

MOST_PAIRS = 2  # rules of that kind on one column


class Builder:
    def __init__(self, given: Collection[str]) -> None:
        self.given = given  # columns that are known before any is drawn, so no rule can build them
        self.built: list[RowRule] = []
        self.checked: list[RowRule] = []
        self.unique: list[Unique] = []
        self._by_column: dict[str, list[RowRule]] = defaultdict(list)
        self._keys: set[object] = set()
        self._corrected: dict[str, str] = {}

    def add(self, rule: Rule) -> bool:
        """Take the rule if rows can be built to keep it along with the others."""
        if not self.has_room_for(rule):
            return False
        if not isinstance(rule, Unique):
            self.built.append(rule)
            self._keys.add(rule_key(rule))
            self._by_column[rule.column].append(rule)
            self._corrected |= _corrected([rule])
        elif not any(set(one.columns) <= set(rule.columns) for one in self.unique):
            self.unique.append(rule)
        return True

    def has_room_for(self, rule: Rule) -> bool:
        if isinstance(rule, Unique):
            return True
        if rule.column in self.given or rule_key(rule) in self._keys:
            return False
        if isinstance(rule, Fixing) and rule.column in self._corrected:
            return False
        if isinstance(rule, Formula) and rule.exact and not self._is_plain(rule.exact.column):
            return False
        if (
            isinstance(rule, Pairs)
            and sum(isinstance(one, Pairs) for one in self._by_column[rule.column]) == MOST_PAIRS
        ):
            return False
        is_free = all(_can_follow(rule, other) for other in self._by_column[rule.column])
        return is_free and not self._reaches(_needs(rule, self._corrected), rule.column)

    def explains(self, rule: Rule) -> bool:
        """Whether the rules that are taken leave this one nothing to say."""
        members = {rule.column, *rule.inputs}
        fixing = [{one.column, *one.inputs} for one in self.built if isinstance(one, Fixing)]
        if isinstance(rule, Bound | Mostly) and any(len(members & others) > 1 for others in fixing):
            return True
        if isinstance(rule, Pairs):
            return self._are_tied(members)
        if isinstance(rule, Differs):
            return any(members == {one.column, *one.inputs} for one in self.built if not isinstance(one, Implied))
        if isinstance(rule, Order) and members in fixing:
            return True
        sums = [{one.column, *one.inputs} for one in self.built if isinstance(one, Sum)]
        is_filled_state = isinstance(rule, Implied) and not np.isnan(rule.state)
        if (is_filled_state or isinstance(rule, Fixing)) and any(members <= parts for parts in sums):
            return True
        return isinstance(rule, Implied) and any(
            isinstance(one, Implied) and one.exact and str(one.state) == str(rule.state)
            for one in self._by_column[rule.column]
        )

    def _are_tied(self, names: set[str]) -> bool:
        """Whether rules settle one of these columns, or its blanks, which is then the business of their inputs."""
        own = [rule for name in names for rule in self._by_column[name]]
        is_settled = any(isinstance(rule, Lookup | Bands) or getattr(rule, "exact", None) is True for rule in own)
        direct = [rule for rule in own if names <= {rule.column, *rule.inputs}]
        is_implied = any(isinstance(rule, Implied) and not np.isnan(rule.state) for rule in direct)
        return is_settled or is_implied or any(isinstance(rule, Fixing | Order) for rule in direct)

    def _is_plain(self, name: str) -> bool:
        """Whether a column is drawn, and no rule computes it or reads it."""
        is_taken = any(name in rule.inputs or (isinstance(rule, Fixing) and name == rule.column) for rule in self.built)
        return not (is_taken or name in self.given)

    def _reaches(self, starts: list[str], goal: str) -> bool:
        seen = set(starts)
        pending = list(starts)
        while pending:
            new = {name for rule in self._by_column[pending.pop()] for name in _needs(rule, self._corrected)} - seen
            seen |= new
            pending += new
        return goal in seen


def _corrected(rules: Iterable[RowRule]) -> dict[str, str]:
    """The columns that are drawn and then worked out again, each with the one that is set to suit it first."""
    return {rule.exact.column: rule.column for rule in rules if isinstance(rule, Formula) and rule.exact}


def _needs(rule: RowRule, corrected: dict[str, str]) -> list[str]:
    return [*rule.inputs, *(corrected[name] for name in rule.inputs if corrected.get(name, rule.column) != rule.column)]


def needs_of(rules: Sequence[RowRule]) -> dict[str, list[str]]:
    """For each column that has rules, the columns that must be finished before it."""
    corrected = _corrected(rules)
    needs: dict[str, list[str]] = {}
    for rule in rules:
        needs.setdefault(rule.column, []).extend(_needs(rule, corrected))
    return needs


def _can_follow(rule: RowRule, earlier: RowRule) -> bool:
    """Of two rules on one column. One that is computed may only be blanked."""
    if isinstance(rule, Fixing):
        return False
    if isinstance(earlier, Fixing):
        return isinstance(rule, Implied) and bool(np.isnan(rule.state))
    if isinstance(rule, Mostly) and isinstance(earlier, Mostly):
        return False
    # An exception to an order is the mirror image of a row that keeps it, which would break another floor.
    floors = [one.rule if isinstance(one, Mostly) else one for one in (rule, earlier)]
    return not (all(isinstance(one, Order) for one in floors) and Mostly in (type(rule), type(earlier)))


def rule_key(rule: Rule | Occurrence) -> object:
    """Equal for two rules that say the same."""
    if isinstance(rule, Cap | Mostly):
        return rule_key(rule.order if isinstance(rule, Cap) else rule.rule)
    if isinstance(rule, Formula) and rule.exact:
        return rule_key(rule.exact)
    if isinstance(rule, Sum | Unique | Differs | Pairs):
        return type(rule), frozenset([rule.column, *rule.inputs])
    if isinstance(rule, Occurrence):
        return type(rule), rule.column, rule.label, rule.earlier
    if isinstance(rule, Bound):
        return type(rule), rule.column, tuple(rule.terms), rule.upper
    return type(rule), frozenset([rule.column, *rule.inputs]), str(getattr(rule, "state", "")), rule.column
