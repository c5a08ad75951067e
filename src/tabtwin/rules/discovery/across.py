"""Rules across a person's rows: what only rises, what adds up, what follows what, and what ends a history."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tabtwin.arrays import Bools, Floats
from tabtwin.columns.codecs import NumberCodec
from tabtwin.columns.column import Values
from tabtwin.rules.across import IS_LAST, change, previous
from tabtwin.rules.allowed import Allowed
from tabtwin.rules.discovery import EVIDENCE
from tabtwin.rules.discovery.orders import find_orders
from tabtwin.rules.discovery.presence import label_test
from tabtwin.rules.formulas import Name, Term
from tabtwin.rules.kinds import Columns, Formula, Implied, Lookup, Order, RowRule, quoted
from tabtwin.rules.language import show_state
from tabtwin.rules.rounding import rounding_error
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import INVENTED, LABELS

FEWEST_PEOPLE = 10  # who show a rule at work
ROWS_A_PERSON = 3  # that count as evidence, since a person's rows are alike
SEARCHED_ROWS = 20_000
PROBE_ROWS = 24
MOST_LABELS = 50
MOST_TERMS = 60  # columns that are tried in a running sum


@dataclass(frozen=True, kw_only=True)
class Histories:
    """Real rows in sequence. `values` and `columns` have the derived columns of each that is `changing`."""

    values: Values
    columns: Columns
    sequences: Sequences
    traits: list[str]
    changing: list[str]
    time: str | None

    def named(self, *kinds: str) -> list[str]:
        return [name for name in self.changing if self.columns[name].kind in kinds]

    def quantities(self, name: str) -> Floats:
        return self.columns[name].quantities(self.values[name])

    def is_shown(self, rows: Bools) -> bool:
        return self.sequences.holders(rows) >= FEWEST_PEOPLE


def find_across(real: Histories) -> Iterator[RowRule]:
    rows = real.sequences.some_later(ROWS_A_PERSON, np.random.default_rng(0))[:SEARCHED_ROWS]
    sample = {name: values[rows] for name, values in real.values.items()}
    yield from _running_sums(real)
    yield from _in_step(real, sample)
    yield from _successions(real, sample)
    yield from _orders(real, sample)
    yield from _lasting_states(real, sample)
    yield from _ties(real, sample)
    yield from _ends(real)


def _is_evident(held: Bools, chance: float) -> bool:
    return bool(held.sum() >= FEWEST_PEOPLE and -held.sum() * np.log(max(chance, 1e-300)) > EVIDENCE)


def _running_sums(real: Histories) -> Iterator[Formula]:
    """A counter, or a balance that one or two other columns add to and take from."""
    numbers = [name for name in real.changing if isinstance(real.columns[name].codec, NumberCodec)]
    for name in numbers:
        steps = real.values[change(name)]
        is_moving = np.nan_to_num(steps) != 0
        if name == real.time or not real.is_shown(is_moving):
            continue
        rows = np.flatnonzero(is_moving)
        probe = rows[:: len(rows) // PROBE_ROWS + 1]
        error = rounding_error(real.columns[name], real.values[name][probe])
        if (steps[probe] == steps[probe[0]]).all():
            yield _sum_of(name, [("+" if steps[probe[0]] > 0 else "-", abs(float(steps[probe[0]])))])
            continue
        others = [other for other in numbers if other != name][:MOST_TERMS]
        signed = [(sign, other) for other in others for sign in "+-"]
        amounts = {(sign, other): real.quantities(other)[probe] * (1 if sign == "+" else -1) for sign, other in signed}
        for terms in itertools.chain(itertools.combinations(signed, 1), itertools.combinations(signed, 2)):
            if (np.abs(sum(amounts[term] for term in terms) - steps[probe]) <= error).all():
                yield _sum_of(name, [(sign, Name(other)) for sign, other in terms])
                break


def _in_step(real: Histories, sample: Values) -> Iterator[Formula]:
    """Two numbers whose difference is each person's own, as a year's and an age's is. The time leads."""
    numbers = [name for name in real.changing if isinstance(real.columns[name].codec, NumberCodec)][:MOST_TERMS]
    numbers.sort(key=lambda name: name != real.time)
    followers = set()
    for lead, name in itertools.combinations(numbers, 2):
        steps, own = sample[change(lead)], sample[change(name)]
        is_moving = (np.nan_to_num(steps) != 0) & ~np.isnan(own)
        for sign, undone in ("+-", "-+"):
            is_equal = np.isclose(own, steps if sign == "+" else -steps)
            if name not in followers and is_equal[is_moving].all() and _is_evident(is_moving, 0.5):
                followers.add(name)
                yield _sum_of(name, [(sign, Name(lead)), (undone, Name(previous(lead)))])


def _sum_of(name: str, added: list[tuple[str, Name | float]]) -> Formula:
    text = f"{quoted(name)} = {quoted(previous(name))}"
    terms: list[Term] = [Name(previous(name))]
    for sign, term in added:
        text += f" {sign} {quoted(term.column) if isinstance(term, Name) else format(term, '.15g')}"
        terms += [term, sign]
    return Formula(text, name, terms)


