"""Facts about the rows that share a key: how many they are, which labels they have, and in what order."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import kolmogorov

from tabtwin.arrays import Bools, Floats, Ints, Rng, positions
from tabtwin.auditing.facts.cells import HOLDOUT, TRAIN, TWIN, Cells
from tabtwin.auditing.facts.fact import FACTS, Fact
from tabtwin.auditing.facts.sheet import COMMON, EVIDENCE, FEWEST_CASES, TELLING, Sheet
from tabtwin.schema.personal_data import FULL_NAMES

NEARLY_ALL = 0.97  # of the groups
SIZE_SLACK = 1.2  # by which factor a group may be larger or smaller, and count as the same
SIZE_ALLOWANCE = 0.08  # of the distance between two distributions of sizes
MOST_LABELS = 24  # of a column
MOST_STATED = 6  # of one column's labels
MOST_LABELLED = 20  # columns
MOST_SUMS = 8
MOST_COUNTS = 4_000_000  # groups x labels


@dataclass(frozen=True)
class Groups:
    key: Cells
    rows: Ints  # those with a key
    numbers: Ints  # the group of each
    first: Ints  # a row of each group

    @classmethod
    def of(cls, key: Cells) -> "Groups":
        rows = np.flatnonzero(key.groups >= 0)
        _, first, numbers = np.unique(key.groups[rows], return_index=True, return_inverse=True)
        return cls(key, rows, numbers, rows[first])

    @functools.cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.numbers)

    @functools.cached_property
    def sides(self) -> Ints:
        return self.key.sides[self.first]

    def sums(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.numbers, np.nan_to_num(values[self.rows]), len(self.first)).astype(float)

    def least(self, values: Floats, labels: Ints | None = None, count: int = 1) -> Floats:
        """Shaped (groups, labels); NaN where a group has no value. Label -1 is none."""
        least = np.full((len(self.first), count + 1), np.nan)
        places = self.numbers * (count + 1) + (0 if labels is None else labels[self.rows] % (count + 1))
        np.fmin.at(least.ravel(), places, values[self.rows])
        return least[:, :count]

    def at_rows(self, name: str, values: Floats, source: Cells) -> Cells:
        spread = np.full(len(self.key.sides), np.nan)
        spread[self.rows] = values[self.numbers].round(9)
        sources = tuple(dict.fromkeys([self.key.name, source.name]))
        return Cells(
            name, pl.Series(spread, nan_to_null=True), self.key.sides, f"({self.key.name})", sources, is_total=True
        )


def totals(sheet: Sheet, groups: Groups) -> Iterator[Cells]:
    """Each group's size and sums, which a column that is fixed within it may equal."""
    key = groups.key
    once = [cells for cells in sheet.varied if cells.filled == key.distinct]
    fixed = [cells for cells in [*sheet.fixed[key], *once] if cells.values.dtype.is_numeric()]
    if any(not sheet.may_be_invented(cells) for cells in fixed):
        yield groups.at_rows(f"the number of rows of its {key.name}", groups.sizes + 0.0, key)
        summed = [cells for cells in sheet.varied if cells.values.dtype.is_numeric() and cells not in (key, *fixed)]
        for cells in summed[:MOST_SUMS]:
            yield groups.at_rows(f"the sum of {cells.name} over its {key.name}", groups.sums(cells.numbers), cells)


