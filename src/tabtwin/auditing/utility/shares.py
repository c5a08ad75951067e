"""The share of people who have each common label, by each of their main traits. A trial reports its events so."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from tabtwin.arrays import Floats, Ints, positions
from tabtwin.auditing.facts.cells import BLANK, TWIN, Cells
from tabtwin.auditing.facts.groups import Groups
from tabtwin.auditing.facts.references import Reference
from tabtwin.auditing.facts.sheet import COMMON, Sheet

MOST_TRAITS = 8
MOST_TRAIT_LABELS = 6
MOST_COLUMNS = 6
MOST_LABELS = 40
FEWEST_PEOPLE = 15  # with a label, and with a trait
CLEAR = 0.05  # the chance that any difference of unrelated columns counts as clear


@dataclass(frozen=True, kw_only=True)
class ShareGap:
    """Each pair has the share among the people with the trait, and among the others."""

    table: str
    columns: tuple[str, str]  # of the label and of the trait
    label: str
    trait: str
    real: tuple[float, float]
    twin: tuple[float, float]
    real_error: float  # of the gap
    twin_error: float

    @property
    def gap(self) -> float:
        return self.real[0] - self.real[1]

    @property
    def kept(self) -> float:
        return (self.twin[0] - self.twin[1]) / self.gap

    @property
    def shortfall(self) -> float:
        """In standard errors."""
        return (1 - self.kept) * abs(self.gap) / float(np.hypot(self.real_error, self.twin_error))


@dataclass(frozen=True)
class _Events:
    sheet: Sheet
    people: Ints  # of each of its rows, or -1
    columns: list[Cells]


def compare_shares(
    sheets: Mapping[str, Sheet], references: list[Reference], table: str, key: str | None
) -> list[ShareGap]:
    """The gaps that are clear in the real data. The people are the rows of a `table`, or its groups by a `key`."""
    sheet = sheets[table]
    rows: Ints = np.arange(len(sheet.sides))
    person = rows
    traits = sheet.varied
    events = []
    if key in sheet.cells and sheet.cells[key] in sheet.fixed:
        groups = Groups.of(sheet.cells[key])
        traits = sheet.fixed[groups.key]
        rows, person = groups.first, np.full(len(person), -1)
        person[groups.rows] = groups.numbers
        events.append(_Events(sheet, person, [cells for cells in sheet.varied if cells not in traits]))
    for one in references:
        if one.parent is sheet and one.child is not sheet and not one.child.declared.public:
            events.append(_Events(one.child, np.append(person, -1)[one.rows], one.child.varied))
    traits = [cells for cells in traits if cells.distinct <= MOST_TRAIT_LABELS and not sheet.may_be_invented(cells)]
    # Of two labels, the first only mirrors the second.
    codes = {one: np.flatnonzero(sheet.holders(one) >= COMMON)[one.distinct == 2 :] for one in traits[:MOST_TRAITS]}
    tests = [gap for own in events for gap in _gaps(own, codes, rows, sheet.sides[rows] == TWIN)]
    return [gap for gap in tests if ndtr(-abs(gap.gap) / gap.real_error) * len(tests) < CLEAR]


def _gaps(events: _Events, traits: Mapping[Cells, Ints], rows: Ints, is_twin: np.ndarray) -> Iterator[ShareGap]:
    labelled = [cells for cells in events.columns if cells.is_text and not events.sheet.may_be_invented(cells)]
    for cells in labelled[:MOST_COLUMNS] if traits else ():
        codes = np.argsort(-cells.counts, kind="stable")[: min(MOST_LABELS, cells.distinct)]
        has = np.zeros((len(rows) + 1, len(codes) + 1), bool)
        has[events.people, positions(cells.codes + 0.0, codes + 0.0)] = True
        has = has[:-1, :-1]
        holders = has[~is_twin].sum(axis=0) * (events.sheet.holders(cells)[codes] >= COMMON)
        common = np.flatnonzero(np.minimum(holders, (~is_twin).sum() - holders) >= FEWEST_PEOPLE)
        labels = {place: f"{cells.name} = {cells.label(codes[place])}" for place in common}
        for trait, codes_of_trait in traits.items():
            own = trait.codes[rows]
            for code in codes_of_trait:
                sides = [side & (own != BLANK) for side in (~is_twin, is_twin)]
                parts = [has[side & part] for side in sides for part in (own == code, own != code)]
                if min(map(len, parts)) < FEWEST_PEOPLE:
                    continue
                shares = np.array([part.mean(axis=0) for part in parts])
                errors = [_error(parts[at], parts[at + 1]) for at in (0, 2)]
                for place, label in labels.items():
                    yield ShareGap(
                        table=events.sheet.name,
                        columns=(cells.name, trait.name),
                        label=label,
                        trait=f"{trait.name} = {trait.label(code)}",
                        real=(shares[0, place], shares[1, place]),
                        twin=(shares[2, place], shares[3, place]),
                        real_error=errors[0][place],
                        twin_error=errors[1][place],
                    )


def _error(first: np.ndarray, second: np.ndarray) -> Floats:
    """Of the difference between two shares, as Agresti and Caffo have it."""
    variances = [
        (share := (own.sum(axis=0) + 1) / (len(own) + 2)) * (1 - share) / (len(own) + 2) for own in (first, second)
    ]
    return np.asarray(np.sqrt(sum(variances)))