def _successions(real: Histories, sample: Values) -> Iterator[Lookup]:
    """Labels that come in a fixed cycle, as the tests of a panel do."""
    later = real.sequences.later
    for name in real.named(*LABELS):
        pairs = np.unique(np.nan_to_num([real.values[previous(name)][later], real.values[name][later]], nan=-1), axis=1)
        keys, results = np.where(pairs < 0, np.nan, pairs)
        is_fixed = len(np.unique(pairs[0])) == len(keys) <= MOST_LABELS
        if is_fixed and _is_evident(sample[change(name)] > 0, 0.5):
            yield Lookup(f"{quoted(previous(name))} -> {quoted(name)}", name, previous(name), keys, results)


def _orders(real: Histories, sample: Values) -> Iterator[Order]:
    """What only rises or falls, what a trait bounds, and what ends before the next row begins."""
    quantities = [name for name in real.changing if real.columns[name].grid]
    for name in quantities:
        steps = real.values[change(name)]
        steps = np.where(np.isnan(real.quantities(name)), np.nan, steps)
        sides = [real.columns[previous(name)], real.columns[name]]
        for sign in (1, -1):
            is_believed = name == real.time or _is_evident(sign * sample[change(name)] > 0, 0.3)
            if is_believed and not (sign * steps < 0).any() and (sign * steps > 0).any():
                is_strict = not (steps == 0).any() and _is_evident(sign * sample[change(name)] > 0, 0.8)
                yield Order.between(*sides[::sign], strict=is_strict)
    if real.time not in quantities:
        return
    assert real.time is not None
    traits = [name for name in real.traits if real.columns[name].grid]
    for other in [*traits, *(previous(name) for name in quantities if name != real.time)]:
        pair = {name: real.columns[name].quantities(sample[name]) for name in (real.time, other)}
        is_date = real.columns[other].kind == "datetime"
        for order in find_orders(pair, real.columns, given=()):
            if other in traits or (is_date and order.column == real.time and _follows(real, other)):
                yield order


def _follows(real: Histories, name: str) -> bool:
    """Whether the column of the row before says more than that row's time does, as a discharge does."""
    assert real.time is not None
    return real.is_shown(real.quantities(name) > real.quantities(previous(real.time)))


def _lasting_states(real: Histories, sample: Values) -> Iterator[Implied]:
    """A label that is never left, as having been married."""
    for name in real.named(*LABELS):
        column = real.columns[name]
        before = real.values[previous(name)]
        is_left = (real.values[change(name)] > 0) & ~np.isnan(real.values[name])
        labels = np.unique(before[~np.isnan(before)])
        if len(labels) > MOST_LABELS or not real.is_shown(is_left):
            continue
        for label in np.setdiff1d(labels, before[is_left]):
            is_elsewhere = ~np.isnan(before) & (before != label)
            chance = 1 - is_left.sum() / max(is_elsewhere.sum(), 1)
            if _is_evident(sample[previous(name)] == label, chance):
                test = show_state(real.columns[previous(name)], label)
                text = f"{show_state(column, label)} when {test}"
                yield Implied(text, name, float(label), previous(name), when=Allowed.of([label]), exact=False)


def _ties(real: Histories, sample: Values) -> Iterator[Implied]:
    """What rows of one time share, and the labels after which the time stays."""
    if real.time is None:
        return
    time = change(real.time)
    is_tied = real.values[time] == 0
    if not real.is_shown(is_tied):
        return
    for name in real.changing:
        stays = real.values[change(name)] == 0
        chance = (sample[change(name)][sample[time] != 0] == 0).mean() if (sample[time] != 0).any() else 1
        if name != real.time and stays[is_tied].all() and _is_evident(sample[time] == 0, chance):
            exact = real.columns[name].kind in INVENTED and not stays[~is_tied].any()  # as a visit's number is
            text = f"{quoted(change(name))} = 0 {'exactly ' * exact}when {quoted(time)} = 0"
            yield Implied(text, change(name), 0.0, time, when=Allowed.of([0]), exact=exact)
    for name in real.named(*LABELS):
        before = real.values[previous(name)]
        labels = np.setdiff1d(before[is_tied & ~np.isnan(before)], before[~is_tied])
        held = np.isin(sample[previous(name)], labels)
        explained = np.isin(before[is_tied], labels).mean()
        if len(labels) <= MOST_LABELS and explained > 0.5 and _is_evident(held, (sample[time] == 0).mean() ** 2):
            exact = bool(explained == 1)
            text = f"{quoted(time)} = 0 {'exactly ' * exact}when {label_test(real.columns[previous(name)], labels)}"
            yield Implied(text, time, 0.0, previous(name), when=Allowed.of(labels), exact=exact)


def _ends(real: Histories) -> Iterator[Implied]:
    """A state that no row follows, as death."""
    is_last = real.sequences.is_last
    for name in real.changing:
        column = real.columns[name]
        values = real.values[name]
        if column.kind in LABELS:
            final = np.setdiff1d(values[is_last & ~np.isnan(values)], values[~is_last])
            shown = [label for label in final[:MOST_LABELS] if _is_evident(values == label, is_last.mean())]
            when = Allowed.of(shown)
            test = label_test(column, np.array(shown)) if shown else ""
        else:
            when = Allowed.of([0]) if column.kind in INVENTED else Allowed.between(-np.inf, np.inf)
            test = f"{quoted(name)} is filled"
        held = when.holds(values, column)
        if test and is_last[held].all() and _is_evident(held, is_last.mean()):
            exact = np.array_equal(held, is_last)
            text = f"{quoted(IS_LAST)} = true {'exactly ' * exact}when {test}"
            yield Implied(text, IS_LAST, 1.0, name, when=when, exact=exact)
