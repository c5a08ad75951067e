"""Facts about two tables: one's values lie in the other, every parent has a child, and siblings share their rows."""

import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tabtwin.arrays import Bools, Ints
from tabtwin.auditing.facts.cells import HOLDOUT, TRAIN, TWIN, Cells
from tabtwin.auditing.facts.fact import Fact
from tabtwin.auditing.facts.sheet import COMMON, FEWEST_CASES, FEWEST_GROUPS, MOSTLY, TELLING, Sheet, is_counter
from tabtwin.dataset.along_links import cells_at_rows, child_counts, child_sums
from tabtwin.dataset.naming import is_named_as_key, names_table

HALF = 0.5  # of the rows, in which a column that is named after a table must find one
NEARLY_ALL = 0.98
MOST_PARENTS = 6  # whose columns are set beside a table's own
MOST_OF_A_PARENT = 16
MOST_CHILDREN = 4
MOST_SUMS = 6
MOST_TYPES = 50
SAMPLED_VALUES = 100
Sheets = Mapping[str, Sheet]


def _rows_in(child: Sequence[Cells], parent: Sequence[Cells]) -> Ints:
    """The parent's row for each of the child's, or -1. A real row with none on its own side may point at the other."""
    left, right = (
        pl.DataFrame({"side": own[0].sides} | {str(place): cells.texts for place, cells in enumerate(own)})
        for own in (child, parent)
    )
    right = right.with_row_index("row")

    def found(side: pl.Expr) -> pl.Series:
        known = right.with_columns(side).unique(left.columns, keep="first")
        return left.with_columns(side).join(known, on=left.columns, how="left", maintain_order="left")["row"]

    rows = found(pl.col("side"))
    if HOLDOUT in left["side"]:
        rows = rows.fill_null(found(pl.col("side") == TWIN))
    return rows.cast(pl.Int64).fill_null(-1).to_numpy()


@dataclass(frozen=True, eq=False)
class Reference:
    child: Sheet
    columns: list[Cells]
    parent: Sheet
    at: list[Cells]
    is_declared: bool = False

    @functools.cached_property
    def rows(self) -> Ints:
        return _rows_in(self.columns, self.at)

    @functools.cached_property
    def is_filled(self) -> Bools:
        return np.asarray(np.all([cells.is_filled for cells in self.columns], axis=0))

    @property
    def share(self) -> float:
        real = self.columns[0].real
        return float((self.rows[real] >= 0).sum() / max(self.is_filled[real].sum(), 1))

    @property
    def title(self) -> str:
        return " + ".join(cells.name for cells in self.columns)


def find_references(sheets: Sheets) -> list[Reference]:
    """The declared ones, and for each other column the table in which its name or its values say that it lies."""
    references = [one for sheet in sheets.values() for one in _declared(sheet, sheets)]
    keys = [(sheet, cells) for sheet in sheets.values() for cells in sheet.primary_keys]
    # Any small number lies in a counter, so only other keys are known by their values.
    holders = defaultdict(list)
    for place, (_, key) in enumerate(keys):
        for value in key.texts[: key.twin.start] if key.is_text or not is_counter(key) else ():
            holders[value].append(place)
    taken = {cells for one in references for cells in one.columns}
    for sheet in sheets.values():
        for cells in sheet.cells.values():
            if cells in taken or not (cells.filled and cells.is_discrete):
                continue
            values = cells.examples[:SAMPLED_VALUES]
            hits = np.bincount([place for value in values for place in holders.get(value, ())], minlength=len(keys))
            is_among = (hits > MOSTLY * len(values)) & (len(values) >= FEWEST_GROUPS)
            options = [
                Reference(sheet, [cells], parent, [key])
                for place, (parent, key) in enumerate(keys)
                if key is not cells and (is_among[place] or _is_named_after(cells, parent, key))
            ]
            best = max(
                options,
                key=lambda one: (
                    round(one.share, 2),
                    names_table(cells.name, one.parent.name),
                    one.parent.sizes[TRAIN],
                ),
                default=None,
            )
            is_mirror = best and any((one.columns, one.at) == (best.at, best.columns) for one in references)
            if best and best.share > HALF and not is_mirror:
                references.append(best)
    for one in references:
        one.child.linked.update(cells.name for cells in one.columns if len(one.columns) == 1 or cells.header.is_key)
        one.parent.linked.update(cells.name for cells in one.at if len(one.at) == 1 or cells.header.is_key)
    return references


def _declared(sheet: Sheet, sheets: Sheets) -> Iterator[Reference]:
    links = [(link.columns, link.to, link.at) for link in sheet.declared.links or []]
    if sheet.definition:
        links += [(one.columns, one.to, one.at) for one in sheet.definition.foreign_keys if one.enforced == "always"]
    for (columns, to), at in {(tuple(columns), to): at for columns, to, at in links}.items():
        parent = sheets.get(to)
        if parent is None:
            continue
        at = at or parent.declared.key or (parent.definition.primary_key if parent.definition else [])
        at = at or [cells.name for cells in parent.primary_keys][:1]
        if len(at) == len(columns) and set(columns) <= sheet.cells.keys() and set(at) <= parent.cells.keys():
            yield Reference(
                sheet, [sheet.cells[one] for one in columns], parent, [parent.cells[one] for one in at], True
            )


