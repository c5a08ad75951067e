"""One table on all three sides: its repeating keys, and the test that every fact goes through."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import hypergeom

from tabtwin.arrays import Bools, Ints
from tabtwin.auditing.facts.cells import BLANK, HOLDOUT, TRAIN, TWIN, Cells, stacked
from tabtwin.auditing.facts.fact import Fact, FactKind, both_figures
from tabtwin.auditing.tables import SHOWN_FROM
from tabtwin.dataset.naming import is_named_as_key
from tabtwin.schema.headers import NAME_WORDS, POSTCODE_WORDS
from tabtwin.schema.personal_labels import personal_labels
from tabtwin.schema.spec import INVENTED, TableSchema
from tabtwin.tables.definitions import TableDefinition

EXACT = 0.995  # of the cases; real data has its slips
MOSTLY = 0.85
TELLING = 0.1  # of the cases, that chance must break for a fact to be worth stating
EVIDENCE = 12.0  # nats against chance
FEWEST_CASES = 10
FEWEST_GROUPS = 8
COMMON = SHOWN_FROM  # holders; a rarer label may be suppressed, and is never printed
MOST_COLUMNS = 100  # that are compared in pairs
MOST_KEYS = 8
MOST_ALIKE = 0.25  # the chance that two rows share a key; past it, that is a label or a default
SAMPLED_ROWS = 2_000
SAMPLED_PAIRS = 600
USUAL_SLIPS = 0.15  # by which a twin may miss a fact that only mostly holds


@dataclass(eq=False)
class Sheet:
    name: str
    cells: dict[str, Cells]
    sides: Ints
    declared: TableSchema
    definition: TableDefinition | None = None
    linked: set[str] = field(default_factory=set)  # the columns at either end of a foreign key
    with_tokens: set[str] = field(default_factory=set)  # the columns whose texts hold logins or tokens
    _holders: dict[Cells, Ints] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, frames: list[pl.DataFrame], declared: TableSchema, definition: TableDefinition | None
    ) -> "Sheet":
        sides = np.repeat(np.arange(3, dtype=np.int8), [frame.height for frame in frames])
        names = [one for one in frames[TRAIN].columns if all(one in frame for frame in frames)]
        cells = {one: stacked(one, [frame[one] for frame in frames], sides) for one in names}
        return cls(name, cells, sides, declared, definition)

    @functools.cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.sides, minlength=3)

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @functools.cached_property
    def sample(self) -> Ints:
        """Training rows in a random order, in which facts are sought."""
        return self.rng.permutation(self.sizes[TRAIN])[:SAMPLED_ROWS]

    @functools.cached_property
    def varied(self) -> list[Cells]:
        return [cells for cells in self.cells.values() if cells.distinct > 1][:MOST_COLUMNS]

    @functools.cached_property
    def primary_keys(self) -> list[Cells]:
        """The columns that could be one."""
        return [
            cells
            for place, cells in enumerate(self.cells.values())
            if not place or is_named_as_key(cells.name)
            if cells.is_unique and cells.filled == self.sizes[TRAIN] and cells.is_discrete
        ]

    def is_declared_key(self, cells: Cells) -> bool:
        person = self.declared.own.person
        return cells.name in self.linked or bool(person and person.columns == [cells.name])

    def is_declared_invented(self, cells: Cells) -> bool:
        entry = self.declared.own.columns.get(cells.name)
        return entry is not None and entry.kind in (*INVENTED, "drop")

    def may_be_invented(self, cells: Cells) -> bool:
        """Whether the values only name someone or something, so that new ones do as well."""
        if self.is_declared_key(cells) or self.is_declared_invented(cells) or names_someone(cells):
            return True
        if cells.name in self.with_tokens:
            return True
        if not cells.is_discrete or cells.distinct < FEWEST_GROUPS:
            return False
        if cells.header.is_key or cells.header.names_people:
            return True
        if cells.is_unique:
            return cells.is_text or is_counter(cells)
        return cells in self.keys and (cells.new_share > 0.5 or cells.filled < FEWEST_CASES * cells.distinct)

    def pairs(self, groups: Ints) -> tuple[Ints, Ints]:
        """Each row of a group, but one, with another at random."""
        rows = self.rng.permutation(np.flatnonzero(groups >= 0))
        rows = rows[np.argsort(groups[rows], kind="stable")]
        is_pair = groups[rows[1:]] == groups[rows[:-1]]
        return rows[1:][is_pair], rows[:-1][is_pair]

    @functools.cached_property
    def agreements(self) -> dict[Cells, tuple[Bools, Bools]]:
        """For pairs of training rows that share a column's value: which columns both have filled, and equal.

        Each is shaped (pairs, varied columns). Copies of a whole row show nothing, and are left out.
        """
        found = {}
        for cells in self.varied:
            if cells.filled - cells.distinct >= FEWEST_CASES:
                pairs = np.array(self.pairs(cells.groups[cells.real]))
                pairs = pairs[:, self.rng.permutation(pairs.shape[1])[:SAMPLED_PAIRS]]
                first, second = np.stack([one.codes[pairs] for one in self.varied], axis=-1)
                differs = (first != second).any(axis=1) | (len(self.varied) <= 2)
                filled = (first != BLANK) & (second != BLANK)
                found[cells] = filled[differs], (filled & (first == second))[differs]
        return found

    @functools.cached_property
    def fixed(self) -> dict[Cells, list[Cells]]:
        """The columns that each one fixes, beyond chance."""
        chances = np.array([cells.agreement for cells in self.varied]).clip(1e-9)
        fixed = {}
        for cells, (filled, equal) in self.agreements.items():
            cases = filled.sum(axis=0)
            is_telling = (chances < 1 - TELLING) & (cases >= FEWEST_CASES) & (-cases * np.log(chances) > EVIDENCE)
            places = np.flatnonzero(is_telling & (equal.sum(axis=0) >= (2 * EXACT - 1) * cases))
            fixed[cells] = [self.varied[place] for place in places if self.varied[place] is not cells]
        return fixed

    @functools.cached_property
    def keys(self) -> list[Cells]:
        """The repeating columns whose rows belong together, the likeliest first."""
        found = [cells for cells in self.fixed if cells.is_discrete and self._strength(cells)]
        keys: list[Cells] = []
        for cells in sorted(found, key=lambda cells: (-self._strength(cells), not cells.is_text, -cells.distinct)):
            if self.is_declared_key(cells) or not self.is_trait(cells, keys):
                keys.append(cells)
        return keys[:MOST_KEYS]

    def _strength(self, cells: Cells) -> int:
        if cells.distinct < FEWEST_GROUPS or cells.name in self.declared.own.named("prose"):
            return 0
        if self.is_declared_key(cells):
            return 3
        if cells.agreement > MOST_ALIKE:
            return 0
        if is_named_as_key(cells.name) or cells.is_opaque:
            return 2
        codes = cells.codes[cells.real]
        neighbours = np.count_nonzero((codes[1:] == codes[:-1]) & (codes[1:] != BLANK))
        is_together = 2 * (neighbours - cells.agreement * cells.filled) > cells.filled - cells.distinct
        traits = [other for other in self.fixed[cells] if not (cells.is_quantity and _is_recoding(other, cells))]
        if cells.shape and cells.shape.is_shared:  # a given name fixes the sex
            traits = traits[1:]
        is_word = cells.is_text and not cells.examples.str.contains(" ", literal=True).any()
        repeats_much = cells.filled >= 2 * cells.distinct
        return int(len(traits) > (not repeats_much) or (is_together and (is_word or repeats_much)))

    def is_trait(self, cells: Cells, keys: Iterable[Cells]) -> bool:
        """Whether it repeats only because a key does, as a person's income."""
        return any(cells in self.fixed[key] and 3 * cells.distinct > key.distinct for key in keys)

    def holders(self, cells: Cells) -> Ints:
        """For each code, the fewest groups of any key that have it, or else its training rows. A name has one."""
        if cells in self._holders:
            return self._holders[cells]
        holders = cells.counts
        for key in self.keys:
            if key is not cells and key.distinct >= 4 * COMMON and 2 * key.filled > self.sizes[TRAIN]:
                pairs = np.unique(cells.codes[cells.real].astype(np.int64) * len(key.counts) + key.codes[key.real])
                holders = np.minimum(holders, np.bincount(pairs // len(key.counts), minlength=len(holders)))
        if cells.is_text:
            codes, rows = np.unique(cells.codes[cells.real], return_index=True)
            is_common = holders[codes] >= COMMON
            is_personal = personal_labels(cells.values.gather(rows[is_common]), cells.header)
            holders = np.where(np.isin(np.arange(len(holders)), codes[is_common][is_personal]), 1, holders)
        self._holders[cells] = holders
        return holders

    def common_codes(self, cells: Cells, most: int, *, rows: float = 0, holders: int = COMMON) -> Ints:
        """Of the `most` commonest, those with so many training rows and holders."""
        codes = np.argsort(-cells.counts, kind="stable")[:most]
        codes = codes[cells.counts[codes] >= rows]
        return codes[self.holders(cells)[codes] >= holders] if len(codes) else codes

    def fact(
        self,
        kind: FactKind,
        about: Iterable[Cells],
        claim: str,
        rows: Ints | Bools,
        holds: Bools,
        *,
        least: float = EXACT,
        cases: str = "rows",
        **more: Any,
    ) -> list[Fact]:
        """The fact, if it `holds` in the `least` share of the training cases and the holdout confirms it.

        Each case has one of the `rows`, which says on what side and in which groups it lies.
        """
        rows = np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows, np.int64)
        sides = self.sides[rows]
        totals = np.bincount(sides, minlength=3)
        broken = np.bincount(sides[~holds], minlength=3)
        allowed = (1 - least) * totals
        if totals[TRAIN] < (1 if more.get("is_declared") else FEWEST_CASES) or broken[TRAIN] > allowed[TRAIN]:
            return []
        if broken[HOLDOUT] > allowed[HOLDOUT] + 2 * allowed[HOLDOUT] ** 0.5:
            return []
        real = float(1 - broken[:TWIN].sum() / totals[:TWIN].sum())
        twin = float(1 - broken[TWIN] / totals[TWIN]) if totals[TWIN] else None
        if twin is not None and real - twin > min(1 - real, real / 2, USUAL_SLIPS):
            more |= {
                "excess": real - twin,
                "chance": self._chance(totals, broken, rows, holds),
            }
        columns = tuple(dict.fromkeys(name for cells in about for name in cells.columns))
        text = both_figures(claim, real, twin, cases)
        return [Fact(kind=kind, table=self.name, columns=columns, text=text, real=real, twin=twin, **more)]

    def _chance(self, totals: Ints, broken: Ints, rows: Ints, holds: Bools) -> float:
        """By Fisher's exact test. Where exceptions come in groups, a group's count as one."""
        together = 1.0
        sides = self.sides[rows]
        residuals = holds - (1 - broken / totals.clip(1))[sides]
        for key in self.keys:
            if key.is_text and not key.new_share and not self.may_be_invented(key):
                continue  # both sides have all its groups, so none was drawn by luck
            usual = float(key.counts @ key.counts / key.filled)
            for own in (residuals * (sides == TWIN), residuals * (sides != TWIN)):
                sums = np.bincount(key.groups[rows] + 1, own)[1:]
                together = max(together, min(float(sums @ sums / max(own @ own, 1e-9)), usual))
        totals, broken = (np.ceil(counts / together).astype(int) for counts in (totals, broken))
        return float(hypergeom.sf(broken[TWIN] - 1, totals.sum(), broken.sum(), totals[TWIN]))


def _is_recoding(cells: Cells, of: Cells) -> bool:
    """Another quantity, or a label for each range of this one."""
    codes = cells.codes[cells.real][np.argsort(of.codes[of.real], kind="stable")]
    return cells.is_quantity or int(np.count_nonzero(np.diff(codes[codes != BLANK]))) <= cells.distinct


def names_someone(cells: Cells) -> bool:
    """Whether the values are a name, a part of an address or a token, of which a twin must have its own."""
    header = cells.header
    is_address = header.has(POSTCODE_WORDS) or header.noun in ("city", "town")
    is_named_so = is_address or (header.has(NAME_WORDS) and not header.names_no_people)
    is_replaced = cells.is_discrete and cells.new_share > 0.5
    return bool(cells.shape or cells.is_opaque or (is_replaced and (is_named_so or cells.are_known_names)))


def is_counter(cells: Cells) -> bool:
    """Whether whole numbers fill so much of their range that chance would repeat some."""
    numbers = cells.numbers[cells.real]
    return bool(np.median(np.diff(np.unique(numbers[~np.isnan(numbers)]))) <= 3) if cells.distinct > 1 else False