def group_facts(sheet: Sheet, groups: Groups, blanks: list[Cells]) -> Iterator[Fact]:
    key = groups.key
    # A drug or a ward fixes other columns too, but its rows are no household, unless all have as many.
    is_label = key.is_text and not sheet.may_be_invented(key) and np.ptp(groups.sizes[groups.sides == TRAIN]) > 0
    yield from () if is_label else _sizes(sheet, groups)
    if not key.distinct or not (groups.sides == TWIN).any():
        return
    within = [cells for cells in sheet.varied if cells is not key and cells not in sheet.fixed[key]]
    for cells in within:
        if cells.is_quantity and cells.is_discrete and np.nanmin(cells.numbers[cells.real]) in (0, 1):
            yield from _numbering(sheet, groups, cells)
    declared = sheet.declared.own.order
    times = [cells for cells in within if cells.is_quantity and declared and cells.name == declared.column]
    times += [cells for cells in within if cells.values.dtype in (pl.Date, pl.Datetime)]
    labelled = [one for one in within if (one.is_discrete or not one.is_quantity) and not sheet.may_be_invented(one)]
    labelled = sorted(labelled, key=lambda cells: not cells.is_text)[:MOST_LABELLED]
    most = min(MOST_LABELS, MOST_COUNTS // len(groups.first))
    for cells in [*labelled, *blanks[:MOST_STATED]]:
        codes = sheet.common_codes(cells, most, rows=max(FEWEST_CASES, TELLING * key.distinct))
        if len(codes):
            labels = _Labels(cells, codes, positions(cells.codes + 0.0, codes + 0.0))
            yield from _counts(sheet, groups, labels)
            if times and cells.is_text and not (cells.sources or is_label):
                yield from _sequences(sheet, groups, labels, times[0])


def few_people_facts(sheet: Sheet) -> Iterator[Fact]:
    """A handful of managers are too few to be a key, and the twin should still have a handful."""
    for cells in sheet.varied:
        are_people = cells.is_text and (cells.header.names_people or cells.shape is FULL_NAMES)
        if are_people and cells not in sheet.keys and cells.filled >= COMMON * cells.distinct:
            yield from _sizes(sheet, Groups.of(cells))


def _sizes(sheet: Sheet, groups: Groups) -> list[Fact]:
    key = groups.key
    is_kept = key.is_text and key.new_share < 0.5 and not (key.header.is_key or sheet.is_declared_key(key))
    least = COMMON if is_kept or key.is_suppressed.any() else 1  # rare labels are rightly left out
    real, holdout, twin = (groups.sizes[(groups.sides == side) & (groups.sizes >= least)] for side in range(3))
    if not (len(real) and len(twin)) or (len(holdout) and _size_distance(real, holdout, sheet.rng)[1] < 0.001):
        return []
    # A warning needs both a distance and a small chance, so the surer of the far readings counts.
    readings = [_size_distance(real, twin, sheet.rng), _lost_tail(real, twin)]
    distance, chance = min(readings, key=lambda one: (one[0] < SIZE_ALLOWANCE + FACTS.warn, one[1]))
    shown = [groups.sizes[groups.sides == side] for side in (TRAIN, TWIN)]
    real_text, twin_text = (
        f"{own[0]:,}" if np.ptp(own) == 0 else f"{own.min():,} to {own.max():,} (mean {own.mean():,.1f})"
        for own in shown
    )
    fact = Fact(
        kind="group sizes",
        table=sheet.name,
        columns=(groups.key.name,),
        text=f"Each {groups.key.name} has {real_text} rows in the real data, and {twin_text} in the twin.",
        real=float(shown[0].mean()),
        twin=float(shown[1].mean()),
        excess=distance - SIZE_ALLOWANCE,
        chance=chance,
    )
    return [fact]


def _size_distance(real: Ints, other: Ints, rng: Rng) -> tuple[float, float]:
    """With its chance. A larger sample has more households, but larger districts, so the nearer reading counts."""
    total = min(real.sum(), other.sum())
    thinned = [rng.multivariate_hypergeometric(sizes, total) for sizes in (real, other)]
    readings = [
        (real + 0.0, other + 0.0),
        (real / real.sum(), other / other.sum()),
        (thinned[0][thinned[0] > 0] + 0.0, thinned[1][thinned[1] > 0] + 0.0),
    ]
    distance = min(max(_lead(first, second), _lead(second, first)) for first, second in readings)
    count = max(len(other), len(real) * min(other.sum() / real.sum(), 1))
    return distance, float(kolmogorov(distance / (1 / len(real) + 1 / count) ** 0.5))


def _lost_tail(real: Ints, twin: Ints) -> tuple[float, float]:
    """The share of the real rows in groups that are clearly larger than any of the twin's, with its chance."""
    larger = real[real > SIZE_SLACK * twin.max() * max(real.sum() / twin.sum(), 1)]
    return float(larger.sum() / real.sum()), float((len(real) / (len(real) + len(twin))) ** len(larger))


def _lead(first: Floats, second: Floats) -> float:
    """Kolmogorov and Smirnov's distance on one side, between sizes that differ by more than the slack."""
    first, second = np.sort(first), np.sort(second)
    below = np.searchsorted(second, first * SIZE_SLACK, "right") / len(second)
    return float(max((np.arange(1, len(first) + 1) / len(first) - below).max(), 0))


def _numbering(sheet: Sheet, groups: Groups, cells: Cells) -> list[Fact]:
    start = np.nanmin(cells.numbers[cells.real])
    numbers = cells.numbers - start
    sizes = groups.sizes
    holds = (groups.sums(numbers) == sizes * (sizes - 1) / 2) & (-groups.least(-numbers)[:, 0] == sizes - 1)
    holds &= groups.sums(numbers**2) == (sizes - 1.0) * sizes * (2 * sizes - 1) / 6
    if holds[(groups.sides == TRAIN) & (sizes > 1)].sum() < FEWEST_CASES:
        return []
    cases = (sizes > 1) | (np.mean(sizes[groups.sides == TRAIN] > 1) > TELLING)
    claim = f"{cells.name} numbers the rows of each {groups.key.name} from {start:.0f}"
    return sheet.fact(
        "numbering", [groups.key, cells], claim, groups.first[cases], holds[cases], least=NEARLY_ALL, cases="cases"
    )


@dataclass(frozen=True)
class _Labels:
    cells: Cells
    codes: Ints  # of the common ones
    places: Ints  # of each row's among those, or -1

    def text(self, place: int) -> str:
        label = self.cells.label(self.codes[place])
        return f"{self.cells.sources[0]} {label}" if self.cells.sources else f"{self.cells.name} = {label}"

    def shuffled(self, rng: Rng) -> Ints:
        return np.append(rng.permutation(self.places[self.cells.real]), self.places[self.cells.real.stop :])


def _counts(sheet: Sheet, groups: Groups, labels: _Labels) -> Iterator[Fact]:
    width = len(labels.codes) + 1
    counts, by_chance = (
        np.bincount(groups.numbers * width + own[groups.rows] + 1, minlength=width * len(groups.first)).reshape(
            -1, width
        )
        for own in (labels.places, labels.shuffled(sheet.rng))
    )
    is_real = groups.sides == TRAIN
    stated = 0
    for place in range(len(labels.codes)):
        own, other = counts[:, place + 1], by_chance[is_real, place + 1]
        everyone = np.ones(len(own), bool)
        options = [
            ("one row", everyone, own == 1, other == 1),
            ("a row", everyone, own > 0, other > 0),
            ("at most one row", own > 0, own == 1, other[other > 0] == 1),
        ]
        for words, cases, holds, shuffled in options:
            gain = holds[cases & is_real].mean() - shuffled.mean() if len(shuffled) else 0
            if stated < MOST_STATED and gain > TELLING and gain * len(shuffled) > EVIDENCE:
                claim = f"Each {groups.key.name} has {words} with {labels.text(place)}"
                about = [groups.key, labels.cells]
                if facts := sheet.fact(
                    "count", about, claim, groups.first[cases], holds[cases], least=NEARLY_ALL, cases="cases"
                ):
                    stated += 1
                    yield from facts
                    break


def _sequences(sheet: Sheet, groups: Groups, labels: _Labels, time: Cells) -> Iterator[Fact]:
    """For each label, the latest other that always comes before it; and whether it always comes last."""
    count = len(labels.codes)
    is_real = groups.sides < HOLDOUT
    first, by_chance = (groups.least(time.numbers, own, count) for own in (labels.places, labels.shuffled(sheet.rng)))
    end = -groups.least(-time.numbers)[:, 0]
    about = [groups.key, labels.cells, time]
    stated = 0
    for place in range(count):
        cases = ~np.isnan(first[:, place])
        if stated >= MOST_STATED or not (cases & is_real).any():
            continue
        shares, chances = (
            _share(own[is_real] <= own[is_real, place, None], own[is_real, place]) for own in (first, by_chance)
        )
        before = np.flatnonzero((shares >= NEARLY_ALL) & (chances < NEARLY_ALL - TELLING))
        options = []
        if len(before):
            other = before[np.argmax(np.nanmean((first[:, before] - first[:, [place]])[cases & is_real], axis=0))]
            options.append((f"comes only after {labels.text(other)}", first[:, other] <= first[:, place]))
        if _share((by_chance[:, [place]] == end[:, None])[is_real], by_chance[is_real, place]) < NEARLY_ALL - TELLING:
            options.append(("comes last", first[:, place] == end))
        for words, holds in options:
            claim = f"Within each {groups.key.name}, {labels.text(place)} {words}"
            facts = sheet.fact(
                "sequence", about, claim, groups.first[cases], holds[cases], least=NEARLY_ALL, cases="cases"
            )
            stated += len(facts)
            yield from facts


def _share(holds: Bools, times: Floats) -> Floats:
    """For each column, among the groups that have a time."""
    return np.asarray(holds.sum(axis=0) / max(np.count_nonzero(~np.isnan(times)), 1))
