"""Whoever stands behind any repeating key, such as a seller beside the buyers: are their own values in the twin?

All rows may share these holders, so the holdout is no control. Chance is.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import binom

from tabtwin.agreement import key_step
from tabtwin.arrays import Ints
from tabtwin.auditing.facts.cells import BLANK, Cells
from tabtwin.auditing.facts.sheet import FEWEST_GROUPS, Sheet
from tabtwin.dataset.naming import is_of_people, is_of_staff, nouns
from tabtwin.schema import headers

MOST_COLUMNS = 6  # of a holder, that are tried alone and in pairs
SHUFFLES = 5
NEIGHBOURS = (-3, -2, -1, 1, 2, 3)  # steps from a real number
LONG_TEXT = 20  # characters from which a text alone marks its holder
PERSONAL_WORDS = headers.BIRTH_WORDS | headers.SEX_WORDS | headers.AGE_WORDS | headers.NAME_WORDS - {"name"}
THING_WORDS = headers.THING_WORDS | {"price"}


@dataclass(frozen=True, kw_only=True)
class OwnValues:
    """Of the set of a key's columns that the twin repeats most clearly."""

    table: str
    key: str
    columns: list[str]
    telling: list[str]  # those, and all others of the key that tell most holders apart
    holders: int  # who alone have their values
    found: int
    by_chance: float  # the share of them
    searches: int
    are_people: bool  # as the names or the values of the columns show
    are_things: bool  # likewise
    is_disguised: bool  # the twin has the values under another key, so whoever made it took the key for private

    @property
    def p_value(self) -> float:
        return float(binom.sf(self.found - 1, self.holders, min(self.by_chance + 0.5 / self.holders, 1)))


def count_own_values(sheets: Mapping[str, Sheet], shared: list[str]) -> Iterator[OwnValues]:
    """In the `shared` tables, which were not split by people, each row is a holder too."""
    for sheet in sheets.values():
        if sheet.declared.public:
            continue
        keys = {key: sheet.fixed[key] for key in sheet.keys}
        if sheet.name in shared:
            first = next((cells for cells in sheet.varied if cells.is_unique and cells.name in sheet.linked), None)
            keys |= {first: [cells for cells in sheet.varied if cells is not first]} if first else {}
        for key, fixed in keys.items():
            if key.distinct >= FEWEST_GROUPS and (found := _most_repeated(sheet, key, fixed)):
                yield found


def _most_repeated(sheet: Sheet, key: Cells, fixed: list[Cells]) -> OwnValues | None:
    own = [cells for cells in fixed if not (sheet.may_be_invented(cells) and cells.new_share > 0.5)]
    own = [cells for cells in own if cells.name not in sheet.linked and not cells.header.is_key]
    own = sorted(own, key=lambda cells: -cells.distinct)[: 2 * MOST_COLUMNS]
    sets: list[tuple[Cells, ...]] = [(cells,) for cells in own[:MOST_COLUMNS] if _marks_alone(cells)]
    sets += itertools.combinations(own[:MOST_COLUMNS], 2)
    sets += [tuple(own)] * (len(own) > 2)
    codes = key.codes[key.real]
    rows = np.unique(codes, return_index=True)[1]
    rows = rows[codes[rows] != BLANK]
    found = [one for columns in sets if (one := _own_values(sheet, key, columns, rows, len(sets)))]
    best = max(found, key=lambda one: (one.found - 4 * one.by_chance * one.holders, -len(one.columns)), default=None)
    telling = [cells.name for cells in own if 2 * cells.distinct > key.distinct]
    return best and replace(best, telling=list(dict.fromkeys([*best.columns, *telling])))


def _marks_alone(cells: Cells) -> bool:
    """A word that only one holder has is still a word."""
    if cells.is_text:
        return bool(cells.examples.str.len_chars().to_numpy().mean() >= LONG_TEXT) and not cells.shape
    return cells.is_quantity


def _marks(codes: list[Ints]) -> Ints:
    return np.asarray(sum(own.astype(np.uint64) * key_step(place) for place, own in enumerate(codes)))


def _own_values(sheet: Sheet, key: Cells, columns: tuple[Cells, ...], rows: Ints, searches: int) -> OwnValues | None:
    rows = rows[np.all([cells.codes[rows] != BLANK for cells in columns], axis=0)]
    marks = _marks([cells.codes[rows] for cells in columns])
    _, places, counts = np.unique(marks, return_inverse=True, return_counts=True)
    is_own = counts[places] == 1
    twin = _marks([cells.codes[key.twin] for cells in columns])
    is_found = is_own & np.isin(marks, twin)
    if is_own.sum() < FEWEST_GROUPS or not is_found.any():
        return None
    # By Good and Turing, fresh holders meet a lone value as often as real ones share theirs.
    drawn = len(np.unique(twin)) / len(counts)
    natural = 1 - np.exp(-2 * max(drawn, 1) * (counts == 2).sum() / is_own.sum())
    with_key = [_marks([cells.codes[own] for cells in (*columns, key)]) for own in (rows[is_found], key.twin)]
    about = [key, *sheet.fixed.get(key, sheet.varied)]
    names = [*(cells.name for cells in columns), *nouns(sheet.name) * key.is_unique]
    return OwnValues(
        table=sheet.name,
        key=key.name,
        columns=[cells.name for cells in columns],
        telling=[],
        holders=int(is_own.sum()),
        found=int(is_found.sum()),
        by_chance=float(max(natural, _near_misses(sheet, columns, rows[is_own], marks, twin))),
        searches=searches,
        are_people=_names_people(sheet, key) or any(_is_personal(cells) for cells in about),
        are_things=key.header.names_no_people or any(headers.Header(name).has(THING_WORDS) for name in names),
        is_disguised=bool(np.isin(with_key[0], with_key[1]).mean() < 0.5),
    )


def _near_misses(sheet: Sheet, columns: tuple[Cells, ...], rows: Ints, real: Ints, twin: Ints) -> float:
    """The share of values that nobody has, but might, and that the twin has too: shuffled ones, or a number's next."""
    first = columns[0]
    if len(columns) > 1:
        fake = np.concatenate(
            [_marks([sheet.rng.permutation(cells.codes[rows]) for cells in columns]) for _ in range(SHUFFLES)]
        )
    elif first.is_quantity and first.step:
        steps = np.round(first.numbers / first.step)
        real, twin = steps[first.real], steps[first.twin]
        unit = max(np.gcd.reduce(np.nan_to_num(np.diff(steps[rows])).clip(-1e18, 1e18).astype(np.int64)), 1)
        fake = np.add.outer(steps[rows], np.multiply(NEIGHBOURS, unit)).ravel()
    else:
        return 0.0
    fake = fake[~np.isin(fake, real)]
    # Where the real values leave no room between them, any twin meets them.
    return float(np.isin(fake, twin).mean()) if len(fake) >= len(rows) else 1.0


def _names_people(sheet: Sheet, key: Cells) -> bool:
    return key.header.names_people or (key.is_unique and (is_of_people(sheet.name) or is_of_staff(sheet.name)))


def _is_personal(cells: Cells) -> bool:
    return bool(cells.shape or cells.header.has(PERSONAL_WORDS)) and not cells.header.has(THING_WORDS)
