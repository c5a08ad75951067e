"""Pointing the cells of a private table at the twin's rows, where no foreign key does: by a type, or inside JSON."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tabtwin.applications.drawn import Cells, Drawn
from tabtwin.arrays import Ints, Rng
from tabtwin.dataset.matching import NONE, follow
from tabtwin.dataset.planning import is_evident
from tabtwin.dataset.proposing import LEAST_FOUND
from tabtwin.dataset.references import is_of_type, known_stems, named_reference, referenced_rows, stem_of
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Agreement
from tabtwin.rules.related import ancestors
from tabtwin.schema.headers import words_of
from tabtwin.schema.spec import Reference
from tabtwin.tables.table import Table

OWN_KEYS = (["id"], ["pk"])  # as a field of JSON


@dataclass(frozen=True, kw_only=True)
class Pointed:
    form: Literal["pointed"] = "pointed"
    reference: Reference
    spread: float  # the rows that are pointed at, for each that points
    agreement: Agreement | None = None

    @property
    def columns(self) -> list[str]:
        return [self.reference.column]

    @property
    def text(self) -> str:
        return self.reference.text

    def filled(self, table: str, drawn: Drawn) -> Cells:
        own = self.reference
        cells = drawn.cells(table, own.column)
        is_pointing = cells.is_not_null().to_numpy()
        if own.when:
            is_pointing = is_pointing & is_of_type(drawn.cells(table, own.when[0]), own.when[1])
        rows = np.flatnonzero(is_pointing)
        count = drawn.sizes[own.to]
        if not (len(rows) and count):
            return {}
        chosen = self._among(np.zeros(len(rows), np.int64), np.zeros(count, np.int64), drawn.rng)
        if self.agreement:
            groups = drawn.follow(table, self.agreement.own)[rows], drawn.follow(own.to, self.agreement.theirs)
            agreeing = self._among(*groups, drawn.rng)
            chosen = np.where(agreeing == NONE, chosen, agreeing)
        return {own.column: cells.clone().scatter(rows, drawn.keys_at(table, cells, own.to, own.at, chosen))}

    def _among(self, groups: Ints, parent_groups: Ints, rng: Rng) -> Ints:
        """The rows of a group go round as many of its parents as the real ones do; NONE where it has none."""
        parents = np.lexsort((rng.random(len(parent_groups)), parent_groups))
        first, end = (np.searchsorted(parent_groups[parents], groups, side) for side in ("left", "right"))
        rows = np.lexsort((rng.random(len(groups)), groups))
        start, stop = (np.searchsorted(groups[rows], groups, side) for side in ("left", "right"))
        used = np.minimum(np.ceil(self.spread * (stop - start)), end - first).astype(np.int64)
        places = first + (np.argsort(rows) - start) % used.clip(1)
        return np.where((used > 0) & (groups != NONE), np.append(parents, NONE)[places], NONE)


def pointed(real: Dataset, name: str, table: Table, reference: Reference) -> Pointed:
    """`table` has the reference's columns, which may be parts of cells."""
    parents = referenced_rows(table, reference, real.tables[reference.to])
    rows = np.flatnonzero(parents >= 0)
    spread = round(len(np.unique(parents[rows])) / max(len(rows), 1), 2) or 0.01
    return Pointed(reference=reference, spread=spread, agreement=_agreement(real, name, reference.to, rows, parents))


def _agreement(real: Dataset, name: str, to: str, rows: Ints, parents: Ints) -> Agreement | None:
    """As a picture and the post that it is attached to have one author. The nearest row that they share counts."""
    structure = real.structure
    theirs, own = ([[], *ancestors(structure, one).values()] for one in (to, name))
    for their_path, own_path in itertools.product(theirs, own):
        if structure.end_of(name, own_path) == structure.end_of(to, their_path):
            left = follow(real.parents, own_path, rows)
            is_same = (left >= 0) & (left == follow(real.parents, their_path, parents[rows]))
            if is_same.sum() >= LEAST_FOUND * len(rows) and is_evident(left[is_same]):
                return Agreement(own_path, their_path)
    return None


def part_references(real: Dataset, name: str, table: Table) -> Iterator[Reference]:
    """Of the parts of its cells, those that are named for a table and hold its keys."""
    stems = known_stems(real.schemas)
    declared = real.schemas[name].own
    parts = [part for composite in table.layout.composites for part in composite.parts.values()]
    for part in parts if declared.rules.discover else ():
        is_free = part in table.frame and part not in real.tables[name].frame and part not in declared.rules.off
        if not is_free or (part in declared.columns and declared.columns[part].is_owners_word):
            continue
        is_own = words_of(part.rpartition(".")[2]) in OWN_KEYS and part.count(".") == 1
        outer = stem_of(part.rpartition(".")[0])  # as in user.id
        tables = stems.get(stem_of(part) or outer, []) + [name] * (is_own and len(real.schemas[name].key or []) == 1)
        if found := named_reference(table, part, real.tables, real.schemas, tables):
            yield found