def _is_named_after(cells: Cells, parent: Sheet, key: Cells) -> bool:
    if not is_named_as_key(cells.name) and cells.name != key.name:
        is_alike = cells.is_text == key.is_text and cells not in parent.cells.values()
        return is_alike and names_table(cells.name, parent.name) and len(cells.header.words) == 1
    is_own_key = key is parent.primary_keys[0]
    is_same = cells.name.lower() == key.name.lower() != "id" and (is_own_key or not cells.is_unique)
    return is_same or (is_own_key and cells not in parent.cells.values() and names_table(cells.name, parent.name))


def reference_facts(one: Reference, siblings: list[Reference]) -> Iterator[Fact]:
    """Its rule has all the `siblings` of its table, since a schema declares them together."""
    child, parent = one.child, one.parent
    links = [
        f"{{ columns = {_names(own.columns)}, to = {json.dumps(own.parent.name)}, at = {_names(own.at)} }}"
        for own in siblings
    ]
    yield from child.fact(
        "foreign key",
        one.columns,
        f"{one.title} points at a row of {parent.name}",
        one.is_filled,
        one.rows[one.is_filled] >= 0,
        least=HALF,
        is_key=True,
        is_declared=one.is_declared,
        rule="" if one.is_declared else f"[{', '.join(links)}]",
    )
    if parent is child:
        claim = f"{one.title} points at another row than its own"
        is_other = one.rows != np.arange(len(one.rows))
        if not is_other[one.columns[0].real].all():
            yield from child.fact("children", one.columns, claim, one.is_filled, is_other[one.is_filled], least=MOSTLY)
        yield from _one_tree(one)
    yield from _every_parent(one)
    yield from _kinds_of_parent(one)


def _names(columns: list[Cells]) -> str:
    return json.dumps([cells.name for cells in columns], ensure_ascii=False)


def _one_tree(one: Reference) -> list[Fact]:
    """A few more roots are too few to show as rows, but each takes its branch along."""
    sheet = one.child
    rows = np.arange(len(one.rows))
    links = coo_array((np.ones(len(rows)), (rows, np.where(one.rows < 0, rows, one.rows))), shape=(len(rows),) * 2)
    trees = connected_components(links, directed=False)[1]
    largest = [np.bincount(trees[side]).argmax() for side in (sheet.sides == TRAIN, sheet.sides == TWIN)]
    claim = f"{one.title} leads to one and the same root"
    rows = rows[sheet.sides != HOLDOUT]
    return sheet.fact("children", one.columns, claim, rows, np.isin(trees[rows], largest))


def _every_parent(one: Reference) -> list[Fact]:
    """Unless the twin has so few rows for each parent that its size is the cause."""
    child, parent = one.child, one.parent
    real, _, twin = child.sizes / parent.sizes.clip(1)
    if twin < MOSTLY * real and parent.sizes[TWIN] == parent.sizes[TRAIN]:
        return []
    has_child = _rows_in(one.at, one.columns) >= 0
    rows = np.arange(len(has_child))
    claim = f"A row is pointed at by {one.title} of {child.name}"
    return parent.fact("children", one.at, claim, rows, has_child, least=NEARLY_ALL)


def _kinds_of_parent(one: Reference) -> Iterator[Fact]:
    """As when only staff write notes."""
    found = one.rows >= 0
    real = one.rows[one.columns[0].real]
    real = real[real >= 0]
    if len(np.unique(real)) < COMMON:
        return
    for cells in one.parent.varied:
        if cells.distinct <= FEWEST_CASES and not one.parent.may_be_invented(cells):
            code = int(np.bincount(cells.codes[real]).argmax())
            if one.parent.holders(cells)[code] >= COMMON and cells.counts[code] < HALF * one.parent.sizes[TRAIN]:
                claim = f"{one.title} points at a row of {one.parent.name} with {cells.name} = {cells.label(code)}"
                holds = cells.codes[one.rows[found]] == code
                yield from one.child.fact("implies", one.columns, claim, found, holds, least=NEARLY_ALL)


