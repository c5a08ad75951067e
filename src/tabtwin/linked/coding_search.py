"""Choosing how each column is drawn: the way that leaves least to learn."""

import graphlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import ndtri

from tabtwin.arrays import Bools, Floats
from tabtwin.columns.codecs import NumberCodec, TimeCodec
from tabtwin.columns.column import Column, Values
from tabtwin.columns.grid import DAY
from tabtwin.columns.observed import Observed
from tabtwin.linked.codings import Ageing, Anchored, Coding, Plain, Repeated, Scaled, Sticky, finest_decimals, inputs_of
from tabtwin.linked.entropy import code_length, flag_length, spread
from tabtwin.linked.names import EVENT, earlier, first, goal, last_step, latest, towards
from tabtwin.model.variables import Variable, VariableMap
from tabtwin.rules.across import change, previous
from tabtwin.rules.building import needs_of
from tabtwin.rules.kinds import Cap, Fixing, Order
from tabtwin.rules.selection import RuleSet
from tabtwin.schema.spec import INVENTED, LABELS

SEARCHED_ROWS = 3_000
FEWEST_ROWS = 30
FEWEST_PEOPLE = 20  # who start afresh, for that to have a model
LEAST_SAVED = 0.25  # in nats; less is within the estimate's error
FOR_MORE_TERMS = 0.1
SHARPEST = 0.1  # the least share of its spread to which a network narrows a value down
SMOOTH = 1.8  # nats that a step towards a goal must save; a network follows a rougher course better
FEW_LABELS = 4
FEW_VALUES = 8
LEAST_STICKY = 0.15  # the share of rows that stay, beyond chance
LEAST_STAYS = 0.005
CLEAR = 2.5  # standard errors
IDENTITY = 1.2  # nats: a residual of about three values
LEAST_RETURNS = 0.02
MOST_SIGN_LABELS = 12
MOST_ANCHORS = 6  # of the other columns, the likeliest
YEAR = 365.25
AGE_RATES = (1 / YEAR, 1 / 12, 7 / YEAR, 1 / 4)  # for a time in days, months, weeks or quarters
LEAST_AGEING = 0.99  # of the rows


@dataclass(frozen=True, kw_only=True)
class CodingSearch:
    observed: Observed[Values]  # the rows' own columns, and what was known before each
    table: VariableMap
    rules: RuleSet
    known: Sequence[str]  # the columns that are known before any of these is drawn
    given: Sequence[str]  # of those, the columns of other tables
    time: str | None
    has_past: bool
    by_label: Collection[str] = ()  # the columns whose latest value is that of the row's label

    @property
    def real(self) -> Values:
        return self.observed.values

    def codings(self, names: Sequence[str], opening: Collection[str] = ()) -> list[Coding]:
        """No column is made to depend on itself, through anchors or rules. The `opening` ones come before the rest."""
        inputs: dict[str, set[str]] = {name: set() for name in names}
        for name, needs in needs_of(self.rules.built).items():
            inputs[name].update(needs)
        chosen: dict[str, Coding] = {}
        options = [option for name in names for option in self._options(name, names)]
        for _, coding in sorted(options, key=lambda option: -option[0]):
            wider = inputs | {coding.column: inputs[coding.column] | set(inputs_of(coding, self.table))}
            is_early = coding.column not in opening or {*opening, *self.given} >= set(inputs_of(coding, self.table))
            if coding.column not in chosen and is_early and is_acyclic(wider):
                chosen[coding.column] = coding
                inputs = wider
        return [chosen[name] for name in names]

    def _options(self, name: str, names: Sequence[str]) -> Iterator[tuple[float, Coding]]:
        """Each with the nats that it saves."""
        yield 0.0, Plain(name)
        column = self.table.columns[name]
        outcomes = self.table.marginals[Variable(name)].outcomes
        if any(isinstance(rule, Fixing) and rule.column == name for rule in self.rules.built):
            return
        if column.kind in INVENTED:
            if self.has_past and ((self.real[change(name)] == 0) & ~np.isnan(self.real[name])).any():
                yield 1.0, Repeated(name)
        elif name in self.table.scales and self.table.scales[name].source in [
            *self.known,
            *(names if self.has_past else ()),
        ]:
            yield 1.0, _Quantity(self, column, names).scaled()
        elif name in self.table.scales and self.table.scales[name].source == EVENT:
            yield from self._on_event_scales(_Quantity(self, column, names))
        elif column.grid is None or (outcomes is not None and len(outcomes) <= FEW_VALUES):
            if self.has_past and (sticky := self._sticky_label(name)):
                yield 1.0, sticky
        elif np.count_nonzero(~np.isnan(column.quantities(self.real[name]))) >= FEWEST_ROWS:
            yield from _Quantity(self, column, names).options()

    def _on_event_scales(self, quantity: "_Quantity") -> Iterator[tuple[float, Coding]]:
        """The labels' scales overlap, so a close tie to another column, or to the row before, may say more."""
        name = quantity.name
        yield LEAST_SAVED, quantity.scaled()
        for saved, coding in quantity.options() if len(quantity.values) >= FEWEST_ROWS else ():
            if name not in self.by_label or (isinstance(coding, Anchored) and not coding.is_step):
                yield saved, coding

    def _sticky_label(self, name: str) -> Sticky | None:
        """With few labels, a network learns each one's own chance to stay."""
        values = self.real[name]
        is_known = ~np.isnan(values + self.real[latest(name)])
        if is_known.sum() < FEWEST_ROWS:
            return None
        shares = np.unique(values[is_known], return_counts=True)[1] / is_known.sum()
        stays = (values == self.real[latest(name)])[is_known].mean()
        is_sticky = stays == 1 or (
            len(shares) > FEW_LABELS and stays - shares @ shares > LEAST_STICKY * (1 - shares @ shares)
        )
        return Sticky(name, self.returns(name)) if is_sticky else None

    def returns(self, name: str) -> bool:
        return bool((self.real[name] == self.real[earlier(name)]).mean() > LEAST_RETURNS)


def is_acyclic(inputs: dict[str, set[str]]) -> bool:
    try:
        graphlib.TopologicalSorter(inputs).prepare()
    except graphlib.CycleError:
        return False
    return True


class _Quantity:
    """The ways to draw one number or date, judged on some of the rows in which it is filled."""

    def __init__(self, search: CodingSearch, column: Column, drawn: Sequence[str]) -> None:
        self.search = search
        self.column = column
        self.name = column.name
        rows = np.flatnonzero(~np.isnan(column.quantities(search.real[self.name])))
        some = search.observed.take(rows[:: len(rows) // SEARCHED_ROWS + 1])
        self.real = some.values
        self.people = some.person_numbers
        self.values = self.real[self.name]
        assert column.grid
        self.width = column.grid.width or 10.0 ** -finest_decimals(column, self.values)
        self.others = [search.table.columns[name] for name in [*search.known, *drawn] if name != self.name]
        self.length = code_length(self.values, self.width)

    def options(self) -> Iterator[tuple[float, Coding]]:
        if ageing := self._ageing():
            yield np.inf, ageing
        if goal(self.name) in self.search.given:
            bridge = Anchored(column=self.name, base=latest(self.name), added=[towards(self.name)], factors=[1.0])
            if (saved := self.length - self._anchored_length(bridge)) > SMOOTH:
                yield saved + LEAST_SAVED, bridge
        anchors = list(self._anchors())
        lengths = [self._anchored_length(anchor) + FOR_MORE_TERMS * bool(anchor.added) for anchor in anchors]
        plain = min([self.length, *(self._length_given(one.anchor(self.real, self.search.table)) for one in anchors)])
        for anchor, length in zip(anchors, lengths, strict=True):
            saved = (self.length if self._is_ordered_by(anchor) else plain) - length
            if saved > LEAST_SAVED:
                _, is_fresh = anchor.residuals(self.real, self.search.table)
                has_fresh = len(np.unique(self.people[is_fresh])) >= FEWEST_PEOPLE
                # Steps from the row before would drift away from an identity within the row.
                is_identity = not anchor.is_step and length < IDENTITY
                yield self.length - length + IDENTITY * is_identity, replace(anchor, has_fresh=has_fresh)
        if self.search.has_past:
            before = self.real[latest(self.name)]
            moves = self.values != before
            sticky = flag_length(moves) + moves.mean() * self._length_given(before, moves)
            if plain - sticky > LEAST_SAVED / 2 or self.stays_beyond_chance():
                saved = max(self.length - sticky + LEAST_SAVED, LEAST_SAVED)
                yield saved, Sticky(self.name, self.search.returns(self.name))

    def scaled(self) -> Scaled:
        is_sticky = self.search.has_past and self.stays_beyond_chance()
        return Scaled(self.name, is_sticky, is_sticky and self.search.returns(self.name))

    def stays_beyond_chance(self) -> bool:
        """The value before the last change is about as near, and shows how often values are equal by chance."""
        rows = ~np.isnan(self.real[earlier(self.name)])
        stays, returns = (np.sum((self.values == self.real[name(self.name)])[rows]) for name in (latest, earlier))
        is_lasting = np.mean((self.values == self.real[latest(self.name)]) & ~rows) > LEAST_STICKY
        return bool(
            is_lasting or stays - returns > max(CLEAR * np.sqrt(stays + returns), LEAST_STAYS * rows.sum(), returns)
        )

    def _is_ordered_by(self, anchor: Anchored) -> bool:
        """A difference keeps an order by construction, where a network's value would often break it."""
        base = previous(self.name) if anchor.is_step else anchor.base
        orders = [rule.order if isinstance(rule, Cap) else rule for rule in self.search.rules.built]
        return any(isinstance(rule, Order) and {rule.column, rule.lower} == {self.name, base} for rule in orders)

    def _length_given(self, other: Floats, rows: Bools | None = None) -> float:
        """What a network leaves of the values themselves, if it knows another column."""
        values, other = (self.values, other) if rows is None else (self.values[rows], other[rows])
        both = ~np.isnan(other)
        length = self.length if rows is None else code_length(values, self.width)
        if both.sum() < FEWEST_ROWS:
            return length
        left = max(1 - _score_correlation(values[both], other[both]) ** 2, SHARPEST**2)
        return max(length + both.mean() * np.log(left) / 2, length / 3)

    def _anchored_length(self, anchor: Anchored) -> float:
        residuals, is_fresh = anchor.residuals(self.real, self.search.table)
        share = float(is_fresh.mean())
        if share > 0.5:
            return np.inf
        fresh = code_length(self.values[is_fresh], self.width) if is_fresh.sum() >= FEWEST_ROWS else self.length
        choice = flag_length(is_fresh) if anchor.resets else 0
        return choice + share * fresh + (1 - share) * code_length(residuals[~is_fresh], self.width)

    def _quantities(self, column: Column) -> Floats:
        return column.quantities(self.real[column.name])

    def _anchors(self) -> Iterator[Anchored]:
        family = _family(self.column)
        alike = self._likeliest([one for one in self.others if _family(one) == family], self.values)
        yield from (Anchored(column=self.name, base=one.name) for one in alike)
        time = self.search.time
        if time and family == "number" and _family(self.search.table.columns[time]) == family:
            since = self.real[time] - self.values
            for other in self._likeliest([one for one in self.others if _family(one) == family], since, count=1):
                if time not in (self.name, other.name):
                    yield Anchored(column=self.name, base=time, added=[other.name], factors=[-1.0])
        if self.search.has_past:
            yield from self._anchors_in_the_past()

    def _likeliest(self, others: list[Column], wanted: Floats, count: int = MOST_ANCHORS) -> list[Column]:
        """Those whose difference from `wanted` varies least, and less than it does."""
        spreads = {one.name: spread(wanted - self._quantities(one)) for one in others}
        closer = [one for one in others if spreads[one.name] < spread(wanted)]
        return sorted(closer, key=lambda one: spreads[one.name])[:count]

    def _anchors_in_the_past(self) -> Iterator[Anchored]:
        bare = Anchored(column=self.name, base=latest(self.name))
        steps = self.values - self.real[bare.base]
        anchors = [bare, *(self._with_time(bare, rate) for rate in self._rates(steps))]
        yield from anchors
        yield replace(bare, added=[last_step(self.name)], factors=[1.0])
        if 0 < (steps < 0).mean() < 0.5 * (steps > 0).mean():
            yield from (replace(anchor, resets=True) for anchor in anchors)
        if _family(self.column) != "number":
            return
        numbers = [one for one in self.others if _family(one) == "number" and one.name not in self.search.known]
        amounts = {one.name: np.nan_to_num(self._quantities(one)) for one in numbers}
        hits = {name: self._is_near(np.abs(steps), np.abs(amount)) & (amount != 0) for name, amount in amounts.items()}
        likely = [name for name in sorted(hits, key=lambda name: -hits[name].sum())[:2] if hits[name].mean() > 0.05]
        factors = {name: 1.0 if (steps * amounts[name])[hits[name]].sum() > 0 else -1.0 for name in likely}
        for count in (1, 2):
            for added in itertools.combinations(likely, count):
                yield replace(bare, added=list(added), factors=[factors[name] for name in added])
        for name in likely[:1]:
            yield from self._signed(
                replace(bare, added=[name], factors=[1.0]), np.sign(steps * amounts[name]) * hits[name]
            )

    def _is_near(self, values: Floats, others: Floats) -> Bools:
        return np.asarray(np.abs(values - others) < 1.5 * self.width)

    def _rates(self, steps: Floats) -> list[float]:
        time = self.search.time
        if time is None or self.search.table.columns[time].grid is None:
            return []
        gaps = self.real[time] - self.real[previous(time)]
        rows = (gaps > 0) & (steps >= 0)
        if rows.sum() < FEWEST_ROWS or not np.ptp(gaps[rows]):
            return []
        rate = float(np.median(steps[rows] / gaps[rows]))
        usual = [one for one in (1.0, *self._age_rates(), 1 / DAY) if abs(rate / one - 1) < 0.2]
        return usual[:1] or ([float(f"{rate:.2g}")] if rate else [])

    def _with_time(self, anchor: Anchored, rate: float) -> Anchored:
        assert self.search.time
        return replace(anchor, added=[self.search.time, previous(self.search.time)], factors=[rate, -rate])

    def _signed(self, anchor: Anchored, signs: Floats) -> Iterator[Anchored]:
        """An amount that is paid in or taken out, as a label says."""
        for other in self.others:
            codes = self.real[other.name]
            rows = ~np.isnan(codes + signs)
            if other.kind in LABELS and rows.any() and codes[rows].max() < MOST_SIGN_LABELS:
                by_code = np.sign(np.bincount(codes[rows].astype(int), signs[rows]))
                if len(np.unique(by_code)) > 1:
                    yield replace(anchor, signed_by=other.name, signs=by_code.tolist())

    def _age_rates(self) -> Sequence[float]:
        assert self.search.time
        return (1 / YEAR / DAY,) if _family(self.search.table.columns[self.search.time]) == "date" else AGE_RATES

    def _ageing(self) -> Ageing | None:
        """A number that is never a whole unit away from its first value plus the time since."""
        time = self.search.time
        if not (time and self.search.has_past and _family(self.column) == "number") or len(self.column.codes):
            return None
        grown = self.values - self.real[first(self.name)]
        elapsed = self.real[time] - self.real[first(time)]
        rows = ~np.isnan(grown)
        if (grown > 0).sum() < FEWEST_ROWS or (self.values < self.real[latest(self.name)]).mean() > 1 - LEAST_AGEING:
            return None
        for rate in self._age_rates():
            misses = (grown - rate * elapsed)[rows]
            is_unbiased = abs(misses.mean()) < 0.25 * np.abs(grown[rows]).mean()
            if is_unbiased and (np.abs(misses) < 1.01 * self.width).mean() >= LEAST_AGEING:
                return Ageing(column=self.name, time=time, rate=rate)
        return None


def _family(column: Column) -> str | None:
    """Columns of one family can be taken from each other."""
    if isinstance(column.codec, TimeCodec):
        return "date" if column.codec.has_days else column.codec.dtype.name
    return "number" if isinstance(column.codec, NumberCodec) else None


def _score_correlation(values: Floats, others: Floats) -> float:
    scores = ndtri((np.array([pl.Series(own).rank() for own in (values, others)]) - 0.5) / len(values))
    scores -= scores.mean(axis=1, keepdims=True)
    return float(scores[0] @ scores[1] / max(np.prod(np.linalg.norm(scores, axis=1)), 1e-9))