def unnamed_reference_facts(sheet: Sheet, sheets: Sheets) -> Iterator[Fact]:
    """Of keys that name no table, as in a polymorphic link. A type that is a number may be another in the twin."""
    keys = [(parent, key) for parent in sheets.values() for key in parent.primary_keys[:1] if key.is_quantity]
    keys.sort(key=lambda one: one[1].distinct)  # a longer counter has all of a shorter one's numbers
    for cells in sheet.varied:
        if cells.name in sheet.linked or cells.is_unique or not (cells.is_quantity and cells.header.is_key):
            continue
        types = [one for one in sheet.varied if one.distinct <= MOST_TYPES and "type" in one.header.words]
        kind = max(types, key=lambda one: len(set(one.header.words) & set(cells.header.words)), default=None)
        parts = kind.groups + 1 if kind else sheet.sides
        is_real = cells.is_filled & (sheet.sides == TRAIN)
        tables = {parent.name: _rows_in([cells], [key]) for parent, key in keys if _spans(cells, key, is_real, parts)}
        if not tables:
            continue
        found = np.array([rows >= 0 for rows in tables.values()])
        is_named = kind is not None and kind.is_text and not kind.new_share
        parts = kind.codes if kind and is_named else parts
        best = np.array([np.bincount(parts, own & is_real if is_named else own) for own in found]).argmax(axis=0)
        holds = found[best[parts], np.arange(len(parts))][cells.is_filled]
        claim = f"{cells.name} points at a row of {' or '.join(tables)}" + (f", by its {kind.name}," if kind else "")
        about = [cells, kind] if kind else [cells]
        facts = sheet.fact("foreign key", about, claim, cells.is_filled, holds, least=NEARLY_ALL)
        sheet.linked.update([cells.name] * len(facts))
        yield from facts


def _spans(cells: Cells, key: Cells, is_real: Bools, parts: Ints) -> bool:
    """Whether the values of one part reach about as far as the key's, and no farther."""
    top, of_training = (np.nanmax(key.numbers[side]) for side in (slice(key.twin.start), key.real))
    highest = np.zeros(parts.max() + 1)
    np.maximum.at(highest, parts[is_real], cells.numbers[is_real])
    return key.distinct >= FEWEST_CASES and bool(((highest <= top) & (highest > MOSTLY * of_training)).any())


def sibling_facts(references: list[Reference]) -> Iterator[Fact]:
    """Two tables below one parent, of which one has a row for each of the other's."""
    below = defaultdict(list)
    for one in references:
        below[tuple(one.at)].append(one)
    pairs = {(a.child, b.child): None for own in below.values() for a, b in itertools.permutations(own, 2)}
    for child, other in pairs:
        shared = [name for name, cells in child.cells.items() if name in other.cells and not cells.is_unique]
        shared = [name for name in shared if child.cells[name].filled == child.sizes[TRAIN] > 0]
        if len(shared) > 1 and child is not other:
            shared = [name for name in shared if _among(child.cells[name], other.cells[name])]
        if len(shared) < 2 or child is other or child.linked.isdisjoint(shared):
            continue
        columns, at = ([sheet.cells[name] for name in shared] for sheet in (child, other))
        holds = _rows_in(columns, at) >= 0
        real = columns[0].real
        if holds[real].mean() >= MOSTLY:
            order = np.append(child.rng.permutation(real.stop), np.arange(real.stop, len(holds)))
            shuffled = Cells("", columns[0].values.gather(order), child.sides)
            if (_rows_in([shuffled, *columns[1:]], at) >= 0)[real].mean() < MOSTLY - TELLING:
                claim = f"{other.name} has a row with the same {', '.join(shared)}"
                yield from child.fact("children", columns, claim, np.arange(len(holds)), holds, least=MOSTLY)


def _among(cells: Cells, other: Cells) -> bool:
    return bool(cells.examples.is_in(other.texts[: other.twin.start].implode()).sum() > HALF * len(cells.examples))


def neighbours(sheet: Sheet, references: list[Reference]) -> Iterator[Cells]:
    """At each row: its parents' columns, and the counts and sums of its children."""
    for one in [one for one in references if one.child is sheet and one.share > HALF][:MOST_PARENTS]:
        for cells in [cells for cells in one.parent.varied if cells not in one.at][:MOST_OF_A_PARENT]:
            name = f"{cells.name} of the {one.parent.name} row of its {one.title}"
            sources = (*(own.name for own in one.columns), f"{one.parent.name}.{cells.name}")
            if cells.name in one.parent.linked:
                sheet.linked.add(name)
            yield Cells(name, cells_at_rows(cells.values, one.rows), sheet.sides, one.title, sources)
    if not any(cells.values.dtype.is_numeric() and not sheet.may_be_invented(cells) for cells in sheet.varied):
        return
    size = len(sheet.sides)
    for one in [one for one in references if one.parent is sheet and not sheet.declared.public][:MOST_CHILDREN]:
        child = one.child
        summed = [
            cells for cells in child.varied if cells.values.dtype.is_numeric() and not child.may_be_invented(cells)
        ]
        figures = {f"count({child.name})": child_counts(one.rows, size) + 0.0}
        figures |= {
            f"sum({child.name}.{own.name})": child_sums(own.numbers, one.rows, size) for own in summed[:MOST_SUMS]
        }
        for name, values in figures.items():
            yield Cells(name, pl.Series(values.round(9)), sheet.sides, f"({child.name}.{one.title})", is_total=True)
